#version 450
// Merges the sorted runs of keys that depth_sort leaves in `runs`, and writes `ranked` and `order.entries`.
// Each thread takes one key. No two keys are equal, so a key's rank is the number of smaller keys, and one
// binary search of each run counts those.
#extension GL_GOOGLE_include_directive : require
#include "ranked.glsl"

layout(local_size_x = 64) in;

layout(binding = 8) buffer Order { ORDER_MEMBERS } order;
layout(binding = 11) writeonly buffer Ranks { Ranked ranked[]; };
layout(binding = 12) readonly buffer Runs { uint runs[]; };

void main() {
    if (gl_GlobalInvocationID.x >= sorted.count) return;
    uint key = runs[gl_GlobalInvocationID.x];
    uint rank = 0;
    for (uint first = 0; first < sorted.count; first += RUN) {
        uint low = first;
        for (uint high = min(first + RUN, sorted.count); low < high;) {
            uint middle = (low + high) / 2;
            if (runs[middle] < key) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        rank += low - first;
    }
    ranked[rank] = ranked_light(key & INDEX_MASK, order.range);
    order.entries[rank] = lights[key & INDEX_MASK].entry;
}
