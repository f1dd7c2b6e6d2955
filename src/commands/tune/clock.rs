//! When the work in hand is to stop. Workers poll it as they wait, so a deadline cuts a compile short as Ctrl-C does.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::Progress;

/// How long the finalists may go on after Ctrl-C.
const GRACE: Duration = Duration::from_secs(10);

pub struct Clock<'a> {
    user: &'a dyn Progress,
    phase: Mutex<Phase>,
}

#[derive(Clone, Copy)]
pub enum Phase {
    /// It stops at Ctrl-C, or at the deadline if there is one.
    Search(Option<Instant>),
    /// It stops some time after Ctrl-C was first seen.
    Finals(Option<Instant>),
}

impl<'a> Clock<'a> {
    pub fn new(user: &'a dyn Progress) -> Self {
        Self { user, phase: Mutex::new(Phase::Search(None)) }
    }

    pub fn enter(&self, phase: Phase) {
        *self.phase.lock().expect("no holder panics") = phase;
    }

    pub fn show(&self, done: u64, total: u64, doing: &str) {
        self.user.advance(done, total, doing);
    }

    pub fn is_interrupted(&self) -> bool {
        self.user.cancelled()
    }
}

impl Progress for Clock<'_> {
    /// The search shows its own progress, not that of a batch's parts.
    fn advance(&self, _done: u64, _total: u64, _doing: &str) {}

    fn notice(&self, message: &str) {
        self.user.notice(message);
    }

    fn cancelled(&self) -> bool {
        match &mut *self.phase.lock().expect("no holder panics") {
            Phase::Search(deadline) => {
                self.is_interrupted() || deadline.is_some_and(|end| Instant::now() >= end)
            }
            Phase::Finals(seen) => {
                self.is_interrupted() && seen.get_or_insert_with(Instant::now).elapsed() > GRACE
            }
        }
    }
}
