//! The sizes and the uniform block that the host shares with the ranking and one-workgroup kernels.

use bytemuck::{Pod, Zeroable};

/// The threads of a one-workgroup arm.
pub const GROUP_THREADS: u32 = 1024;
/// The number of keys that a one-workgroup arm sorts, padding included.
pub const GROUP_CAPACITY: u32 = GROUP_THREADS * 16;

/// The kernels' uniform block: `Params` in `glsl/sort/params.glsl`.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct SortParams {
    pub count: u32,
    /// For the ranking sort, the length of a sorted run. It is a power of two.
    pub run: u32,
    /// For the radix sort, how many digits to sort by.
    pub passes: u32,
    /// For the radix sort, 1 if it is to record its scans and moves, and otherwise 0.
    pub trace: u32,
}
