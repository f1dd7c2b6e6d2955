//! What the layer does before and after a dispatch or a draw that may be lifted.

use std::sync::Arc;

use ash::vk;

use super::super::launch::Launch;
use super::super::recording::Recording;
use super::super::state::DeviceState;
use super::super::support::lock;
use super::describe;
use super::drawing::DrawCommand;
use super::recorded::LiftRecording;
use super::snapshot::Snapshot;
use crate::layer::lifting::CallWork;

/// Whether a command buffer may be submitted more than once.
fn is_reusable(recording: &Recording) -> bool {
    recording.is_simultaneous() || !recording.usage.contains(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT)
}

/// Records the copies before a dispatch, if it may become a wanted call.
pub unsafe fn before_dispatch(
    state: &DeviceState,
    recording: &mut Recording,
    launch: Launch,
) -> Option<Snapshot> {
    let row = Arc::clone(recording.bound_row(launch.bind_point())?);
    let order = row.lift.as_ref()?;
    let is_reusable = is_reusable(recording);
    let lifting = recording.lifting.get_or_insert_default();
    let size = launch.groups().unwrap_or_default();
    let candidate = lifting
        .candidates
        .add(&state.memory_pool, row.number, order, size, is_reusable)?;

    let description = describe::dispatch(state, launch)
        .and_then(|work| describe::call(state, recording.family, &lifting.compute, row.number, order, work));
    let snapshot = Snapshot::plan(
        state,
        &lifting.compute,
        &lifting.compute_binds,
        row.number,
        order,
        candidate,
        description,
    )?;
    snapshot.record_inputs(state, recording.commands);
    Some(snapshot)
}

pub unsafe fn after_dispatch(state: &DeviceState, recording: &mut Recording, snapshot: Snapshot) {
    recording.readbacks.push(snapshot.record_outputs(state, recording.commands));
}

/// Records the copies before a draw, if it may become a wanted call.
pub unsafe fn before_draw(
    state: &DeviceState,
    recording: &mut Recording,
    command: DrawCommand,
) -> Option<Snapshot> {
    let row = Arc::clone(recording.bound_row(vk::PipelineBindPoint::GRAPHICS)?);
    let order = row.lift.as_ref()?;
    let is_reusable = is_reusable(recording);
    let LiftRecording { graphics, compute_binds, drawing, candidates, .. } =
        &mut **recording.lifting.get_or_insert_default();
    let size = match command {
        DrawCommand::Direct { counts, .. } => [counts.vertices, counts.instances, 0],
        _ => [0; 3],
    };
    let candidate = candidates.add(&state.memory_pool, row.number, order, size, is_reusable)?;

    let draw = drawing.describe(&lock(&state.resources), command);
    let description = draw.and_then(|draw| {
        let work = CallWork::Draw(draw.into());
        let mut description = describe::call(state, recording.family, graphics, row.number, order, work)?;
        drawing.correct_layouts(&lock(&state.resources), &mut description.bound);
        Ok(description)
    });
    let snapshot = Snapshot::plan(state, graphics, compute_binds, row.number, order, candidate, description)?;
    let commands = recording.commands;
    drawing
        .pass()
        .ok()?
        .interrupt(state, commands, || snapshot.record_inputs(state, commands));
    Some(snapshot)
}

pub unsafe fn after_draw(state: &DeviceState, recording: &mut Recording, snapshot: Snapshot) {
    let commands = recording.commands;
    let pass = recording.lifting.as_ref().and_then(|lifting| lifting.drawing.pass().ok());
    let pass = pass.expect("it was interrupted before the draw");
    let readback = pass.interrupt(state, commands, || snapshot.record_outputs(state, commands));
    recording.readbacks.push(readback);
}
