//! Parameters that are computed, ruled out or in tables, and arms that differ on purpose.

use serde_json::json;

use crate::common::Expect;
use crate::{Project, each, glsl};

#[test]
fn the_sample_sweeps_pass() {
    let project = Project::copy_of("tests/inputs/sweeps");
    let verify = |name| project.run(&format!("verify {name}.toml --json")).exits(0).json();
    assert_eq!(each(&verify("derived_param"), "arm"), ["x:a=1", "x:a=2"]);
    assert_eq!(each(&verify("pointer"), "verdict"), ["verified"]);
    assert_eq!(each(&verify("fragment_pass"), "verdict"), ["unchecked"]);
    let record = verify("nondividing_variant");
    assert!(each(&record, "arm") == ["x:bs=64"] && record["skipped"][0]["arm"] == "x:bs=96");
    assert!(
        record["skipped"][0]["message"]
            .as_str()
            .unwrap()
            .contains("with bs = 96; a whole number")
    );
    project
        .run("verify nondividing_variant.toml -p bs=96")
        .exits(2)
        .complains_of(&["toml:7: ", "a whole number"]);
}

fn tiles() -> Project {
    let shader = "#version 450
        #if WIDTH == 24
        #error no such tile
        #endif
        layout(local_size_x = WIDTH) in;
        layout(binding = 0) writeonly buffer O { TYPE o[]; };
        void main() { o[gl_GlobalInvocationID.x] = gl_WorkGroupSize.x * BM / WIDTH / BM; }";
    let file = r#"where = ["threads <= n"]
        [params]
        n = [48, 96]
        tile = [{ BM = 4, WM = 2, type = "uint" }, { BM = 6, WM = 2, type = "int" }, { BM = 12, WM = 1, type = "uint" }, { BM = 3, WM = 2, type = "int" }]
        threads = "8 * tile.BM / tile.WM"
        [buffers]
        out = { type = "u32", count = "n", output = true, expect = 1 }
        [[arm]]
        name = "a"
        where = ["tile.BM % tile.WM == 0"]
        pass = [{ shader = "tile.comp", defines = { WIDTH = "threads", BM = "tile.BM", TYPE = "tile.type" }, bind = ["out"], groups = "n / threads" }]"#;
    Project::new(&[("bench.toml", file), ("tile.comp", shader)])
}

#[test]
fn conditions_prune_in_silence_and_a_misfit_is_skipped() {
    let record = tiles().run("verify bench.toml --json").exits(0).json();
    assert_eq!(each(&record, "arm"), ["a:tile=4x2xuint", "a:tile=4x2xuint", "a:tile=12x1xuint"]);
    let skipped = record["skipped"].as_array().unwrap();
    assert_eq!(skipped.len(), 2);
    assert!(skipped.iter().all(
        |one| one["arm"] == "a:tile=6x2xint" && one["message"].as_str().unwrap().contains("no such tile")
    ));
    tiles().fails(&[
        ("threads <= n", "threads <= m", 2, "`m` is not under [params]"),
        ("threads <= n", "threads <= n && n > 1", 2, "and, or, not"),
        ("threads <= n", "n < 0", 2, "rules out every combination"),
        ("tile.BM / tile.WM", "tile.BM / tile.WN", 2, "no member `WN`"),
        ("\"n / threads\"", "\"n / tile\"", 2, "`tile` is a table"),
        ("BM = 3, ", "", 2, "tables that differ in their keys"),
    ]);
}

#[test]
fn a_case_that_is_a_table_is_reproduced() {
    let project = tiles()
        .edit("bench.toml", "n = [48, 96]", "job = [{ n = 48, k = 'x' }]\nn = 'job.n'")
        .edit("bench.toml", "expect = 1", "expect = 2");
    let record = project.run("verify bench.toml --json").exits(1).json();
    assert_eq!(record["results"][0]["case"], json!({ "job": "48xx" }));
    let command = shlex::split(record["results"][0]["reproduce"].as_str().unwrap()).unwrap();
    project.run(&command[1]).args(&command[2..]).exits(1);
}

#[test]
fn stats_takes_parameters() {
    let project = tiles();
    let stats = |flags| {
        let mut command = crate::common::vkarms(&format!("stats --target navi21 --json {flags}"));
        command.current_dir(project.path(""));
        command
    };
    let record = stats("bench.toml -p threads=16,32 -p tile=4x2xuint").exits(0).json();
    assert_eq!(
        record["pipelines"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| &row["threads"])
            .collect::<Vec<_>>(),
        [16, 32]
    );
    stats("bench.toml -p thread=16").exits(2).complains_of(&["--param thread=16"]);
    stats("tile.comp -p n=1").exits(2).complains_of(&["use -D or --spec"]);
}

fn approximate(value: &str) -> Project {
    let shader = glsl(
        "layout(binding = 0, r32f) uniform image2D o;
        void main() { ivec2 at = ivec2(gl_WorkGroupID.xy); imageStore(o, at, vec4(VALUE)); }",
    );
    let file = format!(
        r#"images.out = {{ format = "r32float", size = [2, 2], output = true }}
        arm = [
            {{ name = "rough", approximate = true, pass = [{{ shader = "a.comp", defines.VALUE = "{value}", bind = ["out"], threads = "out" }}] }},
            {{ name = "exact", pass = [{{ shader = "a.comp", defines.VALUE = 0.5, bind = ["out"], threads = "out" }}] }},
        ]"#
    );
    Project::new(&[("bench.toml", &file), ("a.comp", &shader)])
}

#[test]
fn an_approximate_arm_gets_its_time_beside_its_error() {
    let project = approximate("at == ivec2(1) ? 0.75 : 0.5");
    let record = project.passes("bench --iterations 6");
    assert_eq!(
        [each(&record, "arm"), each(&record, "verdict")],
        [["exact", "rough"], ["reference", "approximate"]]
    );
    let rough = &record["results"][1];
    assert!(
        rough["p10_us"].is_f64() && rough["verdict"] == "approximate" && rough["checked_against"] == "exact"
    );
    assert!(rough["metrics"]["out max error"] == 0.25 && rough["metrics"]["out RMS error"] == 0.125);
    assert!((rough["metrics"]["out PSNR dB"].as_f64().unwrap() - 18.0618).abs() < 1e-4);
    let printed = project
        .run("bench bench.toml --iterations 6")
        .env("COLUMNS", "200")
        .exits(0)
        .stdout;
    assert!(
        printed.contains("out RMS error") && printed.contains("rough is approximate, with a PSNR of 18.1 dB"),
        "{printed}"
    );
    project.fails(&[
        ("approximate = true, ", "", 1, "is wrong"),
        ("images.out", "reference = 'rough'\nimages.out", 2, "name an exact arm"),
        ("\"exact\",", "\"exact\", approximate = true,", 2, "every arm is approximate"),
    ]);
}

#[test]
fn an_approximate_arm_can_still_be_wrong() {
    for (value, words) in [
        ("1.0 / at.x", "which is no approximation"),
        ("float(floatBitsToUint(imageLoad(o, at).x) & 3)", "It depends on the poison"),
        ("imageLoad(o, at).x", "was never written"),
    ] {
        let printed = approximate(value).run("bench bench.toml").exits(1).stdout;
        assert!(printed.contains(words), "{printed}");
    }
}
