//! A model of what a kernel costs on a GPU, from what its counting module reported.
//!
//! The module counts exactly how often threads run each block, and logs a random sample of *requests*: executions of a
//! block by one subgroup. `sample` groups the log into requests, `accesses` joins and splits the accesses as a compiler
//! would, and `hardware` says what one request costs in sectors and banks. `stage` scales the sample up to the whole
//! dispatch. `lines` and `findings` add up the stages of an arm, and `bound` names what limits a pass.
//!
//! Costs are in [`Cycles`](cycles::Cycles). The model is the same on every device, so it gives the same figures on all of them.

mod accesses;
pub mod bound;
mod cycles;
mod findings;
mod hardware;
mod lines;
mod sample;
mod stage;
#[cfg(test)]
mod tests;

pub use self::findings::findings;
pub use self::lines::{lines, totals};
pub use self::stage::StageCosts;
use super::Extents;
use crate::shader::instrument::record::{Event, Region};
use crate::shader::instrument::{BlockGroup, Site};

/// What one stage of one pass reported of a counting run.
pub struct StageCounts<'a> {
    pub sites: &'a [Site],
    pub groups: &'a [BlockGroup],
    /// How often threads ran each of the `groups`.
    pub executions: &'a [u64],
    /// The events of the sampled requests. A draw has none.
    pub events: &'a [Event],
    pub extents: &'a Extents,
    /// The size of each of the plan's resources.
    pub resource_bytes: &'a [u64],
    /// The buffers that pointers may reach, with their addresses in this run.
    pub regions: &'a [Region],
    /// The number of threads in a workgroup.
    pub threads: u32,
    /// The width of the subgroups into which the threads were grouped.
    pub lanes: u32,
    /// The size of what the stage reaches in ways that are not logged, such as its images.
    pub unlogged_bytes: u64,
}
