//! Converts between numbers and bits: for one channel, and for a texel whose channels are packed.

use half::f16;

use crate::plan::{Channel, Numeric, TexelFormat};

/// What is subtracted from a shared exponent: its bias of 15, plus the 9 bits of each mantissa.
const SHARED_EXPONENT_OFFSET: i32 = 15 + 9;
/// The bits of an f16 without its sign. An unsigned float of 10 or 11 bits is the top of these.
const UNSIGNED_HALF_BITS: u32 = 15;

/// A mask of the lowest `bits` bits, which is also the greatest unsigned integer of that width.
pub fn low_mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

/// The bits of the greatest finite unsigned float. An exponent with all five bits set would mean infinity.
fn greatest_ufloat(bits: u32) -> u64 {
    low_mask(bits) - (1 << (bits - 5))
}

fn sign_extend(raw: u64, bits: u32) -> i64 {
    (raw << (64 - bits)) as i64 >> (64 - bits)
}

/// The value that the bits `raw` stand for, in a channel that is `bits` wide.
#[inline]
pub fn decode(numeric: Numeric, bits: u32, raw: u64) -> f64 {
    match (numeric, bits) {
        (Numeric::Uint | Numeric::Uscaled, _) => raw as f64,
        (Numeric::Sint | Numeric::Sscaled, _) => sign_extend(raw, bits) as f64,
        (Numeric::Unorm, _) => raw as f64 / low_mask(bits) as f64,
        (Numeric::Snorm, _) => (sign_extend(raw, bits) as f64 / low_mask(bits - 1) as f64).max(-1.0),
        (Numeric::Ufloat, _) => f16::from_bits((raw << (UNSIGNED_HALF_BITS - bits)) as u16).into(),
        (Numeric::Float, 16) => f16::from_bits(raw as u16).into(),
        (Numeric::Float, 32) => f32::from_bits(raw as u32).into(),
        (Numeric::Float, _) => f64::from_bits(raw),
    }
}

/// The inverse of [`decode`]. Bits above the channel's width may be set, so the caller must cut them off.
#[inline]
pub fn encode(numeric: Numeric, bits: u32, value: f64) -> u64 {
    match (numeric, bits) {
        (Numeric::Uint | Numeric::Uscaled, _) => value as u64,
        (Numeric::Sint | Numeric::Sscaled, _) => value as i64 as u64,
        (Numeric::Unorm, _) => (value * low_mask(bits) as f64).round() as u64,
        (Numeric::Snorm, _) => (value * low_mask(bits - 1) as f64).round() as i64 as u64,
        (Numeric::Ufloat, _) => {
            let half = u64::from(f16::from_f64(value.abs()).to_bits());
            let dropped_bits = UNSIGNED_HALF_BITS - bits;
            let rounded = (half + (1 << (dropped_bits - 1))) >> dropped_bits;
            rounded.min(greatest_ufloat(bits))
        }
        (Numeric::Float, 16) => f16::from_f64(value).to_bits().into(),
        (Numeric::Float, 32) => (value as f32).to_bits().into(),
        (Numeric::Float, _) => value.to_bits(),
    }
}

/// The least and greatest finite values of a channel.
pub fn bounds(numeric: Numeric, bits: u32) -> [f64; 2] {
    match (numeric, bits) {
        (Numeric::Uint | Numeric::Uscaled | Numeric::Unorm, _) => {
            [0.0, decode(numeric, bits, low_mask(bits))]
        }
        (Numeric::Sint | Numeric::Sscaled | Numeric::Snorm, _) => {
            [1 << (bits - 1), low_mask(bits - 1)].map(|raw| decode(numeric, bits, raw))
        }
        (Numeric::Ufloat, _) => [0.0, decode(numeric, bits, greatest_ufloat(bits))],
        (Numeric::Float, 16) => [f16::MIN.into(), f16::MAX.into()],
        (Numeric::Float, 32) => [f32::MIN.into(), f32::MAX.into()],
        (Numeric::Float, _) => [f64::MIN, f64::MAX],
    }
}

fn extract_field(texel: u64, field: Channel) -> u64 {
    (texel >> field.shift) & low_mask(field.bits)
}

fn place_field(raw: u64, field: Channel) -> u64 {
    (raw & low_mask(field.bits)) << field.shift
}

/// The factor by which a shared exponent scales each mantissa.
fn shared_scale(exponent: u64) -> f64 {
    2f64.powi(exponent as i32 - SHARED_EXPONENT_OFFSET)
}

/// The value of one channel of a packed texel.
pub fn unpack(format: TexelFormat, texel: u64, channel: usize) -> f64 {
    let channel = format.channels[channel];
    let raw = extract_field(texel, channel);
    match format.exponent {
        Some(exponent) => raw as f64 * shared_scale(extract_field(texel, exponent)),
        None => decode(format.numeric, channel.bits, raw),
    }
}

/// Packs a value for each channel into one texel. An integer that is too large for a narrow channel keeps its
/// low bits, so that random integers stay random.
pub fn pack(format: TexelFormat, values: &[f64]) -> u64 {
    if let Some(exponent_field) = format.exponent {
        return pack_with_shared_exponent(format, exponent_field, values);
    }
    let mut texel = 0;
    for (&channel, &value) in format.channels.iter().zip(values) {
        texel |= place_field(encode(format.numeric, channel.bits, value), channel);
    }
    texel
}

/// Packs a texel with the least exponent at which every mantissa fits, which is the most precise one.
fn pack_with_shared_exponent(format: TexelFormat, exponent_field: Channel, values: &[f64]) -> u64 {
    let channels = || format.channels.iter().zip(values);
    let mantissa = |value: f64, exponent: u64| (value / shared_scale(exponent)).round() as u64;
    let all_fit = |&exponent: &u64| {
        channels().all(|(channel, &value)| mantissa(value, exponent) <= low_mask(channel.bits))
    };
    let greatest_exponent = low_mask(exponent_field.bits);
    let exponent = (0..greatest_exponent).find(all_fit).unwrap_or(greatest_exponent);

    let mut texel = place_field(exponent, exponent_field);
    for (&channel, &value) in channels() {
        let clamped = mantissa(value, exponent).min(low_mask(channel.bits));
        texel |= place_field(clamped, channel);
    }
    texel
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn texels_are_packed_as_vulkan_lays_them_out() {
        for (name, values, texel) in [
            ("bgra8unorm", &[1.0, 0.0, 0.2, 0.0][..], 0x00FF_0033),
            ("rgb10a2uint", &[1.0, 2.0, 3.0, 2.0], 1 | 2 << 10 | 3 << 20 | 2 << 30),
            ("R5G6B5_UNORM_PACK16", &[1.0, 0.0, 0.0], 0xF800),
            ("rg11b10ufloat", &[1.0, 0.0, 2.0], 15 << 6 | 16 << 27),
            ("rgb9e5ufloat", &[1.0, 0.5, 0.0], 256 | 128 << 9 | 16 << 27),
        ] {
            assert_eq!(pack(TexelFormat::from_name(name).unwrap(), values), texel, "{name}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_finite_texel_of_every_packed_format_survives_a_round_trip(texel: u32) {
            for format in TexelFormat::all().filter(|format| !format.is_plain() && !format.is_compressed()) {
                let values = |texel| -> Vec<f64> {
                    (0..format.channels.len()).map(|channel| unpack(format, texel, channel)).collect()
                };
                let first = values(texel.into());
                if first.iter().all(|value| value.is_finite()) {
                    prop_assert!(values(pack(format, &first)) == first, "{format}");
                }
            }
        }
    }
}
