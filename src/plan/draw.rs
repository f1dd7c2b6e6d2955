//! What a draw has that a dispatch has not: the state that its pipeline is compiled for, and what it draws with and into.
//!
//! Choices go by WebGPU's names, and stand in the order of Vulkan's numbers.

use serde::{Deserialize, Serialize};

use super::{Access, CompareOp, ResourceView, TexelFormat};

/// The fixed part of a graphics pipeline.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RasterState {
    /// Whether a generated vertex shader covers the targets with one triangle.
    pub covers: bool,
    pub streams: Vec<VertexStream>,
    pub topology: Topology,
    pub cull: Cull,
    pub front_face: Winding,
    /// By location. An output with none is dropped.
    pub targets: Vec<Option<ColourTarget>>,
    pub depth: Option<DepthTest>,
}

/// How one vertex buffer is laid out.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct VertexStream {
    pub stride: u32,
    pub per_instance: bool,
    pub attributes: Vec<Attribute>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attribute {
    pub location: u32,
    pub format: TexelFormat,
    pub offset: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ColourTarget {
    pub format: TexelFormat,
    /// A bit for each channel that the shader writes, from red up.
    pub written: u32,
    /// For colour, and for alpha.
    pub blend: Option<[BlendEquation; 2]>,
}

/// The factors of the new value and of the old, and what joins them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BlendEquation(pub BlendFactor, pub BlendFactor, #[serde(default)] pub BlendOperation);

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DepthTest {
    pub format: TexelFormat,
    pub compare: CompareOp,
    pub write: bool,
}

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
    /// Whether the greatest index starts anew. As in WebGPU, it always does in a strip.
    pub fn restarts(self) -> bool {
        matches!(self, Self::LineStrip | Self::TriangleStrip)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cull {
    #[default]
    None,
    Front,
    Back,
}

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
    /// One for each of the pipeline's.
    pub targets: Vec<Option<Attachment>>,
    pub depth: Option<Attachment>,
    /// The width and height of them all.
    pub size: [u32; 2],
    /// One for each of the pipeline's streams.
    pub vertex_buffers: Vec<ResourceView>,
    /// With the bytes in one index.
    pub indices: Option<(ResourceView, u32)>,
    pub count: DrawCount,
    /// Whether clip space has y up, as in WebGPU, and not down, as in Vulkan.
    pub y_up: bool,
    pub blend_constant: [f32; 4],
}

/// One level of one layer of an image.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attachment {
    pub view: ResourceView,
    /// What the pass first sets it to. Depth takes the first number.
    pub clear: Option<[f64; 4]>,
    /// Depth that is only tested is read, and so may be sampled too.
    pub access: Access,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DrawCount {
    /// With an index buffer, `vertices` counts indices.
    Direct { vertices: u32, instances: u32 },
    /// The four words of a draw's arguments, or the five of an indexed one's.
    Indirect(ResourceView),
}
