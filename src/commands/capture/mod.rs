//! Profiles the pipelines of a running Vulkan program, and lifts its dispatches and draws into bench files.
//!
//! ```no_run
//! let mut options = vkarms::capture::Options::default();
//! options.command = vec!["vkcube".into(), "--c".into(), "100".into()];
//! for pipeline in vkarms::capture::capture(&options, &())?.pipelines {
//!     println!("{} {}: {} calls", pipeline.row.name, pipeline.row.stage, pipeline.cost.calls);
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

/// Runs a program under the capture layer, until the program and all its children that use Vulkan have ended.
///
/// The program inherits this process's standard streams. If the program fails, the record's `stopped` says so, and
/// the record holds what the program did until then.
#[cfg_attr(not(capture), expect(unused_variables, reason = "there is nothing to run"))]
pub fn capture(options: &Options, progress: &dyn Progress) -> Result<Capture> {
    #[cfg(capture)]
    return run::run(options, progress);
    #[cfg(not(capture))]
    Err(crate::Error::Environment(
        "`capture` needs Linux with glibc; here, give your shaders to `stats` or a bench file".into(),
    ))
}
