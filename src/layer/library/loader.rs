//! The layer's entry points, by which it takes a place in the loader's chains of instances and devices.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::sync::Arc;

use ash::khr::pipeline_executable_properties as statistics;
use ash::vk;

use super::abi::{
    DATA_CALLBACK, DEVICE_INFO, INSTANCE_INFO, INTERFACE_VERSION, LINK, LayerInstance, LayerLink, LinkInfo,
    NegotiateLayerInterface, SetLoaderData, VoidFunction,
};
use super::chain::{self, ChainCopy};
use super::device::LayerDevice;
use super::registry::{self, DEVICES, INSTANCES};
use super::support::{guard, slice};
use super::{hooks, link};
use crate::vulkan::queries::{self, PhysicalDevice};

#[unsafe(no_mangle)]
unsafe extern "system" fn vkNegotiateLoaderLayerInterfaceVersion(
    interface: &mut NegotiateLayerInterface,
) -> vk::Result {
    if interface.version < INTERFACE_VERSION {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    }
    // This library has its own standard library, so the hook is not the program's, whose streams it must not use.
    #[cfg(layer)]
    std::panic::set_hook(Box::new(|panic| {
        link::warn(format!("the layer failed, and recorded nothing from then on ({panic})"));
    }));
    interface.version = INTERFACE_VERSION;
    interface.instance_function = Some(instance_function);
    interface.device_function = Some(device_function);
    vk::Result::SUCCESS
}

unsafe extern "system" fn instance_function(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    let wanted = CStr::from_ptr(name);
    function(wanted).or_else(|| {
        let next = (registry::instance(instance)?.next)(instance, name)?;
        hooks::named(wanted).or(Some(next))
    })
}

unsafe extern "system" fn device_function(device: vk::Device, name: *const c_char) -> vk::PFN_vkVoidFunction {
    let wanted = CStr::from_ptr(name);
    let next = (registry::device(device)?.next_function)(device, name)?;
    function(wanted).or_else(|| hooks::named(wanted)).or(Some(next))
}

/// The functions that the layer has whether or not it is capturing.
unsafe fn function(name: &CStr) -> vk::PFN_vkVoidFunction {
    Some(transmute::<*const (), VoidFunction>(match name.to_bytes() {
        b"vkGetInstanceProcAddr" => instance_function as _,
        b"vkGetDeviceProcAddr" => device_function as _,
        b"vkCreateInstance" => create_instance as _,
        b"vkDestroyInstance" => destroy_instance as _,
        b"vkCreateDevice" => create_device as _,
        b"vkDestroyDevice" => destroy_device as _,
        _ => return None,
    }))
}

unsafe fn info(chain: *const c_void, tag: vk::StructureType, function: u32) -> Option<*mut LinkInfo> {
    let ours = chain::links(chain)
        .filter(|&link| (*link).s_type == tag)
        .map(|link| link.cast::<LinkInfo>());
    ours.map(<*const _>::cast_mut).find(|&info| (*info).function == function)
}

/// The next layer's functions. The chain moves on, so that this one finds those of the layer after it.
unsafe fn advance(chain: *const c_void, tag: vk::StructureType) -> Option<LayerLink> {
    let info = info(chain, tag, LINK)?;
    let link = *(*info).value.cast::<LayerLink>().as_ref()?;
    (*info).value = link.next;
    Some(link)
}

unsafe extern "system" fn create_instance(
    given: &vk::InstanceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    made: *mut vk::Instance,
) -> vk::Result {
    let Some(LayerLink { instance_function: next, .. }) = advance(given.p_next, INSTANCE_INFO) else {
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
        INSTANCES.set(*made, Some(LayerInstance { raw, next }));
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
    let (Some(instance), Some(LayerLink { device_function: Some(next), .. })) =
        (registry::instance(physical), advance(given.p_next, DEVICE_INFO))
    else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    let adopt = info(given.p_next, DEVICE_INFO, DATA_CALLBACK)
        .map(|info| transmute::<*mut c_void, SetLoaderData>((*info).value));
    let mut described =
        guard(|| link::settings().and_then(|_| queries::describe(&instance.raw, physical, None)));
    let mut changed = *given;
    let mut additions = DeviceInfoAdditions::default();
    if let Some(PhysicalDevice { info, .. }) = described.as_mut().filter(|physical| physical.info.statistics)
    {
        info.statistics = additions.ask_for_statistics(&mut changed);
    }
    let result = (instance.raw.fp_v1_0().create_device)(physical, &changed, allocator, made);
    if result == vk::Result::SUCCESS {
        let mut device = LayerDevice::new(instance, *made, next, hooks::all().map(|(name, _)| name));
        device.tracker = guard(|| device.start(described, given, adopt));
        DEVICES.set(*made, Some(device));
    }
    result
}

unsafe extern "system" fn destroy_device(handle: vk::Device, allocator: *const vk::AllocationCallbacks) {
    if let Some(device) = DEVICES.set(handle, None) {
        // What the layer could not destroy now must not be destroyed after the device.
        if guard(|| device.tracker.as_ref().map(|tracker| tracker.finish())).is_none()
            && device.tracker.is_some()
        {
            std::mem::forget(Arc::clone(&device));
        }
        (device.raw.fp_v1_0().destroy_device)(handle, allocator);
    }
}

type StatisticsFeature = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR<'static>;

/// What a changed `VkDeviceCreateInfo` points to.
#[derive(Default)]
struct DeviceInfoAdditions {
    extensions: Vec<*const c_char>,
    feature: StatisticsFeature,
    copies: ChainCopy,
}

impl DeviceInfoAdditions {
    /// Says whether the device will have them.
    unsafe fn ask_for_statistics(&mut self, info: &mut vk::DeviceCreateInfo) -> bool {
        match chain::find::<StatisticsFeature>(info.p_next).map(|feature| feature.pipeline_executable_info) {
            None => {
                self.feature = StatisticsFeature { p_next: info.p_next.cast_mut(), ..Default::default() }
                    .pipeline_executable_info(true);
                info.p_next = (&raw const self.feature).cast();
            }
            Some(vk::FALSE) => {
                let enable = |feature: &mut StatisticsFeature| feature.pipeline_executable_info = vk::TRUE;
                if !self.copies.edit(&mut info.p_next, enable) {
                    link::warn(
                        "the program turns the feature pipelineExecutableInfo off, so there are no statistics",
                    );
                    return false;
                }
            }
            Some(_) => {}
        }
        let own = slice(info.pp_enabled_extension_names, info.enabled_extension_count)
            .iter()
            .copied();
        self.extensions = own.filter(|&name| CStr::from_ptr(name) != statistics::NAME).collect();
        self.extensions.push(statistics::NAME.as_ptr());
        info.pp_enabled_extension_names = self.extensions.as_ptr();
        info.enabled_extension_count = self.extensions.len() as u32;
        true
    }
}
