//! The plots of `bench`: time against size, ratios to the baseline, and the distributions of the samples.
//!
//! The size axis is the axis of the cases that goes along x. A sweep is a set of cases that differ only on that axis.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::{Gallery, Plot};
use crate::report::plot::lines::{self, PlotLine};
use crate::report::plot::{self, Caption, PlotMarks, TimePoint, fit_labels, rows};
use crate::report::suite_results::{ArmEntry, suites};
use crate::report::{distinct, grouped};
use crate::results::{Bench, Cache, Case};
use crate::words::{joined, listed};

/// The most lines that a reader can tell apart in one plot.
const MAX_LINES: usize = 12;
/// The most sweeps of one suite that get a plot of time against size.
const MAX_SWEEPS: usize = 36;
/// The most cases of one suite that get plots of their own.
const MAX_CASES: usize = 12;

/// Three galleries for each suite that has times.
pub fn galleries(record: &Bench, name: &str, marks: &mut PlotMarks) -> Vec<Gallery> {
    let suites = suites(record);
    let mut galleries = Vec::new();
    for suite in &suites {
        let timed: Vec<_> = suite
            .entries
            .iter()
            .filter(|entry| entry.result.time.p10_us > Some(0.0))
            .collect();
        if !timed.is_empty() {
            let name = if suites.len() > 1 { format!("{name} {}", suite.name) } else { name.into() };
            galleries.extend(BenchPlotter::new(record, name, &timed).galleries(marks));
        }
    }
    galleries
}

/// Reads an axis's value as a size: a number that is not negative, or the area of a resolution such as `640x360`.
fn as_size(value: &Value) -> Option<f64> {
    if let Some(number) = value.as_f64() {
        return (number >= 0.0).then_some(number);
    }
    let (width, height) = value.as_str()?.split_once('x')?;
    let width: u32 = width.parse().ok()?;
    let height: u32 = height.parse().ok()?;
    Some(f64::from(width) * f64::from(height))
}

/// Adds to a gallery's lead that only some of its sweeps or cases are plotted, if that is so.
fn lead_with_count(lead: &str, plotted: usize, total: usize) -> String {
    if plotted < total {
        format!("{lead} {plotted} of {total} are plotted; the table has them all.")
    } else {
        lead.into()
    }
}

/// Plots the timed results of one suite in one run.
struct BenchPlotter<'a> {
    record: &'a Bench,
    /// The start of every plot's name.
    name: String,
    entries: &'a [&'a ArmEntry<'a>],
    /// The axes that have several values.
    varying_axes: Vec<&'a str>,
    /// The varying axis that goes along x, if any is a size.
    size_axis: Option<&'a str>,
}

impl<'a> BenchPlotter<'a> {
    fn new(record: &'a Bench, name: String, entries: &'a [&'a ArmEntry<'a>]) -> Self {
        let mut axes: IndexMap<&str, IndexSet<&Value>> = IndexMap::new();
        for (axis, value) in entries.iter().flat_map(|entry| entry.result.case.iter()) {
            axes.entry(axis).or_default().insert(value);
        }
        axes.retain(|_, values| values.len() > 1);

        // Prefer plain numbers to resolutions, then the axis with most values, and then the first.
        let size_axes = axes
            .iter()
            .filter(|(axis, values)| **axis != "seed" && values.iter().all(|value| as_size(value).is_some()));
        let preferred = size_axes.rev().max_by_key(|(_, values)| (values[0].is_number(), values.len()));
        let size_axis = preferred.map(|(axis, _)| *axis);
        Self { record, name, entries, varying_axes: axes.keys().copied().collect(), size_axis }
    }

    fn galleries(&self, marks: &mut PlotMarks) -> Vec<Gallery> {
        let entries = || self.entries.iter().copied();
        let sweeps = grouped(entries(), |entry| self.without_size(&entry.result.case).to_string());
        let mut cases = grouped(entries(), |entry| entry.result.case.to_string());
        let case_count = cases.len();
        if case_count > MAX_CASES {
            // Keep only the largest case of each of the first sweeps.
            let largest = sweeps
                .values()
                .filter_map(|sweep| sweep.iter().max_by(|a, b| self.size(a).total_cmp(&self.size(b))));
            let kept = distinct(largest.take(MAX_CASES).map(|entry| entry.result.case.to_string()));
            cases.retain(|case, _| kept.contains(case));
        }
        // The largest cases come first, since they say most and only the first few plots are unfolded.
        cases.sort_by(|_, a, _, b| self.size(b[0]).total_cmp(&self.size(a[0])));

        let suite = &self.entries[0].result.suite;
        let times_lead =
            "Lower is faster. Each key lists the arms from fastest to slowest at the right-hand edge.";
        let ratios_lead =
            "Left of the line is faster than the baseline. Whiskers are 95% intervals. One plot is one case.";
        let samples_lead = "Each arm's samples around its own median, with ticks at p10 and p90. Samples past the edge \
                            are counted at the edge. One plot is one case.";
        vec![
            Gallery {
                title: format!("{suite}: time against {}", self.size_axis.unwrap_or_default()),
                lead: lead_with_count(times_lead, MAX_SWEEPS, sweeps.len()),
                figures: sweeps
                    .values()
                    .take(MAX_SWEEPS)
                    .flat_map(|sweep| self.plot_times(sweep, marks))
                    .collect(),
            },
            Gallery {
                title: format!("{suite}: ratios to the baseline"),
                lead: lead_with_count(ratios_lead, cases.len(), case_count),
                figures: cases.values().filter_map(|case| self.plot_ratios(case)).collect(),
            },
            Gallery {
                title: format!("{suite}: sample distributions"),
                lead: lead_with_count(samples_lead, cases.len(), case_count),
                figures: cases.values().filter_map(|case| self.plot_distributions(case)).collect(),
            },
        ]
    }

    /// A case without its size axis, which is what all the cases of its sweep share.
    fn without_size(&self, case: &Case) -> Case {
        case.only(|axis| Some(axis) != self.size_axis)
    }

    /// An entry's value on the size axis, or 0 if it has none.
    fn size(&self, entry: &ArmEntry) -> f64 {
        self.size_axis
            .and_then(|axis| as_size(entry.result.case.get(axis)?))
            .unwrap_or_default()
    }

    /// A caption with the varying axes in its title, and the other axes and the conditions in its notes.
    fn caption(&self, case: &Case, entries: &[&ArmEntry]) -> Caption {
        let varying = case.only(|axis| self.varying_axes.contains(&axis));
        let constant = case.only(|axis| !self.varying_axes.contains(&axis));
        let compilers = listed(entries.iter().map(|entry| &entry.result.compiler));
        let cache = if self.record.conditions.cache == Cache::Cold { "cold" } else { "warm" };

        let title = format!("{} {varying}", entries[0].result.suite).trim_end().into();
        let conditions = format!("Compiled by {compilers}; {cache} caches. {constant}");
        let devices = entries
            .iter()
            .map(|entry| super::measured_on(self.record.device_of(entry.result)));
        let mut notes: Vec<String> = distinct(devices).into_iter().collect();
        notes.push(conditions);
        Caption { title, notes }
    }

    /// Names and describes a drawn plot.
    fn finish_plot(&self, kind: &str, case: &Case, caption: &Caption, svg: String, key: Vec<String>) -> Plot {
        let values = joined(self.varying_axes.iter().filter_map(|axis| case.display_value(axis)), " ");
        let description = format!("Plot of {kind}: {}", caption.title);
        Plot { name: format!("{} {kind} {values}", self.name), description, svg, key }
    }

    /// Plots time against size for one sweep. Many arms are split evenly over several plots with the same axes.
    fn plot_times(&self, sweep: &[&ArmEntry], marks: &mut PlotMarks) -> Vec<Plot> {
        let Some(axis) = self.size_axis else { return Vec::new() };
        let mut arms = self.lines_of(sweep, marks);
        if arms.iter().all(|arm| arm.points.len() < 2) {
            return Vec::new();
        }

        let ticks = self.size_ticks(sweep, axis);
        let all_times: Vec<f64> =
            arms.iter().flat_map(|arm| &arm.points).map(|point| point.time_us).collect();
        let case = self.without_size(&sweep[0].result.case);
        let arm_count = arms.len();
        let part_count = arm_count.div_ceil(MAX_LINES);
        let arms_per_part = arm_count.div_ceil(part_count);

        let mut plots = Vec::new();
        for (index, part) in arms.chunks_mut(arms_per_part).enumerate() {
            let mut caption = self.caption(&case, sweep);
            if part_count > 1 {
                let first = index * arms_per_part + 1;
                let last = index * arms_per_part + part.len();
                caption.title += &format!(
                    ", part {} of {part_count}: places {first} to {last} of {arm_count} arms",
                    index + 1
                );
            }

            let names: Vec<String> = part.iter().map(|arm| arm.label.clone()).collect();
            let (labels, key) = fit_labels(&names, lines::MAX_LABEL_LENGTH);
            for (arm, label) in part.iter_mut().zip(labels) {
                arm.label = label;
            }
            let svg = lines::draw(&caption, axis, &ticks, &all_times, part);
            plots.push(self.finish_plot("time", &case, &caption, svg, key));
        }
        plots
    }

    /// A line for each arm of a sweep. Those that reach the greatest size come first, from fastest to slowest there.
    fn lines_of(&self, sweep: &[&ArmEntry], marks: &mut PlotMarks) -> Vec<PlotLine> {
        let mut arms = Vec::new();
        for (label, entries) in grouped(sweep.iter().copied(), |entry| entry.label()) {
            let point = |entry: &ArmEntry| {
                Some(TimePoint { x: self.size(entry), time_us: entry.result.time.p10_us? })
            };
            let mut points: Vec<_> = entries.into_iter().filter_map(point).collect();
            points.sort_by(|a, b| a.x.total_cmp(&b.x));
            arms.push(PlotLine { mark: marks.of(&label), label, points });
        }

        let end = |arm: &PlotLine| arm.points.last().copied().unwrap_or_default();
        arms.sort_by(|a, b| end(b).x.total_cmp(&end(a).x).then(end(a).time_us.total_cmp(&end(b).time_us)));
        arms
    }

    /// Each size of a sweep, with its label.
    fn size_ticks(&self, sweep: &[&ArmEntry], axis: &str) -> Vec<(f64, String)> {
        let mut sizes_by_label = IndexMap::new();
        for entry in sweep {
            let case = &entry.result.case;
            let number = case.get(axis).and_then(Value::as_f64);
            if let Some(label) = number.map(plot::format_size).or(case.display_value(axis)) {
                sizes_by_label.insert(label, self.size(entry));
            }
        }
        sizes_by_label.into_iter().map(|(label, size)| (size, label)).collect()
    }

    /// Plots the ratios of one case's arms to its baseline, if it has any.
    fn plot_ratios(&self, entries: &[&ArmEntry]) -> Option<Plot> {
        let baseline = entries.iter().find(|entry| entry.result.ratio.is_none())?;
        let compared = entries
            .iter()
            .filter_map(|entry| Some((entry.label(), entry.result.ratio.as_ref()?)));
        let (names, ratios): (Vec<_>, Vec<_>) = compared.unzip();
        if ratios.is_empty() {
            return None;
        }

        let (labels, key) = fit_labels(&names, rows::MAX_LABEL_LENGTH);
        let arms: Vec<_> = labels.into_iter().zip(ratios).collect();
        let case = &baseline.result.case;
        let mut caption = self.caption(case, entries);
        caption.notes.insert(0, format!("The baseline is {}.", baseline.label()));
        let svg = rows::draw_ratios(&caption, "the baseline's", &arms);
        Some(self.finish_plot("ratios", case, &caption, svg, key))
    }

    /// Plots the samples of one case's arms, if any arm has several.
    fn plot_distributions(&self, entries: &[&ArmEntry]) -> Option<Plot> {
        let sampled = entries.iter().filter(|entry| entry.result.samples_us.len() > 1);
        let (names, results): (Vec<_>, Vec<_>) = sampled.map(|entry| (entry.label(), entry.result)).unzip();
        let case = &results.first()?.case;

        let (labels, key) = fit_labels(&names, rows::MAX_LABEL_LENGTH);
        let arms: Vec<_> = labels.into_iter().zip(results).collect();
        let caption = self.caption(case, entries);
        let svg = rows::draw_distributions(&caption, &arms);
        Some(self.finish_plot("samples", case, &caption, svg, key))
    }
}
