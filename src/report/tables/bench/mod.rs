//! Tables of `bench` and `verify`: for each suite, one row for each arm in each case.

mod columns;
mod remarks;
mod targets;
mod tour;

use self::columns::{add_metrics, add_phases, against_baseline, verdict};
pub(super) use self::columns::{add_rates, add_ratio, add_spread, add_statistics, leading};
use self::remarks::{allowances, is_timed, leaders};
pub(super) use self::remarks::{failures, frame};
pub use self::tour::tour;
use super::add_axes;
use crate::report::suite_results::{SuiteResults, suites};
use crate::results::{Bench, Measurement, Part};
use crate::table::{Cell, ColumnRole, Table, Unit};

const STATISTICS: [&str; 4] = ["registers", "scratch B", "shared B", "occupancy"];
/// The most cases whose leaders a terminal lists one by one.
const LISTED_CASES: usize = 6;

pub fn tables(record: &Bench) -> Vec<Table> {
    let mut tables = Vec::new();
    for suite in suites(record).iter().filter(|suite| !suite.entries.is_empty()) {
        tables.push(results(record, suite));
        tables.extend(targets::table(record, suite));
        tables.extend(steps(suite));
    }
    frame(record, &mut tables);
    tables
}

/// Every result in one table, with every axis as a column.
pub fn flat(record: &Bench) -> Table {
    let suites = suites(record);
    let entries: Vec<_> = suites.iter().flat_map(|suite| &suite.entries).collect();
    let mut table = Table::over("", &entries);
    table.column(ColumnRole::Key, "suite", |entry| &entry.result.suite);
    add_axes(&mut table, |entry| &entry.result.case);
    table.column(ColumnRole::Name, "arm", |entry| &entry.result.arm);
    table.column(ColumnRole::Key, "compiler", |entry| &entry.result.compiler);
    table.column(ColumnRole::Answer, "output", |entry| verdict(entry));
    table.column(ColumnRole::Extra, "checked against", |entry| {
        entry.result.checked_against.clone().unwrap_or_default()
    });
    table.measure(ColumnRole::Answer, "p10 µs", Unit::Microseconds, |entry| entry.result.time.p10_us);
    add_spread(&mut table);
    add_phases(&mut table);
    add_ratio(&mut table);
    table.column(ColumnRole::Answer, "against baseline", |entry| against_baseline(entry));
    add_rates(&mut table, record);
    add_statistics(&mut table, record);
    add_metrics(&mut table);
    add_axes(&mut table, |entry| &entry.result.params);
    let mut table = table.finish();
    table.drop_empty_columns(if is_timed(record) { &STATISTICS } else { &[] });
    table
}

fn results(record: &Bench, suite: &SuiteResults) -> Table {
    let entries: Vec<_> = suite.entries.iter().collect();
    let mut table = leading(suite.name, &entries);
    add_axes(&mut table, |entry| &entry.result.params);
    let rival_compilers = entries.iter().any(|entry| entry.family != entry.result.name.as_str());
    if rival_compilers {
        table.column(ColumnRole::Key, "compiler", |entry| &entry.result.compiler);
    }
    add_axes(&mut table, |entry| &entry.result.case);
    add_phases(&mut table);
    add_rates(&mut table, record);
    add_statistics(&mut table, record);
    add_spread(&mut table);
    add_ratio(&mut table);
    add_metrics(&mut table);
    if !rival_compilers {
        table.column(ColumnRole::Extra, "compiler", |entry| &entry.result.compiler);
    }
    table.group(|a, b| a.result.case == b.result.case);
    let mut table = table.finish();
    table.failures = failures(suite);
    let leaders = leaders(suite);
    if leaders.len() > LISTED_CASES { &mut table.fine_print } else { &mut table.notes }.extend(leaders);
    table.fine_print.extend(allowances(suite));
    table
}

fn steps(suite: &SuiteResults) -> Option<Table> {
    let steps = suite.entries.iter().flat_map(|entry| {
        (1u64..)
            .zip(&entry.result.steps)
            .map(|(number, step)| (entry.result, number, step))
    });
    let steps: Vec<(&Measurement, u64, &Part)> = steps.collect();
    let mut table = Table::over(format!("{}, each dispatch", suite.name), &steps);
    table.column(ColumnRole::Name, "arm", |(result, ..)| result.name.as_str());
    table.column(ColumnRole::Answer, ">pass", |(_, number, _)| Cell::count(Some(*number)));
    table.column(ColumnRole::Answer, "dispatch", |(.., step)| &step.name);
    table.measure(ColumnRole::Answer, "p10 µs", Unit::Microseconds, |(.., step)| step.time.p10_us);
    add_axes(&mut table, |(result, ..)| &result.params);
    table.column(ColumnRole::Key, "compiler", |(result, ..)| &result.compiler);
    add_axes(&mut table, |(result, ..)| &result.case);
    table.measure(ColumnRole::Detail, "p50", Unit::Microseconds, |(.., step)| step.time.p50_us);
    table.measure(ColumnRole::Detail, "p90", Unit::Microseconds, |(.., step)| step.time.p90_us);
    table.group(|a, b| a.0.case == b.0.case);
    let mut table = table.finish();
    table
        .notes
        .push("Timed in a run of its own. The timestamps between dispatches add to their sum.".into());
    (!steps.is_empty()).then_some(table)
}
