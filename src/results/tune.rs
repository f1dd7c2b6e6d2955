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
    /// How they were found.
    pub search: Search,
}

/// A search, with all that is needed to go on from it.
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

/// The fastest right combination that was found for one case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Best {
    /// The workload.
    pub case: Case,
    /// The arm with its swept parameters, such as `tiled:tile=16`.
    pub arm: String,
    /// The arm without them.
    pub name: String,
    /// The value of each parameter that tunes it, swept or not.
    pub params: Case,
    /// A command that times it again.
    pub command: String,
    /// Its place in [`Bench::results`]. It has none if the run ended before the finalists were timed.
    pub result: Option<usize>,
    /// The finalists that could not be told from it, and the baseline if that could not.
    pub ties: Vec<String>,
    /// Each parameter of its arm that was tried at several values, with the one that matters most first.
    pub importance: Vec<Importance>,
}

/// How much one parameter matters: by the finalists' times, and for other candidates by the search's rough ones.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Importance {
    /// The parameter.
    pub parameter: String,
    /// Each value that a right candidate had, in the order of its list.
    pub values: Vec<ValueCost>,
}

/// What it costs to hold a parameter at one value and tune the rest.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ValueCost {
    /// The value, as an arm's name has it.
    pub value: String,
    /// The right candidates that had it.
    pub tried: u64,
    /// The fastest of them, as a multiple of the winner. An untried candidate may do better.
    pub slowdown: f64,
    /// Whether so few had it that their other parameters may be what made them slow.
    pub too_few_trials: bool,
}

impl ValueCost {
    /// A value that costs less than this is as good as the best, as far as the search's rough times can tell.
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
    /// The workload.
    pub case: Case,
    /// The combinations that `where` allows in it.
    pub space: u64,
    /// The seconds that were spent searching it.
    pub seconds: f64,
    /// What the finalists are timed against.
    pub baseline: Option<String>,
    /// What the candidates were checked against, unless every output has `expect`.
    pub reference: Option<String>,
    /// The name and parameters of those two, which need not be among the candidates.
    pub arms: Vec<ArmId>,
    /// Whether the reference is only another combination of a swept arm, so that a mistake which they share gets past.
    pub reference_is_candidate: bool,
    /// Why comparing the outputs showed nothing, if it did not. The case then has no winner.
    pub unchecked_because: Option<String>,
    /// A digest of the inputs and of what the outputs are held against, once the search has begun.
    pub inputs: Option<String>,
    /// In the order in which they were tried.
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

    /// The candidates that came to this.
    pub fn with(&self, fate: Fate) -> impl Iterator<Item = &Attempt> {
        self.trials.iter().filter(move |attempt| attempt.fate == fate)
    }

    /// The right candidates with their rough times in microseconds, fastest first.
    pub fn ranked(&self) -> Vec<(&Attempt, f64)> {
        let mut ranked: Vec<_> = self.trials.iter().filter_map(|one| Some((one, one.time_us?))).collect();
        ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
        ranked
    }

    /// Whether the reference is a candidate, and most of those that ran differ from it.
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
    /// What came of it.
    pub fate: Fate,
    /// Its time if it is right. That is rough, and the least of many is flattered.
    pub time_us: Option<f64>,
    /// How many samples that rests on.
    pub samples: usize,
    /// The seconds into its case's search at which this was known.
    pub at_s: f64,
    /// The most among its kernels.
    pub registers: Option<u64>,
    /// The least among its kernels, as predicted.
    pub occupancy: Option<f64>,
    /// Why it has no time.
    pub message: Option<String>,
    /// Its hazards, if it was checked for them and has any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hazards: Vec<super::Hazard>,
    /// Where it reads what an earlier run left, if that was wiped for its time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leftovers: Option<super::Location>,
    /// A command that shows a wrong output again.
    pub reproduce: Option<String>,
    /// The start of a digest of its code and passes, if it could be built.
    pub digest: Option<String>,
}

super::reads_as!(Attempt, id: ArmId);

/// What came of a candidate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Fate {
    /// It is right, and was near enough to the best to be timed with care.
    Timed,
    /// It is right, and a few samples showed that it cannot win.
    Dropped,
    /// A check failed.
    Wrong,
    /// It does not compile, or cannot run on the device.
    #[default]
    Skipped,
    /// It crashed a compiler or the driver, timed out or ran out of memory.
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
