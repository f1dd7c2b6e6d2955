//! The model's unit of cost, and its prices.
//!
//! The prices are round figures for a recent discrete GPU. They rank the costs within a kernel, and predict no time.

use std::iter::Sum;
use std::ops::Add;

/// How many threads' additions a core does in a cycle.
pub const LANES_PER_CYCLE: f64 = 128.0;
/// A core gets about 13 bytes a cycle from the device's memory when all cores ask at once.
pub const CYCLES_PER_DRAM_SECTOR: f64 = 2.5;
/// The cores that wait while one unit works through a queue of atomics, one to a cycle.
pub const CORES: f64 = 64.0;

/// Work, as the cycles that one core of a GPU would spend on it in each of its units.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cycles {
    /// Issuing instructions.
    pub issue: f64,
    /// The turns at workgroup memory that it would take with no bank conflict, at one a cycle.
    pub bank_turns: f64,
    /// The further turns that bank conflicts take.
    pub bank_conflicts: f64,
    /// Looking up the sectors that coalesced accesses would need in the core's cache, at one a cycle.
    pub sectors: f64,
    /// Looking up the further sectors of accesses that are not coalesced.
    pub needless_sectors: f64,
    /// Moving sectors from or to the device's memory.
    pub dram: f64,
    /// Waiting for other threads' atomics.
    pub atomics: f64,
}

impl Cycles {
    /// The sum over the units. They overlap on a GPU, but a unit that is not the busiest still costs something.
    pub fn total(&self) -> f64 {
        let in_cache = self.bank_turns + self.bank_conflicts + self.sectors + self.needless_sectors;
        self.issue + in_cache + self.dram + self.atomics
    }
}

impl Add for Cycles {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            issue: self.issue + other.issue,
            bank_turns: self.bank_turns + other.bank_turns,
            bank_conflicts: self.bank_conflicts + other.bank_conflicts,
            sectors: self.sectors + other.sectors,
            needless_sectors: self.needless_sectors + other.needless_sectors,
            dram: self.dram + other.dram,
            atomics: self.atomics + other.atomics,
        }
    }
}

impl Sum for Cycles {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}
