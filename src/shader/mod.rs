//! From a kernel's name to SPIR-V that is ready for a pipeline: compiling, reflecting, and the
//! embedded modules of the built-in kernels.

pub mod added;
pub mod builtin;
pub mod compile;
pub mod generate;
pub mod reflect;
mod resolve;
pub mod tint;
mod toolchain;
pub mod twin;

pub use resolve::{Module, Placement, from_wgsl, resolve};
pub use toolchain::{Compiler, Guards, Toolchain};
