//! Shares the jobs of `stats` among the workers, and merges their results into the record.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use indexmap::IndexSet;

use super::isa::IsaWriter;
use super::{JobResult, Options, StatsJob, includes, inputs};
use crate::results::{Envelope, Problem, Stats};
use crate::worker::pool::{self, FinishedTarget, PoolThread};
use crate::{Error, Progress, Result};

/// Does what [`stats`](super::stats) does, but has `work` compile each job, so that a caller can find out more about
/// each row.
///
/// `work` returns one extra value for each row of the job's result. Those values are returned in the order of the
/// record's rows.
pub fn run_jobs<Extra: Send + Sync>(
    options: &Options,
    progress: &dyn Progress,
    work: impl Fn(&mut PoolThread, &StatsJob) -> (Vec<Extra>, JobResult) + Sync,
) -> Result<(Stats, Vec<Extra>)> {
    let mut record = Stats {
        envelope: Envelope::new([]),
        robust_buffer_access: !options.targets.device.no_robust,
        subgroup_size: options.targets.device.wave,
        ..Stats::default()
    };
    let start = Instant::now();
    let jobs = inputs::list_jobs(options, &mut record, progress)?;
    let isa_writer = match &options.isa {
        Some(folder) => Some(IsaWriter::open(folder, &jobs, &options.targets)?),
        None => None,
    };
    let listing_ms = start.elapsed().as_secs_f64() * 1e3;

    // The rows of a game's archive are most of the run's memory, so they go into one list at once, and stay there.
    let finished_rows = Mutex::new((Vec::new(), Vec::new()));
    let finished = pool::run(&jobs, &options.targets, progress, |thread, job| {
        let (job_extras, mut result) = work(thread, job);
        job.flush_representations(&mut result, isa_writer.as_ref());
        result.line_tables = Vec::new();

        let (rows, extras) = &mut *finished_rows.lock().unwrap_or_else(PoisonError::into_inner);
        let first = rows.len();
        rows.extend(std::mem::take(&mut result.rows).into_iter().map(|(row, _)| row));
        extras.extend(job_extras);
        (first..rows.len(), result)
    })?;
    let (rows, mut extras) = finished_rows.into_inner().unwrap_or_else(PoisonError::into_inner);
    record.pipelines = rows;
    record.effort = finished.effort;
    record.effort.wall_ms += listing_ms;
    record.stopped = progress.cancelled().then(|| Error::Interrupted.to_string());

    let mut results_by_target = Vec::new();
    for FinishedTarget { name, on, target, mut answers } in finished.targets {
        name_place(&mut answers, on.as_ref());
        match target {
            Ok(target) => record.targets.push(target),
            Err(error) => record
                .errors
                .push(Problem { target_on: on, ..Problem::of_target(name, error.to_string()) }),
        }
        results_by_target.push(answers.into_iter());
    }
    // The record lists each job's rows for all the targets together.
    let target_count = results_by_target.len();
    let results = (0..jobs.len() * target_count)
        .filter_map(|slot| results_by_target[slot % target_count].next().flatten());
    let mut row_order = add_results(&mut record, results, &jobs, options);

    if let Some(order) = options.sort {
        row_order.sort_by(|&left, &right| order.compare(&record.pipelines[left], &record.pipelines[right]));
    }
    reorder(&mut record.pipelines, row_order.clone());
    reorder(&mut extras, row_order);
    Ok((record, extras))
}

/// Moves the item at `order[index]` to `index`, for each index, without a second list of items.
fn reorder<T>(items: &mut [T], mut order: Vec<usize>) {
    for index in 0..order.len() {
        // An item from an earlier index has been swapped away, and `order` has where to.
        let mut source = order[index];
        while source < index {
            source = order[source];
        }
        order[index] = source;
        items.swap(index, source);
    }
}

/// Says in each problem that is a target's own at which place that target was.
fn name_place(answers: &mut [Option<(Range<usize>, JobResult)>], on: Option<&String>) {
    for (_, result) in answers.iter_mut().flatten() {
        let problems = result.errors.iter_mut().chain(&mut result.skipped);
        for problem in problems.filter(|problem| problem.target.is_some()) {
            problem.target_on = on.cloned();
        }
    }
}

/// Adds the jobs' problems and includes to the record. Each result comes with the indices of its rows in the record,
/// which are returned in the order of the results.
fn add_results(
    record: &mut Stats,
    results: impl Iterator<Item = (Range<usize>, JobResult)>,
    jobs: &[StatsJob],
    options: &Options,
) -> Vec<usize> {
    let mut row_order = Vec::new();
    let mut applied_constants = HashSet::new();
    let mut possible_includes = IndexSet::new();
    // A mistake in the source gives the same problem for every target and compiler, and is reported once.
    let mut reported = HashSet::new();
    let mut is_new = |problem: &Problem| reported.insert((problem.path.clone(), problem.to_string()));

    for (rows, result) in results {
        row_order.extend(rows);
        applied_constants.extend(result.applied_constants);
        if let Some(file) = result.possible_include {
            possible_includes.insert(file);
        }
        for problem in result.skipped {
            if is_new(&problem) {
                record.skipped.push(problem);
            }
        }
        for problem in result.errors {
            if is_new(&problem) {
                record.errors.push(problem);
            }
        }
    }

    includes::add_to_record(possible_includes, jobs, record);
    if record.errors.is_empty() && record.stopped.is_none() {
        record.errors = inputs::problems_with_unused_options(options, &applied_constants, record);
    }
    row_order
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn reordering_in_place_gives_any_order(order in Just((0..30).collect::<Vec<usize>>()).prop_shuffle()) {
            let mut items: Vec<usize> = (0..30).collect();
            super::reorder(&mut items, order.clone());
            prop_assert_eq!(items, order);
        }
    }
}
