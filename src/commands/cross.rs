//! Runs each arm natively and through Dawn on the same bytes, and compares the two outputs with
//! each other and with the oracle.

use std::path::PathBuf;

use super::bench::{Selection, Timing};
use super::recorder::{Cases, Recorder};
use crate::files::quote;
use crate::measure::{
    ArmBuild, ArmResult, DeviceSession, Harness, Mode, Schedule, SecondBackendRun, TimestampSplit,
};
use crate::node::Toggles;
use crate::plan::Workload;
use crate::results::{Adapter, Backend, Cache, Cross, CrossResult, Problem};
use crate::shader::twin::TwinFinder;
use crate::worker::{self, ExecutorSetup};
use crate::{Error, Progress, Result};

/// What to run on both paths, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The cases and arms. Its compilers and device options are for the native path.
    pub selection: Selection,
    /// Samples of each arm on each path. Default: 20 to 500 on a GPU, by the case's cost.
    pub iterations: Option<u32>,
    /// The state of the caches at the start of each sample.
    pub cache: Cache,
    /// Compare outputs only.
    pub untimed: bool,
    /// Give Dawn your copy of any twin that is in this folder, such as DIR/SUITE/NAME.wgsl.
    pub twins: Option<PathBuf>,
    /// Turn on Dawn toggles, such as disable_robustness.
    pub enable_toggles: Vec<String>,
    /// Turn off Dawn toggles.
    pub disable_toggles: Vec<String>,
}

/// Runs the selected arms on both paths. Trouble on Dawn's side, such as a missing node, goes into the record's
/// `errors`, and the native results are kept.
pub fn cross(options: &Options, progress: &dyn Progress) -> Result<Cross> {
    let selection = &options.selection;
    let mode = options.mode()?;
    let twins = options.twins()?;
    let toggles = options.toggles()?;
    let (mut harness, lineups) = selection.open(options.cache, progress)?;
    let device = harness.device().clone();
    let mut recorder = Recorder::new(&device);
    let setup = ExecutorSetup::Dawn(device.clone().into(), toggles, twins);
    let dawn = start_dawn(setup, selection, &mut harness, &mut recorder)?;

    let mut results = Vec::new();
    let cases = Cases { lineups, toolchains: &selection.toolchains(), mode: &mode, keeps_outputs: false };
    let stop = recorder.run(&mut harness, cases, |recorder, _, workload, findings| {
        results.extend(
            findings
                .arms
                .iter()
                .filter_map(|tried| result(options, recorder, workload, tried)),
        );
        Ok(())
    });
    let envelope = recorder.finish(harness, stop, !results.is_empty(), "no arm can run on both paths")?;
    let conditions = selection.conditions(options.cache);
    Ok(Cross { envelope, device, dawn, conditions, results, pipelines: recorder.pipelines })
}

/// Makes Dawn the harness's second back end, and returns its adapter if it has started.
fn start_dawn(
    setup: ExecutorSetup,
    selection: &Selection,
    harness: &mut Harness,
    recorder: &mut Recorder,
) -> Result<Option<Adapter>> {
    let progress = harness.rig.progress;
    match worker::open(setup, &selection.launcher()?, progress) {
        Ok((executor, opened)) => {
            let is_same_device =
                opened.adapter.as_ref().is_none_or(|adapter| adapter.same_device != Some(false));
            recorder.envelope.devices.push(opened.device);
            harness.compare_with(
                Backend::Dawn,
                Some(DeviceSession::new(Backend::Dawn, executor, progress)),
                is_same_device,
            );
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

/// One arm on both paths. An arm that WebGPU cannot express is skipped, and has a result only if it is wrong.
fn result(
    options: &Options,
    recorder: &mut Recorder,
    workload: &dyn Workload,
    tried: &ArmResult,
) -> Option<CrossResult> {
    let ran = tried.ran()?;
    let SecondBackendRun { exemption, measurement: dawn, difference } = &ran.counterpart;
    if let Some(why) = exemption {
        recorder.envelope.skipped.push(Problem::of_arm(&tried.identity, why));
        if tried.is_right() {
            return None;
        }
    }
    let agree = match dawn {
        _ if !tried.is_right() => Some(false),
        Some(dawn) => Some(!dawn.is_wrong() && difference.is_none()),
        None => None,
    };
    Some(CrossResult {
        identity: ran.measurement.identity.clone(),
        agree,
        difference: difference.clone(),
        reproduce: if agree == Some(false) { options.reproduce(workload, &tried.entrant) } else { None },
        native: recorder.measurement(ran),
        dawn: dawn.clone(),
    })
}

impl Options {
    fn mode(&self) -> Result<Mode> {
        let schedule = Timing { iterations: self.iterations, ..Timing::default() }.schedule()?;
        let schedule = Schedule { splits: vec![TimestampSplit::Whole], floor: true, ..schedule };
        Ok(if self.untimed { Mode::Check } else { Mode::Time(schedule) })
    }

    fn twins(&self) -> Result<TwinFinder> {
        self.twins.as_deref().map_or(Ok(TwinFinder::default()), TwinFinder::overlay)
    }

    fn toggles(&self) -> Result<Toggles> {
        let tidy = |names: &[String]| names.iter().map(|name| name.trim().to_owned()).collect::<Vec<_>>();
        let toggles = Toggles { enable: tidy(&self.enable_toggles), disable: tidy(&self.disable_toggles) };
        match toggles.enable.iter().find(|name| toggles.disable.contains(name)) {
            Some(name) => {
                Err(Error::Input(format!("toggle `{name}` is both enabled and disabled; choose one")))
            }
            None => Ok(toggles),
        }
    }

    fn reproduce(&self, workload: &dyn Workload, entrant: &ArmBuild) -> Option<String> {
        let mut command = self.selection.reproduce("cross", workload, entrant)?;
        let flags = [
            (
                "twins",
                self.twins
                    .as_ref()
                    .map(|folder| folder.display().to_string())
                    .unwrap_or_default(),
            ),
            ("enable-toggle", self.enable_toggles.join(",")),
            ("disable-toggle", self.disable_toggles.join(",")),
        ];
        for (flag, value) in flags.iter().filter(|(_, value)| !value.is_empty()) {
            command += &format!(" --{flag} {}", quote(value));
        }
        Some(command)
    }
}
