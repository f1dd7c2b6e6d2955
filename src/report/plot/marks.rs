//! The mark of each series. On one page, a mark means the same in every plot.

use indexmap::IndexSet;
use plotters::prelude::*;

use super::{Area, DrawResult, INK};

/// Okabe and Ito's palette for colour-blind readers, without its yellow, which is faint on white.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0x00, 0x72, 0xB2),
    RGBColor(0xE6, 0x9F, 0x00),
    RGBColor(0x00, 0x9E, 0x73),
    RGBColor(0xD5, 0x5E, 0x00),
    RGBColor(0x56, 0xB4, 0xE9),
    RGBColor(0xCC, 0x79, 0xA7),
    INK,
];
/// With five shapes to seven colours, filled and then hollow, no two of 70 series look alike.
const SHAPES: [&[(i32, i32)]; 5] = [
    &[(-2, -4), (2, -4), (4, -2), (4, 2), (2, 4), (-2, 4), (-4, 2), (-4, -2)],
    &[(0, -5), (5, 4), (-5, 4)],
    &[(-4, -4), (4, -4), (4, 4), (-4, 4)],
    &[(0, -6), (5, 0), (0, 6), (-5, 0)],
    &[(0, 5), (5, -4), (-5, -4)],
];

/// What each mark of a page stands for.
#[derive(Default)]
pub struct PlotMarks(IndexSet<String>);

#[derive(Clone, Copy)]
pub struct PlotMark(usize);

impl PlotMarks {
    pub fn of(&mut self, meaning: &str) -> PlotMark {
        PlotMark(self.0.insert_full(meaning.into()).0)
    }
}

impl PlotMark {
    pub(super) fn colour(self) -> RGBColor {
        COLOURS[self.0 % COLOURS.len()]
    }

    pub(super) fn draw(self, area: &Area, (x, y): (i32, i32)) -> DrawResult {
        let shape = SHAPES[self.0 % SHAPES.len()];
        let corners = |halves| {
            shape
                .iter()
                .map(|(dx, dy)| (x + dx * halves / 2, y + dy * halves / 2))
                .collect::<Vec<_>>()
        };
        let is_hollow = self.0 / (COLOURS.len() * SHAPES.len()) % 2 == 1;
        area.draw(&Polygon::new(corners(2), self.colour().filled()))?;
        if is_hollow { area.draw(&Polygon::new(corners(1), WHITE.filled())) } else { Ok(()) }
    }
}
