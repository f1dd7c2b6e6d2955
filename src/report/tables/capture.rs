//! The tables of `capture`: a program's pipelines by their cost, and the dispatches that were lifted into bench files.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use super::CPU_CAVEAT;
use super::stats::{self, StatsRow, add_details, add_limits, describe_target, shader_notes};
use crate::paths::as_quoted_argument;
use crate::report::problems;
use crate::results::{Capture, Captured, Cost, Pipeline, Stats};
use crate::table::{Cell, Column, ColumnRole, Table, Unit, Weight};
use crate::words::{counted, joined, listed};

/// What a render pass has in the column of stages.
const PASS_STAGE: &str = "pass";

pub fn tables(record: &Capture) -> Vec<Table> {
    let time = |row: &Captured| row.cost.total_us.unwrap_or(0.0);
    let mut rows = stages_and_passes(record);
    rows.sort_by(|a, b| time(b).total_cmp(&time(a)));
    // Programs create many more pipelines than one run uses, so the idle ones get a table of their own.
    let any_ran = rows.iter().any(|row| row.cost.calls > 0);
    let (shown, idle): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row.cost.calls > 0 || !any_ran);

    let mut tables = Vec::new();
    if !shown.is_empty() {
        let mut table = costs_table(record, "Pipelines, costliest first", &shown);
        table.weight = Weight::Main;
        table.lead = describe_conditions(record);
        if let Some(path) = &record.variants {
            let command = format!("vkarms stats {} --target all", as_quoted_argument(path.as_ref()));
            table.snippets.push(("On other GPUs".into(), command));
        }
        tables.push(table);
    }
    if !record.lifted.is_empty() {
        tables.push(lifted_table(record));
    }
    if !idle.is_empty() {
        tables.push(Table {
            weight: Weight::Reference,
            ..costs_table(record, "Pipelines that never ran", &idle)
        });
    }

    if tables.is_empty() && !record.warnings.is_empty() {
        tables.push(Table::default());
    }
    if let Some(first) = tables.first_mut() {
        first.notes.splice(..0, notes(record));
    }
    tables
}

/// A row for each stage of each pipeline, and then a row without statistics for each render pass.
fn stages_and_passes(record: &Capture) -> Vec<Captured> {
    let mut rows = record.pipelines.clone();
    for pass in &record.passes {
        let row = Pipeline { name: pass.name.clone(), stage: PASS_STAGE.into(), ..Pipeline::default() };
        rows.push(Captured { row, cost: pass.cost, shapes: Vec::new() });
    }
    rows
}

fn costs_table(record: &Capture, title: &str, captured: &[Captured]) -> Table {
    // Only a pipeline's first stage shows its cost, so that the column adds up.
    let in_same_pipeline = |a: &Captured, b: &Captured| {
        a.row.name == b.row.name && a.row.stage != PASS_STAGE && b.row.stage != PASS_STAGE
    };
    let mut rows: Vec<(&Pipeline, Option<Cost>)> = Vec::new();
    for stages in captured.chunk_by(in_same_pipeline) {
        rows.push((&stages[0].row, Some(stages[0].cost)));
        rows.extend(stages[1..].iter().map(|stage| (&stage.row, None)));
    }
    let total_us = record.total_us();
    let share = |cost: Cost| if total_us > 0.0 { Some(cost.total_us? / total_us) } else { None };
    let mean_us =
        |cost: Cost| if cost.timed_calls > 0 { Some(cost.total_us? / cost.timed_calls as f64) } else { None };

    let mut table = Table::over(title, &rows);
    table.column(ColumnRole::Name, "pipeline", |(row, _)| &row.name);
    if rows.iter().any(|(row, _)| row.stage != "compute") {
        table.column(ColumnRole::Key, "stage", |(row, _)| &row.stage);
    }
    if record.targets.len() > 1 {
        table.column(ColumnRole::Key, "device", |(row, _)| &row.target);
    }
    table.column(ColumnRole::Answer, ">calls", |(_, cost)| Cell::count(cost.map(|cost| cost.calls)));
    table.measure(ColumnRole::Answer, "total µs", Unit::Microseconds, |(_, cost)| cost.as_ref()?.total_us);
    table.column(ColumnRole::Answer, ">share", |(_, cost)| Cell::percent(cost.and_then(share)));
    add_limits(&mut table);
    table.measure(ColumnRole::Detail, "each µs", Unit::Microseconds, |(_, cost)| cost.and_then(mean_us));
    add_details(&mut table, ColumnRole::Answer);
    table.column(ColumnRole::Extra, "entry", |(row, _)| &row.entry);
    table.column(ColumnRole::Extra, "executable", |(row, _)| row.executable.clone().unwrap_or_default());

    let named_rows: Vec<StatsRow> = rows.iter().map(|&(row, _)| (row, row.name.clone())).collect();
    Table { notes: shader_notes(&named_rows), ..table.finish() }
}

/// Names the devices, and says how the times were taken.
fn describe_conditions(record: &Capture) -> Vec<String> {
    let mut lines: Vec<_> = record.targets.iter().map(describe_target).collect();
    if record.total_us() > 0.0 {
        lines.push(
            "Each dispatch and render pass was timed alone, which removes their overlap: the program's own GPU time \
             can be less than the sum."
                .into(),
        );
        if record.targets.iter().any(|target| target.device.is_cpu()) {
            lines.push(CPU_CAVEAT.into());
        }
    }
    lines
}

/// Accounts for the calls that have no time of their own, and gives the warnings.
fn notes(record: &Capture) -> Vec<String> {
    let mut notes = Vec::new();
    for pass in record.passes.iter().filter(|pass| !pass.pipelines.is_empty()) {
        notes.push(format!("{} holds the time of its draws with {}.", pass.name, listed(&pass.pipelines)));
    }

    let timed_in_passes: HashSet<&String> = record.passes.iter().flat_map(|pass| &pass.pipelines).collect();
    let mut untimed_calls = 0;
    let mut names = Vec::new();
    for Captured { row, cost, .. } in record.whole_pipelines() {
        if cost.timed_calls < cost.calls && !timed_in_passes.contains(&row.name) {
            untimed_calls += (cost.calls - cost.timed_calls) as usize;
            names.push(&row.name);
        }
    }
    if !names.is_empty() {
        notes.push(format!("No time came back for {} of {}.", counted(untimed_calls, "call"), listed(names)));
    }

    notes.extend(super::unnamed::note(record));
    notes.extend(problems::warnings(&record.warnings));
    notes
}

/// Lists the bench files that were written, with notes on the dispatches that could not be lifted or need care.
fn lifted_table(record: &Capture) -> Table {
    let written: Vec<_> = record.lifted.iter().filter(|dispatch| dispatch.path.is_some()).collect();
    let mut table = Table::over("Lifted dispatches", &written);
    table.column(ColumnRole::Name, "pipeline", |dispatch| &dispatch.name);
    table.column(ColumnRole::Answer, ">call", |dispatch| Cell::count(Some(dispatch.call)));
    table.column(ColumnRole::Answer, "bench file", |dispatch| dispatch.path.clone().unwrap_or_default());
    let mut table = table.finish();

    let mut names_by_remark: IndexMap<String, IndexSet<&str>> = IndexMap::new();
    for dispatch in &record.lifted {
        let mut add_remark =
            |remark: String| names_by_remark.entry(remark).or_default().insert(&dispatch.name);
        if let Some(reason) = &dispatch.reason {
            add_remark(format!("not lifted, since {reason}"));
        }
        for notice in &dispatch.notices {
            add_remark(notice.clone());
        }
    }
    // These lists are never cut short, since the user has to know every dispatch that is affected.
    for (remark, names) in names_by_remark {
        table.notes.push(format!("{}: {remark}.", joined(names, ", ")));
    }

    if let Some(first) = written.first()
        && let Some(command) = &first.command
    {
        table.snippets.push((format!("To time {}", first.name), command.clone()));
    }
    table
}

/// The same table as for `stats`, with each row's cost after its name.
pub fn csv_table(record: &Capture) -> Table {
    let rows = stages_and_passes(record).into_iter();
    let (pipelines, costs): (Vec<Pipeline>, Vec<Cost>) =
        rows.map(|captured| (captured.row, captured.cost)).unzip();
    let mut table = stats::csv_table(&Stats { pipelines, ..Stats::default() });

    let cost_columns =
        [">calls", ">timed_calls", ">total_us"].map(|name| Column::new(ColumnRole::Answer, name));
    table.columns.splice(1..1, cost_columns);
    for (row, cost) in table.rows.iter_mut().zip(costs) {
        let cells =
            [Cell::count(Some(cost.calls)), Cell::count(Some(cost.timed_calls)), Cell::figure(cost.total_us)];
        row.splice(1..1, cells);
    }
    table
}
