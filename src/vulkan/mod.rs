//! A thin runtime on ash, and the executor that runs plans on Vulkan. Apart from the capture layer and the
//! sources of counters, all of vkarms's `unsafe` code is here.
//!
//! - `instance`, `physical`, `features` and `context` open a device.
//! - `pipeline` compiles shaders, once `needs` has checked that the device supports them.
//! - `replay` compiles a pipeline from an archive, with the layout and state that were recorded.
//! - `loaded_plan` binds a plan's passes to buffers and images, and `barriers` works out the barriers between them.
//! - `commands` records and submits that work, and `executor` drives all of it.
//! - `counting` runs passes one at a time, for the hardware's counters to be read.

mod barriers;
mod commands;
mod context;
mod counting;
mod descriptors;
mod draw;
mod driver_variables;
mod executor;
mod features;
mod graphics;
mod image;
mod instance;
mod layout;
mod loaded_plan;
mod matrices;
mod memory;
mod multisampled;
mod needs;
mod physical;
mod pipeline;
mod pipeline_cache;
pub mod queries;
mod ray_tracing;
mod registry;
mod render_pass;
mod replay;
mod sampler;
mod statistics;
mod subgroups;
mod transfers;

use ash::vk;

pub use executor::VulkanExecutor;
pub use instance::loader_version;
pub use statistics::{executable, stages};

use crate::plan::{Device, Queue};
use crate::{Error, Result};

/// Which device to open, and how.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct DeviceOptions {
    /// Part of a device's name, its index in `vkarms devices`, or `lavapipe` for the one that `vkarms drivers install`
    /// unpacks. Default: a discrete GPU first.
    pub device: Option<String>,
    /// Require this subgroup size of every compute pipeline.
    pub wave: Option<u32>,
    /// Turn off robust buffer access, which is on by default as in Chrome.
    pub no_robust: bool,
    /// Run under the Khronos validation layer, with synchronization validation; any message is an error.
    pub validate: bool,
    /// The kind of queue to run on, which can change how much shared memory there is. Default: graphics.
    pub queue: Option<Queue>,
    /// Whether to enable density maps and shading-rate images, in place of the shading rates that exclude them.
    pub(crate) density_maps: bool,
}

impl DeviceOptions {
    /// The index that a value of [`Self::device`] stands for. `4090` is a name, but `1` is never the 1 in "H100".
    pub(crate) fn index_in(device: &str) -> Option<usize> {
        device.parse().ok().filter(|&index| index < 100)
    }
}

/// Whether a name is that of a variable which the loader or a driver reads.
pub fn is_driver_setting(name: &str) -> bool {
    let is_upper_case = !name.contains(char::is_lowercase);
    is_upper_case
        && (name.starts_with("VK_") || name.starts_with("VKARMS_") || driver_variables::is_drivers(name))
}

/// Every Vulkan device, in the order of the indices that [`DeviceOptions::device`] takes.
pub fn devices() -> Result<Vec<Device>> {
    let instance = instance::Instance::new(&DeviceOptions::default(), None)?;
    Ok(physical::enumerate(&instance, None)?
        .into_iter()
        .map(|physical| physical.info)
        .collect())
}

/// For `map_err`: converts a Vulkan error code. `doing` names what the driver was working on, such as "a view".
fn failed(doing: &str) -> impl FnOnce(vk::Result) -> Error + '_ {
    move |code| match code {
        vk::Result::ERROR_DEVICE_LOST => Error::DeviceLost(doing.into()),
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY => {
            Error::OutOfMemory(doing.into())
        }
        _ => Error::Environment(format!("the Vulkan driver failed ({code:?}) on {doing}")),
    }
}

/// The error for a shader or plan that needs something that the device does not have.
fn lacking(what: &str) -> Error {
    Error::Unsupported(format!("it needs {what}, which this device lacks"))
}

/// Refuses the first need that is past the device's limit.
///
/// Each entry has what is counted, how many are needed and the limit, such as `("samplers", 20, 16)`.
fn check_needs<const N: usize>(needs: [(&str, u64, u32); N]) -> Result<()> {
    for (what, need, limit) in needs {
        if need > limit.into() {
            return Err(Error::Unsupported(format!("it needs {need} {what}; this device allows {limit}")));
        }
    }
    Ok(())
}
