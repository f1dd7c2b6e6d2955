//! Reads a GPU's hardware counters.
//!
//! - `nvidia` samples the whole device through CUPTI.
//! - `query` reads a driver's counters through `VK_KHR_performance_query`, and `radv` says what RADV's mean.
//! - `groups` splits counters into the sets that the hardware can count at once, and `rounds` repeats each set's run.
//!
//! Nothing here records commands. The Vulkan executor does that, behind [`PassRunner`].

mod busy;
mod groups;
pub mod nvidia;
pub mod query;
mod radv;
mod rounds;
mod runner;

pub use self::runner::{PassRunner, QueryPool};
