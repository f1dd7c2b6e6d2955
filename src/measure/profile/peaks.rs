//! Measures the peaks of a device's roofline, with probe kernels whose results are checked.

use crate::measure::{DeviceSession, probes};
use crate::plan::{Device, DeviceKind, Draft};
use crate::results::Peaks;
use crate::{Error, Result};

/// The probes' times are steady, so a few samples are enough.
const ITERATIONS: usize = 12;

// These are the constants of `glsl/calibrate/arithmetic.comp`.
const THREADS: u32 = 128;
const ROUNDS: u32 = 256;
const CHAINS: u32 = 8;
/// Each round takes each chain this many steps further. A step is two operations.
const STEPS: u32 = 4;

/// Measures the device's bandwidth, its two rates of arithmetic, and the time of one tiny dispatch.
pub fn measure(session: &mut DeviceSession) -> Result<Peaks> {
    let threads = probe_threads(session.device());
    let copy = probes::copy(session.device());
    let copied_bytes = copy.bytes() as f64;
    let drafts = [
        copy,
        arithmetic_probe("calibrate/arithmetic", threads),
        arithmetic_probe("calibrate/arithmetic.integers", threads),
        probes::dispatch_chain(1),
    ];
    let [copy, floats, integers, dispatch] = session.time_probes(&drafts, Some(ITERATIONS))?;

    // Each chain of floats ends at 2.
    let float_sum = (2.0 * CHAINS as f32).to_bits();
    let expected = [probes::STREAM_WORD, float_sum, integer_sum(threads - 1)];
    if [copy.last_word, floats.last_word, integers.last_word] != expected {
        return Err(Error::Environment("the driver got a probe's result wrong; update the driver".into()));
    }

    let operations = f64::from(threads) * f64::from(2 * ROUNDS * CHAINS * STEPS);
    Ok(Peaks {
        gb_per_s: copied_bytes / copy.p10_us / 1e3,
        gflop_per_s: operations / floats.p10_us / 1e3,
        integer_gop_per_s: operations / integers.p10_us / 1e3,
        dispatch_us: dispatch.p10_us,
    })
}

/// Enough threads to keep this kind of device busy for about a millisecond.
fn probe_threads(device: &Device) -> u32 {
    match device.kind {
        DeviceKind::Cpu => 1 << 11,
        DeviceKind::Integrated => 1 << 17,
        _ => 1 << 21,
    }
}

fn arithmetic_probe(kernel: &str, threads: u32) -> Draft {
    let mut plan = Draft::default();
    let sums = plan.output::<u32>("sums", threads.into());
    plan.pass(kernel).write("sums", sums).groups([threads / THREADS, 1, 1]);
    plan
}

/// What one thread of the probe of integers must give.
fn integer_sum(thread: u32) -> u32 {
    let mut sum = 0_u32;
    for chain in 0..CHAINS {
        let mut left = thread + chain;
        let mut right = chain + 1;
        for _ in 0..ROUNDS * STEPS {
            left = left.wrapping_add(right);
            right ^= left;
        }
        sum = sum.wrapping_add(right);
    }
    sum
}
