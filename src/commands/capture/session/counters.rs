//! Reads the counters that the layer keeps for each row.

use crate::layer::protocol::{COUNTERS_PER_ROW, Counter};
use crate::results::Cost;

/// One counter of one row. `counters` is the whole file of counters.
pub fn count(counters: &[u64], row: u32, which: Counter) -> u64 {
    counters
        .get(row as usize * COUNTERS_PER_ROW + which as usize)
        .copied()
        .unwrap_or(0)
}

/// A row's calls and time. A row that was called but never timed has no time, and one that was never called has 0.
pub fn cost(counters: &[u64], row: u32) -> Cost {
    let calls = count(counters, row, Counter::Calls);
    let timed_calls = count(counters, row, Counter::Timed);
    let picoseconds = count(counters, row, Counter::Picoseconds);
    let has_time = timed_calls > 0 || calls == 0;
    Cost { calls, timed_calls, total_us: has_time.then_some(picoseconds as f64 / 1e6), ..Cost::default() }
}
