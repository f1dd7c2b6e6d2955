//! Images and samplers.

use serde::{Deserialize, Serialize};

use super::TexelFormat;

/// Its contents, in and out, are its levels from the largest. Each has its layers in turn, as packed rows from the top.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub format: TexelFormat,
    /// How many of the three sides it has. The others are 1.
    pub dimensions: usize,
    pub size: [u32; 3],
    pub mips: u32,
    pub layers: u32,
    pub usage: ImageUsage,
}

/// All that an arm does with an image, since a driver may compress one that shaders do not store to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ImageUsage {
    pub sampled: bool,
    pub storage: bool,
    pub attachment: bool,
    /// Whether its layers are read as the faces of cubes.
    pub cube: bool,
}

impl Image {
    pub fn size_of(&self, mip: u32) -> [u32; 3] {
        self.size.map(|side| (side >> mip).max(1))
    }

    /// The texels in all the levels before this one.
    pub fn texels_before(&self, mip: u32) -> u64 {
        let texels = |mip| {
            self.size_of(mip)
                .into_iter()
                .map(u64::from)
                .fold(self.layers.into(), u64::saturating_mul)
        };
        (0..mip).map(texels).fold(0, u64::saturating_add)
    }

    /// The levels of a chain that ends in one texel.
    pub fn most_mips(&self) -> u32 {
        self.size.into_iter().max().unwrap_or(1).ilog2() + 1
    }

    /// Its sides, as in `640x480`.
    pub fn sides(&self) -> String {
        self.size[..self.dimensions]
            .iter()
            .map(u32::to_string)
            .collect::<Vec<_>>()
            .join("x")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as { filter = \"linear\" }")]
pub struct Sampler {
    pub filter: Filter,
    pub mip_filter: Filter,
    pub address: Wrap,
    pub compare: Option<CompareOp>,
    pub anisotropy: u8,
    pub reduction: Reduction,
    #[serde(skip_serializing_if = "Coordinates::is_normalised")]
    pub coordinates: Coordinates,
}

impl Default for Sampler {
    fn default() -> Self {
        Self {
            filter: Filter::Nearest,
            mip_filter: Filter::Nearest,
            address: Wrap::Clamp,
            compare: None,
            anisotropy: 1,
            reduction: Reduction::Average,
            coordinates: Coordinates::Normalised,
        }
    }
}

impl Sampler {
    pub fn has_border(self) -> bool {
        matches!(self.address, Wrap::Border | Wrap::WhiteBorder)
    }

    /// Whether its other settings are ones that Vulkan allows beside [`Coordinates::Texels`].
    pub fn can_take_texels(self) -> bool {
        let stops_at_the_edge = self.address == Wrap::Clamp || self.has_border();
        stops_at_the_edge
            && self.mip_filter == Filter::Nearest
            && self.anisotropy == 1
            && self.compare.is_none()
    }
}

/// What a sampler's coordinates count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Coordinates {
    /// From 0 to 1 across the image.
    #[default]
    #[serde(alias = "normalized")]
    Normalised,
    Texels,
}

impl Coordinates {
    fn is_normalised(&self) -> bool {
        *self == Self::Normalised
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Filter {
    #[default]
    Nearest,
    Linear,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Wrap {
    #[default]
    Clamp,
    Repeat,
    Mirror,
    /// Zero in every channel outside the image.
    Border,
    WhiteBorder,
}

/// How a filter joins its texels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reduction {
    #[default]
    Average,
    Min,
    Max,
}

/// Under WebGPU's names, in the order of `VkCompareOp`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CompareOp {
    Never,
    #[default]
    Less,
    Equal,
    LessEqual,
    Greater,
    NotEqual,
    GreaterEqual,
    Always,
}
