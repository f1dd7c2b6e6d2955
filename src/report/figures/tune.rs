//! The plots of `tune`: the best time against the time spent searching, and time against occupancy and each parameter.

use std::f64::consts::GOLDEN_RATIO;

use super::{Gallery, Plot, measured_on};
use crate::report::grouped;
use crate::report::plot::cloud::{self, DotCloud, XValues};
use crate::report::plot::{Caption, PlotMark, PlotMarks, TimePoint};
use crate::report::tables::tune::case_label;
use crate::results::{Attempt, Best, CaseSearch, Importance, Tune};

/// The most cases that get plots.
const MAX_CASES: usize = 12;
/// The share of a column's width over which the dots of one value are spread, so that they do not hide one another.
const JITTER_WIDTH: f64 = 0.6;

pub fn galleries(record: &Tune, name: &str, marks: &mut PlotMarks) -> Vec<Gallery> {
    let mut search_plots = Vec::new();
    let mut parameter_plots = Vec::new();
    let mark = marks.of("the fastest");
    for search in record.search.cases.iter().take(MAX_CASES) {
        let Some(best) = record.search.best.iter().find(|best| best.case == search.case) else { continue };
        let plotter = TunePlotter { record, search, name, mark };
        search_plots.extend([plotter.plot_progress(), plotter.plot_occupancy()].into_iter().flatten());
        parameter_plots.extend(
            best.importance
                .iter()
                .filter_map(|parameter| plotter.plot_parameter(best, parameter)),
        );
    }

    let lead = "Each dot is a right candidate, at its rough time from the search. Lower is faster.";
    vec![
        Gallery { title: "The search".into(), lead: lead.into(), figures: search_plots },
        Gallery {
            title: "Time against each parameter".into(),
            lead: format!(
                "{lead} A flat line means that the parameter matters little once the others are tuned."
            ),
            figures: parameter_plots,
        },
    ]
}

/// Plots the search of one case. Each method returns `None` if it would have fewer than two dots.
struct TunePlotter<'a> {
    record: &'a Tune,
    search: &'a CaseSearch,
    /// The start of every plot's name.
    name: &'a str,
    /// The mark of the line through the fastest candidates.
    mark: PlotMark,
}

impl TunePlotter<'_> {
    fn plot(&self, subject: &str, cloud: &DotCloud) -> Option<Plot> {
        if cloud.dots.len() < 2 {
            return None;
        }
        let case = case_label(self.record, &self.search.case);
        let workload = format!("{} {case}", self.record.search.suite);
        let title = format!("{}: {subject}", workload.trim_end());
        let caption = Caption { title, notes: vec![measured_on(&self.record.bench.device)] };
        Some(Plot {
            name: format!("{} {subject} {case}", self.name),
            description: format!("Plot of {}", caption.title),
            svg: cloud::draw(&caption, cloud, self.mark),
            key: Vec::new(),
        })
    }

    /// A dot for each candidate that has a time, and for which `x_of` gives a position.
    fn dots(&self, x_of: impl Fn(&Attempt) -> Option<f64>) -> Vec<TimePoint> {
        let dot = |attempt: &Attempt| Some(TimePoint { x: x_of(attempt)?, time_us: attempt.time_us? });
        self.search.trials.iter().filter_map(dot).collect()
    }

    /// Plots each candidate at the moment when it was timed, with a staircase of the best time so far.
    fn plot_progress(&self) -> Option<Plot> {
        let mut dots = self.dots(|attempt| Some(attempt.at_s));
        dots.sort_by(|a, b| a.x.total_cmp(&b.x).then(a.time_us.total_cmp(&b.time_us)));

        let mut best = *dots.first()?;
        let mut line = vec![best];
        for &dot in &dots {
            if dot.time_us < best.time_us {
                line.extend([TimePoint { x: dot.x, ..best }, dot]);
                best = dot;
            }
        }
        line.push(TimePoint { x: self.search.seconds, ..best });

        let x_values = XValues::Amount { title: "seconds of search" };
        self.plot(
            "the best against time spent",
            &DotCloud { x_values, dots, line, line_label: "the best so far" },
        )
    }

    fn plot_occupancy(&self) -> Option<Plot> {
        let dots = self.dots(|attempt| Some(attempt.occupancy? * 100.0));
        let line = fastest_at_each_x(&dots);
        let x_values = XValues::Amount { title: "predicted occupancy, %" };
        self.plot(
            "time against occupancy",
            &DotCloud { x_values, dots, line, line_label: "the fastest at each occupancy" },
        )
    }

    /// Plots the candidates of the winner's arm, in a column for each value of one parameter.
    fn plot_parameter(&self, best: &Best, importance: &Importance) -> Option<Plot> {
        let parameter = &importance.parameter;
        let values: Vec<String> = importance.values.iter().map(|cost| cost.value.clone()).collect();
        let mut dots = self.dots(|attempt| {
            if attempt.name != best.name {
                return None;
            }
            let value = attempt.params.display_value(parameter)?;
            let column = values.iter().position(|known| *known == value)?;
            Some(column as f64)
        });
        let line = fastest_at_each_x(&dots);

        // The fractional parts of the golden ratio's multiples spread evenly, and are the same on every run.
        for (index, dot) in dots.iter_mut().enumerate() {
            dot.x += JITTER_WIDTH * ((index as f64 * GOLDEN_RATIO).fract() - 0.5);
        }

        let x_values = XValues::Categories { title: parameter, values: &values };
        let cloud = DotCloud { x_values, dots, line, line_label: "the fastest at each value" };
        self.plot(&format!("time against {parameter}"), &cloud)
    }
}

/// The lowest dot at each x, from left to right.
fn fastest_at_each_x(dots: &[TimePoint]) -> Vec<TimePoint> {
    let columns = grouped(dots.iter().copied(), |dot| dot.x.to_bits()).into_values();
    let fastest = |column: Vec<TimePoint>| column.into_iter().min_by(|a, b| a.time_us.total_cmp(&b.time_us));
    let mut line: Vec<_> = columns.filter_map(fastest).collect();
    line.sort_by(|a, b| a.x.total_cmp(&b.x));
    line
}
