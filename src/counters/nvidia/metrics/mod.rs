//! Which of NVIDIA's metrics are read, and how their samples become [`Counters`]. Pure.

use std::collections::BTreeMap;

use crate::Result;
use crate::plan::{Counters, HardwareUnit};

const SECTOR_BYTES: u64 = 32;
const LANES: f64 = 32.0;
/// The places of [`Quantity::ActiveCycles`] and [`Quantity::ElapsedCycles`] in every group.
const ACTIVE: usize = 0;
const ELAPSED: usize = 1;

/// Something that is counted. Chips differ in which metric gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quantity {
    /// The cycles in which the busiest core had work.
    ActiveCycles,
    /// All cycles, idle ones included.
    ElapsedCycles,
    /// The length of the samples.
    Nanoseconds,
    Share(HardwareUnit),
    Occupancy,
    DramRead,
    DramWritten,
    L2Sectors,
    Instructions,
    /// Instructions, counted once for each active lane.
    LaneInstructions,
    /// Branches and exits that no lane took. They count as instructions without an active lane.
    UntakenBranches,
    Sectors,
    /// The turns that workgroup memory took.
    BankTurns,
    /// The part of `BankTurns` that was for no load, store or atomic, but for such things as shuffles and barriers.
    OtherBankTurns,
    /// The part of `BankTurns` that conflicts caused.
    BankConflicts,
    /// `BankConflicts` as a share of all the turns that there was time for.
    BankConflictShare,
}

/// The metrics that can give each quantity, the best first. Every group of metrics starts with the first two.
/// The turns at workgroup memory come next, so that they share a group: a small difference between them matters.
const SOURCES: [(Quantity, &[&str]); 19] = [
    (Quantity::ActiveCycles, &["sm__cycles_active"]),
    (Quantity::ElapsedCycles, &["sm__cycles_elapsed"]),
    (Quantity::BankTurns, &["l1tex__data_pipe_lsu_wavefronts_mem_shared"]),
    (Quantity::OtherBankTurns, &["l1tex__data_pipe_lsu_wavefronts_mem_shared_op_misc"]),
    (Quantity::BankConflicts, &["l1tex__data_bank_conflicts_pipe_lsu_mem_shared"]),
    (Quantity::BankConflictShare, &["l1tex__data_bank_conflicts_pipe_lsu_mem_shared"]),
    (Quantity::Nanoseconds, &["gpu__time_duration"]),
    (Quantity::Share(HardwareUnit::Dram), &["dramc__throughput", "dram__throughput"]),
    (Quantity::Share(HardwareUnit::L2), &["lts__throughput", "lts__t_sectors"]),
    (Quantity::Share(HardwareUnit::L1), &["l1tex__throughput", "l1tex__data_pipe_lsu_wavefronts"]),
    (Quantity::Share(HardwareUnit::Arithmetic), &["sm__throughput", "sm__inst_executed_realtime"]),
    (Quantity::Occupancy, &["tpc__warps_active_realtime", "sm__warps_active_realtime"]),
    (Quantity::DramRead, &["dram__bytes_read", "dram__bytes_op_read"]),
    (Quantity::DramWritten, &["dram__bytes_write", "dram__bytes_op_write"]),
    (Quantity::L2Sectors, &["lts__t_sectors_srcunit_tex"]),
    (Quantity::Instructions, &["sm__inst_executed_realtime", "smsp__inst_executed"]),
    (Quantity::LaneInstructions, &["sm__thread_inst_executed_pred_on_realtime"]),
    (Quantity::UntakenBranches, &["smsp__inst_executed_pipe_cbu_pred_off_all"]),
    (Quantity::Sectors, &["l1tex__t_sectors"]),
];

impl Quantity {
    /// Whether the metric is a percentage of a peak, and not a count.
    fn is_share(self) -> bool {
        matches!(self, Self::Share(_) | Self::Occupancy | Self::BankConflictShare)
    }

    /// What follows a metric's name, to say how the values of the chip's many units are combined.
    fn suffix(self) -> &'static str {
        match self {
            Self::ActiveCycles => ".max",
            Self::ElapsedCycles => ".avg",
            _ if self.is_share() => ".avg.pct_of_peak_sustained_elapsed",
            _ => ".sum",
        }
    }
}

/// A quantity, with the full name of the metric that gives it on this chip.
#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    pub quantity: Quantity,
    pub name: String,
}

/// Chooses the metrics to read among a chip's `available` ones, and splits them into groups that each fit one run.
/// There are no groups if the chip cannot count its cycles.
pub fn choose(
    available: &[String],
    mut fits: impl FnMut(&[Metric]) -> Result<bool>,
) -> Result<Vec<Vec<Metric>>> {
    let mut clocks = Vec::new();
    let mut others = Vec::new();
    for (quantity, sources) in SOURCES {
        let mut chosen = None;
        for name in sources.iter().flat_map(|source| spellings(available, source)) {
            let metric = Metric { quantity, name: format!("{name}{}", quantity.suffix()) };
            if fits(&[&clocks[..], std::slice::from_ref(&metric)].concat())? {
                chosen = Some(metric);
                break;
            }
        }
        match (quantity, chosen) {
            (Quantity::ActiveCycles | Quantity::ElapsedCycles, Some(metric)) => clocks.push(metric),
            (Quantity::ActiveCycles | Quantity::ElapsedCycles, None) => return Ok(Vec::new()),
            (_, chosen) => others.extend(chosen),
        }
    }

    let with_clocks = |group: &[Metric]| [&clocks, group].concat();
    let groups = crate::counters::groups::split(&others, |group| fits(&with_clocks(group)))?;
    Ok(groups.iter().map(|group| with_clocks(group)).collect())
}

/// The chip's names for a metric. One with a prefix, such as `LTS.TriageCompute.lts__throughput`, is a form that
/// NVIDIA made to fit one run with the others of its set.
fn spellings<'a>(available: &'a [String], metric: &'a str) -> impl Iterator<Item = &'a String> {
    available.iter().filter(move |name| name.rsplit('.').next() == Some(metric))
}

/// Reduces the samples that cover one run of a pass to one value for each metric of their group.
///
/// Counts are added. A percentage is of its sample's whole length, so it is turned into one of the active cycles.
/// The idle samples before and after the pass are left out.
pub fn total(group: &[Metric], samples: &[Vec<f64>]) -> Vec<f64> {
    let is_active = |sample: &Vec<f64>| sample[ACTIVE] > 0.0;
    let (Some(first), Some(last)) = (samples.iter().position(is_active), samples.iter().rposition(is_active))
    else {
        return vec![0.0; group.len()];
    };
    let samples = &samples[first..=last];

    let sum = |term: &dyn Fn(&Vec<f64>) -> f64| -> f64 {
        samples.iter().map(term).filter(|term| term.is_finite()).sum()
    };
    let active_cycles = sum(&|sample| sample[ACTIVE]);
    let mut totals = Vec::new();
    for (index, metric) in group.iter().enumerate() {
        if metric.quantity.is_share() {
            totals.push(sum(&|sample| sample[index] * sample[ELAPSED]) / active_cycles);
        } else {
            totals.push(sum(&|sample| sample[index]));
        }
    }
    totals
}

/// The figures of one pass, from the totals of each group.
pub fn interpret(groups: &[Vec<Metric>], totals: &[Vec<f64>]) -> Counters {
    let mut counters = Counters::default();
    let mut values = BTreeMap::new();
    // Every group has the cycles. Those of the first group are kept.
    for (group, totals) in groups.iter().zip(totals) {
        for (metric, &total) in group.iter().zip(totals) {
            values.entry(metric.quantity).or_insert(total);
            counters.readings.entry(metric.name.clone()).or_insert(total);
            if metric.quantity == Quantity::Nanoseconds && total > 0.0 {
                counters.clock_mhz = Some(1000.0 * totals[ELAPSED] / total);
            }
        }
    }
    let value = |quantity| values.get(&quantity).copied();
    let count = |quantity| value(quantity).map(|value| value.round() as u64);
    let share = |quantity| value(quantity).map(|percent| (percent / 100.0).clamp(0.0, 1.0));

    counters.cycles = count(Quantity::ActiveCycles);
    counters.dram_read_bytes = count(Quantity::DramRead);
    counters.dram_written_bytes = count(Quantity::DramWritten);
    counters.l2_bytes = count(Quantity::L2Sectors).map(|sectors| sectors * SECTOR_BYTES);
    counters.occupancy = share(Quantity::Occupancy);
    counters.instructions = count(Quantity::Instructions);
    counters.sectors = count(Quantity::Sectors);
    counters.bank_conflicts = share(Quantity::BankConflictShare);
    for &quantity in values.keys() {
        if let (Quantity::Share(unit), Some(share)) = (quantity, share(quantity)) {
            counters.shares.insert(unit, share);
        }
    }

    if let (Some(read), Some(written)) = (counters.dram_read_bytes, counters.dram_written_bytes) {
        counters.dram_bytes = Some(read + written);
    }
    if let (Some(lanes), Some(instructions)) =
        (value(Quantity::LaneInstructions), value(Quantity::Instructions))
    {
        let with_lanes = instructions - value(Quantity::UntakenBranches).unwrap_or(0.0);
        counters.active_lanes = (with_lanes > 0.0).then(|| (lanes / with_lanes / LANES).min(1.0));
    }
    if let (Some(turns), Some(other), Some(conflicts)) =
        (count(Quantity::BankTurns), count(Quantity::OtherBankTurns), count(Quantity::BankConflicts))
    {
        let ideal = turns.saturating_sub(other + conflicts);
        counters.ideal_bank_turns = Some(ideal);
        counters.bank_ways = (ideal > 0).then(|| (ideal + conflicts) as f64 / ideal as f64);
    }
    counters
}

#[cfg(test)]
mod tests;
