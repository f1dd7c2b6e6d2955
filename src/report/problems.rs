//! Puts a record's errors, skips and warnings into words. A message that many arms, variants or cases share is
//! given once, with a list of what it concerns.

use indexmap::IndexSet;

use super::grouped;
use crate::results::{Attempt, Backend, CaseSearch, Document, Fate, Identity, Problem, Tune};
use crate::words::{counted, listed};

/// How many of an arm's candidates must fail to build before an unfinished search blames the arm. Fewer may be the
/// search's bad luck.
const MIN_FAILED_BUILDS: usize = 16;

/// A message for each thing that kept a command from finishing its work. Any of these makes it exit with 2.
pub fn errors(document: &Document) -> Vec<String> {
    let envelope = document.envelope();
    let names_backends = matches!(document, Document::Cross(_));
    let mut messages = describe(&envelope.errors, names_backends);

    if let Document::Tune(record) = document {
        for search in cases_that_could_not_run(record) {
            let name = format!("{} {}", record.search.suite, search.case);
            messages.push(format!("{}: no candidate that was tried could run", name.trim_end()));
        }
        for (arm, reason) in unbuildable_arms(record) {
            messages.push(format!("no combination of arm {arm} that was tried can be built; {reason}"));
        }
    }
    if let Some(reason) = &envelope.stopped {
        messages.push(format!("{reason}\nWhat finished before it is kept."));
    }
    messages
}

/// The cases of a search in which every candidate crashed, timed out or was skipped.
pub fn cases_that_could_not_run(record: &Tune) -> impl Iterator<Item = &CaseSearch> {
    let did_not_run = |attempt: &Attempt| matches!(attempt.fate, Fate::Skipped | Fate::Failed);
    let cases = record.search.cases.iter();
    cases.filter(move |search| !search.trials.is_empty() && search.trials.iter().all(did_not_run))
}

/// The arms of which no candidate could be built, each with its first candidate's error. The cause is then a mistake
/// in the bench file or the shader, and not a bad choice of values.
pub fn unbuildable_arms(record: &Tune) -> Vec<(&str, &str)> {
    let is_exhaustive = record.search.tried == record.search.space;
    let all_attempts = record.search.cases.iter().flat_map(|search| &search.trials);

    let mut arms = Vec::new();
    for (arm, attempts) in grouped(all_attempts, |&attempt| attempt.name.as_str()) {
        let none_built = attempts
            .iter()
            .all(|attempt| attempt.fate == Fate::Skipped && attempt.digest.is_none());
        let is_conclusive = is_exhaustive || attempts.len() >= MIN_FAILED_BUILDS;
        if none_built
            && is_conclusive
            && let Some(reason) = &attempts[0].message
        {
            arms.push((arm, reason.as_str()));
        }
    }
    arms
}

/// One line for each distinct message. With `names_backends`, a line also says on which back end an arm failed.
pub fn describe(problems: &[Problem], names_backends: bool) -> Vec<String> {
    let backend_of = |problem: &Problem| -> Option<Backend> {
        if names_backends { problem.identity.as_ref()?.backend } else { None }
    };
    let groups = grouped(problems, |&problem| (problem.message.as_str(), backend_of(problem)));

    let mut lines = Vec::new();
    for ((message, backend), group) in groups {
        let arms: Vec<&Identity> = group.iter().filter_map(|problem| problem.identity.as_ref()).collect();
        if arms.is_empty() {
            lines.push(merge(&group).to_string());
        } else {
            let backend = backend.map_or(String::new(), |backend| format!(", {}", backend.adverb()));
            lines.push(format!("{}{backend}: {message}", describe_arms(&arms)));
        }
    }
    lines
}

/// Says which arms in which cases a message concerns, such as `blur in 3 cases, arm tiled and 2 others`.
fn describe_arms(arms: &[&Identity]) -> String {
    let cases: IndexSet<_> = arms.iter().map(|arm| (&arm.suite, arm.case.to_string())).collect();
    let suites = listed(arms.iter().map(|arm| &arm.suite));
    let workload = match cases.len() {
        1 => format!("{suites} {}", arms[0].case),
        count => format!("{suites} in {count} cases"),
    };

    let names: IndexSet<_> = arms.iter().map(|arm| &arm.arm).collect();
    let others = match names.len() {
        1 => String::new(),
        count => format!(" and {}", counted(count - 1, "other")),
    };
    format!("{}, arm {}{others}{}", workload.trim_end(), names[0], on_places(arms))
}

/// Lists the places of some arms, as in ` on old and new`. It is empty if the run names no places.
fn on_places(arms: &[&Identity]) -> String {
    let places = listed(arms.iter().filter_map(|arm| arm.on.as_ref()));
    if places.is_empty() { places } else { format!(" on {places}") }
}

/// Merges problems that have the same message into one, which lists their entry points, variants and targets.
fn merge(group: &[&Problem]) -> Problem {
    let list = |field: fn(&Problem) -> &Option<String>| {
        let names = listed(group.iter().filter_map(|&problem| field(problem).as_ref()));
        if names.is_empty() { None } else { Some(names) }
    };
    // A target that could not be opened is already named by its message.
    let target = if group[0].is_of_target() { None } else { list(|problem| &problem.target) };
    Problem {
        entry: list(|problem| &problem.entry),
        variant: list(|problem| &problem.variant),
        target,
        target_on: list(|problem| &problem.target_on),
        ..group[0].clone()
    }
}

/// One line for each reason for which files were skipped, with the files.
pub fn skipped_files(skipped: &[Problem]) -> Vec<String> {
    let mut lines = Vec::new();
    for (reason, group) in grouped(skipped, |&problem| message_without_path(problem)) {
        let paths = listed(group.iter().filter_map(|problem| problem.path.as_ref()));
        let message = if paths.is_empty() { reason.into() } else { format!("{paths}: {reason}") };
        lines.push(Problem { message, ..merge(&group) }.to_string());
    }
    lines
}

/// A problem's message without the file's path, with which it starts so that it can stand alone.
fn message_without_path(problem: &Problem) -> &str {
    let prefix = format!("{}: ", problem.path.as_deref().unwrap_or_default());
    problem.message.strip_prefix(&prefix).unwrap_or(&problem.message)
}

/// A table's note for each warning.
pub fn warnings(warnings: &[String]) -> impl Iterator<Item = String> {
    warnings.iter().map(|warning| format!("Warning: {warning}."))
}

/// For each reason for which arms were skipped: a list of those arms, and the reason.
pub fn skipped_arms(skipped: &[Problem]) -> impl Iterator<Item = (String, &str)> {
    let groups = grouped(skipped, |&problem| problem.message.as_str());
    groups.into_iter().map(|(reason, group)| {
        let arms: Vec<&Identity> = group.iter().filter_map(|problem| problem.identity.as_ref()).collect();
        (listed(arms.iter().map(|arm| &arm.arm)) + &on_places(&arms), reason)
    })
}
