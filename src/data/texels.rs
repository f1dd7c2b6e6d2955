//! Numbers to and from the bits of a channel, and of a texel whose channels are packed.

use half::f16;

use crate::plan::{Channel, Numeric, TexelFormat};

/// The bias of a shared exponent, and the bits of each mantissa.
const SHARED_BIAS: i32 = 15 + 9;
/// An unsigned float is a half without its sign and its lowest bits.
const HALF_BITS: u32 = 15;

/// The greatest value of so many bits.
pub fn ones(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

/// Its five bits of exponent are all set only for infinity.
fn greatest_ufloat(bits: u32) -> u64 {
    ones(bits) - (1 << (bits - 5))
}

fn sign_extended(raw: u64, bits: u32) -> i64 {
    (raw << (64 - bits)) as i64 >> (64 - bits)
}

#[inline]
pub fn decode(numeric: Numeric, bits: u32, raw: u64) -> f64 {
    match (numeric, bits) {
        (Numeric::Uint | Numeric::Uscaled, _) => raw as f64,
        (Numeric::Sint | Numeric::Sscaled, _) => sign_extended(raw, bits) as f64,
        (Numeric::Unorm, _) => raw as f64 / ones(bits) as f64,
        (Numeric::Snorm, _) => (sign_extended(raw, bits) as f64 / ones(bits - 1) as f64).max(-1.0),
        (Numeric::Ufloat, _) => f16::from_bits((raw << (HALF_BITS - bits)) as u16).into(),
        (Numeric::Float, 16) => f16::from_bits(raw as u16).into(),
        (Numeric::Float, 32) => f32::from_bits(raw as u32).into(),
        (Numeric::Float, _) => f64::from_bits(raw),
    }
}

/// Bits above the channel's own may be set.
#[inline]
pub fn encode(numeric: Numeric, bits: u32, value: f64) -> u64 {
    match (numeric, bits) {
        (Numeric::Uint | Numeric::Uscaled, _) => value as u64,
        (Numeric::Sint | Numeric::Sscaled, _) => value as i64 as u64,
        (Numeric::Unorm, _) => (value * ones(bits) as f64).round() as u64,
        (Numeric::Snorm, _) => (value * ones(bits - 1) as f64).round() as i64 as u64,
        (Numeric::Ufloat, _) => {
            let half = u64::from(f16::from_f64(value.abs()).to_bits());
            let lost = HALF_BITS - bits;
            ((half + (1 << (lost - 1))) >> lost).min(greatest_ufloat(bits))
        }
        (Numeric::Float, 16) => f16::from_f64(value).to_bits().into(),
        (Numeric::Float, 32) => (value as f32).to_bits().into(),
        (Numeric::Float, _) => value.to_bits(),
    }
}

/// The least and greatest finite values of a channel.
pub fn bounds(numeric: Numeric, bits: u32) -> [f64; 2] {
    match (numeric, bits) {
        (Numeric::Uint | Numeric::Uscaled | Numeric::Unorm, _) => [0.0, decode(numeric, bits, ones(bits))],
        (Numeric::Sint | Numeric::Sscaled | Numeric::Snorm, _) => {
            [1 << (bits - 1), ones(bits - 1)].map(|raw| decode(numeric, bits, raw))
        }
        (Numeric::Ufloat, _) => [0.0, decode(numeric, bits, greatest_ufloat(bits))],
        (Numeric::Float, 16) => [f16::MIN.into(), f16::MAX.into()],
        (Numeric::Float, 32) => [f32::MIN.into(), f32::MAX.into()],
        (Numeric::Float, _) => [f64::MIN, f64::MAX],
    }
}

pub fn unpack(format: TexelFormat, texel: u64, channel: usize) -> f64 {
    let field = |Channel { shift, bits, .. }| (texel >> shift) & ones(bits);
    let channel = format.channels[channel];
    match format.exponent {
        Some(exponent) => field(channel) as f64 * 2f64.powi(field(exponent) as i32 - SHARED_BIAS),
        None => decode(format.numeric, channel.bits, field(channel)),
    }
}

/// An integer that is too great for a narrow channel keeps its low bits, so that random ones stay random.
pub fn pack(format: TexelFormat, values: &[f64]) -> u64 {
    let place = |Channel { shift, bits, .. }, raw: u64| (raw & ones(bits)) << shift;
    let channels = format.channels.iter().copied().zip(values);
    let Some(exponent) = format.exponent else {
        let field =
            |(channel, &value): (Channel, &f64)| place(channel, encode(format.numeric, channel.bits, value));
        return channels.map(field).sum();
    };
    let mantissa = |value: f64, power: u64| (value / 2f64.powi(power as i32 - SHARED_BIAS)).round() as u64;
    let fits = |&power: &u64| {
        channels
            .clone()
            .all(|(channel, &value)| mantissa(value, power) <= ones(channel.bits))
    };
    let power = (0..ones(exponent.bits)).find(fits).unwrap_or(ones(exponent.bits));
    let fields = channels
        .clone()
        .map(|(channel, &value)| place(channel, mantissa(value, power).min(ones(channel.bits))));
    fields.sum::<u64>() | place(exponent, power)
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
            assert_eq!(pack(TexelFormat::called(name).unwrap(), values), texel, "{name}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_finite_texel_of_every_packed_format_survives_a_round_trip(texel: u32) {
            for format in TexelFormat::all().filter(|format| !format.is_plain()) {
                let values = |texel| Vec::from_iter((0..format.channels.len()).map(|channel| unpack(format, texel, channel)));
                let first = values(texel.into());
                prop_assert!(first.iter().any(|value| !value.is_finite()) || values(pack(format, &first)) == first, "{format}");
            }
        }
    }
}
