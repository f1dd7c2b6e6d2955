//! What the harness needs from something that runs plans: Vulkan, Dawn, either in a worker, or a mock.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::{Deserialize, Serialize};

use super::{
    Contents, Counters, Device, Inspection, POISON, PipelineSpec, Plan, RecordedPipeline, ReplayOptions,
    Replayed, ResourceId,
};
use crate::{Error, Result};

/// The id by which an executor knows a loaded plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PlanId(usize);

impl PlanId {
    /// An id that this process has not used before.
    pub fn new_unique() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// What a checked run finds in the poisoned resources when it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum InitialFill {
    /// This word in all of them, and then whatever the set-up steps put there.
    Poisoned(u32),
    /// [`POISON`] in the outputs, and the rest as the last run left them.
    Carried,
}

impl InitialFill {
    /// The fill of an arm's first checked run.
    pub const FIRST: Self = Self::Poisoned(POISON);

    /// The word that the outputs are filled with.
    pub fn poison(self) -> u32 {
        if let Self::Poisoned(word) = self { word } else { POISON }
    }
}

/// The words that were read from a resource. Equal reads may share their memory.
pub type Words = Arc<Vec<u32>>;

/// One run of a plan's reset steps and then its timed steps, alone on the device.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    pub plan: PlanId,
    /// The ranges of timed passes that each get a pair of timestamps. Together they cover every timed pass, in order.
    /// With no ranges, the passes run untimed.
    pub spans: Vec<Range<usize>>,
    /// Resources that are filled with a word before the reset steps.
    pub fills: Vec<(ResourceId, u32)>,
    /// A plan whose timed steps run, untimed, between this one's reset and timed steps.
    pub before: Option<PlanId>,
}

/// Loads plans onto a device, runs them, and reads back their resources and times.
pub trait Executor {
    /// The device. Its timestamp period and bits describe the ticks that [`Self::time`] returns.
    fn device(&self) -> &Device;

    /// Whether the executor can take more work. It may not after a lost device, or after a run that never ended.
    fn is_usable(&self) -> bool;

    /// Compiles a pipeline of any stage only to report on it, perhaps with the driver's internal representations.
    fn inspect(&mut self, pipeline: &PipelineSpec, _representations: bool) -> Result<Inspection> {
        Err(Error::Unsupported(format!("{pipeline}: only Vulkan reports on pipelines")))
    }

    /// Compiles a pipeline from an archive, with its own layout and state, only to report on it.
    fn replay(&mut self, pipeline: &RecordedPipeline, _options: ReplayOptions) -> Result<Replayed> {
        Err(Error::Unsupported(format!("{}: only Vulkan replays pipelines", pipeline.archive)))
    }

    /// Frees the cached pipelines that have been neither prepared nor loaded since the last call, unless they are built
    /// in or a plan holds them.
    fn evict_unused_pipelines(&mut self) {}

    /// Compiles pipelines on every core, so that loading finds them ready. A failure is left for loading to report.
    /// `may_start` is asked before each compile.
    fn prepare(&mut self, _pipelines: &[Arc<PipelineSpec>], _may_start: &(dyn Fn() -> bool + Sync)) {}

    /// Creates a plan's resources with their first contents, and its pipelines. Returns what the driver reported about
    /// each pipeline, if anything. [`Error::Unsupported`] means that the arm is to be skipped.
    fn load(&mut self, id: PlanId, plan: &Plan) -> Result<Vec<Inspection>>;

    /// Frees a plan's resources.
    fn unload(&mut self, plan: PlanId);

    /// For each of these plans in order, moves the resources that it owns to other memory, with their contents, and
    /// borrows its other resources anew. Every plan that borrows from one of them must follow it in the list.
    fn relocate(&mut self, plans: &[PlanId]) -> Result<()>;

    /// Makes one checked run: poisons the resources, runs the reset, timed and inspection steps once, and waits.
    fn execute(&mut self, plan: PlanId, start: InitialFill) -> Result<()>;

    /// Overwrites the start of a buffer, except for any addresses that the plan keeps there.
    fn write(&mut self, _plan: PlanId, _resource: ResourceId, _bytes: Contents) -> Result<()> {
        Err(Error::Unsupported("only Vulkan runs instrumented kernels".into()))
    }

    /// Reads a range of words from a resource. An image is read whole.
    fn read(&mut self, plan: PlanId, resource: ResourceId, words: Range<u64>) -> Result<Words>;

    /// Runs the samples in order in one submit, and returns the ticks at both ends of each span.
    fn time(&mut self, samples: &[Sample]) -> Result<Vec<[u64; 2]>>;

    /// Reads the hardware's counters in runs of their own, and returns the figures of one run of each timed pass, in
    /// order. Each run starts as the sample says, whose spans are ignored. The plan must have had a checked run.
    /// [`Error::Unsupported`] says why there are no counters.
    fn read_counters(&mut self, _sample: &Sample) -> Result<Vec<Counters>> {
        Err(Error::Unsupported("only Vulkan has hardware counters".into()))
    }

    /// Closes the device, and fails if the validation layer objects to how that went.
    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

/// The output resources of one checked run, by name.
#[derive(Clone, Debug, Default)]
pub struct Outputs {
    pub by_name: BTreeMap<String, Words>,
    /// The word that the outputs were filled with before the run.
    pub poison: u32,
}

impl Outputs {
    /// The words of an output, or none if the plan has no such output.
    pub fn words(&self, name: &str) -> &[u32] {
        self.by_name.get(name).map_or(&[], |words| words)
    }
}
