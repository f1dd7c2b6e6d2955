//! Rough times for a search: every candidate gets a few samples, and only those that may win get more.

use super::estimate::quantile;
use super::trial::Trial;
use super::{ArmResult, Schedule, Screening, TimestampSplit};
use crate::Result;
use crate::worker::ShaderCompiler;

/// A candidate is dropped if the least of this many samples is this much slower than the best.
const FIRST_SAMPLES: usize = 2;
const HOPELESS: f64 = 1.15;
/// A CPU driver shares its cores, so its samples scatter far more.
const HOPELESS_ON_CPU: f64 = 1.5;
/// The others get as many samples as fit in this time, within these bounds.
const CAREFUL_US: f64 = 10e3;
const LEAST_CAREFUL_SAMPLES: usize = 6;
const MOST_CAREFUL_SAMPLES: usize = 45;
/// Keeps a time that the timer cannot resolve from dividing by zero.
const LEAST_US: f64 = 1e-3;

pub fn screen(trial: &mut Trial, shaders: &mut ShaderCompiler, screening: Screening) -> Result<()> {
    trial.time(&schedule(FIRST_SAMPLES))?;
    // A candidate that is quick by a fault must not set the bar for the rest.
    examine_leaders(trial, shaders, screening)?;
    let first = scaled_times(&trial.arms, screening);
    let best_us = first.iter().flatten().copied().fold(screening.best_us, f64::min);
    let bar_us = best_us * if trial.rig.device().is_cpu() { HOPELESS_ON_CPU } else { HOPELESS };
    let is_hopeful = |index: usize| first[index].is_some_and(|time| time <= bar_us);

    let candidates = (0..first.len()).filter(|&index| !is_yardstick(&trial.arms[index], screening));
    let (hopeful, hopeless): (Vec<usize>, Vec<usize>) = candidates.partition(|&index| is_hopeful(index));
    if !hopeful.is_empty() {
        for index in hopeless {
            trial.unload(index);
        }
        let samples = (CAREFUL_US / best_us) as usize;
        trial.time(&schedule(samples.clamp(LEAST_CAREFUL_SAMPLES, MOST_CAREFUL_SAMPLES)))?;
    }

    let careful = scaled_times(&trial.arms, screening);
    for (index, tried) in trial.arms.iter_mut().enumerate().filter(|(_, tried)| tried.is_right()) {
        if let Some(ran) = tried.ran_mut() {
            ran.is_dropped = !is_hopeful(index);
            ran.rough_us = if ran.is_dropped { first[index] } else { careful[index] };
        }
    }
    Ok(())
}

/// Makes the check for hazards that was put off, until the fastest arm has had it or is too slow to need it. An arm that
/// turns out to live on leftovers is timed again without them.
fn examine_leaders(trial: &mut Trial, shaders: &mut ShaderCompiler, screening: Screening) -> Result<()> {
    while let Some(bar) = screening.hazards_below {
        let times = scaled_times(&trial.arms, screening).into_iter().enumerate();
        let candidates = times.filter(|(index, _)| !is_yardstick(&trial.arms[*index], screening));
        let leaders = candidates
            .filter_map(|(index, time)| Some((index, time?)))
            .filter(|(_, time)| time / bar < screening.best_us);
        let Some((leader, _)) = leaders.min_by(|a, b| a.1.total_cmp(&b.1)) else { break };
        if trial.arms[leader].ran().is_some_and(|ran| ran.measurement.coverage.is_some()) {
            break;
        }
        if trial.examine_late(shaders, leader)? {
            trial.time(&schedule(FIRST_SAMPLES))?;
        }
    }
    Ok(())
}

fn schedule(iterations: usize) -> Schedule {
    Schedule { iterations: Some(iterations), splits: vec![TimestampSplit::Whole], floor: false }
}

fn is_yardstick(tried: &ArmResult, screening: Screening) -> bool {
    screening.yardstick.is_some_and(|(place, _)| tried.place == Some(place))
}

/// Each right arm's time, on the yardstick's scale.
fn scaled_times(arms: &[ArmResult], screening: Screening) -> Vec<Option<f64>> {
    let p10 = |tried: &ArmResult| {
        let ran = tried.ran().filter(|_| tried.is_right())?;
        Some(quantile(ran.samples(), 0.1)?.max(LEAST_US))
    };
    let now_us = arms.iter().find(|tried| is_yardstick(tried, screening)).and_then(p10);
    let scale = screening
        .yardstick
        .zip(now_us)
        .map_or(1.0, |((_, then_us), now_us)| then_us / now_us);
    arms.iter().map(|tried| Some(p10(tried)? * scale)).collect()
}
