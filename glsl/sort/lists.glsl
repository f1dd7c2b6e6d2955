// The buffers that one stage of a radix sort reads and writes. With PAIRS, each key has a value that moves with
// it. The kernel must also declare `size` (size.glsl).
#include "unsorted.glsl"

layout(binding = 4) writeonly buffer Keys { uint keys[]; };

#ifdef PAIRS
layout(binding = 5) readonly buffer UnsortedValues { uint unsorted_values[]; };
layout(binding = 6) writeonly buffer Values { uint values[]; };

// Past the end of the list this returns the last value, so the load needs no branch.
uint load_value(uint index) {
    return unsorted_values[min(index, size.count - 1)];
}
#endif
