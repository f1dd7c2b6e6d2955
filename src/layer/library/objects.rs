//! The modules, pipelines and render passes of one device, as the command knows them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ash::vk;

use crate::layer::protocol::{PassKey, RowAssignment, StageDescription};

#[derive(Default)]
pub struct Pipelines {
    /// Each one's number and debug name.
    pub modules: HashMap<vk::ShaderModule, (u32, Option<String>)>,
    pub rows: HashMap<vk::Pipeline, Arc<RowAssignment>>,
    pub libraries: HashMap<vk::Pipeline, Vec<StageDescription>>,
    pub pass_names: HashMap<vk::RenderPass, String>,
    /// The row of each render pass that the command knows, and the pipelines that it knows to be drawn there.
    pub passes: HashMap<PassKey, (Option<u32>, HashSet<u32>)>,
    /// The labels of the passes that drew with one pipeline, and of the others.
    pub labels_of_lone: HashSet<String>,
    pub labels_of_others: HashSet<String>,
}
