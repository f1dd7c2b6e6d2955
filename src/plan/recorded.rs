//! A pipeline as a program created it, with its own layout and state. `archive` reads these, and `vulkan` replays them.
//!
//! Create infos stay in the JSON that Fossilize gives them, in which one object names another by a hash. They are a
//! stranger's data, and are checked where they become Vulkan's structs.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Contents, Inspection, Module};

/// What a recorded module's row has as its compiler, which an archive does not name.
pub const ARCHIVE_COMPILER: &str = "archive";

/// What an entry of an archive holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RecordedKind {
    Application,
    Sampler,
    SetLayout,
    PipelineLayout,
    Module,
    RenderPass,
    GraphicsPipeline,
    ComputePipeline,
    /// Says which application created an object.
    ApplicationLink,
    RayTracingPipeline,
}

impl RecordedKind {
    pub fn is_pipeline(self) -> bool {
        matches!(self, Self::GraphicsPipeline | Self::ComputePipeline | Self::RayTracingPipeline)
    }

    /// The kind's name in a sentence.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Application => "application info",
            Self::Sampler => "sampler",
            Self::SetLayout => "set layout",
            Self::PipelineLayout => "pipeline layout",
            Self::Module => "shader module",
            Self::RenderPass => "render pass",
            Self::GraphicsPipeline => "graphics pipeline",
            Self::ComputePipeline => "compute pipeline",
            Self::ApplicationLink => "application link",
            Self::RayTracingPipeline => "ray tracing pipeline",
        }
    }
}

/// The name of an object within one archive. Another archive may give the same name to something else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RecordedId {
    pub kind: RecordedKind,
    pub hash: u64,
}

impl RecordedId {
    /// The object that a create info names by a hash in hexadecimal, or `None` if `reference` is no such text. A hash
    /// of 0 stands for a null handle.
    pub fn from_json(kind: RecordedKind, reference: &Value) -> Option<Self> {
        let hash = u64::from_str_radix(reference.as_str()?, 16).ok()?;
        Some(Self { kind, hash })
    }

    /// The hash as Fossilize's tools print it.
    pub fn hash_text(self) -> String {
        format!("{:016x}", self.hash)
    }
}

impl fmt::Display for RecordedId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {:016x}", self.kind.noun(), self.hash)
    }
}

/// What a program told Vulkan of itself. Drivers choose workarounds by its names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RecordedApplication {
    pub name: Option<String>,
    pub version: u32,
    pub engine: Option<String>,
    pub engine_version: u32,
    /// Whether it turned on each of the recorded features, by Vulkan's name, such as `robustBufferAccess2`.
    pub features: BTreeMap<String, bool>,
}

impl RecordedApplication {
    /// The names of the recorded features that are on.
    pub fn enabled_features(&self) -> impl Iterator<Item = &str> {
        self.features.iter().filter(|(_, is_on)| **is_on).map(|(name, _)| name.as_str())
    }
}

/// The SPIR-V of a recorded shader module.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedModule {
    pub hash: u64,
    /// The SHA-256 of `code`, in hexadecimal.
    pub digest: String,
    /// The length of `code`, by which a worker finds it among a request's raw bytes.
    pub length: usize,
    /// The words, each in little-endian order.
    #[serde(skip)]
    pub code: Contents,
}

/// One pipeline, with all that it refers to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedPipeline {
    /// The archive's path, which names the rows.
    pub archive: String,
    /// `None` if the archive does not say which program made it.
    pub application: Option<Arc<RecordedApplication>>,
    /// The create info of each object, after those of the objects that it refers to. The last is the pipeline's own.
    pub objects: Vec<(RecordedId, Arc<Value>)>,
    pub modules: Vec<RecordedModule>,
}

/// What is wanted of a replay, beside the statistics.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ReplayOptions {
    /// Whether to ask for the driver's internal representations.
    pub representations: bool,
    /// Whether to give each module a line table.
    pub lines: bool,
    /// The subgroup size for a compute pipeline that requires none itself.
    pub subgroup_size: Option<u32>,
}

/// What came of replaying a pipeline.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replayed {
    /// The pipeline's own stages, and then those of its libraries. There is at least one.
    pub stages: Vec<ReplayedStage>,
    pub inspection: Inspection,
}

/// One stage of a pipeline that was replayed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReplayedStage {
    /// What a row needs to know of the stage. The words, descriptors and varyings are left out.
    pub module: Module,
    /// As in [`RecordedModule::digest`].
    pub digest: String,
}
