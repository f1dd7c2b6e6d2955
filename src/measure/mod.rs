//! Runs experiments: checks arms, times the correct ones against each other, and checks them again.
//!
//! A command describes one case as a [`Task`], and the [`Harness`] returns its [`TaskResults`]. The harness
//! alone decides which arm is the reference, and when the buffers that arms share are made and freed.
//!
//! For each task, the harness starts a `trial` on a [`DeviceSession`]. The trial builds each arm's plan
//! (`planner`), runs its instrumented kernels (`hazards`), checks its outputs (`check`), and times the arms
//! that passed (`stopwatch`). It may then profile them (`profile`). Last, `conclusion` gives each arm its verdict and
//! its figures. For hazards and profiles alike, `instrumenter` rewrites an arm's pipelines, and `instrumented_plan` adds
//! the buffers that they report to.
//!
//! A run with several `places` has a trial at each, and `interleave` has their devices take turns while they are timed.

mod check;
mod conclusion;
pub mod estimate;
mod harness;
mod hazards;
mod instrumented_plan;
mod instrumenter;
mod interleave;
mod memory;
mod places;
mod planner;
mod probe_timing;
pub mod probes;
mod profile;
mod schedule;
mod screening;
mod second_trial;
mod session;
mod shared;
mod stopwatch;
mod task;
mod task_results;
mod task_trials;
pub mod ties;
mod timed_plan;
mod timer;
mod trial;

pub use self::harness::Harness;
pub use self::profile::BlockExecutions;
pub use self::schedule::{Schedule, TimestampSplit};
pub use self::session::DeviceSession;
pub use self::task::{ArmBuild, Mode, Screening, Task};
pub use self::task_results::{ArmOutcome, ArmResult, ArmRun, SecondBackendRun, TaskError, TaskResults};
