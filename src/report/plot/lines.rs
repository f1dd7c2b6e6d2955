//! Time against size, with a line for each arm.

use plotters::prelude::*;

use super::axis::PlotAxis;
use super::{Caption, Legend, PlotMark, WIDTH, X_LABELS, chart, render, text_width};
use crate::table::Unit;

const HEIGHT: i32 = 230;
const LEFT: i32 = 62;
/// The most characters of a line's label.
pub const LABEL: usize = 54;

pub struct PlotLine {
    pub label: String,
    pub mark: PlotMark,
    /// Size and microseconds, by ascending size.
    pub points: Vec<(f64, f64)>,
}

/// The time axis spans `times`, so that plots which share them can be compared by eye.
pub fn draw(
    caption: &Caption,
    axis: &str,
    sizes: &[(f64, String)],
    times: &[f64],
    lines: &[PlotLine],
) -> String {
    let widest = sizes.iter().map(|(_, label)| text_width(label)).max().unwrap_or_default();
    let right = WIDTH - (widest / 2).clamp(14, 60);
    let x = PlotAxis::sizes(axis, sizes, right - LEFT);
    let (unit, scale) = Unit::Microseconds.suiting(times.iter().copied());
    let y = PlotAxis::logarithmic(&format!("p10 time, {unit}"), times.iter().map(|time| time / scale), 7);
    let legend = Legend::new(lines.iter().map(|line| (line.mark, line.label.clone())).collect());
    render(caption, HEIGHT + X_LABELS + legend.height(), |area, top| {
        let mut chart = chart(area, [LEFT, top, right, top + HEIGHT], &x, &y)?;
        for PlotLine { mark, points, .. } in lines.iter().rev() {
            let points: Vec<_> = points.iter().map(|(size, time)| (*size, time / scale)).collect();
            chart.draw_series(LineSeries::new(points.clone(), mark.colour().stroke_width(2)))?;
            points
                .iter()
                .try_for_each(|point| mark.draw(area, chart.backend_coord(point)))?;
        }
        legend.draw(area, top + HEIGHT + X_LABELS)
    })
}
