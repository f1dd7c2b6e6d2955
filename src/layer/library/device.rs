//! What the layer keeps of each device, whether or not it is being captured.

use std::collections::HashMap;
use std::ffi::CStr;
use std::mem::transmute;
use std::sync::Arc;

use ash::khr::pipeline_executable_properties as statistics;
use ash::vk;

use super::abi::{LayerInstance, SetLoaderData, VoidFunction};
use super::link;
use super::memory::MemoryPool;
use super::tracker::CommandTracker;
use super::traits::{DeviceProperties, QueueFamily};
use super::watch::DeviceState;
use crate::layer::protocol::LayerRequest;
use crate::vulkan::queries::PhysicalDevice;

pub struct LayerDevice {
    pub raw: ash::Device,
    pub next_function: vk::PFN_vkGetDeviceProcAddr,
    /// The next layer's function for each hook.
    pub next: HashMap<&'static str, VoidFunction>,
    /// `None` if its calls are only passed on.
    pub tracker: Option<CommandTracker>,
    instance: Arc<LayerInstance>,
}

impl LayerDevice {
    pub unsafe fn new(
        instance: Arc<LayerInstance>,
        handle: vk::Device,
        next_function: vk::PFN_vkGetDeviceProcAddr,
        hooked: impl Iterator<Item = &'static CStr>,
    ) -> Self {
        let raw = ash::Device::load_with(|name| transmute(next_function(handle, name.as_ptr())), handle);
        let find = |name: &'static CStr| {
            let text = name.to_str().ok()?;
            // Some layers give the device functions of an instance's extension only through the instance. Asking that
            // for any other, while a device is half made, can crash the loader.
            let of_instance = || {
                text.contains("DebugUtils")
                    .then(|| (instance.next)(instance.raw.handle(), name.as_ptr()))?
            };
            Some((text, next_function(handle, name.as_ptr()).or_else(of_instance)?))
        };
        Self { raw, next_function, next: hooked.filter_map(find).collect(), tracker: None, instance }
    }

    /// ash finds an extension's functions through an instance, whose own way to them starts above this layer.
    unsafe fn statistics(&self) -> statistics::Device {
        let find = |name: &CStr| {
            if name == c"vkGetDeviceProcAddr" { self.next_function as _ } else { std::ptr::null() }
        };
        statistics::Device::new(&ash::Instance::load_with(find, self.instance.raw.handle()), &self.raw)
    }

    /// Tells the command of the device.
    pub unsafe fn start(
        &self,
        physical: Option<PhysicalDevice>,
        info: &vk::DeviceCreateInfo,
        adopt: Option<SetLoaderData>,
    ) -> Option<CommandTracker> {
        let instance = &self.instance.raw;
        let limit = link::settings()?.lift_limit;
        let Some((physical, adopt)) = physical.zip(adopt) else {
            link::warn("a device that is older than Vulkan 1.1, or cannot compute, was left out");
            return None;
        };
        let families = instance.get_physical_device_queue_family_properties(physical.handle);
        let memory = instance.get_physical_device_memory_properties(physical.handle);
        let watch = DeviceState {
            raw: self.raw.clone(),
            number: link::ask(&LayerRequest::Device(physical.info.clone().into()), &[])?,
            traits: DeviceProperties::of(info),
            adopt,
            statistics: physical.info.statistics.then(|| self.statistics()),
            picoseconds_per_tick: f64::from(physical.limits.timestamp_period) * 1e3,
            stock: MemoryPool::new(self.raw.clone(), memory, limit.unwrap_or(0)).into(),
            pipelines: Default::default(),
            resources: Default::default(),
            descriptors: Default::default(),
            instance: Arc::clone(&self.instance),
            physical: physical.handle,
        };
        Some(CommandTracker::new(watch, (0..).zip(&families).map(QueueFamily::new).collect()))
    }
}
