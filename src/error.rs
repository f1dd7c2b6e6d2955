//! The one error type of the library.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Why a command could not finish. A wrong kernel output is a result, not an error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Something the user gave is wrong. The message names it and the remedy.
    #[error("{0}")]
    Input(String),
    /// The machine lacks something, or a driver or tool failed.
    #[error("{0}")]
    Environment(String),
    /// A valid arm or shader cannot run here. The harness skips the arm and shows this reason.
    #[error("{0}")]
    Unsupported(String),
    /// The driver gave up on the device. The message names what was running.
    #[error("the device was lost while running {0}")]
    DeviceLost(String),
    /// A compiler or driver crashed on a shader. The message names both.
    #[error("{0}")]
    Crashed(String),
    /// A compile or a run passed its time limit. The message names the shader.
    #[error("{0}")]
    TimedOut(String),
    /// The device's memory ran out. The message names what was being made.
    #[error("the device's memory ran out on {0}; use a smaller case or fewer arms")]
    OutOfMemory(String),
    /// Some values of a bench file's parameters do not suit one of its lines. A sweep skips those values, and anything
    /// else makes [`Error::Input`] of it, so no call returns this.
    #[doc(hidden)]
    #[error("{problem}\n    {line}")]
    Misfit { problem: String, line: String },
    /// The caller asked to stop.
    #[error("interrupted")]
    Interrupted,
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: std::io::Error,
    },
}

impl Error {
    /// For `map_err`: attaches the file's name to a system error.
    pub(crate) fn io(path: &Path) -> impl FnOnce(std::io::Error) -> Self + '_ {
        |source| Self::Io { path: path.into(), source }
    }

    /// These kernels ran for longer than they were allowed.
    pub(crate) fn endless(kernels: &str, limit: std::time::Duration) -> Self {
        let seconds = limit.as_secs_f64();
        Self::TimedOut(format!(
            "{kernels}: the run timed out after {seconds} s; see that its loops end, or raise --timeout"
        ))
    }

    /// Puts the name of a file or kernel before a message that does not have it.
    pub(crate) fn about(self, name: impl std::fmt::Display) -> Self {
        match self {
            Self::Input(why) => Self::Input(format!("{name}: {why}")),
            Self::Unsupported(why) => Self::Unsupported(format!("{name}: {why}")),
            other => other,
        }
    }
}

/// An [`Error`] that can be kept, and sent between processes. One that is an [`Error::Io`] becomes bad input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ErrorRecord {
    Input(String),
    Environment(String),
    Unsupported(String),
    DeviceLost(String),
    Crashed(String),
    TimedOut(String),
    OutOfMemory(String),
    Interrupted,
}

macro_rules! convert {
    ($from:ident to $to:ident $(, $other:pat => $rest:expr)*) => {
        impl From<$from> for $to {
            fn from(error: $from) -> Self {
                match error {
                    $from::Input(text) => Self::Input(text),
                    $from::Environment(text) => Self::Environment(text),
                    $from::Unsupported(text) => Self::Unsupported(text),
                    $from::DeviceLost(text) => Self::DeviceLost(text),
                    $from::Crashed(text) => Self::Crashed(text),
                    $from::TimedOut(text) => Self::TimedOut(text),
                    $from::OutOfMemory(text) => Self::OutOfMemory(text),
                    $from::Interrupted => Self::Interrupted,
                    $($other => $rest,)*
                }
            }
        }
    };
}

convert!(ErrorRecord to Error);
convert!(
    Error to ErrorRecord,
    error @ Error::Io { .. } => Self::Input(error.to_string()),
    // A list of skipped arms has no room to quote the line.
    Error::Misfit { problem, .. } => Self::Unsupported(problem)
);

/// The result of a library call.
pub type Result<T, E = Error> = std::result::Result<T, E>;
