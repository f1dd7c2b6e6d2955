// The least that a dispatch can do: one thread adds 1 to one word. Its time is the fixed cost of a dispatch.
// Needs no optional feature.

@group(0) @binding(0) var<storage, read_write> counter: u32;

@compute @workgroup_size(1)
fn main() {
    counter += 1u;
}
