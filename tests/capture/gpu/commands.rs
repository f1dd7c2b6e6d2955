//! Recording commands and submitting them.

use ash::vk;

use super::memory::Buffer;
use super::{COMPUTE, Gpu, Kernel, STORAGE};

impl Gpu {
    /// With a pool of its own.
    pub fn commands(&self, level: vk::CommandBufferLevel) -> vk::CommandBuffer {
        let info =
            vk::CommandPoolCreateInfo::default().flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
        let pool = self
            .keep(unsafe { self.device.create_command_pool(&info, None) }, ash::Device::destroy_command_pool);
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(pool)
            .level(level)
            .command_buffer_count(1);
        unsafe { self.device.allocate_command_buffers(&info) }.unwrap()[0]
    }

    pub fn record(
        &self,
        commands: vk::CommandBuffer,
        usage: vk::CommandBufferUsageFlags,
        fill: impl FnOnce(vk::CommandBuffer),
    ) -> vk::CommandBuffer {
        let inherited = vk::CommandBufferInheritanceInfo::default();
        unsafe {
            self.device
                .begin_command_buffer(
                    commands,
                    &vk::CommandBufferBeginInfo::default().flags(usage).inheritance_info(&inherited),
                )
                .unwrap();
            fill(commands);
            self.device.end_command_buffer(commands).unwrap();
        }
        commands
    }

    /// Binds it, and pushes these storage buffers from binding 0 on.
    pub fn bind(&self, commands: vk::CommandBuffer, kernel: &Kernel, buffers: &[vk::DescriptorBufferInfo]) {
        unsafe { self.device.cmd_bind_pipeline(commands, COMPUTE, kernel.raw) };
        for (number, buffer) in (0..).zip(buffers.chunks(1)) {
            let write = vk::WriteDescriptorSet::default()
                .dst_binding(number)
                .descriptor_type(STORAGE)
                .buffer_info(buffer);
            unsafe { self.push.cmd_push_descriptor_set(commands, COMPUTE, kernel.layout, 0, &[write]) };
        }
    }

    pub fn barrier(&self, commands: vk::CommandBuffer, images: &[vk::ImageMemoryBarrier]) {
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        let written = vk::AccessFlags::MEMORY_WRITE;
        let memory = vk::MemoryBarrier::default()
            .src_access_mask(written)
            .dst_access_mask(written | vk::AccessFlags::MEMORY_READ);
        unsafe {
            self.device.cmd_pipeline_barrier(
                commands,
                all,
                all | vk::PipelineStageFlags::HOST,
                vk::DependencyFlags::default(),
                &[memory],
                &[],
                images,
            );
        };
    }

    /// One workgroup, and then a barrier.
    pub fn dispatch(&self, commands: vk::CommandBuffer) {
        unsafe { self.device.cmd_dispatch(commands, 1, 1, 1) };
        self.barrier(commands, &[]);
    }

    pub fn submit(&self, buffers: &[vk::CommandBuffer]) {
        unsafe {
            self.device.queue_submit(
                *self.queue.lock().unwrap(),
                &[vk::SubmitInfo::default().command_buffers(buffers)],
                vk::Fence::default(),
            )
        }
        .unwrap();
    }

    pub fn wait(&self) {
        unsafe { self.device.queue_wait_idle(*self.queue.lock().unwrap()) }.unwrap();
    }

    /// Records, submits and waits.
    pub fn run(&self, fill: impl FnOnce(vk::CommandBuffer)) {
        self.submit(&[self.record(
            self.commands(vk::CommandBufferLevel::PRIMARY),
            vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT,
            fill,
        )]);
        self.wait();
    }

    /// Runs an adder so many times, and returns its buffer.
    pub fn add(&self, name: &str, step: u32, times: u32) -> Buffer {
        let kernel = self.adder(name, step);
        let words = self.buffer([0; 64]);
        self.run(|commands| {
            self.bind(commands, &kernel, &[words.whole()]);
            (0..times).for_each(|_| self.dispatch(commands));
        });
        words
    }
}
