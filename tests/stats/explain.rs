//! `vkarms explain`, on current Mesa's shims.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use crate::common::{Expect, OldMesa, vkarms};
use crate::{Folder, column, list, sample, tiny_spirv};

/// A function that keeps `SIZE` vectors alive through a loop, and a kernel that calls two such.
struct Language {
    ending: &'static str,
    function: &'static str,
    /// The start of the included file, and the kernel.
    texts: [&'static str; 2],
}

const C_LIKE: &str = "vec4 NAME(uint at) {
    vec4 kept[SIZE];
    for (uint i = 0; i < SIZE; i++) kept[i] = data[at + i];
    for (uint turn = 0; turn < turns; turn++) {
        for (uint i = 0; i < SIZE; i++) kept[i] = kept[i] * kept[(i + 1) % SIZE];
    }
    vec4 sum = kept[0];
    for (uint i = 1; i < SIZE; i++) sum += kept[i];
    return sum;
}
";
const WGSL_LIKE: &str = "fn NAME(at: u32) -> vec4f {
    var kept: array<vec4f, SIZE>;
    for (var i = 0u; i < SIZE; i++) { kept[i] = data[at + i]; }
    for (var turn = 0u; turn < turns; turn++) {
        for (var i = 0u; i < SIZE; i++) { kept[i] = kept[i] * kept[(i + 1) % SIZE]; }
    }
    var sum = kept[0];
    for (var i = 1u; i < SIZE; i++) { sum += kept[i]; }
    return sum;
}
";
const HLSL_TEXTS: [&str; 2] = [
    "#define vec4 float4\nRWStructuredBuffer<float4> data;\ncbuffer Turns { uint turns; };\n",
    "#include \"lib/work.END\"\n[shader(\"compute\")] [numthreads(64, 1, 1)]
     void main(uint id : SV_GroupIndex) {\ndata[id] = first(id);\ndata[id + 64] = second(id);\n}\n",
];
const WGSL_HEAD: &str = "@group(0) @binding(0) var<storage, read_write> data: array<vec4f>;\n@group(0) @binding(1) var<uniform> turns: u32;\n";
const WGSL_MAIN: &str = "\n@compute @workgroup_size(64) fn main(@builtin(local_invocation_index) id: u32) {
     data[id] = first(id);\ndata[id + 64] = second(id);\n}\n";

const GLSL: Language = Language {
    ending: "glsl",
    function: C_LIKE,
    texts: [
        "layout(binding = 0) buffer Data { vec4 data[]; };\nlayout(binding = 1) uniform Turns { uint turns; };\n",
        "#version 450\n#extension GL_GOOGLE_include_directive : require\nlayout(local_size_x = 64) in;
         #include \"lib/work.END\"\nvoid main() {\nuint id = gl_LocalInvocationIndex;
         data[id] = first(id);\ndata[id + 64] = second(id);\n}\n",
    ],
};
const HLSL: Language = Language { ending: "hlsl", function: C_LIKE, texts: HLSL_TEXTS };
const SLANG: Language = Language { ending: "slang", ..HLSL };
const WGSL: Language =
    Language { ending: "wgsl", function: WGSL_LIKE, texts: ["HEAD", "#import \"lib/work.wgsl\"MAIN"] };
const BEVY: Language =
    Language { texts: ["#define_import_path work\nHEAD", "#import work::{data, first, second}MAIN"], ..WGSL };
const WESL: Language = Language {
    ending: "wesl",
    texts: ["HEAD", "import super::lib::work::{data, first, second};MAIN"],
    ..WGSL
};

impl Language {
    /// Writes `FOLDER/kernel.END` with functions of these sizes, and gives each function's lines.
    fn plant(&self, folder: &Folder, within: &str, sizes: [u32; 2]) -> [RangeInclusive<u64>; 2] {
        let spelt = |text: &str| {
            text.replace("END", self.ending)
                .replace("HEAD", WGSL_HEAD)
                .replace("MAIN", WGSL_MAIN)
        };
        let mut text = spelt(self.texts[0]);
        let ranges = [("first", sizes[0]), ("second", sizes[1])].map(|(name, size)| {
            let first = text.lines().count() as u64 + 1;
            text += &self.function.replace("NAME", name).replace("SIZE", &size.to_string());
            first..=text.lines().count() as u64
        });
        folder.write(format!("{within}/lib/work.{}", self.ending), text);
        folder.write(format!("{within}/kernel.{}", self.ending), spelt(self.texts[1]));
        ranges
    }
}

fn explain(folder: &Folder, arguments: &str) -> Value {
    let mut command = folder.vkarms(&format!("explain --json {arguments}"));
    if arguments.contains(".slang") {
        command.env("PATH", std::env::var_os("SLANG_BIN").unwrap());
    }
    command.exits(0).json()
}

/// What it prints, with every run of spaces and line breaks as one space.
fn printed(folder: &Folder, arguments: &str) -> String {
    let stdout = folder.vkarms(&format!("explain {arguments}")).exits(0).stdout;
    stdout.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no count"))
}

#[test]
fn every_built_in_peak_is_the_drivers_own_on_rdna2_and_rdna4() {
    let record = vkarms("explain --target gfx1036,gfx1201 --json").exits(0).json();
    assert!(list(&record, "pipelines").len() > 150);
    for row in list(&record, "pipelines") {
        let name = &row["name"];
        let peak = number(&row["peak"]["live"]);
        assert!(peak.abs_diff(number(&row["raw"]["Pre-Sched VGPRs"])) <= 1, "{name}: {peak}");
        assert_eq!(
            list(row, "held").iter().map(|held| number(&held["registers"])).sum::<u64>(),
            peak,
            "{name}"
        );
        assert_eq!(list(row, "lines").iter().map(|line| number(&line["live"])).max(), Some(peak), "{name}");
        let file = row["peak"]["file"].as_str().unwrap();
        let text = &record["sources"][row["files"][file].as_str().unwrap()];
        assert_eq!(*text, std::fs::read_to_string(file).unwrap(), "{name}");
    }
}

#[test]
fn the_peak_and_its_holder_follow_a_heavy_region_in_an_included_file() {
    let languages = [GLSL, HLSL, SLANG, WGSL, BEVY, WESL].map(|language| (language, "naga"));
    for (language, compiler) in languages.into_iter().chain([(WGSL, "tint")]) {
        for (heavy, sizes) in [[12, 2], [2, 12]].into_iter().enumerate() {
            let folder = Folder::with(&[]);
            let ending = language.ending;
            let region = &language.plant(&folder, "a", sizes)[heavy];
            let row = &explain(&folder, &format!("a/kernel.{ending} --compiler {compiler}"))["pipelines"][0];
            for place in [&row["peak"], &row["held"][0]] {
                assert_eq!(place["file"], format!("a/lib/work.{ending}"), "{place}");
                assert!(region.contains(&number(&place["line"])), "{place} is not in {region:?}");
                assert!(
                    language.function == C_LIKE || place["function"] == ["first", "second"][heavy],
                    "{place}"
                );
            }
            assert!(number(&row["held"][0]["registers"]) >= 40, "{ending}: {}", row["held"]);
        }
    }
}

#[test]
fn lines_are_those_of_the_file_however_it_is_saved_or_numbered() {
    for language in [GLSL, WGSL] {
        let folder = Folder::with(&[]);
        let ending = language.ending;
        language.plant(&folder, "a", [2, 12]);
        let path = format!("a/lib/work.{ending}");
        let kernel = format!("a/kernel.{ending}");
        let text = folder.read(&path);
        let clean = explain(&folder, &kernel);
        let wide: Vec<_> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let numbered = text.replacen('\n', if ending == "glsl" { " " } else { "\n" }, 1);
        let numbered = if ending == "glsl" { format!("#line 500\n{numbered}") } else { numbered };
        for saved in [format!("\u{feff}{}", text.replace('\n', "\r\n")).into(), wide, numbered.into()] {
            folder.write(&path, saved);
            assert_eq!(explain(&folder, &kernel)["pipelines"][0]["held"], clean["pipelines"][0]["held"]);
        }
    }
}

#[test]
fn where_a_condition_cuts_a_statement_imports_are_named_by_their_declarations() {
    let folder = Folder::with(&[]);
    let [_, region] = BEVY.plant(&folder, "a", [2, 12]);
    let branch = "if id == 9 { }\n#ifdef A\nelse if id == 8 { }\n#endif\ndata[id] = first";
    folder.write("a/kernel.wgsl", folder.read("a/kernel.wgsl").replace("data[id] = first", branch));
    assert_ne!(explain(&folder, "a/kernel.wgsl")["pipelines"][0]["peak"]["line"], *region.start());
    let cut = "var x = 1\n#ifdef A\n;\n#else\n#ifdef B\n+ 2;\n#endif\n#endif\n#ifndef A\n+ 3;\n#endif\ndata[id] = first";
    folder.write("a/kernel.wgsl", folder.read("a/kernel.wgsl").replace("data[id] = first", cut));
    let peak = &explain(&folder, "a/kernel.wgsl")["pipelines"][0]["peak"];
    assert_eq!([&peak["line"], &peak["function"]], [&json!(region.start()), &json!("second")]);
}

#[test]
fn spirv_is_explained_by_its_own_lines_or_else_by_function() {
    let folder = Folder::with(&[]);
    let [_, region] = GLSL.plant(&folder, "a", [2, 12]);
    let tools = std::path::Path::new(&std::env::var("SHADERC_LIB_DIR").unwrap()).with_file_name("bin");
    let compile = |program: &str, flags: &str| {
        let mut command = std::process::Command::new(tools.join(program));
        command
            .args(flags.split(' '))
            .arg("a/kernel.glsl")
            .current_dir(folder.path())
            .exits(0);
    };
    compile("glslc", "-fshader-stage=comp -o plain.spv");
    compile("glslc", "-fshader-stage=comp -g -O -o lines.spv");
    compile("glslang", "-V -S comp -gVS -o rich.spv");
    std::fs::remove_dir_all(folder.path().join("a")).unwrap();
    for file in ["lines.spv", "rich.spv"] {
        assert!(
            region.contains(&number(&explain(&folder, file)["pipelines"][0]["held"][0]["line"])),
            "{file}"
        );
        assert!(printed(&folder, file).contains("kept[i] = kept[i] * kept[(i + 1) % 12];"), "{file}");
    }
    let held = &explain(&folder, "plain.spv")["pipelines"][0]["held"][0];
    assert_eq!([&held["function"], &held["line"]], [&json!("second"), &Value::Null]);
    assert!(printed(&folder, "plain.spv").contains("explained by function; build it with `glslc -g`"));
    folder.write("stripped.spv", tiny_spirv());
    assert!(printed(&folder, "stripped.spv").contains("function %"));
}

#[test]
fn it_names_the_lines_over_the_next_step_and_those_that_spill_or_use_scratch() {
    let folder = Folder::with(&[("list.comp", &sample("private_list.comp"))]);
    let [_, region] = GLSL.plant(&folder, "a", [2, 16]);
    let row = &explain(&folder, "a/kernel.glsl")["pipelines"][0];
    let limit = number(&row["register_limit"]);
    assert!(row["next_step"].as_str().unwrap().starts_with(&format!("{limit} registers")));
    let over: Vec<_> = list(row, "lines").iter().filter(|line| number(&line["live"]) > limit).collect();
    assert!(
        printed(&folder, "a/kernel.glsl")
            .contains(&format!("help: {} lines over the limit of {limit}", over.len()))
    );

    GLSL.plant(&folder, "a", [2, 70]);
    folder.write(
        "a/lib/work.glsl",
        folder.read("a/lib/work.glsl").replace("for (uint i", "[[unroll]] for (uint i"),
    );
    let unrolling = "#extension GL_EXT_control_flow_attributes : require\nlayout(local";
    folder.write("a/kernel.glsl", folder.read("a/kernel.glsl").replace("layout(local", unrolling));
    let row = &explain(&folder, "a/kernel.glsl")["pipelines"][0];
    let spilling: Vec<_> = list(row, "lines").iter().filter(|line| line["spills"] != 0).collect();
    assert!(spilling.iter().any(|line| region.contains(&number(&line["line"]))), "{spilling:?}");
    assert!(number(&row["driver_peak"]) >= 280 && number(&row["peak"]["live"]) <= 256);
    assert!(printed(&folder, "a/kernel.glsl").contains("spill instructions"));

    let row = &explain(&folder, "list.comp")["pipelines"][0];
    let text = sample("private_list.comp");
    let lines = list(row, "lines").iter().filter(|line| line["scratch"] != 0);
    let lines: Vec<_> = lines
        .map(|line| text.lines().nth(number(&line["line"]) as usize - 1).unwrap())
        .collect();
    assert!(!lines.is_empty() && lines.iter().all(|line| line.contains('[')), "{lines:?}");
}

#[test]
fn two_paths_are_compared_by_the_text_of_their_lines() {
    let folder = Folder::with(&[]);
    GLSL.plant(&folder, "old", [2, 16]);
    GLSL.plant(&folder, "new", [2, 4]);
    folder.write(
        "new/lib/work.glsl",
        "// Every line has moved.\n".to_owned() + &folder.read("new/lib/work.glsl"),
    );
    for paths in ["old/kernel.glsl ./new/kernel.glsl", "old new/"] {
        let record = explain(&folder, paths);
        assert_eq!(record["compared"], json!([[0, 1]]));
        let [old, new] = [0, 1].map(|side| &record["pipelines"][side]["peak"]["live"]);
        let shown = printed(&folder, paths);
        assert!(shown.contains(&format!("the peak goes from {old} to {new}")), "{shown}");
        assert!(
            shown.contains("old/lib/work.glsl:15 60 → 0") && shown.contains("new/lib/work.glsl:16 0 → 12"),
            "{shown}"
        );
        assert!(!shown.contains("new/lib/work.glsl:8 0 → 0"), "the first function is as it was: {shown}");
    }
    assert_eq!(explain(&folder, "old new --sort name")["compared"], json!([[1, 0]]));
}

#[test]
fn of_several_pairs_only_those_that_changed_are_shown() {
    let folder = Folder::with(&[]);
    for within in ["old/same", "new/same", "old/edited", "new/edited"] {
        GLSL.plant(&folder, within, [2, 16]);
    }
    let shown = printed(&folder, "old new");
    assert!(shown.contains("Of 2 pairs, none changed.") && !shown.contains("kernel.glsl"), "{shown}");

    GLSL.plant(&folder, "new/edited", [2, 4]);
    let shown = printed(&folder, "old new");
    assert!(shown.contains("Of 2 pairs, one changed, from old/edited/kernel.glsl"), "{shown}");
    assert!(!shown.contains("same/kernel.glsl"), "{shown}");
    assert_eq!(list(&explain(&folder, "old new"), "pipelines").len(), 4);
}

#[test]
fn a_page_has_the_source_and_the_machine_code_as_text() {
    let folder = Folder::with(&[]);
    GLSL.plant(&folder, "a", [2, 16]);
    let hostile = "; // <img src=x> ``` \x1b[2J\n";
    folder.write("a/lib/work.glsl", folder.read("a/lib/work.glsl").replace(";\n", hostile));
    let shown = printed(&folder, "a/kernel.glsl -o a.html -o a.md -o a.csv -o a.json");
    let html = folder.read("a.html");
    let markdown = folder.read("a.md");
    assert!([&shown, &html, &markdown].iter().all(|text| !text.contains('\x1b')));
    assert!(html.contains("&lt;img src=x&gt;") && !html.contains("<img") && markdown.contains("````text"));
    assert_eq!(html.matches("<p class=\"remark\">the peak</p>").count(), 1);
    assert!(
        html.contains("--share: 100%") && [&html, &markdown].iter().all(|page| page.contains("s_endpgm"))
    );
    assert!(folder.read("a.csv").contains("a/lib/work.glsl,17,"));
    std::fs::remove_dir_all(folder.path().join("a")).unwrap();
    folder.vkarms("report a.json -o b.html").exits(0);
    assert_eq!(folder.read("b.html").replace("id=\"a\"", "id=\"explain\""), html);
}

#[test]
fn its_rows_are_those_of_stats_and_a_changed_allocation_is_shown() {
    let folder = Folder::with(&[]);
    let arguments = "lights/mask_cells lights/mask_lines --target gfx1036,nvk-ampere";
    let record = explain(&folder, arguments);
    let stats = crate::stats(arguments);
    for field in ["name", "target", "registers", "module_hash", "code_bytes"] {
        assert_eq!(column(&record, "pipelines", field), column(&stats, "pipelines", field));
    }
    assert!(
        list(&record, "pipelines")
            .iter()
            .all(|row| row["peak"].is_null() == (row["target"] == "nvk-ampere"))
    );
    let mut changed = record;
    changed["pipelines"][0]["registers_with_lines"] = 123.into();
    folder.write("changed.json", changed.to_string());
    folder.vkarms("report changed.json -o changed.md").exits(0);
    assert!(folder.read("changed.md").contains("was allocated 123"));
}

#[test]
fn code_that_the_driver_adds_or_rebuilds_is_no_error() {
    let geometry = "#version 450\nlayout(points) in;\nlayout(points, max_vertices = 1) out;
        void main() { gl_Position = gl_in[0].gl_Position * 2.0; EmitVertex(); }";
    let any_hit = "#version 460\n#extension GL_EXT_ray_tracing : require\nhitAttributeEXT vec2 at;
        void main() { if (at.x * at.y > 0.5) ignoreIntersectionEXT; }";
    let folder = Folder::with(&[("a.geom", geometry), ("a.rahit", any_hit)]);
    for (arguments, rows) in [("a.geom --target vega10", 2), ("a.rahit --target navi31", 1)] {
        let record = explain(&folder, arguments);
        assert!(
            list(&record, "pipelines")
                .iter()
                .filter(|row| row["peak"]["live"].is_u64())
                .count()
                >= rows
        );
    }
}

#[test]
fn a_driver_that_cannot_tell_is_named() {
    let old = vkarms("explain sort/bitonic --target navi21 --json").on_old_mesa().exits(2);
    old.complains_of(&["Mesa 22.3", "no source lines", "drivers install"]);
    let row = &old.json()["pipelines"][0];
    assert!(row["peak"].is_null() && row["registers"].is_u64());
    vkarms("explain sort/bitonic --target live")
        .exits(2)
        .complains_of(&["driver for AMD", "--target gfx1201"]);
}

#[test]
fn the_manuals_change_takes_its_kernel_over_a_step() {
    let manual = std::fs::read_to_string("docs/explain.md").unwrap();
    let folder = Folder::with(&[(
        "change.diff",
        manual.split("```diff\n").nth(1).unwrap().split("```").next().unwrap(),
    )]);
    let copy = |to: &str| {
        std::process::Command::new("cp")
            .args(["-r", "glsl"])
            .arg(folder.path().join(to))
            .exits(0)
    };
    copy("glsl");
    copy("new");
    std::process::Command::new("patch")
        .args(["-p1", "-i", "../change.diff"])
        .current_dir(folder.path().join("new"))
        .exits(0);
    let record = explain(
        &folder,
        "glsl/lights/assign_private.comp new/lights/assign_private.comp -I glsl --target gfx1036",
    );
    let [old, new] = [0, 1].map(|side| record["pipelines"][side]["occupancy"].as_f64().unwrap());
    assert!(new > old, "{old} to {new}");
}
