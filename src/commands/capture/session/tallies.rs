//! Reading the counters that the layer keeps for each row.

use crate::layer::protocol::{COUNTERS, Counter};
use crate::results::Cost;

pub fn count(tallies: &[u64], row: u32, which: Counter) -> u64 {
    tallies.get(row as usize * COUNTERS + which as usize).copied().unwrap_or(0)
}

pub fn cost(tallies: &[u64], row: u32) -> Cost {
    let [calls, timed_calls, picoseconds] =
        [Counter::Calls, Counter::Timed, Counter::Picoseconds].map(|which| count(tallies, row, which));
    Cost { calls, timed_calls, total_us: (timed_calls > 0 || calls == 0).then_some(picoseconds as f64 / 1e6) }
}
