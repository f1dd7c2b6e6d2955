//! Records one command buffer, submits it, and waits for it.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::{Arc, PoisonError};

use ash::vk;

use super::barriers::{BarrierScope, PassSequence, Transition};
use super::context::{Context, Owned};
use super::failed;
use super::loaded_plan::{AddressWrite, BoundPass, LoadedPlan, PassWork, RecordedStep};
use super::memory::DeviceObject;
use crate::plan::ResourceId;
use crate::{Error, Result};

/// How an error names the objects of this module.
const WHAT: &str = "a command buffer";
/// The scope of a barrier that covers all stages and all accesses.
pub const EVERYTHING: BarrierScope = BarrierScope {
    stages: vk::PipelineStageFlags::ALL_COMMANDS,
    writes: vk::AccessFlags::MEMORY_WRITE,
    accesses: vk::AccessFlags::from_raw(
        vk::AccessFlags::MEMORY_READ.as_raw() | vk::AccessFlags::MEMORY_WRITE.as_raw(),
    ),
};

/// The objects that every recording reuses, since creating them can take longer than a small submit.
pub struct CommandResources {
    pool: Owned<vk::CommandPool>,
    buffer: vk::CommandBuffer,
    fence: Owned<vk::Fence>,
}

impl CommandResources {
    fn new(context: &Arc<Context>) -> Result<Self> {
        let device = &context.device;
        // SAFETY: each object is new, and made on this device.
        unsafe {
            let info = vk::CommandPoolCreateInfo::default().queue_family_index(context.physical.family);
            let pool = context.own(
                WHAT,
                device.create_command_pool(&info, None),
                ash::Device::destroy_command_pool,
            )?;
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(pool.raw)
                .command_buffer_count(1);
            let buffer = device.allocate_command_buffers(&info).map_err(failed(WHAT))?[0];
            let fence = context.own(
                WHAT,
                device.create_fence(&vk::FenceCreateInfo::default(), None),
                ash::Device::destroy_fence,
            )?;
            Ok(Self { pool, buffer, fence })
        }
    }
}

/// A command buffer being recorded. What it refers to stays borrowed for `'a`, and so alive until it has run.
pub struct CommandRecorder<'a> {
    pub context: &'a Arc<Context>,
    pub raw: vk::CommandBuffer,
    timestamps: Option<Owned<vk::QueryPool>>,
    /// The timestamp queries that are still to be written.
    unwritten: Range<u32>,
    fence: vk::Fence,
    /// Keeps `'a` from shrinking to a single call.
    _invariant: PhantomData<fn(&'a ()) -> &'a ()>,
}

impl<'a> CommandRecorder<'a> {
    /// Starts a recording with room for this many timestamps.
    ///
    /// `commands` are created on first use, because a device that only compiles cannot create them.
    pub fn new(
        context: &'a Arc<Context>,
        commands: &'a mut Option<CommandResources>,
        timestamps: u32,
    ) -> Result<Self> {
        let CommandResources { pool, buffer, fence } = match commands {
            Some(resources) => resources,
            None => commands.insert(CommandResources::new(context)?),
        };
        let device = &context.device;
        let raw = *buffer;
        if let Some(cause) = context.abandoned.get() {
            return Err(cause.clone().into());
        }

        // SAFETY: the commands are borrowed exclusively, and their last submit is over, or else the device would
        // have been abandoned.
        unsafe {
            device
                .reset_command_pool(pool.raw, vk::CommandPoolResetFlags::empty())
                .map_err(failed(WHAT))?;
            device.reset_fences(&[fence.raw]).map_err(failed(WHAT))?;
            let info =
                vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
            device.begin_command_buffer(raw, &info).map_err(failed(WHAT))?;
            let mut recorder = Self {
                context,
                raw,
                timestamps: None,
                unwritten: 0..timestamps,
                fence: fence.raw,
                _invariant: PhantomData,
            };
            if timestamps > 0 {
                let info = vk::QueryPoolCreateInfo::default()
                    .query_type(vk::QueryType::TIMESTAMP)
                    .query_count(timestamps);
                let queries = context.own(
                    WHAT,
                    device.create_query_pool(&info, None),
                    ash::Device::destroy_query_pool,
                )?;
                device.cmd_reset_query_pool(raw, queries.raw, 0, timestamps);
                recorder.timestamps = Some(queries);
            }
            Ok(recorder)
        }
    }

    /// Submits the commands, waits for them, and returns the timestamps. `what` names the work in an error.
    pub fn submit(self, what: &str) -> Result<Vec<u64>> {
        // Let the host read what was copied into staging buffers.
        let to_host = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::TRANSFER_WRITE)
            .dst_access_mask(vk::AccessFlags::HOST_READ);
        self.barrier(vk::PipelineStageFlags::TRANSFER, vk::PipelineStageFlags::HOST, to_host, &[]);
        self.submit_as_recorded(what)
    }

    /// The same as [`Self::submit`], but adds no barrier, so the host may read nothing that the commands wrote.
    pub fn submit_as_recorded(self, what: &str) -> Result<Vec<u64>> {
        let context = self.context;
        let device = &self.context.device;
        let buffers = [self.raw];
        let mut ticks = vec![0; self.unwritten.start as usize];
        let queue = self.context.queue.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the queue is locked, and nothing that the work uses is freed unless it is over.
        // Only queries that were written are read, since waiting for another could block for ever.
        unsafe {
            device.end_command_buffer(self.raw).map_err(failed(what))?;
            let submit = vk::SubmitInfo::default().command_buffers(&buffers);
            let timeout_ns = context.timeout.as_nanos().try_into().unwrap_or(u64::MAX);
            let submitted = device.queue_submit(*queue, &[submit], self.fence);
            match submitted.and_then(|()| device.wait_for_fences(&[self.fence], true, timeout_ns)) {
                Ok(()) => {}
                Err(vk::Result::TIMEOUT) => {
                    return Err(context.abandon(Error::endless(what, context.timeout)));
                }
                Err(code) => return Err(context.abandon(failed(what)(code))),
            }
            if let Some(queries) = &self.timestamps
                && !ticks.is_empty()
            {
                let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
                device
                    .get_query_pool_results(queries.raw, 0, &mut ticks, flags)
                    .map_err(failed(what))?;
            }
        }
        self.context.instance.check_log()?;
        Ok(ticks)
    }

    /// Records a timestamp that is taken once all earlier commands have finished.
    fn write_timestamp(&mut self) {
        let index = self.unwritten.next().expect("the recorder was given room for every timestamp");
        let queries = self
            .timestamps
            .as_ref()
            .expect("a recorder with room for timestamps has a query pool");
        let stage = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
        // SAFETY: the pool was reset in `new`, and this query is in it and unwritten.
        unsafe { self.context.device.cmd_write_timestamp(self.raw, stage, queries.raw, index) };
        if self.context.physical.info.defers_timestamps() {
            self.full_barrier();
        }
    }

    /// Records a barrier that makes all later commands wait for all earlier ones.
    pub fn full_barrier(&self) {
        self.scoped_barrier(EVERYTHING, Vec::new());
    }

    /// Records a barrier over `scope`, with these image transitions in it.
    pub fn scoped_barrier(&self, scope: BarrierScope, images: Vec<vk::ImageMemoryBarrier>) {
        let BarrierScope { stages, writes, accesses } = scope;
        let memory = vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(accesses);
        let images: Vec<_> = images
            .into_iter()
            .map(|image| image.src_access_mask(writes).dst_access_mask(accesses))
            .collect();
        self.barrier(stages, stages, memory, &images);
    }

    fn barrier(
        &self,
        source: vk::PipelineStageFlags,
        destination: vk::PipelineStageFlags,
        memory: vk::MemoryBarrier,
        images: &[vk::ImageMemoryBarrier],
    ) {
        let device = &self.context.device;
        let flags = vk::DependencyFlags::empty();
        // SAFETY: the buffer is recording, and each caller's accesses belong to its stages.
        unsafe { device.cmd_pipeline_barrier(self.raw, source, destination, flags, &[memory], &[], images) };
    }

    /// Records a barrier over `scope` that also makes these transitions, of which there may be none.
    fn change_layouts(&self, loaded: &'a LoadedPlan, scope: BarrierScope, changes: &[Transition]) {
        let barrier = |(view, layouts): &Transition| match loaded.objects[view.resource.0].for_passes() {
            DeviceObject::Image(image) => Some(image.transition(view, *layouts)),
            _ => None,
        };
        self.scoped_barrier(scope, changes.iter().filter_map(barrier).collect());
    }

    /// Records all of a sequence's passes, after a full barrier.
    pub fn run_whole(&self, loaded: &'a LoadedPlan, sequence: &'a PassSequence) {
        self.enter(loaded, sequence);
        self.record_passes(loaded, sequence, 0..sequence.passes.len());
        self.leave(loaded, sequence);
    }

    /// Records a sequence of passes, after a full barrier.
    ///
    /// With no `spans`, all its passes are recorded. Otherwise each span of passes is recorded between two
    /// timestamps.
    pub fn run(&mut self, loaded: &'a LoadedPlan, sequence: &'a PassSequence, spans: &[Range<usize>]) {
        if spans.is_empty() {
            return self.run_whole(loaded, sequence);
        }
        self.enter(loaded, sequence);
        for span in spans {
            self.write_timestamp();
            self.record_passes(loaded, sequence, span.clone());
            self.write_timestamp();
        }
        self.leave(loaded, sequence);
    }

    /// Records what comes before a sample's timed passes: its fills, its reset steps, and the passes of the plan `before`.
    pub fn start_sample(
        &mut self,
        loaded: &'a LoadedPlan,
        fills: &[(ResourceId, u32)],
        before: Option<&'a LoadedPlan>,
    ) {
        for &(ResourceId(index), word) in fills {
            self.full_barrier();
            self.fill(&loaded.objects[index], word);
        }
        self.run_untimed(loaded, &loaded.reset);
        if let Some(before) = before {
            self.run(before, &before.timed, &[]);
        }
    }

    /// Records the full barrier that comes before a sequence, which puts its images into their first layouts.
    pub fn enter(&self, loaded: &'a LoadedPlan, sequence: &'a PassSequence) {
        self.change_layouts(loaded, EVERYTHING, &sequence.enter);
    }

    /// Records the return of a sequence's images to their resting layout.
    pub fn leave(&self, loaded: &'a LoadedPlan, sequence: &'a PassSequence) {
        if !sequence.leave.is_empty() {
            self.change_layouts(loaded, EVERYTHING, &sequence.leave);
        }
    }

    /// Records a range of a sequence's passes, each after the barrier that it needs.
    fn record_passes(&self, loaded: &'a LoadedPlan, sequence: &'a PassSequence, range: Range<usize>) {
        for index in range {
            self.wait_before(loaded, sequence, index);
            self.record_pass(loaded, &sequence.passes[index]);
        }
    }

    /// Records the barrier that one of a sequence's passes needs, if any.
    pub fn wait_before(&self, loaded: &'a LoadedPlan, sequence: &'a PassSequence, index: usize) {
        if let Some(changes) = &sequence.waits[index] {
            self.change_layouts(loaded, sequence.scope, changes);
        }
    }

    /// Records untimed steps, each after a full barrier.
    pub fn run_untimed(&self, loaded: &'a LoadedPlan, steps: &'a [RecordedStep]) {
        for step in steps {
            match *step {
                RecordedStep::Fill { target, word } => {
                    self.full_barrier();
                    self.fill(&loaded.objects[target.0], word);
                }
                RecordedStep::Copy { from, to } => {
                    self.full_barrier();
                    self.transfer(&loaded.objects[from.0], &loaded.objects[to.0]);
                }
                RecordedStep::Run(ref sequence) => self.run_whole(loaded, sequence),
            }
        }
    }

    /// Records one dispatch or draw, with its pipeline, descriptor sets and push constants.
    pub fn record_pass(&self, loaded: &'a LoadedPlan, pass: &'a BoundPass) {
        let device = &self.context.device;
        let layout = &pass.compiled.layout;
        let bind_point =
            if pass.is_draw() { vk::PipelineBindPoint::GRAPHICS } else { vk::PipelineBindPoint::COMPUTE };
        // SAFETY: `BoundPass::new` filled the sets and constants for this layout, and checked the size. The pass's
        // sequence has put its images in their layouts.
        unsafe {
            device.cmd_bind_pipeline(self.raw, bind_point, pass.compiled.handle.raw);
            if !pass.sets.raw.is_empty() {
                device.cmd_bind_descriptor_sets(
                    self.raw,
                    bind_point,
                    layout.handle.raw,
                    0,
                    &pass.sets.raw,
                    &[],
                );
            }
            if !pass.push_constants.is_empty() {
                let stages = layout.push_constants.stage_flags;
                device.cmd_push_constants(self.raw, layout.handle.raw, stages, 0, &pass.push_constants);
            }
            match pass.work {
                PassWork::Dispatch([x, y, z]) => device.cmd_dispatch(self.raw, x, y, z),
                PassWork::IndirectDispatch { buffer, offset } => {
                    device.cmd_dispatch_indirect(self.raw, loaded.buffer(buffer).handle.raw, offset);
                }
                PassWork::Draw(ref draw) => draw.record(device, self.raw, loaded),
            }
        }
    }

    /// Records writes of the current device addresses into the buffers in which the timed passes expect them.
    pub fn write_addresses(&self, loaded: &'a LoadedPlan) {
        for &AddressWrite { block, offset, bytes } in
            loaded.timed.passes.iter().flat_map(|pass| &pass.addresses)
        {
            self.full_barrier();
            // SAFETY: a block has room for its members, which are aligned.
            unsafe {
                self.context.device.cmd_update_buffer(
                    self.raw,
                    loaded.buffer(block).handle.raw,
                    offset,
                    &bytes,
                );
            };
        }
    }
}
