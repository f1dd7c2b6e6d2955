//! What a report says of hazards: diagnostics, and how much was checked.

use indexmap::IndexSet;

use super::grouped;
use crate::results::{Coverage, Hazard, Location, Measurement, add_new};
use crate::suites;
use crate::table::{Diagnostic, Quote, Severity, Table};
use crate::words::{counted, listed};

/// How many of an arm's hazards are quoted, and how many notes of a whole run.
const QUOTED: usize = 3;

fn diagnostic(hazard: &Hazard, severity: Severity, title: String) -> Diagnostic {
    let quote = |location: &Location| Quote {
        place: location.place.shortest(),
        line: (location.file.clone().zip(location.line).zip(location.source.clone()))
            .map(|((file, number), text)| (file, number as usize, text)),
        label: location.label.clone(),
    };
    let quotes = [&hazard.location].into_iter().chain(&hazard.other).map(quote).collect();
    Diagnostic { severity, title, quotes, help: hazard.help.clone() }
}

/// The first of the hazards that make an arm wrong.
pub fn errors(hazards: &[Hazard]) -> Vec<Diagnostic> {
    let errors = hazards.iter().filter(|hazard| !hazard.accepted).take(QUOTED);
    errors
        .map(|hazard| diagnostic(hazard, Severity::Error, hazard.message.clone()))
        .collect()
}

/// Adds to a table all that did not make these arms wrong.
pub fn add_remarks<'a>(table: &mut Table, results: impl IntoIterator<Item = &'a Measurement>) {
    let results: Vec<&Measurement> = results.into_iter().collect();
    add_diagnostics(table, &results);
    for (cause, group) in grouped(&results, |result| result.leftovers.as_ref().map(sentence)) {
        if let Some(cause) = cause {
            table.notes.push(format!(
                "Outputs and scratch were wiped before each run of {}, so that it gains nothing from an earlier one: {cause}.",
                names(group.into_iter().copied())
            ));
        }
    }
    add_coverage(table, &results);
}

fn names<'a>(results: impl IntoIterator<Item = &'a Measurement>) -> String {
    listed(results.into_iter().map(|result| &result.name))
}

fn sentence(location: &Location) -> String {
    match location.file {
        Some(_) => format!("{} at {}", location.label, location.place.shortest()),
        None => location.label.clone(),
    }
}

/// Accepted hazards, and then notes. Each is said once, however many arms and cases have it.
fn add_diagnostics(table: &mut Table, results: &[&Measurement]) {
    let mut accepted = Vec::new();
    let mut notes = Vec::new();
    for &result in results {
        accepted.extend(
            result
                .hazards
                .iter()
                .filter(|hazard| hazard.accepted)
                .map(|hazard| (result, hazard)),
        );
        // Users cannot act on the notes of a built-in suite, which would stand below every run of it.
        if suites::is_built_in(&result.suite) {
            let line = |note| format!("{} has {note}, which reaches no output.", result.name);
            add_new(&mut table.fine_print, result.hazard_notes.iter().map(line));
        } else {
            notes.extend(result.hazard_notes.iter().map(|note| (result, note)));
        }
    }
    let kinds = [
        (accepted, Severity::Warning, "accepted in", "accepted hazard"),
        (notes, Severity::Note, "in", "note"),
    ];
    for (found, severity, link, noun) in kinds {
        let alike = grouped(found, |(_, hazard)| hazard.to_string());
        for group in alike.values().take(QUOTED) {
            let hazard = group[0].1;
            let title =
                format!("{}, {link} {}", hazard.message, names(group.iter().map(|(result, _)| *result)));
            table.diagnostics.push(diagnostic(hazard, severity, title));
        }
        if alike.len() > QUOTED {
            let others = counted(alike.len() - QUOTED, &format!("more {noun}"));
            table
                .notes
                .push(format!("{others}, which --json gives: {}.", listed(alike.keys().skip(QUOTED))));
        }
    }
}

fn add_coverage(table: &mut Table, results: &[&Measurement]) {
    let checked: Vec<(&Measurement, &Coverage)> = results
        .iter()
        .filter_map(|result| Some((*result, result.coverage.as_ref()?)))
        .collect();
    let unchecked = checked.iter().filter(|(result, _)| !result.is_wrong());
    let unchecked =
        unchecked.flat_map(|(result, coverage)| coverage.unchecked.iter().map(move |one| (*result, one)));
    for (label, group) in grouped(unchecked, |(_, location)| location.label.as_str()) {
        let places: IndexSet<String> = group
            .iter()
            .filter(|(_, one)| one.file.is_some())
            .map(|(_, one)| one.place.shortest())
            .collect();
        let places = if places.is_empty() { String::new() } else { format!(", at {}", listed(places)) };
        let arms = names(group.iter().map(|(result, _)| *result));
        table.notes.push(format!("Not checked for hazards in {arms}: {label}{places}."));
    }

    let share =
        |coverage: &Coverage| coverage.events as f64 / (coverage.events + coverage.dropped_events) as f64;
    let overflowed = || checked.iter().filter(|(_, coverage)| coverage.dropped_events > 0);
    if let Some(least) = overflowed().map(|(_, coverage)| share(coverage)).min_by(f64::total_cmp) {
        table.notes.push(format!(
            "The trace overflowed for {}, so races were sought in only part of the work: at worst, in the first {:.0}% of what the traced workgroups did. A smaller case or --sanitize checks more.",
            names(overflowed().map(|(result, _)| *result)),
            (100.0 * least).floor(),
        ));
    }
    let in_parts = names(
        checked
            .iter()
            .filter(|(_, coverage)| coverage.in_parts)
            .map(|(result, _)| *result),
    );
    if !in_parts.is_empty() {
        table.notes.push(format!(
            "{in_parts}: traced in parts, so distant workgroups were not compared with each other."
        ));
    }
    let traced: u64 = checked.iter().map(|(_, coverage)| coverage.traced_workgroups).sum();
    let all: u64 = checked.iter().map(|(_, coverage)| coverage.workgroups).sum();
    if traced < all {
        table.fine_print.push(format!(
            "Races were sought in {traced} of {all} workgroups, and the other hazards in all. --sanitize traces every one."
        ));
    }
}
