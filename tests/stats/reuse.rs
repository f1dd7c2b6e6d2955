//! `stats --base`: what is copied from an earlier run, and above all what is not.

use std::process::Command;
use std::sync::Arc;

use serde_json::{Value, json};
use vkarms::stats::{self, Options};

use crate::common::{Expect, Folder, OldMesa, old_mesa_manifest};
use crate::compilers::{old_glslc, with_compilers, write_script};
use crate::{list, only, tiny_spirv};

const SCALED: &str = r#"#version 450
#include "scale.glsl"
layout(local_size_x = 64) in;
layout(constant_id = 0) const float BIAS = 1;
layout(binding = 0) buffer Data { float data[]; };
void main() { data[gl_GlobalInvocationID.x] = data[0] * SCALE + BIAS; }
"#;
const PLAIN: &str =
    "#version 450\nlayout(binding = 0) buffer Data { uint data; };\nvoid main() { data += 1; }\n";
const WGSL: &str = "#import step
@group(0) @binding(0) var<storage, read_write> data: u32;
@compute @workgroup_size(1) fn up() { data += STEP; }
@compute @workgroup_size(2) fn down() { data -= STEP; }";
/// Needs an extension of NVIDIA's, so that AMD's targets refuse it.
const NVIDIA_ONLY: &str = "#version 450
#extension GL_NV_shader_sm_builtins : require
layout(binding = 0) buffer Data { uint data; };
void main() { data = gl_SMIDNV; }";

/// Two checkouts with the same files, `base` and `new`, and a result of the first in `base.json`.
struct Checkouts {
    folder: Folder,
    /// The arguments of `stats`, with `SIDE` in place of the checkout.
    arguments: String,
    exit_code: i32,
}

impl Checkouts {
    fn new(files: &[(&str, &str)], arguments: &str) -> Self {
        let checkouts = Self { folder: Folder::with(&[]), arguments: arguments.into(), exit_code: 0 };
        for (name, text) in files {
            checkouts.write_both(name, text);
        }
        checkouts
    }

    fn write_both(&self, name: &str, bytes: impl AsRef<[u8]>) {
        for side in ["base", "new"] {
            self.folder.write(format!("{side}/{name}"), &bytes);
        }
    }

    fn stats(&self, side: &str, flags: &str) -> Command {
        with_compilers(&self.folder, &format!("stats {} {flags}", self.arguments.replace("SIDE", side)))
    }

    fn save_base(self) -> Self {
        self.stats("base", "-o base.json").exits(self.exit_code);
        self
    }

    /// Runs the new checkout with and without the base, and asserts that both give the same. Returns the first record.
    #[track_caller]
    fn gate_with(&self, flags: &str, prepare: impl Fn(&mut Command) -> &mut Command) -> Value {
        let run = |base: &str| {
            prepare(&mut self.stats("new", &format!("--json {flags} {base}")))
                .exits(self.exit_code)
                .json()
        };
        let reusing = run("--base base.json");
        assert_eq!(without_times(&reusing), without_times(&run("")));
        reusing
    }

    /// How many rows were reused, and how many of those without compiling their source.
    #[track_caller]
    fn reused(&self, flags: &str) -> [u64; 2] {
        counts(&self.gate_with(flags, |command| command))
    }

    /// What is reused once a file of the new checkout has this text. The file is then put back.
    #[track_caller]
    fn reused_after(&self, name: &str, bytes: impl AsRef<[u8]>) -> [u64; 2] {
        let path = self.folder.path().join("new").join(name);
        let before = std::fs::read(&path);
        self.folder.write(&path, bytes);
        let reused = self.reused("");
        match before {
            Ok(before) => std::fs::write(path, before).unwrap(),
            Err(_) => std::fs::remove_file(path).unwrap(),
        }
        reused
    }
}

fn counts(record: &Value) -> [u64; 2] {
    ["rows", "unchanged_sources"].map(|field| record["reused"][field].as_u64().unwrap())
}

fn without_times(record: &Value) -> Value {
    let mut rows = list(record, "pipelines").to_vec();
    for row in &mut rows {
        row["compile_ms"] = Value::Null;
    }
    json!([rows, record["errors"], record["skipped"], record["includes"]])
}

#[track_caller]
fn assert_nothing_reused(record: &Value, reason: &str) {
    assert_eq!(counts(record), [0, 0]);
    assert!(record["warnings"].to_string().contains(reason), "{}", record["warnings"]);
}

fn one_shader() -> Checkouts {
    Checkouts::new(&[("a.comp", PLAIN)], "SIDE --target navi21").save_base()
}

#[test]
fn a_change_recompiles_its_users_and_a_comment_spares_the_driver() {
    let files = [
        ("a.comp", SCALED),
        ("b.comp", PLAIN),
        ("c.wgsl", WGSL),
        ("step.wgsl", "const STEP = 2u;"),
        ("lib/scale.glsl", "#include \"deep/two.glsl\"\n#define SCALE TWO\n"),
        ("lib/deep/two.glsl", "#define TWO 2\n"),
    ];
    let checkouts = Checkouts::new(&files, "SIDE -I SIDE/lib --spec BIAS=3 --target navi21");
    checkouts.write_both("d.spv", tiny_spirv());
    let checkouts = checkouts.save_base();

    assert_eq!(checkouts.reused(""), [5, 5]);
    assert_eq!(checkouts.reused_after("b.comp", PLAIN.replace("+= 1", "+= 2")), [4, 4]);
    assert_eq!(checkouts.reused_after("b.comp", format!("{PLAIN}// A comment.\n")), [5, 4]);
    assert_eq!(checkouts.reused_after("lib/deep/two.glsl", "#define TWO 3\n"), [4, 4]);
    assert_eq!(checkouts.reused_after("lib/deep/two.glsl", "// A comment.\n#define TWO 2\n"), [5, 4]);
    assert_eq!(checkouts.reused_after("step.wgsl", "const STEP = 3u;"), [3, 3]);
    // A new file beside the shader hides the one in `lib`.
    assert_eq!(checkouts.reused_after("scale.glsl", "#define SCALE 5\n"), [4, 4]);
    // A shader under a new name has the same module.
    assert_eq!(checkouts.reused_after("copy.comp", PLAIN), [6, 5]);
    // The driver is spared a definition that changes nothing, but the rows must show it.
    assert_eq!(checkouts.reused("-D UNUSED=1"), [5, 0]);
    assert_eq!(checkouts.reused("--spec BIAS=4"), [4, 0]);

    let shown = checkouts.stats("new", "--base base.json -o base.json").exits(0);
    assert!(shown.stdout.contains("Reused 5 of 5 rows from the base."), "{}", shown.stdout);
    // A run that reused its rows is as good a base.
    assert_eq!(checkouts.reused(""), [5, 5]);
}

#[test]
fn variants_and_linked_stages_keep_their_own_names_on_every_target() {
    let variants = r#"variant = [
        { name = "one", file = "a.comp", constants = { BIAS = 1 } },
        { name = "twin", file = "a.comp", constants = { BIAS = 1 } },
        { name = "narrow", file = "a.comp", subgroup_size = 32 },
        { name = "sky", files = ["sky.vert", "sky.frag"] }]"#;
    let files = [
        ("list.toml", variants),
        ("a.comp", SCALED),
        ("scale.glsl", "#define SCALE 2\n"),
        ("sky.vert", "#version 450\nvoid main() { gl_Position = vec4(gl_VertexIndex); }"),
        (
            "sky.frag",
            "#version 450\nlayout(location = 0) out vec4 colour;\nvoid main() { colour = vec4(1); }",
        ),
    ];
    let checkouts = Checkouts::new(&files, "SIDE/list.toml --target navi21,gfx1201 --sort").save_base();

    assert_eq!(checkouts.reused(""), [10, 10]);
    assert_eq!(checkouts.reused_after("list.toml", variants.replace("twin", "renamed")), [10, 10]);
    assert_eq!(checkouts.reused_after("list.toml", variants.replace("= 32", "= 64")), [8, 8]);
    assert_eq!(checkouts.reused_after("sky.frag", files[4].1.replace("(1)", "(2)")), [6, 6]);
    assert_eq!(checkouts.reused_after("sky.frag", format!("{}// A comment.", files[4].1)), [10, 6]);
}

#[test]
fn another_setting_or_variable_reuses_nothing_and_says_why() {
    let checkouts = one_shader();
    for flags in ["--no-robust", "--wave 64"] {
        assert_nothing_reused(&checkouts.gate_with(flags, |command| command), "other settings");
    }
    assert_nothing_reused(&checkouts.gate_with("", |command| command.env("ACO_DEBUG", "noopt")), "variables");
    assert_nothing_reused(&checkouts.gate_with("--isa listings", |command| command), "--isa needs");
    let with_folder = checkouts.gate_with("", |command| command.env("MESA_SPIRV_READ_PATH", "modules"));
    assert_nothing_reused(&with_folder, "the files in MESA_SPIRV_READ_PATH");

    let record =
        checkouts.gate_with("--target gfx1201 --on same= --on w32=RADV_PERFTEST=cswave32", |command| command);
    assert_eq!(counts(&record), [1, 1]);
    assert!(
        record["warnings"]
            .to_string()
            .contains("gfx1201 (same), since the base does not have that target")
    );
}

#[test]
fn a_rebuilt_driver_of_the_same_version_reuses_nothing() {
    let checkouts = Checkouts::new(&[("a.comp", PLAIN)], "SIDE --target navi21");
    checkouts.stats("base", "-o base.json").on_old_mesa().exits(0);
    assert_eq!(counts(&checkouts.gate_with("", OldMesa::on_old_mesa)), [1, 1]);

    // The linker gives each build an id of its own, in a note near the start of the library.
    let mut manifest: Value =
        serde_json::from_slice(&std::fs::read(old_mesa_manifest("radeon")).unwrap()).unwrap();
    let library_path =
        old_mesa_manifest("radeon").with_file_name(manifest["ICD"]["library_path"].as_str().unwrap());
    let mut library = std::fs::read(library_path).unwrap();
    let note = b"\x14\0\0\0\x03\0\0\0GNU\0";
    let start = library.windows(note.len()).position(|bytes| bytes == note).unwrap();
    library[start + note.len()] ^= 1;
    checkouts.folder.write("rebuilt.so", library);
    manifest["ICD"]["library_path"] = json!(checkouts.folder.path().join("rebuilt.so"));
    checkouts.folder.write("radeon_icd.json", manifest.to_string());

    let record = checkouts.gate_with("--icd radeon_icd.json", |command| command);
    assert_nothing_reused(&record, "another build of its driver");
    let base: Value = serde_json::from_str(&checkouts.folder.read("base.json")).unwrap();
    assert_eq!(record["pipelines"][0]["driver"], base["pipelines"][0]["driver"]);
}

#[test]
fn a_programs_version_and_its_imports_are_part_of_the_key() {
    let variants = r#"variant = [{ file = "a.comp", compiler = "glslc-mine" }, { file = "b.slang" }]"#;
    let slang = r#"import post.tone_map; RWStructuredBuffer<float> data;
        [shader("compute")] [numthreads(1, 1, 1)] void go() { data[0] = tone(data[1]); }"#;
    let files = [
        ("list.toml", variants),
        ("a.comp", SCALED),
        ("scale.glsl", "#define SCALE 2\n"),
        ("b.slang", slang),
        ("post/tone-map.slang", "float tone(float x) { return x + 1; }"),
    ];
    let checkouts = Checkouts::new(&files, "SIDE/list.toml --target navi21");
    let folder = &checkouts.folder;
    write_script(folder, "bin/glslc-mine", r#"echo "$@" >>calls; exec "${REAL_GLSLC:-glslc}" "$@""#);
    let checkouts = checkouts.save_base();

    checkouts.folder.write("calls", "");
    assert_eq!(counts(&checkouts.stats("new", "--json --base base.json").exits(0).json()), [2, 2]);
    assert!(!checkouts.folder.read("calls").contains("a.comp"));

    assert_eq!(checkouts.reused_after("scale.glsl", "#define SCALE 3\n"), [1, 1]);
    assert_eq!(
        checkouts.reused_after("post/tone-map.slang", "float tone(float x) { return x * x; }"),
        [1, 1]
    );
    let record = checkouts.gate_with("", |command| command.env("REAL_GLSLC", old_glslc()));
    assert_eq!(counts(&record)[1], 1);
}

#[test]
fn only_a_lack_of_the_targets_is_copied_and_any_other_failure_is_tried_again() {
    let variants = r#"compiler = "glslc-mine"
        variant = [{ file = "crashes.comp" }, { file = "refused.comp" }, { file = "wrong.comp" }]"#;
    let files = [
        ("list.toml", variants),
        ("crashes.comp", PLAIN),
        ("refused.comp", NVIDIA_ONLY),
        ("wrong.comp", "#version 450\nvoid main() { nothing(); }"),
    ];
    let checkouts = Checkouts { exit_code: 2, ..Checkouts::new(&files, "SIDE/list.toml --target navi21") };
    let script = r#"echo "$@" >>calls; case "$*" in *base/crashes.comp) kill -9 $$ ;; esac; exec glslc "$@""#;
    write_script(&checkouts.folder, "bin/glslc-mine", script);
    let checkouts = checkouts.save_base();

    checkouts.folder.write("calls", "");
    let record = checkouts.stats("new", "--json --base base.json").exits(2).json();
    let calls = checkouts.folder.read("calls");
    assert_eq!(["crashes", "refused", "wrong"].map(|name| calls.contains(name)), [true, false, true]);
    only(&record, "pipelines", &[("name", "new/crashes.comp")]);
    only(&record, "errors", &[("message", "new/refused.comp: it needs")]);
    assert_eq!(checkouts.reused(""), [0, 0]);
    assert_eq!(checkouts.reused_after("refused.comp", format!("{NVIDIA_ONLY}\n// A comment.")), [0, 0]);
}

#[test]
fn a_base_that_is_old_edited_or_of_another_kind_gives_no_row() {
    let checkouts = one_shader();
    let saved: Value = serde_json::from_str(&checkouts.folder.read("base.json")).unwrap();
    let gate_on = |edit: fn(&mut Value)| {
        let mut base = saved.clone();
        edit(&mut base);
        checkouts.folder.write("base.json", base.to_string());
        checkouts.gate_with("", |command| command)
    };
    assert_eq!(counts(&gate_on(|_| {})), [1, 1]);
    assert_eq!(counts(&gate_on(|base| base["pipelines"][0]["registers"] = json!(1))), [0, 0]);
    assert_eq!(counts(&gate_on(|base| base["pipelines"] = json!([]))), [0, 0]);
    assert_nothing_reused(&gate_on(|base| base["reuse_keys"] = Value::Null), "an earlier release");
    let shown = checkouts.stats("new", "--base base.json").exits(0);
    assert!(shown.stdout.contains("Warning: No rows were reused"), "{}", shown.stdout);

    checkouts.folder.vkarms("explain new --target navi21 -o base.json").exits(0);
    checkouts
        .stats("new", "--base base.json")
        .exits(2)
        .complains_of(&["base.json", "a result of `stats`"]);
    checkouts
        .stats("new", "--base missing.json")
        .exits(2)
        .complains_of(&["missing.json"]);
}

#[test]
fn a_caller_can_give_a_base_that_is_in_memory() {
    let folder = Folder::with(&[("a.comp", PLAIN), ("b.comp", PLAIN)]);
    let mut options = Options::default();
    options.paths = vec![folder.path().into()];
    options.targets.names = vec!["navi21".into()];
    options.targets.worker = Some(env!("CARGO_BIN_EXE_vkarms").into());
    let first = stats::stats(&options, &()).unwrap();
    assert_eq!(first.reused, None);

    folder.write("b.comp", PLAIN.replace("+= 1", "*= data"));
    options.base = Some(Arc::new(first.clone()));
    let second = stats::stats(&options, &()).unwrap();
    assert_eq!(second.reused.unwrap().rows, 1);
    assert_eq!(second.pipelines[0], first.pipelines[0]);
    assert_ne!(second.pipelines[1].module_hash, first.pipelines[1].module_hash);
}
