// The buffers that one stage of a radix sort reads and writes. With PAIRS, each key has a value that moves with
// it. The kernel must also declare `size` (size.wgsl).
#import "unsorted.wgsl"

@group(0) @binding(4) var<storage, read_write> keys: array<u32>;

#ifdef PAIRS
@group(0) @binding(5) var<storage, read> unsorted_values: array<u32>;
@group(0) @binding(6) var<storage, read_write> values: array<u32>;

// Past the end of the list this returns the last value, so the load needs no branch.
fn load_value(index: u32) -> u32 {
    return unsorted_values[min(index, size.count - 1)];
}
#endif
