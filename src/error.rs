//! The one error type of the library.

use std::path::{Path, PathBuf};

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
}

/// The result of a library call.
pub type Result<T, E = Error> = std::result::Result<T, E>;
