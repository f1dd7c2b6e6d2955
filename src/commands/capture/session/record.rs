//! From what the layer told and counted to the rows of the record.

use super::modules::stage_of;
use super::passes;
use super::seen::Observations;
use super::tallies::{cost, count};
use crate::layer::protocol::{Counter, PipelineDescription};
use crate::plan::{self, Device, Inspection, Queue, Stage};
use crate::results::{Capture, Captured, Cost, Pipeline, Target};
use crate::{Result, hardware, vulkan};

pub fn fill(record: &mut Capture, seen: &Observations, tallies: &[u64]) {
    let times = passes::share_out(&seen.rows, tallies);
    record.devices.clone_from(&seen.devices);
    record.passes = times.passes;
    record.robust_buffer_access = true;
    for (number, name, description) in seen.rows.pipelines() {
        let device = &seen.devices[description.device as usize];
        record.robust_buffer_access &= description.stages.iter().all(|stage| stage.is_robust);
        if record.targets.iter().all(|target| target.name != device.name) {
            let architecture = hardware::of(device).map(|hardware| hardware.name.into());
            record.targets.push(Target {
                name: device.name.clone(),
                architecture,
                device: device.clone(),
                ..Target::default()
            });
        }
        let mut cost = cost(tallies, number);
        passes::add(&mut cost, times.of_pipelines.get(&number).copied().unwrap_or_default());
        // The queue can decide how much shared memory there is.
        let is_apart = 2 * count(tallies, number, Counter::OnComputeQueue) > cost.calls;
        let device =
            Device { queue: if is_apart { Some(Queue::Compute) } else { device.queue }, ..device.clone() };
        let rows = rows(seen, &device, name, description)
            .unwrap_or_else(|why| vec![unread(&device, name, description, why.to_string())]);
        // A constant that the program left at its default is as it is used.
        record.pipelines.extend(rows.into_iter().map(|row| Captured {
            row: Pipeline { compile_ms: description.compile_ms, default_workgroup_size: false, ..row },
            cost,
        }));
    }
    let order = |a: &Cost, b: &Cost| {
        b.total_us
            .unwrap_or(0.0)
            .total_cmp(&a.total_us.unwrap_or(0.0))
            .then(b.calls.cmp(&a.calls))
    };
    record.pipelines.sort_by(|a, b| order(&a.cost, &b.cost));
    record.passes.sort_by(|a, b| order(&a.cost, &b.cost));
}

fn rows(
    seen: &Observations,
    device: &Device,
    name: &str,
    description: &PipelineDescription,
) -> Result<Vec<Pipeline>> {
    let stages = description
        .stages
        .iter()
        .map(|stage| Ok(seen.modules.shader(name, stage)?.module))
        .collect::<Result<_>>()?;
    let pipeline = plan::PipelineSpec {
        stages,
        partners: Vec::new(),
        subgroups: Default::default(),
        state: Default::default(),
    };
    let Some(first) = description.stages.first() else {
        return Ok(vec![unread(device, name, description, "it has no shaders".into())]);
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

/// The row of a pipeline whose modules cannot be read, which still has its time.
fn unread(device: &Device, name: &str, description: &PipelineDescription, why: String) -> Pipeline {
    let first = description.stages.first();
    Pipeline {
        name: name.into(),
        entry: first.map(|stage| stage.entry.clone()).unwrap_or_default(),
        stage: first.and_then(stage_of).map(Stage::name).unwrap_or_default().into(),
        target: device.name.clone(),
        driver: Some(device.driver_and_version()),
        notes: vec![why],
        ..Pipeline::default()
    }
}
