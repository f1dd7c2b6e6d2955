//! Draws time against size on logarithmic axes, with a line for each arm.

use plotters::prelude::*;

use super::axis::PlotAxis;
use super::{
    Caption, Legend, PlotFrame, PlotMark, TimePoint, WIDTH, X_AXIS_HEIGHT, Y_AXIS_WIDTH, draw_axes, render,
    text_width,
};
use crate::table::Unit;

const HEIGHT: i32 = 230;
/// The most characters of a line's label.
pub const MAX_LABEL_LENGTH: usize = 54;

/// The line of one arm.
pub struct PlotLine {
    pub label: String,
    pub mark: PlotMark,
    /// The arm's time at each size, in ascending order of size.
    pub points: Vec<TimePoint>,
}

/// Draws the lines as SVG. `size_ticks` has each size with its label. The time axis spans `all_times`, in µs, so that
/// plots which are given the same times can be compared by eye.
pub fn draw(
    caption: &Caption,
    x_title: &str,
    size_ticks: &[(f64, String)],
    all_times: &[f64],
    lines: &[PlotLine],
) -> String {
    // Half of the last tick's label sticks out to the right.
    let widest_label = size_ticks.iter().map(|(_, label)| text_width(label)).max().unwrap_or_default();
    let right = WIDTH - (widest_label / 2).clamp(14, 60);
    let x_axis = PlotAxis::sizes(x_title, size_ticks, right - Y_AXIS_WIDTH);
    let (unit, unit_size) = Unit::Microseconds.suiting(all_times.iter().copied());
    let y_axis =
        PlotAxis::logarithmic(&format!("p10 time, {unit}"), all_times.iter().map(|time| time / unit_size), 7);
    let legend = Legend::new(lines.iter().map(|line| (line.mark, line.label.clone())).collect());

    render(caption, HEIGHT + X_AXIS_HEIGHT + legend.height(), |area, top| {
        let frame = PlotFrame { left: Y_AXIS_WIDTH, top, right, bottom: top + HEIGHT };
        let mut chart = draw_axes(area, &frame, &x_axis, &y_axis)?;
        // The first line is drawn last, so that it lies on top.
        for line in lines.iter().rev() {
            let points: Vec<_> = line.points.iter().map(|point| point.in_unit(unit_size)).collect();
            chart.draw_series(LineSeries::new(points.clone(), line.mark.colour().stroke_width(2)))?;
            for point in &points {
                line.mark.draw(area, chart.backend_coord(point))?;
            }
        }
        legend.draw(area, frame.bottom + X_AXIS_HEIGHT)
    })
}
