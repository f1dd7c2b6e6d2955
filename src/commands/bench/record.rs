//! Gives each case a trial, and fills in the record.

use std::sync::Arc;

use super::Selection;
use crate::measure::estimate::summarise;
use crate::measure::{Entrant, Findings, Lineup, Outcome, Ran, Rig, Schedule, Split, Trial, each_case};
use crate::plan::{Pipeline, Workload};
use crate::results::{self, ArmResult, Bench, Part, SkippedArm};
use crate::worker::Shaders;
use crate::{Error, Result};

/// For each result, the pipelines of its timed passes.
pub type Timed = Vec<Vec<Arc<Pipeline>>>;

/// Trouble after the first finished case ends the run but keeps its record.
pub fn make(
    mut rig: Rig,
    mut shaders: Shaders,
    lineups: Vec<Lineup>,
    selection: &Selection,
    schedule: Option<&Schedule>,
) -> Result<(Bench, Timed)> {
    let (device, conditions) = (rig.device().clone(), selection.conditions(rig.cache));
    let mut record = Bench { date: results::now(), device, conditions, ..Bench::default() };
    let mut timed = Timed::new();
    let ended = each_case(lineups, rig.progress, |lineup, status| {
        let mut trial = Trial::new(&mut rig, &*lineup.workload, schedule);
        let entrants = lineup.entrants(&selection.toolchains(), &trial.planning).concat();
        status("compiling");
        trial.prepare(&mut shaders, &entrants, 1)?;
        let added = entrants.into_iter().try_for_each(|entrant| {
            status(&format!("checking {}", entrant.arm));
            trial.add(&mut shaders, entrant).map(drop)
        });
        // With nothing to time, an arm is finished once it is checked.
        if added.is_err() && schedule.is_none() {
            timed.extend(add_case(&mut record, selection, lineup, trial.so_far()));
            return added;
        }
        added?;
        status("timing");
        timed.extend(add_case(&mut record, selection, lineup, trial.finish()?));
        add_conditions(&mut record, &mut rig)
    });
    let nothing = record.results.is_empty() && record.errors.is_empty();
    match (ended, record.skipped.first()) {
        (Err((_, error)), _) if nothing => return Err(error),
        (Err((case, error)), _) => record.stopped = Some(format!("{case}: {error}")),
        (_, Some(SkippedArm { arm, message, .. })) if nothing => {
            return Err(Error::Input(format!("no arm can run; {arm}: {message}")));
        }
        _ => {}
    }
    record.stopped = record.stopped.or(rig.close().err().map(|error| error.to_string()));
    Ok((record, timed))
}

/// Adds what is known of the device once something has been timed.
pub fn add_conditions(record: &mut Bench, rig: &mut Rig) -> Result<()> {
    record.conditions.timer_step_ns = rig.timer_step_ns();
    let moves_bytes = |result: &ArmResult| result.bytes.and(result.time.p10_us).is_some();
    if record.conditions.bandwidth_gb_per_s.is_none() && record.results.iter().any(moves_bytes) {
        record.conditions.bandwidth_gb_per_s = Some(rig.bandwidth()?);
    }
    Ok(())
}

pub fn add_case(record: &mut Bench, selection: &Selection, lineup: &Lineup, findings: Findings) -> Timed {
    let mut timed = Timed::new();
    let workload = &*lineup.workload;
    results::add_new(&mut record.warnings, workload.notices());
    record.warnings.extend(findings.warnings.iter().map(|warning| format!("{}: {warning}", lineup.name())));
    record.errors.extend(
        findings.unsaved.iter().map(|(place, error)| findings.arms[*place].0.omitted(workload, error)),
    );
    let name = |entrant: &Entrant, ran: &Ran| match selection.compilers.len() {
        0 | 1 => entrant.arm.clone(),
        _ => format!("{} ({})", entrant.arm, ran.compiler()),
    };
    for (place, (entrant, outcome)) in findings.arms.iter().enumerate() {
        let ran = match outcome {
            Outcome::Ran(ran) => ran,
            Outcome::Skipped(why) => {
                record.skipped.push(entrant.omitted(workload, why));
                continue;
            }
            Outcome::Failed(error) => {
                record.errors.push(entrant.omitted(workload, error));
                continue;
            }
        };
        let mut result = describe(workload, &entrant.arm, ran);
        result.reproduce =
            ran.finding.is_err().then(|| selection.reproduce(workload, &entrant.arm, &entrant.toolchain));
        result.ratio = findings.ratio(place, name);
        result.pipelines = ran.rows.iter().map(|row| add_row(&mut record.pipelines, row)).collect();
        record.results.push(result);
        timed
            .push(ran.plan.timed.iter().map(|pass| Arc::clone(&ran.plan.pipelines[pass.pipeline])).collect());
    }
    timed
}

/// The place of a row, which is added unless it is there. A pipeline that was freed and compiled again has the same row.
fn add_row(rows: &mut Vec<results::Pipeline>, row: &results::Pipeline) -> usize {
    let mut like = row.clone();
    let known = rows.iter().position(|known| {
        like.compile_ms = known.compile_ms;
        like == *known
    });
    known.unwrap_or_else(|| {
        rows.push(row.clone());
        rows.len() - 1
    })
}

fn describe(workload: &dyn Workload, arm: &str, ran: &Ran) -> ArmResult {
    let parts = |split: Split| {
        let spans = split.spans(&ran.plan).into_iter().zip(ran.times.get(&split).into_iter().flatten());
        spans.map(|((name, _), samples)| Part { name, time: summarise(samples) }).collect()
    };
    ArmResult {
        suite: workload.suite().into(),
        arm: arm.into(),
        compiler: ran.compiler(),
        case: workload.case(),
        verified: ran.finding.is_ok(),
        verdict: Some(ran.verdict),
        checked_against: ran.checked_against.clone(),
        unchecked_because: ran.unchecked_because.clone(),
        failure: ran.failure(),
        deviations: ran.deviations.clone(),
        time: summarise(ran.samples()),
        samples_us: ran.samples().into(),
        standing: None,
        metrics: ran.finding.clone().unwrap_or_default(),
        dispatches: ran.plan.timed.len(),
        bytes: workload.work().bytes,
        items: workload.work().items,
        flops: workload.work().flops,
        phases: parts(Split::Phases),
        steps: parts(Split::Passes),
        ..ArmResult::default()
    }
}
