//! Converts a scalar between its text, as users and shader languages write it, and its bits.
//!
//! A scalar's bits are held in a `u64`. Where a type is an `Option<Scalar>`, `None` stands for a boolean.

use crate::plan::reflection::Scalar;

/// The number in up to eight little-endian bytes.
pub fn bits_from_bytes(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| (bits << 8) | u64::from(byte))
}

/// The low `width` bits.
pub fn truncate(bits: u64, width: u32) -> u64 {
    bits & (u64::MAX >> (64 - width))
}

/// The low `width` bits, as a signed number.
pub fn sign_extend(bits: u64, width: u32) -> i64 {
    ((bits << (64 - width)) as i64) >> (64 - width)
}

/// Parses a whole number as shader languages write it: decimal or hexadecimal, perhaps with a suffix.
fn parse_integer(text: &str) -> Option<i128> {
    let text = text.trim().to_ascii_lowercase();
    let digits = text.trim_end_matches(['u', 'i', 'l']);
    match digits.strip_prefix("0x") {
        Some(hexadecimal) => i128::from_str_radix(hexadecimal, 16).ok(),
        None => digits.parse().ok(),
    }
}

/// Parses any finite number or boolean as shader languages write it.
pub fn parse_number(text: &str) -> Option<f64> {
    let text = text.trim().to_ascii_lowercase();
    let value = match text.as_str() {
        "true" => 1.0,
        "false" => 0.0,
        text => match parse_integer(text) {
            Some(integer) => integer as f64,
            None => text.trim_end_matches(['f', 'h']).parse().ok()?,
        },
    };
    value.is_finite().then_some(value)
}

/// Parses a float, which may be spelt `inf` or `nan`. Programs pass infinities as the bounds of a clamp that is to do
/// nothing. Digits that overflow, such as `1e999`, are still refused.
fn parse_float(text: &str) -> Option<f64> {
    if let Some(finite) = parse_number(text) {
        return Some(finite);
    }
    let is_word = text.trim_start_matches(['+', '-']).starts_with(char::is_alphabetic);
    if is_word { text.parse().ok() } else { None }
}

/// The bits of `text` as a value of type `scalar`, or `None` if it is no such value.
pub fn parse_scalar(text: &str, scalar: Option<Scalar>) -> Option<u64> {
    match scalar {
        None => {
            let value = parse_number(text)?;
            [0.0, 1.0].contains(&value).then_some(value as u64)
        }
        Some(Scalar::Unsigned(width)) => {
            let value = parse_integer(text)?;
            (0..1 << width).contains(&value).then_some(value as u64)
        }
        Some(Scalar::Signed(width)) => {
            let value = parse_integer(text)?;
            let limit: i128 = 1 << (width - 1);
            (-limit..limit).contains(&value).then_some(truncate(value as u64, width))
        }
        Some(Scalar::Float(16)) => Some(half::f16::from_f64(parse_float(text)?).to_bits().into()),
        Some(Scalar::Float(32)) => Some((parse_float(text)? as f32).to_bits().into()),
        Some(Scalar::Float(_)) => Some(parse_float(text)?.to_bits()),
    }
}

/// The text of the value of type `scalar` that has these bits.
pub fn format_scalar(bits: u64, scalar: Option<Scalar>) -> String {
    match scalar {
        None => (bits != 0).to_string(),
        Some(Scalar::Unsigned(_)) => bits.to_string(),
        Some(Scalar::Signed(width)) => sign_extend(bits, width).to_string(),
        Some(Scalar::Float(16)) => half::f16::from_bits(bits as u16).to_string(),
        Some(Scalar::Float(32)) => f32::from_bits(bits as u32).to_string(),
        Some(Scalar::Float(_)) => f64::from_bits(bits).to_string(),
    }
}
