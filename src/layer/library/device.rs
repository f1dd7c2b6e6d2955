//! What the layer keeps of one device.

use std::collections::HashMap;
use std::mem::transmute;
use std::sync::{Arc, Mutex};

use ash::khr::pipeline_executable_properties as statistics;
use ash::vk;

use super::descriptors::Descriptors;
use super::flights::Flights;
use super::hooks::{self, Function};
use super::loader::{Adopt, Instance};
use super::memory::Stock;
use super::pipelines::Pipelines;
use super::recording::{Family, Recording};
use super::resources::Resources;
use super::traits::Traits;
use super::{link, lock, slice};
use crate::layer::protocol::Request;
use crate::vulkan::queries::Physical;

pub struct Device {
    pub raw: ash::Device,
    pub next_function: vk::PFN_vkGetDeviceProcAddr,
    /// The next layer's function for each hook.
    pub next: HashMap<&'static str, Function>,
    /// `None` if its calls are only passed on.
    pub watch: Option<Watch>,
    instance: Arc<Instance>,
}

pub struct Watch {
    pub raw: ash::Device,
    /// As the command knows it.
    pub number: u32,
    pub traits: Traits,
    pub adopt: Adopt,
    pub statistics: Option<statistics::Device>,
    pub picoseconds_per_tick: f64,
    pub stock: Arc<Stock>,
    pub pipelines: Mutex<Pipelines>,
    pub flights: Mutex<Flights>,
    /// These two stay empty unless something is to be lifted.
    pub resources: Mutex<Resources>,
    pub descriptors: Mutex<Descriptors>,
    pub instance: Arc<Instance>,
    pub physical: vk::PhysicalDevice,
    families: Vec<Family>,
    /// Those whose command buffers can run shaders and take the layer's commands.
    pools: Mutex<HashMap<vk::CommandPool, Pool>>,
    recordings: Mutex<HashMap<vk::CommandBuffer, Arc<Mutex<Recording>>>>,
}

struct Pool {
    family: Family,
    buffers: std::collections::HashSet<vk::CommandBuffer>,
}

impl Device {
    pub unsafe fn new(
        instance: Arc<Instance>,
        handle: vk::Device,
        next_function: vk::PFN_vkGetDeviceProcAddr,
    ) -> Self {
        let raw = ash::Device::load_with(|name| transmute(next_function(handle, name.as_ptr())), handle);
        let find = |name: &'static std::ffi::CStr| {
            let text = name.to_str().ok()?;
            // Some layers give the device functions of an instance's extension only through the instance. Asking that
            // for any other, while a device is half made, can crash the loader.
            let of_instance = || {
                text.contains("DebugUtils").then(|| (instance.next)(instance.raw.handle(), name.as_ptr()))?
            };
            Some((text, next_function(handle, name.as_ptr()).or_else(of_instance)?))
        };
        Self {
            raw,
            next_function,
            next: hooks::all().filter_map(|(name, _)| find(name)).collect(),
            watch: None,
            instance,
        }
    }

    /// ash finds an extension's functions through an instance, whose own way to them starts above this layer.
    unsafe fn statistics(&self) -> statistics::Device {
        let find = |name: &std::ffi::CStr| {
            if name == c"vkGetDeviceProcAddr" { self.next_function as _ } else { std::ptr::null() }
        };
        statistics::Device::new(&ash::Instance::load_with(find, self.instance.raw.handle()), &self.raw)
    }

    /// Tells the command of the device.
    pub unsafe fn start(
        &self,
        physical: Option<Physical>,
        info: &vk::DeviceCreateInfo,
        adopt: Option<Adopt>,
    ) -> Option<Watch> {
        let (instance, limit) = (&self.instance.raw, link::settings()?.lift_limit);
        let Some((physical, adopt)) = physical.zip(adopt) else {
            link::warn("a device that is older than Vulkan 1.1, or cannot compute, was left out");
            return None;
        };
        let families = instance.get_physical_device_queue_family_properties(physical.handle);
        let memory = instance.get_physical_device_memory_properties(physical.handle);
        Some(Watch {
            raw: self.raw.clone(),
            number: link::ask(&Request::Device(physical.info.clone().into()), &[])?,
            traits: Traits::of(info),
            adopt,
            statistics: physical.info.statistics.then(|| self.statistics()),
            picoseconds_per_tick: f64::from(physical.limits.timestamp_period) * 1e3,
            stock: Stock::new(self.raw.clone(), memory, limit.unwrap_or(0)).into(),
            pipelines: Default::default(),
            flights: Default::default(),
            resources: Default::default(),
            descriptors: Default::default(),
            instance: Arc::clone(&self.instance),
            physical: physical.handle,
            families: (0..).zip(&families).map(Family::new).collect(),
            pools: Default::default(),
            recordings: Default::default(),
        })
    }
}

impl Watch {
    pub fn recording(&self, commands: vk::CommandBuffer) -> Option<Arc<Mutex<Recording>>> {
        lock(&self.recordings).get(&commands).cloned()
    }

    /// Does something with a command buffer that the layer follows.
    pub fn record<T>(
        &self,
        commands: vk::CommandBuffer,
        work: impl FnOnce(&mut Recording) -> T,
    ) -> Option<T> {
        Some(work(&mut lock(&*self.recording(commands)?)))
    }

    pub fn add_pool(&self, pool: vk::CommandPool, info: &vk::CommandPoolCreateInfo) {
        let family = self.families[info.queue_family_index as usize];
        if info.flags.contains(vk::CommandPoolCreateFlags::PROTECTED) {
            link::warn("protected command buffers were left out, since nothing may time them");
        } else if family.runs_shaders {
            lock(&self.pools).insert(pool, Pool { family, buffers: Default::default() });
        }
    }

    pub unsafe fn add_buffers(&self, info: &vk::CommandBufferAllocateInfo, made: *const vk::CommandBuffer) {
        let mut pools = lock(&self.pools);
        let Some(pool) = pools.get_mut(&info.command_pool) else { return };
        for &commands in slice(made, info.command_buffer_count) {
            let recording =
                Recording::new(commands, pool.family, info.level == vk::CommandBufferLevel::PRIMARY);
            pool.buffers.insert(commands);
            lock(&self.recordings).insert(commands, Mutex::new(recording).into());
        }
    }

    pub fn free_buffers(&self, pool: vk::CommandPool, buffers: &[vk::CommandBuffer]) {
        let mut pools = lock(&self.pools);
        let Some(pool) = pools.get_mut(&pool) else { return };
        buffers.iter().filter(|commands| pool.buffers.remove(commands)).for_each(|commands| {
            lock(&self.recordings).remove(commands);
        });
    }

    pub fn reset_pool(&self, pool: vk::CommandPool) {
        for &commands in lock(&self.pools).get(&pool).into_iter().flat_map(|pool| &pool.buffers) {
            self.record(commands, |recording| recording.restart(Default::default()));
        }
    }

    pub fn remove_pool(&self, pool: vk::CommandPool) {
        for commands in lock(&self.pools).remove(&pool).into_iter().flat_map(|pool| pool.buffers) {
            lock(&self.recordings).remove(&commands);
        }
    }

    /// Reads the last results, and destroys all that the layer made.
    pub unsafe fn finish(&self) {
        lock(&self.flights).finish(self);
        lock(&self.recordings).clear();
        self.stock.clear();
    }
}
