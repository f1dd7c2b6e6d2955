//! Runs each arm natively and through Dawn on the same bytes, and compares the two outputs with
//! each other and with the oracle.

mod lane;
mod session;

use std::path::PathBuf;

use self::lane::Lane;
use self::session::Session;
use crate::bench::{Selection, Timing};
use crate::dawn::Dawn;
use crate::executor::Executor;
use crate::node::{DAWN_VERSION, Toggles};
use crate::results::{self, Adapter, Cache, Conditions, Cross, Device};
use crate::shader::twin::Twins;
use crate::suites::Planning;
use crate::vulkan::{self, Native};
use crate::{Error, Progress, Result};

/// What to run on both paths, and how.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "cross")]
#[non_exhaustive]
pub struct Options {
    /// The cases and arms. Its compilers and device options are for the native path.
    #[command(flatten)]
    pub selection: Selection,
    /// Samples of each arm on each path [default: 20 to 200 on a GPU, by the case's cost]
    #[arg(long, value_name = "N", help_heading = "Timing")]
    pub iterations: Option<u32>,
    /// The state of the caches at the start of each sample
    #[arg(long, value_enum, value_name = "STATE", default_value_t, help_heading = "Timing")]
    pub cache: Cache,
    /// Compare outputs only
    #[arg(long, conflicts_with = "iterations", help_heading = "Timing")]
    pub untimed: bool,
    /// Give Dawn your copy of any twin that is in this folder, such as DIR/lights/NAME.wgsl
    #[arg(long, value_name = "DIR", help_heading = "Dawn")]
    pub twins: Option<PathBuf>,
    /// Turn on Dawn toggles, such as disable_robustness
    #[arg(long = "enable-toggle", value_delimiter = ',', value_name = "NAMES", help_heading = "Dawn")]
    pub enable_toggles: Vec<String>,
    /// Turn off Dawn toggles
    #[arg(long = "disable-toggle", value_delimiter = ',', value_name = "NAMES", help_heading = "Dawn")]
    pub disable_toggles: Vec<String>,
}

/// Runs the selected arms on both paths. Trouble on Dawn's side, such as a missing node, goes into
/// [`Cross::errors`], and the native results are kept.
pub fn cross(options: &Options, progress: &dyn Progress) -> Result<Cross> {
    let Options { selection, iterations, cache, .. } = options;
    Timing { iterations: *iterations, ..Timing::default() }.check()?;
    selection.check_names()?;
    selection.check_flags()?;
    let (twins, toggles) = (options.twins()?, options.toggles()?);
    let native = Native::open(&selection.device)?;
    let device = native.device().clone();
    let jobs = selection.jobs(&device)?;
    let conditions = Conditions {
        robust_buffer_access: !selection.device.no_robust,
        cache: *cache,
        subgroup_size: selection.device.wave,
        ..Conditions::default()
    };
    let mut record = Cross { date: results::now(), device, conditions, ..Cross::default() };

    let devices = vulkan::devices()?;
    let dawn = match Dawn::open(&record.device, &devices, toggles, twins, progress) {
        Err(error @ Error::Input(_)) => return Err(error),
        opened => opened.map_err(|error| record.errors.push(error.to_string())).ok(),
    };
    record.dawn = dawn.as_ref().map(|dawn| describe(dawn, &record.device, &devices));
    let same = record.dawn.as_ref().filter(|adapter| adapter.same_device != Some(false));
    let limits = same.map_or(&record.device, |adapter| &adapter.device).limits.clone();

    let planning = Planning { limits, ..Planning::default() };
    let mut session =
        Session { native: Lane::new(native), dawn: dawn.map(Lane::new), planning, options, progress, record };
    let total = jobs.len() as u64;
    for (done, job) in (0..).zip(jobs) {
        let name = format!("{} {}", job.workload.suite(), job.workload.case());
        match session.case(job, &|doing| progress.advance(done, total, &format!("{name}: {doing}"))) {
            Ok(()) => continue,
            Err(error) if session.record.results.is_empty() => return Err(error),
            Err(error) => session.record.stopped = Some(format!("{name}: {error}")),
        }
        break;
    }
    let Session { native, mut record, .. } = session;
    if let Err(error) = native.executor.close() {
        record.stopped.get_or_insert(error.to_string());
    }
    match record.skipped.first() {
        Some(skipped) if record.results.is_empty() => {
            Err(Error::Input(format!("no arm can run on both paths; {}: {}", skipped.arm, skipped.message)))
        }
        _ => Ok(record),
    }
}

impl Options {
    fn twins(&self) -> Result<Twins> {
        self.twins.as_deref().map_or(Ok(Twins::default()), Twins::overlay)
    }

    fn toggles(&self) -> Result<Toggles> {
        let tidy = |names: &[String]| Vec::from_iter(names.iter().map(|name| name.trim().to_owned()));
        let toggles = Toggles { enable: tidy(&self.enable_toggles), disable: tidy(&self.disable_toggles) };
        match toggles.enable.iter().find(|name| toggles.disable.contains(name)) {
            Some(name) => {
                Err(Error::Input(format!("toggle `{name}` is both enabled and disabled; choose one")))
            }
            None => Ok(toggles),
        }
    }
}

fn describe(dawn: &Dawn, native: &Device, devices: &[Device]) -> Adapter {
    let alike = devices.iter().filter(|device| dawn.runs_on(device)).count();
    Adapter {
        version: DAWN_VERSION.into(),
        device: dawn.device().clone(),
        same_device: Some(dawn.runs_on(native)).filter(|same| !same || alike <= 1),
        toggles: dawn.toggles().signed(),
    }
}
