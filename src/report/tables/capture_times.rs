//! The tables that go deeper into a capture's times: its frames, the parts of its render passes, and its calls by shape.

use crate::paths::as_quoted_argument;
use crate::results::{CallShape, Capture, Frames, PassPart, RenderPass};
use crate::table::{Cell, ColumnRole, Table, Unit, Weight, percent};
use crate::words::{amount, counted, joined, times};

/// The most shapes that the table has for one pipeline, and in all.
const SHAPES_OF_A_PIPELINE: usize = 5;
const SHAPES_IN_ALL: usize = 30;

/// One row, with the number of frames and how long they take.
pub fn frames_table(record: &Capture, frames: &Frames) -> Table {
    let rows = [frames];
    let mut table = Table::over("GPU time of a frame", &rows);
    table.column(ColumnRole::Name, "ends at", |frames| frames.ends_at.as_deref().unwrap_or("a present"));
    table.column(ColumnRole::Answer, ">frames", |frames| Cell::count(Some(frames.count)));
    table.measure(ColumnRole::Answer, "median µs", Unit::Microseconds, |frames| frames.median_us);
    table.measure(ColumnRole::Answer, "p90 µs", Unit::Microseconds, |frames| frames.p90_us);
    table.measure(ColumnRole::Answer, "p99 µs", Unit::Microseconds, |frames| frames.p99_us);
    table.measure(ColumnRole::Answer, "slowest µs", Unit::Microseconds, |frames| frames.max_us);
    table.column(ColumnRole::Answer, ">slowest frame", |frames| Cell::count(frames.slowest));
    let mut table = Table { weight: Weight::Main, ..table.finish() };

    if frames.timed < frames.count {
        let untimed = counted((frames.count - frames.timed) as usize, "frame");
        table
            .notes
            .push(format!("The times leave out {untimed} whose results did not all come back."));
    }
    if frames.outside_us > 0.0 {
        let mut note = format!(
            "{} of the GPU time, {}, is in no frame: it came after the last, or ran on a device that ended none.",
            percent(frames.outside_us / record.total_us()),
            times(&[frames.outside_us])
        );
        if !frames.sets_shares {
            note += " The shares are therefore of all calls. --frame-ends-at NAME sets where a frame ends.";
        }
        let is_much = frames.outside_us > record.total_us() / 20.0;
        if is_much { &mut table.notes } else { &mut table.fine_print }.push(note);
    }
    table
}

/// Each pipeline's part of each render pass that was divided, with how far such a part can be trusted.
pub fn parts_table(record: &Capture) -> Option<Table> {
    let mut rows: Vec<(&RenderPass, &PassPart)> = Vec::new();
    for pass in &record.split_passes {
        rows.extend(pass.parts.iter().map(|part| (pass, part)));
    }
    if rows.is_empty() {
        return None;
    }

    let in_a_run = |pass: &RenderPass, amount: f64| amount / pass.cost.timed_calls.max(1) as f64;
    let mut table = Table::over("Inside one run of a render pass", &rows);
    table.column(ColumnRole::Name, "pass", |(pass, _)| &pass.name);
    table.column(ColumnRole::Answer, "pipeline", |(_, part)| &part.pipeline);
    table.column(ColumnRole::Answer, ">draws", |(pass, part)| {
        Cell::number(Some(in_a_run(pass, part.cost.timed_calls as f64)), amount)
    });
    table.measure(ColumnRole::Answer, "time µs", Unit::Microseconds, |(pass, part)| {
        Some(in_a_run(pass, part.cost.steady_us?))
    });
    table.column(ColumnRole::Answer, ">of the pass", |(_, part)| Cell::percent(part.cost.share));
    table.group(|(a, _), (b, _)| std::ptr::eq(*a, *b));

    let notes = [
        "A pipeline's part lasts from the end of the draws before it to the end of its own. Draws overlap, so small ones \
         can hide behind slow ones before them. The first draws also pay for the pass's clears, and the last for its \
         resolves.",
        "Each change of pipeline or label adds a timestamp to its part, which is most of a part of about 1 µs. \
         --whole-passes times the passes without them.",
    ];
    Some(Table { notes: notes.map(String::from).into(), ..table.finish() })
}

/// The costliest shapes of the pipelines that have several, each with the flag that lifts one of its calls.
pub fn shapes_table(record: &Capture) -> Option<Table> {
    let mut rows: Vec<(&str, &CallShape)> = Vec::new();
    let mut count = 0;
    for pipeline in record.whole_pipelines().filter(|pipeline| pipeline.shapes.len() > 1) {
        count += pipeline.shapes.len();
        let costliest = pipeline.shapes.iter().take(SHAPES_OF_A_PIPELINE);
        rows.extend(costliest.map(|shape| (pipeline.row.name.as_str(), shape)));
    }
    rows.truncate(SHAPES_IN_ALL);
    if rows.is_empty() {
        return None;
    }

    let mut table = Table::over("Calls by shape", &rows);
    table.column(ColumnRole::Name, "pipeline", |(name, _)| *name);
    table.column(ColumnRole::Answer, "workgroups", |(_, shape)| match shape.groups {
        Some(groups) if shape.merged => format!("about {}", joined(groups, "×")),
        Some(groups) => joined(groups, "×"),
        None => "indirect".into(),
    });
    table.column(ColumnRole::Answer, ">calls", |(_, shape)| Cell::count(Some(shape.cost.calls)));
    table.measure(ColumnRole::Answer, "each µs", Unit::Microseconds, |(_, shape)| shape.cost.each_us());
    table.measure(ColumnRole::Detail, "total µs", Unit::Microseconds, |(_, shape)| shape.cost.total_us);
    table.column(ColumnRole::Answer, ">of the pipeline", |(_, shape)| Cell::percent(shape.cost.share));
    table.column(ColumnRole::Answer, "--lift", |(name, shape)| {
        as_quoted_argument(format!("{name}#{}", shape.first_call).as_ref())
    });
    table.group(|(a, _), (b, _)| a == b);

    let mut table = table.finish();
    if rows.len() < count {
        let more = counted(count - rows.len(), "more shape");
        table.notes.push(format!("Not shown: {more}. -o FILE.json saves them all."));
    }
    Some(table)
}
