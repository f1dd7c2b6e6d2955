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
use crate::layer::protocol::{MARKER, SOCKET, TALLIES, TALLY_BYTES};
use crate::message::Message;
use crate::results::{Capture, Envelope};
use crate::{Error, Progress, Result};

const POLL: Duration = Duration::from_millis(10);
/// Ctrl-C reaches the program too. If it is still there after this long it gets SIGTERM, and as long again.
const GRACE: Duration = Duration::from_secs(2);
/// How long its children may outlive it before the user is told why nothing is printed.
const LINGER: Duration = Duration::from_secs(1);
/// A process that is stopped in the middle of a request keeps the others waiting for no longer than this.
const PATIENCE: Duration = Duration::from_secs(30);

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
    let tallies = folder.join(TALLIES);
    let listener = UnixListener::bind(&socket).map_err(|error| {
        Error::Environment(format!("{}: {error}; set TMPDIR to another, short path", socket.display()))
    })?;
    let lock = File::create(&tallies).and_then(|file| file.set_len(TALLY_BYTES as u64).map(|()| file));
    let lock = lock.map_err(Error::io(&tallies))?;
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
        let status = wait(&mut child, &lock, progress);
        is_over.store(true, Ordering::Relaxed);
        _ = UnixStream::connect(&socket);
        status
    });
    (record.exit_code, record.signal) =
        status.map(|status| (status.code(), status.signal())).unwrap_or_default();
    record.stopped = match status.filter(|_| !progress.cancelled()) {
        None => Some(Error::Interrupted.to_string()),
        Some(status) => (!status.success()).then(|| format!("{} failed ({status})", record.program_name())),
    };
    session.finish(&mut record, &read_tallies(&tallies)?);
    Ok(record)
}

fn serve(listener: UnixListener, session: &mut Session, is_over: &AtomicBool) {
    for mut stream in listener.incoming().take_while(|_| !is_over.load(Ordering::Relaxed)).flatten() {
        _ = stream.set_read_timeout(Some(PATIENCE));
        let Some(message) = Message::all(BufReader::new(&stream), MARKER).next() else { continue };
        if let Ok(request) = message.parse() {
            let reply = session.answer(request, message.bytes).to_string();
            _ = stream.write_all(Message::head(MARKER, &reply, 0).as_bytes());
        }
    }
}

/// How the program ended, unless it outlasted an interruption. `lock` is free once no process has the layer.
fn wait(child: &mut Child, lock: &File, progress: &dyn Progress) -> Option<ExitStatus> {
    let mut ended = None;
    let mut interrupted = None;
    let mut is_told = false;
    let mut is_signalled = false;
    loop {
        let status = child.try_wait().ok()?;
        let since = |moment: &mut Option<Instant>| moment.get_or_insert_with(Instant::now).elapsed();
        let waited = progress.cancelled().then(|| since(&mut interrupted));
        if status.is_some() && (waited.is_some() || lock.try_lock().is_ok()) || waited > Some(2 * GRACE) {
            return status;
        } else if waited > Some(GRACE) && !std::mem::replace(&mut is_signalled, true) {
            _ = kill_process(Pid::from_child(child), Signal::TERM);
        } else if status.is_some() && since(&mut ended) > LINGER && !std::mem::replace(&mut is_told, true) {
            progress.notice("The program has ended, but a process that it started still uses Vulkan. Ctrl-C stops waiting.");
        }
        std::thread::sleep(POLL);
    }
}

fn read_tallies(path: &Path) -> Result<Vec<u64>> {
    Ok(bytemuck::pod_collect_to_vec(&std::fs::read(path).map_err(Error::io(path))?))
}
