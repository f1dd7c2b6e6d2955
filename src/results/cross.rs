//! What `cross` records.

use serde::{Deserialize, Serialize};

use super::{Case, Conditions, Device, Pipeline, Ratio, SkippedArm, Time, Verdict};

/// One run of the same arms natively and through Dawn. Every time in it is measured.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cross {
    /// When the run started, in RFC 3339.
    pub date: String,
    /// Where the native path ran.
    pub device: Device,
    /// Where the WebGPU path ran, unless it could not start.
    pub dawn: Option<Adapter>,
    /// The options that bear on every figure. Only `cache` bears on Dawn's.
    pub conditions: Conditions,
    /// One entry for each arm in each case.
    pub results: Vec<CrossResult>,
    /// Arms that WebGPU cannot express, or that the device cannot run natively.
    pub skipped: Vec<SkippedArm>,
    /// The driver's statistics for the pipelines that ran natively.
    #[serde(default)]
    pub pipelines: Vec<Pipeline>,
    /// Things that should make a reader careful.
    pub warnings: Vec<String>,
    /// What kept either path from running an arm, or Dawn from starting. The other results are kept.
    pub errors: Vec<String>,
    /// Why the whole run stopped early, if it did. The cases that finished are kept.
    pub stopped: Option<String>,
}

impl Cross {
    /// Whether every arm ran on both paths, and all their outputs were right and the same.
    pub fn all_agree(&self) -> bool {
        self.stopped.is_none() && self.results.iter().all(|result| result.agree == Some(true))
    }
}

/// Dawn, and the adapter that it opened.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Adapter {
    /// The version of the npm package `webgpu`.
    pub version: String,
    /// The adapter, with WebGPU's limits.
    pub device: Device,
    /// Whether it is the native run's device. Unknown where several devices have one name.
    pub same_device: Option<bool>,
    /// The toggles that differ from Dawn's defaults, as `+name` or `-name`.
    pub toggles: Vec<String>,
}

/// One arm in one case, on both paths.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CrossResult {
    /// The suite, or the bench file's name.
    pub suite: String,
    /// The arm.
    pub arm: String,
    /// The compiler of the native path's SPIR-V.
    pub compiler: String,
    /// The workload.
    pub case: Case,
    /// Whether the two outputs and the oracle all agree. Unknown if Dawn could not run the arm.
    pub agree: Option<bool>,
    /// The first difference between the native output and Dawn's.
    pub difference: Option<String>,
    /// A command that shows a disagreement again.
    pub reproduce: Option<String>,
    /// The native run.
    pub native: PathResult,
    /// The run through Dawn.
    pub dawn: Option<PathResult>,
}

/// One arm on one path.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PathResult {
    /// Whether no check failed. If one did, it has no time.
    pub verified: bool,
    /// As in [`ArmResult::verdict`](crate::results::ArmResult::verdict).
    pub verdict: Option<Verdict>,
    /// As in [`ArmResult::checked_against`](crate::results::ArmResult::checked_against).
    pub checked_against: Option<String>,
    /// The subgroup size on this path: that of its first kernel that uses subgroups, where the driver says, and
    /// else the one that a probe kernel is told of.
    pub subgroup_size: Option<u32>,
    /// The first thing that the oracle found wrong.
    pub failure: Option<String>,
    /// Its time.
    #[serde(flatten)]
    pub time: Time,
    /// The p10 time of one tiny dispatch on this path, interleaved with the arms.
    pub floor_us: Option<f64>,
    /// Its time as a multiple of the baseline's on the same path.
    pub ratio: Option<Ratio>,
    /// Every sample in microseconds, in iteration order.
    pub samples_us: Vec<f64>,
    /// As in [`ArmResult::standing`](crate::results::ArmResult::standing).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub standing: Option<super::Standing>,
}
