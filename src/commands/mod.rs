//! The commands, each as a function that takes options and returns a record. Parsing flags and printing are in `cli`.
//!
//! Each command has a module. The commands that run arms also share three private ones: `selection` turns options into
//! cases and opens the device, `flags` refuses flags that the chosen job would ignore, and `recorder` runs the cases
//! and collects their problems and statistics.

pub mod bench;
pub mod calibrate;
pub mod capture;
pub mod cross;
pub mod diff;
pub mod explain;
mod flags;
pub mod lowering;
pub mod profile;
mod recorder;
mod selection;
pub mod stats;
pub mod tune;
