//! The versioned records that commands write. An unknown value is `None`, never 0.

mod bench;
mod calibration;
mod capture;
mod cross;
mod explain;
mod lowering;
mod peer;
mod stats;
mod tightness;
mod tune;

use std::path::Path;

use serde::{Deserialize, Serialize};

pub use bench::*;
pub use calibration::*;
pub use capture::*;
pub use cross::*;
pub use explain::*;
pub use lowering::*;
pub use peer::*;
pub use stats::*;
pub use tightness::*;
pub use tune::*;

pub use crate::plan::{Case, Deviation, Device, DeviceKind, Limits, Metrics, Place, Queue};
use crate::saving::Kind;
use crate::{Error, Result, files};

/// The version of the JSON that this build writes. It reads this and every earlier one.
pub const FORMAT: u64 = 1;

const FILE_LIMIT: u64 = 512 * files::MIB;

/// A saved [`Document`], as a kind of output.
pub(crate) const JSON: Kind =
    Kind { name: "results from vkarms", recognises: |bytes| is_json_with(bytes, &["command", "date"]) };

/// Whether a file is a JSON document of ours that has these fields.
pub(crate) fn is_json_with(bytes: &[u8], fields: &[&str]) -> bool {
    type Fields = std::collections::HashMap<String, serde::de::IgnoredAny>;
    let Ok(present) = serde_json::from_str::<Fields>(&files::decode(bytes)) else { return false };
    present.contains_key("format") && fields.iter().all(|&field| present.contains_key(field))
}

/// The saved result of one command.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "lowercase")]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "there is one for each file, so a box would save nothing")]
pub enum Document {
    /// From `vkarms bench`.
    Bench(Bench),
    /// From `vkarms verify`: a bench with no times.
    Verify(Bench),
    /// From `vkarms stats`.
    Stats(Stats),
    /// From `vkarms calibrate`.
    Calibrate(Calibration),
    /// From `vkarms cross`.
    Cross(Cross),
    /// From `vkarms lowering`.
    Lowering(Lowering),
    /// From `vkarms tightness`.
    Tightness(Tightness),
    /// From a program in `tools/peers`.
    Peer(Peer),
    /// From `vkarms tune`.
    Tune(Tune),
    /// From `vkarms explain`.
    Explain(Explanation),
    /// From `vkarms capture`.
    Capture(Capture),
}

impl Document {
    /// Reads a saved result.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u64,
        }
        let path = path.as_ref();
        let text = files::read_text(path, FILE_LIMIT)?;
        let not_ours = |error| {
            Error::Input(format!(
                "{}: not vkarms results ({error}); give a file saved with `-o FILE.json`",
                path.display()
            ))
        };
        let Header { format } = serde_json::from_str(&text).map_err(not_ours)?;
        if format > FORMAT {
            return Err(Error::Input(format!(
                "{}: results format {format} is newer than format {FORMAT}, which this vkarms reads; upgrade vkarms",
                path.display()
            )));
        }
        serde_json::from_str(&text).map_err(not_ours)
    }

    /// Writes it as JSON, atomically. A file that is there is replaced only if it is empty or holds results too.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        JSON.write(path.as_ref(), self.to_json())
    }

    /// The JSON that `--json` prints.
    pub fn to_json(&self) -> String {
        to_json(self)
    }
}

/// Any command's output as one JSON document, headed by the format and the program's version.
pub(crate) fn to_json(body: &impl Serialize) -> String {
    #[derive(Serialize)]
    struct Envelope<T> {
        format: u64,
        version: &'static str,
        #[serde(flatten)]
        body: T,
    }
    let envelope = Envelope { format: FORMAT, version: env!("CARGO_PKG_VERSION"), body };
    serde_json::to_string(&envelope).expect("records have only string keys") + "\n"
}

/// Adds to a list what it does not hold yet.
pub(crate) fn add_new<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

/// The present moment, as records give it.
pub(crate) fn now() -> String {
    humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string()
}
