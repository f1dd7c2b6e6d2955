//! How a view is divided into cells.

use glam::UVec3;

use super::Resolution;
use crate::results::Case;

/// The proposal's grid.
pub const DEFAULT_TILE: u32 = 32;
pub const DEFAULT_SLICES: u32 = 24;
const TILES: [u32; 3] = [16, 32, 64];
const SLICES: std::ops::RangeInclusive<u32> = 2..=64;
/// This takes in 8K with the smallest tiles and the most slices.
const MAX_CELLS: u32 = 1 << 23;

/// A screen, the side of its tiles in pixels, and the number of slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    pub resolution: Resolution,
    pub tile: u32,
    pub slices: u32,
}

pub fn check_tile(tile: u32) -> Result<u32, String> {
    TILES
        .contains(&tile)
        .then_some(tile)
        .ok_or_else(|| format!("`tile` is {tile}; use 16, 32 or 64 pixels"))
}

pub fn check_slices(slices: u32) -> Result<u32, String> {
    let problem = || format!("`slices` is {slices}; use {} to {}", SLICES.start(), SLICES.end());
    SLICES.contains(&slices).then_some(slices).ok_or_else(problem)
}

impl Tiling {
    pub fn new(resolution: Resolution, tile: u32, slices: u32) -> Result<Self, String> {
        let tiling = Self { resolution, tile: check_tile(tile)?, slices: check_slices(slices)? };
        match tiling.size().element_product() {
            ..=MAX_CELLS => Ok(tiling),
            cells => Err(format!(
                "{resolution} in tiles of {tile} pixels and {slices} slices is {cells} cells, over the limit of \
                 {MAX_CELLS}; use larger tiles or fewer slices"
            )),
        }
    }

    /// Columns, rows and slices.
    pub fn size(self) -> UVec3 {
        self.resolution
            .pixels()
            .map(|side| side.div_ceil(self.tile))
            .extend(self.slices)
    }

    /// A case names the tile and the slices only where they are not the proposal's, so that saved ones still match.
    pub fn case(self) -> Case {
        let axes = [("tile", self.tile, DEFAULT_TILE), ("slices", self.slices, DEFAULT_SLICES)];
        let unusual = axes.into_iter().filter(|(_, value, usual)| value != usual);
        let case = Case::default().with("resolution", self.resolution.to_string());
        unusual.fold(case, |case, (name, value, _)| case.with(name, value))
    }
}

impl From<Resolution> for Tiling {
    fn from(resolution: Resolution) -> Self {
        Self { resolution, tile: DEFAULT_TILE, slices: DEFAULT_SLICES }
    }
}
