//! What Tint and naga add to a kernel, and what it costs: each compiler side by side, then with
//! each guard off in turn, then with each remedy that a WGSL author has.

mod builds;
mod guards;
mod options;
mod patch;
mod patcher;
mod remedies;
mod statistics;
mod subjects;
mod timing;

use std::path::Path;

pub use self::options::Options;
use self::patcher::Patcher;
use self::subjects::{LoweringInputs, WgslKernel, note};
use self::timing::{BuildTimer, KernelBuilds};
use super::bench::Timing;
use super::recorder::Warnings;
use crate::measure::{DeviceSession, Harness, Mode, Schedule, TimestampSplit};
use crate::plan::{CaseArms, PlanContext};
use crate::results::{Envelope, LoweredKernel, Lowering, Problem, add_new};
use crate::saving::Inputs;
use crate::worker::ShaderCompiler;
use crate::{Error, Progress, Result};

/// Enough for a narrow interval on paired samples, given how many builds there are to time.
const ITERATIONS: u32 = 50;

/// Compiles, counts and times. A kernel that does not compile goes into the record's `errors`, and
/// the others are kept.
pub fn lowering(options: &Options, progress: &dyn Progress) -> Result<Lowering> {
    let timing = Timing { iterations: options.iterations.or(Some(ITERATIONS)), ..Timing::default() };
    let schedule = Schedule { splits: vec![TimestampSplit::Passes], ..timing.schedule()? };
    let launcher = options.targets.launcher()?;
    let named = LoweringInputs::new(&options.paths)?;
    if let Some(path) = &options.patch {
        patch::KIND.check(path, &Inputs::new(options.inputs()))?;
    }
    let selections = options.selections(&named)?;
    let robust_buffer_access = !options.targets.device.no_robust;
    let mut record = Lowering { envelope: Envelope::new([]), robust_buffer_access, ..Lowering::default() };
    let mut warnings = Warnings::default();

    let is_timed = options.targets.includes_live() && !options.untimed;
    // Only plans tell which kernels an arm has, and plans are made for a device.
    let needs_plans = is_timed || !options.arms.is_empty() || options.runs_files(&named);
    let mut harness = None;
    let mut lineups = Vec::new();
    let mut dispatched = Vec::new();
    if needs_plans && !selections.is_empty() {
        let rig = DeviceSession::vulkan(&options.targets.device, &launcher, progress)?;
        let harness = harness.insert(Harness::new(rig, ShaderCompiler::new(&launcher, progress)));
        record.devices.push(harness.device().clone());
        lineups = options::lineups(&selections, harness)?;
        dispatched = subjects_of(&lineups, harness.planning(), &mut record);
    }
    if is_timed && !named.wgsl.is_empty() && !options.runs_files(&named) {
        warnings.add(
            "a WGSL file alone has no inputs, so it is not timed; give a bench file that runs it".into(),
        );
    }

    let subjects = options.subjects(&named, &dispatched, &mut record)?;
    let (builds, errors) = builds::compile_all(&subjects, &launcher, progress);
    errors.into_iter().for_each(|error| note(&mut record, error));
    let compiled = subjects.into_iter().zip(builds).filter(|(_, builds)| !builds.is_empty());
    let mut studied: Vec<_> = compiled
        .map(|(subject, builds)| KernelBuilds { subject, builds, timed_in: None })
        .collect();
    statistics::add(&options.targets, &mut studied, &mut record, progress)?;
    record.stopped = progress.cancelled().then(|| Error::Interrupted.to_string());

    let mut mode = Mode::Check;
    if let Some(harness) = harness.as_mut().filter(|_| is_timed && record.stopped.is_none()) {
        if harness.device().is_cpu() && options.iterations.is_none() {
            warnings.add(
                "nothing is timed, since this is a CPU driver; add --iterations to time it anyway".into(),
            );
        } else {
            mode = Mode::Time(schedule);
            record.device = Some(harness.device().clone());
            let mut timer = BuildTimer { harness, mode: &mode, record: &mut record, warnings: &mut warnings };
            record.stopped = timer.run(lineups, &mut studied).err().map(|error| error.to_string());
        }
    }
    if let Some(path) = options.patch.as_deref().filter(|_| record.stopped.is_none()) {
        let patcher = Patcher {
            options,
            selections: &selections,
            harness: harness.as_mut().filter(|_| !options.untimed),
            shaders: ShaderCompiler::new(&launcher, progress),
            mode: &mode,
            warnings: &mut warnings,
            progress,
        };
        write_patch(patcher, path, &mut studied, &mut record);
    }
    if let Some(Err(error)) = harness.map(Harness::close) {
        record.stopped.get_or_insert(error.to_string());
    }
    Ok(finish(record, studied, &warnings))
}

fn write_patch(mut patcher: Patcher, path: &Path, studied: &mut [KernelBuilds], record: &mut Lowering) {
    match patcher.run(path, studied, record) {
        Ok(()) => {}
        Err(error @ Error::Interrupted) => record.stopped = Some(error.to_string()),
        Err(error) => record.errors.push(Problem::new(error)),
    }
}

fn finish(mut record: Lowering, studied: Vec<KernelBuilds>, warnings: &Warnings) -> Lowering {
    for KernelBuilds { subject, builds, timed_in } in studied {
        let guards = builds.iter().flat_map(|built| built.guards.clone()).collect();
        let builds = builds.into_iter().map(|built| built.record).collect();
        record
            .kernels
            .push(LoweredKernel { name: subject.name, timed_in, guards, builds });
    }
    record.warnings = warnings.lines();
    // Each build of a kernel meets the same trouble.
    for problems in [&mut record.envelope.errors, &mut record.envelope.skipped] {
        let all = std::mem::take(problems);
        add_new(problems, all);
    }
    record
}

/// The kernels with WGSL that the arms dispatch inside their time.
fn subjects_of(lineups: &[CaseArms], planning: &PlanContext, record: &mut Lowering) -> Vec<WgslKernel> {
    let mut subjects = Vec::new();
    for lineup in lineups {
        for id in &lineup.arms {
            match lineup.workload.plan(&id.arm, planning) {
                Ok(draft) => {
                    let stages = draft.timed.iter().flat_map(|pass| draft.pipeline(pass).stages());
                    subjects.extend(stages.filter_map(WgslKernel::of));
                }
                Err(error @ (Error::Crashed(_) | Error::TimedOut(_))) => note(record, error),
                Err(_) => {}
            }
        }
    }
    subjects
}
