//! A device that is being captured, and the objects that the program has made on it.

use std::sync::{Arc, Mutex};

use ash::khr::pipeline_executable_properties as statistics;
use ash::vk;

use super::abi::{LayerInstance, SetLoaderData};
use super::lifting::descriptors::Descriptors;
use super::lifting::graphics::{GraphicsObjects, RenderingFunctions};
use super::lifting::resources::TrackedResources;
use super::memory::MemoryPool;
use super::objects::Pipelines;
use super::properties::DeviceProperties;

/// All that the layer knows about a captured device, apart from its command buffers.
pub struct DeviceState {
    pub raw: ash::Device,
    /// The number that the command gave the device.
    pub number: u32,
    pub properties: DeviceProperties,
    pub set_loader_data: SetLoaderData,
    /// The functions that read a pipeline's statistics, if the device has them enabled.
    pub statistics: Option<statistics::Device>,
    pub picoseconds_per_tick: f64,
    /// Whether each timestamp needs a barrier after it. `Device::defers_timestamps` gives the reason.
    pub defers_timestamps: bool,
    pub memory_pool: Arc<MemoryPool>,
    pub pipelines: Mutex<Pipelines>,
    /// Empty unless something is to be lifted.
    pub resources: Mutex<TrackedResources>,
    /// Empty unless something is to be lifted.
    pub descriptors: Mutex<Descriptors>,
    /// Empty unless something is to be lifted.
    pub graphics: Mutex<GraphicsObjects>,
    pub rendering: Option<RenderingFunctions>,
    pub instance: Arc<LayerInstance>,
    pub physical: vk::PhysicalDevice,
}
