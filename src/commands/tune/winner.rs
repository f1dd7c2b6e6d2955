//! Each case's winner.

use super::importance::{Finalist, importance};
use super::job::TuneJob;
use crate::bench_file::Space;
use crate::measure::ties::{RankedArm, leaders};
use crate::results::{Bench, Best, CaseSearch, Measurement};
use crate::toml_file::formula::case_of;

/// The fastest of the case's final run. Without that run, it is the search's own best.
/// There is none if nothing could check the candidates, since the one that computes least would win.
pub fn best(job: &TuneJob, space: &Space, search: &CaseSearch, bench: &Bench) -> Option<Best> {
    if search.unchecked_because.is_some() {
        return None;
    }
    let results = bench
        .results
        .iter()
        .enumerate()
        .filter(|(_, result)| result.case == search.case);
    let timed: Vec<(usize, &Measurement)> =
        results.clone().filter(|(_, result)| result.time.p10_us.is_some()).collect();
    let runners: Vec<RankedArm> = timed.iter().map(|(_, result)| RankedArm::of(result)).collect();
    let fastest = (0..timed.len()).min_by(|&a, &b| runners[a].relative().total_cmp(&runners[b].relative()));
    let id = match fastest {
        Some(place) => timed[place].1.id(),
        None if results.count() > 0 => return None,
        None => search.ranked().first()?.0.id.clone(),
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
    let ties = finalists.iter().filter(|other| other.leads && other.arm != id.arm);

    let winner = job.file.recorded(&id)?;
    let reference = search.reference.as_ref().and_then(|arm| job.file.recorded(search.id_of(arm)?));
    // A combination is its own reference, unless the file names another.
    let arguments = space.arguments(&winner, reference.as_ref().filter(|other| other.arm != winner.arm));
    Some(Best {
        case: search.case.clone(),
        arm: id.arm.clone(),
        name: id.name.clone(),
        params: case_of(&winner.point),
        command: job.command("bench", arguments),
        result: fastest.map(|place| timed[place].0),
        ties: ties.map(|other| other.arm.into()).collect(),
        importance: importance(job.file, space, search, &winner, &finalists),
    })
}
