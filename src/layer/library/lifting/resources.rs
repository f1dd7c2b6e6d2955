//! Follows the buffers, images and samplers of a device, as far as lifting needs them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ash::vk::{self, Handle};

use super::super::chain::{self, ChainCopy};
use super::graphics::PassTarget;
use super::keep_alive::{HeldHandle, HeldObjects, KeepAlive};
use crate::layer::lifting::{BufferSpan, ImageViewDescription, SamplerDescription};
use crate::layer::refusal::{LayerRefusal, LiftObstacle};

/// The resources that the program has created on one device. A view or a sampler that cannot be lifted has the
/// reason in place of its description.
#[derive(Default)]
pub struct TrackedResources {
    buffers: HashMap<vk::Buffer, TrackedBuffer>,
    /// The buffers that are bound to each allocation, by its raw handle.
    bound: HashMap<u64, HashSet<vk::Buffer>>,
    held: HeldObjects,
    pub texel_views: HashMap<vk::BufferView, TexelView>,
    pub images: HashMap<vk::Image, TrackedImage>,
    swapchains: HashMap<vk::SwapchainKHR, TrackedSwapchain>,
    pub views: HashMap<vk::ImageView, Result<ImageViewDescription, LiftObstacle>>,
    pub samplers: HashMap<vk::Sampler, Result<SamplerDescription, LiftObstacle>>,
}

/// A `VkBufferView`.
pub struct TexelView {
    pub buffer: vk::Buffer,
    pub offset: u64,
    pub range: u64,
    pub format: vk::Format,
}

pub struct TrackedBuffer {
    whole: BufferSpan,
    can_be_copied: bool,
    /// Whether keeping the buffer and its allocation alive keeps its bytes. That is not so for a sparse buffer, or
    /// for memory that was imported from the host.
    can_be_held: bool,
    /// Its device address, once the program has asked for that.
    address: Option<u64>,
}

#[derive(Clone)]
pub struct TrackedImage {
    /// The create info that the driver was given. Its pointers are stale.
    info: vk::ImageCreateInfo<'static>,
    /// The usage that the program asked for, before the layer added to it.
    usage: vk::ImageUsageFlags,
}

struct TrackedSwapchain {
    /// What each of its images is like.
    each: TrackedImage,
    images: HashSet<vk::Image>,
}

// SAFETY: nothing follows the pointers in `info`.
unsafe impl Send for TrackedImage {}

/// The struct that gives a buffer's usage in 64 bits, and overrides the `usage` field.
type WideUsage = vk::BufferUsageFlags2CreateInfoKHR<'static>;

/// Adds `TRANSFER_SRC` to a buffer's usage, so that the layer can copy from it. The result may point into `copies`.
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

/// The usage with which the layer reads an image that has this many samples.
pub fn reading_usage(samples: vk::SampleCountFlags) -> vk::ImageUsageFlags {
    if samples == vk::SampleCountFlags::TYPE_1 {
        vk::ImageUsageFlags::TRANSFER_SRC
    } else {
        vk::ImageUsageFlags::SAMPLED
    }
}

impl TrackedResources {
    pub unsafe fn add_buffer(&mut self, handle: vk::Buffer, info: &vk::BufferCreateInfo) {
        let usage = chain::find::<WideUsage>(info.p_next)
            .map_or(info.usage.as_raw().into(), |wide| wide.usage.as_raw());
        let can_be_copied = usage & vk::BufferUsageFlags2KHR::TRANSFER_SRC.as_raw() != 0;

        // A sparse buffer is never bound to an allocation. Until a buffer is bound, its inverted handle stands in.
        let whole = BufferSpan {
            buffer: handle.as_raw(),
            offset: 0,
            bytes: info.size,
            memory: !handle.as_raw(),
            memory_offset: 0,
        };
        let host_types = vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT
            | vk::ExternalMemoryHandleTypeFlags::HOST_MAPPED_FOREIGN_MEMORY_EXT;
        let external = chain::find::<vk::ExternalMemoryBufferCreateInfo>(info.p_next);
        let is_host_memory = external.is_some_and(|external| external.handle_types.intersects(host_types));
        let can_be_held = !is_host_memory && !info.flags.contains(vk::BufferCreateFlags::SPARSE_BINDING);
        self.buffers
            .insert(handle, TrackedBuffer { whole, can_be_copied, can_be_held, address: None });
    }

    /// Forgets a buffer that the program is destroying. Returns its [`KeepAlive`] if a copy may still read it.
    pub fn remove_buffer(&mut self, handle: vk::Buffer) -> Option<Arc<KeepAlive>> {
        let buffer = self.buffers.remove(&handle)?;
        if let Some(neighbours) = self.bound.get_mut(&buffer.whole.memory) {
            neighbours.remove(&handle);
        }
        self.held.remove(HeldHandle::Buffer(handle.as_raw()))
    }

    /// Forgets an allocation that the program is freeing. Returns its [`KeepAlive`] if a copy may still read it.
    ///
    /// The allocation's buffers may outlive it, but cannot be copied any more.
    pub fn remove_memory(&mut self, memory: vk::DeviceMemory) -> Option<Arc<KeepAlive>> {
        for handle in self.bound.remove(&memory.as_raw())? {
            self.buffers.entry(handle).and_modify(|buffer| buffer.can_be_copied = false);
        }
        self.held.remove(HeldHandle::Memory(memory.as_raw()))
    }

    /// Keeps a span's buffer and allocation alive for as long as the results live.
    pub fn hold(&mut self, span: &BufferSpan) -> Result<[Arc<KeepAlive>; 2], LayerRefusal> {
        let buffer = self.buffers.get(&vk::Buffer::from_raw(span.buffer));
        if !buffer.is_some_and(|buffer| buffer.can_be_copied && buffer.can_be_held) {
            return Err(LayerRefusal::MemoryCannotBeKept);
        }
        let buffer = self.held.hold(HeldHandle::Buffer(span.buffer));
        let memory = self.held.hold(HeldHandle::Memory(span.memory));
        Ok([buffer, memory])
    }

    pub fn bind_memory(&mut self, buffer: vk::Buffer, memory: vk::DeviceMemory, offset: u64) {
        if let Some(TrackedBuffer { whole, .. }) = self.buffers.get_mut(&buffer) {
            whole.memory = memory.as_raw();
            whole.memory_offset = offset;
            self.bound.entry(memory.as_raw()).or_default().insert(buffer);
        }
    }

    pub fn set_address(&mut self, buffer: vk::Buffer, address: u64) {
        self.buffers.entry(buffer).and_modify(|buffer| buffer.address = Some(address));
    }

    /// Every buffer that can be copied and whose device address is known, with that address.
    pub fn addressed(&self) -> Vec<(u64, BufferSpan)> {
        let copyable = self.buffers.values().filter(|buffer| buffer.can_be_copied);
        copyable.filter_map(|buffer| Some((buffer.address?, buffer.whole))).collect()
    }

    /// Describes a range of a buffer. The range is cut off at the buffer's end, so it may be `VK_WHOLE_SIZE`.
    pub fn span(&self, buffer: vk::Buffer, offset: u64, range: u64) -> Result<BufferSpan, LiftObstacle> {
        let TrackedBuffer { whole, can_be_copied, .. } =
            self.buffers.get(&buffer).ok_or(LiftObstacle::UnknownHandle)?;
        let bytes = range.min(whole.bytes.saturating_sub(offset));
        if !can_be_copied || bytes == 0 {
            return Err(LiftObstacle::UncopyableBuffer);
        }
        Ok(BufferSpan { offset, bytes, memory_offset: whole.memory_offset + offset, ..*whole })
    }

    /// Describes the `range` bytes at a device address.
    pub fn span_at(&self, address: u64, range: u64) -> Result<BufferSpan, LiftObstacle> {
        for (start, whole) in self.addressed() {
            if let Some(offset) = address.checked_sub(start)
                && offset + range <= whole.bytes
            {
                return self.span(vk::Buffer::from_raw(whole.buffer), offset, range);
            }
        }
        Err(LiftObstacle::UnknownHandle)
    }

    /// The range and the `VkFormat` of a buffer view.
    pub fn texels(&self, view: vk::BufferView) -> Result<(BufferSpan, i32), LiftObstacle> {
        let &TexelView { buffer, offset, range, format } =
            self.texel_views.get(&view).ok_or(LiftObstacle::UnknownHandle)?;
        Ok((self.span(buffer, offset, range)?, format.as_raw()))
    }

    /// Notes a new image. `info` is what the driver was given, and `usage` is what the program asked for.
    pub unsafe fn add_image(
        &mut self,
        handle: vk::Image,
        info: &vk::ImageCreateInfo,
        usage: vk::ImageUsageFlags,
    ) {
        self.images
            .insert(handle, TrackedImage { info: *std::ptr::from_ref(info).cast(), usage });
    }

    /// Notes a new swapchain. `info` is what the driver was given, and `usage` is what the program asked for.
    pub fn add_swapchain(
        &mut self,
        handle: vk::SwapchainKHR,
        info: &vk::SwapchainCreateInfoKHR,
        usage: vk::ImageUsageFlags,
    ) {
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(info.image_format)
            .extent(info.image_extent.into())
            .mip_levels(1)
            .array_layers(info.image_array_layers)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(info.image_usage)
            .sharing_mode(info.image_sharing_mode);
        self.swapchains
            .insert(handle, TrackedSwapchain { each: TrackedImage { info, usage }, images: HashSet::new() });
    }

    pub fn add_swapchain_images(&mut self, handle: vk::SwapchainKHR, images: &[vk::Image]) {
        let Some(swapchain) = self.swapchains.get_mut(&handle) else { return };
        for &image in images {
            swapchain.images.insert(image);
            self.images.insert(image, swapchain.each.clone());
        }
    }

    pub fn remove_swapchain(&mut self, handle: vk::SwapchainKHR) {
        let Some(swapchain) = self.swapchains.remove(&handle) else { return };
        for image in swapchain.images {
            self.images.remove(&image);
        }
    }

    /// The usage that the program gave an image, if the layer has added to it.
    pub fn original_usage(&self, image: vk::Image) -> Option<vk::ImageUsageFlags> {
        self.images
            .get(&image)
            .filter(|image| image.usage != image.info.usage)
            .map(|image| image.usage)
    }

    pub unsafe fn add_view(&mut self, handle: vk::ImageView, info: &vk::ImageViewCreateInfo) {
        let description = match self.images.get(&info.image) {
            Some(image) => describe_view(&image.info, info),
            None => Err(LiftObstacle::UnknownHandle),
        };
        self.views.insert(handle, description);
    }

    /// Describes an image view that is bound in this layout.
    pub fn view(
        &self,
        handle: vk::ImageView,
        layout: vk::ImageLayout,
    ) -> Result<ImageViewDescription, LiftObstacle> {
        let view = self.views.get(&handle).ok_or(LiftObstacle::UnknownHandle)?.clone()?;
        let aspects = vk::ImageAspectFlags::from_raw(view.aspects);
        if ![vk::ImageAspectFlags::COLOR, vk::ImageAspectFlags::DEPTH].contains(&aspects) {
            return Err(LiftObstacle::StencilOrPlane);
        } else if view.samples > 1 && view.layers.len() > 1 {
            return Err(LiftObstacle::MultisampledArray);
        }
        Ok(ImageViewDescription { layout: layout.as_raw(), ..view })
    }

    /// Describes this aspect of the one level and layer that a render pass draws into.
    pub fn attachment(
        &self,
        target: PassTarget,
        aspect: vk::ImageAspectFlags,
    ) -> Result<ImageViewDescription, LiftObstacle> {
        let view = self.views.get(&target.view).ok_or(LiftObstacle::UnknownHandle)?.clone()?;
        Ok(ImageViewDescription {
            layout: target.layout.as_raw(),
            aspects: aspect.as_raw(),
            layers: view.layers.start..view.layers.start + 1,
            ..view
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
            Err(LiftObstacle::YcbcrSampler)
        } else {
            Ok(sampler)
        };
        self.samplers.insert(handle, sampler);
    }

    pub fn sampler(&self, handle: vk::Sampler) -> Result<SamplerDescription, LiftObstacle> {
        self.samplers.get(&handle).ok_or(LiftObstacle::UnknownHandle)?.clone()
    }
}

/// Refuses a view whose chain may change which texels it shows, or how.
unsafe fn check_extensions(info: &vk::ImageViewCreateInfo) -> Result<(), LiftObstacle> {
    for link in chain::links(info.p_next) {
        match (*link).s_type {
            vk::StructureType::IMAGE_VIEW_USAGE_CREATE_INFO => {}
            vk::StructureType::IMAGE_VIEW_SLICED_CREATE_INFO_EXT => {
                return Err(LiftObstacle::SlicedView);
            }
            _ => return Err(LiftObstacle::ExtendedView),
        }
    }
    Ok(())
}

/// Describes a view of an image, or says why a bench file cannot declare it. The layout is filled in when it is
/// bound.
unsafe fn describe_view(
    image: &vk::ImageCreateInfo,
    info: &vk::ImageViewCreateInfo,
) -> Result<ImageViewDescription, LiftObstacle> {
    check_extensions(info)?;
    let range = info.subresource_range;
    let is_slice = image.image_type == vk::ImageType::TYPE_3D && info.view_type != vk::ImageViewType::TYPE_3D;
    if !image.usage.contains(reading_usage(image.samples)) {
        return Err(LiftObstacle::UncopyableImage);
    } else if is_slice || image.flags.contains(vk::ImageCreateFlags::BLOCK_TEXEL_VIEW_COMPATIBLE) {
        return Err(LiftObstacle::SliceOrBlockView);
    }

    let vk::ComponentMapping { r, g, b, a } = info.components;
    // A count may be `u32::MAX`, which stands for all the remaining levels or layers.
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
        samples: image.samples.as_raw(),
        swizzle: [r, g, b, a].map(vk::ComponentSwizzle::as_raw),
    })
}
