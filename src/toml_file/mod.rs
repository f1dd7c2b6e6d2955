//! What bench files, lists of variants and lists of passes share: errors that name their line, expressions of
//! parameters, and the keys that say how to build a shader.

pub mod compiler_keys;
pub mod file;
pub mod formula;
pub mod pass_list;
pub mod scope;
pub mod shader_keys;
