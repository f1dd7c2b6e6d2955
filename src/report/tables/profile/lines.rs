//! The model's figures by source line, and its findings.

use super::add_arm_columns;
use crate::report::profiles::{ProfiledArm, profiled};
use crate::report::suite_results::{SuiteResults, suites};
use crate::report::tables::add_axes;
use crate::report::{distinct, grouped};
use crate::results::{Bench, CostFinding, LineCost};
use crate::table::diagnostic::{printable_source, truncate};
use crate::table::{Cell, ColumnRole, Diagnostic, Quote, QuotedLine, Severity, Table, TableBuilder, Weight};
use crate::words::{amount, counted, listed, span, whole_or_factor};

/// The table has up to this many lines of each arm.
const LINES_PER_ARM: usize = 5;
/// It leaves out a line whose share of the arm's cost is below this.
const LEAST_SHARE: f64 = 0.02;
/// A terminal shows a longer table only with `--wide`.
const MAX_PRINTED_ROWS: usize = 24;
/// How many findings are shown with their source.
const MAX_DIAGNOSTICS: usize = 5;
/// How much of a line's text the table shows.
const SOURCE_LENGTH: usize = 60;

/// One line of one arm.
struct LineRow<'a> {
    arm: ProfiledArm<'a>,
    line: &'a LineCost,
}

/// The costliest lines of each arm of a suite.
pub fn table(record: &Bench, suite: &SuiteResults) -> Table {
    let mut rows = Vec::new();
    for arm in profiled(&suite.entries) {
        let costly = arm.costliest_lines().into_iter().filter(|line| line.share >= LEAST_SHARE);
        rows.extend(costly.take(LINES_PER_ARM).map(|line| LineRow { arm, line }));
    }

    let lanes = record.conditions.lanes.unwrap_or_default();
    let title = format!("{}, the costliest lines in a model of {lanes} lanes", suite.name);
    let mut table = Table::over(title, &rows);
    add_arm_columns(&mut table, |row| row.arm);
    table.column(ColumnRole::Answer, "line", |row| row.line.shortest());
    table.column(ColumnRole::Answer, ">cost", |row| Cell::percent(Some(row.line.share)));
    add_figures(&mut table);
    table.column(ColumnRole::Extra, "source", |row| {
        let text = row.arm.source_line(record, row.line).unwrap_or_default();
        truncate(printable_source(text).trim_start(), SOURCE_LENGTH)
    });
    table.group(|a, b| std::ptr::eq(a.arm.entry, b.arm.entry));

    let weight = if rows.len() > MAX_PRINTED_ROWS { Weight::Reference } else { Weight::Usual };
    Table { weight, ..table.finish() }
}

/// Every line of every arm in one table.
pub fn csv_table(record: &Bench) -> Table {
    let suites = suites(record);
    let mut rows = Vec::new();
    for arm in suites.iter().flat_map(|suite| profiled(&suite.entries)) {
        rows.extend(arm.profile.lines.iter().map(|line| LineRow { arm, line }));
    }

    let mut table = Table::over("", &rows);
    table.column(ColumnRole::Key, "suite", |row| &row.arm.entry.result.suite);
    add_axes(&mut table, |row| &row.arm.entry.result.case);
    table.column(ColumnRole::Name, "arm", |row| &row.arm.entry.result.arm);
    table.column(ColumnRole::Key, "compiler", |row| &row.arm.entry.result.compiler);
    table.column(ColumnRole::Key, "file", |row| row.line.file.clone().unwrap_or_default());
    table.column(ColumnRole::Key, ">line", |row| Cell::count(row.line.line));
    table.column(ColumnRole::Key, "function", |row| row.line.function.clone().unwrap_or_default());
    table.column(ColumnRole::Answer, ">cost", |row| Cell::percent(Some(row.line.share)));
    add_figures(&mut table);
    table.finish()
}

fn add_figures<'a>(table: &mut TableBuilder<'a, LineRow<'a>>) {
    let count = |count: Option<u64>| Cell::number(count.map(|count| count as f64), amount);
    table.column(ColumnRole::Answer, ">executions", |row| count(Some(row.line.executions)));
    table.column(ColumnRole::Answer, ">active lanes", |row| Cell::percent(row.line.active_lanes));
    table.column(ColumnRole::Answer, ">sectors", |row| count(row.line.sectors));
    table.column(ColumnRole::Answer, ">ideal sectors", |row| count(row.line.ideal_sectors));
    table.column(ColumnRole::Answer, ">bank ways", |row| Cell::number(row.line.bank_ways, whole_or_factor));
    table.column(ColumnRole::Answer, ">atomic lanes", |row| {
        Cell::number(row.line.atomic_lanes, whole_or_factor)
    });
    table.column(ColumnRole::Answer, ">atomic threads", |row| Cell::number(row.line.atomic_threads, amount));
}

/// A table with no rows, whose diagnostics are a suite's findings, if it has any. A finding that several arms or cases
/// share is shown once, with the figures of the one that it costs most.
pub fn findings_table(record: &Bench, suite: &SuiteResults) -> Option<Table> {
    let mut found: Vec<(ProfiledArm, &CostFinding)> = Vec::new();
    for arm in profiled(&suite.entries) {
        found.extend(arm.profile.findings.iter().map(|finding| (arm, finding)));
    }
    found.sort_by(|(_, a), (_, b)| b.share.total_cmp(&a.share));
    let is_one_case = suite.cases().count() == 1;
    let alike = grouped(found, |&(_, finding)| {
        (finding.kind, &finding.place, is_one_case.then_some(&finding.message))
    });
    if alike.is_empty() {
        return None;
    }

    let mut table = Table { weight: Weight::Main, ..Table::default() };
    table.diagnostics = alike
        .values()
        .take(MAX_DIAGNOSTICS)
        .map(|group| diagnostic(record, group))
        .collect();
    if alike.len() > MAX_DIAGNOSTICS {
        let others = alike.keys().skip(MAX_DIAGNOSTICS);
        let names = listed(others.map(|(kind, place, _)| format!("{kind} at {}", place.shortest())));
        let count = counted(alike.len() - MAX_DIAGNOSTICS, "more finding");
        table
            .notes
            .push(format!("{count}, which -o FILE.html and --json give: {names}."));
    }
    Some(table)
}

/// One finding in the arms that have it, of which the first pays most.
fn diagnostic(record: &Bench, group: &[(ProfiledArm, &CostFinding)]) -> Diagnostic {
    let (arm, finding) = group[0];
    let arms = listed(distinct(group.iter().map(|(arm, _)| arm.entry.label())));
    let percents =
        span(group.iter().map(|(_, finding)| 100.0 * finding.share), |percent| format!("{percent:.0}"));
    let quoted_line = || {
        Some(QuotedLine {
            file: finding.file.clone()?,
            number: finding.line? as usize,
            text: arm.source_line(record, finding)?.into(),
        })
    };
    let label = format!("{percents}% of the modelled cost");
    Diagnostic {
        severity: Severity::Warning,
        title: format!("{}, in {arms}", finding.message),
        quotes: vec![Quote { place: finding.shortest(), line: quoted_line(), label }],
        help: finding.help.clone(),
    }
}
