//! What `explain` records.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Envelope, Pipeline, Place, Target};

/// One run of `explain`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Explanation {
    /// The run's date, devices and problems.
    #[serde(flatten)]
    pub envelope: Envelope,
    /// What the shaders were compiled for.
    pub targets: Vec<Target>,
    /// Whether the drivers were asked to check buffer accesses, which can take registers.
    pub robust_buffer_access: bool,
    /// The subgroup size that `--wave` required.
    pub subgroup_size: Option<u32>,
    /// One entry for each row that `stats` would give.
    pub pipelines: Vec<Explained>,
    /// If two paths were given: pairs of indices into `pipelines`, for a shader under the first path and its counterpart
    /// under the second.
    pub compared: Vec<[usize; 2]>,
    /// The text of the source files, by its SHA-256.
    pub sources: BTreeMap<String, String>,
    /// As in [`Stats::includes`](super::Stats::includes).
    pub includes: Vec<String>,
}

super::reads_as!(Explanation, envelope: Envelope);

/// One shader stage, and where its registers go.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Explained {
    /// Its row of `stats`, compiled without line information.
    #[serde(flatten)]
    pub row: Pipeline,
    /// Its live registers. They are known only on RADV.
    #[serde(flatten)]
    pub pressure: Pressure,
    /// The register count at or below which its occupancy would rise, if fewer registers would raise it.
    pub register_limit: Option<u64>,
    /// The registers that it was given when it was compiled with line information.
    pub registers_with_lines: Option<u64>,
    /// The driver's own figure for the peak in that compile, from before any spilling.
    pub driver_peak: Option<u64>,
    /// Each file's key in [`Explanation::sources`].
    pub files: BTreeMap<String, String>,
    /// The driver's listing of the code that `row` describes.
    pub machine_code: Option<String>,
}

/// Live vector registers in ACO's IR, after spilling and before scheduling.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Pressure {
    /// The point at which most registers are live.
    pub peak: Option<Peak>,
    /// The registers that are live at the peak, by the line that made their values, largest first. They add up to the peak.
    pub held: Vec<Holder>,
    /// Each line that has code, by file and number.
    pub lines: Vec<Line>,
}

/// The most vector registers that are live at once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Peak {
    /// The number of registers.
    pub live: u32,
    /// Where that number is first reached.
    #[serde(flatten)]
    pub place: Place,
}

/// The values from one line that are live at the peak.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Holder {
    /// The line that made the values. If the place is blank, they are the stage's inputs or the driver's own.
    #[serde(flatten)]
    pub place: Place,
    /// The vector registers that they take.
    pub registers: u32,
}

/// The code of one source line, over every copy that inlining and unrolling made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Line {
    /// The line, or the function if the module has no lines.
    #[serde(flatten)]
    pub place: Place,
    /// The most vector registers that are live at any of its instructions.
    pub live: u32,
    /// Its instructions in the IR.
    pub instructions: u32,
    /// The instructions that spill vector registers to memory, or reload them.
    pub spills: u32,
    /// The instructions that spill scalar registers, or reload them.
    pub scalar_spills: u32,
    /// The instructions that load or store other private memory, such as an array that is indexed by a variable.
    pub scratch: u32,
    /// The text of its `instructions`, in the program's order.
    pub ir: Vec<String>,
}

impl Line {
    /// Merges in the figures of more code from the same source line.
    pub(crate) fn absorb(&mut self, other: &Self) {
        self.live = self.live.max(other.live);
        self.instructions += other.instructions;
        self.spills += other.spills;
        self.scalar_spills += other.scalar_spills;
        self.scratch += other.scratch;
    }
}
