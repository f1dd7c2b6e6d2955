//! Each arm's statistics on GPUs that are not here, beside its time on the one that is.

use crate::report::suite_results::SuiteResults;
use crate::report::tables::add_axes;
use crate::report::tables::stats::{introduce, occupancy, scratch, spilled};
use crate::results::{Bench, Measurement, Pipeline};
use crate::table::{Cell, ColumnRole, Table, Unit, Weight};

pub fn table(record: &Bench, suite: &SuiteResults) -> Option<Table> {
    let mut rows = Vec::<(&Measurement, &Pipeline)>::new();
    for target in &record.targets {
        for result in suite.entries.iter().map(|entry| entry.result) {
            let own = result.target_pipelines.iter().filter_map(|&index| record.pipelines.get(index));
            let worst = own.filter(|row| row.target == target.name).min_by(|a, b| a.worst_first(b));
            rows.extend(worst.map(|row| (result, row)));
        }
    }
    let mut table = Table::over(format!("{}, on other GPUs", suite.name), &rows);
    table.column(ColumnRole::Name, "arm", |(result, _)| result.name.as_str());
    table.measure(ColumnRole::Answer, "p10 µs", Unit::Microseconds, |(result, _)| result.time.p10_us);
    table.column(ColumnRole::Key, "target", |(_, row)| &row.target);
    add_axes(&mut table, |(result, _)| &result.params);
    table.column(ColumnRole::Key, "compiler", |(result, _)| &result.compiler);
    add_axes(&mut table, |(result, _)| &result.case);
    table.column(ColumnRole::Answer, ">occupancy", |(_, row)| occupancy(row));
    table.column(ColumnRole::Answer, ">registers", |(_, row)| Cell::count(row.registers));
    table.column(ColumnRole::Answer, "spilled", |(_, row)| spilled(row));
    table.column(ColumnRole::Detail, ">scratch B", |(_, row)| scratch(row));
    table.column(ColumnRole::Detail, "worst kernel", |(_, row)| &row.name);
    table.column(ColumnRole::Detail, ">cycles", |(_, row)| Cell::count(row.cycles));
    table.group(|a, b| (&a.1.target, &a.0.case) == (&b.1.target, &b.0.case));
    let mut table = table.finish();
    table.weight = Weight::Main;
    table.lead.extend(record.targets.iter().map(introduce));
    table
        .notes
        .push(format!("The times are those of {}. Nothing ran on the targets.", record.device.name));
    (!rows.is_empty()).then_some(table)
}
