//! One worker process, seen from outside.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::protocol::{MARK, Reply};
use crate::Progress;

/// How often a wait looks for Ctrl-C.
const POLL: Duration = Duration::from_millis(100);
/// How many of a dead worker's last lines are shown.
const LAST_LINES: usize = 4;

pub struct Process {
    child: Child,
    /// Ends with what the worker printed since its last reply.
    replies: Receiver<Result<Reply, String>>,
}

/// Why a worker gave no reply. It is of no more use.
pub enum Death {
    /// How it ended, and its last words.
    Crashed(String),
    TimedOut,
    Cancelled,
}

impl Process {
    pub fn start(mut command: Command) -> std::io::Result<Self> {
        let (reader, writer) = std::io::pipe()?;
        let child = command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer).spawn()?;
        let (sender, replies) = mpsc::channel();
        std::thread::spawn(move || {
            let mut noise = Vec::new();
            for line in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line);
                match line.split_once(MARK).map(|(_, json)| serde_json::from_str(json)) {
                    Some(Ok(reply)) => {
                        noise.clear();
                        _ = sender.send(Ok(reply));
                    }
                    _ if line.trim().is_empty() => {}
                    _ => {
                        noise.push(format!("{:.300}", line.trim()));
                        noise.drain(..noise.len().saturating_sub(LAST_LINES));
                    }
                }
            }
            _ = sender.send(Err(noise.join("; ")));
        });
        Ok(Self { child, replies })
    }

    /// A worker that has died shows it at the next [`Self::receive`].
    pub fn send(&mut self, json: &str) {
        if let Some(input) = &mut self.child.stdin {
            _ = input.write_all(format!("{json}\n").as_bytes());
        }
    }

    pub fn receive(&mut self, timeout: Duration, progress: &dyn Progress) -> Result<Reply, Death> {
        let start = Instant::now();
        let last_words = loop {
            match self.replies.recv_timeout(POLL.min(timeout.saturating_sub(start.elapsed()))) {
                Ok(Ok(reply)) => return Ok(reply),
                _ if progress.cancelled() => return Err(Death::Cancelled),
                Ok(Err(last_words)) => break last_words,
                Err(RecvTimeoutError::Disconnected) => break String::new(),
                Err(RecvTimeoutError::Timeout) if start.elapsed() >= timeout => return Err(Death::TimedOut),
                Err(RecvTimeoutError::Timeout) => {}
            }
        };
        let status = self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        Err(Death::Crashed(if last_words.is_empty() { status } else { format!("{status}; {last_words}") }))
    }
}

impl Drop for Process {
    /// A worker has nothing to save, and a driver's orderly exit only takes time.
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
