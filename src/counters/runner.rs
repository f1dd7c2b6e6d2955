//! What a source of counters needs from the executor: to run a plan's passes one at a time.

use ash::vk;

use crate::Result;

/// A pool of one performance query, which is alive on the plan's device, whose profiling lock is held.
pub struct QueryPool(pub(super) vk::QueryPool);

impl QueryPool {
    pub fn raw(&self) -> vk::QueryPool {
        self.0
    }
}

/// Runs the timed passes of one plan. Each method makes one submit, and waits for it.
///
/// Call the last four through [`run_in_steps`], which keeps them in order.
pub trait PassRunner: Send {
    /// How many timed passes the plan has.
    fn passes(&self) -> usize;

    /// Makes this many whole runs, each from restored data.
    fn repeat(&mut self, runs: usize) -> Result<()>;

    /// Restores the data that a run starts from.
    fn begin(&mut self) -> Result<()>;

    /// Runs the barrier that a pass needs, which is not to be counted, and resets the query.
    fn prepare_pass(&mut self, index: usize, query: Option<&QueryPool>) -> Result<()>;

    /// Runs a pass and nothing else, inside the query.
    fn run_pass(&mut self, index: usize, query: Option<&QueryPool>) -> Result<()>;

    /// Leaves the plan's images as other runs expect them.
    fn end(&mut self) -> Result<()>;
}

/// Makes one whole run of a plan, and returns what `count` returns for each pass. `count` is given a function that runs
/// the pass, and must call it once.
pub fn run_in_steps<T>(
    runner: &mut dyn PassRunner,
    query: Option<&QueryPool>,
    mut count: impl FnMut(&mut dyn FnMut() -> Result<()>) -> Result<T>,
) -> Result<Vec<T>> {
    runner.begin()?;
    let mut counted = Ok(Vec::new());
    for index in 0..runner.passes() {
        runner.prepare_pass(index, query)?;
        let mut has_run = false;
        // Once counting has failed, the other passes still run, so that the plan is left fit for other runs.
        counted = counted.and_then(|mut passes| {
            passes.push(count(&mut || {
                has_run = true;
                runner.run_pass(index, query)
            })?);
            Ok(passes)
        });
        if !has_run {
            runner.run_pass(index, None)?;
        }
    }
    runner.end()?;
    counted
}
