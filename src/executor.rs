//! What the harness needs from something that runs plans: Vulkan, Dawn, or a mock.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::Result;
use crate::plan::{Id, Plan};
use crate::results::{Device, Pipeline};
use crate::shader::Toolchain;

/// A plan that an executor has loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Loaded(pub usize);

/// One run of a plan's reset steps and then its timed steps, alone on the device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sample {
    pub plan: Loaded,
    /// Runs of timed steps that each get a pair of timestamps. Together they cover every timed
    /// step, in order; with none, the steps run untimed.
    pub spans: Vec<Range<usize>>,
    /// A plan whose timed steps run, untimed, between this one's reset and timed steps.
    pub evict: Option<Loaded>,
}

pub trait Executor {
    /// The device. Its timestamp period and bits describe the ticks that [`Self::time`] returns.
    fn device(&self) -> &Device;

    /// What to call the code that this executor runs for `plan` under `toolchain`.
    fn compiler(&self, plan: &Plan, toolchain: &Toolchain) -> String;

    /// Creates a plan's resources with their first contents, and its pipelines.
    /// [`crate::Error::Unsupported`] means that the arm is to be skipped.
    fn load(&mut self, plan: &Plan, toolchain: &Toolchain) -> Result<Loaded>;

    /// Frees a plan's resources.
    fn unload(&mut self, plan: Loaded);

    /// Poisons, then runs the set-up, reset, timed and inspection steps once, and waits.
    fn execute(&mut self, plan: Loaded) -> Result<()>;

    /// Reads a range of words from a resource. An image is read whole.
    fn read(&mut self, plan: Loaded, resource: Id, words: Range<u64>) -> Result<Vec<u32>>;

    /// Runs the samples in order in one submit, and returns the ticks at both ends of each span.
    fn time(&mut self, samples: &[Sample]) -> Result<Vec<[u64; 2]>>;

    /// The statistics of each distinct pipeline among a plan's timed steps.
    fn pipelines(&self, plan: Loaded) -> Vec<Pipeline>;
}

/// The output resources of one checked run, by name.
#[derive(Clone, Debug, Default)]
pub struct Outputs(pub BTreeMap<String, Vec<u32>>);

impl Outputs {
    /// The words of an output, or none if the plan has no such output.
    pub fn words(&self, name: &str) -> &[u32] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }
}
