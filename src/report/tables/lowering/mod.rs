//! The tables of `lowering`: the compilers side by side, what each added to the SPIR-V, and what each guard costs.
//!
//! A guard is a check that WGSL requires a compiler to add, such as a clamp on an index. A switch turns a kind of guard
//! off in the compiler, and a remedy is a change to the WGSL source that makes a guard unnecessary.

mod costliest;
mod guards;
pub mod patch;
pub mod rows;
mod totals;

use indexmap::IndexMap;

use self::rows::{BuildRow, add_statistics, all_rows, build_name, builds, is_plain, plain_rows};
use super::CPU_CAVEAT;
use crate::report::ratios::{interval_cell, ratio_cell};
use crate::report::{distinct, problems};
use crate::results::{Counts, LoweredKernel, Lowering};
use crate::table::{Cell, ColumnRole, FailedArm, Table, Unit, Weight};
use crate::words::listed;

/// With more kernels than this, a terminal shows only the costliest unless `--wide` is given.
const MAX_KERNELS_IN_FULL: usize = 8;

pub fn tables(record: &Lowering) -> Vec<Table> {
    let long_weight =
        if record.kernels.len() > MAX_KERNELS_IN_FULL { Weight::Reference } else { Weight::Usual };
    let mut tables = costliest::tables(record);
    // If no kernel stands out as costly, this table is the main one however long it is.
    let compilers_weight = if tables.is_empty() { Weight::Usual } else { long_weight };
    tables.push(Table { weight: compilers_weight, ..compilers_table(record) });
    let details = [guards::lines_table(record), spirv_counts_table(record), switches_table(record)];
    for table in totals::tables(record).into_iter().chain(details) {
        tables.push(Table { weight: long_weight, ..table });
    }
    tables.retain(|table| !table.rows.is_empty());

    if let Some(patch) = &record.patch {
        tables.push(patch::table(record, patch));
    }
    let failures = record.kernels.iter().filter_map(describe_wrong_builds).collect();
    tables.push(Table { failures, notes: notes(record), ..Table::default() });
    tables[0].lead.splice(..0, describe_conditions(record));
    tables
}

/// Explains each remedy that was tried, and gives the skips and the warnings.
fn notes(record: &Lowering) -> Vec<String> {
    let remedies = builds(record).filter_map(|(_, build)| build.remedy.as_ref());
    let advice: IndexMap<_, _> = remedies.map(|remedy| (&remedy.name, &remedy.advice)).collect();
    let mut notes: Vec<_> = advice.iter().map(|(name, advice)| format!("{name}: {advice}.")).collect();
    for reason in problems::describe(&record.skipped, false) {
        notes.push(format!("Skipped {reason}."));
    }
    notes.extend(problems::warnings(&record.warnings));
    notes
}

/// A row for each plain build on each target.
pub fn csv_table(record: &Lowering) -> Table {
    let rows = plain_rows(record);
    let mut table = Table::over("", &rows);
    table.column(ColumnRole::Key, "target", |row| row.view.target);
    table.column(ColumnRole::Name, "kernel", |row| &row.kernel.name);
    table.column(ColumnRole::Key, "compiler", |row| &row.build.compiler);
    add_statistics(&mut table);
    table.measure(ColumnRole::Answer, "p10 µs", Unit::Microseconds, |row| row.time());
    table.column(ColumnRole::Extra, ">to shaderc", |row| ratio_cell(row.view.ratio(&row.build.to_shaderc)));
    table.column(ColumnRole::Extra, "95% interval", |row| {
        interval_cell(row.view.ratio(&row.build.to_shaderc))
    });
    table.column(ColumnRole::Extra, "timed in", |row| row.timed_in());
    let mut table = table.finish();
    table.drop_empty_columns(&[]);
    table
}

/// Says where and how the builds were timed, if they were.
fn describe_conditions(record: &Lowering) -> Vec<String> {
    let Some(device) = &record.device else { return Vec::new() };
    let robust = if record.robust_buffer_access { "on for every compiler" } else { "off" };
    let method = format!(
        "Times are measured on {device}, around each kernel's own dispatches in a verified arm, \
         with warm caches and robust buffer access {robust}."
    );
    if device.is_cpu() { vec![method, CPU_CAVEAT.into()] } else { vec![method] }
}

/// The time and the statistics of each plain build.
fn compilers_table(record: &Lowering) -> Table {
    let rows = plain_rows(record);
    let mut table = Table::over("Compilers side by side", &rows);
    table.column(ColumnRole::Name, "kernel", |row| &row.kernel.name);
    table.column(ColumnRole::Key, "compiler", |row| &row.build.compiler);
    table.measure(ColumnRole::Answer, "p10 µs", Unit::Microseconds, |row| row.time());
    table.column(ColumnRole::Answer, "against shaderc", |row| row.comparison_cell(&row.build.to_shaderc));
    table.column(ColumnRole::Key, "target", |row| row.view.target);
    add_statistics(&mut table);
    table.column(ColumnRole::Extra, "95% interval", |row| {
        interval_cell(row.view.ratio(&row.build.to_shaderc))
    });
    table.column(ColumnRole::Extra, "timed in", |row| row.timed_in());

    let mut notes = Vec::new();
    for row in &rows {
        let Some(pipeline) = row.view.pipeline(row.build) else { continue };
        for note in &pipeline.notes {
            notes.push(format!("{} on {}: {note}.", row.build.compiler, pipeline.target));
        }
    }
    let options = rows
        .iter()
        .map(|row| format!("{}: {}.", row.build.compiler, row.build.compiler_options));

    let mut table = table.finish();
    table.notes.extend(distinct(notes));
    table.fine_print.extend(distinct(options));
    table.fine_print.push(
        "Occupancy is predicted from the driver's statistics. Compile time is the driver's alone.".into(),
    );
    table
}

/// The guards and instructions in each plain build's SPIR-V.
fn spirv_counts_table(record: &Lowering) -> Table {
    let rows: Vec<_> = builds(record).filter(|(_, build)| is_plain(build)).collect();
    let mut table = Table::over("What each compiler's SPIR-V holds", &rows);
    table.column(ColumnRole::Name, "kernel", |(kernel, _)| &kernel.name);
    table.column(ColumnRole::Key, "compiler", |(_, build)| &build.compiler);
    let mut add_count = |name, field: fn(&Counts) -> u64| {
        table.column(ColumnRole::Detail, name, |(_, build)| Cell::count(Some(field(&build.counts))));
    };
    add_count(">clamps", |counts| counts.clamps);
    add_count(">loops", |counts| counts.loops);
    add_count(">loop guards", |counts| counts.loop_guards);
    add_count(">zeroed shared B", |counts| counts.zeroed_shared_bytes);
    add_count(">zeroed private arrays", |counts| counts.zeroed_private_arrays);
    add_count(">division guards", |counts| counts.division_guards);
    add_count(">atomics", |counts| counts.atomics);
    add_count(">instructions", |counts| counts.instructions);

    let mut table = table.finish();
    table.notes.push(
        "Each is counted where it stands in the code, and shaderc inlines functions. Clamps include the author's own. \
         Tint leaves buffers to the driver's robustBufferAccess2."
            .into(),
    );
    table
}

/// A row for each switch and remedy, which shows how its build differs from the same compiler's plain build.
fn switches_table(record: &Lowering) -> Table {
    let changed = all_rows(record).into_iter().filter(|row| !is_plain(row.build));
    let pairs: Vec<(BuildRow, BuildRow)> = changed.filter_map(|row| Some((row, row.plain_row()?))).collect();

    let mut table = Table::over("What each switch changes", &pairs);
    table.column(ColumnRole::Name, "kernel", |(row, _)| &row.kernel.name);
    table.column(ColumnRole::Key, "build", |(row, _)| build_name(row.build));
    table.column(ColumnRole::Answer, ">time", |(row, _)| row.change_cell());
    table.column(ColumnRole::Key, "target", |(row, _)| row.view.target);
    let mut add_difference = |name, field: &dyn Fn(BuildRow) -> Option<u64>| {
        table.column(ColumnRole::Detail, name, |&(row, plain)| {
            let growth = field(row).zip(field(plain)).map(|(after, before)| after as f64 - before as f64);
            Cell::number(growth, |growth| if growth == 0.0 { "0".into() } else { format!("{growth:+}") })
        });
    };
    add_difference(">registers", &|row| row.statistic(|stats| stats.registers));
    add_difference(">scratch B", &|row| row.statistic(|stats| stats.scratch_bytes));
    add_difference(">code B", &|row| row.statistic(|stats| stats.code_bytes));
    add_difference(">instructions", &|row| row.statistic(|stats| stats.instructions));
    add_difference(">SPIR-V instructions", &|row| Some(row.build.counts.instructions));

    let mut table = table.finish();
    table.notes.push(
        "Each is against the same compiler with every guard on. A switch that leaves the SPIR-V as it was has no row."
            .into(),
    );
    table
}

/// Names a kernel's wrong builds, if it has any, with the failure of the first.
fn describe_wrong_builds(kernel: &LoweredKernel) -> Option<FailedArm> {
    let wrong: Vec<_> = kernel.builds.iter().filter(|build| build.is_wrong()).collect();
    let cause = wrong.first()?.measurement.as_ref()?.failure.as_ref()?;
    let names = listed(wrong.iter().map(|build| build_name(build)));
    let text = format!("WRONG, so not timed: the arm of {} under {names}: {cause}", kernel.name);
    Some(FailedArm { text, ..FailedArm::default() })
}
