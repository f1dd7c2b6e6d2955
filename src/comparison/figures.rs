//! Compares the statistics of an old and a new row, and holds each change against its threshold.

use super::Thresholds;
use super::changes::ComparedFigure;
use crate::results::{Figure, Pipeline};

/// Keeps a change of exactly the threshold from failing because of rounding.
const ROUNDING_SLACK: f64 = 1e-9;
/// Adreno's driver reports only the number of stores to scratch, each of which moves at least this many bytes.
const BYTES_PER_SCRATCH_STORE: u64 = 4;

/// How much a figure may grow before that is a regression.
#[derive(Clone, Copy)]
enum GrowthLimit {
    Unlimited,
    Amount(u64),
    /// A percentage of the old value.
    Percent(f64),
}

impl GrowthLimit {
    fn percent(limit: Option<f64>) -> Self {
        limit.map_or(Self::Unlimited, Self::Percent)
    }

    fn is_exceeded(self, old: f64, new: f64) -> bool {
        let allowed_growth = match self {
            Self::Unlimited => return false,
            Self::Amount(amount) => amount as f64,
            Self::Percent(percent) => old * percent / 100.0,
        };
        new - old > allowed_growth + ROUNDING_SLACK
    }
}

/// Compares every figure that both rows have.
pub fn compare_figures(old: &Pipeline, new: &Pipeline, thresholds: &Thresholds) -> Vec<ComparedFigure> {
    use GrowthLimit::{Amount, Unlimited};

    // A cost is a figure of which less is better.
    let cost = |name, read: fn(&Pipeline) -> Option<u64>, limit: GrowthLimit| {
        let old = read(old)? as f64;
        let new = read(new)? as f64;
        Some(Figure { name, old, new, hurt: new > old, regression: limit.is_exceeded(old, new) })
    };
    let max_store_growth = thresholds.max_scratch_growth / BYTES_PER_SCRATCH_STORE;
    let figures = [
        cost("registers", |row| row.registers, GrowthLimit::percent(thresholds.max_register_growth)),
        cost("scalar_registers", |row| row.scalar_registers, Unlimited),
        cost("spills", Pipeline::spills, Amount(thresholds.max_spill_growth)),
        cost("scratch_bytes", |row| row.scratch_bytes, Amount(thresholds.max_scratch_growth)),
        cost("scratch_stores", |row| row.scratch_stores, Amount(max_store_growth)),
        cost("shared_bytes", |row| row.shared_bytes, Unlimited),
        cost("code_bytes", |row| row.code_bytes, GrowthLimit::percent(thresholds.max_code_growth)),
        cost("instructions", |row| row.instructions, Unlimited),
        cost("cycles", |row| row.cycles, Unlimited),
        compare_occupancy(old, new, thresholds),
    ];
    figures
        .into_iter()
        .flatten()
        .map(|figure| ComparedFigure { has_changed: figure.old != figure.new, is_uniform: false, figure })
        .collect()
}

fn compare_occupancy(old: &Pipeline, new: &Pipeline, thresholds: &Thresholds) -> Option<Figure> {
    let old = old.occupancy?;
    let new = new.occupancy?;
    let drop_in_points = (old - new) * 100.0;
    let regression = drop_in_points > thresholds.max_occupancy_drop + ROUNDING_SLACK;
    Some(Figure { name: "occupancy", old, new, hurt: new < old, regression })
}
