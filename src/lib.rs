//! vkarms answers three questions about a GPU kernel in one run: is it right, how long does it
//! take next to its rivals, and what did the driver make of it.
//!
//! An *arm* is one way to do a job, and a *suite* is a job with its inputs, oracle and arms. Each
//! command of the `vkarms` program is a function here that returns the record that it prints.
#![cfg_attr(
    not(capture),
    allow(dead_code, unused_imports, reason = "some serves only `capture`, which needs Linux")
)]

// Each group imports only from the groups before it.
mod error;
mod files;
mod message;
mod paths;
mod progress;
mod recent;
mod saving;

mod process;

pub mod drivers;
mod node;

mod plan;

pub mod results;

mod hardware;
mod search;

mod shader;

mod dawn;
#[allow(unsafe_code, reason = "Vulkan is a C interface")]
mod vulkan;

mod layer;
mod worker;

mod measure;

pub mod bench_file;
pub mod suites;

pub mod report;

mod commands;

#[doc(hidden)]
pub mod cli;

pub use commands::{bench, calibrate, capture, cross, diff, explain, lowering, stats, tune};
pub use error::{Error, Result};
pub use plan::{Language, Stage};
pub use progress::Progress;
pub use shader::{Compiler, Guards, Toolchain};
pub use vulkan::{DeviceOptions, devices};
