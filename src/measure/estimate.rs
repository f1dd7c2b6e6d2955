//! From ticks to times, and from samples to summaries.

use crate::results::{Device, Ratio, Time};

/// The chance that an interval misses the truth on one side.
const TAIL: f64 = 0.025;

/// The microseconds between two timestamps of a counter that may have wrapped once.
pub fn elapsed_us(device: &Device, [begin, end]: [u64; 2]) -> f64 {
    let mask = u64::MAX >> (64 - device.timestamp_bits.unwrap_or(64).clamp(1, 64));
    (end.wrapping_sub(begin) & mask) as f64 * device.timestamp_period_ns.unwrap_or(1.0) / 1e3
}

/// The value below which a share `q` of the samples lie, interpolated between neighbours.
pub fn quantile(samples: &[f64], q: f64) -> Option<f64> {
    let sorted = sorted(samples.iter().copied());
    let position = q * sorted.len().checked_sub(1)? as f64;
    let (below, above) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    Some(below + (above - below) * position.fract())
}

pub fn summarise(samples: &[f64]) -> Time {
    Time {
        p10_us: quantile(samples, 0.1),
        p50_us: quantile(samples, 0.5),
        p90_us: quantile(samples, 0.9),
        mean_us: (!samples.is_empty()).then(|| samples.iter().sum::<f64>() / samples.len() as f64),
    }
}

/// The median of the ratios within each iteration. Pairing cancels drift, and the median ignores
/// outliers. The interval is the sign test's, which assumes nothing about the distribution.
pub fn paired_ratio(samples: &[f64], baseline_samples: &[f64], baseline: &str) -> Option<Ratio> {
    let ratios = samples.iter().zip(baseline_samples).map(|(time, base)| time / base);
    let ratios = sorted(ratios.filter(|ratio| ratio.is_finite()));
    let interval = interval_rank(ratios.len()).map(|rank| [ratios[rank], ratios[ratios.len() - 1 - rank]]);
    Some(Ratio { baseline: baseline.into(), value: quantile(&ratios, 0.5)?, interval })
}

/// The greatest k for which at most k of n fair coins fall heads with a chance of [`TAIL`] or less.
fn interval_rank(n: usize) -> Option<usize> {
    // In logarithms, because 2^-n underflows for long runs.
    let mut log_chance = -(n as f64) * std::f64::consts::LN_2;
    let mut total = 0.0;
    let within_tail = |&k: &usize| {
        total += log_chance.exp();
        log_chance += ((n - k) as f64 / (k + 1) as f64).ln();
        total <= TAIL
    };
    (0..n).take_while(within_tail).last()
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn interval_ranks_match_the_binomial_table() {
        let ranks = [0, 5, 6, 9, 20, 100, 10_000].map(interval_rank);
        assert_eq!(ranks, [None, None, Some(0), Some(1), Some(5), Some(39), Some(4901)]);
    }

    #[test]
    fn quantiles_interpolate() {
        let time = summarise(&[50.0, 10.0, 40.0, 20.0, 30.0]);
        assert_eq!([time.p10_us, time.p50_us, time.p90_us, time.mean_us], [14.0, 30.0, 46.0, 30.0].map(Some));
        assert_eq!(summarise(&[]), Time::default());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_wrap_and_junk_in_invalid_bits_change_nothing(begin: u64, junk: u64, ticks in 0..1u64 << 36) {
            let device = Device { timestamp_bits: Some(36), timestamp_period_ns: Some(52.0833), ..Device::default() };
            let end = begin.wrapping_add(ticks) & ((1 << 36) - 1) | junk << 36;
            prop_assert_eq!(elapsed_us(&device, [begin, end]), ticks as f64 * 52.0833 / 1e3);
        }

        #[test]
        fn the_interval_holds_the_estimate_and_inverts(pairs in prop::collection::vec((0.1..1e3, 0.1..1e3), 6..80)) {
            let (a, b): (Vec<f64>, Vec<f64>) = pairs.into_iter().unzip();
            let (forward, back) = (paired_ratio(&a, &b, "b").unwrap(), paired_ratio(&b, &a, "a").unwrap());
            let [low, high] = forward.interval.unwrap();
            prop_assert!(low <= forward.value && forward.value <= high);
            prop_assert!((back.interval.unwrap()[1] * low - 1.0).abs() < 1e-9);
        }
    }
}
