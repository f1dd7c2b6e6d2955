//! Compares two results, or two places of one, and decides whether any change is a regression. `docs/gate.md` and
//! `docs/comparing-drivers.md` describe the command.

// The comparison itself is in `crate::comparison`, since pages need it too. Here, `sides` compiles the inputs that are
// not saved results, and `show` finds the two listings of one row.
mod show;
mod sides;

pub(crate) use self::show::{compile_listings, saved_listings};
pub(crate) use self::sides::{Sides, is_saved_result};
pub use crate::comparison::{Thresholds, diff, diff_places};
pub use crate::results::{Change, Diff, Figure, Total};
