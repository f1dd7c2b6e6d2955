//! Turns what the layer reported and counted into the rows of the [`Capture`] record.

use std::cmp::Ordering;

use super::counters::{cost, count};
use super::modules::stage_of;
use super::observations::Observations;
use super::passes;
use super::rows::PipelineRow;
use crate::layer::protocol::{Counter, PipelineDescription};
use crate::plan::{self, Device, Inspection, PipelineState, Queue, Stage, SubgroupRequest};
use crate::results::{Capture, Captured, Cost, Pipeline, Target};
use crate::{Result, hardware, vulkan};

/// Fills in the record's devices, targets, pipelines and render passes, with the costliest first.
pub fn fill(record: &mut Capture, observed: &Observations, counters: &[u64]) {
    let times = passes::attribute_times(&observed.rows, counters);
    record.devices.clone_from(&observed.devices);
    record.passes = times.passes;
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
        let mut cost = cost(counters, number);
        if let Some(&pass_time) = times.of_pipelines.get(&number) {
            passes::add_cost(&mut cost, pass_time);
        }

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
            record.pipelines.push(Captured { row, cost, shapes: Vec::new() });
        }
    }

    record.pipelines.sort_by(|a, b| costliest_first(&a.cost, &b.cost));
    record.passes.sort_by(|a, b| costliest_first(&a.cost, &b.cost));
}

/// Orders by total time, and then by the number of calls.
fn costliest_first(a: &Cost, b: &Cost) -> Ordering {
    let time = |cost: &Cost| cost.total_us.unwrap_or(0.0);
    time(b).total_cmp(&time(a)).then(b.calls.cmp(&a.calls))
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
