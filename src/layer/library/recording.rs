//! Follows one of the program's command buffers: the calls in it, and the commands that the layer adds to time
//! them.
//!
//! The command buffer resets its own queries and copies its own results into mapped memory. So it can be submitted
//! any number of times, and needs no other command buffer beside it.

use std::sync::Arc;

use ash::vk;

use super::launch::Launch;
use super::lifting::recorded::LiftRecording;
use super::link;
use super::memory::{BLOCK_QUERIES, Lease};
use super::pass_clock::{PassClock, TIMESTAMP_STAGE};
use super::properties::QueueFamily;
use super::readback::{Readback, ReadbackKind};
use super::state::DeviceState;
use super::steps::{CommandStep, QuerySlot};
use super::support::lock;
use crate::layer::events::{DeviceEvent, LabelPlace, Undivided};
use crate::layer::protocol::RowAssignment;

/// How many open debug labels are remembered. A label may be closed in another command buffer than the one that
/// opened it, so without a limit the stack could grow for ever.
const LABEL_DEPTH: usize = 64;

/// What the program says of a render pass when it begins or continues one.
#[derive(Default)]
pub struct PassStart {
    /// Null for dynamic rendering.
    pub handle: vk::RenderPass,
    pub area: vk::Extent2D,
    /// These two are only for dynamic rendering.
    pub flags: vk::RenderingFlags,
    pub view_mask: u32,
}

/// A render pass that has begun and not yet ended.
struct OpenRenderPass {
    label: Option<String>,
    /// The index of the step that began it, or `None` in a secondary command buffer that continues it.
    first_step: Option<usize>,
    will_suspend: bool,
    /// `None` if the pass is suspended or resumed, or its queue has no timestamps.
    clock: Option<PassClock>,
    has_draws: bool,
}

/// What [`Recording::begin_launch`] leaves for [`Recording::end_launch`].
pub struct OpenLaunch {
    row: u32,
    groups: Option<[u32; 3]>,
    start: Option<QuerySlot>,
}

/// What has been recorded in one command buffer since it was last begun or reset.
pub struct Recording {
    pub commands: vk::CommandBuffer,
    pub family: QueueFamily,
    is_primary: bool,
    pub usage: vk::CommandBufferUsageFlags,
    steps: Vec<CommandStep>,
    /// The steps once the command buffer has been submitted, which its runs share.
    submitted_steps: Option<Arc<Vec<CommandStep>>>,
    pub readbacks: Vec<Readback>,
    /// How many of the readbacks are filled before the last mark is set.
    pub marked: usize,
    /// A token that the recording shares with its unread submissions. Its count of references shows if there are any.
    pub identity: Arc<()>,
    /// What only lifting follows. It is made when first needed.
    pub lifting: Option<Box<LiftRecording>>,
    /// The next free query of the block that is being filled with the timestamps around calls.
    block: Option<QuerySlot>,
    /// The row of the pipeline at each bind point whose pipeline has one.
    pipelines: Vec<(vk::PipelineBindPoint, Arc<RowAssignment>)>,
    /// The open debug labels, with the innermost last.
    labels: Vec<Arc<str>>,
    pass: Option<OpenRenderPass>,
    /// Whether a render pass is suspended. No command may be added until it is resumed.
    is_suspended: bool,
    /// Whether the command buffer resumes a render pass that another one suspended.
    pub resumes: bool,
}

impl Recording {
    pub fn new(commands: vk::CommandBuffer, family: QueueFamily, is_primary: bool) -> Self {
        Self {
            commands,
            family,
            is_primary,
            usage: vk::CommandBufferUsageFlags::empty(),
            steps: Vec::new(),
            submitted_steps: None,
            readbacks: Vec::new(),
            marked: 0,
            identity: Arc::default(),
            lifting: None,
            block: None,
            pipelines: Vec::new(),
            labels: Vec::new(),
            pass: None,
            is_suspended: false,
            resumes: false,
        }
    }

    /// Forgets all that was recorded, when the command buffer is reset or begun again.
    pub fn restart(&mut self, usage: vk::CommandBufferUsageFlags) {
        *self = Self { usage, ..Self::new(self.commands, self.family, self.is_primary) };
    }

    pub fn bind(&mut self, point: vk::PipelineBindPoint, row: Option<Arc<RowAssignment>>) {
        self.pipelines.retain(|(bound, _)| *bound != point);
        self.pipelines.extend(row.map(|row| (point, row)));
    }

    /// The row of the pipeline at a bind point.
    pub fn bound_row(&self, point: vk::PipelineBindPoint) -> Option<&Arc<RowAssignment>> {
        self.pipelines.iter().find(|(bound, _)| *bound == point).map(|(_, row)| row)
    }

    /// The steps, for a run of the command buffer.
    pub fn steps_to_submit(&mut self) -> Arc<Vec<CommandStep>> {
        Arc::clone(
            self.submitted_steps
                .get_or_insert_with(|| std::mem::take(&mut self.steps).into()),
        )
    }

    pub fn open_label(&mut self, label: Arc<str>) {
        self.labels.drain(..self.labels.len().saturating_sub(LABEL_DEPTH));
        // Some programs label a render pass from inside it, before its first draw.
        if let Some(pass) = &mut self.pass
            && !pass.has_draws
        {
            pass.label.get_or_insert_with(|| label.to_string());
        }
        self.labels.push(Arc::clone(&label));
        self.steps
            .push(CommandStep::Label(DeviceEvent::OpenLabel(LabelPlace::CommandBuffer, label)));
    }

    pub fn close_label(&mut self) {
        self.labels.pop();
        self.steps
            .push(CommandStep::Label(DeviceEvent::CloseLabel(LabelPlace::CommandBuffer)));
    }

    pub fn insert_label(&mut self, label: Arc<str>) {
        self.steps.push(CommandStep::Label(DeviceEvent::InsertLabel(label)));
    }

    /// Adds the layer's commands before a dispatch or a tracing of rays. Returns `None` if the bound pipeline has
    /// no row.
    pub unsafe fn begin_launch(&mut self, state: &DeviceState, launch: Launch) -> Option<OpenLaunch> {
        let row = self.bound_row(launch.bind_point())?.number;
        let groups = launch.groups();
        // Only a tile shader is dispatched inside a render pass, where the layer's commands are not allowed.
        let start = if self.pass.is_none() { self.start_clock(state) } else { None };
        Some(OpenLaunch { row, groups, start })
    }

    /// Adds the layer's commands after a dispatch or a tracing of rays, and notes the call.
    pub unsafe fn end_launch(&mut self, state: &DeviceState, launch: OpenLaunch) {
        let OpenLaunch { row, groups, start } = launch;
        if start.is_some() {
            self.stop_clock(state);
        }
        self.steps.push(CommandStep::Dispatch { row, groups, start });
    }

    /// Notes a draw with the bound graphics pipeline. If the pipeline or the label has changed since the pass's last
    /// draw, a timestamp goes first.
    pub unsafe fn draw(&mut self, state: &DeviceState) {
        let Some(row) = self.bound_row(vk::PipelineBindPoint::GRAPHICS).map(|row| row.number) else { return };
        let Some(pass) = &mut self.pass else { return };
        if let Some(CommandStep::Draws { row: last_row, count, .. }) = self.steps.last_mut()
            && *last_row == row
        {
            *count += 1;
            return;
        }

        // A secondary command buffer cannot know what comes before it, and no command can come between two of them.
        let may_follow_draws = pass.has_draws || pass.first_step.is_none();
        let clock = pass.clock.as_mut().filter(|_| may_follow_draws);
        let start = clock.and_then(|clock| clock.write(state, self.commands, &mut self.readbacks));
        pass.has_draws = true;
        self.steps.push(CommandStep::Draws { row, count: 1, start });
    }

    /// Starts timing a render pass, unless it is suspended or resumed.
    pub unsafe fn begin_pass(&mut self, state: &DeviceState, pass: &PassStart) {
        let will_suspend = pass.flags.contains(vk::RenderingFlags::SUSPENDING);
        let resumes = pass.flags.contains(vk::RenderingFlags::RESUMING);
        if will_suspend && !resumes {
            link::warn("render passes that are suspended and resumed have no time");
            self.close();
        }
        self.resumes |= resumes && !self.is_suspended;

        let name = lock(&state.pipelines).pass_names.get(&pass.handle).cloned();
        let start = if will_suspend || resumes { None } else { self.start_clock(state) };
        self.pass = Some(OpenRenderPass {
            label: name.or_else(|| self.labels.last().map(ToString::to_string)),
            first_step: Some(self.steps.len()),
            will_suspend,
            clock: self.pass_clock(state, pass),
            has_draws: false,
        });
        self.steps
            .push(CommandStep::BeginPass { row: None, area: pass.area, start, undivided: None });
    }

    /// Notes that a secondary command buffer lies inside a render pass.
    pub fn continue_pass(&mut self, state: &DeviceState, pass: &PassStart) {
        let clock = self.pass_clock(state, pass);
        self.pass = Some(OpenRenderPass {
            label: None,
            first_step: None,
            will_suspend: false,
            clock,
            has_draws: false,
        });
    }

    /// Whether the command buffer has been begun as a secondary one that lies inside a render pass.
    pub fn continues_pass(&self) -> bool {
        !self.is_primary && self.usage.contains(vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE)
    }

    fn pass_clock(&self, state: &DeviceState, pass: &PassStart) -> Option<PassClock> {
        let is_in_pieces = pass
            .flags
            .intersects(vk::RenderingFlags::SUSPENDING | vk::RenderingFlags::RESUMING);
        if is_in_pieces || self.family.timestamp_bits == 0 {
            return None;
        }
        // Such a command buffer could write a query twice before it is reset: in one pass, or on two queues at once.
        let may_overlap_itself = self.is_simultaneous()
            && (self.continues_pass() || state.properties.has_other_readers(self.family.index, false));
        // With several views, a device may run all the draws for one view before any for the next.
        let is_multiview =
            pass.view_mask != 0 || lock(&state.pipelines).multiview_passes.contains(&pass.handle);
        let obstacle = is_multiview.then_some(Undivided::Multiview);
        Some(PassClock::new(
            self.continues_pass(),
            obstacle.or(may_overlap_itself.then_some(Undivided::Simultaneous)),
        ))
    }

    /// Stops timing the render pass that has just ended, and gives it its row.
    pub unsafe fn end_pass(&mut self, state: &DeviceState) {
        let Some(OpenRenderPass { label, first_step: Some(first_step), will_suspend, clock, .. }) =
            self.pass.take()
        else {
            return;
        };
        self.is_suspended = will_suspend;
        self.steps.push(CommandStep::EndPass);

        let mut pipelines = Vec::new();
        let mut lacks_timestamps = false;
        for step in &self.steps[first_step..] {
            if let CommandStep::Draws { row, start, .. } = *step {
                lacks_timestamps |= start.is_none() && !pipelines.is_empty();
                pipelines.push(row);
            }
        }
        pipelines.dedup();
        if let CommandStep::BeginPass { row, start: Some(_), undivided, .. } = &mut self.steps[first_step] {
            *row = state.pass_row(label, pipelines);
            *undivided = clock.as_ref().and_then(|clock| clock.failure).filter(|_| lacks_timestamps);
            self.stop_clock(state);
        }
        if let Some(clock) = clock {
            clock.finish(state, self.commands, &self.readbacks);
        }
    }

    /// Records a barrier and a call's first timestamp. The barrier keeps all earlier work out of the time.
    ///
    /// Returns where the timestamp will arrive, or `None` if the call cannot be timed.
    unsafe fn start_clock(&mut self, state: &DeviceState) -> Option<QuerySlot> {
        if self.family.timestamp_bits == 0 {
            link::warn("a queue has no timestamps, so its calls have no time");
            return None;
        }

        if self.block.is_none() {
            let lease = state.memory_pool.lease_timestamps()?.into();
            self.block = Some(QuerySlot { readback: self.readbacks.len() as u32, query: 0 });
            self.readbacks.push(Readback { lease, kind: ReadbackKind::Times });
        }
        let slot = self.block?;

        // A reset costs time for each query, and many command buffers use only a few. So queries are reset in batches
        // that double: 2, then 2, 4, 8 and so on.
        let (pool, first) = self.lease_of(slot).queries();
        let used = slot.query;
        if used == 0 || used.is_power_of_two() {
            state.raw.cmd_reset_query_pool(self.commands, pool, first + used, used.max(2));
        }

        wait_for_earlier_commands(state, self.commands);
        write_timestamp(state, self.commands, pool, first + used);
        Some(slot)
    }

    /// Records a call's second timestamp.
    unsafe fn stop_clock(&mut self, state: &DeviceState) {
        let Some(slot) = self.block else { return };
        let (pool, first) = self.lease_of(slot).queries();
        write_timestamp(state, self.commands, pool, first + slot.query + 1);
        self.block = Some(QuerySlot { query: slot.query + 2, ..slot });
        if slot.query + 2 == BLOCK_QUERIES {
            self.close_block();
        }
    }

    fn lease_of(&self, slot: QuerySlot) -> &Lease {
        &self.readbacks[slot.readback as usize].lease
    }

    /// Records a copy of the current block's timestamps into its readback.
    unsafe fn close_block(&mut self) {
        if let Some(end) = self.block.take() {
            self.lease_of(end).copy_queries(self.commands, end.query);
        }
    }

    /// Records the commands that fill every readback so far. A primary command buffer then sets the last one's
    /// mark.
    pub unsafe fn close(&mut self) {
        if self.is_suspended {
            return;
        }
        self.close_block();
        if self.is_primary
            && let Some(last) = self.readbacks[self.marked..].last()
        {
            last.lease.write_mark(self.commands, 1);
            self.marked = self.readbacks.len();
        }
    }

    /// Takes over the steps and readbacks of a secondary command buffer that has just been executed.
    pub unsafe fn after_secondary(&mut self, secondary: &mut Self) {
        self.resumes |= secondary.resumes && !self.is_suspended;
        if secondary.steps.iter().any(|step| matches!(step, CommandStep::EndPass)) {
            self.is_suspended = secondary.is_suspended;
        }

        let readbacks = self.readbacks_of_secondary(secondary);
        let first = readbacks.is_some().then_some(self.readbacks.len() as u32);
        self.steps.extend(secondary.steps.iter().map(|step| step.in_primary(first)));
        if let Some(pass) = &mut self.pass
            && let Some(continued) = &secondary.pass
        {
            pass.has_draws |= continued.has_draws;
            if let (Some(clock), Some(theirs), Some(first)) = (&mut pass.clock, &continued.clock, first) {
                clock.take_over(theirs, first);
            }
        }

        let mut readbacks = readbacks.unwrap_or_default();
        if let Some(theirs) = &mut secondary.lifting {
            self.lifting.get_or_insert_default().after_secondary(theirs, &mut readbacks);
        }
        self.readbacks.extend(readbacks);
    }

    /// The readbacks that hold a secondary command buffer's results for this execution, or `None` if they are lost.
    ///
    /// If the secondary may run again before they are read, this records copies of them.
    unsafe fn readbacks_of_secondary(&self, secondary: &Self) -> Option<Vec<Readback>> {
        if self.is_suspended {
            return None;
        }
        // Nothing can be copied inside a render pass.
        if !secondary.is_simultaneous() || self.pass.is_some() {
            return Some(secondary.readbacks.clone());
        }
        let mut copies = Vec::new();
        for readback in &secondary.readbacks {
            let lease = readback.lease.record_copy(self.commands)?.into();
            copies.push(Readback { lease, kind: readback.kind.clone() });
        }
        Some(copies)
    }

    /// Whether the command buffer is for simultaneous use, and so may run again before its readbacks have been
    /// read.
    pub fn is_simultaneous(&self) -> bool {
        self.usage.contains(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE)
    }

    /// Closes the readbacks so far if a secondary command buffer is about to suspend a render pass, after which the
    /// layer could add no commands.
    pub unsafe fn before_secondary(&mut self, secondary: &Self) {
        if secondary.is_suspended && self.pass.is_none() {
            self.close();
        }
    }
}

/// Records a barrier that orders execution, and no memory.
unsafe fn wait_for_earlier_commands(state: &DeviceState, commands: vk::CommandBuffer) {
    let all = vk::PipelineStageFlags::ALL_COMMANDS;
    state
        .raw
        .cmd_pipeline_barrier(commands, all, all, vk::DependencyFlags::empty(), &[], &[], &[]);
}

/// Records a timestamp, and the barrier after it that some devices need.
unsafe fn write_timestamp(state: &DeviceState, commands: vk::CommandBuffer, pool: vk::QueryPool, query: u32) {
    state.raw.cmd_write_timestamp(commands, TIMESTAMP_STAGE, pool, query);
    if state.defers_timestamps {
        wait_for_earlier_commands(state, commands);
    }
}
