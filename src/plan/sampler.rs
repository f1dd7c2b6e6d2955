//! Describes a plan's samplers.

use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A sampler's settings, as a bench file gives them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as { filter = \"linear\" }")]
pub struct Sampler {
    /// The filter within a mip level.
    pub filter: Filter,
    /// The filter in place of `filter` where the image is made smaller.
    pub min_filter: Option<Filter>,
    /// The filter between mip levels.
    pub mip_filter: Filter,
    pub address: Addressing,
    /// What is added to the mip level that the shader or the derivatives choose.
    #[serde(skip_serializing_if = "is_zero")]
    pub lod_bias: f32,
    /// The least mip level that is read.
    #[serde(skip_serializing_if = "is_zero")]
    pub min_lod: f32,
    /// The greatest mip level that is read, if there is a bound.
    pub max_lod: Option<f32>,
    /// The depth comparison, for a sampler that makes one.
    pub compare: Option<CompareOp>,
    /// The greatest anisotropy, where 1 turns anisotropic filtering off.
    pub anisotropy: u8,
    pub reduction: Reduction,
    #[serde(skip_serializing_if = "Coordinates::is_normalised")]
    pub coordinates: Coordinates,
}

fn is_zero(number: &f32) -> bool {
    *number == 0.0
}

impl Default for Sampler {
    fn default() -> Self {
        Self {
            filter: Filter::Nearest,
            mip_filter: Filter::Nearest,
            min_filter: None,
            address: Wrap::Clamp.into(),
            lod_bias: 0.0,
            min_lod: 0.0,
            max_lod: None,
            compare: None,
            anisotropy: 1,
            reduction: Reduction::Average,
            coordinates: Coordinates::Normalised,
        }
    }
}

impl Sampler {
    /// The filter where the image is made smaller.
    pub fn minifying_filter(self) -> Filter {
        self.min_filter.unwrap_or(self.filter)
    }

    /// The filters for magnifying, for minifying, and between mip levels.
    pub fn filters(self) -> [Filter; 3] {
        [self.filter, self.minifying_filter(), self.mip_filter]
    }

    /// The kind of border that coordinates outside the image give, if they do on any axis.
    pub fn border(self) -> Option<Wrap> {
        self.address.0.into_iter().find(|mode| mode.is_border())
    }

    /// Whether the sampler's other settings are ones that Vulkan allows with [`Coordinates::Texels`].
    pub fn can_take_texels(self) -> bool {
        let stops_at_the_edge =
            self.address.0[..2].iter().all(|&mode| mode == Wrap::Clamp || mode.is_border());
        stops_at_the_edge
            && self.minifying_filter() == self.filter
            && self.mip_filter == Filter::Nearest
            && self.min_lod == 0.0
            && self.anisotropy == 1
            && self.compare.is_none()
    }
}

/// What a sampler does outside the image along u, v and w. It is written as one mode for all, or as a list whose last
/// mode serves the axes that are left.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct Addressing(pub [Wrap; 3]);

impl From<Wrap> for Addressing {
    fn from(mode: Wrap) -> Self {
        Self([mode; 3])
    }
}

impl TryFrom<Value> for Addressing {
    type Error = serde_json::Error;

    fn try_from(value: Value) -> Result<Self, serde_json::Error> {
        let list = if value.is_array() { value } else { json!([value]) };
        let modes: Vec<Wrap> = serde_json::from_value(list)?;
        match modes[..] {
            [all] => Ok(all.into()),
            [u, v] => Ok(Self([u, v, v])),
            [u, v, w] => Ok(Self([u, v, w])),
            _ => Err(serde_json::Error::custom("give one address mode, or a list of up to three")),
        }
    }
}

impl From<Addressing> for Value {
    fn from(addressing: Addressing) -> Self {
        let Addressing(modes) = addressing;
        if addressing == modes[0].into() { json!(modes[0]) } else { json!(modes) }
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
    /// Mirrored about 0, and clamped beyond -1 and 1.
    MirrorOnce,
    /// Zero in every channel outside the image.
    Border,
    /// One in every channel outside the image.
    WhiteBorder,
    /// Zero in the colours outside the image, and one in alpha.
    BlackBorder,
}

impl Wrap {
    pub fn is_border(self) -> bool {
        matches!(self, Self::Border | Self::WhiteBorder | Self::BlackBorder)
    }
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
