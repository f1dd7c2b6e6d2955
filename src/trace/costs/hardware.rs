//! What one subgroup's access costs: its sectors in a buffer, or its turns at the banks of workgroup memory.
//!
//! The rules are those that NVIDIA documents for Nsight Compute. AMD's workgroup memory has the same 32 banks, and
//! serves a subgroup of 64 in two halves.

use std::ops::AddAssign;

/// The unit in which a GPU's caches move data.
pub const SECTOR_BYTES: u64 = 32;
/// The widest access of one lane.
pub const WIDEST_ACCESS: u64 = 16;
/// Workgroup memory has this many banks, and each gives one word in a turn.
const BANKS: u64 = 32;
const WORD_BYTES: u64 = 4;

/// Where one active lane's access starts.
#[derive(Clone, Copy, Debug)]
pub struct LaneAccess {
    pub lane: u32,
    pub address: u64,
}

/// A number of sectors or of turns, beside the least that would have done.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub actual: f64,
    pub ideal: f64,
}

impl Usage {
    /// How many times the ideal was used.
    pub fn ratio(self) -> Option<f64> {
        (self.ideal > 0.0).then(|| self.actual / self.ideal)
    }

    pub fn excess(self) -> f64 {
        self.actual - self.ideal
    }

    pub fn times(self, factor: f64) -> Self {
        Self { actual: self.actual * factor, ideal: self.ideal * factor }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.actual += other.actual;
        self.ideal += other.ideal;
    }
}

/// The sectors that a request touches, if each lane accesses `bytes`. Each address is a multiple of a power of two that
/// is at least `bytes`, so no lane's access crosses into another sector or overlaps part of another's.
pub fn sectors(lanes: &[LaneAccess], bytes: u64) -> Usage {
    let addresses = distinct(lanes.iter().map(|lane| lane.address));
    let touched = addresses.chunk_by(|a, b| a / SECTOR_BYTES == b / SECTOR_BYTES).count();
    let needed = (addresses.len() as u64 * bytes).div_ceil(SECTOR_BYTES);
    Usage { actual: touched as f64, ideal: needed as f64 }
}

/// The turns that workgroup memory takes to serve a request, if each lane accesses `bytes`. The lanes are in order.
///
/// A subgroup is served in parts that ask for at most one word for each bank: 32 lanes of words, 16 lanes of pairs or 8
/// lanes of quads. A part takes as many turns as its busiest bank has different words. Lanes share a word at no cost.
pub fn bank_turns(lanes: &[LaneAccess], bytes: u64) -> Usage {
    let words_per_lane = bytes.div_ceil(WORD_BYTES);
    let lanes_per_part = (BANKS / words_per_lane.next_power_of_two()) as u32;

    let mut turns = Usage::default();
    for part in lanes.chunk_by(|a, b| a.lane / lanes_per_part == b.lane / lanes_per_part) {
        let first_words = part.iter().map(|lane| lane.address / WORD_BYTES);
        let mut words_by_bank = [0_u32; BANKS as usize];
        for word in distinct(first_words.flat_map(|first| first..first + words_per_lane)) {
            words_by_bank[(word % BANKS) as usize] += 1;
        }
        let busiest = words_by_bank.into_iter().max().unwrap_or_default();
        turns += Usage { actual: busiest.into(), ideal: 1.0 };
    }
    turns
}

/// The different values, in ascending order.
pub fn distinct(values: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut values: Vec<u64> = values.collect();
    values.sort_unstable();
    values.dedup();
    values
}
