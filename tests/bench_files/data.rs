//! Elements of every width, plain bytes, NumPy's files, and parts of buffers.

use std::io::Write;

use crate::common::{Expect, npy};
use crate::{Project, glsl, saved};

const TYPES: &str = "#extension GL_EXT_shader_explicit_arithmetic_types : require\n";

#[test]
fn every_type_reaches_the_shader_and_is_compared_exactly() {
    for (ours, theirs, step, given, wanted, near) in [
        ("u8", "uint8_t", "1", "[0, 7, 254]", "[1, 8, 255]", "[1, 8, 254]"),
        ("i8", "int8_t", "1", "[-128, -1, 126]", "[-127, 0, 127]", "[-127, 0, 126]"),
        ("u16", "uint16_t", "1", "[0, 255, 65534]", "[1, 256, 65535]", "[1, 256, 65534]"),
        ("i16", "int16_t", "1", "[-32768, -1, 9]", "[-32767, 0, 10]", "[-32767, 0, 9]"),
        (
            "u64",
            "uint64_t",
            "1",
            "[0, 1, '2 ** 64 - 2']",
            "[1, 2, '0xFFFFFFFFFFFFFFFF']",
            "[1, 2, '2 ** 64 - 2']",
        ),
        (
            "i64",
            "int64_t",
            "1",
            "[-1, 1, -9007199254740994]",
            "[0, 2, -9007199254740993]",
            "[0, 2, -9007199254740992]",
        ),
        ("f64", "double", "1", "[0, 1, 1e-12]", "[1, 2, 1.000000000001]", "[1, 2, 1]"),
        // One more in its exponent doubles it.
        ("bf16", "uint16_t", "128", "[1, -3, 1e30]", "[2, -6, 2e30]", "[2, -6, 2.02e30]"),
    ] {
        let shader = glsl(&format!(
            "{TYPES} layout(binding = 0) readonly buffer A {{ {theirs} a[]; }}; layout(binding = 1) writeonly buffer O {{ {theirs} o[]; }};
            void main() {{ o[gl_WorkGroupID.x] = a[gl_WorkGroupID.x] + {theirs}({step}); }}"
        ));
        let file = format!(
            r#"buffers.a = {{ type = "{ours}", count = 3, fill = {given} }}
            buffers.out = {{ type = "{ours}", count = 3, output = true, expect = {wanted} }}
            arm = [{{ name = "a", pass = [{{ shader = "a.comp", bind = ["a", "out"], groups = 3 }}] }}]"#
        );
        let project = Project::new(&[("bench.toml", &file), ("a.comp", &shader)]);
        project.passes("verify --save-outputs first");
        project.fails(&[(wanted, near, 1, "out[2] is"), ("groups = 3", "groups = 2", 1, "out[2] is")]);
        project.edit("bench.toml", wanted, "'first/a/out.npy'").passes("verify");
    }
}

#[test]
fn records_and_archives_give_their_bytes() {
    let shader = glsl(&format!(
        "{TYPES} struct Block {{ float16_t scale; int8_t weights[4]; }};
        layout(binding = 0) readonly buffer A {{ Block blocks[]; }}; layout(binding = 1) readonly buffer X {{ uint x[]; }};
        layout(binding = 2) writeonly buffer O {{ float o[]; }};
        void main() {{ uint i = gl_WorkGroupID.x; o[i] = float(blocks[i].scale) * float(blocks[i].weights[3]) + x[i]; }}"
    ));
    let file = r#"buffers.blocks = { type = "bytes", file = "all.npz" }
        buffers.x = { type = "u32", file = "all.npz:columns" }
        buffers.out = { type = "f32", count = 3, output = true, expect = [-7, 12, 33] }
        arm = [{ name = "a", pass = [{ shader = "a.comp", bind = ["blocks", "x", "out"], groups = 3 }] }]"#;
    let project = Project::new(&[("bench.toml", file), ("a.comp", &shader)]);
    let blocks = [0, 0x40, 1, 2, 3, 0xFC, 0, 0x3C, 0, 0, 0, 10, 0, 0x42, 0, 0, 0, 10];
    let mut archive = zip::ZipWriter::new(std::fs::File::create(project.path("all.npz")).unwrap());
    for (name, bytes) in [
        ("blocks.npy", npy("[('scale', '<f2'), ('weights', '|i1', (4,))]", "False", "(3,)", &blocks)),
        ("columns.npy", npy("'|u1'", "True", "(2, 3)", &[1, 4, 2, 5, 3, 6])),
    ] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(&bytes).unwrap();
    }
    archive.finish().unwrap();
    let record = project.passes("verify");
    assert!(
        record["warnings"][0]
            .as_str()
            .unwrap()
            .contains("`x` holds u8, and each was widened to u32")
    );
    project.fails(&[(
        ":columns",
        "",
        2,
        "it has no array `x`; after the file's name and a colon, use one of `blocks`, `columns`",
    )]);
    project.write("blocks.bin", blocks);
    project.edit("bench.toml", "\"all.npz\"", "\"blocks.bin\"").passes("verify");
}

#[test]
fn parts_of_one_buffer_are_bound_apart() {
    let shader = "@group(0) @binding(0) var<storage> a: array<u32>;
        @group(0) @binding(1) var<storage, read_write> b: array<u32>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) { b[id.x] = a[id.x] + 2 * arrayLength(&a); }";
    let file = r#"params.n = 64
        buffers.data = { type = "u32", count = "3 * n", fill = "sequence", output = true }
        [[arm]]
        name = "a"
        pass = [{ repeat = { i = 2 }, shader = "a.wgsl", bind = ["data[i * n : (i + 1) * n]", "data[(i + 1) * n:]"], threads = "n" }]"#;
    let project = Project::new(&[("bench.toml", file), ("a.wgsl", shader)]);
    project.passes("bench --iterations 2 --save-outputs out");
    assert_eq!(
        saved::<u32>(&project, "out/n=64/a/data.npy"),
        (0..64).chain(128..192).chain(256..320).collect::<Vec<_>>()
    );
    project
        .run("cross bench.toml")
        .exits(2)
        .complains_of(&["both as writable and as read-only, which WebGPU does not allow"]);
    project
        .run("verify bench.toml -p n=3")
        .exits(2)
        .complains_of(&["starts at byte 12, but this device binds only at multiples of"]);
    project.fails(&[
        ("i = 2", "i = 3", 2, "192:192 is no part of the 192 elements of `data`"),
        ("(i + 1) * n:]", "n]", 2, "write data[START:END]"),
        ("i = 2", "n = 2", 2, "one new name"),
        ("i = 2", "i = 1e9", 2, "an arm may have 4096 passes"),
    ]);
}

#[test]
fn a_kernel_may_work_in_place() {
    let shader = glsl(
        "layout(binding = 0) readonly buffer A { uint a[]; }; layout(binding = 1) writeonly buffer O { uint o[]; };
        void main() { o[gl_WorkGroupID.x] = a[gl_WorkGroupID.x] * 3; }",
    );
    let file = r#"buffers.data = { type = "u32", count = 2, fill = [1, 2], output = true, expect = [9, 18] }
        arm = [{ name = "a", pass = [{ repeat = 2, shader = "a.comp", bind = ["data", "data"], groups = 2 }] }]"#;
    Project::new(&[("bench.toml", file), ("a.comp", &shader)]).passes("bench --iterations 2");
}
