//! What the host and the sort's kernels agree on.

use bytemuck::{Pod, Zeroable};

/// The threads of a one-workgroup arm.
pub const GROUP_THREADS: u32 = 1024;
/// The keys that it sorts, padding included.
pub const GROUP_CAPACITY: u32 = GROUP_THREADS * 16;

/// `Params` in glsl/sort/params.glsl.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct SortParams {
    pub count: u32,
    pub run: u32,
    pub passes: u32,
    pub trace: u32,
}
