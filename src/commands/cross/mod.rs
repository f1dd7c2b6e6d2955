//! Runs each arm natively and through Dawn on the same bytes, and compares the two outputs with
//! each other and with the oracle.

mod case;

use std::path::PathBuf;

use self::case::Paths;
use super::bench::{Selection, Timing};
use crate::files::quote;
use crate::measure::{Entrant, Rig, Schedule, Split, each_case};
use crate::node::Toggles;
use crate::plan::Workload;
use crate::results::{self, Cache, Cross};
use crate::shader::twin::Twins;
use crate::worker::{self, Setup};
use crate::{Error, Progress, Result};

/// What to run on both paths, and how.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "cross")]
#[non_exhaustive]
pub struct Options {
    /// The cases and arms. Its compilers and device options are for the native path.
    #[command(flatten)]
    pub selection: Selection,
    /// Samples of each arm on each path [default: 20 to 500 on a GPU, by the case's cost]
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
    let schedule = Timing { iterations: *iterations, ..Timing::default() }.schedule()?;
    let schedule =
        (!options.untimed).then(|| Schedule { splits: vec![Split::Whole], floor: true, ..schedule });
    let (twins, toggles) = (options.twins()?, options.toggles()?);
    let (mut native, shaders, lineups) = selection.open(progress)?;
    let (device, conditions) = (native.device().clone(), selection.conditions(*cache));
    let mut record = Cross { date: results::now(), device, conditions, ..Cross::default() };

    let setup = Setup::Dawn(record.device.clone().into(), toggles, twins);
    let mut dawn = None;
    match worker::open(setup, &selection.launcher()?, progress) {
        Ok((executor, opened)) => (dawn, record.dawn) = (Some(Rig::new(executor, progress)), opened.adapter),
        Err(error @ (Error::Input(_) | Error::Interrupted)) => return Err(error),
        Err(error) => record.errors.push(error.to_string()),
    }
    dawn.iter_mut().chain([&mut native]).for_each(|rig| rig.cache = *cache);

    let subgroup_sizes = [native.subgroup_size(), dawn.as_mut().and_then(Rig::subgroup_size)];
    let mut paths = Paths { native, dawn, subgroup_sizes, shaders, options, schedule, record };
    let ended = each_case(lineups, progress, |lineup, status| paths.case(lineup, status));
    let Paths { native, mut record, .. } = paths;
    match (ended, record.skipped.first()) {
        (Err((_, error)), _) if record.results.is_empty() => return Err(error),
        (Err((case, error)), _) => record.stopped = Some(format!("{case}: {error}")),
        (_, Some(skipped)) if record.results.is_empty() && record.errors.is_empty() => {
            return Err(Error::Input(format!(
                "no arm can run on both paths; {}: {}",
                skipped.arm, skipped.message
            )));
        }
        _ => {}
    }
    record.stopped = record.stopped.or(native.close().err().map(|error| error.to_string()));
    Ok(record)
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

    fn reproduce(&self, workload: &dyn Workload, entrant: &Entrant) -> String {
        let mut command = self
            .selection
            .reproduce(workload, &entrant.arm, &entrant.toolchain)
            .replacen("verify", "cross", 1);
        let flags = [
            ("twins", self.twins.as_ref().map(|folder| folder.display().to_string()).unwrap_or_default()),
            ("enable-toggle", self.enable_toggles.join(",")),
            ("disable-toggle", self.disable_toggles.join(",")),
        ];
        for (flag, value) in flags.iter().filter(|(_, value)| !value.is_empty()) {
            command += &format!(" --{flag} {}", quote(value));
        }
        command
    }
}
