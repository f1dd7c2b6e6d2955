//! Adds up the costs of some stages: for each source line, and in all.

use std::collections::BTreeMap;

use super::hardware::Usage;
use super::stage::{AccessCost, CodeCost, StageCosts};
use crate::plan::Place;
use crate::results::{LineCost, ModelTotals};
use crate::shader::instrument::Operations;

/// Code that takes no issue slot, such as a copy between variables, weighs this much in a mean of active lanes. A line
/// that has nothing else then still has a figure.
const LEAST_SLOTS: f64 = 1e-6;

/// The sums over the code and the accesses of one line, or of whole stages.
#[derive(Default)]
struct CostSums {
    /// The slots of all lanes that were issued, beside those of the active lanes.
    slots: Usage,
    sectors: Usage,
    bank_turns: Usage,
    cycles: f64,
}

impl CostSums {
    fn add_code(&mut self, code: &CodeCost) {
        self.cycles += code.issue_cycles();
        if let Some(active_lanes) = code.active_lanes {
            let used = code.executions as f64 * code.operations.slots.max(LEAST_SLOTS);
            self.slots += Usage { actual: used / active_lanes, ideal: used };
        }
    }

    fn add_access(&mut self, access: &AccessCost) {
        self.cycles += access.cycles.total();
        if access.is_in_workgroup_memory {
            self.bank_turns += access.usage;
        } else {
            self.sectors += access.usage;
        }
    }

    fn active_lanes(&self) -> Option<f64> {
        self.slots.ratio().map(|ratio| rounded(1.0 / ratio))
    }

    /// One of the two counts of sectors, if any buffer was accessed.
    fn sector_count(&self, count: f64) -> Option<u64> {
        (self.sectors.actual > 0.0).then(|| count.round() as u64)
    }
}

/// Drops the digits that come only from scaling a sample, so that a conflict of 32 ways reads as 32.
fn rounded(figure: f64) -> f64 {
    (figure * 1e6).round() / 1e6
}

/// The figures of each line of an arm's stages, by file and line.
pub fn lines(stages: &[&StageCosts]) -> Vec<LineCost> {
    let mut by_place: BTreeMap<&Place, (LineCost, CostSums)> = BTreeMap::new();
    for stage in stages {
        let mut most_run: BTreeMap<&Place, u64> = BTreeMap::new();
        for code in &stage.code {
            let executions = most_run.entry(&code.place).or_default();
            *executions = code.executions.max(*executions);
            let (_, sums) = by_place.entry(&code.place).or_default();
            sums.add_code(code);
        }
        for (place, executions) in most_run {
            let (line, _) = by_place.entry(place).or_default();
            line.executions += executions;
        }
        for access in &stage.accesses {
            let (line, sums) = by_place.entry(&access.place).or_default();
            sums.add_access(access);
            keep_worst(line, access);
        }
    }

    let all_cycles: f64 = stages.iter().map(|stage| stage.cycles().total()).sum();
    let mut lines = Vec::new();
    for (place, (line, sums)) in by_place {
        lines.push(LineCost {
            place: place.clone(),
            active_lanes: sums.active_lanes(),
            sectors: sums.sector_count(sums.sectors.actual),
            ideal_sectors: sums.sector_count(sums.sectors.ideal),
            share: if all_cycles > 0.0 { sums.cycles / all_cycles } else { 0.0 },
            ..line
        });
    }
    lines
}

/// Raises a line's bank ways and its figures for atomics to those of an access, where the access's are worse.
fn keep_worst(line: &mut LineCost, access: &AccessCost) {
    let raise = |worst: &mut Option<f64>, figure: Option<f64>| {
        if figure > *worst {
            *worst = figure.map(rounded);
        }
    };
    if access.is_in_workgroup_memory {
        raise(&mut line.bank_ways, access.usage.ratio());
    }
    if let Some(meetings) = access.meetings {
        raise(&mut line.atomic_lanes, Some(meetings.lanes));
        raise(&mut line.atomic_threads, meetings.threads);
    }
}

/// The work of some stages together.
pub fn totals(stages: &[&StageCosts]) -> ModelTotals {
    let mut sums = CostSums::default();
    let mut operations = Operations::default();
    for stage in stages {
        for code in &stage.code {
            sums.add_code(code);
            operations += code.operations.times(code.executions as f64);
        }
        for access in &stage.accesses {
            sums.add_access(access);
        }
    }

    let bytes: f64 = stages.iter().map(|stage| stage.bytes).sum();
    ModelTotals {
        bytes: bytes.round(),
        flops: operations.flops,
        integer_operations: operations.integer_operations,
        matrix_flops: operations.matrix_flops,
        active_lanes: sums.active_lanes(),
        sectors: sums.sector_count(sums.sectors.actual),
        ideal_sectors: sums.sector_count(sums.sectors.ideal),
        bank_ways: sums.bank_turns.ratio().map(rounded),
    }
}
