//! The end of a trial: each arm gets its verdict and its figures, once nothing more can go wrong.

use super::estimate::{paired_ratio, summarise};
use super::trial::Trial;
use super::{ArmOutcome, ArmResult, ArmRun, TaskResults, TimestampSplit};
use crate::Error;
use crate::plan::{CheckBasis, Workload};
use crate::results::{Part, Verdict};

/// The arms stay in the order in which they were checked. `place` is what its warnings are said to be about.
pub fn conclude(mut trial: Trial, place: String) -> TaskResults {
    let workload = trial.workload;
    let mut warnings = std::mem::take(&mut trial.warnings);
    warnings.extend(doubts_of_reference(&trial));
    let blindness = workload.blindness(trial.trusted_reference());
    give_verdicts(&mut trial);
    if let Some(cause) = blindness {
        warnings.extend(leave_unchecked(&mut trial.arms, &cause));
    }

    let floor_us = summarise(&trial.floor_us).p10_us;
    for ran in trial.arms.iter_mut().filter_map(ArmResult::ran_mut) {
        add_figures(ran, workload);
        ran.measurement.floor_us = floor_us.filter(|_| !ran.samples().is_empty());
        ran.measurement.subgroup_size = subgroup_size(ran, trial.rig.probed_subgroup_size);
        ran.measurement.warnings.clone_from(&warnings);
    }
    let timer_step_us = trial.rig.timer_step_ns().unwrap_or_default() / 1e3;
    add_ratios(&mut trial.arms, timer_step_us);
    TaskResults {
        arms: std::mem::take(&mut trial.arms),
        errors: std::mem::take(&mut trial.errors),
        warnings: warnings.into_iter().map(|warning| (place.clone(), warning)).collect(),
        timer_step_us,
    }
}

/// What is suspect in the outputs of a reference that ran in this trial, since nothing else vouches for them.
fn doubts_of_reference(trial: &Trial) -> Vec<String> {
    let Some(reference) = trial.trusted_reference().filter(|_| trial.reference.index.is_some()) else {
        return Vec::new();
    };
    let varies = trial.reference.variation.iter().map(|first| {
        format!(
            "its floats vary from run to run ({first}), from a race or the order of additions; if that is meant, \
             give the output a tolerance"
        )
    });
    let doubts = varies.chain(trial.workload.doubts(&reference.outputs));
    doubts.map(|doubt| format!("arm {}: {doubt}", reference.arm)).collect()
}

/// No arm keeps a result that nothing vouches for.
fn give_verdicts(trial: &mut Trial) {
    let standard = trial.workload.standard();
    let against = match standard {
        CheckBasis::Oracle => Some("oracle".to_owned()),
        CheckBasis::Expect => Some("expect".to_owned()),
        CheckBasis::Reference => trial.trusted_reference().map(|reference| reference.arm.clone()),
    };
    let Some(first) = trial.reference_arm().or(trial.arms.first()) else { return };
    let reference_name = first.identity.arm.clone();
    let reference_ran = trial.reference_arm().and_then(ArmResult::ran).is_some();
    let has_rivals = trial.arms.iter().filter_map(ArmResult::ran).count() > 1;

    for (index, tried) in trial.arms.iter_mut().enumerate() {
        let ArmOutcome::Ran(ran) = &mut tried.outcome else { continue };
        let is_reference = standard == CheckBasis::Reference && trial.reference.index == Some(index);
        let measurement = &mut ran.measurement;
        measurement.checked_against = against.clone().filter(|_| !is_reference);
        if measurement.failure.is_some() {
            measurement.verdict = Verdict::Wrong;
            measurement.metrics.clear();
            ran.times.clear();
        } else if is_reference {
            measurement.verdict = if has_rivals { Verdict::Reference } else { Verdict::Unchecked };
        } else if against.is_some() {
            let is_approximate = trial.workload.is_approximate(&measurement.arm);
            measurement.verdict = if is_approximate { Verdict::Approximate } else { Verdict::Verified };
        } else if reference_ran {
            let why = format!("nothing checked it, because the reference `{reference_name}` is wrong");
            tried.outcome = ArmOutcome::Skipped(why);
        } else {
            tried.outcome = ArmOutcome::Failed(Error::Input(format!(
                "nothing checked it, because the reference `{reference_name}` cannot run; name another with \
                 `reference = \"ARM\"`, or give the outputs `expect`"
            )));
        }
    }
}

/// Takes back the verdict of each arm that passed a comparison which showed nothing. Returns a warning if any had.
fn leave_unchecked(arms: &mut [ArmResult], cause: &str) -> Option<String> {
    let mut warning = None;
    for ran in arms.iter_mut().filter(|tried| tried.is_right()).filter_map(ArmResult::ran_mut) {
        ran.measurement.verdict = Verdict::Unchecked;
        ran.measurement.checked_against = None;
        ran.measurement.unchecked_because = Some(cause.into());
        warning.get_or_insert_with(|| {
            format!(
                "the arms are unchecked, since one that computes nothing would pass: {cause}; use inputs that give \
                 other outputs or a smaller tolerance, or if that output is right, give it as `expect`"
            )
        });
    }
    warning
}

fn add_figures(ran: &mut ArmRun, workload: &dyn Workload) {
    let parts = |split: TimestampSplit| -> Vec<Part> {
        let Some(times) = ran.times.get(&split) else { return Vec::new() };
        let spans = split.spans(&ran.plan).into_iter().zip(times);
        spans
            .map(|((name, _), samples)| Part { name, time: summarise(samples) })
            .collect()
    };
    let phases = parts(TimestampSplit::Phases);
    let steps = parts(TimestampSplit::Passes);
    let samples = ran.samples().to_vec();
    let work = workload.work();
    let measurement = &mut ran.measurement;
    measurement.time = summarise(&samples);
    measurement.samples_us = samples;
    measurement.phases = phases;
    measurement.steps = steps;
    measurement.dispatches = ran.plan.timed.len();
    measurement.bytes = work.bytes;
    measurement.items = work.items;
    measurement.flops = work.flops;
}

/// A size that the arm requires, or that its driver reports, is surer than the probe's.
fn subgroup_size(ran: &ArmRun, probed: Option<u32>) -> Option<u32> {
    let mut modules = ran.plan.pipelines.iter().map(|pipeline| pipeline.module());
    let Some(module) = modules.find(|module| module.reflection.uses_subgroups()) else { return probed };
    let hash = Some(module.hash());
    ran.rows
        .iter()
        .find(|row| row.module_hash == hash)
        .map_or(probed, |row| row.subgroup_size)
}

/// Each arm's time against that of the baseline, which is the first in the task's order that was timed.
fn add_ratios(arms: &mut [ArmResult], timer_step_us: f64) {
    let has_samples = |tried: &ArmResult| tried.ran().is_some_and(|ran| !ran.samples().is_empty());
    let timed = (0..arms.len()).filter(|&index| has_samples(&arms[index]));
    let Some(first) = timed.min_by_key(|&index| arms[index].place) else { return };
    let Some(baseline) = arms[first].ran().map(|ran| ran.measurement.clone()) else { return };
    let has_several_compilers = arms
        .iter()
        .any(|tried| tried.entrant.toolchain != arms[first].entrant.toolchain);
    let name = match has_several_compilers {
        true => format!("{} ({})", baseline.arm, baseline.compiler),
        false => baseline.arm.clone(),
    };
    for (index, tried) in arms.iter_mut().enumerate() {
        if let Some(ran) = tried.ran_mut().filter(|_| index != first) {
            ran.measurement.ratio = paired_ratio(ran.samples(), &baseline.samples_us, &name, timer_step_us);
        }
    }
}
