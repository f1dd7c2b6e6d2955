//! The scalar types that buffers and images hold, little-endian as on every Vulkan device.

use half::bf16;
use serde::Deserialize;

use super::Number;
use super::texels;
use crate::plan::reflection::Scalar;
use crate::plan::{Numeric, POISON, TexelFormat};

const TYPES: &str = "u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64 or bytes";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub enum ElementType {
    /// With its bits, which are whole bytes.
    Plain(Numeric, u32),
    BFloat16,
    /// As `u8`, but files are taken as they are, whatever they hold.
    Bytes,
    /// A channel of a texel that must be taken apart. They are counted in the order r, g, b, a.
    Packed(TexelFormat),
}

impl ElementType {
    pub const F32: Self = Self::Plain(Numeric::Float, 32);
    pub const U32: Self = Self::Plain(Numeric::Uint, 32);
    pub const UNORM8: Self = Self::Plain(Numeric::Unorm, 8);

    /// The type of a format's channels.
    pub fn of(format: TexelFormat) -> Self {
        if format.is_plain() {
            Self::Plain(format.numeric, format.channels[0].bits)
        } else {
            Self::Packed(format)
        }
    }

    /// Its kind, and its bits or those of its widest channel.
    pub fn kind(self) -> (Numeric, u32) {
        match self {
            Self::Plain(numeric, bits) => (numeric, bits),
            Self::BFloat16 => (Numeric::Float, 16),
            Self::Bytes => (Numeric::Uint, 8),
            Self::Packed(format) => {
                (format.numeric, format.channels.iter().map(|one| one.bits).max().unwrap_or(8))
            }
        }
    }

    /// The bytes that stand on their own, and how many elements they hold.
    pub fn unit(self) -> (usize, usize) {
        match self {
            Self::Packed(format) => (format.texel_bytes as usize, format.channels.len()),
            _ => (self.kind().1 as usize / 8, 1),
        }
    }

    /// What so many of it take.
    pub fn bytes(self, count: usize) -> usize {
        (count / self.unit().1).saturating_mul(self.unit().0)
    }

    /// How many of it so many bytes hold.
    pub fn count(self, bytes: usize) -> usize {
        bytes / self.unit().0 * self.unit().1
    }

    pub fn is_integer(self) -> bool {
        !self.is_float() && !self.is_normalised()
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind().0, Numeric::Float | Numeric::Ufloat)
    }

    /// Whether its steps divide 0 to 1, or -1 to 1.
    pub fn is_normalised(self) -> bool {
        matches!(self.kind().0, Numeric::Unorm | Numeric::Snorm)
    }

    /// Whether it has integers that an f64 has not.
    pub fn is_long(self) -> bool {
        matches!(self, Self::Plain(Numeric::Uint | Numeric::Sint, 64))
    }

    /// Its least and greatest finite values.
    pub fn bounds(self) -> [Number; 2] {
        match (self, self.kind()) {
            (Self::BFloat16, _) => [bf16::MIN, bf16::MAX].map(|bound| f64::from(bound).into()),
            (_, (Numeric::Uint, bits)) => [0, texels::ones(bits).into()].map(Number::Whole),
            (_, (Numeric::Sint, bits)) => {
                [-1 << (bits - 1), texels::ones(bits - 1).into()].map(Number::Whole)
            }
            // Its mantissa has no hidden bit, and its exponent none for infinity.
            (Self::Packed(format), _) if format.exponent.is_some() => {
                [0.0, texels::unpack(format, u64::MAX, 0)].map(Into::into)
            }
            (_, (numeric, bits)) => texels::bounds(numeric, bits).map(Into::into),
        }
    }

    /// A test of whether it can store a value, after rounding if it is not an integer type.
    pub fn holds(self) -> impl Fn(Number) -> bool {
        let wholes = self.bounds().map(Number::ceil);
        let reals = self.bounds().map(Number::real);
        move |value| match self.kind().0 {
            _ if self.is_integer() => {
                value.whole().is_some_and(|whole| (wholes[0]..=wholes[1]).contains(&whole))
            }
            Numeric::Float if !value.real().is_finite() => true,
            _ => (reals[0]..=reals[1]).contains(&value.real()),
        }
    }

    /// The first of a run of elements that it cannot store, with its place.
    pub fn first_misfit(self, values: impl Iterator<Item = Number>) -> Option<(usize, Number)> {
        let channels = match self {
            Self::Packed(format) if self.is_integer() => format
                .channels
                .iter()
                .map(|one| Self::Plain(format.numeric, one.bits))
                .collect(),
            _ => vec![self],
        };
        let tests: Vec<_> = channels.into_iter().map(Self::holds).collect();
        values
            .enumerate()
            .zip(tests.iter().cycle())
            .find(|((_, value), holds)| !holds(*value))
            .map(|(misfit, _)| misfit)
    }

    pub fn encode(self, values: impl IntoIterator<Item = impl Into<Number>>) -> Vec<u8> {
        let values = values.into_iter();
        let (width, channels) = self.unit();
        let (numeric, bits) = self.kind();
        let mut bytes = Vec::with_capacity(self.bytes(values.size_hint().0));
        let mut texel = Vec::new();
        for value in values.map(Into::into) {
            let raw = match (self, value) {
                (Self::Packed(format), _) => {
                    texel.push(value.real());
                    if texel.len() < channels {
                        continue;
                    }
                    texels::pack(format, &std::mem::take(&mut texel))
                }
                (Self::BFloat16, _) => bf16::from_f64(value.real()).to_bits().into(),
                (_, Number::Whole(whole)) if self.is_integer() => whole as u64,
                _ => texels::encode(numeric, bits, value.real()),
            };
            bytes.extend_from_slice(&raw.to_le_bytes()[..width]);
        }
        bytes
    }

    /// The bits of the unit at `index`.
    #[inline]
    fn raw(self, bytes: &[u8], index: usize) -> u64 {
        match self.unit().0 {
            4 => u32::from_le_bytes(bytes.as_chunks().0[index]).into(),
            width => bytes[index * width..][..width]
                .iter()
                .rfold(0, |raw, &byte| raw << 8 | u64::from(byte)),
        }
    }

    /// The element at `index`.
    #[inline]
    pub fn get(self, bytes: &[u8], index: usize) -> f64 {
        match (self, self.kind()) {
            (Self::Packed(format), _) => {
                texels::unpack(format, self.raw(bytes, index / self.unit().1), index % self.unit().1)
            }
            (Self::BFloat16, _) => bf16::from_bits(self.raw(bytes, index) as u16).into(),
            (_, (numeric, bits)) => texels::decode(numeric, bits, self.raw(bytes, index)),
        }
    }

    /// The same, with every bit of a long integer.
    pub fn exact(self, bytes: &[u8], index: usize) -> Number {
        match self {
            Self::Plain(Numeric::Uint, 64) => Number::Whole(self.raw(bytes, index).into()),
            Self::Plain(Numeric::Sint, 64) => Number::Whole((self.raw(bytes, index) as i64).into()),
            _ => self.get(bytes, index).into(),
        }
    }

    /// Whether the element at `index` still holds poison. One that could easily equal it goes by its whole word.
    #[inline]
    pub fn is_poison(self, bytes: &[u8], index: usize) -> bool {
        if let Self::Plain(_, 32) = self {
            return self.raw(bytes, index) == u64::from(POISON);
        }
        let at = self.bytes(index);
        let own = self.unit().0;
        let width = if self.kind().0 == Numeric::Float { own } else { own.max(4) };
        let Some(last) = bytes.len().checked_sub(width) else { return false };
        let start = (at - at % width).min(last);
        (start..start + width).all(|at| bytes[at] == POISON.to_le_bytes()[at % 4])
    }

    /// The element at `index`, with just the digits that tell it from its neighbours.
    pub fn spell(self, bytes: &[u8], index: usize) -> String {
        let value = self.get(bytes, index);
        match self {
            _ if self.is_integer() => self.exact(bytes, index).to_string(),
            Self::Plain(Numeric::Unorm, bits) => format!("{}/{}", self.raw(bytes, index), texels::ones(bits)),
            Self::Plain(_, 64) => format!("{value:?}"),
            _ => format!("{:?}", value as f32),
        }
    }
}

impl From<Scalar> for ElementType {
    fn from(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Unsigned(bits) => Self::Plain(Numeric::Uint, bits),
            Scalar::Signed(bits) => Self::Plain(Numeric::Sint, bits),
            Scalar::Float(bits) => Self::Plain(Numeric::Float, bits),
        }
    }
}

impl TryFrom<String> for ElementType {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let integers = [Numeric::Uint, Numeric::Sint]
            .into_iter()
            .flat_map(|kind| [8, 16, 32, 64].map(|bits| Self::Plain(kind, bits)));
        let floats = [16, 32, 64].map(|bits| Self::Plain(Numeric::Float, bits));
        let mut types = integers.chain(floats).chain([Self::BFloat16, Self::Bytes]);
        types
            .find(|known| known.to_string() == name)
            .ok_or_else(|| format!("unknown type `{name:.60}`; use {TYPES}"))
    }
}

impl std::fmt::Display for ElementType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Plain(Numeric::Uint, bits) => write!(f, "u{bits}"),
            Self::Plain(Numeric::Sint, bits) => write!(f, "i{bits}"),
            Self::Plain(Numeric::Float, bits) => write!(f, "f{bits}"),
            Self::Plain(numeric, bits) => write!(f, "{}{bits}", format!("{numeric:?}").to_lowercase()),
            Self::BFloat16 => f.write_str("bf16"),
            Self::Bytes => f.write_str("bytes"),
            Self::Packed(format) => format.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_holds_its_bounds_exactly_and_nothing_past_them() {
        for name in TYPES.replace(" or", ",").split(", ") {
            let element = ElementType::try_from(name.to_owned()).unwrap();
            let bounds = element.bounds();
            let holds = element.holds();
            let read = [0, 1].map(|index| element.exact(&element.encode(bounds), index));
            assert_eq!(
                read.map(|one| (one.ceil(), one.real())),
                bounds.map(|one| (one.ceil(), one.real())),
                "{name}"
            );
            assert!(bounds.into_iter().all(&holds), "{name}");
            if element.is_integer() {
                assert!(
                    ![bounds[0].ceil() - 1, bounds[1].ceil() + 1]
                        .map(Number::Whole)
                        .into_iter()
                        .any(&holds),
                    "{name}"
                );
                assert!(!holds(0.5.into()));
            }
        }
    }

    #[test]
    fn one_byte_of_poison_is_chance() {
        let poison = POISON.to_le_bytes().repeat(2);
        assert!(ElementType::Bytes.is_poison(&poison[..5], 4));
        assert!(!ElementType::Bytes.is_poison(&[1, 2, 3, 4, poison[0]], 4));
    }
}
