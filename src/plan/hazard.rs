//! The ways in which a kernel can be wrong although its output is right.

use serde::{Deserialize, Serialize};

/// What kind of fault a hazard is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum HazardKind {
    /// The threads of a workgroup do not all reach the same barrier.
    Barrier,
    /// A write out of bounds, or a read whose value reaches an output.
    Bounds,
    /// Two threads touch the same bytes, one of them writes, and nothing orders them.
    Race,
    /// Workgroup or private memory that nobody wrote reaches an output.
    #[serde(alias = "uninitialized")]
    Uninitialised,
}

impl std::fmt::Display for HazardKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Barrier => "barrier",
            Self::Bounds => "bounds",
            Self::Race => "race",
            Self::Uninitialised => "uninitialised",
        })
    }
}
