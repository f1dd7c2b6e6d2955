//! Each case's winner, and how much each of its parameters matters.

use std::collections::BTreeMap;

use super::Tuner;
use crate::bench_file::{Tuned, case_of};
use crate::report::ranking::{Runner, leaders};
use crate::results::{Best, CaseSearch, Importance, ValueCost};

impl Tuner<'_> {
    /// The fastest of the case's final run. Without that run, it is the search's own best.
    pub fn best(&self, case: usize) -> Option<Best> {
        let (bench, search) = (&self.record.bench, &self.record.search.cases[case]);
        let results = bench.results.iter().enumerate().filter(|(_, result)| result.case == search.case);
        let timed = Vec::from_iter(results.clone().filter(|(_, result)| result.time.p10_us.is_some()));
        let runners = Vec::from_iter(timed.iter().map(|(_, result)| Runner::of(result)));
        let fastest =
            (0..timed.len()).min_by(|&a, &b| runners[a].relative().total_cmp(&runners[b].relative()));
        let (result, arm) = match fastest {
            Some(place) => (Some(timed[place].0), &timed[place].1.arm),
            None if results.count() > 0 => return None,
            None => (None, &search.ranked().first()?.0.arm),
        };
        let leading = timed.iter().zip(leaders(&runners, bench.conditions.timer_step_ns));
        let ties = leading.filter(|((_, other), leads)| *leads && other.arm != *arm);
        let tuned = self.file.named(arm).ok()?;
        // A combination is its own reference, unless the file names another.
        let reference = search.reference.as_ref().and_then(|name| self.file.named(name).ok());
        let arguments =
            self.spaces[case].arguments(&tuned, reference.as_ref().filter(|other| other.arm != tuned.arm));
        Some(Best {
            case: search.case.clone(),
            arm: arm.clone(),
            params: case_of(&tuned.point),
            command: self.command("bench", arguments),
            result,
            ties: ties.map(|((_, other), _)| other.arm.clone()).collect(),
            importance: self.importance(search, &tuned),
        })
    }

    fn importance(&self, search: &CaseSearch, winner: &Tuned) -> Vec<Importance> {
        // For each axis, by the value's place in its list. The first candidate to have a value is its fastest.
        let (mut axes, mut fastest) = (vec![BTreeMap::new(); winner.levels.len()], None);
        for (attempt, time_us) in search.ranked() {
            let Some(tuned) = self.file.named(&attempt.arm).ok().filter(|tuned| tuned.arm == winner.arm)
            else {
                continue;
            };
            let (slowdown, params) = (time_us / *fastest.get_or_insert(time_us), case_of(&tuned.point));
            for ((values, level), name) in axes.iter_mut().zip(tuned.levels).zip(tuned.point.keys()) {
                let cost = || ValueCost { value: params.spelt(name).unwrap_or_default(), tried: 0, slowdown };
                values.entry(level).or_insert_with(cost).tried += 1;
            }
        }
        let varied = winner.point.keys().zip(axes).filter(|(_, values)| values.len() > 1);
        let mut importance = Vec::from_iter(varied.map(|(name, values)| Importance {
            parameter: name.clone(),
            values: values.into_values().collect(),
        }));
        let cost = |one: &Importance| one.worst().map_or(1.0, |worst| worst.slowdown);
        importance.sort_by(|a, b| cost(b).total_cmp(&cost(a)));
        importance
    }
}
