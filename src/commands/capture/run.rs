//! Starts the program under the layer, and answers the layer until the program ends.

use std::fs::{File, Permissions};
use std::io::{BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::options::Options;
use super::session::Session;
use crate::layer::install;
use crate::layer::protocol::{COUNTER_FILE, COUNTER_FILE_BYTES, MARKER, SOCKET};
use crate::message::Message;
use crate::results::{Capture, Envelope};
use crate::{Error, Progress, Result};

/// How often to check whether the program has ended.
const POLL: Duration = Duration::from_millis(10);
/// How long the program gets to end after Ctrl-C, which reaches it too. It then gets SIGTERM, and as long again.
const GRACE: Duration = Duration::from_secs(2);
/// How long the program's children may outlive it before the user is told why nothing is printed yet.
const LINGER: Duration = Duration::from_secs(1);
/// How long to wait for the rest of a request. A process that is stopped in mid-request holds up all the others.
const READ_TIMEOUT: Duration = Duration::from_secs(30);

/// Runs the program to its end, and builds the record of what it did.
pub fn run(options: &Options, progress: &dyn Progress) -> Result<Capture> {
    let (program, arguments) = options
        .command
        .split_first()
        .ok_or_else(|| Error::Input("no program was named; give one after `--`".into()))?;
    let words = options.command.iter().map(|word| word.to_string_lossy().into_owned());
    let mut record = Capture { envelope: Envelope::new([]), program: words.collect(), ..Capture::default() };

    let temporary = tempfile::Builder::new()
        .prefix("vkarms-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir()
        .map_err(Error::io(&std::env::temp_dir()))?;
    let folder = crate::paths::absolute(temporary.path());
    let mut session = Session::new(options, &folder)?;

    let socket = folder.join(SOCKET);
    let counter_path = folder.join(COUNTER_FILE);
    let listener = UnixListener::bind(&socket).map_err(|error| {
        Error::Environment(format!("{}: {error}; set TMPDIR to another, short path", socket.display()))
    })?;
    let counter_file = File::create(&counter_path).map_err(Error::io(&counter_path))?;
    counter_file
        .set_len(COUNTER_FILE_BYTES as u64)
        .map_err(Error::io(&counter_path))?;

    let mut command = Command::new(program);
    install::enable(command.args(arguments), &folder)?;
    let mut child = command.spawn().map_err(|error| {
        Error::Input(format!(
            "{}: cannot run it ({error}); give a program, by its path if it is not on PATH",
            program.display()
        ))
    })?;

    let is_over = AtomicBool::new(false);
    let status = std::thread::scope(|scope| {
        scope.spawn(|| serve(listener, &mut session, &is_over));
        let status = wait(&mut child, &counter_file, progress);
        is_over.store(true, Ordering::Relaxed);
        // This connection wakes the server, which then sees that it is over.
        _ = UnixStream::connect(&socket);
        status
    });

    record.exit_code = status.and_then(|status| status.code());
    record.signal = status.and_then(|status| status.signal());
    record.stopped = match status.filter(|_| !progress.cancelled()) {
        None => Some(Error::Interrupted.to_string()),
        Some(status) if status.success() => None,
        Some(status) => Some(format!("{} failed ({status})", record.program_name())),
    };
    session.finish(&mut record, &read_counters(&counter_path)?);
    Ok(record)
}

/// Answers the layer's requests one at a time, until `is_over` is set.
fn serve(listener: UnixListener, session: &mut Session, is_over: &AtomicBool) {
    for mut stream in listener.incoming().take_while(|_| !is_over.load(Ordering::Relaxed)).flatten() {
        _ = stream.set_read_timeout(Some(READ_TIMEOUT));
        let Some(message) = Message::all(BufReader::new(&stream), MARKER).next() else { continue };
        if let Ok(request) = message.parse() {
            let reply = session.answer(request, message.bytes).to_string();
            _ = stream.write_all(Message::head(MARKER, &reply, 0).as_bytes());
            session.catch_up();
        }
    }
}

/// Waits for the program and for every other process that uses the layer, each of which locks `counter_file`.
///
/// Returns the program's exit status, or `None` if it was interrupted and did not end.
fn wait(child: &mut Child, counter_file: &File, progress: &dyn Progress) -> Option<ExitStatus> {
    let mut ended_at = None;
    let mut interrupted_at = None;
    let mut has_told_user = false;
    let mut has_sent_sigterm = false;
    loop {
        let status = child.try_wait().ok()?;
        if progress.cancelled() {
            let waited = interrupted_at.get_or_insert_with(Instant::now).elapsed();
            if status.is_some() || waited > 2 * GRACE {
                return status;
            }
            if waited > GRACE && !has_sent_sigterm {
                has_sent_sigterm = true;
                _ = kill_process(Pid::from_child(child), Signal::TERM);
            }
        } else if status.is_some() {
            if counter_file.try_lock().is_ok() {
                return status;
            }
            let waited = ended_at.get_or_insert_with(Instant::now).elapsed();
            if waited > LINGER && !has_told_user {
                has_told_user = true;
                progress.notice(
                    "The program has ended, but a process that it started still uses Vulkan. Ctrl-C stops waiting.",
                );
            }
        }
        std::thread::sleep(POLL);
    }
}

fn read_counters(path: &Path) -> Result<Vec<u64>> {
    let bytes = std::fs::read(path).map_err(Error::io(path))?;
    Ok(bytemuck::pod_collect_to_vec(&bytes))
}
