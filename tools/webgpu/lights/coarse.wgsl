// A3's masks: for each coarse cell of 4x4x4, a bit per sorted light. They are zero between frames.
#import "grid.wgsl"

// The first pair of words of a coarse cell's mask.
fn coarse_start(at: vec3u) -> u32 {
    let size = (grid.size + COARSE_SIDE - 1) / COARSE_SIDE;
    return (at.x + size.x * (at.y + size.y * at.z)) * ((grid.light_count + 63) / 64);
}
