//! What a program in `tools/peers` records: another library's times on vkarms' inputs.

use serde::{Deserialize, Serialize};

use super::{Case, Time};

/// One run of a peer program. Every time in it is measured.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Peer {
    /// When the run started, in RFC 3339.
    pub date: String,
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

/// One way to time a peer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PeerMethod {
    /// What results call it.
    pub name: String,
    /// What lies between the timestamps, and how that differs from vkarms.
    pub description: String,
    /// What it gives for a kernel that does nothing.
    pub floor: Time,
}

/// One of a peer's algorithms in one case, timed by one method.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PeerResult {
    /// The suite whose input it took.
    pub suite: String,
    /// The algorithm.
    pub arm: String,
    /// The workload, as vkarms names it.
    pub case: Case,
    /// The name of its [`PeerMethod`].
    pub method: String,
    /// Whether its output was right. If not, it has no time.
    pub verified: bool,
    /// Its time.
    #[serde(flatten)]
    pub time: Time,
}
