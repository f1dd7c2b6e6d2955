//! The layer's part of `--lift`: it follows what each call uses, and records copies of that around a wanted call.

pub mod bindings;
pub mod calls;
mod candidates;
pub mod copied;
mod describe;
pub mod descriptors;
pub mod drawing;
pub mod graphics;
pub mod keep_alive;
pub mod open_pass;
pub mod pipeline_state;
pub mod recorded;
pub mod render_passes;
pub mod resources;
pub mod samples;
pub mod snapshot;
mod transfers;
mod usage;
