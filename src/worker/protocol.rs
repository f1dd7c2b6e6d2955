//! The messages between a command and its workers. Each is a line of JSON, which raw bytes may follow.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::environment::WorkerEnvironment;
use crate::dawn::DawnExecutor;
use crate::error::ErrorRecord;
use crate::node::Toggles;
use crate::plan::{
    Device, Executor, InitialFill, PipelineSpec, Plan, PlanId, RecordedPipeline, ReplayOptions, ResourceId,
    Sample,
};
use crate::results::Adapter;
use crate::shader::twin::TwinFinder;
use crate::vulkan::{self, DeviceOptions, VulkanExecutor};
use crate::{Progress, Result, shader};

/// Starts every message, to tell it from whatever a driver or a compiler prints.
pub const MARKER: &str = "\u{1}vkarms";

/// The version that a worker behind a place's command must have: the crate's, and a hash of the worker's sources.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("VKARMS_WORKER_HASH"));

/// What a command asks of a worker. Each request after the first three stands for the method of [`Executor`] that
/// has the same name.
#[derive(Debug, Serialize, Deserialize)]
pub enum WorkerRequest {
    /// Has the worker start itself again in this environment, unless it is in it already. Only a worker behind a
    /// place's command gets this request, as its first.
    Enter(WorkerEnvironment),
    /// Compiles a shader.
    Build(shader::CompileRequest),
    /// Opens the executor that the later requests go to.
    Open {
        setup: Box<ExecutorSetup>,
        timeout: Duration,
    },
    Inspect {
        pipeline: PipelineSpec,
        representations: bool,
    },
    /// The objects' JSON and the modules' code follow as raw bytes.
    Replay(RecordedPipeline, ReplayOptions),
    Age,
    Prepare(Vec<Arc<PipelineSpec>>),
    Load {
        id: PlanId,
        plan: Plan,
        /// The length of each resource's contents, which follow as raw bytes.
        content_lengths: Vec<usize>,
    },
    Unload(PlanId),
    Relocate(Vec<PlanId>),
    Execute(PlanId, InitialFill),
    /// The contents follow as raw bytes.
    Write(PlanId, ResourceId),
    /// The answer says whether the words are the same as those last read under `cache_key`. If they are not, they
    /// follow as raw bytes.
    Read {
        plan: PlanId,
        resource: ResourceId,
        words: Range<u64>,
        cache_key: Option<String>,
    },
    Time(Vec<Sample>),
    ReadCounters(Sample),
    Close,
}

/// What a worker sends back.
#[derive(Debug, Serialize, Deserialize)]
pub enum WorkerReply<T> {
    /// The request succeeded, with this answer.
    Done(T),
    /// The request failed, and the worker can take the next.
    Failed(ErrorRecord),
    /// The request failed, and the worker can take no more.
    Broken(ErrorRecord),
    /// A download has started, which the user is to be told of. The time limit is lifted, and another reply
    /// follows.
    Notice(String),
    /// One of several compiles is starting, so the time limit starts again. Another reply follows.
    Step,
}

/// Which executor to open.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ExecutorSetup {
    Vulkan(DeviceOptions),
    /// Dawn, on this Vulkan device if Dawn offers it.
    Dawn(Box<Device>, Toggles, TwinFinder),
}

/// What is learnt of a device as its executor is opened.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OpenedDevice {
    pub device: Device,
    /// The notable shader features that a Vulkan device does not have.
    pub lacks: Vec<String>,
    /// The adapter that Dawn chose, if the executor is Dawn.
    pub adapter: Option<Adapter>,
}

impl ExecutorSetup {
    /// Opens the executor in this process.
    pub fn open(
        &self,
        timeout: Duration,
        progress: &dyn Progress,
    ) -> Result<(Box<dyn Executor>, OpenedDevice)> {
        match self {
            Self::Vulkan(options) => {
                let executor = VulkanExecutor::open(options, timeout)?;
                let opened = OpenedDevice {
                    device: executor.device().clone(),
                    lacks: executor.lacks(),
                    adapter: None,
                };
                Ok((Box::new(executor), opened))
            }
            Self::Dawn(wanted, toggles, twins) => {
                let devices = vulkan::devices()?;
                let (executor, adapter) =
                    DawnExecutor::open(wanted, &devices, toggles.clone(), twins.clone(), progress)?;
                let opened = OpenedDevice {
                    device: executor.device().clone(),
                    lacks: Vec::new(),
                    adapter: Some(adapter),
                };
                Ok((Box::new(executor), opened))
            }
        }
    }
}
