//! Queries a driver about a physical device and about a pipeline. This file is also part of the capture layer's
//! crate.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};

use ash::{ext, khr, vk};
use serde::{Deserialize, Serialize};

use crate::plan::{Device, DeviceKind, Limits, Queue};

/// The newest version whose rules the runtime was written against.
pub const NEWEST_API: u32 = vk::API_VERSION_1_3;

/// NVIDIA's PCI vendor id.
const NVIDIA: u32 = 0x10DE;

/// A physical device, with what has been queried about it.
#[derive(Clone)]
pub struct PhysicalDevice {
    pub handle: vk::PhysicalDevice,
    /// The description that goes into records.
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

impl PhysicalDevice {
    /// Whether the device supports an extension, enabled or not.
    pub fn has(&self, extension: &CStr) -> bool {
        extension.to_str().is_ok_and(|name| self.extensions.contains(name))
    }
}

/// One executable of a pipeline, as the driver lists it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReportedExecutable {
    pub name: String,
    /// Its `VkShaderStageFlags`.
    pub stages: u32,
    pub subgroup_size: u32,
    pub statistics: Vec<(String, serde_json::Value)>,
}

/// Queries a physical device, and chooses its queue family: one of the kind `queue` if it has one.
///
/// Returns `None` if the device cannot compute, or is older than Vulkan 1.1.
///
/// # Safety
/// The instance must be alive and of Vulkan 1.1 or later, and `handle` must be one of its devices.
pub unsafe fn describe(
    raw: &ash::Instance,
    handle: vk::PhysicalDevice,
    queue: Option<Queue>,
) -> Option<PhysicalDevice> {
    // SAFETY: the caller's promise. These are queries of Vulkan 1.0.
    let (properties, memory, families, extensions) = unsafe {
        (
            raw.get_physical_device_properties(handle),
            raw.get_physical_device_memory_properties(handle),
            raw.get_physical_device_queue_family_properties(handle),
            raw.enumerate_device_extension_properties(handle).ok()?,
        )
    };
    let family = choose_family(&families, queue)?;
    if properties.api_version < vk::API_VERSION_1_1 {
        return None;
    }

    let mut physical = PhysicalDevice {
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

    let mut control_features = vk::PhysicalDeviceSubgroupSizeControlFeatures::default();
    if physical.has(ext::subgroup_size_control::NAME) {
        chain = chain.push_next(&mut control);
        let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut control_features);
        // SAFETY: the device has the struct's extension.
        unsafe { raw.get_physical_device_features2(handle, &mut features) };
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
        kind: device_kind(properties.device_type),
        vendor_id: properties.vendor_id,
        device_id: properties.device_id,
        driver: text(&driver.driver_name),
        driver_id: has_driver.then_some(driver.driver_id.as_raw()),
        driver_version: driver_version(&properties, &driver),
        pipeline_cache_uuid: Some(format!("{:032x}", u128::from_be_bytes(properties.pipeline_cache_uuid))),
        variables: Some(super::driver_variables::of_this_process()),
        api_version: version(properties.api_version),
        timestamp_period_ns: has_timestamps.then_some(period),
        timestamp_bits: has_timestamps.then_some(bits),
        statistics: physical.has(khr::pipeline_executable_properties::NAME),
        queue: queue_kind(&families[family]),
        limits: limits(&properties.limits, &memory, &subgroup, &control, &control_features),
    };
    Some(physical)
}

/// The kind of a queue family, or `None` if it cannot compute.
fn queue_kind(family: &vk::QueueFamilyProperties) -> Option<Queue> {
    if !family.queue_flags.contains(vk::QueueFlags::COMPUTE) {
        None
    } else if family.queue_flags.contains(vk::QueueFlags::GRAPHICS) {
        Some(Queue::Graphics)
    } else {
        Some(Queue::Compute)
    }
}

/// The index of the first family of the wanted kind, which is graphics by default, or else of any that can compute.
fn choose_family(families: &[vk::QueueFamilyProperties], wanted: Option<Queue>) -> Option<usize> {
    let wanted = wanted.unwrap_or(Queue::Graphics);
    let of_wanted_kind = families.iter().position(|family| queue_kind(family) == Some(wanted));
    of_wanted_kind.or_else(|| families.iter().position(|family| queue_kind(family).is_some()))
}

fn device_kind(device_type: vk::PhysicalDeviceType) -> DeviceKind {
    match device_type {
        vk::PhysicalDeviceType::DISCRETE_GPU => DeviceKind::Discrete,
        vk::PhysicalDeviceType::INTEGRATED_GPU => DeviceKind::Integrated,
        vk::PhysicalDeviceType::VIRTUAL_GPU => DeviceKind::Virtual,
        vk::PhysicalDeviceType::CPU => DeviceKind::Cpu,
        _ => DeviceKind::Other,
    }
}

/// Gathers the limits that plans are checked against.
fn limits(
    limits: &vk::PhysicalDeviceLimits,
    memory: &vk::PhysicalDeviceMemoryProperties,
    subgroup: &vk::PhysicalDeviceSubgroupProperties,
    control: &vk::PhysicalDeviceSubgroupSizeControlProperties,
    control_features: &vk::PhysicalDeviceSubgroupSizeControlFeatures,
) -> Limits {
    use vk::SubgroupFeatureFlags;
    let operations = SubgroupFeatureFlags::BASIC
        | SubgroupFeatureFlags::VOTE
        | SubgroupFeatureFlags::BALLOT
        | SubgroupFeatureFlags::ARITHMETIC
        | SubgroupFeatureFlags::SHUFFLE
        | SubgroupFeatureFlags::SHUFFLE_RELATIVE;
    let heaps = memory.memory_heaps_as_slice().iter();
    let device_local = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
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
        memory_bytes: device_local.map(|heap| heap.size).max().unwrap_or(0),
        subgroup_size: subgroup.subgroup_size,
        subgroup_sizes: (control.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE))
            .then_some([control.min_subgroup_size, control.max_subgroup_size]),
        subgroup_operations: subgroup.supported_stages.contains(vk::ShaderStageFlags::COMPUTE)
            && subgroup.supported_operations.contains(operations),
        full_subgroups: Some(control_features.compute_full_subgroups == vk::TRUE),
    }
}

/// The driver's own text for its version, or else its version number, which NVIDIA packs in a way of its own.
fn driver_version(
    properties: &vk::PhysicalDeviceProperties,
    driver: &vk::PhysicalDeviceDriverProperties,
) -> String {
    let info = text(&driver.driver_info);
    if !info.is_empty() {
        return info;
    }
    let packed = properties.driver_version;
    match properties.vendor_id {
        NVIDIA => format!("{}.{}.{}", packed >> 22, (packed >> 14) & 0xFF, (packed >> 6) & 0xFF),
        _ => version(packed),
    }
}

/// Formats one of Vulkan's packed version numbers, as in `1.3.207`.
pub fn version(packed: u32) -> String {
    let major = vk::api_version_major(packed);
    let minor = vk::api_version_minor(packed);
    let patch = vk::api_version_patch(packed);
    format!("{major}.{minor}.{patch}")
}

/// Lists a pipeline's executables with their statistics.
///
/// # Safety
/// The pipeline must be alive, be of the extension's device, and have been created to capture its statistics. That
/// device must have the feature `pipelineExecutableInfo` on.
pub unsafe fn executables(
    extension: &khr::pipeline_executable_properties::Device,
    pipeline: vk::Pipeline,
) -> ash::prelude::VkResult<Vec<ReportedExecutable>> {
    let info = vk::PipelineInfoKHR::default().pipeline(pipeline);
    // SAFETY: the caller's promise.
    let listed = unsafe { extension.get_pipeline_executable_properties(&info) }?;
    let report = |(index, properties): (u32, vk::PipelineExecutablePropertiesKHR)| {
        let info = vk::PipelineExecutableInfoKHR::default()
            .pipeline(pipeline)
            .executable_index(index);
        // SAFETY: the same, and the index is the driver's own.
        let found = unsafe { extension.get_pipeline_executable_statistics(&info) }?;
        let named = |statistic: &vk::PipelineExecutableStatisticKHR| {
            // SAFETY: the driver has just filled it in.
            (text(&statistic.name), unsafe { value(statistic) })
        };
        Ok(ReportedExecutable {
            name: text(&properties.name),
            stages: properties.stages.as_raw(),
            subgroup_size: properties.subgroup_size,
            statistics: found.iter().map(named).collect(),
        })
    };
    (0..).zip(listed).map(report).collect()
}

/// Reads a statistic's value out of its union.
///
/// # Safety
/// The statistic's `format` must name the field of its `value` that was written.
unsafe fn value(statistic: &vk::PipelineExecutableStatisticKHR) -> serde_json::Value {
    // SAFETY: the caller's promise.
    unsafe {
        match statistic.format {
            vk::PipelineExecutableStatisticFormatKHR::BOOL32 => (statistic.value.b32 != vk::FALSE).into(),
            vk::PipelineExecutableStatisticFormatKHR::INT64 => statistic.value.i64.into(),
            vk::PipelineExecutableStatisticFormatKHR::FLOAT64 => statistic.value.f64.into(),
            vk::PipelineExecutableStatisticFormatKHR::UINT64 => statistic.value.u64.into(),
            // A newer format may be narrower than any of the fields that are known.
            _ => serde_json::Value::Null,
        }
    }
}

/// A string that the driver wrote into a fixed array.
pub fn text(characters: &[c_char]) -> String {
    let bytes: Vec<u8> = characters
        .iter()
        .map(|character| character.to_ne_bytes()[0])
        .take_while(|&byte| byte != 0)
        .collect();
    String::from_utf8_lossy(&bytes).into_owned()
}
