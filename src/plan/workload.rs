//! One case of a job, as the harness sees it. Suites and bench files both make these.

use std::collections::BTreeMap;

use super::{Case, Deviation, Device, Draft, HazardKind, Limits, Metrics, Outputs};
use crate::{Error, Result};

pub trait Workload {
    /// The suite's name, or the bench file's.
    fn suite(&self) -> &str;

    fn case(&self) -> Case;

    /// The suite and the case, for messages.
    fn name(&self) -> String {
        format!("{} {}", self.suite(), self.case()).trim_end().into()
    }

    /// The arm's plan. [`Error::Unsupported`] skips the arm with that reason.
    fn plan(&self, arm: &str, planning: &PlanContext) -> Result<Draft>;

    fn standard(&self) -> CheckBasis {
        CheckBasis::Oracle
    }

    /// The oracle. It must survive any output, poison included. Without a `reference` that its standard
    /// calls for, it checks what it can.
    fn check(&self, arm: &str, outputs: &Outputs, reference: Option<&Reference>)
    -> Result<Metrics, Mismatch>;

    /// How far off each output of floats is that fails its check.
    fn deviations(&self, _outputs: &Outputs, _reference: Option<&Reference>) -> Vec<Deviation> {
        Vec::new()
    }

    /// Why an arm that computes nothing would pass the check, if it would. Passing then verifies nothing.
    fn blindness(&self, _reference: Option<&Reference>) -> Option<String> {
        None
    }

    /// Whether an arm differs from the standard on purpose, so that its check only measures by how much.
    fn is_approximate(&self, _arm: &str) -> bool {
        false
    }

    /// Whether an arm is to be timed although it has hazards of this kind.
    fn accepts(&self, _arm: &str, _kind: HazardKind) -> bool {
        false
    }

    /// Saves what the user asked for of an arm's outputs, which are `right` or not.
    fn save(&self, _arm: &str, _outputs: &Outputs, _right: bool) -> Result<()> {
        Ok(())
    }

    /// Whether two runs of one arm mean the same, though they may differ in allocation order.
    fn compare(&self, arm: &str, left: &Outputs, right: &Outputs) -> Result<(), Mismatch>;

    /// The same, but any two finite floats count as equal.
    fn only_floats_differ(&self, _left: &Outputs, _right: &Outputs) -> bool {
        false
    }

    /// What is suspect, though not wrong, in outputs that nothing else vouches for.
    fn doubts(&self, _outputs: &Outputs) -> Vec<String> {
        Vec::new()
    }

    /// The arguments of `vkarms verify`, other than `--arms`, that run just this case, unquoted. There are none if
    /// its data is only in memory.
    fn arguments(&self) -> Vec<String>;

    /// What `vkarms run` prints.
    fn present(&self, _arm: &str, _outputs: &Outputs) -> Result<DecodedOutput> {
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

/// What a workload holds outputs against.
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
    pub arm: String,
    pub outputs: Outputs,
    /// Whether they are from the first run of the very build that is being checked.
    pub is_own: bool,
}

/// What an arm may know when it makes its plan.
#[derive(Clone, Debug, Default)]
pub struct PlanContext {
    pub limits: Limits,
    /// What earlier runs of this arm reported that they needed, by capacity name.
    pub needed: BTreeMap<String, u32>,
}

impl PlanContext {
    pub fn new(device: &Device) -> Self {
        Self { limits: device.limits.clone(), needed: BTreeMap::new() }
    }

    /// The room to give a capacity: what a run has shown it to need, or else `guess`.
    pub fn capacity(&self, name: &str, guess: u32) -> u32 {
        self.needed.get(name).copied().unwrap_or(guess)
    }
}

/// The first thing wrong with an output, such as the cell and the light.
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
    /// The same for a terminal.
    pub text: String,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct WorkAmount {
    pub bytes: Option<f64>,
    pub items: Option<f64>,
    pub flops: Option<f64>,
}
