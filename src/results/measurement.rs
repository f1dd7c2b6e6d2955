//! The result of one arm in one case. Every command that runs arms records it in this form.

use serde::{Deserialize, Serialize};

use super::{ArmId, ArmProfile, Case, Coverage, Deviation, Hazard, Location, Metrics};

// The suffixes of the names of a bench file's error metrics. Each name starts with an output's name.
pub(crate) const MAX_ERROR: &str = "max error";
pub(crate) const RMS_ERROR: &str = "RMS error";
pub(crate) const PSNR: &str = "PSNR dB";

/// Identifies a run of an arm, or one that should have taken place: its suite, case, parameters, compiler and device.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Identity {
    /// The suite, or the bench file's name.
    pub suite: String,
    /// The case: the value of each axis of the workload, such as its size.
    pub case: Case,
    /// The arm with its parameters, such as `tiled:tile=16`, as `--arms` takes it.
    pub arm: String,
    /// The arm without its parameters, such as `tiled`.
    #[serde(default)]
    pub name: String,
    /// The value of each of its swept parameters.
    #[serde(default)]
    pub params: Case,
    /// The compiler of its SPIR-V. For an arm that did not run, it is the one that was asked for.
    #[serde(default)]
    pub compiler: String,
    /// The back end that ran the arm. Another library's results have none.
    pub backend: Option<Backend>,
    /// The name of the [`WorkerPlace`](crate::WorkerPlace) where the arm ran, if the run names its places.
    pub on: Option<String>,
    /// The device on which the arm ran, as an index into [`Envelope::devices`](super::Envelope::devices).
    pub device_index: Option<usize>,
}

impl Identity {
    /// The arm's name and parameters alone.
    pub(crate) fn id(&self) -> ArmId {
        ArmId { arm: self.arm.clone(), name: self.name.clone(), params: self.params.clone() }
    }
}

/// The API through which an arm is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Backend {
    /// Vulkan, used directly.
    Vulkan,
    /// WebGPU, through Dawn.
    Dawn,
}

impl Backend {
    /// The phrase for this back end in a sentence such as `the run failed in Dawn`.
    pub(crate) fn adverb(self) -> &'static str {
        match self {
            Self::Vulkan => "natively",
            Self::Dawn => "in Dawn",
        }
    }
}

/// One arm in one case: its verdict, and its time if it is right.
///
/// The fields of its [`Identity`] read as its own, as in `measurement.arm`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Measurement {
    /// Which arm it is.
    #[serde(flatten)]
    pub identity: Identity,
    /// The outcome of the checks.
    pub verdict: Verdict,
    /// What the outputs were compared with: `oracle`, `expect` or the reference arm's name. `None` if they were compared
    /// only with the arm's own other runs.
    pub checked_against: Option<String>,
    /// Why the comparison proves nothing, if an arm that computes nothing would have passed it too.
    pub unchecked_because: Option<String>,
    /// Why the arm is wrong: its first hazard, and the first difference that the oracle found.
    pub failure: Option<String>,
    /// The arm's data races, out-of-bounds accesses, divergent barriers and uses of uninitialised memory. Any of a kind
    /// that the arm does not accept makes it wrong.
    pub hazards: Vec<Hazard>,
    /// Its reads out of bounds, or of uninitialised memory, that reach no output.
    pub hazard_notes: Vec<Hazard>,
    /// How much of the arm was checked for hazards. `None` if it was not checked for any.
    pub coverage: Option<Coverage>,
    /// Where the arm reads memory that an earlier run may have written. Its outputs and scratch are then wiped before each sample.
    pub leftovers: Option<Location>,
    /// How far off each wrong output of floats or colours is.
    pub deviations: Vec<Deviation>,
    /// A command that reproduces the failure.
    pub reproduce: Option<String>,
    /// The summary of the timed samples.
    #[serde(flatten)]
    pub time: Time,
    /// Its time as a multiple of the baseline's. The baseline itself has none.
    pub ratio: Option<Ratio>,
    /// Its time as a multiple of its own time at the first place, which is named as the ratio's baseline. Only a run
    /// with several places has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place_ratio: Option<Ratio>,
    /// Every sample in microseconds, in iteration order, so that two arms' samples pair up.
    pub samples_us: Vec<f64>,
    /// Which arms of the case beat this one. It is set only where `vkarms summarise` has removed the samples.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standing: Option<Standing>,
    /// The p10 time of one tiny dispatch that took turns with the arms. Only `cross` measures it.
    pub floor_us: Option<f64>,
    /// The subgroup size of its first kernel that uses subgroups, where the driver says. Otherwise `cross` gives the
    /// size that a probe kernel sees.
    pub subgroup_size: Option<u32>,
    /// Reasons to read the results of this case with care.
    pub warnings: Vec<String>,
    /// Figures from the check of the outputs, such as an approximate arm's error.
    pub metrics: Metrics,
    /// The number of dispatches and draws that the time covers.
    pub dispatches: usize,
    /// The bytes that one run is declared to move.
    pub bytes: Option<f64>,
    /// The items that one run is declared to process.
    pub items: Option<f64>,
    /// The floating-point operations that one run is declared to do.
    pub flops: Option<f64>,
    /// Its pipelines, as indices into the record's `pipelines`.
    pub pipelines: Vec<usize>,
    /// Its pipelines as compiled for the record's offline `targets`, also as indices into `pipelines`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub target_pipelines: Vec<usize>,
    /// The time of each phase, such as build and shade, from a separate run.
    pub phases: Vec<Part>,
    /// The time of each dispatch, from a separate run.
    pub steps: Vec<Part>,
    /// What bounds the arm, and what each of its lines costs. Only `profile` gives it.
    #[serde(flatten)]
    pub profile: Option<ArmProfile>,
}

super::reads_as!(Measurement, identity: Identity);

impl Measurement {
    /// Whether something vouches for its outputs: an oracle, expected contents, or another arm that matched it.
    pub fn is_verified(&self) -> bool {
        matches!(self.verdict, Verdict::Verified | Verdict::Reference)
    }

    /// Whether a check failed. An arm that is not wrong may still be unchecked.
    pub fn is_wrong(&self) -> bool {
        self.verdict == Verdict::Wrong
    }
}

/// The outcome of checking an arm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// The arm matches an oracle, expected contents or the reference arm, in every checked run.
    Verified,
    /// The arm is the one that the others were compared with. It wrote its outputs, and they were the same in every run.
    Reference,
    /// Nothing says that its outputs are right: no other arm ran, or one that computes nothing would have passed too.
    #[default]
    Unchecked,
    /// A check failed.
    Wrong,
    /// The arm differs on purpose. Its outputs were the same in every run, and its metrics say how far off they are.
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
    /// The ratio. A value below 1 means that the arm is faster than the baseline.
    pub value: f64,
    /// Its 95% interval, which takes at least 6 iterations. It covers noise, where the buffers lie,
    /// and the timer's step.
    pub interval: Option<[f64; 2]>,
}

impl Ratio {
    /// Whether the interval excludes 1.
    pub fn shows_difference(&self) -> bool {
        self.interval.is_some_and(|[low, high]| low > 1.0 || high < 1.0)
    }
}

/// How an arm compares with the other timed arms of its case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Standing {
    /// The arm's index among those arms, from 0.
    pub number: usize,
    /// The indices of the arms that are faster than this one by more than a tie.
    pub trails: Vec<usize>,
}

/// The time of part of an arm.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Part {
    /// The phase or the kernel.
    pub name: String,
    /// The summary of the timed samples.
    #[serde(flatten)]
    pub time: Time,
}
