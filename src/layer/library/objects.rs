//! The shader modules, pipelines and render passes of one device, with the numbers that the command gave them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ash::vk;

use crate::layer::protocol::{PassKey, RowAssignment, StageDescription};

/// Maps the program's handles to the command's module numbers and rows.
#[derive(Default)]
pub struct Pipelines {
    pub modules: HashMap<vk::ShaderModule, TrackedModule>,
    pub rows: HashMap<vk::Pipeline, Arc<RowAssignment>>,
    /// The stages of each pipeline library, for the pipelines that link it later.
    pub libraries: HashMap<vk::Pipeline, Vec<StageDescription>>,
    /// The debug names of render passes.
    pub pass_names: HashMap<vk::RenderPass, String>,
    /// The render passes in which some subpass draws several views.
    pub multiview_passes: HashSet<vk::RenderPass>,
    pub passes: HashMap<PassKey, ReportedPass>,
    /// The labels seen on passes that drew with exactly one pipeline.
    pub single_pipeline_labels: HashSet<String>,
    /// The labels seen on all other passes.
    pub other_labels: HashSet<String>,
}

pub struct TrackedModule {
    /// The number that the command gave the module.
    pub number: u32,
    pub debug_name: Option<String>,
}

/// What the command has been told about a render pass, and has replied.
#[derive(Default)]
pub struct ReportedPass {
    pub row: Option<u32>,
    /// The rows of the pipelines that the command knows to be drawn in the pass.
    pub pipelines: HashSet<u32>,
}
