//! The size of the screen, as a flag or a scene file gives it.

use glam::UVec2;

/// The most pixels on a side. The kernels pack a column or row into 10 bits, which the smallest tiles then
/// fill.
const MAX_SIDE: u32 = 16_384;

/// The size of the screen in pixels. It parses from and prints as `WIDTHxHEIGHT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resolution {
    pub(super) width: u32,
    pub(super) height: u32,
}

impl Resolution {
    /// The width and the height as a vector.
    pub(super) fn pixels(self) -> UVec2 {
        UVec2::new(self.width, self.height)
    }
}

/// Why a text or a pair of numbers is not a [`Resolution`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ResolutionError {
    /// The text is not two whole numbers with an `x` between them.
    #[error("a resolution is WIDTHxHEIGHT in pixels, such as 1920x1080")]
    Malformed,
    /// A side is 0 or too long.
    #[error("a resolution of {width}x{height} is out of range; each side is 1 to {MAX_SIDE} pixels")]
    OutOfRange {
        /// The width that was given.
        width: u32,
        /// The height that was given.
        height: u32,
    },
}

impl TryFrom<[u32; 2]> for Resolution {
    type Error = ResolutionError;

    fn try_from([width, height]: [u32; 2]) -> Result<Self, ResolutionError> {
        if width.min(height) == 0 || width.max(height) > MAX_SIDE {
            return Err(ResolutionError::OutOfRange { width, height });
        }
        Ok(Self { width, height })
    }
}

impl std::str::FromStr for Resolution {
    type Err = ResolutionError;

    fn from_str(text: &str) -> Result<Self, ResolutionError> {
        let parse_side = |side: &str| side.trim().parse().map_err(|_| ResolutionError::Malformed);
        let (width, height) = text.split_once(['x', 'X', '×']).ok_or(ResolutionError::Malformed)?;
        Self::try_from([parse_side(width)?, parse_side(height)?])
    }
}

impl std::fmt::Display for Resolution {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}
