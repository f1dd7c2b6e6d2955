//! Buffers, and the memory behind a plan's resources.

use std::sync::Arc;

use ash::vk;
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme};
use gpu_allocator::{AllocationError, MemoryLocation};

use super::context::{Context, Owned};
use super::image::DeviceImage;
use super::multisampled::MultisampledImage;
use super::{failed, sampler};
use crate::plan::{Resource, ResourceShape};
use crate::{Error, Result};

/// A plan's resource on the device.
pub enum DeviceObject {
    Buffer(DeviceBuffer),
    Image(DeviceImage),
    Multisampled(Box<MultisampledImage>),
    Sampler(sampler::DeviceSampler),
}

/// A buffer with its memory, which can be used in any way that a plan may need.
pub struct DeviceBuffer {
    pub handle: Owned<vk::Buffer>,
    pub bytes: u64,
    /// Its device address, if the device has those.
    pub address: Option<u64>,
    memory: DeviceMemory,
}

/// An allocation that is freed when dropped.
pub struct DeviceMemory {
    pub allocation: Allocation,
    context: Arc<Context>,
}

impl DeviceObject {
    /// Creates the object for a resource other than a multisampled image. Its buffer starts at least `padding` bytes into
    /// its allocation.
    pub fn new(context: &Arc<Context>, resource: &Resource, padding: u64) -> Result<Self> {
        let what = format!("`{}`", resource.name);
        let buffer =
            || DeviceBuffer::new(context, &what, resource.shape.bytes(), padding, MemoryLocation::GpuOnly);
        Ok(match resource.shape {
            ResourceShape::Buffer { .. } => Self::Buffer(buffer()?),
            ResourceShape::Image(shape) => {
                Self::Image(DeviceImage::new(context, &what, shape, || buffer().map(Some))?)
            }
            ResourceShape::Sampler(wanted) => {
                Self::Sampler(sampler::DeviceSampler::new(context, &what, wanted)?)
            }
        })
    }

    /// The buffer through which the object is filled, copied and read. A sampler has none.
    pub fn buffer(&self) -> Option<&DeviceBuffer> {
        match self {
            Self::Buffer(buffer) => Some(buffer),
            Self::Image(image) => image.rows.as_ref(),
            Self::Multisampled(image) => image.layers().buffer(),
            Self::Sampler(_) => None,
        }
    }

    /// The object that passes bind and draw into. For a multisampled image, that is the image without its copy.
    pub fn for_passes(&self) -> &Self {
        if let Self::Multisampled(image) = self { image.samples() } else { self }
    }
}

impl DeviceBuffer {
    fn new(
        context: &Arc<Context>,
        what: &str,
        bytes: u64,
        padding: u64,
        location: MemoryLocation,
    ) -> Result<Self> {
        let mut usage = vk::BufferUsageFlags::TRANSFER_SRC
            | vk::BufferUsageFlags::TRANSFER_DST
            | vk::BufferUsageFlags::STORAGE_BUFFER
            | vk::BufferUsageFlags::UNIFORM_BUFFER
            | vk::BufferUsageFlags::INDIRECT_BUFFER
            | vk::BufferUsageFlags::STORAGE_TEXEL_BUFFER
            | vk::BufferUsageFlags::UNIFORM_TEXEL_BUFFER
            | vk::BufferUsageFlags::VERTEX_BUFFER
            | vk::BufferUsageFlags::INDEX_BUFFER;
        if context.addresses.is_some() {
            usage |= vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
        }

        let info = vk::BufferCreateInfo::default().size(bytes).usage(usage);
        let device = &context.device;
        // SAFETY: the size is not 0, and the memory meets the new buffer's own requirements.
        unsafe {
            let handle = context.own(what, device.create_buffer(&info, None), ash::Device::destroy_buffer)?;
            let requirements = device.get_buffer_memory_requirements(handle.raw);
            let padding = padding.next_multiple_of(requirements.alignment);
            let padded = requirements.size(padding + requirements.size);
            let memory = DeviceMemory::new(context, what, padded, location, true)?;
            let DeviceMemory { allocation, .. } = &memory;
            device
                .bind_buffer_memory(handle.raw, allocation.memory(), allocation.offset() + padding)
                .map_err(failed(what))?;
            let query = vk::BufferDeviceAddressInfo::default().buffer(handle.raw);
            let address = context
                .addresses
                .as_ref()
                .map(|device| device.get_buffer_device_address(&query));
            Ok(Self { handle, bytes, address, memory })
        }
    }

    /// Creates a buffer that the host can read and write.
    ///
    /// It asks for cached system memory for uploads too, which leaves the small host-visible heap of a discrete GPU
    /// alone.
    pub fn staging(context: &Arc<Context>, bytes: u64) -> Result<Self> {
        Self::new(context, "a staging buffer", bytes, 0, MemoryLocation::GpuToCpu)
    }

    /// The contents of a staging buffer.
    pub fn mapped(&mut self) -> &mut [u8] {
        let mapped = self
            .memory
            .allocation
            .mapped_slice_mut()
            .expect("staging memory is host-visible");
        &mut mapped[..self.bytes as usize]
    }
}

impl DeviceMemory {
    /// Allocates memory. `linear` is true for a buffer, and false for an image with optimal tiling.
    pub fn new(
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

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        if self.context.abandoned.get().is_none() {
            // It fails only for an allocation of another allocator.
            let _ = self.context.allocator().free(std::mem::take(&mut self.allocation));
        }
    }
}
