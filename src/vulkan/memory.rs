//! Buffers, images and samplers.

use std::sync::Arc;

use ash::vk;
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme};
use gpu_allocator::{AllocationError, MemoryLocation};

use super::context::{Context, Owned};
use super::failed;
use crate::plan::{Format, Resource, Shape};
use crate::{Error, Result};

/// A plan's resource on the device.
pub enum Object {
    Buffer(Buffer),
    Image(Image),
    Sampler(Owned<vk::Sampler>),
}

pub struct Buffer {
    pub handle: Owned<vk::Buffer>,
    pub bytes: u64,
    memory: Memory,
}

/// An image, always in the general layout.
pub struct Image {
    pub view: Owned<vk::ImageView>,
    pub handle: Owned<vk::Image>,
    /// Its texels as packed rows. Fills and copies pass through here, so they are bit-exact.
    pub rows: Buffer,
    pub extent: vk::Extent3D,
    _memory: Memory,
}

struct Memory {
    allocation: Allocation,
    context: Arc<Context>,
}

pub const WHOLE_IMAGE: vk::ImageSubresourceRange = vk::ImageSubresourceRange {
    aspect_mask: vk::ImageAspectFlags::COLOR,
    base_mip_level: 0,
    level_count: 1,
    base_array_layer: 0,
    layer_count: 1,
};

impl Object {
    /// A buffer starts at least `lead` bytes into its memory.
    pub fn new(context: &Arc<Context>, resource: &Resource, lead: u64) -> Result<Self> {
        let what = format!("`{}`", resource.name);
        let buffer = || Buffer::new(context, &what, resource.shape.bytes(), lead, MemoryLocation::GpuOnly);
        Ok(match resource.shape {
            Shape::Buffer { .. } => Self::Buffer(buffer()?),
            Shape::Image { width, height, format } => {
                let extent = vk::Extent3D { width, height, depth: 1 };
                Self::Image(Image::new(context, &what, extent, format, buffer()?)?)
            }
            Shape::Sampler { linear, repeat } => Self::Sampler(sampler(context, &what, linear, repeat)?),
        })
    }

    /// The buffer through which its bytes are filled, copied and read.
    pub fn bytes(&self) -> Option<&Buffer> {
        match self {
            Self::Buffer(buffer) => Some(buffer),
            Self::Image(image) => Some(&image.rows),
            Self::Sampler(_) => None,
        }
    }
}

impl Buffer {
    fn new(
        context: &Arc<Context>,
        what: &str,
        bytes: u64,
        lead: u64,
        location: MemoryLocation,
    ) -> Result<Self> {
        use vk::BufferUsageFlags as Usage;
        let usage = Usage::STORAGE_BUFFER | Usage::UNIFORM_BUFFER | Usage::INDIRECT_BUFFER;
        let info = vk::BufferCreateInfo::default()
            .size(bytes)
            .usage(usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        let device = &context.device;
        // SAFETY: the size is not 0, and the memory meets the new buffer's own requirements.
        unsafe {
            let handle = context.own(what, device.create_buffer(&info, None), ash::Device::destroy_buffer)?;
            let needs = device.get_buffer_memory_requirements(handle.raw);
            let lead = lead.next_multiple_of(needs.alignment);
            let memory = Memory::new(context, what, needs.size(lead + needs.size), location, true)?;
            let Memory { allocation, .. } = &memory;
            device
                .bind_buffer_memory(handle.raw, allocation.memory(), allocation.offset() + lead)
                .map_err(failed(what))?;
            Ok(Self { handle, bytes, memory })
        }
    }

    /// A buffer that the host can read and write. It asks for cached system memory both ways,
    /// which leaves the small host-visible heap of a discrete GPU alone.
    pub fn staging(context: &Arc<Context>, bytes: u64) -> Result<Self> {
        Self::new(context, "a staging buffer", bytes, 0, MemoryLocation::GpuToCpu)
    }

    /// The contents of a staging buffer.
    pub fn mapped(&mut self) -> &mut [u8] {
        let mapped = self.memory.allocation.mapped_slice_mut().expect("staging memory is host-visible");
        &mut mapped[..self.bytes as usize]
    }
}

impl Image {
    fn new(
        context: &Arc<Context>,
        what: &str,
        extent: vk::Extent3D,
        format: Format,
        rows: Buffer,
    ) -> Result<Self> {
        use vk::ImageUsageFlags as Usage;
        let format = match format {
            Format::Rgba8Unorm => vk::Format::R8G8B8A8_UNORM,
            Format::Rgba16Float => vk::Format::R16G16B16A16_SFLOAT,
            Format::Rgba32Float => vk::Format::R32G32B32A32_SFLOAT,
            Format::R32Float => vk::Format::R32_SFLOAT,
            Format::R32Uint => vk::Format::R32_UINT,
        };
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(format)
            .extent(extent)
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(Usage::SAMPLED | Usage::STORAGE | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        let device = &context.device;
        // SAFETY: Vulkan requires these usages of these formats, the plan's size was checked
        // against the limits, and the memory meets the new image's own requirements.
        unsafe {
            let handle = context.own(what, device.create_image(&info, None), ash::Device::destroy_image)?;
            let needs = device.get_image_memory_requirements(handle.raw);
            let memory = Memory::new(context, what, needs, MemoryLocation::GpuOnly, false)?;
            let Memory { allocation, .. } = &memory;
            device
                .bind_image_memory(handle.raw, allocation.memory(), allocation.offset())
                .map_err(failed(what))?;
            let info = vk::ImageViewCreateInfo::default()
                .image(handle.raw)
                .view_type(vk::ImageViewType::TYPE_2D)
                .format(format)
                .subresource_range(WHOLE_IMAGE);
            let view =
                context.own(what, device.create_image_view(&info, None), ash::Device::destroy_image_view)?;
            Ok(Self { view, handle, rows, extent, _memory: memory })
        }
    }
}

fn sampler(context: &Arc<Context>, what: &str, linear: bool, repeat: bool) -> Result<Owned<vk::Sampler>> {
    let filter = if linear { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
    let address = if repeat { vk::SamplerAddressMode::REPEAT } else { vk::SamplerAddressMode::CLAMP_TO_EDGE };
    let info = vk::SamplerCreateInfo::default()
        .mag_filter(filter)
        .min_filter(filter)
        .address_mode_u(address)
        .address_mode_v(address)
        .address_mode_w(address);
    // SAFETY: it uses no optional feature, and is new.
    unsafe { context.own(what, context.device.create_sampler(&info, None), ash::Device::destroy_sampler) }
}

impl Memory {
    fn new(
        context: &Arc<Context>,
        name: &str,
        requirements: vk::MemoryRequirements,
        location: MemoryLocation,
        linear: bool,
    ) -> Result<Self> {
        let allocation_scheme = AllocationScheme::GpuAllocatorManaged;
        let request = AllocationCreateDesc { name, requirements, location, linear, allocation_scheme };
        let allocation = context.allocator().allocate(&request).map_err(|error| match error {
            AllocationError::OutOfMemory => Error::OutOfMemory(name.into()),
            _ => Error::Environment(format!("no memory for {name}: {error}")),
        })?;
        Ok(Self { allocation, context: Arc::clone(context) })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.context.abandoned.get().is_none() {
            // It fails only for an allocation of another allocator.
            let _ = self.context.allocator().free(std::mem::take(&mut self.allocation));
        }
    }
}
