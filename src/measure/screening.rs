//! Screening takes rough times for a search: every candidate gets a few samples, and only those that may win
//! get more.

use super::estimate::quantile;
use super::trial::Trial;
use super::{ArmResult, Schedule, Screening, TimestampSplit};
use crate::Result;
use crate::worker::ShaderCompiler;

/// The samples that every candidate gets in the first stage.
const FIRST_SAMPLES: usize = 2;
/// A candidate is dropped if its first samples take more than this multiple of the best time.
const DROP_RATIO: f64 = 1.15;
/// The same limit on a CPU driver, which shares its cores, so that its samples scatter far more.
const DROP_RATIO_ON_CPU: f64 = 1.5;
/// In the second stage, the remaining candidates get as many samples as fit in this time, within the two
/// bounds below.
const SECOND_STAGE_US: f64 = 10e3;
const MIN_SECOND_SAMPLES: usize = 6;
const MAX_SECOND_SAMPLES: usize = 45;
/// The least time that a candidate is given, so that one too quick for the timer causes no division by zero.
const MIN_TIME_US: f64 = 1e-3;

/// Times a trial's candidates in two stages, and gives each correct one its rough time.
pub fn screen(trial: &mut Trial, shaders: &mut ShaderCompiler, screening: Screening) -> Result<()> {
    trial.time(&whole_arm_schedule(FIRST_SAMPLES))?;
    // A candidate that is quick because of a bug must not set the limit for the rest.
    check_leaders_for_hazards(trial, shaders, screening)?;

    let first_times = scaled_times(&trial.arms, screening);
    let best_us = first_times.iter().flatten().copied().fold(screening.best_us, f64::min);
    let drop_ratio = if trial.session.device().is_cpu() { DROP_RATIO_ON_CPU } else { DROP_RATIO };
    let limit_us = best_us * drop_ratio;
    let may_win = |index: usize| first_times[index].is_some_and(|time| time <= limit_us);

    let candidates = (0..first_times.len()).filter(|&index| !is_yardstick(&trial.arms[index], screening));
    let (kept, dropped): (Vec<usize>, Vec<usize>) = candidates.partition(|&index| may_win(index));
    if !kept.is_empty() {
        for index in dropped {
            trial.unload(index);
        }
        let samples = (SECOND_STAGE_US / best_us) as usize;
        trial.time(&whole_arm_schedule(samples.clamp(MIN_SECOND_SAMPLES, MAX_SECOND_SAMPLES)))?;
    }

    let second_times = scaled_times(&trial.arms, screening);
    for (index, result) in trial.arms.iter_mut().enumerate().filter(|(_, result)| result.is_right()) {
        if let Some(run) = result.ran_mut() {
            run.is_dropped = !may_win(index);
            run.screened_us = if run.is_dropped { first_times[index] } else { second_times[index] };
        }
    }
    Ok(())
}

/// Makes the deferred check for hazards on the fastest candidate, until the fastest one has had that check or
/// is too slow to need it. An arm that turns out to use leftovers is timed again with them wiped.
fn check_leaders_for_hazards(
    trial: &mut Trial,
    shaders: &mut ShaderCompiler,
    screening: Screening,
) -> Result<()> {
    let Some(max_ratio) = screening.hazards_below else { return Ok(()) };
    loop {
        let times = scaled_times(&trial.arms, screening).into_iter().enumerate();
        let candidates = times.filter(|(index, _)| !is_yardstick(&trial.arms[*index], screening));
        let fastest = candidates
            .filter_map(|(index, time)| Some((index, time?)))
            .filter(|(_, time)| time / max_ratio < screening.best_us)
            .min_by(|(_, left), (_, right)| left.total_cmp(right));
        let Some((leader, _)) = fastest else { return Ok(()) };

        let is_checked = trial.arms[leader].ran().is_some_and(|run| run.measurement.coverage.is_some());
        if is_checked {
            return Ok(());
        }
        let needs_new_times = trial.check_deferred_hazards(shaders, leader)?;
        if needs_new_times {
            trial.time(&whole_arm_schedule(FIRST_SAMPLES))?;
        }
    }
}

fn whole_arm_schedule(iterations: usize) -> Schedule {
    Schedule { iterations: Some(iterations), splits: vec![TimestampSplit::Whole], times_floor: false }
}

fn is_yardstick(result: &ArmResult, screening: Screening) -> bool {
    screening.yardstick.is_some_and(|(place, _)| result.task_index == Some(place))
}

/// The p10 of each correct arm, scaled so that the yardstick takes the time that it took before.
fn scaled_times(arms: &[ArmResult], screening: Screening) -> Vec<Option<f64>> {
    let p10 = |result: &ArmResult| {
        let run = result.ran().filter(|_| result.is_right())?;
        Some(quantile(run.samples(), 0.1)?.max(MIN_TIME_US))
    };
    let yardstick_now_us = arms.iter().find(|result| is_yardstick(result, screening)).and_then(p10);
    let scale = match (screening.yardstick, yardstick_now_us) {
        (Some((_, before_us)), Some(now_us)) => before_us / now_us,
        _ => 1.0,
    };
    arms.iter().map(|result| Some(p10(result)? * scale)).collect()
}
