//! The trial engine: it checks arms, times the right ones against each other, and checks them again.
//!
//! A [`Rig`] is an executor with the harness's state on it, and a [`Trial`] is one case on a rig.

mod check;
pub mod estimate;
mod lineup;
pub mod probes;
mod rig;
mod schedule;
mod stopwatch;
mod trial;

pub use self::lineup::{Entrant, Lineup, Role, each_case};
pub use self::rig::Rig;
pub use self::schedule::{Schedule, Split};
pub use self::trial::{Findings, Outcome, Ran, Trial};
