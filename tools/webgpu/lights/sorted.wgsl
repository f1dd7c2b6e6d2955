// The prepass's output: the visible lights in view space, in order of type and id, each with its box of cells.
#import "light.wgsl"

struct Sorted {
    point_count: u32,
    count: u32,
    boxes: array<vec2u>,
}

@group(0) @binding(4) var<storage> sorted: Sorted;
@group(0) @binding(5) var<storage> lights: array<Light>;
