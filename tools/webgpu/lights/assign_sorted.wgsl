// A1: builds Format A's `cells` and `list` from the prepass's lights, with one thread per cell. The thread
// loops over all the lights twice, first to count and then to write. Needs subgroup arithmetic and ballot, at
// any subgroup size.
//
// FIRST_LIGHT=1 is wrong on purpose, to show that the oracle notices: it skips the first light.
enable subgroups;
#import "sweep.wgsl"

#ifndef FIRST_LIGHT
#define FIRST_LIGHT 0
#endif

fn sweep_lights(sweep: ptr<function, Sweep>, writing: bool) {
    if all(sweep.limit == vec2u()) { return; }
    for (var index: u32 = FIRST_LIGHT; index < sorted.count; index++) {
        meet(sweep, index, sorted.boxes[index], writing);
    }
}

@compute @workgroup_size(4, 4, 4)
fn main(@builtin(global_invocation_id) at: vec3u) {
    var sweep = begin_counting(at);
    sweep_lights(&sweep, false);
    begin_writing(&sweep);
    sweep_lights(&sweep, true);
}
