//! Times loaded plans against each other: warm-up, interleaving, moving their buffers, and the watch for drift.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::entry::{TimedPlan, pilot, sample, time};
use super::estimate::quantile;
use super::{probes, schedule, timer};
use crate::plan::{Executor, PlanId, Sample};
use crate::results::Cache;
use crate::{Error, Progress, Result};

/// A submit is closed at this predicted length, far below a desktop's 2 s watchdog.
const SUBMIT_US: f64 = 100e3;
/// Or at this many samples, so that the device is not left idle while a long one is recorded.
const SUBMIT_SAMPLES: usize = 512;
/// One sample this long draws a warning about the watchdog.
const LONG_SAMPLE_US: f64 = 1e6;
/// An arm quicker than this runs once, untimed, before each warm sample. A slower one warms its
/// own caches in a negligible share of its time.
const PRIMING_US: f64 = 2e3;

/// The warm-up runs batches of ballast of about this length.
const BATCH_US: f64 = 20e3;
/// An idle clock is steady too, so the ballast must hold its time under load for this long.
const STEADY_US: f64 = 300e3;
/// Or this long, if it is slower than after the last warm-up: a clock that sank during the checks is slow to rise.
const STEADY_IF_SLOWER_US: f64 = 1.2e6;
const WARM_UP_LIMIT_US: f64 = 3e6;
/// Ballast times within this share of each other count as the same.
const STEADY: f64 = 0.03;
/// A change of this share between parts of a run draws a warning.
const DRIFT: f64 = 0.05;

/// The plans that move between rounds: those that lend, and then all that may borrow from them.
pub type RelocatedPlans = [Vec<PlanId>; 2];

pub struct RawSamples {
    /// Microseconds, by entry, then span, then iteration.
    pub samples: Vec<Vec<Vec<f64>>>,
    pub warnings: Vec<String>,
}

/// The harness's state on one executor.
pub struct Stopwatch {
    ballast: TimedPlan,
    evictor: Option<TimedPlan>,
    /// One tiny dispatch. It also runs between a plan's reset and its time: on NVIDIA the first dispatch
    /// after a fill or a copy takes over a microsecond longer, which is not the arm's doing.
    pub floor: TimedPlan,
    pub step_ns: Option<f64>,
    /// The ballast's time at the end of the last warm-up.
    steady_us: Option<f64>,
}

impl Stopwatch {
    pub fn new(executor: &mut dyn Executor, cache: Cache) -> Result<Self> {
        let device = executor.device().clone();
        let mut load = |draft| TimedPlan::probe(executor, &draft);
        let ballast = load(probes::ballast(&device, 1))?;
        let floor = load(probes::chain(1))?;
        let evictor = (cache == Cache::Cold).then(|| load(probes::evict(&device))).transpose()?;
        timer::check_growth(executor)?;
        let step_ns = timer::step_ns(executor, &floor)?;
        Ok(Self { ballast, evictor, floor, step_ns, steady_us: None })
    }

    /// Frees the harness's own plans.
    pub fn release(self, executor: &mut dyn Executor) {
        [self.ballast, self.floor]
            .into_iter()
            .chain(self.evictor)
            .for_each(|entry| executor.unload(entry.plan));
    }

    /// Times plans that have been executed once. Without `iterations`, their cost decides.
    pub fn measure(
        &mut self,
        executor: &mut dyn Executor,
        entries: &[TimedPlan],
        mut moving: RelocatedPlans,
        iterations: Option<usize>,
        progress: &dyn Progress,
    ) -> Result<RawSamples> {
        let mut warnings: Vec<_> = self.warm_up(executor, progress)?.into_iter().collect();
        let eviction_us = self.evictor.as_ref().map_or(Ok(0.0), |evictor| pilot(executor, evictor))?;
        // The ballast takes the slot after the entries.
        let mut turns = Vec::new();
        for entry in entries {
            let cost_us = pilot(executor, entry)?;
            if cost_us > LONG_SAMPLE_US && !executor.device().is_cpu() {
                warnings.push("one sample takes over a second, so a desktop's watchdog may reset the GPU; use a smaller case".into());
            }
            let before = self
                .evictor
                .as_ref()
                .or((entry.resets || !entry.fills.is_empty()).then_some(&self.floor))
                .map(|entry| entry.plan);
            let primed = self.evictor.is_none() && cost_us < PRIMING_US;
            let primer = primed.then(|| Sample { spans: Vec::new(), ..sample(entry) });
            let samples: Vec<_> = primer.into_iter().chain([Sample { before, ..sample(entry) }]).collect();
            turns.push(SampleGroup { cost_us: cost_us * samples.len() as f64 + eviction_us, samples });
        }
        turns.push(SampleGroup {
            cost_us: self.steady_us.unwrap_or_default(),
            samples: vec![sample(&self.ballast)],
        });

        let iteration_us = turns.iter().map(|turn| turn.cost_us).sum();
        let iterations = iterations.unwrap_or_else(|| schedule::iterations(executor.device(), iteration_us));
        let count = entries.len();
        let spans = |turn: &SampleGroup| turn.samples.last().map_or(0, |sample| sample.spans.len());
        let mut samples: Vec<_> = turns.iter().map(|turn| vec![Vec::new(); spans(turn)]).collect();
        let mut random = ChaCha8Rng::seed_from_u64(iterations as u64);
        for round in schedule::rounds(iterations) {
            // Each plan takes the memory that the one before it has left, so the order decides who lies where.
            if round.start > 0 {
                moving.iter_mut().for_each(|plans| plans.shuffle(&mut random));
                executor.relocate(&moving.concat())?;
            }
            let order =
                round.flat_map(|iteration| [count].into_iter().chain(schedule::order(count, iteration)));
            run(executor, &turns, order, &mut samples, progress)?;
        }
        let ballast = samples.pop().and_then(|mut spans| spans.pop()).unwrap_or_default();
        // A CPU driver shares its cores with everything else, and its times are marked already.
        warnings.extend(drift(&ballast).filter(|_| !executor.device().is_cpu()));
        Ok(RawSamples { samples, warnings })
    }

    /// Runs ballast until its time holds, or is back where the last warm-up left it.
    fn warm_up(&mut self, executor: &mut dyn Executor, progress: &dyn Progress) -> Result<Option<String>> {
        let same = |a: f64, b: f64| (a - b).abs() <= STEADY * a.min(b);
        let mut level = pilot(executor, &self.ballast)?;
        let mut held_us = 0.0;
        let mut total_us = 0.0;
        let mut steady = executor.device().is_cpu();
        while !steady && total_us < WARM_UP_LIMIT_US {
            if progress.cancelled() {
                return Err(Error::Interrupted);
            }
            let batch = vec![sample(&self.ballast); ((BATCH_US / level) as usize).clamp(3, SUBMIT_SAMPLES)];
            let times = time(executor, &batch)?;
            let median = quantile(&times, 0.5).unwrap_or_default();
            // A timer that stands still must not keep this loop going.
            let batch_us = times.iter().sum::<f64>().max(BATCH_US / 10.0);
            total_us += batch_us;
            held_us += batch_us;
            if !same(median, level) {
                (level, held_us) = (median, 0.0);
            }
            let slower = self.steady_us.is_some_and(|before| median > before);
            steady = held_us >= if slower { STEADY_IF_SLOWER_US } else { STEADY_US }
                || self.steady_us.is_some_and(|before| same(median, before));
        }
        self.steady_us = Some(level);
        let warning =
            "the ballast's time never settled; close other programs that use the GPU, or lock its clocks";
        Ok((!steady).then(|| warning.into()))
    }
}

/// What one entry does in one iteration. Only its last sample is timed.
struct SampleGroup {
    samples: Vec<Sample>,
    cost_us: f64,
}

/// Runs turns in the given order, in short submits, and adds their times to the results by turn and span.
fn run(
    executor: &mut dyn Executor,
    turns: &[SampleGroup],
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
            submit.is_empty() || (cost_us + turns[next].cost_us <= SUBMIT_US && submit.len() < SUBMIT_SAMPLES)
        }) {
            taken.push(index);
            submit.extend_from_slice(&turns[index].samples);
            cost_us += turns[index].cost_us;
        }
        let mut times = time(executor, &submit)?.into_iter();
        for index in taken {
            results[index].iter_mut().for_each(|span| span.extend(times.next()));
        }
    }
    Ok(())
}

/// A warning, if the ballast's median differs between the thirds of a run.
fn drift(ballast: &[f64]) -> Option<String> {
    let thirds = ballast
        .chunks(ballast.len().div_ceil(3).max(1))
        .filter_map(|third| quantile(third, 0.5));
    let (least, most) = thirds.fold((f64::MAX, 0.0_f64), |(least, most), x| (least.min(x), most.max(x)));
    (most > least * (1.0 + DRIFT)).then(|| {
        format!(
            "the ballast's time drifted by {:.0}%, so trust ratios over times; close other programs that use the GPU, or lock its clocks",
            (most / least - 1.0) * 100.0
        )
    })
}
