//! What every record has, whichever command wrote it: its date, its devices and its problems.

use serde::{Deserialize, Serialize};

use super::{Device, Identity, nullable};

/// The part that all records share. Its fields read as the record's own, as in `record.errors`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Envelope {
    /// When the run started, in RFC 3339.
    pub date: String,
    /// Each device on which something ran. A command that only compiles has none.
    pub devices: Vec<Device>,
    /// The arms and shaders that should have given a result, but did not compile, crashed, timed out, ran out of memory
    /// or had no reference. Files that could not be saved are here too. The other results are kept.
    pub errors: Vec<Problem>,
    /// The arms and shaders that cannot run or be compiled on this device. They are not failures.
    pub skipped: Vec<Problem>,
    /// Reasons to read the results with care, each with its remedy.
    pub warnings: Vec<String>,
    /// Why the run stopped early, if it did. What had finished is kept.
    pub stopped: Option<String>,
}

impl Envelope {
    /// An envelope dated at the present moment, for a run that is starting.
    pub(crate) fn new(devices: impl IntoIterator<Item = Device>) -> Self {
        let date = humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string();
        Self { date, devices: devices.into_iter().collect(), ..Self::default() }
    }

    /// The arm of each error that concerns an arm.
    pub(crate) fn failed_arms(&self) -> impl Iterator<Item = &Identity> {
        self.errors.iter().filter_map(|error| error.identity.as_ref())
    }
}

/// An error or a skip: something that has no result, and why. The optional fields say what it concerns, and only those
/// that apply are set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Problem {
    /// The cause and the remedy.
    pub message: String,
    /// The arm, if the problem concerns one.
    #[serde(flatten, with = "nullable")]
    pub identity: Option<Identity>,
    /// The shader's file, or the built-in kernel. For a target that could not be opened, it is the target.
    pub path: Option<String>,
    /// As in [`Pipeline::relative_path`](super::Pipeline::relative_path).
    pub relative_path: Option<String>,
    /// The entry point, if only that one is concerned.
    pub entry: Option<String>,
    /// The variant's name in a list of variants.
    pub variant: Option<String>,
    /// The target, if only that one is concerned.
    pub target: Option<String>,
    /// The place of `target`, if the run names its places. An arm's place is in its identity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_on: Option<String>,
}

impl Problem {
    /// A problem that concerns no particular arm, file or target.
    pub(crate) fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), ..Self::default() }
    }

    pub(crate) fn of_arm(identity: &Identity, message: impl ToString) -> Self {
        Self { identity: Some(identity.clone()), ..Self::new(message) }
    }

    pub(crate) fn of_file(path: impl ToString, message: impl ToString) -> Self {
        Self { path: Some(path.to_string()), ..Self::new(message) }
    }

    /// The problem of a target that could not be opened.
    pub(crate) fn of_target(name: String, message: String) -> Self {
        Self { target: Some(name.clone()), ..Self::of_file(name, message) }
    }

    /// The name of the place that the problem concerns, if it concerns only one.
    pub fn place(&self) -> Option<&str> {
        let of_arm = self.identity.as_ref().and_then(|identity| identity.on.as_deref());
        of_arm.or(self.target_on.as_deref())
    }

    /// Whether the problem is that a target could not be opened.
    pub(crate) fn is_of_target(&self) -> bool {
        self.target.is_some() && self.target == self.path
    }
}

/// Shows the message, with the arm before it and the entry point, variant and target after it.
impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(Identity { suite, case, arm, .. }) = &self.identity {
            write!(f, "{}, arm {arm}: ", format!("{suite} {case}").trim_end())?;
        }
        f.write_str(&self.message)?;

        let mut details = Vec::new();
        if let Some(entry) = self.entry.as_ref().filter(|entry| *entry != "main") {
            details.push(format!("entry point {entry}"));
        }
        if let Some(variant) = &self.variant {
            details.push(format!("variant {variant}"));
        }
        if let Some(target) = self.target.as_ref().filter(|_| !self.is_of_target()) {
            details.push(format!("on {target}"));
        }
        if let Some(place) = self.place() {
            details.push(format!("place {place}"));
        }
        if details.is_empty() { Ok(()) } else { write!(f, " ({})", details.join(", ")) }
    }
}
