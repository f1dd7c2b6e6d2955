//! Measures a device's fixed costs, and checks the occupancy model against the device.
//!
//! The check counts *residency*, which is how many workgroups an SM holds at once. It needs an NVIDIA GPU.

use std::cmp::Reverse;

use crate::measure::{DeviceSession, probes};
use crate::plan::{Device, Draft, InitialFill, PlanId, Step};
use crate::results::{self, Calibration, Envelope, Pipeline, Problem, Residency};
use crate::shader::builtin;
use crate::vulkan::DeviceOptions;
use crate::worker::Launcher;
use crate::{Error, Progress, Result, hardware};

/// The kernel that counts resident workgroups. Each of its variants is limited by a different resource.
const RESIDENCY_KERNEL: &str = "calibrate/residency";
/// The number of counters, one for each SM id. No GPU's ids reach this.
const SM_COUNTERS: u64 = 1024;
/// Enough workgroups to fill the largest GPU a few times over.
const RESIDENCY_WORKGROUPS: u32 = 16_384;
/// The cost of a further dispatch comes from the time of a chain of this many, less the time of a single dispatch.
const CHAIN_LENGTH: usize = 17;

/// What to calibrate.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Which device to use, and how to open it.
    pub device: DeviceOptions,
}

/// Measures the timer's step, the cost of a dispatch, the bandwidth and, on NVIDIA, residency.
pub fn calibrate(options: &Options, progress: &dyn Progress) -> Result<Calibration> {
    let mut session = DeviceSession::vulkan(&options.device, &Launcher::new(None, None)?, progress)?;
    let device = session.device().clone();
    let mut record = Calibration {
        envelope: Envelope::new([device.clone()]),
        architecture: hardware::generation_of(&device).map(|generation| generation.name.into()),
        device,
        ..Calibration::default()
    };

    let outcome =
        measure_costs(&mut session, &mut record).and_then(|()| measure_residency(&mut session, &mut record));
    match outcome {
        Ok(()) => {}
        Err(Error::Unsupported(why)) => {
            record.skipped.push(Problem::new(format!("Residency was not measured: {why}.")));
        }
        // After Ctrl-C, whatever has been measured is still returned.
        Err(error @ Error::Interrupted) if record.dispatch_us.is_some() => {
            record.stopped = Some(error.to_string());
        }
        Err(error) => return Err(error),
    }
    session.close()?;
    Ok(record)
}

/// Measures the cost of a first and of a further dispatch, the timer's step, and the bandwidth.
fn measure_costs(session: &mut DeviceSession, record: &mut Calibration) -> Result<()> {
    session.progress.advance(0, 2, "dispatch cost");
    let [single, chain] =
        session.time_probes(&[probes::dispatch_chain(1), probes::dispatch_chain(CHAIN_LENGTH)], None)?;
    record.dispatch_us = Some(single.p10_us);
    record.further_dispatch_us = Some((chain.p10_us - single.p10_us) / (CHAIN_LENGTH - 1) as f64);

    record.timer_step_ns = session.timer_step_ns();

    session.progress.advance(1, 2, "bandwidth");
    record.bandwidth_gb_per_s = Some(session.measure_bandwidth()?);
    Ok(())
}

/// Counts the resident workgroups of each variant of the residency kernel, and records each count beside the
/// prediction.
fn measure_residency(session: &mut DeviceSession, record: &mut Calibration) -> Result<()> {
    if record.device.vendor_id != hardware::NVIDIA {
        return Err(Error::Unsupported("only NVIDIA GPUs tell a shader which SM it is on".into()));
    }
    let model = hardware::generation_of(&record.device).map(|generation| generation.model);
    let mut kernels = builtin::names();
    kernels.retain(|name| results::source_of(name) == RESIDENCY_KERNEL);

    for (done, kernel) in (0..).zip(&kernels) {
        if session.progress.cancelled() {
            return Err(Error::Interrupted);
        }
        session.progress.advance(done, kernels.len() as u64, kernel);
        let (pipeline, peaks) = run_residency_kernel(session, &record.device, kernel)?;

        let mut predicted = None;
        let mut limiter = None;
        if let Some((model, usage)) = model.zip(hardware::resource_usage(&pipeline)) {
            let workgroups = model.occupancy(&usage).resident / usage.subgroups_per_workgroup();
            predicted = Some(workgroups as u32);
            limiter = model.tightest_resource(&usage);
        }

        let sms_seen = peaks.iter().filter(|&&peak| peak > 0).count() as u32;
        record.sms = record.sms.max(Some(sms_seen));
        let measured = peaks.iter().copied().max().unwrap_or(0);
        record.residency.push(Residency { pipeline, limiter, predicted, measured });
    }

    record
        .residency
        .sort_by_key(|row| (row.limiter.map(|limiter| limiter as u8), Reverse(row.measured)));
    Ok(())
}

/// Runs one variant of the residency kernel, in which each workgroup counts itself in and out of its SM.
/// Returns the kernel's row of statistics, and for each SM id the most workgroups that were on the SM at once.
fn run_residency_kernel(
    session: &mut DeviceSession,
    device: &Device,
    kernel: &str,
) -> Result<(Pipeline, Vec<u32>)> {
    let mut draft = Draft::default();
    let alive = draft.output::<u32>("alive", SM_COUNTERS);
    let peak = draft.output::<u32>("peak", SM_COUNTERS);
    let sink = draft.scratch::<u32>("sink", 1);
    for target in [alive, peak] {
        draft.reset.push(Step::Fill { target, word: 0 });
    }
    draft
        .pass(kernel)
        .write("alive", alive)
        .write("peak", peak)
        .write("sink", sink)
        .groups([RESIDENCY_WORKGROUPS, 1, 1]);
    let plan = builtin::plan(&draft)?;

    let executor = &mut session.executor;
    let plan_id = PlanId::new_unique();
    let inspections = executor.load(plan_id, &plan)?;
    executor.execute(plan_id, InitialFill::FIRST)?;
    if executor.read(plan_id, alive, 0..SM_COUNTERS)?.iter().any(|&count| count != 0) {
        return Err(Error::Environment(format!(
            "{kernel} counted workgroups into an SM that it did not count out again, so residency cannot be measured \
             on this device and driver"
        )));
    }
    let peaks = executor.read(plan_id, peak, 0..SM_COUNTERS)?.to_vec();
    let row = hardware::describe(device, &plan.pipelines[0], &inspections[0]).swap_remove(0);
    executor.unload(plan_id);
    Ok((row, peaks))
}
