//! A child process that answers requests: a worker, or the Dawn runner.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::message::Message;
use crate::{Error, Progress, Result};

/// How often a wait looks for Ctrl-C.
const POLL: Duration = Duration::from_millis(100);
/// How many of its last lines of standard error a dead process is quoted with.
const LAST_LINES: usize = 4;

/// For a request that has no raw bytes.
pub const NO_DATA: Vec<Vec<u8>> = Vec::new();

/// Why a process gave no reply. The process cannot be used after any of these.
pub enum ProcessFailure {
    /// The process ended. The text has its exit status and the last lines of its standard error.
    Crashed(String),
    TimedOut,
    Cancelled,
}

/// A running child process. Each of its pipes has a thread, so that a child that stops reading or writing cannot block
/// its caller.
pub struct Process {
    child: Child,
    marker: String,
    requests: Sender<Box<dyn AsRef<[u8]> + Send>>,
    replies: Receiver<Message>,
    last_lines: Arc<Mutex<VecDeque<String>>>,
    stderr_closed: Receiver<()>,
    /// The child's `TMPDIR`. A child that is killed cannot remove its temporary files, so they go with this folder.
    _temporary: Option<tempfile::TempDir>,
}

impl Process {
    /// Starts a child whose messages begin with `marker`.
    pub fn start(mut command: Command, marker: &str) -> std::io::Result<Self> {
        // A child that needs no temporary files runs without the folder, and one that does says what is wrong.
        let temporary = tempfile::Builder::new().prefix("vkarms-").tempdir().ok();
        if let Some(folder) = &temporary {
            command.env("TMPDIR", folder.path());
        }
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let mut input = child.stdin.take().expect("stdin is piped");
        let output = child.stdout.take().expect("stdout is piped");
        let errors = child.stderr.take().expect("stderr is piped");

        let (requests, pending) = mpsc::channel::<Box<dyn AsRef<[u8]> + Send>>();
        std::thread::spawn(move || pending.iter().try_for_each(|bytes| input.write_all((*bytes).as_ref())));

        let (received, replies) = mpsc::channel();
        let expected = marker.to_owned();
        std::thread::spawn(move || {
            Message::all(BufReader::new(output), &expected)
                .try_for_each(|message| received.send(message).ok())
        });

        let last_lines = Arc::new(Mutex::new(VecDeque::new()));
        let kept = Arc::clone(&last_lines);
        let (open, stderr_closed) = mpsc::channel();
        std::thread::spawn(move || {
            for line in BufReader::new(errors).split(b'\n').map_while(Result::ok) {
                let mut kept = kept.lock().expect("no holder panics");
                kept.push_back(format!("{:.300}", String::from_utf8_lossy(&line).trim()));
                if kept.len() > LAST_LINES {
                    kept.pop_front();
                }
            }
            drop(open);
        });
        Ok(Self {
            child,
            marker: marker.into(),
            requests,
            replies,
            last_lines,
            stderr_closed,
            _temporary: temporary,
        })
    }

    /// Sends a request without waiting. If the child has died, the next [`Self::receive`] says so.
    pub fn send(&mut self, json: &str, data: Vec<impl AsRef<[u8]> + Send + 'static>) {
        self.last_lines.lock().expect("no holder panics").clear();
        let length = data.iter().map(|bytes| bytes.as_ref().len()).sum();
        _ = self.requests.send(Box::new(Message::head(&self.marker, json, length)));
        for bytes in data {
            _ = self.requests.send(Box::new(bytes));
        }
    }

    /// Waits for the child's next message.
    pub fn receive(&mut self, timeout: Duration, progress: &dyn Progress) -> Result<Message, ProcessFailure> {
        let start = Instant::now();
        loop {
            match self.replies.recv_timeout(POLL.min(timeout.saturating_sub(start.elapsed()))) {
                Ok(message) => return Ok(message),
                _ if progress.cancelled() => return Err(ProcessFailure::Cancelled),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) if start.elapsed() >= timeout => {
                    return Err(ProcessFailure::TimedOut);
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
        }

        // The child has closed its output, so it has ended. Its last lines of standard error may say why.
        _ = self.stderr_closed.recv_timeout(Duration::from_secs(1));
        let status = self.kill().map_or_else(|error| error.to_string(), |status| status.to_string());
        let lines = std::mem::take(&mut *self.last_lines.lock().expect("no holder panics"));
        let mut parts = vec![status];
        parts.extend(lines.into_iter().filter(|line| !line.is_empty()));
        Err(ProcessFailure::Crashed(parts.join("; ")))
    }

    /// The child's exit code, once [`Self::receive`] has found that it ended. A child that was killed has none.
    pub fn exit_code(&mut self) -> Option<i32> {
        self.child.try_wait().ok()??.code()
    }

    /// Kills the child and every program that it started, and returns the child's exit status.
    fn kill(&mut self) -> std::io::Result<ExitStatus> {
        kill_group(self.child.id());
        _ = self.child.kill();
        self.child.wait()
    }
}

impl Drop for Process {
    /// A child has nothing to save, and a driver's orderly exit only takes time.
    fn drop(&mut self) {
        _ = self.kill();
    }
}

/// Kills the process group that `leader` leads, if there is one: a worker with the programs that it started.
#[cfg_attr(not(unix), expect(unused_variables, reason = "only Unix has such groups"))]
pub fn kill_group(leader: u32) {
    #[cfg(unix)]
    if let Some(leader) = rustix::process::Pid::from_raw(leader as i32) {
        _ = rustix::process::kill_process_group(leader, rustix::process::Signal::KILL);
    }
}

impl Message {
    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.json)
            .map_err(|error| Error::Environment(format!("cannot read a child process's message: {error}")))
    }
}
