//! The columns of a table of arms.

use indexmap::IndexSet;

use crate::report::ranking::{comparison, interval_cell, ratio_cell};
use crate::report::suite_results::ArmEntry;
use crate::results::{Bench, Measurement, Pipeline, Verdict};
use crate::table::{Cell, ColumnRole, Table, TableBuilder, Tone, Unit, figure};

/// A baseline with a longer name would widen its column, so the heading does not name it.
const SHORT_NAME: usize = 13;

pub type Columns<'a> = TableBuilder<'a, &'a ArmEntry<'a>>;

/// The columns that every table of arms leads with: name, verdict, time and comparison.
pub fn leading<'a>(title: &str, entries: &'a [&'a ArmEntry<'a>]) -> Columns<'a> {
    let contested = entries.iter().any(|entry| entry.result.ratio.is_some());
    let baselines: IndexSet<_> = entries
        .iter()
        .filter_map(|entry| Some(&entry.result.ratio.as_ref()?.baseline))
        .collect();
    let is_swept = |name: &str| {
        entries
            .iter()
            .any(|entry| entry.result.arm == name && !entry.result.params.is_empty())
    };
    let baseline = baselines
        .first()
        .filter(|name| baselines.len() == 1 && name.len() <= SHORT_NAME && !is_swept(name));
    let mut table = Table::over(title, entries);
    table.column(ColumnRole::Name, "arm", |entry| {
        Cell::from(entry.result.name.as_str()).toned(Tone::Good, contested && entry.leads)
    });
    table.column(ColumnRole::Answer, "output", |entry| verdict(entry));
    table.measure(ColumnRole::Answer, "p10 µs", Unit::Microseconds, |entry| entry.result.time.p10_us);
    if contested {
        let heading = format!("against {}", baseline.map_or("baseline", |name| name));
        table.column(ColumnRole::Answer, &heading, |entry| {
            against_baseline(entry).toned(Tone::Good, entry.leads)
        });
    }
    table
}

pub fn verdict(entry: &ArmEntry) -> Cell {
    let verdict = entry.result.verdict;
    let cell = Cell::from(verdict.to_string()).toned(Tone::Wrong, verdict == Verdict::Wrong);
    cell.toned(Tone::Poor, verdict == Verdict::Unchecked)
}

pub fn against_baseline(entry: &ArmEntry) -> Cell {
    match entry.result.ratio.as_ref() {
        Some(ratio) if entry.leads && entry.baseline_leads && ratio.interval.is_some() => {
            Cell::ordered("tie", ratio.value)
        }
        ratio => entry.relative_time().map(|_| comparison(ratio)).unwrap_or_default(),
    }
}

pub fn add_spread(table: &mut Columns) {
    table.measure(ColumnRole::Extra, "p50", Unit::Microseconds, |entry| entry.result.time.p50_us);
    table.measure(ColumnRole::Extra, "p90", Unit::Microseconds, |entry| entry.result.time.p90_us);
    table.measure(ColumnRole::Extra, "mean", Unit::Microseconds, |entry| entry.result.time.mean_us);
}

pub fn add_ratio(table: &mut Columns) {
    table.column(ColumnRole::Extra, ">ratio", |entry| ratio_cell(entry.result.ratio.as_ref()));
    table.column(ColumnRole::Extra, "95% interval", |entry| interval_cell(entry.result.ratio.as_ref()));
}

pub fn add_phases(table: &mut Columns) {
    let phases = table.items().iter().flat_map(|entry| &entry.result.phases);
    for name in phases.map(|phase| &phase.name).collect::<IndexSet<_>>() {
        table.measure(ColumnRole::Detail, &format!("{name} µs"), Unit::Microseconds, |entry| {
            entry.result.phases.iter().find(|phase| phase.name == *name)?.time.p10_us
        });
    }
}

pub fn add_rates(table: &mut Columns, record: &Bench) {
    let per_us = |entry: &ArmEntry, amount: fn(&Measurement) -> Option<f64>| {
        Some(amount(entry.result)? / entry.result.time.p10_us?)
    };
    let gb_per_s = |entry: &ArmEntry| Some(per_us(entry, |result| result.bytes)? / 1e3);
    table.measure(ColumnRole::Detail, "GFLOP/s", Unit::GigaflopsPerSecond, |entry| {
        Some(per_us(entry, |result| result.flops)? / 1e3)
    });
    table.measure(ColumnRole::Detail, "GB/s", Unit::GigabytesPerSecond, |entry| gb_per_s(entry));
    table.column(ColumnRole::Detail, ">of bandwidth", |entry| {
        Cell::percent(
            gb_per_s(entry)
                .zip(record.conditions.bandwidth_gb_per_s)
                .map(|(rate, most)| rate / most),
        )
    });
    table.measure(ColumnRole::Detail, "M items/s", Unit::MegaitemsPerSecond, |entry| {
        per_us(entry, |result| result.items)
    });
}

/// The worst of each statistic among an arm's kernels.
pub fn add_statistics(table: &mut Columns, record: &Bench) {
    let pipelines = |entry: &ArmEntry| {
        let rows = entry.result.pipelines.iter().filter_map(|&index| record.pipelines.get(index));
        rows.filter(|_| record.device.statistics).collect::<Vec<_>>()
    };
    let most = |entry: &ArmEntry, field: fn(&Pipeline) -> Option<u64>| {
        pipelines(entry).into_iter().filter_map(field).max()
    };
    table.column(ColumnRole::Detail, ">registers", |entry| Cell::count(most(entry, |row| row.registers)));
    table.column(ColumnRole::Detail, ">scratch B", |entry| {
        let bytes = most(entry, |row| row.scratch_bytes);
        Cell::count(bytes).toned(Tone::Poor, bytes > Some(0))
    });
    table.column(ColumnRole::Detail, ">shared B", |entry| Cell::count(most(entry, |row| row.shared_bytes)));
    table.column(ColumnRole::Detail, ">occupancy", |entry| {
        Cell::percent(pipelines(entry).iter().filter_map(|row| row.occupancy).min_by(f64::total_cmp))
    });
}

/// What the oracles counted. Beside times, that is for those who ask, unless it is the price of an approximate arm's time.
pub fn add_metrics(table: &mut Columns) {
    let entries = table.items();
    let role = match entries.iter().any(|entry| entry.relative_time().is_some()) {
        _ if entries.iter().any(|entry| entry.result.verdict == Verdict::Approximate) => ColumnRole::Answer,
        true => ColumnRole::Extra,
        false => ColumnRole::Detail,
    };
    let spell = |value: f64| if value.fract() == 0.0 { format!("{value:.0}") } else { figure(value) };
    for name in entries
        .iter()
        .flat_map(|entry| entry.result.metrics.keys())
        .collect::<IndexSet<_>>()
    {
        table.column(role, &format!(">{}", name.replace('_', " ")), |entry| {
            Cell::number(entry.result.metrics.get(name).copied(), spell)
        });
    }
}
