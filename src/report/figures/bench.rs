//! The plots of a bench: time against size, ratios, and sample distributions.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::{Gallery, Plot};
use crate::report::grouped;
use crate::report::plot::{self, Caption, PlotMarks, lines, rows, tell_apart};
use crate::report::suite_results::{ArmEntry, suites};
use crate::results::{Bench, Cache, Case};
use crate::words::listed;

/// The most lines that one plot can keep apart.
const LINES: usize = 12;
/// The most sweeps of one suite that get a plot of time against size.
const SWEEPS: usize = 36;
/// The most cases of one suite that get plots of their own.
const CASES: usize = 12;

pub fn galleries(record: &Bench, name: &str, marks: &mut PlotMarks) -> Vec<Gallery> {
    let suites = suites(record);
    let mut galleries = Vec::new();
    for suite in &suites {
        let timed: Vec<_> = suite
            .entries
            .iter()
            .filter(|entry| entry.result.time.p10_us > Some(0.0))
            .collect();
        let name = if suites.len() > 1 { format!("{name} {}", suite.name) } else { name.into() };
        if !timed.is_empty() {
            galleries.extend(BenchPlotter::new(record, name, &timed).galleries(marks));
        }
    }
    galleries
}

/// A value of an axis as a size: a number, or the area of `WxH`.
fn size(value: &Value) -> Option<f64> {
    let area = |(width, height): (&str, &str)| {
        Some(width.parse::<u32>().ok()? as f64 * height.parse::<u32>().ok()? as f64)
    };
    value
        .as_f64()
        .or_else(|| area(value.as_str()?.split_once('x')?))
        .filter(|size| *size >= 0.0)
}

/// Plots the timed results of one suite in one run.
struct BenchPlotter<'a> {
    record: &'a Bench,
    name: String,
    entries: &'a [&'a ArmEntry<'a>],
    /// The axes that have several values.
    varying: Vec<&'a str>,
    /// The one among them that goes along x.
    size_axis: Option<&'a str>,
}

impl<'a> BenchPlotter<'a> {
    fn new(record: &'a Bench, name: String, entries: &'a [&'a ArmEntry<'a>]) -> Self {
        let mut axes: IndexMap<&str, IndexSet<&Value>> = IndexMap::new();
        for (axis, value) in entries.iter().flat_map(|entry| entry.result.case.iter()) {
            axes.entry(axis).or_default().insert(value);
        }
        axes.retain(|_, values| values.len() > 1);
        let sizes = axes
            .iter()
            .filter(|(axis, values)| **axis != "seed" && values.iter().all(|v| size(v).is_some()));
        // Plain numbers before resolutions; then the axis with most values; then the first.
        let size_axis = sizes.rev().max_by_key(|(_, values)| (values[0].is_number(), values.len()));
        let varying = axes.keys().copied().collect();
        let size_axis = size_axis.map(|(axis, _)| *axis);
        Self { record, name, entries, varying, size_axis }
    }

    fn galleries(&self, marks: &mut PlotMarks) -> Vec<Gallery> {
        let suite = &self.entries[0].result.suite;
        let sweeps = grouped(self.entries.iter().copied(), |entry| self.held(&entry.result.case).to_string());
        let mut cases = grouped(self.entries.iter().copied(), |entry| entry.result.case.to_string());
        let all_cases = cases.len();
        if all_cases > CASES {
            let largest = sweeps
                .values()
                .flat_map(|sweep| sweep.iter().max_by(|a, b| self.x(a).total_cmp(&self.x(b))));
            let kept: IndexSet<_> = largest.take(CASES).map(|entry| entry.result.case.to_string()).collect();
            cases.retain(|case, _| kept.contains(case));
        }
        // The largest cases say most, and only the first few plots are unfolded.
        cases.sort_by(|_, a, _, b| self.x(b[0]).total_cmp(&self.x(a[0])));
        let share = |shown, all| match shown < all {
            true => format!(" {shown} of {all} are plotted; the table has them all."),
            false => String::new(),
        };
        let some_cases = share(cases.len(), all_cases);
        vec![
            Gallery {
                title: format!("{suite}: time against {}", self.size_axis.unwrap_or_default()),
                lead: "Lower is faster. Each key lists the arms from fastest to slowest at the right-hand edge.".to_owned()
                    + &share(SWEEPS, sweeps.len()),
                figures: sweeps.values().take(SWEEPS).flat_map(|sweep| self.times(sweep, marks)).collect(),
            },
            Gallery {
                title: format!("{suite}: ratios to the baseline"),
                lead: "Left of the line is faster than the baseline. Whiskers are 95% intervals. One plot is one case."
                    .to_owned()
                    + &some_cases,
                figures: cases.values().filter_map(|case| self.ratios(case)).collect(),
            },
            Gallery {
                title: format!("{suite}: sample distributions"),
                lead: "Each arm's samples around its own median, with ticks at p10 and p90. Samples past the edge \
                       are counted at the edge. One plot is one case."
                    .to_owned()
                    + &some_cases,
                figures: cases.values().filter_map(|case| self.distributions(case)).collect(),
            },
        ]
    }

    /// What a sweep along the size axis holds still.
    fn held(&self, case: &Case) -> Case {
        case.only(|axis| Some(axis) != self.size_axis)
    }

    fn x(&self, entry: &ArmEntry) -> f64 {
        self.size_axis
            .and_then(|axis| size(entry.result.case.get(axis)?))
            .unwrap_or_default()
    }

    fn caption(&self, case: &Case, entries: &[&ArmEntry]) -> Caption {
        let [varying, constant] =
            [true, false].map(|varies| case.only(|axis| self.varying.contains(&axis) == varies));
        let compilers = listed(entries.iter().map(|entry| &entry.result.compiler));
        let cache = if self.record.conditions.cache == Cache::Cold { "cold" } else { "warm" };
        let conditions = format!("Compiled by {compilers}; {cache} caches. {constant}");
        let title = format!("{} {varying}", entries[0].result.suite).trim_end().into();
        Caption { title, notes: vec![super::measured_on(&self.record.device), conditions] }
    }

    fn figure(&self, kind: &str, case: &Case, caption: &Caption, svg: String, key: Vec<String>) -> Plot {
        let values = self
            .varying
            .iter()
            .filter_map(|axis| case.spelt(axis))
            .collect::<Vec<_>>()
            .join(" ");
        let description = format!("Plot of {kind}: {}", caption.title);
        Plot { name: format!("{} {kind} {values}", self.name), description, svg, key }
    }

    fn times(&self, sweep: &[&ArmEntry], marks: &mut PlotMarks) -> Vec<Plot> {
        let Some(axis) = self.size_axis else { return Vec::new() };
        let tick = |entry: &&ArmEntry| {
            let case = &entry.result.case;
            let text = case.get(axis)?.as_f64().map(plot::size_text).or(case.spelt(axis))?;
            Some((text, self.x(entry)))
        };
        let ticks = IndexMap::<_, _>::from_iter(sweep.iter().filter_map(tick));
        let ticks: Vec<_> = ticks.into_iter().map(|(text, size)| (size, text)).collect();
        let mut arms: Vec<_> = grouped(sweep, |entry| entry.label())
            .into_iter()
            .map(|(name, entries)| {
                let mut points: Vec<_> = entries
                    .iter()
                    .filter_map(|entry| Some((self.x(entry), entry.result.time.p10_us?)))
                    .collect();
                points.sort_by(|a, b| a.0.total_cmp(&b.0));
                lines::PlotLine { mark: marks.of(&name), label: name, points }
            })
            .collect();
        if arms.iter().all(|arm| arm.points.len() < 2) {
            return Vec::new();
        }
        let end = |arm: &lines::PlotLine| arm.points.last().copied().unwrap_or_default();
        arms.sort_by(|a, b| end(b).0.total_cmp(&end(a).0).then(end(a).1.total_cmp(&end(b).1)));
        let times: Vec<_> = arms.iter().flat_map(|arm| &arm.points).map(|(_, time)| *time).collect();
        let case = self.held(&sweep[0].result.case);
        let all = arms.len();
        let parts = all.div_ceil(LINES);
        let each = all.div_ceil(parts);
        let figure = |(index, arms): (usize, &mut [lines::PlotLine])| {
            let mut caption = self.caption(&case, sweep);
            if parts > 1 {
                let first = index * each + 1;
                let last = index * each + arms.len();
                caption.title +=
                    &format!(", part {} of {parts}: places {first} to {last} of {all} arms", index + 1);
            }
            let (labels, key) = tell_apart(arms.iter().map(|arm| arm.label.clone()).collect(), lines::LABEL);
            arms.iter_mut().zip(labels).for_each(|(arm, label)| arm.label = label);
            self.figure("time", &case, &caption, lines::draw(&caption, axis, &ticks, &times, arms), key)
        };
        arms.chunks_mut(each).enumerate().map(figure).collect()
    }

    fn ratios(&self, entries: &[&ArmEntry]) -> Option<Plot> {
        let compared = entries
            .iter()
            .filter_map(|entry| Some((entry.label(), entry.result.ratio.as_ref()?)));
        let (names, ratios): (Vec<_>, Vec<_>) = compared.unzip();
        let baseline = entries
            .iter()
            .find(|entry| entry.result.ratio.is_none() && !ratios.is_empty())?;
        let (labels, key) = tell_apart(names, rows::LABEL);
        let case = &baseline.result.case;
        let mut caption = self.caption(case, entries);
        caption.notes.insert(0, format!("The baseline is {}.", baseline.label()));
        let svg =
            rows::ratios(&caption, "the baseline's", &labels.into_iter().zip(ratios).collect::<Vec<_>>());
        Some(self.figure("ratios", case, &caption, svg, key))
    }

    fn distributions(&self, entries: &[&ArmEntry]) -> Option<Plot> {
        let sampled = entries.iter().filter(|entry| entry.result.samples_us.len() > 1);
        let (names, results): (Vec<_>, Vec<_>) = sampled.map(|entry| (entry.label(), entry.result)).unzip();
        let (labels, key) = tell_apart(names, rows::LABEL);
        let case = &results.first()?.case;
        let caption = self.caption(case, entries);
        let svg = rows::distributions(&caption, &labels.into_iter().zip(results).collect::<Vec<_>>());
        Some(self.figure("samples", case, &caption, svg, key))
    }
}
