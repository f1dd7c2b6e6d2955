//! Lists the physical devices, and chooses one.

use super::DeviceOptions;
use super::instance::{Instance, no_device};
pub use super::queries::PhysicalDevice;
use super::queries::describe;
use crate::plan::Queue;
use crate::{Error, Result};

/// Lists every Vulkan 1.1 device that can compute, with discrete GPUs first. It is an error if there is none.
///
/// Each is described with a queue of the kind `queue` if it has one, and otherwise with its first that can compute.
pub fn enumerate(instance: &Instance, queue: Option<Queue>) -> Result<Vec<PhysicalDevice>> {
    // SAFETY: the instance is alive. Loaders report "no driver found a device" as a failure.
    let handles = unsafe { instance.raw.enumerate_physical_devices() }.unwrap_or_default();
    // SAFETY: the instance has just listed them, and it was created for Vulkan 1.1 or later.
    let described = handles
        .into_iter()
        .filter_map(|handle| unsafe { describe(&instance.raw, handle, queue) });
    let mut devices: Vec<_> = described.collect();
    devices.sort_by_key(|device| device.info.kind);
    if devices.is_empty() { Err(no_device()) } else { Ok(devices) }
}

/// Chooses the device whose index is `wanted`, or whose name contains it. The default is the first device.
pub fn choose(instance: &Instance, wanted: Option<&str>, queue: Option<Queue>) -> Result<PhysicalDevice> {
    let mut devices = enumerate(instance, queue)?;
    let wanted = wanted.unwrap_or("0");
    let named = |device: &PhysicalDevice| device.info.name.to_lowercase().contains(&wanted.to_lowercase());
    let index = match DeviceOptions::index_in(wanted) {
        Some(index) => Some(index).filter(|&index| index < devices.len()),
        None => devices.iter().position(named),
    };
    let Some(index) = index else {
        let known: Vec<_> = devices
            .iter()
            .enumerate()
            .map(|(index, device)| format!("{index}: {}", device.info.name))
            .collect();
        return Err(Error::Input(format!(
            "no device matches `{wanted}`; the devices are {}",
            known.join("; ")
        )));
    };

    let device = devices.swap_remove(index);
    if let Some(queue) = queue
        && device.info.queue != Some(queue)
    {
        let kind = if queue == Queue::Compute { "compute-only" } else { "graphics" };
        return Err(Error::Input(format!("{} has no {kind} queue; leave out --queue", device.info.name)));
    }
    Ok(device)
}
