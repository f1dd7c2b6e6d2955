//! Recording one command buffer, and running it.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::{Arc, PoisonError};

use ash::vk;

use super::context::{Context, Owned};
use super::failed;
use super::memory::{Buffer, Image, Object, WHOLE_IMAGE};
use super::program::{Call, Command, Program};
use crate::plan::PassKind;
use crate::{Error, Result};

const WHAT: &str = "a command buffer";

/// What every recording uses again, since making these can take longer than a small submit.
pub struct Commands {
    pool: Owned<vk::CommandPool>,
    buffer: vk::CommandBuffer,
    fence: Owned<vk::Fence>,
}

impl Commands {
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
            let info =
                vk::CommandBufferAllocateInfo::default().command_pool(pool.raw).command_buffer_count(1);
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
pub struct Recorder<'a> {
    context: &'a Arc<Context>,
    raw: vk::CommandBuffer,
    timestamps: Option<Owned<vk::QueryPool>>,
    /// The queries that are still to be written.
    unwritten: Range<u32>,
    fence: vk::Fence,
    /// Keeps `'a` from shrinking to a single call.
    _invariant: PhantomData<fn(&'a ()) -> &'a ()>,
}

impl<'a> Recorder<'a> {
    /// Starts a recording with room for this many timestamps. The first makes the `commands`, which a device that
    /// only compiles cannot.
    pub fn new(
        context: &'a Arc<Context>,
        commands: &'a mut Option<Commands>,
        timestamps: u32,
    ) -> Result<Self> {
        let made = commands.take().map_or_else(|| Commands::new(context), Ok)?;
        let Commands { pool, buffer, fence } = commands.insert(made);
        let (device, raw) = (&context.device, *buffer);
        if let Some(why) = context.abandoned.get() {
            return Err(why.clone().into());
        }
        // SAFETY: the commands are borrowed exclusively, and their last submit is over, or the device would be abandoned.
        unsafe {
            device.reset_command_pool(pool.raw, vk::CommandPoolResetFlags::empty()).map_err(failed(WHAT))?;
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
        self.barrier((Stage::TRANSFER, Access::TRANSFER_WRITE), (Stage::HOST, Access::HOST_READ));
        let (context, device) = (self.context, &self.context.device);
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
                device.get_query_pool_results(queries.raw, 0, &mut ticks, flags).map_err(failed(what))?;
            }
        }
        self.context.instance.check_log().map(|()| ticks)
    }

    /// Takes a timestamp once everything before it has finished.
    pub fn timestamp(&mut self) {
        let next = self.timestamps.as_ref().zip(self.unwritten.next());
        let (queries, index) = next.expect("the recorder was given room for every timestamp");
        let stage = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
        // SAFETY: the pool was reset in `new`, and this query is in it and unwritten.
        unsafe { self.context.device.cmd_write_timestamp(self.raw, stage, queries.raw, index) };
    }

    /// Makes everything after it wait for everything before it.
    pub fn drain(&self) {
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        let any = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE;
        self.barrier((all, vk::AccessFlags::MEMORY_WRITE), (all, any));
    }

    fn barrier(
        &self,
        from: (vk::PipelineStageFlags, vk::AccessFlags),
        to: (vk::PipelineStageFlags, vk::AccessFlags),
    ) {
        let barrier = vk::MemoryBarrier::default().src_access_mask(from.1).dst_access_mask(to.1);
        let flags = vk::DependencyFlags::empty();
        // SAFETY: the buffer is recording, and each caller's accesses belong to its stages.
        unsafe {
            self.context.device.cmd_pipeline_barrier(self.raw, from.0, to.0, flags, &[barrier], &[], &[])
        };
    }

    /// A run of a program's timed calls, with the barriers that they need.
    pub fn timed(&self, program: &'a Program, calls: Range<usize>) {
        for index in calls {
            if program.waits[index] {
                self.barrier((program.scope.0, vk::AccessFlags::SHADER_WRITE), program.scope);
            }
            self.call(program, &program.timed[index]);
        }
    }

    /// Untimed commands. Each waits for all before it.
    pub fn untimed(&self, program: &'a Program, commands: &'a [Command]) {
        for command in commands {
            self.drain();
            match *command {
                Command::Fill { target, word } => self.fill(&program.objects[target.0], word),
                Command::Copy { from, to } => {
                    let (from, to) = (&program.objects[from.0], &program.objects[to.0]);
                    self.transfer(from, to);
                }
                Command::Call(ref call) => self.call(program, call),
            }
        }
    }

    fn call(&self, program: &'a Program, call: &'a Call) {
        let (device, layout) = (&self.context.device, call.compiled.layout.handle.raw);
        let point = vk::PipelineBindPoint::COMPUTE;
        // SAFETY: `Call::new` filled the sets and constants for this layout, and checked the size.
        unsafe {
            device.cmd_bind_pipeline(self.raw, point, call.compiled.handle.raw);
            if !call.sets.is_empty() {
                device.cmd_bind_descriptor_sets(self.raw, point, layout, 0, &call.sets, &[]);
            }
            if !call.push_constants.is_empty() {
                device.cmd_push_constants(
                    self.raw,
                    layout,
                    vk::ShaderStageFlags::COMPUTE,
                    0,
                    &call.push_constants,
                );
            }
            match call.kind {
                PassKind::Dispatch(size) => {
                    let [x, y, z] = size.groups(call.workgroup_size);
                    device.cmd_dispatch(self.raw, x, y, z);
                }
                PassKind::IndirectDispatch { buffer, offset } => {
                    let buffer = program.objects[buffer.0].bytes().expect("plans are validated");
                    device.cmd_dispatch_indirect(self.raw, buffer.handle.raw, offset);
                }
            }
        }
    }

    pub fn fill(&self, object: &'a Object, word: u32) {
        let Some(buffer) = object.bytes() else { return };
        // SAFETY: every buffer can be a transfer's target, and its size is a multiple of 4.
        unsafe { self.context.device.cmd_fill_buffer(self.raw, buffer.handle.raw, 0, vk::WHOLE_SIZE, word) };
        self.publish(object);
    }

    /// Copies as much of a buffer or an image as fits into another.
    pub fn transfer(&self, from: &'a Object, to: &'a Object) {
        if let Some(bytes) = self.expose(from) {
            self.store(bytes, to);
        }
    }

    /// Copies as much of a buffer as fits into a buffer or an image.
    pub fn store(&self, from: &'a Buffer, to: &'a Object) {
        let Some(target) = to.bytes() else { return };
        self.copy(from, 0, target, from.bytes.min(target.bytes));
        self.publish(to);
    }

    pub fn copy(&self, from: &'a Buffer, src_offset: u64, to: &'a Buffer, size: u64) {
        assert!(src_offset + size <= from.bytes && size <= to.bytes, "a copy must stay inside its buffers");
        let region = vk::BufferCopy { src_offset, dst_offset: 0, size };
        // SAFETY: the range was just checked, and every buffer allows transfers.
        unsafe { self.context.device.cmd_copy_buffer(self.raw, from.handle.raw, to.handle.raw, &[region]) };
    }

    /// A buffer that holds the object's present contents.
    pub fn expose(&self, object: &'a Object) -> Option<&'a Buffer> {
        if let Object::Image(image) = object {
            let (layout, rows) = (vk::ImageLayout::GENERAL, image.rows.handle.raw);
            // SAFETY: `rows` is as large as the image, which `publish` left in this layout.
            unsafe {
                self.context.device.cmd_copy_image_to_buffer(
                    self.raw,
                    image.handle.raw,
                    layout,
                    rows,
                    &[whole(image)],
                )
            };
            self.drain();
        }
        object.bytes()
    }

    /// Replaces an image's texels with its rows. Every image goes through this before its first use.
    fn publish(&self, object: &'a Object) {
        let Object::Image(image) = object else { return };
        self.drain();
        let (device, stage) = (&self.context.device, vk::PipelineStageFlags::TRANSFER);
        let discard = vk::ImageMemoryBarrier::default()
            .dst_access_mask(vk::AccessFlags::TRANSFER_WRITE)
            .old_layout(vk::ImageLayout::UNDEFINED)
            .new_layout(vk::ImageLayout::GENERAL)
            .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .image(image.handle.raw)
            .subresource_range(WHOLE_IMAGE);
        // SAFETY: the old texels are not needed, and `rows` is as large as the image.
        unsafe {
            device.cmd_pipeline_barrier(self.raw, stage, stage, Default::default(), &[], &[], &[discard]);
            device.cmd_copy_buffer_to_image(
                self.raw,
                image.rows.handle.raw,
                image.handle.raw,
                discard.new_layout,
                &[whole(image)],
            );
        }
    }
}

fn whole(image: &Image) -> vk::BufferImageCopy {
    let layers =
        vk::ImageSubresourceLayers::default().aspect_mask(vk::ImageAspectFlags::COLOR).layer_count(1);
    vk::BufferImageCopy::default().image_subresource(layers).image_extent(image.extent)
}
