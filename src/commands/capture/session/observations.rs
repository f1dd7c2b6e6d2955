//! What the layer has reported about the program's Vulkan objects.

use super::modules::ModuleStore;
use super::rows::CaptureRows;
use crate::plan::Device;

/// The devices, modules, pipelines and render passes of a captured program.
pub struct Observations {
    /// The layer refers to a device by its index in this list.
    pub devices: Vec<Device>,
    pub modules: ModuleStore,
    pub rows: CaptureRows,
}
