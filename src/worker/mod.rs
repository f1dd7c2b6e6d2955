//! Child processes for whatever compiles or runs a user's shader, so that a crash or a hang costs only that shader.
//!
//! A worker is the `vkarms` program itself. [`ShaderCompiler`] has one compile, and [`open`] has one be an executor.

mod client;
pub mod pool;
mod protocol;
mod remote;
mod serve;
mod shaders;
mod targets;

pub use self::client::Launcher;
pub use self::protocol::ExecutorSetup;
pub use self::remote::open;
pub use self::serve::serve;
pub use self::shaders::{PipelineOrder, ShaderCompiler};
pub use self::targets::Targets;
