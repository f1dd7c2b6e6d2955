//! Describes a plan's images.

use serde::{Deserialize, Serialize};

use super::TexelFormat;

/// An image's format, size and usage. When it is written or read back, its bytes are its mip levels from the largest.
/// Each level has its layers in turn, as packed rows of texels or of compressed blocks, from the top.
/// An image with several samples has one level, which has all the layers of each sample in turn.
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
    /// The number of samples in each texel.
    pub samples: u32,
    pub swizzle: Swizzle,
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
    /// Whether a draw tests its stencil. Its bytes then go on after its depths, with one for each texel.
    pub stencil: bool,
}

impl Image {
    /// An image of one level, layer and sample, which nothing uses yet.
    pub fn new(format: TexelFormat, dimensions: usize, size: [u32; 3]) -> Self {
        Self {
            format,
            dimensions,
            size,
            mips: 1,
            layers: 1,
            samples: 1,
            swizzle: Swizzle::default(),
            usage: ImageUsage::default(),
        }
    }

    /// The width, height and depth of a mip level.
    pub fn size_of(&self, mip: u32) -> [u32; 3] {
        self.size.map(|side| (side >> mip).max(1))
    }

    /// The number of texels in all the mip levels before this one, over all layers and samples.
    pub fn texels_before(&self, mip: u32) -> u64 {
        let level_texels = |level| {
            let sides = self.size_of(level).map(u64::from);
            sides
                .into_iter()
                .fold(u64::from(self.layers) * u64::from(self.samples), u64::saturating_mul)
        };
        (0..mip).map(level_texels).fold(0, u64::saturating_add)
    }

    /// The size of one mip level, with all its layers and samples.
    pub fn level_bytes(&self, mip: u32) -> u64 {
        let [width, height, depth] = self.size_of(mip);
        let [block_width, block_height] = self.format.block.unwrap_or([1, 1]);
        let counts =
            [width.div_ceil(block_width), height.div_ceil(block_height), depth, self.layers, self.samples];
        counts
            .map(u64::from)
            .into_iter()
            .fold(self.format.texel_bytes, u64::saturating_mul)
    }

    /// The size of all the mip levels before this one.
    pub fn bytes_before(&self, mip: u32) -> u64 {
        (0..mip).map(|level| self.level_bytes(level)).fold(0, u64::saturating_add)
    }

    /// The size of all the levels, rounded up to whole words. Any stencil values start there.
    pub fn stencil_start(&self) -> u64 {
        whole_words(self.bytes_before(self.mips))
    }

    /// The size of all the image's contents, rounded up to whole words.
    pub fn bytes(&self) -> u64 {
        let stencil_bytes = if self.usage.stencil { self.texels_before(self.mips) } else { 0 };
        whole_words(self.stencil_start().saturating_add(stencil_bytes))
    }

    /// An image with the same bytes, in which each sample of each layer is a layer of its own.
    pub fn with_samples_as_layers(self) -> Self {
        Self { layers: self.layers.saturating_mul(self.samples), samples: 1, ..self }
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

/// Rounds a size up to a multiple of 4, without overflowing.
fn whole_words(bytes: u64) -> u64 {
    bytes.saturating_add(3) & !3
}

/// What a shader gets for red, green, blue and alpha when it samples an image. Each is one of the letters `rgba01`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Swizzle([char; 4]);

impl Swizzle {
    pub fn letters(self) -> [char; 4] {
        self.0
    }

    pub fn is_identity(self) -> bool {
        self == Self::default()
    }
}

impl Default for Swizzle {
    fn default() -> Self {
        Self(['r', 'g', 'b', 'a'])
    }
}

/// The error for text that is no [`Swizzle`].
#[derive(Debug, thiserror::Error)]
#[error("`{text:.60}` is no swizzle; give four of the letters r, g, b, a, 0 and 1, as in \"rrr1\"")]
pub struct UnknownSwizzle {
    text: String,
}

impl TryFrom<String> for Swizzle {
    type Error = UnknownSwizzle;

    fn try_from(text: String) -> Result<Self, UnknownSwizzle> {
        let letters: Vec<char> = text.chars().collect();
        match letters.try_into() {
            Ok(letters) if text.chars().all(|letter| "rgba01".contains(letter)) => Ok(Self(letters)),
            _ => Err(UnknownSwizzle { text }),
        }
    }
}

impl From<Swizzle> for String {
    fn from(swizzle: Swizzle) -> Self {
        swizzle.0.iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_level_of_blocks_is_rounded_up_on_each_axis() {
        let format = TexelFormat::from_name("astc-8x5-unorm").unwrap();
        let image = Image { mips: 5, layers: 2, ..Image::new(format, 2, [17, 11, 1]) };
        let blocks = [3 * 3, 1, 1, 1, 1];
        assert_eq!([0, 1, 2, 3, 4].map(|mip| image.level_bytes(mip)), blocks.map(|count| count * 2 * 16));
    }
}
