//! What a command and its workers say to each other.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::dawn::Dawn;
use crate::error::Fault;
use crate::node::Toggles;
use crate::plan::{Device, Executor, Id, Loaded, Pipeline, Plan, Sample, Start};
use crate::results::Adapter;
use crate::shader::twin::Twins;
use crate::vulkan::{self, DeviceOptions, Native};
use crate::{Progress, Result, shader};

pub const MARKER: &str = "\u{1}vkarms";

/// Beside the first two, each stands for a method of [`Executor`].
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Build(shader::Request),
    Open(Box<Setup>, Duration),
    Inspect(Pipeline, bool),
    Age,
    Prepare(Vec<Arc<Pipeline>>),
    /// With the length of each resource's contents, which follow as raw bytes.
    Load(Loaded, Plan, Vec<usize>),
    Unload(Loaded),
    Relocate(Vec<Loaded>),
    Execute(Loaded, Start),
    /// The bytes follow.
    Write(Loaded, Id),
    /// The words come back as raw bytes, unless they are the same as those last read under this name.
    Read(Loaded, Id, Range<u64>, Option<String>),
    Time(Vec<Sample>),
    Close,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply<T> {
    Done(T),
    Failed(Fault),
    /// The worker can take no more requests.
    Broken(Fault),
    /// A download has started, which the user is to be told of. Another reply follows.
    Notice(String),
    /// One of several compiles is starting, so the time limit starts again. Another reply follows.
    Step,
}

/// Which executor to open.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Setup {
    Vulkan(DeviceOptions),
    /// Dawn, on this Vulkan device if it will have it.
    Dawn(Box<Device>, Toggles, Twins),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Opened {
    pub device: Device,
    /// The notable shader features that a Vulkan device does not have.
    pub lacks: Vec<String>,
    pub adapter: Option<Adapter>,
}

impl Setup {
    /// Opens it in this process.
    pub fn open(&self, timeout: Duration, progress: &dyn Progress) -> Result<(Box<dyn Executor>, Opened)> {
        let (executor, lacks, adapter): (Box<dyn Executor>, _, _) = match self.clone() {
            Self::Vulkan(options) => {
                let native = Native::open(&options, timeout)?;
                let lacks = native.lacks();
                (Box::new(native), lacks, None)
            }
            Self::Dawn(wanted, toggles, twins) => {
                let (dawn, adapter) = Dawn::open(&wanted, &vulkan::devices()?, toggles, twins, progress)?;
                (Box::new(dawn), Vec::new(), Some(adapter))
            }
        };
        let opened = Opened { device: executor.device().clone(), lacks, adapter };
        Ok((executor, opened))
    }
}
