//! The formats of texels and vertex attributes.
//!
//! There is no table of them here: Vulkan's name for each format spells out its layout, so the layouts are parsed from
//! those names.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::reflection::Scalar;

/// The values of `VkFormat` that are neither compressed nor in planes.
const VULKAN_FORMATS: [std::ops::RangeInclusive<i32>; 3] =
    [1..=130, 1_000_340_000..=1_000_340_001, 1_000_470_000..=1_000_470_001];
/// The values of `VkFormat` for BC, ETC2, EAC and ASTC.
const COMPRESSED_FORMATS: std::ops::RangeInclusive<i32> = 131..=184;
/// How the names start of the compressed formats whose blocks have 8 bytes. The others have 16.
const HALF_SIZE_BLOCKS: [&str; 4] = ["bc1", "bc4", "etc2-rgb8", "eac-r11"];
/// The order in which shaders and files have a texel's channels.
const CHANNEL_ORDER: &str = "rgbads";
/// WebGPU's texture formats whose channels are packed or out of order.
const PACKED_IN_WEBGPU: [&str; 6] =
    ["bgra8unorm", "bgra8unorm-srgb", "rgb10a2unorm", "rgb10a2uint", "rg11b10ufloat", "rgb9e5ufloat"];

/// The layout of each of the [`VULKAN_FORMATS`] and [`COMPRESSED_FORMATS`].
static LAYOUTS: LazyLock<Vec<FormatLayout>> = LazyLock::new(|| {
    VULKAN_FORMATS
        .into_iter()
        .flatten()
        .filter_map(FormatLayout::from_vulkan)
        .chain(COMPRESSED_FORMATS.filter_map(FormatLayout::compressed))
        .collect()
});

/// A format, which dereferences to its [`FormatLayout`]. It is written by WebGPU's name, or by one made
/// in the same way. Vulkan's name is read too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TexelFormat(usize);

/// What the bits of a channel stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Numeric {
    Unorm,
    Snorm,
    /// Unsigned integers that a shader reads as floats.
    Uscaled,
    /// Signed integers that a shader reads as floats.
    Sscaled,
    Uint,
    Sint,
    Float,
    Ufloat,
}

/// A run of bits in a little-endian texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Channel {
    /// `r`, `g`, `b` or `a` for a colour, `d` for depth, `s` for stencil, or `e` for a shared exponent.
    pub letter: char,
    /// The position of its lowest bit.
    pub shift: u32,
    pub bits: u32,
}

/// A format's names, and how its channels lie in a texel.
#[derive(Debug)]
pub struct FormatLayout {
    /// WebGPU's name for the format, or one made in the same way.
    pub name: String,
    /// Vulkan's name for the format, in lower case and without `VK_FORMAT_`.
    vulkan_name: String,
    /// The format's `VkFormat`.
    pub number: i32,
    pub numeric: Numeric,
    /// The channels that hold values, in [`CHANNEL_ORDER`]. Of depth with a stencil, that is only the
    /// depth. vkarms does not decode a compressed format, so that has one channel, which stands for a block's bytes.
    pub channels: Vec<Channel>,
    /// The exponent that the channels share, if there is one.
    pub exponent: Option<Channel>,
    /// The size of one texel, or in a compressed format of one block.
    pub texel_bytes: u64,
    /// The width and height of a block in texels, if the format is compressed.
    pub block: Option<[u32; 2]>,
    pub has_stencil: bool,
}

impl FormatLayout {
    /// Parses the layout of a `VkFormat` from its name, such as `R5G6B5_UNORM_PACK16`.
    fn from_vulkan(number: i32) -> Option<Self> {
        let vulkan_name = format!("{:?}", ash::vk::Format::from_raw(number)).to_lowercase();
        let words: Vec<_> = vulkan_name.trim_end_matches("_khr").split('_').collect();
        let numeric_index = words.iter().position(|word| Numeric::from_vulkan_word(word).is_some())?;
        let (numeric, webgpu_suffix) = Numeric::from_vulkan_word(words[numeric_index])?;
        let has_stencil_after_depth = words.get(numeric_index + 1) == Some(&"s8");

        let mut fields = parse_fields(&words[..numeric_index].concat())?;
        // A packed format is named from its highest bit.
        if vulkan_name.contains("_pack") {
            fields.reverse();
        }
        let mut total_bits = 0;
        for field in &mut fields {
            field.shift = total_bits;
            total_bits += field.bits;
        }

        let first = fields[0];
        let name = match first.letter {
            'd' if has_stencil_after_depth => format!("depth{}{webgpu_suffix}-stencil8", first.bits),
            'd' => format!("depth{}{webgpu_suffix}", first.bits),
            's' => "stencil8".into(),
            _ => spell_fields(&fields) + webgpu_suffix,
        };
        // A copy takes 24 bits of depth in a whole word.
        let texel_bytes = if first.bits == 24 { 4 } else { total_bits / 8 };
        let find = |letter| fields.iter().copied().find(|field| field.letter == letter);
        Some(Self {
            channels: CHANNEL_ORDER.chars().filter_map(find).collect(),
            exponent: find('e'),
            texel_bytes: texel_bytes.into(),
            has_stencil: has_stencil_after_depth || find('s').is_some(),
            name,
            vulkan_name,
            number,
            numeric,
            block: None,
        })
    }

    /// Parses the layout of a compressed `VkFormat` from its name, such as `ASTC_8X5_SRGB_BLOCK`.
    fn compressed(number: i32) -> Option<Self> {
        let vulkan_name = format!("{:?}", ash::vk::Format::from_raw(number)).to_lowercase();
        let words: Vec<_> = vulkan_name.strip_suffix("_block")?.split('_').collect();
        let (last_word, words) = words.split_last()?;
        let (numeric, webgpu_suffix) = Numeric::from_vulkan_word(last_word)?;

        let mut block = [4, 4];
        let stem = match *words {
            ["astc", size] => {
                let (width, height) = size.split_once('x')?;
                block = [width.parse().ok()?, height.parse().ok()?];
                format!("astc-{size}-")
            }
            ["bc1", channels] => format!("bc1-{channels}-"),
            ["bc4"] => "bc4-r-".into(),
            ["bc5"] => "bc5-rg-".into(),
            ["bc6h"] => "bc6h-rgb-".into(),
            [family] => format!("{family}-rgba-"),
            [family, fields] => format!("{family}-{}", spell_fields(&parse_fields(fields)?)),
            _ => return None,
        };
        let is_half_size = HALF_SIZE_BLOCKS.iter().any(|start| stem.starts_with(start));
        Some(Self {
            name: stem + webgpu_suffix,
            number,
            numeric,
            channels: vec![Channel { letter: 'r', shift: 0, bits: 8 }],
            exponent: None,
            texel_bytes: if is_half_size { 8 } else { 16 },
            block: Some(block),
            has_stencil: false,
            vulkan_name,
        })
    }
}

/// The bit fields that text such as `r5g6b5` names, with their shifts left at 0.
fn parse_fields(text: &str) -> Option<Vec<Channel>> {
    let widths = text.split(char::is_alphabetic).skip(1);
    let field = |(letter, bits): (char, &str)| Some(Channel { letter, shift: 0, bits: bits.parse().ok()? });
    text.chars().filter(char::is_ascii_alphabetic).zip(widths).map(field).collect()
}

/// Bit fields as WebGPU spells them, where neighbours of equal width share its number: `rgb10a2`.
fn spell_fields(fields: &[Channel]) -> String {
    let mut text = String::new();
    for equal_fields in fields.chunk_by(|a, b| a.bits == b.bits) {
        text.extend(equal_fields.iter().map(|field| field.letter));
        text += &equal_fields[0].bits.to_string();
    }
    text
}

impl Numeric {
    /// The kind that a word of Vulkan's format names stands for, and WebGPU's word for it. sRGB is stored as any 8-bit
    /// colour is.
    fn from_vulkan_word(word: &str) -> Option<(Self, &str)> {
        Some(match word {
            "sfloat" => (Self::Float, "float"),
            "srgb" => (Self::Unorm, "unorm-srgb"),
            "unorm" => (Self::Unorm, word),
            "snorm" => (Self::Snorm, word),
            "uscaled" => (Self::Uscaled, word),
            "sscaled" => (Self::Sscaled, word),
            "uint" => (Self::Uint, word),
            "sint" => (Self::Sint, word),
            "ufloat" => (Self::Ufloat, word),
            _ => return None,
        })
    }

    /// Whether a shader that declares this scalar can read and write such channels.
    pub fn suits(self, scalar: Scalar) -> bool {
        match scalar {
            Scalar::Unsigned(_) => self == Self::Uint,
            Scalar::Signed(_) => self == Self::Sint,
            Scalar::Float(_) => !matches!(self, Self::Uint | Self::Sint),
        }
    }
}

impl TexelFormat {
    #[cfg(test)]
    pub fn all() -> impl Iterator<Item = Self> {
        (0..LAYOUTS.len()).map(Self)
    }

    /// The format with this name, which may be WebGPU's or Vulkan's, in either case.
    pub fn from_name(name: &str) -> Option<Self> {
        // WebGPU allows `depth24plus` to be a 32-bit float.
        let name = name.trim().to_lowercase().replace("depth24plus", "depth32float");
        let name = name.trim_start_matches("vk_format_");
        let found = LAYOUTS
            .iter()
            .find(|layout| layout.name == name || layout.vulkan_name == name)?;
        // Two of Vulkan's formats may lie alike in memory, and then the first stands for both.
        LAYOUTS.iter().position(|layout| layout.name == found.name).map(Self)
    }

    /// The format with this `VkFormat`.
    pub fn from_vulkan(number: i32) -> Option<Self> {
        let layout = LAYOUTS.iter().find(|layout| layout.number == number)?;
        Self::from_name(&layout.name)
    }

    /// The format that has up to four colour channels of the same kind and width.
    pub fn plain(numeric: Numeric, bits: u32, channels: usize) -> Option<Self> {
        let letters = "rgba".get(..channels)?;
        Self::from_name(&format!("{letters}{bits}{numeric:?}"))
    }

    /// The format that a shader's qualifier names, such as `rgba16f`.
    pub fn from_qualifier(qualifier: spirv::ImageFormat) -> Option<Self> {
        let text = format!("{qualifier:?}").to_lowercase().replace("r11fg11fb10f", "rg11b10ufloat");
        let last_digit = text.rfind(|c: char| c.is_ascii_digit())?;
        let (channels, suffix) = text.split_at(last_digit + 1);
        let webgpu_suffix = match suffix {
            "" => "unorm",
            "f" => "float",
            "ui" => "uint",
            "i" => "sint",
            other => other,
        };
        Self::from_name(&format!("{channels}{webgpu_suffix}"))
    }

    pub fn is_compressed(self) -> bool {
        self.block.is_some()
    }

    pub fn is_depth(self) -> bool {
        self.channels[0].letter == 'd'
    }

    /// Whether the channels have equal widths of whole bytes, and are in order with nothing between them.
    pub fn is_plain(self) -> bool {
        let bits = (self.texel_bytes * 8) as u32 / self.channels.len() as u32;
        let is_in_place =
            |(index, channel): (u32, &Channel)| channel.shift == index * bits && channel.bits == bits;
        bits.is_multiple_of(8) && (0..).zip(&self.channels).all(is_in_place)
    }

    /// Whether WebGPU has textures of this format whose texels can be copied.
    pub fn is_in_webgpu(self) -> bool {
        if self.is_compressed() {
            return !self.name.starts_with("bc1-rgb-");
        }
        if PACKED_IN_WEBGPU.contains(&self.name.as_str()) {
            return true;
        }
        let Channel { letter, bits, .. } = self.channels[0];
        let is_scaled = matches!(self.numeric, Numeric::Uscaled | Numeric::Sscaled);
        let is_srgb_without_alpha = self.name.ends_with("srgb") && self.channels.len() < 4;
        let has_unsupported_channels =
            self.channels.len() == 3 || bits == 64 || letter == 'a' || (self.has_stencil && bits != 32);
        self.is_plain() && !is_scaled && !is_srgb_without_alpha && !has_unsupported_channels
    }
}

impl std::ops::Deref for TexelFormat {
    type Target = FormatLayout;

    fn deref(&self) -> &FormatLayout {
        &LAYOUTS[self.0]
    }
}

impl Default for TexelFormat {
    fn default() -> Self {
        Self::plain(Numeric::Unorm, 8, 4).expect("Vulkan has it")
    }
}

/// The error for a name that no [`TexelFormat`] has.
#[derive(Debug, thiserror::Error)]
#[error(
    "`{name:.60}` is no format; use WebGPU's or Vulkan's name, such as \
     rgba8unorm, rg16float, r32uint, depth32float, bc7-rgba-unorm or R5G6B5_UNORM_PACK16"
)]
pub struct UnknownTexelFormat {
    name: String,
}

impl TryFrom<String> for TexelFormat {
    type Error = UnknownTexelFormat;

    fn try_from(name: String) -> Result<Self, UnknownTexelFormat> {
        Self::from_name(&name).ok_or(UnknownTexelFormat { name })
    }
}

impl From<TexelFormat> for String {
    fn from(format: TexelFormat) -> Self {
        format.name.clone()
    }
}

impl std::fmt::Display for TexelFormat {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_names_give_one_format() {
        assert_eq!(
            TexelFormat::all().count(),
            VULKAN_FORMATS.into_iter().flatten().chain(COMPRESSED_FORMATS).count()
        );
        for (vulkan, ours, bytes, in_webgpu) in [
            ("VK_FORMAT_R8G8B8A8_SRGB", "rgba8unorm-srgb", 4, true),
            ("A8B8G8R8_UNORM_PACK32", "rgba8unorm", 4, true),
            ("A2B10G10R10_UNORM_PACK32", "rgb10a2unorm", 4, true),
            ("B10G11R11_UFLOAT_PACK32", "rg11b10ufloat", 4, true),
            ("E5B9G9R9_UFLOAT_PACK32", "rgb9e5ufloat", 4, true),
            ("R5G6B5_UNORM_PACK16", "b5g6r5unorm", 2, false),
            ("R32G32B32_SFLOAT", "rgb32float", 12, false),
            ("D32_SFLOAT", "depth32float", 4, true),
            ("D24_UNORM_S8_UINT", "depth24unorm-stencil8", 4, false),
            ("BC1_RGB_UNORM_BLOCK", "bc1-rgb-unorm", 8, false),
            ("BC1_RGBA_SRGB_BLOCK", "bc1-rgba-unorm-srgb", 8, true),
            ("BC3_UNORM_BLOCK", "bc3-rgba-unorm", 16, true),
            ("BC4_SNORM_BLOCK", "bc4-r-snorm", 8, true),
            ("BC5_UNORM_BLOCK", "bc5-rg-unorm", 16, true),
            ("BC6H_SFLOAT_BLOCK", "bc6h-rgb-float", 16, true),
            ("BC6H_UFLOAT_BLOCK", "bc6h-rgb-ufloat", 16, true),
            ("BC7_SRGB_BLOCK", "bc7-rgba-unorm-srgb", 16, true),
            ("ETC2_R8G8B8_UNORM_BLOCK", "etc2-rgb8unorm", 8, true),
            ("ETC2_R8G8B8A1_SRGB_BLOCK", "etc2-rgb8a1unorm-srgb", 8, true),
            ("ETC2_R8G8B8A8_UNORM_BLOCK", "etc2-rgba8unorm", 16, true),
            ("EAC_R11_SNORM_BLOCK", "eac-r11snorm", 8, true),
            ("EAC_R11G11_UNORM_BLOCK", "eac-rg11unorm", 16, true),
            ("VK_FORMAT_ASTC_12x10_SRGB_BLOCK", "astc-12x10-unorm-srgb", 16, true),
        ] {
            let format = TexelFormat::from_name(vulkan).unwrap();
            assert_eq!(TexelFormat::from_name(ours), Some(format));
            assert_eq!(TexelFormat::from_vulkan(format.number), Some(format));
            assert_eq!((format.texel_bytes, format.is_in_webgpu()), (bytes, in_webgpu), "{ours}");
        }
    }

    #[test]
    fn every_qualifier_of_a_shader_names_a_format() {
        let formats = (1..).map_while(spirv::ImageFormat::from_u32).map(TexelFormat::from_qualifier);
        let distinct: std::collections::HashSet<_> = formats.map(Option::unwrap).collect();
        assert_eq!(distinct.len(), 41);
        assert_eq!(
            TexelFormat::from_qualifier(spirv::ImageFormat::Rg16Snorm),
            TexelFormat::from_name("rg16snorm")
        );
    }
}
