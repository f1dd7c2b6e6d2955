//! Starts a worker: as a child of this process, or behind a place's command.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::WorkerPlace;
use super::environment::{WorkerEnvironment, with_home};
use super::protocol::{MARKER, VERSION, WorkerReply, WorkerRequest};
use crate::files::quote;
use crate::process::{NO_DATA, Process, ProcessFailure};
use crate::{Error, Progress, Result};

/// The default of `--timeout`. A slow compile is no hang: some real kernels take most of a minute.
const DEFAULT_TIMEOUT_S: f64 = 120.0;
/// Connecting and opening a device are no shader's doing, so a short `--timeout` does not apply to them.
pub const OPENING_TIMEOUT: Duration = Duration::from_secs(60);
/// The program's name on another machine's PATH.
const PROGRAM_NAME: &str = "vkarms";
/// The exit code of `ssh` when it could not connect, or lost the connection.
const SSH_FAILED: i32 = 255;

/// How workers are started.
#[derive(Clone, Debug)]
pub struct Launcher {
    /// The `vkarms` program. With `None`, the work is done in this process.
    pub program: Option<PathBuf>,
    /// How long one compile or one run may take.
    pub timeout: Duration,
    /// The workers' environment, which has the place's variables and vkarms's own.
    pub(super) environment: WorkerEnvironment,
    pub(super) place: WorkerPlace,
}

impl Launcher {
    /// A launcher with no changes to the environment. `seconds` is the value of `--timeout`.
    pub fn new(program: Option<PathBuf>, seconds: Option<f64>) -> Result<Self> {
        let seconds = seconds.unwrap_or(DEFAULT_TIMEOUT_S);
        match Duration::try_from_secs_f64(seconds) {
            Ok(timeout) if !timeout.is_zero() => Ok(Self {
                program,
                timeout,
                environment: WorkerEnvironment::default(),
                place: WorkerPlace::default(),
            }),
            _ => Err(Error::Input(format!("--timeout is {seconds}; give a positive number of seconds"))),
        }
    }

    /// The place's command as a user would type it, if there is one.
    pub(super) fn command_text(&self) -> Option<String> {
        let words: Vec<String> = self.place.command.iter().map(|word| quote(word)).collect();
        (!words.is_empty()).then(|| words.join(" "))
    }

    pub(super) fn start(&self, progress: &dyn Progress) -> Result<Process> {
        let program = self.program.clone().unwrap_or_default();
        if self.place.command.is_empty() {
            self.start_child(&program)
        } else {
            self.start_behind_command(&program, progress)
        }
    }

    fn start_child(&self, program: &Path) -> Result<Process> {
        let mut command = self.environment.command(program)?;
        command.args(["worker", env!("CARGO_PKG_VERSION")]);
        // In a process group of its own, the worker is spared the terminal's Ctrl-C, and can be killed with
        // all that it started.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        Process::start(command, MARKER).map_err(|error| {
            Error::Environment(format!(
                "cannot start the worker {}: {error}; see that the vkarms program is there, or on the PATH",
                program.display()
            ))
        })
    }

    /// Starts a worker behind the place's command, and has it take on the environment.
    ///
    /// A command such as `taskset` stays on this machine, where the program has the path that it has here. A command such
    /// as `ssh` may lead to a machine that has the program only on its PATH. So the two are tried in that order.
    fn start_behind_command(&self, program: &Path, progress: &dyn Progress) -> Result<Process> {
        let last_word = self.place.command.last().map(Path::new);
        let names_program = last_word.is_some_and(|path| {
            path.components().count() > 1 && path.file_stem() == Some(PROGRAM_NAME.as_ref())
        });
        let programs =
            if names_program { vec![None] } else { vec![Some(program), Some(Path::new(PROGRAM_NAME))] };

        let command_text = self.command_text().unwrap_or_default();
        let request = serde_json::to_string(&WorkerRequest::Enter(self.environment.clone()))
            .map_err(|_| Error::Input("the shim's path is not valid Unicode; rename it".into()))?;
        let mut causes = Vec::new();
        for program in programs {
            let mut process = Process::start(self.command_for(program), MARKER).map_err(|error| {
                Error::Environment(format!(
                    "cannot start `{command_text}`: {error}; correct the command in --on"
                ))
            })?;
            process.send(&request, NO_DATA);
            match process.receive(OPENING_TIMEOUT, progress) {
                Ok(message) => {
                    return match message.parse::<WorkerReply<()>>()? {
                        WorkerReply::Failed(error) => Err(error.into()),
                        _ => Ok(process),
                    };
                }
                Err(ProcessFailure::Cancelled) => return Err(Error::Interrupted),
                Err(ProcessFailure::TimedOut) => {
                    return Err(Error::Environment(format!(
                        "no worker answered behind `{command_text}` in {} s; see that it connects, and passes its input on",
                        OPENING_TIMEOUT.as_secs()
                    )));
                }
                Err(ProcessFailure::Crashed(how)) if process.exit_code() == Some(SSH_FAILED) => {
                    return Err(Error::Environment(format!("`{command_text}` could not connect ({how})")));
                }
                Err(ProcessFailure::Crashed(how)) => causes.push(how),
            }
        }
        causes.dedup();
        Err(Error::Environment(format!(
            "no worker started behind `{command_text}` ({}); put vkarms {VERSION} on the PATH there, or end the command \
             with its path",
            causes.join("; then ")
        )))
    }

    /// The place's command, followed by `program` and the worker's arguments. It stays in the terminal's process group,
    /// so that it can ask for a password.
    fn command_for(&self, program: Option<&Path>) -> Command {
        let mut command = Command::new(with_home(&self.place.command[0]));
        command.args(&self.place.command[1..]).args(program).args(["worker", VERSION]);
        // The command gets the variables too, as it would in a shell.
        for (name, value) in &self.place.variables {
            command.env(name, with_home(value));
        }
        command
    }
}
