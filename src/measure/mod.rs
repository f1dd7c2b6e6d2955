//! The trial engine: it checks arms, times the right ones against each other, and checks them again.
//!
//! A [`Rig`] is an executor with the harness's state on it, and a [`Trial`] is one case on a rig. A search
//! has a trial for each batch of its candidates.

mod check;
mod entry;
pub mod estimate;
mod findings;
mod lineup;
mod memory;
pub mod probes;
mod rig;
mod schedule;
mod shared;
mod stopwatch;
mod timer;
mod trial;

pub use self::findings::{Findings, Outcome, Ran};
pub use self::lineup::{Entrant, Lineup, Role, arms_called, each_case};
pub use self::rig::Rig;
pub use self::schedule::{Schedule, Split};
pub use self::trial::{Legacy, Trial};
