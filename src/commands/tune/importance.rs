//! How much each of a winner's parameters matters.

use std::collections::BTreeMap;

use crate::bench_file::{ArmVariant, BenchFile, Space};
use crate::measure::estimate::quantile;
use crate::results::{ArmId, CaseSearch, Importance, ValueCost};
use crate::toml_file::formula::case_of;

/// With fewer candidates than this, a value may look slow only because of their other parameters.
const TELLING_TRIALS: u64 = 4;

/// A candidate that was timed in the final run.
pub struct Finalist<'a> {
    pub arm: &'a str,
    /// Its time there, as a multiple of the winner's.
    pub slowdown: f64,
    /// Whether it is the winner, or ties with it.
    pub leads: bool,
}

pub fn importance(
    file: &BenchFile,
    space: &Space,
    search: &CaseSearch,
    winner: &ArmVariant,
    finalists: &[Finalist],
) -> Vec<Importance> {
    // For each parameter, by the value's place in its list.
    let mut parameters = vec![BTreeMap::<u32, ValueCost>::new(); winner.levels.len()];
    for (id, slowdown) in slowdowns(search, finalists) {
        let Some(tuned) = file.recorded(id).filter(|tuned| tuned.arm == winner.arm) else {
            continue;
        };
        let params = case_of(&tuned.point);
        for (parameter, name) in tuned.point.keys().enumerate() {
            let value = params.spelt(name).unwrap_or_default();
            let untried = ValueCost { value, slowdown, ..ValueCost::default() };
            let cost = parameters[parameter].entry(tuned.levels[parameter]).or_insert(untried);
            cost.tried += 1;
            cost.slowdown = cost.slowdown.min(slowdown);
        }
    }

    let lengths = space.lengths(winner);
    let combinations: u64 = lengths.iter().map(|&length| u64::from(length)).product();
    let is_whole = search.trials.len() as u64 >= search.space;
    let mut importance = Vec::new();
    for ((name, costs), length) in winner.point.keys().zip(parameters).zip(lengths) {
        let enough = TELLING_TRIALS.min(combinations / u64::from(length));
        let mut values: Vec<ValueCost> = costs.into_values().collect();
        for cost in &mut values {
            cost.too_few_trials = !is_whole && cost.tried < enough && cost.slowdown >= ValueCost::ROUGHNESS;
        }
        importance.extend((values.len() > 1).then(|| Importance { parameter: name.clone(), values }));
    }
    let cost = |one: &Importance| one.worst().map_or(1.0, |worst| worst.slowdown);
    importance.sort_by(|a, b| cost(b).total_cmp(&cost(a)));
    importance
}

/// Each right candidate's time as a multiple of the winner's. A finalist's own time overrules its rough one.
fn slowdowns<'a>(search: &'a CaseSearch, finalists: &[Finalist]) -> Vec<(&'a ArmId, f64)> {
    let ranked = search.ranked();
    let finalist = |arm: &str| finalists.iter().find(|finalist| finalist.arm == arm);
    // Each finalist's two times tell what the winner's rough time should have been.
    let guesses: Vec<f64> = ranked
        .iter()
        .filter_map(|(attempt, rough_us)| Some(rough_us / finalist(&attempt.arm)?.slowdown))
        .collect();
    let Some(winner_us) = quantile(&guesses, 0.5).or(ranked.first().map(|(_, rough_us)| *rough_us)) else {
        return Vec::new();
    };
    let slowdown = |arm: &str, rough_us: f64| match finalist(arm) {
        Some(finalist) if finalist.leads => 1.0,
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
            Finalist { arm: "lucky", slowdown: 1.25, leads: false },
            Finalist { arm: "tied", slowdown: 1.0, leads: true },
            Finalist { arm: "winner", slowdown: 1.0, leads: true },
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
