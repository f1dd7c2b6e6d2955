//! Turns a kernel's source, or the name of a built-in kernel, into SPIR-V that is ready for a pipeline.
//!
//! [`build()`] takes a [`CompileRequest`], has `compile` or `tint` make SPIR-V, and has `reflect` describe each entry
//! point as a `Module`. [`pipeline`] then joins modules into a pipeline, generating any stage that is missing. The
//! built-in kernels are compiled ahead of time by `generate`, and read by `builtin`.

pub mod adapt;
pub mod added;
mod build;
pub mod build_id;
pub mod builtin;
pub mod compile;
mod digest;
mod external;
mod fingerprint;
pub mod generate;
pub mod instrument;
mod join;
mod lines;
mod memo;
mod partner;
pub mod recorded;
pub mod reflect;
mod request;
pub mod sample_copy;
pub mod tint;
mod toolchain;
pub mod twin;

pub use self::build::build;
pub use self::external::{included_names, promises_an_entry_point, reason_for_skipping};
pub use self::fingerprint::fingerprint;
pub use self::join::join_includes;
pub use self::lines::EmbeddedSource;
pub use self::memo::Memo;
pub use self::partner::pipeline;
pub use self::request::{Compile, CompileRequest, CompileResult, Purpose};
pub use self::toolchain::{Compiler, Guards, Toolchain};
