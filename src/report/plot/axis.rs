//! Scales with ticks at round numbers, or at the sizes that were measured.

use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};

use super::{shorten, text_width};
use crate::table::printable;

/// The most characters of a name at a tick.
const PLACE_NAME: usize = 14;

#[derive(Clone)]
pub struct PlotAxis {
    pub title: String,
    pub range: Range<f64>,
    /// On a logarithmic scale, where 0 and anything else below it is drawn.
    floor: Option<f64>,
    ticks: Vec<(f64, String)>,
}

impl PlotAxis {
    /// A scale with no ticks, for rows that the caller labels.
    pub fn bare() -> Self {
        Self { title: String::new(), range: 0.0..1.0, floor: None, ticks: Vec::new() }
    }

    /// An even scale with a tick at every multiple of `step`.
    pub fn linear(title: &str, range: Range<f64>, step: f64, label: fn(f64) -> String) -> Self {
        let multiples = (range.start / step).ceil() as i64..=(range.end / step).floor() as i64;
        let ticks = multiples
            .map(|index| index as f64 * step)
            .map(|tick| (tick, label(tick)))
            .collect();
        Self { title: title.into(), range, floor: None, ticks }
    }

    /// A logarithmic scale that spans the positive ones among `values`, with at most `most` ticks.
    pub fn logarithmic(title: &str, values: impl IntoIterator<Item = f64>, most: usize) -> Self {
        let values = values
            .into_iter()
            .filter(|value| *value > 0.0)
            .map(|value| value.clamp(1e-9, 1e15));
        let (low, high) = values
            .fold(None, |ends: Option<(f64, f64)>, value| {
                Some(ends.map_or((value, value), |(low, high)| (low.min(value), high.max(value))))
            })
            .unwrap_or((1.0, 1.0));
        let margin = (high / low).powf(0.06).max(1.02);
        let range = low / margin..high * margin;
        let decades = || range.start.log10().floor() as i32..=range.end.log10().ceil() as i32;
        let within = |steps: &[f64]| -> Vec<f64> {
            let ticks = decades().flat_map(|power| steps.iter().map(move |step| step * 10f64.powi(power)));
            ticks.filter(|tick| range.contains(tick)).collect()
        };
        let ticks = if range.end / range.start < 4.0 {
            let step = round_step((range.end - range.start) / most as f64);
            Self::linear("", range.clone(), step, round_text).ticks
        } else {
            let choices = [&[1.0, 1.5, 2.0, 3.0, 5.0, 7.0][..], &[1.0, 2.0, 5.0], &[1.0, 3.0]].map(within);
            let ticks = choices
                .into_iter()
                .find(|ticks| ticks.len() <= most)
                .unwrap_or_else(|| within(&[1.0]));
            ticks
                .iter()
                .step_by(ticks.len().div_ceil(most).max(1))
                .map(|&tick| (tick, round_text(tick)))
                .collect()
        };
        Self { title: title.into(), floor: Some(range.start), range, ticks }
    }

    /// A logarithmic scale of `pixels`, with ticks at these sizes. A size of 0 sits a step below the least.
    pub fn sizes(title: &str, sizes: &[(f64, String)], pixels: i32) -> Self {
        let mut sizes: Vec<_> = sizes.iter().map(|(size, label)| (*size, printable(label))).collect();
        sizes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let positive = || sizes.iter().map(|(size, _)| *size).filter(|size| *size > 0.0);
        let least = positive().next().unwrap_or(1.0);
        let greatest = positive().next_back().unwrap_or(1.0);
        let step = (greatest / least).powf(0.25).max(2.0);
        let floor = if positive().count() < sizes.len() { least / step } else { least };
        let margin = (greatest / floor).powf(0.04).max(1.001);
        let mut axis = Self {
            title: title.into(),
            range: floor / margin..greatest * margin,
            floor: Some(floor),
            ticks: Vec::new(),
        };
        let mut free_below = i32::MAX;
        for (size, label) in sizes.into_iter().rev() {
            let x = axis.map(&size, (0, pixels));
            let half = text_width(&label) / 2 + 3;
            if x + half <= free_below {
                free_below = x - half;
                axis.ticks.push((size, label));
            }
        }
        axis
    }

    /// An even scale of `pixels` with a place for each name, at 0, 1 and so on. As many are labelled as fit.
    pub fn places(title: &str, names: &[String], pixels: i32) -> Self {
        let names: Vec<_> = names.iter().map(|name| shorten(&printable(name), PLACE_NAME)).collect();
        let widest = names.iter().map(|name| text_width(name) + 6).max().unwrap_or_default();
        let range = -0.5..names.len() as f64 - 0.5;
        let step = names.len() * widest as usize / pixels as usize + 1;
        let ticks = (0..).map(f64::from).zip(names).step_by(step).collect();
        Self { title: title.into(), range, floor: None, ticks }
    }

    pub fn label(&self, value: f64) -> String {
        self.ticks
            .iter()
            .find(|(tick, _)| *tick == value)
            .map(|(_, label)| label.clone())
            .unwrap_or_default()
    }
}

impl Ranged for PlotAxis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        let Range { start, end } = self.range;
        let share = match self.floor {
            Some(floor) => (value.max(floor) / start).ln() / (end / start).ln(),
            None => (value - start) / (end - start),
        };
        from + (share.clamp(0.0, 1.0) * f64::from(to - from)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.ticks
            .iter()
            .map(|(tick, _)| *tick)
            .filter(|_| !hint.weight().allow_light_points())
            .collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

/// The least of 1, 2 or 5 times a power of ten that is at least `least`.
pub fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0]
        .map(|step| step * power)
        .into_iter()
        .find(|step| *step >= least)
        .unwrap_or(10.0 * power)
}

/// A round number, without the noise of its binary form.
pub fn round_text(value: f64) -> String {
    if value >= 1e5 { format!("{:e}", value as f32) } else { (value as f32).to_string() }
}

/// A size, shortened if it is a large round number in binary.
pub fn size_text(size: f64) -> String {
    let units = [(30, "Gi"), (20, "Mi"), (10, "Ki")].map(|(power, unit)| (size / 2f64.powi(power), unit));
    let short = units.into_iter().find(|(count, _)| count.fract() == 0.0 && size > 20_000.0);
    short.map_or_else(|| size.to_string(), |(count, unit)| format!("{count}{unit}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn zero_has_a_place_of_its_own_on_a_scale_of_sizes() {
        let sizes = [0.0, 16.0, 256.0, 65536.0].map(|size| (size, size_text(size)));
        let axis = PlotAxis::sizes("lights", &sizes, 300);
        let places = sizes.map(|(size, _)| axis.map(&size, (0, 300)));
        assert!(places.is_sorted_by(|a, b| a + 30 < *b), "{places:?}");
        assert_eq!([0.0, 65536.0].map(|size| axis.label(size)), ["0", "64Ki"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_span_gets_a_readable_number_of_ticks(low in -3.0..6.0f64, root in 0.0..3.0f64) {
            let axis = PlotAxis::logarithmic("", [10f64.powf(low), 10f64.powf(low + root * root)], 6);
            prop_assert!((2..=7).contains(&axis.ticks.len()), "{:?}", axis.ticks);
        }
    }
}
