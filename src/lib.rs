//! vkarms answers three questions about a GPU kernel in one run: is it right, how long does it
//! take next to its rivals, and what did the driver make of it.
//!
//! An *arm* is one way to do a job, and a *suite* is a job with its inputs, oracle and arms. Each
//! command of the `vkarms` program is a function here that returns the record that it prints.

pub mod bench;
pub mod bench_file;
pub mod calibrate;
#[doc(hidden)]
pub mod cli;
pub mod cross;
mod dawn;
pub mod diff;
mod error;
mod executor;
mod files;
pub mod lowering;
mod node;
mod plan;
mod probes;
mod progress;
pub mod report;
mod resources;
pub mod results;
mod shader;
pub mod stats;
pub mod suites;
mod vulkan;

pub use error::{Error, Result};
pub use plan::{Language, Stage};
pub use progress::Progress;
pub use shader::{Compiler, Guards, Toolchain};
pub use vulkan::{DeviceOptions, devices};
