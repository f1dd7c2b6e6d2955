//! What the program has created.

use super::modules::Modules;
use super::rows::Rows;
use crate::plan::Device;

pub struct Seen {
    pub devices: Vec<Device>,
    pub modules: Modules,
    pub rows: Rows,
}
