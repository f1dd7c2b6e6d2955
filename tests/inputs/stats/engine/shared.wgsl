// An include: it has no entry point.
struct Varyings { @builtin(position) position: vec4f, @location(0) uv: vec2f }
