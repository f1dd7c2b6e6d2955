//! The scalar types that buffers and images hold, little-endian as on every Vulkan device.

use half::bf16;
use serde::Deserialize;

use super::Number;
use super::texels;
use crate::plan::reflection::Scalar;
use crate::plan::{Numeric, POISON, TexelFormat};

/// The names that a bench file may give a type, as messages list them.
const TYPES: &str = "u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64 or bytes";

/// The type of one scalar of a buffer, or of one channel of a texel.
///
/// Elements are read and written in *units*. A unit is one element, except in a packed format, where it is a
/// whole texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub enum ElementType {
    /// A numeric format and its width in bits, which is a multiple of 8.
    Plain(Numeric, u32),
    BFloat16,
    /// Like `u8`, but a data file is taken byte for byte, whatever type it holds.
    Bytes,
    /// A channel of a packed format, such as `rgb10a2uint`. Channels are counted in the order r, g, b, a.
    Packed(TexelFormat),
}

/// A name that is not one of [`TYPES`].
#[derive(Debug, thiserror::Error)]
#[error("unknown type `{name:.60}`; use {TYPES}")]
pub struct UnknownElementType {
    name: String,
}

impl ElementType {
    pub const F32: Self = Self::Plain(Numeric::Float, 32);
    pub const U32: Self = Self::Plain(Numeric::Uint, 32);
    pub const UNORM8: Self = Self::Plain(Numeric::Unorm, 8);

    /// The type of a format's channels. Compressed blocks are only bytes.
    pub fn of(format: TexelFormat) -> Self {
        if format.is_compressed() {
            Self::Bytes
        } else if format.is_plain() {
            Self::Plain(format.numeric, format.channels[0].bits)
        } else {
            Self::Packed(format)
        }
    }

    /// How the bits are interpreted: as an integer, a float or a normalised value.
    pub fn numeric(self) -> Numeric {
        match self {
            Self::Plain(numeric, _) => numeric,
            Self::BFloat16 => Numeric::Float,
            Self::Bytes => Numeric::Uint,
            Self::Packed(format) => format.numeric,
        }
    }

    /// The width in bits. For a packed format, this is the width of the widest channel.
    pub fn bits(self) -> u32 {
        match self {
            Self::Plain(_, bits) => bits,
            Self::BFloat16 => 16,
            Self::Bytes => 8,
            Self::Packed(format) => format.channels.iter().map(|channel| channel.bits).max().unwrap_or(8),
        }
    }

    /// The size of one unit in bytes.
    pub fn unit_bytes(self) -> usize {
        match self {
            Self::Packed(format) => format.texel_bytes as usize,
            _ => self.bits() as usize / 8,
        }
    }

    /// The number of elements in one unit.
    pub fn unit_elements(self) -> usize {
        match self {
            Self::Packed(format) => format.channels.len(),
            _ => 1,
        }
    }

    /// The size in bytes of `count` elements.
    pub fn bytes(self, count: usize) -> usize {
        (count / self.unit_elements()).saturating_mul(self.unit_bytes())
    }

    /// The number of elements that fit in `bytes` bytes.
    pub fn count(self, bytes: usize) -> usize {
        bytes / self.unit_bytes() * self.unit_elements()
    }

    pub fn is_integer(self) -> bool {
        !self.is_float() && !self.is_normalised()
    }

    pub fn is_float(self) -> bool {
        matches!(self.numeric(), Numeric::Float | Numeric::Ufloat)
    }

    /// Whether the type is UNORM or SNORM: an integer that stands for a value from 0 to 1, or from -1 to 1.
    pub fn is_normalised(self) -> bool {
        matches!(self.numeric(), Numeric::Unorm | Numeric::Snorm)
    }

    /// Whether the type is `u64` or `i64`, whose values an f64 cannot all represent.
    pub fn is_64_bit_integer(self) -> bool {
        matches!(self, Self::Plain(Numeric::Uint | Numeric::Sint, 64))
    }

    /// The least and greatest finite values of the type.
    pub fn bounds(self) -> [Number; 2] {
        let bits = self.bits();
        match (self, self.numeric()) {
            (Self::BFloat16, _) => [bf16::MIN, bf16::MAX].map(|bound| f64::from(bound).into()),
            (_, Numeric::Uint) => [0, texels::low_mask(bits).into()].map(Number::Whole),
            (_, Numeric::Sint) => [-1 << (bits - 1), texels::low_mask(bits - 1).into()].map(Number::Whole),
            // A shared-exponent format has no hidden bit and no infinity, so all ones is its greatest value.
            (Self::Packed(format), _) if format.exponent.is_some() => {
                [0.0, texels::unpack(format, u64::MAX, 0)].map(Number::Real)
            }
            (_, numeric) => texels::bounds(numeric, bits).map(Number::Real),
        }
    }

    /// Returns a test of whether the type can store a value. An integer type must store the value exactly, and
    /// any other type may round it.
    pub fn range_check(self) -> impl Fn(Number) -> bool {
        let [least, greatest] = self.bounds();
        let integers = least.ceil()..=greatest.ceil();
        let reals = least.real()..=greatest.real();
        move |value| {
            if self.is_integer() {
                return value.whole().is_some_and(|whole| integers.contains(&whole));
            }
            let is_nan_or_infinity = self.numeric() == Numeric::Float && !value.real().is_finite();
            is_nan_or_infinity || reals.contains(&value.real())
        }
    }

    /// The index and value of the first of these consecutive elements that the type cannot store.
    pub fn first_out_of_range(self, values: impl Iterator<Item = Number>) -> Option<(usize, Number)> {
        // Each channel of a packed integer format has a range of its own.
        let channel_types = match self {
            Self::Packed(format) if self.is_integer() => format
                .channels
                .iter()
                .map(|channel| Self::Plain(format.numeric, channel.bits))
                .collect(),
            _ => vec![self],
        };
        let range_checks: Vec<_> = channel_types.into_iter().map(Self::range_check).collect();

        for ((index, value), is_in_range) in values.enumerate().zip(range_checks.iter().cycle()) {
            if !is_in_range(value) {
                return Some((index, value));
            }
        }
        None
    }

    /// The bytes of these values as elements of the type. Their range is not checked.
    pub fn encode(self, values: impl IntoIterator<Item = impl Into<Number>>) -> Vec<u8> {
        let values = values.into_iter();
        let width = self.unit_bytes();
        let channels = self.unit_elements();
        let numeric = self.numeric();
        let bits = self.bits();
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
        match self.unit_bytes() {
            4 => u32::from_le_bytes(bytes.as_chunks().0[index]).into(),
            width => bytes[index * width..][..width]
                .iter()
                .rfold(0, |raw, &byte| raw << 8 | u64::from(byte)),
        }
    }

    /// The value of the element at `index`.
    #[inline]
    pub fn get(self, bytes: &[u8], index: usize) -> f64 {
        match self {
            Self::Packed(format) => {
                let channels = self.unit_elements();
                let texel = self.raw(bytes, index / channels);
                texels::unpack(format, texel, index % channels)
            }
            Self::BFloat16 => bf16::from_bits(self.raw(bytes, index) as u16).into(),
            _ => texels::decode(self.numeric(), self.bits(), self.raw(bytes, index)),
        }
    }

    /// Like [`Self::get`], but keeps every bit of a 64-bit integer.
    pub fn get_exact(self, bytes: &[u8], index: usize) -> Number {
        match self {
            Self::Plain(Numeric::Uint, 64) => Number::Whole(self.raw(bytes, index).into()),
            Self::Plain(Numeric::Sint, 64) => Number::Whole((self.raw(bytes, index) as i64).into()),
            _ => self.get(bytes, index).into(),
        }
    }

    /// Whether the element at `index` still holds poison, the pattern that fills an output before a run.
    ///
    /// An integer or colour of 8 or 16 bits could easily equal its part of the pattern by chance, so it counts as
    /// poison only if the whole 32-bit word around it does.
    #[inline]
    pub fn is_poison(self, bytes: &[u8], index: usize) -> bool {
        if let Self::Plain(_, 32) = self {
            return self.raw(bytes, index) == u64::from(POISON);
        }
        let offset = self.bytes(index);
        let unit_bytes = self.unit_bytes();
        let width = if self.numeric() == Numeric::Float { unit_bytes } else { unit_bytes.max(4) };
        let Some(last_start) = bytes.len().checked_sub(width) else { return false };
        let start = (offset - offset % width).min(last_start);
        (start..start + width).all(|byte| bytes[byte] == POISON.to_le_bytes()[byte % 4])
    }

    /// The element at `index` as text, with just enough digits to tell it from the neighbouring values.
    pub fn format_element(self, bytes: &[u8], index: usize) -> String {
        let value = self.get(bytes, index);
        match self {
            _ if self.is_integer() => self.get_exact(bytes, index).to_string(),
            Self::Plain(Numeric::Unorm, bits) => {
                format!("{}/{}", self.raw(bytes, index), texels::low_mask(bits))
            }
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
    type Error = UnknownElementType;

    fn try_from(name: String) -> Result<Self, UnknownElementType> {
        let mut types = vec![Self::BFloat16, Self::Bytes];
        for numeric in [Numeric::Uint, Numeric::Sint] {
            types.extend([8, 16, 32, 64].map(|bits| Self::Plain(numeric, bits)));
        }
        types.extend([16, 32, 64].map(|bits| Self::Plain(Numeric::Float, bits)));
        types
            .into_iter()
            .find(|known| known.to_string() == name)
            .ok_or(UnknownElementType { name })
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
            let holds = element.range_check();
            let read = [0, 1].map(|index| element.get_exact(&element.encode(bounds), index));
            assert_eq!(
                read.map(|bound| (bound.ceil(), bound.real())),
                bounds.map(|bound| (bound.ceil(), bound.real())),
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
