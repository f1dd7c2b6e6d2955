//! Measures what Tint and naga add to a WGSL kernel when they lower it to SPIR-V, and what that costs.
//!
//! Each kernel is built with each compiler, then with each of the compilers' guards turned off in turn, and then with
//! each remedy, which is a change that the kernel's author could make. `docs/webgpu.md` describes the command.

// `inputs`, `options` and `kernels` find the kernels. `builds` compiles each in every configuration, with help from
// `guards` and `remedies`. `statistics` and `timing` measure the builds, and `executions` counts how often the guards
// run. For `--patch`, `patch` chooses and writes the remedies that helped, and `patcher` measures them together
// first.
mod builds;
mod config;
mod executions;
mod guards;
mod inputs;
mod kernels;
mod options;
mod patch;
mod patcher;
mod remedies;
mod statistics;
mod timing;

use self::builds::KernelBuilds;
use self::inputs::LoweringInputs;
use self::kernels::record_failure;
pub use self::options::Options;
use self::patcher::Patcher;
use self::timing::BuildTimer;
use super::bench::Timing;
use super::recorder::Warnings;
use crate::measure::{DeviceSession, Harness, Mode, Schedule, TimestampSplit};
use crate::results::{Envelope, LoweredKernel, Lowering, Problem, add_new};
use crate::saving::Inputs;
use crate::worker::ShaderCompiler;
use crate::{Error, Progress, Result};

/// The default number of samples of each build. It gives a narrow interval on paired samples, and there are many builds
/// to time.
const DEFAULT_ITERATIONS: u32 = 50;

const UNTIMED_FILE_WARNING: &str =
    "a WGSL file alone has no inputs, so it is not timed; give a bench file that runs it";
const UNTIMED_CPU_WARNING: &str =
    "nothing is timed or counted, since this is a CPU driver; add --iterations to run it anyway";

/// Builds each kernel in every way, counts what each build's SPIR-V holds, and measures the builds on each target.
/// A kernel that does not compile goes into the record's `errors`, and the others are kept.
pub fn lowering(options: &Options, progress: &dyn Progress) -> Result<Lowering> {
    let schedule = schedule(options)?;
    let launcher = options.targets.launcher()?;
    let inputs = LoweringInputs::new(&options.paths)?;
    if let Some(path) = &options.patch {
        patch::PATCH_FILE.check(path, &Inputs::new(options.input_files()))?;
    }
    let selections = options.selections(&inputs)?;
    let robust_buffer_access = !options.targets.device.no_robust;
    let mut record = Lowering { envelope: Envelope::new([]), robust_buffer_access, ..Lowering::default() };
    let mut warnings = Warnings::default();

    // Only an arm's plan tells which kernels it dispatches, and a plan needs a device, even if nothing is timed.
    let is_timed = options.targets.includes_live() && !options.untimed;
    let needs_plans = is_timed || !options.arms.is_empty() || options.can_run_users_files(&inputs);
    let mut harness = None;
    let mut cases = Vec::new();
    let mut dispatched = Vec::new();
    if needs_plans && !selections.is_empty() {
        let session = DeviceSession::vulkan(&options.targets.device, &launcher, progress)?;
        let harness = harness.insert(Harness::new(session, ShaderCompiler::new(&launcher, progress)));
        record.devices.push(harness.device().clone());
        cases = options::make_cases(&selections, harness)?;
        dispatched = kernels::dispatched_kernels(&cases, harness.plan_context(), &mut record);
    }
    if is_timed && !inputs.wgsl.is_empty() && !options.can_run_users_files(&inputs) {
        warnings.add(UNTIMED_FILE_WARNING.into());
    }

    let chosen = options.choose_kernels(&inputs, &dispatched, &mut record)?;
    let (mut kernels, errors) = builds::compile_all(chosen, &launcher, progress);
    for error in errors {
        record_failure(&mut record, error);
    }
    statistics::add_rows(&options.targets, &mut kernels, &mut record, progress)?;
    record.stopped = progress.cancelled().then(|| Error::Interrupted.to_string());

    let mut mode = Mode::Check;
    if let Some(harness) = harness.as_mut().filter(|_| is_timed && record.stopped.is_none()) {
        if harness.device().is_cpu() && options.iterations.is_none() {
            warnings.add(UNTIMED_CPU_WARNING.into());
        } else {
            mode = Mode::Time(schedule);
            record.device = Some(harness.device().clone());
            let mut timer = BuildTimer {
                harness,
                mode: &mode,
                counts_guards: true,
                record: &mut record,
                warnings: &mut warnings,
            };
            record.stopped = timer.run(cases, &mut kernels).err().map(|error| error.to_string());
        }
    }

    if let Some(path) = options.patch.as_deref().filter(|_| record.stopped.is_none()) {
        let mut patcher = Patcher {
            options,
            selections: &selections,
            harness: if options.untimed { None } else { harness.as_mut() },
            compiler: ShaderCompiler::new(&launcher, progress),
            mode: &mode,
            warnings: &mut warnings,
            progress,
        };
        patcher.run(path, &mut kernels, &mut record);
    }

    if let Some(Err(error)) = harness.map(Harness::close) {
        record.stopped.get_or_insert(error.to_string());
    }
    Ok(finish_record(record, kernels, &warnings))
}

/// How the builds are timed. Each pass gets timestamps of its own, since a kernel may be only a part of its arm.
fn schedule(options: &Options) -> Result<Schedule> {
    let iterations = options.iterations.unwrap_or(DEFAULT_ITERATIONS);
    let schedule = Timing { iterations: Some(iterations), ..Timing::default() }.schedule()?;
    Ok(Schedule { splits: vec![TimestampSplit::Passes], ..schedule })
}

/// Adds the kernels and the warnings to the record.
fn finish_record(mut record: Lowering, kernels: Vec<KernelBuilds>, warnings: &Warnings) -> Lowering {
    for KernelBuilds { kernel, builds, timed_in, threads } in kernels {
        let guards = builds.iter().flat_map(|build| build.guards.clone()).collect();
        let builds = builds.into_iter().map(|build| build.record).collect();
        let mut kernel =
            LoweredKernel { name: kernel.name, timed_in, guards, builds, threads, guard_totals: Vec::new() };
        kernel.guard_totals = guards::totals(&kernel);
        record.kernels.push(kernel);
    }
    record.warnings = warnings.lines();

    // Every build of a kernel tends to meet the same problem.
    remove_duplicates(&mut record.envelope.errors);
    remove_duplicates(&mut record.envelope.skipped);
    record
}

fn remove_duplicates(problems: &mut Vec<Problem>) {
    let all = std::mem::take(problems);
    add_new(problems, all);
}
