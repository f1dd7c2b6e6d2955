// Onesweep's histogram pass, which runs before the sweeps. It reads the keys in `unsorted` once. For all four
// digits it finds where each bin starts in the output, and leaves that in `state.starts`.
//
// Each workgroup builds histograms of its share of the keys in workgroup memory, takes their prefix sums, and
// adds those to `state.starts` with atomics. Adding the prefix sums gives the same result as taking the prefix
// sum of the added histograms, and needs no second dispatch. Any number of workgroups gives the right result.
//
// Needs 256 threads in a workgroup, and full subgroups, of any size from 4.
enable subgroups;
// Every branch around a subgroup operation is uniform within a team, but the compiler cannot prove that.
diagnostic(off, subgroup_uniformity);
#import "onesweep.wgsl"
#import "unsorted.wgsl"

var<workgroup> counts: array<atomic<u32>, DIGITS * BINS>;

// Adds STARTS_ITEMS keys to the histograms. Padding past the end of the list is counted too. That is harmless:
// it falls in each digit's last bin, and no start includes the last bin's count.
fn count_keys(first: u32) {
    var held: array<u32, STARTS_ITEMS>;
    for (var item = 0u; item < STARTS_ITEMS; item++) {
        held[item] = load_key(first + item * BINS);
    }
    for (var item = 0u; item < STARTS_ITEMS; item++) {
        for (var digit = 0u; digit < DIGITS; digit++) {
            atomicAdd(&counts[digit * BINS + bin_of(held[item], digit)], 1);
        }
    }
}

@compute @workgroup_size(BINS)
fn main(input: Thread) {
    const CHUNK = BINS * STARTS_ITEMS;
    thread = input;
    for (var digit = 0u; digit < DIGITS; digit++) {
        atomicStore(&counts[digit * BINS + slot()], 0);
    }
    workgroupBarrier();

    let step = thread.groups.x * CHUNK;
    var first = thread.group.x * CHUNK;
    for (var left = trips(first, size.count, step); left > 0; left--) {
        count_keys(first + slot());
        first += step;
    }

    for (var digit = 0u; digit < DIGITS; digit++) {
        // The first time, this waits for the histograms. After that, it separates the calls of
        // `sum_lower_bins`.
        workgroupBarrier();
        let start = sum_lower_bins(atomicLoad(&counts[digit * BINS + slot()]));
        if start > 0 { atomicAdd(&state.starts[digit * BINS + slot()], start); }
    }
}
