//! The statistics of timing: from ticks to times, and from samples to quantiles and ratios.

use std::ops::Range;

use super::schedule;
use crate::results::{Device, Ratio, Time};

/// The chance that an interval misses the truth on one side.
const TAIL: f64 = 0.025;
/// A sample is paired with the baseline's samples from up to this many iterations before and after it. Times
/// often have two modes, between which single pairs scatter; a wider window would let drift in.
const NEARBY: usize = 8;

/// The microseconds between two timestamps of a counter that may have wrapped once.
pub fn elapsed_us(device: &Device, [begin, end]: [u64; 2]) -> f64 {
    let mask = u64::MAX >> (64 - device.timestamp_bits.unwrap_or(64).clamp(1, 64));
    (end.wrapping_sub(begin) & mask) as f64 * device.timestamp_period_ns.unwrap_or(1.0) / 1e3
}

/// The value below which this share of the samples lie, interpolated between neighbours. `None` if there are
/// no samples.
pub fn quantile(samples: &[f64], share: f64) -> Option<f64> {
    let sorted = sorted(samples.iter().copied());
    let position = share * sorted.len().checked_sub(1)? as f64;
    let below = sorted[position.floor() as usize];
    let above = sorted[position.ceil() as usize];
    Some(below + (above - below) * position.fract())
}

/// The geometric mean of some positive values, such as ratios.
pub fn geometric_mean(values: &[f64]) -> f64 {
    let sum_of_logarithms: f64 = values.iter().map(|value| value.ln()).sum();
    (sum_of_logarithms / values.len() as f64).exp()
}

/// The p10, p50, p90 and mean of samples in µs.
pub fn summarise(samples: &[f64]) -> Time {
    Time {
        p10_us: quantile(samples, 0.1),
        p50_us: quantile(samples, 0.5),
        p90_us: quantile(samples, 0.9),
        mean_us: (!samples.is_empty()).then(|| samples.iter().sum::<f64>() / samples.len() as f64),
    }
}

/// The ratio of an arm's time to the baseline's: the median of the ratios between nearby samples of one
/// round. Pairing cancels drift, and the median ignores outliers.
///
/// Samples of one round share a place in memory, and so err together. The interval is therefore the sign
/// test's over the rounds' medians, which assumes nothing about their distribution. It also covers whatever
/// one step of the timer in each time could change, since an error of that kind does not average out.
pub fn paired_ratio(
    samples: &[f64],
    baseline_samples: &[f64],
    baseline: &str,
    step_us: f64,
) -> Option<Ratio> {
    let count = samples.len().min(baseline_samples.len());
    let nearby_ratios = |round: Range<usize>| {
        let mut ratios = Vec::new();
        for index in round.clone() {
            let first = index.saturating_sub(NEARBY).max(round.start);
            let end = round.end.min(index + NEARBY + 1);
            for baseline_us in &baseline_samples[first..end] {
                ratios.push(samples[index] / baseline_us);
            }
        }
        ratios.retain(|ratio| ratio.is_finite());
        ratios
    };
    let ratios_by_round: Vec<Vec<f64>> = schedule::rounds(count).map(nearby_ratios).collect();
    let value = quantile(&ratios_by_round.concat(), 0.5)?;

    let medians = sorted(ratios_by_round.iter().filter_map(|ratios| quantile(ratios, 0.5)));
    let baseline_us = quantile(baseline_samples, 0.5)?.max(step_us).max(f64::MIN_POSITIVE);
    let timer_error = step_us * (1.0 + value) / baseline_us;
    let interval = interval_rank(medians.len()).map(|rank| {
        let low = medians[rank].min(value - timer_error).max(0.0);
        let high = medians[medians.len() - 1 - rank].max(value + timer_error);
        [low, high]
    });
    Some(Ratio { baseline: baseline.into(), value, interval })
}

/// How many of `n` sorted values the sign test's interval leaves out at each end, or `None` if there are too
/// few for an interval. That is the greatest k for which at most k of n fair coins fall heads with a chance of
/// [`TAIL`] or less.
fn interval_rank(n: usize) -> Option<usize> {
    // The chance of exactly k heads is kept as a logarithm, because 2^-n underflows for long runs.
    let mut log_chance = -(n as f64) * std::f64::consts::LN_2;
    let mut total = 0.0;
    let mut rank = None;
    for k in 0..n {
        total += log_chance.exp();
        if total > TAIL {
            break;
        }
        rank = Some(k);
        log_chance += ((n - k) as f64 / (k + 1) as f64).ln();
    }
    rank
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
    fn times_one_step_of_the_timer_apart_show_no_difference() {
        let ratio = |us: f64| paired_ratio(&[us; 200], &[4.8; 200], "", 0.032).unwrap();
        assert_eq!([4.768, 4.832, 4.96].map(|us| ratio(us).shows_difference()), [false, false, true]);
    }

    /// A large copy on an H200 takes one of two times, 3.5% apart.
    #[test]
    fn a_small_difference_shows_through_two_modes() {
        use rand::{RngExt, SeedableRng};
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let mut times = |us: f64| {
            let time = |_| us + 2.2 * f64::from(random.random_bool(0.6)) + 0.6 * random.random::<f64>();
            (0..350).map(time).collect::<Vec<_>>()
        };
        let mut shown = |us| {
            (0..100)
                .filter(|_| paired_ratio(&times(us), &times(64.0), "", 0.032).unwrap().shows_difference())
                .count()
        };
        let same = shown(64.0);
        let slower = shown(64.4);
        assert!(same <= 5 && slower == 100, "{same} {slower}");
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
        fn the_interval_holds_the_estimate_and_inverts(pairs in prop::collection::vec((0.1..1e3, 0.1..1e3), 27), fewer: bool) {
            // A median of an odd number is one of them, so it inverts exactly.
            let pairs = &pairs[..if fewer { 7 } else { 27 }];
            let (a, b): (Vec<f64>, Vec<f64>) = pairs.iter().copied().unzip();
            let forward = paired_ratio(&a, &b, "b", 0.0).unwrap();
            let back = paired_ratio(&b, &a, "a", 0.0).unwrap();
            let [low, high] = forward.interval.unwrap();
            prop_assert!(low <= forward.value && forward.value <= high);
            prop_assert!((back.interval.unwrap()[1] * low - 1.0).abs() < 1e-9);
        }
    }
}
