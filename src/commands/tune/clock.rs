//! Decides when the work in progress must stop: at Ctrl-C, or at the search's deadline.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::Progress;

/// How long the timing of the finalists may go on after Ctrl-C.
const GRACE_PERIOD: Duration = Duration::from_secs(10);

/// The [`Progress`] that the harness gets in place of the caller's.
///
/// Whatever waits for a worker polls [`Progress::cancelled`], so a deadline cuts a compile short just as Ctrl-C does.
pub struct Clock<'a> {
    caller: &'a dyn Progress,
    phase: Mutex<Phase>,
}

#[derive(Clone, Copy)]
enum Phase {
    /// Work stops at Ctrl-C, or at the deadline if there is one.
    Search { deadline: Option<Instant> },
    /// Work stops [`GRACE_PERIOD`] after Ctrl-C was first seen in this phase.
    Finals { interrupted_at: Option<Instant> },
}

impl<'a> Clock<'a> {
    pub fn new(caller: &'a dyn Progress) -> Self {
        Self { caller, phase: Mutex::new(Phase::Search { deadline: None }) }
    }

    /// From here on, work stops at Ctrl-C or at the deadline.
    pub fn start_search(&self, deadline: Option<Instant>) {
        self.set_phase(Phase::Search { deadline });
    }

    /// From here on, work has no deadline, and goes on for a grace period after Ctrl-C.
    pub fn start_finals(&self) {
        self.set_phase(Phase::Finals { interrupted_at: None });
    }

    fn set_phase(&self, phase: Phase) {
        *self.phase.lock().expect("no holder panics") = phase;
    }

    /// Passes the search's own progress on to the caller.
    pub fn show_progress(&self, done: u64, total: u64, doing: &str) {
        self.caller.advance(done, total, doing);
    }

    /// Whether the caller has cancelled the run. A deadline does not count.
    pub fn is_interrupted(&self) -> bool {
        self.caller.cancelled()
    }
}

impl Progress for Clock<'_> {
    /// Ignores the progress within a batch, since the search shows its own.
    fn advance(&self, _done: u64, _total: u64, _doing: &str) {}

    fn notice(&self, message: &str) {
        self.caller.notice(message);
    }

    fn cancelled(&self) -> bool {
        match &mut *self.phase.lock().expect("no holder panics") {
            Phase::Search { deadline } => {
                self.is_interrupted() || deadline.is_some_and(|deadline| Instant::now() >= deadline)
            }
            Phase::Finals { interrupted_at } => {
                if !self.is_interrupted() {
                    return false;
                }
                interrupted_at.get_or_insert_with(Instant::now).elapsed() > GRACE_PERIOD
            }
        }
    }
}
