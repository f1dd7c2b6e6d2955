// M1, dispatch 1 of 2: builds the bit masks of the grid's columns, rows and slices.
//
// A light passes a cell's six planes exactly when it passes the two planes of the cell's column, the two of its
// row and the two of its slice. So this kernel tests each light once per column, row and slice, instead of once
// per cell, and mask_cells combines the results with AND.
//
// It reads the light and decal tables and the `visible` mask, and writes `masks` and `coarse`. It also saves
// each spot's view-space cone in `cones`, and zeroes the allocation counter of `list`.
//
// The workgroup's x is a word of the masks, which covers 32 lights of each kind, and its y selects
// BANDS_PER_GROUP bands. Each team takes one band. Each member tests a light against the band's four lines, and
// ballots collect the results into words.
//
// Needs subgroup ballot and full subgroups, of any size.
enable subgroups;
// Every branch around a ballot is uniform within a team, but the compiler cannot prove that.
diagnostic(off, subgroup_uniformity);
#import "decal.wgsl"
#import "mask.wgsl"
#import "tables.wgsl"

struct List {
    allocated: u32,
}

@group(0) @binding(3) var<storage> visible: array<u32>;
@group(0) @binding(4) var<storage, read_write> masks: array<vec4u>;
@group(0) @binding(6) var<storage, read_write> cones: array<Cone>;
@group(0) @binding(7) var<storage, read_write> list: List;
@group(0) @binding(9) var<storage, read_write> coarse: array<PerKind>;

// Bands are numbered through the columns, then the rows, then the slices. This returns the number of the first
// band of each axis in x, y and z, and the total number of bands in w.
fn first_bands() -> vec4u {
    let bands = (grid.size + BAND - 1) / BAND;
    return vec4u(0, bands.x, bands.x + bands.y, bands.x + bands.y + bands.z);
}

// The planes that bound a band's lines. Line i lies between edges i and i + 1.
struct Band {
    // 0 for columns, 1 for rows and 2 for slices.
    axis: u32,
    // Depths for a band of slices, and screen coordinates for a band of columns or rows.
    edges: array<f32, BAND + 1>,
    // False for a line that lies past the edge of the grid.
    exists: vec4<bool>,
}

fn band_at(number: u32) -> Band {
    let firsts = first_bands();
    var band: Band;
    band.axis = u32(number >= firsts.y) + u32(number >= firsts.z);
    let first = (number - select(select(0, firsts.y, band.axis == 1), firsts.z, band.axis == 2)) * BAND;
    for (var i = 0u; i <= BAND; i++) {
        let edges = tile_edges(vec2u(first + i));
        band.edges[i] = select(select(edges.x, edges.y, band.axis == 1), slice_depth(first + i), band.axis == 2);
    }
    let lines = select(select(grid.size.x, grid.size.y, band.axis == 1), grid.size.z, band.axis == 2);
    band.exists = first + vec4u(0, 1, 2, 3) < vec4u(lines);
    return band;
}

// For each line of the band, whether a shape passes both of the line's planes. A light's shape is `sphere`. A
// decal's shape is the box with `half_axes` around the centre of `sphere`.
fn passes_band(band: Band, kind: u32, sphere: vec4f, half_axes: mat3x3f) -> vec4<bool> {
    let across = vec3f(vec3u(band.axis) == vec3u(0, 1, 2));
    let position = dot(across, sphere.xyz);
    let spread = select(spread_at(sphere.z), 1, band.axis == 2);
    // How far the shape extends past each plane: x on the side of the later lines, and y on the side of the
    // earlier lines. Only the signs matter, so the planes' normals are not normalised.
    var past: array<vec2f, BAND + 1>;
    for (var i = 0u; i <= BAND; i++) {
        let slope = select(slope_at(band.edges[i]), 0, band.axis == 2);
        let of_box = box_reach(half_axes, across - vec3f(0, 0, slope));
        let reach = select(sphere.w * sqrt(1 + slope * slope), of_box, is_decal(kind));
        let offset = position - band.edges[i] * spread;
        past[i] = reach + vec2f(offset, -offset);
    }
    let later = vec4f(past[0].x, past[1].x, past[2].x, past[3].x);
    let earlier = vec4f(past[1].y, past[2].y, past[3].y, past[4].y);
    return (min(later, earlier) > vec4f()) & band.exists;
}

// Tests the light or decal that `bit` stands for, and returns the lines of the band in which the bit is set.
// Every band sees every spot, so only the first band saves the spot's cone.
fn test_bit(band: Band, is_first_band: bool, kind: u32, bit: u32) -> vec4<bool> {
    // A bit past the end of the table reads row 0 and discards the result, so that the loads need no branch.
    let exists = bit < table_sizes()[kind];
    let id = select(0, id_of(kind, bit), exists);
    let slot = select(0, vec3u(0, grid.point_count, grid.light_count)[kind] + id, exists);
    let shown = vec4(exists & (((visible[slot / 32] >> (slot % 32)) & 1) != 0));
#ifdef DECALS
    if kind == DECAL {
        let half_axes = transpose(mat3x3f(grid.right, grid.up, grid.forward)) * decals[id].half_axes;
        return shown & passes_band(band, kind, vec4f(view_position(decals[id].position), 0), half_axes);
    }
#endif
    if kind == POINT {
        return shown & passes_band(band, kind, view_point(id).bound, mat3x3f());
    }
    let spot = view_spot(id);
    if is_first_band & exists {
        cones[id] = Cone(
            vec4f(spot.apex, spot.reach), vec4f(spot.direction, spot.cosine), vec2f(spot.sine, spot.source_radius));
    }
    return shown & passes_band(band, kind, spot.bound, mat3x3f());
}

// The word of every kind for line i of a band.
fn line_of(lines: array<vec4u, KINDS>, i: u32) -> PerKind {
    return per_kind(lines[POINT][i], lines[SPOT][i], lines[KINDS - 1][i]);
}

// Stores one word of a band. Columns and rows go to `masks` and their OR to `coarse`. Slices go to `coarse`
// only.
fn store_band(number: u32, word: u32, lines: array<vec4u, KINDS>) {
    let first_slice = first_bands().z;
    if number < first_slice {
        for (var kind = 0u; kind < KINDS; kind++) {
            masks[mask_index(number, kind, word)] = lines[kind];
        }
        coarse[number * grid.mask_words + word] =
            line_of(lines, 0) | line_of(lines, 1) | line_of(lines, 2) | line_of(lines, 3);
    } else {
        for (var i = 0u; i < BAND; i++) {
            coarse[(first_slice + (number - first_slice) * BAND + i) * grid.mask_words + word] = line_of(lines, i);
        }
    }
}

// A team that has no band to store still runs the tests, because an early exit would put a branch before the
// loads.
@compute @workgroup_size(32 * BANDS_PER_GROUP)
fn main(builtins: Thread) {
    thread = builtins;
    let word = thread.group.x;
    let number = thread.group.y * BANDS_PER_GROUP + team();
    let band = band_at(number);
    var lines = array<vec4u, KINDS>();
    // A team of fewer than 32 members takes several iterations to fill a word.
    for (var left = 32 / team_size(); left > 0; left--) {
        let first = (left - 1) * team_size();
        var passes: array<vec4<bool>, KINDS>;
        for (var kind = 0u; kind < KINDS; kind++) {
            passes[kind] = test_bit(band, number == 0, kind, word * 32 + first + member());
        }
        lines[POINT] |= team_ballots(passes[POINT]) << vec4u(first);
        lines[SPOT] |= team_ballots(passes[SPOT]) << vec4u(first);
        if KINDS > DECAL {
            lines[KINDS - 1] |= team_ballots(passes[KINDS - 1]) << vec4u(first);
        }
    }
    if (member() != 0) | (team() >= BANDS_PER_GROUP) | (number >= first_bands().w) | (word >= grid.mask_words) {
        return;
    }
    store_band(number, word, lines);
    if (number == 0) & (word == 0) { list.allocated = 0; }
}
