// One thread zeroes the allocation counter of Format A's list, for the arms that have no prepass to do that.

@group(0) @binding(0) var<storage, read_write> counter: u32;

@compute @workgroup_size(1)
fn main() {
    counter = 0;
}
