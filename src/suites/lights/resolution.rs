//! The size of the screen.

use glam::UVec2;

/// The kernels pack a column or row into 10 bits, which the smallest tiles then fill.
const MAX_SIDE: u32 = 16_384;

/// The size of the screen in pixels. It parses from and prints as `WIDTHxHEIGHT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resolution {
    pub(super) width: u32,
    pub(super) height: u32,
}

impl Resolution {
    pub(super) fn pixels(self) -> UVec2 {
        UVec2::new(self.width, self.height)
    }
}

impl TryFrom<[u32; 2]> for Resolution {
    type Error = String;

    fn try_from([width, height]: [u32; 2]) -> Result<Self, String> {
        if width.min(height) == 0 || width.max(height) > MAX_SIDE {
            return Err(format!(
                "a resolution of {width}x{height} is out of range; each side is 1 to {MAX_SIDE} pixels"
            ));
        }
        Ok(Self { width, height })
    }
}

impl std::str::FromStr for Resolution {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let sides = text
            .split_once(['x', 'X', '×'])
            .and_then(|(width, height)| Some([width.trim().parse().ok()?, height.trim().parse().ok()?]));
        sides
            .ok_or("a resolution is WIDTHxHEIGHT in pixels, such as 1920x1080")?
            .try_into()
    }
}

impl std::fmt::Display for Resolution {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}
