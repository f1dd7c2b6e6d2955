//! The finding of `capture`: where a program's GPU time goes, and how many calls were lifted.

use super::on_device;
use super::stats::describe_limits;
use crate::results::{Capture, Cost, Frames, Pipeline};
use crate::table::Cell;
use crate::words::{counted, join_clauses, times};

/// A pipeline or a render pass that has a time.
struct TimedWork<'a> {
    name: &'a str,
    /// The pipeline's statistics. A render pass has none.
    pipeline: Option<&'a Pipeline>,
    cost: Cost,
}

pub fn finding(record: &Capture) -> String {
    let mut clauses = vec![describe_costliest(record)];

    let written = record.lifted.iter().filter(|lifted| lifted.path.is_some()).count();
    match record.lifted.len() {
        0 => {}
        1 if written == 1 => clauses.push("1 call was lifted".into()),
        requested => clauses.push(format!("{written} of {requested} calls were lifted")),
    }

    // The ending of a program that failed is among the summary's failures.
    if !record.program_failed() {
        clauses.push(program_ending(record));
    }
    join_clauses(&clauses)
}

/// Says how the program ended, such as `game exited with code 0`.
pub fn program_ending(record: &Capture) -> String {
    let program = record.program_name();
    if let Some(code) = record.exit_code {
        format!("{program} exited with code {code}")
    } else if let Some(signal) = record.signal {
        format!("{program} was ended by signal {signal}")
    } else {
        format!("{program} was still running")
    }
}

/// Names the pipeline or render pass that takes most time, with its share and what limits it.
fn describe_costliest(record: &Capture) -> String {
    let Some(target) = record.targets.first() else {
        return "No pipeline was created".into();
    };
    let on_device = on_device(&target.device);
    let pipelines = counted(record.whole_pipelines().count(), "pipeline");
    let Some(costliest) = costliest(record) else {
        return format!("Of {pipelines} {on_device}, none has a time");
    };

    let limits = match costliest.pipeline {
        Some(pipeline) if pipeline.stage == "compute" && pipeline.registers.is_some() => {
            format!(" ({})", describe_limits(pipeline))
        }
        _ => String::new(),
    };
    let name = costliest.name;
    let total_us = record.total_us();
    // A record from before there were medians has no shares.
    let share = costliest.cost.share.or(costliest.cost.total_us.map(|time| time / total_us));
    let share = Cell::percent(share).text;
    if let Some(frames) = record.leading_frames() {
        return format!(
            "{}; of {pipelines}, the costliest is {name}{limits}, at {share} of a frame",
            describe_frames(frames, &on_device)
        );
    }
    let whole = match record.sum_of(|cost| cost.steady_us) {
        steady_us if steady_us > 0.0 => format!("{} by the medians", times(&[steady_us])),
        _ => times(&[total_us]),
    };
    format!("With {pipelines} {on_device}, the costliest is {name}{limits}, at {share} of {whole}")
}

/// Gives the median and the slow tail of a frame's time.
fn describe_frames(frames: &Frames, on_device: &str) -> String {
    let [median, slowest] = [frames.median_us, frames.max_us].map(|time| times(&[time.unwrap_or_default()]));
    match frames.timed {
        ..=1 => format!("The only timed frame takes {median} {on_device}"),
        count => {
            format!("A frame takes {median} {on_device} (median of {count}, slowest {slowest})")
        }
    }
}

fn costliest(record: &Capture) -> Option<TimedWork<'_>> {
    let pipelines = record.pipelines.iter();
    let pipelines = pipelines.map(|stage| TimedWork {
        name: &stage.row.name,
        pipeline: Some(&stage.row),
        cost: stage.cost,
    });
    let passes =
        record
            .passes
            .iter()
            .map(|pass| TimedWork { name: &pass.name, pipeline: None, cost: pass.cost });

    let timed = pipelines
        .chain(passes)
        .filter(|work| work.cost.total_us.is_some_and(|time| time > 0.0));
    timed.min_by(|a, b| Cost::costliest_first(&a.cost, &b.cost))
}
