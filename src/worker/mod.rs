//! Workers: child processes for whatever compiles or runs a user's shader, so that a crash or a hang costs
//! only that shader.
//!
//! A worker is the `vkarms` program itself, which answers one request at a time over a pipe. `launcher` starts
//! one at a [`WorkerPlace`] and in an `environment`. `client` is the parent's side, `serve` is the worker's, and `protocol`
//! has their messages. [`ShaderCompiler`] compiles shaders in workers, [`open`] puts an executor in one, and [`pool`]
//! has the drivers of several `targets` report on pipelines.

mod client;
mod disassembly;
mod environment;
mod launcher;
mod place;
pub mod pool;
mod protocol;
mod remote;
mod serve;
mod shaders;
mod targets;

pub use self::launcher::Launcher;
pub use self::place::{PlaceAxes, Wave, WorkerPlace};
pub use self::protocol::ExecutorSetup;
pub use self::remote::open;
pub use self::serve::serve;
pub use self::shaders::{PipelineOrder, ShaderCompiler};
pub use self::targets::Targets;
