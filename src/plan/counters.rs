//! What a GPU's hardware counters say of a pass, and the rule that names its bound from them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// What the hardware counted in one run of a pass, or of an arm. A figure that the device does not count is `None`.
/// Shares go from 0 to 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Counters {
    /// For how many of the GPU's clock cycles the shaders ran. The gaps between dispatches are left out.
    pub cycles: Option<u64>,
    /// The cores' clock while the counters were read. The shares of memory and of L2 rise and fall with it.
    pub clock_mhz: Option<f64>,
    /// The bytes that were read from the device's memory, plus those written to it. What a cache served is left out.
    pub dram_bytes: Option<u64>,
    /// The part of `dram_bytes` that was read.
    pub dram_read_bytes: Option<u64>,
    /// The part of `dram_bytes` that was written.
    pub dram_written_bytes: Option<u64>,
    /// The bytes that the shaders' L1 caches read from L2 or wrote to it.
    pub l2_bytes: Option<u64>,
    /// Each unit's share of its peak during those `cycles`. A unit that is not counted is absent.
    pub shares: BTreeMap<HardwareUnit, f64>,
    /// The achieved occupancy: the mean share of the device's places for subgroups that were taken.
    pub occupancy: Option<f64>,
    /// The instructions that ran, counted once for each subgroup.
    pub instructions: Option<u64>,
    /// The mean share of a subgroup's lanes that an instruction ran on. A lane whose predicate is false is not active,
    /// but a branch that no lane takes is left out.
    pub active_lanes: Option<f64>,
    /// The 32-byte sectors that loads, stores and atomics on buffers and images asked of L1, hits included.
    pub sectors: Option<u64>,
    /// The turns that loads and stores would have taken at workgroup memory with no bank conflict.
    pub ideal_bank_turns: Option<u64>,
    /// The turns that those loads and stores took, over `ideal_bank_turns`. It is 1 with no conflict, and `None` for a
    /// pass that uses no workgroup memory.
    pub bank_ways: Option<f64>,
    /// The share of the `cycles` that workgroup memory spent on the extra turns of bank conflicts.
    pub bank_conflicts: Option<f64>,
    /// What the driver reported, by the driver's names. Only a single pass has readings.
    pub readings: BTreeMap<String, f64>,
}

/// A part of a GPU that has a peak rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum HardwareUnit {
    /// The device's memory.
    Dram,
    /// The cache that all cores share.
    L2,
    /// Each core's own cache, which on NVIDIA also holds workgroup memory.
    L1,
    /// The busiest of the parts that issue and run a subgroup's instructions.
    Arithmetic,
    /// AMD's unit for values that are the same in all lanes.
    Scalar,
}

/// What limits the speed of a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Bound {
    /// The bandwidth of the device's memory.
    Dram,
    /// The bandwidth of the cache that all cores share.
    L2,
    /// The rate at which each core's cache and workgroup memory serve accesses.
    L1,
    /// The extra turns that workgroup memory takes when lanes ask one bank for different words.
    BankConflicts,
    /// The rate at which instructions run.
    Arithmetic,
    /// Waiting: no unit is near its peak, because too little work is in flight.
    Latency,
    /// The fixed cost of starting dispatches. [`Counters::bound`] never names it.
    Launch,
    /// Threads that take turns at the same atomics. [`Counters::bound`] never names it.
    Atomics,
}

impl Bound {
    /// A unit bounds a pass if the unit works at this share of its peak or more.
    pub(crate) const SATURATED: f64 = 0.6;
}

impl Counters {
    /// Names what bounds one pass.
    ///
    /// The bound is the busiest unit, if that unit is at 60% of its peak or more. L1 is named as bank conflicts if they
    /// take half of its busy time or more. With no unit that busy, the bound is latency. Latency is claimed only if
    /// both memory and arithmetic were counted, and otherwise the answer is `None`.
    pub fn bound(&self) -> Option<Bound> {
        let (&unit, &share) = self.shares.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
        if share < Bound::SATURATED {
            let needed = [HardwareUnit::Dram, HardwareUnit::Arithmetic];
            let are_counted = needed.iter().all(|unit| self.shares.contains_key(unit));
            return are_counted.then_some(Bound::Latency);
        }

        let has_conflicts = self.bank_conflicts.is_some_and(|conflicts| conflicts >= share / 2.0);
        Some(match unit {
            HardwareUnit::Dram => Bound::Dram,
            HardwareUnit::L2 => Bound::L2,
            HardwareUnit::L1 if has_conflicts => Bound::BankConflicts,
            HardwareUnit::L1 => Bound::L1,
            HardwareUnit::Arithmetic | HardwareUnit::Scalar => Bound::Arithmetic,
        })
    }

    /// The figures of a whole arm, from those of its passes. Counts are added. A share is the mean of the passes'
    /// shares, each weighted by what it is a share of.
    pub fn of_passes(passes: &[Self]) -> Self {
        if let [only] = passes {
            return only.clone();
        }

        let total = |count: fn(&Self) -> Option<u64>| passes.iter().map(count).reduce(add).flatten();
        let mut shares = BTreeMap::new();
        for &unit in passes.iter().flat_map(|pass| pass.shares.keys()) {
            if let Some(share) = mean(passes, |pass| pass.shares.get(&unit).copied(), |pass| pass.cycles) {
                shares.insert(unit, share);
            }
        }
        Self {
            cycles: total(|pass| pass.cycles),
            clock_mhz: mean(passes, |pass| pass.clock_mhz, |pass| pass.cycles),
            dram_bytes: total(|pass| pass.dram_bytes),
            dram_read_bytes: total(|pass| pass.dram_read_bytes),
            dram_written_bytes: total(|pass| pass.dram_written_bytes),
            l2_bytes: total(|pass| pass.l2_bytes),
            shares,
            occupancy: mean(passes, |pass| pass.occupancy, |pass| pass.cycles),
            instructions: total(|pass| pass.instructions),
            active_lanes: mean(passes, |pass| pass.active_lanes, |pass| pass.instructions),
            sectors: total(|pass| pass.sectors),
            ideal_bank_turns: total(|pass| pass.ideal_bank_turns),
            bank_ways: mean(passes, |pass| pass.bank_ways, |pass| pass.ideal_bank_turns),
            bank_conflicts: mean(passes, |pass| pass.bank_conflicts, |pass| pass.cycles),
            readings: BTreeMap::new(),
        }
    }
}

/// The sum of two counts, if both are known.
fn add(left: Option<u64>, right: Option<u64>) -> Option<u64> {
    Some(left? + right?)
}

/// The weighted mean of a figure. It is unknown if a pass lacks its weight, or has some weight and lacks the figure.
fn mean(
    passes: &[Counters],
    figure: impl Fn(&Counters) -> Option<f64>,
    weight: fn(&Counters) -> Option<u64>,
) -> Option<f64> {
    let mut sum = 0.0;
    let mut total_weight = 0.0;
    for pass in passes {
        let weight = weight(pass)? as f64;
        if weight > 0.0 {
            sum += figure(pass)? * weight;
            total_weight += weight;
        }
    }
    (total_weight > 0.0).then(|| sum / total_weight)
}

#[cfg(test)]
mod tests {
    use super::HardwareUnit::{Arithmetic, Dram, L1};
    use super::*;

    fn pass(cycles: u64, shares: &[(HardwareUnit, f64)]) -> Counters {
        Counters { cycles: Some(cycles), shares: shares.iter().copied().collect(), ..Counters::default() }
    }

    #[test]
    fn the_bound_is_the_busiest_unit_if_it_is_near_its_peak() {
        assert_eq!(pass(1, &[(Dram, 0.9), (Arithmetic, 0.7)]).bound(), Some(Bound::Dram));
        assert_eq!(pass(1, &[(Dram, 0.5), (Arithmetic, 0.6)]).bound(), Some(Bound::Arithmetic));
        assert_eq!(pass(1, &[(Dram, 0.5), (Arithmetic, 0.2)]).bound(), Some(Bound::Latency));
    }

    #[test]
    fn latency_is_not_claimed_while_memory_may_be_the_bound() {
        assert_eq!(pass(1, &[(Arithmetic, 0.2)]).bound(), None);
        assert_eq!(pass(1, &[]).bound(), None);
    }

    #[test]
    fn l1_is_named_as_bank_conflicts_if_they_take_half_of_its_time() {
        let bound = |conflicts| Counters { bank_conflicts: conflicts, ..pass(1, &[(L1, 0.8)]) }.bound();
        assert_eq!(bound(Some(0.4)), Some(Bound::BankConflicts));
        assert_eq!(bound(Some(0.3)), Some(Bound::L1));
        assert_eq!(bound(None), Some(Bound::L1));
        assert_eq!(serde_json::json!(Bound::BankConflicts), "bank-conflicts");
    }

    #[test]
    fn an_arm_adds_counts_and_weighs_each_share_by_its_own_whole() {
        let first = Counters {
            dram_bytes: Some(1000),
            sectors: Some(5),
            instructions: Some(300),
            active_lanes: Some(1.0),
            ideal_bank_turns: Some(0),
            ..pass(10, &[(Dram, 1.0)])
        };
        let second = Counters {
            dram_bytes: Some(24),
            instructions: Some(100),
            active_lanes: Some(0.5),
            ideal_bank_turns: Some(8),
            bank_ways: Some(32.0),
            ..pass(30, &[(Dram, 0.0)])
        };
        let arm = Counters::of_passes(&[first, second]);
        assert_eq!(arm.dram_bytes, Some(1024));
        assert_eq!(arm.sectors, None);
        assert_eq!(arm.shares[&Dram], 0.25);
        assert_eq!(arm.active_lanes, Some(0.875));
        assert_eq!(arm.bank_ways, Some(32.0));
        assert_eq!(Counters::of_passes(&[]), Counters::default());
    }
}
