//! Turns what the layer reported and counted into the rows of the [`Capture`] record.

use super::counters::count;
use super::modules::{is_compute, stage_of};
use super::observations::Observations;
use super::passes;
use super::rows::PipelineRow;
use super::timing::{self, DeviceLogs, END_SPANS, TimeOwner};
use crate::layer::protocol::{Counter, PipelineDescription};
use crate::plan::{self, Device, Inspection, PipelineState, Queue, Stage, SubgroupRequest};
use crate::results::{Capture, Captured, Cost, Pipeline, Problem, Target};
use crate::words::joined;
use crate::{Result, hardware, vulkan};

/// The most pipelines, and the most labels, that an error lists.
const LISTED_NAMES: usize = 40;

/// Fills in the record's devices, targets, frames, pipelines and render passes, with the costliest first.
pub fn fill(record: &mut Capture, observed: &Observations, logs: &DeviceLogs, counters: &[u64]) {
    let names = passes::names_of_rows(&observed.rows);
    record.devices.clone_from(&observed.devices);
    record.frames = timing::frames(&logs.run, &names);
    add_pipelines(record, observed, logs, counters);
    passes::add_passes(record, &observed.rows, &names, &logs.run.ledger);
    set_shares(record);
    record.pipelines.sort_by(|a, b| Cost::costliest_first(&a.cost, &b.cost));
    for passes in [&mut record.passes, &mut record.split_passes] {
        passes.sort_by(|a, b| Cost::costliest_first(&a.cost, &b.cost));
    }

    if let Some(name) = &logs.run.frame_ends_at
        && record.frames.is_none()
    {
        let problem = no_frame_ended(record, name, logs);
        record.errors.push(problem);
    }
    if logs.run.archive.keeps_ends {
        let device_name = |log: u32| observed.devices[logs.devices[log as usize] as usize].name.clone();
        let timeline = timing::timeline(&logs.run, &names, device_name);
        if timeline.left_out > 0 {
            record.warnings.push(format!(
                "the trace has the first and the last {END_SPANS} labels, passes and calls, and leaves out {} between them",
                timeline.left_out
            ));
        }
        record.timeline = Some(timeline);
    }
}

/// Gives each pipeline and render pass its share: of a frame if most of the time is in frames, and else of all calls.
fn set_shares(record: &mut Capture) {
    let frame_us = record.sum_of(|cost| cost.frame_us);
    if let Some(frames) = &mut record.frames {
        frames.sets_shares = frame_us > 0.0 && frames.total_us >= frames.outside_us;
    }
    let is_by_frame = record.leading_frames().is_some();
    let weight = |cost: &Cost| if is_by_frame { cost.frame_us } else { cost.steady_us };
    let sum = record.sum_of(weight);

    let passes = record.passes.iter_mut().chain(&mut record.split_passes);
    let pipeline_costs = record.pipelines.iter_mut().map(|stage| &mut stage.cost);
    for cost in pipeline_costs.chain(passes.map(|pass| &mut pass.cost)) {
        cost.share = weight(cost).filter(|_| sum > 0.0).map(|time| time / sum);
    }
}

/// The error for a `--frame-ends-at` that ended no frame. It lists the names that would have.
fn no_frame_ended(record: &Capture, name: &str, logs: &DeviceLogs) -> Problem {
    let list = |names: Vec<&str>| match names.len() {
        0 => "none".into(),
        1..=LISTED_NAMES => joined(names, ", "),
        _ => format!("{} and more", joined(&names[..LISTED_NAMES], ", ")),
    };
    let ran = record.whole_pipelines().filter(|pipeline| pipeline.cost.calls > 0);
    let pipelines: Vec<&str> = ran.map(|pipeline| pipeline.row.name.as_str()).collect();
    let labels: Vec<&str> = logs.run.labels.iter().map(|label| &**label).collect();
    let cause = if pipelines.contains(&name) {
        "the program ended before any call of that pipeline was seen to finish"
    } else if labels.contains(&name) {
        "the program never closed that label"
    } else {
        "no pipeline or debug label of that name ran"
    };
    Problem::new(format!(
        "--frame-ends-at {name}: {cause}. Pipelines that ran: {}. Labels: {}",
        list(pipelines),
        list(labels)
    ))
}

/// Adds a row for each stage of each pipeline, and a target for each device that has a pipeline.
fn add_pipelines(record: &mut Capture, observed: &Observations, logs: &DeviceLogs, counters: &[u64]) {
    let ledger = &logs.run.ledger;
    record.robust_buffer_access = true;

    for PipelineRow { number, name, description } in observed.rows.pipelines() {
        let device = &observed.devices[description.device as usize];
        record.robust_buffer_access &= description.stages.iter().all(|stage| stage.is_robust);
        if record.targets.iter().all(|target| target.name != device.name) {
            let architecture = hardware::generation_of(device).map(|hardware| hardware.name.into());
            record.targets.push(Target {
                name: device.name.clone(),
                architecture,
                device: device.clone(),
                ..Target::default()
            });
        }
        let calls = count(counters, number, Counter::Calls);
        let mut cost = Cost { calls, ..ledger.cost(TimeOwner::Pipeline(number)) };
        // A pipeline that was called but never timed has no time, and one that was never called has 0.
        if calls == 0 {
            cost.total_us = Some(0.0);
        }
        let shapes = if is_compute(description) { ledger.shapes(number) } else { Vec::new() };

        // The queue can decide how much shared memory there is, so use the one that most of the calls went to.
        let mut device = device.clone();
        if 2 * count(counters, number, Counter::OnComputeQueue) > cost.calls {
            device.queue = Some(Queue::Compute);
        }

        let rows = statistics_rows(observed, &device, name, description)
            .unwrap_or_else(|error| vec![unreadable_row(&device, name, description, error.to_string())]);
        for row in rows {
            // A workgroup size that the program left at its default is the real one, so it needs no caveat.
            let row = Pipeline { compile_ms: description.compile_ms, default_workgroup_size: false, ..row };
            record.pipelines.push(Captured { row, cost, shapes: shapes.clone() });
        }
    }
}

/// The rows that `stats` would show for a pipeline, from the statistics that the program's own driver gave.
fn statistics_rows(
    observed: &Observations,
    device: &Device,
    name: &str,
    description: &PipelineDescription,
) -> Result<Vec<Pipeline>> {
    let stages = description
        .stages
        .iter()
        .map(|stage| Ok(observed.modules.shader(name, stage)?.module))
        .collect::<Result<_>>()?;
    let pipeline = plan::PipelineSpec {
        stages,
        partners: Vec::new(),
        subgroups: SubgroupRequest::default(),
        state: PipelineState::default(),
    };
    let Some(first) = description.stages.first() else {
        return Ok(vec![unreadable_row(device, name, description, "it has no shaders".into())]);
    };
    let varies =
        first.varying_subgroups && device.limits.subgroup_sizes.is_some_and(|[least, most]| least != most);
    let inspection = Inspection {
        executables: description.executables.iter().map(vulkan::executable).collect(),
        subgroup_size: first.subgroup_size.or((!varies).then_some(device.limits.subgroup_size)),
        required_subgroup_size: first.subgroup_size,
        full_subgroups: first.full_subgroups,
        ..Inspection::default()
    };
    Ok(hardware::describe(device, &pipeline, &inspection))
}

/// The row of a pipeline whose modules cannot be read. It has no statistics, but still shows the pipeline's time.
fn unreadable_row(device: &Device, name: &str, description: &PipelineDescription, note: String) -> Pipeline {
    let first = description.stages.first();
    Pipeline {
        name: name.into(),
        entry: first.map(|stage| stage.entry.clone()).unwrap_or_default(),
        stage: first.and_then(stage_of).map(Stage::name).unwrap_or_default().into(),
        target: device.name.clone(),
        driver: Some(device.driver_and_version()),
        notes: vec![note],
        ..Pipeline::default()
    }
}
