//! A workload is one case of a job, as the harness sees it. Suites and bench files both make workloads.

use std::collections::BTreeMap;

use super::{Case, Deviation, Device, Draft, HazardKind, Limits, Metrics, Outputs};
use crate::{Error, Result};

/// One case of a job: it plans each arm, and judges the arm's outputs.
pub trait Workload {
    /// The suite's name, or the bench file's.
    fn suite(&self) -> &str;

    /// The values that identify this case.
    fn case(&self) -> Case;

    /// The suite and the case, for messages.
    fn name(&self) -> String {
        format!("{} {}", self.suite(), self.case()).trim_end().into()
    }

    /// The arm's plan. [`Error::Unsupported`] skips the arm with that reason.
    fn plan(&self, arm: &str, planning: &PlanContext) -> Result<Draft>;

    /// What outputs are checked against.
    fn check_basis(&self) -> CheckBasis {
        CheckBasis::Oracle
    }

    /// The oracle: checks an arm's outputs, and returns figures about them. It must survive any output, poison
    /// included. If its [`CheckBasis`] calls for a `reference` and there is none, it checks what it can.
    fn check(&self, arm: &str, outputs: &Outputs, reference: Option<&Reference>)
    -> Result<Metrics, Mismatch>;

    /// How far off each output of floats is, among those that fail the check.
    fn deviations(&self, _outputs: &Outputs, _reference: Option<&Reference>) -> Vec<Deviation> {
        Vec::new()
    }

    /// The reason why an arm that computes nothing would pass the check, if it would. Passing then verifies nothing.
    fn why_check_is_vacuous(&self, _reference: Option<&Reference>) -> Option<String> {
        None
    }

    /// Whether an arm differs from the right answer on purpose, so that its check only measures by how much.
    fn is_approximate(&self, _arm: &str) -> bool {
        false
    }

    /// Whether an arm is to be timed although it has hazards of this kind.
    fn accepts(&self, _arm: &str, _kind: HazardKind) -> bool {
        false
    }

    /// Saves those of an arm's outputs that the user asked for. `right` says whether they passed the check.
    ///
    /// If the arm has already run with another compiler or back end, `rerun` is the name of this one.
    fn save(&self, _arm: &str, _rerun: Option<&str>, _outputs: &Outputs, _right: bool) -> Result<()> {
        Ok(())
    }

    /// Checks that two runs of one arm mean the same, though they may differ in allocation order.
    fn compare(&self, arm: &str, left: &Outputs, right: &Outputs) -> Result<(), Mismatch>;

    /// Whether [`Self::compare`] would pass two runs if any two finite floats counted as equal.
    fn only_floats_differ(&self, _left: &Outputs, _right: &Outputs) -> bool {
        false
    }

    /// Warnings about what is suspect, though not wrong, in outputs that nothing else vouches for.
    fn doubts(&self, _outputs: &Outputs) -> Vec<String> {
        Vec::new()
    }

    /// The unquoted arguments of `vkarms verify`, other than `--arms`, that run just this case. There are none if the
    /// case's data is only in memory.
    fn arguments(&self) -> Vec<String>;

    /// An arm's outputs, decoded for `vkarms run` to print.
    fn decode_output(&self, _arm: &str, _outputs: &Outputs) -> Result<DecodedOutput> {
        Err(Error::Input(format!("`run` cannot print the output of {}", self.suite())))
    }

    /// What one run is declared to move or process, for throughput.
    fn work(&self) -> WorkAmount {
        WorkAmount::default()
    }

    /// What the user should know about how the input was read.
    fn notices(&self) -> Vec<String> {
        Vec::new()
    }
}

/// What a workload checks outputs against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckBasis {
    /// A suite's own computation.
    Oracle,
    /// Contents that the user gave for every output.
    Expect,
    /// Another arm's outputs, wherever the user gave no contents.
    Reference,
}

/// The outputs that other runs must match.
#[derive(Clone, Debug)]
pub struct Reference {
    /// The arm that gave the outputs.
    pub arm: String,
    /// The place where it gave them, unless that is where the arms are being checked.
    pub on: Option<String>,
    pub outputs: Outputs,
    /// Whether the outputs are from the first run of the very build that is being checked.
    pub is_own: bool,
}

impl Reference {
    /// The words that follow the arm's name, such as ` on old`. They are empty for a reference of the same place.
    pub fn place_phrase(&self) -> String {
        self.on.as_ref().map_or(String::new(), |place| format!(" on {place}"))
    }
}

/// What an arm may know when it makes its plan.
#[derive(Clone, Debug, Default)]
pub struct PlanContext {
    pub limits: Limits,
    /// How many entries earlier runs of this arm reported that they needed, by the name of the capacity.
    pub needed: BTreeMap<String, u32>,
}

impl PlanContext {
    /// The context for an arm's first plan on a device.
    pub fn new(device: &Device) -> Self {
        Self { limits: device.limits.clone(), needed: BTreeMap::new() }
    }

    /// How many entries to give a capacity: what a run has shown it to need, or else `guess`.
    pub fn capacity(&self, name: &str, guess: u32) -> u32 {
        self.needed.get(name).copied().unwrap_or(guess)
    }
}

/// A description of the first thing that is wrong with an output, such as an index and its value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Mismatch(pub String);

impl Mismatch {
    pub fn of(problem: impl ToString) -> Self {
        Self(problem.to_string())
    }
}

/// An arm's decoded output.
#[derive(Clone, Debug, Default)]
pub struct DecodedOutput {
    /// The fields that `--json` adds.
    pub fields: serde_json::Map<String, serde_json::Value>,
    /// The output as text for a terminal.
    pub text: String,
}

/// How much one run does, in each unit that the workload declares.
#[derive(Clone, Copy, Debug, Default)]
pub struct WorkAmount {
    pub bytes: Option<f64>,
    pub items: Option<f64>,
    pub flops: Option<f64>,
}
