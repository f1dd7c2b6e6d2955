// The keys that a dispatch of a radix sort reads.
#import "sentinel.wgsl"
#import "size.wgsl"

@group(0) @binding(3) var<storage, read> unsorted: array<u32>;

// Past the count it is SENTINEL, which a stable sort leaves behind every real key. The load is
// unconditional, so that a thread can have several in flight.
fn load_key(index: u32) -> u32 {
    return select(SENTINEL, unsorted[min(index, size.count - 1)], index < size.count);
}
