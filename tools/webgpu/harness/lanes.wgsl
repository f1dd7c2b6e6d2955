// Writes down the subgroup size that it is told of. Needs subgroups.
enable subgroups;

@group(0) @binding(0) var<storage, read_write> lanes: u32;

// A multiple of every subgroup size.
@compute @workgroup_size(128)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(subgroup_size) size: u32) {
    if thread == 0 { lanes = size; }
}
