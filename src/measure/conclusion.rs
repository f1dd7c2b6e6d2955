//! The end of a trial, where each arm gets its verdict and its figures. Nothing runs on the device here.

use std::collections::hash_map::{Entry, HashMap};

use super::estimate::{paired_ratio, summarise};
use super::trial::Trial;
use super::{ArmOutcome, ArmResult, ArmRun, TaskResults, TimestampSplit};
use crate::Error;
use crate::plan::{CheckBasis, Workload};
use crate::results::{Part, Verdict};

/// Turns a finished trial into results, with its arms in the order in which they were checked. `subject` is
/// what its warnings are said to be about.
pub fn conclude(mut trial: Trial, subject: String) -> TaskResults {
    let workload = trial.workload;
    let mut warnings = std::mem::take(&mut trial.warnings);
    warnings.extend(reference_warnings(&trial));
    let why_unchecked = workload.why_check_is_vacuous(trial.trusted_reference());
    give_verdicts(&mut trial);
    if let Some(cause) = why_unchecked
        && let Some(warning) = leave_unchecked(&mut trial.arms, &cause)
    {
        warnings.push(warning);
    }

    let floor_us = summarise(&trial.floor_us).p10_us;
    for run in trial.arms.iter_mut().filter_map(ArmResult::ran_mut) {
        add_figures(run, workload);
        run.measurement.floor_us = if run.samples().is_empty() { None } else { floor_us };
        run.measurement.subgroup_size = subgroup_size(run, trial.session.probed_subgroup_size);
        run.measurement.warnings.clone_from(&warnings);
    }
    let timer_step_us = trial.session.timer_step_ns().unwrap_or_default() / 1e3;
    add_ratios(&mut trial.arms, timer_step_us);
    TaskResults {
        arms: std::mem::take(&mut trial.arms),
        errors: std::mem::take(&mut trial.errors),
        warnings: warnings.into_iter().map(|warning| (subject.clone(), warning)).collect(),
        timer_step_us,
    }
}

/// Warnings about whatever is suspect in the outputs of a reference that ran in this trial. Nothing else
/// checks those outputs.
fn reference_warnings(trial: &Trial) -> Vec<String> {
    let Some(reference) = trial.trusted_reference() else { return Vec::new() };
    if trial.reference.index.is_none() {
        return Vec::new();
    }
    let mut doubts = Vec::new();
    if let Some(first) = &trial.reference.variation {
        doubts.push(format!(
            "its floats vary from run to run ({first}), from a race or the order of additions; if that is meant, \
             give the output a tolerance"
        ));
    }
    doubts.extend(trial.workload.doubts(&reference.outputs));
    doubts.iter().map(|doubt| format!("arm {}: {doubt}", reference.arm)).collect()
}

/// Gives each arm that ran its verdict. An arm that nothing could check loses its result, and is skipped or
/// failed.
fn give_verdicts(trial: &mut Trial) {
    let basis = trial.workload.check_basis();
    let checked_against = match basis {
        CheckBasis::Oracle => Some("oracle".to_owned()),
        CheckBasis::Expect => Some("expect".to_owned()),
        CheckBasis::Reference => trial
            .trusted_reference()
            .map(|reference| reference.arm.clone() + &reference.place_phrase()),
    };
    let Some(first) = trial.reference_arm().or(trial.arms.first()) else { return };
    let reference_name = trial
        .reference
        .outputs
        .as_ref()
        .map_or(&first.identity.arm, |reference| &reference.arm)
        .clone();
    let reference_ran =
        trial.reference_arm().and_then(ArmResult::ran).is_some() || trial.reference.is_discredited;
    let has_rivals = trial.arms.iter().filter_map(ArmResult::ran).count() > 1;

    for (index, result) in trial.arms.iter_mut().enumerate() {
        let ArmOutcome::Ran(run) = &mut result.outcome else { continue };
        let is_reference = basis == CheckBasis::Reference && trial.reference.index == Some(index);
        let measurement = &mut run.measurement;
        measurement.checked_against = if is_reference { None } else { checked_against.clone() };
        if measurement.failure.is_some() {
            measurement.verdict = Verdict::Wrong;
            measurement.metrics.clear();
            run.times.clear();
        } else if is_reference {
            measurement.verdict = if has_rivals { Verdict::Reference } else { Verdict::Unchecked };
        } else if checked_against.is_some() {
            let is_approximate = trial.workload.is_approximate(&measurement.arm);
            measurement.verdict = if is_approximate { Verdict::Approximate } else { Verdict::Verified };
        } else if reference_ran {
            let why = format!("nothing checked it, because the reference `{reference_name}` is wrong");
            result.outcome = ArmOutcome::Skipped(why);
        } else {
            result.outcome = ArmOutcome::Failed(Error::Input(format!(
                "nothing checked it, because the reference `{reference_name}` cannot run; name another with \
                 `reference = \"ARM\"`, or give the outputs `expect`"
            )));
        }
    }
}

/// Marks each correct arm as unchecked, because the comparison that it passed could not have failed. Returns
/// a warning if there was any such arm.
fn leave_unchecked(arms: &mut [ArmResult], cause: &str) -> Option<String> {
    let mut warning = None;
    for run in arms
        .iter_mut()
        .filter(|result| result.is_right())
        .filter_map(ArmResult::ran_mut)
    {
        run.measurement.verdict = Verdict::Unchecked;
        run.measurement.checked_against = None;
        run.measurement.unchecked_because = Some(cause.into());
        warning.get_or_insert_with(|| {
            format!(
                "the arms are unchecked, since one that computes nothing would pass: {cause}; use inputs that give \
                 other outputs or a smaller tolerance, or if that output is right, give it as `expect`"
            )
        });
    }
    warning
}

/// Fills in a measurement's times, and the work that the workload declares.
fn add_figures(run: &mut ArmRun, workload: &dyn Workload) {
    let parts = |split: TimestampSplit| -> Vec<Part> {
        let Some(times) = run.times.get(&split) else { return Vec::new() };
        let spans = split.spans(&run.plan).into_iter().zip(times);
        spans
            .map(|((name, _), samples)| Part { name, time: summarise(samples) })
            .collect()
    };
    let phases = parts(TimestampSplit::Phases);
    let steps = parts(TimestampSplit::Passes);
    let samples = run.samples().to_vec();
    let work = workload.work();

    let measurement = &mut run.measurement;
    measurement.time = summarise(&samples);
    measurement.samples_us = samples;
    measurement.phases = phases;
    measurement.steps = steps;
    measurement.dispatches = run.plan.timed.len();
    measurement.bytes = work.bytes;
    measurement.items = work.items;
    measurement.flops = work.flops;
}

/// The subgroup size that an arm ran with. A size that the arm requires, or that its driver reports, is surer
/// than the `probed` one.
fn subgroup_size(run: &ArmRun, probed: Option<u32>) -> Option<u32> {
    let mut modules = run.plan.pipelines.iter().map(|pipeline| pipeline.module());
    let Some(module) = modules.find(|module| module.reflection.uses_subgroups()) else { return probed };
    let hash = Some(module.hash());
    run.pipeline_statistics
        .iter()
        .find(|row| row.module_hash == hash)
        .map_or(probed, |row| row.subgroup_size)
}

/// Gives each arm its ratio to the baseline, which is the first timed arm in the task's order, at the first place where
/// it was timed.
pub fn add_ratios(arms: &mut [ArmResult], timer_step_us: f64) {
    let has_samples = |result: &ArmResult| result.ran().is_some_and(|run| !run.samples().is_empty());
    let timed = (0..arms.len()).filter(|&index| has_samples(&arms[index]));
    let Some(first) = timed.min_by_key(|&index| arms[index].task_index) else { return };
    let Some(baseline) = arms[first].ran().map(|run| run.measurement.clone()) else { return };

    let has_several_compilers =
        arms.iter().any(|result| result.build.toolchain != arms[first].build.toolchain);
    let mut name = if has_several_compilers {
        format!("{} ({})", baseline.arm, baseline.compiler)
    } else {
        baseline.arm.clone()
    };
    if let Some(place) = baseline
        .on
        .as_ref()
        .filter(|_| arms.iter().any(|result| result.identity.on != baseline.on))
    {
        name += &format!(" on {place}");
    }

    for (index, result) in arms.iter_mut().enumerate() {
        if index != first
            && let Some(run) = result.ran_mut()
        {
            run.measurement.ratio = paired_ratio(run.samples(), &baseline.samples_us, &name, timer_step_us);
        }
    }
}

/// Gives each arm its ratio to its own run at the first place where it was timed. The arms are in the order of their
/// places.
pub fn add_place_ratios(arms: &mut [ArmResult], timer_step_us: f64) {
    // By the arm's index in the task: the name of its first place, and its samples there.
    let mut first_runs = HashMap::new();
    for result in arms {
        let task_index = result.task_index;
        let Some(run) = result.ran_mut().filter(|run| !run.samples().is_empty()) else { continue };
        match first_runs.entry(task_index) {
            Entry::Vacant(first) => {
                first.insert((run.measurement.on.clone().unwrap_or_default(), run.samples().to_vec()));
            }
            Entry::Occupied(first) => {
                let (place, samples) = first.get();
                run.measurement.place_ratio = paired_ratio(run.samples(), samples, place, timer_step_us);
            }
        }
    }
}
