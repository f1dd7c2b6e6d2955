//! Reads the counters that the layer keeps for each row.

use crate::layer::protocol::{COUNTERS_PER_ROW, Counter};

/// One counter of one row. `counters` is the whole file of counters.
pub fn count(counters: &[u64], row: u32, which: Counter) -> u64 {
    counters
        .get(row as usize * COUNTERS_PER_ROW + which as usize)
        .copied()
        .unwrap_or(0)
}
