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

mod options;
#[cfg(capture)]
mod run;
#[cfg(capture)]
mod session;

pub use self::options::Options;
use crate::results::Capture;
use crate::{Progress, Result};

/// Runs the program, with this process's streams, until it and all its children that use Vulkan have ended.
/// If it fails, the record's `stopped` says so, and what it did until then is recorded.
#[cfg_attr(not(capture), expect(unused_variables, reason = "there is nothing to run"))]
pub fn capture(options: &Options, progress: &dyn Progress) -> Result<Capture> {
    #[cfg(capture)]
    return run::run(options, progress);
    #[cfg(not(capture))]
    Err(crate::Error::Environment(
        "`capture` needs Linux with glibc; here, give your shaders to `stats` or a bench file".into(),
    ))
}
