//! From a kernel's name to SPIR-V that is ready for a pipeline: compiling, reflecting, and the
//! embedded modules of the built-in kernels.

pub mod adapt;
pub mod added;
mod build;
pub mod builtin;
pub mod compile;
mod external;
pub mod generate;
pub mod instrument;
mod join;
mod lines;
mod memo;
mod partner;
pub mod reflect;
mod request;
pub mod tint;
mod toolchain;
pub mod twin;

pub use self::build::build;
pub use self::external::{included_names, left_out, promises_an_entry_point};
pub use self::join::joined;
pub use self::memo::Memo;
pub use self::partner::pipeline;
pub use self::request::{Compile, CompileRequest, CompileResult, Purpose};
pub use self::toolchain::{Compiler, Guards, Toolchain};
