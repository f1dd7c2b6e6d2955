//! Draws the plots that have a row for each arm of one case: ratios with their intervals, and histograms of samples.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axis::{PlotAxis, round_step};
use super::{
    Area, BAR, Caption, DrawResult, INK, MARGIN, MUTED, PlotFrame, WIDTH, X_AXIS_HEIGHT, draw_axes, render,
    text_style, text_width,
};
use crate::measure::ties::is_decisive;
use crate::results::{Measurement, Ratio};
use crate::table::figure;
use crate::words::times;

/// The most characters of a row's label.
pub const MAX_LABEL_LENGTH: usize = 22;
const ROW_HEIGHT: i32 = 22;
/// The room for the value at the end of a row.
const VALUE_WIDTH: i32 = 72;
const HISTOGRAM_BINS: usize = 41;
/// The furthest from the median, in percent, that a histogram's axis reaches.
const MAX_REACH_PERCENT: f64 = 100.0;

/// The text at the two ends of a row.
struct RowText<'a> {
    label: &'a str,
    value: String,
}

/// Where one row is drawn.
struct RowCanvas<'a, 'b> {
    area: &'a Area<'b>,
    /// Gives the pixel column of a value on the axis.
    x_of: &'a dyn Fn(f64) -> i32,
    /// The pixel row of the row's centre.
    y: i32,
}

/// Draws a bar from 1 to each arm's ratio, with whiskers for its interval. `baseline` completes the axis's title, as in
/// `time ÷ shaderc's`.
pub fn draw_ratios(caption: &Caption, baseline: &str, arms: &[(String, &Ratio)]) -> String {
    let mut extremes = vec![1.0];
    let mut texts = Vec::new();
    for (label, ratio) in arms {
        extremes.push(ratio.value);
        if let Some(interval) = ratio.interval {
            extremes.extend(interval);
        }
        let is_tie = ratio.interval.is_some() && !is_decisive(ratio);
        let value = if is_tie { "tie".into() } else { format!("{}×", figure(ratio.value)) };
        texts.push(RowText { label, value });
    }
    let axis = PlotAxis::logarithmic(&format!("time ÷ {baseline}"), extremes, 5);

    draw_rows(caption, &axis, 1.0, &texts, |index, RowCanvas { area, x_of, y }| {
        let (_, ratio) = arms[index];
        area.draw(&Rectangle::new([(x_of(1.0), y - 4), (x_of(ratio.value), y + 4)], BAR.filled()))?;
        let Some(interval) = ratio.interval else { return Ok(()) };
        let [low, high] = interval.map(x_of);
        let whiskers = [(low, y - 7), (low, y + 7), (low, y), (high, y), (high, y - 7), (high, y + 7)];
        area.draw(&PathElement::new(whiskers, INK))
    })
}

/// How far a time is from an arm's median, in percent of the median.
fn percent_from_median(arm: &Measurement, time: f64) -> f64 {
    (time / arm.time.p50_us.unwrap_or(time) - 1.0) * 100.0
}

/// The distances of an arm's p10 and p90 from its median, in percent.
fn outer_deciles(arm: &Measurement) -> [f64; 2] {
    [arm.time.p10_us, arm.time.p90_us].map(|time| time.map_or(0.0, |time| percent_from_median(arm, time)))
}

/// Draws a histogram of each arm's samples around its own median, with a bracket from its p10 to its p90.
pub fn draw_distributions(caption: &Caption, arms: &[(String, &Measurement)]) -> String {
    let furthest_decile = arms
        .iter()
        .flat_map(|(_, arm)| outer_deciles(arm))
        .map(f64::abs)
        .fold(0.5, f64::max);
    let reach = (2.0 * furthest_decile).min(MAX_REACH_PERCENT);
    let format_tick = |tick: f64| if tick == 0.0 { "0".into() } else { format!("{:+}%", tick as f32) };
    let axis =
        PlotAxis::linear("distance from the median", -reach..reach, round_step(reach / 2.9), format_tick);

    let median = |arm: &Measurement| arm.time.p50_us.map(|time| times(&[time])).unwrap_or_default();
    let texts: Vec<_> = arms.iter().map(|(label, arm)| RowText { label, value: median(arm) }).collect();
    draw_rows(caption, &axis, 0.0, &texts, |index, canvas| {
        let (_, arm) = arms[index];
        draw_histogram(arm, reach, canvas)
    })
}

/// The bins span `reach` percent to each side of the median. A sample beyond that is counted in the outermost bin.
fn draw_histogram(arm: &Measurement, reach: f64, RowCanvas { area, x_of, y }: RowCanvas) -> DrawResult {
    let bin_width = 2.0 * reach / HISTOGRAM_BINS as f64;
    let mut counts = [0; HISTOGRAM_BINS];
    for &sample in &arm.samples_us {
        // The cast takes a negative position to 0.
        let bin = ((percent_from_median(arm, sample) + reach) / bin_width) as usize;
        counts[bin.min(HISTOGRAM_BINS - 1)] += 1;
    }

    let base = y + ROW_HEIGHT / 2 - 3;
    let tallest = f64::from(counts.into_iter().fold(1, i32::max));
    let bin_start = |bin: usize| x_of(bin as f64 * bin_width - reach);
    let mut outline = Vec::new();
    for (bin, count) in counts.into_iter().enumerate().filter(|(_, count)| *count > 0) {
        let left = bin_start(bin);
        let right = bin_start(bin + 1);
        let top = base - (f64::from(count) / tallest * f64::from(ROW_HEIGHT - 6)).ceil() as i32;
        outline.extend([(left, base), (left, top), (right, top), (right, base)]);
    }
    area.draw(&Polygon::new(outline, MUTED.filled()))?;

    let [low, high] = outer_deciles(arm).map(x_of);
    area.draw(&PathElement::new([(low, base + 4), (low, base), (high, base), (high, base + 4)], INK))
}

/// Draws the axis, a vertical line at `reference`, and each row's text. `draw_row` draws the rest of the row whose
/// index it is given.
fn draw_rows(
    caption: &Caption,
    axis: &PlotAxis,
    reference: f64,
    texts: &[RowText],
    draw_row: impl Fn(usize, RowCanvas) -> DrawResult,
) -> String {
    let widest_label = texts.iter().map(|text| text_width(text.label)).max().unwrap_or_default();
    let left = MARGIN + widest_label + 12;
    let height = ROW_HEIGHT * texts.len() as i32 + 8;

    render(caption, height + X_AXIS_HEIGHT + 4, |area, top| {
        let frame = PlotFrame { left, top, right: WIDTH - VALUE_WIDTH, bottom: top + height };
        let chart = draw_axes(area, &frame, axis, &PlotAxis::bare())?;
        let x_of = |value| chart.backend_coord(&(value, 0.0)).0;
        area.draw(&PathElement::new([(x_of(reference), top), (x_of(reference), frame.bottom)], MUTED))?;

        let style = text_style(12.0, INK, HPos::Right);
        for (index, text) in texts.iter().enumerate() {
            let y = top + 4 + ROW_HEIGHT * index as i32 + ROW_HEIGHT / 2;
            area.draw_text(text.label, &style, (left - 8, y))?;
            area.draw_text(&text.value, &style, (WIDTH - MARGIN, y))?;
            draw_row(index, RowCanvas { area, x_of: &x_of, y })?;
        }
        Ok(())
    })
}
