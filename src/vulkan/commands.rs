//! Recording one command buffer, and running it.

use std::ops::Range;
use std::sync::{Arc, PoisonError};

use ash::vk;

use super::context::{Context, Owned};
use super::failed;
use super::memory::{Buffer, Image, Object, WHOLE_IMAGE};
use super::program::{Call, Command, Program};
use crate::Result;
use crate::plan::Size;

/// A command buffer being recorded. `'a` keeps what it refers to alive until it has run.
pub struct Recorder<'a> {
    context: &'a Arc<Context>,
    raw: vk::CommandBuffer,
    timestamps: Option<Owned<vk::QueryPool>>,
    written: u32,
    _pool: Owned<vk::CommandPool>,
}

impl<'a> Recorder<'a> {
    /// Starts a recording with room for this many timestamps.
    pub fn new(context: &'a Arc<Context>, timestamps: u32) -> Result<Self> {
        const WHAT: &str = "a command buffer";
        let device = &context.device;
        // SAFETY: each object is made from the one before it, on this device, and is not shared.
        unsafe {
            let info = vk::CommandPoolCreateInfo::default().queue_family_index(context.physical.family);
            let pool = context.own(
                WHAT,
                device.create_command_pool(&info, None),
                ash::Device::destroy_command_pool,
            )?;
            let info =
                vk::CommandBufferAllocateInfo::default().command_pool(pool.raw).command_buffer_count(1);
            let raw = device.allocate_command_buffers(&info).map_err(failed(WHAT))?[0];
            let info =
                vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
            device.begin_command_buffer(raw, &info).map_err(failed(WHAT))?;
            let mut recorder = Self { context, raw, timestamps: None, written: 0, _pool: pool };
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

    /// Runs it, waits, and returns the timestamps. `what` names the work if the device is lost.
    pub fn submit(self, what: &str) -> Result<Vec<u64>> {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        self.barrier((Stage::TRANSFER, Access::TRANSFER_WRITE), (Stage::HOST, Access::HOST_READ));
        let device = &self.context.device;
        let buffers = [self.raw];
        let mut ticks = vec![0; self.written as usize];
        let queue = self.context.queue.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the queue is locked, and the work is over before anything it uses can be freed.
        // Only queries that were written are read, since waiting for another could block for ever.
        unsafe {
            device.end_command_buffer(self.raw).map_err(failed(what))?;
            let submit = vk::SubmitInfo::default().command_buffers(&buffers);
            device.queue_submit(*queue, &[submit], vk::Fence::null()).map_err(failed(what))?;
            device.queue_wait_idle(*queue).map_err(failed(what))?;
            if let Some(queries) = &self.timestamps {
                let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
                device.get_query_pool_results(queries.raw, 0, &mut ticks, flags).map_err(failed(what))?;
            }
        }
        self.context.instance.check_log().map(|()| ticks)
    }

    /// Takes a timestamp once everything before it has finished.
    pub fn timestamp(&mut self) {
        let queries = self.timestamps.as_ref().expect("the recorder was given room for timestamps").raw;
        let stage = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
        // SAFETY: the pool was reset in `new`, with a query for each call.
        unsafe { self.context.device.cmd_write_timestamp(self.raw, stage, queries, self.written) };
        self.written += 1;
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
                    if let Some(bytes) = self.expose(from) {
                        self.store(bytes, to);
                    }
                }
                Command::Call(ref call) => self.call(program, call),
            }
        }
    }

    fn call(&self, program: &'a Program, call: &'a Call) {
        let (device, layout) = (&self.context.device, call.pipeline.layout.handle.raw);
        let point = vk::PipelineBindPoint::COMPUTE;
        // SAFETY: `Call::new` filled the sets and constants for this layout, and checked the size.
        unsafe {
            device.cmd_bind_pipeline(self.raw, point, call.pipeline.handle.raw);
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
            match call.size {
                Size::Groups([x, y, z]) => device.cmd_dispatch(self.raw, x, y, z),
                Size::Indirect { buffer, offset } => {
                    let buffer = program.objects[buffer.0].bytes().expect("plans are validated");
                    device.cmd_dispatch_indirect(self.raw, buffer.handle.raw, offset);
                }
                Size::Threads(_) | Size::Folded(_) => unreachable!("`Call::new` turns threads into groups"),
            }
        }
    }

    pub fn fill(&self, object: &'a Object, word: u32) {
        let Some(buffer) = object.bytes() else { return };
        // SAFETY: every buffer can be a transfer's target, and its size is a multiple of 4.
        unsafe { self.context.device.cmd_fill_buffer(self.raw, buffer.handle.raw, 0, vk::WHOLE_SIZE, word) };
        self.publish(object);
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
