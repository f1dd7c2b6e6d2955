//! The stencil test. A later draw shows what the stencil holds, by painting where it equals a number.

use crate::{Project, each};

const SHADER: &str =
    "override SHADE: f32; @fragment fn main() -> @location(0) vec4f { return vec4f(SHADE); }";

/// A pass that paints `shade` into `out` over the whole target, with these keys. It leaves depth alone.
fn paint(shade: u32, keys: &str) -> String {
    format!(
        "[[arm.pass]]\nshader = 'a.wgsl'\nconstants.SHADE = {shade}\ntarget = 'out'\ndepth = 'z'\ndepth_write = false\n{keys}\n"
    )
}

/// A pass that paints `value` wherever the stencil holds it.
fn show(value: u32) -> String {
    paint(value, &format!("stencil = {{ compare = 'equal', reference = {value} }}"))
}

/// A target and a depth image of four texels or samples, as `shape` says.
fn project(shape: &str, depth: &str, expect: &str, passes: &[String]) -> Project {
    let file = format!(
        "images.out = {{ format = 'r16float', {shape}, fill = 99, output = true, expect = {expect} }}
        images.z = {{ {shape}, {depth} }}
        [[arm]]\nname = 'a'\n{}",
        passes.concat()
    );
    let project = Project::new(&[("bench.toml", &file), ("a.wgsl", SHADER)]);
    project.write("stencil.bin", [0x81, 0x02, 0x41, 0x30]);
    project
}

#[test]
fn a_loaded_stencil_is_tested_and_changed_by_each_outcome() {
    // The first and third texels pass the stencil test, and of those the third fails the depth test.
    let test = "stencil = { compare = 'equal', reference = 1, read_mask = 0x0F, write_mask = 0x7F, \
                pass = 'increment-wrap', fail = 'invert', depth_fail = 'zero' }";
    let mut passes = vec![paint(1, test)];
    passes.extend([0x82, 0x7D, 0, 0x4F].map(|value| show(value) + "depth_compare = 'always'\n"));
    for shape in ["size = [4, 1]", "size = [1, 1], samples = 4"] {
        for format in ["depth32float-stencil8", "depth24unorm-stencil8"] {
            let depth = format!("format = '{format}', fill = [1, 1, 0, 1], stencil_file = 'stencil.bin'");
            let project = project(shape, &depth, "[0x82, 0x7D, 0, 0x4F]", &passes);
            project.depends_on(", stencil_file = 'stencil.bin'", "");
        }
    }

    let depth = "format = 'depth32float-stencil8', fill = [1, 1, 0, 1], stencil_file = 'stencil.bin'";
    project("size = [4, 1]", depth, "[0x82, 0x7D, 0, 0x4F]", &passes).fails(&[
        ("read_mask = 0x0F, ", "", 1, "out[x=0, y=0].r is 99.0"),
        ("write_mask = 0x7F, ", "", 1, "out[x=1, y=0].r is 99.0"),
        (", depth_fail = 'zero'", "", 1, "out[x=2, y=0].r is 99.0"),
        ("'invert'", "'flip'", 2, "unknown variant `flip`"),
        ("size = [4, 1], format", "size = [4, 2], format", 2, "holds 4 values, but `z` has 8"),
        ("fill = [1, 1, 0, 1], ", "", 2, "with a `fill` or a `file` for its depth"),
        ("-stencil8', fill = [1, 1, 0, 1], stencil_file = 'stencil.bin'", "'", 2, "which has no stencil"),
    ]);
}

#[test]
fn a_stencil_that_is_only_tested_lasts_through_a_timed_run() {
    let depth = "format = 'depth32float-stencil8', fill = 1, stencil_file = 'stencil.bin'";
    let project = project("size = [1, 1], samples = 4", depth, "[99, 2, 99, 99]", &[show(2)]);
    assert_eq!(each(&project.passes("bench --iterations 40"), "verdict"), ["verified"]);
}

#[test]
fn a_stencil_starts_as_zero_and_back_faces_have_their_own_test() {
    // The triangle that covers a target faces the front.
    let mark = "scissor = [1, 0, 2, 1]\nstencil = { pass = 'replace', reference = 5 }\n\
                stencil_back = { pass = 'invert', reference = 5 }";
    let passes = [paint(1, mark), show(5), show(0)];
    for shape in ["size = [4, 1]", "size = [4, 1], samples = 4"] {
        let project = project(shape, "format = 'depth24plus-stencil8'", "[0, 5, 5, 0]", &passes);
        project.depends_on("pass = 'replace'", "pass = 'keep'").agrees_on_dawn();
    }

    let turned = "@vertex fn place(@builtin(vertex_index) corner: u32) -> @builtin(position) vec4f {
        return vec4(4 * vec2f(vec2(corner) == vec2u(2, 1)) - 1, 0, 1);
    }";
    let passes = [paint(1, &format!("{mark}\nvertices = 3")), show(255), show(0)];
    let project = project("size = [4, 1]", "format = 'depth24plus-stencil8'", "[0, 255, 255, 0]", &passes);
    project.write("a.wgsl", format!("{SHADER}\n{turned}"));
    project
        .depends_on("vertices = 3", "vertices = 3\nfront_face = 'cw'")
        .agrees_on_dawn();
    project
        .edit("bench.toml", "'invert', reference = 5", "'invert'")
        .is_skipped_on_dawn("for each face");
}
