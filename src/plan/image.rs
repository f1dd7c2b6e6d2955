//! Describes a plan's images and samplers.

use serde::{Deserialize, Serialize};

use super::TexelFormat;

/// An image's format, size and usage. When it is written or read back, its bytes are its mip levels from the largest.
/// Each level has its layers in turn, as packed rows from the top.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub format: TexelFormat,
    /// Whether the image is 1D, 2D or 3D. Its other sides are 1.
    pub dimensions: usize,
    /// The width, height and depth of the largest mip level.
    pub size: [u32; 3],
    /// The number of mip levels.
    pub mips: u32,
    pub layers: u32,
    pub usage: ImageUsage,
}

/// Everything that an arm does with an image. It must be exact, since a driver may compress an image that no shader
/// stores to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ImageUsage {
    pub sampled: bool,
    pub storage: bool,
    pub attachment: bool,
    /// Whether its layers are read as the faces of cubes.
    pub cube: bool,
}

impl Image {
    /// The width, height and depth of a mip level.
    pub fn size_of(&self, mip: u32) -> [u32; 3] {
        self.size.map(|side| (side >> mip).max(1))
    }

    /// The number of texels in all the mip levels before this one, over all layers.
    pub fn texels_before(&self, mip: u32) -> u64 {
        let level_texels = |level| {
            let sides = self.size_of(level).map(u64::from);
            sides.into_iter().fold(self.layers.into(), u64::saturating_mul)
        };
        (0..mip).map(level_texels).fold(0, u64::saturating_add)
    }

    /// The number of mip levels in a full chain, which ends in one texel.
    pub fn full_mip_count(&self) -> u32 {
        self.size.into_iter().max().unwrap_or(1).ilog2() + 1
    }

    /// The image's size as text, such as `640x480`.
    pub fn size_text(&self) -> String {
        let sides: Vec<String> = self.size[..self.dimensions].iter().map(u32::to_string).collect();
        sides.join("x")
    }
}

/// A sampler's settings, as a bench file gives them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as { filter = \"linear\" }")]
pub struct Sampler {
    /// The filter within a mip level.
    pub filter: Filter,
    /// The filter between mip levels.
    pub mip_filter: Filter,
    pub address: Wrap,
    /// The depth comparison, for a sampler that makes one.
    pub compare: Option<CompareOp>,
    /// The greatest anisotropy, where 1 turns anisotropic filtering off.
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
    /// Whether coordinates outside the image give a border colour.
    pub fn has_border(self) -> bool {
        matches!(self.address, Wrap::Border | Wrap::WhiteBorder)
    }

    /// Whether the sampler's other settings are ones that Vulkan allows with [`Coordinates::Texels`].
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
    /// From 0 to the image's size.
    Texels,
}

impl Coordinates {
    fn is_normalised(&self) -> bool {
        *self == Self::Normalised
    }
}

/// How a sampler interpolates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Filter {
    #[default]
    Nearest,
    Linear,
}

/// What a sampler does with coordinates outside the image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Wrap {
    #[default]
    Clamp,
    Repeat,
    Mirror,
    /// Zero in every channel outside the image.
    Border,
    /// One in every channel outside the image.
    WhiteBorder,
}

/// How a filter combines its texels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reduction {
    #[default]
    Average,
    Min,
    Max,
}

/// A depth comparison. The variants have WebGPU's names, and are in the order of `VkCompareOp`.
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
