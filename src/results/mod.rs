//! The records that commands return and save as versioned JSON. An unknown value is `None`, never 0.
//!
//! Every record has an [`Envelope`], with its date, its devices and its [`Problem`]s. Each run of an arm in a
//! case is a [`Measurement`], whichever command made it. A [`Document`] holds any record, and loads and saves it.

mod archive;
mod bench;
mod calibration;
mod capture;
mod cross;
mod diff;
mod document;
mod envelope;
mod explain;
mod format_1;
mod frames;
mod hazard;
mod lowering;
mod machine_code;
mod measurement;
mod nullable;
mod peer;
mod profile;
mod raw_statistics;
mod reuse;
mod stats;
mod tune;

pub use archive::*;
pub use bench::*;
pub use calibration::*;
pub use capture::*;
pub use cross::*;
pub use diff::*;
pub use document::*;
pub use envelope::*;
pub use explain::*;
pub use frames::*;
pub use hazard::*;
pub use lowering::*;
pub use machine_code::*;
pub use measurement::*;
pub use peer::*;
pub use profile::*;
pub use raw_statistics::*;
pub use reuse::*;
pub use stats::*;
pub use tune::*;

pub use crate::plan::{
    ArmId, Bound, Case, Counters, Deviation, Device, DeviceKind, HardwareUnit, HazardKind, Limits, Metrics,
    Place, Queue,
};

/// Implements `Deref` from a struct to a part that serde flattens into it. The part's fields then read as the struct's
/// own, as they do in JSON: `record.date`, `result.arm`.
macro_rules! reads_as {
    ($owner:ty, $field:ident: $part:ty) => {
        impl std::ops::Deref for $owner {
            type Target = $part;

            fn deref(&self) -> &$part {
                &self.$field
            }
        }

        impl std::ops::DerefMut for $owner {
            fn deref_mut(&mut self) -> &mut $part {
                &mut self.$field
            }
        }
    };
}
pub(crate) use reads_as;

/// Appends each of the items that the list does not hold yet.
pub(crate) fn add_new<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
