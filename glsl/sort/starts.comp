// Onesweep, first: reads the keys once, and finds where each bin of each digit starts in the output.
//
// A workgroup counts its share of the keys in shared memory. The prefix sum of a total is the total of
// the prefix sums, so it sums its own counts and adds those, which spares a dispatch. Any number of
// workgroups will do. Needs 256 threads in a workgroup, and full subgroups, of any size from 4.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "onesweep.glsl"
#include "unsorted.glsl"

layout(local_size_x = BINS) in;

shared uint counts[DIGITS * BINS];

// The padding counts too. It falls in the last bins, which are below none.
void count_keys(uint first) {
    uint held[STARTS_ITEMS];
    [[unroll]] for (uint item = 0; item < STARTS_ITEMS; item++) held[item] = load_key(first + item * BINS);
    [[unroll]] for (uint item = 0; item < STARTS_ITEMS; item++) {
        [[unroll]] for (uint digit = 0; digit < DIGITS; digit++) {
            atomicAdd(counts[digit * BINS + bin_of(held[item], digit)], 1u);
        }
    }
}

void main() RECONVERGES {
    const uint SHARE = BINS * STARTS_ITEMS;
    [[unroll]] for (uint digit = 0; digit < DIGITS; digit++) counts[digit * BINS + slot()] = 0;
    barrier();

    for (uint first = gl_WorkGroupID.x * SHARE; first < size.count; first += gl_NumWorkGroups.x * SHARE) {
        count_keys(first + slot());
    }

    [[unroll]] for (uint digit = 0; digit < DIGITS; digit++) {
        barrier();
        uint start = sum_lower_bins(counts[digit * BINS + slot()]);
        if (start > 0) atomicAdd(state.starts[digit * BINS + slot()], start);
    }
}
