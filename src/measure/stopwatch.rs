//! Times loaded plans against each other. The stopwatch warms the device up, interleaves the plans' samples,
//! relocates their buffers between rounds, and watches the ballast for drift.

use std::ops::Range;

use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::estimate::quantile;
use super::timed_plan::{TimedPlan, time_samples};
use super::{probes, schedule, timer};
use crate::plan::{Device, Executor, PlanId, Sample};
use crate::results::Cache;
use crate::{Error, Progress, Result};

/// A submit is closed once its predicted time reaches this, which is far below a desktop's 2 s watchdog.
const MAX_SUBMIT_US: f64 = 100e3;
/// A submit is also closed at this many samples, so that the device is not left idle while a long one is
/// recorded.
const MAX_SUBMIT_SAMPLES: usize = 512;
/// One sample this long draws a warning about the watchdog.
const LONG_SAMPLE_US: f64 = 1e6;
/// An arm quicker than this runs once, untimed, before each warm sample. A slower one warms its
/// own caches in a negligible share of its time.
const PRIMING_US: f64 = 2e3;

/// The warm-up runs batches of ballast of about this length.
const BATCH_US: f64 = 20e3;
/// An idle clock is steady too, so the ballast must hold its time under load for this long.
const STEADY_US: f64 = 300e3;
/// The ballast must hold its time for this long if it is slower than after the last warm-up, because a clock
/// that sank during the checks is slow to rise.
const STEADY_IF_SLOWER_US: f64 = 1.2e6;
/// After this long, the warm-up gives up with a warning.
const WARM_UP_LIMIT_US: f64 = 3e6;
/// Ballast times within this share of each other count as the same.
const STEADY_TOLERANCE: f64 = 0.03;
/// A change of this share between parts of a run draws a warning.
const DRIFT_TOLERANCE: f64 = 0.05;

/// The plans whose buffers move to other memory between rounds.
#[derive(Default)]
pub struct RelocatedPlans {
    /// The plans that hold shared resources. They move first.
    pub lenders: Vec<PlanId>,
    /// Every plan that may borrow from the lenders.
    pub borrowers: Vec<PlanId>,
}

impl RelocatedPlans {
    /// Moves the plans in a random order. Each plan takes the memory that the one before it has left, so the
    /// order decides which lies where.
    fn relocate(&mut self, executor: &mut dyn Executor, random: &mut ChaCha8Rng) -> Result<()> {
        self.lenders.shuffle(random);
        self.borrowers.shuffle(random);
        executor.relocate(&[&self.lenders[..], &self.borrowers[..]].concat())
    }
}

/// The times of one interleaved run, and the warnings about it.
pub struct RawSamples {
    /// The times in µs, by plan, then span, then iteration.
    pub samples: Vec<Vec<Vec<f64>>>,
    pub warnings: Vec<String>,
}

/// The probes and the state that timing needs on one executor.
pub struct Stopwatch {
    /// The fixed work that warms the device up and opens every iteration.
    ballast: TimedPlan,
    /// The plan that flushes the caches before each sample, if they are to be cold.
    pub evictor: Option<TimedPlan>,
    /// One tiny dispatch. It also runs between a plan's reset and its time: on NVIDIA the first dispatch
    /// after a fill or a copy takes over a microsecond longer, which is not the arm's doing.
    pub floor: TimedPlan,
    /// The resolution of the device's timer, if it could be measured.
    pub step_ns: Option<f64>,
    /// The ballast's time at the end of the last warm-up.
    steady_us: Option<f64>,
}

impl Stopwatch {
    /// Loads the probes, and refuses a device whose timestamps are of no use.
    pub fn new(executor: &mut dyn Executor, cache: Cache) -> Result<Self> {
        let device = executor.device().clone();
        let ballast = TimedPlan::load_probe(executor, &probes::ballast(&device, 1))?;
        let floor = TimedPlan::load_probe(executor, &probes::dispatch_chain(1))?;
        let mut evictor = None;
        if cache == Cache::Cold {
            evictor = Some(TimedPlan::load_probe(executor, &probes::evict(&device))?);
        }
        timer::check_growth(executor)?;
        let step_ns = timer::step_ns(executor, &floor)?;
        Ok(Self { ballast, evictor, floor, step_ns, steady_us: None })
    }

    /// Frees the probes.
    pub fn release(self, executor: &mut dyn Executor) {
        executor.unload(self.ballast.plan);
        executor.unload(self.floor.plan);
        if let Some(evictor) = self.evictor {
            executor.unload(evictor.plan);
        }
    }

    /// Warms the device up, and finds the rough cost of each plan. The plans must have been executed once.
    pub fn begin(
        &mut self,
        executor: &mut dyn Executor,
        plans: &[TimedPlan],
        relocated: RelocatedPlans,
        progress: &dyn Progress,
    ) -> Result<SampleCollector> {
        let mut warnings = Vec::new();
        let is_steady = self.warm_up(executor, progress)?;
        if !is_steady {
            warnings.push(
                "the ballast's time never settled; close other programs that use the GPU, or lock its clocks"
                    .into(),
            );
        }

        let eviction_us = match &self.evictor {
            Some(evictor) => evictor.time_once(executor)?,
            None => 0.0,
        };
        let mut groups = Vec::new();
        for plan in plans {
            let sample_us = plan.time_once(executor)?;
            if sample_us > LONG_SAMPLE_US && !executor.device().is_cpu() {
                warnings.push("one sample takes over a second, so a desktop's watchdog may reset the GPU; use a smaller case".into());
            }
            groups.push(self.sample_group(plan, sample_us, eviction_us));
        }
        groups.push(SampleGroup {
            cost_us: self.steady_us.unwrap_or_default(),
            samples: vec![self.ballast.sample()],
        });

        let samples = groups.iter().map(|group| vec![Vec::new(); group.span_count()]).collect();
        Ok(SampleCollector { groups, samples, relocated, warnings })
    }

    /// What a plan runs in each iteration, given the rough time of one sample and of flushing the caches.
    fn sample_group(&self, plan: &TimedPlan, sample_us: f64, eviction_us: f64) -> SampleGroup {
        let before = match &self.evictor {
            Some(evictor) => Some(evictor.plan),
            None if plan.resets || !plan.fills.is_empty() => Some(self.floor.plan),
            None => None,
        };
        let mut samples = Vec::new();
        if self.evictor.is_none() && sample_us < PRIMING_US {
            // With no spans, this run is not timed. It only warms the caches.
            samples.push(Sample { spans: Vec::new(), ..plan.sample() });
        }
        samples.push(Sample { before, ..plan.sample() });
        SampleGroup { cost_us: sample_us * samples.len() as f64 + eviction_us, samples }
    }

    /// Runs the ballast until its time holds, or is back where the last warm-up left it. Returns whether that
    /// happened within the time limit.
    pub fn warm_up(&mut self, executor: &mut dyn Executor, progress: &dyn Progress) -> Result<bool> {
        let are_close = |left: f64, right: f64| (left - right).abs() <= STEADY_TOLERANCE * left.min(right);
        // The ballast's present time, and for how long it has held.
        let mut level_us = self.ballast.time_once(executor)?;
        let mut held_us = 0.0;
        let mut total_us = 0.0;
        let mut is_steady = executor.device().is_cpu();
        while !is_steady && total_us < WARM_UP_LIMIT_US {
            if progress.cancelled() {
                return Err(Error::Interrupted);
            }
            let batch_size = ((BATCH_US / level_us) as usize).clamp(3, MAX_SUBMIT_SAMPLES);
            let times = time_samples(executor, &vec![self.ballast.sample(); batch_size])?;
            let median = quantile(&times, 0.5).unwrap_or_default();

            // A timer that stands still must not keep this loop going.
            let batch_us = times.iter().sum::<f64>().max(BATCH_US / 10.0);
            total_us += batch_us;
            held_us += batch_us;
            if !are_close(median, level_us) {
                level_us = median;
                held_us = 0.0;
            }

            let is_slower = self.steady_us.is_some_and(|before| median > before);
            let is_as_before = self.steady_us.is_some_and(|before| are_close(median, before));
            let needed_us = if is_slower { STEADY_IF_SLOWER_US } else { STEADY_US };
            is_steady = held_us >= needed_us || is_as_before;
        }
        self.steady_us = Some(level_us);
        Ok(is_steady)
    }
}

/// Collects the samples of some plans on one device.
pub struct SampleCollector {
    /// A group for each plan, and last the ballast's.
    groups: Vec<SampleGroup>,
    /// The times so far in µs, by group, then span, then iteration.
    samples: Vec<Vec<Vec<f64>>>,
    relocated: RelocatedPlans,
    warnings: Vec<String>,
}

impl SampleCollector {
    /// The predicted time of one iteration.
    pub fn iteration_us(&self) -> f64 {
        self.groups.iter().map(|group| group.cost_us).sum()
    }

    /// Moves the buffers to other memory, as is done between rounds.
    pub fn relocate(&mut self, executor: &mut dyn Executor, random: &mut ChaCha8Rng) -> Result<()> {
        self.relocated.relocate(executor, random)
    }

    /// Runs these iterations. The ballast opens each.
    pub fn run(
        &mut self,
        executor: &mut dyn Executor,
        iterations: Range<usize>,
        progress: &dyn Progress,
    ) -> Result<()> {
        let plan_count = self.groups.len() - 1;
        let ballast_index = plan_count;
        let order = iterations.flat_map(|iteration| {
            std::iter::once(ballast_index).chain(schedule::order(plan_count, iteration))
        });
        run_groups(executor, &self.groups, order, &mut self.samples, progress)
    }

    pub fn finish(mut self, device: &Device) -> RawSamples {
        let ballast_us = self.samples.pop().and_then(|mut spans| spans.pop()).unwrap_or_default();
        // A CPU driver shares its cores with everything else, and its times are marked already.
        if !device.is_cpu()
            && let Some(warning) = drift_warning(&ballast_us)
        {
            self.warnings.push(warning);
        }
        RawSamples { samples: self.samples, warnings: self.warnings }
    }
}

/// What one plan runs in one iteration. Only the last sample is timed.
struct SampleGroup {
    samples: Vec<Sample>,
    /// The predicted time of the whole group.
    cost_us: f64,
}

impl SampleGroup {
    /// How many times the group gives in each iteration.
    fn span_count(&self) -> usize {
        self.samples.last().map_or(0, |sample| sample.spans.len())
    }
}

/// Runs the groups in the given order, in short submits, and adds their times to `results`, by group and
/// span.
fn run_groups(
    executor: &mut dyn Executor,
    groups: &[SampleGroup],
    order: impl Iterator<Item = usize>,
    results: &mut [Vec<Vec<f64>>],
    progress: &dyn Progress,
) -> Result<()> {
    let mut order = order.peekable();
    while order.peek().is_some() {
        if progress.cancelled() {
            return Err(Error::Interrupted);
        }

        let mut taken = Vec::new();
        let mut submit = Vec::new();
        let mut cost_us = 0.0;
        while let Some(index) = order.next_if(|&next| {
            submit.is_empty()
                || (cost_us + groups[next].cost_us <= MAX_SUBMIT_US && submit.len() < MAX_SUBMIT_SAMPLES)
        }) {
            taken.push(index);
            submit.extend_from_slice(&groups[index].samples);
            cost_us += groups[index].cost_us;
        }

        let mut times = time_samples(executor, &submit)?.into_iter();
        for index in taken {
            for (span_times, time) in results[index].iter_mut().zip(&mut times) {
                span_times.push(time);
            }
        }
    }
    Ok(())
}

/// A warning, if the ballast's median time differs between the thirds of a run.
fn drift_warning(ballast_us: &[f64]) -> Option<String> {
    let thirds = ballast_us.chunks(ballast_us.len().div_ceil(3).max(1));
    let mut least = f64::MAX;
    let mut most = 0.0_f64;
    for median in thirds.filter_map(|third| quantile(third, 0.5)) {
        least = least.min(median);
        most = most.max(median);
    }
    let has_drifted = most > least * (1.0 + DRIFT_TOLERANCE);
    if !has_drifted {
        return None;
    }
    Some(format!(
        "the ballast's time drifted by {:.0}%, so trust ratios over times; close other programs that use the GPU, or lock its clocks",
        (most / least - 1.0) * 100.0
    ))
}
