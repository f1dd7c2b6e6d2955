//! Files as people write them, which must be taken at their word.

use std::process::Command;

use crate::common::{Expect, npy};
use crate::{Project, each, glsl};

fn one_pass(declarations: &str, pass: &str) -> String {
    format!("{declarations}\n[[arm]]\nname = 'only'\npass = [{{ {pass}, groups = 1 }}]\n")
}

#[test]
fn a_buffer_has_the_length_that_its_file_gives_it() {
    for (ty, declared, count, length) in
        [("f16", "float16_t", 3, 3), ("u8", "uint8_t", 5, 5), ("u8", "uint", 5, 2)]
    {
        let shader = format!(
            "#version 450
            #extension GL_EXT_shader_explicit_arithmetic_types : require
            layout(local_size_x = 1) in;
            layout(binding = 0) writeonly buffer Result {{ uint result; }};
            layout(binding = 1) readonly buffer Given {{ {declared} given[]; }};
            void main() {{ result = given.length(); }}"
        );
        let buffers = format!(
            "[buffers]\nresult = {{ type = 'u32', count = 1, output = true, expect = {length} }}
            given = {{ type = '{ty}', count = {count}, fill = 2 }}"
        );
        let file = one_pass(&buffers, "shader = 'length.comp', bind = ['result', 'given']");
        Project::new(&[("length.comp", &shader), ("bench.toml", &file)]).passes("verify");
    }
}

#[test]
fn a_border_suits_each_image_and_coordinates_may_count_texels() {
    let shader = glsl(
        "layout(binding = 0) writeonly buffer Result { uint result[]; };
        layout(binding = 1) uniform usampler2D whole;
        layout(binding = 2) uniform itexture2D signed;
        layout(binding = 3) uniform sampler apart;
        layout(binding = 4) uniform sampler2D real;
        layout(binding = 5) uniform usampler2D counted;
        int outside(itexture2D image, sampler edge) { return textureLod(isampler2D(image, edge), vec2(-1), 0).x; }
        void main() {
            result[0] = textureLod(whole, vec2(-1), 0).x;
            result[1] = outside(signed, apart);
            result[2] = uint(textureLod(real, vec2(-1), 0).x);
            result[3] = textureLod(counted, vec2(1.5, 0.5), 0).x;
        }",
    );
    let declarations = "[buffers]
        result = { type = 'u32', count = 4, output = true, expect = [1, 1, 1, 6] }
        [images]
        whole = { format = 'r32uint', size = [4, 1], fill = [5, 6, 7, 8] }
        signed = { format = 'r32sint', size = [2, 2], fill = 5 }
        real = { format = 'r32float', size = [2, 2], fill = 5 }
        [samplers]
        white = { address = 'white-border' }
        texels = { coordinates = 'texels' }";
    let pass = "shader = 'edge.comp', bind = ['result', 'whole + white', 'signed', 'white', 'real + white', 'whole + texels']";
    let project = Project::new(&[("edge.comp", &shader), ("bench.toml", &one_pass(declarations, pass))]);
    project.passes("verify");
    project.fails(&[
        ("coordinates = 'texels'", "coordinates = 'normalised'", 1, "result[3] is 8"),
        ("coordinates = 'texels'", "coordinates = 'texels', address = 'repeat'", 2, "texels"),
    ]);
}

#[test]
fn imported_overrides_and_bindings_go_by_the_names_in_their_source() {
    let library = "override GAIN: u32 = 1u;
        @group(0) @binding(0) var<storage, read_write> out: array<u32>;
        fn put(i: u32, more: u32) { out[i] = GAIN + more; }";
    let main = "struct Extra { k1: u32, k2: u32 }
        @group(0) @binding(1) var<uniform> extra1: Extra;
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) { put(i, extra1.k2); }";
    for (ending, head, import) in [
        ("wesl", "", "import package::lib::put;"),
        ("WGSL", "#define_import_path my::lib", "#import my::lib::put"),
    ] {
        let declarations = "buffers.y = { type = 'u32', count = 8, output = true, expect = 7 }\nuniforms.e = { k1 = 1, k2 = 2 }";
        let pass = format!(
            "shader = 'main.{ending}', constants = {{ GAIN = 5 }}, bind = {{ out = 'y', extra1 = 'e' }}"
        );
        let project = Project::new(&[
            (&format!("lib.{ending}"), &format!("{head}\n{library}")),
            (&format!("main.{ending}"), &format!("{import}\n{main}")),
            ("bench.toml", &one_pass(declarations, &pass)),
        ]);
        assert_eq!(each(&project.passes("verify --compiler naga,tint"), "verdict"), ["verified"; 2]);
        project.fails(&[("out = ", "oot = ", 2, "did you mean `out`")]);
    }
}

#[test]
fn a_slang_entry_points_parameters_go_by_their_own_names() {
    let shader = r#"[shader("compute")] [numthreads(2, 1, 1)]
        void main(uint i: SV_DispatchThreadID, uniform RWStructuredBuffer<uint> dst, uniform uint add) { dst[i] = i + add; }"#;
    let declarations = "buffers.y = { type = 'u32', count = 2, output = true, expect = [10, 11] }";
    let file = one_pass(declarations, "shader = 'S.SLANG', bind = { dst = 'y' }, push = { add = 10 }");
    let project = Project::new(&[("S.SLANG", shader), ("bench.toml", &file)]);
    project
        .run("verify bench.toml")
        .env("PATH", std::env::var_os("SLANG_BIN").unwrap())
        .exits(0);
}

#[test]
fn members_by_number_suit_a_stripped_module_and_its_source() {
    let shader = glsl(
        "layout(push_constant) uniform Push { uint low; uint high; };
        layout(binding = 0) writeonly buffer Result { uint result; };
        void main() { result = low + 10 * high; }",
    );
    let declarations = "buffers.y = { type = 'u32', count = 1, output = true, expect = 21 }";
    let project = Project::new(&[("k.comp", &shader)]);
    Command::new("glslc")
        .args(["-O", "k.comp", "-o", "k.spv"])
        .current_dir(project.path(""))
        .exits(0);
    for file in ["k.spv", "k.comp"] {
        project.write(
            "bench.toml",
            one_pass(declarations, &format!("shader = '{file}', bind = ['y'], push = {{ 0 = 1, 1 = 2 }}")),
        );
        project.passes("verify");
    }
}

#[test]
fn numpys_other_types_and_names_load() {
    let shader = glsl(
        "layout(binding = 0) readonly buffer Given { uint given[]; };
        layout(binding = 1) writeonly buffer Result { uint result[]; };
        void main() { for (int i = 0; i < given.length(); i++) result[i] = given[i]; }",
    );
    let floats: &[u8] = bytemuck::cast_slice(&[1f32, 2.0, 3.0, 4.0]);
    let project = Project::new(&[("copy.comp", &shader)]);
    project.write("flags.npy", npy("'?'", "False", "(4,)", &[1, 0, 1, 1]));
    project.write("pairs.npy", npy("'<c8'", "False", "(2,)", floats));
    project.write("floats.bin", npy("'<f4'", "False", "(4,)", floats));
    let mut archive = zip::ZipWriter::new(std::fs::File::create(project.path("saved.npz")).unwrap());
    archive.start_file("w:0.npy", zip::write::SimpleFileOptions::default()).unwrap();
    std::io::Write::write_all(&mut archive, &npy("'<f4'", "False", "(4,)", floats)).unwrap();
    archive.finish().unwrap();
    for (ty, file, wanted) in [
        ("u8", "flags.npy", "[1, 0, 1, 1]"),
        ("f32", "pairs.npy", "[1, 2, 3, 4]"),
        ("f32", "floats.bin", "[1, 2, 3, 4]"),
        ("f32", "saved.npz:w:0", "[1, 2, 3, 4]"),
    ] {
        let buffers = format!(
            "buffers.given = {{ type = '{ty}', file = '{file}' }}
            buffers.result = {{ type = '{ty}', count = 4, output = true, expect = {wanted} }}"
        );
        project.write("bench.toml", one_pass(&buffers, "shader = 'copy.comp', bind = ['given', 'result']"));
        project.passes("verify");
    }
}

#[test]
fn an_arm_whose_name_looks_like_a_flag_can_be_run_again() {
    let project = Project::of_arms(&[("right", "o[i] = a[i];"), ("-x", "o[i] = 1;")]);
    let record = project.run("verify bench.toml --json").exits(1).json();
    let words = shlex::split(record["results"][1]["reproduce"].as_str().unwrap()).unwrap();
    let again = project.run(&words[1]).args(&words[2..]).arg("--json").exits(1).json();
    assert_eq!(each(&again, "arm").last().unwrap(), "-x");
}

#[test]
fn a_search_says_so_when_its_budget_goes_on_listing_the_candidates() {
    let values = |count: u32| format!("{:?}", (0..count).collect::<Vec<_>>());
    let project = Project::of_arms(&[("k", "o[i] = a[i] + X - X;")])
        .edit("bench.toml", "threads = 256", "threads = 256, defines = { X = 'x + y + z' }")
        .edit(
            "bench.toml",
            "[buffers]",
            &format!("[params]\nx = {}\ny = {}\nz = {}\n[buffers]", values(200), values(500), values(199)),
        );
    // A long condition, so that no machine gets through it in time.
    let condition = format!("{}x + y + z < 2", "z - z + ".repeat(30));
    let project = project.edit("bench.toml", "[buffers]", &format!("where = ['{condition}']\n[buffers]"));
    let mut command = project.run("tune bench.toml --budget 1s");
    command
        .env("COLUMNS", "400")
        .exits(2)
        .complains_of(&["the budget of 1s ran out", "Raise --budget"]);
}
