//! Just enough of a Vulkan program to be captured. This file opens and closes its device.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "the validation layer checks these calls")]

mod commands;
mod kernels;
mod memory;

use std::ffi::CStr;
use std::sync::Mutex;

use ash::{ext, khr, vk};

pub use self::kernels::{Kernel, Recipe, binding, compile};

pub const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;
pub const STORAGE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;

const EXTENSIONS: [&CStr; 5] = [
    khr::push_descriptor::NAME,
    khr::pipeline_library::NAME,
    ext::graphics_pipeline_library::NAME,
    ext::image_sliced_view_of_3d::NAME,
    ext::pipeline_robustness::NAME,
];

#[derive(Default)]
pub struct Extras {
    pub is_robust: bool,
    pub has_address_commands: bool,
}

/// `VkPhysicalDeviceDeviceAddressCommandsFeaturesKHR`, which is newer than ash.
#[repr(C)]
struct AddressCommands {
    head: vk::BaseInStructure<'static>,
    is_enabled: vk::Bool32,
}

type Cleanup = Box<dyn FnOnce(&ash::Device) + Send>;

pub struct Gpu {
    pub device: ash::Device,
    pub queue: Mutex<vk::Queue>,
    pub push: khr::push_descriptor::Device,
    pub subgroup_size: u32,
    names: ext::debug_utils::Device,
    types: vk::PhysicalDeviceMemoryProperties,
    cleanups: Mutex<Vec<Cleanup>>,
    instance: ash::Instance,
    _entry: ash::Entry,
}

impl Gpu {
    pub fn open() -> Self {
        Self::open_with(Extras::default())
    }

    pub fn open_with(extras: Extras) -> Self {
        unsafe {
            let entry = ash::Entry::load().unwrap();
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
            let extensions = [ext::debug_utils::NAME.as_ptr()];
            let info = vk::InstanceCreateInfo::default()
                .application_info(&application)
                .enabled_extension_names(&extensions);
            let instance = entry.create_instance(&info, None).unwrap();
            let physical = instance.enumerate_physical_devices().unwrap()[0];
            let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
            instance.get_physical_device_properties2(
                physical,
                &mut vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups),
            );
            let mut views = vk::PhysicalDeviceMultiviewFeatures::default();
            let mut newer = vk::PhysicalDeviceVulkan12Features::default();
            let mut newest = vk::PhysicalDeviceVulkan13Features::default();
            let mut libraries = vk::PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT::default();
            let mut slices = vk::PhysicalDeviceImageSlicedViewOf3DFeaturesEXT::default();
            let mut robustness = vk::PhysicalDevicePipelineRobustnessFeaturesEXT::default();
            let mut features = vk::PhysicalDeviceFeatures2::default()
                .push_next(&mut views)
                .push_next(&mut slices)
                .push_next(&mut robustness)
                .push_next(&mut libraries)
                .push_next(&mut newer)
                .push_next(&mut newest);
            instance.get_physical_device_features2(physical, &mut features);
            features.features.robust_buffer_access = extras.is_robust.into();
            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let mut extensions = EXTENSIONS.map(CStr::as_ptr).to_vec();
            let mut info =
                vk::DeviceCreateInfo { p_next: (&raw const features).cast(), ..Default::default() };
            let s_type = vk::StructureType::from_raw(1_000_318_006);
            let head = vk::BaseInStructure { s_type, p_next: info.p_next.cast(), ..Default::default() };
            let address_commands = AddressCommands { head, is_enabled: vk::TRUE };
            if extras.has_address_commands {
                extensions.push(c"VK_KHR_device_address_commands".as_ptr());
                info.p_next = (&raw const address_commands).cast();
            }
            let device = instance
                .create_device(
                    physical,
                    &info.queue_create_infos(&queues).enabled_extension_names(&extensions),
                    None,
                )
                .unwrap();
            Self {
                queue: device.get_device_queue(0, 0).into(),
                push: khr::push_descriptor::Device::new(&instance, &device),
                subgroup_size: subgroups.subgroup_size,
                names: ext::debug_utils::Device::new(&instance, &device),
                types: instance.get_physical_device_memory_properties(physical),
                cleanups: Mutex::default(),
                device,
                instance,
                _entry: entry,
            }
        }
    }

    pub fn function(&self, name: &CStr) -> unsafe extern "system" fn() {
        unsafe { self.instance.get_device_proc_addr(self.device.handle(), name.as_ptr()) }.unwrap()
    }

    /// Destroys it with the device.
    pub fn keep<T: Copy + Send + 'static>(
        &self,
        made: ash::prelude::VkResult<T>,
        destroy: unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks<'_>>),
    ) -> T {
        let made = made.unwrap();
        self.cleanups
            .lock()
            .unwrap()
            .push(Box::new(move |device| unsafe { destroy(device, made, None) }));
        made
    }

    pub fn name(&self, object: impl vk::Handle, name: &CStr) {
        let info = vk::DebugUtilsObjectNameInfoEXT::default()
            .object_handle(object)
            .object_name(name);
        unsafe { self.names.set_debug_utils_object_name(&info) }.unwrap();
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        self.cleanups
            .get_mut()
            .unwrap()
            .drain(..)
            .rev()
            .for_each(|cleanup| cleanup(&self.device));
        unsafe {
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}
