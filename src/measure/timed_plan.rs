//! A plan that is on the device, ready to be timed.

use std::ops::Range;

use super::estimate::elapsed_us;
use crate::Result;
use crate::plan::{Draft, Executor, InitialFill, Plan, PlanId, ResourceId, Sample};
use crate::shader::builtin;

/// A loaded plan, and the runs of its timed steps that are to be timed.
#[derive(Clone, Debug)]
pub struct TimedPlan {
    pub plan: PlanId,
    pub spans: Vec<Range<usize>>,
    /// Whether the plan restores buffers before each sample.
    pub resets: bool,
    /// What is wiped before each sample, each with its word.
    pub fills: Vec<(ResourceId, u32)>,
}

impl TimedPlan {
    pub fn arm(loaded: PlanId, plan: &Plan, spans: impl IntoIterator<Item = Range<usize>>) -> Self {
        Self {
            plan: loaded,
            spans: spans.into_iter().collect(),
            resets: !plan.reset.is_empty(),
            fills: Vec::new(),
        }
    }

    /// Loads a plan of built-in kernels and runs it once, to be timed whole.
    pub fn probe(executor: &mut dyn Executor, draft: &Draft) -> Result<Self> {
        let loaded = PlanId::unused();
        let plan = builtin::plan(draft)?;
        executor.load(loaded, &plan)?;
        executor.execute(loaded, InitialFill::FIRST)?;
        Ok(Self::arm(loaded, &plan, Some(0..plan.timed.len())))
    }
}

pub fn sample(entry: &TimedPlan) -> Sample {
    Sample { plan: entry.plan, spans: entry.spans.clone(), fills: entry.fills.clone(), before: None }
}

/// The time of one sample alone, to plan with.
pub fn pilot(executor: &mut dyn Executor, entry: &TimedPlan) -> Result<f64> {
    Ok(time(executor, &[sample(entry)])?.iter().sum())
}

pub fn time(executor: &mut dyn Executor, samples: &[Sample]) -> Result<Vec<f64>> {
    let ticks = executor.time(samples)?;
    Ok(ticks.into_iter().map(|pair| elapsed_us(executor.device(), pair)).collect())
}
