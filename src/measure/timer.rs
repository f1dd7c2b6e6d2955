//! What a device's timestamps are good for.

use super::entry::{TimedPlan, sample, time};
use super::probes;
use crate::plan::Executor;
use crate::{Error, Result};

/// A chain of this many passes of ballast must take at least [`GROWTH`] times as long as one.
const CHAIN: usize = 16;
const GROWTH: f64 = 2.0;
/// Disturbances only add time, so each is taken at its least over up to this many tries.
const TRIES: usize = 20;
const STEP_SAMPLES: usize = 64;

/// Refuses a device whose timestamps do not follow its work. MoltenVK, for one, may take both after the work.
pub fn check_growth(executor: &mut dyn Executor) -> Result<()> {
    let device = executor.device().clone();
    let short = TimedPlan::probe(executor, &probes::ballast(&device, 1))?;
    let long = TimedPlan::probe(executor, &probes::ballast(&device, CHAIN))?;
    let mut least = [f64::MAX; 2];
    let mut grows = false;
    // One try could pass by luck, so none counts before the third.
    for tried in 1..=TRIES {
        let times = time(executor, &[sample(&short), sample(&long)])?;
        least = [0, 1].map(|index| least[index].min(times[index]));
        grows = least[1] > GROWTH * least[0];
        if grows && tried >= 3 {
            break;
        }
    }
    [short, long].into_iter().for_each(|entry| executor.unload(entry.plan));
    if grows {
        return Ok(());
    }
    Err(Error::Environment(format!(
        "the timestamps of {} do not grow with the work: one pass took {:.1} µs and {CHAIN} took {:.1} µs. \
         Nothing can be timed on it; use `vkarms verify`, or choose another with --device",
        device.name, least[0], least[1]
    )))
}

/// The timer's real step, which may be many of its ticks.
pub fn step_ns(executor: &mut dyn Executor, tiny: &TimedPlan) -> Result<Option<f64>> {
    let ticks = executor.time(&vec![sample(tiny); STEP_SAMPLES])?;
    let device = executor.device();
    let step = common_step(ticks.as_flattened(), device.timestamp_bits.unwrap_or(64));
    Ok(step.zip(device.timestamp_period_ns).map(|(step, period)| step as f64 * period))
}

/// The greatest common divisor of the gaps between readings of a counter that has this many bits.
fn common_step(ticks: &[u64], bits: u32) -> Option<u64> {
    fn gcd(a: u64, b: u64) -> u64 {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    let gaps = ticks
        .windows(2)
        .map(|pair| pair[1].wrapping_sub(pair[0]) & (u64::MAX >> (64 - bits)));
    Some(gaps.fold(0, gcd)).filter(|&step| step > 0)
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
