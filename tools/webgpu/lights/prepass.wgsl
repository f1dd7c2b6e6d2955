// The last step of the prepass, shared by prepass_lights and prepass_bits. The prepass compacts the visible
// lights in order of type and id, and gives each a view-space record in `lights` and a box of cells in
// `sorted`. Later kernels read those buffers through sorted.wgsl.
#import "tables.wgsl"

struct Sorted {
    point_count: u32,
    count: u32,
    boxes: array<vec2u>,
}

@group(0) @binding(4) var<storage, read_write> sorted: Sorted;
@group(0) @binding(5) var<storage, read_write> lights: array<Light>;
// The arm's allocation counter. Zeroing it here saves a dispatch.
@group(0) @binding(7) var<storage, read_write> counter: u32;

// Writes the record and the box of the light in `slot`, if that light is visible. `bits` is the word of the
// visible mask that contains the slot, and `before` is the number of visible lights in earlier words. The
// threads of the last point and of the last light also write the counts.
fn prepare(slot: u32, bits: u32, before: u32) {
    let bit = 1u << (slot % 32);
    let index = before + countOneBits(bits & (bit - 1));
    let is_visible = (bits & bit) != 0;
    let through = index + u32(is_visible);
    if slot == 0 { counter = 0; }
    if slot + 1 == max(grid.point_count, 1) {
        sorted.point_count = select(0, through, grid.point_count > 0);
    }
    if slot + 1 == max(grid.light_count, 1) { sorted.count = through; }
    if !is_visible { return; }
    let light = view_light(entry_of(slot));
    lights[index] = light;
    sorted.boxes[index] = light_box(light.bound);
}
