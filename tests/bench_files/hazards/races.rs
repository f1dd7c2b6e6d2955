//! What orders two accesses, and what does not.

use serde_json::json;

use super::{GLSL, HLSL, Project, WGSL, assert_as_marked, results};
use crate::common::{Expect, subgroup_sizes};

#[test]
fn a_barrier_orders_only_the_memory_and_the_scope_that_it_names() {
    GLSL.finds(&[
        "s[t] = x[i]; barrier(); y[i] = s[63 - t];",
        "s[t] = x[i]; // race\n memoryBarrierShared();\n y[i] = s[63 - t]; // race",
        "s[t] = x[i]; // race\n controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, 0, 0);\n y[i] = s[63 - t]; // race",
        "z[i] = x[i]; // race\n barrier();\n y[i] = z[i ^ 63]; // race",
        "z[i] = x[i]; // race\n barrier(); memoryBarrierBuffer();\n y[i] = z[i ^ 63]; // race",
        "z[i] = x[i]; // race\n memoryBarrierImage(); barrier();\n y[i] = z[i ^ 63]; // race",
        "z[i] = x[i]; memoryBarrierBuffer(); barrier(); y[i] = z[i ^ 63];",
        "if (t == 0) { z[w] = x[i]; groupMemoryBarrier(); } barrier(); y[i] = z[w];",
        "z[i] = x[i]; // race\n memoryBarrierBuffer(); barrier();\n y[i] = z[i ^ 64]; // race",
    ]);
}

#[test]
fn a_subgroup_barrier_orders_one_subgroup_of_any_size() {
    let place = "t = gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;\n";
    let kernels = [
        "s[t] = x[i]; subgroupBarrier(); y[i] = s[t ^ 1];",
        "s[t] = x[i]; if (gl_SubgroupID == 1) { subgroupBarrier(); y[i] = s[t ^ 1]; } else { y[i] = 0; }",
        "s[t] = x[i]; // race\n subgroupBarrier();\n y[i] = s[t ^ 32]; // race",
        "subgroupBarrier();\n s[t] = x[i]; // race\n y[i] = s[t ^ 1]; // race\n subgroupBarrier();",
        "s[t] = x[i]; // race\n y[i] = subgroupBroadcastFirst(t);\n y[i] += s[t ^ 1]; // race",
    ]
    .map(|kernel| format!("{place}{kernel}"));
    let project = GLSL.project(&kernels.each_ref().map(String::as_str), 4);
    for size in subgroup_sizes() {
        let mut command = project.run("verify bench.toml --json");
        let record = command.env("LP_NATIVE_VECTOR_WIDTH", (32 * size).to_string()).exits(1).json();
        for (index, kernel) in kernels.iter().enumerate() {
            assert_as_marked(&GLSL.source(kernel), &record["results"][index]);
        }
    }
}

#[test]
fn atomics_and_equal_stores_do_not_race_with_each_other() {
    GLSL.finds(&[
        "atomicAdd(z[0], x[i]); y[i] = 0;",
        "z[0] = 7; s[0] = 7; y[i] = 0;",
        "z[0] = t; // race\n y[i] = 0;",
        "z[0] = w; // race\n y[i] = 0;",
        "s[0] = 7; // race\n y[i] = s[0]; // race",
        "s[t] = 0; // race\n atomicAdd(s[x[i] % 64], 1); // race\n barrier(); y[i] = s[t];",
        "s[t] = 0; barrier();\n y[i] = atomicAdd(s[x[i] % 64], 1); // race\n y[i] += s[t]; // race",
        "shared vec4 v; --- v = vec4(1, 2, 3, 4); barrier(); y[i] = uint(v.y);",
        "shared vec4 v; ---\n v = vec4(1, 2, 3, t == 5 ? -4 : 4); // race\n y[i] = 0;",
    ]);
}

#[test]
fn only_the_same_bytes_race() {
    GLSL.finds(&[
        "shared uint8_t b[64]; --- b[t] = uint8_t(t); y[i] = uint(b[t]);",
        "shared float16_t h[64]; ---\n h[t / 2] = float16_t(t); // race\n y[i] = 0;",
        "shared uvec4 v[16]; --- v[t / 4][t % 4] = t; y[i] = v[t / 4][t % 4];",
        "shared uvec4 v[16]; ---\n v[t / 4][t % 4] = t; // race\n uvec4 all = v[t / 4]; // race\n y[i] = all.x;",
        "struct P { vec3 a; uint b; }; shared P p[32]; ---
         if (t % 2 == 0) p[t / 2].a = vec3(t); else p[t / 2].b = t; y[i] = 0;",
        "shared mat4 m[4]; --- m[t / 16][t / 4 % 4][t % 4] = float(t); y[i] = 0;",
    ]);
}

/// Each workgroup leaves a word, and the last to finish adds them up and clears the counter.
fn last_one_adds(fence: &str, mark: &str) -> String {
    format!(
        "y[i] = 0;
         if (t == 0) {{
             z[1 + w] = x[i]; // {mark}
             {fence}
             if (atomicAdd(z[0], 1) == gl_NumWorkGroups.x - 1) {{
                 {fence}
                 for (uint k = 0; k < gl_NumWorkGroups.x; k++) y[i] += z[1 + k]; // {mark}
                 z[0] = 0;
             }}
         }}"
    )
}

#[test]
fn workgroups_hand_data_on_through_atomics_and_fences_and_in_no_other_way() {
    GLSL.finds(&[
        &last_one_adds("memoryBarrierBuffer();", ""),
        &last_one_adds("", "race"),
        &last_one_adds("groupMemoryBarrier();", "race"),
        // All threads write, and one signals for them.
        "z[64 + i % 192] = 7; memoryBarrierBuffer(); barrier();
         if (t == 0) s[0] = atomicAdd(z[0], 1);
         barrier(); y[i] = 0;
         if (s[0] == 3) { memoryBarrierBuffer(); y[i] = z[64 + t] + z[128 + t]; }",
        // The second of two threads to arrive goes on, as in a refit, whether or not they share a workgroup.
        "y[i] = x[i]; memoryBarrierBuffer();
         uint other = t < 32 ? i ^ 1 : i ^ 64;
         if (atomicAdd(z[min(i, other)], 1) == 1) { memoryBarrierBuffer(); y[i] += y[other]; }",
        "y[i] = 0; if (t == 0) { z[w + 8] = 1; atomicStore(z[w], 1u, gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsRelease);
         if (atomicLoad(z[w ^ 1], gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsAcquire) == 1) y[i] = z[(w ^ 1) + 8]; }",
        // Atomics that nobody heeds, or that no other workgroup sees, order nothing.
        "y[i] = 0; atomicAdd(z[0], 1);\n if (t == 0) z[1] = w; // race\n memoryBarrierBuffer(); atomicAdd(z[0], 1);",
        "y[i] = atomicAdd(z[8 + w], 1);\n if (t == 0) z[1] = w; // race\n memoryBarrierBuffer(); atomicAdd(z[8 + w], 1);",
    ]);
}

#[test]
fn what_a_sample_cannot_tell_is_unchecked_and_sanitize_tells() {
    let unordered = "y[i] = atomicAdd(z[8 + w], 1) * 0;\n if (t == 0) z[1] = w; // race
                     memoryBarrierBuffer(); atomicAdd(z[8 + w], 1);";
    let in_one_workgroup = "s[t] = x[i]; // race\n if (w != 333) barrier();\n y[i] = s[63 - t] * 0; // race";
    let project = GLSL.project(&[unordered, in_one_workgroup], 1000);
    let sampled = results(&project, "");
    assert!(
        sampled
            .iter()
            .all(|result| result["hazards"] == json!([]) && result["verdict"] == "verified")
    );
    assert!(
        sampled[0]["coverage"]["unchecked"][0]["label"]
            .as_str()
            .unwrap()
            .starts_with("whether atomics order it")
    );
    assert_eq!(sampled[1]["coverage"]["workgroups"], 1000);
    assert_eq!(sampled[1]["coverage"]["traced_workgroups"], 20);

    let whole = results(&project, "--sanitize");
    assert_as_marked(&GLSL.source(unordered), &whole[0]);
    assert_as_marked(&GLSL.source(in_one_workgroup), &whole[1]);
    assert_eq!(whole[1]["hazards"][0]["workgroup"], json!([333, 0, 0]));
    assert_eq!(whole[1]["coverage"]["traced_workgroups"], 1000);
}

#[test]
fn the_sample_has_the_first_and_the_last_workgroup_and_bounds_are_checked_in_all() {
    let lacks_barrier =
        |group| format!("s[t] = x[i]; // race\n if (w != {group}) barrier();\n y[i] = s[63 - t]; // race");
    let strays = "y[i] = 0;\n if (w == 333) s[t + 1] = 0; // bounds";
    let parts = "y[i] = 0; if (w == 333 && t == 9) return;\n barrier(); // barrier";
    GLSL.finds_with("", 1000, &[&lacks_barrier(0), &lacks_barrier(999), strays, parts]);
}

#[test]
fn a_trace_that_overflows_says_how_much_was_checked() {
    let long = "y[i] = 0; for (uint k = 0; k < 10000; k++) { s[t] = k; barrier(); y[i] += s[63 - t] - k; barrier(); }";
    let project = GLSL.project(&[long], 1);
    let coverage = &results(&project, "")[0]["coverage"];
    let [events, dropped] = ["events", "dropped_events"].map(|field| coverage[field].as_u64().unwrap());
    assert_eq!(events + dropped, 64 * (1 + 6 * 10_000));
    assert!(events > 0 && events <= 2 << 20, "{events}");
    let said = project.run("verify bench.toml").exits(0).stdout;
    assert!(said.contains(&format!("the first {}%", 100 * events / (events + dropped))), "{said}");
    assert_eq!(results(&project, "--sanitize")[0]["coverage"]["dropped_events"], 0);
}

#[test]
fn wgsl_and_hlsl_have_the_same_rules() {
    WGSL.finds(&[
        "s[t] = x[i]; workgroupBarrier(); y[i] = s[63 - t];",
        "s[t] = x[i]; // race\n y[i] = s[63 - t]; // race",
        "z[i] = x[i]; storageBarrier(); y[i] = z[i ^ 63];",
        "z[i] = x[i]; // race\n workgroupBarrier();\n y[i] = z[i ^ 63]; // race",
        "if t == 0 { s[0] = x[i]; } y[i] = workgroupUniformLoad(&s[0]); if t == 1 { s[0] = 0; }",
    ]);
    WGSL.finds_with("--compiler tint", 4, &["s[t] = x[i]; // race\n y[i] = s[63 - t]; // race"]);
    HLSL.finds(&[
        "s[t] = x[i]; GroupMemoryBarrierWithGroupSync(); y[i] = s[63 - t];",
        "s[t] = x[i]; // race\n GroupMemoryBarrier();\n y[i] = s[63 - t]; // race",
        "z[i] = x[i]; DeviceMemoryBarrierWithGroupSync(); y[i] = z[i ^ 63];",
        "z[i] = x[i]; // race\n GroupMemoryBarrierWithGroupSync();\n y[i] = z[i ^ 63]; // race",
    ]);
}

#[test]
fn two_bindings_of_one_buffer_are_the_same_memory() {
    let kernels = ["y[i] = x[i] + 1;", "uint next = x[i ^ 1]; // race\n y[i] = next; // race"];
    let project =
        GLSL.project(&kernels, 4)
            .edit("bench.toml", "output = true", "output = true, fill = 'random'");
    let project =
        project
            .edit("bench.toml", "['x', 'y'", "['y', 'y'")
            .edit("bench.toml", "['x', 'y'", "['y', 'y'");
    for (kernel, result) in kernels.iter().zip(results(&project, "")) {
        assert_as_marked(&GLSL.source(kernel), &result);
    }
}

#[test]
fn storage_images_race_but_not_outside_their_edges() {
    let kernels = [
        "imageStore(image, at, uvec4(1)); memoryBarrierImage(); barrier(); y[n] = imageLoad(image, at ^ 1).x;",
        "imageStore(image, at, uvec4(1)); // race\n barrier();\n y[n] = imageLoad(image, at ^ 1).x; // race",
        "imageStore(image, at + 16, uvec4(n)); imageStore(image, ivec2(-1), uvec4(n)); y[n] = 0;",
        "imageAtomicAdd(image, ivec2(0), 1); y[n] = 0;",
        "imageAtomicAdd(image, ivec2(3, 2), 1); // race\n y[n] = imageLoad(image, at).x; // race",
    ];
    let source = |kernel| {
        format!(
            "#version 450\nlayout(local_size_x = 8, local_size_y = 8) in;
             layout(binding = 0, r32ui) uniform uimage2D image; layout(binding = 1) buffer Y {{ uint y[]; }};
             void main() {{ ivec2 at = ivec2(gl_GlobalInvocationID); uint n = at.y * 16 + at.x;\n{kernel}\n}}"
        )
    };
    let mut bench = "[images]\nimage = { format = 'r32uint', size = [16, 16], fill = 'zero' }\n\
                     [buffers]\ny = { type = 'u32', count = 256, output = true, expect = 0 }\n"
        .to_owned();
    let project = Project::new(&[]);
    for (index, kernel) in kernels.into_iter().enumerate() {
        project.write(&format!("k{index}.comp"), source(kernel));
        bench += &format!(
            "[[arm]]\nname = 'k{index}'\npass = [{{ shader = 'k{index}.comp', bind = ['image', 'y'], groups = [2, 2] }}]\n"
        );
    }
    project.write("bench.toml", bench);
    let results = results(&project, "");
    kernels
        .into_iter()
        .zip(&results)
        .for_each(|(kernel, result)| assert_as_marked(&source(kernel), result));
    assert_eq!(
        results[4]["hazards"][0]["label"],
        "thread 19 of workgroup (0, 0, 0) reads texel (3, 2) of `image`"
    );
}
