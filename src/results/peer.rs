//! What a program in `tools/peers` records: another library's times on vkarms' inputs.

use serde::{Deserialize, Serialize};

use super::{Envelope, Measurement, Time};

/// One run of a peer program. Every time in it is measured.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Peer {
    /// The run's date, devices and problems.
    #[serde(flatten)]
    pub envelope: Envelope,
    /// The library and its version.
    pub library: String,
    /// The device's name, as the library's own API gives it.
    pub device: String,
    /// The driver, compiler and options.
    pub toolchain: String,
    /// The ways in which it was timed, starting with the closest to vkarms' own.
    pub methods: Vec<PeerMethod>,
    /// One entry for each algorithm, case and method.
    pub results: Vec<PeerResult>,
}

super::reads_as!(Peer, envelope: Envelope);

/// One way to time a peer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PeerMethod {
    /// The name by which results refer to the method.
    pub name: String,
    /// What lies between the timestamps, and how that differs from vkarms.
    pub description: String,
    /// The time that the method gives for a kernel that does nothing.
    pub floor: Time,
}

/// One of a peer's algorithms in one case, timed by one method.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PeerResult {
    /// The name of its [`PeerMethod`].
    pub method: String,
    /// The algorithm, as an arm of the suite whose input it took.
    #[serde(flatten)]
    pub measurement: Measurement,
}

super::reads_as!(PeerResult, measurement: Measurement);
