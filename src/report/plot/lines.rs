//! Time against size, with a line for each arm.

use plotters::prelude::*;

use super::axis::Axis;
use super::{Caption, Legend, WIDTH, X_LABELS, chart, colour, mark, render, text_width};

const HEIGHT: i32 = 230;
const LEFT: i32 = 62;

pub struct Line {
    pub label: String,
    /// Size and microseconds.
    pub points: Vec<(f64, f64)>,
}

/// The time axis spans `times`, so that plots which share them can be compared by eye.
pub fn draw(caption: &Caption, axis: &str, sizes: &[(f64, String)], times: &[f64], lines: &[Line]) -> String {
    let widest = sizes.iter().map(|(_, label)| text_width(label)).max().unwrap_or_default();
    let right = WIDTH - (widest / 2).clamp(14, 60);
    let x = Axis::sizes(axis, sizes, right - LEFT);
    let y = Axis::logarithmic("p10 time, µs", times.iter().copied(), 7);
    let mut paths: Vec<_> = lines.iter().map(|line| line.points.clone()).enumerate().collect();
    paths.iter_mut().for_each(|(_, points)| points.sort_by(|a, b| a.0.total_cmp(&b.0)));
    let end = |points: &[(f64, f64)]| points.last().copied().unwrap_or_default();
    paths.sort_by(|(_, a), (_, b)| end(b).0.total_cmp(&end(a).0).then(end(a).1.total_cmp(&end(b).1)));
    let legend = Legend::new(paths.iter().map(|(series, _)| (*series, lines[*series].label.clone())));
    render(caption, HEIGHT + X_LABELS + legend.height(), |area, top| {
        let mut chart = chart(area, [LEFT, top, right, top + HEIGHT], &x, &y)?;
        for (series, points) in paths.iter().rev() {
            chart.draw_series(LineSeries::new(points.iter().copied(), colour(*series).stroke_width(2)))?;
            points.iter().try_for_each(|point| mark(area, *series, chart.backend_coord(point)))?;
        }
        legend.draw(area, top + HEIGHT + X_LABELS)
    })
}
