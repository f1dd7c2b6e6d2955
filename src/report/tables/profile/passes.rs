//! The table of a profile's passes, with their hardware counters where the device has any.

use super::{add_arm_columns, add_bound, add_roofline};
use crate::report::profiles::{ProfiledArm, profiled};
use crate::report::suite_results::SuiteResults;
use crate::results::{Counters, HardwareUnit, PassProfile};
use crate::table::{Cell, ColumnRole, Table, TableBuilder, Unit, Weight};
use crate::words::byte_size;

/// A terminal shows a longer table only with `--wide`.
const MAX_PRINTED_ROWS: usize = 32;

/// Each unit's column.
const UNITS: [(HardwareUnit, &str); 5] = [
    (HardwareUnit::Dram, ">DRAM"),
    (HardwareUnit::L2, ">L2"),
    (HardwareUnit::L1, ">L1"),
    (HardwareUnit::Arithmetic, ">ALU"),
    (HardwareUnit::Scalar, ">scalar"),
];

/// One pass of one arm.
pub struct PassRow<'a> {
    pub arm: ProfiledArm<'a>,
    /// The pass's place in the arm, from 1.
    pub number: usize,
    pub pass: &'a PassProfile,
}

impl PassRow<'_> {
    pub fn label(&self) -> String {
        format!("{} {}", self.number, self.pass.name)
    }
}

/// Every pass of every profiled arm of a suite.
pub fn pass_rows<'a>(suite: &'a SuiteResults) -> Vec<PassRow<'a>> {
    let mut rows = Vec::new();
    for arm in profiled(&suite.entries) {
        rows.extend(
            (1..)
                .zip(&arm.profile.passes)
                .map(|(number, pass)| PassRow { arm, number, pass }),
        );
    }
    rows
}

/// A row for each pass. There are none if the table would only repeat that of the arms.
pub fn table(suite: &SuiteResults) -> Table {
    let rows = pass_rows(suite);
    let has_counters = rows.iter().any(|row| row.pass.counters.is_some());
    let has_several_passes = rows.iter().any(|row| row.number > 1);
    if !has_counters && !has_several_passes {
        return Table::default();
    }

    let subject = if has_counters { "hardware counters" } else { "each pass" };
    let mut table = Table::over(format!("{}, {subject}", suite.name), &rows);
    add_arm_columns(&mut table, |row| row.arm);
    if has_several_passes {
        table.column(ColumnRole::Answer, "pass", PassRow::label);
        table.measure(ColumnRole::Answer, "p10 µs", Unit::Microseconds, |row| row.pass.p10_us);
        add_bound(&mut table, |row| Some(&row.pass.limiters));
    }
    add_counters(&mut table);
    let roofline_role = if has_counters { ColumnRole::Extra } else { ColumnRole::Detail };
    add_roofline(&mut table, roofline_role, |row| Some(&row.pass.limiters));
    table.group(|_, next| next.number > 1);

    let mut table = table.finish();
    if has_counters {
        table
            .notes
            .push("Each unit has its share of its peak. The counters were read in runs of their own.".into());
    }
    if rows.len() > MAX_PRINTED_ROWS {
        table.weight = Weight::Reference;
    }
    table
}

fn add_counters<'a>(table: &mut TableBuilder<'a, PassRow<'a>>) {
    let counters = |row: &'a PassRow| -> Option<&'a Counters> { row.pass.counters.as_ref() };
    for (unit, heading) in UNITS {
        let share = |row| counters(row)?.shares.get(&unit).copied();
        table.column(ColumnRole::Answer, heading, |row| Cell::percent(share(row)));
    }

    table.column(ColumnRole::Answer, ">DRAM bytes", |row| {
        Cell::number(
            counters(row).and_then(|counters| counters.dram_bytes).map(|bytes| bytes as f64),
            byte_size,
        )
    });
    table.column(ColumnRole::Answer, ">occupancy", |row| {
        Cell::percent(counters(row).and_then(|counters| counters.occupancy))
    });
    table.column(ColumnRole::Answer, ">predicted", |row| {
        Cell::percent(counters(row).and(row.pass.predicted_occupancy))
    });
    table.column(ColumnRole::Answer, ">active lanes", |row| {
        Cell::percent(counters(row).and_then(|counters| counters.active_lanes))
    });
    table.column(ColumnRole::Answer, ">bank ways", |row| {
        Cell::figure(counters(row).and_then(|counters| counters.bank_ways))
    });
    table.column(ColumnRole::Extra, ">sectors", |row| {
        Cell::count(counters(row).and_then(|counters| counters.sectors))
    });
    table.column(ColumnRole::Extra, ">instructions", |row| {
        Cell::count(counters(row).and_then(|counters| counters.instructions))
    });
}
