//! `vkarms lowering`: guards by line, and `--patch`.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::{Expect, vkarms};
use crate::{bench_file, checkout, list, write};

const KERNEL: &str = "#import \"my lib/sum.wgsl\"
@group(0) @binding(1) var<storage, read_write> sums: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var total = 0u;
    var rest = id.x; // Which bits are left.
    for (; rest != 0; rest &= rest - 1) {
        total += sum(id.x, rest % 7);
    }
    sums[id.x] = total;
}";
const IMPORT: &str = "// Sums a few values.
#define STRIDE 1 * 2
@group(0) @binding(0) var<storage, read> values: array<u32>;

fn sum(start: u32, count: u32) -> u32 {
\tvar sum = 0u;
\tfor (var i = start; i < start + count; i += STRIDE) { // Every other.
\t\tsum += values[i];
\t}
\treturn sum;
}

fn unused(count: u32) {
\tfor (var i = 0u; i < count; i++) { }
}
";

/// A folder with a bench file that runs the kernel.
fn project(import: impl AsRef<[u8]>) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    bench_file(folder.path(), KERNEL);
    write(folder.path().join("my lib/sum.wgsl"), import);
    folder
}

fn lowering(folder: &Path, arguments: &str) -> Command {
    let mut command = vkarms(&format!("lowering {arguments}"));
    command.current_dir(folder);
    command
}

fn shell(folder: &Path, command: &str) {
    Command::new("sh").args(["-c", command]).current_dir(folder).exits(0);
}

fn guards(record: &Value) -> Value {
    let guard = |guard: &Value| json!([guard["kind"], guard["file"], guard["line"], guard["count"]]);
    list(&record["kernels"][0]["guards"]).iter().map(guard).collect()
}

#[test]
fn each_guard_is_named_by_its_line_and_the_authors_own_clamp_is_not() {
    let mut command = lowering(&checkout("tests/webgpu"), "guarded.wgsl --target gfx1036");
    let shown = command.exits(0).stdout;
    let file = "guarded.wgsl";
    let wanted = json!([
        ["loop", file, 14, 1],
        ["clamp", file, 15, 2],
        ["division", file, 15, 1],
        ["clamp", file, 21, 1]
    ]);
    assert_eq!(guards(&command.arg("--json").exits(0).json()), wanted);
    for phrase in
        ["(1) guarded.wgsl: +", "Cause: ", "Guarded loops: guarded.wgsl:14.", "count-down: work out"]
    {
        assert!(shown.contains(phrase), "{shown}");
    }
}

#[test]
fn guards_are_found_in_steps_chains_and_linked_imports() {
    let import = "fn spin(n: u32) -> u32 {\nvar list: array<u32, 4>;\nfor (var i = 1u; i < n; i += list[i]) {\nlist[0] += 1;\n}
        if n == 0 { return 1; }\nelse if list[n] == 2 { return 2; }\nreturn 3;\n}";
    let main = "@group(0) @binding(0) var<storage, read_write> a: u32;\n@compute @workgroup_size(1) fn main() { a = spin(a); }";
    for (ending, head, first) in [
        ("wgsl", "#import lib", ""),
        ("wgsl", "#import lib::spin", "#define_import_path lib"),
        ("wesl", "import super::lib::spin;", ""),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let file = format!("lib.{ending}");
        write(folder.path().join(&file), format!("{first}\n{import}"));
        write(folder.path().join(format!("main.{ending}")), format!("{head}\n{main}"));
        let record = lowering(folder.path(), &format!("main.{ending} --json")).exits(0).json();
        assert_eq!(
            guards(&record),
            // To a linker's files, a chain of conditions is one statement.
            json!([
                ["loop", file, 4, 1],
                ["clamp", file, 4, 1],
                ["clamp", file, if head == "#import lib" { 8 } else { 7 }, 1]
            ]),
            "{head}"
        );
    }
}

#[test]
fn a_patch_applies_and_the_kernel_then_gives_the_same_with_no_loop_guard() {
    let windows = format!("\u{feff}{}", IMPORT.replace('\n', "\r\n"));
    for (import, apply) in
        [(IMPORT, None), (&*windows, None), (IMPORT, Some("git apply")), (&*windows, Some("git apply"))]
    {
        let folder = project(import);
        let path = folder.path();
        let outputs = |name: &str| {
            vkarms(&format!("verify bench.toml --compiler tint --save-outputs {name}"))
                .current_dir(path)
                .exits(0);
            let file = walkdir::WalkDir::new(path.join(name))
                .into_iter()
                .flatten()
                .find(|it| it.path().is_file());
            std::fs::read(file.unwrap().path()).unwrap()
        };
        let before = outputs("before");
        let record = lowering(path, "bench.toml --patch fix.diff --json").exits(0).json();
        assert_eq!(record["patch"]["files"], json!(["my lib/sum.wgsl", "shader.wgsl"]));
        let patched = list(&record["kernels"][0]["builds"]).last().unwrap();
        assert!(patched["remedy"]["name"] == "patch" && patched["verdict"] == "verified", "{patched}");
        assert_eq!(patched["checked_against"], "only");
        shell(
            path,
            &apply.map_or(record["patch"]["command"].as_str().unwrap().into(), |it| format!("{it} fix.diff")),
        );

        assert_eq!(outputs("after"), before);
        let again = lowering(path, "shader.wgsl --json").exits(0).json();
        assert_eq!(
            guards(&again),
            json!([["division", "my lib/sum.wgsl", 9, 1], ["division", "shader.wgsl", 9, 1]])
        );
        assert_eq!(
            again["kernels"][0]["builds"][0]["pipelines"][0]["module_hash"],
            patched["pipelines"][0]["module_hash"]
        );
        let new = std::fs::read_to_string(path.join("my lib/sum.wgsl")).unwrap();
        let lost: Vec<_> = import.split_inclusive('\n').filter(|line| !new.contains(line)).collect();
        assert!(lost.len() == 1 && new.contains("{ // Every other.") && new.contains("STRIDE;"), "{new}");
        assert_eq!(new.matches("\r\n").count() == new.matches('\n').count(), import == windows);
    }
}

#[test]
fn it_says_when_a_patch_is_unchecked_empty_or_for_another_folder() {
    let folder = project(IMPORT);
    let elsewhere = tempfile::tempdir().unwrap();
    let mut command = lowering(elsewhere.path(), "--target gfx1036 --patch fix.diff");
    let shown = command.arg(folder.path().join("shader.wgsl")).exits(0).stdout;
    assert!(shown.contains("fix.diff was NOT checked") && shown.contains("judged by code size"), "{shown}");
    shell(elsewhere.path(), shown.split("Apply it with: ").nth(1).unwrap().lines().next().unwrap());
    assert!(command.exits(0).stdout.contains("no remedy helped, so the patch is empty"));
    assert_eq!(std::fs::read(elsewhere.path().join("fix.diff")).unwrap(), b"");
}

#[test]
fn a_patch_that_changes_the_output_is_not_written() {
    // The loop's trips can be counted beforehand with the first arm's `END`, but not with the second's.
    let folder = project(
        "@group(0) @binding(0) var<storage, read> values: array<u32>;
         fn sum(start: u32, count: u32) -> u32 {
             var sum = 0u;
             let known = start + count;
             var found = start + min(count, 1);
             for (var i = start; i < END; i += 2) { sum += values[i]; found = known; }
             return sum + found;
         }",
    );
    let path = folder.path().join("bench.toml");
    let file = std::fs::read_to_string(&path).unwrap();
    let (buffers, arm) = file.split_at(file.find("[[arm]]").unwrap());
    let arms = ["known", "found"].map(|end| {
        arm.replace("only", end)
            .replace("threads = 64", &format!("threads = 64, defines = {{ END = '{end}' }}"))
    });
    write(path, format!("{buffers}{}", arms.join("\n")));
    vkarms("verify bench.toml").current_dir(folder.path()).exits(0);
    let shown = lowering(folder.path(), "bench.toml --patch fix.diff").exits(1).stdout;
    assert!(shown.contains("WRONG") && shown.contains("the patch was not written"), "{shown}");
    assert!(!folder.path().join("fix.diff").exists());
}

#[test]
fn a_patch_made_on_small_indices_is_right_on_any() {
    let folder = project(
        "@group(0) @binding(0) var<storage, read> values: array<u32>;
         fn sum(start: u32, count: u32) -> u32 {
             var sum = 1u;
             var end = values[start];
             for (var i = end - count; i < end; i++) { sum = sum * 31 + i; end -= i & 1; }
             return sum;
         }",
    );
    let path = folder.path();
    let full = std::fs::read_to_string(path.join("bench.toml")).unwrap();
    write(path.join("small.toml"), full.replace(r#""random""#, r#""random", range = [10, 1000]"#));
    let verify = |arguments: &str| vkarms(arguments).current_dir(path).exits(0);
    verify("verify bench.toml --save-outputs before");
    let record = lowering(path, "small.toml --patch fix.diff --json").exits(0).json();
    assert!(list(&record["patch"]["remedies"]).contains(&json!("constant-bounds")), "{}", record["patch"]);
    shell(path, record["patch"]["command"].as_str().unwrap());
    write(
        path.join("full.toml"),
        full.replace("output = true", r#"output = true, expect = "before/only/sums.npy""#),
    );
    verify("verify full.toml");
}

#[test]
fn a_patch_replaces_no_input_and_needs_utf_8() {
    let folder = project([b"// \xe9\n", IMPORT.as_bytes()].concat());
    lowering(folder.path(), "shader.wgsl --patch fix.diff")
        .exits(2)
        .complains_of(&["sum.wgsl", "save it as UTF-8"]);
    let folder = project(IMPORT);
    // An import is not known to be an input until the shader is compiled, and is refused before that.
    for (input, cause) in
        [("shader.wgsl", "this command reads it"), ("my lib/sum.wgsl", "does not look like a patch")]
    {
        lowering(folder.path(), "bench.toml --patch")
            .arg(input)
            .exits(2)
            .complains_of(&[cause]);
    }
    assert_eq!(std::fs::read_to_string(folder.path().join("my lib/sum.wgsl")).unwrap(), IMPORT);
    lowering(folder.path(), "shader.wgsl --patch a.md -o a.md")
        .exits(2)
        .complains_of(&["both name it"]);
}
