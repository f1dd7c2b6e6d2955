//! vkarms answers three questions about a GPU kernel in one run: is it right, how long does it take next to its rivals,
//! and what did the driver make of it. This tests one on a `Vec`:
//!
//! ```
//! use vkarms::{Experiment, Kernel};
//!
//! let shader = "
//!     @group(0) @binding(0) var<storage, read> x: array<f32>;
//!     @group(0) @binding(1) var<storage, read_write> y: array<f32>;
//!     @compute @workgroup_size(64)
//!     fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] = 2.0 * x[id.x]; }";
//! let x: Vec<f32> = (0..1024).map(|i| i as f32).collect();
//!
//! let results = Experiment::new("double")
//!     .input("x", &x)
//!     .output::<f32>("y", x.len())
//!     .arm("plain", Kernel::wgsl(shader).bind(["x", "y"]).threads(x.len()))
//!     .check("y", move |y: &[f32]| y.iter().zip(&x).all(|(y, x)| *y == 2.0 * x))
//!     .bench()?;
//!
//! results.assert_verified();
//! assert_eq!(results.arm("plain")?.output::<f32>("y")?[3], 6.0);
//! println!("{:?} µs", results.arm("plain")?.time.p10_us);
//! # Ok::<(), vkarms::Error>(())
//! ```
//!
//! **The shader is compiled and run in your process**, so one that crashes the driver ends your test program. To keep it
//! apart, name the `vkarms` program in [`Experiment::worker`]. With no GPU, any Vulkan driver for the CPU will do.
//!
//! An *arm* is one way to do a job. [`experiment`] shows expected values and a sweep. Each command of the `vkarms`
//! program is also a function here, such as [`bench::bench`], which returns the record that the command prints.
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
mod suggestion;

mod process;

mod cuda_folders;
pub mod drivers;
mod node;
mod nvdisasm;

mod plan;

mod archive;
mod data;

pub mod results;

mod table;
mod words;

mod hardware;
mod search;

mod shader;

mod toml_file;
mod trace;

pub mod bench_file;

#[allow(unsafe_code, reason = "CUPTI and Vulkan are C interfaces")]
mod counters;

mod dawn;
#[allow(unsafe_code, reason = "Vulkan is a C interface")]
mod vulkan;

mod layer;
mod worker;

mod measure;

pub mod suites;

mod comparison;

pub mod report;

mod commands;

pub mod experiment;

#[doc(hidden)]
pub mod cli;

pub use commands::{bench, calibrate, capture, cross, diff, explain, lowering, profile, stats, tune};
pub use error::{Error, Result};
pub use experiment::{Experiment, Kernel};
pub use plan::{Language, Stage};
pub use progress::Progress;
pub use shader::{Compiler, Guards, Toolchain};
pub use vulkan::{DeviceOptions, devices};
pub use worker::{Wave, WorkerPlace};
