//! What the layer keeps of a device's graphics pipelines, render passes and framebuffers.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ash::vk::{self, DynamicState, GraphicsPipelineLibraryFlagsEXT as Parts};

use crate::layer::refusal::PassObstacle;
use crate::layer::render_state::RenderState;

/// The objects with which the program draws.
#[derive(Default)]
pub struct GraphicsObjects {
    pub pipelines: HashMap<vk::Pipeline, Arc<PipelineSettings>>,
    pub passes: HashMap<vk::RenderPass, Arc<TrackedPass>>,
    pub framebuffers: HashMap<vk::Framebuffer, TrackedFramebuffer>,
}

pub struct TrackedFramebuffer {
    /// Empty for an imageless framebuffer.
    pub views: Vec<vk::ImageView>,
    pub layers: u32,
}

/// A `VkRenderPass`.
pub struct TrackedPass {
    /// The twin that resumes the pass, or the reason why it has none.
    pub twin: Result<vk::RenderPass, PassObstacle>,
    /// What each subpass draws into.
    pub kinds: Vec<AttachmentKinds>,
    /// The first subpass's attachments.
    pub first: SubpassAttachments,
    /// The layout in which the pass leaves each attachment.
    pub final_layouts: Vec<vk::ImageLayout>,
}

/// The numbers of the attachments that a subpass draws into.
#[derive(Clone, Default)]
pub struct SubpassAttachments {
    pub colours: Vec<Option<usize>>,
    pub depth: Option<usize>,
}

/// The state of a graphics pipeline or of a library.
#[derive(Default)]
pub struct PipelineSettings {
    pub fixed: RenderState,
    /// The state that the command buffer sets, with the parts for which that holds. Each library has a list of its own.
    /// A viewport or scissor that comes with a count is listed as a plain one.
    pub dynamic: Vec<(Parts, HashSet<DynamicState>)>,
}

/// Replaces these parts of `state` with those of `source`.
pub fn take_parts(state: &mut RenderState, parts: Parts, source: RenderState) {
    let RenderState { input, raster, depth, output } = source;
    if parts.contains(Parts::VERTEX_INPUT_INTERFACE) {
        state.input = input;
    }
    if parts.contains(Parts::PRE_RASTERIZATION_SHADERS) {
        state.raster = raster;
    }
    if parts.contains(Parts::FRAGMENT_SHADER) {
        state.depth = depth;
    }
    if parts.contains(Parts::FRAGMENT_OUTPUT_INTERFACE) {
        state.output = output;
    }
}

/// Which kinds of attachment a pipeline draws into.
#[derive(Clone, Copy, Default)]
pub struct AttachmentKinds {
    pub colour: bool,
    pub depth_or_stencil: bool,
}

/// An attachment's view, and the layout that its image has while the pass is interrupted.
#[derive(Clone, Copy)]
pub struct PassTarget {
    pub view: vk::ImageView,
    pub layout: vk::ImageLayout,
}

/// The functions of dynamic rendering, from the extension or else from Vulkan 1.3.
#[derive(Clone, Copy)]
pub struct RenderingFunctions {
    pub begin: vk::PFN_vkCmdBeginRendering,
    pub end: vk::PFN_vkCmdEndRendering,
}
