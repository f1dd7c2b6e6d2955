//! Tests a device's timestamps before anything is timed: whether they follow the work, and how fine they are.

use super::probes;
use super::timed_plan::{TimedPlan, time_samples};
use crate::plan::Executor;
use crate::{Error, Result};

/// A chain of this many passes of ballast must take more than [`MIN_GROWTH`] times as long as one pass.
const CHAIN_PASSES: usize = 16;
const MIN_GROWTH: f64 = 2.0;
/// Disturbances only add time, so each of the two times is the least of up to this many tries.
const MAX_TRIES: usize = 20;
/// A single try could pass by luck, so at least this many are made.
const MIN_TRIES: usize = 3;
/// The samples from which the timer's step is worked out.
const STEP_SAMPLES: usize = 64;

/// Refuses a device whose timestamps do not follow its work. MoltenVK, for example, may take both timestamps
/// after the work.
pub fn check_growth(executor: &mut dyn Executor) -> Result<()> {
    let device = executor.device().clone();
    let short = TimedPlan::load_probe(executor, &probes::ballast(&device, 1))?;
    let long = TimedPlan::load_probe(executor, &probes::ballast(&device, CHAIN_PASSES))?;

    let mut short_us = f64::MAX;
    let mut long_us = f64::MAX;
    let mut grows = false;
    for tries in 1..=MAX_TRIES {
        let times = time_samples(executor, &[short.sample(), long.sample()])?;
        short_us = short_us.min(times[0]);
        long_us = long_us.min(times[1]);
        grows = long_us > MIN_GROWTH * short_us;
        if grows && tries >= MIN_TRIES {
            break;
        }
    }
    executor.unload(short.plan);
    executor.unload(long.plan);

    if grows {
        return Ok(());
    }
    Err(Error::Environment(format!(
        "the timestamps of {} do not grow with the work: one pass took {short_us:.1} µs and {CHAIN_PASSES} took {long_us:.1} µs. \
         Nothing can be timed on it; use `vkarms verify`, or choose another with --device",
        device.name
    )))
}

/// Measures the timer's real step, which may be many of its ticks, from repeated samples of a tiny plan.
pub fn step_ns(executor: &mut dyn Executor, tiny: &TimedPlan) -> Result<Option<f64>> {
    let ticks = executor.time(&vec![tiny.sample(); STEP_SAMPLES])?;
    let device = executor.device();
    let step = common_step(ticks.as_flattened(), device.timestamp_bits.unwrap_or(64));
    Ok(step.zip(device.timestamp_period_ns).map(|(step, period)| step as f64 * period))
}

/// The greatest common divisor of the gaps between readings of a counter that has this many bits.
fn common_step(ticks: &[u64], bits: u32) -> Option<u64> {
    fn gcd(a: u64, b: u64) -> u64 {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    let valid_bits = u64::MAX >> (64 - bits);
    let gaps = ticks.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]) & valid_bits);
    let step = gaps.fold(0, gcd);
    (step > 0).then_some(step)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_step_survives_an_offset_and_a_wrap() {
        assert_eq!(common_step(&[5, 69, 165, 165, 325], 64), Some(32));
        assert_eq!(common_step(&[(1 << 36) - 6, 6, 30], 36), Some(12));
        assert_eq!(common_step(&[7, 7], 64), None);
    }
}
