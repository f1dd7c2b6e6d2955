//! Changes the usage of the program's images, so that the layer can read them.

use ash::vk::{self, ImageUsageFlags};

use super::super::chain;
use super::super::state::DeviceState;
use super::super::support::slice;
use super::resources::reading_usage;

impl DeviceState {
    /// Takes `TRANSIENT_ATTACHMENT` out of a usage, since it allows no reading, unless the device can make use of it.
    ///
    /// Images, views and imageless framebuffers must agree on this, so it depends on nothing but the device.
    pub unsafe fn lasting(&self, usage: ImageUsageFlags) -> ImageUsageFlags {
        if !usage.contains(ImageUsageFlags::TRANSIENT_ATTACHMENT) {
            return usage;
        }
        let memory = self.instance.raw.get_physical_device_memory_properties(self.physical);
        let is_lazy =
            |kind: &vk::MemoryType| kind.property_flags.contains(vk::MemoryPropertyFlags::LAZILY_ALLOCATED);
        if memory.memory_types_as_slice().iter().any(is_lazy) {
            usage
        } else {
            usage & !ImageUsageFlags::TRANSIENT_ATTACHMENT
        }
    }

    /// Adds the [`reading_usage`] to an image that a shader can read or write.
    ///
    /// That is left out if the image stays transient, if the device does not support the new usage, or if the image's
    /// memory layout may have been agreed with someone else, as that of an external image is.
    pub unsafe fn copyable_image<'a>(&self, given: vk::ImageCreateInfo<'a>) -> vk::ImageCreateInfo<'a> {
        let info = given.usage(self.lasting(given.usage));
        let is_private = chain::links(info.p_next)
            .all(|link| (*link).s_type == vk::StructureType::IMAGE_FORMAT_LIST_CREATE_INFO);
        let for_shaders = ImageUsageFlags::SAMPLED
            | ImageUsageFlags::STORAGE
            | ImageUsageFlags::COLOR_ATTACHMENT
            | ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT;
        let is_transient = info.usage.contains(ImageUsageFlags::TRANSIENT_ATTACHMENT);
        if !is_private || is_transient || !info.usage.intersects(for_shaders) {
            return info;
        }

        let usage = info.usage | reading_usage(info.samples);
        let support = self.instance.raw.get_physical_device_image_format_properties(
            self.physical,
            info.format,
            info.image_type,
            info.tiling,
            usage,
            info.flags,
        );
        if support.is_ok_and(|support| support.sample_counts.contains(info.samples)) {
            info.usage(usage)
        } else {
            info
        }
    }

    /// Adds `TRANSFER_SRC` to the usage of a swapchain's images, if its surface allows that.
    pub unsafe fn copyable_swapchain<'a>(
        &self,
        info: vk::SwapchainCreateInfoKHR<'a>,
    ) -> vk::SwapchainCreateInfoKHR<'a> {
        let instance = &self.instance;
        let functions = ash::khr::surface::InstanceFn::load(|name| {
            std::mem::transmute((instance.next)(instance.raw.handle(), name.as_ptr()))
        });
        let mut allowed = vk::SurfaceCapabilitiesKHR::default();
        _ = (functions.get_physical_device_surface_capabilities_khr)(
            self.physical,
            info.surface,
            &raw mut allowed,
        );
        info.image_usage(info.image_usage | (allowed.supported_usage_flags & ImageUsageFlags::TRANSFER_SRC))
    }

    /// Calls `create` with a framebuffer's create info, in which any images that it describes have a [`Self::lasting`]
    /// usage.
    pub unsafe fn create_framebuffer(
        &self,
        mut info: vk::FramebufferCreateInfo,
        create: impl FnOnce(&vk::FramebufferCreateInfo) -> vk::Result,
    ) -> vk::Result {
        let mut images = Vec::new();
        let mut copies = chain::ChainCopy::default();
        copies.edit(&mut info.p_next, |imageless: &mut vk::FramebufferAttachmentsCreateInfo| {
            let given = slice(imageless.p_attachment_image_infos, imageless.attachment_image_info_count);
            images = given.iter().map(|image| image.usage(self.lasting(image.usage))).collect();
            imageless.p_attachment_image_infos = images.as_ptr();
        });
        create(&info)
    }
}
