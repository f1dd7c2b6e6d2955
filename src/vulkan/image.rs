//! Images and their views, and checks of what the device can do with a format.

use std::sync::Arc;

use ash::vk::{self, FormatFeatureFlags, ImageUsageFlags};
use gpu_allocator::MemoryLocation;

use super::context::{Context, Owned};
use super::memory::{DeviceBuffer, DeviceMemory};
use super::{failed, lacking};
use crate::plan::reflection::DescriptorAccess;
use crate::plan::{self, ResourceView, Swizzle, TexelFormat};
use crate::{Error, Result};

/// The layout of every image between runs.
pub const RESTING: vk::ImageLayout = vk::ImageLayout::GENERAL;

/// An image with its memory, and a buffer through which its texels are read and written.
pub struct DeviceImage {
    pub handle: Owned<vk::Image>,
    /// The texels as tightly packed rows. Fills and copies pass through this buffer, which makes them bit-exact.
    /// An image with several samples has none, since Vulkan cannot copy it to a buffer.
    pub rows: Option<DeviceBuffer>,
    pub shape: plan::Image,
    _memory: DeviceMemory,
}

/// How a view shows its part of an image.
pub struct ViewSettings {
    pub kind: vk::ImageViewType,
    pub swizzle: Swizzle,
    /// Whether it shows the stencil of an image that also has depth.
    pub shows_stencil: bool,
}

impl ViewSettings {
    /// A view that shows the image's colours or depths as they are.
    pub fn plain(kind: vk::ImageViewType) -> Self {
        Self { kind, swizzle: Swizzle::default(), shows_stencil: false }
    }
}

impl DeviceImage {
    /// Creates an image. `rows` creates a buffer that is as large as the image, and `what` names it in an error.
    pub fn new(
        context: &Arc<Context>,
        what: &str,
        shape: plan::Image,
        rows: impl FnOnce() -> Result<Option<DeviceBuffer>>,
    ) -> Result<Self> {
        let [width, height, depth] = shape.size;
        let cube = if shape.usage.cube {
            vk::ImageCreateFlags::CUBE_COMPATIBLE
        } else {
            vk::ImageCreateFlags::empty()
        };
        let info = vk::ImageCreateInfo::default()
            .flags(cube)
            .image_type(vk::ImageType::from_raw(shape.dimensions as i32 - 1))
            .format(vk_format(shape.format))
            .extent(vk::Extent3D { width, height, depth })
            .mip_levels(shape.mips)
            .array_layers(shape.layers)
            .samples(vk::SampleCountFlags::from_raw(shape.samples));
        let usage = usage_flags(context, &shape).map_err(|error| error.about(what))?;
        let info = info.usage(usage);
        check_shape(context, &shape, &info).map_err(|error| error.about(what))?;
        let device = &context.device;
        // SAFETY: the device has just said that it can make it, and the memory meets the new image's own requirements.
        unsafe {
            let handle = context.own(what, device.create_image(&info, None), ash::Device::destroy_image)?;
            let needs = device.get_image_memory_requirements(handle.raw);
            let memory = DeviceMemory::new(context, what, needs, MemoryLocation::GpuOnly, false)?;
            let DeviceMemory { allocation, .. } = &memory;
            device
                .bind_image_memory(handle.raw, allocation.memory(), allocation.offset())
                .map_err(failed(what))?;
            Ok(Self { handle, rows: rows()?, shape, _memory: memory })
        }
    }

    /// The aspect that holds the image's values.
    fn aspect(&self) -> vk::ImageAspectFlags {
        match self.shape.format.channels[0].letter {
            'd' => vk::ImageAspectFlags::DEPTH,
            's' => vk::ImageAspectFlags::STENCIL,
            _ => vk::ImageAspectFlags::COLOR,
        }
    }

    fn range(&self, view: &ResourceView) -> vk::ImageSubresourceRange {
        vk::ImageSubresourceRange {
            aspect_mask: self.aspect(),
            base_mip_level: view.mips().start,
            level_count: view.mips().len() as u32,
            base_array_layer: view.layers.start,
            layer_count: view.layers.len() as u32,
        }
    }

    /// Creates a Vulkan view of a part of the image.
    pub fn view(
        &self,
        context: &Arc<Context>,
        view: &ResourceView,
        ViewSettings { kind, swizzle, shows_stencil }: ViewSettings,
    ) -> Result<Owned<vk::ImageView>> {
        if !swizzle.is_identity() && !context.features.has_portable("imageViewFormatSwizzle") {
            return Err(lacking("swizzles"));
        }
        let aspect = if shows_stencil { vk::ImageAspectFlags::STENCIL } else { self.aspect() };
        let info = vk::ImageViewCreateInfo::default()
            .image(self.handle.raw)
            .view_type(kind)
            .components(component_mapping(swizzle))
            .format(vk_format(self.shape.format))
            .subresource_range(self.range(view).aspect_mask(aspect));
        // SAFETY: plans keep their views inside their images, and of a kind that suits them.
        unsafe {
            context.own(
                "a view",
                context.device.create_image_view(&info, None),
                ash::Device::destroy_image_view,
            )
        }
    }

    /// A barrier that takes a part of the image from one layout to another. The caller adds the access masks.
    pub fn transition(
        &self,
        view: &ResourceView,
        [old, new]: [vk::ImageLayout; 2],
    ) -> vk::ImageMemoryBarrier<'static> {
        let mut range = self.range(view);
        if self.shape.format.has_stencil {
            range.aspect_mask |= vk::ImageAspectFlags::STENCIL;
        }
        vk::ImageMemoryBarrier::default()
            .old_layout(old)
            .new_layout(new)
            .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .image(self.handle.raw)
            .subresource_range(range)
    }

    /// The regions of a copy between the image and its rows: one for each mip level, and as many for a stencil that is
    /// in use.
    pub fn regions(&self) -> Vec<vk::BufferImageCopy> {
        let shape = &self.shape;
        let region = |aspect, mip, offset| {
            let [width, height, depth] = shape.size_of(mip);
            let level = vk::ImageSubresourceLayers::default().aspect_mask(aspect).mip_level(mip);
            vk::BufferImageCopy::default()
                .buffer_offset(offset)
                .image_subresource(level.layer_count(shape.layers))
                .image_extent(vk::Extent3D { width, height, depth })
        };
        let mut regions = Vec::new();
        for mip in 0..shape.mips {
            regions.push(region(self.aspect(), mip, shape.bytes_before(mip)));
            if shape.usage.stencil {
                regions.push(region(
                    vk::ImageAspectFlags::STENCIL,
                    mip,
                    shape.stencil_start() + shape.texels_before(mip),
                ));
            }
        }
        regions
    }
}

fn component_mapping(swizzle: Swizzle) -> vk::ComponentMapping {
    if swizzle.is_identity() {
        return vk::ComponentMapping::default();
    }
    let [r, g, b, a] = swizzle.letters().map(|letter| match letter {
        'r' => vk::ComponentSwizzle::R,
        'g' => vk::ComponentSwizzle::G,
        'b' => vk::ComponentSwizzle::B,
        'a' => vk::ComponentSwizzle::A,
        '0' => vk::ComponentSwizzle::ZERO,
        _ => vk::ComponentSwizzle::ONE,
    });
    vk::ComponentMapping { r, g, b, a }
}

pub fn vk_format(format: TexelFormat) -> vk::Format {
    vk::Format::from_raw(format.number)
}

/// What the device can do with images and buffers of a format.
pub fn support(context: &Context, format: TexelFormat) -> vk::FormatProperties {
    let is_defined = match vk_format(format) {
        vk::Format::A4R4G4B4_UNORM_PACK16 | vk::Format::A4B4G4R4_UNORM_PACK16 => {
            context.features.has("VK_VERSION_1_3")
        }
        vk::Format::A1B5G5R5_UNORM_PACK16_KHR | vk::Format::A8_UNORM_KHR => {
            context.features.has("Maintenance5.maintenance5")
        }
        _ => true,
    };
    if !is_defined {
        return vk::FormatProperties::default();
    }
    // SAFETY: a query about the context's own device, and a format that it knows.
    unsafe {
        context
            .instance
            .raw
            .get_physical_device_format_properties(context.physical.handle, vk_format(format))
    }
}

/// A format's 64-bit feature flags for images, or `None` on a device that cannot report those.
pub fn wide_support(context: &Context, format: TexelFormat) -> Option<vk::FormatFeatureFlags2> {
    let physical = &context.physical;
    if physical.api < vk::API_VERSION_1_3 && !physical.has(ash::khr::format_feature_flags2::NAME) {
        return None;
    }
    let mut wide = vk::FormatProperties3::default();
    let mut chain = vk::FormatProperties2::default().push_next(&mut wide);
    // SAFETY: the device knows the struct, and it has an image of this format.
    unsafe {
        context.instance.raw.get_physical_device_format_properties2(
            physical.handle,
            vk_format(format),
            &mut chain,
        );
    };
    Some(wide.optimal_tiling_features)
}

/// Refuses a shader's reads or writes of a storage image that it declares with no format, unless `support`, from
/// [`wide_support`], allows them.
///
/// A device that cannot report such support allows them for every format or for none. The check of the module's
/// capabilities covers that.
pub fn check_formatless(
    support: Option<vk::FormatFeatureFlags2>,
    format: TexelFormat,
    uses: &DescriptorAccess,
) -> Result<()> {
    let needs = [
        (uses.reads, vk::FormatFeatureFlags2::STORAGE_READ_WITHOUT_FORMAT, "read"),
        (uses.writes, vk::FormatFeatureFlags2::STORAGE_WRITE_WITHOUT_FORMAT, "write"),
    ];
    for (is_needed, feature, verb) in needs {
        if is_needed && support.is_some_and(|support| !support.contains(feature)) {
            return Err(Error::Unsupported(format!(
                "this device cannot {verb} {format} unless the shader declares that format"
            )));
        }
    }
    Ok(())
}

/// Refuses a format whose images lack a feature. `doing` completes "this device cannot … FORMAT", as "sample" does.
pub fn require(
    context: &Context,
    format: TexelFormat,
    feature: FormatFeatureFlags,
    doing: &str,
) -> Result<()> {
    if !support(context, format).optimal_tiling_features.contains(feature) {
        return Err(Error::Unsupported(format!("this device cannot {doing} {format}")));
    }
    Ok(())
}

/// The usage flags for an image, after checking that its format supports each of them.
fn usage_flags(context: &Context, shape: &plan::Image) -> Result<ImageUsageFlags> {
    let plan::Image { format, usage, .. } = *shape;
    require(
        context,
        format,
        FormatFeatureFlags::TRANSFER_SRC | FormatFeatureFlags::TRANSFER_DST,
        "make images of",
    )?;
    let mut flags = ImageUsageFlags::TRANSFER_SRC | ImageUsageFlags::TRANSFER_DST;
    if usage.sampled {
        require(context, format, FormatFeatureFlags::SAMPLED_IMAGE, "sample")?;
        flags |= ImageUsageFlags::SAMPLED;
    }

    if usage.storage {
        require(context, format, FormatFeatureFlags::STORAGE_IMAGE, "have storage images of")?;
        flags |= ImageUsageFlags::STORAGE;
    }

    if usage.attachment && format.is_depth() {
        require(context, format, FormatFeatureFlags::DEPTH_STENCIL_ATTACHMENT, "draw into")?;
        flags |= ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT;
    } else if usage.attachment {
        require(context, format, FormatFeatureFlags::COLOR_ATTACHMENT, "draw into")?;
        flags |= ImageUsageFlags::COLOR_ATTACHMENT;
    }
    Ok(flags)
}

/// Refuses an image that is too large for the device, or that cannot be copied to and from its rows.
fn check_shape(context: &Context, shape: &plan::Image, info: &vk::ImageCreateInfo) -> Result<()> {
    let vk::ImageCreateInfo { format, image_type, tiling, usage, flags, .. } = *info;
    let instance = &context.instance.raw;
    let physical = &context.physical;
    // SAFETY: a query about the context's own device.
    let limits = unsafe {
        instance.get_physical_device_image_format_properties(
            physical.handle,
            format,
            image_type,
            tiling,
            usage,
            flags,
        )
    };
    let vk::ImageFormatProperties {
        max_extent: sides, max_mip_levels, max_array_layers, sample_counts, ..
    } = limits.unwrap_or_default();
    let sides_fit = shape
        .size
        .into_iter()
        .zip([sides.width, sides.height, sides.depth])
        .all(|(side, limit)| side <= limit);
    if !sides_fit || shape.mips > max_mip_levels || shape.layers > max_array_layers {
        let plan::Image { format, layers, mips, .. } = shape;
        return Err(lacking(&format!(
            "a {} image of {format} with {layers} layers and {mips} levels",
            shape.size_text()
        )));
    }

    if !sample_counts.contains(info.samples) {
        return Err(lacking(&format!("{} samples of {}", shape.samples, shape.format)));
    }

    let is_colour = !shape.format.is_depth() && !shape.format.has_stencil;
    let starts_on_a_word = |mip| {
        shape.bytes_before(mip).is_multiple_of(4)
            && (!shape.usage.stencil || shape.texels_before(mip).is_multiple_of(4))
    };
    if !is_colour && physical.info.queue != Some(plan::Queue::Graphics) {
        return Err(Error::Unsupported("only a graphics queue can copy depth; use --queue graphics".into()));
    } else if !is_colour && !(0..shape.mips).all(starts_on_a_word) {
        return Err(Error::Unsupported(
            "Vulkan copies levels of depth or stencil only if each starts on a whole word".into(),
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_that_cannot_be_read_blind_skips_only_the_shader_that_reads_it() {
        let only_writes = Some(vk::FormatFeatureFlags2::STORAGE_WRITE_WITHOUT_FORMAT);
        let reads = DescriptorAccess { reads: true, ..DescriptorAccess::default() };
        let writes = DescriptorAccess { writes: true, ..DescriptorAccess::default() };
        let refusal = check_formatless(only_writes, TexelFormat::default(), &reads);
        assert!(matches!(refusal, Err(Error::Unsupported(why)) if why.contains("cannot read")));
        assert!(check_formatless(only_writes, TexelFormat::default(), &writes).is_ok());
        assert!(check_formatless(None, TexelFormat::default(), &reads).is_ok());
    }
}
