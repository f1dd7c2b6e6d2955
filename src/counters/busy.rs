//! Keeps a GPU at work while the host does something slow.
//!
//! An idle GPU lowers its cores' clock, but may leave its memory's alone. A copy then looks bound by the cores.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::runner::PassRunner;
use crate::Result;

/// How long a submit is to take, so that the gaps between submits are small beside it.
const SUBMIT_TIME: Duration = Duration::from_millis(2);
const MOST_RUNS_IN_A_SUBMIT: usize = 1024;

/// Does `task`, while another thread runs the plan again and again. The plan runs at least once.
pub fn while_running<T>(runner: &mut dyn PassRunner, task: impl FnOnce() -> Result<T>) -> Result<T> {
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let running = scope.spawn(|| repeat_until(runner, &is_done));
        // The other thread must be stopped even if the task panics.
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(task));
        is_done.store(true, Ordering::Relaxed);
        running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn repeat_until(runner: &mut dyn PassRunner, is_done: &AtomicBool) -> Result<()> {
    let mut runs = 1;
    loop {
        let start = Instant::now();
        runner.repeat(runs)?;
        if is_done.load(Ordering::Relaxed) {
            return Ok(());
        }
        if start.elapsed() < SUBMIT_TIME {
            runs = MOST_RUNS_IN_A_SUBMIT.min(2 * runs);
        }
    }
}
