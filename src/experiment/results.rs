//! The results of an experiment: each arm's verdict, time and outputs, and the assertion that all arms are
//! right.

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
    /// Everything but the outputs, as `--json` prints it. To save it or make a page, put it in a
    /// [`Document`](crate::results::Document).
    pub record: Bench,
    /// The outputs of each of the record's results, by name.
    pub outputs: Vec<IndexMap<String, Array>>,
}

/// One arm in one case. The fields of its [`Measurement`] read as its own: `run.verdict`, `run.time.p10_us`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Run<'a> {
    /// The run's verdict and time.
    pub measurement: &'a Measurement,
    /// The outputs of the arm's first run or, if the arm is wrong, of the run that was wrong.
    pub outputs: &'a IndexMap<String, Array>,
}

impl Results {
    /// Each arm that ran, case by case.
    pub fn runs(&self) -> impl Iterator<Item = Run<'_>> {
        let pairs = self.record.results.iter().zip(&self.outputs);
        pairs.map(|(measurement, outputs)| Run { measurement, outputs })
    }

    /// The only run of an arm, such as `tiled` or `tiled:tile=16`. If the arm has no run or several, the error says
    /// why.
    pub fn arm(&self, arm: &str) -> Result<Run<'_>> {
        let runs: Vec<Run> = self.runs().filter(|run| run.id().answers_to(arm)).collect();
        match runs[..] {
            [only] => Ok(only),
            [] => Err(self.no_run_error(arm)),
            _ => Err(Error::Input(format!(
                "arm `{arm}` ran {} times, with several parameters, cases, compilers or places; choose among `runs()`",
                runs.len()
            ))),
        }
    }

    /// The error for an arm that has no run: it failed, was skipped, or does not exist.
    fn no_run_error(&self, arm: &str) -> Error {
        let is_about_arm = |problem: &&Problem| {
            problem.identity.as_ref().is_some_and(|identity| identity.id().answers_to(arm))
        };
        if let Some(problem) = self.record.errors.iter().chain(&self.record.skipped).find(is_about_arm) {
            return Error::Input(problem.to_string());
        }
        let suggestion = suggest(arm, self.record.results.iter().map(|result| result.arm.as_str()));
        Error::Input(format!("unknown arm `{arm}`; {suggestion}"))
    }

    /// Why the experiment does not show that its arms are right, a line for each reason. There are none if:
    ///
    /// - it finished, with no errors;
    /// - each arm ran in each case, with at least one combination of its parameters; and
    /// - each run matched expected values, passed a closure, or gave the same as another arm, by a comparison that an arm
    ///   which computes nothing would have failed.
    pub fn why_not_verified(&self) -> Vec<String> {
        let record = &self.record;
        let mut reasons: Vec<String> = record.results.iter().filter_map(why_run_is_not_verified).collect();
        reasons.extend(record.errors.iter().map(ToString::to_string));
        for problem in &record.skipped {
            let Some(skipped) = &problem.identity else { continue };
            let is_same_arm_and_case =
                |result: &Measurement| result.name == skipped.name && result.case == skipped.case;
            let has_other_variant_run = record.results.iter().any(is_same_arm_and_case);
            if !has_other_variant_run {
                reasons.push(problem.to_string());
            }
        }
        if let Some(cause) = &record.stopped {
            reasons.push(format!("the run stopped early: {cause}"));
        }
        reasons
    }

    /// Panics with [the reasons](Self::why_not_verified), unless something really checked each arm's output
    /// and found it right.
    #[track_caller]
    pub fn assert_verified(&self) {
        let reasons = self.why_not_verified();
        assert!(reasons.is_empty(), "not every arm is verified:\n{}", reasons.join("\n"));
    }
}

/// The line of [`Results::why_not_verified`] for one run, or `None` if the run is verified.
fn why_run_is_not_verified(result: &Measurement) -> Option<String> {
    if result.is_verified() {
        return None;
    }
    let reason = match result.verdict {
        Verdict::Wrong => format!("it is wrong: {}", result.failure.as_deref().unwrap_or_default()),
        Verdict::Approximate => {
            "it is approximate, so nothing bounds its error; give it a tolerance instead".into()
        }
        _ => match &result.unchecked_because {
            Some(cause) => format!("it is unchecked, since an arm that computes nothing would pass: {cause}"),
            None => "nothing checked it; give each output `expect` or `check`, or add another arm".into(),
        },
    };
    Some(Problem::of_arm(result, reason).to_string())
}

impl std::fmt::Display for Results {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&Screen::default().tables(&tables::bench::tables(&self.record)))?;
        for error in &self.record.errors {
            writeln!(f, "error: {error}")?;
        }
        Ok(())
    }
}

impl Run<'_> {
    /// One output's elements, as [`Array::to_vec`] reads them.
    pub fn output<T: Element>(&self, name: &str) -> Result<Vec<T>> {
        let Some(array) = self.outputs.get(name) else {
            let suggestion = suggest(name, self.outputs.keys().map(String::as_str));
            return Err(Error::Input(format!("unknown output `{name}`; {suggestion}")));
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
