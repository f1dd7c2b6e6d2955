// A vertex and a fragment entry point, an import and a condition.
#import "shared.wgsl"

@vertex
fn place(@location(0) position: vec3f) -> Varyings {
    return Varyings(vec4f(position, 1.0), position.xy);
}

@fragment
fn shade(in: Varyings) -> @location(0) vec4f {
#ifdef RIPPLE
    return sin(in.uv.xyxy * RIPPLE) / cos(in.uv.yyxx);
#else
    return in.uv.xyxy;
#endif
}
