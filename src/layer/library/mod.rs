//! The layer itself, which runs inside the captured program.
//!
//! - `loader` has the entry points, and `hooks` the Vulkan functions that the layer intercepts.
//! - `state` holds a device's pipelines, resources and descriptors, and `tracker` follows its command buffers.
//! - `recording` adds timestamps to a command buffer, and `lifting` adds the copies that lift a call.
//! - `submissions` reads the results once the device has written them, and `event_log` passes them to the command.
//!
//! Every `unsafe fn` in here has one contract: its arguments are those of a valid Vulkan call that is under way.
#![allow(unsafe_op_in_unsafe_fn, reason = "that contract is all that any block could say")]

mod abi;
mod chain;
mod device;
mod event_log;
mod hooks;
mod launch;
mod lifting;
mod link;
mod loader;
mod memory;
mod next;
mod objects;
mod pass_clock;
mod pipelines;
mod properties;
mod readback;
mod recording;
mod registry;
mod state;
mod steps;
mod submissions;
mod support;
mod tracker;
