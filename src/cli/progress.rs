//! Shows progress and notices on standard error, and catches the signals that stop a command.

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

/// Signals this close together count as one, since programs such as `timeout` send two.
const SIGNAL_MERGE_TIME: Duration = Duration::from_millis(500);

/// Set by Ctrl-C or SIGTERM, which ask the command to stop and keep its results. A later signal ends it at once.
static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let interrupted = Arc::<AtomicBool>::default();
    let exits_on_signal = Arc::<AtomicBool>::default();
    for signal in [SIGINT, SIGTERM] {
        // These fail only for a signal that cannot be caught.
        _ = flag::register_conditional_shutdown(
            signal,
            CommandStatus::Error as i32,
            Arc::clone(&exits_on_signal),
        );
        _ = flag::register(signal, Arc::clone(&interrupted));
    }

    // This thread arms the immediate exit, a short while after the first signal.
    let first_signal = Arc::clone(&interrupted);
    std::thread::spawn(move || {
        while !first_signal.load(Ordering::Relaxed) {
            std::thread::sleep(SIGNAL_MERGE_TIME / 5);
        }
        std::thread::sleep(SIGNAL_MERGE_TIME);
        exits_on_signal.store(true, Ordering::Relaxed);
    });
    interrupted
});

/// A progress bar, drawn only on a terminal and cleared when dropped.
pub struct TerminalProgress(ProgressBar);

impl TerminalProgress {
    /// Creates the bar, and starts catching signals.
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
        self.0.suspend(|| print_to_stderr(message));
    }

    fn cancelled(&self) -> bool {
        INTERRUPTED.load(Ordering::Relaxed)
    }
}

/// Writes a message to standard error, wrapped to its width. A failure is ignored, since the stream may be closed.
pub fn print_to_stderr(message: &str) {
    _ = std::io::stderr().write_all(screen::stderr().text(message).as_bytes());
}
