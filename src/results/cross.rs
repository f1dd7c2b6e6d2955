//! What `cross` records.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Conditions, Device, Envelope, Identity, Measurement, Pipeline};

/// One run of the same arms natively and through Dawn. Every time in it is measured.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cross {
    /// The device of the native runs.
    pub device: Device,
    /// The run's date, devices and problems.
    #[serde(flatten)]
    pub envelope: Envelope,
    /// The adapter of the runs through Dawn, unless Dawn could not start.
    pub dawn: Option<Adapter>,
    /// The options that bear on every figure. Only `cache` bears on Dawn's.
    pub conditions: Conditions,
    /// One entry for each arm in each case.
    pub results: Vec<CrossResult>,
    /// The driver's statistics for the pipelines that ran natively.
    #[serde(default)]
    pub pipelines: Vec<Pipeline>,
    /// The text of each source file that has a hazard, by its SHA-256.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sources: BTreeMap<String, String>,
}

super::reads_as!(Cross, envelope: Envelope);

impl Cross {
    /// Whether every arm ran on both back ends, and all their outputs were right and the same.
    pub fn all_agree(&self) -> bool {
        self.stopped.is_none() && self.results.iter().all(|result| result.agree == Some(true))
    }
}

/// Dawn, and the adapter that it opened.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Adapter {
    /// The version of the npm package `webgpu`.
    pub version: String,
    /// The adapter, with WebGPU's limits.
    pub device: Device,
    /// Whether it is the native run's device. `None` where several devices have one name.
    pub same_device: Option<bool>,
    /// The toggles that differ from Dawn's defaults, as `+name` or `-name`.
    pub toggles: Vec<String>,
}

/// One arm in one case, on both back ends.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CrossResult {
    /// Which arm it is, with the compiler and the device of the native run.
    #[serde(flatten)]
    pub identity: Identity,
    /// Whether the two outputs and the oracle all agree. `None` if Dawn could not run the arm.
    pub agree: Option<bool>,
    /// The first difference between the native output and Dawn's.
    pub difference: Option<String>,
    /// A command that reproduces a disagreement.
    pub reproduce: Option<String>,
    /// The native run.
    pub native: Measurement,
    /// The run through Dawn.
    pub dawn: Option<Measurement>,
}

super::reads_as!(CrossResult, identity: Identity);
