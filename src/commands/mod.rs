//! One module for each command: options in, record out.

pub mod bench;
pub mod calibrate;
pub mod capture;
pub mod cross;
pub mod diff;
pub mod explain;
mod flags;
pub mod lowering;
mod recorder;
mod selection;
pub mod stats;
pub mod tune;
