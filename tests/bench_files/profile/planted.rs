//! Small kernels whose figures were worked out on paper. A comment after a line gives them, and any finding there.
//!
//! Unless a test says otherwise, a dispatch has 4 workgroups of 64 threads, which is 8 subgroups of 32.

use super::{findings, line, profile};
use crate::hazards::{GLSL, HLSL, Language, WGSL};

/// The last line of every kernel, which gives the expected output.
const ENDING: &str = "\ny[i] = v * 0u;";

/// Each kernel must have the figures that its comments give, such as `// executions=256`, and only the findings that
/// they name, such as `// finding=divergence`. A figure may be off by the share `tolerance`.
#[track_caller]
fn check_with(language: &Language, flags: &str, groups: u32, tolerance: f64, kernels: &[&str]) {
    let kernels: Vec<String> = kernels.iter().map(|kernel| kernel.to_string() + ENDING).collect();
    let kernels: Vec<&str> = kernels.iter().map(String::as_str).collect();
    let results = profile(&language.project(&kernels, groups), flags);
    assert_eq!(results.len(), kernels.len());

    for (kernel, result) in kernels.iter().zip(&results) {
        let source = language.source(kernel);
        let mut expected_findings = Vec::new();
        for (number, text) in (1..).zip(source.lines()) {
            let Some((_, marks)) = text.split_once("// ") else { continue };
            for (key, value) in marks.split(' ').map(|mark| mark.split_once('=').unwrap()) {
                if key == "finding" {
                    expected_findings.push(format!("{value} {number}"));
                    continue;
                }
                let found = line(result, number)[key].as_f64();
                let is_right = match (found, value.parse::<f64>().ok()) {
                    (Some(found), Some(expected)) => (found - expected).abs() <= expected * tolerance,
                    (found, expected) => found == expected,
                };
                assert!(is_right, "{key} is {found:?} in:\n{text}\n{}", line(result, number));
            }
        }
        let mut found = findings(result);
        found.sort();
        expected_findings.sort();
        assert_eq!(found, expected_findings, "{kernel}\n{}", result["findings"]);
    }
}

#[track_caller]
fn check(language: &Language, kernels: &[&str]) {
    check_with(language, "", 4, 1e-5, kernels);
}

#[test]
fn divergence_in_glsl() {
    check(
        &GLSL,
        &[
            // 64 threads make 100 iterations, and test the condition once more.
            "uint v = x[i]; // executions=256 active_lanes=1 sectors=32 ideal_sectors=32 bank_ways=null
            if (t % 4 == 0) { // executions=256 active_lanes=1
                for (uint k = 0; k < 100; k++) { // executions=6464 active_lanes=0.25
                    v = (v ^ (v >> 7)) * 31 + k; // executions=6400 active_lanes=0.25 finding=divergence
                }
            }",
            // The lanes make 0 to 31 iterations, which is 496 in a subgroup's 31.
            "uint v = x[i];
            for (uint k = 0; k < t % 32; k++) {
                v = (v ^ (v >> 7)) * 31 + k; // executions=3968 active_lanes=0.5 finding=divergence
            }",
            // Whole subgroups take each branch, and none takes the last.
            "uint v = x[i];
            if (t < 32) {
                for (uint k = 0; k < 100; k++) v = v * 31 + k; // executions=12928 active_lanes=1
            } else if (t > 64) {
                v = 5; // executions=0 active_lanes=null
            }",
            // The two calls of one function are apart, and so are the iterations that the lanes skip.
            "uint stir(uint v) {
                return (v ^ (v >> 7)) * 31 + (v ^ (v >> 9)) * 17; // executions=12800 active_lanes=0.5 finding=divergence
            }
            ---
            uint v = x[i];
            for (uint k = 0; k < 50; k++) {
                if ((t + k) % 2 == 0) { v = stir(v); continue; }
                v = stir(v + 1);
            }
            v += 1; // executions=256 active_lanes=1",
            // A quarter of the lanes make one call and all make the other, so 320 executions take 16 requests.
            "uint inner(uint v) {
                return v + 1; // executions=320 active_lanes=0.625
            }
            uint outer(uint v) { return inner(v); }
            ---
            uint v = x[i];
            if (t % 4 == 0) v = outer(v);
            v = inner(v);",
            // Each lane breaks in an iteration of its own, and all meet again after the inner loop.
            "uint v = x[i];
            for (uint j = 0; j < 2; j++) {
                for (uint k = 0; k < 4; k++) {
                    if (k == t % 4) {
                        v += 3; // executions=512 active_lanes=0.25
                        break;
                    }
                }
                for (uint k = 0; k < 200; k++) v = v * 31 + k; // executions=102912 active_lanes=1
            }",
        ],
    );
}

#[test]
fn divergence_in_wgsl() {
    check(
        &WGSL,
        &[
            "var v = x[i]; // executions=256 active_lanes=1 sectors=32 ideal_sectors=32
            if t % 4 == 0 { // executions=256 active_lanes=1
                for (var k = 0u; k < 100; k++) { // executions=6464 active_lanes=0.25
                    v = (v ^ (v >> 7)) * 31 + (v ^ (v >> 9)) * 17 + (v ^ (v >> 11)) * k; // executions=6400 active_lanes=0.25 finding=divergence
                }
            }",
            "var v = x[i];
            for (var k = 0u; k < t % 32; k++) {
                v = (v ^ (v >> 7)) * 31 + (v ^ (v >> 9)) * 17 + (v ^ (v >> 11)) * k; // executions=3968 active_lanes=0.5 finding=divergence
            }",
        ],
    );
}

#[test]
fn with_64_lanes_half_a_workgroup_diverges_and_a_load_is_as_good_as_before() {
    let kernel = "uint v = x[i]; // sectors=32 ideal_sectors=32
        s[t] = v; // bank_ways=1
        if (t < 32) {
            for (uint k = 0; k < 100; k++) v = v * 31 + k; // executions=12928 active_lanes=0.5 finding=divergence
        }";
    check_with(&GLSL, "--lanes 64", 4, 1e-5, &[kernel]);
}

#[test]
fn contended_atomics_in_glsl() {
    check(
        &GLSL,
        &[
            "uint v = x[i];
            atomicAdd(z[0], 0); // executions=256 atomic_lanes=32 atomic_threads=256 sectors=8 finding=atomics",
            "uint v = x[i];
            atomicAdd(z[t % 4], 0); // atomic_lanes=8 atomic_threads=64 finding=atomics",
            "uint v = x[i];
            atomicAdd(z[i], 0); // atomic_lanes=1 atomic_threads=1 sectors=32",
            // One atomic for each workgroup is how a reduction should end.
            "uint v = x[i];
            if (t == 0) {
                atomicAdd(z[0], 0); // executions=4 atomic_lanes=1 atomic_threads=4
            }",
            "uint v = x[i];
            s[t] = 0;
            barrier();
            atomicAdd(s[t / 16], v); // atomic_lanes=16 atomic_threads=null bank_ways=1 finding=atomics",
        ],
    );
}

#[test]
fn contended_atomics_in_wgsl() {
    let tally = |index: &str, marks: &str| {
        format!(
            "var<workgroup> tally: array<atomic<u32>, 64>;
            ---
            let v = x[i];
            atomicAdd(&tally[{index}], v); // {marks}"
        )
    };
    let contended = tally("t % 2", "executions=256 atomic_lanes=16 finding=atomics");
    check(&WGSL, &[&contended, &tally("t", "atomic_lanes=1")]);

    // Of 8,192 values, 2,048 or so fall in each of four bins. A lane meets itself and a quarter of the 31 others.
    let results =
        profile(&crate::Project::copy_of("docs/examples/histogram"), "-p n=8192 -p distinct=4 --arms global");
    let finding = &results[0]["findings"][0];
    assert_eq!(finding["kind"], "atomics");
    let figures = line(&results[0], finding["line"].as_u64().unwrap() as usize);
    for (figure, expected) in [("executions", 8192.0), ("atomic_threads", 2048.0), ("atomic_lanes", 8.75)] {
        assert!((figures[figure].as_f64().unwrap() / expected - 1.0).abs() < 0.02, "{figures}");
    }
}

#[test]
fn sectors_and_banks() {
    check(
        &GLSL,
        &[
            // Lanes that read one word share its sector, and a shifted run of 32 words reaches into a fifth.
            "uint v = x[w]; // sectors=8 ideal_sectors=8
            v += x[t % 32 + 1]; // sectors=40 ideal_sectors=32
            v += x[t % 32 * 2]; // sectors=64 ideal_sectors=32 finding=uncoalesced",
            "shared uint wide[64 * 8];
            ---
            uint v = x[i];
            wide[t * 8] = v; // bank_ways=8 finding=bank-conflicts
            barrier();
            v += wide[0]; // bank_ways=1",
            // Eight lanes of 16 bytes fill the banks once, and at twice the stride they use half of the banks twice.
            "shared uvec4 quads[128];
            ---
            uint v = x[i];
            quads[t] = uvec4(v); // bank_ways=1
            barrier();
            quads[t * 2] = uvec4(v); // bank_ways=2 finding=bank-conflicts",
            // A compiler loads the members of one aligned struct together, and a repeated element once.
            "struct Quad { uint a, b, c, d; };
            layout(binding = 0) readonly buffer Quads { Quad quads[]; };
            ---
            uint v = quads[t].a + quads[t].b + quads[t].c + quads[t].d; // sectors=128 ideal_sectors=128
            v += x[i] * x[i]; // sectors=32",
            // One member of each struct is a quarter of its bytes.
            "struct Quad { uint a, b, c, d; };
            layout(binding = 0) readonly buffer Quads { Quad quads[]; };
            ---
            uint v = quads[t].b; // sectors=128 ideal_sectors=32 finding=uncoalesced",
        ],
    );
    // HLSL is optimised before it is counted, so the load must reach the output.
    let in_hlsl = "uint v = x[t % 32 * 8]; // executions=256 sectors=256 ideal_sectors=32 finding=uncoalesced
        y[i] = v & z[i]; return;";
    check(&HLSL, &[in_hlsl]);
}

/// The dispatch has many times the events that the log holds. Executions are exact, and the rest come from a sample.
#[test]
fn a_sample_gives_the_figures_of_a_large_dispatch() {
    // The fullest of 32 banks that get 32 random words has 3.53 of them on average, and 3.51 if some are the same word.
    let kernel = "shared uint table[2048];
        ---
        uint v = x[i];
        for (uint k = 0; k < 32; k++) table[k * 64 + t] = v;
        barrier();
        v += x[v % 524288]; // executions=524288 sectors=524288 ideal_sectors=65536 finding=uncoalesced
        v += table[x[i] % 2048]; // bank_ways=3.51
        if (x[i] % 4 == 0) {
            v += 1; // active_lanes=0.25
        }
        if (i == 77) {
            v += x[5]; // executions=1 active_lanes=0.03125 sectors=1
        }";
    check_with(&GLSL, "", 8192, 0.03, &[kernel]);
}

#[test]
fn a_workgroup_that_leaves_lanes_empty_is_not_called_divergent() {
    let kernel = "uint v = x[i];\nfor (uint k = 0; k < 100; k++) v = v * 31 + k;\nfor (uint k = 0; k < 8; k++) y[i + k * 8] = 0;";
    let project = GLSL
        .project(&[kernel], 4)
        .edit("k0.comp", "local_size_x = 64", "local_size_x = 8");
    let results = profile(&project, "");
    let findings = results[0]["findings"].as_array().unwrap();
    assert!(findings.len() == 1 && findings[0]["kind"] == "workgroup-size", "{findings:?}");
    assert_eq!(results[0]["model"]["active_lanes"], 0.25);
}
