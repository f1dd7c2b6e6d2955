//! A device that is being captured, and the objects that the program has made on it.

use std::sync::{Arc, Mutex};

use ash::khr::pipeline_executable_properties as statistics;
use ash::vk;

use super::abi::{LayerInstance, SetLoaderData};
use super::chain;
use super::descriptors::Descriptors;
use super::memory::MemoryPool;
use super::objects::Pipelines;
use super::resources::TrackedResources;
use super::traits::DeviceProperties;

pub struct DeviceState {
    pub raw: ash::Device,
    /// As the command knows it.
    pub number: u32,
    pub traits: DeviceProperties,
    pub adopt: SetLoaderData,
    pub statistics: Option<statistics::Device>,
    pub picoseconds_per_tick: f64,
    pub stock: Arc<MemoryPool>,
    pub pipelines: Mutex<Pipelines>,
    /// These two stay empty unless something is to be lifted.
    pub resources: Mutex<TrackedResources>,
    pub descriptors: Mutex<Descriptors>,
    pub instance: Arc<LayerInstance>,
    pub physical: vk::PhysicalDevice,
}

impl DeviceState {
    /// The description of an image that a shader can read, with leave to copy from it, unless its layout is agreed with
    /// someone else.
    pub unsafe fn copyable_image<'a>(&self, info: vk::ImageCreateInfo<'a>) -> vk::ImageCreateInfo<'a> {
        use vk::ImageUsageFlags as Usage;
        let is_own = chain::links(info.p_next)
            .all(|link| (*link).s_type == vk::StructureType::IMAGE_FORMAT_LIST_CREATE_INFO);
        let usage = info.usage | Usage::TRANSFER_SRC;
        let is_allowed = || {
            let vk::ImageCreateInfo { format, image_type, tiling, flags, .. } = info;
            self.instance.raw.get_physical_device_image_format_properties(
                self.physical,
                format,
                image_type,
                tiling,
                usage,
                flags,
            )
        };
        let is_wanted = info.usage.intersects(Usage::SAMPLED | Usage::STORAGE)
            && info.samples == vk::SampleCountFlags::TYPE_1;
        if is_own && is_wanted && is_allowed().is_ok() { info.usage(usage) } else { info }
    }
}
