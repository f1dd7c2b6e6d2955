//! Follows one of the program's command buffers: the calls in it, and the commands that the layer adds to time
//! them.
//!
//! The command buffer resets its own queries and copies its own results into mapped memory. So it can be submitted
//! any number of times, and needs no other command buffer beside it.

use std::collections::HashMap;
use std::sync::Arc;

use ash::vk;

use super::launch::Launch;
use super::lifting::LiftRecording;
use super::link;
use super::memory::{BLOCK_QUERIES, Lease};
use super::properties::QueueFamily;
use super::readback::{Readback, ReadbackKind, TimedCall};
use super::state::DeviceState;
use super::support::lock;
use crate::layer::protocol::RowAssignment;

/// How many open debug labels are remembered. A label may be closed in another command buffer than the one that
/// opened it, so without a limit the stack could grow for ever.
const LABEL_DEPTH: usize = 64;
const TIMESTAMP_STAGE: vk::PipelineStageFlags = vk::PipelineStageFlags::BOTTOM_OF_PIPE;

/// A number of consecutive calls of one row.
#[derive(Clone, Copy)]
pub struct CallCount {
    pub row: u32,
    pub count: u64,
}

/// A render pass that has begun and not yet ended.
struct OpenRenderPass {
    label: Option<String>,
    is_timed: bool,
    will_suspend: bool,
}

/// What [`Recording::begin_launch`] leaves for [`Recording::end_launch`].
pub struct OpenLaunch {
    row: Arc<RowAssignment>,
    is_timed: bool,
}

/// The query block that is being filled with timestamps.
struct TimestampBlock {
    lease: Lease,
    /// The calls that have been timed so far. Each has used two queries.
    calls: Vec<Option<TimedCall>>,
}

impl TimestampBlock {
    fn used_queries(&self) -> u32 {
        2 * self.calls.len() as u32
    }
}

/// What has been recorded in one command buffer since it was last begun or reset.
pub struct Recording {
    pub commands: vk::CommandBuffer,
    pub family: QueueFamily,
    is_primary: bool,
    pub usage: vk::CommandBufferUsageFlags,
    /// The calls in order.
    pub calls: Vec<CallCount>,
    pub readbacks: Vec<Readback>,
    /// How many of the readbacks are filled before the last mark is set.
    pub marked: usize,
    /// A token that the recording shares with its unread submissions. Its count of references shows if there are any.
    pub identity: Arc<()>,
    /// What only lifting follows. It is made when first needed.
    pub lifting: Option<Box<LiftRecording>>,
    block: Option<TimestampBlock>,
    /// The row of the pipeline at each bind point, if that has one.
    pipelines: HashMap<vk::PipelineBindPoint, Option<Arc<RowAssignment>>>,
    /// The open debug labels, with the innermost last.
    labels: Vec<String>,
    pass: Option<OpenRenderPass>,
    /// The draws in the open render pass, or in the one that a secondary command buffer continues.
    drawn: Vec<CallCount>,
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
            calls: Vec::new(),
            readbacks: Vec::new(),
            marked: 0,
            identity: Arc::default(),
            lifting: None,
            block: None,
            pipelines: HashMap::new(),
            labels: Vec::new(),
            pass: None,
            drawn: Vec::new(),
            is_suspended: false,
            resumes: false,
        }
    }

    /// Forgets all that was recorded, when the command buffer is reset or begun again.
    pub fn restart(&mut self, usage: vk::CommandBufferUsageFlags) {
        *self = Self { usage, ..Self::new(self.commands, self.family, self.is_primary) };
    }

    pub fn bind(&mut self, point: vk::PipelineBindPoint, row: Option<Arc<RowAssignment>>) {
        self.pipelines.insert(point, row);
    }

    /// The row of the pipeline at a bind point.
    pub fn bound_row(&self, point: vk::PipelineBindPoint) -> Option<&Arc<RowAssignment>> {
        self.pipelines.get(&point)?.as_ref()
    }

    pub fn open_label(&mut self, label: String) {
        self.labels.drain(..self.labels.len().saturating_sub(LABEL_DEPTH));
        // Some programs label a render pass from inside it, before its first draw.
        if let Some(pass) = &mut self.pass
            && self.drawn.is_empty()
        {
            pass.label.get_or_insert_with(|| label.clone());
        }
        self.labels.push(label);
    }

    pub fn close_label(&mut self) {
        self.labels.pop();
    }

    /// Adds the layer's commands before a dispatch or a tracing of rays. Returns `None` if the bound pipeline has
    /// no row.
    pub unsafe fn begin_launch(&mut self, state: &DeviceState, launch: Launch) -> Option<OpenLaunch> {
        let row = Arc::clone(self.bound_row(launch.bind_point())?);
        // Only a tile shader is dispatched inside a render pass, where the layer's commands are not allowed.
        let is_timed = self.pass.is_none() && self.start_clock(state);
        Some(OpenLaunch { row, is_timed })
    }

    /// Adds the layer's commands after a dispatch or a tracing of rays, and notes the call.
    pub unsafe fn end_launch(&mut self, state: &DeviceState, launch: OpenLaunch) {
        let OpenLaunch { row, is_timed } = launch;
        if is_timed {
            self.stop_clock(state, Some(TimedCall { row: row.number, draws: 0 }));
        }
        self.calls.push(CallCount { row: row.number, count: 1 });
    }

    /// Notes a draw with the bound graphics pipeline.
    pub fn draw(&mut self) {
        if let Some(Some(row)) = self.pipelines.get(&vk::PipelineBindPoint::GRAPHICS) {
            self.add_draws(CallCount { row: row.number, count: 1 });
        }
    }

    fn add_draws(&mut self, draws: CallCount) {
        match self.drawn.last_mut().filter(|last| last.row == draws.row) {
            Some(last) => last.count += draws.count,
            None => self.drawn.push(draws),
        }
    }

    /// Starts timing a render pass, unless it is suspended or resumed. `handle` is null for dynamic rendering.
    pub unsafe fn begin_pass(
        &mut self,
        state: &DeviceState,
        handle: vk::RenderPass,
        flags: vk::RenderingFlags,
    ) {
        let will_suspend = flags.contains(vk::RenderingFlags::SUSPENDING);
        let resumes = flags.contains(vk::RenderingFlags::RESUMING);
        if will_suspend && !resumes {
            link::warn("render passes that are suspended and resumed have no time");
            self.close(state);
        }
        self.resumes |= resumes && !self.is_suspended;

        let name = lock(&state.pipelines).pass_names.get(&handle).cloned();
        let is_timed = !will_suspend && !resumes && self.start_clock(state);
        self.pass =
            Some(OpenRenderPass { label: name.or(self.labels.last().cloned()), is_timed, will_suspend });
    }

    /// Notes the draws of the render pass that has just ended, and stops timing it.
    pub unsafe fn end_pass(&mut self, state: &DeviceState) {
        let Some(OpenRenderPass { label, is_timed, will_suspend }) = self.pass.take() else { return };
        let drawn = std::mem::take(&mut self.drawn);
        self.calls.extend(&drawn);
        self.is_suspended = will_suspend;
        if !is_timed {
            return;
        }

        let row = state.pass_row(label, drawn.iter().map(|draws| draws.row).collect());
        if let Some(row) = row {
            self.calls.push(CallCount { row, count: 1 });
        }
        let draws = drawn.iter().map(|draws| draws.count).sum();
        self.stop_clock(state, row.map(|row| TimedCall { row, draws }));
    }

    /// Records a barrier and a call's first timestamp. The barrier keeps all earlier work out of the time.
    ///
    /// Returns false if the call cannot be timed.
    unsafe fn start_clock(&mut self, state: &DeviceState) -> bool {
        if self.family.timestamp_bits == 0 {
            link::warn("a queue has no timestamps, so its calls have no time");
            return false;
        }

        if self.block.is_none() {
            let lease = state.memory_pool.lease_timestamps();
            self.block = lease.map(|lease| TimestampBlock { lease, calls: Vec::new() });
        }

        let Some(block) = &self.block else { return false };

        // A reset costs time for each query, and many command buffers use only a few. So queries are reset in batches
        // that double: 2, then 2, 4, 8 and so on.
        let (pool, first) = block.lease.queries();
        let used = block.used_queries();
        if used == 0 || used.is_power_of_two() {
            state.raw.cmd_reset_query_pool(self.commands, pool, first + used, used.max(2));
        }

        wait_for_earlier_commands(state, self.commands);
        write_timestamp(state, self.commands, pool, first + used);
        true
    }

    /// Records a call's second timestamp. `call` is `None` if the time is to be ignored.
    unsafe fn stop_clock(&mut self, state: &DeviceState, call: Option<TimedCall>) {
        let Some(block) = &mut self.block else { return };
        let (pool, first) = block.lease.queries();
        write_timestamp(state, self.commands, pool, first + block.used_queries() + 1);
        block.calls.push(call);
        if block.used_queries() == BLOCK_QUERIES {
            self.close_block(state);
        }
    }

    /// Records a copy of the current block's timestamps into its mapped memory, which becomes a readback.
    unsafe fn close_block(&mut self, state: &DeviceState) {
        let Some(block) = self.block.take() else { return };
        let (pool, first) = block.lease.queries();
        let (buffer, offset) = block.lease.buffer();
        let count = block.used_queries();
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        // No barrier is needed first, since whatever last used this memory ended in one.
        state
            .raw
            .cmd_copy_query_pool_results(self.commands, pool, first, count, buffer, offset, 8, flags);
        self.readbacks
            .push(Readback { lease: block.lease.into(), kind: ReadbackKind::Times(block.calls.into()) });
    }

    /// Records the commands that fill every readback so far. A primary command buffer then sets the last one's
    /// mark.
    pub unsafe fn close(&mut self, state: &DeviceState) {
        if self.is_suspended {
            return;
        }
        self.close_block(state);
        if self.is_primary
            && let Some(last) = self.readbacks[self.marked..].last()
        {
            last.lease.write_mark(self.commands, 1);
            self.marked = self.readbacks.len();
        }
    }

    /// Takes over the draws, calls and readbacks of a secondary command buffer that has just been executed.
    pub unsafe fn after_secondary(&mut self, secondary: &mut Self) {
        for &draws in &secondary.drawn {
            self.add_draws(draws);
        }
        self.resumes |= secondary.resumes && !self.is_suspended;
        if !secondary.calls.is_empty() {
            self.is_suspended = secondary.is_suspended;
        }

        self.calls.extend(&secondary.calls);
        let mut readbacks = self.readbacks_of_secondary(secondary).unwrap_or_default();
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
        if !secondary.is_simultaneous() {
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
    pub unsafe fn before_secondary(&mut self, state: &DeviceState, secondary: &Self) {
        if secondary.is_suspended && self.pass.is_none() {
            self.close(state);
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
