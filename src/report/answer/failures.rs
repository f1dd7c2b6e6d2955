//! The sentences with which a summary starts: what is wrong, what had errors, and whether the run stopped early.
//!
//! Each names what failed, or counts it if there are many. The causes are in the tables and the error messages.

use indexmap::IndexSet;

use crate::report::suite_results::suites;
use crate::report::tables::at_case;
use crate::report::tables::lowering::rows::builds;
use crate::report::tables::tune::case_label;
use crate::report::{problems, suite_records};
use crate::results::{
    Bench, Calibration, Capture, Case, Cross, Document, Fate, Lowering, Peer, Problem, Tune,
};
use crate::words::{counted, is_or_are, listed};

/// The most candidates of a search that a sentence names. Their names hold every parameter, so they are long.
const MAX_NAMED_CANDIDATES: usize = 3;

/// The failures of a run, worst first. The list is empty if nothing failed.
pub fn of(document: &Document) -> Vec<String> {
    let mut failures = FailureList { sentences: Vec::new(), names_suites: has_several_suites(document) };
    match document {
        Document::Bench(record) | Document::Verify(record) | Document::Profile(record) => {
            failures.add_bench(record);
        }
        Document::Tune(record) => failures.add_tune(record),
        Document::Cross(record) => failures.add_cross(record),
        Document::Lowering(record) => failures.add_lowering(record),
        Document::Capture(record) => failures.add_capture(record),
        Document::Calibrate(record) => failures.add_calibration(record),
        Document::Peer(record) => failures.add_peer(record),
        Document::Suite(record) => {
            let (count, what) = suite_records::present(record).wrong;
            if count > 0 {
                failures.sentences.push(format!("{count} {what}."));
            }
        }
        // These check no output, so they can fail only with an error.
        Document::Stats(_) | Document::Explain(_) => {}
    }

    let envelope = document.envelope();
    failures.add_errors(&envelope.errors);
    // A captured program's own ending is the reason why its run stopped.
    let is_stop_explained = matches!(document, Document::Capture(record) if record.program_failed());
    if envelope.stopped.is_some() && !is_stop_explained {
        failures.sentences.push("The run stopped early.".into());
    }
    failures.sentences
}

fn has_several_suites(document: &Document) -> bool {
    let mut names: IndexSet<&String> = match document {
        Document::Bench(record) | Document::Verify(record) | Document::Profile(record) => {
            record.results.iter().map(|result| &result.suite).collect()
        }
        Document::Cross(record) => record.results.iter().map(|result| &result.suite).collect(),
        _ => IndexSet::new(),
    };
    names.extend(document.envelope().failed_arms().map(|arm| &arm.suite));
    names.len() > 1
}

/// Collects the failures of one run.
struct FailureList {
    sentences: Vec<String>,
    /// Whether an arm's name needs its suite, since two suites can have arms of the same name.
    names_suites: bool,
}

impl FailureList {
    fn arm_name(&self, arm: &str, suite: &str) -> String {
        if self.names_suites { format!("{arm} in {suite}") } else { arm.into() }
    }

    /// Adds a sentence such as `a and b are WRONG.`, unless there are no names.
    fn add_wrong(&mut self, names: &IndexSet<String>) {
        if !names.is_empty() {
            self.sentences
                .push(format!("{} {} WRONG.", listed(names), is_or_are(names.len())));
        }
    }

    /// Names the arms, files and targets that had errors, and counts the errors that concern none of them.
    fn add_errors(&mut self, errors: &[Problem]) {
        let mut names = Vec::new();
        let mut unnamed = IndexSet::new();
        for error in errors {
            let place = error.place().map_or(String::new(), |place| format!(" on {place}"));
            if let Some(arm) = &error.identity {
                names.push(self.arm_name(&arm.name, &arm.suite) + &place);
            } else if let Some(path) = &error.path {
                names.push(format!("{path}{place}"));
            } else {
                unnamed.insert(&error.message);
            }
        }

        if !names.is_empty() {
            let what = if names.len() == 1 { "an error" } else { "errors" };
            self.sentences.push(format!("{} had {what}.", listed(&names)));
        }
        if !unnamed.is_empty() {
            let noun = if names.is_empty() { "error" } else { "other error" };
            self.sentences.push(format!("The run had {}.", counted(unnamed.len(), noun)));
        }
    }

    fn add_bench(&mut self, record: &Bench) {
        let mut wrong = IndexSet::new();
        for suite in suites(record) {
            for entry in suite.entries.iter().filter(|entry| entry.result.is_wrong()) {
                wrong.insert(self.arm_name(&entry.label(), suite.name));
            }
        }
        self.add_wrong(&wrong);
    }

    fn add_tune(&mut self, record: &Tune) {
        let at = |case: &Case| at_case(case_label(record, case));
        let candidates_with = |fate: Fate| {
            let mut names = IndexSet::new();
            for search in &record.search.cases {
                let place = at(&search.case);
                names.extend(search.with(fate).map(|attempt| format!("{}{place}", attempt.arm)));
            }
            names
        };

        // The baseline and the reference need not be candidates, so only the finals may show that they are wrong.
        let mut wrong = IndexSet::new();
        for result in record.bench.results.iter().filter(|result| result.is_wrong()) {
            wrong.insert(format!("{}{}", result.arm, at(&result.case)));
        }
        wrong.extend(candidates_with(Fate::Wrong));
        if !wrong.is_empty() {
            self.sentences
                .push(format!("{} {} WRONG.", name_or_count(&wrong), is_or_are(wrong.len())));
        }

        let doubtful = record.search.cases.iter().filter(|search| search.doubts_reference());
        if let Some(place) = at_cases(record, doubtful.map(|search| &search.case)) {
            self.sentences.push(format!(
                "Most candidates{place} differ from the reference, which is itself a candidate and may be the wrong one."
            ));
        }

        let crashed = candidates_with(Fate::Failed);
        if !crashed.is_empty() {
            self.sentences
                .push(format!("{} crashed or timed out.", name_or_count(&crashed)));
        }
        let idle_cases = problems::cases_that_could_not_run(record).map(|search| &search.case);
        if let Some(place) = at_cases(record, idle_cases) {
            self.sentences.push(format!("No candidate could run{place}."));
        }
        let unbuildable = listed(problems::unbuildable_arms(record).into_iter().map(|(arm, _)| arm));
        if !unbuildable.is_empty() {
            self.sentences.push(format!("No candidate of {unbuildable} could be built."));
        }
    }

    fn add_cross(&mut self, record: &Cross) {
        let mut disagreeing = IndexSet::new();
        let mut wrong = IndexSet::new();
        for result in &record.results {
            let name = self.arm_name(&result.arm, &result.suite);
            if result.native.is_wrong() {
                wrong.insert(name);
            } else if result.agree == Some(false) {
                disagreeing.insert(name);
            }
        }

        if !disagreeing.is_empty() {
            self.sentences.push(format!("Outputs DISAGREE for {}.", listed(disagreeing)));
        }
        self.add_wrong(&wrong);
    }

    fn add_lowering(&mut self, record: &Lowering) {
        let wrong_builds = builds(record).filter(|(_, build)| build.is_wrong());
        let kernels = listed(wrong_builds.map(|(kernel, _)| &kernel.name));
        if !kernels.is_empty() {
            self.sentences.push(format!("A build of {kernels} is WRONG."));
        }
    }

    fn add_capture(&mut self, record: &Capture) {
        if record.program_failed() {
            self.sentences.push(format!("{}.", super::capture::program_ending(record)));
        }

        // `--lift all` passes over what cannot be lifted, which is no failure and records no error.
        let missed = record.lifted.iter().filter(|dispatch| dispatch.path.is_none());
        let missed = listed(missed.map(|dispatch| format!("{}#{}", dispatch.name, dispatch.call)));
        if !missed.is_empty() && !record.errors.is_empty() {
            self.sentences.push(format!("{missed} could not be lifted."));
        }
    }

    fn add_calibration(&mut self, record: &Calibration) {
        let predicted: Vec<_> = record.residency.iter().filter(|case| case.predicted.is_some()).collect();
        let wrong = predicted.iter().filter(|case| case.predicted != Some(case.measured)).count();
        if wrong > 0 {
            let cases = counted(predicted.len(), "case");
            self.sentences
                .push(format!("The occupancy model is WRONG in {wrong} of {cases}."));
        }
    }

    fn add_peer(&mut self, record: &Peer) {
        let wrong = record.results.iter().filter(|result| result.is_wrong());
        self.add_wrong(&wrong.map(|result| result.arm.clone()).collect());
    }
}

/// Names a few candidates of a search, or counts many.
fn name_or_count(candidates: &IndexSet<String>) -> String {
    if candidates.len() <= MAX_NAMED_CANDIDATES {
        listed(candidates)
    } else {
        counted(candidates.len(), "candidate")
    }
}

/// Such as ` at n=4 and n=8`. The text is empty if the search has only one case, and `None` if `cases` is empty.
fn at_cases<'a>(record: &Tune, cases: impl Iterator<Item = &'a Case>) -> Option<String> {
    let labels: Vec<String> = cases.map(|case| case_label(record, case)).collect();
    (!labels.is_empty()).then(|| at_case(listed(labels)))
}
