//! Runs each case, and fills in the record of `bench` or `verify`.

use std::sync::Arc;

use crate::Result;
use crate::commands::recorder::{CasesToRun, Recorder};
use crate::commands::selection::Selection;
use crate::measure::{ArmOutcome, DeviceSession, Harness, Mode};
use crate::plan::{CaseArms, Outputs, PipelineSpec};
use crate::results::Bench;

/// What a caller may need of an arm's run, besides the measurement that is in the record.
pub struct ArmExtras {
    /// The pipeline of each of the arm's timed passes.
    pub pipelines: Vec<Arc<PipelineSpec>>,
    /// The arm's outputs, if they were asked for.
    pub outputs: Option<Outputs>,
}

/// Runs the cases and closes the device. Returns the record, with an [`ArmExtras`] for each of its results.
pub fn run_and_record(
    mut harness: Harness,
    cases: Vec<CaseArms>,
    selection: &Selection,
    mode: &Mode,
    keeps_outputs: bool,
) -> Result<(Bench, Vec<ArmExtras>)> {
    let mut record = empty_record(&harness, selection);
    let mut recorder = Recorder::new(harness.device());
    let mut extras = Vec::new();

    let cases = CasesToRun { cases, toolchains: &selection.toolchains(), mode, keeps_outputs };
    let stop = recorder.run_cases(&mut harness, cases, |recorder, harness, workload, results| {
        for arm in results.arms {
            let ArmOutcome::Ran(run) = arm.outcome else { continue };
            let mut measurement = recorder.add_run(&run);
            if measurement.is_wrong() {
                measurement.reproduce = selection.reproduce_command("verify", workload, &arm.build);
            }
            record.results.push(measurement);

            let pipelines = run.plan.timed.iter().map(|pass| Arc::clone(run.plan.pipeline(pass))).collect();
            extras.push(ArmExtras { pipelines, outputs: run.outputs });
        }
        add_device_measurements(&mut record, &mut harness.session)
    });

    if let Some(profiler) = harness.session.profiler.take() {
        record.conditions.lanes = Some(profiler.lanes);
        record.conditions.peaks = profiler.peaks;
        record.conditions.why_no_counters = profiler.why_no_counters;
        record.sources = profiler.sources;
    }
    record.envelope = recorder.finish(harness, stop, !record.results.is_empty(), "no arm can run")?;
    record.pipelines = recorder.pipelines;
    Ok((record, extras))
}

/// A record that has only its device and its conditions.
pub fn empty_record(harness: &Harness, selection: &Selection) -> Bench {
    let conditions = selection.conditions(harness.session.cache);
    Bench { device: harness.device().clone(), conditions, ..Bench::default() }
}

/// Adds the timer's step to the record's conditions. If a timed arm says how many bytes it moves, this also measures
/// the device's bandwidth, once, for comparison.
pub fn add_device_measurements(record: &mut Bench, session: &mut DeviceSession) -> Result<()> {
    record.conditions.timer_step_ns = session.timer_step_ns();
    let needs_bandwidth = record
        .results
        .iter()
        .any(|result| result.bytes.is_some() && result.time.p10_us.is_some());
    if needs_bandwidth && record.conditions.bandwidth_gb_per_s.is_none() {
        let bandwidth = match session.profiler.as_ref().and_then(|profiler| profiler.peaks) {
            Some(peaks) => peaks.gb_per_s,
            None => session.measure_bandwidth()?,
        };
        record.conditions.bandwidth_gb_per_s = Some(bandwidth);
    }
    Ok(())
}
