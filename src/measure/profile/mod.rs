//! Finds out why the arms of a trial take the time that they do, once they have been checked and timed.
//!
//! `counting` runs an arm's kernels with code that counts their work, in a sample that `chances` plans, and
//! `trace::costs` makes a model of that. `peaks` measures the device's roofline, and the executor reads its hardware
//! counters. `assemble` puts the three together.

mod assemble;
mod chances;
mod counting;
pub mod peaks;

use std::collections::BTreeMap;

pub use self::assemble::{ArmEvidence, ModelledArm};
pub use self::counting::BlockExecutions;
use self::counting::CountingRunner;
use super::instrumenter::Instrumenter;
use super::shared::SharedResources;
use crate::Result;
use crate::plan::{Device, Executor, Plan};
use crate::results::Peaks;
use crate::shader::instrument::CountingOptions;

/// What profiling keeps on one device from task to task.
pub struct Profiler {
    /// The width of the subgroups for which the model answers.
    pub lanes: u32,
    /// The width of the device's own subgroups, unless a pipeline requires another.
    pub(super) device_lanes: u32,
    pub(super) instrumenter: Instrumenter,
    /// The device's peaks, which are measured when the first arm is profiled.
    pub peaks: Option<Peaks>,
    /// Why the device gives no counters, once it has been asked for them.
    pub why_no_counters: Option<String>,
    /// The text of each file that a profile has a line in, by its SHA-256.
    pub sources: BTreeMap<String, String>,
}

impl Profiler {
    /// Without `lanes`, the model's subgroups are as wide as the device's if that is 64, and otherwise 32 wide.
    pub fn new(lanes: Option<u32>, device: &Device, forced_subgroup_size: Option<u32>) -> Self {
        let device_lanes = forced_subgroup_size.unwrap_or(device.limits.subgroup_size);
        let lanes = lanes.unwrap_or(if device_lanes == 64 { 64 } else { 32 });
        Self {
            lanes,
            device_lanes,
            instrumenter: Instrumenter::counting(CountingOptions { lanes, device_lanes, logs: true }),
            peaks: None,
            why_no_counters: None,
            sources: BTreeMap::new(),
        }
    }

    /// Runs a plan with counting kernels, and models its costs. The plan's modules should have line tables.
    pub(super) fn model(
        &mut self,
        executor: &mut dyn Executor,
        shared: &mut SharedResources,
        plan: &Plan,
    ) -> Result<ModelledArm> {
        let mut runner = CountingRunner::load(executor, shared, &mut self.instrumenter, plan)?;
        let costs = runner.costs(self.lanes)?;
        Ok(ModelledArm::new(&runner.instrumented, costs, &mut self.sources))
    }
}

/// Runs a plan once with kernels that only count their blocks. Returns for each of its pipelines how often threads ran
/// each block of the pipeline's first stage, in the timed passes.
pub(super) fn count_blocks(
    executor: &mut dyn Executor,
    shared: &mut SharedResources,
    plan: &Plan,
) -> Result<Vec<BlockExecutions>> {
    let lanes = executor.device().limits.subgroup_size.max(1);
    let mut instrumenter =
        Instrumenter::counting(CountingOptions { lanes, device_lanes: lanes, logs: false });
    CountingRunner::load(executor, shared, &mut instrumenter, plan)?.count_blocks()
}
