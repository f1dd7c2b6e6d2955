//! The way to the command. If that has gone, every request gives `None` and the program runs on.

use std::collections::BTreeSet;
use std::ffi::{c_int, c_long, c_void};
use std::fs::File;
use std::io::{BufReader, Write};
use std::os::fd::IntoRawFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex};

use serde::de::DeserializeOwned;

use super::support::lock;
use crate::layer::protocol::{self, COUNTERS, Counter, LayerRequest, LayerSettings, MARKER, TALLY_BYTES};
use crate::message::Message;

const READ_AND_WRITE: c_int = 3;
const SHARED: c_int = 1;

unsafe extern "C" {
    fn mmap(
        at: *mut c_void,
        bytes: usize,
        access: c_int,
        flags: c_int,
        file: c_int,
        offset: c_long,
    ) -> *mut c_void;
}

static FOLDER: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::env::var_os(protocol::FOLDER_VARIABLE).map(Into::into));
static SESSION: LazyLock<Option<(LayerSettings, &[AtomicU64])>> = LazyLock::new(|| {
    let file = File::options()
        .read(true)
        .write(true)
        .open(FOLDER.as_ref()?.join(protocol::TALLIES))
        .ok()?;
    file.lock_shared().ok()?;
    let settings = ask(&LayerRequest::Start, &[])?;
    // SAFETY: the command gave the file this length. It is never unmapped or closed, so the lock lasts too.
    unsafe {
        let start = mmap(std::ptr::null_mut(), TALLY_BYTES, READ_AND_WRITE, SHARED, file.into_raw_fd(), 0);
        (start as isize != -1).then(|| (settings, std::slice::from_raw_parts(start.cast(), TALLY_BYTES / 8)))
    }
});

/// `None` if no command is listening.
pub fn settings() -> Option<LayerSettings> {
    SESSION.map(|(settings, _)| settings)
}

pub fn counter(row: u32, which: Counter) -> &'static AtomicU64 {
    let (_, counters) = SESSION.expect("only a command gives out rows");
    &counters[row as usize * COUNTERS + which as usize]
}

/// Returns the sum.
pub fn add(row: u32, which: Counter, amount: u64) -> u64 {
    counter(row, which).fetch_add(amount, Ordering::Relaxed).wrapping_add(amount)
}

pub fn read(row: u32, which: Counter) -> u64 {
    counter(row, which).load(Ordering::Relaxed)
}

pub fn ask<T: DeserializeOwned>(request: &LayerRequest, bytes: &[u8]) -> Option<T> {
    // A write to a `UnixStream` raises no SIGPIPE.
    let mut stream = UnixStream::connect(FOLDER.as_ref()?.join(protocol::SOCKET)).ok()?;
    let head = Message::head(MARKER, &serde_json::to_string(request).ok()?, bytes.len());
    stream.write_all(head.as_bytes()).and_then(|()| stream.write_all(bytes)).ok()?;
    serde_json::from_slice(&Message::all(BufReader::new(stream), MARKER).next()?.json).ok()?
}

pub fn tell(request: &LayerRequest, bytes: &[u8]) {
    ask::<()>(request, bytes);
}

/// Says it once, so it may be called for every dispatch.
pub fn warn(message: impl AsRef<str>) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let message = message.as_ref();
    if !lock(&SAID).contains(message) {
        lock(&SAID).insert(message.into());
        tell(&LayerRequest::Warning(message.into()), &[]);
    }
}
