//! The layer's entry points, by which it takes its place in the loader's call chains for instances and devices.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::sync::Arc;

use ash::ext::host_query_reset;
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
use super::{hooks, link, pass_clock};
use crate::layer::events::Undivided;
use crate::vulkan::queries::{self, PhysicalDevice};

/// The library's only exported symbol, which the loader calls first.
#[unsafe(no_mangle)]
unsafe extern "system" fn vkNegotiateLoaderLayerInterfaceVersion(
    interface: &mut NegotiateLayerInterface,
) -> vk::Result {
    if interface.version < INTERFACE_VERSION {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    }
    // The default hook would print to the program's standard error. This library has its own copy of Rust's standard
    // library, so replacing the hook does not affect a program that is written in Rust.
    #[cfg(layer)]
    std::panic::set_hook(Box::new(|panic| {
        link::warn(format!("the layer failed, and recorded nothing from then on ({panic})"));
    }));
    interface.version = INTERFACE_VERSION;
    interface.instance_function = Some(get_instance_proc_addr);
    interface.device_function = Some(get_device_proc_addr);
    vk::Result::SUCCESS
}

/// The layer's `vkGetInstanceProcAddr`. A hook is handed out only if the next layer has the function too.
unsafe extern "system" fn get_instance_proc_addr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    let wanted = CStr::from_ptr(name);
    if let Some(function) = entry_point(wanted) {
        return Some(function);
    }
    let next = (registry::instance(instance)?.next)(instance, name)?;
    hooks::named(wanted).or(Some(next))
}

/// The layer's `vkGetDeviceProcAddr`.
unsafe extern "system" fn get_device_proc_addr(
    device: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    let wanted = CStr::from_ptr(name);
    let next = (registry::device(device)?.next_function)(device, name)?;
    entry_point(wanted).or_else(|| hooks::named(wanted)).or(Some(next))
}

/// Finds one of the functions that the layer intercepts whether or not it is capturing.
unsafe fn entry_point(name: &CStr) -> vk::PFN_vkVoidFunction {
    let address: *const () = match name.to_bytes() {
        b"vkGetInstanceProcAddr" => get_instance_proc_addr as _,
        b"vkGetDeviceProcAddr" => get_device_proc_addr as _,
        b"vkCreateInstance" => create_instance as _,
        b"vkDestroyInstance" => destroy_instance as _,
        b"vkCreateDevice" => create_device as _,
        b"vkDestroyDevice" => destroy_device as _,
        _ => return None,
    };
    Some(transmute::<*const (), VoidFunction>(address))
}

/// Finds the struct that the loader has put into a create info's chain for this `VkLayerFunction`.
unsafe fn find_loader_info(
    chain: *const c_void,
    tag: vk::StructureType,
    function: u32,
) -> Option<*mut LinkInfo> {
    chain::links(chain)
        .filter(|&link| (*link).s_type == tag)
        .map(|link| link.cast::<LinkInfo>().cast_mut())
        .find(|&info| (*info).function == function)
}

/// Takes the next layer's functions from the loader's list, and advances the list for the next layer to do the
/// same.
unsafe fn advance(chain: *const c_void, tag: vk::StructureType) -> Option<LayerLink> {
    let info = find_loader_info(chain, tag, LINK)?;
    let link = *(*info).value.cast::<LayerLink>().as_ref()?;
    (*info).value = link.next;
    Some(link)
}

unsafe extern "system" fn create_instance(
    given: &vk::InstanceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    created: *mut vk::Instance,
) -> vk::Result {
    let Some(LayerLink { instance_function: next, .. }) = advance(given.p_next, INSTANCE_INFO) else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    let load = |instance, name: &CStr| transmute(next(instance, name.as_ptr()));

    // Describing a device takes queries of Vulkan 1.1. A program that was written for 1.0 loses nothing by the change.
    let mut application = given.p_application_info.as_ref().copied().unwrap_or_default();
    if guard(link::settings).is_some() {
        application.api_version = application.api_version.max(vk::API_VERSION_1_1);
    }

    let create = ash::EntryFnV1_0::load(|name| load(vk::Instance::null(), name)).create_instance;
    let result = create(&given.application_info(&application), allocator, created);
    if result == vk::Result::SUCCESS {
        let raw = ash::Instance::load_with(|name| load(*created, name), *created);
        INSTANCES.insert(*created, LayerInstance { raw, next });
    }
    result
}

unsafe extern "system" fn destroy_instance(handle: vk::Instance, allocator: *const vk::AllocationCallbacks) {
    if let Some(instance) = INSTANCES.remove(handle) {
        (instance.raw.fp_v1_0().destroy_instance)(handle, allocator);
    }
}

unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    given: &vk::DeviceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    created: *mut vk::Device,
) -> vk::Result {
    let (Some(instance), Some(LayerLink { device_function: Some(next), .. })) =
        (registry::instance(physical), advance(given.p_next, DEVICE_INFO))
    else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    let set_loader_data = find_loader_info(given.p_next, DEVICE_INFO, DATA_CALLBACK)
        .map(|info| transmute::<*mut c_void, SetLoaderData>((*info).value));

    let mut description = guard(|| {
        link::settings()?;
        queries::describe(&instance.raw, physical, None)
    });

    let mut changed = *given;
    let mut additions = DeviceInfoAdditions::default();
    if let Some(PhysicalDevice { info, .. }) = &mut description
        && info.statistics
    {
        info.statistics = additions.ask_for_statistics(&mut changed);
    }
    let obstacle = description.as_ref().and_then(|device| pass_clock::obstacle_of(&device.info));
    let has_host_reset = description.is_some()
        && obstacle.is_none()
        && additions.ask_for_host_reset(&instance.raw, physical, &mut changed);

    let result = (instance.raw.fp_v1_0().create_device)(physical, &changed, allocator, created);
    if result == vk::Result::SUCCESS {
        let mut device = LayerDevice::new(instance, *created, next, hooks::next_functions);
        device.tracker = guard(|| device.start_capture(description, given, set_loader_data));
        if let Some(tracker) = &mut device.tracker {
            let reset = has_host_reset
                .then(|| next(*created, c"vkResetQueryPoolEXT".as_ptr()))
                .flatten();
            tracker.state.properties.reset_queries = reset
                .map(|function| transmute::<VoidFunction, vk::PFN_vkResetQueryPool>(function))
                .ok_or(obstacle.unwrap_or(Undivided::NoHostReset));
        }
        DEVICES.insert(*created, device);
    }
    result
}

unsafe extern "system" fn destroy_device(handle: vk::Device, allocator: *const vk::AllocationCallbacks) {
    if let Some(device) = DEVICES.remove(handle) {
        if let Some(tracker) = &device.tracker {
            let finished = guard(|| {
                tracker.finish();
                Some(())
            });
            if finished.is_none() {
                // Leak the objects that the layer could not destroy. They must not be destroyed after the device.
                std::mem::forget(Arc::clone(&device));
            }
        }
        (device.raw.fp_v1_0().destroy_device)(handle, allocator);
    }
}

type StatisticsFeature = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR<'static>;
type HostResetFeature = vk::PhysicalDeviceHostQueryResetFeatures<'static>;

/// Owns what the layer's changed `VkDeviceCreateInfo` points to. It must not move until the device has been
/// created.
#[derive(Default)]
struct DeviceInfoAdditions {
    extensions: Vec<*const c_char>,
    feature: StatisticsFeature,
    host_reset: HostResetFeature,
    copies: ChainCopy,
}

impl DeviceInfoAdditions {
    /// Adds the extension and the feature for pipeline statistics to `info`. Returns false if that is not possible.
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
                        "the program turns the feature pipelineExecutableInfo off, so there are no statistics; \
                         use --save, and give the saved list to `stats`",
                    );
                    return false;
                }
            }
            Some(_) => {}
        }

        self.add_extension(info, statistics::NAME);
        true
    }

    /// Adds the extension and the feature that let the host reset queries. Returns false if that is not possible.
    unsafe fn ask_for_host_reset(
        &mut self,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        info: &mut vk::DeviceCreateInfo,
    ) -> bool {
        // A device that has the extension must have the feature.
        let offered = instance.enumerate_device_extension_properties(physical).unwrap_or_default();
        if !offered
            .iter()
            .any(|extension| extension.extension_name_as_c_str() == Ok(host_query_reset::NAME))
        {
            return false;
        }

        let is_enabled = if let Some(core) = chain::find::<vk::PhysicalDeviceVulkan12Features>(info.p_next) {
            let enable = |core: &mut vk::PhysicalDeviceVulkan12Features| core.host_query_reset = vk::TRUE;
            core.host_query_reset == vk::TRUE || self.copies.edit(&mut info.p_next, enable)
        } else if let Some(feature) = chain::find::<HostResetFeature>(info.p_next) {
            let enable = |feature: &mut HostResetFeature| feature.host_query_reset = vk::TRUE;
            feature.host_query_reset == vk::TRUE || self.copies.edit(&mut info.p_next, enable)
        } else {
            self.host_reset = HostResetFeature { p_next: info.p_next.cast_mut(), ..Default::default() }
                .host_query_reset(true);
            info.p_next = (&raw const self.host_reset).cast();
            true
        };
        if is_enabled {
            self.add_extension(info, host_query_reset::NAME);
        }
        is_enabled
    }

    unsafe fn add_extension(&mut self, info: &mut vk::DeviceCreateInfo, extension: &'static CStr) {
        self.extensions = slice(info.pp_enabled_extension_names, info.enabled_extension_count).to_vec();
        self.extensions.retain(|&name| CStr::from_ptr(name) != extension);
        self.extensions.push(extension.as_ptr());
        info.pp_enabled_extension_names = self.extensions.as_ptr();
        info.enabled_extension_count = self.extensions.len() as u32;
    }
}
