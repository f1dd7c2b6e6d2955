//! The layer itself, which runs inside the captured program. `loader` has its entry points.
//!
//! Every `unsafe fn` in here has one contract: its arguments are those of a valid Vulkan call that is under way.
#![allow(unsafe_op_in_unsafe_fn, reason = "that contract is all that any block could say")]

mod abi;
mod bindings;
mod chain;
mod descriptors;
mod device;
mod flights;
mod holds;
mod hooks;
mod link;
mod loader;
mod memory;
mod objects;
mod pipelines;
mod receipts;
mod recording;
mod registry;
mod resources;
mod snapshot;
mod support;
mod tracker;
mod traits;
mod watch;
