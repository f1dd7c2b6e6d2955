// The keys that a dispatch of a radix sort reads. The kernel must also declare `size` (size.wgsl).
#import "sentinel.wgsl"
#import "size.wgsl"

@group(0) @binding(3) var<storage, read> unsorted: array<u32>;

// Past the end of the list this returns SENTINEL, which a stable sort leaves after every real key. The load has
// no branch around it, so that a thread can have several loads in flight.
fn load_key(index: u32) -> u32 {
    return select(SENTINEL, unsorted[min(index, size.count - 1)], index < size.count);
}
