//! Shares the jobs of `stats` among the workers, and merges their results into the record.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::isa::IsaWriter;
use super::{JobResult, Options, StatsJob, includes, inputs};
use crate::results::{Envelope, Pipeline, Problem, Stats};
use crate::worker::pool::{self, FinishedTarget, PoolThread};
use crate::{Error, Progress, Result};

/// Does what [`stats`](super::stats) does, but has `work` compile each job, so that a caller can find out more about each row.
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
    let jobs = inputs::list_jobs(options, &mut record)?;
    let isa_writer = match &options.isa {
        Some(folder) => Some(IsaWriter::open(folder, &jobs, &options.targets)?),
        None => None,
    };

    let finished = pool::run(&jobs, &options.targets, progress, |thread, job| {
        let (extras, mut result) = work(thread, job);
        job.flush_representations(&mut result, isa_writer.as_ref());
        (extras, result)
    })?;
    record.effort = finished.effort;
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
    let mut results = Vec::new();
    for _ in &jobs {
        for target_results in &mut results_by_target {
            if let Some(result) = target_results.next().flatten() {
                results.push(result);
            }
        }
    }
    let mut extras = add_results(&mut record, results, &jobs, options);

    if let Some(order) = options.sort {
        let mut rows: Vec<(Pipeline, Extra)> = record.pipelines.into_iter().zip(extras).collect();
        rows.sort_by(|(left, _), (right, _)| order.compare(left, right));
        (record.pipelines, extras) = rows.into_iter().unzip();
    }
    Ok((record, extras))
}

/// Says in each problem that is a target's own at which place that target was.
fn name_place<Extra>(answers: &mut [Option<(Extra, JobResult)>], on: Option<&String>) {
    for (_, result) in answers.iter_mut().flatten() {
        let problems = result.errors.iter_mut().chain(&mut result.skipped);
        for problem in problems.filter(|problem| problem.target.is_some()) {
            problem.target_on = on.cloned();
        }
    }
}

/// Adds the jobs' rows, problems and includes to the record, and returns the rows' extra values.
fn add_results<Extra>(
    record: &mut Stats,
    results: Vec<(Vec<Extra>, JobResult)>,
    jobs: &[StatsJob],
    options: &Options,
) -> Vec<Extra> {
    let mut extras = Vec::new();
    let mut applied_constants = HashSet::new();
    let mut possible_includes = IndexSet::new();
    // A mistake in the source gives the same problem for every target and compiler, and is reported once.
    let mut reported = HashSet::new();
    let mut is_new = |problem: &Problem| reported.insert((problem.path.clone(), problem.to_string()));

    for (job_extras, result) in results {
        extras.extend(job_extras);
        record.pipelines.extend(result.rows.into_iter().map(|(row, _)| row));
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
    extras
}
