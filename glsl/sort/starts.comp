// Onesweep's histogram pass, which runs before the sweeps. It reads the keys in `unsorted` once. For all four
// digits it finds where each bin starts in the output, and leaves that in `state.starts`.
//
// Each workgroup builds histograms of its share of the keys in shared memory, takes their prefix sums, and adds
// those to `state.starts` with atomics. Adding the prefix sums gives the same result as taking the prefix sum
// of the added histograms, and needs no second dispatch. Any number of workgroups gives the right result.
//
// Needs 256 threads in a workgroup, and full subgroups, of any size from 4.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "onesweep.glsl"
#include "unsorted.glsl"

layout(local_size_x = BINS) in;

shared uint counts[DIGITS * BINS];

// Adds STARTS_ITEMS keys to the histograms. Padding past the end of the list is counted too. That is harmless:
// it falls in each digit's last bin, and no start includes the last bin's count.
void count_keys(uint first) {
    uint held[STARTS_ITEMS];
    [[unroll]] for (uint item = 0; item < STARTS_ITEMS; item++) {
        held[item] = load_key(first + item * BINS);
    }
    [[unroll]] for (uint item = 0; item < STARTS_ITEMS; item++) {
        [[unroll]] for (uint digit = 0; digit < DIGITS; digit++) {
            atomicAdd(counts[digit * BINS + bin_of(held[item], digit)], 1u);
        }
    }
}

void main() RECONVERGES {
    const uint CHUNK = BINS * STARTS_ITEMS;
    [[unroll]] for (uint digit = 0; digit < DIGITS; digit++) {
        counts[digit * BINS + slot()] = 0;
    }
    barrier();

    for (uint first = gl_WorkGroupID.x * CHUNK; first < size.count; first += gl_NumWorkGroups.x * CHUNK) {
        count_keys(first + slot());
    }

    [[unroll]] for (uint digit = 0; digit < DIGITS; digit++) {
        // The first time, this waits for the histograms. After that, it separates the calls of
        // `sum_lower_bins`.
        barrier();
        uint start = sum_lower_bins(counts[digit * BINS + slot()]);
        if (start > 0) atomicAdd(state.starts[digit * BINS + slot()], start);
    }
}
