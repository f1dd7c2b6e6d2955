//! The messages between the layer and the `vkarms capture` command.
//!
//! The two share a temporary folder with a socket in it. Each request is a connection of its own, so the program's
//! threads and forks need no coordination. Handles and Vulkan's enumerations are sent as their raw numbers.
//!
//! The command gives each distinct pipeline and render pass a numbered *row*. The layer adds each row's calls and
//! times to counters in a memory-mapped file, where an update is one atomic addition and survives a crash.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::refusal::LayerRefusal;
use crate::plan::Device;
use crate::vulkan::queries::ReportedExecutable;

/// The environment variable that tells the layer where the shared folder is.
pub const FOLDER_VARIABLE: &str = "VKARMS_CAPTURE";
/// The name of the command's socket in that folder.
pub const SOCKET: &str = "socket";
/// The name of the file of counters in that folder. Every process that uses the layer holds a shared lock on the
/// file, which is how the command knows when the last one has ended.
pub const COUNTER_FILE: &str = "tallies";
/// The word that starts each message on the socket.
pub const MARKER: &str = "vkarms";

/// The most rows that a capture can have.
pub const ROW_LIMIT: usize = 1 << 18;

/// The counters that each row has in [`COUNTER_FILE`]. Each is a native-endian `u64`.
#[derive(Clone, Copy)]
pub enum Counter {
    /// Dispatches, draws or passes that were submitted.
    Calls,
    /// The calls whose time has been read back.
    Timed,
    /// The total time of the timed calls.
    Picoseconds,
    /// The draws in the timed runs of a render pass.
    TimedDraws,
    /// The calls that were submitted to a queue that cannot draw.
    OnComputeQueue,
    /// Dispatches that are recorded but not yet submitted. They are counted only while a later call is to be
    /// lifted.
    Waiting,
}

pub const COUNTERS_PER_ROW: usize = Counter::Waiting as usize + 1;
pub const COUNTER_FILE_BYTES: usize = ROW_LIMIT * COUNTERS_PER_ROW * size_of::<u64>();

/// A message from the layer to the command.
#[derive(Serialize, Deserialize)]
pub enum LayerRequest {
    /// A process has created a Vulkan instance. The reply is [`LayerSettings`].
    Start,
    /// The program has created a device. The reply is the device's number.
    Device(Box<Device>),
    /// The program has created a shader module, whose code follows the request. The reply is the module's number.
    Module,
    /// The program has created a pipeline. The reply is its [`RowAssignment`].
    Pipeline(PipelineDescription),
    /// A pipeline of this row has been given a debug name. The reply is the [`RowAssignment`] to which it moves.
    Name { row: u32, name: String, was_used: bool },
    /// A render pass has drawn with the pipelines of these rows, in this order. The reply is its own row's number.
    Pass { key: PassKey, pipelines: Vec<u32> },
    /// Asks for the [`CopyPlan`] that would lift a dispatch.
    Plan(Box<DispatchDescription>),
    /// A dispatch of this row cannot be lifted.
    Refusal { row: u32, reason: LayerRefusal },
    /// A dispatch has run as this call of its row. The bytes of its copies follow the request.
    Lifted { dispatch: Box<DispatchDescription>, call: u64 },
    /// A warning to show to the user.
    Warning(String),
}

/// Identifies a render pass: runs with equal keys share a row. The order of a run's draws does not matter.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PassKey {
    /// A pass that draws with one pipeline, by its label if any and that pipeline's row.
    Alone(Option<String>, u32),
    /// Any other pass that has a label.
    Label(String),
    /// A pass with no label, by the lowest row among its pipelines. `None` means that it has no draws.
    OldestPipeline(Option<u32>),
}

/// What the command asks of the layer.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct LayerSettings {
    /// The most bytes to set aside for lifted data, if anything is to be lifted.
    pub lift_limit: Option<u64>,
}

/// A pipeline as it was created.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PipelineDescription {
    /// The number that the command gave its device.
    pub device: u32,
    pub stages: Vec<StageDescription>,
    pub executables: Vec<ReportedExecutable>,
    /// The debug name of one of its modules, which names the pipeline until that gets a debug name of its own.
    pub label: Option<String>,
    /// How long the driver took to create it, if the call created no other pipeline.
    pub compile_ms: Option<f64>,
    /// Whether it takes its descriptors from sets, and not from buffers or heaps.
    pub uses_sets: bool,
}

/// One shader stage of a pipeline.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StageDescription {
    /// Its `VkShaderStageFlagBits`.
    pub stage: u32,
    /// The number that the command gave its module, or `None` if the program gave the driver only an identifier.
    pub module: Option<u32>,
    pub entry: String,
    /// The id and the bytes of each specialization constant that the program set.
    pub constants: Vec<(u32, Vec<u8>)>,
    pub subgroup_size: Option<u32>,
    pub full_subgroups: bool,
    pub varying_subgroups: bool,
    /// Whether its buffer access is robust. The stage's own setting counts first, then the pipeline's, then the
    /// device's.
    pub is_robust: bool,
}

/// The row that a pipeline belongs to, and what the layer needs to know in order to lift its calls.
#[derive(Default, Serialize, Deserialize)]
pub struct RowAssignment {
    pub number: u32,
    /// The calls to lift, counted from 1.
    pub wanted: Vec<u64>,
    /// The set and binding number of each descriptor that the shader uses. Empty unless a call is wanted.
    pub bindings: Vec<[u32; 2]>,
    /// Whether the shader uses buffer device addresses. False unless a call is wanted.
    pub uses_addresses: bool,
}

/// A dispatch, with everything that is bound or pushed for it.
#[derive(Clone, Serialize, Deserialize)]
pub struct DispatchDescription {
    pub row: u32,
    pub size: GroupCount,
    pub push_constants: Vec<u8>,
    /// The descriptors at each of [`RowAssignment::bindings`].
    pub bound: Vec<([u32; 2], Vec<DescriptorContents>)>,
    /// Every buffer whose device address the program has asked for, with that address. Empty unless the shader uses
    /// addresses.
    pub addressed: Vec<(u64, BufferSpan)>,
    pub on_compute_queue: bool,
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

/// What to copy before and after a dispatch. All the copies go into one readback buffer.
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
    Buffer { span: BufferSpan, destination: u64 },
    /// Copies each mip level of a view to its offset in `destinations`.
    Image {
        view: ImageViewDescription,
        destinations: Vec<u64>,
        /// All the aspects of the image's format, which may be more than the view has.
        format_aspects: u32,
    },
}
