//! Progress and notices on standard error, and Ctrl-C.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::Outcome;
use crate::Progress;
use crate::report::table::printable;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// A progress bar, drawn only on a terminal and cleared when dropped.
pub struct Terminal(ProgressBar);

impl Terminal {
    /// From here on, one Ctrl-C asks the command to stop and keep its results, and a second exits.
    pub fn start() -> Self {
        // This fails only if a handler is installed already.
        let _ = ctrlc::set_handler(|| {
            if INTERRUPTED.swap(true, Ordering::Relaxed) {
                std::process::exit(Outcome::Trouble as i32);
            }
        });
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {elapsed} {wide_msg}");
        let bar = ProgressBar::new(0).with_style(style.expect("the template is valid"));
        Self(bar.with_finish(ProgressFinish::AndClear))
    }
}

impl Progress for Terminal {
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
    for line in message.lines() {
        let _ = writeln!(std::io::stderr(), "{}", printable(line));
    }
}
