@group(0) @binding(0) var image: texture_storage_2d<r32uint, write>;

// Each round needs the result of the round before, so no compiler can skip any.
fn slow_hash(texel: vec2u) -> u32 {
    var hash = texel.y * 128u + texel.x + 1u;
    for (var round = 0u; round < 200u; round++) {
        hash = (hash ^ (hash >> 15u)) * 2654435761u + round;
    }
    return hash;
}

@fragment
fn paint(@builtin(position) position: vec4f) -> @location(0) u32 {
    return slow_hash(vec2u(position.xy));
}

@compute @workgroup_size(8, 8)
fn store(@builtin(global_invocation_id) id: vec3u) {
    textureStore(image, id.xy, vec4u(slow_hash(id.xy)));
}
