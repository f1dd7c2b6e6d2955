//! Draws plots as SVG. They are narrow enough to read on a phone, and stand side by side on a laptop.

mod axis;
pub mod cloud;
pub mod lines;
mod marks;
mod names;
pub mod rows;
pub mod scatter;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use self::axis::PlotAxis;
pub use self::axis::size_text;
pub use self::marks::{PlotMark, PlotMarks};
use self::names::shorten;
pub use self::names::tell_apart;
use crate::table::printable;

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
const BAR: RGBColor = RGBColor(0xB4, 0xBD, 0xC7);
/// What each neutral colour becomes on a dark screen.
const DARK: [(RGBColor, &str); 5] =
    [(WHITE, "#14171b"), (INK, "#e4e8ec"), (MUTED, "#a0aab5"), (GRID, "#2b323a"), (BAR, "#4d5864")];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<PlotAxis, PlotAxis>>;
type DrawResult<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;

/// The words above and below a plot, which let it stand alone.
pub struct Caption {
    pub title: String,
    pub notes: Vec<String>,
}

/// Draws the caption around `body`, which gets the whole picture and the y at which it starts.
fn render(caption: &Caption, height: i32, body: impl FnOnce(&Area, i32) -> DrawResult) -> String {
    let title = wrap(&caption.title, 48);
    let notes: Vec<_> = caption.notes.iter().flat_map(|note| wrap(note, 70)).collect();
    let top = MARGIN + LINE * title.len() as i32 + 4;
    let total = top + height + 14 * notes.len() as i32 + MARGIN;
    let mut svg = String::new();
    let draw = |area: Area| -> DrawResult {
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
        .replace("</svg>", &format!("<style>{}</style>\n</svg>", dark_style()))
}

/// It stands in the picture, so that it also works where the picture is a file of its own.
fn dark_style() -> String {
    let rules = DARK.map(|(RGBColor(red, green, blue), dark)| {
        let light = format!("#{red:02X}{green:02X}{blue:02X}");
        ["fill", "stroke"]
            .map(|part| format!("[{part}=\"{light}\"]{{{part}:{dark}}}"))
            .concat()
    });
    format!("@media screen and (prefers-color-scheme:dark){{{}}}", rules.concat())
}

/// Text of this many pixels, centred on its y.
fn style(pixels: f64, colour: RGBColor, anchor: HPos) -> TextStyle<'static> {
    // plotters divides a size by this on its way into SVG.
    const SCALE: f64 = 1.24;
    ("sans-serif", pixels * SCALE)
        .into_font()
        .color(&colour)
        .pos(Pos::new(anchor, VPos::Center))
}

/// A chart with its grid and ticks. `frame` is the left, top, right and bottom of the plotted region.
fn chart<'a, 'b>(
    area: &'a Area<'b>,
    frame: [i32; 4],
    x: &PlotAxis,
    y: &PlotAxis,
) -> DrawResult<Chart<'a, 'b>> {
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

/// Names with their marks, in as many columns as fit.
struct Legend {
    entries: Vec<(PlotMark, String)>,
    columns: i32,
}

impl Legend {
    const SWATCH: i32 = 20;

    fn new(entries: Vec<(PlotMark, String)>) -> Self {
        let widest = entries.iter().map(|(_, name)| text_width(name)).max().unwrap_or_default();
        Self { entries, columns: ((WIDTH - 2 * MARGIN) / (widest + Self::SWATCH + 6)).clamp(1, 4) }
    }

    fn height(&self) -> i32 {
        LINE * self.entries.len().div_ceil(self.columns as usize) as i32 + 8
    }

    fn draw(&self, area: &Area, top: i32) -> DrawResult {
        for (index, (mark, name)) in (0..).zip(&self.entries) {
            let x = MARGIN + index % self.columns * (WIDTH - 2 * MARGIN) / self.columns;
            let y = top + 12 + index / self.columns * LINE;
            mark.draw(area, (x + 7, y))?;
            area.draw_text(name, &style(12.0, INK, HPos::Left), (x + Self::SWATCH - 2, y))?;
        }
        Ok(())
    }
}

fn text_width(text: &str) -> i32 {
    (text.chars().count() as f64 * CHARACTER) as i32
}

/// Printable lines of at most `most` characters, broken at spaces.
fn wrap(text: &str, most: usize) -> Vec<String> {
    textwrap::wrap(&printable(text), most).into_iter().map(Into::into).collect()
}
