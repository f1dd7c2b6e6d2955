//! The Vulkan layer: it joins the loader's chain, claims a driver, and follows dispatches. The offsets are those of
//! `vulkan_core.h` and `vk_layer.h` on a 64-bit system.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::sync::Mutex;

use crate::{Struct, cupti, get, log, query, set};

type Lookup = unsafe extern "system" fn(usize, *const c_char) -> usize;

/// The `VkStructureType`s that matter here.
const LOADER_INSTANCE_INFO: u32 = 47;
const LOADER_DEVICE_INFO: u32 = 48;
const ID_PROPERTIES: u32 = 1_000_071_004;
const QUERY_FEATURES: u32 = 1_000_116_000;
const DRIVER_PROPERTIES: u32 = 1_000_196_000;

const NVIDIA: u32 = 4;
/// The size of a `VkExtensionProperties`.
const EXTENSION_BYTES: usize = 260;

/// The next layer's form of each function that this one replaces.
static NEXT: Mutex<BTreeMap<CString, usize>> = Mutex::new(BTreeMap::new());
static NEXT_FOR_INSTANCE: Mutex<Option<Lookup>> = Mutex::new(None);
static NEXT_FOR_DEVICE: Mutex<Option<Lookup>> = Mutex::new(None);

/// Calls the next layer's function of this name.
macro_rules! pass_on {
    ($name:literal ($($argument:expr),*) -> $result:ty) => {{
        let function: unsafe extern "system" fn($($crate::layer::inferred!($argument)),*) -> $result =
            std::mem::transmute($crate::layer::next($name));
        function($($argument),*)
    }};
}
macro_rules! inferred {
    ($argument:expr) => {
        _
    };
}
pub(crate) use {inferred, pass_on};

pub fn next(name: &CStr) -> usize {
    NEXT.lock().unwrap()[name]
}

fn driver() -> u32 {
    std::env::var("MOCK_DRIVER").unwrap().parse().unwrap()
}

/// The structs of a type in a `pNext` chain.
pub unsafe fn in_chain(head: Struct, kind: u32) -> impl Iterator<Item = Struct> {
    let following = |link: &Struct| Some(get::<Struct>(*link, 8)).filter(|next| !next.is_null());
    std::iter::successors(Some(head), following).filter(move |&link| get::<u32>(link, 0) == kind)
}

/// Takes this layer's link out of the loader's list.
unsafe fn take_link(info: Struct, kind: u32) -> Struct {
    let list = in_chain(info, kind).find(|&found| get::<u32>(found, 16) == 0).unwrap();
    let link: Struct = get(list, 24);
    set(list, 24, get::<Struct>(link, 0));
    link
}

/// This layer's form of a function, or else the next layer's.
unsafe fn look_up(lookup: Option<Lookup>, handle: usize, name: *const c_char) -> usize {
    let next = lookup.filter(|_| handle != 0).map_or(0, |lookup| lookup(handle, name));
    let name = CStr::from_ptr(name);
    let own: *const () = match name.to_str().unwrap() {
        "vkGetInstanceProcAddr" => mock_instance_function as _,
        "vkGetDeviceProcAddr" => mock_device_function as _,
        "vkCreateInstance" => create_instance as _,
        "vkCreateDevice" => create_device as _,
        "vkEnumerateDeviceExtensionProperties" => extensions as _,
        "vkGetPhysicalDeviceProperties2" => properties as _,
        "vkGetPhysicalDeviceFeatures2" => features as _,
        "vkCmdDispatch" => dispatch as _,
        "vkCmdCopyBuffer" => copy as _,
        other => query::function(other),
    };
    if own.is_null() {
        return next;
    }
    if next != 0 {
        NEXT.lock().unwrap().insert(name.into(), next);
    }
    own as usize
}

#[unsafe(no_mangle)]
unsafe extern "system" fn mock_instance_function(instance: usize, name: *const c_char) -> usize {
    let lookup = *NEXT_FOR_INSTANCE.lock().unwrap();
    look_up(lookup, instance, name)
}

#[unsafe(no_mangle)]
unsafe extern "system" fn mock_device_function(device: usize, name: *const c_char) -> usize {
    let lookup = *NEXT_FOR_DEVICE.lock().unwrap();
    look_up(lookup, device, name)
}

unsafe extern "system" fn create_instance(info: Struct, allocator: usize, instance: usize) -> i32 {
    let lookup: Lookup = get(take_link(info, LOADER_INSTANCE_INFO), 8);
    *NEXT_FOR_INSTANCE.lock().unwrap() = Some(lookup);
    NEXT.lock()
        .unwrap()
        .insert(c"vkCreateInstance".into(), lookup(0, c"vkCreateInstance".as_ptr()));
    let code = pass_on!(c"vkCreateInstance"(info, allocator, instance) -> i32);
    mock_instance_function(get(instance as Struct, 0), c"vkCreateDevice".as_ptr());
    code
}

/// Opens the device without the features that lavapipe lacks. The loader leaves out the extension itself.
unsafe extern "system" fn create_device(
    physical: usize,
    info: Struct,
    allocator: usize,
    device: usize,
) -> i32 {
    *NEXT_FOR_DEVICE.lock().unwrap() = Some(get(take_link(info, LOADER_DEVICE_INFO), 16));
    let asked = in_chain(info, QUERY_FEATURES)
        .next()
        .map(|features| (features, get::<u32>(features, 16)));
    if let Some((features, _)) = asked {
        set(features, 16, 0u32);
    }
    let code = pass_on!(c"vkCreateDevice"(physical, info, allocator, device) -> i32);
    if let Some((features, wanted)) = asked {
        set(features, 16, wanted);
    }
    code
}

unsafe extern "system" fn extensions(physical: usize, layer: usize, count: *mut u32, list: Struct) -> i32 {
    let code = pass_on!(c"vkEnumerateDeviceExtensionProperties"(physical, layer, count, list) -> i32);
    if driver() != NVIDIA {
        if !list.is_null() {
            let mut extension = [0u8; EXTENSION_BYTES];
            let name = b"VK_KHR_performance_query";
            extension[..name.len()].copy_from_slice(name);
            set(list, *count as usize * EXTENSION_BYTES, extension);
        }
        *count += 1;
    }
    code
}

unsafe extern "system" fn properties(physical: usize, head: Struct) {
    pass_on!(c"vkGetPhysicalDeviceProperties2"(physical, head) -> ());
    for found in in_chain(head, DRIVER_PROPERTIES) {
        set(found, 16, driver());
    }
    for found in in_chain(head, ID_PROPERTIES) {
        set(found, 16, cupti::UUID);
    }
}

unsafe extern "system" fn features(physical: usize, head: Struct) {
    pass_on!(c"vkGetPhysicalDeviceFeatures2"(physical, head) -> ());
    for found in in_chain(head, QUERY_FEATURES) {
        set(found, 16, 1u32);
    }
}

/// Work is counted as it is recorded, since vkarms submits each recording once, and straight away.
unsafe extern "system" fn dispatch(commands: usize, x: u32, y: u32, z: u32) {
    log(&format!("dispatch {}", x * y * z));
    count(x * y * z);
    pass_on!(c"vkCmdDispatch"(commands, x, y, z) -> ());
}

/// A copy restores a buffer. It counts as many workgroups, so that it spoils any figure that it gets into.
unsafe extern "system" fn copy(commands: usize, from: u64, to: u64, regions: u32, list: usize) {
    log("copy");
    count(1000);
    pass_on!(c"vkCmdCopyBuffer"(commands, from, to, regions, list) -> ());
}

fn count(groups: u32) {
    query::count(groups);
    cupti::count(groups);
}
