//! The built-in jobs. A suite is its inputs, its CPU oracle and its arms; it never sees a device.

pub mod lbvh;
pub mod lights;
mod shared;
pub mod sort;

use std::path::PathBuf;

use crate::plan::{DEFAULT_SEED, Device, Workload};
use crate::{Error, Result};

pub(crate) const SUITES: [&Suite; 3] = [&lights::SUITE, &sort::SUITE, &lbvh::SUITE];

pub(crate) struct Suite {
    pub name: &'static str,
    /// Every arm. The first is the baseline.
    pub arms: fn() -> Vec<Arm>,
    /// The cases that the options ask for; what they leave open is sized to the device. All input
    /// is checked here, before anything runs, but large data waits until its workload is used.
    pub workloads: fn(&Options, &Device) -> Result<Workloads>,
}

type Workloads = Vec<Box<dyn Workload>>;

/// One way to do a suite's job.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Arm {
    /// The suite.
    pub suite: &'static str,
    /// Its name. Letter case is ignored when choosing it.
    pub name: &'static str,
    /// Its idea, in one line.
    pub summary: &'static str,
    /// When it runs without being named.
    pub set: ArmSet,
}

/// When an arm runs without being named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ArmSet {
    /// Always.
    Default,
    /// With `--all`.
    All,
    /// Never: it is wrong on purpose.
    Control,
}

/// Which cases of the built-in suites to run.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "suites")]
#[non_exhaustive]
pub struct Options {
    /// Your own data instead of generated data: a scene, keys or boxes
    #[arg(long, value_name = "FILE")]
    pub input: Option<PathBuf>,
    /// Seed for generated data [default: 1]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Run every arm and case, not only the main ones
    #[arg(long)]
    pub all: bool,
    /// Options of the lights suite.
    #[command(flatten)]
    pub lights: lights::Options,
    /// Options of the sort and lbvh suites.
    #[command(flatten)]
    pub sort: sort::Options,
}

/// The arms of one suite, or of all of them.
pub fn arms(suite: Option<&str>) -> Result<Vec<Arm>> {
    Ok(select(suite)?.into_iter().flat_map(|suite| (suite.arms)()).collect())
}

/// The suite of that name, or all of them.
pub(crate) fn select(name: Option<&str>) -> Result<Vec<&'static Suite>> {
    let Some(name) = name else { return Ok(SUITES.to_vec()) };
    let found = SUITES.into_iter().find(|suite| suite.name.eq_ignore_ascii_case(name));
    found.map(|suite| vec![suite]).ok_or_else(|| {
        let known = SUITES.map(|suite| suite.name).join(", ");
        Error::Input(format!("unknown suite `{name}`; the suites are {known}"))
    })
}
