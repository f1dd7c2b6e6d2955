// The record that the depth sort of Z1 and Z2 writes for each rank.
#import "format_b.wgsl"
#import "sorted.wgsl"

struct Ranked {
    box: vec2u,
    // The light's index among the prepass's lights.
    index: u32,
    // The first bin that the light touches in the low 16 bits, and one past its last bin in the high 16 bits.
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
