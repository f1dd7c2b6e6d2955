// The keys that a dispatch of a radix sort reads. The kernel must also declare `size` (size.glsl).
#include "sentinel.glsl"

layout(binding = 3) readonly buffer Unsorted { uint unsorted[]; };

// Past the end of the list this returns SENTINEL, which a stable sort leaves after every real key. The load has
// no branch around it, so that a thread can have several loads in flight.
uint load_key(uint index) {
    return mix(SENTINEL, unsorted[min(index, size.count - 1)], index < size.count);
}
