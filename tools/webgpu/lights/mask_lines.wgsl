// M1, first of two. The planes test separates by axis, so each light meets each column, row and
// slice once, here, instead of once for every cell. A subgroup takes one word of one band.
// Needs full subgroups, of any size.
enable subgroups;
// Every branch around a ballot is the same for a whole subgroup, which the compiler cannot prove.
diagnostic(off, subgroup_uniformity);
#import "mask.wgsl"
#import "tables.wgsl"

// The bands that a workgroup takes. It has enough threads for a subgroup of 32 to take one each.
const BANDS = 4u;

struct List {
    allocated: u32,
}

@group(0) @binding(3) var<storage> visible: array<u32>;
@group(0) @binding(4) var<storage, read_write> masks: array<vec4u>;
@group(0) @binding(6) var<storage, read_write> cones: array<Cone>;
@group(0) @binding(7) var<storage, read_write> list: List;

// The planes test on one axis, for the band that begins at line `first`. Neighbours share a plane.
fn passes_band(axis: u32, first: u32, bound: vec4f) -> vec4<bool> {
    // How far the bound reaches past each plane: towards the later lines, and towards the earlier.
    var reaches: array<vec2f, BAND + 1>;
    if axis == 2 {
        for (var i = 0u; i <= BAND; i++) {
            reaches[i] = vec2f(bound.z + bound.w, bound.w - bound.z) + vec2f(-1, 1) * slice_depth(first + i);
        }
    } else {
        for (var i = 0u; i <= BAND; i++) {
            let slopes = edge_slopes(vec2u(first + i));
            let slope = select(slopes.x, slopes.y, axis == 1);
            let offset = select(bound.x, bound.y, axis == 1) - slope * bound.z;
            reaches[i] = bound.w * sqrt(1 + slope * slope) + vec2f(offset, -offset);
        }
    }
    let later = vec4f(reaches[0].x, reaches[1].x, reaches[2].x, reaches[3].x);
    let earlier = vec4f(reaches[1].y, reaches[2].y, reaches[3].y, reaches[4].y);
    let lines = select(select(grid.size.x, grid.size.y, axis == 1), SLICES, axis == 2);
    return (min(later, earlier) > vec4f()) & (first + vec4u(0, 1, 2, 3) < vec4u(lines));
}

fn fill_word(thread: Thread, band: u32, word: u32) {
    let firsts = first_bands();
    let axis = u32(band >= firsts.y) + u32(band >= firsts.z);
    let first_line = (band - select(select(0, firsts.y, axis == 1), firsts.z, axis == 2)) * BAND;
    var bits = vec4u();
    for (var first = 0u; first < 32; first += thread.lanes) {
        let bit = first + thread.lane;
        let slot = word * 32 + bit;
        var passes = vec4(false);
        if bit < 32 && slot < grid.light_count {
            // Reading the light whether it is visible or not lets the two loads overlap.
            let shown = ((visible[word] >> bit) & 1) != 0;
            let light = view_light(entry_of(slot));
            if band == 0 && slot >= grid.point_count {
                cones[slot - grid.point_count] = Cone(
                    vec4f(light.apex, light.reach), vec4f(light.direction, light.cosine), vec2f(light.sine, light.source_radius));
            }
            passes = passes_band(axis, first_line, light.bound) & vec4(shown);
        }
        for (var i = 0u; i < BAND; i++) { bits[i] |= subgroupBallot(passes[i]).x << first; }
    }
    if thread.lane == 0 { masks[band * mask_words() + word] = bits; }
}

@compute @workgroup_size(32 * BANDS)
fn main(thread: Thread) {
    if all(thread.group == vec3u()) && thread.index == 0 { list.allocated = 0; }
    if thread.group.x >= mask_words() { return; }
    let end = min((thread.group.y + 1) * BANDS, first_bands().z + SLICES / BAND);
    for (var band = thread.group.y * BANDS + thread.subgroup; band < end; band += thread.subgroups) {
        fill_word(thread, band, thread.group.x);
    }
}
