//! A record's problems, each said once however many arms, variants or cases share it.

use indexmap::IndexSet;

use super::grouped;
use crate::results::{Attempt, Backend, CaseSearch, Document, Fate, Identity, Problem, Tune};
use crate::words::{counted, listed};

/// Fewer failures than this may be a search's bad luck.
const ENOUGH_UNBUILT: usize = 16;

/// What kept a command from finishing its work. Any of these makes it exit 2.
pub fn of(document: &Document) -> Vec<String> {
    let envelope = document.envelope();
    let mut lines = problems(&envelope.errors, matches!(document, Document::Cross(_)));
    if let Document::Tune(record) = document {
        lines.extend(fruitless(record));
        lines.extend(unbuilt(record));
    }
    if let Some(reason) = &envelope.stopped {
        lines.push(format!("{reason}\nWhat finished before it is kept."));
    }
    lines
}

/// The cases in which no candidate was judged, since all crashed, timed out or could not run.
fn fruitless(record: &Tune) -> Vec<String> {
    let is_judged = |attempt: &Attempt| !matches!(attempt.fate, Fate::Skipped | Fate::Failed);
    let cases = record
        .search
        .cases
        .iter()
        .filter(|case| !case.trials.is_empty() && !case.trials.iter().any(is_judged));
    let name = |case: &CaseSearch| format!("{} {}", record.search.suite, case.case);
    cases
        .map(|case| format!("{}: no candidate that was tried could run", name(case).trim_end()))
        .collect()
}

/// The arms of which no candidate could be built. That is a mistake in the file or the shader, not a bad choice of values.
fn unbuilt(record: &Tune) -> Vec<String> {
    let is_whole = record.search.tried == record.search.space;
    let arms = grouped(record.search.cases.iter().flat_map(|case| &case.trials), |one| one.name.as_str());
    let line = |(arm, tried): (&str, Vec<&Attempt>)| {
        let is_unbuilt = tried.iter().all(|one| one.fate == Fate::Skipped && one.digest.is_none());
        let why = tried[0]
            .message
            .as_ref()
            .filter(|_| is_unbuilt && (is_whole || tried.len() >= ENOUGH_UNBUILT))?;
        Some(format!("no combination of arm {arm} that was tried can be built; {why}"))
    };
    arms.into_iter().filter_map(line).collect()
}

/// A line for each message. With `names_backends`, it says which back end an arm failed on.
pub fn problems(problems: &[Problem], names_backends: bool) -> Vec<String> {
    let backend = |problem: &Problem| problem.identity.as_ref()?.backend.filter(|_| names_backends);
    let groups = grouped(problems, |&problem| (problem.message.as_str(), backend(problem)));
    let line = |((message, backend), group): ((&str, Option<Backend>), Vec<&Problem>)| {
        let arms: Vec<&Identity> = group.iter().filter_map(|problem| problem.identity.as_ref()).collect();
        if arms.is_empty() {
            return merged(&group).to_string();
        }
        let backend = backend.map_or(String::new(), |backend| format!(", {}", backend.adverb()));
        format!("{}{backend}: {message}", place_of(&arms))
    };
    groups.into_iter().map(line).collect()
}

/// Such as `blur in 3 cases, arm tiled and 2 others`.
fn place_of(arms: &[&Identity]) -> String {
    let cases: IndexSet<_> = arms.iter().map(|arm| (&arm.suite, arm.case.to_string())).collect();
    let names: IndexSet<_> = arms.iter().map(|arm| &arm.arm).collect();
    let suites = listed(arms.iter().map(|arm| &arm.suite));
    let place = match cases.len() {
        1 => format!("{suites} {}", cases[0].1),
        count => format!("{suites} in {count} cases"),
    };
    let others = match names.len() {
        1 => String::new(),
        count => format!(" and {}", counted(count - 1, "other")),
    };
    format!("{}, arm {}{others}", place.trim_end(), names[0])
}

/// One problem that lists the entry points, variants and targets of several with the same message.
fn merged(group: &[&Problem]) -> Problem {
    let all = |field: fn(&Problem) -> &Option<String>| {
        let names = listed(group.iter().filter_map(|&problem| field(problem).as_ref()));
        Some(names).filter(|names| !names.is_empty())
    };
    Problem {
        entry: all(|problem| &problem.entry),
        variant: all(|problem| &problem.variant),
        // A target that could not be opened is named by its message.
        target: all(|problem| &problem.target).filter(|_| !group[0].is_of_target()),
        ..group[0].clone()
    }
}

/// Files that were passed over, with each reason once.
pub fn skipped_files(skipped: &[Problem]) -> Vec<String> {
    let line = |(reason, group): (&str, Vec<&Problem>)| {
        let paths = listed(group.iter().filter_map(|problem| problem.path.as_ref()));
        let message = if paths.is_empty() { reason.into() } else { format!("{paths}: {reason}") };
        Problem { message, ..merged(&group) }.to_string()
    };
    grouped(skipped, |&problem| without_path(problem))
        .into_iter()
        .map(line)
        .collect()
}

/// A message names its file, so that it can stand alone.
fn without_path(problem: &Problem) -> &str {
    let opening = format!("{}: ", problem.path.as_deref().unwrap_or_default());
    problem.message.strip_prefix(&opening).unwrap_or(&problem.message)
}

/// Warnings as the notes of a table.
pub fn warnings(warnings: &[String]) -> impl Iterator<Item = String> {
    warnings.iter().map(|warning| format!("Warning: {warning}."))
}

/// Arms that could not run, with each reason once.
pub fn skips(skipped: &[Problem]) -> impl Iterator<Item = (String, &str)> {
    let groups = grouped(skipped, |&problem| problem.message.as_str()).into_iter();
    groups.map(|(why, group)| {
        let arms = group.iter().filter_map(|problem| problem.identity.as_ref());
        (listed(arms.map(|arm| &arm.arm)), why)
    })
}
