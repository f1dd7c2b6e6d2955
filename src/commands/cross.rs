//! Runs each arm on the same bytes by two paths, native Vulkan and Dawn (Chrome's WebGPU), and compares the two outputs
//! with each other and with the oracle. `docs/webgpu.md` describes the command.

use std::path::PathBuf;

use super::bench::{Selection, Timing};
use super::recorder::{CasesToRun, Recorder};
use crate::files::quote;
use crate::measure::{
    ArmBuild, ArmResult, DeviceSession, Harness, Mode, Schedule, SecondBackendRun, TimestampSplit,
};
use crate::node::Toggles;
use crate::plan::Workload;
use crate::results::{Adapter, Backend, Cache, Cross, CrossResult, Problem, hazard_sources};
use crate::shader::twin::TwinFinder;
use crate::worker::{self, ExecutorSetup};
use crate::{Error, Progress, Result};

/// What to run on both paths, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The cases and arms. The selection's compilers and device options apply only to the native path.
    pub selection: Selection,
    /// Samples of each arm on each path. Default: 20 to 500 on a GPU, by the case's cost.
    pub iterations: Option<u32>,
    /// The state of the caches at the start of each sample.
    pub cache: Cache,
    /// Compare the outputs only, and time nothing.
    pub untimed: bool,
    /// Give Dawn your own copy of any built-in kernel's WGSL twin that is in this folder, as DIR/SUITE/NAME.wgsl.
    pub twins: Option<PathBuf>,
    /// Turn on Dawn toggles, such as disable_robustness.
    pub enable_toggles: Vec<String>,
    /// Turn off Dawn toggles.
    pub disable_toggles: Vec<String>,
}

/// Runs the selected arms on both paths. A failure on Dawn's side, such as a missing Node.js, goes into the record's
/// `errors`, and the native results are kept.
pub fn cross(options: &Options, progress: &dyn Progress) -> Result<Cross> {
    let selection = &options.selection;
    if !selection.places.is_empty() {
        return Err(Error::Input("`cross` runs on one device of this machine, so it takes no places".into()));
    }
    let mode = options.mode()?;
    let twins = options.twin_finder()?;
    let toggles = options.toggles()?;

    let (mut harness, cases) = selection.open(options.cache, progress)?;
    let device = harness.device().clone();
    let mut recorder = Recorder::new(&harness);
    let setup = ExecutorSetup::Dawn(device.clone().into(), toggles, twins);
    let dawn = start_dawn(setup, selection, &mut harness, &mut recorder)?;

    let mut results = Vec::new();
    let cases = CasesToRun { cases, toolchains: &selection.toolchains(), mode: &mode, keeps_outputs: false };
    let stop = recorder.run_cases(&mut harness, cases, |recorder, _, workload, case_results| {
        for arm in &case_results.arms {
            if let Some(result) = record_arm(options, recorder, workload, arm) {
                results.push(result);
            }
        }
        Ok(())
    });

    let envelope = recorder.finish(harness, stop, !results.is_empty(), "no arm can run on both paths")?;
    let conditions = selection.conditions(options.cache);
    let sources = hazard_sources(results.iter().flat_map(|result| &result.native.hazards));
    Ok(Cross { envelope, device, dawn, conditions, results, pipelines: recorder.pipelines, sources })
}

/// Starts Dawn as the harness's second back end, and returns its adapter.
///
/// If Dawn cannot start, the error is recorded and the run goes on with the native path alone. Only bad input and
/// Ctrl-C end the run.
fn start_dawn(
    setup: ExecutorSetup,
    selection: &Selection,
    harness: &mut Harness,
    recorder: &mut Recorder,
) -> Result<Option<Adapter>> {
    let progress = harness.session.progress;
    match worker::open(setup, &selection.launcher()?, progress) {
        Ok((executor, opened)) => {
            // Where it cannot be told, Dawn is taken to have the native device.
            let is_same_device =
                opened.adapter.as_ref().is_none_or(|adapter| adapter.same_device != Some(false));
            recorder.envelope.devices.push(opened.device);
            let session = DeviceSession::new(Backend::Dawn, executor, progress);
            harness.compare_with(Backend::Dawn, Some(session), is_same_device);
            Ok(opened.adapter)
        }
        Err(error @ (Error::Input(_) | Error::Interrupted)) => Err(error),
        Err(error) => {
            recorder.envelope.errors.push(Problem::new(error));
            harness.compare_with(Backend::Dawn, None, false);
            Ok(None)
        }
    }
}

/// Records an arm that ran natively, and returns its result on both paths.
///
/// An arm that WebGPU cannot express is listed as skipped, and has a result only if its native output is wrong.
fn record_arm(
    options: &Options,
    recorder: &mut Recorder,
    workload: &dyn Workload,
    arm: &ArmResult,
) -> Option<CrossResult> {
    let native = arm.ran()?;
    let SecondBackendRun { exemption, measurement: dawn, difference } = &native.second_backend;
    if let Some(why) = exemption {
        recorder.envelope.skipped.push(Problem::of_arm(&arm.identity, why));
        if arm.is_right() {
            return None;
        }
    }

    let agree = if arm.is_right() {
        dawn.as_ref().map(|dawn| !dawn.is_wrong() && difference.is_none())
    } else {
        Some(false)
    };
    let reproduce = if agree == Some(false) { options.reproduce_command(workload, &arm.build) } else { None };
    Some(CrossResult {
        identity: native.measurement.identity.clone(),
        agree,
        difference: difference.clone(),
        reproduce,
        native: recorder.add_run(native),
        dawn: dawn.clone(),
    })
}

impl Options {
    /// What the harness does with the right arms. If they are timed, each path's floor is timed too.
    fn mode(&self) -> Result<Mode> {
        let schedule = Timing { iterations: self.iterations, ..Timing::default() }.schedule()?;
        if self.untimed {
            return Ok(Mode::Check);
        }
        Ok(Mode::Time(Schedule { splits: vec![TimestampSplit::Whole], times_floor: true, ..schedule }))
    }

    fn twin_finder(&self) -> Result<TwinFinder> {
        match &self.twins {
            Some(folder) => TwinFinder::overlay(folder),
            None => Ok(TwinFinder::default()),
        }
    }

    /// Dawn's toggles. Fails if one is both enabled and disabled.
    fn toggles(&self) -> Result<Toggles> {
        let trimmed =
            |names: &[String]| -> Vec<String> { names.iter().map(|name| name.trim().to_owned()).collect() };
        let enable = trimmed(&self.enable_toggles);
        let disable = trimmed(&self.disable_toggles);
        if let Some(name) = enable.iter().find(|name| disable.contains(name)) {
            return Err(Error::Input(format!("toggle `{name}` is both enabled and disabled; choose one")));
        }
        Ok(Toggles { enable, disable })
    }

    /// A command line that runs one arm of one case on both paths again, with the same twins and toggles.
    fn reproduce_command(&self, workload: &dyn Workload, build: &ArmBuild) -> Option<String> {
        let mut command = self.selection.reproduce_command("cross", workload, build)?;
        let twins = self
            .twins
            .as_ref()
            .map(|folder| folder.display().to_string())
            .unwrap_or_default();
        let flags = [
            ("--twins", twins),
            ("--enable-toggle", self.enable_toggles.join(",")),
            ("--disable-toggle", self.disable_toggles.join(",")),
        ];
        for (flag, value) in flags {
            if !value.is_empty() {
                command += &format!(" {flag} {}", quote(&value));
            }
        }
        Some(command)
    }
}
