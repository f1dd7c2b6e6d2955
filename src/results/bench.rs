//! What `bench`, `verify` and `profile` record.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Device, Envelope, Measurement, Peaks, Pipeline, Target};

/// One run of `bench`, `verify` or `profile`. Every time in it is measured, not predicted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Bench {
    /// The device on which the run took place. If it had several places, this is the first one's.
    pub device: Device,
    /// The run's date, devices and problems.
    #[serde(flatten)]
    pub envelope: Envelope,
    /// The options that bear on every figure.
    pub conditions: Conditions,
    /// One entry for each arm that ran in each case.
    pub results: Vec<Measurement>,
    /// The driver's statistics for the pipelines that ran, followed by those for the same modules on each of `targets`.
    pub pipelines: Vec<Pipeline>,
    /// The offline targets for which `--target` also compiled the arms.
    #[serde(default)]
    pub targets: Vec<Target>,
    /// The text of each source file that has a hazard or a profiled line, by its SHA-256.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sources: BTreeMap<String, String>,
}

super::reads_as!(Bench, envelope: Envelope);

impl Bench {
    /// The device on which one of the results ran.
    pub fn device_of(&self, result: &Measurement) -> &Device {
        result
            .device_index
            .and_then(|index| self.devices.get(index))
            .unwrap_or(&self.device)
    }

    /// Whether its arms ran at more than one place.
    pub(crate) fn has_several_places(&self) -> bool {
        self.results.iter().any(|result| result.on != self.results[0].on)
    }

    /// Whether the run finished with no errors, and something vouches for the output of every arm that ran: an
    /// oracle, expected contents, or another arm that gave the same. An unchecked or approximate arm makes this
    /// false, but a skipped arm does not.
    pub fn all_verified(&self) -> bool {
        let is_complete = self.errors.is_empty() && self.stopped.is_none() && !self.results.is_empty();
        is_complete && self.results.iter().all(Measurement::is_verified)
    }
}

/// The options that bear on every figure of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Conditions {
    /// Whether out-of-bounds buffer accesses were checked by the driver.
    pub robust_buffer_access: bool,
    /// The state of the caches at the start of each sample.
    pub cache: Cache,
    /// The subgroup size required of every pipeline.
    pub subgroup_size: Option<u32>,
    /// Whether `--sanitize` was given, so that races were sought in every workgroup.
    pub sanitized: bool,
    /// The greatest step that divides the gaps between the device's timestamps, if anything was timed.
    pub timer_step_ns: Option<f64>,
    /// The device's measured bandwidth in GB/s, where a case declared the bytes that it moves.
    pub bandwidth_gb_per_s: Option<f64>,
    /// The width of the subgroups for which a profile's model answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lanes: Option<u32>,
    /// The peaks of a profile's roofline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peaks: Option<Peaks>,
    /// Why a profile has no hardware counters, and what would get them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_no_counters: Option<String>,
}

/// The state of the device's caches at the start of a sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cache {
    /// The arm has just run.
    #[default]
    Warm,
    /// A pass through a large buffer has evicted the arm's data.
    Cold,
}
