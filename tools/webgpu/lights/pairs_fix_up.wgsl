// L1's last dispatch. A cell that went over the cap holds whichever hits arrived first, but Format A requires
// the smallest ids. A workgroup takes one cell of `crowded` at a time. For each type of light that is at the
// cap, it tests the lights again in order of id, one light per thread, and rewrites the cell's entries in
// `list`. Needs no optional feature.
#import "cell.wgsl"
#import "list.wgsl"
#import "pairs.wgsl"
#import "sorted.wgsl"

const THREADS = 256u;
const WORDS = THREADS / 32;

@group(0) @binding(6) var<storage> cells: array<vec2u>;
@group(0) @binding(12) var<storage> crowded: Cells;

// One bit per thread, set if the thread's light passed. Unlike a ballot, this keeps the lights' order however
// the lanes of a subgroup map to threads.
var<workgroup> passers: array<atomic<u32>, WORDS>;
var<workgroup> taken_so_far: u32;

// Of the lights from `begin` up to `end`, writes the first CAP that pass to the list, from entry `first` on.
fn rewrite(thread: u32, at: vec3u, begin: u32, end: u32, first: u32) {
    let bit = 1u << (thread % 32);
    var taken = 0u;
    for (var start = begin; start < end && taken < CAP; start += THREADS) {
        let index = start + thread;
        if thread < WORDS { atomicStore(&passers[thread], 0); }
        let passed = index < end && boxes_overlap(sorted.boxes[index], vec2u(pack_corner(at)))
            && passes_planes_and_cone(at, lights[index]);
        workgroupBarrier();
        if passed { atomicOr(&passers[thread / 32], bit); }
        workgroupBarrier();
        var place = taken + countOneBits(atomicLoad(&passers[thread / 32]) & (bit - 1));
        for (var word = 0u; word < thread / 32; word++) {
            place += countOneBits(atomicLoad(&passers[word]));
        }
        if passed && place < CAP {
            store_entry(first + place, lights[index].entry & ID_MASK);
        }
        if thread == THREADS - 1 { taken_so_far = place + u32(passed); }
        taken = workgroupUniformLoad(&taken_so_far);
    }
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    for (var i = group.x; i < crowded.count; i += groups.x) {
        let at = cell_position(crowded.cells[i]);
        let cell = cells[crowded.cells[i]];
        let counts = cell_counts(cell);
        if counts.x == CAP {
            rewrite(thread, at, 0, sorted.point_count, cell_first(cell));
        }
        if counts.y == CAP {
            rewrite(thread, at, sorted.point_count, sorted.count, cell_first(cell) + counts.x);
        }
    }
}
