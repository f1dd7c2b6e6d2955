// What the two forms of M1's second dispatch share: its inputs, and counting the bits of a mask.
#import "mask.wgsl"

// The greatest subgroup has two to this power of lanes.
const SUBGROUP_STEPS = 7u;

@group(0) @binding(4) var<storage> masks: array<vec4u>;
@group(0) @binding(6) var<storage> cones: array<Cone>;

var<private> thread: Thread;

// The bits of a word that come before bit `end` of the whole mask.
fn bits_before(word: u32, end: u32) -> u32 {
    let count = u32(clamp(i32(end - word * 32), 0, 32));
    return ~((~0u << (count / 2)) << (count - count / 2));
}

// The place of the set bit that has `count` others below it.
fn nth_bit(bits: u32, count: u32) -> u32 {
    var end = 0u;
    for (var i = 0u; i < 5; i++) {
        let step = 16u >> i;
        end += select(0, step, countOneBits(bits << (32 - end - step)) <= count);
    }
    return end;
}

// NVIDIA's subgroupInclusiveAdd allows for idle lanes, and takes twice the shuffles of this.
fn running_sum(own: u32) -> u32 {
    var sum = own;
    for (var i = 0u; i < SUBGROUP_STEPS; i++) {
        let step = 1u << i;
        if step < thread.lanes { sum += select(0, subgroupShuffleUp(sum, step), thread.lane >= step); }
    }
    return sum;
}

// The rest of the test, for a spot that passes the cell's planes. `sphere` is the cell's.
fn spot_passes(cell: Cell, sphere: vec4f, cone: Cone) -> bool {
    let apex = cone.apex_and_reach;
    let direction = cone.direction_and_cosine;
    let sine = cone.sine_and_source_radius;
    let spot = Light(vec4f(), apex.xyz, apex.w, direction.xyz, direction.w, sine.x, sine.y, 0);
    var passes = passes_cone(sphere, spot);
#ifdef CONE_PLANE
    passes = passes && passes_cone_plane(cell, sphere.xyz, spot);
#endif
    return passes;
}
