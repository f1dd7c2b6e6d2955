//! Measures a device's fixed costs, and checks the occupancy model against it.

use crate::measure::{DeviceSession, probes};
use crate::plan::{Draft, InitialFill, PlanId, Step};
use crate::results::{self, Calibration, Envelope, Problem, Residency};
use crate::shader::builtin;
use crate::vulkan::DeviceOptions;
use crate::worker::Launcher;
use crate::{Error, Progress, Result, hardware};

/// The probe, whose variants are each held back by a different resource.
const RESIDENCY_KERNEL: &str = "calibrate/residency";
/// More than any GPU's SM ids reach.
const SM_IDS: u64 = 1024;
/// Enough workgroups to fill the largest GPU a few times over.
const RESIDENCY_GROUPS: u32 = 16_384;
/// The dispatches in the chain whose time, less one dispatch's, gives the cost of a further one.
const CHAIN: usize = 17;

/// What to calibrate.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The device.
    pub device: DeviceOptions,
}

/// Measures the timer's step, the cost of a dispatch, the bandwidth and, on NVIDIA, residency.
pub fn calibrate(options: &Options, progress: &dyn Progress) -> Result<Calibration> {
    let mut rig = DeviceSession::vulkan(&options.device, &Launcher::new(None, None)?, progress)?;
    let device = rig.device().clone();
    let mut record = Calibration {
        envelope: Envelope::new([device.clone()]),
        architecture: hardware::of(&device).map(|hardware| hardware.name.into()),
        device,
        ..Calibration::default()
    };
    match measure_costs(&mut rig, &mut record).and_then(|()| measure_residency(&mut rig, &mut record)) {
        Err(Error::Unsupported(why)) => {
            record.skipped.push(Problem::new(format!("Residency was not measured: {why}.")));
        }
        Err(error @ Error::Interrupted) if record.dispatch_us.is_some() => {
            record.stopped = Some(error.to_string());
        }
        other => other?,
    }
    rig.close()?;
    Ok(record)
}

fn measure_costs(rig: &mut DeviceSession, record: &mut Calibration) -> Result<()> {
    rig.progress.advance(0, 2, "dispatch cost");
    let [(one, _), (chain, _)] = rig.time_probes(&[probes::chain(1), probes::chain(CHAIN)])?;
    record.dispatch_us = Some(one);
    record.further_dispatch_us = Some((chain - one) / (CHAIN - 1) as f64);

    record.timer_step_ns = rig.timer_step_ns();

    rig.progress.advance(1, 2, "bandwidth");
    record.bandwidth_gb_per_s = Some(rig.bandwidth()?);
    Ok(())
}

fn measure_residency(
    DeviceSession { executor, progress, .. }: &mut DeviceSession,
    record: &mut Calibration,
) -> Result<()> {
    if record.device.vendor_id != hardware::NVIDIA {
        return Err(Error::Unsupported("only NVIDIA GPUs tell a shader which SM it is on".into()));
    }
    let model = hardware::of(&record.device).map(|hardware| hardware.model);
    let mut kernels = builtin::names();
    kernels.retain(|name| results::source_of(name) == RESIDENCY_KERNEL);
    for (done, kernel) in (0..).zip(&kernels) {
        if progress.cancelled() {
            return Err(Error::Interrupted);
        }
        progress.advance(done, kernels.len() as u64, kernel);
        let mut plan = Draft::default();
        let [alive, peak] = ["alive", "peak"].map(|name| plan.output::<u32>(name, SM_IDS));
        let sink = plan.scratch::<u32>("sink", 1);
        plan.reset.extend([alive, peak].map(|target| Step::Fill { target, word: 0 }));
        plan.pass(kernel)
            .write("alive", alive)
            .write("peak", peak)
            .write("sink", sink)
            .groups([RESIDENCY_GROUPS, 1, 1]);

        let plan = builtin::plan(&plan)?;
        let loaded = PlanId::unused();
        let inspections = executor.load(loaded, &plan)?;
        executor.execute(loaded, InitialFill::FIRST)?;
        if executor.read(loaded, alive, 0..SM_IDS)?.iter().any(|&count| count != 0) {
            return Err(Error::Environment(format!(
                "{kernel} counted workgroups in that it did not count out"
            )));
        }
        let peaks = executor.read(loaded, peak, 0..SM_IDS)?;
        let pipeline = hardware::describe(&record.device, &plan.pipelines[0], &inspections[0]).swap_remove(0);
        executor.unload(loaded);

        let prediction = model.zip(hardware::usage(&pipeline)).map(|(model, usage)| {
            ((model.occupancy(&usage).resident / usage.subgroups()) as u32, model.tightest(&usage))
        });
        record.sms = record.sms.max(Some(peaks.iter().filter(|&&peak| peak > 0).count() as u32));
        record.residency.push(Residency {
            pipeline,
            limiter: prediction.and_then(|(_, limiter)| limiter),
            predicted: prediction.map(|(groups, _)| groups),
            measured: peaks.iter().copied().max().unwrap_or(0),
        });
    }
    record
        .residency
        .sort_by_key(|case| (case.limiter.map(|limiter| limiter as u8), std::cmp::Reverse(case.measured)));
    Ok(())
}
