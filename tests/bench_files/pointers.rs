//! Buffers' addresses, arrays of descriptors, and texel buffers.

use crate::{Project, each, glsl};

/// Timing moves the buffers, so the check after it fails if an address is left behind.
#[test]
fn addresses_follow_their_buffers() {
    let shader = glsl(
        "#extension GL_EXT_buffer_reference_uvec2 : require
        #extension GL_EXT_buffer_reference : require
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
        layout(binding = 0) uniform Block { uint64_t first; uvec2 second; };
        layout(push_constant) uniform Push { Words sum; };
        void main() { uint i = gl_WorkGroupID.x; sum.at[i] = Words(first).at[i] + Words(second).at[i]; }",
    );
    let file = r#"[buffers]
        a = { type = "u32", count = 4, fill = "sequence" }
        between = { type = "u32", count = 2 }
        out = { type = "u32", count = 2, output = true, expect = [4, 8] }
        [uniforms]
        halves = { first = "a", second = "a[2:]" }
        twice = { first = "between", second = "between" }
        [[arm]]
        name = "a"
        pass = [
            { shader = "a.comp", bind = ["halves"], push.sum = "between", reads = ["a"], groups = 2 },
            { shader = "a.comp", bind = ["twice"], push.sum = "out", reads = "between", groups = 2 },
        ]"#;
    let project = Project::new(&[("bench.toml", file), ("a.comp", &shader)]);
    assert_eq!(each(&project.passes("bench --iterations 40"), "verdict"), ["verified"]);
    project.fails(&[
        ("a[2:]", "a[1:]", 1, "out[0] is 2"),
        ("sum = \"out\"", "sum = \"outt\"", 2, "unknown buffer `outt`; did you mean `out`?"),
        ("sum = \"between\"", "sum = \"out\"", 2, "reads `between`, which no earlier pass writes"),
        ("reads = [\"a\"]", "reads = [\"out\"]", 2, "\"out\" is none"),
    ]);
}

#[test]
fn arrays_of_descriptors_and_texel_buffers_are_bound() {
    let shader = glsl(
        "#extension GL_EXT_nonuniform_qualifier : require
        layout(binding = 0) readonly buffer Part { uint word; } parts[3];
        layout(binding = 1) uniform sampler2D photos[];
        layout(binding = 2) uniform samplerBuffer colours;
        layout(binding = 3) uniform usamplerBuffer shorts;
        layout(binding = 4, rg32f) writeonly uniform imageBuffer o;
        void main() {
            int i = int(gl_WorkGroupID.x);
            float sum = texelFetch(photos[18 * (i % 2)], ivec2(0), 0).x + texelFetch(colours, i).y + texelFetch(shorts, i).x;
            imageStore(o, i, vec4(parts[i].word, sum, 0, 0));
        }",
    );
    let file = format!(
        r#"[buffers]
        one = {{ type = "u32", count = 1, fill = 1 }}
        two = {{ type = "u32", count = 1, fill = 2 }}
        colours = {{ format = "rg8snorm", count = 3, fill = [0, -1] }}
        shorts = {{ type = "u16", count = 3, fill = [100, 200, 300] }}
        out = {{ type = "f32", count = 6, output = true, expect = [1, 109, 2, 219, 2, 309] }}
        [images]
        ten = {{ format = "r16float", size = [1, 1], fill = 10 }}
        twenty = {{ format = "r32float", size = [1, 1], fill = 20 }}
        [samplers]
        s = {{}}
        [[arm]]
        name = "a"
        pass = [{{ shader = "a.comp", bind = [["one", "two"], [{} "twenty + s"], "colours", "shorts", "out"], groups = 3 }}]"#,
        "'ten + s', ".repeat(18)
    );
    let project = Project::new(&[("bench.toml", &file), ("a.comp", &shader)]);
    project.passes("bench --iterations 2");
    project.fails(&[
        ("[\"one\", \"two\"]", "[\"two\", \"one\"]", 1, "out[0] is 2.0"),
        ("[\"one\", \"two\"]", "['one', 'one', 'one', 'one']", 2, "has room for 3, not 4"),
        ("type = \"u16\"", "type = \"f16\"", 2, "has texels of u32, but `shorts` is r16float"),
    ]);
    project
        .edit("bench.toml", "rg8snorm", "rg64float")
        .cannot_run("a texel buffer of rg64float, which this device lacks");
}
