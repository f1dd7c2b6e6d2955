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
    /// One combination of a bench file's parameters does not suit a line of the file, as when a size is not whole.
    /// A sweep skips that combination. Other callers turn this into [`Error::Input`], so no public call returns it.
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

    /// The error for a run of `kernels` that took longer than `limit`.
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

/// A form of [`Error`] that can be cloned, and sent between processes. An [`Error::Io`] becomes bad input.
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

impl From<ErrorRecord> for Error {
    fn from(record: ErrorRecord) -> Self {
        match record {
            ErrorRecord::Input(text) => Self::Input(text),
            ErrorRecord::Environment(text) => Self::Environment(text),
            ErrorRecord::Unsupported(text) => Self::Unsupported(text),
            ErrorRecord::DeviceLost(text) => Self::DeviceLost(text),
            ErrorRecord::Crashed(text) => Self::Crashed(text),
            ErrorRecord::TimedOut(text) => Self::TimedOut(text),
            ErrorRecord::OutOfMemory(text) => Self::OutOfMemory(text),
            ErrorRecord::Interrupted => Self::Interrupted,
        }
    }
}

impl From<Error> for ErrorRecord {
    fn from(error: Error) -> Self {
        match error {
            Error::Input(text) => Self::Input(text),
            Error::Environment(text) => Self::Environment(text),
            Error::Unsupported(text) => Self::Unsupported(text),
            Error::DeviceLost(text) => Self::DeviceLost(text),
            Error::Crashed(text) => Self::Crashed(text),
            Error::TimedOut(text) => Self::TimedOut(text),
            Error::OutOfMemory(text) => Self::OutOfMemory(text),
            Error::Interrupted => Self::Interrupted,
            Error::Io { .. } => Self::Input(error.to_string()),
            // A list of skipped arms has no room to quote the line.
            Error::Misfit { problem, .. } => Self::Unsupported(problem),
        }
    }
}

/// The result of a library call.
pub type Result<T, E = Error> = std::result::Result<T, E>;
