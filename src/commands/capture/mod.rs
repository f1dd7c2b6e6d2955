//! Profiles the pipelines of a running Vulkan program, and lifts its dispatches into bench files.
//!
//! ```no_run
//! let mut options = vkarms::capture::Options::default();
//! options.command = vec!["vkcube".into(), "--c".into(), "100".into()];
//! for one in vkarms::capture::capture(&options, &())?.pipelines {
//!     println!("{} {}: {} calls", one.row.name, one.row.stage, one.cost.calls);
//! }
//! # Ok::<(), vkarms::Error>(())
//! ```

#[cfg(capture)]
mod run;
#[cfg(capture)]
mod session;

use std::ffi::OsString;
use std::path::PathBuf;

use crate::results::Capture;
use crate::{Progress, Result};

/// Which program to run, and what to keep of it.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "capture")]
#[non_exhaustive]
pub struct Options {
    /// The program and its arguments
    #[arg(value_name = "COMMAND", last = true, required = true)]
    pub command: Vec<OsString>,
    /// Write every pipeline's modules there, with a variants.toml for `stats` and `explain`
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,
    /// Write a dispatch as DIR/NAME/bench.toml: a pipeline's first or numbered call, or with `all` the first of each;
    /// may be repeated [default DIR: captured]
    #[arg(long, value_name = "NAME[#CALL]|all")]
    pub lift: Vec<String>,
    /// The most data to lift, in all
    #[arg(long, value_name = "MIB", default_value_t = Self::default().lift_limit)]
    pub lift_limit: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self { command: Vec::new(), save: None, lift: Vec::new(), lift_limit: 4096 }
    }
}

/// Runs the program, with this process's streams, until it and all its children that use Vulkan have ended.
/// If it fails, [`Capture::stopped`] says so, and what it did until then is recorded.
#[cfg_attr(not(capture), expect(unused_variables, reason = "there is nothing to run"))]
pub fn capture(options: &Options, progress: &dyn Progress) -> Result<Capture> {
    #[cfg(capture)]
    return run::run(options, progress);
    #[cfg(not(capture))]
    Err(crate::Error::Environment(
        "`capture` needs Linux with glibc; here, give your shaders to `stats` or a bench file".into(),
    ))
}
