// The engine's table of decals, in world space.

struct DecalRow {
    position: vec3f,
    // Its columns lead from the centre to three faces: each is a turned axis times its half-extent.
    half_axes: mat3x3f,
}

@group(0) @binding(5) var<storage> decals: array<DecalRow>;

// How far a box reaches from its centre along a normal, times that normal's length.
fn box_reach(half_axes: mat3x3f, normal: vec3f) -> f32 {
    let reaches = abs(normal * half_axes);
    return reaches.x + reaches.y + reaches.z;
}
