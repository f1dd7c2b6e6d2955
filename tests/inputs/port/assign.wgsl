// A thread per cell meets every light twice, to count and to write. For a perspective camera.

struct Grid {
    eye: vec3f, slice_start: f32,
    right: vec3f, slice_scale: f32,
    up: vec3f, far: f32,
    forward: vec3f, cell_count: u32,
    size: vec3u, light_count: u32,
    first_edge: vec2f, edge_step: vec2f,
    resolution: vec2u, point_count: u32, decal_count: u32,
    slices_per_octave: f32,
}

struct List {
    allocated: atomic<u32>,
    entries: array<u32>,
}

@group(0) @binding(0) var<uniform> grid: Grid;
@group(0) @binding(1) var<storage> points: array<array<f32, 12>>;
@group(0) @binding(2) var<storage> spots: array<array<f32, 17>>;
@group(0) @binding(3) var<storage> visible: array<u32>;
@group(0) @binding(4) var<storage, read_write> cells: array<vec2u>;
@group(0) @binding(5) var<storage, read_write> list: List;

fn depth(slice: u32) -> f32 {
    return select(grid.slice_start + (exp2(f32(slice) / grid.slices_per_octave) - 1) / grid.slice_scale, 0, slice == 0);
}

fn turned(world: vec3f) -> vec3f {
    return world * mat3x3f(grid.right, grid.up, grid.forward);
}

fn in_planes(at: vec3u, centre: vec3f, radius: f32) -> bool {
    let low = grid.first_edge + vec2f(at.xy) * grid.edge_step;
    let high = low + grid.edge_step;
    let inside = min((centre.xy - low * centre.z) / sqrt(1 + low * low), (high * centre.z - centre.xy) / sqrt(1 + high * high));
    let ends_later = at.z + 1 == grid.size.z || centre.z - radius < depth(at.z + 1);
    return all(inside > vec2f(-radius)) && centre.z + radius > depth(at.z) && ends_later;
}

fn cell_sphere(at: vec3u) -> vec4f {
    let centre = vec3f(grid.first_edge + (vec2f(at.xy) + 0.5) * grid.edge_step, 1) * (depth(at.z) + depth(at.z + 1)) / 2;
    var radius = 0.0;
    for (var i = 0u; i < 8; i++) {
        let corner = at + ((vec3u(i) >> vec3u(0, 1, 2)) & vec3u(1));
        radius = max(radius, distance(centre, vec3f(grid.first_edge + vec2f(corner.xy) * grid.edge_step, 1) * depth(corner.z)));
    }
    return vec4f(centre, radius);
}

fn point_passes(at: vec3u, row: array<f32, 12>) -> bool {
    return in_planes(at, turned(vec3f(row[0], row[1], row[2]) - grid.eye), row[3] + row[8]);
}

fn spot_passes(at: vec3u, row: array<f32, 17>) -> bool {
    let apex = turned(vec3f(row[0], row[1], row[2]) - grid.eye);
    let direction = turned(vec3f(row[12], row[13], row[14]));
    let reach = row[3] + row[8];
    let cosine = row[15];
    let shift = select(0, reach / (2 * cosine * cosine), cosine >= 0.7);
    if !in_planes(at, apex + shift * direction, select(reach, shift + row[8], cosine >= 0.7)) { return false; }
    if at.z + 1 == grid.size.z { return true; }
    let sphere = cell_sphere(at);
    let offset = sphere.xyz - apex;
    let along = dot(offset, direction);
    let outside = length(cross(offset, direction)) * cosine - along * sqrt(1 - cosine * cosine);
    return max(outside, max(along - reach, -along)) <= sphere.w || length(offset) < sphere.w + row[8];
}

fn sweep(at: vec3u, first: u32, writes: bool) -> vec2u {
    var counts = vec2u();
    for (var slot = 0u; slot < grid.light_count; slot++) {
        let kind = u32(slot >= grid.point_count);
        let id = slot - kind * grid.point_count;
        if counts[kind] == 128 || ((visible[slot / 32] >> (slot % 32)) & 1) == 0 { continue; }
        if (kind == 0 && point_passes(at, points[id])) || (kind == 1 && spot_passes(at, spots[id])) {
            let index = first + counts.x + counts.y;
            if writes && index < arrayLength(&list.entries) { list.entries[index] = id; }
            counts[kind]++;
        }
    }
    return counts;
}

@compute @workgroup_size(1)
fn clear() {
    atomicStore(&list.allocated, 0);
}

@compute @workgroup_size(4, 4, 4)
fn assign(@builtin(global_invocation_id) at: vec3u) {
    if any(at >= grid.size) { return; }
    let counts = sweep(at, 0, false);
    let first = atomicAdd(&list.allocated, counts.x + counts.y);
    sweep(at, first, true);
    cells[at.x + grid.size.x * (at.y + grid.size.y * at.z)] = vec2u(counts.x | (counts.y << 8), select(first + 1, 1, all(counts == vec2u())));
}
