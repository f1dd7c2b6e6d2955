//! The messages between the layer and the `vkarms capture` command.
//!
//! The two share a temporary folder with a socket in it. Each request is a connection of its own, so the program's
//! threads and forks need no coordination. Handles and Vulkan's enumerations are sent as their raw numbers.
//!
//! The command gives each distinct pipeline and render pass a numbered *row*. The layer adds each row's calls to
//! counters in a memory-mapped file, where an update is one atomic addition and survives a crash. Times go into each
//! device's log of [`events`](super::events).

use serde::{Deserialize, Serialize};

use super::lifting::{LiftOrder, LiftRequest};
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
    /// Dispatches or draws that were submitted.
    Calls,
    /// The calls whose results have been read back.
    Timed,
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
    /// Asks for a log for a `VkDevice`, whose description has this number. The reply is the log's number.
    NewLog { device: u32 },
    /// A log is full, or its device is being destroyed. The command replies once it has taken the log's events.
    TakeLog { log: u32, is_last: bool },
    /// The program has created a shader module, whose code follows the request. The reply is the module's number.
    Module,
    /// The program has created a pipeline. The reply is its [`RowAssignment`].
    Pipeline(PipelineDescription),
    /// A pipeline of this row has been given a debug name. The reply is the [`RowAssignment`] to which it moves.
    Name { row: u32, name: String, was_used: bool },
    /// A render pass has drawn with the pipelines of these rows, in this order. The reply is its own row's number.
    Pass { key: PassKey, pipelines: Vec<u32> },
    /// A step in lifting a call.
    Lift(LiftRequest),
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
    /// Whether to write no timestamps inside render passes.
    pub whole_passes: bool,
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
    /// `None` if no call of the row is to be lifted.
    pub lift: Option<LiftOrder>,
}
