//! What `capture` is asked.

use std::ffi::OsString;
use std::path::PathBuf;

/// Which program to run, and what to keep of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Write every pipeline's modules there, with a variants.toml for `stats` and `explain`.
    pub save: Option<PathBuf>,
    /// Write a dispatch as DIR/NAME/bench.toml: a pipeline's first or numbered call, or with `all` the first of each.
    pub lift: Vec<String>,
    /// The most data to lift, in all.
    pub lift_limit: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self { command: Vec::new(), save: None, lift: Vec::new(), lift_limit: 4096 }
    }
}
