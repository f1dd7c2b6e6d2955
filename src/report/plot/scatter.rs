//! Occupancy against registers, with a numbered mark for each kernel.

use std::collections::HashSet;

use indexmap::IndexMap;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axis::{PlotAxis, round_step, round_text};
use super::{Caption, INK, Legend, MUTED, PlotMarks, WIDTH, X_LABELS, chart, render, style};

const HEIGHT: i32 = 250;
/// Where a number may stand from its mark, in order of preference. The far ones get a leader line.
const OFFSETS: [(i32, i32); 12] = [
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
/// The side of the squares in which taken room is tracked.
const SQUARE: i32 = 3;

pub struct ScatterPoint {
    pub registers: f64,
    pub percent: f64,
    pub limiter: String,
}

pub fn draw(caption: &Caption, points: &[ScatterPoint], marks: &mut PlotMarks) -> String {
    let most = points.iter().map(|point| point.registers).fold(32.0, f64::max) * 1.08;
    let x = PlotAxis::linear("registers for each thread", 0.0..most, round_step(most / 7.0), round_text);
    let y = PlotAxis::linear("predicted occupancy", 0.0..114.0, 25.0, |tick| format!("{tick}%"));
    let limit = |point: &ScatterPoint| format!("limit: {}", point.limiter);
    let mut limits =
        IndexMap::<_, _>::from_iter(points.iter().map(|point| (limit(point), marks.of(&limit(point)))));
    limits.sort_keys();
    let legend = Legend::new(limits.iter().map(|(limit, mark)| (*mark, limit.clone())).collect());
    render(caption, HEIGHT + X_LABELS + legend.height(), |area, top| {
        let chart = chart(area, [62, top, WIDTH - 14, top + HEIGHT], &x, &y)?;
        let centres: Vec<_> = points
            .iter()
            .map(|point| chart.backend_coord(&(point.registers, point.percent)))
            .collect();
        let mut taken: HashSet<_> = centres.iter().flat_map(|&centre| squares(centre, 4)).collect();
        for (number, &(x, y)) in (1..).zip(&centres) {
            let half_width = if number < 10 { 4 } else { 8 };
            let overlap =
                |(dx, dy)| squares((x + dx, y + dy), half_width).filter(|s| taken.contains(s)).count();
            let (dx, dy) = OFFSETS.into_iter().min_by_key(|&offset| overlap(offset)).unwrap_or_default();
            taken.extend(squares((x + dx, y + dy), half_width));
            if dy.abs() > 20 {
                area.draw(&PathElement::new([(x, y), (x + dx * 3 / 4, y + dy - 6 * dy.signum())], MUTED))?;
            }
            area.draw_text(&number.to_string(), &style(11.0, INK, HPos::Center), (x + dx, y + dy))?;
        }
        for (point, centre) in points.iter().zip(centres) {
            limits[&limit(point)].draw(area, centre)?;
        }
        legend.draw(area, top + HEIGHT + X_LABELS)
    })
}

fn squares((x, y): (i32, i32), half_width: i32) -> impl Iterator<Item = (i32, i32)> {
    let span = |centre: i32, half: i32| (centre - half) / SQUARE..=(centre + half) / SQUARE;
    span(x, half_width).flat_map(move |column| span(y, 4).map(move |row| (column, row)))
}
