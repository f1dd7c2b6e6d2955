//! A plan that is loaded on the device and ready to be timed, and the calls that time it.

use std::ops::Range;

use super::estimate::elapsed_us;
use crate::Result;
use crate::plan::{Draft, Executor, InitialFill, Plan, PlanId, ResourceId, Sample};
use crate::shader::builtin;

/// A loaded plan, and how each of its samples is taken.
#[derive(Clone, Debug)]
pub struct TimedPlan {
    pub plan: PlanId,
    /// The ranges of timed passes that each get a pair of timestamps.
    pub spans: Vec<Range<usize>>,
    /// Whether the plan restores buffers before each sample.
    pub resets: bool,
    /// The resources that are wiped before each sample, each with the word to fill it with.
    pub fills: Vec<(ResourceId, u32)>,
}

impl TimedPlan {
    /// Describes a plan that the executor has already loaded as `loaded`.
    pub fn new(loaded: PlanId, plan: &Plan, spans: Vec<Range<usize>>) -> Self {
        Self { plan: loaded, spans, resets: !plan.reset.is_empty(), fills: Vec::new() }
    }

    /// Loads a plan of built-in kernels and runs it once. All of its passes are timed as one span.
    pub fn load_probe(executor: &mut dyn Executor, draft: &Draft) -> Result<Self> {
        let loaded = PlanId::new_unique();
        let plan = builtin::plan(draft)?;
        executor.load(loaded, &plan)?;
        executor.execute(loaded, InitialFill::FIRST)?;
        let all_passes = 0..plan.timed.len();
        Ok(Self::new(loaded, &plan, vec![all_passes]))
    }

    /// The request for one sample of this plan.
    pub fn sample(&self) -> Sample {
        Sample { plan: self.plan, spans: self.spans.clone(), fills: self.fills.clone(), before: None }
    }

    /// Times one sample on its own, in µs. That rough cost is used to size batches and submits.
    pub fn time_once(&self, executor: &mut dyn Executor) -> Result<f64> {
        let span_times = time_samples(executor, &[self.sample()])?;
        Ok(span_times.iter().sum())
    }
}

/// Runs the samples in one submit, and returns the time of each of their spans in µs.
pub fn time_samples(executor: &mut dyn Executor, samples: &[Sample]) -> Result<Vec<f64>> {
    let ticks = executor.time(samples)?;
    Ok(ticks.into_iter().map(|pair| elapsed_us(executor.device(), pair)).collect())
}
