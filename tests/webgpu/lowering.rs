//! `vkarms lowering`.

use serde_json::Value;

use crate::common::{Expect, input, vkarms};
use crate::{bench_file, checkout, column, list, serial_sum, write};

fn build<'a>(kernel: &'a Value, compiler: &str) -> &'a Value {
    let found = list(&kernel["builds"])
        .iter()
        .find(|build| build["compiler"] == compiler && build["remedy"].is_null());
    found.unwrap_or_else(|| panic!("no {compiler} among {:?}", column(&kernel["builds"], "compiler")))
}

fn remedied<'a>(kernel: &'a Value, remedy: &str) -> &'a Value {
    list(&kernel["builds"])
        .iter()
        .find(|build| build["remedy"]["name"] == remedy)
        .expect(remedy)
}

#[test]
fn counts_what_each_compiler_adds_and_attributes_its_cost() {
    let record = vkarms("lowering --target gfx1036 --json")
        .arg(checkout("tests/webgpu/guarded.wgsl"))
        .exits(0)
        .json();
    let kernel = &record["kernels"][0];
    let fields = [
        "clamps",
        "loops",
        "loop_guards",
        "zeroed_shared_bytes",
        "zeroed_private_arrays",
        "division_guards",
        "atomics",
    ];
    let counts = |build: &Value| fields.map(|field| build["counts"][field].as_u64().unwrap());
    assert_eq!(counts(build(kernel, "tint")), [4, 2, 1, 256, 1, 1, 1]);
    assert_eq!(counts(build(kernel, "naga"))[1..], [2, 2, 256, 1, 1, 1]);
    for compiler in ["tint", "naga"] {
        assert_eq!(counts(build(kernel, &format!("{compiler}-unguarded"))), [1, 2, 0, 0, 1, 0, 1]);
        let code = |name: &str| build(kernel, name)["pipelines"][0]["instructions"].as_u64().unwrap();
        for switch in ["no-bounds", "no-loops", "no-zeroing", "no-division"] {
            assert!(code(&format!("{compiler}-{switch}")) < code(compiler), "{compiler}-{switch}");
        }
    }
    for remedy in ["count-down", "constant-bounds"] {
        assert_eq!(remedied(kernel, remedy)["counts"]["loop_guards"], 0);
    }
}

#[test]
fn a_built_in_kernel_is_verified_and_timed_in_every_build() {
    let arguments =
        "lowering lights/assign_sorted --arms A1 --resolution 160x96 --lights 48 --iterations 6 --json";
    let record = vkarms(arguments).exits(0).json();
    let kernel = &record["kernels"][0];
    assert_eq!(kernel["timed_in"]["arm"], "A1");
    assert!(
        list(&kernel["builds"])
            .iter()
            .all(|build| build["verdict"] == "verified" && build["p10_us"].is_f64())
    );
    assert_eq!(build(kernel, "tint")["to_shaderc"]["baseline"], "shaderc");
    assert_eq!(remedied(kernel, "constant-bounds")["to_default"]["baseline"], "tint");
}

#[test]
fn remedies_keep_the_meaning_of_every_form_of_loop() {
    let heads = [
        "var i = a; i < n; i++",
        "var i = a; i < n; i += 4u",
        "var i = a; i <= n; i++",
        "var i = a; i <= n; i += 2 * 4",
        "var i = i32(a) - 4; i < i32(n) - 20; i += 2",
        "; outer < n + k; outer += 8",
        "var i = 1u; i < n; i *= 2",
        "var i = 4u; i <= n; i *= 2",
        "var i: u32 = n; i > 0; i /= 2",
        "var i = n; i > 0u; i >>= 1u",
        "var i = i32(n) - 9; i > 0; i /= 2",
        "var i = n; i != 0; i &= i - 1",
    ];
    let loops = heads
        .map(|head| format!("for ({head}) {{ sum = sum * 31 + u32(i) + outer; }}\n"))
        .concat();
    let body = format!(
        "for (var k = 0u; k < 256u; k++) {{ let a = values[k] % 9; let n = id.x; let i = 1u; var outer = a; {loops} }}"
    );
    let wgsl = serial_sum()
        .lines()
        .map(|line| if line.contains("for (") { &body } else { line })
        .collect::<Vec<_>>()
        .join("\n");
    let folder = tempfile::tempdir().unwrap();
    let record = vkarms("lowering --iterations 1 --json")
        .arg(bench_file(folder.path(), &wgsl))
        .exits(0)
        .json();
    assert_eq!(build(&record["kernels"][0], "tint")["counts"]["loop_guards"], heads.len());
    for (remedy, guards) in [("count-down", 0), ("constant-bounds", heads.len() - 1)] {
        let build = remedied(&record["kernels"][0], remedy);
        assert!(build["verdict"] == "verified" && build["counts"]["loop_guards"] == guards, "{build}");
    }
}

#[test]
fn a_guard_that_stops_a_loop_from_unrolling_is_no_gain() {
    let wgsl = "@group(0) @binding(0) var volume: texture_3d<f32>;
        @group(0) @binding(1) var linear: sampler;
        @fragment fn main(@location(0) start: vec3f, @location(1) step: vec3f) -> @location(0) vec4f {
            var sum = vec4f();
            for (var i = 0u; i < 64u; i++) { sum += textureSampleLevel(volume, linear, start + f32(i) * step, 0); }
            return sum;
        }";
    let folder = tempfile::tempdir().unwrap();
    let mut command = vkarms("lowering --target steamdeck");
    command.arg(write(folder.path().join("march.wgsl"), wgsl)).env("COLUMNS", "400");
    let shown = command.exits(0).stdout;
    assert!(
        shown.contains("from unrolling on steamdeck, which is a cost") && !shown.contains("guards cost"),
        "{shown}"
    );
}

#[cfg(unix)]
#[test]
fn an_interrupted_run_leaves_no_temporary_folder() {
    // Each has its folder while a worker compiles a built-in kernel's source.
    for arguments in ["explain lights --target gfx1036", "lowering lights --target gfx1036"] {
        let temporary = tempfile::tempdir().unwrap();
        let mut command = vkarms(arguments);
        command
            .env("TMPDIR", temporary.path())
            .stdout(std::process::Stdio::null())
            .stderr(std::process::Stdio::null());
        let mut child = command.spawn().unwrap();
        while !walkdir::WalkDir::new(temporary.path())
            .into_iter()
            .flatten()
            .any(|entry| entry.file_type().is_file())
        {
            assert_eq!(child.try_wait().unwrap(), None, "`{arguments}` used no temporary file");
        }
        std::process::Command::new("kill")
            .args(["-INT", &child.id().to_string()])
            .exits(0);
        assert_eq!(child.wait().unwrap().code(), Some(2));
        assert_eq!(temporary.path().read_dir().unwrap().count(), 0, "{arguments}");
    }
}

#[test]
fn a_build_that_computes_something_else_gets_no_time() {
    let folder = tempfile::tempdir().unwrap();
    let file = bench_file(folder.path(), &serial_sum());
    let glsl = "#version 450
        layout(local_size_x = 64) in;
        layout(binding = 1) buffer Sums { uint sums[]; };
        void main() { sums[gl_GlobalInvocationID.x] = 1; }";
    let twin = write(folder.path().join("shader.comp"), glsl);
    let record = vkarms("lowering --iterations 2 --json").args([file, twin]).exits(1).json();
    let kernel = &record["kernels"][0];
    assert!(build(kernel, "shaderc")["verdict"] == "wrong" && build(kernel, "shaderc")["p10_us"].is_null());
    assert!(build(kernel, "tint")["verdict"] == "verified" && build(kernel, "tint")["p10_us"].is_f64());
}

#[test]
fn a_glsl_twin_is_the_baseline_of_the_ranking() {
    let pair = ["block_sum/serial.wgsl", "block_sum/tree.comp"].map(input);
    let shown = vkarms("lowering --target gfx1036").args(pair).exits(0).stdout;
    for phrase in ["Compilers side by side", "shaderc", "What each switch changes"] {
        assert!(shown.contains(phrase), "{shown}");
    }
}

#[test]
fn each_entry_point_is_a_kernel() {
    let record = vkarms("lowering --json --spec factor=3")
        .arg(input("shaders/two_entries.wgsl"))
        .exits(0)
        .json();
    let names = column(&record["kernels"], "name");
    assert!(names.len() == 2 && names[0].contains("clear") && names[1].contains("scale"), "{names:?}");
}

#[test]
fn bad_input_is_named_and_the_rest_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let broken = write(folder.path().join("broken.wgsl"), serial_sum().replace("sum +=", "total +="));
    let finished = vkarms("lowering --json")
        .args([broken, input("block_sum/serial.wgsl")])
        .exits(2);
    finished.complains_of(&["broken.wgsl:7", "total"]);
    assert_eq!(list(&finished.json()["kernels"]).len(), 1);
    vkarms("lowering missing.wgsl")
        .exits(2)
        .complains_of(&["missing.wgsl: no such file"]);
    vkarms("lowering")
        .arg(input("block_sum/tree.comp"))
        .exits(2)
        .complains_of(&["twin of no WGSL file"]);
}

#[test]
fn without_node_the_committed_tint_is_still_shown() {
    let finished = vkarms("lowering lights/assign_sorted --json")
        .env("VKARMS_NODE", "no-such-node")
        .exits(2);
    finished.complains_of(&["cannot find `no-such-node`"]);
    assert_eq!(
        column(&finished.json()["kernels"][0]["builds"], "compiler")[..3],
        ["shaderc", "tint", "naga"]
    );
}
