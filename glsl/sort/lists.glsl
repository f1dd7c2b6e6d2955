// What one stage of a radix sort reads and writes. With PAIRS, each key has a value that goes with it.
// Needs `size`.
#include "sentinel.glsl"

layout(binding = 3) readonly buffer Unsorted { uint unsorted[]; };
layout(binding = 4) writeonly buffer Keys { uint keys[]; };

// Past the count it is SENTINEL, which a stable sort leaves behind every real key. The load is
// unconditional, so that a thread can have several in flight.
uint load_key(uint index) {
    return mix(SENTINEL, unsorted[min(index, size.count - 1)], index < size.count);
}

#ifdef PAIRS
layout(binding = 5) readonly buffer UnsortedValues { uint unsorted_values[]; };
layout(binding = 6) writeonly buffer Values { uint values[]; };

uint load_value(uint index) {
    return unsorted_values[min(index, size.count - 1)];
}
#endif
