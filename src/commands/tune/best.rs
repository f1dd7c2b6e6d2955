//! Each case's winner.

use super::Tuner;
use super::importance::Finalist;
use crate::bench_file::case_of;
use crate::report::ranking::{Runner, leaders};
use crate::results::Best;

impl Tuner<'_> {
    /// The fastest of the case's final run. Without that run, it is the search's own best.
    /// There is none if nothing could check the candidates, since the one that computes least would win.
    pub fn best(&self, case: usize) -> Option<Best> {
        if self.record.search.cases[case].unchecked_because.is_some() {
            return None;
        }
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
        let least = fastest.map_or(1.0, |place| runners[place].relative());
        let mut finalists = Vec::new();
        for (place, leads) in leaders(&runners, bench.conditions.timer_step_ns).into_iter().enumerate() {
            finalists.push(Finalist {
                arm: &timed[place].1.arm,
                slowdown: runners[place].relative() / least,
                leads,
            });
        }
        let ties = finalists.iter().filter(|other| other.leads && other.arm != arm);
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
            ties: ties.map(|other| other.arm.into()).collect(),
            importance: self.importance(case, &tuned, &finalists),
        })
    }
}
