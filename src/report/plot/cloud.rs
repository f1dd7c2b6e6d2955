//! Draws a cloud of dots: many rough times against one quantity, with a line through the best of them.

use std::collections::HashSet;

use plotters::prelude::*;

use super::axis::{PlotAxis, format_round, round_step};
use super::{
    BAR, Caption, Legend, PlotFrame, PlotMark, TimePoint, WIDTH, X_AXIS_HEIGHT, Y_AXIS_WIDTH, draw_axes,
    render,
};
use crate::table::Unit;

const HEIGHT: i32 = 200;
const RIGHT: i32 = WIDTH - 20;
/// Only one dot is drawn in each square of this many pixels a side, which bounds the size of the SVG.
const DOT_CELL: i32 = 4;

/// What goes along x.
pub enum XValues<'a> {
    /// A quantity on a linear scale from 0.
    Amount { title: &'a str },
    /// The values of a parameter, which stand at x = 0, 1 and so on.
    Categories { title: &'a str, values: &'a [String] },
}

/// The data of one plot.
pub struct DotCloud<'a> {
    pub x_values: XValues<'a>,
    pub dots: Vec<TimePoint>,
    pub line: Vec<TimePoint>,
    /// What the legend calls the line.
    pub line_label: &'a str,
}

/// Draws the cloud as SVG. The line has the colour of `mark`, which is drawn at its lowest point.
pub fn draw(caption: &Caption, cloud: &DotCloud, mark: PlotMark) -> String {
    let x_axis = match cloud.x_values {
        XValues::Amount { title } => {
            let all_x = cloud.dots.iter().chain(&cloud.line).map(|point| point.x.min(1e12));
            let end = all_x.fold(0.1, f64::max) * 1.04;
            PlotAxis::linear(title, 0.0..end, round_step(end / 6.0), format_round)
        }
        XValues::Categories { title, values } => PlotAxis::categories(title, values, RIGHT - Y_AXIS_WIDTH),
    };
    let (unit, unit_size) = Unit::Microseconds.suiting(cloud.dots.iter().map(|dot| dot.time_us));
    let times = cloud.dots.iter().map(|dot| dot.time_us / unit_size);
    let y_axis = PlotAxis::logarithmic(&format!("rough time, {unit}"), times, 7);
    let legend = Legend::new(vec![(mark, cloud.line_label.into())]);

    render(caption, HEIGHT + X_AXIS_HEIGHT + legend.height(), |area, top| {
        let frame = PlotFrame { left: Y_AXIS_WIDTH, top, right: RIGHT, bottom: top + HEIGHT };
        let mut chart = draw_axes(area, &frame, &x_axis, &y_axis)?;

        let mut occupied = HashSet::new();
        for dot in &cloud.dots {
            let (x, y) = chart.backend_coord(&dot.in_unit(unit_size));
            if occupied.insert((x / DOT_CELL, y / DOT_CELL)) {
                area.draw(&Circle::new((x, y), 2, BAR.filled()))?;
            }
        }

        let line: Vec<_> = cloud.line.iter().map(|point| point.in_unit(unit_size)).collect();
        chart.draw_series(LineSeries::new(line.clone(), mark.colour().stroke_width(2)))?;
        if let Some(lowest) = line.iter().min_by(|(_, a), (_, b)| a.total_cmp(b)) {
            mark.draw(area, chart.backend_coord(lowest))?;
        }
        legend.draw(area, frame.bottom + X_AXIS_HEIGHT)
    })
}
