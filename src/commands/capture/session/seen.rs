//! What the program has created.

use super::modules::ModuleStore;
use super::rows::CaptureRows;
use crate::plan::Device;

pub struct Observations {
    pub devices: Vec<Device>,
    pub modules: ModuleStore,
    pub rows: CaptureRows,
}
