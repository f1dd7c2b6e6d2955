//! What follows from a hazard in each command, and how it is shown.

use serde_json::json;

use super::{GLSL, Project, WGSL, results};
use crate::common::Expect;
use crate::each;

const RACY: &str = "s[t] = 0; // <b>\ny[i] = s[63 - t] * 0;";

#[test]
fn a_hazard_reads_like_a_compilers_diagnostic_on_a_terminal_and_on_a_page() {
    let project = GLSL.project(&[RACY], 1);
    let said = project.run("verify bench.toml -o r.json").exits(1).stdout;
    let wanted = [
        "error: a race on `s`",
        "--> k0.comp:13:1",
        "12 | s[t] = 0; // <b>",
        "---------------- thread 0 of workgroup 0 writes `s[0]`",
        "^^^^^^^^^^^^^^^^^^^^^ thread 63 of workgroup 0 reads `s[0]`",
        "= help: no barrier lies between them",
    ];
    assert!(wanted.iter().all(|line| said.contains(line)), "{said}");

    std::fs::remove_file(project.path("k0.comp")).unwrap();
    let page = |name: &str| {
        crate::common::vkarms(&format!("report r.json -o {name}"))
            .current_dir(project.path(""))
            .exits(0);
        std::fs::read_to_string(project.path(name)).unwrap()
    };
    assert!(page("r.html").contains("12</span><code>s[t] = 0; &#x2f;&#x2f; &lt;b&gt;"));
    assert!(page("r.md").contains("\n    12 | s[t] = 0; // <b>\n"));
}

#[test]
fn a_lone_arm_or_a_reference_with_a_hazard_is_wrong() {
    let project = GLSL.project(&[RACY, "y[i] = 0;"], 1).edit("bench.toml", ", expect = 0", "");
    let record = project.run("bench bench.toml --json").exits(1).json();
    assert_eq!(each(&record, "verdict"), ["wrong"]);
    assert!(
        record["skipped"][0]["message"]
            .as_str()
            .unwrap()
            .contains("the reference `k0` is wrong")
    );
}

#[test]
fn an_arm_that_accepts_a_kind_is_timed_and_its_hazards_are_still_listed() {
    let project =
        GLSL.project(&[RACY], 1)
            .edit("bench.toml", "name = 'k0'", "name = 'k0'\naccept = ['race']");
    let result = &project.passes("bench --iterations 2")["results"][0];
    assert_eq!(json!([&result["verdict"], &result["hazards"][0]["accepted"]]), json!(["verified", true]));
    assert!(result["p10_us"].is_number());
    assert!(
        project
            .run("verify bench.toml")
            .exits(0)
            .stdout
            .contains("warning: a race on `s`, accepted in k0")
    );
    project.fails(&[
        ("['race']", "['bounds', 'barrier', 'uninitialised']", 1, "it has a race"),
        ("['race']", "['races']", 2, "`race`"),
    ]);
}

#[test]
fn cross_checks_the_native_side() {
    let project = WGSL.project(&["y[i] = 0;", RACY], 1);
    let record = project.run("cross bench.toml --iterations 2 --json").exits(1).json();
    assert_eq!(each(&record, "agree"), ["true", "false"]);
    assert_eq!(record["results"][1]["native"]["hazards"][0]["kind"], "race");
    let key = record["results"][1]["native"]["hazards"][0]["files"]["k1.wgsl"]
        .as_str()
        .unwrap();
    assert_eq!(record["sources"], json!({ key: WGSL.source(RACY) }));

    // The fault is not Dawn's, so it is not called a disagreement.
    let said = project.run("cross bench.toml --untimed").exits(1).stdout;
    assert!(said.contains("native WRONG") && said.contains("k1 is WRONG."), "{said}");
    assert!(!said.contains("DISAGREE"), "{said}");
}

#[test]
fn a_search_keeps_the_source_of_its_hazards_when_it_is_resumed() {
    let project = GLSL.project(&["y[i] = 0;", RACY], 1);
    let first = project
        .run("tune bench.toml --iterations 2 --json -o first.json")
        .exits(0)
        .json();
    let texts: Vec<_> = first["sources"].as_object().unwrap().values().collect();
    assert_eq!(texts, [&GLSL.source(RACY)]);

    let resume = "tune bench.toml --iterations 2 --json --resume first.json -o page.html";
    assert_eq!(project.run(resume).exits(0).json()["sources"], first["sources"]);
    let page = std::fs::read_to_string(project.path("page.html")).unwrap();
    assert!(page.contains("Hazards in k1") && page.contains("<code>#version 450</code>"), "{page}");
}

#[test]
fn a_failure_says_when_it_leaves_out_hazards() {
    let verify = |count: usize| {
        let strays: Vec<_> = (0..count)
            .map(|thread| format!("if (t == {thread}) y[4096 + t] = 0;"))
            .collect();
        let project = GLSL.project(&[&format!("y[i] = 0;\n{}", strays.join("\n"))], 1);
        project.run("verify bench.toml").exits(1).stdout
    };
    let said = verify(4);
    assert!(said.contains("The first 3 of its 4 hazards follow; --json"), "{said}");
    assert!(!verify(3).contains("hazards follow"));
}

#[test]
fn a_bad_barrier_counts_the_threads_that_go_towards_it() {
    let project = GLSL.project(&["y[i] = 0;\nif (t >= 40) return;\nbarrier();"], 1);
    let said = project.run("verify bench.toml").exits(1).stdout;
    assert!(said.contains("only 40 of the 64 threads go from here towards that barrier"), "{said}");
}

#[test]
fn leftovers_are_wiped_for_dawn_too() {
    let work = "var value = x[i]; for (var k = 0u; k < 20000; k++) { value = value * value + k; } y[i] = 7 + u32(value == 1);";
    let project = WGSL.project(&[work, &format!("if y[i] == 7 {{ return; }} {work}")], 4);
    let project = project.edit("bench.toml", "expect = 0", "expect = 7");
    let record = project.run("cross bench.toml --iterations 6 --json").exits(0).json();
    // On its leftovers it would be hundreds of times as fast, which no noise could hide.
    for side in ["native", "dawn"] {
        assert!(record["results"][1][side]["ratio"]["value"].as_f64().unwrap() > 0.1, "{side}");
    }
}

#[test]
fn a_large_search_checks_whatever_would_win() {
    // The quick candidates are quick by a race or by leftovers, and the others spin.
    let kernel = "#version 450\nlayout(local_size_x = 64) in;
        layout(binding = 0) buffer Y { uint y[]; }; layout(constant_id = 0) const uint KIND = 0; shared uint s[64];
        void main() {
            uint t = gl_LocalInvocationIndex, i = gl_GlobalInvocationID.x, value = i;
            if (KIND == 1) { s[t] = 0; y[i] = s[63 - t] * 0 + 1; return; }
            if (KIND == 2 && y[i] == 1) return;
            for (uint k = 0; k < (KIND == 2 ? 20000 : 1000); k++) value = value * value + k;
            y[i] = value == 12345 ? 2 : 1;
        }";
    let bench = "[params]\nkind = [0, 1, 2]\nspare = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21]\n\
                 [buffers]\ny = { type = 'u32', count = 1024, output = true, expect = 1 }\n\
                 [[arm]]\nname = 'k'\npass = [{ shader = 'k.comp', bind = ['y'], constants = { KIND = 'kind' }, threads = '1024 + 0 * spare' }]";
    let record = Project::new(&[("bench.toml", bench), ("k.comp", kernel)])
        .run("tune bench.toml --json")
        .exits(0)
        .json();
    assert_eq!(record["search"]["tried"], 66);
    assert_eq!(record["search"]["best"][0]["params"]["kind"], 0, "{}", record["search"]["best"]);
}

#[test]
fn an_image_is_wiped_only_for_an_arm_that_reads_it_before_writing() {
    let kernel =
        "#version 450\nlayout(local_size_x = 8) in; layout(binding = 0, r32ui) uniform uimage2D image;
        void main() {
            ivec2 at = ivec2(gl_GlobalInvocationID);
            if (FIRST == 1) imageStore(image, at, uvec4(2));
            if (imageLoad(image, at).x != 1) imageStore(image, at, uvec4(1));
        }";
    let bench = "params.first = [1, 0]\nimages.image = { format = 'r32uint', size = [8, 8], output = true, expect = 1 }\n\
                 [[arm]]\nname = 'k'\npass = [{ shader = 'k.comp', defines = { FIRST = 'first' }, bind = ['image'], threads = [8, 8] }]";
    let record = Project::new(&[("bench.toml", bench), ("k.comp", kernel)]).passes("bench --iterations 2");
    assert_eq!(json!([0, 1].map(|arm| &record["results"][arm]["leftovers"]["line"])), json!([null, 6]));
}

#[test]
fn what_cannot_be_followed_is_named_as_unchecked() {
    let kernel = "#extension GL_KHR_cooperative_matrix : require
        shared float tile[64]; ---
        tile[t] = 0; barrier();
        coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator> sums;
        coopMatLoad(sums, tile, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
        y[i] = uint(sums[0]);";
    let project = GLSL.project(&[kernel], 1);
    let result = &results(&project, "")[0];
    let gap = &result["coverage"]["unchecked"][0];
    assert_eq!(json!([&result["verdict"], &gap["label"]]), json!(["verified", "OpCooperativeMatrixLoadKHR"]));
    assert!(gap["source"].as_str().unwrap().contains("coopMatLoad"));
    assert!(
        project
            .run("verify bench.toml")
            .exits(0)
            .stdout
            .contains("Not checked for hazards in k0")
    );
}
