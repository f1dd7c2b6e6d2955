//! Presents the hazards that were found inside kernels, such as races, and says how much of each arm was checked.

use super::grouped;
use crate::results::{Coverage, Hazard, Location, Measurement, add_new};
use crate::suites;
use crate::table::{Diagnostic, FailedArm, Quote, QuotedLine, Severity, Table};
use crate::words::{counted, listed};

/// How many diagnostics of one kind are shown: errors for each arm, and warnings or notes for a whole run.
const MAX_DIAGNOSTICS: usize = 3;

/// An arm's failure, with diagnostics for the first few of the hazards that make it wrong. If there are more, a line
/// after `text` says where to find them. `command` reproduces the failure.
pub fn failed_arm(arm: &str, text: String, hazards: &[Hazard], command: Option<String>) -> FailedArm {
    let errors: Vec<&Hazard> = hazards.iter().filter(|hazard| !hazard.accepted).collect();
    let count = errors.len();
    let diagnostics_lead = (count > MAX_DIAGNOSTICS).then(|| {
        format!("The first {MAX_DIAGNOSTICS} of its {count} hazards follow; --json gives them all.")
    });
    let diagnostics = errors
        .into_iter()
        .take(MAX_DIAGNOSTICS)
        .map(|hazard| diagnostic(hazard, Severity::Error, hazard.message.clone()))
        .collect();
    let link = (count > 0).then(|| link_name(arm));
    FailedArm { text, diagnostics, diagnostics_lead, link, command }
}

/// The name by which a page links to the view of source that has an arm's hazards.
pub fn link_name(arm: &str) -> String {
    format!("hazards of {arm}")
}

/// Adds to a table the findings that make no arm wrong: accepted hazards, notes, reads of what an earlier run left,
/// and what was not checked.
pub fn add_remarks<'a>(table: &mut Table, results: impl IntoIterator<Item = &'a Measurement>) {
    let results: Vec<&Measurement> = results.into_iter().collect();
    add_accepted_hazards_and_notes(table, &results);
    add_leftovers(table, &results);

    let checked: Vec<(&Measurement, &Coverage)> = results
        .iter()
        .filter_map(|&result| Some((result, result.coverage.as_ref()?)))
        .collect();
    add_unchecked_parts(table, &checked);
    add_trace_coverage(table, &checked);
}

fn diagnostic(hazard: &Hazard, severity: Severity, title: String) -> Diagnostic {
    let quotes = hazard.locations().map(quote).collect();
    Diagnostic { severity, title, quotes, help: hazard.help.clone() }
}

fn quote(location: &Location) -> Quote {
    Quote { place: location.place.shortest(), line: quoted_line(location), label: location.label.clone() }
}

fn quoted_line(location: &Location) -> Option<QuotedLine> {
    Some(QuotedLine {
        file: location.file.clone()?,
        number: location.line? as usize,
        text: location.source.clone()?,
    })
}

/// Lists the arms of some pairs of an arm and a finding.
fn arm_names<'a, T: 'a>(findings: impl IntoIterator<Item = &'a (&'a Measurement, T)>) -> String {
    listed(findings.into_iter().map(|(result, _)| &result.name))
}

fn add_accepted_hazards_and_notes(table: &mut Table, results: &[&Measurement]) {
    let mut accepted = Vec::new();
    let mut notes = Vec::new();
    for &result in results {
        for hazard in result.hazards.iter().filter(|hazard| hazard.accepted) {
            accepted.push((result, hazard));
        }
        if suites::is_built_in(&result.suite) {
            // Users cannot act on the notes of a built-in suite, which would stand below every run of it.
            let line = |note| format!("{} has {note}, which reaches no output.", result.name);
            add_new(&mut table.fine_print, result.hazard_notes.iter().map(line));
        } else {
            notes.extend(result.hazard_notes.iter().map(|note| (result, note)));
        }
    }
    add_diagnostics(table, accepted, Severity::Warning);
    add_diagnostics(table, notes, Severity::Note);
}

/// Adds accepted hazards as warnings, or notes as notes. Each is shown once, however many arms and cases have it.
fn add_diagnostics(table: &mut Table, findings: Vec<(&Measurement, &Hazard)>, severity: Severity) {
    let (preposition, noun) = match severity {
        Severity::Note => ("in", "more note"),
        _ => ("accepted in", "more accepted hazard"),
    };

    let by_description = grouped(findings, |(_, hazard)| hazard.to_string());
    for group in by_description.values().take(MAX_DIAGNOSTICS) {
        let (_, hazard) = group[0];
        let title = format!("{}, {preposition} {}", hazard.message, arm_names(group));
        table.diagnostics.push(diagnostic(hazard, severity, title));
    }
    if by_description.len() > MAX_DIAGNOSTICS {
        let count = counted(by_description.len() - MAX_DIAGNOSTICS, noun);
        let descriptions = listed(by_description.keys().skip(MAX_DIAGNOSTICS));
        table.notes.push(format!("{count}, which --json gives: {descriptions}."));
    }
}

/// Notes the arms that read what an earlier run left, and whose buffers were therefore wiped between samples.
fn add_leftovers(table: &mut Table, results: &[&Measurement]) {
    let describe = |location: &Location| match location.file {
        Some(_) => format!("{} at {}", location.label, location.place.shortest()),
        None => location.label.clone(),
    };
    let reads = results.iter().filter_map(|&result| Some((result, result.leftovers.as_ref()?)));
    for (cause, group) in grouped(reads, |(_, location)| describe(location)) {
        let arms = arm_names(&group);
        table.notes.push(format!(
            "Outputs and scratch were wiped before each run of {arms}, so that it gains nothing from an earlier one: {cause}."
        ));
    }
}

/// Notes what could not be checked in the arms that are not wrong, once for each reason.
fn add_unchecked_parts(table: &mut Table, checked: &[(&Measurement, &Coverage)]) {
    let mut parts: Vec<(&Measurement, &Location)> = Vec::new();
    for &(result, coverage) in checked.iter().filter(|(result, _)| !result.is_wrong()) {
        parts.extend(coverage.unchecked.iter().map(|location| (result, location)));
    }

    for (reason, group) in grouped(parts, |&(_, location)| location.label.as_str()) {
        let in_files = group.iter().filter(|(_, location)| location.file.is_some());
        let places = listed(in_files.map(|(_, location)| location.place.shortest()));
        let places = if places.is_empty() { places } else { format!(", at {places}") };
        table
            .notes
            .push(format!("Not checked for hazards in {}: {reason}{places}.", arm_names(&group)));
    }
}

/// Notes where the search for races saw less than everything.
fn add_trace_coverage(table: &mut Table, checked: &[(&Measurement, &Coverage)]) {
    let overflowed: Vec<_> = checked.iter().filter(|(_, coverage)| coverage.dropped_events > 0).collect();
    let recorded_shares = overflowed
        .iter()
        .map(|(_, coverage)| coverage.events as f64 / (coverage.events + coverage.dropped_events) as f64);
    if let Some(least_share) = recorded_shares.min_by(f64::total_cmp) {
        let arms = arm_names(overflowed);
        let percent = (100.0 * least_share).floor();
        table.notes.push(format!(
            "The trace overflowed for {arms}, so races were sought in only part of the work: at worst, in the first \
             {percent:.0}% of what the traced workgroups did. A smaller case or --sanitize checks more."
        ));
    }

    let traced_in_parts = arm_names(checked.iter().filter(|(_, coverage)| coverage.in_parts));
    if !traced_in_parts.is_empty() {
        table.notes.push(format!(
            "{traced_in_parts}: traced in parts, so distant workgroups were not compared with each other."
        ));
    }

    let traced: u64 = checked.iter().map(|(_, coverage)| coverage.traced_workgroups).sum();
    let total: u64 = checked.iter().map(|(_, coverage)| coverage.workgroups).sum();
    if traced < total {
        table.fine_print.push(format!(
            "Races were sought in {traced} of {total} workgroups, and the other hazards in all. --sanitize traces every one."
        ));
    }
}
