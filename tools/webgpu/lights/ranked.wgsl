// What Z1's and Z2's depth sort leaves for each rank.
#import "format_b.wgsl"
#import "sorted.wgsl"

struct Ranked {
    box: vec2u,
    // Its place among the prepass's lights.
    index: u32,
    // Its first bin, and in the high half the one after its last.
    bins: u32,
}

fn ranked_light(index: u32, range: f32) -> Ranked {
    let span = bin_span(lights[index].bound, range);
    return Ranked(sorted.boxes[index], index, span.x | (span.y << 16));
}

// Whether a light reaches a tile that lies inside its box.
fn reaches_tile(light: Ranked, tile: vec2u) -> bool {
    return light.box.y < BOX_LOOSE || passes_tile(tile, lights[light.index].bound);
}
