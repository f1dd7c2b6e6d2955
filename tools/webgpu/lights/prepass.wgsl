// The buffers that the prepass fills, for its last dispatch. `sorted.wgsl` reads them.
#import "tables.wgsl"

struct Sorted {
    point_count: u32,
    count: u32,
    boxes: array<vec2u>,
}

@group(0) @binding(4) var<storage, read_write> sorted: Sorted;
@group(0) @binding(5) var<storage, read_write> lights: array<Light>;
// The first word of the arm's allocator, cleared here to spare a dispatch.
@group(0) @binding(7) var<storage, read_write> counter: u32;

// One thread's share, given its slot's word of the mask and the visible lights before that word.
fn prepare(slot: u32, bits: u32, before: u32) {
    let bit = 1u << (slot % 32);
    let index = before + countOneBits(bits & (bit - 1));
    let is_visible = (bits & bit) != 0;
    let through = index + u32(is_visible);
    if slot == 0 { counter = 0; }
    if slot + 1 == max(grid.point_count, 1) { sorted.point_count = select(0, through, grid.point_count > 0); }
    if slot + 1 == max(grid.light_count, 1) { sorted.count = through; }
    if !is_visible { return; }
    let light = view_light(entry_of(slot));
    lights[index] = light;
    sorted.boxes[index] = light_box(light.bound);
}
