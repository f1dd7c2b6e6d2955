// Onesweep, first: reads the keys once, and finds where each bin of each digit starts in the output.
// A workgroup counts its share of the keys, takes the prefix sums of its own counts, and adds those.
enable subgroups;
// Every branch around a subgroup operation is the same for a whole team, which the compiler cannot prove.
diagnostic(off, subgroup_uniformity);
#import "onesweep.wgsl"
#import "unsorted.wgsl"

var<workgroup> counts: array<atomic<u32>, DIGITS * BINS>;

// The padding counts too. It falls in the last bins, which are below none.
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
    const SHARE = BINS * STARTS_ITEMS;
    thread = input;
    for (var digit = 0u; digit < DIGITS; digit++) {
        atomicStore(&counts[digit * BINS + slot()], 0);
    }
    workgroupBarrier();

    let step = thread.groups.x * SHARE;
    var first = thread.group.x * SHARE;
    for (var left = trips(first, size.count, step); left > 0; left--) {
        count_keys(first + slot());
        first += step;
    }

    for (var digit = 0u; digit < DIGITS; digit++) {
        workgroupBarrier();
        let start = sum_lower_bins(atomicLoad(&counts[digit * BINS + slot()]));
        if start > 0 { atomicAdd(&state.starts[digit * BINS + slot()], start); }
    }
}
