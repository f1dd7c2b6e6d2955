//! Reads a multisampled image, which Vulkan cannot copy to a buffer, with a compute shader that the command gives.
//!
//! That displaces the program's compute pipeline and descriptor sets, so those are bound again afterwards.

use std::collections::HashSet;

use ash::prelude::VkResult;
use ash::vk::{self, DescriptorType, Handle};

use super::super::memory::Lease;
use super::super::state::DeviceState;
use super::descriptors::Descriptors;
use crate::layer::lifting::{ImageViewDescription, SAMPLE_GROUP_SIDE, SampleTransfer};

const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;
const DESCRIPTORS: [DescriptorType; 2] = [DescriptorType::SAMPLED_IMAGE, DescriptorType::STORAGE_BUFFER];

/// The commands that bring back what a command buffer has bound for its dispatches.
#[derive(Clone, Default)]
pub struct ComputeBinds {
    pub pipeline: Option<vk::Pipeline>,
    /// In the order of their recording. One whose sets have all been replaced is left out.
    sets: Vec<SetBind>,
    /// Whether the program has used pushed descriptors, descriptor buffers or a shader object, which these commands do
    /// not bring back.
    pub is_incomplete: bool,
    /// The active queries, which might count the layer's dispatch.
    pub open_queries: HashSet<(vk::QueryPool, u32)>,
}

/// The arguments of one `vkCmdBindDescriptorSets`.
#[derive(Clone)]
pub struct SetBind {
    pub layout: vk::PipelineLayout,
    pub first: u32,
    pub sets: Vec<vk::DescriptorSet>,
    pub offsets: Vec<u32>,
}

impl SetBind {
    fn end(&self) -> u32 {
        self.first + self.sets.len() as u32
    }
}

impl ComputeBinds {
    pub fn add(&mut self, bind: SetBind) {
        self.sets
            .retain(|earlier| earlier.first < bind.first || earlier.end() > bind.end());
        self.sets.push(bind);
    }

    /// Whether a dispatch and [`Self::restore`] would leave no trace. The program may have destroyed a layout that it used.
    pub fn can_restore(&self, descriptors: &Descriptors) -> bool {
        !self.is_incomplete
            && self.open_queries.is_empty()
            && self
                .sets
                .iter()
                .all(|bind| descriptors.pipeline_layouts.contains_key(&bind.layout))
    }

    pub unsafe fn restore(&self, device: &ash::Device, commands: vk::CommandBuffer) {
        if let Some(pipeline) = self.pipeline {
            device.cmd_bind_pipeline(commands, COMPUTE, pipeline);
        }
        for SetBind { layout, first, sets, offsets } in &self.sets {
            device.cmd_bind_descriptor_sets(commands, COMPUTE, *layout, *first, sets, offsets);
        }
    }
}

/// The objects that one [`SampleTransfer`] takes. They must be kept for as long as a command buffer may run it.
pub struct SampleReader {
    device: ash::Device,
    /// The offset in the readback buffer to which it writes.
    pub destination: u64,
    view: vk::ImageView,
    set_layout: vk::DescriptorSetLayout,
    layout: vk::PipelineLayout,
    pipeline: vk::Pipeline,
    pool: vk::DescriptorPool,
    set: vk::DescriptorSet,
}

/// The layout in which a view's image is read.
pub fn reading_layout(view: &ImageViewDescription) -> vk::ImageLayout {
    match vk::ImageLayout::from_raw(view.layout) {
        vk::ImageLayout::GENERAL => vk::ImageLayout::GENERAL,
        _ if view.samples > 1 => vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL,
        _ => vk::ImageLayout::TRANSFER_SRC_OPTIMAL,
    }
}

impl SampleReader {
    /// Returns `None` if the device cannot make the objects, or cannot bind so many bytes.
    pub unsafe fn new(state: &DeviceState, transfer: &SampleTransfer, lease: &Lease) -> Option<Self> {
        let limits = state.instance.raw.get_physical_device_properties(state.physical).limits;
        if transfer.bytes > limits.max_storage_buffer_range.into() {
            return None;
        }
        // Vulkan allows a null handle to be destroyed, so this can be dropped at any stage.
        let mut reader = Self {
            device: state.raw.clone(),
            destination: transfer.destination,
            view: vk::ImageView::null(),
            set_layout: vk::DescriptorSetLayout::null(),
            layout: vk::PipelineLayout::null(),
            pipeline: vk::Pipeline::null(),
            pool: vk::DescriptorPool::null(),
            set: vk::DescriptorSet::null(),
        };
        reader.create_pipeline(&transfer.shader).ok()?;
        reader.create_set(transfer, lease).ok()?;
        Some(reader)
    }

    unsafe fn create_pipeline(&mut self, shader: &[u32]) -> VkResult<()> {
        let device = &self.device;
        let binding = |(number, kind)| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(number)
                .descriptor_type(kind)
                .descriptor_count(1)
                .stage_flags(vk::ShaderStageFlags::COMPUTE)
        };
        let bindings: Vec<_> = (0..).zip(DESCRIPTORS).map(binding).collect();
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        self.set_layout = device.create_descriptor_set_layout(&info, None)?;
        let set_layouts = [self.set_layout];
        self.layout = device.create_pipeline_layout(
            &vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts),
            None,
        )?;

        let module =
            device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(shader), None)?;
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(c"main");
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.layout);
        let created = device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
        device.destroy_shader_module(module, None);
        self.pipeline = created.map_err(|(_, error)| error)?[0];
        Ok(())
    }

    unsafe fn create_set(&mut self, transfer: &SampleTransfer, lease: &Lease) -> VkResult<()> {
        let device = &self.device;
        let view = &transfer.view;
        let range = vk::ImageSubresourceRange::default()
            .aspect_mask(vk::ImageAspectFlags::from_raw(view.aspects))
            .level_count(1)
            .base_array_layer(view.layers.start)
            .layer_count(1);
        let mut usage = vk::ImageViewUsageCreateInfo::default().usage(vk::ImageUsageFlags::SAMPLED);
        let info = vk::ImageViewCreateInfo::default()
            .image(Handle::from_raw(view.image))
            .view_type(vk::ImageViewType::TYPE_2D)
            .format(vk::Format::from_raw(view.format))
            .subresource_range(range)
            .push_next(&mut usage);
        self.view = device.create_image_view(&info, None)?;

        let sizes = DESCRIPTORS.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 1 });
        self.pool = device.create_descriptor_pool(
            &vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes),
            None,
        )?;
        let set_layouts = [self.set_layout];
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(self.pool)
            .set_layouts(&set_layouts);
        self.set = device.allocate_descriptor_sets(&info)?[0];

        let image = [vk::DescriptorImageInfo::default()
            .image_view(self.view)
            .image_layout(reading_layout(view))];
        let (buffer, _) = lease.buffer();
        let buffer =
            [vk::DescriptorBufferInfo { buffer, offset: transfer.destination, range: transfer.bytes }];
        let write = |number: u32| {
            vk::WriteDescriptorSet::default()
                .dst_set(self.set)
                .dst_binding(number)
                .descriptor_type(DESCRIPTORS[number as usize])
        };
        device.update_descriptor_sets(&[write(0).image_info(&image), write(1).buffer_info(&buffer)], &[]);
        Ok(())
    }

    /// Records the dispatch that reads the view, which must be in its [`reading_layout`].
    pub unsafe fn record(&self, commands: vk::CommandBuffer, view: &ImageViewDescription) {
        let [width, height, _] = view.size.map(|side| side.div_ceil(SAMPLE_GROUP_SIDE));
        self.device.cmd_bind_pipeline(commands, COMPUTE, self.pipeline);
        self.device
            .cmd_bind_descriptor_sets(commands, COMPUTE, self.layout, 0, &[self.set], &[]);
        self.device.cmd_dispatch(commands, width, height, view.samples);
    }
}

impl Drop for SampleReader {
    fn drop(&mut self) {
        // SAFETY: no command buffer that can still run uses them.
        unsafe {
            self.device.destroy_descriptor_pool(self.pool, None);
            self.device.destroy_pipeline(self.pipeline, None);
            self.device.destroy_pipeline_layout(self.layout, None);
            self.device.destroy_descriptor_set_layout(self.set_layout, None);
            self.device.destroy_image_view(self.view, None);
        }
    }
}
