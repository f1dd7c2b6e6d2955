//! What the layer and the command say to each other.
//!
//! They share a folder. Each request is one connection to the socket there, so threads and forks need no care.
//! Calls and times go into a mapped file, where they cost an addition and outlive a crash.
//! Handles and Vulkan's enumerations travel as their numbers.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::plan::Device;
use crate::vulkan::queries::ReportedExecutable;

pub const FOLDER_VARIABLE: &str = "VKARMS_CAPTURE";
pub const SOCKET: &str = "socket";
/// Every process that uses the layer holds a shared lock on it.
pub const TALLIES: &str = "tallies";
pub const MARKER: &str = "vkarms";

/// The most pipelines and render passes that are told apart.
pub const ROW_LIMIT: usize = 1 << 18;

/// One row's place in [`TALLIES`]: a native `u64` for each of these.
#[derive(Clone, Copy)]
pub enum Counter {
    /// Dispatches, draws or passes that were submitted.
    Calls,
    /// Those of them whose time has come back, and that time.
    Timed,
    Picoseconds,
    /// The draws in the timed runs of a render pass.
    TimedDraws,
    /// Those that went to a queue that cannot draw.
    OnComputeQueue,
    /// Dispatches that are recorded and not yet submitted, while a later call is to be lifted.
    Waiting,
}

pub const COUNTERS: usize = Counter::Waiting as usize + 1;
pub const TALLY_BYTES: usize = ROW_LIMIT * COUNTERS * size_of::<u64>();

#[derive(Serialize, Deserialize)]
pub enum LayerRequest {
    /// A process has made an instance. Gives [`LayerSettings`].
    Start,
    /// Gives the device's number.
    Device(Box<Device>),
    /// Its code follows. Gives the module's number.
    Module,
    /// Gives a [`RowAssignment`].
    Pipeline(PipelineDescription),
    /// A pipeline has a debug name, and so moves to the [`RowAssignment`] that this gives.
    Name {
        row: u32,
        name: String,
        was_used: bool,
    },
    /// A render pass has drawn with these pipelines, in this order. Gives its row's number.
    Pass {
        key: PassKey,
        pipelines: Vec<u32>,
    },
    /// Gives the [`CopyPlan`] that would lift a dispatch.
    Plan(Box<DispatchDescription>),
    /// A row's dispatch cannot be lifted, and why.
    Refusal(u32, String),
    /// A dispatch ran as this call of its row. The bytes of its copies follow.
    Lifted(Box<DispatchDescription>, u64),
    Warning(String),
}

/// What the runs of a render pass that share a row have in common. The order of their draws is no part of it.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PassKey {
    /// Its label and its only pipeline.
    Alone(Option<String>, u32),
    Label(String),
    OldestPipeline(Option<u32>),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct LayerSettings {
    /// The most bytes to set aside for lifted data, if anything is to be lifted.
    pub lift_limit: Option<u64>,
}

/// A pipeline as it was created.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PipelineDescription {
    pub device: u32,
    pub stages: Vec<StageDescription>,
    pub executables: Vec<ReportedExecutable>,
    /// The debug name of a module, which serves until it has one of its own.
    pub label: Option<String>,
    /// The driver's time, if it was created alone.
    pub compile_ms: Option<f64>,
    /// Whether it takes its descriptors from sets, and not from buffers or heaps.
    pub uses_sets: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StageDescription {
    /// Its `VkShaderStageFlagBits`.
    pub stage: u32,
    /// `None` if the program gave the driver only an identifier.
    pub module: Option<u32>,
    pub entry: String,
    pub constants: Vec<(u32, Vec<u8>)>,
    pub subgroup_size: Option<u32>,
    pub full_subgroups: bool,
    pub varying_subgroups: bool,
    /// Whether its buffer access is robust, by its own wish or else the pipeline's or the device's.
    pub is_robust: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct RowAssignment {
    pub number: u32,
    /// The calls to lift, counted from 1.
    pub wanted: Vec<u64>,
    /// If there are any: the set and number of each binding that its shader uses, and whether it uses addresses.
    pub bindings: Vec<[u32; 2]>,
    pub uses_addresses: bool,
}

/// All that a dispatch is given.
#[derive(Clone, Serialize, Deserialize)]
pub struct DispatchDescription {
    pub row: u32,
    pub size: GroupCount,
    pub push_constants: Vec<u8>,
    /// The descriptors at each of [`RowAssignment::bindings`].
    pub bound: Vec<([u32; 2], Vec<DescriptorContents>)>,
    /// Every buffer whose address the program has asked for.
    pub addressed: Vec<(u64, BufferSpan)>,
    pub on_compute_queue: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum GroupCount {
    Groups([u32; 3]),
    Indirect(BufferSpan),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum DescriptorContents {
    Buffer(BufferSpan),
    /// With its `VkFormat`.
    Texels(BufferSpan, i32),
    /// An inline uniform block.
    Inline(Vec<u8>),
    Image(ImageViewDescription, Option<SamplerDescription>),
    Sampler(SamplerDescription),
}

/// A run of a buffer's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BufferSpan {
    pub buffer: u64,
    pub offset: u64,
    pub bytes: u64,
    /// Where it starts in its allocation, which other buffers may alias.
    pub memory: u64,
    pub memory_offset: u64,
}

/// Some levels and layers of an image.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageViewDescription {
    pub image: u64,
    pub format: i32,
    pub layout: i32,
    pub aspects: u32,
    pub dimensions: usize,
    /// That of the image's level 0.
    pub size: [u32; 3],
    pub mips: Range<u32>,
    pub layers: Range<u32>,
    /// Whether queues of several families may use the image at once.
    pub is_concurrent: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SamplerDescription {
    /// For magnifying and for minifying.
    pub filters: [i32; 2],
    pub mip_filter: i32,
    pub address: [i32; 3],
    pub border: i32,
    pub compare: Option<i32>,
    pub anisotropy: f32,
    pub reduction: i32,
    /// The bias, and the least and greatest level.
    pub levels: [f32; 3],
    /// Whether its coordinates are not normalised.
    pub counts_texels: bool,
}

/// What to copy around a dispatch, and where to in one buffer of so many bytes.
#[derive(Default, Serialize, Deserialize)]
pub struct CopyPlan {
    pub before: Vec<Transfer>,
    pub after: Vec<Transfer>,
    pub bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub enum Transfer {
    Buffer(BufferSpan, u64),
    /// With the place of each level, and all the aspects that its format has.
    Image(ImageViewDescription, Vec<u64>, u32),
}
