//! The device and driver on which a result was measured.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Limits;

/// A Vulkan device.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Device {
    /// Its name, as the driver gives it.
    pub name: String,
    /// What kind of processor it is.
    pub kind: DeviceKind,
    /// The PCI vendor id.
    pub vendor_id: u32,
    /// The PCI device id.
    pub device_id: u32,
    /// The driver's name.
    pub driver: String,
    /// The driver's `VkDriverId`.
    pub driver_id: Option<i32>,
    /// The driver's version, in its vendor's spelling.
    pub driver_version: String,
    /// Vulkan's `pipelineCacheUUID` in hexadecimal, which tells two builds of one version of a driver apart.
    pub pipeline_cache_uuid: Option<String>,
    /// The environment variables that were set and that can change a driver's code or speed, such as `ACO_DEBUG`. It is
    /// `None` where they are not known.
    pub variables: Option<BTreeMap<String, String>>,
    /// The Vulkan version that it supports.
    pub api_version: String,
    /// Nanoseconds in one timestamp tick, if it has timestamps.
    pub timestamp_period_ns: Option<f64>,
    /// How many bits of a timestamp are valid.
    pub timestamp_bits: Option<u32>,
    /// Whether the driver reports statistics for pipelines.
    pub statistics: bool,
    /// The kind of queue that it was opened with, which can change its timestamps and its shared memory.
    pub queue: Option<Queue>,
    /// Its limits for compute work.
    pub limits: Limits,
}

/// Kinds of device, in the order in which they are chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DeviceKind {
    /// A GPU with its own memory.
    Discrete,
    /// A GPU that shares the CPU's memory.
    Integrated,
    /// A GPU seen through a virtual machine.
    Virtual,
    /// None of the others.
    #[default]
    Other,
    /// A software driver. Its times say nothing about GPUs.
    Cpu,
}

/// A kind of queue that can run compute work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Queue {
    /// A queue that can also draw, as a renderer's main queue and Dawn's can.
    Graphics,
    /// A queue that cannot draw, as is used for asynchronous compute.
    Compute,
}

impl Queue {
    /// The queue's name for `--queue`.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Graphics => "graphics",
            Self::Compute => "compute",
        }
    }
}

impl Device {
    /// Whether the device was opened with a compute queue. A device that names no queue counts as on the graphics
    /// queue.
    pub(crate) fn is_on_compute_queue(&self) -> bool {
        self.queue == Some(Queue::Compute)
    }

    /// Whether two results come from one model of device and one kind of queue.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.name == other.name && self.is_on_compute_queue() == other.is_on_compute_queue()
    }

    /// The driver's name and version, as one phrase.
    pub(crate) fn driver_and_version(&self) -> String {
        // Turnip calls itself "turnip Mesa driver", and its version says Mesa again.
        format!("{} {}", self.driver.trim_end_matches(" Mesa driver"), self.driver_version)
    }

    /// The words that follow the driver's name if any variables change it, such as `, with ACO_DEBUG=noopt`.
    pub(crate) fn variables_phrase(&self) -> String {
        let variables = self.variables.iter().flatten();
        let settings: Vec<String> = variables.map(|(name, value)| format!("{name}={value}")).collect();
        if settings.is_empty() { String::new() } else { format!(", with {}", settings.join(" ")) }
    }

    /// Whether it is a software driver.
    pub fn is_cpu(&self) -> bool {
        self.kind == DeviceKind::Cpu
    }

    /// Whether its driver is Mesa's for the CPU.
    pub(crate) fn is_lavapipe(&self) -> bool {
        self.driver_id == Some(ash::vk::DriverId::MESA_LLVMPIPE.as_raw())
    }

    /// Whether each timestamp needs a barrier after it, to be taken at its place among the commands.
    ///
    /// From the first render pass of a submit on, lavapipe queues timestamps for its rasteriser, which starts at the
    /// next barrier. A dispatch does not wait for that queue, so it would run before both of its timestamps.
    pub(crate) fn defers_timestamps(&self) -> bool {
        self.is_cpu()
    }
}

impl std::fmt::Display for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let queue = if self.is_on_compute_queue() { " (compute queue)" } else { "" };
        write!(f, "{}{queue}, driver {}", self.name, self.driver_and_version())
    }
}
