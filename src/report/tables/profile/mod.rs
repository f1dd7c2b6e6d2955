//! The tables of `profile`: for each suite, its arms with their bounds, their passes, and their costliest lines.

mod agreement;
mod lines;
mod passes;

pub use self::lines::{csv_table, figures_table, listed_lines};
use super::add_axes;
use super::bench::columns::{add_compiler_if_needed, add_ratio, add_spread, add_statistics, start_arm_table};
use super::bench::remarks::{add_conditions_and_notes, failed_arms};
use super::bench::targets;
use crate::report::distinct;
use crate::report::profiles::{ProfiledArm, bound_name, link_name, profiled};
use crate::report::suite_results::{ArmEntry, SuiteResults, suites};
use crate::results::{Bench, BoundSource, Limiters, Location};
use crate::table::{Cell, ColumnRole, Table, TableBuilder, figure};
use crate::words::{byte_size, listed};

pub fn tables(record: &Bench) -> Vec<Table> {
    let mut tables = Vec::new();
    for suite in suites(record).iter().filter(|suite| !suite.entries.is_empty()) {
        tables.push(arms_table(record, suite));
        let further = [
            targets::table(record, suite),
            passes::table(suite),
            agreement::table(suite),
            lines::table(record, suite),
        ];
        tables.extend(further.into_iter().filter(|table| !table.rows.is_empty()));
        if let Some(findings) = lines::findings_table(record, suite) {
            tables.push(findings);
        }
    }
    // The notes must not go with a table that the terminal leaves out.
    tables.push(Table { notes: notes(record), ..Table::default() });
    add_conditions_and_notes(record, &mut tables);
    tables
}

/// The main table of a suite: each arm's time, its bound and its place on the roofline.
fn arms_table(record: &Bench, suite: &SuiteResults) -> Table {
    let entries: Vec<_> = suite.entries.iter().collect();
    let mut table = start_arm_table(suite.name, &entries);
    add_axes(&mut table, |entry| &entry.result.params);
    add_compiler_if_needed(&mut table);
    add_axes(&mut table, |entry| &entry.result.case);
    add_bound(&mut table, |entry| limiters_of(entry));
    add_roofline(&mut table, ColumnRole::Detail, |entry| limiters_of(entry));
    add_statistics(&mut table, record);
    add_spread(&mut table);
    add_ratio(&mut table);
    table.group(|a, b| a.result.case == b.result.case);

    let mut table = table.finish();
    for (row, entry) in table.rows.iter_mut().zip(&entries) {
        row[0].link = Some(link_name(entry.result));
    }
    table.failures = failed_arms(suite);
    if let Some(peaks) = record.conditions.peaks {
        table.notes.push(format!(
            "The device's measured peaks are {} GB/s, {} GFLOP/s, and {} billion operations on integers a second.",
            figure(peaks.gb_per_s),
            figure(peaks.gflop_per_s),
            figure(peaks.integer_gop_per_s)
        ));
    }
    table
}

fn limiters_of<'a>(entry: &ArmEntry<'a>) -> Option<&'a Limiters> {
    entry.result.profile.as_ref().map(|profile| &profile.limiters)
}

/// Adds the bound of each row. A bound that only the model gives is marked as such.
fn add_bound<'a, T>(table: &mut TableBuilder<'a, T>, limiters: impl Fn(&'a T) -> Option<&'a Limiters>) {
    table.column(ColumnRole::Answer, "bound by", |row| {
        let Some(Limiters { bound: Some(bound), bound_from, .. }) = limiters(row) else {
            return String::new();
        };
        let name = bound_name(*bound).trim_start_matches("the ");
        if *bound_from == Some(BoundSource::Model) { format!("{name} (model)") } else { name.into() }
    });
}

/// Adds the work that the model counts for each row, and the shares of the device's peaks that it comes to.
fn add_roofline<'a, T>(
    table: &mut TableBuilder<'a, T>,
    role: ColumnRole,
    limiters: impl Fn(&'a T) -> Option<&'a Limiters>,
) {
    let roofline = |row| limiters(row)?.roofline;
    let model = |row| limiters(row)?.model;
    table.column(role, ">bandwidth used", |row| Cell::percent(roofline(row).map(|shares| shares.bandwidth)));
    table
        .column(role, ">arithmetic used", |row| Cell::percent(roofline(row).map(|shares| shares.arithmetic)));
    table
        .column(role, ">counted bytes", |row| Cell::number(model(row).map(|totals| totals.bytes), byte_size));
    table.column(role, ">flops a byte", |row| {
        let totals = model(row).filter(|totals| totals.bytes > 0.0);
        Cell::figure(totals.map(|totals| (totals.flops + totals.matrix_flops) / totals.bytes))
    });
}

/// Adds the columns that tell whose row it is, in a table that has several rows for each arm.
fn add_arm_columns<'a, T>(table: &mut TableBuilder<'a, T>, arm: impl Fn(&'a T) -> ProfiledArm<'a>) {
    table.column(ColumnRole::Name, "arm", |row| arm(row).entry.label());
    add_axes(table, |row| &arm(row).entry.result.case);
}

/// Says what the profile lacks, and why.
fn notes(record: &Bench) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(why) = &record.conditions.why_no_counters {
        notes.push(format!("No counters were read: {why}."));
    }

    let suites = suites(record);
    let arms: Vec<ProfiledArm> = suites.iter().flat_map(|suite| profiled(&suite.entries)).collect();
    let uncounted: Vec<&Location> = arms.iter().flat_map(|arm| &arm.profile.uncounted).collect();
    if !uncounted.is_empty() {
        let instructions = listed(uncounted.iter().map(|location| &location.label));
        let places = listed(uncounted.iter().map(|location| location.shortest()));
        notes.push(format!("The model has no sectors or bank ways for {instructions}, at {places}."));
    }

    let has_no_lines = |arm: &&ProfiledArm| {
        !arm.profile.lines.is_empty() && arm.profile.lines.iter().all(|line| line.line.is_none())
    };
    let without_lines = distinct(arms.iter().filter(has_no_lines).map(|arm| &arm.entry.family));
    if !without_lines.is_empty() {
        notes.push(format!(
            "The SPIR-V of {} has no source lines, so its costs are by function. Compile it with -g, or give its source.",
            listed(without_lines)
        ));
    }
    notes
}
