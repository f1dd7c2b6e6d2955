//! Compares the places of a `bench` or `verify` run: which device each has, and how its times stand against the first's.

use super::ratios::{comparison_cell, interval_cell, ratio_cell};
use super::suite_results::{ArmEntry, SuiteResults};
use super::{distinct, grouped};
use crate::measure::estimate::geometric_mean;
use crate::measure::ties::RankedArm;
use crate::results::{Bench, Device, Measurement, Ratio};
use crate::table::{Cell, ColumnRole, TableBuilder};
use crate::words::{factor, listed};

/// If every row ties, their mean is given only if it is this far from 1.
const LEAST_NOTED_MEAN: f64 = 1.015;

/// The name and the device of each place at which an arm ran.
pub fn devices(record: &Bench) -> Vec<(&str, &Device)> {
    let mut places = Vec::new();
    for (name, results) in grouped(&record.results, |result| result.on.as_deref()) {
        places.extend(name.map(|name| (results[0].device_index, name, record.device_of(results[0]))));
    }
    places.sort_by_key(|&(index, ..)| index);
    places.into_iter().map(|(_, name, device)| (name, device)).collect()
}

/// How an arm's time at one place compares with its time at an earlier one.
pub struct PlaceComparison<'a> {
    pub ratio: &'a Ratio,
    /// Whether the two cannot be told apart.
    pub is_tie: bool,
}

impl<'a> PlaceComparison<'a> {
    /// Compares a result with the same arm's result at its first place, which is among the earlier results of its case.
    pub fn of(result: &'a Measurement, earlier: &[&Measurement], timer_step_ns: Option<f64>) -> Option<Self> {
        let ratio = result.place_ratio.as_ref()?;
        let is_partner =
            |other: &&&Measurement| other.arm == result.arm && other.on.as_ref() == Some(&ratio.baseline);
        let first = earlier.iter().rfind(is_partner)?;
        Some(Self { ratio, is_tie: RankedArm::places_tie(result, first, timer_step_ns) })
    }
}

/// Whether a result is the baseline's arm at a later place, so that its two ratios are one.
pub fn is_baseline_elsewhere(result: &Measurement) -> bool {
    let both = result.ratio.as_ref().zip(result.place_ratio.as_ref());
    both.is_some_and(|(ratio, place_ratio)| {
        ratio.value == place_ratio.value && ratio.interval == place_ratio.interval
    })
}

/// Adds the columns that compare each row with the same arm at the first place. With one arm there are none, since that
/// row is the baseline.
pub fn add_comparison<'a>(table: &mut TableBuilder<'a, &'a ArmEntry<'a>>) {
    let entries = table.items();
    let ratio = |entry: &ArmEntry<'a>| entry.result.place_ratio.as_ref();
    let first_places = distinct(entries.iter().filter_map(|entry| Some(&ratio(entry)?.baseline)));
    let repeats_baseline = entries
        .iter()
        .all(|entry| entry.result.ratio.is_none() || is_baseline_elsewhere(entry.result));
    if first_places.is_empty() || repeats_baseline {
        return;
    }

    let place = if first_places.len() == 1 { first_places[0].as_str() } else { "its first place" };
    table.column(ColumnRole::Answer, &format!("against itself on {place}"), |entry| {
        match &entry.against_first_place {
            Some(PlaceComparison { ratio, is_tie: true }) if ratio.interval.is_some() => {
                Cell::ordered("tie", ratio.value)
            }
            Some(PlaceComparison { ratio, .. }) => comparison_cell(Some(ratio)),
            None => Cell::default(),
        }
    });
    table.column(ColumnRole::Extra, ">place ratio", |entry| ratio_cell(ratio(entry)));
    table.column(ColumnRole::Extra, "its 95% interval", |entry| interval_cell(ratio(entry)));
}

/// A sentence for each later place, such as `new is 1.25× faster than old.` There are none if nothing was timed.
pub fn findings(suite: &SuiteResults) -> Vec<String> {
    let compared = suite
        .entries
        .iter()
        .filter_map(|entry| Some((entry, entry.against_first_place.as_ref()?)));
    let by_pair =
        grouped(compared, |(entry, comparison)| (entry.result.on.clone(), &comparison.ratio.baseline));

    let mut sentences = Vec::new();
    for ((place, first), rows) in by_pair {
        let place = place.unwrap_or_default();
        let differing: Vec<_> = rows.iter().filter(|(_, comparison)| !comparison.is_tie).collect();
        sentences.push(if rows.iter().any(|(_, comparison)| comparison.ratio.interval.is_none()) {
            format!("Give --iterations 6 or more to compare {place} with {first}.")
        } else if differing.is_empty() {
            let extent = if rows.len() > 1 { format!(" in all {} rows", rows.len()) } else { String::new() };
            // A small change in many rows shows only in their mean.
            let mean = mean_ratio(&rows);
            let has_shifted = rows.len() > 1 && mean.max(1.0 / mean) >= LEAST_NOTED_MEAN;
            let shift = format!(", but is {} as a geometric mean", faster_or_slower(mean));
            format!("{place} ties with {first}{extent}{}.", if has_shifted { &shift } else { "" })
        } else if let [(_, only)] = rows[..] {
            format!("{place} is {} than {first}.", faster_or_slower(only.ratio.value))
        } else {
            format!("{place} against {first}: {}.", describe_rows(suite, &rows))
        });
    }
    sentences
}

/// Counts the rows that are faster, slower and tied, with the greatest change each way, and gives their mean.
fn describe_rows(suite: &SuiteResults, rows: &[(&ArmEntry, &PlaceComparison)]) -> String {
    let mut parts = Vec::new();
    for (word, is_faster) in [("faster", true), ("slower", false)] {
        let side = rows
            .iter()
            .filter(|(_, row)| !row.is_tie && (row.ratio.value < 1.0) == is_faster);
        let size = |row: &PlaceComparison| row.ratio.value.max(1.0 / row.ratio.value);
        let Some((entry, greatest)) = side.clone().max_by(|(_, a), (_, b)| size(a).total_cmp(&size(b)))
        else {
            continue;
        };
        let name = format!("{} {}", entry.result.arm, suite.case_label(&entry.result.case));
        let count = side.count();
        let bound = if count > 1 { "up to " } else { "" };
        parts.push(format!("{word} in {count} ({bound}{}×, {})", factor(size(greatest)), name.trim_end()));
    }
    let tie_count = rows.iter().filter(|(_, row)| row.is_tie).count();
    if tie_count > 0 {
        parts.push(format!("tied in {tie_count}"));
    }

    let mean = faster_or_slower(mean_ratio(rows));
    format!("of {} rows, {}; {mean} as a geometric mean", rows.len(), listed(parts))
}

/// The geometric mean of the rows' ratios.
fn mean_ratio(rows: &[(&ArmEntry, &PlaceComparison)]) -> f64 {
    let ratios: Vec<f64> = rows.iter().map(|(_, row)| row.ratio.value).collect();
    geometric_mean(&ratios)
}

fn faster_or_slower(ratio: f64) -> String {
    if ratio < 1.0 {
        format!("{}× faster", factor(1.0 / ratio))
    } else {
        format!("{}× slower", factor(ratio))
    }
}
