//! How a view is divided into cells: square tiles across the screen, and slices in depth. A [`Tiling`] and a camera
//! together make a [`Grid`](super::grid::Grid).

use glam::UVec3;

use super::Resolution;
use crate::results::Case;

/// The side of a tile in the proposal's grid, in pixels.
pub const DEFAULT_TILE: u32 = 32;
/// The number of slices in the proposal's grid.
pub const DEFAULT_SLICES: u32 = 24;
const ALLOWED_TILES: [u32; 3] = [16, 32, 64];
const MIN_SLICES: u32 = 2;
const MAX_SLICES: u32 = 64;
/// The most cells in a grid. It allows an 8K screen with the smallest tiles and the most slices.
const MAX_CELLS: u32 = 1 << 23;

/// A screen, the side of its tiles in pixels, and the number of slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    pub resolution: Resolution,
    pub tile: u32,
    pub slices: u32,
}

/// Why a tiling is refused.
#[derive(Debug, thiserror::Error)]
pub enum TilingError {
    #[error("`tile` is {0}; use 16, 32 or 64 pixels")]
    UnsupportedTile(u32),
    #[error("`slices` is {0}; use {MIN_SLICES} to {MAX_SLICES}")]
    SlicesOutOfRange(u32),
    #[error(
        "{resolution} in tiles of {tile} pixels and {slices} slices is {cells} cells, over the limit of \
         {MAX_CELLS}; use larger tiles or fewer slices"
    )]
    TooManyCells { resolution: Resolution, tile: u32, slices: u32, cells: u32 },
}

pub fn check_tile(tile: u32) -> Result<(), TilingError> {
    if ALLOWED_TILES.contains(&tile) { Ok(()) } else { Err(TilingError::UnsupportedTile(tile)) }
}

pub fn check_slices(slices: u32) -> Result<(), TilingError> {
    if (MIN_SLICES..=MAX_SLICES).contains(&slices) {
        Ok(())
    } else {
        Err(TilingError::SlicesOutOfRange(slices))
    }
}

impl Tiling {
    pub fn new(resolution: Resolution, tile: u32, slices: u32) -> Result<Self, TilingError> {
        check_tile(tile)?;
        check_slices(slices)?;
        let tiling = Self { resolution, tile, slices };
        let cells = tiling.size().element_product();
        if cells > MAX_CELLS {
            return Err(TilingError::TooManyCells { resolution, tile, slices, cells });
        }
        Ok(tiling)
    }

    /// The number of columns, rows and slices.
    pub fn size(self) -> UVec3 {
        let tiles = self.resolution.pixels().map(|side| side.div_ceil(self.tile));
        tiles.extend(self.slices)
    }

    /// The axes that name this tiling in results. The tile and the slices are named only where they are not the
    /// proposal's, so that saved results without those axes still match.
    pub fn case(self) -> Case {
        let mut case = Case::default().with("resolution", self.resolution.to_string());
        if self.tile != DEFAULT_TILE {
            case = case.with("tile", self.tile);
        }
        if self.slices != DEFAULT_SLICES {
            case = case.with("slices", self.slices);
        }
        case
    }
}

impl From<Resolution> for Tiling {
    fn from(resolution: Resolution) -> Self {
        Self { resolution, tile: DEFAULT_TILE, slices: DEFAULT_SLICES }
    }
}
