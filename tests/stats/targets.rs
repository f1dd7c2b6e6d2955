//! Every vendor's targets, on current Mesa. Its version moves, so these test relations and no exact counts.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::common::{Expect, OldMesa, vkarms};
use crate::{Folder, column, list, on_old_and_current_mesa, only, stats};

const VENDORS: &str = "gfx1201,nvk-ampere,adreno750,apple-m1";

fn number(row: &Value, field: &str) -> f64 {
    row[field].as_f64().unwrap_or_else(|| panic!("no {field} in {row:#}"))
}

fn installed() -> PathBuf {
    PathBuf::from(std::env::var_os("VKARMS_CACHE").unwrap()).join("mesa/usr")
}

#[test]
fn every_built_in_kernel_has_registers_and_occupancy_on_every_vendor() {
    let record = stats(&format!("--target {VENDORS}"));
    let rows = list(&record, "pipelines");
    assert!(rows.len() >= 4 * 77);
    for (row, driver) in rows.iter().zip(["radv", "NVK", "turnip", "Honeykrisp"].iter().cycle()) {
        assert!(
            number(row, "registers") > 0.0
                && number(row, "instructions") > 0.0
                && number(row, "code_bytes") > 0.0
        );
        assert!(
            row["driver"]
                .as_str()
                .is_some_and(|name| name.starts_with(driver) && name.contains("Mesa 2"))
        );
        assert!(row[if *driver == "turnip" { "stall_cycles" } else { "cycles" }].is_u64());
        // A driver's figure leaves out some limits of ours, but none that it has may be missing.
        let [ours, theirs] = ["occupancy", "driver_occupancy"].map(|field| number(row, field));
        assert!(0.0 < ours && ours <= theirs && (ours == theirs || row["limiter"] != "none"), "{row:#}");
        if row["limiter"] == "registers" && number(row, "threads") <= 64.0 {
            assert_eq!(ours, theirs, "{row:#}");
        }
    }
}

#[test]
fn a_kernel_that_holds_more_shows_it_in_every_vendors_units() {
    let rows = |held: u32| {
        let folder = Folder::with(&[(
            "a.comp",
            &include_str!("../inputs/stats/awkward/big_group.comp").replace("1024", "64"),
        )]);
        folder
            .vkarms(&format!("stats a.comp -DN={held} --target {VENDORS} --json"))
            .exits(0)
            .json()
    };
    let [few, many, too_many] = [4, 60, 300].map(rows);
    // The most 32-bit registers that a thread can have on each.
    for (target, most) in VENDORS.split(',').zip([256.0, 255.0, 192.0, 128.0]) {
        let [few, many, too_many] =
            [&few, &many, &too_many].map(|record| only(record, "pipelines", &[("target", target)]));
        assert!(number(many, "registers") >= 60.0, "{many:#}");
        // A kernel that spills has about all that there are. A wrong unit would double or quarter that.
        assert!((0.75 * most..=most).contains(&number(too_many, "registers")), "{too_many:#}");
        assert!(number(many, "occupancy") < number(few, "occupancy"), "{few:#} {many:#}");
        assert_eq!(few["scratch_bytes"], 0);
        assert!(
            number(too_many, if target == "adreno750" { "scratch_stores" } else { "spilled_registers" })
                > 0.0
        );
        assert!(
            target == "gfx1201" || too_many["scratch_bytes"] != 0,
            "only RADV can spill to shared memory"
        );
    }
}

#[test]
fn one_worker_outlasts_the_shims_leaks() {
    let variants: String = (0..700)
        .map(|name| format!("[[variant]]\nname = '{name}'\nfile = 'a.spv'\n"))
        .collect();
    let folder = Folder::with(&[("list.toml", &variants)]);
    folder.write("a.spv", crate::tiny_spirv());
    let record = folder
        .vkarms("stats list.toml --jobs 1 --target gfx1201 --json")
        .exits(0)
        .json();
    assert_eq!(list(&record, "pipelines").len(), 700);
}

#[test]
fn every_listed_target_opens_and_the_rest_name_their_remedy() {
    let record = vkarms("devices --json").exits(0).json();
    assert_eq!(
        list(&record, "targets")
            .iter()
            .filter(|target| target["offline"] == true)
            .count(),
        27
    );
    assert_eq!(column(&record, "unavailable", "path"), json!(["intel-tgl", "intel-dg2", "intel-bmg"]));
    assert_eq!(only(&record, "targets", &[("name", "nvk-turing")])["architecture"], "Turing");
}

#[test]
fn targets_go_by_their_usual_names_and_a_stand_in_says_so() {
    let record = stats("harness/touch --target SteamDeck,rx9070xt,navi31,navi23,gfx1036");
    assert_eq!(
        column(&record, "targets", "architecture"),
        json!(["RDNA2", "RDNA4", "RDNA3", "RDNA2", "RDNA2"])
    );
    let note = "Mesa's shim has no navi23, so navi21, its nearest relative, stood in";
    assert_eq!(column(&record, "pipelines", "notes"), json!([[], [], [], [note], []]));
    vkarms("stats harness/touch --target adreno570")
        .exits(2)
        .complains_of(&["(is it `adreno"]);
}

#[test]
fn the_null_device_serves_the_chips_that_it_knows_and_current_mesa_the_rest() {
    let record = vkarms("stats harness/touch --target navi23,gfx1201,apple-m1 --json")
        .on_old_mesa()
        .exits(0)
        .json();
    let is_old = |row: &Value| row["driver"].as_str().unwrap().contains("22.3");
    assert_eq!(list(&record, "pipelines").iter().map(is_old).collect::<Vec<_>>(), [true, false, false]);
}

#[test]
fn a_users_own_driver_and_shim_open_under_any_name() {
    let shim =
        installed().join(format!("lib/{}-linux-gnu/libfreedreno_noop_drm_shim.so", std::env::consts::ARCH));
    let folder = Folder::with(&[]);
    folder.write("my shims/own.so", std::fs::read(shim).unwrap());
    let mut command = folder.vkarms("stats harness/touch --target watch --json --shim");
    command
        .arg("my shims/own.so")
        .arg("--icd")
        .arg(installed().join("share/vulkan/icd.d/freedreno_icd.json"));
    let record = command.env("FD_GPU_ID", "660").exits(0).json();
    assert!(record["targets"][0]["device"]["name"].as_str().unwrap().contains("660"));
    assert!(number(only(&record, "pipelines", &[("target", "watch")]), "registers") > 0.0);
}

#[test]
fn only_whole_workgroups_are_resident_and_advice_gains_one() {
    let big = "stats tests/inputs/stats/awkward/big_group.comp -DN=40 --target navi21 --json";
    for record in on_old_and_current_mesa(big) {
        let row = &record["pipelines"][0];
        assert_eq!(
            [&row["occupancy"], &row["next_step"]],
            [&json!(0.25), &json!("64 registers would give 50%")]
        );
    }
    for record in on_old_and_current_mesa("stats sort/radix sort/bitonic --target gfx1036,vega10 --json") {
        let occupancy = |name, target| {
            let mut rows = list(&record, "pipelines").iter();
            rows.find(|row| row["name"] == name && row["target"] == target).unwrap()["occupancy"].clone()
        };
        assert_eq!([occupancy("sort/radix", "gfx1036"), occupancy("sort/bitonic", "vega10")], [0.5, 0.8]);
    }
}

#[test]
fn what_a_module_declares_is_enabled_where_the_device_has_it() {
    let folder = Folder::with(&[
        ("matrix.comp", include_str!("../inputs/stats/matrix.comp")),
        ("untyped.spvasm", include_str!("../inputs/stats/untyped.spvasm")),
        (
            "density.frag",
            "#version 460\n#extension GL_EXT_fragment_invocation_density : require
            layout(location = 0) out vec2 size; void main() { size = vec2(gl_FragSizeEXT); }",
        ),
    ]);
    let mut assemble = std::process::Command::new("spirv-as");
    assemble
        .current_dir(folder.path())
        .args(["--target-env", "spv1.3", "untyped.spvasm", "-o", "untyped.spv"])
        .exits(0);
    let run = |arguments: &str, code| {
        folder
            .vkarms(&format!("stats --json --validate {arguments}"))
            .exits(code)
            .json()
    };
    let record = run("matrix.comp untyped.spv --target gfx1100,gfx1201,navi21 --isa isa", 2);
    assert_eq!(list(&record, "pipelines").len(), 5);
    only(&record, "errors", &[("target", "navi21"), ("message", "SPV_KHR_cooperative_matrix")]);
    assert_eq!(list(&record, "errors").len(), 1);
    assert!(["gfx1100", "gfx1201"].iter().all(|it| {
        folder
            .read(&format!("isa/{it}/matrix.comp.main.shaderc.assembly.txt"))
            .contains("v_wmma")
    }));
    run("density.frag --target adreno750", 0);
}

#[test]
fn validation_works_with_a_layer_older_than_the_driver() {
    let with_old_layer = |arguments: &str| {
        let mut command = vkarms(arguments);
        command.env("VK_LAYER_PATH", std::env::var_os("OLD_LAYER_PATH").unwrap());
        command
    };
    with_old_layer(
        "stats harness/touch tests/inputs/stats/stages/sprite.geom --target live,gfx1201 --validate",
    )
    .exits(0);
    // It still objects to what is wrong: here, an input that no stage writes.
    let list = "[[variant]]\nfiles = ['a.vert', 'a.frag']";
    let fragment = "#version 450\nlayout(location = 3) in vec4 i; layout(location = 0) out vec4 o; void main() { o = i; }";
    let folder = Folder::with(&[
        ("list.toml", list),
        ("a.vert", "#version 450\nvoid main() { gl_Position = vec4(0); }"),
        ("a.frag", fragment),
    ]);
    with_old_layer("stats --validate")
        .arg(folder.path().join("list.toml"))
        .exits(2)
        .complains_of(&["validation layer"]);
}

#[test]
fn bench_puts_offline_rows_beside_its_times() {
    let folder = Folder::with(&[]);
    let bench = "bench sort --arms fast,bitonic --count 256 --distribution random --iterations 2 --target";
    let shown = folder
        .vkarms(&format!("{bench} gfx1201,apple-m1 -o a.json"))
        .env("COLUMNS", "80")
        .exits(0)
        .stdout;
    assert!(
        shown.contains("sort, on other GPUs") && shown.lines().all(|line| line.chars().count() <= 80),
        "{shown}"
    );
    let record: Value = serde_json::from_str(&folder.read("a.json")).unwrap();
    for result in list(&record, "results") {
        let rows = |field| {
            list(result, field)
                .iter()
                .map(|index| &record["pipelines"][index.as_u64().unwrap() as usize])
                .collect::<Vec<_>>()
        };
        let live = rows("pipelines");
        let offline = rows("target_pipelines");
        assert!(result["p10_us"].is_f64() && offline.len() == 2 * live.len());
        assert!(offline.iter().all(|row| row["registers"].is_u64()
            && live.iter().any(|own| own["module_hash"] == row["module_hash"])));
    }
    folder.vkarms("diff a.json a.json").exits(0);
    folder
        .vkarms(&format!("{bench} gfx9999"))
        .exits(2)
        .complains_of(&["unknown target"]);
}
