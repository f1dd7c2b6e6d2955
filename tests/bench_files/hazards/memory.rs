//! Accesses out of bounds, and reads of what nobody wrote.

use super::{GLSL, HLSL, Project, WGSL, assert_as_marked, results};

#[test]
fn a_write_out_of_bounds_is_a_hazard_in_any_memory() {
    GLSL.finds(&[
        "y[i] = 0;\n z[i + 1] = 0; // bounds",
        "y[i] = 0;\n z[int(i) - 1] = 0; // bounds",
        "y[i] = 0;\n atomicAdd(z[i + 1], 1); // bounds",
        "y[i] = 0;\n s[t + 1] = 0; // bounds",
        "uint own[4] = uint[](0, 0, 0, 0);\n own[t % 5] = 1; // bounds\n y[i] = own[0];",
        "shared uint tile[9][8]; --- y[i] = 0;\n tile[t / 8][t % 8 + 1] = 0; // bounds",
        "void set(inout uint own[4], uint k) {\n own[k] = 1; // bounds\n } --- uint own[4] = uint[](0, 0, 0, 0); set(own, t); y[i] = 0;",
    ]);
    WGSL.finds(&[
        "y[i + 1] = 0; // bounds",
        "var own: array<u32, 4>;\n own[t % 5] = 1; // bounds\n y[i] = own[0];",
    ]);
    HLSL.finds(&[
        "y[i + 1] = 0; // bounds",
        "s[t + 1] = t; // bounds\n GroupMemoryBarrierWithGroupSync(); y[i] = s[1];",
    ]);
}

#[test]
fn a_read_out_of_bounds_is_a_hazard_only_if_an_output_changes_with_it() {
    GLSL.finds(&[
        "y[i] = x[i + 1]; // bounds",
        "y[i] = min(x[i], x[i + 1]); // bounds",
        "y[i] = x[i + 1] == 0 ? 1 : 0; // bounds",
        "uint next = x[i + 1]; // note\n y[i] = i == 255 ? 0 : next;",
        "z[i] = x[i + 1]; // note\n y[i] = 0;",
        // One thread makes both reads, and the harmless one comes first.
        "uint spare = x[i + 2];\n y[i] = x[i + 1] + (i < 254 ? spare : 0); // bounds",
        // Taken for a count, the value would keep this going for billions of iterations.
        "uint sum = 1;\n uint count = i == 255 ? x[i + 1] : 3; // note
         for (uint k = 0; k < count; k++) sum = sum * sum + k; y[i] = i == 255 ? 0 : sum;",
    ]);
    WGSL.finds(&[
        "y[i] = x[i + 1]; // bounds",
        "let next = x[i + 1]; // note\n y[i] = select(next, 0, i == 255);",
    ]);
    HLSL.finds(&["y[i] = x[i + 1]; // bounds"]);
}

#[test]
fn memory_that_nobody_wrote_is_a_hazard_only_if_an_output_changes_with_it() {
    GLSL.finds(&[
        "if (t < 63) s[t] = t; barrier();\n y[i] = s[63 - t]; // uninitialised",
        "atomicAdd(s[t % 4], 1); // uninitialised\n barrier(); y[i] = s[0];",
        "uint sum;\n for (uint k = 0; k < 4; k++) sum += x[k]; // uninitialised\n y[i] = sum;",
        "uint own[4]; own[t % 4] = 1;\n y[i] = own[0]; // uninitialised",
        "uint global; ---\n y[i] = global; // uninitialised",
        "bool found; if (t == 0) found = true;\n y[i] = found ? 1 : 0; // uninitialised",
        "shared float f[64]; --- if (t > 0) f[t] = -2.0; barrier();\n y[i] = floatBitsToUint(min(f[t], -1.0)); // uninitialised",
        "shared float16_t h[64]; ---\n y[i] = floatBitsToUint(float(h[t])); // uninitialised",
        "if (t == 0) s[0] = 3; barrier(); y[i] = 0;\n for (uint k = 0; k < s[w]; k++) y[i] = y[i] * 3 + 1; // uninitialised",
        "if (t < 32) s[t] = t; barrier();\n uint own = s[t]; // note\n y[i] = t < 32 ? own : 0;",
        "uint own; if (t < 32) own = 1; else own = 2; y[i] = own;",
        "void get(out uint value) { value = 3; } --- uint own; get(own); y[i] = own;",
        "shared bool flags[64]; --- flags[t] = true; barrier(); y[i] = flags[63 - t] ? 1 : 0;",
    ]);
    HLSL.finds(&[
        "if (t < 63) s[t] = t; GroupMemoryBarrierWithGroupSync();\n y[i] = s[63 - t]; // uninitialised",
        "uint sum;\n for (uint k = 0; k < t; k++) sum += x[k]; // uninitialised\n y[i] = sum;",
    ]);
}

#[test]
fn wgsl_zeroes_its_memory_unless_that_is_turned_off() {
    WGSL.finds(&["var own: u32; y[i] = s[t] + own;"]);
    WGSL.finds_with("--compiler naga-no-zeroing", 4, &["y[i] = s[t]; // uninitialised"]);
}

#[test]
fn a_draw_is_checked_for_bounds_in_both_stages() {
    let source = |vertex: &str, fragment: &str| {
        format!(
            "@group(0) @binding(0) var<storage> x: array<f32>;
             @vertex fn corner(@builtin(vertex_index) v: u32) -> @builtin(position) vec4f {{
                 {vertex}
                 return vec4f(f32(v & 1) * 4 - 1, f32(v & 2) * 2 - 1, 0, 1) * (1 + scale);
             }}
             @fragment fn shade(@builtin(position) at: vec4f) -> @location(0) vec4f {{
                 {fragment}
                 return vec4f(value);
             }}"
        )
    };
    let bench = "[buffers]\nx = { type = 'f32', count = 8, fill = 'random' }\n\
                 [images]\nout = { format = 'rgba32float', size = [8, 8], output = true }\n\
                 [[arm]]\nname = 'draw'\n\
                 pass = [{ shader = 'k.wgsl', bind = ['x'], target = 'out', clear = 0, vertices = 3 }]";
    let [vertex, fragment] = ["let scale = x[v];", "let value = x[u32(at.x)];"];
    for source in [
        source(vertex, fragment),
        source("let scale = x[v + 6]; // bounds", fragment),
        source(vertex, "let value = x[u32(at.x) + 1]; // bounds"),
        source(vertex, "let value = x[u32(at.x) + 1]; // note\n if at.x > 7 { discard; }"),
    ] {
        let project = Project::new(&[("bench.toml", bench), ("k.wgsl", &source)]);
        assert_as_marked(&source, &results(&project, "")[0]);
    }
}
