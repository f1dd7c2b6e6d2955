//! Many rough times against one quantity, with a line through the best of them.

use std::collections::HashSet;

use plotters::prelude::*;

use super::axis::{PlotAxis, round_step, round_text};
use super::{BAR, Caption, Legend, PlotMark, WIDTH, X_LABELS, chart, render};
use crate::table::Unit;

const HEIGHT: i32 = 200;
const LEFT: i32 = 62;
const RIGHT: i32 = WIDTH - 20;
/// Of the dots in a square of this side only one is drawn, so a picture's size has a bound.
const SQUARE: i32 = 4;

/// What goes along x.
pub enum XValues<'a> {
    /// A quantity from 0, with its name.
    Amount(&'a str),
    /// A parameter with these values, at 0, 1 and so on.
    Values(&'a str, &'a [String]),
}

/// `dots` and `line` are x and microseconds.
pub fn draw(
    caption: &Caption,
    across: XValues,
    dots: &[(f64, f64)],
    line: &[(f64, f64)],
    key: (PlotMark, &str),
) -> String {
    let x = match across {
        XValues::Amount(title) => {
            let most = dots.iter().chain(line).map(|(x, _)| x.min(1e12)).fold(0.1, f64::max) * 1.04;
            PlotAxis::linear(title, 0.0..most, round_step(most / 6.0), round_text)
        }
        XValues::Values(title, values) => PlotAxis::places(title, values, RIGHT - LEFT),
    };
    let (unit, scale) = Unit::Microseconds.suiting(dots.iter().map(|(_, time)| *time));
    let y =
        PlotAxis::logarithmic(&format!("rough time, {unit}"), dots.iter().map(|(_, time)| time / scale), 7);
    let legend = Legend::new(vec![(key.0, key.1.into())]);
    render(caption, HEIGHT + X_LABELS + legend.height(), |area, top| {
        let mut chart = chart(area, [LEFT, top, RIGHT, top + HEIGHT], &x, &y)?;
        let mut taken = HashSet::new();
        for (x, y) in dots.iter().map(|(x, time)| chart.backend_coord(&(*x, time / scale))) {
            if taken.insert((x / SQUARE, y / SQUARE)) {
                area.draw(&Circle::new((x, y), 2, BAR.filled()))?;
            }
        }
        let line: Vec<_> = line.iter().map(|(x, time)| (*x, time / scale)).collect();
        chart.draw_series(LineSeries::new(line.clone(), key.0.colour().stroke_width(2)))?;
        let lowest = line.iter().min_by(|a, b| a.1.total_cmp(&b.1));
        lowest
            .into_iter()
            .try_for_each(|point| key.0.draw(area, chart.backend_coord(point)))?;
        legend.draw(area, top + HEIGHT + X_LABELS)
    })
}
