//! The source of each arm of `profile`, with the model's figures beside the lines and its findings on them.

use std::collections::HashSet;

use super::annotated::{AnnotatedSource, FindingPlace, LineFigures, SourceFinding, file_lines, sentence};
use crate::report::profiles::{ProfiledArm, cases_slowest_first, line_link_name, link_name};
use crate::report::suite_results::{ArmEntry, SuiteResults, suites};
use crate::report::tables::at_case;
use crate::report::tables::profile::{figures_table, listed_lines};
use crate::results::{ArmProfile, Bench, CostFinding};
use crate::table::{Severity, percent};
use crate::words::counted;

/// What the columns mean. A view says this of the columns that it has.
const COLUMN_MEANINGS: [(&str, &str); 7] = [
    ("cost", "Cost is the line's share of the arm's modelled cost."),
    ("executions", "Executions are counted by thread."),
    ("active lanes", "Active lanes is the share of a subgroup that runs the line together."),
    (
        "sectors",
        "Sectors are the 32-byte pieces of buffers that it touches, and the ideal is the fewest that would do.",
    ),
    ("bank ways", "Bank ways above 1 are a conflict in workgroup memory."),
    ("atomic lanes", "Atomic lanes are the lanes of a subgroup that meet on one word."),
    ("atomic threads", "Atomic threads are those of the whole dispatch that do."),
];

/// One arm in one case. Unlike a [`ProfiledArm`], it lends the record's text for longer than its entry lives.
#[derive(Clone, Copy)]
struct ArmCase<'entry, 'a> {
    entry: &'entry ArmEntry<'a>,
    profile: &'a ArmProfile,
}

/// The sources of a profile. The arm whose first finding costs it most comes first.
pub fn sources(record: &Bench) -> Vec<AnnotatedSource<'_>> {
    let suites = suites(record);
    let mut shown = Vec::new();
    for suite in &suites {
        shown.extend(shown_cases(suite).into_iter().map(|arm| (suite, arm)));
    }
    let waste = |arm: &ArmCase| arm.profile.findings.first().map_or(0.0, |finding| finding.share);
    shown.sort_by(|(_, a), (_, b)| waste(b).total_cmp(&waste(a)));

    let mut sources = Vec::new();
    for (suite, arm) in shown {
        let mut title = format!("Modelled costs of {}", arm.entry.label());
        if suites.len() > 1 {
            title += &format!(" in {}", suite.name);
        }
        title += &at_case(suite.case_label(&arm.entry.result.case));
        sources.push(source(record, arm, title));
    }
    sources
}

/// Each arm in the suite's slowest case, and in any other case in which it has a finding that the slower cases lack. A
/// view of every case would repeat the same source dozens of times.
fn shown_cases<'entry, 'a>(suite: &'entry SuiteResults<'a>) -> Vec<ArmCase<'entry, 'a>> {
    let mut shown = Vec::new();
    let mut shown_arms = HashSet::new();
    let mut shown_findings = HashSet::new();
    for entry in cases_slowest_first(suite).into_iter().flatten() {
        let Some(profile) = entry.result.profile.as_ref().filter(|profile| !profile.lines.is_empty()) else {
            continue;
        };
        let mut is_new = shown_arms.insert(entry.label());
        for finding in &profile.findings {
            is_new |= shown_findings.insert((entry.label(), finding.kind, &finding.place));
        }
        if is_new {
            shown.push(ArmCase { entry, profile });
        }
    }
    shown
}

fn source<'a>(record: &'a Bench, arm: ArmCase<'_, 'a>, title: String) -> AnnotatedSource<'a> {
    let ArmCase { entry, profile } = arm;
    let table = figures_table(ProfiledArm { entry, profile });
    let columns: Vec<String> = table.columns.into_iter().map(|column| column.name).collect();

    let highest_share = profile.lines.iter().map(|line| line.share).fold(f64::MIN_POSITIVE, f64::max);
    let mut lines = Vec::new();
    for (line, cells) in profile.lines.iter().zip(table.rows) {
        lines.push(LineFigures {
            place: line.place.clone(),
            figures: cells.into_iter().map(|cell| cell.text).collect(),
            bar: line.share / highest_share,
            instructions: &[],
        });
    }

    let mut findings: Vec<_> = profile.findings.iter().map(waste_finding).collect();
    findings.extend(costliest_lines(ProfiledArm { entry, profile }));
    let meanings = COLUMN_MEANINGS
        .iter()
        .filter(|(name, _)| columns.iter().any(|column| column == name));
    let lanes = record.conditions.lanes.unwrap_or_default();
    AnnotatedSource {
        title,
        link_names: vec![link_name(entry.result)],
        summary: summary(profile),
        lead: vec![format!(
            "These figures come from a model of subgroups with {lanes} lanes. They are not measured times."
        )],
        key: meanings.map(|&(_, meaning)| meaning).collect(),
        needs_attention: !profile.findings.is_empty(),
        findings,
        columns,
        lines,
        files: file_lines(&profile.files, &record.sources),
        machine_code: None,
    }
}

/// Such as `bank conflicts at a.comp:14, and 1 other finding`.
fn summary(profile: &ArmProfile) -> String {
    let Some((first, others)) = profile.findings.split_first() else {
        return "the model finds no waste".into();
    };
    let mut summary = format!("{} at {}", first.kind, first.shortest());
    if !others.is_empty() {
        summary += &format!(", and {}", counted(others.len(), "other finding"));
    }
    summary
}

fn waste_finding(finding: &CostFinding) -> SourceFinding<'static> {
    let place = FindingPlace {
        place: finding.place.clone(),
        label: format!("wastes {} of the modelled cost", percent(finding.share)),
        remark: finding.message.clone(),
        ..FindingPlace::default()
    };
    SourceFinding {
        severity: Severity::Warning,
        title: sentence(&finding.message).trim_end_matches('.').into(),
        places: vec![place],
        help: sentence(&finding.help),
    }
}

/// The lines that the table of costliest lines has for an arm. That table links to them.
fn costliest_lines(arm: ProfiledArm) -> Option<SourceFinding<'static>> {
    let mut places = Vec::new();
    for line in listed_lines(arm) {
        places.push(FindingPlace {
            place: line.place.clone(),
            label: percent(line.share),
            link_name: Some(line_link_name(arm.entry.result, line)),
            ..FindingPlace::default()
        });
    }
    let title = "The costliest lines".into();
    (!places.is_empty()).then(|| SourceFinding {
        severity: Severity::Note,
        title,
        places,
        help: String::new(),
    })
}
