//! Buffers, images and samplers, as far as lifting needs them. Each is made so that it can be copied from.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ash::vk::{self, Handle};

use super::chain::{self, ChainCopy};
use super::holds::{HeldHandle, HeldObjects, KeepAlive};
use crate::layer::protocol::{BufferSpan, ImageViewDescription, SamplerDescription};

/// Why something cannot be lifted, as it would follow the name of a binding.
pub type LiftObstacle = &'static str;

const UNKNOWN: LiftObstacle =
    "is null, or something that the program did not create itself, such as a swapchain's image";

#[derive(Default)]
pub struct TrackedResources {
    buffers: HashMap<vk::Buffer, TrackedBuffer>,
    /// The buffers that are bound to each allocation.
    bound: HashMap<u64, HashSet<vk::Buffer>>,
    held: HeldObjects,
    /// Each one's buffer, offset, range and format.
    pub texels: HashMap<vk::BufferView, (vk::Buffer, u64, u64, vk::Format)>,
    pub images: HashMap<vk::Image, TrackedImage>,
    pub views: HashMap<vk::ImageView, Result<ImageViewDescription, LiftObstacle>>,
    pub samplers: HashMap<vk::Sampler, Result<SamplerDescription, LiftObstacle>>,
}

pub struct TrackedBuffer {
    whole: BufferSpan,
    can_be_copied: bool,
    /// Whether its bytes last for as long as it and its allocation do.
    can_be_held: bool,
    address: Option<u64>,
}

pub struct TrackedImage {
    /// As it was created. Its pointers are stale.
    info: vk::ImageCreateInfo<'static>,
    /// As the program asked for it.
    usage: vk::ImageUsageFlags,
}

// SAFETY: nothing follows those pointers.
unsafe impl Send for TrackedImage {}

type WideUsage = vk::BufferUsageFlags2CreateInfoKHR<'static>;

/// Its description, with leave to copy from it. The result points into `copies`.
pub unsafe fn copyable_buffer<'a>(
    mut info: vk::BufferCreateInfo<'a>,
    copies: &mut ChainCopy,
) -> vk::BufferCreateInfo<'a> {
    if chain::find::<WideUsage>(info.p_next).is_none() {
        info.usage |= vk::BufferUsageFlags::TRANSFER_SRC;
    } else {
        copies.edit(&mut info.p_next, |wide: &mut WideUsage| {
            wide.usage |= vk::BufferUsageFlags2KHR::TRANSFER_SRC;
        });
    }
    info
}

impl TrackedResources {
    pub unsafe fn add_buffer(&mut self, handle: vk::Buffer, info: &vk::BufferCreateInfo) {
        let usage = chain::find::<WideUsage>(info.p_next)
            .map_or(info.usage.as_raw().into(), |wide| wide.usage.as_raw());
        let can_be_copied = usage & vk::BufferUsageFlags2KHR::TRANSFER_SRC.as_raw() != 0;
        // A sparse buffer is never bound, and so stands for its own memory.
        let whole = BufferSpan {
            buffer: handle.as_raw(),
            offset: 0,
            bytes: info.size,
            memory: !handle.as_raw(),
            memory_offset: 0,
        };
        use vk::ExternalMemoryHandleTypeFlags as Origin;
        let is_the_hosts =
            chain::find::<vk::ExternalMemoryBufferCreateInfo>(info.p_next).is_some_and(|external| {
                external
                    .handle_types
                    .intersects(Origin::HOST_ALLOCATION_EXT | Origin::HOST_MAPPED_FOREIGN_MEMORY_EXT)
            });
        let can_be_held = !is_the_hosts && !info.flags.contains(vk::BufferCreateFlags::SPARSE_BINDING);
        self.buffers
            .insert(handle, TrackedBuffer { whole, can_be_copied, can_be_held, address: None });
    }

    /// Returns its hold, if a copy may still read it.
    pub fn remove_buffer(&mut self, handle: vk::Buffer) -> Option<Arc<KeepAlive>> {
        let buffer = self.buffers.remove(&handle)?;
        if let Some(neighbours) = self.bound.get_mut(&buffer.whole.memory) {
            neighbours.remove(&handle);
        }
        self.held.remove(HeldHandle::Buffer(handle.as_raw()))
    }

    /// The same for an allocation, whose buffers may outlive it.
    pub fn remove_memory(&mut self, memory: vk::DeviceMemory) -> Option<Arc<KeepAlive>> {
        for handle in self.bound.remove(&memory.as_raw())? {
            self.buffers.entry(handle).and_modify(|buffer| buffer.can_be_copied = false);
        }
        self.held.remove(HeldHandle::Memory(memory.as_raw()))
    }

    pub fn hold(&mut self, span: &BufferSpan) -> Result<[Arc<KeepAlive>; 2], LiftObstacle> {
        let buffer = self.buffers.get(&vk::Buffer::from_raw(span.buffer));
        if !buffer.is_some_and(|buffer| buffer.can_be_copied && buffer.can_be_held) {
            return Err(
                "the program may take away the memory of a buffer that its shader does not have to use",
            );
        }
        Ok([HeldHandle::Buffer(span.buffer), HeldHandle::Memory(span.memory)]
            .map(|object| self.held.hold(object)))
    }

    pub fn bind_memory(&mut self, buffer: vk::Buffer, memory: vk::DeviceMemory, offset: u64) {
        if let Some(TrackedBuffer { whole, .. }) = self.buffers.get_mut(&buffer) {
            (whole.memory, whole.memory_offset) = (memory.as_raw(), offset);
            self.bound.entry(memory.as_raw()).or_default().insert(buffer);
        }
    }

    pub fn set_address(&mut self, buffer: vk::Buffer, address: u64) {
        self.buffers.entry(buffer).and_modify(|buffer| buffer.address = Some(address));
    }

    pub fn addressed(&self) -> Vec<(u64, BufferSpan)> {
        let copyable = self.buffers.values().filter(|buffer| buffer.can_be_copied);
        copyable.filter_map(|buffer| Some((buffer.address?, buffer.whole))).collect()
    }

    pub fn span(&self, buffer: vk::Buffer, offset: u64, range: u64) -> Result<BufferSpan, LiftObstacle> {
        let TrackedBuffer { whole, can_be_copied, .. } = self.buffers.get(&buffer).ok_or(UNKNOWN)?;
        let bytes = range.min(whole.bytes.saturating_sub(offset));
        let span = BufferSpan { offset, bytes, memory_offset: whole.memory_offset + offset, ..*whole };
        (*can_be_copied && bytes > 0)
            .then_some(span)
            .ok_or("is a buffer that cannot be copied from")
    }

    pub fn span_at(&self, address: u64, range: u64) -> Result<BufferSpan, LiftObstacle> {
        let within = |(start, whole): (u64, BufferSpan)| {
            let offset = address.checked_sub(start).filter(|offset| offset + range <= whole.bytes)?;
            Some((vk::Buffer::from_raw(whole.buffer), offset))
        };
        let (buffer, offset) = self.addressed().into_iter().find_map(within).ok_or(UNKNOWN)?;
        self.span(buffer, offset, range)
    }

    pub fn texels(&self, view: vk::BufferView) -> Result<(BufferSpan, i32), LiftObstacle> {
        let &(buffer, offset, range, format) = self.texels.get(&view).ok_or(UNKNOWN)?;
        Ok((self.span(buffer, offset, range)?, format.as_raw()))
    }

    pub unsafe fn add_image(
        &mut self,
        handle: vk::Image,
        info: &vk::ImageCreateInfo,
        usage: vk::ImageUsageFlags,
    ) {
        self.images
            .insert(handle, TrackedImage { info: *std::ptr::from_ref(info).cast(), usage });
    }

    /// The usage that the program gave an image, if the layer has added to it.
    pub fn own_usage(&self, image: vk::Image) -> Option<vk::ImageUsageFlags> {
        self.images
            .get(&image)
            .filter(|image| image.usage != image.info.usage)
            .map(|image| image.usage)
    }

    pub unsafe fn add_view(&mut self, handle: vk::ImageView, info: &vk::ImageViewCreateInfo) {
        self.views.insert(
            handle,
            self.images
                .get(&info.image)
                .ok_or(UNKNOWN)
                .and_then(|image| view(&image.info, info)),
        );
    }

    pub fn view(
        &self,
        handle: vk::ImageView,
        layout: vk::ImageLayout,
    ) -> Result<ImageViewDescription, LiftObstacle> {
        Ok(ImageViewDescription {
            layout: layout.as_raw(),
            ..self.views.get(&handle).ok_or(UNKNOWN)?.clone()?
        })
    }

    pub unsafe fn add_sampler(&mut self, handle: vk::Sampler, info: &vk::SamplerCreateInfo) {
        let reduction = chain::find::<vk::SamplerReductionModeCreateInfo>(info.p_next);
        let sampler = SamplerDescription {
            filters: [info.mag_filter, info.min_filter].map(vk::Filter::as_raw),
            mip_filter: info.mipmap_mode.as_raw(),
            address: [info.address_mode_u, info.address_mode_v, info.address_mode_w]
                .map(vk::SamplerAddressMode::as_raw),
            border: info.border_color.as_raw(),
            compare: (info.compare_enable == vk::TRUE).then_some(info.compare_op.as_raw()),
            anisotropy: if info.anisotropy_enable == vk::TRUE { info.max_anisotropy } else { 1.0 },
            reduction: reduction.map_or(0, |reduction| reduction.reduction_mode.as_raw()),
            // JSON has no infinity.
            levels: [info.mip_lod_bias, info.min_lod, info.max_lod.min(vk::LOD_CLAMP_NONE)],
            counts_texels: info.unnormalized_coordinates == vk::TRUE,
        };
        let sampler = if chain::find::<vk::SamplerYcbcrConversionInfo>(info.p_next).is_some() {
            Err("is a sampler that converts YCbCr, which a bench file cannot declare")
        } else {
            Ok(sampler)
        };
        self.samplers.insert(handle, sampler);
    }

    pub fn sampler(&self, handle: vk::Sampler) -> Result<SamplerDescription, LiftObstacle> {
        self.samplers.get(&handle).ok_or(UNKNOWN)?.clone()
    }
}

/// Refuses a view whose chain may change which texels it shows, or how.
unsafe fn check_extensions(info: &vk::ImageViewCreateInfo) -> Result<(), LiftObstacle> {
    for link in chain::links(info.p_next) {
        match (*link).s_type {
            vk::StructureType::IMAGE_VIEW_USAGE_CREATE_INFO => {}
            vk::StructureType::IMAGE_VIEW_SLICED_CREATE_INFO_EXT => {
                return Err("is a sliced view of a 3D image, which a bench file cannot declare");
            }
            _ => return Err("is a view with a struct in its pNext that a bench file cannot declare"),
        }
    }
    Ok(())
}

unsafe fn view(
    image: &vk::ImageCreateInfo,
    info: &vk::ImageViewCreateInfo,
) -> Result<ImageViewDescription, LiftObstacle> {
    check_extensions(info)?;
    use vk::{ComponentSwizzle as Swizzle, ImageAspectFlags as Aspect};
    let range = info.subresource_range;
    let vk::ComponentMapping { r, g, b, a } = info.components;
    let mut channels = [r, g, b, a].into_iter().zip([Swizzle::R, Swizzle::G, Swizzle::B, Swizzle::A]);
    if image.samples != vk::SampleCountFlags::TYPE_1 {
        return Err("is multisampled, which no image of a bench file is");
    } else if !image.usage.contains(vk::ImageUsageFlags::TRANSFER_SRC) {
        return Err("is an image that is shared with another program, or otherwise cannot be copied from");
    } else if !channels.all(|(given, own)| given == own || given == Swizzle::IDENTITY) {
        return Err("swizzles its channels, which a bench file cannot declare");
    } else if ![Aspect::COLOR, Aspect::DEPTH].contains(&range.aspect_mask) {
        return Err("is a stencil or a plane, which a bench file cannot declare");
    } else if image.image_type == vk::ImageType::TYPE_3D && info.view_type != vk::ImageViewType::TYPE_3D
        || image.flags.contains(vk::ImageCreateFlags::BLOCK_TEXEL_VIEW_COMPATIBLE)
    {
        return Err(
            "is a slice of a 3D image or the blocks of a compressed one, which a bench file cannot declare",
        );
    }
    // The greatest count stands for all that remain.
    let part = |first: u32, count: u32, all: u32| first..first.saturating_add(count).min(all);
    Ok(ImageViewDescription {
        image: info.image.as_raw(),
        format: info.format.as_raw(),
        layout: 0,
        aspects: range.aspect_mask.as_raw(),
        dimensions: image.image_type.as_raw() as usize + 1,
        size: [image.extent.width, image.extent.height, image.extent.depth],
        mips: part(range.base_mip_level, range.level_count, image.mip_levels),
        layers: part(range.base_array_layer, range.layer_count, image.array_layers),
        is_concurrent: image.sharing_mode == vk::SharingMode::CONCURRENT,
    })
}
