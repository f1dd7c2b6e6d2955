//! Names what bounds a pass, from the best evidence that there is: counters, then the roofline, then the model alone.

use std::collections::BTreeMap;

use super::cycles::{Cycles, LANES_PER_CYCLE};
use crate::results::{Bound, BoundSource, Counters, ModelTotals, PassProfile, Peaks, Roofline};

/// Bytes that move this much faster than the bandwidth probe's must be coming from a cache.
const FASTER_THAN_DRAM: f64 = 1.15;
/// A core's cache serves up to this many sectors a cycle, if they are neighbours.
const SECTORS_PER_CYCLE: f64 = 4.0;
/// A pass that takes less than this many times as long as an empty dispatch is bound by being launched.
const LAUNCHES: f64 = 2.0;

/// All that is known of one pass.
pub struct PassEvidence<'a> {
    /// The model's costs and counts, if the pass's counting kernel could run.
    pub model: Option<(Cycles, ModelTotals)>,
    pub counters: Option<&'a Counters>,
    /// The pass's time on a GPU, and that GPU's peaks. A CPU driver's say nothing about a GPU.
    pub on_gpu: Option<(f64, Peaks)>,
}

/// The shares of the peaks at which some work runs, if it takes this time.
pub fn roofline(totals: &ModelTotals, time_us: f64, peaks: &Peaks) -> Roofline {
    // A billion a second is a thousand in a microsecond.
    let share = |amount: f64, billions_per_s: f64| amount / (time_us * billions_per_s * 1e3);
    let of_floats = share(totals.flops, peaks.gflop_per_s);
    let of_integers = share(totals.integer_operations, peaks.integer_gop_per_s);
    Roofline { bandwidth: share(totals.bytes, peaks.gb_per_s), arithmetic: of_floats.max(of_integers) }
}

impl PassEvidence<'_> {
    /// The pass's bound, and what it was read from.
    pub fn bound(&self) -> Option<(Bound, BoundSource)> {
        if let Some(bound) = self.counters.and_then(Counters::bound) {
            return Some((self.refine(bound), BoundSource::Counters));
        }
        let (cycles, totals) = self.model?;
        let Some((time_us, peaks)) = self.on_gpu else { return Some((by_model(cycles), BoundSource::Model)) };
        Some((self.refine(by_roofline(cycles, &totals, time_us, &peaks)), BoundSource::Roofline))
    }

    /// Tells apart the causes that look alike to counters and to a roofline. While a tiny dispatch starts, and while
    /// atomics queue, no unit is busy but perhaps L2.
    fn refine(&self, bound: Bound) -> Bound {
        let is_tiny = self
            .on_gpu
            .is_some_and(|(time_us, peaks)| time_us < LAUNCHES * peaks.dispatch_us);
        let has_queue = self.model.is_some_and(|(cycles, _)| by_model(cycles) == Bound::Atomics);
        match bound {
            Bound::Latency | Bound::L2 if is_tiny => Bound::Launch,
            Bound::Latency | Bound::L2 if has_queue => Bound::Atomics,
            _ => bound,
        }
    }
}

/// The unit on which the model spends the most cycles.
fn by_model(cycles: Cycles) -> Bound {
    let units = [
        (Bound::Atomics, cycles.atomics),
        (Bound::Arithmetic, cycles.issue),
        l1_load(cycles, cycles.sectors),
        (Bound::Dram, cycles.dram),
    ];
    busiest(&units).0
}

/// The unit that is closest to its peak, or latency if none is close.
fn by_roofline(cycles: Cycles, totals: &ModelTotals, time_us: f64, peaks: &Peaks) -> Bound {
    let Roofline { bandwidth, arithmetic } = roofline(totals, time_us, peaks);
    // At its peak a core does two operations in each lane in each cycle, which gives the cycles of all the cores.
    let available_cycles = time_us * peaks.gflop_per_s * 1e3 / (2.0 * LANES_PER_CYCLE);
    let (l1_bound, l1_cycles) = l1_load(cycles, cycles.sectors / SECTORS_PER_CYCLE);

    let units = [
        (if bandwidth > FASTER_THAN_DRAM { Bound::L2 } else { Bound::Dram }, bandwidth),
        (Bound::Arithmetic, arithmetic),
        (l1_bound, l1_cycles / available_cycles),
    ];
    match busiest(&units) {
        (unit, share) if share >= Bound::SATURATED => unit,
        // The source has more instructions than a compiler leaves, so they count only if they fill all the time.
        _ if cycles.issue >= available_cycles => Bound::Arithmetic,
        _ => Bound::Latency,
    }
}

/// The cycles of an L1 that spends `sector_cycles` on the sectors that it needs, and the name of its bound. That is bank conflicts if
/// they take more than half of the cycles.
fn l1_load(cycles: Cycles, sector_cycles: f64) -> (Bound, f64) {
    let rest = cycles.bank_turns + sector_cycles + cycles.needless_sectors;
    let bound = if cycles.bank_conflicts > rest { Bound::BankConflicts } else { Bound::L1 };
    (bound, rest + cycles.bank_conflicts)
}

fn busiest(units: &[(Bound, f64)]) -> (Bound, f64) {
    *units.iter().max_by(|(_, a), (_, b)| a.total_cmp(b)).expect("there are units")
}

/// The bound under which an arm's passes spend the most. `weights` has the time or the cost of each pass.
///
/// The arm's mean shares would mislead. If half of its time is bound by memory and half by arithmetic, then neither unit
/// looks busy.
pub fn of_passes(passes: &[PassProfile], weights: &[f64]) -> Option<(Bound, BoundSource)> {
    let mut spent: BTreeMap<Bound, f64> = BTreeMap::new();
    for (pass, weight) in passes.iter().zip(weights) {
        *spent.entry(pass.bound?).or_default() += weight;
    }
    let (bound, _) = spent.into_iter().max_by(|(_, a), (_, b)| a.total_cmp(b))?;
    let sources = passes
        .iter()
        .filter(|pass| pass.bound == Some(bound))
        .filter_map(|pass| pass.bound_from);
    Some((bound, sources.max()?))
}
