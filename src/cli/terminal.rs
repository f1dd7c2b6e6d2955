//! Progress and notices on standard error, and the signals that stop a command.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::{CommandStatus, screen};
use crate::Progress;
use crate::table::printable;

/// Signals this close together count as one, since `timeout` and its kin send two.
const ONE_SIGNAL: Duration = Duration::from_millis(500);

/// Set by Ctrl-C or SIGTERM, which ask the command to stop and keep its results. A later one exits at once.
static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let interrupted = Arc::<AtomicBool>::default();
    let insisting = Arc::<AtomicBool>::default();
    for signal in [SIGINT, SIGTERM] {
        // These fail only for a signal that cannot be caught.
        _ = flag::register_conditional_shutdown(
            signal,
            CommandStatus::Trouble as i32,
            Arc::clone(&insisting),
        );
        _ = flag::register(signal, Arc::clone(&interrupted));
    }
    let seen = Arc::clone(&interrupted);
    std::thread::spawn(move || {
        while !seen.load(Ordering::Relaxed) {
            std::thread::sleep(ONE_SIGNAL / 5);
        }
        std::thread::sleep(ONE_SIGNAL);
        insisting.store(true, Ordering::Relaxed);
    });
    interrupted
});

/// A progress bar, drawn only on a terminal and cleared when dropped.
pub struct TerminalProgress(ProgressBar);

impl TerminalProgress {
    /// From here on, signals are caught.
    pub fn start() -> Self {
        LazyLock::force(&INTERRUPTED);
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {elapsed} {wide_msg}");
        let bar = ProgressBar::new(0).with_style(style.expect("the template is valid"));
        Self(bar.with_finish(ProgressFinish::AndClear))
    }
}

impl Progress for TerminalProgress {
    fn advance(&self, done: u64, total: u64, doing: &str) {
        self.0.set_length(total);
        self.0.set_position(done);
        self.0.set_message(printable(doing));
    }

    fn notice(&self, message: &str) {
        self.0.suspend(|| say(message));
    }

    fn cancelled(&self) -> bool {
        INTERRUPTED.load(Ordering::Relaxed)
    }
}

/// Writes a message to standard error, which may be closed.
pub fn say(message: &str) {
    _ = std::io::stderr().write_all(screen::stderr().text(message).as_bytes());
}
