//! The fixed-function state with which a draw runs, as the layer sends it to the command.
//!
//! Its four parts are those of a graphics pipeline library. Vulkan's enumerations and flags are their raw numbers.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// A pipeline's own state, with the command buffer's dynamic state applied.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RenderState {
    pub input: InputSettings,
    pub raster: RasterSettings,
    pub depth: DepthSettings,
    pub output: OutputSettings,
}

/// The `VkStructureType` of each struct that may change a draw, and that the layer does not read. Dynamic state goes by
/// the struct that would give it to a pipeline.
pub type UnfollowedState = BTreeSet<i32>;

/// How vertices are read and joined into primitives.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct InputSettings {
    /// The layout of each vertex buffer, by binding number.
    pub bindings: BTreeMap<u32, VertexBindingLayout>,
    pub attributes: Vec<VertexAttributeLayout>,
    pub topology: i32,
    pub restarts: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct VertexBindingLayout {
    pub stride: u32,
    /// How many instances share an element, or `None` if the buffer advances with each vertex.
    pub instance_divisor: Option<u32>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct VertexAttributeLayout {
    pub location: u32,
    pub binding: u32,
    pub format: i32,
    pub offset: u32,
}

/// How primitives become fragments.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RasterSettings {
    /// The first viewport: its x, y, width and height, and its least and greatest depth.
    pub viewport: [f32; 6],
    pub scissor: PixelRectangle,
    pub discards_all: bool,
    pub clamps_depth: bool,
    /// Whether depth is clipped, if the program says so apart from clamping it.
    pub clips_depth: Option<bool>,
    /// Whether clip space has depths from -1, as in OpenGL, and not from 0.
    pub has_negative_depth: bool,
    pub polygon_mode: i32,
    pub cull_mode: u32,
    pub front_face: i32,
    pub has_depth_bias: bool,
    /// The bias's constant factor, its clamp and its slope factor.
    pub depth_bias: [f32; 3],
    pub line_width: f32,
    pub line_mode: i32,
    pub stipples_lines: bool,
    pub is_conservative: bool,
    /// Whether a flat varying comes from a primitive's last vertex.
    pub provokes_last: bool,
    pub extensions: UnfollowedState,
}

/// The tests against the depth and stencil attachments.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DepthSettings {
    pub tests: bool,
    pub writes: bool,
    pub compare: i32,
    pub tests_bounds: bool,
    pub tests_stencil: bool,
    /// The stencil test of front faces, and of back faces.
    pub stencil: [StencilSettings; 2],
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct StencilSettings {
    /// The operations for a fragment that fails the test, that passes, and that fails only the depth test.
    pub operations: [i32; 3],
    pub compare: i32,
    pub read_mask: u32,
    pub write_mask: u32,
    pub reference: u32,
}

/// How fragments are written.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct OutputSettings {
    /// The state of each colour attachment, by location.
    pub targets: BTreeMap<u32, TargetSettings>,
    pub blend_constant: [f32; 4],
    pub has_logic_op: bool,
    pub sample_mask: Option<u32>,
    /// The least fraction of samples that are shaded apart, if sample shading is on.
    pub sample_shading: Option<f32>,
    pub alpha_to_coverage: bool,
    pub alpha_to_one: bool,
    pub extensions: UnfollowedState,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct TargetSettings {
    pub write_mask: u32,
    /// Whether `VK_EXT_color_write_enable` has turned the attachment off.
    pub is_off: bool,
    pub blends: bool,
    /// For colour and then for alpha: the new value's factor, the old value's factor and the operation.
    pub equations: [[i32; 3]; 2],
}

/// A `VkRect2D`.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct PixelRectangle {
    pub offset: [i32; 2],
    pub size: [u32; 2],
}

impl From<ash::vk::Rect2D> for PixelRectangle {
    fn from(given: ash::vk::Rect2D) -> Self {
        Self { offset: [given.offset.x, given.offset.y], size: [given.extent.width, given.extent.height] }
    }
}
