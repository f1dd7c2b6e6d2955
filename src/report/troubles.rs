//! A record's errors and warnings, each said once however many arms, variants or cases share it.

use indexmap::IndexSet;

use super::grouped;
use super::races::take_apart;
use super::words::{counted, listed};
use crate::results::{Attempt, CaseSearch, Document, Fate, Omission, SkippedArm, Tune};

/// Fewer failures than this may be a search's bad luck.
const ENOUGH_UNBUILT: usize = 16;

/// What kept a command from finishing its work. Any of these makes it exit 2.
pub fn of(document: &Document) -> Vec<String> {
    let (errors, stopped) = match document {
        Document::Bench(record) | Document::Verify(record) => (arms(&record.errors), &record.stopped),
        Document::Tune(record) => {
            ([arms(&record.bench.errors), fruitless(record), unbuilt(record)].concat(), &record.bench.stopped)
        }
        Document::Stats(record) => (shaders(&record.errors), &record.stopped),
        Document::Explain(record) => (shaders(&record.errors), &record.stopped),
        Document::Capture(record) => (once(&record.errors), &record.stopped),
        Document::Cross(record) => (once(&record.errors), &record.stopped),
        Document::Lowering(record) => (once(&record.errors), &record.stopped),
        Document::Calibrate(record) => (Vec::new(), &record.stopped),
        Document::Tightness(record) => (Vec::new(), &record.stopped),
        Document::Peer(_) => (Vec::new(), &None),
    };
    let stopped = stopped.iter().map(|reason| format!("{reason}\nWhat finished before it is kept."));
    errors.into_iter().chain(stopped).collect()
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
    cases.map(|case| format!("{}: no candidate that was tried could run", name(case).trim_end())).collect()
}

/// The arms of which no candidate could be built. That is a mistake in the file or the shader, not a bad choice of values.
fn unbuilt(record: &Tune) -> Vec<String> {
    let is_whole = record.search.tried == record.search.space;
    let arms =
        grouped(record.search.cases.iter().flat_map(|case| &case.trials), |one| take_apart(&one.arm).0);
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

fn arms(errors: &[SkippedArm]) -> Vec<String> {
    let line = |(message, group): (&str, Vec<&SkippedArm>)| {
        let cases: IndexSet<_> = group.iter().map(|error| (&error.suite, error.case.to_string())).collect();
        let arms: IndexSet<_> = group.iter().map(|error| &error.arm).collect();
        let suites = listed(group.iter().map(|error| &error.suite));
        let place = match cases.len() {
            1 => format!("{suites} {}", cases[0].1),
            count => format!("{suites} in {count} cases"),
        };
        format!("{}, arm {}{}: {message}", place.trim_end(), arms[0], others(arms.len()))
    };
    grouped(errors, |&error| error.message.as_str()).into_iter().map(line).collect()
}

/// Shaders that have no row.
pub fn shaders(omissions: &[Omission]) -> Vec<String> {
    let line = |group: Vec<&Omission>| {
        let merged = |field: fn(&Omission) -> &Option<String>| {
            Some(listed(group.iter().filter_map(|&omission| field(omission).as_ref())))
                .filter(|names| !names.is_empty())
        };
        // A target that could not be opened is named by its message.
        let target = merged(|each| &each.target).filter(|_| group[0].target.as_ref() != Some(&group[0].path));
        let (entry, variant) = (merged(|each| &each.entry), merged(|each| &each.variant));
        Omission { entry, variant, target, ..group[0].clone() }.to_string()
    };
    grouped(omissions, |&omission| &omission.message).into_values().map(line).collect()
}

/// Messages of the form `place: what`, with each `what` once.
pub fn once(messages: &[String]) -> Vec<String> {
    let groups =
        grouped(messages, |&message| message.split_once(": ").map_or(message.as_str(), |(_, what)| what));
    let line = |(what, group): (&str, Vec<&String>)| {
        let places = listed(group.iter().filter_map(|message| Some(message.split_once(": ")?.0)));
        if places.is_empty() { what.into() } else { format!("{places}: {what}") }
    };
    groups.into_iter().map(line).collect()
}

/// Warnings as the notes of a table.
pub fn warnings(warnings: &[String]) -> impl Iterator<Item = String> {
    once(warnings).into_iter().map(|warning| format!("Warning: {warning}."))
}

/// Arms that could not run, with each reason once.
pub fn skips(skipped: &[SkippedArm]) -> impl Iterator<Item = (String, &str)> {
    let groups = grouped(skipped, |&skipped| skipped.message.as_str()).into_iter();
    groups.map(|(why, group)| (listed(group.iter().map(|skipped| &skipped.arm)), why))
}

fn others(count: usize) -> String {
    if count > 1 { format!(" and {}", counted(count - 1, "other")) } else { String::new() }
}
