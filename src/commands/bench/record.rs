//! Runs each case, and fills in the record of `bench` or `verify`.

use std::sync::Arc;

use crate::Result;
use crate::commands::recorder::{Cases, Recorder};
use crate::commands::selection::Selection;
use crate::measure::{ArmOutcome, DeviceSession, Harness, Mode};
use crate::plan::{CaseArms, Outputs, PipelineSpec};
use crate::results::Bench;

/// What a result's measurement leaves out.
pub struct ArmExtras {
    /// Those of its timed passes.
    pub pipelines: Vec<Arc<PipelineSpec>>,
    /// If they were asked for.
    pub outputs: Option<Outputs>,
}

pub fn make(
    mut harness: Harness,
    lineups: Vec<CaseArms>,
    selection: &Selection,
    mode: &Mode,
    keeps_outputs: bool,
) -> Result<(Bench, Vec<ArmExtras>)> {
    let mut record = blank(&harness, selection);
    let mut recorder = Recorder::new(harness.device());
    let mut kept = Vec::new();
    let cases = Cases { lineups, toolchains: &selection.toolchains(), mode, keeps_outputs };
    let stop = recorder.run(&mut harness, cases, |recorder, harness, workload, findings| {
        for tried in findings.arms {
            let ArmOutcome::Ran(ran) = tried.outcome else { continue };
            let result = record.results.push_mut(recorder.measurement(&ran));
            if result.is_wrong() {
                result.reproduce = selection.reproduce("verify", workload, &tried.entrant);
            }
            let pipelines = ran.plan.timed.iter().map(|pass| Arc::clone(ran.plan.pipeline(pass))).collect();
            kept.push(ArmExtras { pipelines, outputs: ran.outputs });
        }
        add_conditions(&mut record, &mut harness.rig)
    });
    record.envelope = recorder.finish(harness, stop, !record.results.is_empty(), "no arm can run")?;
    record.pipelines = recorder.pipelines;
    Ok((record, kept))
}

/// One with its device and its conditions, and no more.
pub fn blank(harness: &Harness, selection: &Selection) -> Bench {
    let conditions = selection.conditions(harness.rig.cache);
    Bench { device: harness.device().clone(), conditions, ..Bench::default() }
}

/// Adds what is known of the device once something has been timed.
pub fn add_conditions(record: &mut Bench, rig: &mut DeviceSession) -> Result<()> {
    record.conditions.timer_step_ns = rig.timer_step_ns();
    let moves_bytes = record
        .results
        .iter()
        .any(|result| result.bytes.and(result.time.p10_us).is_some());
    if moves_bytes && record.conditions.bandwidth_gb_per_s.is_none() {
        record.conditions.bandwidth_gb_per_s = Some(rig.bandwidth()?);
    }
    Ok(())
}
