//! The options of `capture`.

use std::ffi::OsString;
use std::path::PathBuf;

/// Which program to run, and what to keep of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Folders with the `.spv` files of the program's build. A pipeline with no debug name is named after its file.
    pub names: Vec<PathBuf>,
    /// The `vkarms` program in which to compile the source that a lifted module holds. With `None`, that is done in
    /// this process, which a compiler can then crash.
    pub worker: Option<PathBuf>,
    /// A folder in which to save every pipeline's modules, with a `variants.toml` for `stats` and `explain`.
    pub save: Option<PathBuf>,
    /// The dispatches and draws to write as bench files, each as `NAME/bench.toml` under `save`, or else under `captured`.
    ///
    /// `"blur"` means the costliest call of the pipeline `blur`, `"blur#20"` its twentieth call, and `"all"` the first
    /// call of every pipeline.
    pub lift: Vec<String>,
    /// The most data to lift for all calls together, in MiB.
    pub lift_limit: u32,
    /// The pipeline or debug label that ends a frame. With `None`, a present does.
    pub frame_ends_at: Option<String>,
    /// Whether the record is to have a timeline, which [`write_trace`](crate::report::write_trace) saves.
    pub timeline: bool,
    /// Whether to time each render pass only as a whole, with no timestamps between its draws.
    pub whole_passes: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            command: Vec::new(),
            names: Vec::new(),
            worker: None,
            save: None,
            lift: Vec::new(),
            lift_limit: 4096,
            frame_ends_at: None,
            timeline: false,
            whole_passes: false,
        }
    }
}
