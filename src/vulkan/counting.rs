//! Runs a plan's passes one at a time, for the hardware's counters to be read.

use std::sync::Arc;

use ash::vk;

use super::commands::{CommandRecorder, CommandResources};
use super::context::Context;
use super::loaded_plan::LoadedPlan;
use crate::Result;
use crate::counters::nvidia::NvidiaCounters;
use crate::counters::query::{self, QueryCounters, QueryDevice};
use crate::counters::{PassRunner, QueryPool};
use crate::plan::{Counters, ResourceId};

/// Where a device's counters come from.
pub enum CounterSource {
    Nvidia(NvidiaCounters),
    Query(Box<QueryCounters>),
}

impl CounterSource {
    /// Finds the device's counters. [`Error::Unsupported`] says why there are none.
    pub fn open(plan: &mut SteppedPlan) -> Result<Self> {
        let context = plan.context;
        let driver = vk::DriverId::from_raw(context.physical.info.driver_id.unwrap_or(0));
        if driver == vk::DriverId::NVIDIA_PROPRIETARY {
            return NvidiaCounters::open(device_uuid(context), plan).map(Self::Nvidia);
        } else if !context.features.has("PerformanceQuery.performanceCounterQueryPools") {
            return Err(query::absence(driver));
        }

        let device = QueryDevice {
            entry: &context.instance.entry,
            instance: &context.instance.raw,
            physical: context.physical.handle,
            device: &context.device,
            family: context.physical.family,
            driver,
        };
        // SAFETY: the feature is on, and the executor keeps its device for as long as it keeps this source.
        let counters = unsafe { QueryCounters::open(&device) }?;
        Ok(Self::Query(counters.into()))
    }

    /// Returns the figures of one run of each timed pass.
    pub fn read(&self, mut plan: SteppedPlan) -> Result<Vec<Counters>> {
        match self {
            Self::Nvidia(counters) => counters.read(&mut plan),
            Self::Query(counters) => {
                let passes = counters.read(&mut plan);
                // The validation layer refuses a query in a command buffer that has outlived an earlier lock.
                *plan.commands = None;
                passes
            }
        }
    }
}

/// The id by which other APIs know the device.
fn device_uuid(context: &Context) -> [u8; 16] {
    let mut ids = vk::PhysicalDeviceIDProperties::default();
    let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut ids);
    let instance = &context.instance.raw;
    // SAFETY: every Vulkan 1.1 device knows this struct.
    unsafe { instance.get_physical_device_properties2(context.physical.handle, &mut properties) };
    ids.device_uuid
}

/// A loaded plan whose timed passes each get a submit of their own.
pub struct SteppedPlan<'a> {
    pub context: &'a Arc<Context>,
    pub commands: &'a mut Option<CommandResources>,
    pub loaded: &'a LoadedPlan,
    /// The resources that are filled with a word before each run.
    pub fills: &'a [(ResourceId, u32)],
    /// A plan that runs before each run that is counted, to flush the caches.
    pub before: Option<&'a LoadedPlan>,
}

impl PassRunner for SteppedPlan<'_> {
    fn passes(&self) -> usize {
        self.loaded.timed.passes.len()
    }

    fn repeat(&mut self, runs: usize) -> Result<()> {
        let mut recorder = CommandRecorder::new(self.context, self.commands, 0)?;
        for _ in 0..runs {
            recorder.start_sample(self.loaded, self.fills, None);
            recorder.run(self.loaded, &self.loaded.timed, &[]);
        }
        recorder.submit(&self.loaded.plan.name()).map(drop)
    }

    fn begin(&mut self) -> Result<()> {
        let mut recorder = CommandRecorder::new(self.context, self.commands, 0)?;
        recorder.start_sample(self.loaded, self.fills, self.before);
        recorder.enter(self.loaded, &self.loaded.timed);
        recorder.submit(&self.loaded.plan.name()).map(drop)
    }

    fn prepare_pass(&mut self, index: usize, query: Option<&QueryPool>) -> Result<()> {
        let recorder = CommandRecorder::new(self.context, self.commands, 0)?;
        recorder.wait_before(self.loaded, &self.loaded.timed, index);
        if let Some(pool) = query {
            // SAFETY: the pool has one query, which no command buffer is using.
            unsafe { self.context.device.cmd_reset_query_pool(recorder.raw, pool.raw(), 0, 1) };
        }
        recorder.submit(&self.loaded.plan.name()).map(drop)
    }

    fn run_pass(&mut self, index: usize, query: Option<&QueryPool>) -> Result<()> {
        let device = &self.context.device;
        let recorder = CommandRecorder::new(self.context, self.commands, 0)?;
        if let Some(pool) = query {
            // SAFETY: an earlier submit reset the query. It is the first command, as some counters need.
            unsafe { device.cmd_begin_query(recorder.raw, pool.raw(), 0, vk::QueryControlFlags::empty()) };
        }
        recorder.record_pass(self.loaded, &self.loaded.timed.passes[index]);
        if let Some(pool) = query {
            // SAFETY: the query has begun. It is the last command, as the same counters need.
            unsafe { device.cmd_end_query(recorder.raw, pool.raw(), 0) };
        }
        recorder.submit_as_recorded(&self.loaded.plan.name()).map(drop)
    }

    fn end(&mut self) -> Result<()> {
        let recorder = CommandRecorder::new(self.context, self.commands, 0)?;
        recorder.leave(self.loaded, &self.loaded.timed);
        recorder.submit(&self.loaded.plan.name()).map(drop)
    }
}
