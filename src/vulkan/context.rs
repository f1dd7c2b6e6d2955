//! An open device, and ownership of the objects that are created on it.

use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use ash::{khr, vk};
use gpu_allocator::vulkan::{Allocator, AllocatorCreateDesc};
use gpu_allocator::{AllocationSizes, AllocatorDebugSettings};

use super::features::Features;
use super::instance::{Instance, UNKNOWN_TO_THE_LAYER};
use super::physical::{self, PhysicalDevice};
use super::{DeviceOptions, failed};
use crate::error::ErrorRecord;
use crate::plan::RecordedApplication;
use crate::{Error, Result};

/// The size of the allocator's memory blocks on a CPU driver.
const CPU_BLOCK_BYTES: u64 = 64 << 20;

/// An open Vulkan device, with its one queue and its allocator. Every object on the device holds an `Arc` of it.
pub struct Context {
    pub device: ash::Device,
    pub physical: PhysicalDevice,
    pub features: Features,
    /// The functions that read a pipeline's statistics, if the driver has them.
    pub statistics: Option<khr::pipeline_executable_properties::Device>,
    /// The function that gives a buffer's device address, if the device has those.
    pub addresses: Option<khr::buffer_device_address::Device>,
    /// The queue, behind a lock because Vulkan does not let two threads submit to it at once.
    pub queue: Mutex<vk::Queue>,
    /// How long one submit may take.
    pub timeout: Duration,
    /// The error with which the device was abandoned, because work was submitted and never seen to finish. Nothing
    /// is freed after that, since the device may still be using it.
    pub abandoned: OnceLock<ErrorRecord>,
    allocator: ManuallyDrop<Mutex<Allocator>>,
    pub instance: Arc<Instance>,
}

impl Context {
    /// Opens the device that `options` choose. `timeout` is how long one submit may take.
    pub fn open(options: &DeviceOptions, timeout: Duration) -> Result<Arc<Self>> {
        Self::open_as(None, options, timeout)
    }

    /// Opens the device as a recorded application did, if one is given, to replay its pipelines.
    pub fn open_as(
        application: Option<&RecordedApplication>,
        options: &DeviceOptions,
        timeout: Duration,
    ) -> Result<Arc<Self>> {
        let instance = Instance::new(options, application)?;
        let physical = physical::choose(&instance, options.device.as_deref(), options.queue)?;
        let mut features = Features::query(&instance, &physical, options, application);

        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(physical.family)
            .queue_priorities(&[1.0])];
        let extensions = features.extension_pointers();
        let mut chain = features.head();
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions)
            .push_next(&mut chain);
        // SAFETY: everything asked for was reported as present, and outlives the call.
        let device = unsafe { instance.raw.create_device(physical.handle, &info, None) };
        let device = device.map_err(failed("opening the device"))?;
        instance.forget(&UNKNOWN_TO_THE_LAYER);
        let has_addresses = features.has("BufferDeviceAddress.bufferDeviceAddress");
        // A CPU driver's blocks count against the process's limit on memory, and a large buffer would waste half
        // of a block.
        let allocation_sizes = if physical.info.is_cpu() {
            AllocationSizes::new(CPU_BLOCK_BYTES, CPU_BLOCK_BYTES)
        } else {
            AllocationSizes::default()
        };
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: instance.raw.clone(),
            device: device.clone(),
            physical_device: physical.handle,
            debug_settings: AllocatorDebugSettings::default(),
            buffer_device_address: has_addresses,
            allocation_sizes,
        });
        let allocator = allocator.map_err(|error| {
            // SAFETY: nothing has been made on the device.
            unsafe { device.destroy_device(None) };
            Error::Environment(format!(
                "the device's memory allocator could not be set up ({error}); try another --device"
            ))
        })?;
        Ok(Arc::new(Self {
            statistics: (physical.info.statistics)
                .then(|| khr::pipeline_executable_properties::Device::new(&instance.raw, &device)),
            addresses: has_addresses.then(|| khr::buffer_device_address::Device::new(&instance.raw, &device)),
            // SAFETY: the device was created with this queue.
            queue: Mutex::new(unsafe { device.get_device_queue(physical.family, 0) }),
            allocator: ManuallyDrop::new(Mutex::new(allocator)),
            timeout,
            abandoned: OnceLock::new(),
            device,
            physical,
            features,
            instance,
        }))
    }

    pub fn allocator(&self) -> MutexGuard<'_, Allocator> {
        self.allocator.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives up on work that may still be running, and leaks the device with everything on it.
    ///
    /// Returns the error with which the device was first abandoned.
    pub fn abandon(self: &Arc<Self>, cause: Error) -> Error {
        std::mem::forget(Arc::clone(self));
        self.abandoned.get_or_init(|| cause.into()).clone().into()
    }

    /// Takes ownership of what a `create_*` call on this device returned. `what` names the object in an error.
    ///
    /// # Safety
    /// Nothing else may own the object, and `destroy` must be the function for its type.
    pub unsafe fn own<T: Copy>(
        self: &Arc<Self>,
        what: &str,
        created: ash::prelude::VkResult<T>,
        destroy: DestroyFunction<T>,
    ) -> Result<Owned<T>> {
        Ok(Owned { raw: created.map_err(failed(what))?, context: Arc::clone(self), destroy })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: every object holds an `Arc` of the context, so none is left, and every submit
        // was waited for. The allocator frees its memory first and is not used again.
        unsafe {
            ManuallyDrop::drop(&mut self.allocator);
            self.device.destroy_device(None);
        }
    }
}

type DestroyFunction<T> = unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks<'_>>);

/// A Vulkan object that is destroyed when dropped.
pub struct Owned<T: Copy> {
    pub raw: T,
    context: Arc<Context>,
    destroy: DestroyFunction<T>,
}

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        if self.context.abandoned.get().is_none() {
            // SAFETY: this is the only owner, and every submit has finished.
            unsafe { (self.destroy)(&self.context.device, self.raw, None) }
        }
    }
}
