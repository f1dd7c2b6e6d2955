//! Runs experiments: it checks arms, times the right ones against each other, and checks them again.
//!
//! A command describes one case as a [`Task`], and the [`Harness`] returns its [`TaskResults`]. The harness alone decides
//! which arm is the reference, and when the buffers that arms share are made and freed.

mod check;
mod conclusion;
mod entry;
pub mod estimate;
mod findings;
mod harness;
mod hazards;
mod memory;
mod planner;
pub mod probes;
mod rig;
mod schedule;
mod screening;
mod second;
mod shared;
mod stopwatch;
mod task;
pub mod ties;
mod timer;
mod trial;

pub use self::findings::{ArmOutcome, ArmResult, ArmRun, SecondBackendRun, TaskResults};
pub use self::harness::{Harness, TaskError};
pub use self::rig::DeviceSession;
pub use self::schedule::{Schedule, TimestampSplit};
pub use self::task::{ArmBuild, Mode, Screening, Task};
