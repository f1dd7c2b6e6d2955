//! Shaders in the dialects and under the names that engines give them.

use serde_json::json;

use crate::common::{Expect, vkarms};
use crate::{Folder, column, list, on_old_and_current_mesa, only};

const AWKWARD: &str = "tests/inputs/stats/awkward";

#[test]
fn valid_shaders_that_trip_a_compiler_or_driver_get_rows() {
    let files = ["hlsl_named", "copy_struct.spv", "dbg_fwd.spv", "numthreads_macro.hlsl", "external.wgsl"];
    let arguments =
        format!("stats --target navi21 --json {}", files.map(|file| format!("{AWKWARD}/{file}")).join(" "));
    for record in on_old_and_current_mesa(&arguments) {
        assert_eq!(column(&record, "pipelines", "threads"), json!([64, null, 1, 64, 8, 64, 8]));
        assert!(list(&record, "pipelines").iter().all(|row| row["registers"].is_u64()));
        assert_eq!(only(&record, "pipelines", &[("name", "numthreads")])["entry"], "CS");
        assert!(
            only(&record, "pipelines", &[("name", "external")])["notes"]
                .to_string()
                .contains("one RGBA plane")
        );
    }
    let arguments = format!("stats {AWKWARD}/external.wgsl --compiler naga,tint --target navi21 --json");
    let record = vkarms(&arguments).exits(0).json();
    let code = |row: usize| record["pipelines"][row]["code_bytes"].as_u64().unwrap();
    assert!(code(1) > 2 * code(0), "Tint converts colours, and naga does not");
    let record = vkarms(&format!("stats {AWKWARD}/dbg_fwd.spv {AWKWARD}/dbg.comp --target navi21 --json"))
        .exits(0)
        .json();
    assert_eq!(record["pipelines"][0]["code_bytes"], record["pipelines"][1]["code_bytes"]);
    let record = vkarms(&format!("stats {AWKWARD}/member_location.frag --validate --json"))
        .exits(0)
        .json();
    assert_eq!(column(&record, "pipelines", "notes"), json!([[]]));
}

#[test]
fn locations_are_added_only_where_they_are_missing() {
    let mixed = "#version 450\nin Given { layout(location = 2) vec4 a; } given; in vec4 b; out vec4 c; void main() { c = given.a + b; }";
    let folder = Folder::with(&[
        ("bare.frag", "#version 450\nin vec4 a; out vec4 b; void main() { b = a; }"),
        ("mixed.frag", mixed),
    ]);
    assert_eq!(list(&folder.vkarms("stats . --validate --json").exits(0).json(), "pipelines").len(), 2);
}

#[test]
fn bevys_item_imports_are_found_anywhere_in_the_tree() {
    let main = "#import engine::sizes::{WIDTH, twice}
        #import \"shaders/local.wgsl\"::ONE
        var<push_constant> scale: u32;
        override gain2: u32 = 1;
        @group(#{GROUP}) @binding(0) var<storage, read_write> data: array<u32>;
        @compute @workgroup_size(WIDTH) fn pass2() { data[0] = twice(scale) + ONE + gain2; }";
    let sizes = "#define_import_path engine::sizes
        #ifdef WIDE
        const WIDTH: u32 = 128;
        #else
        const WIDTH: u32 = 32;
        #endif
        fn twice(x: u32) -> u32 { return 2 * x; }";
    let folder = Folder::with(&[
        ("assets/shaders/main.wgsl", main),
        ("assets/shaders/local.wgsl", "const ONE: u32 = 1;"),
        ("crates/engine/any_name.wgsl", &format!("\u{feff}{}", sizes.replace('\n', "\r\n"))),
    ]);
    let record = folder
        .vkarms("stats . -DGROUP=1 -DWIDE --spec gain2=5 --json --validate")
        .exits(0)
        .json();
    let row = only(&record, "pipelines", &[("entry", "pass2")]);
    assert_eq!([&row["threads"], &row["constants"]], [&json!(128), &json!({"gain2": "5"})]);
    assert_eq!(list(&record, "includes").len(), 2);

    let one = "stats assets/shaders/main.wgsl";
    assert_eq!(
        folder.vkarms(&format!("{one} -I crates -DGROUP=0 --json")).exits(0).json()["pipelines"][0]["threads"],
        32
    );
    folder.vkarms(one).exits(2).complains_of(&["engine::sizes", "with -I"]);
    folder
        .vkarms(&format!("{one} -I crates"))
        .exits(2)
        .complains_of(&["add -D GROUP=VALUE"]);
    folder.write("crates/engine/any_name.wgsl", sizes.replace("2 * x", "2 * y"));
    folder
        .vkarms("stats . -DGROUP=0")
        .exits(2)
        .complains_of(&["main.wgsl: in crates/engine/any_name.wgsl:7", "`y`"]);
    folder.write(
        "crates/engine/any_name.wgsl",
        sizes.replace("#ifdef WIDE", "#import engine::sizes::twice\n#ifdef WIDE"),
    );
    folder
        .vkarms("stats . -DGROUP=0")
        .exits(2)
        .complains_of(&["imports it in turn"]);
}

#[test]
fn a_value_that_bevy_would_set_is_named_wherever_it_is_missing() {
    let main = "#import engine::types::Lights
        @group(0) @binding(0) var<storage, read_write> lights: Lights;
        @compute @workgroup_size(1) fn main() { lights.all[0] = 1; }";
    let folder = Folder::with(&[("main.wgsl", main)]);
    let declare = |members: &str| {
        let head = "#define_import_path engine::types\n// See #Notes\n#ifdef NEVER\n#{UNUSED}\n#endif";
        folder.write("types.wgsl", format!("{head}\nstruct Lights {{\n{members}\n}}"));
    };
    for member in ["all: array<u32, #{COUNT}u>", "all: array<u32, #COUNT>", "all: array<\nu32,\n#{COUNT}u\n>"]
    {
        declare(member);
        folder.vkarms("stats main.wgsl").exits(2).complains_of(&["add -D COUNT=VALUE"]);
        folder.vkarms("stats main.wgsl -DCOUNT=4").exits(0);
    }
    for mistake in ["#elif\nall: array<u32, 4>", "all array<u32, 4>"] {
        declare(mistake);
        folder.vkarms("stats main.wgsl").exits(2).complains_of(&["types.wgsl:7"]);
    }
}

#[test]
fn wesl_is_linked_across_packages() {
    let main = "import package::util::Pair; import super::util::swap; import base::shapes::make;
        @if(WIDE) { const WIDTH = 128; } @else { const WIDTH = 32; }
        @group(constants::GROUP) @binding(0) var<storage, read_write> pair: Pair;
        @compute @workgroup_size(WIDTH) fn main() { @if(WIDE) { let n = 2u; } @else { let n = 1u; } pair = swap(make(n)); }";
    let folder = Folder::with(&[
        ("crates/game/Cargo.toml", ""),
        ("crates/game/src/passes/main.wesl", main),
        (
            "crates/game/src/passes/util.wesl",
            "import package::util::Pair; fn swap(p: Pair) -> Pair { return Pair(p.b, p.a); }",
        ),
        ("crates/game/src/util.wesl", "struct Pair { a: u32, b: u32 }"),
        (
            "crates/base/src/shapes.wesl",
            "import game::util::Pair;\nfn make(n: u32) -> Pair { return Pair(n, 0); }",
        ),
    ]);
    let threads = |flags: &str| {
        column(
            &folder.vkarms(&format!("stats --json -DGROUP=0 {flags}")).exits(0).json(),
            "pipelines",
            "threads",
        )
    };
    assert_eq!(
        [threads(". -DWIDE"), threads("crates/game/src/passes/main.wesl")],
        [json!([128]), json!([32])]
    );
    folder.write("crates/game/src/passes/LOUD.WESL", main);
    assert_eq!(threads("crates/game/src/passes/LOUD.WESL"), json!([32]));
    folder.vkarms("stats .").exits(2).complains_of(&["add -D GROUP=VALUE"]);
    folder.write("crates/base/src/shapes.wesl", "\nfn make( {");
    folder
        .vkarms("stats . -DGROUP=0")
        .exits(2)
        .complains_of(&["main.wesl: in", "shapes.wesl:2"]);
    std::fs::remove_dir_all(folder.path().join("crates/base")).unwrap();
    folder
        .vkarms("stats . -DGROUP=0")
        .exits(2)
        .complains_of(&["base::shapes", "with -I"]);
}

#[test]
fn wgpus_push_constants_and_arrays_need_no_newer_spelling() {
    let shader = "var < push_constant > push_constants: vec2u;
        @group(0) @binding(0) var pictures: binding_array<texture_2d<f32>, 4>;
        @fragment fn main() -> @location(0) vec4f { return textureLoad(pictures[push_constants.x], vec2(0), 0); }";
    Folder::with(&[("a.wgsl", shader)]).vkarms("stats a.wgsl --validate").exits(0);
}

#[test]
fn slang_goes_through_slangc_where_it_is_installed() {
    let folder = Folder::with(&[
        (
            "copy.slang",
            &format!(
                "import sizes;\n{}",
                include_str!("../inputs/stats/awkward/copy_struct.slang").replace("64", "WIDTH")
            ),
        ),
        ("sizes.slang", "public static const uint WIDTH = 2 * HALF;"),
        ("plain.comp", "#version 450\nvoid main() {}"),
    ]);
    let stats = "stats . -DHALF=16 --target navi21 --json";
    let record = folder
        .vkarms(stats)
        .env("PATH", std::env::var_os("SLANG_BIN").unwrap())
        .exits(0)
        .json();
    let row = only(&record, "pipelines", &[("compiler", "slangc")]);
    assert!(
        row["threads"] == 32 && row["registers"].is_u64() && record["includes"] == json!(["sizes.slang"])
    );
    only(&folder.vkarms(stats).env("PATH", "").exits(0).json(), "skipped", &[("message", "needs slangc")]);
    folder
        .vkarms("stats copy.slang")
        .env("PATH", "")
        .exits(2)
        .complains_of(&["needs slangc"]);
}

#[test]
fn nothing_that_looks_like_a_shader_is_left_out_in_silence() {
    let glsl = "// A kernel.\n#version 450\nvoid main() {}";
    let folder = Folder::with(&[
        ("a.comp", glsl),
        ("b.cs", glsl),
        ("c.metal", "kernel void main0() {}"),
        ("d.glsl", "vec4 helper() { return vec4(0); }"),
        ("Program.cs", "class Program {}"),
        ("e.rgen", "[shader(\"raygeneration\")] void main() { float4 unused; }"),
    ]);
    folder.write("f.bin", crate::tiny_spirv());
    let shown = folder.vkarms("stats . -o all.json").exits(2);
    shown.complains_of(&["e.rgen", "need dxc"]);
    assert!(
        ["b.cs", "c.metal", "d.glsl", "f.bin"]
            .iter()
            .all(|name| shown.stdout.contains(name)),
        "{}",
        shown.stdout
    );
    assert!(!shown.stdout.contains("Program.cs"));
}
