//! The picture of a captured program's typical frame.

use super::{Gallery, Plot, measured_on};
use crate::report::plot::{Caption, frame};
use crate::results::{Capture, SpanKind, TimelineSpan};
use crate::words::times;

/// The most rows in the picture.
const MAX_ROWS: usize = 36;

/// The picture, if the program has a frame with any work in it.
pub fn gallery(record: &Capture, name: &str) -> Option<Gallery> {
    let typical = record.frames.as_ref()?.typical.as_ref().filter(|frame| frame.total_us > 0.0)?;
    let spans = without_repeats(&typical.spans);
    let shown: Vec<&TimelineSpan> = TimelineSpan::longest(&spans, MAX_ROWS).collect();

    let mut notes = Vec::new();
    if shown.len() < spans.len() {
        notes.push(format!("Only the {MAX_ROWS} longest rows are shown."));
    }
    if let [target] = &record.targets[..] {
        notes.push(measured_on(&target.device));
    }
    let title =
        format!("Frame {} of {}: {}", typical.number, record.program_title(), times(&[typical.total_us]));
    let plot = Plot {
        name: format!("{name} frame"),
        description: "Timeline of the labels, render passes and calls in a typical frame".into(),
        svg: frame::draw(&Caption { title, notes }, typical.total_us, &shown),
        key: Vec::new(),
    };
    let lead = "The work of one frame whose time is near the median, in the order in which it ran. A row lies inside the \
                less indented row above it. The time between calls is left out.";
    Some(Gallery { title: "A typical frame".into(), lead: lead.into(), figures: vec![plot] })
}

/// Makes one span of consecutive dispatches of a pipeline, named like `blur ×12`. A render pass that has one pipeline
/// and is named after it becomes one span with its draws.
fn without_repeats(spans: &[TimelineSpan]) -> Vec<TimelineSpan> {
    let is_repeat = |a: &TimelineSpan, b: &TimelineSpan| {
        a.kind == SpanKind::Dispatch && (a.kind, &a.name, a.depth) == (b.kind, &b.name, b.depth)
    };
    let mut merged: Vec<TimelineSpan> = Vec::new();
    for run in spans.chunk_by(is_repeat) {
        let mut span = TimelineSpan { end_us: run[run.len() - 1].end_us, ..run[0].clone() };
        let is_its_own_pass = |pass: &mut TimelineSpan| {
            (pass.kind, span.kind) == (SpanKind::Pass, SpanKind::Draws)
                && pass.name.strip_prefix("pass of ") == Some(&span.name)
                && pass.duration_us() == span.duration_us()
        };
        if let Some(pass) = merged.pop_if(is_its_own_pass) {
            span.depth = pass.depth;
        }
        let calls = span.draws.unwrap_or(run.len() as u64);
        if calls > 1 {
            span.name = format!("{} ×{calls}", span.name).into();
        }
        merged.push(span);
    }
    merged
}
