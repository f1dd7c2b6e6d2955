//! The table of `bench --target`: each arm's statistics on offline targets, beside its time on the live device.

use super::columns::add_place;
use crate::report::suite_results::SuiteResults;
use crate::report::tables::add_axes;
use crate::report::tables::stats::{describe_target, occupancy_cell, scratch_cell, spills_cell};
use crate::results::{Bench, Measurement, Pipeline};
use crate::table::{Cell, ColumnRole, Table, Unit, Weight};
use crate::words::listed;

/// A row for each arm, case and target, which shows the arm's worst kernel on that target.
pub fn table(record: &Bench, suite: &SuiteResults) -> Table {
    let mut rows: Vec<(&Measurement, &Pipeline)> = Vec::new();
    for target in &record.targets {
        for result in suite.entries.iter().map(|entry| entry.result) {
            let kernels = result.target_pipelines.iter().filter_map(|&index| record.pipelines.get(index));
            let on_target = kernels.filter(|row| row.target == target.name);
            if let Some(worst) = on_target.min_by(|a, b| a.worst_first(b)) {
                rows.push((result, worst));
            }
        }
    }

    let mut table = Table::over(format!("{}, on other GPUs", suite.name), &rows);
    table.column(ColumnRole::Name, "arm", |(result, _)| result.name.as_str());
    add_place(&mut table, |(result, _)| result);
    table.measure(ColumnRole::Answer, "p10 µs", Unit::Microseconds, |(result, _)| result.time.p10_us);
    table.column(ColumnRole::Key, "target", |(_, row)| &row.target);
    add_axes(&mut table, |(result, _)| &result.params);
    table.column(ColumnRole::Key, "compiler", |(result, _)| &result.compiler);
    add_axes(&mut table, |(result, _)| &result.case);
    table.column(ColumnRole::Answer, ">occupancy", |(_, row)| occupancy_cell(row));
    table.column(ColumnRole::Answer, ">registers", |(_, row)| Cell::count(row.registers));
    table.column(ColumnRole::Answer, "spilled", |(_, row)| spills_cell(row));
    table.column(ColumnRole::Detail, ">scratch B", |(_, row)| scratch_cell(row));
    table.column(ColumnRole::Detail, "worst kernel", |(_, row)| &row.name);
    table.column(ColumnRole::Detail, ">cycles", |(_, row)| Cell::count(row.cycles));
    table.group(|(a, a_row), (b, b_row)| a_row.target == b_row.target && a.case == b.case);

    let mut table = table.finish();
    table.weight = Weight::Main;
    table.lead.extend(record.targets.iter().map(describe_target));
    let devices = listed(rows.iter().map(|(result, _)| &record.device_of(result).name));
    table
        .notes
        .push(format!("The times are those of {devices}. Nothing ran on the targets."));
    table
}
