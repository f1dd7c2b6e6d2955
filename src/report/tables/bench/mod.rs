//! The tables of `bench` and `verify`: for each suite, one row for each arm in each case.

pub(super) mod columns;
mod first_run;
pub(super) mod remarks;
pub(super) mod targets;

use self::columns::{
    add_compiler_if_needed, add_metrics, add_phases, add_place, add_rates, add_ratio, add_spread,
    add_statistics, against_baseline_cell, start_arm_table, verdict_cell,
};
pub use self::first_run::first_run_tables;
use self::remarks::{add_conditions_and_notes, allowance_notes, failed_arms, is_timed, leader_notes};
use super::add_axes;
use crate::report::places;
use crate::report::suite_results::{SuiteResults, suites};
use crate::results::{Bench, Measurement, Part};
use crate::table::{Cell, ColumnRole, Table, Unit};

/// The columns that the CSV of a timed run keeps even if the driver gave no statistics.
const STATISTICS_COLUMNS: [&str; 4] = ["registers", "scratch B", "shared B", "occupancy"];
/// The most cases whose leaders a terminal lists without `--wide`.
const MAX_LISTED_CASES: usize = 6;

pub fn tables(record: &Bench) -> Vec<Table> {
    let mut tables = Vec::new();
    for suite in suites(record).iter().filter(|suite| !suite.entries.is_empty()) {
        tables.push(results_table(record, suite));
        for table in [targets::table(record, suite), steps_table(suite)] {
            if !table.rows.is_empty() {
                tables.push(table);
            }
        }
    }
    add_conditions_and_notes(record, &mut tables);
    tables
}

/// Every result in one table, with every axis as a column.
pub fn csv_table(record: &Bench) -> Table {
    let suites = suites(record);
    let entries: Vec<_> = suites.iter().flat_map(|suite| &suite.entries).collect();
    let mut table = Table::over("", &entries);
    table.column(ColumnRole::Key, "suite", |entry| &entry.result.suite);
    add_axes(&mut table, |entry| &entry.result.case);
    table.column(ColumnRole::Name, "arm", |entry| &entry.result.arm);
    table.column(ColumnRole::Key, "compiler", |entry| &entry.result.compiler);
    table.column(ColumnRole::Key, "on", |entry| entry.result.on.clone().unwrap_or_default());
    table.column(ColumnRole::Answer, "output", |entry| verdict_cell(entry));
    table.column(ColumnRole::Extra, "checked against", |entry| {
        entry.result.checked_against.clone().unwrap_or_default()
    });
    table.measure(ColumnRole::Answer, "p10 µs", Unit::Microseconds, |entry| entry.result.time.p10_us);
    add_spread(&mut table);
    add_phases(&mut table);
    add_ratio(&mut table);
    table.column(ColumnRole::Answer, "against baseline", |entry| against_baseline_cell(entry));
    places::add_comparison(&mut table);
    add_rates(&mut table, record);
    add_statistics(&mut table, record);
    add_metrics(&mut table);
    add_axes(&mut table, |entry| &entry.result.params);

    let mut table = table.finish();
    table.drop_empty_columns(if is_timed(record) { &STATISTICS_COLUMNS } else { &[] });
    table
}

/// The main table of a suite.
fn results_table(record: &Bench, suite: &SuiteResults) -> Table {
    let entries: Vec<_> = suite.entries.iter().collect();
    let mut table = start_arm_table(suite.name, &entries);
    places::add_comparison(&mut table);
    add_axes(&mut table, |entry| &entry.result.params);
    let has_compiler = add_compiler_if_needed(&mut table);
    add_axes(&mut table, |entry| &entry.result.case);
    add_phases(&mut table);
    add_rates(&mut table, record);
    add_statistics(&mut table, record);
    add_spread(&mut table);
    add_ratio(&mut table);
    add_metrics(&mut table);
    if !has_compiler {
        table.column(ColumnRole::Extra, "compiler", |entry| &entry.result.compiler);
    }
    table.group(|a, b| a.result.case == b.result.case);

    let mut table = table.finish();
    table.failures = failed_arms(suite);
    let leaders = leader_notes(suite);
    if leaders.len() > MAX_LISTED_CASES {
        table.fine_print.extend(leaders);
    } else {
        table.notes.extend(leaders);
    }
    table.fine_print.extend(allowance_notes(suite));
    table
}

/// One dispatch of one arm.
struct StepRow<'a> {
    arm: &'a Measurement,
    /// The dispatch's place in the arm, from 1.
    number: u64,
    step: &'a Part,
}

/// The time of each dispatch. The table has no rows unless `--steps` was given.
fn steps_table(suite: &SuiteResults) -> Table {
    let mut rows = Vec::new();
    for entry in &suite.entries {
        let arm = entry.result;
        rows.extend((1..).zip(&arm.steps).map(|(number, step)| StepRow { arm, number, step }));
    }

    let mut table = Table::over(format!("{}, each dispatch", suite.name), &rows);
    table.column(ColumnRole::Name, "arm", |row| &row.arm.name);
    add_place(&mut table, |row| row.arm);
    table.column(ColumnRole::Answer, ">pass", |row| Cell::count(Some(row.number)));
    table.column(ColumnRole::Answer, "dispatch", |row| &row.step.name);
    table.measure(ColumnRole::Answer, "p10 µs", Unit::Microseconds, |row| row.step.time.p10_us);
    add_axes(&mut table, |row| &row.arm.params);
    table.column(ColumnRole::Key, "compiler", |row| &row.arm.compiler);
    add_axes(&mut table, |row| &row.arm.case);
    table.measure(ColumnRole::Detail, "p50", Unit::Microseconds, |row| row.step.time.p50_us);
    table.measure(ColumnRole::Detail, "p90", Unit::Microseconds, |row| row.step.time.p90_us);
    table.group(|a, b| a.arm.case == b.arm.case);

    let note = "Timed in a run of its own. The timestamps between dispatches add to their sum.";
    Table { notes: vec![note.into()], ..table.finish() }
}
