//! The finding of `capture`: where a program's GPU time goes, and how many dispatches were lifted.

use super::on_device;
use super::stats::describe_limits;
use crate::results::{Capture, Pipeline};
use crate::table::Cell;
use crate::words::{counted, join_clauses, times};

/// A pipeline or a render pass that has a time.
struct TimedWork<'a> {
    name: &'a str,
    /// The pipeline's statistics. A render pass has none.
    pipeline: Option<&'a Pipeline>,
    total_us: f64,
}

pub fn finding(record: &Capture) -> String {
    let mut clauses = vec![describe_costliest(record)];

    let written = record.lifted.iter().filter(|dispatch| dispatch.path.is_some()).count();
    match record.lifted.len() {
        0 => {}
        1 if written == 1 => clauses.push("1 dispatch was lifted".into()),
        requested => clauses.push(format!("{written} of {requested} dispatches were lifted")),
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
    let total_us = record.total_us();
    let share = Cell::percent(Some(costliest.total_us / total_us)).text;
    format!(
        "With {pipelines} {on_device}, the costliest is {}{limits}, at {share} of {}",
        costliest.name,
        times(&[total_us])
    )
}

fn costliest(record: &Capture) -> Option<TimedWork<'_>> {
    let pipelines = record.pipelines.iter().filter_map(|stage| {
        Some(TimedWork { name: &stage.row.name, pipeline: Some(&stage.row), total_us: stage.cost.total_us? })
    });
    let passes = record.passes.iter().filter_map(|pass| {
        Some(TimedWork { name: &pass.name, pipeline: None, total_us: pass.cost.total_us? })
    });

    // Of equal times this takes the first, where `max_by` would take the last.
    let timed = pipelines.chain(passes).filter(|work| work.total_us > 0.0);
    timed.min_by(|a, b| b.total_us.total_cmp(&a.total_us))
}
