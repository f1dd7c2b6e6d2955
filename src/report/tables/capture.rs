//! A program's pipelines by their cost, and what was lifted.

use super::CPU_CAVEAT;
use super::stats::{self, add_answers, add_details, introduce};
use crate::paths::as_quoted_argument;
use crate::report::{grouped, problems};
use crate::results::{Capture, Cost, Pipeline};
use crate::table::{Cell, ColumnRole, Table, Unit, Weight};
use crate::words::{counted, listed};

/// What a render pass has in place of a stage.
const PASS: &str = "pass";

pub fn tables(record: &Capture) -> Vec<Table> {
    let passes = passes(record);
    let pipelines = record.pipelines.iter().map(|one| (&one.row, one.cost));
    let mut all: Vec<_> = pipelines.chain(passes.iter().map(|(row, cost)| (row, *cost))).collect();
    all.sort_by(|a, b| b.1.total_us.unwrap_or(0.0).total_cmp(&a.1.total_us.unwrap_or(0.0)));
    // Programs make many more pipelines than one run uses.
    let any_ran = all.iter().any(|(_, cost)| cost.calls > 0);
    let (shown, idle): (Vec<_>, Vec<_>) = all.into_iter().partition(|(_, cost)| cost.calls > 0 || !any_ran);
    let save = record
        .variants
        .iter()
        .map(|path| format!("vkarms stats {} --target all", as_quoted_argument(path.as_ref())));
    let main = (!shown.is_empty()).then(|| Table {
        weight: Weight::Main,
        lead: lead(record),
        snippets: save.map(|command| ("On other GPUs".into(), command)).collect(),
        ..costs(record, "Pipelines, costliest first", &shown)
    });
    let idle = (!idle.is_empty())
        .then(|| Table { weight: Weight::Reference, ..costs(record, "Pipelines that never ran", &idle) });
    let mut tables: Vec<_> = main.into_iter().chain(lifted(record)).chain(idle).collect();
    match tables.first_mut() {
        Some(first) => drop(first.notes.splice(..0, notes(record))),
        None => tables.extend(
            (!record.warnings.is_empty()).then(|| Table { notes: notes(record), ..Table::default() }),
        ),
    }
    tables
}

fn passes(record: &Capture) -> Vec<(Pipeline, Cost)> {
    let row = |name: &String| Pipeline { name: name.clone(), stage: PASS.into(), ..Pipeline::default() };
    record.passes.iter().map(|pass| (row(&pass.name), pass.cost)).collect()
}

fn costs(record: &Capture, title: &str, all: &[(&Pipeline, Cost)]) -> Table {
    // Only a pipeline's first row shows its cost, so that the column adds up.
    let stages =
        all.chunk_by(|a, b| a.0.name == b.0.name && ![a, b].iter().any(|(row, _)| row.stage == PASS));
    let rows = stages
        .flat_map(|rows| (0..).zip(rows).map(|(place, &(row, cost))| (row, (place == 0).then_some(cost))));
    let rows: Vec<_> = rows.into_iter().collect();
    let total = record.total_us();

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
    table.column(ColumnRole::Answer, ">share", |(_, cost)| {
        Cell::percent(
            cost.and_then(|cost| cost.total_us)
                .filter(|_| total > 0.0)
                .map(|time| time / total),
        )
    });
    add_answers(&mut table);
    table.measure(ColumnRole::Detail, "each µs", Unit::Microseconds, |(_, cost)| {
        cost.filter(|cost| cost.timed_calls > 0)
            .and_then(|cost| Some(cost.total_us? / cost.timed_calls as f64))
    });
    add_details(&mut table, ColumnRole::Answer);
    table.column(ColumnRole::Extra, "entry", |(row, _)| &row.entry);
    table.column(ColumnRole::Extra, "executable", |(row, _)| row.executable.clone().unwrap_or_default());

    Table {
        notes: stats::notes(&all.iter().map(|&(row, _)| (row, row.name.clone())).collect::<Vec<_>>()),
        ..table.finish()
    }
}

fn lead(record: &Capture) -> Vec<String> {
    let mut lead: Vec<_> = record.targets.iter().map(introduce).collect();
    if record.total_us() > 0.0 {
        lead.push("Each dispatch and render pass was timed alone, which removes their overlap: the program's own GPU time can be less than the sum.".into());
        lead.extend(
            record
                .targets
                .iter()
                .any(|target| target.device.is_cpu())
                .then(|| CPU_CAVEAT.into()),
        );
    }
    lead
}

fn notes(record: &Capture) -> Vec<String> {
    let mut notes: Vec<_> = record
        .passes
        .iter()
        .filter(|pass| !pass.pipelines.is_empty())
        .map(|pass| format!("{} holds the time of its draws with {}.", pass.name, listed(&pass.pipelines)))
        .collect();
    let in_passes =
        std::collections::HashSet::<_>::from_iter(record.passes.iter().flat_map(|pass| &pass.pipelines));
    let short: Vec<_> = record
        .whole_pipelines()
        .filter(|one| one.cost.timed_calls < one.cost.calls && !in_passes.contains(&one.row.name))
        .collect();
    if !short.is_empty() {
        let missing =
            counted(short.iter().map(|one| (one.cost.calls - one.cost.timed_calls) as usize).sum(), "call");
        notes.push(format!(
            "No time came back for {missing} of {}.",
            listed(short.iter().map(|one| &one.row.name))
        ));
    }
    notes.extend(problems::warnings(&record.warnings));
    notes
}

fn lifted(record: &Capture) -> Option<Table> {
    let written: Vec<_> = record.lifted.iter().filter(|one| one.path.is_some()).collect();
    let mut table = Table::over("Lifted dispatches", &written);
    table.column(ColumnRole::Name, "pipeline", |one| &one.name);
    table.column(ColumnRole::Answer, ">call", |one| Cell::count(Some(one.call)));
    table.column(ColumnRole::Answer, "bench file", |one| one.path.clone().unwrap_or_default());
    let remarks = record.lifted.iter().flat_map(|one| {
        let reason = one.reason.iter().map(|why| format!("not lifted, since {why}"));
        reason.chain(one.notices.iter().cloned()).map(|remark| (remark, &one.name))
    });
    // Every name is given, since these are the ones that the user has to know.
    let note = |(remark, names): (String, Vec<(String, &String)>)| {
        let names = indexmap::IndexSet::<_>::from_iter(names.into_iter().map(|(_, name)| name.as_str()));
        format!("{}: {remark}.", names.into_iter().collect::<Vec<_>>().join(", "))
    };
    let notes = grouped(remarks, |(remark, _)| remark.clone()).into_iter().map(note).collect();
    let first = written
        .first()
        .and_then(|one| Some((format!("To time {}", one.name), one.command.clone()?)));
    (!record.lifted.is_empty()).then(|| Table {
        notes,
        snippets: first.into_iter().collect(),
        ..table.finish()
    })
}

/// As for `stats`, with the costs after each name.
pub fn flat(record: &Capture) -> Table {
    let own = record.pipelines.iter().map(|one| (one.row.clone(), one.cost));
    let (pipelines, costs): (_, Vec<_>) = own.chain(passes(record)).unzip();
    let mut table = stats::flat(&crate::results::Stats { pipelines, ..Default::default() });
    table.columns.splice(
        1..1,
        Table::new("", &["", ">calls", ">timed_calls", ">total_us"])
            .columns
            .split_off(1),
    );
    for (row, cost) in table.rows.iter_mut().zip(costs) {
        row.splice(
            1..1,
            [Cell::count(Some(cost.calls)), Cell::count(Some(cost.timed_calls)), Cell::figure(cost.total_us)],
        );
    }
    table
}
