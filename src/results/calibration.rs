//! What `calibrate` measures of a device.

use serde::{Deserialize, Serialize};

use super::{Device, Envelope, Limiter, Pipeline};

/// A device's fixed costs, and its occupancy beside the model's. Times are 10th percentiles.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Calibration {
    /// The device on which the run took place.
    pub device: Device,
    /// The run's date, devices and problems.
    #[serde(flatten)]
    pub envelope: Envelope,
    /// The generation whose occupancy model applies.
    pub architecture: Option<String>,
    /// The greatest step that divides every difference between timestamps.
    pub timer_step_ns: Option<f64>,
    /// The time of one tiny dispatch between two timestamps.
    pub dispatch_us: Option<f64>,
    /// What each further dispatch adds when it has to wait for the one before.
    pub further_dispatch_us: Option<f64>,
    /// The bandwidth of a copy far larger than the caches, counting the bytes both read and written.
    pub bandwidth_gb_per_s: Option<f64>,
    /// The number of streaming multiprocessors (SMs) on which workgroups were seen.
    pub sms: Option<u32>,
    /// Resident workgroups, for kernels with different limits.
    pub residency: Vec<Residency>,
}

super::reads_as!(Calibration, envelope: Envelope);

impl Calibration {
    /// Whether every prediction of residency was met.
    pub fn agrees(&self) -> bool {
        self.residency
            .iter()
            .all(|case| case.predicted.is_none_or(|predicted| predicted == case.measured))
    }
}

/// How many workgroups of one kernel share an SM.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Residency {
    /// The kernel as the driver compiled it.
    pub pipeline: Pipeline,
    /// The resource that the model says limits the workgroups, which it names even at full occupancy.
    pub limiter: Option<Limiter>,
    /// The workgroups that the model allows, if the GPU has a model.
    pub predicted: Option<u32>,
    /// The most workgroups that were resident at once on any SM.
    pub measured: u32,
}
