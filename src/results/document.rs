//! A record as it is saved: one JSON document that names its format and its command.

use std::io::{BufWriter, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    Bench, Calibration, Capture, Cross, Envelope, Explanation, Lowering, Peer, Stats, Tune, format_1,
};
use crate::saving::OutputKind;
use crate::{Error, Result, files};

/// The version of the JSON that this build writes. It reads this version and every earlier one.
pub const FORMAT: u64 = 2;

/// The largest file that is read as results.
const FILE_LIMIT: u64 = 512 * files::MIB;

/// A saved [`Document`], as a kind of output.
pub(crate) const JSON: OutputKind = OutputKind {
    name: "results from vkarms",
    recognises: |bytes| has_own_start(bytes) || is_json_with(bytes, &["command", "date"]),
};

/// Whether a file starts exactly as a record of `stats` does, which is the only kind that gets large.
fn has_own_start(bytes: &[u8]) -> bool {
    let mut fields = bytes.split(|&byte| byte == b',');
    let starts = [r#"{"format":"#, r#""version":""#, r#""command":"stats""#, r#""date":""#];
    starts
        .iter()
        .all(|start| fields.next().is_some_and(|field| field.starts_with(start.as_bytes())))
}

/// Whether a file is a JSON document from vkarms that has these fields.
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
    /// From `vkarms profile`: a bench whose arms have profiles.
    Profile(Bench),
    /// From `vkarms stats`.
    Stats(Stats),
    /// From `vkarms calibrate`.
    Calibrate(Calibration),
    /// From `vkarms cross`.
    Cross(Cross),
    /// From `vkarms lowering`.
    Lowering(Lowering),
    /// From a program in `tools/peers`.
    Peer(Peer),
    /// From `vkarms tune`.
    Tune(Tune),
    /// From `vkarms explain`.
    Explain(Explanation),
    /// From `vkarms capture`.
    Capture(Capture),
    /// From a command that a built-in suite adds.
    #[serde(untagged, skip_deserializing)]
    Suite(SuiteRecord),
}

/// The values of `command` that have a variant of their own. Any other is read as [`Document::Suite`].
const COMMANDS: [&str; 11] = [
    "bench",
    "verify",
    "profile",
    "stats",
    "calibrate",
    "cross",
    "lowering",
    "peer",
    "tune",
    "explain",
    "capture",
];

/// The record of a suite's own command. Only that suite knows its fields.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SuiteRecord {
    /// The command's name.
    pub command: String,
    /// The run's date, devices and problems.
    #[serde(flatten)]
    pub envelope: Envelope,
    /// The record's other fields.
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}

impl SuiteRecord {
    /// Wraps a suite's own record, which must have an [`Envelope`] flattened into it.
    pub(crate) fn new(command: &str, record: &impl Serialize) -> Self {
        let mut fields = serde_json::to_value(record).expect("records have only string keys");
        fields["command"] = command.into();
        serde_json::from_value(fields).expect("a record has an envelope")
    }

    /// Converts the record to its suite's own type.
    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        let typed = serde_json::to_value(self).and_then(serde_json::from_value);
        typed.map_err(unrecognised_results)
    }
}

/// The error for a file or a record that cannot be read as results.
pub(crate) fn unrecognised_results(cause: impl std::fmt::Display) -> Error {
    Error::Input(format!("not vkarms results ({cause}); give a file saved with `-o FILE.json`"))
}

/// The fields that say how to read the rest of a document.
#[derive(Deserialize)]
#[serde(expecting = "a JSON object with the fields `format` and `command`")]
struct DocumentHeader {
    format: u64,
    command: Option<String>,
}

impl Document {
    /// Reads a saved result, of this format or an earlier one.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = files::read_text(path, FILE_LIMIT)?;
        let refuse = |error| unrecognised_results(error).about(path.display());

        let DocumentHeader { format, command } = serde_json::from_str(&text).map_err(refuse)?;
        if format > FORMAT {
            return Err(Error::Input(format!(
                "{}: results format {format} is newer than format {FORMAT}, which this vkarms reads; upgrade vkarms",
                path.display()
            )));
        }
        // Read as one of several kinds, a record is first copied whole, which for a game's archive takes gigabytes.
        if format == FORMAT && command.as_deref() == Some("stats") {
            return serde_json::from_str(&text).map(Self::Stats).map_err(refuse);
        }
        let is_suite_record = command.is_some_and(|command| !COMMANDS.contains(&command.as_str()));
        if format == FORMAT && !is_suite_record {
            return serde_json::from_str(&text).map_err(refuse);
        }

        let mut fields: Map<String, Value> = serde_json::from_str(&text).map_err(refuse)?;
        if format < FORMAT {
            format_1::migrate(&mut fields);
        }
        // A suite's record would keep these two among its fields, and saving writes them again.
        fields.shift_remove("format");
        fields.shift_remove("version");
        if is_suite_record {
            serde_json::from_value(fields.into()).map(Self::Suite).map_err(refuse)
        } else {
            serde_json::from_value(fields.into()).map_err(refuse)
        }
    }

    /// The name of the command that made the record.
    pub fn command(&self) -> &str {
        match self {
            Self::Bench(_) => "bench",
            Self::Verify(_) => "verify",
            Self::Profile(_) => "profile",
            Self::Stats(_) => "stats",
            Self::Calibrate(_) => "calibrate",
            Self::Cross(_) => "cross",
            Self::Lowering(_) => "lowering",
            Self::Peer(_) => "peer",
            Self::Tune(_) => "tune",
            Self::Explain(_) => "explain",
            Self::Capture(_) => "capture",
            Self::Suite(record) => &record.command,
        }
    }

    /// The record's date, devices and problems.
    pub fn envelope(&self) -> &Envelope {
        match self {
            Self::Bench(record) | Self::Verify(record) | Self::Profile(record) => &record.envelope,
            Self::Stats(record) => &record.envelope,
            Self::Calibrate(record) => &record.envelope,
            Self::Cross(record) => &record.envelope,
            Self::Lowering(record) => &record.envelope,
            Self::Peer(record) => &record.envelope,
            Self::Tune(record) => &record.bench.envelope,
            Self::Explain(record) => &record.envelope,
            Self::Capture(record) => &record.envelope,
            Self::Suite(record) => &record.envelope,
        }
    }

    /// Writes the record as JSON, atomically. An existing file is replaced only if it is empty or holds results too.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        JSON.write_with(path.as_ref(), |file| self.write_json(file))
    }

    /// Writes what [`Self::to_json`] gives, without holding it all in memory.
    pub(crate) fn write_json(&self, output: impl Write) -> std::io::Result<()> {
        let mut output = BufWriter::with_capacity(1 << 16, output);
        serde_json::to_writer(&mut output, &VersionedDocument::of(self))?;
        output.write_all(b"\n")?;
        output.flush()
    }

    /// The JSON that `--json` prints.
    pub fn to_json(&self) -> String {
        to_json(self)
    }
}

/// Any command's output, headed by the format and the program's version.
#[derive(Serialize)]
struct VersionedDocument<T> {
    format: u64,
    version: &'static str,
    #[serde(flatten)]
    body: T,
}

impl<T> VersionedDocument<T> {
    fn of(body: T) -> Self {
        Self { format: FORMAT, version: env!("CARGO_PKG_VERSION"), body }
    }
}

/// Any command's output as one JSON document.
pub(crate) fn to_json(body: &impl Serialize) -> String {
    serde_json::to_string(&VersionedDocument::of(body)).expect("records have only string keys") + "\n"
}
