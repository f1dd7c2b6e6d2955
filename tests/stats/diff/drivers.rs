//! Two drivers, or two settings of one, compared by their own statistics.

use serde_json::{Value, json};

use super::{edited, save};
use crate::common::{Expect, OldMesa, old_mesa_manifest};
use crate::{Folder, column, list, only, sample};

const W32: &str = "--on base= --on w32=RADV_PERFTEST=cswave32";

/// The flags that compare Debian 12's RADV with the current one.
pub fn old_and_new_radv() -> String {
    format!("--target navi21 --on old=VKARMS_RADV_ICD={} --on new=", old_mesa_manifest("radeon").display())
}

fn two_shaders() -> Folder {
    Folder::with(&[("s/a.comp", &sample("linked_list.comp")), ("s/b.comp", &sample("private_list.comp"))])
}

fn total<'a>(diff: &'a Value, name: &str) -> &'a Value {
    list(diff, "statistics").iter().find(|total| total["name"] == name).unwrap()
}

#[test]
fn two_drivers_are_compared_on_one_screen_with_true_totals() {
    let folder = Folder::with(&[]);
    let places = old_and_new_radv();
    let stats = folder
        .vkarms(&format!("stats sort {places} -o both.json -o both.html"))
        .exits(0)
        .stdout;
    assert!(stats.lines().count() <= 60 && stats.contains("From old to new: "), "{stats}");
    assert!(folder.read("both.html").contains("Worst"));

    let lenient = "--max-occupancy-drop 100 --max-spill-growth 9999 --max-scratch-growth 9999";
    let mut command = folder.vkarms(&format!("diff sort {places} {lenient} -o d.json -o d.html"));
    let printed = command.env("COLUMNS", "80").exits(0);
    let text = printed.stdout;
    assert!(text.lines().count() + printed.stderr.lines().count() <= 60, "{text}");
    assert_eq!(text.matches("SGPRs 128").count(), 1, "{text}");
    assert!(text.contains("\nVGPRs") && !text.contains("\nregisters") && !text.contains("ash"), "{text}");
    assert!(text.contains("Only the new side has") && text.contains("VALU"), "{text}");

    let record: Value = serde_json::from_str(&folder.read("both.json")).unwrap();
    let diff = folder.vkarms(&format!("diff both.json {lenient} --json")).exits(0).json();
    assert_eq!(diff, serde_json::from_str::<Value>(&folder.read("d.json")).unwrap());
    for (name, sign) in [("Instructions", 1.0), ("Copies", 1.0), ("Subgroups per SIMD", -1.0)] {
        let values = |place: &str| -> Vec<f64> {
            let rows = list(&record, "pipelines").iter().filter(|row| row["on"] == place);
            rows.map(|row| row["raw"][name].as_f64().unwrap()).collect()
        };
        let hurt = values("old")
            .into_iter()
            .zip(values("new"))
            .filter(|(old, new)| (new - old) * sign > 0.0);
        let sums = ["old", "new"].map(|place| values(place).iter().sum::<f64>());
        let total = total(&diff, name);
        assert_eq!(
            json!([total["old"], total["new"], total["hurt"]]),
            json!([sums[0], sums[1], hurt.count()])
        );
    }

    let by_copies = folder.vkarms(&format!("diff both.json {lenient} --by copies")).exits(0).stdout;
    assert!(by_copies.contains(" by Copies\n"), "{by_copies}");
    folder
        .vkarms("diff both.json --by speed")
        .exits(2)
        .complains_of(&["no such figure", "Copies"]);
}

#[test]
fn a_figure_that_moves_alike_changes_no_row_unless_it_regresses() {
    let folder = two_shaders();
    save(&folder, "s --target navi21", "old");
    let shift = |field: &'static str, statistic: &'static str| {
        move |record: &mut Value| {
            for row in record["pipelines"].as_array_mut().unwrap() {
                row[field] = json!(row[field].as_u64().unwrap() + 4);
                row["raw"][statistic] = json!(row["raw"][statistic].as_u64().unwrap() + 4);
            }
        }
    };
    let diff = edited(&folder, shift("code_bytes", "Code size"), "", 0);
    assert_eq!(diff["changes"], json!([]));
    let said_once = json!([{"target": "navi21", "name": "Code size", "difference": 4.0, "old": null}]);
    assert_eq!(diff["in_every_row"], said_once);

    let diff = edited(&folder, shift("spilled_registers", "Spilled VGPRs"), "", 1);
    assert_eq!(column(&diff, "changes", "regression"), json!([true, true]));

    // An edit that costs every shader the same is still a change of each.
    let edit_both = |record: &mut Value| {
        shift("code_bytes", "Code size")(record);
        record["pipelines"][0]["module_hash"] = json!("0");
        record["pipelines"][1]["module_hash"] = json!("1");
    };
    assert_eq!(list(&edited(&folder, edit_both, "", 0), "changes").len(), 2);
}

#[test]
fn statistics_are_matched_across_names_and_summed_over_the_changed_rows() {
    let folder = two_shaders();
    save(&folder, "s --target navi21", "old");
    let mut record: Value = serde_json::from_str(&folder.read("old.json")).unwrap();
    record["pipelines"][0]["raw"] = json!({"SEND Count": 10, "Early preamble": true, "Gone": 3, "Hash": 1});
    record["pipelines"][1]["raw"] = json!({"SEND Count": 90, "Early preamble": true, "Gone": 4, "Hash": 1});
    folder.write("old.json", record.to_string());
    let rename = |record: &mut Value| {
        record["pipelines"][0]["raw"] = json!({"SENDs": 5, "Early preamble": false, "Hash": 2});
        record["pipelines"][1]["raw"] = json!({"SENDs": 90, "Early preamble": true, "Hash": 2});
    };
    let diff = edited(&folder, rename, "", 0);
    assert_eq!(column(&diff, "statistics", "name"), json!(["SENDs"]));
    let fields =
        ["old", "new", "changed_old", "changed_new", "helped"].map(|field| &total(&diff, "SENDs")[field]);
    assert_eq!(json!(fields), json!([100.0, 95.0, 10.0, 5.0, 1]));
    assert_eq!(column(&diff, "unsummed", "name"), json!(["Early preamble"]));
    assert_eq!(only(&diff, "one_sided", &[("name", "Gone")])["sum"], 7.0);
    assert_eq!(only(&diff, "same_figures", &[("name", "b.comp")])["module_changed"], false);
}

#[test]
fn every_common_figure_has_a_statistic_behind_it_on_each_driver() {
    let folder = two_shaders();
    for target in ["navi21", "nvk-ampere", "adreno750", "apple-m1"] {
        save(&folder, &format!("s --target {target}"), "old");
        let diff = edited(&folder, |_| (), "", 0);
        let sources = column(&diff, "statistics", "figure");
        for total in list(&diff, "totals") {
            // Turnip's bytes of scratch are known only where it has no stores.
            let is_inferred = target == "adreno750" && total["name"] == "scratch_bytes";
            assert!(is_inferred || sources.as_array().unwrap().contains(&total["name"]), "{target}: {total}");
        }
    }
}

#[test]
fn variables_that_differ_are_the_first_warning() {
    let folder = two_shaders();
    folder.vkarms("stats s --target navi21 -o old.json").on_old_mesa().exits(0);
    folder
        .vkarms("stats s --target navi21 -o new.json")
        .env("ACO_DEBUG", "noopt")
        .exits(0);
    let text = folder.vkarms("diff old.json new.json --max-occupancy-drop 100").exits(0).stdout;
    let warning = text.lines().find(|line| line.starts_with("Warning"));
    assert_eq!(
        warning,
        Some("Warning: the driver's variables differ: ACO_DEBUG unset before, \"noopt\" now.")
    );

    let forget = |record: &mut Value| record["targets"][0]["device"]["variables"] = Value::Null;
    std::fs::copy(folder.path().join("new.json"), folder.path().join("old.json")).unwrap();
    assert!(
        edited(&folder, forget, "", 0)["warnings"][0]
            .as_str()
            .unwrap()
            .contains("may differ")
    );
}

#[test]
fn rows_are_matched_by_their_places() {
    let folder = two_shaders();
    save(&folder, &format!("s --target navi21 {W32}"), "old");
    let spill_at_w32 = |record: &mut Value| {
        let rows = record["pipelines"].as_array_mut().unwrap();
        rows.reverse();
        rows.iter_mut().find(|row| row["on"] == "w32").unwrap()["spilled_registers"] = json!(9);
    };
    let diff = edited(&folder, spill_at_w32, "", 1);
    assert_eq!(json!([diff["compared"], column(&diff, "changes", "name")]), json!([4, ["b.comp, on w32"]]));

    save(&folder, "s --target navi21", "plain");
    save(&folder, "s --target navi21 --on mine=", "named");
    for inputs in ["plain.json named.json", "named.json plain.json", "plain.json old.json"] {
        let diff = folder.vkarms(&format!("diff {inputs} --json")).exits(0).json();
        assert_eq!(json!([diff["compared"], diff["changes"], diff["added"]]), json!([2, [], []]));
    }

    let wide = folder
        .vkarms(&format!("stats s --target navi21 {W32} --on again= -o three.json --wide"))
        .exits(0)
        .stdout;
    for part in ["From base to w32", "From base to again: 0 of 2 rows changed", "Registers and occupancy"] {
        assert!(wide.contains(part), "{part}\n{wide}");
    }
    folder.vkarms("diff three.json").exits(2).complains_of(&["--places base,w32"]);
    assert_eq!(
        folder.vkarms("diff three.json --places base,again --json").exits(0).json()["changes"],
        json!([])
    );
}

#[test]
fn arms_are_matched_by_their_places() {
    let folder = Folder::with(&[]);
    folder
        .vkarms("verify sort --count 256 --arms radix --on a= --on b= -o old.json")
        .exits(0);
    let wrong_at_b = |record: &mut Value| {
        let results = record["results"].as_array_mut().unwrap();
        results.iter_mut().find(|result| result["on"] == "b").unwrap()["verdict"] = json!("wrong");
    };
    let diff = edited(&folder, wrong_at_b, "", 1);
    only(&diff, "changes", &[("name", ", on b"), ("error", "wrong output")]);
    assert_eq!(list(&diff, "changes").len(), 1);
    folder.vkarms("diff old.json").exits(0);
    folder.vkarms("diff new.json").exits(1);
}

#[test]
fn diff_compiles_files_and_folders_and_refuses_what_it_cannot_compare() {
    let folder = two_shaders();
    folder.write("t/a.comp", sample("private_list.comp"));
    folder.write("broken.comp", "#version 450\nvoid main() { no }");
    for (inputs, name) in
        [("s t", "a.comp"), ("s/a.comp s/b.comp", "b.comp"), ("s/a.comp broken.comp", "broken.comp")]
    {
        let diff = folder.vkarms(&format!("diff {inputs} --target navi21 --json")).exits(1).json();
        assert_eq!(column(&diff, "changes", "name"), json!([name]));
    }

    save(&folder, "s --target navi21", "old");
    for (arguments, complaint) in [
        ("s --target navi21", "two places"),
        ("old.json", "one place"),
        ("s t t", "no more"),
        ("old.json old.json --target navi21", "do nothing"),
        ("s nowhere --target navi21", "nowhere"),
        ("s t --target gfx9999", "gfx9999"),
        ("s --target navi21 --on a= --on b=VKARMS_RADV_ICD=nowhere.json", "nowhere.json"),
        ("s --target navi21 --on a= --on b= --on c=", "use `stats`"),
    ] {
        folder.vkarms(&format!("diff {arguments}")).exits(2).complains_of(&[complaint]);
    }
}

#[test]
fn an_archives_pipelines_are_matched_by_hash_and_their_executables_under_either_name() {
    let folder = two_shaders();
    save(&folder, "s --target navi21", "old");
    let as_archive = |record: &mut Value, archive: &str, hash: &str, executables: [&str; 2]| {
        for (row, executable) in record["pipelines"].as_array_mut().unwrap().iter_mut().zip(executables) {
            row["relative_path"] = json!(archive);
            row["variant"] = json!(hash);
            row["executable"] = json!(executable);
            row["duplicates"] = json!([{"relative_path": "other.foz", "variant": "00000000000000cc"}]);
        }
    };
    let mut record: Value = serde_json::from_str(&folder.read("old.json")).unwrap();
    as_archive(&mut record, "old.foz", "00000000000000aa", ["Vertex + Geometry Shader", "GS Copy Shader"]);
    folder.write("old.json", record.to_string());
    // The second hash is that of an identical pipeline, which the new run met first.
    for hash in ["00000000000000aa", "00000000000000bb"] {
        let rename =
            |record: &mut Value| as_archive(record, "new.foz", hash, ["vertex + geometry", "GS copy"]);
        let diff = edited(&folder, rename, "", 0);
        assert_eq!(json!([diff["compared"], diff["added"], diff["removed"]]), json!([2, [], []]));
    }
}
