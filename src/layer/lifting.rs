//! The messages between the layer and the command that lift a call: what it uses, and what to copy of that.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::refusal::LayerRefusal;
use super::render_state::{PixelRectangle, RenderState};

/// A message from the layer about a call that may be lifted.
#[derive(Serialize, Deserialize)]
pub enum LiftRequest {
    /// Asks for the [`CopyPlan`] that would lift a call.
    Plan(Box<CallDescription>),
    /// A call of this row cannot be lifted.
    Refusal { row: u32, reason: LayerRefusal },
    /// A call has run, and has this number in its row. The bytes of its copies follow the request.
    Copied { description: Box<CallDescription>, call: u64 },
}

/// Which calls of a row to lift, and what their shaders use.
#[derive(Default, Serialize, Deserialize)]
pub struct LiftOrder {
    /// The calls to lift, counted from 1.
    pub wanted: Vec<u64>,
    /// The first call of each size is wanted too, for up to this many sizes.
    pub sizes: usize,
    /// The set and binding number of each descriptor that the shaders use.
    pub bindings: Vec<[u32; 2]>,
    /// Whether the shaders use buffer device addresses.
    pub uses_addresses: bool,
}

/// A call, with everything that is bound or pushed for it.
#[derive(Clone, Serialize, Deserialize)]
pub struct CallDescription {
    pub row: u32,
    pub work: CallWork,
    pub push_constants: Vec<u8>,
    /// The descriptors at each of [`LiftOrder::bindings`].
    pub bound: Vec<([u32; 2], Vec<DescriptorContents>)>,
    /// Every buffer whose device address the program has asked for, with that address. Empty unless the shader uses
    /// addresses.
    pub addressed: Vec<(u64, BufferSpan)>,
    pub on_compute_queue: bool,
}

/// What a call does.
#[derive(Clone, Serialize, Deserialize)]
pub enum CallWork {
    Dispatch(GroupCount),
    Draw(Box<DrawDescription>),
}

/// A draw, with its geometry, its state and the attachments of its render pass.
#[derive(Clone, Serialize, Deserialize)]
pub struct DrawDescription {
    pub arguments: DrawArguments,
    /// `None` if the draw is not indexed.
    pub indices: Option<IndexSpan>,
    /// The bound vertex buffers that can be copied, by binding number.
    pub vertex_buffers: BTreeMap<u32, BufferSpan>,
    pub state: RenderState,
    /// The colour attachments, by location.
    pub colours: Vec<Option<ImageViewDescription>>,
    /// The depth attachment, if the depth test or the stencil test is on.
    pub depth: Option<ImageViewDescription>,
    /// The attachment in the place of the stencil, if the stencil test is on. Its format may have no stencil.
    pub stencil: Option<ImageViewDescription>,
    /// The render area of its pass.
    pub area: PixelRectangle,
}

/// A draw's counts, or the part of a buffer that holds them.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum DrawArguments {
    Direct(DrawCounts),
    Indirect(BufferSpan),
}

/// What a draw takes of its buffers. In an indexed draw, `vertices` and `first` count indices.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct DrawCounts {
    pub vertices: u32,
    pub instances: u32,
    pub first: u32,
    /// What an indexed draw adds to each index.
    pub base_vertex: i32,
    pub first_instance: u32,
}

/// The bound part of an index buffer.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct IndexSpan {
    pub span: BufferSpan,
    pub index_bytes: u64,
}

/// A dispatch's workgroup counts, or the part of a buffer that holds them.
#[derive(Clone, Serialize, Deserialize)]
pub enum GroupCount {
    Groups([u32; 3]),
    Indirect(BufferSpan),
}

/// What one descriptor refers to.
#[derive(Clone, Serialize, Deserialize)]
pub enum DescriptorContents {
    Buffer(BufferSpan),
    /// A texel buffer and its `VkFormat`.
    Texels(BufferSpan, i32),
    /// An inline uniform block.
    Inline(Vec<u8>),
    /// An image view, with a sampler if the descriptor is a combined image sampler.
    Image(ImageViewDescription, Option<SamplerDescription>),
    Sampler(SamplerDescription),
}

/// A range of bytes in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BufferSpan {
    pub buffer: u64,
    pub offset: u64,
    pub bytes: u64,
    /// The buffer's `VkDeviceMemory`, which other buffers may alias.
    pub memory: u64,
    /// Where the range starts in that allocation.
    pub memory_offset: u64,
}

/// An image view, which is a range of an image's mip levels and layers, and the layout in which it is bound.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageViewDescription {
    pub image: u64,
    pub format: i32,
    pub layout: i32,
    pub aspects: u32,
    pub dimensions: usize,
    /// The size of the image's mip level 0, even if the view starts at a later level.
    pub size: [u32; 3],
    pub mips: Range<u32>,
    pub layers: Range<u32>,
    /// Whether queues of several families may use the image at once.
    pub is_concurrent: bool,
    pub samples: u32,
    /// The `VkComponentSwizzle` of each channel.
    pub swizzle: [i32; 4],
}

impl ImageViewDescription {
    /// Whether two views have a mip level of a layer in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        let meet = |a: &Range<u32>, b: &Range<u32>| a.start < b.end && b.start < a.end;
        self.image == other.image && meet(&self.mips, &other.mips) && meet(&self.layers, &other.layers)
    }
}

/// The settings of a `VkSampler`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SamplerDescription {
    /// The magnification and minification filters.
    pub filters: [i32; 2],
    pub mip_filter: i32,
    pub address: [i32; 3],
    pub border: i32,
    pub compare: Option<i32>,
    pub anisotropy: f32,
    pub reduction: i32,
    /// The LOD bias, the minimum LOD and the maximum LOD.
    pub levels: [f32; 3],
    /// Whether its coordinates are unnormalised, and so count texels.
    pub counts_texels: bool,
}

/// What to copy before and after a call. All the copies go into one readback buffer.
#[derive(Default, Serialize, Deserialize)]
pub struct CopyPlan {
    pub before: Vec<Transfer>,
    pub after: Vec<Transfer>,
    /// The size of the readback buffer.
    pub bytes: u64,
}

/// One copy into the readback buffer.
#[derive(Serialize, Deserialize)]
pub enum Transfer {
    /// Copies a range of a buffer to the offset `destination`.
    Buffer {
        span: BufferSpan,
        destination: u64,
    },
    /// Copies each mip level of a view to its offset in `destinations`.
    Image {
        view: ImageViewDescription,
        destinations: Vec<u64>,
        /// All the aspects of the image's format, which may be more than the view has.
        format_aspects: u32,
    },
    Samples(SampleTransfer),
}

/// The width and height of the workgroups that read samples.
pub const SAMPLE_GROUP_SIDE: u32 = 8;

/// Reads one layer of a multisampled image into `bytes` bytes at the offset `destination`.
#[derive(Serialize, Deserialize)]
pub struct SampleTransfer {
    pub view: ImageViewDescription,
    pub format_aspects: u32,
    pub destination: u64,
    pub bytes: u64,
    /// A compute shader with the image at binding 0 and those bytes at binding 1. It runs a thread for each texel in x
    /// and y, and for each sample in z.
    pub shader: Vec<u32>,
}
