//! The layer as the loader sees it: its entry points, and the line that no panic crosses.
//!
//! Every `unsafe fn` in here has one contract: its arguments are those of a valid Vulkan call that is under way.
#![allow(unsafe_op_in_unsafe_fn, reason = "that contract is all that any block could say")]

mod bindings;
mod chain;
mod descriptors;
mod device;
mod flights;
mod holds;
mod hooks;
mod link;
mod loader;
mod memory;
mod pipelines;
mod recording;
mod resources;
mod snapshot;
mod traits;

use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ash::vk;

/// Set by a panic. What the layer knows may then be wrong, so it only passes calls on.
static BROKEN: AtomicBool = AtomicBool::new(false);

#[unsafe(no_mangle)]
unsafe extern "system" fn vkNegotiateLoaderLayerInterfaceVersion(
    interface: &mut loader::Interface,
) -> vk::Result {
    if interface.version < loader::INTERFACE_VERSION {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    }
    // This library has its own standard library, so the hook is not the program's, whose streams it must not use.
    #[cfg(layer)]
    std::panic::set_hook(Box::new(|panic| {
        link::warn(format!("the layer failed, and recorded nothing from then on ({panic})"));
    }));
    interface.version = loader::INTERFACE_VERSION;
    interface.instance_function = Some(instance_function);
    interface.device_function = Some(device_function);
    vk::Result::SUCCESS
}

unsafe extern "system" fn instance_function(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    let wanted = CStr::from_ptr(name);
    loader::function(wanted).or_else(|| {
        let next = (loader::instance(instance)?.next)(instance, name)?;
        hooks::named(wanted).or(Some(next))
    })
}

unsafe extern "system" fn device_function(device: vk::Device, name: *const c_char) -> vk::PFN_vkVoidFunction {
    let (wanted, next) = (CStr::from_ptr(name), (loader::device(device)?.next_function)(device, name)?);
    loader::function(wanted).or_else(|| hooks::named(wanted)).or(Some(next))
}

/// Does the layer's own part of a call. The program's part is never inside it.
fn guard<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    guard_with(&BROKEN, work)
}

fn guard_with<T>(broken: &AtomicBool, work: impl FnOnce() -> Option<T>) -> Option<T> {
    if broken.load(Ordering::Relaxed) {
        return None;
    }
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        broken.store(true, Ordering::Relaxed);
        None
    })
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Vulkan lets the pointer be anything when the count is 0.
unsafe fn slice<'a, T>(pointer: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        Ok(count @ 1..) if !pointer.is_null() => std::slice::from_raw_parts(pointer, count),
        _ => &[],
    }
}

unsafe fn text(pointer: *const c_char) -> Option<String> {
    (!pointer.is_null()).then(|| CStr::from_ptr(pointer).to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_stays_inside_and_ends_the_layers_work() {
        let broken = AtomicBool::new(false);
        assert_eq!(guard_with(&broken, || Some(1)), Some(1));
        assert_eq!(guard_with::<u8>(&broken, || panic!("a fault")), None);
        assert_eq!(guard_with(&broken, || Some(1)), None);
    }
}
