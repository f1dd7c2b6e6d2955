//! The C interface between the Vulkan loader and a layer. The structs are those of Khronos's `vk_layer.h`.

use std::ffi::c_void;

use ash::vk;

pub const INTERFACE_VERSION: u32 = 2;
pub const DEVICE_INFO: vk::StructureType = vk::StructureType::LOADER_DEVICE_CREATE_INFO;
pub const INSTANCE_INFO: vk::StructureType = vk::StructureType::LOADER_INSTANCE_CREATE_INFO;
/// The values of `VkLayerFunction`.
pub const LINK: u32 = 0;
pub const DATA_CALLBACK: u32 = 1;

/// `VkNegotiateLayerInterface`.
#[repr(C)]
pub struct NegotiateLayerInterface {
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
    pub function: u32,
    pub value: *mut c_void,
}

/// `VkLayerDeviceLink`, or without its last field `VkLayerInstanceLink`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LayerLink {
    pub next: *mut c_void,
    pub instance_function: vk::PFN_vkGetInstanceProcAddr,
    pub device_function: Option<vk::PFN_vkGetDeviceProcAddr>,
}

/// `PFN_vkSetDeviceLoaderData`. It stores the loader's dispatch table in a command buffer that the layer itself has
/// allocated, which is needed before the command buffer can be used.
pub type SetLoaderData = unsafe extern "system" fn(vk::Device, vk::CommandBuffer) -> vk::Result;

pub type VoidFunction = unsafe extern "system" fn();

/// A Vulkan instance, as seen from this layer's place in the chain.
pub struct LayerInstance {
    pub raw: ash::Instance,
    /// The next layer's `vkGetInstanceProcAddr`.
    pub next: vk::PFN_vkGetInstanceProcAddr,
}
