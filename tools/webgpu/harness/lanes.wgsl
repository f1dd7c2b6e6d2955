// Writes to `lanes` the subgroup size that the driver reports to a shader. Needs subgroups.
enable subgroups;

@group(0) @binding(0) var<storage, read_write> lanes: u32;

// A multiple of every subgroup size.
@compute @workgroup_size(128)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(subgroup_size) size: u32) {
    if thread == 0 { lanes = size; }
}
