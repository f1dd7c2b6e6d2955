//! Works out how much each of a winner's parameters matters.
//!
//! A value's *slowdown* is the time of the fastest candidate that has the value, as a multiple of the winner's time.
//! A parameter matters as much as the slowdown of its worst value.

use std::collections::BTreeMap;

use crate::bench_file::{ArmVariant, BenchFile, Space};
use crate::measure::estimate::quantile;
use crate::results::{ArmId, CaseSearch, Importance, ValueCost};
use crate::toml_file::formula::case_of;

/// A value that fewer candidates than this have may look slow only because of those candidates' other parameters.
const MIN_TRIALS_PER_VALUE: u64 = 4;

/// An arm that was timed in the finals.
pub struct Finalist<'a> {
    pub arm: &'a str,
    /// The arm's time in the finals, as a multiple of the winner's.
    pub slowdown: f64,
    /// Whether the arm is the winner, or ties with the winner.
    pub is_leader: bool,
}

/// The cost of each value of each of the winner's parameters, with the parameter that matters most first.
/// A parameter is left out unless at least two of its values have a time.
pub fn parameter_importance(
    file: &BenchFile,
    space: &Space,
    search: &CaseSearch,
    winner: &ArmVariant,
    finalists: &[Finalist],
) -> Vec<Importance> {
    let costs_by_parameter = value_costs(file, search, winner, finalists);
    let value_counts = space.level_counts(winner);
    let combinations: u64 = value_counts.iter().map(|&count| u64::from(count)).product();
    let has_tried_everything = search.trials.len() as u64 >= search.space;

    let mut parameters = Vec::new();
    for ((name, costs), value_count) in winner.params.keys().zip(costs_by_parameter).zip(value_counts) {
        let combinations_per_value = combinations / u64::from(value_count);
        let enough_trials = MIN_TRIALS_PER_VALUE.min(combinations_per_value);
        let mut values: Vec<ValueCost> = costs.into_values().collect();
        for cost in &mut values {
            let looks_slow = cost.slowdown >= ValueCost::ROUGHNESS;
            cost.too_few_trials = looks_slow && cost.tried < enough_trials && !has_tried_everything;
        }
        if values.len() > 1 {
            parameters.push(Importance { parameter: name.clone(), values });
        }
    }

    let worst_slowdown = |parameter: &Importance| parameter.worst().map_or(1.0, |worst| worst.slowdown);
    parameters.sort_by(|left, right| worst_slowdown(right).total_cmp(&worst_slowdown(left)));
    parameters
}

/// For each parameter of the winner's arm, the cost of each value that a right candidate has. The maps' keys are the
/// values' indices in the parameter's list.
fn value_costs(
    file: &BenchFile,
    search: &CaseSearch,
    winner: &ArmVariant,
    finalists: &[Finalist],
) -> Vec<BTreeMap<u32, ValueCost>> {
    let mut costs_by_parameter = vec![BTreeMap::new(); winner.levels.len()];
    for (id, slowdown) in slowdowns(search, finalists) {
        let Some(candidate) = file.find_recorded(id).filter(|candidate| candidate.arm == winner.arm) else {
            continue;
        };
        let params = case_of(&candidate.params);
        for (parameter, name) in candidate.params.keys().enumerate() {
            let value = params.display_value(name).unwrap_or_default();
            let first_cost = ValueCost { value, slowdown, ..ValueCost::default() };
            let cost = costs_by_parameter[parameter]
                .entry(candidate.levels[parameter])
                .or_insert(first_cost);
            cost.tried += 1;
            cost.slowdown = cost.slowdown.min(slowdown);
        }
    }
    costs_by_parameter
}

/// Each right candidate's time as a multiple of the winner's. A finalist counts by its time in the finals, and any
/// other candidate by its rough time.
fn slowdowns<'a>(search: &'a CaseSearch, finalists: &[Finalist]) -> Vec<(&'a ArmId, f64)> {
    let ranked = search.ranked();
    let find_finalist = |arm: &str| finalists.iter().find(|finalist| finalist.arm == arm);

    // Each finalist's rough time, divided by its true slowdown, is an estimate of the winner's time on the rough scale.
    let estimates: Vec<f64> = ranked
        .iter()
        .filter_map(|(attempt, rough_us)| Some(rough_us / find_finalist(&attempt.arm)?.slowdown))
        .collect();
    let best_rough_us = ranked.first().map(|(_, rough_us)| *rough_us);
    let Some(winner_us) = quantile(&estimates, 0.5).or(best_rough_us) else { return Vec::new() };

    let slowdown = |arm: &str, rough_us: f64| match find_finalist(arm) {
        Some(finalist) if finalist.is_leader => 1.0,
        Some(finalist) => finalist.slowdown,
        None => (rough_us / winner_us).max(1.0),
    };
    ranked
        .iter()
        .map(|(attempt, rough_us)| (&attempt.id, slowdown(&attempt.arm, *rough_us)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Attempt;

    #[test]
    fn the_finalists_times_overrule_the_rough_ones() {
        let rough = [("lucky", 100.0), ("tied", 110.0), ("winner", 116.0), ("other", 220.0)];
        let attempt = |(arm, time): (&str, f64)| Attempt {
            id: ArmId::plain(arm),
            time_us: Some(time),
            ..Attempt::default()
        };
        let search = CaseSearch { trials: rough.map(attempt).into(), ..CaseSearch::default() };
        let finalists = [
            Finalist { arm: "lucky", slowdown: 1.25, is_leader: false },
            Finalist { arm: "tied", slowdown: 1.0, is_leader: true },
            Finalist { arm: "winner", slowdown: 1.0, is_leader: true },
        ];
        let found = slowdowns(&search, &finalists)
            .into_iter()
            .map(|(id, slowdown)| (id.arm.as_str(), slowdown));
        assert_eq!(
            found.collect::<Vec<_>>(),
            [("lucky", 1.25), ("tied", 1.0), ("winner", 1.0), ("other", 2.0)]
        );
    }
}
