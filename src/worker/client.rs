//! The command's side of one worker: sending it requests, and explaining its death.

use std::time::Duration;

use serde::de::DeserializeOwned;

use super::launcher::{Launcher, OPENING_TIMEOUT};
use super::protocol::{WorkerReply, WorkerRequest};
use crate::plan::Contents;
use crate::process::{Process, ProcessFailure};
use crate::{Error, Progress, Result};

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
            None => self.launcher.start(self.progress)?,
        };
        let mut limit = self.launcher.timeout;
        if let WorkerRequest::Open { .. } = request {
            limit = limit.max(OPENING_TIMEOUT);
        }

        process.send(&json, data);
        loop {
            let message = process
                .receive(limit, self.progress)
                .map_err(|failure| explain_failure(failure, request, subject, limit, &self.launcher))?;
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
    launcher: &Launcher,
) -> Error {
    let (culprit, advice) = match request {
        WorkerRequest::Build(_) => ("the shader compiler", ""),
        WorkerRequest::Inspect { .. } | WorkerRequest::Replay(..) | WorkerRequest::Load { .. } => {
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
        // A command such as `ssh` ends alike for both causes. Its last words, which `how` has, tell them apart.
        ProcessFailure::Crashed(how) => Error::Crashed(match launcher.command_text() {
            Some(command) => {
                format!("{subject}: {culprit} crashed, or `{command}` lost its connection ({how})")
            }
            None => format!("{subject}: {culprit} crashed ({how}){advice}"),
        }),
        ProcessFailure::TimedOut if was_running_kernels => Error::endless(subject, limit),
        ProcessFailure::TimedOut => Error::TimedOut(format!(
            "{subject}: {culprit} timed out after {} s; raise --timeout",
            limit.as_secs_f64()
        )),
    }
}
