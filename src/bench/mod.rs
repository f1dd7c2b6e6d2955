//! The harness: checks each arm's output, times the arms against each other, and captures their
//! statistics.
//!
//! ```
//! use vkarms::bench::{Selection, Timing, bench};
//!
//! let mut selection = Selection::default();
//! selection.suite = Some("lights".into());
//! selection.arms = vec!["A0".into(), "A2".into()];
//! selection.cases.lights.resolution = vec!["320x180".parse()?];
//! selection.cases.lights.lights = vec![16];
//!
//! let record = bench(&selection, &Timing::default(), &())?;
//! assert!(record.all_verified());
//! for result in &record.results {
//!     println!("{}: {:?} µs on {}", result.arm, result.time.p10_us, record.device.name);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub(crate) mod check;
pub(crate) mod estimate;
mod schedule;
pub(crate) mod selection;
pub(crate) mod session;
mod single;
pub(crate) mod stopwatch;
#[cfg(test)]
mod tests;

pub use selection::Selection;
pub use single::{Output, run};

use self::stopwatch::{Entry, Stopwatch};
use crate::executor::Executor;
use crate::plan::{Id, Plan};
use crate::results::{Bench, Cache};
use crate::shader::Toolchain;
use crate::vulkan::Native;
use crate::{Error, Progress, Result, probes};

/// Far more iterations than any estimate gains from. Every sample is kept, so there is a limit.
const MOST_ITERATIONS: u32 = 100_000;

/// How to time.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Timing")]
#[non_exhaustive]
pub struct Timing {
    /// Samples of each arm [default: 20 to 200 on a GPU, by the case's cost]
    #[arg(long, value_name = "N")]
    pub iterations: Option<u32>,
    /// The state of the caches at the start of each sample
    #[arg(long, value_enum, value_name = "STATE", default_value_t)]
    pub cache: Cache,
    /// Also time each dispatch, in a run of its own
    #[arg(long)]
    pub steps: bool,
}

impl Timing {
    pub(crate) fn check(&self) -> Result<()> {
        match self.iterations {
            Some(count) if !(1..=MOST_ITERATIONS).contains(&count) => {
                Err(Error::Input(format!("--iterations is {count}; give 1 to {MOST_ITERATIONS}")))
            }
            _ => Ok(()),
        }
    }
}

/// Verifies and times the selected arms. An arm whose output is wrong is recorded without a time.
pub fn bench(selection: &Selection, timing: &Timing, progress: &dyn Progress) -> Result<Bench> {
    timing.check()?;
    natively(selection, Some(timing), progress)
}

/// Checks the selected arms' outputs, without timing them.
pub fn verify(selection: &Selection, progress: &dyn Progress) -> Result<Bench> {
    natively(selection, None, progress)
}

fn natively(selection: &Selection, timing: Option<&Timing>, progress: &dyn Progress) -> Result<Bench> {
    selection.check_names()?;
    selection.check_flags()?;
    let mut native = Native::open(&selection.device)?;
    let jobs = selection.jobs(native.device())?;
    let mut record = session::run(&mut native, selection, jobs, timing, progress)?;
    if let Err(error) = native.close() {
        record.stopped.get_or_insert(error.to_string());
    }
    Ok(record)
}

/// Times plans that need no oracle against each other, and returns each one's samples in µs.
pub(crate) fn time_plans(
    executor: &mut dyn Executor,
    plans: &[Plan],
    iterations: Option<usize>,
    progress: &dyn Progress,
) -> Result<Vec<Vec<f64>>> {
    let mut entries = Vec::new();
    for plan in plans {
        let loaded = executor.load(plan, &Toolchain::default())?;
        executor.execute(loaded)?;
        entries.push(Entry::whole(loaded, plan.timed.len()));
    }
    let samples = time_loaded(executor, &entries, iterations, progress)?;
    entries.iter().for_each(|entry| executor.unload(entry.plan));
    Ok(samples)
}

fn time_loaded(
    executor: &mut dyn Executor,
    entries: &[Entry],
    iterations: Option<usize>,
    progress: &dyn Progress,
) -> Result<Vec<Vec<f64>>> {
    let mut stopwatch = Stopwatch::new(executor, Cache::Warm)?;
    let measured = stopwatch.measure(executor, entries, iterations, progress)?;
    stopwatch.release(executor);
    measured.warnings.iter().for_each(|warning| progress.notice(warning));
    Ok(measured.samples.into_iter().flatten().collect())
}

/// The bytes read plus written by a copy far larger than the caches, in GB/s, at its p10 time.
pub(crate) fn bandwidth(executor: &mut dyn Executor, progress: &dyn Progress) -> Result<f64> {
    let plan = probes::copy(executor.device());
    let loaded = executor.load(&plan, &Toolchain::default())?;
    executor.execute(loaded)?;
    let words = plan.bytes() / 8;
    for end in [0..1, words - 1..words] {
        if executor.read(loaded, Id(1), end)? != [probes::STREAM_WORD] {
            return Err(Error::Environment("the driver got the bandwidth probe's copy wrong".into()));
        }
    }
    let samples = time_loaded(executor, &[Entry::whole(loaded, 1)], None, progress)?;
    executor.unload(loaded);
    Ok(plan.bytes() as f64 / estimate::quantile(&samples[0], 0.1).unwrap_or(f64::NAN) / 1e3)
}
