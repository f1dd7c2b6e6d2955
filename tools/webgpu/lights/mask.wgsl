// What M1's two dispatches share. Declares no buffer.
//
// A *line* is a column, a row or a slice of the grid. It has a mask with a bit for each slot: the
// points by id, and then the spots. Four neighbouring lines make a *band*, whose words share a
// vector. `masks` holds the bands of columns, then of rows, then of slices.
#import "cell.wgsl"

const BAND = 4u;
// A block is a square of cells in one slice, two bands on a side.
const SIDE = 2 * BAND;

// What the cone test needs of a spot, in view space.
struct Cone {
    apex_and_reach: vec4f,
    direction_and_cosine: vec4f,
    sine_and_source_radius: vec2f,
}

struct Thread {
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) index: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroups: u32,
    @builtin(subgroup_size) lanes: u32,
    @builtin(subgroup_invocation_id) lane: u32,
}

// The number of the first band of columns, of rows and of slices. Bands fill whole blocks.
fn first_bands() -> vec3u {
    let blocks = (grid.size.xy + SIDE - 1) / SIDE;
    return 2 * vec3u(0, blocks.x, blocks.x + blocks.y);
}

fn mask_words() -> u32 {
    return (grid.light_count + 31) / 32;
}
