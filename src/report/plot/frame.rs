//! Draws a frame as a waterfall: a row for each label, pass and call, with a bar where it ran.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axis::{PlotAxis, round_step};
use super::labels::shorten;
use super::{
    BAR, CHARACTER_WIDTH, Caption, INK, LINE_HEIGHT, MARGIN, MUTED, PlotFrame, WIDTH, X_AXIS_HEIGHT,
    draw_axes, render, text_style, text_width,
};
use crate::results::{SpanKind, TimelineSpan};
use crate::table::{Unit, figure};

const ROW_HEIGHT: i32 = 17;
/// How far a row is indented for each span around it, and the most spans that count.
const INDENT: i32 = 8;
const MAX_INDENTS: u32 = 6;
/// The most room for a row's indent and name, and the room for its time.
const MAX_NAME_WIDTH: i32 = 176;
const VALUE_WIDTH: i32 = 58;

/// The kinds of span in the legend, with their names and colours.
const KINDS: [(SpanKind, &str, RGBColor); 4] = [
    (SpanKind::Label, "label", BAR),
    (SpanKind::Pass, "render pass", RGBColor(0x56, 0xB4, 0xE9)),
    (SpanKind::Draws, "draws", RGBColor(0x00, 0x72, 0xB2)),
    (SpanKind::Dispatch, "dispatch", RGBColor(0xE6, 0x9F, 0x00)),
];
const LEGEND_ENTRY_WIDTH: i32 = 100;

/// Draws spans that lie between 0 and `total_us`, which must be positive.
pub fn draw(caption: &Caption, total_us: f64, spans: &[&TimelineSpan]) -> String {
    let (unit, unit_size) = Unit::Microseconds.suiting([total_us]);
    let total = total_us / unit_size;
    let format_tick = |tick: f64| (tick as f32).to_string();
    let axis =
        PlotAxis::linear(&format!("GPU time, {unit}"), 0.0..total, round_step(total / 4.0), format_tick);

    let indent = |span: &TimelineSpan| INDENT * span.depth.min(MAX_INDENTS) as i32;
    let widest = spans.iter().map(|span| indent(span) + text_width(&span.name)).max();
    let left = MARGIN + widest.unwrap_or_default().min(MAX_NAME_WIDTH) + 8;
    let height = ROW_HEIGHT * spans.len() as i32 + 8;

    render(caption, height + X_AXIS_HEIGHT + LINE_HEIGHT + 8, |area, top| {
        let frame = PlotFrame { left, top, right: WIDTH - VALUE_WIDTH, bottom: top + height };
        let chart = draw_axes(area, &frame, &axis, &PlotAxis::bare())?;
        let x_of = |time_us: f64| chart.backend_coord(&((time_us / unit_size).clamp(0.0, total), 0.0)).0;
        for (index, span) in (0..).zip(spans) {
            let y = top + 4 + ROW_HEIGHT * index + ROW_HEIGHT / 2;
            let ink = if span.kind == SpanKind::Label { MUTED } else { INK };
            let characters = (f64::from(MAX_NAME_WIDTH - indent(span)) / CHARACTER_WIDTH) as usize;
            let name = shorten(&span.name, characters);
            area.draw_text(&name, &text_style(12.0, ink, HPos::Left), (MARGIN + indent(span), y))?;
            let time = figure(span.duration_us() / unit_size);
            area.draw_text(&time, &text_style(12.0, ink, HPos::Right), (WIDTH - MARGIN, y))?;

            let colour = KINDS
                .iter()
                .find(|(kind, ..)| *kind == span.kind)
                .map_or(BAR, |&(.., colour)| colour);
            let start = x_of(span.start_us);
            let end = x_of(span.end_us).max(start + 1);
            area.draw(&Rectangle::new([(start, y - 5), (end, y + 5)], colour.filled()))?;
        }

        let y = frame.bottom + X_AXIS_HEIGHT + LINE_HEIGHT / 2 + 2;
        let shown = KINDS.iter().filter(|(kind, ..)| spans.iter().any(|span| span.kind == *kind));
        for (index, (_, name, colour)) in (0..).zip(shown) {
            let x = MARGIN + LEGEND_ENTRY_WIDTH * index;
            area.draw(&Rectangle::new([(x, y - 5), (x + 10, y + 5)], colour.filled()))?;
            area.draw_text(name, &text_style(12.0, INK, HPos::Left), (x + 15, y))?;
        }
        Ok(())
    })
}
