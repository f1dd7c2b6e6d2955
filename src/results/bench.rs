//! What `bench` and `verify` record.

use serde::{Deserialize, Serialize};

use super::{Case, Deviation, Device, Metrics, Pipeline, Target};

/// The ends of the names of a bench file's metrics, each of which starts with an output's name.
pub(crate) const MAX_ERROR: &str = "max error";
pub(crate) const RMS_ERROR: &str = "RMS error";
pub(crate) const PSNR: &str = "PSNR dB";

/// One run of the harness. Every time in it is measured.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Bench {
    /// When the run started, in RFC 3339.
    pub date: String,
    /// Where it ran.
    pub device: Device,
    /// The options that bear on every figure.
    pub conditions: Conditions,
    /// One entry for each arm that ran in each case.
    pub results: Vec<ArmResult>,
    /// Arms that could not run here, which is no failure.
    pub skipped: Vec<SkippedArm>,
    /// Arms that should have had a result: they did not compile, crashed, timed out, ran out of memory or had
    /// no reference. Also those whose outputs could not be saved.
    #[serde(default)]
    pub errors: Vec<SkippedArm>,
    /// The driver's statistics for the very pipelines that ran, and then the same modules' on any other targets.
    pub pipelines: Vec<Pipeline>,
    /// Those other targets.
    #[serde(default)]
    pub targets: Vec<Target>,
    /// Things that should make a reader careful, each with its remedy.
    pub warnings: Vec<String>,
    /// Why the run stopped early, if it did. The cases that finished are kept.
    pub stopped: Option<String>,
}

impl Bench {
    /// Whether every arm that ran gave the right output, and none is among the errors.
    pub fn all_verified(&self) -> bool {
        self.errors.is_empty() && self.results.iter().all(|result| result.verified)
    }
}

/// The options that bear on every figure of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Conditions {
    /// Whether out-of-bounds buffer accesses were checked by the driver.
    pub robust_buffer_access: bool,
    /// The state of the caches at the start of each sample.
    pub cache: Cache,
    /// The subgroup size required of every pipeline.
    pub subgroup_size: Option<u32>,
    /// Whether each arm was also checked for accesses out of bounds.
    pub sanitized: bool,
    /// The greatest step that divides the gaps between the device's timestamps, if anything was timed.
    pub timer_step_ns: Option<f64>,
    /// The device's measured bandwidth in GB/s, where a case declared the bytes that it moves.
    pub bandwidth_gb_per_s: Option<f64>,
}

/// The state of the device's caches at the start of a sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cache {
    /// The arm has just run.
    #[default]
    Warm,
    /// A pass through a large buffer has evicted the arm's data.
    Cold,
}

/// One arm, from one compiler, in one case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ArmResult {
    /// The suite, or the bench file's name.
    pub suite: String,
    /// The arm.
    pub arm: String,
    /// The compiler of its SPIR-V.
    pub compiler: String,
    /// The workload.
    pub case: Case,
    /// Whether no check failed. If one did, it has no time.
    pub verified: bool,
    /// What the checks came to. Older results have none.
    pub verdict: Option<Verdict>,
    /// `oracle`, `expect` or the reference arm's name. None if it was held only against its own other runs.
    pub checked_against: Option<String>,
    /// Why it is unchecked, if that is because an arm that computes nothing would have passed too.
    pub unchecked_because: Option<String>,
    /// The first thing that the oracle found wrong.
    pub failure: Option<String>,
    /// How far off each wrong output of floats or colours is.
    #[serde(default)]
    pub deviations: Vec<Deviation>,
    /// A command that shows that failure again.
    pub reproduce: Option<String>,
    /// Its time.
    #[serde(flatten)]
    pub time: Time,
    /// Its time as a multiple of the baseline's. The baseline itself has none.
    pub ratio: Option<Ratio>,
    /// Every sample in microseconds, in iteration order, so that two arms' samples pair up.
    pub samples_us: Vec<f64>,
    /// What the samples said of ties, in a summary that has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub standing: Option<Standing>,
    /// What the oracle counted.
    pub metrics: Metrics,
    /// The dispatches and draws inside its time.
    pub dispatches: usize,
    /// The bytes that one run is declared to move.
    pub bytes: Option<f64>,
    /// The items that one run is declared to process.
    pub items: Option<f64>,
    /// The floating-point operations that one run is declared to do.
    pub flops: Option<f64>,
    /// Its pipelines, as indices into [`Bench::pipelines`].
    pub pipelines: Vec<usize>,
    /// The same on [`Bench::targets`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub target_pipelines: Vec<usize>,
    /// The time of each phase, such as build and shade, from a run of its own.
    pub phases: Vec<Part>,
    /// The time of each dispatch, from a run of its own.
    pub steps: Vec<Part>,
}

/// What the checks of an arm came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// It matches an oracle, expected contents or the reference arm, in every checked run.
    Verified,
    /// It is what the other arms were held against. It wrote its outputs, the same in every run.
    Reference,
    /// Nothing says that its outputs are right: no other arm ran, or one that computes nothing would have passed too.
    Unchecked,
    /// A check failed.
    Wrong,
    /// It differs on purpose. It wrote its outputs, the same in every run, and its metrics say how far off they are.
    Approximate,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Verified => "verified",
            Self::Reference => "reference",
            Self::Unchecked => "unchecked",
            Self::Wrong => "WRONG",
            Self::Approximate => "approximate",
        })
    }
}

/// A summary of samples, in microseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Time {
    /// The 10th percentile: the headline figure, since disturbances only add time.
    pub p10_us: Option<f64>,
    /// The median.
    pub p50_us: Option<f64>,
    /// The 90th percentile.
    pub p90_us: Option<f64>,
    /// The mean.
    pub mean_us: Option<f64>,
}

/// The median of an arm's times divided by the baseline's in the same and nearby iterations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ratio {
    /// The baseline arm: the first that was timed.
    pub baseline: String,
    /// Below 1 is faster than the baseline.
    pub value: f64,
    /// Its 95% interval, which takes at least 6 iterations. It covers noise, where the buffers lie,
    /// and the timer's step.
    pub interval: Option<[f64; 2]>,
}

impl Ratio {
    /// Whether the interval leaves out 1.
    pub fn shows_difference(&self) -> bool {
        self.interval.is_some_and(|[low, high]| low > 1.0 || high < 1.0)
    }
}

/// An arm among the timed arms of its case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Standing {
    /// Its place among them, from 0.
    pub number: usize,
    /// The numbers of those that are faster beyond a tie.
    pub trails: Vec<usize>,
}

/// The time of part of an arm.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Part {
    /// The phase or the kernel.
    pub name: String,
    /// Its time.
    #[serde(flatten)]
    pub time: Time,
}

/// An arm that could not run in a case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SkippedArm {
    /// The suite, or the bench file's name.
    pub suite: String,
    /// The arm.
    pub arm: String,
    /// The compiler that was asked for.
    pub compiler: String,
    /// The workload.
    pub case: Case,
    /// Why.
    pub message: String,
}

/// The arm, its case and the message.
impl std::fmt::Display for SkippedArm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{}, arm {}: {}",
            format!("{} {}", self.suite, self.case).trim_end(),
            self.arm,
            self.message
        )
    }
}
