//! The built-in jobs. A suite consists of its inputs, an oracle that computes the right output on the CPU, and its
//! arms, with any options, studies and commands of its own. A suite never runs anything on a device: it describes
//! each arm's work as a plan, and judges the outputs that the harness brings back.
//!
//! ```
//! use vkarms::bench::{Selection, Timing, bench};
//!
//! let mut selection = Selection::default();
//! selection.suite = Some("lights".into());
//! selection.arms = vec!["A0".into(), "A2".into()];
//! selection.cases.lights.resolution = vec!["320x180".parse()?];
//! selection.cases.lights.lights = vec![16];
//!
//! let record = bench(&selection, &Timing::default(), &())?;
//! assert!(record.all_verified());
//! for result in &record.results {
//!     println!("{}: {:?} µs on {}", result.arm, result.time.p10_us, record.device.name);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod registry;
mod shared;

use std::path::PathBuf;

pub use self::registry::{Arm, ArmSet, arms};
pub(crate) use self::registry::{
    Flag, Presentation, RecordingCommand, Study, Suite, SuiteAction, SuiteCommand, names, parse_arguments,
    recording_commands, select,
};
use crate::plan::DEFAULT_SEED;

/// Declares each suite's module, and adds its `SUITE` to [`SUITES`] and its `Options` to [`Options`].
macro_rules! register {
    ($($suite:ident),* $(,)?) => {
        $(pub mod $suite;)*

        /// Every suite, in the order in which they run when none is named.
        pub(crate) const SUITES: &[&Suite] = &[$(&$suite::SUITE),*];

        /// Which cases of the built-in suites to run.
        #[derive(Clone, Debug, Default, clap::Args)]
        #[group(id = "suites")]
        #[non_exhaustive]
        pub struct Options {
            /// Your own data instead of generated data: a scene, keys or boxes
            #[arg(long, value_name = "FILE")]
            pub input: Option<PathBuf>,
            /// Seed for generated data [default: 1]
            #[arg(long, value_name = "N")]
            pub seed: Option<u64>,
            /// Run every arm and case, not only the main ones
            #[arg(long)]
            pub all: bool,
            /// Whether to leave out the edge cases, which exist only to test an arm, unless they are asked for.
            #[arg(skip)]
            pub(crate) only_typical: bool,
            $(
                /// The options of the suite that this field is named after.
                #[command(flatten)]
                pub $suite: $suite::Options,
            )*
        }
    };
}

register! {
    lights,
    sort,
    lbvh,
}

/// Whether a name is that of a built-in suite.
pub(crate) fn is_built_in(name: &str) -> bool {
    SUITES.iter().any(|suite| suite.name == name)
}
