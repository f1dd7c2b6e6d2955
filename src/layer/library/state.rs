//! A device that is being captured, and the objects that the program has made on it.

use std::sync::{Arc, Mutex};

use ash::khr::pipeline_executable_properties as statistics;
use ash::vk;

use super::abi::{LayerInstance, SetLoaderData};
use super::chain;
use super::lifting::descriptors::Descriptors;
use super::lifting::graphics::GraphicsObjects;
use super::lifting::open_pass::RenderingFunctions;
use super::lifting::resources::TrackedResources;
use super::memory::MemoryPool;
use super::objects::Pipelines;
use super::properties::DeviceProperties;

/// All that the layer knows about a captured device, apart from its command buffers.
pub struct DeviceState {
    pub raw: ash::Device,
    /// The number that the command gave the device.
    pub number: u32,
    pub properties: DeviceProperties,
    pub set_loader_data: SetLoaderData,
    /// The functions that read a pipeline's statistics, if the device has them enabled.
    pub statistics: Option<statistics::Device>,
    pub picoseconds_per_tick: f64,
    /// Whether each timestamp needs a barrier after it. `Device::defers_timestamps` gives the reason.
    pub defers_timestamps: bool,
    pub memory_pool: Arc<MemoryPool>,
    pub pipelines: Mutex<Pipelines>,
    /// Empty unless something is to be lifted.
    pub resources: Mutex<TrackedResources>,
    /// Empty unless something is to be lifted.
    pub descriptors: Mutex<Descriptors>,
    /// Empty unless something is to be lifted.
    pub graphics: Mutex<GraphicsObjects>,
    pub rendering: Option<RenderingFunctions>,
    pub instance: Arc<LayerInstance>,
    pub physical: vk::PhysicalDevice,
}

impl DeviceState {
    /// Adds `TRANSFER_SRC` to the usage of an image that a shader can read or write, so that the layer can copy from it.
    ///
    /// `info` is returned unchanged if the image is multisampled or transient, if the device does not support the new usage, or
    /// if the image's memory layout may have been agreed with someone else, as that of an external image is.
    pub unsafe fn copyable_image<'a>(&self, info: vk::ImageCreateInfo<'a>) -> vk::ImageCreateInfo<'a> {
        let is_private = chain::links(info.p_next)
            .all(|link| (*link).s_type == vk::StructureType::IMAGE_FORMAT_LIST_CREATE_INFO);
        let for_shaders = vk::ImageUsageFlags::SAMPLED
            | vk::ImageUsageFlags::STORAGE
            | vk::ImageUsageFlags::COLOR_ATTACHMENT
            | vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT;
        let is_transient = info.usage.contains(vk::ImageUsageFlags::TRANSIENT_ATTACHMENT);
        if !is_private
            || is_transient
            || !info.usage.intersects(for_shaders)
            || info.samples != vk::SampleCountFlags::TYPE_1
        {
            return info;
        }

        let usage = info.usage | vk::ImageUsageFlags::TRANSFER_SRC;
        let support = self.instance.raw.get_physical_device_image_format_properties(
            self.physical,
            info.format,
            info.image_type,
            info.tiling,
            usage,
            info.flags,
        );
        if support.is_ok() { info.usage(usage) } else { info }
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
        info.image_usage(
            info.image_usage | (allowed.supported_usage_flags & vk::ImageUsageFlags::TRANSFER_SRC),
        )
    }
}
