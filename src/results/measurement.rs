//! What was found of one arm in one case. Every command that runs arms records this shape.

use serde::{Deserialize, Serialize};

use super::{ArmId, Case, Coverage, Deviation, Hazard, Location, Metrics};

/// The ends of the names of a bench file's metrics, each of which starts with an output's name.
pub(crate) const MAX_ERROR: &str = "max error";
pub(crate) const RMS_ERROR: &str = "RMS error";
pub(crate) const PSNR: &str = "PSNR dB";

/// Which arm ran, or should have run: on what, built how, and where.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Identity {
    /// The suite, or the bench file's name.
    pub suite: String,
    /// The workload.
    pub case: Case,
    /// The arm with its parameters, such as `tiled:tile=16`, as `--arms` takes it.
    pub arm: String,
    /// The arm without them, such as `tiled`.
    #[serde(default)]
    pub name: String,
    /// The value of each of its swept parameters.
    #[serde(default)]
    pub params: Case,
    /// The compiler of its SPIR-V. For an arm that did not run, it is the one that was asked for.
    #[serde(default)]
    pub compiler: String,
    /// What ran it. Another library's results have none.
    pub backend: Option<Backend>,
    /// Where it ran, as an index into [`Envelope::devices`](super::Envelope::devices).
    pub device_index: Option<usize>,
}

impl Identity {
    pub(crate) fn id(&self) -> ArmId {
        ArmId { arm: self.arm.clone(), name: self.name.clone(), params: self.params.clone() }
    }
}

/// What runs plans.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Backend {
    /// The native one.
    Vulkan,
    /// WebGPU, through Dawn.
    Dawn,
}

impl Backend {
    /// As in `the run failed in Dawn`.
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
    /// What the checks came to.
    pub verdict: Verdict,
    /// `oracle`, `expect` or the reference arm's name. None if it was held only against its own other runs.
    pub checked_against: Option<String>,
    /// Why it is unchecked, if that is because an arm that computes nothing would have passed too.
    pub unchecked_because: Option<String>,
    /// Why it is wrong: its first hazard, and the first thing that the oracle found.
    pub failure: Option<String>,
    /// Its races, stray accesses, bad barriers and uses of uninitialised memory. Any that it does not accept makes it wrong.
    pub hazards: Vec<Hazard>,
    /// Its reads out of bounds, or of uninitialised memory, that reach no output.
    pub hazard_notes: Vec<Hazard>,
    /// How much of it was checked for hazards. None if it was not checked for any.
    pub coverage: Option<Coverage>,
    /// Where it reads what an earlier run may have left. Its outputs and scratch are then wiped before each sample.
    pub leftovers: Option<Location>,
    /// How far off each wrong output of floats or colours is.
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standing: Option<Standing>,
    /// The p10 time of one tiny dispatch that took turns with the arms. Only `cross` measures it.
    pub floor_us: Option<f64>,
    /// The subgroup size of its first kernel that uses subgroups, where the driver says. Otherwise `cross` gives the
    /// one that a probe kernel is told of.
    pub subgroup_size: Option<u32>,
    /// What should make a reader careful about its case.
    pub warnings: Vec<String>,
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
    /// Its pipelines, as indices into the record's `pipelines`.
    pub pipelines: Vec<usize>,
    /// The same on the record's `targets`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub target_pipelines: Vec<usize>,
    /// The time of each phase, such as build and shade, from a run of its own.
    pub phases: Vec<Part>,
    /// The time of each dispatch, from a run of its own.
    pub steps: Vec<Part>,
}

super::reads_as!(Measurement, identity: Identity);

impl Measurement {
    /// Whether something vouches for its outputs: an oracle, expected contents, or another arm that was held against it.
    pub fn is_verified(&self) -> bool {
        matches!(self.verdict, Verdict::Verified | Verdict::Reference)
    }

    /// Whether a check failed. An arm that is not wrong may still be unchecked.
    pub fn is_wrong(&self) -> bool {
        self.verdict == Verdict::Wrong
    }
}

/// What the checks of an arm came to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// It matches an oracle, expected contents or the reference arm, in every checked run.
    Verified,
    /// It is what the other arms were held against. It wrote its outputs, the same in every run.
    Reference,
    /// Nothing says that its outputs are right: no other arm ran, or one that computes nothing would have passed too.
    #[default]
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
