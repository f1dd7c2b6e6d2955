//! Picks each case's winner, and describes it for the record.

use super::importance::{Finalist, parameter_importance};
use super::job::TuneJob;
use crate::bench_file::Space;
use crate::measure::ties::{RankedArm, leaders};
use crate::results::{Bench, Best, CaseSearch, Measurement};
use crate::toml_file::formula::case_of;

/// The winner of one case, which is the fastest arm in its finals. If the finals have not run, the winner is the
/// candidate with the best rough time.
///
/// There is no winner if nothing could check the candidates' outputs, since the candidate that computes least would
/// win.
pub fn find_winner(job: &TuneJob, space: &Space, search: &CaseSearch, bench: &Bench) -> Option<Best> {
    if search.unchecked_because.is_some() {
        return None;
    }

    let is_of_this_case = |result: &Measurement| result.case == search.case;
    let have_finals_run = bench.results.iter().any(is_of_this_case);
    // The indices in `bench.results` of the arms that got a time in the finals.
    let timed: Vec<usize> = (0..bench.results.len())
        .filter(|&index| is_of_this_case(&bench.results[index]) && bench.results[index].time.p10_us.is_some())
        .collect();
    let ranked: Vec<RankedArm> = timed.iter().map(|&index| RankedArm::of(&bench.results[index])).collect();
    let fastest =
        (0..timed.len()).min_by(|&left, &right| ranked[left].relative().total_cmp(&ranked[right].relative()));

    let id = match fastest {
        Some(place) => bench.results[timed[place]].id(),
        None if have_finals_run => return None,
        None => {
            let (attempt, _rough_us) = *search.ranked().first()?;
            attempt.id.clone()
        }
    };

    let fastest_relative_time = fastest.map_or(1.0, |place| ranked[place].relative());
    let mut finalists = Vec::new();
    for (place, is_leader) in leaders(&ranked, bench.conditions.timer_step_ns).into_iter().enumerate() {
        finalists.push(Finalist {
            arm: &bench.results[timed[place]].arm,
            slowdown: ranked[place].relative() / fastest_relative_time,
            is_leader,
        });
    }
    let ties = finalists.iter().filter(|finalist| finalist.is_leader && finalist.arm != id.arm);

    let winner = job.file.find_recorded(&id)?;
    let reference = search
        .reference
        .as_ref()
        .and_then(|arm| job.file.find_recorded(search.id_of(arm)?));
    // In the printed command the winner is its own reference, unless the reference belongs to another arm of the file.
    let reference = reference.filter(|reference| reference.arm != winner.arm);
    let arguments = space.arguments(&winner, reference.as_ref());
    Some(Best {
        case: search.case.clone(),
        arm: id.arm.clone(),
        name: id.name.clone(),
        params: case_of(&winner.params),
        command: job.command_line("bench", arguments),
        result: fastest.map(|place| timed[place]),
        ties: ties.map(|finalist| finalist.arm.into()).collect(),
        importance: parameter_importance(job.file, space, search, &winner, &finalists),
    })
}
