//! The uncompressed formats of texels and vertex attributes. Vulkan's name for each spells out its layout.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// The values of `VkFormat` that are neither compressed nor in planes.
const NUMBERS: [std::ops::RangeInclusive<i32>; 3] =
    [1..=130, 1_000_340_000..=1_000_340_001, 1_000_470_000..=1_000_470_001];
/// The order in which shaders and files have a texel's channels.
const CHANNEL_ORDER: &str = "rgbads";
const PACKED_IN_WEBGPU: [&str; 6] =
    ["bgra8unorm", "bgra8unorm-srgb", "rgb10a2unorm", "rgb10a2uint", "rg11b10ufloat", "rgb9e5ufloat"];

static LAYOUTS: LazyLock<Vec<FormatLayout>> =
    LazyLock::new(|| NUMBERS.into_iter().flatten().filter_map(FormatLayout::of).collect());

/// It goes by WebGPU's name, or by one made in the same way. Vulkan's is read too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TexelFormat(usize);

/// What the bits of a channel stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Numeric {
    Unorm,
    Snorm,
    /// Integers that a shader reads as floats.
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Float,
    Ufloat,
}

/// A run of bits in a little-endian texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Channel {
    pub letter: char,
    pub shift: u32,
    pub bits: u32,
}

#[derive(Debug)]
pub struct FormatLayout {
    pub name: String,
    vulkan_name: String,
    /// Its `VkFormat`.
    pub number: i32,
    pub numeric: Numeric,
    /// Those that hold values. Of depth with a stencil, only the depth is read and written.
    pub channels: Vec<Channel>,
    /// The exponent that they share.
    pub exponent: Option<Channel>,
    pub texel_bytes: u64,
    pub has_stencil: bool,
}

impl FormatLayout {
    fn of(number: i32) -> Option<Self> {
        let vulkan_name = format!("{:?}", ash::vk::Format::from_raw(number)).to_lowercase();
        let words: Vec<_> = vulkan_name.trim_end_matches("_khr").split('_').collect();
        let (at, (numeric, ending)) = words
            .iter()
            .enumerate()
            .find_map(|(at, word)| Some((at, Numeric::called(word)?)))?;
        let mut fields = fields(&words[..at].concat())?;
        // A packed format is named from its highest bit.
        if vulkan_name.contains("_pack") {
            fields.reverse();
        }
        let mut end = 0;
        for field in &mut fields {
            (field.shift, end) = (end, end + field.bits);
        }
        let stencil = words.get(at + 1) == Some(&"s8");
        let name = match fields[0].letter {
            'd' => format!("depth{}{ending}{}", fields[0].bits, if stencil { "-stencil8" } else { "" }),
            's' => "stencil8".into(),
            _ => fields
                .chunk_by(|a, b| a.bits == b.bits)
                .map(spell)
                .chain([ending.into()])
                .collect(),
        };
        let find = |letter| fields.iter().copied().find(|field| field.letter == letter);
        Some(Self {
            channels: CHANNEL_ORDER.chars().filter_map(find).collect(),
            exponent: find('e'),
            // A copy takes 24 bits of depth in a whole word.
            texel_bytes: (if fields[0].bits == 24 { 4 } else { end / 8 }).into(),
            has_stencil: stencil || find('s').is_some(),
            name,
            vulkan_name,
            number,
            numeric,
        })
    }
}

/// The channels of text such as `r5g6b5`.
fn fields(text: &str) -> Option<Vec<Channel>> {
    let widths = text.split(char::is_alphabetic).skip(1);
    let field = |(letter, bits): (char, &str)| Some(Channel { letter, shift: 0, bits: bits.parse().ok()? });
    text.chars().filter(char::is_ascii_alphabetic).zip(widths).map(field).collect()
}

fn spell(run: &[Channel]) -> String {
    format!("{}{}", run.iter().map(|field| field.letter).collect::<String>(), run[0].bits)
}

impl Numeric {
    /// The kind that Vulkan calls so, and WebGPU's word for it. sRGB is stored as any 8-bit colour is.
    fn called(word: &str) -> Option<(Self, &str)> {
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
    pub fn suits(self, scalar: super::reflection::Scalar) -> bool {
        use super::reflection::Scalar;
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

    pub fn called(name: &str) -> Option<Self> {
        // WebGPU lets 32-bit floats stand for its 24 bits or more.
        let name = name.trim().to_lowercase().replace("depth24plus", "depth32float");
        let name = name.trim_start_matches("vk_format_");
        let found = LAYOUTS
            .iter()
            .find(|layout| layout.name == name || layout.vulkan_name == name)?;
        // Two of Vulkan's formats may lie alike in memory, and then they are one here.
        LAYOUTS.iter().position(|layout| layout.name == found.name).map(Self)
    }

    /// The one with this `VkFormat`.
    pub fn numbered(number: i32) -> Option<Self> {
        Self::called(&LAYOUTS.iter().find(|layout| layout.number == number)?.name)
    }

    /// The format of up to four equal channels.
    pub fn plain(numeric: Numeric, bits: u32, channels: usize) -> Option<Self> {
        Self::called(&format!("{}{bits}{numeric:?}", "rgba".get(..channels)?))
    }

    /// The one that a shader's qualifier names.
    pub fn declared(qualifier: spirv::ImageFormat) -> Option<Self> {
        let text = format!("{qualifier:?}").to_lowercase().replace("r11fg11fb10f", "rg11b10ufloat");
        let (channels, ending) = text.split_at(text.rfind(|c: char| c.is_ascii_digit())? + 1);
        let endings = [("", "unorm"), ("f", "float"), ("ui", "uint"), ("i", "sint")];
        let ending = endings
            .into_iter()
            .find(|(short, _)| *short == ending)
            .map_or(ending, |(_, long)| long);
        Self::called(&format!("{channels}{ending}"))
    }

    pub fn is_depth(self) -> bool {
        self.channels[0].letter == 'd'
    }

    /// Whether its channels are equal, whole bytes, and in order with nothing between them.
    pub fn is_plain(self) -> bool {
        let bits = (self.texel_bytes * 8) as u32 / self.channels.len() as u32;
        let in_place =
            |(index, channel): (u32, &Channel)| (channel.shift, channel.bits) == (index * bits, bits);
        bits.is_multiple_of(8) && (0..).zip(&self.channels).all(in_place)
    }

    /// Whether WebGPU has textures of it whose texels can be copied.
    pub fn is_in_webgpu(self) -> bool {
        let Channel { letter, bits, .. } = self.channels[0];
        let is_scaled = matches!(self.numeric, Numeric::Uscaled | Numeric::Sscaled);
        let is_narrow_srgb = self.name.ends_with("srgb") && self.channels.len() < 4;
        let odd = self.channels.len() == 3 || bits == 64 || letter == 'a' || self.has_stencil;
        PACKED_IN_WEBGPU.contains(&&*self.name) || self.is_plain() && !(odd || is_scaled || is_narrow_srgb)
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

impl TryFrom<String> for TexelFormat {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::called(&name).ok_or_else(|| {
            let examples = "rgba8unorm, rg16float, r32uint, depth32float or R5G6B5_UNORM_PACK16";
            format!(
                "`{name:.60}` is no uncompressed format; use WebGPU's or Vulkan's name, such as {examples}"
            )
        })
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
        assert_eq!(TexelFormat::all().count(), NUMBERS.into_iter().flatten().count());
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
        ] {
            let format = TexelFormat::called(vulkan).unwrap();
            assert_eq!(TexelFormat::called(ours), Some(format));
            assert_eq!((format.texel_bytes, format.is_in_webgpu()), (bytes, in_webgpu), "{ours}");
        }
    }

    #[test]
    fn every_qualifier_of_a_shader_names_a_format() {
        let formats = (1..).map_while(spirv::ImageFormat::from_u32).map(TexelFormat::declared);
        let distinct = std::collections::HashSet::<_>::from_iter(formats.map(Option::unwrap));
        assert_eq!(distinct.len(), 41);
        assert_eq!(TexelFormat::declared(spirv::ImageFormat::Rg16Snorm), TexelFormat::called("rg16snorm"));
    }
}
