//! Images and their views.

use std::sync::Arc;

use ash::vk::{self, FormatFeatureFlags as Feature, ImageUsageFlags as Usage};
use gpu_allocator::MemoryLocation;

use super::context::{Context, Owned};
use super::memory::{DeviceBuffer, DeviceMemory};
use super::{failed, lacking};
use crate::plan::reflection::DescriptorAccess;
use crate::plan::{self, ResourceView, TexelFormat};
use crate::{Error, Result};

/// The layout of every image between runs.
pub const RESTING: vk::ImageLayout = vk::ImageLayout::GENERAL;

pub struct DeviceImage {
    pub handle: Owned<vk::Image>,
    /// Its texels as packed rows. Fills and copies pass through here, so they are bit-exact.
    pub rows: DeviceBuffer,
    pub shape: plan::Image,
    _memory: DeviceMemory,
}

impl DeviceImage {
    /// `rows` makes a buffer as large as it.
    pub fn new(
        context: &Arc<Context>,
        what: &str,
        shape: plan::Image,
        rows: impl FnOnce() -> Result<DeviceBuffer>,
    ) -> Result<Self> {
        let [width, height, depth] = shape.size;
        let cube = if shape.usage.cube { vk::ImageCreateFlags::CUBE_COMPATIBLE } else { Default::default() };
        let info = vk::ImageCreateInfo::default()
            .flags(cube)
            .image_type(vk::ImageType::from_raw(shape.dimensions as i32 - 1))
            .format(number(shape.format))
            .extent(vk::Extent3D { width, height, depth })
            .mip_levels(shape.mips)
            .array_layers(shape.layers)
            .samples(vk::SampleCountFlags::TYPE_1);
        let info = usage(context, &shape).and_then(|usage| fitting(context, &shape, info.usage(usage)));
        let info = info.map_err(|error| error.about(what))?;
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

    /// The aspect that holds its values.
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

    pub fn view(
        &self,
        context: &Arc<Context>,
        view: &ResourceView,
        kind: vk::ImageViewType,
    ) -> Result<Owned<vk::ImageView>> {
        let info = vk::ImageViewCreateInfo::default()
            .image(self.handle.raw)
            .view_type(kind)
            .format(number(self.shape.format))
            .subresource_range(self.range(view));
        // SAFETY: plans keep their views inside their images, and of a kind that suits them.
        unsafe {
            context.own(
                "a view",
                context.device.create_image_view(&info, None),
                ash::Device::destroy_image_view,
            )
        }
    }

    /// The barrier that takes a part of it from one layout to another, without its accesses.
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

    /// The copies between it and its rows.
    pub fn regions(&self) -> Vec<vk::BufferImageCopy> {
        let region = |mip| {
            let [width, height, depth] = self.shape.size_of(mip);
            let level = vk::ImageSubresourceLayers::default().aspect_mask(self.aspect()).mip_level(mip);
            vk::BufferImageCopy::default()
                .buffer_offset(self.shape.texels_before(mip) * self.shape.format.texel_bytes)
                .image_subresource(level.layer_count(self.shape.layers))
                .image_extent(vk::Extent3D { width, height, depth })
        };
        (0..self.shape.mips).map(region).collect()
    }
}

pub fn number(format: TexelFormat) -> vk::Format {
    vk::Format::from_raw(format.number)
}

/// What the device can do with images and buffers of a format.
pub fn support(context: &Context, format: TexelFormat) -> vk::FormatProperties {
    let is_defined = match number(format) {
        vk::Format::A4R4G4B4_UNORM_PACK16 | vk::Format::A4B4G4R4_UNORM_PACK16 => {
            context.features.has("VK_VERSION_1_3")
        }
        vk::Format::A1B5G5R5_UNORM_PACK16_KHR | vk::Format::A8_UNORM_KHR => {
            context.features.has("Maintenance5.maintenance5")
        }
        _ => true,
    };
    if !is_defined {
        return Default::default();
    }
    // SAFETY: a query about the context's own device, and a format that it knows.
    unsafe {
        context
            .instance
            .raw
            .get_physical_device_format_properties(context.physical.handle, number(format))
    }
}

/// The features of its images that only the newer query tells. `None` on a device without that query.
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
            number(format),
            &mut chain,
        );
    };
    Some(wide.optimal_tiling_features)
}

/// Refuses what a shader does with a storage image that it gives no format, unless [`wide_support`] allows it.
/// A device without that query allows it for every format or for none, which the module's capabilities settle.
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

/// Refuses a format of whose images the device cannot do this. `doing` is a verb that takes the format.
pub fn require(context: &Context, format: TexelFormat, feature: Feature, doing: &str) -> Result<()> {
    match support(context, format).optimal_tiling_features.contains(feature) {
        true => Ok(()),
        false => Err(Error::Unsupported(format!("this device cannot {doing} {format}"))),
    }
}

fn usage(context: &Context, &plan::Image { format, usage, .. }: &plan::Image) -> Result<Usage> {
    let copies = Feature::TRANSFER_SRC | Feature::TRANSFER_DST;
    let is_depth = format.is_depth();
    let uses = [
        (true, copies, Usage::TRANSFER_SRC | Usage::TRANSFER_DST, "make images of"),
        (usage.sampled, Feature::SAMPLED_IMAGE, Usage::SAMPLED, "sample"),
        (usage.storage, Feature::STORAGE_IMAGE, Usage::STORAGE, "have storage images of"),
        (usage.attachment && !is_depth, Feature::COLOR_ATTACHMENT, Usage::COLOR_ATTACHMENT, "draw into"),
        (
            usage.attachment && is_depth,
            Feature::DEPTH_STENCIL_ATTACHMENT,
            Usage::DEPTH_STENCIL_ATTACHMENT,
            "draw into",
        ),
    ];
    let mut wanted = uses.into_iter().filter(|(is_wanted, ..)| *is_wanted);
    wanted.try_fold(Usage::empty(), |all, (_, feature, usage, doing)| {
        require(context, format, feature, doing).map(|()| all | usage)
    })
}

/// The description, if the device has such images.
fn fitting<'a>(
    context: &Context,
    shape: &plan::Image,
    info: vk::ImageCreateInfo<'a>,
) -> Result<vk::ImageCreateInfo<'a>> {
    let vk::ImageCreateInfo { format, image_type, tiling, usage, flags, .. } = info;
    let instance = &context.instance.raw;
    let physical = &context.physical;
    // SAFETY: a query about the context's own device.
    let most = unsafe {
        instance.get_physical_device_image_format_properties(
            physical.handle,
            format,
            image_type,
            tiling,
            usage,
            flags,
        )
    };
    let vk::ImageFormatProperties { max_extent: sides, max_mip_levels, max_array_layers, .. } =
        most.unwrap_or_default();
    let sides_fit = shape
        .size
        .into_iter()
        .zip([sides.width, sides.height, sides.depth])
        .all(|(side, most)| side <= most);
    if !sides_fit || shape.mips > max_mip_levels || shape.layers > max_array_layers {
        let plan::Image { format, layers, mips, .. } = shape;
        return Err(lacking(&format!(
            "a {} image of {format} with {layers} layers and {mips} levels",
            shape.sides()
        )));
    }
    let is_colour = !shape.format.is_depth() && !shape.format.has_stencil;
    let starts_on_a_word = |mip| (shape.texels_before(mip) * shape.format.texel_bytes).is_multiple_of(4);
    if !is_colour && physical.info.queue != Some(plan::Queue::Graphics) {
        return Err(Error::Unsupported("only a graphics queue can copy depth".into()));
    } else if !is_colour && !(0..shape.mips).all(starts_on_a_word) {
        return Err(Error::Unsupported(
            "Vulkan copies levels of depth only if each starts on a whole word".into(),
        ));
    }
    Ok(info)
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
