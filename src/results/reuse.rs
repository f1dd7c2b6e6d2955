//! What a run of `stats` records so that a later run can copy its rows, and what such a run copied.

use serde::{Deserialize, Serialize};

/// What a run of `stats` copied from its base.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Reused {
    /// The rows that were copied, for which the driver compiled nothing.
    pub rows: usize,
    /// How many of those rows had an unchanged source, which was not compiled to SPIR-V either.
    pub unchanged_sources: usize,
}

/// Digests of all that went into a run's rows. They mean something only to the build of vkarms that made them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReuseKeys {
    /// That build of vkarms.
    pub(crate) program: String,
    /// A key for each target, with its driver and options.
    pub(crate) drivers: Vec<String>,
    pub(crate) jobs: Vec<JobKeys>,
}

/// What came of one job on one target.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct JobKeys {
    /// The key of the job's sources, compilers and driver. It is set only if `pipelines` has the job's whole result.
    pub source: Option<String>,
    /// The names of the command line's constants that the shaders declare.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub applied_constants: Vec<String>,
    pub pipelines: Vec<PipelineKeys>,
}

/// What came of one pipeline on one target.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PipelineKeys {
    /// The key of all that the driver was given, and of the driver.
    pub key: String,
    /// For each module, which of the job's sources it was made from.
    pub sources: Vec<usize>,
    /// For each row, its digest and the index of its module. A row that someone has edited no longer has its digest.
    pub rows: Vec<(String, usize)>,
    /// Why there are no rows, if the target lacks something that the pipeline needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<TargetRefusal>,
}

/// A target's reason for not compiling a pipeline.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TargetRefusal {
    /// The entry point, unless the pipeline links several.
    pub entry: Option<String>,
    /// The message, without the files' names before it.
    pub why: String,
    /// The time limit in milliseconds, if the reason is that the driver passed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
}
