//! One worker, seen from outside.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::protocol::{MARKER, WorkerReply, WorkerRequest};
use crate::plan::Contents;
use crate::process::{Process, ProcessFailure};
use crate::{Error, Progress, Result};

/// A slow compile is no hang: some real kernels take most of a minute.
const DEFAULT_TIMEOUT_S: f64 = 120.0;
/// Opening a device is no shader's doing, so a short `--timeout` does not apply to it.
const OPENING_TIMEOUT: Duration = Duration::from_secs(60);

/// How workers are started.
#[derive(Clone, Debug)]
pub struct Launcher {
    /// With none, the work is done in this process.
    pub program: Option<PathBuf>,
    /// How long one compile or one run may take.
    pub timeout: Duration,
    /// Variables to set, or with no value to remove.
    pub environment: Vec<(&'static str, Option<OsString>)>,
    /// A program that starts it, with the arguments that come before its path.
    pub wrapper: Vec<OsString>,
}

impl Launcher {
    /// `seconds` is the value of `--timeout`.
    pub fn new(program: Option<PathBuf>, seconds: Option<f64>) -> Result<Self> {
        let seconds = seconds.unwrap_or(DEFAULT_TIMEOUT_S);
        match Duration::try_from_secs_f64(seconds) {
            Ok(timeout) if !timeout.is_zero() => {
                Ok(Self { program, timeout, environment: Vec::new(), wrapper: Vec::new() })
            }
            _ => Err(Error::Input(format!("--timeout is {seconds}; give a positive number of seconds"))),
        }
    }

    pub fn set(&mut self, variable: &'static str, value: impl AsRef<OsStr>) {
        self.environment.push((variable, Some(value.as_ref().into())));
    }

    fn start(&self) -> Result<Process> {
        let program = self.program.clone().unwrap_or_default();
        let mut command = Command::new(self.wrapper.first().map_or(program.as_os_str(), |wrapper| wrapper));
        if let [_, arguments @ ..] = &self.wrapper[..] {
            // A wrapper need not search the PATH.
            command.args(arguments).arg(which::which(&program).unwrap_or(program.clone()));
        }
        command.args(["worker", env!("CARGO_PKG_VERSION")]);
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        // In a group of its own it is spared the terminal's Ctrl-C, and can be killed with all that it started.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        Process::start(command, MARKER).map_err(|error| {
            Error::Environment(format!("cannot start the worker {}: {error}", program.display()))
        })
    }
}

/// A worker is started when it is first asked for something, and again after it has died.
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

    /// The answer, and the raw bytes that came with it. `subject` is what to blame if there is none.
    pub fn ask<T: DeserializeOwned>(
        &mut self,
        request: &WorkerRequest,
        data: Vec<Contents>,
        subject: &str,
    ) -> Result<(T, Vec<u8>)> {
        let json = serde_json::to_string(request)
            .map_err(|_| Error::Input(format!("{subject}: its path is not valid Unicode; rename it")))?;
        let mut process = self.process.take().map_or_else(|| self.launcher.start(), Ok)?;
        let mut limit = self.launcher.timeout;
        if let WorkerRequest::Open(..) = request {
            limit = limit.max(OPENING_TIMEOUT);
        }
        process.send(&json, data);
        loop {
            let message = process
                .receive(limit, self.progress)
                .map_err(|death| blame(death, request, subject, limit))?;
            let answer = match message.parse()? {
                WorkerReply::Done(answer) => Ok((answer, message.bytes)),
                WorkerReply::Failed(fault) => Err(fault.into()),
                WorkerReply::Broken(fault) => return Err(fault.into()),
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

fn blame(death: ProcessFailure, request: &WorkerRequest, subject: &str, limit: Duration) -> Error {
    let (culprit, advice) = match request {
        WorkerRequest::Build(_) => ("the shader compiler", ""),
        WorkerRequest::Inspect(..) | WorkerRequest::Load(..) => {
            ("the driver", "; see whether spirv-val accepts it")
        }
        _ => ("the driver", ""),
    };
    match (death, request) {
        (ProcessFailure::Cancelled, _) => Error::Interrupted,
        (ProcessFailure::Crashed(how), _) => {
            Error::Crashed(format!("{subject}: {culprit} crashed ({how}){advice}"))
        }
        (ProcessFailure::TimedOut, WorkerRequest::Execute(..) | WorkerRequest::Time(_)) => {
            Error::endless(subject, limit)
        }
        (ProcessFailure::TimedOut, _) => Error::TimedOut(format!(
            "{subject}: {culprit} timed out after {} s; raise --timeout",
            limit.as_secs_f64()
        )),
    }
}
