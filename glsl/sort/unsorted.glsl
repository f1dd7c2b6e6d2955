// The keys that a dispatch of a radix sort reads. Needs `size`.
#include "sentinel.glsl"

layout(binding = 3) readonly buffer Unsorted { uint unsorted[]; };

// Past the count it is SENTINEL, which a stable sort leaves behind every real key. The load is
// unconditional, so that a thread can have several in flight.
uint load_key(uint index) {
    return mix(SENTINEL, unsorted[min(index, size.count - 1)], index < size.count);
}
