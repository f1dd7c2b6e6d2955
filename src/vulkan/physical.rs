//! What each device is and supports, and choosing one.

use std::collections::BTreeSet;
use std::ffi::CStr;

use ash::{ext, khr, vk};

use super::instance::{Instance, NEWEST_API, no_device};
use super::text;
use crate::plan::{Device, DeviceKind, Limits, Queue};
use crate::{Error, Result};

const NVIDIA: u32 = 0x10DE;

#[derive(Clone)]
pub struct Physical {
    pub handle: vk::PhysicalDevice,
    pub info: Device,
    /// The Vulkan version that the runtime may use on it.
    pub api: u32,
    pub extensions: BTreeSet<String>,
    /// The queue family for compute work.
    pub family: u32,
    /// The least and greatest subgroup size that the driver may choose, if it says.
    pub subgroup_range: Option<[u32; 2]>,
    /// The most subgroups in a workgroup whose subgroup size is required.
    pub max_subgroups: u32,
    pub limits: vk::PhysicalDeviceLimits,
}

impl Physical {
    pub fn has(&self, extension: &CStr) -> bool {
        extension.to_str().is_ok_and(|name| self.extensions.contains(name))
    }
}

/// Every Vulkan 1.1 device that can compute, discrete GPUs first. There is at least one.
/// Each has a queue of this kind if it can, and else its first for compute work.
pub fn enumerate(instance: &Instance, queue: Option<Queue>) -> Result<Vec<Physical>> {
    // SAFETY: the instance is alive. Loaders report "no driver found a device" as a failure.
    let handles = unsafe { instance.raw.enumerate_physical_devices() }.unwrap_or_default();
    let mut devices: Vec<_> =
        handles.into_iter().filter_map(|handle| describe(instance, handle, queue)).collect();
    devices.sort_by_key(|device| device.info.kind);
    if devices.is_empty() { Err(no_device()) } else { Ok(devices) }
}

/// The device with this index or with this text in its name, or else the first.
pub fn choose(instance: &Instance, wanted: Option<&str>, queue: Option<Queue>) -> Result<Physical> {
    let mut devices = enumerate(instance, queue)?;
    let wanted = wanted.unwrap_or("0");
    let named = |device: &Physical| device.info.name.to_lowercase().contains(&wanted.to_lowercase());
    // `--device 4090` is a name, but `--device 1` is never the 1 in "H100".
    let index = match wanted.parse::<usize>() {
        Ok(index) if index < 100 => Some(index).filter(|&index| index < devices.len()),
        _ => devices.iter().position(named),
    };
    let device = index.map(|index| devices.swap_remove(index)).ok_or_else(|| {
        let known: Vec<_> =
            devices.iter().enumerate().map(|(i, d)| format!("{i}: {}", d.info.name)).collect();
        Error::Input(format!("no device matches `{wanted}`; the devices are {}", known.join("; ")))
    })?;
    match queue.filter(|&queue| device.info.queue != Some(queue)) {
        None => Ok(device),
        Some(queue) => {
            let kind = if queue == Queue::Compute { "compute-only" } else { "graphics" };
            Err(Error::Input(format!("{} has no {kind} queue; leave out --queue", device.info.name)))
        }
    }
}

fn describe(instance: &Instance, handle: vk::PhysicalDevice, queue: Option<Queue>) -> Option<Physical> {
    let raw = &instance.raw;
    // SAFETY: queries about a device of this instance.
    let (properties, memory, families, extensions) = unsafe {
        (
            raw.get_physical_device_properties(handle),
            raw.get_physical_device_memory_properties(handle),
            raw.get_physical_device_queue_family_properties(handle),
            raw.enumerate_device_extension_properties(handle).ok()?,
        )
    };
    let kind = |family: &vk::QueueFamilyProperties| {
        let kind = if family.queue_flags.contains(vk::QueueFlags::GRAPHICS) {
            Queue::Graphics
        } else {
            Queue::Compute
        };
        family.queue_flags.contains(vk::QueueFlags::COMPUTE).then_some(kind)
    };
    let kinds: Vec<_> = families.iter().map(kind).collect();
    let wanted = kinds.iter().position(|&kind| kind == queue.or(Some(Queue::Graphics)));
    let family = wanted.or(kinds.iter().position(Option::is_some))?;
    if properties.api_version < vk::API_VERSION_1_1 {
        return None;
    }
    let mut physical = Physical {
        handle,
        info: Device::default(),
        api: properties.api_version.min(NEWEST_API),
        extensions: extensions.iter().map(|extension| text(&extension.extension_name)).collect(),
        family: family as u32,
        subgroup_range: None,
        max_subgroups: 0,
        limits: properties.limits,
    };

    let mut driver = vk::PhysicalDeviceDriverProperties::default();
    let mut subgroup = vk::PhysicalDeviceSubgroupProperties::default();
    let mut control = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
    let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroup);
    let has_driver = physical.has(khr::driver_properties::NAME);
    if has_driver {
        chain = chain.push_next(&mut driver);
    }
    if physical.has(ext::subgroup_size_control::NAME) {
        chain = chain.push_next(&mut control);
    }
    // SAFETY: the chain holds only structs that the device knows.
    unsafe { raw.get_physical_device_properties2(handle, &mut chain) };

    let period = f64::from(properties.limits.timestamp_period);
    let bits = families[family].timestamp_valid_bits;
    // RADV's null device has a period of infinity.
    let has_timestamps = bits > 0 && period.is_finite() && period > 0.0;
    physical.subgroup_range =
        (control.min_subgroup_size > 0).then_some([control.min_subgroup_size, control.max_subgroup_size]);
    physical.max_subgroups = control.max_compute_workgroup_subgroups;
    physical.info = Device {
        name: text(&properties.device_name),
        kind: match properties.device_type {
            vk::PhysicalDeviceType::DISCRETE_GPU => DeviceKind::Discrete,
            vk::PhysicalDeviceType::INTEGRATED_GPU => DeviceKind::Integrated,
            vk::PhysicalDeviceType::VIRTUAL_GPU => DeviceKind::Virtual,
            vk::PhysicalDeviceType::CPU => DeviceKind::Cpu,
            _ => DeviceKind::Other,
        },
        vendor_id: properties.vendor_id,
        device_id: properties.device_id,
        driver: text(&driver.driver_name),
        driver_id: has_driver.then_some(driver.driver_id.as_raw()),
        driver_version: Some(text(&driver.driver_info))
            .filter(|info| !info.is_empty())
            .unwrap_or_else(|| driver_version(&properties)),
        api_version: version(properties.api_version),
        timestamp_period_ns: has_timestamps.then_some(period),
        timestamp_bits: has_timestamps.then_some(bits),
        statistics: physical.has(khr::pipeline_executable_properties::NAME),
        queue: kinds[family],
        limits: limits(&properties.limits, &memory, &subgroup, &control),
    };
    Some(physical)
}

fn limits(
    limits: &vk::PhysicalDeviceLimits,
    memory: &vk::PhysicalDeviceMemoryProperties,
    subgroup: &vk::PhysicalDeviceSubgroupProperties,
    control: &vk::PhysicalDeviceSubgroupSizeControlProperties,
) -> Limits {
    use vk::SubgroupFeatureFlags as Op;
    let operations = Op::BASIC | Op::VOTE | Op::BALLOT | Op::ARITHMETIC | Op::SHUFFLE | Op::SHUFFLE_RELATIVE;
    let heaps = memory.memory_heaps_as_slice().iter();
    let own = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    Limits {
        threads: limits.max_compute_work_group_invocations,
        workgroup_size: limits.max_compute_work_group_size,
        groups: limits.max_compute_work_group_count,
        shared_bytes: limits.max_compute_shared_memory_size,
        storage_bytes: limits.max_storage_buffer_range.into(),
        uniform_bytes: limits.max_uniform_buffer_range.into(),
        push_constant_bytes: limits.max_push_constants_size,
        storage_buffers: limits.max_per_stage_descriptor_storage_buffers,
        image_size: limits.max_image_dimension2_d,
        memory_bytes: own.map(|heap| heap.size).max().unwrap_or(0),
        subgroup_size: subgroup.subgroup_size,
        subgroup_sizes: (control.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE))
            .then_some([control.min_subgroup_size, control.max_subgroup_size]),
        subgroup_operations: subgroup.supported_stages.contains(vk::ShaderStageFlags::COMPUTE)
            && subgroup.supported_operations.contains(operations),
    }
}

fn driver_version(properties: &vk::PhysicalDeviceProperties) -> String {
    let packed = properties.driver_version;
    match properties.vendor_id {
        NVIDIA => format!("{}.{}.{}", packed >> 22, (packed >> 14) & 0xFF, (packed >> 6) & 0xFF),
        _ => version(packed),
    }
}

pub fn version(packed: u32) -> String {
    let [major, minor, patch] = [vk::api_version_major, vk::api_version_minor, vk::api_version_patch];
    format!("{}.{}.{}", major(packed), minor(packed), patch(packed))
}
