//! What RADV's counters mean. The names and formulas are those of Mesa's `radv_perfcounter.c`. Pure.

use std::collections::BTreeMap;

use crate::plan::{Counters, HardwareUnit};

/// The figures that RADV's readings of one pass give.
///
/// "VRAM write size" is not taken for the bytes written. It adds 32 bytes for every write request and 64 more for one of
/// 64 bytes, and so can be half as much again as the truth. Nor is "Instructions" taken: Mesa 26.1 lists it for RDNA3,
/// and later versions no longer do.
pub fn interpret(readings: &BTreeMap<String, f64>) -> Counters {
    let count = |name: &str| readings.get(name).map(|value| value.round() as u64);
    let mut shares = BTreeMap::new();
    for (unit, name) in [(HardwareUnit::Arithmetic, "VALU Busy"), (HardwareUnit::Scalar, "SALU Busy")] {
        if let Some(percent) = readings.get(name) {
            shares.insert(unit, (percent / 100.0).clamp(0.0, 1.0));
        }
    }
    Counters {
        cycles: count("GPU active cycles"),
        dram_read_bytes: count("VRAM read size"),
        shares,
        ..Counters::default()
    }
}
