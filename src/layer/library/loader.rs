//! Taking a place in the loader's chains of instances and devices. The structs are those of Khronos's `vk_layer.h`.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::sync::{Arc, PoisonError, RwLock};

use ash::khr::pipeline_executable_properties as statistics;
use ash::vk::{self, Handle};

use super::chain::{self, Copies};
use super::device::Device;
use super::hooks::Function;
use super::{guard, link, slice};
use crate::vulkan::queries::{self, Physical};

pub const INTERFACE_VERSION: u32 = 2;
pub const DEVICE_INFO: vk::StructureType = vk::StructureType::LOADER_DEVICE_CREATE_INFO;
const INSTANCE_INFO: vk::StructureType = vk::StructureType::LOADER_INSTANCE_CREATE_INFO;
/// The values of `VkLayerFunction`.
const LINK: u32 = 0;
const DATA_CALLBACK: u32 = 1;

/// `VkNegotiateLayerInterface`.
#[repr(C)]
pub struct Interface {
    tag: u32,
    next: *mut c_void,
    pub version: u32,
    pub instance_function: Option<vk::PFN_vkGetInstanceProcAddr>,
    pub device_function: Option<vk::PFN_vkGetDeviceProcAddr>,
    physical_device_function: vk::PFN_vkVoidFunction,
}

/// `VkLayerDeviceCreateInfo`, and the start of `VkLayerInstanceCreateInfo`.
#[repr(C)]
pub struct LinkInfo {
    tag: vk::StructureType,
    next: *const c_void,
    function: u32,
    value: *mut c_void,
}

/// `VkLayerDeviceLink`, or without its last field `VkLayerInstanceLink`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Link {
    next: *mut c_void,
    instance_function: vk::PFN_vkGetInstanceProcAddr,
    device_function: Option<vk::PFN_vkGetDeviceProcAddr>,
}

/// Makes an object that the layer has created fit to be dispatched on.
pub type Adopt = unsafe extern "system" fn(vk::Device, vk::CommandBuffer) -> vk::Result;

pub struct Instance {
    pub raw: ash::Instance,
    pub next: vk::PFN_vkGetInstanceProcAddr,
}

/// By the loader's table, to which every handle that belongs to one of them points.
struct Registry<T>(RwLock<BTreeMap<usize, Arc<T>>>);

static INSTANCES: Registry<Instance> = Registry(RwLock::new(BTreeMap::new()));
static DEVICES: Registry<Device> = Registry(RwLock::new(BTreeMap::new()));

impl<T> Registry<T> {
    unsafe fn key(handle: impl Handle) -> Option<usize> {
        (handle.as_raw() as *const usize).as_ref().copied()
    }

    unsafe fn get(&self, handle: impl Handle) -> Option<Arc<T>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(&Self::key(handle)?).cloned()
    }

    /// Returns the one that it had.
    unsafe fn set(&self, handle: impl Handle, value: Option<T>) -> Option<Arc<T>> {
        let (key, mut all) = (Self::key(handle)?, self.0.write().unwrap_or_else(PoisonError::into_inner));
        match value {
            Some(value) => all.insert(key, value.into()),
            None => all.remove(&key),
        }
    }
}

/// That of an instance or a physical device.
pub unsafe fn instance(handle: impl Handle) -> Option<Arc<Instance>> {
    INSTANCES.get(handle)
}

/// That of a device, a queue or a command buffer.
pub unsafe fn device(handle: impl Handle) -> Option<Arc<Device>> {
    DEVICES.get(handle)
}

/// The functions that the layer has whether or not it is capturing.
pub unsafe fn function(name: &CStr) -> vk::PFN_vkVoidFunction {
    Some(transmute::<*const (), Function>(match name.to_bytes() {
        b"vkGetInstanceProcAddr" => super::instance_function as _,
        b"vkGetDeviceProcAddr" => super::device_function as _,
        b"vkCreateInstance" => create_instance as _,
        b"vkDestroyInstance" => destroy_instance as _,
        b"vkCreateDevice" => create_device as _,
        b"vkDestroyDevice" => destroy_device as _,
        _ => return None,
    }))
}

unsafe fn info(chain: *const c_void, tag: vk::StructureType, function: u32) -> Option<*mut LinkInfo> {
    let ours = chain::links(chain).filter(|&link| (*link).s_type == tag).map(|link| link.cast::<LinkInfo>());
    ours.map(<*const _>::cast_mut).find(|&info| (*info).function == function)
}

/// The next layer's functions. The chain moves on, so that this one finds those of the layer after it.
unsafe fn advance(chain: *const c_void, tag: vk::StructureType) -> Option<Link> {
    let info = info(chain, tag, LINK)?;
    let link = *(*info).value.cast::<Link>().as_ref()?;
    (*info).value = link.next;
    Some(link)
}

unsafe extern "system" fn create_instance(
    given: &vk::InstanceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    made: *mut vk::Instance,
) -> vk::Result {
    let Some(Link { instance_function: next, .. }) = advance(given.p_next, INSTANCE_INFO) else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    let load = |instance, name: &CStr| transmute(next(instance, name.as_ptr()));
    // A device is described by queries of Vulkan 1.1, which takes nothing from a program written for 1.0.
    let mut application = given.p_application_info.as_ref().copied().unwrap_or_default();
    if guard(link::settings).is_some() {
        application.api_version = application.api_version.max(vk::API_VERSION_1_1);
    }
    let create = ash::EntryFnV1_0::load(|name| load(vk::Instance::null(), name)).create_instance;
    let result = create(&given.application_info(&application), allocator, made);
    if result == vk::Result::SUCCESS {
        let raw = ash::Instance::load_with(|name| load(*made, name), *made);
        INSTANCES.set(*made, Some(Instance { raw, next }));
    }
    result
}

unsafe extern "system" fn destroy_instance(handle: vk::Instance, allocator: *const vk::AllocationCallbacks) {
    if let Some(instance) = INSTANCES.set(handle, None) {
        (instance.raw.fp_v1_0().destroy_instance)(handle, allocator);
    }
}

unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    given: &vk::DeviceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    made: *mut vk::Device,
) -> vk::Result {
    let (Some(instance), Some(Link { device_function: Some(next), .. })) =
        (instance(physical), advance(given.p_next, DEVICE_INFO))
    else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    let adopt = info(given.p_next, DEVICE_INFO, DATA_CALLBACK)
        .map(|info| transmute::<*mut c_void, Adopt>((*info).value));
    let mut described =
        guard(|| link::settings().and_then(|_| queries::describe(&instance.raw, physical, None)));
    let (mut changed, mut additions) = (*given, Additions::default());
    if let Some(Physical { info, .. }) = described.as_mut().filter(|physical| physical.info.statistics) {
        info.statistics = additions.ask_for_statistics(&mut changed);
    }
    let result = (instance.raw.fp_v1_0().create_device)(physical, &changed, allocator, made);
    if result == vk::Result::SUCCESS {
        let mut device = Device::new(instance, *made, next);
        device.watch = guard(|| device.start(described, given, adopt));
        DEVICES.set(*made, Some(device));
    }
    result
}

unsafe extern "system" fn destroy_device(handle: vk::Device, allocator: *const vk::AllocationCallbacks) {
    if let Some(device) = DEVICES.set(handle, None) {
        // What the layer could not destroy now must not be destroyed after the device.
        if guard(|| device.watch.as_ref().map(|watch| watch.finish())).is_none() && device.watch.is_some() {
            std::mem::forget(Arc::clone(&device));
        }
        (device.raw.fp_v1_0().destroy_device)(handle, allocator);
    }
}

type Feature = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR<'static>;

/// What a changed `VkDeviceCreateInfo` points to.
#[derive(Default)]
struct Additions {
    extensions: Vec<*const c_char>,
    feature: Feature,
    copies: Copies,
}

impl Additions {
    /// Says whether the device will have them.
    unsafe fn ask_for_statistics(&mut self, info: &mut vk::DeviceCreateInfo) -> bool {
        match chain::find::<Feature>(info.p_next).map(|feature| feature.pipeline_executable_info) {
            None => {
                self.feature = Feature { p_next: info.p_next.cast_mut(), ..Default::default() }
                    .pipeline_executable_info(true);
                info.p_next = (&raw const self.feature).cast();
            }
            Some(vk::FALSE) => {
                let enable = |feature: &mut Feature| feature.pipeline_executable_info = vk::TRUE;
                if !self.copies.edit(&mut info.p_next, enable) {
                    link::warn(
                        "the program turns the feature pipelineExecutableInfo off, so there are no statistics",
                    );
                    return false;
                }
            }
            Some(_) => {}
        }
        let own = slice(info.pp_enabled_extension_names, info.enabled_extension_count).iter().copied();
        self.extensions = own.filter(|&name| CStr::from_ptr(name) != statistics::NAME).collect();
        self.extensions.push(statistics::NAME.as_ptr());
        info.pp_enabled_extension_names = self.extensions.as_ptr();
        info.enabled_extension_count = self.extensions.len() as u32;
        true
    }
}
