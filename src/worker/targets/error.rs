//! Why a target did not open, and how the user can get a driver for it.

use std::fmt;
use std::path::PathBuf;

use super::table::{self, Driver};
use crate::{Error, drivers};

/// Why a target did not open.
#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    /// The name is not in the table of targets.
    #[error("unknown target `{name}`{}; the targets are {}, all and live", guess(name), listed_names())]
    Unknown { name: String },
    /// A file that the user named is not there. `what` is `driver manifest` or `shim`.
    #[error("{}: no such {what}; correct its path, or leave it out and run `{}`", path.display(), drivers::COMMAND)]
    MissingFile { path: PathBuf, what: &'static str },
    /// No driver for the target was found.
    #[error("no driver here compiles for this GPU without the card; {advice}")]
    NoDriver { advice: DriverAdvice },
    /// Every driver that was found failed. This has the first one, and its error.
    #[error("{} cannot compile for {name} without the card ({cause}); {advice}", manifest.display())]
    DriverFailed { manifest: PathBuf, name: String, cause: Box<Error>, advice: DriverAdvice },
    /// The worker for the live device failed, or the run was interrupted before the target was opened.
    #[error(transparent)]
    Worker(#[from] Error),
}

impl From<TargetError> for Error {
    fn from(error: TargetError) -> Self {
        Self::Environment(error.to_string())
    }
}

/// What the user can do to get a driver that compiles for a target.
#[derive(Clone, Copy, Debug)]
pub enum DriverAdvice {
    /// Install this driver.
    Install(&'static Driver),
    /// Install this driver, and use it in place of the one that `--icd` names.
    ReplaceOwn(&'static Driver),
    /// The place names the drivers, which must include this one.
    CheckPlace(&'static Driver),
    /// The place has a command, which may lead to a machine that lacks this one's drivers.
    LeaveOutCommand,
    /// The target is not in the table, so only the user's own driver and shim can serve it.
    CheckOwnShim,
}

impl fmt::Display for DriverAdvice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let command = drivers::COMMAND;
        match *self {
            Self::Install(driver) if driver.unpackaged => {
                write!(formatter, "run `{command}`, build Mesa's {} and name it with --shim", driver.shim)
            }
            Self::Install(_) => write!(formatter, "run `{command}`"),
            Self::ReplaceOwn(driver) => write!(formatter, "leave out --icd and {}", Self::Install(driver)),
            Self::CheckPlace(driver) => write!(
                formatter,
                "see that --on names this GPU's driver, and install {} beside it or name that with --shim",
                driver.shim
            ),
            Self::LeaveOutCommand => {
                write!(
                    formatter,
                    "an offline target uses this machine's drivers, so try it without the place's command"
                )
            }
            Self::CheckOwnShim => {
                write!(
                    formatter,
                    "see that the shim is that driver's, and set the variable that chooses its chip"
                )
            }
        }
    }
}

/// Suggests the known name that is most like an unknown one, if any is close.
fn guess(name: &str) -> String {
    match table::nearest(name) {
        Some(known) => format!(" (is it `{known}`?)"),
        None => String::new(),
    }
}

fn listed_names() -> String {
    let names: Vec<&str> = table::listed().map(|entry| entry.gpu.name.as_str()).collect();
    names.join(", ")
}
