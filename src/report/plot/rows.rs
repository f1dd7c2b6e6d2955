//! Plots with a row for each arm of one case: ratios, and sample distributions.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axis::{PlotAxis, round_step};
use super::{
    Area, BAR, Caption, DrawResult, INK, MARGIN, MUTED, WIDTH, X_LABELS, chart, render, style, text_width,
};
use crate::measure::ties::is_decisive;
use crate::results::{Measurement, Ratio};
use crate::table::figure;
use crate::words::times;

/// The most characters of a row's label.
pub const LABEL: usize = 22;
const ROW: i32 = 22;
/// The room for the figure at the end of a row.
const FIGURE: i32 = 72;
const BINS: usize = 41;
/// The furthest from its median, in percent, that the axis follows a distribution's tail.
const TAIL: f64 = 100.0;

pub fn ratios(caption: &Caption, baseline: &str, arms: &[(String, &Ratio)]) -> String {
    let ends = arms
        .iter()
        .flat_map(|(_, ratio)| ratio.interval.into_iter().flatten().chain([ratio.value]));
    let axis = PlotAxis::logarithmic(&format!("time ÷ {baseline}"), ends.chain([1.0]), 5);
    let spell = |ratio: &Ratio| match ratio.interval {
        Some(_) if !is_decisive(ratio) => "tie".into(),
        _ => format!("{}×", figure(ratio.value)),
    };
    let labels: Vec<_> = arms.iter().map(|(name, ratio)| (name.as_str(), spell(ratio))).collect();
    rows(caption, &axis, 1.0, &labels, |area, index, x, y| {
        let ratio = arms[index].1;
        area.draw(&Rectangle::new([(x(1.0), y - 4), (x(ratio.value), y + 4)], BAR.filled()))?;
        let Some([low, high]) = ratio.interval.map(|ends| ends.map(x)) else { return Ok(()) };
        let whisker = [(low, y - 7), (low, y + 7), (low, y), (high, y), (high, y - 7), (high, y + 7)];
        area.draw(&PathElement::new(whisker, INK))
    })
}

pub fn distributions(caption: &Caption, arms: &[(String, &Measurement)]) -> String {
    let percent = |arm: &Measurement, time: f64| (time / arm.time.p50_us.unwrap_or(time) - 1.0) * 100.0;
    let deciles = |arm: &Measurement| {
        [arm.time.p10_us, arm.time.p90_us].map(|time| time.map_or(0.0, |t| percent(arm, t)))
    };
    let reach = arms.iter().flat_map(|(_, arm)| deciles(arm)).map(f64::abs).fold(0.5, f64::max);
    let reach = (2.0 * reach).min(TAIL);
    let label = |tick: f64| if tick == 0.0 { "0".into() } else { format!("{:+}%", tick as f32) };
    let axis = PlotAxis::linear("distance from the median", -reach..reach, round_step(reach / 2.9), label);
    let median = |arm: &Measurement| arm.time.p50_us.map(|time| times(&[time])).unwrap_or_default();
    let labels: Vec<_> = arms.iter().map(|(name, arm)| (name.as_str(), median(arm))).collect();
    rows(caption, &axis, 0.0, &labels, |area, index, x, y| {
        let arm = arms[index].1;
        let width = 2.0 * reach / BINS as f64;
        let base = y + ROW / 2 - 3;
        let mut counts = [0; BINS];
        for &sample in &arm.samples_us {
            counts[(((percent(arm, sample) + reach) / width) as usize).min(BINS - 1)] += 1;
        }
        let tallest = f64::from(counts.into_iter().fold(1, i32::max));
        let mut outline = Vec::new();
        for (bin, count) in counts.into_iter().enumerate().filter(|(_, count)| *count > 0) {
            let [left, right] = [bin, bin + 1].map(|edge| x(edge as f64 * width - reach));
            let top = base - (f64::from(count) / tallest * f64::from(ROW - 6)).ceil() as i32;
            outline.extend([(left, base), (left, top), (right, top), (right, base)]);
        }
        area.draw(&Polygon::new(outline, MUTED.filled()))?;
        let [low, high] = deciles(arm).map(x);
        area.draw(&PathElement::new([(low, base + 4), (low, base), (high, base), (high, base + 4)], INK))
    })
}

/// Draws each row's name and figure, and a line at `reference`. `row` gets its index, the scale and its y.
fn rows(
    caption: &Caption,
    axis: &PlotAxis,
    reference: f64,
    labels: &[(&str, String)],
    row: impl Fn(&Area, usize, &dyn Fn(f64) -> i32, i32) -> DrawResult,
) -> String {
    let left = MARGIN + labels.iter().map(|(name, _)| text_width(name)).max().unwrap_or_default() + 12;
    let height = ROW * labels.len() as i32 + 8;
    render(caption, height + X_LABELS + 4, |area, top| {
        let chart = chart(area, [left, top, WIDTH - FIGURE, top + height], axis, &PlotAxis::bare())?;
        let x = |value| chart.backend_coord(&(value, 0.0)).0;
        area.draw(&PathElement::new([(x(reference), top), (x(reference), top + height)], MUTED))?;
        for (index, (name, figure)) in labels.iter().enumerate() {
            let y = top + 4 + ROW * index as i32 + ROW / 2;
            area.draw_text(name, &style(12.0, INK, HPos::Right), (left - 8, y))?;
            area.draw_text(figure, &style(12.0, INK, HPos::Right), (WIDTH - MARGIN, y))?;
            row(area, index, &x, y)?;
        }
        Ok(())
    })
}
