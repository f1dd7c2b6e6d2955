//! What a draw has and a dispatch lacks: the fixed-function state of its pipeline, its vertices, and its attachments.
//!
//! The enums here have WebGPU's names, and their variants are in the order of Vulkan's numbers.

use serde::{Deserialize, Serialize};

use super::{Access, CompareOp, ResourceView, StencilTest, TexelFormat};

/// The fixed-function state of a graphics pipeline.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RasterState {
    /// Whether a generated vertex shader covers the targets with one triangle.
    pub covers: bool,
    pub streams: Vec<VertexStream>,
    pub topology: Topology,
    /// Whether the greatest index starts a new strip or fan.
    pub primitive_restart: bool,
    pub cull: Cull,
    pub front_face: Winding,
    pub polygon: PolygonMode,
    /// The width of lines in texels, if it is not 1.
    pub line_width: Option<StateFloat>,
    pub depth_bias: Option<DepthBias>,
    /// Whether depth beyond the viewport's range is clamped, and not clipped.
    pub depth_clamp: bool,
    /// Whether z runs from -1 in clip space, as in OpenGL, and not from 0.
    pub negative_z: bool,
    /// Whether a flat varying comes from a primitive's last vertex, as in OpenGL, and not from its first.
    pub flat_from_last: bool,
    /// The colour targets, by location. A shader's output that has no target is dropped.
    pub targets: Vec<Option<ColourTarget>>,
    pub depth: Option<DepthTest>,
    pub multisampling: Multisampling,
}

/// How many samples a draw's attachments have, and which of them a fragment reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Multisampling {
    pub samples: u32,
    /// A bit for each sample that the draw may change.
    pub mask: u32,
    /// Whether the first output's alpha decides how many samples a fragment covers.
    pub alpha_to_coverage: bool,
    /// The least share of a texel's samples that are shaded one by one, if sample shading is on.
    pub shading: Option<StateFloat>,
}

impl Default for Multisampling {
    fn default() -> Self {
        Self { samples: 1, mask: u32::MAX, alpha_to_coverage: false, shading: None }
    }
}

impl RasterState {
    /// Whether front and back faces differ in their stencil reference or masks.
    pub fn has_two_stencil_references(&self) -> bool {
        let numbers = |test: StencilTest| [test.reference, test.read_mask, test.write_mask];
        let faces = self.depth.and_then(|depth| depth.stencil);
        faces.is_some_and(|[front, back]| numbers(front) != numbers(back))
    }

    /// The blend factors of every target.
    pub fn blend_factors(&self) -> impl Iterator<Item = BlendFactor> {
        self.targets.iter().flatten().flat_map(ColourTarget::blend_factors)
    }
}

/// A finite number in a pipeline's state. It is compared by its bits, so that the state can be a key.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct StateFloat(pub f32);

impl PartialEq for StateFloat {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for StateFloat {}

impl std::hash::Hash for StateFloat {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}

/// What is added to the depth of each fragment of a triangle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DepthBias {
    /// A multiple of the least difference that the depth format resolves.
    pub constant: StateFloat,
    /// A multiple of the triangle's greatest slope in depth.
    pub slope: StateFloat,
    /// The bound on the sum of those two, or 0 for none.
    pub clamp: StateFloat,
}

/// How one vertex buffer is laid out.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct VertexStream {
    pub stride: u32,
    /// Whether the buffer advances once for each instance, and not for each vertex.
    pub per_instance: bool,
    pub attributes: Vec<Attribute>,
}

impl VertexStream {
    /// Whether an attribute ends past the start of the next vertex. With a stride of 0 there is no next vertex.
    pub fn reads_beyond_stride(&self) -> bool {
        self.stride > 0 && self.attributes.iter().any(|attribute| attribute.end() > self.stride.into())
    }
}

/// One input of the vertex shader, at a byte offset in each element of a vertex buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attribute {
    pub location: u32,
    pub format: TexelFormat,
    pub offset: u32,
}

impl Attribute {
    /// The offset of the first byte after the attribute.
    pub fn end(&self) -> u64 {
        u64::from(self.offset) + self.format.texel_bytes
    }
}

/// What a pipeline knows of one colour attachment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ColourTarget {
    pub format: TexelFormat,
    /// A bit for each channel that the shader has an output for, from red up.
    pub outputs: u32,
    /// The write mask: those of the `outputs` that reach the target.
    pub written: u32,
    /// The blend equations for colour and for alpha, if blending is on.
    pub blend: Option<[BlendEquation; 2]>,
}

impl ColourTarget {
    /// The write mask with all four channels.
    pub const ALL_CHANNELS: u32 = 0b1111;

    /// The factors of both blend equations, if blending is on.
    pub fn blend_factors(&self) -> impl Iterator<Item = BlendFactor> + use<> {
        self.blend.into_iter().flatten().flat_map(|equation| [equation.0, equation.1])
    }
}

/// A blend equation: the factor of the new value, the factor of the old value, and the operation that combines them. A
/// bench file gives it as a list in that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(expecting = "a list such as [\"src-alpha\", \"one-minus-src-alpha\", \"add\"]")]
pub struct BlendEquation(pub BlendFactor, pub BlendFactor, #[serde(default)] pub BlendOperation);

/// A `VkBlendFactor`. `Src` is the new value, `Dst` the old, and `Src1` the shader's second colour.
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
    ConstantAlpha,
    OneMinusConstantAlpha,
    SrcAlphaSaturated,
    Src1,
    OneMinusSrc1,
    Src1Alpha,
    OneMinusSrc1Alpha,
}

impl BlendFactor {
    pub fn reads_second_source(self) -> bool {
        matches!(self, Self::Src1 | Self::OneMinusSrc1 | Self::Src1Alpha | Self::OneMinusSrc1Alpha)
    }

    pub fn reads_constant_alpha(self) -> bool {
        matches!(self, Self::ConstantAlpha | Self::OneMinusConstantAlpha)
    }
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
    /// The stencil tests of the front and of the back faces, if the test is on.
    pub stencil: Option<[StencilTest; 2]>,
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
    TriangleFan,
}

impl Topology {
    pub fn is_strip(self) -> bool {
        matches!(self, Self::LineStrip | Self::TriangleStrip)
    }

    pub fn is_list(self) -> bool {
        matches!(self, Self::PointList | Self::LineList | Self::TriangleList)
    }

    pub fn has_triangles(self) -> bool {
        matches!(self, Self::TriangleList | Self::TriangleStrip | Self::TriangleFan)
    }
}

/// A `VkPolygonMode`: whether a triangle is drawn whole, as its edges, or as its corners.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PolygonMode {
    #[default]
    Fill,
    Line,
    Point,
}

/// Which faces of triangles are discarded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cull {
    #[default]
    None,
    Front,
    Back,
    Both,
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
    /// The width and height of the render pass, which are the least of any attachment's.
    pub size: [u32; 2],
    pub viewport: Viewport,
    /// The x, y, width and height of the part of the render pass that the draw may change.
    pub scissor: [u32; 4],
    /// One buffer for each of the pipeline's vertex streams.
    pub vertex_buffers: Vec<ResourceView>,
    /// The index buffer, and the bytes in one index.
    pub indices: Option<(ResourceView, u32)>,
    pub count: DrawCount,
    /// Whether clip space has y up, as in WebGPU, and not down, as in Vulkan.
    pub y_up: bool,
    pub blend_constant: [f32; 4],
}

impl Draw {
    /// One triangle over the whole of attachments of this size, which are still to be added.
    pub fn covering([width, height]: [u32; 2]) -> Self {
        Self {
            targets: Vec::new(),
            depth: None,
            size: [width, height],
            viewport: Viewport::whole([width, height]),
            scissor: [0, 0, width, height],
            vertex_buffers: Vec::new(),
            indices: None,
            count: DrawCount::ONE_TRIANGLE,
            y_up: false,
            blend_constant: [0.0; 4],
        }
    }

    /// The colour targets, and then the depth image.
    pub fn attachments(&self) -> impl Iterator<Item = &Attachment> {
        self.targets.iter().chain([&self.depth]).flatten()
    }
}

/// The rectangle of texels, and the range of depth, onto which clip space is mapped.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Viewport {
    /// The left edge, the top edge, the width and the height. The last two are positive.
    pub area: [f32; 4],
    /// The depths that z = 0 and z = 1 become.
    pub depths: [f32; 2],
}

impl Viewport {
    /// The whole of a render pass of this size.
    pub fn whole([width, height]: [u32; 2]) -> Self {
        Self { area: [0.0, 0.0, width as f32, height as f32], depths: [0.0, 1.0] }
    }
}

/// One mip level of one layer of an image, which a draw renders into.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attachment {
    pub view: ResourceView,
    /// The value to which the pass first clears the attachment, if it does. Depth takes the first number.
    pub clear: Option<[f64; 4]>,
    /// Whether the pass first sets any stencil of the attachment to 0.
    pub clears_stencil: bool,
    /// Whether the pass writes the attachment. Depth that is only tested is read, and so may be sampled too.
    pub access: Access,
    /// The image of one sample that gets the mean of this target's samples at the end of the pass, if any does.
    pub resolve: Option<ResourceView>,
}

impl Attachment {
    /// An attachment that the pass loads and writes.
    pub fn of(view: ResourceView) -> Self {
        Self { view, clear: None, clears_stencil: false, access: Access::Write, resolve: None }
    }

    /// The attachment's view, and then that of its resolve if it has one.
    pub fn views(&self) -> impl Iterator<Item = &ResourceView> {
        std::iter::once(&self.view).chain(&self.resolve)
    }
}

/// How many vertices and instances a draw has.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DrawCount {
    /// Counts that the plan gives. With an index buffer, `vertices` counts indices.
    Direct {
        vertices: u32,
        instances: u32,
        /// The first vertex. With an index buffer, this is added to each index, and may be negative.
        vertex_offset: i64,
        first_instance: u32,
    },
    /// Counts that the device reads: the four words of a draw's arguments, or the five of an indexed draw's.
    Indirect(ResourceView),
}

impl DrawCount {
    pub const ONE_TRIANGLE: Self =
        Self::Direct { vertices: 3, instances: 1, vertex_offset: 0, first_instance: 0 };
}
