//! The command's side of one worker: starting it, sending it requests, and explaining its death.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::protocol::{MARKER, WorkerReply, WorkerRequest};
use crate::plan::Contents;
use crate::process::{Process, ProcessFailure};
use crate::{Error, Progress, Result};

/// The default of `--timeout`. A slow compile is no hang: some real kernels take most of a minute.
const DEFAULT_TIMEOUT_S: f64 = 120.0;
/// Opening a device is no shader's doing, so a short `--timeout` does not apply to it.
const OPENING_TIMEOUT: Duration = Duration::from_secs(60);

/// How workers are started.
#[derive(Clone, Debug)]
pub struct Launcher {
    /// The `vkarms` program. With `None`, the work is done in this process.
    pub program: Option<PathBuf>,
    /// How long one compile or one run may take.
    pub timeout: Duration,
    /// The environment variables to set or, where the value is `None`, to remove.
    pub environment: Vec<(&'static str, Option<OsString>)>,
    /// A program through which the worker is started, with the arguments that come before the worker's path.
    /// It is empty if there is none.
    pub wrapper: Vec<OsString>,
}

impl Launcher {
    /// A launcher with no changes to the environment. `seconds` is the value of `--timeout`.
    pub fn new(program: Option<PathBuf>, seconds: Option<f64>) -> Result<Self> {
        let seconds = seconds.unwrap_or(DEFAULT_TIMEOUT_S);
        match Duration::try_from_secs_f64(seconds) {
            Ok(timeout) if !timeout.is_zero() => {
                Ok(Self { program, timeout, environment: Vec::new(), wrapper: Vec::new() })
            }
            _ => Err(Error::Input(format!("--timeout is {seconds}; give a positive number of seconds"))),
        }
    }

    /// Sets an environment variable for the workers.
    pub fn set(&mut self, variable: &'static str, value: impl AsRef<OsStr>) {
        self.environment.push((variable, Some(value.as_ref().into())));
    }

    /// Removes an environment variable for the workers.
    pub fn unset(&mut self, variable: &'static str) {
        self.environment.push((variable, None));
    }

    fn start(&self) -> Result<Process> {
        let program = self.program.clone().unwrap_or_default();
        let mut command = match &self.wrapper[..] {
            [] => Command::new(&program),
            [wrapper, arguments @ ..] => {
                let mut command = Command::new(wrapper);
                // A wrapper need not search the PATH.
                command.args(arguments).arg(which::which(&program).unwrap_or(program.clone()));
                command
            }
        };
        command.args(["worker", env!("CARGO_PKG_VERSION")]);
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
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
}

/// One worker. Its process is started on the first request, and again on the next request after it has died.
pub struct Worker<'a> {
    pub launcher: Launcher,
    progress: &'a dyn Progress,
    process: Option<Process>,
}

impl<'a> Worker<'a> {
    pub fn new(launcher: &Launcher, progress: &'a dyn Progress) -> Self {
        Self { launcher: launcher.clone(), progress, process: None }
    }

    pub fn is_running(&self) -> bool {
        self.process.is_some()
    }

    /// Sends a request with the raw bytes of `data`, and waits for the answer. Returns that, and the raw
    /// bytes that came with it. `subject` names what to blame if the worker dies or times out.
    pub fn ask<T: DeserializeOwned>(
        &mut self,
        request: &WorkerRequest,
        data: Vec<Contents>,
        subject: &str,
    ) -> Result<(T, Vec<u8>)> {
        let json = serde_json::to_string(request)
            .map_err(|_| Error::Input(format!("{subject}: its path is not valid Unicode; rename it")))?;
        // The process is put back only if it can take another request. Otherwise it is dropped, which ends it.
        let mut process = match self.process.take() {
            Some(process) => process,
            None => self.launcher.start()?,
        };
        let mut limit = self.launcher.timeout;
        if let WorkerRequest::Open { .. } = request {
            limit = limit.max(OPENING_TIMEOUT);
        }

        process.send(&json, data);
        loop {
            let message = process
                .receive(limit, self.progress)
                .map_err(|failure| explain_failure(failure, request, subject, limit))?;
            let answer = match message.parse()? {
                WorkerReply::Done(answer) => Ok((answer, message.bytes)),
                WorkerReply::Failed(error) => Err(error.into()),
                WorkerReply::Broken(error) => return Err(error.into()),
                WorkerReply::Step if self.progress.cancelled() => return Err(Error::Interrupted),
                WorkerReply::Step => continue,
                WorkerReply::Notice(notice) => {
                    self.progress.notice(&notice);
                    limit = Duration::MAX;
                    continue;
                }
            };
            self.process = Some(process);
            return answer;
        }
    }
}

/// The error for a worker that gave no answer to a request.
fn explain_failure(
    failure: ProcessFailure,
    request: &WorkerRequest,
    subject: &str,
    limit: Duration,
) -> Error {
    let (culprit, advice) = match request {
        WorkerRequest::Build(_) => ("the shader compiler", ""),
        WorkerRequest::Inspect { .. } | WorkerRequest::Load { .. } => {
            ("the driver", "; see whether spirv-val accepts it")
        }
        _ => ("the driver", ""),
    };
    let was_running_kernels = matches!(
        request,
        WorkerRequest::Execute(..) | WorkerRequest::Time(_) | WorkerRequest::ReadCounters(_)
    );
    match failure {
        ProcessFailure::Cancelled => Error::Interrupted,
        ProcessFailure::Crashed(how) => {
            Error::Crashed(format!("{subject}: {culprit} crashed ({how}){advice}"))
        }
        ProcessFailure::TimedOut if was_running_kernels => Error::endless(subject, limit),
        ProcessFailure::TimedOut => Error::TimedOut(format!(
            "{subject}: {culprit} timed out after {} s; raise --timeout",
            limit.as_secs_f64()
        )),
    }
}
