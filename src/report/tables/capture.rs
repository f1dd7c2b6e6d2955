//! The tables of `capture`: a program's pipelines by their cost, and the calls that were lifted into bench files.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use super::stats::{self, StatsRow, add_details, add_limits, describe_target, shader_notes};
use super::{CPU_CAVEAT, capture_times};
use crate::paths::as_quoted_argument;
use crate::plan::Stage;
use crate::report::problems;
use crate::results::{Capture, Captured, Cost, Pipeline, Stats};
use crate::table::{Cell, Column, ColumnRole, Table, Unit, Weight};
use crate::words::{counted, joined, listed};

/// What a render pass has in the column of stages.
const PASS_STAGE: &str = "pass";

/// A line of the table of pipelines. A compute pipeline and a render pass have one line each. Any other pipeline has a
/// line with its cost, and then a line with the statistics of each stage.
struct CostLine {
    row: Pipeline,
    cost: Option<Cost>,
}

pub fn tables(record: &Capture) -> Vec<Table> {
    let mut groups = lines_by_owner(record);
    let cost = |lines: &[CostLine]| lines[0].cost.unwrap_or_default();
    groups.sort_by(|a, b| Cost::costliest_first(&cost(a), &cost(b)));
    // Programs create many more pipelines than one run uses, so the idle ones get a table of their own.
    let any_ran = groups.iter().any(|lines| cost(lines).calls > 0);
    let (shown, idle): (Vec<_>, Vec<_>) =
        groups.into_iter().partition(|lines| cost(lines).calls > 0 || !any_ran);

    let mut tables = Vec::new();
    if !shown.is_empty() {
        let mut table = costs_table(record, "Pipelines, costliest first", &shown);
        table.weight = Weight::Main;
        if let Some(path) = &record.variants {
            let command = format!("vkarms stats {} --target all", as_quoted_argument(path.as_ref()));
            table.snippets.push(("On other GPUs".into(), command));
        }
        tables.push(table);
    }
    tables.extend(capture_times::parts_table(record));
    tables.extend(capture_times::shapes_table(record));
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
    if let Some(frames) = &record.frames {
        tables.insert(0, capture_times::frames_table(record, frames));
    }
    if let Some(first) = tables.first_mut() {
        first.lead = describe_conditions(record);
    }
    tables
}

/// The lines of each pipeline, and then of each render pass whose time belongs to no pipeline.
fn lines_by_owner(record: &Capture) -> Vec<Vec<CostLine>> {
    // A record from before there were medians has no shares.
    let total_us = record.total_us();
    let with_share = |cost: Cost| match cost {
        Cost { steady_us: None, total_us: Some(time), .. } if total_us > 0.0 => {
            Some(Cost { share: Some(time / total_us), ..cost })
        }
        _ => Some(cost),
    };

    let mut groups = Vec::new();
    for stages in record.pipelines.chunk_by(|a, b| a.row.name == b.row.name) {
        let Captured { row: first, cost, .. } = &stages[0];
        let mut lines: Vec<_> = stages
            .iter()
            .map(|stage| CostLine { row: stage.row.clone(), cost: None })
            .collect();
        if first.stage != "compute" && !first.stage.is_empty() {
            let draws = Stage::GRAPHICS.iter().any(|stage| stage.name() == first.stage);
            let row = Pipeline {
                name: first.name.clone(),
                stage: if draws { "graphics" } else { "ray tracing" }.into(),
                target: first.target.clone(),
                ..Pipeline::default()
            };
            lines.insert(0, CostLine { row, cost: None });
        }
        lines[0].cost = with_share(*cost);
        groups.push(lines);
    }
    for pass in &record.passes {
        let row = Pipeline { name: pass.name.clone(), stage: PASS_STAGE.into(), ..Pipeline::default() };
        groups.push(vec![CostLine { row, cost: with_share(pass.cost) }]);
    }
    groups
}

fn costs_table(record: &Capture, title: &str, groups: &[Vec<CostLine>]) -> Table {
    let lines = || groups.iter().flatten();
    // A driver without statistics has nothing to say of a stage.
    let says_something = |line: &&CostLine| line.cost.is_some() || !line.row.raw.is_empty();
    let rows: Vec<(&Pipeline, Option<Cost>)> =
        lines().filter(says_something).map(|line| (&line.row, line.cost)).collect();

    let mut table = Table::over(title, &rows);
    table.column(ColumnRole::Name, "pipeline", |(row, _)| &row.name);
    if rows.iter().any(|(row, _)| row.stage != "compute") {
        // A page puts keys after answers, too far from the names of a pipeline's rows.
        let role =
            if rows.iter().any(|(_, cost)| cost.is_none()) { ColumnRole::Answer } else { ColumnRole::Key };
        table.column(role, "stage", |(row, _)| &row.stage);
    }
    if record.targets.len() > 1 {
        table.column(ColumnRole::Key, "device", |(row, _)| &row.target);
    }
    table.column(ColumnRole::Answer, ">calls", |(_, cost)| Cell::count(cost.map(|cost| cost.calls)));
    let frames = record.leading_frames();
    let total_us = |(_, cost): &(&Pipeline, Option<Cost>)| cost.as_ref()?.total_us;
    if frames.is_some() {
        table.measure(ColumnRole::Answer, "frame µs", Unit::Microseconds, |(_, cost)| {
            cost.as_ref()?.frame_us
        });
    } else {
        table.measure(ColumnRole::Answer, "total µs", Unit::Microseconds, total_us);
    }
    table.column(ColumnRole::Answer, ">share", |(_, cost)| Cell::percent(cost.and_then(|cost| cost.share)));
    if let Some(frames) = frames {
        let in_frames = |(_, cost): &(&Pipeline, Option<Cost>)| cost.as_ref()?.frames;
        if rows.iter().filter_map(in_frames).any(|count| count < frames.timed) {
            table.column(ColumnRole::Answer, ">in frames", |line| Cell::count(in_frames(line)));
        }
    }
    add_limits(&mut table);
    table.measure(ColumnRole::Detail, "each µs", Unit::Microseconds, |(_, cost)| cost.as_ref()?.each_us());
    if frames.is_some() {
        table.measure(ColumnRole::Detail, "total µs", Unit::Microseconds, total_us);
    }
    add_details(&mut table, ColumnRole::Answer);
    table.column(ColumnRole::Extra, "entry", |(row, _)| &row.entry);
    table.column(ColumnRole::Extra, "executable", |(row, _)| row.executable.clone().unwrap_or_default());

    let named_rows: Vec<StatsRow> = lines().map(|line| (&line.row, line.row.name.clone())).collect();
    Table { notes: shader_notes(&named_rows), ..table.finish() }
}

/// Names the devices, and says how the times were taken.
fn describe_conditions(record: &Capture) -> Vec<String> {
    let mut lines: Vec<_> = record.targets.iter().map(describe_target).collect();
    if record.total_us() > 0.0 {
        let mut method = "Each dispatch and render pass was timed alone, which removes their overlap: the program's own GPU \
                          time can be less than the sum."
            .to_owned();
        if record.sum_of(|cost| cost.steady_us) > 0.0 {
            method += " Shares come from medians, which leave out the warm-up of work that is repeated.";
        }
        lines.push(method);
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
        let reason = pass
            .undivided
            .as_ref()
            .map(|reason| format!(", since {reason}"))
            .unwrap_or_default();
        notes.push(format!(
            "{} holds the time of its draws with {}{reason}.",
            pass.name,
            listed(&pass.pipelines)
        ));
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

    let draws = record
        .pipelines
        .iter()
        .any(|stage| stage.row.stage == "fragment" && stage.cost.calls > 1);
    if draws && record.frames.is_none() && record.errors.is_empty() {
        notes.push("The program presented nothing. For times by frame, give --frame-ends-at the last pipeline of a frame.".into());
    }
    notes.extend(super::unnamed::note(record));
    notes.extend(problems::warnings(&record.warnings));
    notes
}

/// Lists the bench files that were written, with notes on the calls that could not be lifted or need care.
fn lifted_table(record: &Capture) -> Table {
    let written: Vec<_> = record.lifted.iter().filter(|lifted| lifted.path.is_some()).collect();
    let mut table = Table::over("Lifted calls", &written);
    table.column(ColumnRole::Name, "pipeline", |lifted| &lifted.name);
    table.column(ColumnRole::Answer, ">call", |lifted| Cell::count(Some(lifted.call)));
    table.column(ColumnRole::Answer, "bench file", |lifted| lifted.path.clone().unwrap_or_default());
    let mut table = table.finish();

    let mut names_by_remark: IndexMap<String, IndexSet<&str>> = IndexMap::new();
    for lifted in &record.lifted {
        let mut add_remark = |remark: String| names_by_remark.entry(remark).or_default().insert(&lifted.name);
        if let Some(reason) = &lifted.reason {
            add_remark(format!("not lifted, since {reason}"));
        }
        for notice in &lifted.notices {
            add_remark(notice.clone());
        }
    }
    // These lists are never cut short, since the user has to know every call that is affected.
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
    let lines = lines_by_owner(record).into_iter().flatten();
    let (pipelines, costs): (Vec<Pipeline>, Vec<Option<Cost>>) =
        lines.map(|line| (line.row, line.cost)).unzip();
    let mut table = stats::csv_table(&Stats { pipelines, ..Stats::default() });

    let names = [">calls", ">timed_calls", ">total_us", ">steady_us", ">frame_us", ">frames", ">share"];
    table
        .columns
        .splice(1..1, names.map(|name| Column::new(ColumnRole::Answer, name)));
    for (row, cost) in table.rows.iter_mut().zip(costs) {
        let figures = cost.unwrap_or_default();
        let cells = [
            Cell::count(cost.map(|cost| cost.calls)),
            Cell::count(cost.map(|cost| cost.timed_calls)),
            Cell::figure(figures.total_us),
            Cell::figure(figures.steady_us),
            Cell::figure(figures.frame_us),
            Cell::count(figures.frames),
            Cell::figure(figures.share),
        ];
        row.splice(1..1, cells);
    }
    table
}
