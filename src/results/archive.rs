//! What `stats` records of Fossilize archives, beside the rows of their pipelines.

use serde::{Deserialize, Serialize};

/// One archive that a run read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ArchiveSummary {
    /// As in [`Pipeline::name`](super::Pipeline::name).
    pub path: String,
    /// As in [`Pipeline::relative_path`](super::Pipeline::relative_path).
    pub relative_path: String,
    /// The programs that created its pipelines, as far as it says.
    pub applications: Vec<ApplicationSummary>,
    /// Its pipelines, or those of them that `--pipeline` chose.
    pub pipelines: usize,
    /// How many of those are identical to an earlier pipeline of the run, and so have no rows of their own.
    pub duplicates: usize,
    /// Whether the file ends within an entry, as it does if the program was killed while it was being recorded.
    pub cut_off: bool,
}

/// A program that an archive was recorded from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ApplicationSummary {
    /// The name that it gave to Vulkan.
    pub name: Option<String>,
    /// The name of its engine.
    pub engine: Option<String>,
    /// The recorded device features that it had on, such as `robustBufferAccess`.
    pub features: Vec<String>,
}

/// A pipeline in an archive that is identical to the pipeline of a row, and was not compiled again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct DuplicatePipeline {
    /// Its archive, as in [`Pipeline::relative_path`](super::Pipeline::relative_path).
    pub relative_path: String,
    /// Its hash in that archive.
    pub variant: String,
}
