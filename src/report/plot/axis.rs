//! The axes of plots: linear, logarithmic or of categories, with ticks at round numbers or at the measured sizes.

use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};

use super::{shorten, text_width};
use crate::table::printable;

/// The most characters of a category's name at its tick.
const MAX_CATEGORY_LENGTH: usize = 14;

/// An axis with its own choice of ticks, which plotters can use as a coordinate.
#[derive(Clone)]
pub struct PlotAxis {
    pub title: String,
    pub range: Range<f64>,
    /// Set only on a logarithmic scale: the value at which anything lower, such as 0, is drawn.
    floor: Option<f64>,
    /// The value and the label of each tick.
    ticks: Vec<(f64, String)>,
}

impl PlotAxis {
    /// A scale with no ticks, for rows that the caller labels.
    pub fn bare() -> Self {
        Self { title: String::new(), range: 0.0..1.0, floor: None, ticks: Vec::new() }
    }

    /// A linear scale with a tick at every multiple of `step`.
    pub fn linear(title: &str, range: Range<f64>, step: f64, format_tick: fn(f64) -> String) -> Self {
        let ticks = multiples_within(&range, step)
            .into_iter()
            .map(|tick| (tick, format_tick(tick)))
            .collect();
        Self { title: title.into(), range, floor: None, ticks }
    }

    /// A logarithmic scale that spans the positive `values`, with about `max_ticks` ticks at most.
    pub fn logarithmic(title: &str, values: impl IntoIterator<Item = f64>, max_ticks: usize) -> Self {
        let positive = values.into_iter().filter(|value| *value > 0.0);
        let values: Vec<f64> = positive.map(|value| value.clamp(1e-9, 1e15)).collect();
        let low = values.iter().copied().reduce(f64::min).unwrap_or(1.0);
        let high = values.iter().copied().reduce(f64::max).unwrap_or(1.0);
        let margin = (high / low).powf(0.06).max(1.02);
        let range = low / margin..high * margin;

        // A narrow range would hold too few of the usual logarithmic ticks.
        let ticks = if range.end / range.start < 4.0 {
            multiples_within(&range, round_step((range.end - range.start) / max_ticks as f64))
        } else {
            logarithmic_ticks(&range, max_ticks)
        };
        let ticks = ticks.into_iter().map(|tick| (tick, format_round(tick))).collect();
        Self { title: title.into(), floor: Some(range.start), range, ticks }
    }

    /// A logarithmic scale, `pixels` long, with ticks at as many of the labelled `sizes` as fit. A size of 0 is drawn a
    /// step below the least positive size.
    pub fn sizes(title: &str, sizes: &[(f64, String)], pixels: i32) -> Self {
        let mut sizes: Vec<_> = sizes.iter().map(|(size, label)| (*size, printable(label))).collect();
        sizes.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        let positive: Vec<f64> = sizes.iter().map(|(size, _)| *size).filter(|size| *size > 0.0).collect();
        let least = positive.first().copied().unwrap_or(1.0);
        let greatest = positive.last().copied().unwrap_or(1.0);

        let has_zero = positive.len() < sizes.len();
        let step_to_zero = (greatest / least).powf(0.25).max(2.0);
        let floor = if has_zero { least / step_to_zero } else { least };
        let margin = (greatest / floor).powf(0.04).max(1.001);
        let range = floor / margin..greatest * margin;
        let mut axis = Self { title: title.into(), range, floor: Some(floor), ticks: Vec::new() };

        // From the right, keep each label that does not overlap the last one kept.
        let mut free_up_to = i32::MAX;
        for (size, label) in sizes.into_iter().rev() {
            let x = axis.map(&size, (0, pixels));
            let half_width = text_width(&label) / 2 + 3;
            if x + half_width <= free_up_to {
                free_up_to = x - half_width;
                axis.ticks.push((size, label));
            }
        }
        axis
    }

    /// A linear scale, `pixels` long, with the names at 0, 1 and so on. If they do not all fit, every nth is shown.
    pub fn categories(title: &str, names: &[String], pixels: i32) -> Self {
        let names: Vec<_> = names
            .iter()
            .map(|name| shorten(&printable(name), MAX_CATEGORY_LENGTH))
            .collect();
        let widest = names.iter().map(|name| text_width(name) + 6).max().unwrap_or_default();
        let range = -0.5..names.len() as f64 - 0.5;
        let step = names.len() * widest as usize / pixels as usize + 1;
        let ticks = (0..).map(f64::from).zip(names).step_by(step).collect();
        Self { title: title.into(), range, floor: None, ticks }
    }

    /// The label of the tick at a value, or nothing if there is no tick.
    pub fn label(&self, value: f64) -> String {
        let tick = self.ticks.iter().find(|(tick, _)| *tick == value);
        tick.map(|(_, label)| label.clone()).unwrap_or_default()
    }
}

fn multiples_within(range: &Range<f64>, step: f64) -> Vec<f64> {
    let first = (range.start / step).ceil() as i64;
    let last = (range.end / step).floor() as i64;
    (first..=last).map(|index| index as f64 * step).collect()
}

/// The densest of the usual patterns of ticks that has at most `max_ticks` in the range. If even the powers of ten are
/// too many, it takes every nth.
fn logarithmic_ticks(range: &Range<f64>, max_ticks: usize) -> Vec<f64> {
    let ticks_at = |mantissas: &[f64]| -> Vec<f64> {
        let exponents = range.start.log10().floor() as i32..=range.end.log10().ceil() as i32;
        let ticks = exponents
            .flat_map(|exponent| mantissas.iter().map(move |mantissa| mantissa * 10f64.powi(exponent)));
        ticks.filter(|tick| range.contains(tick)).collect()
    };

    let patterns: [&[f64]; 3] = [&[1.0, 1.5, 2.0, 3.0, 5.0, 7.0], &[1.0, 2.0, 5.0], &[1.0, 3.0]];
    for mantissas in patterns {
        let ticks = ticks_at(mantissas);
        if ticks.len() <= max_ticks {
            return ticks;
        }
    }
    let powers_of_ten = ticks_at(&[1.0]);
    let step = powers_of_ten.len().div_ceil(max_ticks).max(1);
    powers_of_ten.into_iter().step_by(step).collect()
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
        // plotters asks again for a fine grid of light lines, which these plots do not have.
        if hint.weight().allow_light_points() {
            return Vec::new();
        }
        self.ticks.iter().map(|(tick, _)| *tick).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

/// Rounds a step between ticks up to 1, 2 or 5 times a power of ten.
pub fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0]
        .map(|step| step * power)
        .into_iter()
        .find(|step| *step >= least)
        .unwrap_or(10.0 * power)
}

/// Formats a round number. Going through `f32` hides the rounding error of a value such as `3.0 * 0.1`.
pub fn format_round(value: f64) -> String {
    if value >= 1e5 { format!("{:e}", value as f32) } else { (value as f32).to_string() }
}

/// Formats a size. A large multiple of a power of 1,024 is shortened, as in `64Ki`.
pub fn format_size(size: f64) -> String {
    if size > 20_000.0 {
        for (exponent, suffix) in [(30, "Gi"), (20, "Mi"), (10, "Ki")] {
            let count = size / 2f64.powi(exponent);
            if count.fract() == 0.0 {
                return format!("{count}{suffix}");
            }
        }
    }
    size.to_string()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn zero_has_a_place_of_its_own_on_a_scale_of_sizes() {
        let sizes = [0.0, 16.0, 256.0, 65536.0].map(|size| (size, format_size(size)));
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
