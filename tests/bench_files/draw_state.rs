//! The state of a draw as real programs set it. Each test's texels are worked out from Vulkan's rules.

use crate::{Project, each};

/// Passes each vertex's position through, and paints with the expression in place of `COLOUR`.
const SHADER: &str =
    "struct Between { @builtin(position) at: vec4f, @location(0) @interpolate(flat) instance: f32 }
    @vertex fn place(@location(0) corner: vec3f, @builtin(instance_index) instance: u32) -> Between {
        return Between(vec4(corner, 1), f32(instance));
    }
    @fragment fn paint(given: Between) -> @location(0) vec4f { return vec4f(COLOUR); }";

/// The corners of a strip that covers the viewport, at a depth of 0.5.
const WHOLE: &str = "[-1, -1, 0.5, 1, -1, 0.5, -1, 1, 0.5, 1, 1, 0.5]";
/// Two strips of four corners, which cover the first and the last quarter of the width.
const ENDS: &str = "[-1, -1, 0, -0.5, -1, 0, -1, 1, 0, -0.5, 1, 0, 0.5, -1, 0, 1, -1, 0, 0.5, 1, 0, 1, 1, 0]";
const STRIP: &str = "topology = 'triangle-strip'";

/// One draw of `corners` into `out`, whose keys are `image`. `keys` are further keys of the pass, and may go on with
/// further tables.
fn draw(colour: &str, corners: &str, image: &str, keys: &str) -> Project {
    let count = corners.split(',').count();
    let file = format!(
        "[buffers.corners]\ntype = 'f32'\ncount = {count}\nfill = {corners}
        [images]\nout = {{ output = true, {image} }}
        [[arm]]\nname = 'a'
        [[arm.pass]]\nshader = 'a.wgsl'\nvertex_buffers = 'corners'\ntarget = 'out'\n{keys}"
    );
    Project::new(&[("bench.toml", &file), ("a.wgsl", &SHADER.replace("COLOUR", colour))])
}

/// The keys of a one-channel target that starts as 9.
fn nines(width: u32, height: u32, expect: &str) -> String {
    format!("format = 'r32float', size = [{width}, {height}], fill = 9, expect = {expect}")
}

#[test]
fn a_viewport_places_the_draw_and_y_flips_inside_it() {
    let top_half = "[-1, 0, 0.5, 1, 0, 0.5, -1, 1, 0.5, 1, 1, 0.5]";
    let viewport = "viewport = [1, 1, 2, 2, 0.5, 0.75]";
    let image = nines(4, 3, "[9, 9, 9, 9, 9, 0.625, 0.625, 9, 9, 9, 9, 9]");
    let project = draw("given.at.z", top_half, &image, &format!("{STRIP}\n{viewport}"));
    project.depends_on(viewport, "").agrees_on_dawn();
    project.fails(&[
        (", 0.5, 0.75]", "]", 1, "out[x=1, y=1].r is 0.5"),
        (viewport, &format!("{viewport}\ny_up = false"), 1, "out[x=1, y=1].r is 9.0"),
        ("2, 2, 0.5", "2, -2, 0.5", 2, "`y_up` flips it"),
        ("0.5, 0.75]", "0.5, 2]", 2, "depths from 0 to 1"),
        (", 0.75]", "]", 2, "give [x, y, width, height]"),
    ]);
    project
        .edit("bench.toml", "2, 2, 0.5", "2e9, 2, 0.5")
        .cannot_run("a viewport of");
}

#[test]
fn a_written_depth_is_kept_within_the_viewports_range_by_tint_as_by_dawn() {
    let shader = "@fragment fn main() -> @builtin(frag_depth) f32 { return 0.875; }";
    let file = "images.z = { format = 'depth32float', size = [1, 1], output = true, expect = 0.5 }
        arm = [{ name = 'a', pass = [{ shader = 'a.wgsl', depth = 'z', viewport = [0, 0, 1, 1, 0.25, 0.5] }] }]";
    let project = Project::new(&[("bench.toml", file), ("a.wgsl", shader)]);
    assert_eq!(each(&project.passes("cross --untimed --compiler tint"), "agree"), ["true"]);
}

#[test]
fn a_scissor_cuts_the_draw_and_lets_sizes_differ() {
    let scissor = "scissor = [1, 1, 2, 2147483647]";
    let image = nines(4, 2, "[9, 9, 9, 9, 9, 1, 1, 9]");
    draw("1", WHOLE, &image, &format!("{STRIP}\n{scissor}"))
        .depends_on(scissor, "")
        .agrees_on_dawn();

    let keys = format!("{STRIP}\n{scissor}\ndepth = 'z'\n[images.z]\nformat = 'depth16unorm'\nsize = [2, 5]");
    let project = draw("1", WHOLE, &nines(4, 2, "[9, 9, 9, 9, 9, 1, 9, 9]"), &keys);
    project.depends_on("[2, 5]", "[3, 5]").is_skipped_on_dawn("different sizes");
    project.fails(&[(scissor, "", 2, "or add a `scissor`"), (", 2147483647]", "]", 2, "give [x, y, width")]);
}

#[test]
fn a_draw_starts_at_any_vertex_and_instance() {
    let image = nines(4, 1, "[9, 9, 9, 5]");
    let project =
        draw("given.instance", ENDS, &image, &format!("{STRIP}\nfirst_vertex = 4\nfirst_instance = 5"));
    project.depends_on("first_vertex = 4", "").agrees_on_dawn();
    project.fails(&[
        ("first_instance = 5", "", 1, "out[x=3, y=0].r is 0.0"),
        ("first_instance = 5", "vertices = 5", 2, "it draws 5 after the first 4, but its buffers hold 8"),
        ("first_vertex", "base_vertex", 2, "use `first_vertex`"),
    ]);

    let keys = "indices = 'list'\nbase_vertex = -6\n[buffers.list]\ntype = 'u16'\ncount = 4\nfill = [10, 11, 12, 13]";
    let project = draw("5", ENDS, &image, &format!("{STRIP}\n{keys}"));
    project.depends_on("-6", "-10").agrees_on_dawn();
    project.fails(&[
        ("-6", "-11", 2, "has the index 10 with a `base_vertex` of -11, but there are 8 vertices"),
        ("base_vertex = -6", "first_vertex = 1", 2, "use `base_vertex`"),
    ]);
}

#[test]
fn primitives_restart_only_where_the_pass_says() {
    let list = |indices: &str| {
        let count = indices.split(',').count();
        format!("indices = 'list'\n[buffers.list]\ntype = 'u16'\ncount = {count}\nfill = [{indices}]")
    };
    let image = nines(4, 1, "[1, 9, 9, 1]");
    let fans = list("0, 1, 3, 2, 65535, 4, 5, 7, 6");
    let project =
        draw("1", ENDS, &image, &format!("topology = 'triangle-fan'\nprimitive_restart = true\n{fans}"));
    project
        .depends_on("0, 1, 3, 2, 65535", "0, 1, 3, 2, 2")
        .is_skipped_on_dawn("draws a fan");
    project.fails(&[("primitive_restart = true", "", 2, "has the index 65535")]);

    // A restart in a list drops the triangle that it interrupts.
    let triangles = list("7, 65535, 0, 1, 3, 0, 3, 2, 4, 5, 7, 4, 7, 6");
    draw("1", ENDS, &image, &format!("primitive_restart = true\n{triangles}")).passes("verify");

    // Without restarts, the greatest index is a vertex like any other.
    let keys = format!(
        "{STRIP}\nprimitive_restart = false\nbase_vertex = -65528\n{}",
        list("65532, 65533, 65534, 65535")
    );
    let project = draw("1", ENDS, &nines(8, 1, "[9, 9, 9, 9, 9, 9, 1, 1]"), &keys);
    project
        .depends_on("primitive_restart = false", "")
        .is_skipped_on_dawn("`primitive_restart`");
}

#[test]
fn triangles_can_be_culled_or_drawn_as_edges_and_lines_widened() {
    let keys = format!("{STRIP}\ncull = 'both'");
    let project = draw("1", WHOLE, &nines(1, 1, "9"), &keys);
    project.depends_on("cull = 'both'", "").is_skipped_on_dawn("culls both faces");

    // Only the edge along the middle of the top row lies in the target.
    let triangle = "[-9, 0.5, 0, 9, 0.5, 0, 0, -99, 0]";
    let project = draw("1", triangle, &nines(2, 2, "[1, 1, 9, 9]"), "polygon = 'line'");
    project
        .depends_on("polygon = 'line'", "")
        .is_skipped_on_dawn("as lines or points");

    let image = nines(1, 5, "[9, 1, 1, 1, 9]");
    let project = draw("1", "[-3, 0, 0, 3, 0, 0]", &image, "topology = 'line-list'\nline_width = 3");
    project
        .depends_on("line_width = 3", "")
        .is_skipped_on_dawn("the width of lines");
    project
        .edit("bench.toml", "line_width = 3", "line_width = 1e6")
        .cannot_run("lines that are 1000000 wide");
}

#[test]
fn depth_is_biased_and_clamped() {
    let with_depth = |corners, key: &str, expect: f64| {
        let depth =
            format!("[images.z]\nformat = 'depth32float'\nsize = [2, 1]\noutput = true\nexpect = {expect}");
        let keys = format!(
            "{STRIP}\ndepth = 'z'\ndepth_clear = 0\ndepth_compare = 'always'\n{key}\n{depth}\ntolerance = 1e-6"
        );
        draw("1", corners, &nines(2, 1, "1"), &keys)
    };
    // The floats from 0.5 to 1 lie 2^-24 apart.
    let key = "depth_bias = { constant = 2097152 }";
    with_depth(WHOLE, key, 0.625).depends_on(key, "").agrees_on_dawn();
    let key = "depth_bias = { constant = 2097152, clamp = 0.0625 }";
    with_depth(WHOLE, key, 0.5625)
        .depends_on(", clamp = 0.0625", "")
        .agrees_on_dawn();

    // Depth grows by 0.5 over the one row, whose middle is at 0.25.
    let sloped = "[-1, -1, 0, 1, -1, 0, -1, 1, 0.5, 1, 1, 0.5]";
    let key = "depth_bias = { slope = 0.5 }";
    with_depth(sloped, key, 0.5).depends_on(key, "").agrees_on_dawn();

    let beyond = WHOLE.replace("0.5", "3");
    with_depth(&beyond, "depth_clamp = true", 1.0)
        .depends_on("depth_clamp = true", "")
        .agrees_on_dawn();

    let behind = WHOLE.replace("0.5", "-0.5");
    with_depth(&behind, "negative_z = true", 0.25).depends_on("negative_z = true", "");
}

#[test]
fn a_write_mask_and_the_constants_alpha_tell() {
    let image = |expect| format!("format = 'rgba16float', size = [1, 1], fill = 8, expect = {expect}");
    let project = draw("1, 2, 3, 4", WHOLE, &image("[1, 8, 3, 8]"), &format!("{STRIP}\nwrite_mask = 'rb'"));
    project.depends_on("write_mask = 'rb'", "").agrees_on_dawn();
    project.fails(&[("'rb'", "['']", 1, ".r is 8.0"), ("'rb'", "'rx'", 2, "some of the letters")]);

    let blend = "blend = { color = ['constant-alpha', 'one-minus-constant-alpha'] }\nblend_constant = [1, 1, 1, 0.25]";
    let project = draw("0, 4, 8, 16", WHOLE, &image("[6, 7, 8, 10]"), &format!("{STRIP}\n{blend}"));
    project
        .depends_on("'constant-alpha'", "'constant'")
        .is_skipped_on_dawn("the constant's alpha");
    project.fails(&[("'constant-alpha'", "'src1'", 2, "has no second colour")]);
}

#[test]
fn a_second_colour_blends() {
    let shader = "enable dual_source_blending;
        struct Both { @location(0) @blend_src(0) first: vec4f, @location(0) @blend_src(1) second: vec4f }
        @fragment fn main() -> Both { return Both(vec4f(4), vec4(0.5, 0.25, 0, 0.75)); }";
    let file = "images.out = { format = 'rgba16float', size = [1, 1], fill = 8, output = true, expect = [4, 3, 2, 7] }
        [[arm]]
        name = 'a'
        [[arm.pass]]
        shader = 'a.wgsl'
        target = 'out'
        blend = { color = ['src1', 'one-minus-src1-alpha'], alpha = ['one-minus-src1', 'src1-alpha'] }";
    let project = Project::new(&[("bench.toml", file), ("a.wgsl", shader)]);
    project.depends_on("['src1',", "['src1-alpha',").agrees_on_dawn();
}

#[test]
fn each_stage_may_have_its_own_constants_and_push_constants() {
    let vertex = "#version 450
        layout(constant_id = 0) const float A = 0;
        layout(push_constant) uniform Push { float first; layout(offset = 8) float last; };
        layout(location = 0) out float sum;
        void main() { gl_Position = vec4(4 * vec2(gl_VertexIndex == 1, gl_VertexIndex == 2) - 1, 0, 1); sum = A + first + last; }";
    let fragment = "#version 450
        layout(constant_id = 0) const int B = 0;
        layout(push_constant) uniform Push { layout(offset = 4) float middle; float last; };
        layout(location = 0) in float sum; layout(location = 0) out vec4 colour;
        void main() { colour = vec4(sum, B, middle, last); }";
    let file =
        "images.out = { format = 'rgba16float', size = [1, 1], output = true, expect = [6.5, 7, 3, 4] }
        [[arm]]
        name = 'a'
        [[arm.pass]]
        shader = 'a.frag'
        vertex_shader = 'a.vert'
        vertices = 3
        target = 'out'
        constants = { 0 = 7 }
        vertex_constants = { 0 = 0.5 }
        push = { 0 = 3, 1 = 4 }
        vertex_push = { 0 = 2, 1 = 4 }";
    let project = Project::new(&[("bench.toml", file), ("a.vert", vertex), ("a.frag", fragment)]);
    project.depends_on("vertex_constants = { 0 = 0.5 }", "").fails(&[
        ("{ 0 = 0.5 }", "{}", 1, ".r is 6.0"),
        ("vertex_push = { 0 = 2, 1 = 4 }", "", 1, ".r is 7.5"),
        ("{ 0 = 2, 1 = 4 }", "{ 0 = 2, 1 = 5 }", 2, "give byte 10 different values"),
        ("{ 0 = 2, 1 = 4 }", "{ 0 = 2 }", 2, "`last` of the `vertex_push` constants"),
        ("{ 0 = 0.5 }", "{ B = 1 }", 2, "the vertex shader has no constant or override `B`"),
    ]);
    project
        .edit("bench.toml", "{ 0 = 2, 1 = 4 }", "{ 0 = 2, default = 0 }")
        .passes("verify");
}

#[test]
fn stages_buffers_and_targets_need_not_match_one_for_one() {
    let vertex = "#version 450
        layout(location = 0) in vec4 at; layout(location = 1) in float shade; layout(location = 2) in float gain;
        layout(location = 0, component = 0) out float ours; layout(location = 0, component = 1) out float also;
        layout(location = 1) out vec2 unread;
        void main() { gl_Position = at; gl_PointSize = 1; ours = shade; also = gain; unread = at.xy; }";
    let fragment = "#version 450
        layout(location = 0) in vec2 both; layout(location = 1) out float colour; layout(location = 2) out vec4 spare;
        void main() { colour = both.x * both.y; spare = vec4(1); }";
    // The second point has no padding, and location 3 would lie past the end of the buffer.
    let file = "[buffers]
        points = { type = 'f32', count = 5, fill = [-0.5, 0, 99, 0.5, 0] }
        shades = { type = 'f32', count = 5, fill = [99, 99, 2, 3, 99] }
        gain = { type = 'f32', count = 1, fill = 10 }
        [images]
        kept = { format = 'r32float', size = [2, 1], fill = 9, output = true, expect = 9 }
        out = { format = 'r32float', size = [2, 1], fill = 9, output = true, expect = [20, 30] }
        [[arm]]
        name = 'a'
        [[arm.pass]]
        shader = 'a.frag'
        vertex_shader = 'a.vert'
        vertices = 2
        topology = 'point-list'
        target = ['kept', 'out']
        vertex_buffers = [
            { buffer = 'points', stride = 12, attributes = [{ location = 0, format = 'rg32float' }, { location = 3, format = 'r32float' }] },
            { buffer = 'shades', stride = 4, attributes = [{ location = 1, format = 'rg32float', offset = 8 }] },
            { buffer = 'gain', stride = 0, attributes = [2] },
            { buffer = 'gain', stride = 4, attributes = [] },
        ]";
    let project = Project::new(&[("bench.toml", file), ("a.vert", vertex), ("a.frag", fragment)]);
    project.depends_on("offset = 8", "offset = 4");
    let record = project.passes("verify").to_string();
    assert!(record.contains("writes location 2, which has no target"), "{record}");
    assert!(record.contains("writes nothing for"), "{record}");

    project
        .edit("bench.toml", "target = ['kept', 'out']", "depth = 'out'")
        .edit("bench.toml", "output = true, expect = 9", "seed = 1")
        .edit(
            "bench.toml",
            "out = { format = 'r32float', size = [2, 1], fill = 9",
            "out = { format = 'depth16unorm', size = [2, 1]",
        )
        .edit("bench.toml", "[20, 30]", "0")
        .depends_on("vertices = 2", "vertices = 1");
}

#[test]
fn depth_of_any_format_is_loaded_tested_and_checked() {
    let shader = "@fragment fn main(@builtin(position) at: vec4f) -> @builtin(frag_depth) f32 {
            if at.x > 2 { discard; }
            return 0.2;
        }";
    let file = "images.z = { format = 'FORMAT', size = [3, 1], file = 'before.bin', output = true, expect = 'after.bin' }
        arm = [{ name = 'a', pass = [{ shader = 'a.wgsl', depth = 'z' }] }]";
    // The top byte of a word of 24-bit depth means nothing.
    let unorm = ([0xAB10_0000u32, 0xCD80_0000, 0xEF80_0000], [0x1210_0000u32, 0x3433_3333, 0x5680_0000]);
    let float = ([0.125f32, 0.5, 0.5].map(f32::to_bits), [0.125f32, 0.2, 0.5].map(f32::to_bits));
    for (format, (before, after)) in [("depth24unorm-stencil8", unorm), ("depth32float-stencil8", float)] {
        let project = Project::new(&[("bench.toml", &file.replace("FORMAT", format)), ("a.wgsl", shader)]);
        project.write("before.bin", bytemuck::cast_slice(&before));
        project.write("after.bin", bytemuck::cast_slice(&after));
        project.depends_on("depth = 'z'", "depth = 'z', depth_write = false");
        project.passes("verify --save-outputs saved");
        assert!((crate::saved::<f32>(&project, "saved/a/z.npy")[1] - 0.2).abs() < 1e-6);
    }
}

#[test]
fn a_draw_into_no_image_takes_its_size_from_its_scissor() {
    let shader = "@group(0) @binding(0) var<storage, read_write> seen: array<u32>;
        @fragment fn main(@builtin(position) at: vec4f) { seen[u32(at.x)] = 1; }";
    let file = "buffers.seen = { type = 'u32', count = 4, fill = 0, output = true, expect = [0, 1, 1, 0] }
        arm = [{ name = 'a', pass = [{ shader = 'a.wgsl', bind = ['seen'], target = [], scissor = [1, 0, 2, 1] }] }]";
    let project = Project::new(&[("bench.toml", file), ("a.wgsl", shader)]);
    project
        .depends_on("[1, 0, 2, 1]", "[0, 0, 2, 1]")
        .is_skipped_on_dawn("draws into no image");
    project.fails(&[(", scissor = [1, 0, 2, 1]", "", 2, "has no size")]);
}

#[test]
fn a_flat_value_may_come_from_the_last_vertex() {
    let key = "flat_from_last = true";
    let project =
        draw("given.instance", "[-1, -1, 0.25, 3, -1, 0.5, -1, 3, 0.75]", &nines(1, 1, "0.75"), key);
    project.edit("a.wgsl", "f32(instance)", "corner.z").depends_on(key, "");
}
