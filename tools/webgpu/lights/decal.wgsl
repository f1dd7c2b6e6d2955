// The engine's table of decals, in world space.

struct DecalRow {
    position: vec3f,
    // Each column is one of the box's axes times its half-extent: the vector from the centre to a face.
    half_axes: mat3x3f,
}

@group(0) @binding(5) var<storage> decals: array<DecalRow>;

// How far a box extends from its centre in the direction of `normal`, multiplied by the length of `normal`.
fn box_reach(half_axes: mat3x3f, normal: vec3f) -> f32 {
    let reaches = abs(normal * half_axes);
    return reaches.x + reaches.y + reaches.z;
}
