//! What the layer keeps for each `VkDevice`, whether or not the device is being captured.

use std::ffi::CStr;
use std::mem::transmute;
use std::sync::{Arc, Mutex};

use ash::khr::pipeline_executable_properties as statistics;
use ash::vk;

use super::abi::{LayerInstance, SetLoaderData, VoidFunction};
use super::lifting::graphics::RenderingFunctions;
use super::link;
use super::memory::MemoryPool;
use super::next::NextFunctions;
use super::properties::{DeviceProperties, QueueFamily};
use super::state::DeviceState;
use super::tracker::CommandTracker;
use crate::layer::protocol::LayerRequest;
use crate::vulkan::queries::PhysicalDevice;

/// A Vulkan device, as seen from this layer's place in the chain.
pub struct LayerDevice {
    pub raw: ash::Device,
    /// The next layer's `vkGetDeviceProcAddr`.
    pub next_function: vk::PFN_vkGetDeviceProcAddr,
    pub next: NextFunctions,
    /// `None` if the device is not being captured, in which case its calls are only passed on.
    pub tracker: Option<CommandTracker>,
    instance: Arc<LayerInstance>,
}

impl LayerDevice {
    /// Loads the next layer's functions for a device that has just been created. `chain_hooks` is given a way to find
    /// them by name.
    pub unsafe fn new(
        instance: Arc<LayerInstance>,
        handle: vk::Device,
        next_function: vk::PFN_vkGetDeviceProcAddr,
        chain_hooks: impl FnOnce(&dyn Fn(&CStr) -> Option<VoidFunction>) -> NextFunctions,
    ) -> Self {
        let raw = ash::Device::load_with(|name| transmute(next_function(handle, name.as_ptr())), handle);
        let next = chain_hooks(&|name| {
            let function = next_function(handle, name.as_ptr());
            // Some layers give the device functions of an instance extension only through the instance. Asking the
            // instance for any other function, while a device is half created, can crash the loader.
            if function.is_none() && name.to_string_lossy().contains("DebugUtils") {
                return (instance.next)(instance.raw.handle(), name.as_ptr());
            }
            function
        });
        Self { raw, next_function, next, tracker: None, instance }
    }

    /// Loads the functions of `VK_KHR_pipeline_executable_properties` from the next layer.
    ///
    /// ash loads them through an instance's `vkGetDeviceProcAddr`, and the real instance's would start above this
    /// layer. So ash gets a stand-in instance, whose only function is the next layer's `vkGetDeviceProcAddr`.
    unsafe fn statistics(&self) -> statistics::Device {
        let find = |name: &CStr| {
            if name == c"vkGetDeviceProcAddr" { self.next_function as _ } else { std::ptr::null() }
        };
        statistics::Device::new(&ash::Instance::load_with(find, self.instance.raw.handle()), &self.raw)
    }

    /// The next layer's functions for dynamic rendering, if the device has that.
    unsafe fn rendering_functions(&self) -> Option<RenderingFunctions> {
        let find = |names: [&CStr; 2]| {
            names
                .iter()
                .find_map(|name| (self.next_function)(self.raw.handle(), name.as_ptr()))
        };
        let begin = find([c"vkCmdBeginRenderingKHR", c"vkCmdBeginRendering"])?;
        let end = find([c"vkCmdEndRenderingKHR", c"vkCmdEndRendering"])?;
        Some(RenderingFunctions {
            begin: transmute::<VoidFunction, vk::PFN_vkCmdBeginRendering>(begin),
            end: transmute::<VoidFunction, vk::PFN_vkCmdEndRendering>(end),
        })
    }

    /// Starts capturing the device, and reports it to the command. Returns `None` if it cannot be captured.
    pub unsafe fn start_capture(
        &self,
        physical: Option<PhysicalDevice>,
        info: &vk::DeviceCreateInfo,
        set_loader_data: Option<SetLoaderData>,
    ) -> Option<CommandTracker> {
        let instance = &self.instance.raw;
        let lift_limit = link::settings()?.lift_limit;
        let Some((physical, set_loader_data)) = physical.zip(set_loader_data) else {
            link::warn("a device that is older than Vulkan 1.1, or cannot compute, was left out");
            return None;
        };
        let families = instance.get_physical_device_queue_family_properties(physical.handle);
        let memory = instance.get_physical_device_memory_properties(physical.handle);

        let state = DeviceState {
            raw: self.raw.clone(),
            number: link::ask(&LayerRequest::Device(physical.info.clone().into()), &[])?,
            properties: DeviceProperties::new(info),
            set_loader_data,
            statistics: physical.info.statistics.then(|| self.statistics()),
            picoseconds_per_tick: f64::from(physical.limits.timestamp_period) * 1e3,
            defers_timestamps: physical.info.defers_timestamps(),
            memory_pool: MemoryPool::new(self.raw.clone(), memory, lift_limit.unwrap_or(0)).into(),
            pipelines: Mutex::default(),
            resources: Mutex::default(),
            descriptors: Mutex::default(),
            graphics: Mutex::default(),
            rendering: self.rendering_functions(),
            instance: Arc::clone(&self.instance),
            physical: physical.handle,
        };
        let families = (0..).zip(&families).map(|(index, family)| QueueFamily::new(index, family));
        Some(CommandTracker::new(state, families.collect()))
    }
}
