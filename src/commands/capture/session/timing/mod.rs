//! Turns the events that the layer logs into frames, medians and a timeline, in memory that does not grow with the run.
//!
//! - `logs` reads each device's log, and `order` puts its events into the order of submission.
//! - `device` follows them. It books times in the `ledger`, and has `spans` nest them for the `archive`.
//! - `timeline` puts what the archive kept into the record.

mod archive;
mod device;
mod histogram;
mod ledger;
mod logs;
mod order;
mod spans;
#[cfg(test)]
mod tests;
mod timeline;

pub use self::archive::END_SPANS;
pub use self::ledger::{TimeLedger, TimeOwner};
pub use self::logs::DeviceLogs;
pub use self::timeline::{NamesOfRows, frames, timeline};
