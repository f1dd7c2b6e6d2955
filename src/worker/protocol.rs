//! What a command and its workers say to each other.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::dawn::DawnExecutor;
use crate::error::ErrorRecord;
use crate::node::Toggles;
use crate::plan::{Device, Executor, InitialFill, PipelineSpec, Plan, PlanId, ResourceId, Sample};
use crate::results::Adapter;
use crate::shader::twin::TwinFinder;
use crate::vulkan::{self, DeviceOptions, VulkanExecutor};
use crate::{Progress, Result, shader};

pub const MARKER: &str = "\u{1}vkarms";

/// Beside the first two, each stands for a method of [`Executor`].
#[derive(Debug, Serialize, Deserialize)]
pub enum WorkerRequest {
    Build(shader::CompileRequest),
    Open(Box<ExecutorSetup>, Duration),
    Inspect(PipelineSpec, bool),
    Age,
    Prepare(Vec<Arc<PipelineSpec>>),
    /// With the length of each resource's contents, which follow as raw bytes.
    Load(PlanId, Plan, Vec<usize>),
    Unload(PlanId),
    Relocate(Vec<PlanId>),
    Execute(PlanId, InitialFill),
    /// The bytes follow.
    Write(PlanId, ResourceId),
    /// The words come back as raw bytes, unless they are the same as those last read under this name.
    Read(PlanId, ResourceId, Range<u64>, Option<String>),
    Time(Vec<Sample>),
    Close,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum WorkerReply<T> {
    Done(T),
    Failed(ErrorRecord),
    /// The worker can take no more requests.
    Broken(ErrorRecord),
    /// A download has started, which the user is to be told of. Another reply follows.
    Notice(String),
    /// One of several compiles is starting, so the time limit starts again. Another reply follows.
    Step,
}

/// Which executor to open.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ExecutorSetup {
    Vulkan(DeviceOptions),
    /// Dawn, on this Vulkan device if it will have it.
    Dawn(Box<Device>, Toggles, TwinFinder),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OpenedDevice {
    pub device: Device,
    /// The notable shader features that a Vulkan device does not have.
    pub lacks: Vec<String>,
    pub adapter: Option<Adapter>,
}

impl ExecutorSetup {
    /// Opens it in this process.
    pub fn open(
        &self,
        timeout: Duration,
        progress: &dyn Progress,
    ) -> Result<(Box<dyn Executor>, OpenedDevice)> {
        let (executor, lacks, adapter): (Box<dyn Executor>, _, _) = match self.clone() {
            Self::Vulkan(options) => {
                let native = VulkanExecutor::open(&options, timeout)?;
                let lacks = native.lacks();
                (Box::new(native), lacks, None)
            }
            Self::Dawn(wanted, toggles, twins) => {
                let (dawn, adapter) =
                    DawnExecutor::open(&wanted, &vulkan::devices()?, toggles, twins, progress)?;
                (Box::new(dawn), Vec::new(), Some(adapter))
            }
        };
        let opened = OpenedDevice { device: executor.device().clone(), lacks, adapter };
        Ok((executor, opened))
    }
}
