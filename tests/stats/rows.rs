//! What the rows say, on each kind of target.

use serde_json::json;

use crate::common::{Expect, OldMesa, vkarms};
use crate::{Folder, column, list, on_old_and_current_mesa, only, sample};

#[test]
fn each_sample_gives_the_row_that_its_comment_describes() {
    let [old, current] =
        on_old_and_current_mesa("stats tests/inputs/shaders --target GFX1036 --json --validate");
    for record in [&old, &current] {
        assert_eq!(
            column(record, "pipelines", "entry"),
            json!(["main", "main", "main", "main", "clear", "scale"])
        );
        assert_eq!(column(record, "pipelines", "threads"), json!([null, 64, 64, 128, 64, 256]));
        assert_eq!(column(record, "pipelines", "scratch_bytes"), json!([0, 0, 1024, 0, 0, 0]));
        assert_eq!(column(record, "pipelines", "shared_bytes"), json!([0, 0, 0, 2048, 0, 0]));
        assert_eq!(
            column(record, "pipelines", "default_workgroup_size"),
            json!([false, false, false, true, false, false])
        );
        assert!(
            list(record, "pipelines")
                .iter()
                .all(|row| row["target"] == "gfx1036" && row["registers"].as_u64() > Some(0))
        );
        assert_eq!(only(record, "pipelines", &[("name", "private_list")])["raw"]["Scratch size"], 65_536);
    }
    // The null device cannot compile graphics for this chip, so a relative stands in.
    let bindless = only(&old, "pipelines", &[("stage", "fragment")]);
    assert!(bindless["notes"][0].as_str().unwrap().contains("vangogh"));
}

#[test]
fn every_descriptor_type_and_stage_makes_a_valid_pipeline() {
    for record in
        on_old_and_current_mesa("stats tests/inputs/stats/engine --target navi21,live --json --validate")
    {
        assert_eq!(list(&record, "pipelines").len(), 2 * 10);
        only(&record, "pipelines", &[("stage", "geometry"), ("target", "navi21")]);
        let live = only(&record, "pipelines", &[("entry", "Copy"), ("target", "llvmpipe")]);
        assert_eq!(
            [&live["threads"], &live["registers"], &live["occupancy"]],
            [&json!(32), &json!(null), &json!(null)]
        );
    }
}

#[test]
fn a_lone_stage_keeps_its_work() {
    let instructions = |defines: &str| {
        let files = "tests/inputs/stats/engine/varyings.vert tests/inputs/stats/engine/draw.wgsl";
        let record = vkarms(&format!("stats {files} {defines} --target vega10 --json"))
            .exits(0)
            .json();
        ["main", "shade"].map(|entry| {
            only(&record, "pipelines", &[("entry", entry)])["instructions"]
                .as_u64()
                .unwrap()
        })
    };
    let light = instructions("-D WAVES=1");
    let heavy = instructions("-D WAVES=9 -D RIPPLE=3.0");
    // Each further wave is four sines, and the ripple two sines and two cosines.
    assert!(heavy[0] >= light[0] + 32 && heavy[1] >= light[1] + 4, "{light:?} {heavy:?}");
}

#[test]
fn the_model_agrees_with_radv_on_every_built_in_kernel() {
    let on_both = "--target navi10,gfx1036,gfx1100 --wave 32";
    for (is_old, arguments) in [
        (true, "--target all"),
        (true, on_both),
        (false, "--target polaris10,vega10,navi10,gfx1036,gfx1100,gfx1201"),
        (false, on_both),
    ] {
        let mut command = vkarms(&format!("stats --json {arguments}"));
        if is_old {
            command.on_old_mesa();
        }
        let record = command.exits(0).json();
        assert!(list(&record, "pipelines").len() > 100);
        for row in list(&record, "pipelines") {
            // Current RADV gives a workgroup of one thread the narrower wave, on chips that have it.
            if is_old || row["threads"] != 1 {
                assert_eq!(row["subgroup_size"], if arguments.contains("32") { 32 } else { 64 });
            }
            let [model, driver] = ["occupancy", "driver_occupancy"].map(|field| row[field].as_f64().unwrap());
            // RADV counts a fraction of a workgroup as resident, and knows no limit on their number.
            let rounds =
                row["threads"].as_u64() > row["subgroup_size"].as_u64() || row["limiter"] == "shared_memory";
            assert!(model == driver || rounds && model < driver, "{row:#}");
        }
    }
}

#[test]
fn the_table_shows_both_figures_and_the_next_step_worst_first() {
    let shader = sample("specialised_size.comp").replace("tile[gl_WorkGroupSize.x]", "tile[1536]");
    let shader = shader
        .replace("tile[i] =", "tile[i * 6] =")
        .replace("- 1 - i]", "- 1 - i + uint(values[0].x)]");
    let folder = Folder::with(&[("a.comp", &sample("linked_list.comp")), ("=b|*c*.comp", &shader)]);
    let arguments =
        "stats . --target gfx1036 --spec 0=256 --sort occupancy -o t.csv -o t.md -o t.json --isa isa";
    // On this Mesa, the model and the driver disagree about this shader.
    let table = folder.vkarms(arguments).on_old_mesa().exits(0).stdout;
    let first = table.lines().find(|line| line.contains(".comp")).unwrap();
    for cell in ["=b|*c*.comp", "24576", "31% (driver 38%)", "shared memory", "21504 shared bytes → 38%"] {
        assert!(first.contains(cell), "{cell} in {table}");
    }
    assert!(folder.read("t.csv").lines().nth(1).unwrap().starts_with("'=b|*c*.comp,"));
    let saved: serde_json::Value = serde_json::from_str(&folder.read("t.json")).unwrap();
    let hash = saved["pipelines"][0]["raw"]["Driver pipeline hash"].as_u64().unwrap();
    assert!(folder.read("t.csv").contains("raw VGPRs") && folder.read("t.csv").contains(&hash.to_string()));
    assert!(folder.read("t.md").contains(r"=b\|\*c\*.comp"));
    assert!(folder.read("isa/gfx1036/a.comp.main.shaderc.assembly.txt").contains("s_endpgm"));
}

#[test]
fn tints_modules_lose_the_mode_that_an_old_radv_lacks() {
    let record = vkarms("stats --compiler tint --exclude lights --exclude lbvh --target navi21 --json")
        .on_old_mesa()
        .exits(0)
        .json();
    let noted = |row: &serde_json::Value| row["notes"].to_string().contains("MaximallyReconvergesKHR");
    assert!(list(&record, "pipelines").iter().any(noted));
    assert!(
        list(&record, "pipelines")
            .iter()
            .all(|row| row["compiler"] == "tint" && row["entry"] == "main")
    );
}

#[test]
fn devices_lists_targets_and_what_they_lack() {
    let record = vkarms("devices --json").on_old_mesa().exits(0).json();
    assert_eq!(record["devices"][0]["kind"], "cpu");
    assert_eq!(
        list(&record, "targets")
            .iter()
            .filter(|target| target["offline"] == true)
            .count(),
        9
    );
    let lacks = |name| only(&record, "targets", &[("name", name)])["lacks"].to_string();
    assert!(lacks("navi10").contains("ray queries") && !lacks("navi21").contains("ray queries"));
}

#[test]
fn calibrate_measures_what_the_device_allows() {
    let record = vkarms("calibrate --json --validate").exits(0).json();
    for field in ["timer_step_ns", "dispatch_us", "bandwidth_gb_per_s"] {
        assert!(record[field].as_f64().unwrap() > 0.0, "{field}");
    }
    assert_eq!((&record["residency"], &record["sms"]), (&json!([]), &json!(null)));
    assert!(record["skipped"][0]["message"].as_str().unwrap().contains("NVIDIA"));
}
