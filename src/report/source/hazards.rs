//! The source of each arm that has hazards, with every hazard at its lines.

use std::collections::BTreeMap;

use super::annotated::{AnnotatedSource, FindingPlace, SourceFinding, file_lines, sentence};
use crate::report::hazards::link_name;
use crate::report::{distinct, grouped};
use crate::results::{Bench, Cross, Hazard, Location, Measurement, Tune};
use crate::suites;
use crate::table::Severity;
use crate::words::{counted, listed};

/// The hazards of one run of an arm: one combination of its parameters, in one case.
struct RunHazards<'a> {
    /// The arm without its parameters.
    name: &'a str,
    /// The arm with its parameters.
    arm: &'a str,
    hazards: &'a [Hazard],
    notes: &'a [Hazard],
}

/// One hazard or note, and an arm in which it was found.
struct FoundHazard<'a> {
    hazard: &'a Hazard,
    severity: Severity,
    arm: &'a str,
}

pub fn of_bench(record: &Bench) -> Vec<AnnotatedSource<'_>> {
    sources(record.results.iter().map(RunHazards::of), &record.sources)
}

pub fn of_cross(record: &Cross) -> Vec<AnnotatedSource<'_>> {
    sources(record.results.iter().map(|result| RunHazards::of(&result.native)), &record.sources)
}

pub fn of_tune(record: &Tune) -> Vec<AnnotatedSource<'_>> {
    let mut runs: Vec<_> = record.bench.results.iter().map(RunHazards::of).collect();
    for attempt in record.search.cases.iter().flat_map(|case| &case.trials) {
        runs.push(RunHazards {
            name: &attempt.name,
            arm: &attempt.arm,
            hazards: &attempt.hazards,
            notes: &[],
        });
    }
    sources(runs, &record.bench.sources)
}

impl<'a> RunHazards<'a> {
    fn of(result: &'a Measurement) -> Self {
        // Users cannot act on the notes of a built-in suite.
        let notes = if suites::is_built_in(&result.suite) { &[][..] } else { &result.hazard_notes };
        Self { name: &result.name, arm: &result.arm, hazards: &result.hazards, notes }
    }

    /// The name and the key of each file that has one of the hazards.
    fn files(&self) -> BTreeMap<&'a String, &'a String> {
        self.hazards.iter().flat_map(|hazard| &hazard.files).collect()
    }

    fn found(&self) -> Vec<FoundHazard<'a>> {
        let mut found = Vec::new();
        for hazard in self.hazards {
            let severity = if hazard.accepted { Severity::Warning } else { Severity::Error };
            found.push(FoundHazard { hazard, severity, arm: self.arm });
        }
        for hazard in self.notes {
            found.push(FoundHazard { hazard, severity: Severity::Note, arm: self.arm });
        }
        found
    }
}

/// One source for each arm, over all its parameters and cases, unless they differ in the text of their files. The
/// wrong arms come first.
fn sources<'a>(
    runs: impl IntoIterator<Item = RunHazards<'a>>,
    texts: &'a BTreeMap<String, String>,
) -> Vec<AnnotatedSource<'a>> {
    let runs = runs.into_iter().filter(|run| !run.hazards.is_empty() || !run.notes.is_empty());
    let mut sources = Vec::new();
    for ((name, files), runs) in grouped(runs, |run| (run.name, run.files())) {
        let mut found: Vec<FoundHazard> = runs.iter().flat_map(RunHazards::found).collect();
        found.sort_by_key(|found| found.severity);
        let by_description = grouped(found, |found| (found.severity, found.hazard.to_string()));

        let findings: Vec<_> = by_description.values().map(|group| finding(group, name)).collect();
        let noun = if findings[0].severity == Severity::Note { "Notes on" } else { "Hazards in" };
        let mut summary = by_description[0][0].hazard.to_string();
        if findings.len() > 1 {
            summary += &format!(", and {}", counted(findings.len() - 1, "other"));
        }
        sources.push(AnnotatedSource {
            title: format!("{noun} {name}"),
            link_names: runs.iter().map(|run| link_name(run.arm)).collect(),
            summary,
            needs_attention: true,
            findings,
            files: file_lines(files, texts),
            ..AnnotatedSource::default()
        });
    }
    sources.sort_by_key(|source| source.findings[0].severity);
    sources
}

/// One finding for a hazard that was found in one or more runs of the arm with this `name`.
fn finding<'a>(group: &[FoundHazard<'a>], name: &str) -> SourceFinding<'a> {
    let FoundHazard { hazard, severity, .. } = group[0];
    let level = match severity {
        Severity::Error => "Error",
        Severity::Warning => "Accepted",
        Severity::Note => "Note",
    };
    let mut title = format!("{level}: {}", hazard.message);
    let arms = distinct(group.iter().map(|found| found.arm));
    if arms.iter().any(|&arm| arm != name) {
        title += &format!(", in {}", listed(arms));
    }

    let mut places = vec![finding_place(&hazard.location, hazard.other.as_ref())];
    if let Some(other) = &hazard.other {
        places.push(finding_place(other, Some(&hazard.location)));
    }
    SourceFinding { severity, title, places, help: sentence(&hazard.help) }
}

fn finding_place<'a>(location: &'a Location, other: Option<&Location>) -> FindingPlace<'a> {
    FindingPlace {
        place: location.place.clone(),
        label: location.label.clone(),
        remark: location.label.clone(),
        related: other.map(|other| other.place.clone()),
        link_name: None,
        text: location.source.as_deref(),
    }
}
