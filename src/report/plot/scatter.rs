//! Draws occupancy against registers, with a numbered mark for each kernel.

use std::collections::{BTreeMap, HashSet};

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axis::{PlotAxis, format_round, round_step};
use super::{
    Area, Caption, DrawResult, INK, Legend, MUTED, PlotFrame, PlotMarks, WIDTH, X_AXIS_HEIGHT, Y_AXIS_WIDTH,
    draw_axes, render, text_style,
};

const HEIGHT: i32 = 250;
/// The offsets in pixels at which a number may stand from its mark, in order of preference.
const NUMBER_OFFSETS: [(i32, i32); 12] = [
    (0, -13),
    (0, 14),
    (15, 0),
    (-15, 0),
    (0, -26),
    (0, 27),
    (16, -24),
    (-16, 25),
    (16, 25),
    (-16, -24),
    (0, 40),
    (0, -39),
];
/// A number that is further above or below its mark than this is joined to it by a line.
const MAX_OFFSET_WITHOUT_LINE: i32 = 20;
/// The side in pixels of the grid cells by which occupied room is tracked.
const GRID_CELL: i32 = 3;

/// One mark, which stands for all the kernels with these figures.
pub struct ScatterPoint {
    pub registers: f64,
    /// The occupancy, in percent.
    pub percent: f64,
    /// What limits the occupancy, which chooses the mark.
    pub limiter: String,
}

impl ScatterPoint {
    fn legend_label(&self) -> String {
        format!("limit: {}", self.limiter)
    }
}

/// Draws the points as SVG, numbered from 1 in their order.
pub fn draw(caption: &Caption, points: &[ScatterPoint], marks: &mut PlotMarks) -> String {
    let x_end = points.iter().map(|point| point.registers).fold(32.0, f64::max) * 1.08;
    let x_axis =
        PlotAxis::linear("registers for each thread", 0.0..x_end, round_step(x_end / 7.0), format_round);
    let y_axis = PlotAxis::linear("predicted occupancy", 0.0..114.0, 25.0, |tick| format!("{tick}%"));

    let mut marks_by_label = BTreeMap::new();
    for label in points.iter().map(ScatterPoint::legend_label) {
        let mark = marks.of(&label);
        marks_by_label.insert(label, mark);
    }
    let legend = Legend::new(marks_by_label.iter().map(|(label, mark)| (*mark, label.clone())).collect());

    render(caption, HEIGHT + X_AXIS_HEIGHT + legend.height(), |area, top| {
        let frame = PlotFrame { left: Y_AXIS_WIDTH, top, right: WIDTH - 14, bottom: top + HEIGHT };
        let chart = draw_axes(area, &frame, &x_axis, &y_axis)?;
        let centres: Vec<_> = points
            .iter()
            .map(|point| chart.backend_coord(&(point.registers, point.percent)))
            .collect();
        draw_numbers(area, &centres)?;
        for (point, centre) in points.iter().zip(centres) {
            marks_by_label[&point.legend_label()].draw(area, centre)?;
        }
        legend.draw(area, frame.bottom + X_AXIS_HEIGHT)
    })
}

/// Draws each mark's number at the offset where it overlaps least with the marks and the earlier numbers.
fn draw_numbers(area: &Area, centres: &[(i32, i32)]) -> DrawResult {
    let mut occupied: HashSet<_> = centres.iter().flat_map(|&centre| covered_cells(centre, 4)).collect();
    for (number, &(x, y)) in (1..).zip(centres) {
        let half_width = if number < 10 { 4 } else { 8 };
        let cells_at = |(dx, dy): (i32, i32)| covered_cells((x + dx, y + dy), half_width);
        let overlap = |offset: &(i32, i32)| cells_at(*offset).filter(|cell| occupied.contains(cell)).count();
        let (dx, dy) = NUMBER_OFFSETS.into_iter().min_by_key(overlap).unwrap_or_default();
        occupied.extend(cells_at((dx, dy)));

        if dy.abs() > MAX_OFFSET_WITHOUT_LINE {
            let line_end = (x + dx * 3 / 4, y + dy - 6 * dy.signum());
            area.draw(&PathElement::new([(x, y), line_end], MUTED))?;
        }
        area.draw_text(&number.to_string(), &text_style(11.0, INK, HPos::Center), (x + dx, y + dy))?;
    }
    Ok(())
}

/// The grid cells under a box, as high as a digit, that is centred on a pixel.
fn covered_cells((x, y): (i32, i32), half_width: i32) -> impl Iterator<Item = (i32, i32)> {
    let span = |centre: i32, half: i32| (centre - half) / GRID_CELL..=(centre + half) / GRID_CELL;
    span(x, half_width).flat_map(move |column| span(y, 4).map(move |row| (column, row)))
}
