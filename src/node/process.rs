//! The runner's process and its pipes. `tools/webgpu/runner/main.js` describes the messages.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;

use super::install;
use crate::{Error, Progress, Result};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

/// How many of its last lines of standard error a dead runner is quoted with.
const LAST_WORDS: usize = 8;

/// One message from the runner.
pub struct Message {
    pub fields: Value,
    pub bytes: Vec<u8>,
    /// What Dawn logged since the message before.
    pub log: String,
}

/// Threads tend the pipes, so that a runner that stops reading or writing cannot block its caller.
pub struct Process {
    child: Child,
    requests: Sender<Arc<[u8]>>,
    replies: Receiver<Message>,
    stderr: Arc<Mutex<Vec<String>>>,
    stderr_closed: Receiver<()>,
    timeout: Duration,
    /// Why it can take no more requests.
    ended: Option<String>,
    /// The unpacked scripts, until node has loaded them.
    scripts: Option<tempfile::TempDir>,
}

impl Process {
    pub fn start(progress: &dyn Progress) -> Result<Self> {
        let (timeout, node) = (timeout()?, install::node()?);
        let package = install::package(progress)?;
        let scripts = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
        install::unpack(scripts.path(), |name| name.starts_with("runner/") || name == "package.json")?;
        // Dawn logs users' WGSL, which cannot hold a random name.
        let marker = format!("reply{}", scripts.path().file_name().unwrap_or_default().display());

        let mut command = Command::new(&node);
        command.arg(scripts.path().join(Path::new("runner").join("main.js"))).arg(package).arg(&marker);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(Error::io(&node))?;
        let (Some(mut input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are piped");
        };

        let (requests, pending) = mpsc::channel::<Arc<[u8]>>();
        std::thread::spawn(move || pending.iter().try_for_each(|bytes| input.write_all(&bytes)));
        let (received, replies) = mpsc::channel();
        std::thread::spawn(move || {
            let mut output = BufReader::new(output);
            std::iter::from_fn(|| receive(&mut output, &marker))
                .try_for_each(|message| received.send(message).ok())
        });
        let stderr = Arc::new(Mutex::new(Vec::new()));
        let (lines, (open, stderr_closed)) = (Arc::clone(&stderr), mpsc::channel());
        std::thread::spawn(move || {
            // Dawn warns of its own limits on every start.
            for line in BufReader::new(errors)
                .lines()
                .map_while(Result::ok)
                .filter(|line| !line.starts_with("Warning: max"))
            {
                lines.lock().expect("no holder panics").push(line);
            }
            drop(open);
        });
        Ok(Self {
            child,
            requests,
            replies,
            stderr,
            stderr_closed,
            timeout,
            ended: None,
            scripts: Some(scripts),
        })
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_some()
    }

    /// Sends a request and waits for its reply. `doing` says what for, should the runner die or hang.
    pub fn exchange(&mut self, mut request: Value, data: &[Arc<[u8]>], doing: &str) -> Result<Message> {
        if let Some(why) = &self.ended {
            return Err(Error::Environment(why.clone()));
        }
        request["bytes"] = data.iter().map(|bytes| bytes.len()).sum::<usize>().into();
        for bytes in [format!("{request}\n").into_bytes().into()].iter().chain(data) {
            // A closed pipe shows below, as a missing reply.
            let _ = self.requests.send(Arc::clone(bytes));
        }
        let reply = self.replies.recv_timeout(self.timeout);
        self.scripts = None;
        reply.map_err(|failure| Error::Environment(self.end(failure, doing)))
    }

    fn end(&mut self, failure: RecvTimeoutError, doing: &str) -> String {
        let why = if failure == RecvTimeoutError::Timeout {
            let _ = self.child.kill();
            format!(
                "the Dawn runner gave no answer for {} s while {doing}, and was stopped; \
                 if it needs longer, set VKARMS_DAWN_TIMEOUT to more seconds",
                self.timeout.as_secs_f64()
            )
        } else {
            let _ = self.stderr_closed.recv_timeout(Duration::from_secs(1));
            let _ = self.child.kill();
            let status =
                self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
            let lines = self.stderr.lock().expect("no holder panics");
            let last = lines[lines.len().saturating_sub(LAST_WORDS)..].join("\n");
            format!("the Dawn runner died ({status}) while {doing}\n{last}").trim_end().into()
        };
        self.ended.insert(why).clone()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn timeout() -> Result<Duration> {
    let Some(text) = std::env::var("VKARMS_DAWN_TIMEOUT").ok().filter(|text| !text.is_empty()) else {
        return Ok(DEFAULT_TIMEOUT);
    };
    let seconds = text.trim().parse().ok().filter(|seconds| *seconds > 0.0);
    seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).ok_or_else(|| {
        Error::Input(format!("VKARMS_DAWN_TIMEOUT is `{text}`; set it to a number of seconds, such as 300"))
    })
}

/// The next message, or `None` if the output ends before a whole one.
fn receive(output: &mut impl BufRead, marker: &str) -> Option<Message> {
    let mut log = Vec::new();
    loop {
        let start = log.len();
        output.read_until(b'\n', &mut log).ok().filter(|length| *length > 0)?;
        if let Some(json) = log[start..].strip_prefix(marker.as_bytes()) {
            let fields: Value = serde_json::from_slice(json).ok()?;
            let (length, mut bytes) = (fields["bytes"].as_u64()?, Vec::new());
            output.take(length).read_to_end(&mut bytes).ok().filter(|read| *read as u64 == length)?;
            return Some(Message { fields, bytes, log: String::from_utf8_lossy(&log[..start]).into_owned() });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_told_from_the_log_and_a_cut_one_is_dropped() {
        let mut output = &b"info\n@{\"bytes\":3}\n@\n\xff\n@{\"bytes\":2}\n1"[..];
        let first = receive(&mut output, "@").unwrap();
        assert_eq!((&*first.log, &*first.bytes), ("info\n", &b"@\n\xff"[..]));
        assert!(receive(&mut output, "@").is_none());
    }
}
