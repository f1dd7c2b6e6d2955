//! Runs each case, and fills in the record of `bench` or `verify`.

use std::sync::Arc;

use crate::Result;
use crate::commands::recorder::{CasesToRun, Recorder};
use crate::commands::selection::Selection;
use crate::measure::{ArmOutcome, DeviceSession, Harness, Mode};
use crate::plan::{CaseArms, CheckBasis, Outputs, PipelineSpec, Workload};
use crate::results::{Bench, Measurement, hazard_sources};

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
    let mut recorder = Recorder::new(&harness);
    let mut extras = Vec::new();

    let cases = CasesToRun { cases, toolchains: &selection.toolchains(), mode, keeps_outputs };
    let stop = recorder.run_cases(&mut harness, cases, |recorder, harness, workload, results| {
        for arm in results.arms {
            let ArmOutcome::Ran(run) = arm.outcome else { continue };
            let mut measurement = recorder.add_run(&run);
            if measurement.is_wrong() {
                measurement.reproduce = narrowed(selection, harness, workload, &measurement)
                    .reproduce_command("verify", workload, &arm.build);
            }
            record.results.push(measurement);

            let pipelines = run.plan.timed.iter().map(|pass| Arc::clone(run.plan.pipeline(pass))).collect();
            extras.push(ArmExtras { pipelines, outputs: run.outputs });
        }
        add_device_measurements(&mut record, harness)
    });

    if let Some(profiler) = harness.session.profiler.take() {
        record.conditions.lanes = Some(profiler.lanes);
        record.conditions.peaks = profiler.peaks;
        record.conditions.why_no_counters = profiler.why_no_counters;
        record.sources = profiler.sources;
    }
    record.envelope = recorder.finish(harness, stop, !record.results.is_empty(), "no arm can run")?;
    record.pipelines = recorder.pipelines;
    let hazards = record.results.iter().flat_map(|result| &result.hazards);
    record.sources.extend(hazard_sources(hazards));
    Ok((record, extras))
}

/// The selection with only the places that it takes to see a result again: its own, and the reference's.
fn narrowed(
    selection: &Selection,
    harness: &Harness,
    workload: &dyn Workload,
    result: &Measurement,
) -> Selection {
    let needs_reference = workload.check_basis() == CheckBasis::Reference;
    let places = harness.sessions().map(|session| &session.place).enumerate();
    let needed =
        places.filter(|(index, place)| place.label() == result.on || (*index == 0 && needs_reference));
    Selection { places: needed.map(|(_, place)| place.clone()).collect(), ..selection.clone() }
}

/// A record that has only its device and its conditions.
pub fn empty_record(harness: &Harness, selection: &Selection) -> Bench {
    let conditions = selection.conditions(harness.session.cache);
    Bench { device: harness.device().clone(), conditions, ..Bench::default() }
}

/// Adds the timer's step to the record's conditions, which is the coarsest among the places. If a timed arm says how many
/// bytes it moves, and the run has one place, this also measures the device's bandwidth, once, for comparison.
pub fn add_device_measurements(record: &mut Bench, harness: &mut Harness) -> Result<()> {
    let steps = harness.sessions().filter_map(DeviceSession::timer_step_ns);
    record.conditions.timer_step_ns = steps.max_by(f64::total_cmp);
    if harness.has_several_places() {
        return Ok(());
    }

    let session = &mut harness.session;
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
