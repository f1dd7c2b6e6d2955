//! The marks, each a colour and a shape, that tell series apart. A mark means the same in every plot of a page.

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
/// The corners of each shape, in pixels from its centre. Five shapes and seven colours, first filled and then hollow,
/// give 70 different marks.
const SHAPES: [&[(i32, i32)]; 5] = [
    &[(-2, -4), (2, -4), (4, -2), (4, 2), (2, 4), (-2, 4), (-4, 2), (-4, -2)],
    &[(0, -5), (5, 4), (-5, 4)],
    &[(-4, -4), (4, -4), (4, 4), (-4, 4)],
    &[(0, -6), (5, 0), (0, 6), (-5, 0)],
    &[(0, 5), (5, -4), (-5, -4)],
];

/// Hands out the marks of one page. It holds what each mark so far stands for.
#[derive(Default)]
pub struct PlotMarks(IndexSet<String>);

/// A mark, by its number on the page.
#[derive(Clone, Copy)]
pub struct PlotMark(usize);

impl PlotMarks {
    /// The mark for a meaning, such as an arm's name. A new meaning gets the next unused mark.
    pub fn of(&mut self, meaning: &str) -> PlotMark {
        let (number, _) = self.0.insert_full(meaning.into());
        PlotMark(number)
    }
}

impl PlotMark {
    pub(super) fn colour(self) -> RGBColor {
        COLOURS[self.0 % COLOURS.len()]
    }

    pub(super) fn draw(self, area: &Area, (x, y): (i32, i32)) -> DrawResult {
        let shape = SHAPES[self.0 % SHAPES.len()];
        let outline: Vec<_> = shape.iter().map(|(dx, dy)| (x + dx, y + dy)).collect();
        area.draw(&Polygon::new(outline, self.colour().filled()))?;

        let is_hollow = self.0 / (COLOURS.len() * SHAPES.len()) % 2 == 1;
        if is_hollow {
            let hole: Vec<_> = shape.iter().map(|(dx, dy)| (x + dx / 2, y + dy / 2)).collect();
            area.draw(&Polygon::new(hole, WHITE.filled()))?;
        }
        Ok(())
    }
}
