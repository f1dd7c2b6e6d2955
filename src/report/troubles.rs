//! A record's errors and warnings, each said once however many arms, variants or cases share it.

use indexmap::IndexSet;

use super::grouped;
use super::words::{counted, listed};
use crate::results::{Document, Omission, SkippedArm};

/// What kept a command from finishing its work. Any of these makes it exit 2.
pub fn of(document: &Document) -> Vec<String> {
    let (errors, stopped) = match document {
        Document::Bench(record) | Document::Verify(record) => (arms(&record.errors), &record.stopped),
        Document::Stats(record) => (shaders(&record.errors), &record.stopped),
        Document::Cross(record) => (once(&record.errors), &record.stopped),
        Document::Lowering(record) => (once(&record.errors), &record.stopped),
        Document::Calibrate(record) => (Vec::new(), &record.stopped),
        Document::Tightness(record) => (Vec::new(), &record.stopped),
        Document::Peer(_) => (Vec::new(), &None),
    };
    let stopped = stopped.iter().map(|reason| format!("{reason}\nWhat finished before it is kept."));
    errors.into_iter().chain(stopped).collect()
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
