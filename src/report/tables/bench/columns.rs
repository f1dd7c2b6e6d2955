//! The columns of a table of arms, which `bench`, `verify` and `tune` share.

use crate::report::distinct;
use crate::report::places::is_baseline_elsewhere;
use crate::report::ratios::{comparison_cell, interval_cell, ratio_cell};
use crate::report::suite_results::ArmEntry;
use crate::results::{Bench, Measurement, Pipeline, Verdict};
use crate::table::{Cell, ColumnRole, Table, TableBuilder, Tone, Unit, figure};

/// The longest name of a baseline that a heading may hold. A longer one would widen its column.
const MAX_BASELINE_NAME: usize = 13;

/// A table under construction that has a row for each arm in each case.
pub type ArmTable<'a> = TableBuilder<'a, &'a ArmEntry<'a>>;

/// Starts a table with the columns that every table of arms has: name, verdict, time and comparison.
pub fn start_arm_table<'a>(title: &str, entries: &'a [&'a ArmEntry<'a>]) -> ArmTable<'a> {
    let has_ratios = entries.iter().any(|entry| entry.result.ratio.is_some());
    let mut table = Table::over(title, entries);
    table.column(ColumnRole::Name, "arm", |entry| {
        Cell::from(entry.result.name.as_str()).toned(Tone::Good, has_ratios && entry.leads)
    });
    add_place(&mut table, |entry| entry.result);
    table.column(ColumnRole::Answer, "output", |entry| verdict_cell(entry));
    table.measure(ColumnRole::Answer, "p10 µs", Unit::Microseconds, |entry| entry.result.time.p10_us);
    if has_ratios {
        let heading = format!("against {}", baseline_name(entries));
        table.column(ColumnRole::Answer, &heading, |entry| {
            against_baseline_cell(entry).toned(Tone::Good, entry.leads)
        });
    }
    table
}

/// Adds the name of each row's place, if the rows have several.
pub fn add_place<T>(table: &mut TableBuilder<T>, result: impl Fn(&T) -> &Measurement) {
    if distinct(table.items().iter().map(|row| &result(row).on)).len() > 1 {
        table.column(ColumnRole::Key, "on", |row| result(row).on.clone().unwrap_or_default());
    }
}

/// What a heading calls the baseline: its name if every row has the same one and that is short, or else `baseline`.
fn baseline_name<'a>(entries: &[&ArmEntry<'a>]) -> &'a str {
    let baselines = distinct(
        entries
            .iter()
            .filter_map(|entry| Some(entry.result.ratio.as_ref()?.baseline.as_str())),
    );
    let is_swept = |name: &str| {
        entries
            .iter()
            .any(|entry| entry.result.arm == name && !entry.result.params.is_empty())
    };
    match baselines.first() {
        Some(name) if baselines.len() == 1 && name.len() <= MAX_BASELINE_NAME && !is_swept(name) => name,
        _ => "baseline",
    }
}

pub fn verdict_cell(entry: &ArmEntry) -> Cell {
    let verdict = entry.result.verdict;
    Cell::from(verdict.to_string())
        .toned(Tone::Wrong, verdict == Verdict::Wrong)
        .toned(Tone::Poor, verdict == Verdict::Unchecked)
}

/// Compares an arm with the baseline in words. If both are among the leaders they tie, whatever their own ratio says.
pub fn against_baseline_cell(entry: &ArmEntry) -> Cell {
    let ties_with_itself = entry.against_first_place.as_ref().is_some_and(|comparison| comparison.is_tie);
    let is_tie =
        (entry.leads && entry.baseline_leads) || (ties_with_itself && is_baseline_elsewhere(entry.result));
    match entry.result.ratio.as_ref() {
        Some(ratio) if is_tie && ratio.interval.is_some() => Cell::ordered("tie", ratio.value),
        ratio if entry.is_timed() => comparison_cell(ratio),
        _ => Cell::default(),
    }
}

/// Adds the compiler as a key, if an arm's name alone would not tell its rows apart. Returns whether it did.
pub fn add_compiler_if_needed(table: &mut ArmTable) -> bool {
    let has_repeated_arms = table.items().iter().any(|entry| entry.is_repeated);
    if has_repeated_arms {
        table.column(ColumnRole::Key, "compiler", |entry| &entry.result.compiler);
    }
    has_repeated_arms
}

/// Adds the median, the 90th percentile and the mean.
pub fn add_spread(table: &mut ArmTable) {
    table.measure(ColumnRole::Extra, "p50", Unit::Microseconds, |entry| entry.result.time.p50_us);
    table.measure(ColumnRole::Extra, "p90", Unit::Microseconds, |entry| entry.result.time.p90_us);
    table.measure(ColumnRole::Extra, "mean", Unit::Microseconds, |entry| entry.result.time.mean_us);
}

/// Adds the ratio to the baseline, and its interval.
pub fn add_ratio(table: &mut ArmTable) {
    table.column(ColumnRole::Extra, ">ratio", |entry| ratio_cell(entry.result.ratio.as_ref()));
    table.column(ColumnRole::Extra, "95% interval", |entry| interval_cell(entry.result.ratio.as_ref()));
}

/// Adds the time of each phase that any arm has.
pub fn add_phases(table: &mut ArmTable) {
    let phases = table.items().iter().flat_map(|entry| &entry.result.phases);
    for name in distinct(phases.map(|phase| &phase.name)) {
        table.measure(ColumnRole::Detail, &format!("{name} µs"), Unit::Microseconds, |entry| {
            entry.result.phases.iter().find(|phase| phase.name == *name)?.time.p10_us
        });
    }
}

/// Adds the throughputs that follow from the declared work and the p10 time.
pub fn add_rates(table: &mut ArmTable, record: &Bench) {
    // An amount for each microsecond is the same as millions for each second.
    let millions_per_s = |entry: &ArmEntry, amount: Option<f64>| Some(amount? / entry.result.time.p10_us?);
    let billions_per_s = |entry: &ArmEntry, amount: Option<f64>| Some(millions_per_s(entry, amount)? / 1e3);
    let share_of_bandwidth = |entry: &ArmEntry| {
        Some(billions_per_s(entry, entry.result.bytes)? / record.conditions.bandwidth_gb_per_s?)
    };

    table.measure(ColumnRole::Detail, "GFLOP/s", Unit::GigaflopsPerSecond, |entry| {
        billions_per_s(entry, entry.result.flops)
    });
    table.measure(ColumnRole::Detail, "GB/s", Unit::GigabytesPerSecond, |entry| {
        billions_per_s(entry, entry.result.bytes)
    });
    table.column(ColumnRole::Detail, ">of bandwidth", |entry| Cell::percent(share_of_bandwidth(entry)));
    table.measure(ColumnRole::Detail, "M items/s", Unit::MegaitemsPerSecond, |entry| {
        millions_per_s(entry, entry.result.items)
    });
}

/// Adds the driver's statistics. Each is the worst among the arm's kernels.
pub fn add_statistics(table: &mut ArmTable, record: &Bench) {
    let pipelines = |entry: &ArmEntry| -> Vec<&Pipeline> {
        if !record.device_of(entry.result).statistics {
            return Vec::new();
        }
        entry
            .result
            .pipelines
            .iter()
            .filter_map(|&index| record.pipelines.get(index))
            .collect()
    };
    let highest = |entry: &ArmEntry, statistic: fn(&Pipeline) -> Option<u64>| {
        pipelines(entry).into_iter().filter_map(statistic).max()
    };

    table.column(ColumnRole::Detail, ">registers", |entry| Cell::count(highest(entry, |row| row.registers)));
    table.column(ColumnRole::Detail, ">scratch B", |entry| {
        let bytes = highest(entry, |row| row.scratch_bytes);
        Cell::count(bytes).toned(Tone::Poor, bytes > Some(0))
    });
    table
        .column(ColumnRole::Detail, ">shared B", |entry| Cell::count(highest(entry, |row| row.shared_bytes)));
    table.column(ColumnRole::Detail, ">occupancy", |entry| {
        Cell::percent(pipelines(entry).iter().filter_map(|row| row.occupancy).min_by(f64::total_cmp))
    });
}

/// Adds a column for each metric that the oracles counted.
pub fn add_metrics(table: &mut ArmTable) {
    let entries = table.items();
    let role = if entries.iter().any(|entry| entry.result.verdict == Verdict::Approximate) {
        // The metrics say how much error an approximate arm's speed costs.
        ColumnRole::Answer
    } else if entries.iter().any(|entry| entry.is_timed()) {
        ColumnRole::Extra
    } else {
        ColumnRole::Detail
    };

    let format = |value: f64| if value.fract() == 0.0 { format!("{value:.0}") } else { figure(value) };
    for name in distinct(entries.iter().flat_map(|entry| entry.result.metrics.keys())) {
        let heading = format!(">{}", name.replace('_', " "));
        table.column(role, &heading, |entry| Cell::number(entry.result.metrics.get(name).copied(), format));
    }
}
