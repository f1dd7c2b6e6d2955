//! Draws plots as SVG. They are narrow enough to read on a phone, and stand side by side on a laptop.

mod axis;
pub mod lines;
pub mod rows;
pub mod scatter;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use self::axis::Axis;
pub use self::axis::size_text;
use super::table::printable;

const WIDTH: i32 = 420;
const MARGIN: i32 = 10;
/// The height of a line of text, and the mean width of its characters.
const LINE: i32 = 17;
const CHARACTER: f64 = 7.0;
/// The room under a chart for its ticks and the name of its axis.
const X_LABELS: i32 = 40;

const INK: RGBColor = RGBColor(0x1F, 0x23, 0x28);
const MUTED: RGBColor = RGBColor(0x59, 0x63, 0x6E);
const GRID: RGBColor = RGBColor(0xE4, 0xE7, 0xEB);
/// Okabe and Ito's palette for colour-blind readers, without its yellow, which is faint on white.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0x00, 0x72, 0xB2),
    RGBColor(0xE6, 0x9F, 0x00),
    RGBColor(0x00, 0x9E, 0x73),
    RGBColor(0xD5, 0x5E, 0x00),
    RGBColor(0x56, 0xB4, 0xE9),
    RGBColor(0xCC, 0x79, 0xA7),
    RGBColor(0x00, 0x00, 0x00),
];
/// With five shapes to seven colours, no two of 35 series look alike, and colour is never the only cue.
const SHAPES: [&[(i32, i32)]; 5] = [
    &[(-2, -4), (2, -4), (4, -2), (4, 2), (2, 4), (-2, 4), (-4, 2), (-4, -2)],
    &[(0, -5), (5, 4), (-5, 4)],
    &[(-4, -4), (4, -4), (4, 4), (-4, 4)],
    &[(0, -6), (5, 0), (0, 6), (-5, 0)],
    &[(0, 5), (5, -4), (-5, -4)],
];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;
type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;

/// The words above and below a plot, which let it stand alone.
pub struct Caption {
    pub title: String,
    pub notes: Vec<String>,
}

/// Draws the caption around `body`, which gets the whole picture and the y at which it starts.
fn render(caption: &Caption, height: i32, body: impl FnOnce(&Area, i32) -> Drawn) -> String {
    let title = wrap(&caption.title, 48);
    let notes: Vec<_> = caption.notes.iter().flat_map(|note| wrap(note, 70)).collect();
    let top = MARGIN + LINE * title.len() as i32 + 4;
    let total = top + height + 14 * notes.len() as i32 + MARGIN;
    let mut svg = String::new();
    let draw = |area: Area| -> Drawn {
        area.fill(&WHITE)?;
        let bold = style(14.0, INK, HPos::Left);
        let bold = TextStyle { font: bold.font.style(FontStyle::Bold), ..bold };
        for (line, text) in (0..).zip(&title) {
            area.draw_text(text, &bold, (MARGIN, MARGIN + 8 + LINE * line))?;
        }
        body(&area, top)?;
        for (line, text) in (0..).zip(&notes) {
            area.draw_text(text, &style(11.0, MUTED, HPos::Left), (MARGIN, top + height + 8 + 14 * line))?;
        }
        area.present()
    };
    let area = SVGBackend::with_string(&mut svg, (WIDTH as u32, total as u32)).into_drawing_area();
    draw(area).expect("drawing to a string cannot fail");
    svg.replace(" opacity=\"1\"", "")
}

/// Text of this many pixels, centred on its y.
fn style(pixels: f64, colour: RGBColor, anchor: HPos) -> TextStyle<'static> {
    // plotters divides a size by this on its way into SVG.
    const SCALE: f64 = 1.24;
    ("sans-serif", pixels * SCALE).into_font().color(&colour).pos(Pos::new(anchor, VPos::Center))
}

/// A chart with its grid and ticks. `frame` is the left, top, right and bottom of the plotted region.
fn chart<'a, 'b>(area: &'a Area<'b>, frame: [i32; 4], x: &Axis, y: &Axis) -> Drawn<Chart<'a, 'b>> {
    let [left, top, right, bottom] = frame;
    let mut chart = ChartBuilder::on(area)
        .margin_top(top)
        .margin_left(MARGIN / 2)
        .margin_right(WIDTH - right)
        .margin_bottom(area.dim_in_pixel().1 as i32 - bottom - X_LABELS)
        .x_label_area_size(X_LABELS)
        .y_label_area_size(left - MARGIN / 2)
        .build_cartesian_2d(x.clone(), y.clone())?;
    chart
        .configure_mesh()
        .bold_line_style(GRID)
        .light_line_style(TRANSPARENT)
        .axis_style(MUTED)
        .label_style(style(12.0, INK, HPos::Left))
        .x_label_formatter(&|value| x.label(*value))
        .y_label_formatter(&|value| y.label(*value))
        .x_desc(shorten(&x.title, 50))
        .y_desc(&y.title)
        .draw()?;
    Ok(chart)
}

/// The mark of the series with this index.
fn mark(area: &Area, series: usize, (x, y): (i32, i32)) -> Drawn {
    let corners: Vec<_> = SHAPES[series % SHAPES.len()].iter().map(|(dx, dy)| (x + dx, y + dy)).collect();
    area.draw(&Polygon::new(corners, colour(series).filled()))
}

fn colour(series: usize) -> RGBColor {
    COLOURS[series % COLOURS.len()]
}

/// Names with their marks, in as many columns as fit.
struct Legend {
    entries: Vec<(usize, String)>,
    columns: i32,
}

impl Legend {
    const SWATCH: i32 = 20;

    fn new(entries: impl IntoIterator<Item = (usize, String)>) -> Self {
        let entries: Vec<_> =
            entries.into_iter().map(|(series, name)| (series, shorten(&name, 54))).collect();
        let widest = entries.iter().map(|(_, name)| text_width(name)).max().unwrap_or_default();
        Self { entries, columns: ((WIDTH - 2 * MARGIN) / (widest + Self::SWATCH + 6)).clamp(1, 4) }
    }

    fn height(&self) -> i32 {
        LINE * self.entries.len().div_ceil(self.columns as usize) as i32 + 8
    }

    fn draw(&self, area: &Area, top: i32) -> Drawn {
        for (index, (series, name)) in (0..).zip(&self.entries) {
            let x = MARGIN + index % self.columns * (WIDTH - 2 * MARGIN) / self.columns;
            let y = top + 12 + index / self.columns * LINE;
            mark(area, *series, (x + 7, y))?;
            area.draw_text(name, &style(12.0, INK, HPos::Left), (x + Self::SWATCH - 2, y))?;
        }
        Ok(())
    }
}

fn text_width(text: &str) -> i32 {
    (text.chars().count() as f64 * CHARACTER) as i32
}

/// Printable text of at most `most` characters. Names tend to differ at their ends, so the middle goes.
fn shorten(text: &str, most: usize) -> String {
    let characters: Vec<_> = printable(text).chars().collect();
    if characters.len() <= most {
        return characters.into_iter().collect();
    }
    let (head, tail) = (&characters[..most / 3], &characters[characters.len() - (most - most / 3 - 1)..]);
    head.iter().chain(&['…']).chain(tail).collect()
}

/// Printable lines of at most `most` characters, broken at spaces.
fn wrap(text: &str, most: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace().map(|word| shorten(word, most)) {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < most => *line += &format!(" {word}"),
            _ => lines.push(word),
        }
    }
    lines
}
