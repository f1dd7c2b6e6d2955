//! What `tune` records.

use serde::{Deserialize, Serialize};

use super::{ArmId, Bench, Case};

/// One run of the tuner.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tune {
    /// Each case's baseline and finalists, timed together after the search. Only these times are fit to quote.
    #[serde(flatten)]
    pub bench: Bench,
    /// The search that found the finalists.
    pub search: Search,
}

/// A search, with everything that is needed to resume it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Search {
    /// The bench file's name.
    pub suite: String,
    /// The combinations that `where` allows, over all cases.
    pub space: u64,
    /// How many of them were tried, in this run and any that it resumed.
    pub tried: u64,
    /// The seed of the random data and of the search.
    pub seed: u64,
    /// The winner of each case that has one.
    pub best: Vec<Best>,
    /// What was tried in each case.
    pub cases: Vec<CaseSearch>,
}

/// The fastest correct combination that was found for one case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Best {
    /// The case: the value of each axis of the workload, such as its size.
    pub case: Case,
    /// The arm with its swept parameters, such as `tiled:tile=16`.
    pub arm: String,
    /// The arm without its parameters.
    pub name: String,
    /// The value of each parameter that tunes it, swept or not.
    pub params: Case,
    /// A command that times it again.
    pub command: String,
    /// The winner's index in [`Bench::results`]. `None` if the run ended before the finalists were timed.
    pub result: Option<usize>,
    /// The finalists that tie with the winner, including the baseline if it does.
    pub ties: Vec<String>,
    /// Each parameter of its arm that was tried at several values, with the one that matters most first.
    pub importance: Vec<Importance>,
}

/// How much one parameter affects the time. It uses the finalists' final times, and the search's rough times for the
/// other candidates.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Importance {
    /// The parameter.
    pub parameter: String,
    /// Each value that a correct candidate had, in the order in which the parameter lists its values.
    pub values: Vec<ValueCost>,
}

/// What it costs to hold a parameter at one value and tune the rest.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ValueCost {
    /// The value, as it is written in an arm's name.
    pub value: String,
    /// The number of correct candidates that had this value.
    pub tried: u64,
    /// The time of the fastest of them, as a multiple of the winner's. An untried candidate may do better.
    pub slowdown: f64,
    /// Whether so few candidates had this value that their other parameters may be what made them slow.
    pub too_few_trials: bool,
}

impl ValueCost {
    /// A value whose slowdown is less than this is as good as the best, as far as the search's rough times can tell.
    pub(crate) const ROUGHNESS: f64 = 1.02;
}

impl Importance {
    /// The value that costs most, of those that were tried often enough to tell.
    pub fn worst(&self) -> Option<&ValueCost> {
        self.values
            .iter()
            .filter(|value| !value.too_few_trials)
            .max_by(|a, b| a.slowdown.total_cmp(&b.slowdown))
    }
}

/// The search of one case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CaseSearch {
    /// The case: the value of each axis of the workload, such as its size.
    pub case: Case,
    /// The combinations that `where` allows in it.
    pub space: u64,
    /// The seconds that were spent searching it.
    pub seconds: f64,
    /// The arm that the finalists are timed against.
    pub baseline: Option<String>,
    /// The arm that the candidates were checked against, unless every output has `expect`.
    pub reference: Option<String>,
    /// The names and parameters of the baseline and the reference, which need not be among the candidates.
    pub arms: Vec<ArmId>,
    /// Whether the reference is only another combination of a swept arm, so that a mistake which all share goes unseen.
    pub reference_is_candidate: bool,
    /// Why comparing the outputs proved nothing, if that is so. The case then has no winner.
    pub unchecked_because: Option<String>,
    /// A digest of the inputs and of what the outputs are compared with, once the search has begun.
    pub inputs: Option<String>,
    /// The candidates, in the order in which they were tried.
    pub trials: Vec<Attempt>,
}

impl CaseSearch {
    /// The name and parameters of the baseline, the reference or a candidate.
    pub fn id_of(&self, arm: &str) -> Option<&ArmId> {
        self.arms
            .iter()
            .chain(self.trials.iter().map(|attempt| &attempt.id))
            .find(|id| id.arm == arm)
    }

    /// The candidates that had this fate.
    pub fn with(&self, fate: Fate) -> impl Iterator<Item = &Attempt> {
        self.trials.iter().filter(move |attempt| attempt.fate == fate)
    }

    /// The correct candidates with their rough times in microseconds, fastest first.
    pub fn ranked(&self) -> Vec<(&Attempt, f64)> {
        let mut ranked: Vec<_> = self
            .trials
            .iter()
            .filter_map(|attempt| Some((attempt, attempt.time_us?)))
            .collect();
        ranked.sort_by(|(_, a), (_, b)| a.total_cmp(b));
        ranked
    }

    /// Whether the reference is a candidate, and most of the candidates that ran differ from it.
    pub fn doubts_reference(&self) -> bool {
        self.reference_is_candidate && self.with(Fate::Wrong).count() > self.ranked().len()
    }
}

/// One candidate that was tried.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Attempt {
    /// Which candidate it is.
    #[serde(flatten)]
    pub id: ArmId,
    /// The outcome of trying it.
    pub fate: Fate,
    /// Its time, if it is correct. The time is rough, so the lowest of many such times is likely to be too low.
    pub time_us: Option<f64>,
    /// The number of samples behind that time.
    pub samples: usize,
    /// The seconds into its case's search at which its fate was known.
    pub at_s: f64,
    /// The most registers that any of its kernels uses.
    pub registers: Option<u64>,
    /// The lowest predicted occupancy among its kernels.
    pub occupancy: Option<f64>,
    /// Why it has no time.
    pub message: Option<String>,
    /// Its hazards, if it was checked for them and has any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hazards: Vec<super::Hazard>,
    /// Where it reads memory that an earlier run wrote, if that memory was wiped before each sample.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leftovers: Option<super::Location>,
    /// A command that reproduces a wrong output.
    pub reproduce: Option<String>,
    /// The start of a digest of its code and passes, if it could be built.
    pub digest: Option<String>,
}

super::reads_as!(Attempt, id: ArmId);

/// The outcome of trying a candidate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Fate {
    /// The candidate is correct, and was near enough to the best to get more samples.
    Timed,
    /// The candidate is correct, but a few samples showed that it cannot win.
    Dropped,
    /// A check failed.
    Wrong,
    /// The candidate does not compile, or cannot run on the device.
    #[default]
    Skipped,
    /// The candidate crashed a compiler or the driver, timed out or ran out of memory.
    Failed,
}

impl std::fmt::Display for Fate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Timed => "timed",
            Self::Dropped => "dropped",
            Self::Wrong => "WRONG",
            Self::Skipped => "skipped",
            Self::Failed => "failed",
        })
    }
}
