//! One command buffer of the program's: the calls in it, and the commands that the layer adds to time them.
//!
//! It carries its own resets and copies, so it can be submitted any number of times and needs nothing beside it.

use std::collections::HashMap;
use std::sync::Arc;

use ash::vk;

use super::bindings::Bindings;
use super::link;
use super::memory::{BLOCK_QUERIES, Lease};
use super::receipts::{Readback, ReadbackKind, TimedCall};
use super::snapshot::{Launch, LiftCandidates, RecordingContext, Snapshot};
use super::support::lock;
use super::traits::QueueFamily;
use super::watch::DeviceState;
use crate::layer::protocol::RowAssignment;

/// Labels may be opened in one command buffer and closed in another, so only the innermost are kept.
const LABEL_DEPTH: usize = 64;

#[derive(Clone, Copy)]
pub struct CallCount {
    pub row: u32,
    pub count: u64,
}

struct OpenRenderPass {
    label: Option<String>,
    is_timed: bool,
    will_suspend: bool,
}

/// What [`Recording::begin_launch`] leaves for [`Recording::end_launch`].
pub struct OpenLaunch {
    row: Arc<RowAssignment>,
    is_timed: bool,
    snapshot: Option<Snapshot>,
}

pub struct Recording {
    pub commands: vk::CommandBuffer,
    pub family: QueueFamily,
    is_primary: bool,
    pub usage: vk::CommandBufferUsageFlags,
    /// In order, each with the index of the receipt that has its data.
    pub calls: Vec<(CallCount, Option<usize>)>,
    pub receipts: Vec<Readback>,
    /// How many receipts come before the last mark.
    pub marked: usize,
    /// Its runs that have not been read hold this too.
    pub identity: Arc<()>,
    pub bindings: Bindings,
    pub lookout: LiftCandidates,
    /// The block of timestamps that is being filled.
    block: Option<(Lease, Vec<Option<TimedCall>>)>,
    pipelines: HashMap<vk::PipelineBindPoint, Option<Arc<RowAssignment>>>,
    labels: Vec<String>,
    pass: Option<OpenRenderPass>,
    /// The draws in that pass, or in the one that it continues.
    drawn: Vec<CallCount>,
    /// No command may come between a suspended pass and its resumption.
    is_suspended: bool,
    /// Whether it resumes one that another command buffer suspended.
    pub resumes: bool,
}

impl Recording {
    pub fn new(commands: vk::CommandBuffer, family: QueueFamily, is_primary: bool) -> Self {
        Self {
            commands,
            family,
            is_primary,
            usage: Default::default(),
            calls: Vec::new(),
            receipts: Vec::new(),
            marked: 0,
            identity: Arc::default(),
            bindings: Bindings::default(),
            lookout: LiftCandidates::default(),
            block: None,
            pipelines: HashMap::new(),
            labels: Vec::new(),
            pass: None,
            drawn: Vec::new(),
            is_suspended: false,
            resumes: false,
        }
    }

    pub fn restart(&mut self, usage: vk::CommandBufferUsageFlags) {
        *self = Self { usage, ..Self::new(self.commands, self.family, self.is_primary) };
    }

    pub fn bind(&mut self, point: vk::PipelineBindPoint, row: Option<Arc<RowAssignment>>) {
        self.pipelines.insert(point, row);
    }

    pub fn open_label(&mut self, label: String) {
        self.labels.drain(..self.labels.len().saturating_sub(LABEL_DEPTH));
        // Some programs label a pass from its inside.
        if let Some(pass) = self.pass.as_mut().filter(|_| self.drawn.is_empty()) {
            pass.label.get_or_insert_with(|| label.clone());
        }
        self.labels.push(label);
    }

    pub fn close_label(&mut self) {
        self.labels.pop();
    }

    /// Before a dispatch, or before rays are traced.
    pub unsafe fn begin_launch(&mut self, watch: &DeviceState, launch: Launch) -> Option<OpenLaunch> {
        let row = self.pipelines.get(&launch.point()).cloned()??;
        // Only a tile shader is dispatched inside a pass, where the layer's commands may not stand.
        let is_free = self.pass.is_none();
        let is_reusable =
            self.is_shared() || !self.usage.contains(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        let site = RecordingContext {
            commands: self.commands,
            family: self.family,
            bindings: &self.bindings,
            is_reusable,
        };
        let snapshot = is_free
            .then(|| Snapshot::begin(watch, &site, &mut self.lookout, &row, launch))
            .flatten();
        Some(OpenLaunch { is_timed: is_free && self.start_clock(watch).is_some(), row, snapshot })
    }

    pub unsafe fn end_launch(
        &mut self,
        watch: &DeviceState,
        OpenLaunch { row, is_timed, snapshot }: OpenLaunch,
    ) {
        let calls = CallCount { row: row.number, count: 1 };
        if is_timed {
            self.stop_clock(watch, Some(TimedCall { row: row.number, draws: 0 }));
        }
        self.calls.push((calls, snapshot.is_some().then_some(self.receipts.len())));
        self.receipts
            .extend(snapshot.map(|snapshot| snapshot.end(watch, self.commands, row)));
    }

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

    pub unsafe fn begin_pass(
        &mut self,
        watch: &DeviceState,
        handle: vk::RenderPass,
        flags: vk::RenderingFlags,
    ) {
        let [will_suspend, resumes] =
            [vk::RenderingFlags::SUSPENDING, vk::RenderingFlags::RESUMING].map(|flag| flags.contains(flag));
        if will_suspend && !resumes {
            link::warn("render passes that are suspended and resumed have no time");
            self.close(watch);
        }
        self.resumes |= resumes && !self.is_suspended;
        let name = lock(&watch.pipelines).pass_names.get(&handle).cloned();
        let is_timed = !will_suspend && !resumes && self.start_clock(watch).is_some();
        self.pass =
            Some(OpenRenderPass { label: name.or(self.labels.last().cloned()), is_timed, will_suspend });
    }

    pub unsafe fn end_pass(&mut self, watch: &DeviceState) {
        let Some(OpenRenderPass { label, is_timed, will_suspend }) = self.pass.take() else { return };
        let drawn = std::mem::take(&mut self.drawn);
        self.calls.extend(drawn.iter().map(|&draws| (draws, None)));
        self.is_suspended = will_suspend;
        if !is_timed {
            return;
        }
        let row = watch.pass_row(label, drawn.iter().map(|draws| draws.row).collect());
        self.calls.extend(row.map(|row| (CallCount { row, count: 1 }, None)));
        let draws = drawn.iter().map(|draws| draws.count).sum();
        self.stop_clock(watch, row.map(|row| TimedCall { row, draws }));
    }

    /// Waits for all earlier work, so that none of it is in the time.
    unsafe fn start_clock(&mut self, watch: &DeviceState) -> Option<()> {
        if self.family.timestamp_bits == 0 {
            link::warn("a queue has no timestamps, so its calls have no time");
            return None;
        } else if self.block.is_none() {
            self.block = Some((watch.stock.block()?, Vec::new()));
        }
        // A reset costs by the query, and many command buffers use few. So each resets as many again as came before.
        let (lease, spans) = self.block.as_ref()?;
        let (pool, first) = lease.queries();
        let used = 2 * spans.len() as u32;
        if used == 0 || used.is_power_of_two() {
            watch.raw.cmd_reset_query_pool(self.commands, pool, first + used, used.max(2));
        }
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        watch
            .raw
            .cmd_pipeline_barrier(self.commands, all, all, Default::default(), &[], &[], &[]);
        self.write_timestamp(watch, 0)
    }

    unsafe fn stop_clock(&mut self, watch: &DeviceState, timed: Option<TimedCall>) {
        self.write_timestamp(watch, 1);
        let Some((_, spans)) = &mut self.block else { return };
        spans.push(timed);
        if spans.len() == BLOCK_QUERIES as usize / 2 {
            self.close_block(watch);
        }
    }

    unsafe fn write_timestamp(&self, watch: &DeviceState, end: u32) -> Option<()> {
        let (lease, spans) = self.block.as_ref()?;
        let (pool, first) = lease.queries();
        let query = first + 2 * spans.len() as u32 + end;
        watch
            .raw
            .cmd_write_timestamp(self.commands, vk::PipelineStageFlags::BOTTOM_OF_PIPE, pool, query);
        Some(())
    }

    unsafe fn close_block(&mut self, watch: &DeviceState) {
        let Some((lease, spans)) = self.block.take() else { return };
        let (pool, first) = lease.queries();
        let (buffer, offset) = lease.buffer();
        let count = 2 * spans.len() as u32;
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        // Whatever last used this memory ended in a barrier.
        watch
            .raw
            .cmd_copy_query_pool_results(self.commands, pool, first, count, buffer, offset, 8, flags);
        self.receipts
            .push(Readback { lease: lease.into(), holds: ReadbackKind::Times(spans.into()) });
    }

    /// Has the device fill every receipt so far. In a primary command buffer, it then marks the last.
    pub unsafe fn close(&mut self, watch: &DeviceState) {
        if self.is_suspended {
            return;
        }
        self.close_block(watch);
        if let Some(last) = self.receipts[self.marked..].last().filter(|_| self.is_primary) {
            last.lease.write_mark(self.commands, 1);
            self.marked = self.receipts.len();
        }
    }

    /// Takes on what a secondary command buffer holds, which has just been executed.
    pub unsafe fn absorb(&mut self, secondary: &mut Self) {
        secondary.drawn.iter().for_each(|&draws| self.add_draws(draws));
        self.lookout.absorb(&mut secondary.lookout);
        self.resumes |= secondary.resumes && !self.is_suspended;
        if !secondary.calls.is_empty() {
            self.is_suspended = secondary.is_suspended;
        }
        let is_shared = secondary.is_shared();
        let first = self.receipts.len();
        let own = |receipt: &Readback| match is_shared {
            true => Some(Readback {
                lease: receipt.lease.twin(self.commands)?.into(),
                holds: receipt.holds.clone(),
            }),
            false => Some(receipt.clone()),
        };
        let receipts: Option<Vec<_>> =
            if self.is_suspended { None } else { secondary.receipts.iter().map(own).collect() };
        let moved = |data: Option<usize>| data.filter(|_| receipts.is_some()).map(|index| first + index);
        self.calls
            .extend(secondary.calls.iter().map(|&(calls, data)| (calls, moved(data))));
        self.receipts.extend(receipts.into_iter().flatten());
    }

    /// Whether it may run again before its receipts have been read.
    pub fn is_shared(&self) -> bool {
        self.usage.contains(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE)
    }

    /// Before secondary command buffers, which may suspend a pass and so leave no room for the layer's commands.
    pub unsafe fn make_way(&mut self, watch: &DeviceState, secondary: &Self) {
        if secondary.is_suspended && self.pass.is_none() {
            self.close(watch);
        }
    }
}
