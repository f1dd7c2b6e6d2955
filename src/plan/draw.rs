//! What a draw has and a dispatch lacks: the fixed-function state of its pipeline, its vertices, and its attachments.
//!
//! The enums here have WebGPU's names, and their variants are in the order of Vulkan's numbers.

use serde::{Deserialize, Serialize};

use super::{Access, CompareOp, ResourceView, TexelFormat};

/// The fixed-function state of a graphics pipeline.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RasterState {
    /// Whether a generated vertex shader covers the targets with one triangle.
    pub covers: bool,
    pub streams: Vec<VertexStream>,
    pub topology: Topology,
    pub cull: Cull,
    pub front_face: Winding,
    /// The colour targets, by location. A shader's output that has no target is dropped.
    pub targets: Vec<Option<ColourTarget>>,
    pub depth: Option<DepthTest>,
}

/// How one vertex buffer is laid out.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct VertexStream {
    pub stride: u32,
    /// Whether the buffer advances once for each instance, and not for each vertex.
    pub per_instance: bool,
    pub attributes: Vec<Attribute>,
}

/// One input of the vertex shader, at a byte offset in each element of a vertex buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attribute {
    pub location: u32,
    pub format: TexelFormat,
    pub offset: u32,
}

/// What a pipeline knows of one colour attachment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ColourTarget {
    pub format: TexelFormat,
    /// The write mask: a bit for each channel that the shader writes, from red up.
    pub written: u32,
    /// The blend equations for colour and for alpha, if blending is on.
    pub blend: Option<[BlendEquation; 2]>,
}

/// A blend equation: the factor of the new value, the factor of the old value, and the operation that combines them. A
/// bench file gives it as a list in that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(expecting = "a list such as [\"src-alpha\", \"one-minus-src-alpha\", \"add\"]")]
pub struct BlendEquation(pub BlendFactor, pub BlendFactor, #[serde(default)] pub BlendOperation);

/// A `VkBlendFactor`. `Src` is the new value, and `Dst` the old.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BlendFactor {
    Zero,
    One,
    Src,
    OneMinusSrc,
    Dst,
    OneMinusDst,
    SrcAlpha,
    OneMinusSrcAlpha,
    DstAlpha,
    OneMinusDstAlpha,
    Constant,
    OneMinusConstant,
    SrcAlphaSaturated = 14,
}

/// A `VkBlendOp`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BlendOperation {
    #[default]
    Add,
    Subtract,
    ReverseSubtract,
    Min,
    Max,
}

/// What a pipeline knows of its depth attachment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DepthTest {
    pub format: TexelFormat,
    pub compare: CompareOp,
    pub write: bool,
}

/// A `VkPrimitiveTopology`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topology {
    PointList,
    LineList,
    LineStrip,
    #[default]
    TriangleList,
    TriangleStrip,
}

impl Topology {
    /// Whether primitive restart is on, so that the greatest index starts a new strip. As in WebGPU, it is on for every
    /// strip.
    pub fn restarts(self) -> bool {
        matches!(self, Self::LineStrip | Self::TriangleStrip)
    }
}

/// Which faces of triangles are discarded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cull {
    #[default]
    None,
    Front,
    Back,
}

/// The order of a front face's vertices: counter-clockwise or clockwise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Winding {
    #[default]
    Ccw,
    Cw,
}

/// One draw, in a render pass of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Draw {
    /// One attachment for each of the pipeline's colour targets.
    pub targets: Vec<Option<Attachment>>,
    pub depth: Option<Attachment>,
    /// The width and height of every attachment.
    pub size: [u32; 2],
    /// One buffer for each of the pipeline's vertex streams.
    pub vertex_buffers: Vec<ResourceView>,
    /// The index buffer, and the bytes in one index.
    pub indices: Option<(ResourceView, u32)>,
    pub count: DrawCount,
    /// Whether clip space has y up, as in WebGPU, and not down, as in Vulkan.
    pub y_up: bool,
    pub blend_constant: [f32; 4],
}

/// One mip level of one layer of an image, which a draw renders into.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attachment {
    pub view: ResourceView,
    /// The value to which the pass first clears the attachment, if it does. Depth takes the first number.
    pub clear: Option<[f64; 4]>,
    /// Whether the pass writes the attachment. Depth that is only tested is read, and so may be sampled too.
    pub access: Access,
}

/// How many vertices and instances a draw has.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DrawCount {
    /// Counts that the plan gives. With an index buffer, `vertices` counts indices.
    Direct { vertices: u32, instances: u32 },
    /// Counts that the device reads: the four words of a draw's arguments, or the five of an indexed draw's.
    Indirect(ResourceView),
}
