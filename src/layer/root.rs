//! The root of the layer's own crate, which `build.rs` builds.
//!
//! Each shared file keeps the module path that it has in vkarms, so its `crate::` imports work in both crates.
#![allow(dead_code, reason = "the layer uses only part of the files that it shares")]

#[path = "../message.rs"]
mod message;

#[path = "../plan"]
mod plan {
    mod device;
    mod limits;

    pub use self::device::{Device, DeviceKind, Queue};
    pub use self::limits::Limits;
}

#[path = "../vulkan"]
mod vulkan {
    mod driver_variables;
    pub mod queries;
}

#[path = "mod.rs"]
mod layer;
