//! What came of an experiment.

use indexmap::IndexMap;

use super::array::{Array, Element};
use crate::report::tables;
use crate::results::{Bench, Measurement, Problem, Verdict};
use crate::suggestion::suggest;
use crate::table::terminal::Screen;
use crate::{Error, Result};

/// The verdict, time and outputs of each arm in each case. It prints as the tables of `vkarms bench`.
#[derive(Clone, Debug)]
#[must_use = "a wrong output is no error; call `assert_verified`"]
#[non_exhaustive]
pub struct Results {
    /// All but the outputs, as `--json` prints it. To save it or make a page, put it in a
    /// [`Document`](crate::results::Document).
    pub record: Bench,
    /// The outputs of each of the record's results, by name.
    pub outputs: Vec<IndexMap<String, Array>>,
}

/// One arm in one case. The fields of its [`Measurement`] read as its own: `run.verdict`, `run.time.p10_us`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Run<'a> {
    /// Its verdict and its time.
    pub measurement: &'a Measurement,
    /// Those of its first run or, if it is wrong, of the run that was.
    pub outputs: &'a IndexMap<String, Array>,
}

impl Results {
    /// Each arm that ran, case by case.
    pub fn runs(&self) -> impl Iterator<Item = Run<'_>> {
        let pairs = self.record.results.iter().zip(&self.outputs);
        pairs.map(|(measurement, outputs)| Run { measurement, outputs })
    }

    /// The one run of an arm, such as `tiled` or `tiled:tile=16`. If it has none, the error says why.
    pub fn arm(&self, arm: &str) -> Result<Run<'_>> {
        let runs: Vec<Run> = self.runs().filter(|run| run.id().answers_to(arm)).collect();
        let is_its = |problem: &&Problem| problem.identity.as_ref().is_some_and(|it| it.id().answers_to(arm));
        let problem = self.record.errors.iter().chain(&self.record.skipped).find(is_its);
        Err(Error::Input(match (&runs[..], problem) {
            ([only], _) => return Ok(*only),
            ([], Some(problem)) => problem.to_string(),
            ([], None) => {
                let known = suggest(arm, self.record.results.iter().map(|result| result.arm.as_str()));
                format!("unknown arm `{arm}`; {known}")
            }
            (several, _) => format!(
                "arm `{arm}` ran {} times, with several parameters, cases or compilers; choose among `runs()`",
                several.len()
            ),
        }))
    }

    /// Why the experiment does not show that its arms are right, a line for each reason. There are none if:
    ///
    /// - it finished, with no errors;
    /// - each arm ran in each case, with at least one combination of its parameters; and
    /// - each run matched expected values, passed a closure, or gave the same as another arm, by a comparison that an arm
    ///   which computes nothing would have failed.
    pub fn why_not_verified(&self) -> Vec<String> {
        let record = &self.record;
        let mut reasons: Vec<String> = record.results.iter().filter_map(doubt).collect();
        reasons.extend(record.errors.iter().map(ToString::to_string));
        for problem in &record.skipped {
            let Some(skipped) = &problem.identity else { continue };
            if !record
                .results
                .iter()
                .any(|result| result.name == skipped.name && result.case == skipped.case)
            {
                reasons.push(problem.to_string());
            }
        }
        reasons.extend(record.stopped.iter().map(|why| format!("the run stopped early: {why}")));
        reasons
    }

    /// Panics with [the reasons](Self::why_not_verified), unless something really checked each arm's output and found it right.
    #[track_caller]
    pub fn assert_verified(&self) {
        let reasons = self.why_not_verified();
        assert!(reasons.is_empty(), "not every arm is verified:\n{}", reasons.join("\n"));
    }
}

fn doubt(result: &Measurement) -> Option<String> {
    let why = match (result.verdict, &result.unchecked_because) {
        _ if result.is_verified() => return None,
        (Verdict::Wrong, _) => format!("it is wrong: {}", result.failure.as_deref().unwrap_or_default()),
        (Verdict::Approximate, _) => {
            "it is approximate, so nothing bounds its error; give it a tolerance instead".into()
        }
        (_, Some(cause)) => {
            format!("it is unchecked, since an arm that computes nothing would pass: {cause}")
        }
        (_, None) => "nothing checked it; give each output `expect` or `check`, or add another arm".into(),
    };
    Some(Problem::of_arm(result, why).to_string())
}

impl std::fmt::Display for Results {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&Screen::default().tables(&tables::bench::tables(&self.record)))?;
        self.record.errors.iter().try_for_each(|error| writeln!(f, "error: {error}"))
    }
}

impl Run<'_> {
    /// One output's elements, as [`Array::to_vec`] reads them.
    pub fn output<T: Element>(&self, name: &str) -> Result<Vec<T>> {
        let Some(array) = self.outputs.get(name) else {
            let known = suggest(name, self.outputs.keys().map(String::as_str));
            return Err(Error::Input(format!("unknown output `{name}`; {known}")));
        };
        array.to_vec().map_err(|error| error.about(format!("output `{name}`")))
    }
}

impl std::ops::Deref for Run<'_> {
    type Target = Measurement;

    fn deref(&self) -> &Measurement {
        self.measurement
    }
}
