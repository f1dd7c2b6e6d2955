//! The plots of a search: the best against time spent, and time against each parameter and against occupancy.

use super::{Gallery, Plot, measured_on};
use crate::report::grouped;
use crate::report::plot::cloud::{self, XValues};
use crate::report::plot::{Caption, PlotMark, PlotMarks};
use crate::report::tables::tune::case_label;
use crate::results::{Best, CaseSearch, Tune};

/// The most cases that get plots.
const CASES: usize = 12;
/// The share of its column over which a value's dots are spread, so that they do not hide one another.
const SPREAD: f64 = 0.6;

pub fn galleries(record: &Tune, name: &str, marks: &mut PlotMarks) -> Vec<Gallery> {
    let mut searches = Vec::new();
    let mut parameters = Vec::new();
    let mark = marks.of("the fastest");
    for search in record.search.cases.iter().take(CASES) {
        let Some(best) = record.search.best.iter().find(|best| best.case == search.case) else { continue };
        let plotter = TunePlotter { record, search, name, mark };
        searches.extend([plotter.progress(), plotter.occupancy()].into_iter().flatten());
        parameters.extend(plotter.parameters(best));
    }
    let lead = "Each dot is a right candidate, at its rough time from the search. Lower is faster.";
    vec![
        Gallery { title: "The search".into(), lead: lead.into(), figures: searches },
        Gallery {
            title: "Time against each parameter".into(),
            lead: format!(
                "{lead} A flat line means that the parameter matters little once the others are tuned."
            ),
            figures: parameters,
        },
    ]
}

struct TunePlotter<'a> {
    record: &'a Tune,
    search: &'a CaseSearch,
    name: &'a str,
    mark: PlotMark,
}

impl TunePlotter<'_> {
    fn figure(
        &self,
        what: &str,
        across: XValues,
        dots: &[(f64, f64)],
        line: &[(f64, f64)],
        key: &str,
    ) -> Option<Plot> {
        let place = case_label(self.record, &self.search.case);
        let title = format!("{}: {what}", format!("{} {place}", self.record.search.suite).trim_end());
        let caption = Caption { title, notes: vec![measured_on(&self.record.bench.device)] };
        (dots.len() > 1).then(|| Plot {
            name: format!("{} {what} {place}", self.name),
            description: format!("Plot of {}", caption.title),
            svg: cloud::draw(&caption, across, dots, line, (self.mark, key)),
            key: Vec::new(),
        })
    }

    fn progress(&self) -> Option<Plot> {
        let mut dots: Vec<_> = self
            .search
            .trials
            .iter()
            .filter_map(|one| Some((one.at_s, one.time_us?)))
            .collect();
        dots.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let mut steps = vec![*dots.first()?];
        for &(seconds, time) in &dots {
            let (_, best) = *steps.last()?;
            steps.extend([(seconds, best), (seconds, time)].into_iter().filter(|_| time < best));
        }
        steps.push((self.search.seconds, steps.last()?.1));
        self.figure(
            "the best against time spent",
            XValues::Amount("seconds of search"),
            &dots,
            &steps,
            "the best so far",
        )
    }

    fn occupancy(&self) -> Option<Plot> {
        let dots = self
            .search
            .trials
            .iter()
            .filter_map(|one| Some((one.occupancy? * 100.0, one.time_us?)));
        let dots: Vec<_> = dots.into_iter().collect();
        let across = XValues::Amount("predicted occupancy, %");
        self.figure("time against occupancy", across, &dots, &fastest(&dots), "the fastest at each occupancy")
    }

    fn parameters(&self, best: &Best) -> Vec<Plot> {
        let own = self.search.trials.iter().filter(|attempt| attempt.name == best.name);
        let timed: Vec<_> = own.filter_map(|attempt| Some((&attempt.params, attempt.time_us?))).collect();
        let figure = |name: &str, values: Vec<String>| {
            let column =
                |value: String| values.iter().position(|known| *known == value).map(|place| place as f64);
            let dots: Vec<_> = timed
                .iter()
                .filter_map(|(params, time)| Some((column(params.spelt(name)?)?, *time)))
                .collect();
            // Multiples of the golden ratio spread evenly, and the same on every run.
            let shift =
                |index: u32| SPREAD * ((f64::from(index) * std::f64::consts::GOLDEN_RATIO).fract() - 0.5);
            let spread: Vec<_> =
                (0..).zip(&dots).map(|(index, (x, time))| (x + shift(index), *time)).collect();
            let what = format!("time against {name}");
            let across = XValues::Values(name, &values);
            self.figure(&what, across, &spread, &fastest(&dots), "the fastest at each value")
        };
        let values = best
            .importance
            .iter()
            .map(|one| (&one.parameter, one.values.iter().map(|cost| cost.value.clone())));
        values.filter_map(|(name, values)| figure(name, values.collect())).collect()
    }
}

/// The lowest dot at each x, from left to right.
fn fastest(dots: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let columns = grouped(dots.iter().copied(), |(x, _)| x.to_bits()).into_values();
    let mut line: Vec<_> = columns
        .filter_map(|column| column.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)))
        .collect();
    line.sort_by(|a, b| a.0.total_cmp(&b.0));
    line
}
