//! The regression gate.

mod comment;
mod drivers;
mod show;

use serde_json::{Value, json};

use crate::common::{Expect, input};
use crate::{Folder, column, only, sample};

/// Compares a saved result with an edited copy of it.
fn edited(folder: &Folder, edit: impl FnOnce(&mut Value), flags: &str, code: i32) -> Value {
    let mut record: Value = serde_json::from_str(&folder.read("old.json")).unwrap();
    edit(&mut record);
    folder.write("new.json", record.to_string());
    folder
        .vkarms(&format!("diff old.json new.json --json {flags}"))
        .exits(code)
        .json()
}

#[test]
fn two_checkouts_match_by_relative_path() {
    let clean = sample("linked_list.comp");
    let scratch = sample("private_list.comp");
    let folder = Folder::with(&[
        ("old/grows.comp", &clean),
        ("new/grows.comp", &scratch),
        ("old/sub/shrinks.comp", &scratch),
        ("new/sub/shrinks.comp", &clean),
        ("old/breaks.comp", &clean),
        ("new/breaks.comp", "#version 450\nvoid main() { broken }"),
        ("old/never.comp", "#version 450\nvoid main() { broken }"),
        ("new/never.comp", "#version 450\nvoid main() { still broken }"),
        ("old/gone.comp", &clean),
        ("new/fresh.comp", &clean),
    ]);
    folder.vkarms("stats old --target gfx1036 -o old.json").exits(2);
    folder.vkarms("stats new --target gfx1036 -o new.json").exits(2);
    assert!(
        folder
            .vkarms("diff old.json old.json")
            .exits(0)
            .stdout
            .contains("4 compared, 0 changed")
    );

    let diff = folder.vkarms("diff old.json new.json --json -o diff.md").exits(1).json();
    assert_eq!(column(&diff, "changes", "name"), json!(["breaks.comp", "grows.comp", "sub/shrinks.comp"]));
    assert_eq!(column(&diff, "changes", "regression"), json!([true, true, false]));
    assert_eq!(
        [&diff["added"], &diff["removed"], &diff["warnings"]],
        [&json!(["fresh.comp"]), &json!(["gone.comp"]), &json!([])]
    );
    let total = only(&diff, "totals", &[("name", "scratch_bytes")]);
    assert_eq!([&total["helped"], &total["hurt"]], [1, 1]);
    assert!(
        folder
            .read("diff.md")
            .contains("| grows.comp | scratch bytes | 0 | 1024 | new | REGRESSION |")
    );
}

#[test]
fn thresholds_decide_what_is_a_regression() {
    let folder = Folder::with(&[("a.comp", &sample("linked_list.comp"))]);
    folder.vkarms("stats a.comp --target gfx1036 -o old.json").exits(0);
    for (field, value, strict, lenient) in [
        ("registers", json!(16), "--max-register-growth 99", "--max-register-growth 100%"),
        ("code_bytes", json!(10_000), "--max-code-growth 5", ""),
        ("scratch_bytes", json!(16), "", "--max-scratch-growth 16"),
        ("spilled_scalar_registers", json!(2), "", "--max-spill-growth 2"),
        ("occupancy", json!(0.75), "", "--max-occupancy-drop 25"),
    ] {
        for (flags, code) in [(strict, 1), (lenient, 0)] {
            let diff = edited(&folder, |record| record["pipelines"][0][field] = value.clone(), flags, code);
            assert_eq!(diff["changes"][0]["figures"][0]["hurt"], true);
        }
    }
    let diff =
        edited(&folder, |record| record["targets"][0]["device"]["driver_version"] = json!("Mesa 99"), "", 0);
    assert!(diff["warnings"][0].as_str().unwrap().contains("driver differs"));

    folder.vkarms("stats a.comp --target navi21 -o new.json").exits(0);
    let other = folder.vkarms("diff old.json new.json").exits(0);
    assert!(other.stdout.contains("1 compared") && other.stderr.contains("device differs"));
    folder
        .vkarms("stats a.comp --target gfx1036 --icd nowhere.json -o new.json")
        .exits(2);
    assert!(
        folder
            .vkarms("diff old.json new.json")
            .exits(1)
            .stdout
            .contains("became an error")
    );
    folder
        .vkarms("diff old.json a.comp")
        .exits(2)
        .complains_of(&["a.comp", "not vkarms results"]);
}

#[test]
fn benches_regress_by_slowing_or_by_going_wrong() {
    let folder = Folder::with(&[]);
    folder.vkarms("bench sort --count 256 --iterations 8 -o old.json").exits(0);
    let scale = |factor: f64| {
        move |record: &mut Value| {
            let result = &mut record["results"][0];
            for field in ["p10_us", "p50_us", "p90_us"] {
                result[field] = json!(result[field].as_f64().unwrap() * factor);
            }
            result["samples_us"] = json!(vec![result["p50_us"].clone(); 8]);
        }
    };
    for (flags, code) in [("", 0), ("--cpu-times", 1), ("--max-slowdown 5", 1)] {
        assert_eq!(edited(&folder, scale(1e6), flags, code)["changes"][0]["figures"][0]["name"], "p50_us");
    }
    assert_eq!(edited(&folder, scale(1e-6), "", 0)["totals"][0]["helped"], 1);
    assert_eq!(edited(&folder, scale(1.03), "--cpu-times", 0)["changes"], json!([]));
    let wrong = edited(&folder, |record| record["results"][0]["verdict"] = json!("wrong"), "", 1);
    assert!(wrong["changes"][0]["error"].as_str().unwrap().contains("wrong output"));

    folder.write("stats.json", r#"{"format": 1, "command": "stats"}"#);
    folder
        .vkarms("diff old.json stats.json")
        .exits(2)
        .complains_of(&["two of `bench`"]);
}

/// Saves the statistics of these paths, whatever errors they have.
fn save(folder: &Folder, paths: &str, name: &str) {
    folder.vkarms(&format!("stats {paths} -o {name}.json")).output().unwrap();
}

fn regressions(folder: &Folder) -> Value {
    column(&folder.vkarms("diff old.json new.json --json").exits(1).json(), "changes", "name")
}

#[test]
fn a_new_error_and_a_stage_that_shares_its_name_fail_the_gate() {
    let folder = Folder::with(&[]);
    for (case, wanted) in [("added", "added.comp"), ("same_name", "both.spv, vertex")] {
        for side in ["old", "new"] {
            let mut stats = folder.vkarms(&format!("stats --target navi21 --isa {side} -o {side}.json"));
            stats.arg(input("stats/gate").join(case).join(side)).output().unwrap();
        }
        assert_eq!(regressions(&folder), json!([wanted]));
    }
    let listings = std::fs::read_dir(folder.path().join("new/navi21"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    assert_eq!(
        listings
            .filter(|name| name.to_string_lossy().starts_with("both")
                && name.to_string_lossy().contains("assembly"))
            .count(),
        2
    );
}

#[test]
fn rows_match_when_shaders_are_added_elsewhere_and_old_errors_are_not_new() {
    let clean = sample("linked_list.comp");
    let scratch = sample("private_list.comp");
    let broken = "#version 450\nvoid main() { no }";
    let folder = Folder::with(&[
        ("base/a/x.comp", &clean),
        ("base/a/bad.comp", broken),
        ("work/a/x.comp", &scratch),
        ("work/a/bad.comp", broken),
        ("work/b/x.comp", &clean),
        ("lib/y.comp", &clean),
    ]);
    for (old, new, wanted) in [
        ("base/a/x.comp base/a/bad.comp", "work/a work/b/x.comp", "a/x.comp"),
        ("base/a lib base/gone.comp", "work/a lib work/gone.comp", "work/a/x.comp"),
    ] {
        save(&folder, &format!("{old} --target gfx1030"), "old");
        save(&folder, &format!("{new} --target navi21"), "new");
        assert_eq!(regressions(&folder), json!([wanted]));
        folder.vkarms("diff old.json new.json --max-scratch-growth 1024").exits(0);
    }
}

#[test]
fn a_shader_that_has_lost_its_entry_point_is_no_include() {
    let glsl = "#version 450\nvoid main() {}";
    let folder = Folder::with(&[
        ("old/kept.comp", "#version 450\n#include \"shared.comp\"\nvoid main() {}"),
        ("old/shared.comp", "const uint ONE = 1;"),
        ("old/Program.fs", "printfn \"F#\""),
        ("old/a.comp", glsl),
        ("old/b.wgsl", "@compute @workgroup_size(1) fn main() {}"),
        ("old/c.wgsl", "@fragment fn main() {}"),
    ]);
    let old = folder.vkarms("stats old --json -o old.json").exits(0).json();
    assert_eq!(old["includes"], json!(["old/Program.fs", "old/shared.comp"]));
    for (name, from, to) in
        [("a.comp", "main", "mian"), ("b.wgsl", "compute", "compuet"), ("c.wgsl", "fragment", "fragmnet")]
    {
        let path = format!("old/{name}");
        folder.write(&path, folder.read(&path).replace(from, to));
    }
    let new = folder.vkarms("stats old --json -o new.json").exits(2).json();
    only(&new, "errors", &[("path", "a.comp"), ("message", "has no entry point")]);
    assert_eq!(regressions(&folder), json!(["a.comp", "b.wgsl", "c.wgsl"]));
}

#[test]
fn a_merged_executable_counts_once_in_the_totals() {
    let geometry = "#version 450
        layout(triangles) in;
        layout(points, max_vertices = 1) out;
        void main() { gl_Position = gl_in[1].gl_Position; EmitVertex(); }";
    let folder = Folder::with(&[
        ("a.vert", "#version 450\nvoid main() { gl_Position = vec4(gl_VertexIndex); }"),
        ("a.geom", geometry),
        ("list.toml", "[[variant]]\nname = 'both'\nfiles = ['a.vert', 'a.geom']"),
    ]);
    let record = folder
        .vkarms("stats list.toml --target navi21 --json -o old.json")
        .exits(0)
        .json();
    let sizes = column(&record, "pipelines", "code_bytes");
    assert_eq!(sizes, json!([sizes[0], sizes[0]]));
    let diff = folder.vkarms("diff old.json old.json --json").exits(0).json();
    assert_eq!(only(&diff, "totals", &[("name", "code_bytes")])["old"].as_f64(), sizes[0].as_f64());
}

#[test]
fn an_incomplete_comparison_fails() {
    let clean = sample("linked_list.comp");
    let folder = Folder::with(&[("s/a.comp", &clean), ("s/b.comp", &clean), ("other.comp", &clean)]);
    save(&folder, "s --target navi21", "old");
    let interrupted = |record: &mut Value| {
        record["pipelines"].as_array_mut().unwrap().pop();
        record["stopped"] = json!("interrupted");
    };
    assert_eq!(
        column(&edited(&folder, interrupted, "", 1), "changes", "name"),
        json!(["b.comp", "the new run"])
    );
    assert!(folder.vkarms("diff new.json old.json").exits(1).stdout.contains("the old run"));
    for (new, wanted) in [
        ("other.comp --target navi21", json!(["the comparison"])),
        ("s --target navi21,gfx9999", json!(["gfx9999"])),
        ("s", json!(["a.comp", "b.comp"])),
    ] {
        save(&folder, new, "new");
        assert_eq!(regressions(&folder), wanted);
    }
}

#[test]
fn scratch_fails_the_gate_where_the_driver_tells_only_of_its_use() {
    let folder = Folder::with(&[
        ("old/a.comp", &sample("linked_list.comp")),
        ("new/a.comp", &sample("private_list.comp")),
    ]);
    for side in ["old", "new"] {
        save(&folder, &format!("{side} --target adreno750"), side);
    }
    let diff = folder
        .vkarms("diff old.json new.json --max-occupancy-drop 100 --json")
        .exits(1)
        .json();
    assert_eq!(only(&diff["changes"][0], "figures", &[("name", "scratch_stores")])["regression"], true);
}

#[test]
fn other_conditions_are_warned_of() {
    let folder = Folder::with(&[("a.comp", &sample("linked_list.comp"))]);
    save(&folder, "a.comp --target navi21", "old");
    let change = |record: &mut Value| {
        record["targets"][0]["device"]["queue"] = json!("compute");
        record["pipelines"][0]["compiler_options"] = json!("shaderc (generator 99) -O");
    };
    let warnings = edited(&folder, change, "", 0)["warnings"].to_string();
    assert!(warnings.contains("queue differs") && warnings.contains("(generator 99) now"), "{warnings}");
    save(&folder, "a.comp --target navi21 --wave 32", "new");
    folder
        .vkarms("diff old.json new.json")
        .exits(0)
        .complains_of(&["(--wave) differs"]);
}

#[test]
fn a_new_arm_must_be_right() {
    let file = |shaders: &[&str]| {
        let arm = |name| {
            format!(
                "[[arm]]\nname = '{name}'\npass = [{{ shader = '{name}.wgsl', bind = ['n'], groups = 1 }}]\n"
            )
        };
        "name = 'one'\nbuffers.n = { type = 'u32', count = 1, output = true, expect = 1 }\n".to_owned()
            + &shaders.iter().map(arm).collect::<String>()
    };
    let shader = |value| {
        format!(
            "@group(0) @binding(0) var<storage, read_write> n: u32; @compute @workgroup_size(1) fn main() {{ n = {value}; }}"
        )
    };
    let folder = Folder::with(&[
        ("base/bench.toml", &file(&["right"])),
        ("work/bench.toml", &file(&["right", "also", "wrong"])),
    ]);
    for (name, value) in [("base/right", 1), ("work/right", 1), ("work/also", 1), ("work/wrong", 2)] {
        folder.write(format!("{name}.wgsl"), shader(value));
    }
    folder.vkarms("verify base/bench.toml -o old.json").exits(0);
    folder.vkarms("verify work/bench.toml -o new.json").exits(1);
    let diff = folder.vkarms("diff old.json new.json --json").exits(1).json();
    only(&diff, "changes", &[("name", "wrong"), ("error", "wrong output")]);
    assert_eq!((&diff["compared"], &diff["removed"]), (&json!(2), &json!([])));
    folder.vkarms("diff new.json new.json").exits(0);
    folder.write("work/wrong.wgsl", shader(1));
    folder.vkarms("verify work/bench.toml -o mended.json").exits(0);
    let mended = folder.vkarms("diff new.json mended.json --json").exits(0).json();
    assert_eq!(mended["fixed"], json!(["one wrong, naga"]));
    assert!(folder.vkarms("diff new.json mended.json").exits(0).stdout.contains("1 fixed"));
    let crashed = |record: &mut Value| {
        record["errors"] =
            json!([{"suite": "one", "arm": "late", "compiler": "naga", "case": {}, "message": "it crashed"}]);
    };
    only(&edited(&folder, crashed, "", 1), "changes", &[("name", "late"), ("error", "it crashed")]);
}
