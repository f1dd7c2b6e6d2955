//! What `cross` records.

use serde::{Deserialize, Serialize};

use super::{Conditions, Device, Envelope, Identity, Measurement, Pipeline};

/// One run of the same arms natively and through Dawn. Every time in it is measured.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cross {
    /// Where the native path ran.
    pub device: Device,
    /// Its date and its problems.
    #[serde(flatten)]
    pub envelope: Envelope,
    /// Where the WebGPU path ran, unless it could not start.
    pub dawn: Option<Adapter>,
    /// The options that bear on every figure. Only `cache` bears on Dawn's.
    pub conditions: Conditions,
    /// One entry for each arm in each case.
    pub results: Vec<CrossResult>,
    /// The driver's statistics for the pipelines that ran natively.
    #[serde(default)]
    pub pipelines: Vec<Pipeline>,
}

super::reads_as!(Cross, envelope: Envelope);

impl Cross {
    /// Whether every arm ran on both paths, and all their outputs were right and the same.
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
    /// Whether it is the native run's device. Unknown where several devices have one name.
    pub same_device: Option<bool>,
    /// The toggles that differ from Dawn's defaults, as `+name` or `-name`.
    pub toggles: Vec<String>,
}

/// One arm in one case, on both paths.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CrossResult {
    /// Which arm it is, with the compiler and the device of the native path.
    #[serde(flatten)]
    pub identity: Identity,
    /// Whether the two outputs and the oracle all agree. Unknown if Dawn could not run the arm.
    pub agree: Option<bool>,
    /// The first difference between the native output and Dawn's.
    pub difference: Option<String>,
    /// A command that shows a disagreement again.
    pub reproduce: Option<String>,
    /// The native run.
    pub native: Measurement,
    /// The run through Dawn.
    pub dawn: Option<Measurement>,
}

super::reads_as!(CrossResult, identity: Identity);
