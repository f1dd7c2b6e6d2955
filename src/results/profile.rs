//! What `profile` adds to the record of an arm: its costs by source line, the findings among them, and its bound.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Bound, Counters, Location, Place};

/// Why an arm takes the time that it does. An arm that is wrong is not profiled, and has empty lists.
///
/// The fields of its [`Limiters`] read as its own, as in `profile.bound`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ArmProfile {
    /// The model's figures for each source line, by file and line. Passes that share a line add up.
    pub lines: Vec<LineCost>,
    /// What the model finds wasteful, costliest first.
    pub findings: Vec<CostFinding>,
    /// The figures of the whole arm.
    #[serde(flatten)]
    pub limiters: Limiters,
    /// The figures of each timed pass.
    #[serde(default)]
    pub passes: Vec<PassProfile>,
    /// The accesses whose sectors and banks the model could not follow.
    #[serde(default)]
    pub uncounted: Vec<Location>,
    /// For each file in which it has a line, the file's key in the record's `sources`.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
}

super::reads_as!(ArmProfile, limiters: Limiters);

/// One timed pass of a profiled arm. The fields of its [`Limiters`] read as its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PassProfile {
    /// The pass's kernel.
    pub name: String,
    /// Its time. In an arm of several passes, that comes from a run with a timestamp around each.
    pub p10_us: Option<f64>,
    /// The occupancy that the driver's statistics predict, from 0 to 1. The counters have the achieved one.
    pub predicted_occupancy: Option<f64>,
    /// The pass's figures.
    #[serde(flatten)]
    pub limiters: Limiters,
}

super::reads_as!(PassProfile, limiters: Limiters);

/// What bounds an arm or a pass, and the figures that say so.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Limiters {
    /// What limits its speed.
    pub bound: Option<Bound>,
    /// Which of the figures below the bound was read from.
    pub bound_from: Option<BoundSource>,
    /// What the hardware counted in one run, if the device has counters.
    pub counters: Option<Counters>,
    /// How close it comes to the device's measured peaks.
    pub roofline: Option<Roofline>,
    /// What the model counted in one run.
    pub model: Option<ModelTotals>,
}

/// The evidence for a bound, from the strongest to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum BoundSource {
    /// The GPU's hardware counters.
    Counters,
    /// The GPU's measured time and peaks, with the model's counts of the work.
    Roofline,
    /// The model alone. It predicts the bound on a typical GPU.
    Model,
}

/// The work of one run, as the model counts it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ModelTotals {
    /// The bytes that are read plus those that are written. What a pass reads twice counts once.
    pub bytes: f64,
    /// Operations on floats. A fused multiply-add is two.
    pub flops: f64,
    /// Operations on integers from which something that is stored is computed. Those on indices are left out.
    pub integer_operations: f64,
    /// Operations in products of cooperative matrices.
    pub matrix_flops: f64,
    /// The mean share of a subgroup's lanes that an instruction runs on.
    pub active_lanes: Option<f64>,
    /// The 32-byte sectors that the accesses to storage buffers touch, counted for each subgroup's access.
    pub sectors: Option<u64>,
    /// The fewest sectors that would hold the bytes of those accesses.
    pub ideal_sectors: Option<u64>,
    /// The turns that all accesses to workgroup memory take, over the turns that they would take with no bank conflict.
    pub bank_ways: Option<f64>,
}

/// The rates of an arm or a pass, as shares of the device's [`Peaks`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Roofline {
    /// The share of the bandwidth. It is above 1 if the data stays in a cache.
    pub bandwidth: f64,
    /// The share of the peak for floats, or of that for integers if that share is larger.
    pub arithmetic: f64,
}

/// The best rates that the device's own probe kernels reach.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Peaks {
    /// The bytes that a copy far larger than the caches reads and writes, in GB/s.
    pub gb_per_s: f64,
    /// Fused multiply-adds of 32-bit floats, in billions of operations a second.
    pub gflop_per_s: f64,
    /// Additions and logic on 32-bit integers, in billions of operations a second.
    pub integer_gop_per_s: f64,
    /// The time of one tiny dispatch.
    pub dispatch_us: f64,
}

/// The model's figures for one source line. A figure that does not apply to the line is `None`.
///
/// The fields of its [`Place`] read as its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LineCost {
    /// The file and the line.
    #[serde(flatten)]
    pub place: Place,
    /// How often threads run the line's most run instruction, in the whole dispatch. This is exact.
    pub executions: u64,
    /// The mean share of a subgroup's lanes that run the line together, from 0 to 1.
    pub active_lanes: Option<f64>,
    /// The 32-byte sectors that the line's accesses to storage buffers touch, in the whole dispatch.
    pub sectors: Option<u64>,
    /// The fewest sectors that would hold the bytes of those accesses.
    pub ideal_sectors: Option<u64>,
    /// The mean ways of bank conflict, for the line's worst access to workgroup memory. 1 means no conflict.
    pub bank_ways: Option<f64>,
    /// How many lanes of a subgroup meet on the word that a lane's atomic goes to, itself included.
    pub atomic_lanes: Option<f64>,
    /// How many of the whole dispatch's atomics meet on that word. It is known for buffers only.
    pub atomic_threads: Option<f64>,
    /// The line's share of the arm's modelled cost, from 0 to 1.
    pub share: f64,
}

super::reads_as!(LineCost, place: Place);

/// One waste, on the line that pays for it. The fields of its [`Place`] read as its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CostFinding {
    /// What kind of waste it is.
    pub kind: WasteKind,
    /// The file and the line.
    #[serde(flatten)]
    pub place: Place,
    /// The waste with its figure, such as ``a 32-way bank conflict in reading `tile` ``.
    pub message: String,
    /// The remedy, in a sentence.
    pub help: String,
    /// The share of the arm's modelled cost that would go if the waste did, from 0 to 1.
    pub share: f64,
}

super::reads_as!(CostFinding, place: Place);

/// The kinds of waste that the model finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WasteKind {
    /// Lanes ask one bank of workgroup memory for different words.
    BankConflicts,
    /// An access to a buffer touches many more sectors than its bytes need.
    Uncoalesced,
    /// Only some of a subgroup's lanes run the code.
    Divergence,
    /// Many threads' atomics go to one word.
    Atomics,
    /// The workgroup's size leaves lanes of its subgroups empty.
    WorkgroupSize,
}

impl std::fmt::Display for WasteKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::BankConflicts => "bank conflicts",
            Self::Uncoalesced => "uncoalesced accesses",
            Self::Divergence => "divergence",
            Self::Atomics => "contended atomics",
            Self::WorkgroupSize => "empty lanes",
        })
    }
}
