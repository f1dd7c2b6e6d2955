//! What an arm may know about the device when it makes its plan.

use serde::{Deserialize, Serialize};

/// A device's limits for compute work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Limits {
    /// The most threads in one workgroup.
    pub threads: u32,
    /// The most threads on each axis of a workgroup.
    pub workgroup_size: [u32; 3],
    /// The most workgroups on each axis of a dispatch.
    pub groups: [u32; 3],
    /// The most shared memory in one workgroup.
    pub shared_bytes: u32,
    /// The largest storage buffer binding.
    pub storage_bytes: u64,
    /// The largest uniform buffer binding.
    pub uniform_bytes: u64,
    /// The most bytes of push constants.
    pub push_constant_bytes: u32,
    /// The most storage buffers that one kernel can bind.
    pub storage_buffers: u32,
    /// The longest side of a 2D image.
    pub image_size: u32,
    /// The size of the largest heap of the device's own memory.
    pub memory_bytes: u64,
    /// The default subgroup size.
    pub subgroup_size: u32,
    /// The least and greatest subgroup size that a compute pipeline can require, if it can.
    pub subgroup_sizes: Option<[u32; 2]>,
    /// Whether compute shaders have subgroup vote, ballot, arithmetic and shuffles.
    pub subgroup_operations: bool,
    /// Whether a compute pipeline can have every subgroup full. `None` where the back end does not say.
    pub full_subgroups: Option<bool>,
}

/// The default limits are the least that Vulkan 1.1 guarantees.
impl Default for Limits {
    fn default() -> Self {
        Self {
            threads: 128,
            workgroup_size: [128, 128, 64],
            groups: [65_535; 3],
            shared_bytes: 16 << 10,
            storage_bytes: 128 << 20,
            uniform_bytes: 16 << 10,
            push_constant_bytes: 128,
            storage_buffers: 4,
            image_size: 4096,
            memory_bytes: 1 << 30,
            subgroup_size: 1,
            subgroup_sizes: None,
            subgroup_operations: false,
            full_subgroups: None,
        }
    }
}
