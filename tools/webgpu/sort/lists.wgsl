// What one stage of a radix sort reads and writes. With PAIRS, each key has a value that goes with it.
#import "sentinel.wgsl"
#import "size.wgsl"

@group(0) @binding(3) var<storage, read> unsorted: array<u32>;
@group(0) @binding(4) var<storage, read_write> keys: array<u32>;

// Past the count it is SENTINEL, which a stable sort leaves behind every real key. The load is
// unconditional, so that a thread can have several in flight.
fn load_key(index: u32) -> u32 {
    return select(SENTINEL, unsorted[min(index, size.count - 1)], index < size.count);
}

#ifdef PAIRS
@group(0) @binding(5) var<storage, read> unsorted_values: array<u32>;
@group(0) @binding(6) var<storage, read_write> values: array<u32>;

fn load_value(index: u32) -> u32 {
    return unsorted_values[min(index, size.count - 1)];
}
#endif
