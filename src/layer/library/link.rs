//! The layer's connection to the command: requests over the socket, and the counters in the mapped file.
//!
//! If the command has gone, every request returns `None` and the program runs on.

use std::collections::BTreeSet;
use std::ffi::{c_int, c_long, c_void};
use std::fs::File;
use std::io::{BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex};

use serde::de::DeserializeOwned;

use super::support::lock;
use crate::layer::protocol::{
    self, COUNTER_FILE_BYTES, COUNTERS_PER_ROW, Counter, LayerRequest, LayerSettings, MARKER,
};
use crate::message::Message;

// The layer's crate has no libc, so `mmap`, `munmap` and their constants are declared here.
const PROT_READ_WRITE: c_int = 3;
const MAP_SHARED: c_int = 1;
const MAP_FAILED: isize = -1;
unsafe extern "C" {
    fn mmap(
        at: *mut c_void,
        bytes: usize,
        access: c_int,
        flags: c_int,
        file: c_int,
        offset: c_long,
    ) -> *mut c_void;
    fn munmap(at: *mut c_void, bytes: usize) -> c_int;
}

static FOLDER: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::env::var_os(protocol::FOLDER_VARIABLE).map(Into::into));
static CONNECTION: LazyLock<Option<CommandConnection>> = LazyLock::new(connect);

/// What a process gets from the command when it first uses the layer.
#[derive(Clone, Copy)]
struct CommandConnection {
    settings: LayerSettings,
    /// The mapped file of counters.
    counters: &'static [AtomicU64],
}

/// A file of the shared folder, mapped as words that the command can read at any time.
pub struct MappedFile {
    file: File,
    /// The address of its first word.
    address: usize,
    length: usize,
}

impl MappedFile {
    /// Maps a file that the command has made `length` words long.
    pub fn open(name: &str, length: usize) -> Option<Self> {
        let file = File::options().read(true).write(true).open(FOLDER.as_ref()?.join(name)).ok()?;
        let bytes = length * size_of::<u64>();
        // SAFETY: the system chooses the address, so the mapping replaces nothing.
        let start =
            unsafe { mmap(std::ptr::null_mut(), bytes, PROT_READ_WRITE, MAP_SHARED, file.as_raw_fd(), 0) };
        (start as isize != MAP_FAILED).then(|| Self { file, address: start as usize, length })
    }

    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: that many words are mapped for as long as `self` lives.
        unsafe { std::slice::from_raw_parts(self.address as *const AtomicU64, self.length) }
    }
}

impl Drop for MappedFile {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the words any more.
        unsafe { munmap(self.address as *mut c_void, self.length * size_of::<u64>()) };
    }
}

/// Locks and maps the file of counters, and asks the command for its settings.
fn connect() -> Option<CommandConnection> {
    let counters = MappedFile::open(protocol::COUNTER_FILE, COUNTER_FILE_BYTES / size_of::<u64>())?;
    counters.file.lock_shared().ok()?;
    let settings = ask(&LayerRequest::Start, &[])?;
    // The file is never closed, so the lock lasts as long as the process.
    Some(CommandConnection { settings, counters: Box::leak(Box::new(counters)).words() })
}

/// The command's settings, or `None` if no command is listening.
pub fn settings() -> Option<LayerSettings> {
    CONNECTION.map(|connection| connection.settings)
}

pub fn counter(row: u32, which: Counter) -> &'static AtomicU64 {
    let counters = CONNECTION.expect("only a command gives out rows").counters;
    &counters[row as usize * COUNTERS_PER_ROW + which as usize]
}

/// Adds to one of a row's counters, and returns the new value.
pub fn add(row: u32, which: Counter, amount: u64) -> u64 {
    counter(row, which).fetch_add(amount, Ordering::Relaxed).wrapping_add(amount)
}

pub fn read(row: u32, which: Counter) -> u64 {
    counter(row, which).load(Ordering::Relaxed)
}

/// Sends a request, followed by `bytes`, and waits for the reply.
pub fn ask<T: DeserializeOwned>(request: &LayerRequest, bytes: &[u8]) -> Option<T> {
    // A write to a `UnixStream` raises no SIGPIPE.
    let mut stream = UnixStream::connect(FOLDER.as_ref()?.join(protocol::SOCKET)).ok()?;
    let head = Message::head(MARKER, &serde_json::to_string(request).ok()?, bytes.len());
    stream.write_all(head.as_bytes()).ok()?;
    stream.write_all(bytes).ok()?;

    let reply = Message::all(BufReader::new(stream), MARKER).next()?;
    serde_json::from_slice(&reply.json).ok()
}

/// Sends a request whose reply holds nothing.
pub fn tell(request: &LayerRequest, bytes: &[u8]) {
    ask::<()>(request, bytes);
}

/// Sends the user a warning. Each distinct text is sent only once, so this may be called for every dispatch.
pub fn warn(message: impl AsRef<str>) {
    static SENT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let message = message.as_ref();
    if !lock(&SENT).contains(message) {
        lock(&SENT).insert(message.into());
        tell(&LayerRequest::Warning(message.into()), &[]);
    }
}
