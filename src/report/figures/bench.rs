//! The plots of a bench: time against size, ratios, and sample distributions.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::{Figure, Gallery};
use crate::report::overview::listed;
use crate::report::plot::{self, Caption, lines, rows};
use crate::results::{ArmResult, Bench, Cache, Case};

/// The most lines that one plot can keep apart.
const LINES: usize = 12;
/// The most sweeps of one suite that get a plot of time against size.
const SWEEPS: usize = 36;
/// The most cases of one suite that get plots of their own.
const CASES: usize = 12;

pub fn galleries(record: &Bench, name: &str) -> Vec<Gallery> {
    let timed = record.results.iter().filter(|result| result.verified && result.time.p10_us > Some(0.0));
    let suites = grouped(timed, |result| result.suite.clone());
    let galleries = suites.iter().flat_map(|(suite, results)| {
        let name = if suites.len() > 1 { format!("{name} {suite}") } else { name.into() };
        Suite::new(record, name, results).galleries()
    });
    galleries.collect()
}

type Results<'a> = Vec<&'a ArmResult>;

fn grouped<'a>(
    results: impl IntoIterator<Item = &'a ArmResult>,
    key: impl Fn(&ArmResult) -> String,
) -> IndexMap<String, Results<'a>> {
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    results.into_iter().for_each(|result| groups.entry(key(result)).or_default().push(result));
    groups
}

/// A value of an axis as a size: a number, or the area of `WxH`.
fn size(value: &Value) -> Option<f64> {
    let area = |(width, height): (&str, &str)| {
        Some(width.parse::<u32>().ok()? as f64 * height.parse::<u32>().ok()? as f64)
    };
    value.as_f64().or_else(|| area(value.as_str()?.split_once('x')?)).filter(|size| *size >= 0.0)
}

fn spell(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// The timed results of one suite in one run.
struct Suite<'a> {
    record: &'a Bench,
    name: String,
    results: &'a [&'a ArmResult],
    /// The axes that have several values.
    varying: Vec<&'a str>,
    /// The one among them that goes along x.
    size_axis: Option<&'a str>,
    several_compilers: bool,
}

impl<'a> Suite<'a> {
    fn new(record: &'a Bench, name: String, results: &'a [&'a ArmResult]) -> Self {
        let mut axes: IndexMap<&str, IndexSet<&Value>> = IndexMap::new();
        for (axis, value) in results.iter().flat_map(|result| result.case.iter()) {
            axes.entry(axis).or_default().insert(value);
        }
        axes.retain(|_, values| values.len() > 1);
        let sizes =
            axes.iter().filter(|(axis, values)| **axis != "seed" && values.iter().all(|v| size(v).is_some()));
        // Plain numbers before resolutions; then the axis with most values; then the first.
        let size_axis = sizes.rev().max_by_key(|(_, values)| (values[0].is_number(), values.len()));
        let compilers: IndexSet<_> = results.iter().map(|result| (&result.arm, &result.compiler)).collect();
        let arms: IndexSet<_> = results.iter().map(|result| &result.arm).collect();
        Self {
            record,
            name,
            results,
            varying: axes.keys().copied().collect(),
            size_axis: size_axis.map(|(axis, _)| *axis),
            several_compilers: compilers.len() > arms.len(),
        }
    }

    fn galleries(&self) -> Vec<Gallery> {
        let suite = &self.results[0].suite;
        let sweeps = grouped(self.results.iter().copied(), |result| self.held(&result.case).to_string());
        let mut cases = grouped(self.results.iter().copied(), |result| result.case.to_string());
        let all_cases = cases.len();
        if all_cases > CASES {
            let largest =
                sweeps.values().flat_map(|sweep| sweep.iter().max_by(|a, b| self.x(a).total_cmp(&self.x(b))));
            let kept: IndexSet<_> = largest.take(CASES).map(|result| result.case.to_string()).collect();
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
                figures: sweeps.values().take(SWEEPS).flat_map(|sweep| self.times(sweep)).collect(),
            },
            Gallery {
                title: format!("{suite}: ratios to the baseline"),
                lead: "Left of the line is faster than the baseline. Whiskers are 95% intervals, and a hollow mark \
                       means that no difference was shown. One plot is one case."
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
        let held = case.iter().filter(|(axis, _)| Some(*axis) != self.size_axis);
        held.fold(Case::default(), |case, (axis, value)| case.with(axis, value.clone()))
    }

    fn x(&self, result: &ArmResult) -> f64 {
        self.size_axis.and_then(|axis| size(result.case.get(axis)?)).unwrap_or_default()
    }

    fn label(&self, result: &ArmResult) -> String {
        if self.several_compilers {
            format!("{} ({})", result.arm, result.compiler)
        } else {
            result.arm.clone()
        }
    }

    /// `part` tells apart several plots of one kind and case.
    fn figure(
        &self,
        kind: &str,
        case: &Case,
        part: &str,
        results: &[&ArmResult],
        draw: impl Fn(&Caption) -> String,
    ) -> Figure {
        let (varying, constant): (Vec<_>, Vec<_>) =
            case.iter().partition(|(axis, _)| self.varying.contains(axis));
        let pairs = |axes: &[(&str, &Value)]| {
            axes.iter().map(|(axis, value)| format!(" {axis}={}", spell(value))).collect::<String>()
        };
        let values: String = varying.iter().map(|(_, value)| format!(" {}", spell(value))).collect();
        let compilers = listed(results.iter().map(|result| &result.compiler));
        let cache = if self.record.conditions.cache == Cache::Cold { "cold" } else { "warm" };
        let conditions = format!("Compiled by {compilers}; {cache} caches. {}", pairs(&constant));
        let notes = vec![super::measured_on(&self.record.device), conditions];
        let caption = Caption { title: format!("{}{}{part}", results[0].suite, pairs(&varying)), notes };
        Figure {
            name: format!("{} {kind}{values}{part}", self.name),
            description: format!("Plot of {kind}: {}", caption.title),
            svg: draw(&caption),
            key: Vec::new(),
        }
    }

    fn times(&self, sweep: &[&ArmResult]) -> Vec<Figure> {
        let Some(axis) = self.size_axis else { return Vec::new() };
        let sizes: IndexSet<_> = sweep.iter().filter_map(|result| result.case.get(axis)).collect();
        let ticks: Vec<_> = sizes
            .iter()
            .filter_map(|value| {
                Some((size(value)?, value.as_f64().map_or_else(|| spell(value), plot::size_text)))
            })
            .collect();
        let arms = grouped(sweep.iter().copied(), |result| self.label(result));
        let arms: Vec<_> = arms.into_iter().filter(|(_, results)| results.len() > 1).collect();
        if arms.is_empty() {
            return Vec::new();
        }
        let parts = arms.len().div_ceil(LINES);
        let times: Vec<_> =
            arms.iter().flat_map(|(_, results)| results).filter_map(|result| result.time.p10_us).collect();
        let figure = |(index, arms): (usize, &[(String, Results)])| {
            let line = |(label, results): &(String, Results)| lines::Line {
                label: label.clone(),
                points: results
                    .iter()
                    .filter_map(|result| Some((self.x(result), result.time.p10_us?)))
                    .collect(),
            };
            let lines: Vec<_> = arms.iter().map(line).collect();
            let part = if index > 0 { format!(", part {}", index + 1) } else { String::new() };
            let draw = |caption: &Caption| lines::draw(caption, axis, &ticks, &times, &lines);
            self.figure("time", &self.held(&sweep[0].case), &part, sweep, draw)
        };
        arms.chunks(arms.len().div_ceil(parts)).enumerate().map(figure).collect()
    }

    fn ratios(&self, case: &[&ArmResult]) -> Option<Figure> {
        let compared: Vec<_> =
            case.iter().filter_map(|result| Some((result, result.ratio.as_ref()?))).collect();
        let baseline = &compared.first()?.1.baseline;
        let ratios: Vec<_> = compared.iter().map(|(result, ratio)| (self.label(result), *ratio)).collect();
        Some(
            self.figure("ratios", &case[0].case, "", case, |caption| {
                rows::ratios(caption, baseline, &ratios)
            }),
        )
    }

    fn distributions(&self, case: &[&ArmResult]) -> Option<Figure> {
        let sampled = case.iter().filter(|result| result.samples_us.len() > 1);
        let arms: Vec<_> = sampled.map(|result| (self.label(result), *result)).collect();
        let draw = |caption: &Caption| rows::distributions(caption, &arms);
        (!arms.is_empty()).then(|| self.figure("samples", &case[0].case, "", case, draw))
    }
}
