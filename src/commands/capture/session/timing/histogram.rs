//! Quantiles of any number of times, in bounded memory.

use std::collections::BTreeMap;

/// Each doubling of time has two to this power buckets, so a bucket is under 0.8% wide.
const BUCKET_BITS: u32 = 7;

/// Counts times in narrow buckets. Only the buckets that are hit take memory.
#[derive(Default)]
pub struct TimeHistogram {
    buckets: BTreeMap<u32, TimeBucket>,
    pub count: u64,
    pub total: f64,
}

#[derive(Default)]
struct TimeBucket {
    count: u64,
    total: f64,
}

impl TimeHistogram {
    pub fn add(&mut self, time: f64) {
        // The bits of a positive float are in the order of its value: first the exponent, and then the mantissa.
        let index = time.max(0.0).to_bits() >> (f64::MANTISSA_DIGITS - 1 - BUCKET_BITS);
        let bucket = self.buckets.entry(index as u32).or_default();
        bucket.count += 1;
        bucket.total += time;
        self.count += 1;
        self.total += time;
    }

    /// The least time that `percent` of the times stay within, as the mean of its bucket.
    pub fn percentile(&self, percent: u64) -> Option<f64> {
        let rank = (self.count * percent).div_ceil(100);
        let mut passed = 0;
        for bucket in self.buckets.values() {
            passed += bucket.count;
            if passed >= rank {
                return Some(bucket.total / bucket.count as f64);
            }
        }
        None
    }

    /// Of two middle times this is the lower, so that one slow call out of two does not count.
    pub fn median(&self) -> Option<f64> {
        self.percentile(50)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_percentile_is_within_a_bucket_of_the_true_one(
            exponents in vec(-3.0..7.0f64, 1..300),
            percent in 1..=100u64,
        ) {
            let mut times: Vec<f64> = exponents.into_iter().map(|exponent| 10f64.powf(exponent)).collect();
            let mut histogram = TimeHistogram::default();
            for &time in &times {
                histogram.add(time);
            }
            times.sort_by(f64::total_cmp);
            let exact = times[(times.len() * percent as usize).div_ceil(100) - 1];
            prop_assert!((histogram.percentile(percent).unwrap() / exact - 1.0).abs() < 0.008);
        }
    }

    #[test]
    fn memory_follows_the_range_of_the_times_and_not_their_number() {
        let mut histogram = TimeHistogram::default();
        assert_eq!(histogram.median(), None);
        for step in 0..100_000 {
            histogram.add(1024.0 + f64::from(step) / 100.0);
        }
        assert!(histogram.buckets.len() <= 128);
    }
}
