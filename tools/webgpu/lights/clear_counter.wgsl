// Clears the list's allocator, for arms that have no prepass to do it.

@group(0) @binding(0) var<storage, read_write> counter: u32;

@compute @workgroup_size(1)
fn main() {
    counter = 0;
}
