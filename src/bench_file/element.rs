//! The scalar types that buffers and images hold, little-endian as on every Vulkan device.

use half::f16;
use serde::Deserialize;

use crate::plan::{Format, POISON};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    U32,
    I32,
    F32,
    F16,
    /// A channel of an 8-bit image, from 0 to 1.
    #[serde(skip)]
    Unorm8,
}

impl Element {
    /// The type of an image's channels, and how many a texel has.
    pub fn of(format: Format) -> (Self, usize) {
        match format {
            Format::Rgba8Unorm => (Self::Unorm8, 4),
            Format::Rgba16Float => (Self::F16, 4),
            Format::Rgba32Float => (Self::F32, 4),
            Format::R32Float => (Self::F32, 1),
            Format::R32Uint => (Self::U32, 1),
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::F16 => 2,
            Self::Unorm8 => 1,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::U32 | Self::I32)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F16)
    }

    /// Its least and greatest finite values.
    pub fn bounds(self) -> [f64; 2] {
        match self {
            Self::U32 => [0.0, u32::MAX.into()],
            Self::I32 => [i32::MIN.into(), i32::MAX.into()],
            Self::F32 => [f32::MIN.into(), f32::MAX.into()],
            Self::F16 => [f16::MIN.into(), f16::MAX.into()],
            Self::Unorm8 => [0.0, 1.0],
        }
    }

    /// Whether it can store `value`, after rounding if it is not an integer type.
    pub fn holds(self, value: f64) -> bool {
        let [low, high] = self.bounds();
        let in_range = (low..=high).contains(&value) && (!self.is_integer() || value.fract() == 0.0);
        in_range || (self.is_float() && !value.is_finite())
    }

    pub fn encode(self, values: impl IntoIterator<Item = f64>) -> Vec<u8> {
        let values = values.into_iter();
        match self {
            Self::U32 => values.flat_map(|value| (value as u32).to_le_bytes()).collect(),
            Self::I32 => values.flat_map(|value| (value as i32).to_le_bytes()).collect(),
            Self::F32 => values.flat_map(|value| (value as f32).to_le_bytes()).collect(),
            Self::F16 => values.flat_map(|value| f16::from_f64(value).to_le_bytes()).collect(),
            Self::Unorm8 => values.map(|value| (value * 255.0).round() as u8).collect(),
        }
    }

    /// The element at `index`.
    pub fn get(self, bytes: &[u8], index: usize) -> f64 {
        match self {
            Self::U32 => u32::from_le_bytes(bytes.as_chunks().0[index]).into(),
            Self::I32 => i32::from_le_bytes(bytes.as_chunks().0[index]).into(),
            Self::F32 => f32::from_le_bytes(bytes.as_chunks().0[index]).into(),
            Self::F16 => f16::from_le_bytes(bytes.as_chunks().0[index]).into(),
            Self::Unorm8 => f64::from(bytes[index]) / 255.0,
        }
    }

    /// Whether the element at `index` still holds poison. An 8-bit channel goes by its whole texel.
    pub fn is_poison(self, bytes: &[u8], index: usize) -> bool {
        let width = if self == Self::F16 { 2 } else { 4 };
        let start = index * self.bytes() / width * width;
        bytes[start..start + width] == POISON.to_le_bytes()[start % 4..start % 4 + width]
    }

    /// A value with just the digits that tell it from its neighbours.
    pub fn spell(self, value: f64) -> String {
        match self {
            Self::U32 | Self::I32 => value.to_string(),
            Self::F32 | Self::F16 => format!("{:?}", value as f32),
            Self::Unorm8 => format!("{}/255", (value * 255.0).round()),
        }
    }
}

impl std::fmt::Display for Element {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
