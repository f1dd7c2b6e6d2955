//! Draws plots as SVG, with the `plotters` crate. This module has what all kinds of plot share: the caption, the axes'
//! frame, the legend and the colours. Lengths are in pixels.
//!
//! A plot is narrow enough to read on a phone, and several stand side by side on a laptop.

mod axis;
pub mod cloud;
pub mod frame;
mod labels;
pub mod lines;
mod marks;
pub mod rows;
pub mod scatter;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use self::axis::PlotAxis;
pub use self::axis::format_size;
pub use self::labels::fit_labels;
use self::labels::shorten;
pub use self::marks::{PlotMark, PlotMarks};
use crate::table::printable;

const WIDTH: i32 = 420;
const MARGIN: i32 = 10;
/// The height of a line of a title or a legend.
const LINE_HEIGHT: i32 = 17;
const NOTE_LINE_HEIGHT: i32 = 14;
/// The characters on a line of a title, and on a line of a note.
const TITLE_COLUMNS: usize = 48;
const NOTE_COLUMNS: usize = 70;
/// The mean width of a character, by which the width of text is estimated.
const CHARACTER_WIDTH: f64 = 7.0;
/// The room under a chart for its ticks and the name of its axis.
const X_AXIS_HEIGHT: i32 = 40;
/// The same to the left of a chart that has a y axis.
const Y_AXIS_WIDTH: i32 = 62;

const INK: RGBColor = RGBColor(0x1F, 0x23, 0x28);
const MUTED: RGBColor = RGBColor(0x59, 0x63, 0x6E);
const GRID: RGBColor = RGBColor(0xE4, 0xE7, 0xEB);
const BAR: RGBColor = RGBColor(0xB4, 0xBD, 0xC7);
/// What each neutral colour becomes on a dark screen.
const DARK_COLOURS: [(RGBColor, &str); 5] =
    [(WHITE, "#14171b"), (INK, "#e4e8ec"), (MUTED, "#a0aab5"), (GRID, "#2b323a"), (BAR, "#4d5864")];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<PlotAxis, PlotAxis>>;
type DrawResult<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;

/// The words above and below a plot, which let it stand alone.
pub struct Caption {
    pub title: String,
    pub notes: Vec<String>,
}

/// A time at some position along x.
#[derive(Clone, Copy, Default)]
pub struct TimePoint {
    pub x: f64,
    pub time_us: f64,
}

impl TimePoint {
    /// The point's coordinates on a chart whose unit of time is `unit_size` microseconds.
    fn in_unit(self, unit_size: f64) -> (f64, f64) {
        (self.x, self.time_us / unit_size)
    }
}

/// The edges of the plotted region, in pixels from the picture's top left corner. The axes' labels lie outside it.
struct PlotFrame {
    left: i32,
    top: i32,
    right: i32,
    bottom: i32,
}

/// Makes an SVG picture with the caption's title above a body of this height, and its notes below. `draw_body` gets the
/// whole picture, and the y at which the body starts.
fn render(caption: &Caption, body_height: i32, draw_body: impl FnOnce(&Area, i32) -> DrawResult) -> String {
    let title_lines = wrap(&caption.title, TITLE_COLUMNS);
    let note_lines: Vec<_> = caption.notes.iter().flat_map(|note| wrap(note, NOTE_COLUMNS)).collect();
    let body_top = MARGIN + LINE_HEIGHT * title_lines.len() as i32 + 4;
    let notes_top = body_top + body_height;
    let height = notes_top + NOTE_LINE_HEIGHT * note_lines.len() as i32 + MARGIN;

    let draw = |area: Area| -> DrawResult {
        area.fill(&WHITE)?;
        let regular = text_style(14.0, INK, HPos::Left);
        let bold = TextStyle { font: regular.font.style(FontStyle::Bold), ..regular };
        for (index, line) in (0..).zip(&title_lines) {
            area.draw_text(line, &bold, (MARGIN, MARGIN + 8 + LINE_HEIGHT * index))?;
        }
        draw_body(&area, body_top)?;
        let muted = text_style(11.0, MUTED, HPos::Left);
        for (index, line) in (0..).zip(&note_lines) {
            area.draw_text(line, &muted, (MARGIN, notes_top + 8 + NOTE_LINE_HEIGHT * index))?;
        }
        area.present()
    };
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (WIDTH as u32, height as u32)).into_drawing_area();
    draw(area).expect("drawing to a string cannot fail");

    // plotters writes the default opacity on every element, which only takes space.
    let svg = svg.replace(" opacity=\"1\"", "");
    svg.replace("</svg>", &format!("<style>{}</style>\n</svg>", dark_mode_css()))
}

/// The CSS that recolours a plot on a dark screen. It goes inside the SVG, so that it also works where the plot is a
/// file of its own.
fn dark_mode_css() -> String {
    let mut rules = String::new();
    for (RGBColor(red, green, blue), dark) in DARK_COLOURS {
        let light = format!("#{red:02X}{green:02X}{blue:02X}");
        for property in ["fill", "stroke"] {
            rules += &format!("[{property}=\"{light}\"]{{{property}:{dark}}}");
        }
    }
    format!("@media screen and (prefers-color-scheme:dark){{{rules}}}")
}

/// The style of text that is this many pixels high, and centred vertically on its position.
fn text_style(pixels: f64, colour: RGBColor, anchor: HPos) -> TextStyle<'static> {
    // plotters divides a size by this on its way into SVG.
    const SCALE: f64 = 1.24;
    ("sans-serif", pixels * SCALE)
        .into_font()
        .color(&colour)
        .pos(Pos::new(anchor, VPos::Center))
}

/// Draws the axes with their grid and ticks, and returns the chart on which to draw the data.
fn draw_axes<'a, 'b>(
    area: &'a Area<'b>,
    frame: &PlotFrame,
    x: &PlotAxis,
    y: &PlotAxis,
) -> DrawResult<Chart<'a, 'b>> {
    let PlotFrame { left, top, right, bottom } = *frame;
    let (_, picture_height) = area.dim_in_pixel();
    let mut chart = ChartBuilder::on(area)
        .margin_top(top)
        .margin_left(MARGIN / 2)
        .margin_right(WIDTH - right)
        .margin_bottom(picture_height as i32 - bottom - X_AXIS_HEIGHT)
        .x_label_area_size(X_AXIS_HEIGHT)
        .y_label_area_size(left - MARGIN / 2)
        .build_cartesian_2d(x.clone(), y.clone())?;
    chart
        .configure_mesh()
        .bold_line_style(GRID)
        .light_line_style(TRANSPARENT)
        .axis_style(MUTED)
        .label_style(text_style(12.0, INK, HPos::Left))
        .x_label_formatter(&|value| x.label(*value))
        .y_label_formatter(&|value| y.label(*value))
        .x_desc(shorten(&x.title, 50))
        .y_desc(&y.title)
        .draw()?;
    Ok(chart)
}

/// The legend under a chart: names with their marks, in as many columns as fit.
struct Legend {
    entries: Vec<(PlotMark, String)>,
    columns: i32,
}

impl Legend {
    const MARK_WIDTH: i32 = 20;

    fn new(entries: Vec<(PlotMark, String)>) -> Self {
        let widest = entries.iter().map(|(_, name)| text_width(name)).max().unwrap_or_default();
        let column_width = Self::MARK_WIDTH + widest + 6;
        let columns = ((WIDTH - 2 * MARGIN) / column_width).clamp(1, 4);
        Self { entries, columns }
    }

    fn height(&self) -> i32 {
        LINE_HEIGHT * self.entries.len().div_ceil(self.columns as usize) as i32 + 8
    }

    fn draw(&self, area: &Area, top: i32) -> DrawResult {
        for (index, (mark, name)) in (0..).zip(&self.entries) {
            let column = index % self.columns;
            let row = index / self.columns;
            let x = MARGIN + column * (WIDTH - 2 * MARGIN) / self.columns;
            let y = top + 12 + row * LINE_HEIGHT;
            mark.draw(area, (x + 7, y))?;
            area.draw_text(name, &text_style(12.0, INK, HPos::Left), (x + Self::MARK_WIDTH - 2, y))?;
        }
        Ok(())
    }
}

/// Estimates the width of a label.
fn text_width(text: &str) -> i32 {
    (text.chars().count() as f64 * CHARACTER_WIDTH) as i32
}

/// Makes text printable, and breaks it into lines of at most `columns` characters.
fn wrap(text: &str, columns: usize) -> Vec<String> {
    textwrap::wrap(&printable(text), columns).into_iter().map(Into::into).collect()
}
