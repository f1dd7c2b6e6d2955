//! Recording one command buffer, and running it.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::{Arc, PoisonError};

use ash::vk;

use super::barriers::{BarrierScope, PassSequence, Transition};
use super::context::{Context, Owned};
use super::failed;
use super::image::RESTING;
use super::memory::{DeviceBuffer, DeviceObject};
use super::program::{BoundPass, LoadedPlan, PassWork, RecordedStep};
use crate::plan::{Numeric, ResourceId, ResourceShape, ResourceView};
use crate::{Error, Result};

const WHAT: &str = "a command buffer";
/// Clears the bits that would put a float outside 0 to 1, where depth may not be.
const DEPTH_BITS: u32 = 0x3EFF_FFFF;
const EVERYTHING: BarrierScope = BarrierScope {
    stages: vk::PipelineStageFlags::ALL_COMMANDS,
    writes: vk::AccessFlags::MEMORY_WRITE,
    accesses: vk::AccessFlags::from_raw(
        vk::AccessFlags::MEMORY_READ.as_raw() | vk::AccessFlags::MEMORY_WRITE.as_raw(),
    ),
};

/// What every recording uses again, since making these can take longer than a small submit.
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
                device.create_fence(&Default::default(), None),
                ash::Device::destroy_fence,
            )?;
            Ok(Self { pool, buffer, fence })
        }
    }
}

/// A command buffer being recorded. What it refers to stays borrowed for `'a`, and so alive until it has run.
pub struct CommandRecorder<'a> {
    context: &'a Arc<Context>,
    raw: vk::CommandBuffer,
    timestamps: Option<Owned<vk::QueryPool>>,
    /// The queries that are still to be written.
    unwritten: Range<u32>,
    fence: vk::Fence,
    /// Keeps `'a` from shrinking to a single call.
    _invariant: PhantomData<fn(&'a ()) -> &'a ()>,
}

impl<'a> CommandRecorder<'a> {
    /// Starts a recording with room for this many timestamps. The first makes the `commands`, which a device that
    /// only compiles cannot.
    pub fn new(
        context: &'a Arc<Context>,
        commands: &'a mut Option<CommandResources>,
        timestamps: u32,
    ) -> Result<Self> {
        let made = commands.take().map_or_else(|| CommandResources::new(context), Ok)?;
        let CommandResources { pool, buffer, fence } = commands.insert(made);
        let device = &context.device;
        let raw = *buffer;
        if let Some(why) = context.abandoned.get() {
            return Err(why.clone().into());
        }
        // SAFETY: the commands are borrowed exclusively, and their last submit is over, or the device would be abandoned.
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

    /// Runs it, waits, and returns the timestamps. `what` names the work if it does not finish.
    pub fn submit(self, what: &str) -> Result<Vec<u64>> {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        self.barrier((Stage::TRANSFER, Access::TRANSFER_WRITE), (Stage::HOST, Access::HOST_READ), &[]);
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
            let limit = context.timeout.as_nanos().try_into().unwrap_or(u64::MAX);
            let submitted = device.queue_submit(*queue, &[submit], self.fence);
            match submitted.and_then(|()| device.wait_for_fences(&[self.fence], true, limit)) {
                Ok(()) => {}
                Err(vk::Result::TIMEOUT) => {
                    return Err(context.abandon(Error::endless(what, context.timeout)));
                }
                Err(code) => return Err(context.abandon(failed(what)(code))),
            }
            if let Some(queries) = self.timestamps.as_ref().filter(|_| !ticks.is_empty()) {
                let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
                device
                    .get_query_pool_results(queries.raw, 0, &mut ticks, flags)
                    .map_err(failed(what))?;
            }
        }
        self.context.instance.check_log().map(|()| ticks)
    }

    /// Takes a timestamp once everything before it has finished.
    fn timestamp(&mut self) {
        let next = self.timestamps.as_ref().zip(self.unwritten.next());
        let (queries, index) = next.expect("the recorder was given room for every timestamp");
        let stage = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
        // SAFETY: the pool was reset in `new`, and this query is in it and unwritten.
        unsafe { self.context.device.cmd_write_timestamp(self.raw, stage, queries.raw, index) };
    }

    /// Makes everything after it wait for everything before it.
    pub fn drain(&self) {
        self.wait(EVERYTHING, Vec::new());
    }

    fn wait(
        &self,
        BarrierScope { stages, writes, accesses }: BarrierScope,
        images: Vec<vk::ImageMemoryBarrier>,
    ) {
        let images: Vec<_> = images
            .into_iter()
            .map(|one| one.src_access_mask(writes).dst_access_mask(accesses))
            .collect();
        self.barrier((stages, writes), (stages, accesses), &images);
    }

    fn barrier(
        &self,
        from: (vk::PipelineStageFlags, vk::AccessFlags),
        to: (vk::PipelineStageFlags, vk::AccessFlags),
        images: &[vk::ImageMemoryBarrier],
    ) {
        let barrier = vk::MemoryBarrier::default().src_access_mask(from.1).dst_access_mask(to.1);
        let flags = vk::DependencyFlags::empty();
        // SAFETY: the buffer is recording, and each caller's accesses belong to its stages.
        unsafe {
            self.context
                .device
                .cmd_pipeline_barrier(self.raw, from.0, to.0, flags, &[barrier], &[], images);
        };
    }

    fn change_layouts(&self, program: &'a LoadedPlan, scope: BarrierScope, changes: &[Transition]) {
        let barrier = |(view, layouts): &Transition| match &*program.objects[view.resource.0] {
            DeviceObject::Image(image) => Some(image.transition(view, *layouts)),
            _ => None,
        };
        self.wait(scope, changes.iter().filter_map(barrier).collect());
    }

    /// All of a sequence, after all that came before it. Each of the `spans` of its calls lies between two timestamps.
    pub fn run(&mut self, program: &'a LoadedPlan, sequence: &'a PassSequence, spans: &[Range<usize>]) {
        self.change_layouts(program, EVERYTHING, &sequence.enter);
        if spans.is_empty() {
            self.calls(program, sequence, 0..sequence.calls.len());
        }
        for span in spans {
            self.timestamp();
            // lavapipe would take it with the next draw, in each tile, and report the last tile's.
            if self.context.physical.info.is_cpu() && sequence.calls.iter().any(BoundPass::is_draw) {
                self.drain();
            }
            self.calls(program, sequence, span.clone());
            self.timestamp();
        }
        if !sequence.leave.is_empty() {
            self.change_layouts(program, EVERYTHING, &sequence.leave);
        }
    }

    fn calls(&self, program: &'a LoadedPlan, sequence: &'a PassSequence, calls: Range<usize>) {
        for index in calls {
            if let Some(changes) = &sequence.waits[index] {
                self.change_layouts(program, sequence.scope, changes);
            }
            self.call(program, &sequence.calls[index]);
        }
    }

    /// Untimed commands. Each waits for all before it.
    pub fn untimed(&mut self, program: &'a LoadedPlan, commands: &'a [RecordedStep]) {
        for command in commands {
            match *command {
                RecordedStep::Fill { target, word } => {
                    self.drain();
                    self.fill(&program.objects[target.0], word);
                }
                RecordedStep::Copy { from, to } => {
                    self.drain();
                    self.transfer(&program.objects[from.0], &program.objects[to.0]);
                }
                RecordedStep::Run(ref sequence) => self.run(program, sequence, &[]),
            }
        }
    }

    fn call(&self, program: &'a LoadedPlan, call: &'a BoundPass) {
        let device = &self.context.device;
        let layout = &call.compiled.layout;
        let point =
            if call.is_draw() { vk::PipelineBindPoint::GRAPHICS } else { vk::PipelineBindPoint::COMPUTE };
        // SAFETY: `Call::new` filled the sets and constants for this layout, and checked the size. Its sequence has
        // put its images in their layouts.
        unsafe {
            device.cmd_bind_pipeline(self.raw, point, call.compiled.handle.raw);
            if !call.sets.raw.is_empty() {
                device.cmd_bind_descriptor_sets(self.raw, point, layout.handle.raw, 0, &call.sets.raw, &[]);
            }
            if !call.push_constants.is_empty() {
                let stages = layout.push_constants.stage_flags;
                device.cmd_push_constants(self.raw, layout.handle.raw, stages, 0, &call.push_constants);
            }
            match call.work {
                PassWork::Dispatch([x, y, z]) => device.cmd_dispatch(self.raw, x, y, z),
                PassWork::IndirectDispatch { buffer, offset } => {
                    device.cmd_dispatch_indirect(self.raw, program.buffer(buffer).handle.raw, offset);
                }
                PassWork::Draw(ref frame) => frame.record(device, self.raw, program),
            }
        }
    }

    /// Writes into a program's blocks where the buffers that they point to now lie.
    pub fn write_addresses(&self, program: &'a LoadedPlan) {
        for &(block, offset, bytes) in program.timed.calls.iter().flat_map(|call| &call.addresses) {
            self.drain();
            // SAFETY: a block has room for its members, which are aligned.
            unsafe {
                self.context.device.cmd_update_buffer(
                    self.raw,
                    program.buffer(block).handle.raw,
                    offset,
                    &bytes,
                );
            };
        }
    }

    pub fn fill(&self, object: &'a DeviceObject, word: u32) {
        let Some(buffer) = object.bytes() else { return };
        let word = match object {
            DeviceObject::Image(image)
                if image.shape.format.is_depth() && image.shape.format.numeric == Numeric::Float =>
            {
                word & DEPTH_BITS
            }
            _ => word,
        };
        // SAFETY: every buffer can be a transfer's target, and its size is a multiple of 4.
        unsafe {
            self.context
                .device
                .cmd_fill_buffer(self.raw, buffer.handle.raw, 0, vk::WHOLE_SIZE, word);
        };
        self.publish(object);
    }

    /// Copies as much of a buffer or an image as fits into another.
    pub fn transfer(&self, from: &'a DeviceObject, to: &'a DeviceObject) {
        if let Some(bytes) = self.expose(from) {
            self.store(bytes, to);
        }
    }

    /// Copies as much of a buffer as fits into a buffer or an image.
    pub fn store(&self, from: &'a DeviceBuffer, to: &'a DeviceObject) {
        let Some(target) = to.bytes() else { return };
        self.copy(from, 0, target, from.bytes.min(target.bytes));
        self.publish(to);
    }

    pub fn copy(&self, from: &'a DeviceBuffer, src_offset: u64, to: &'a DeviceBuffer, size: u64) {
        assert!(src_offset + size <= from.bytes && size <= to.bytes, "a copy must stay inside its buffers");
        let region = vk::BufferCopy { src_offset, dst_offset: 0, size };
        // SAFETY: the range was just checked, and every buffer allows transfers.
        unsafe {
            self.context
                .device
                .cmd_copy_buffer(self.raw, from.handle.raw, to.handle.raw, &[region]);
        };
    }

    /// A buffer that holds the object's present contents.
    pub fn expose(&self, object: &'a DeviceObject) -> Option<&'a DeviceBuffer> {
        if let DeviceObject::Image(image) = object {
            let device = &self.context.device;
            let rows = image.rows.handle.raw;
            // SAFETY: `rows` is as large as the image, which `publish` left in this layout.
            unsafe {
                device.cmd_copy_image_to_buffer(self.raw, image.handle.raw, RESTING, rows, &image.regions());
            };
            self.drain();
        }
        object.bytes()
    }

    /// Replaces an image's texels with its rows. Every image goes through this before its first use.
    fn publish(&self, object: &'a DeviceObject) {
        let DeviceObject::Image(image) = object else { return };
        let whole = ResourceView::whole(ResourceId(0), &ResourceShape::Image(image.shape));
        self.wait(EVERYTHING, vec![image.transition(&whole, [vk::ImageLayout::UNDEFINED, RESTING])]);
        let device = &self.context.device;
        let rows = image.rows.handle.raw;
        // SAFETY: the old texels are not needed, and `rows` is as large as the image.
        unsafe {
            device.cmd_copy_buffer_to_image(self.raw, rows, image.handle.raw, RESTING, &image.regions());
        };
    }
}
