//! What a shader reads through a sampler's settings and an image's swizzle.

use crate::Project;

/// Stores what `read` gives for the image `picture` and the sampler `how`, whose keys these are.
fn sample(image: &str, sampler: &str, read: &str, expect: &str) -> Project {
    let shader = format!(
        "@group(0) @binding(0) var picture: texture_2d<f32>;
        @group(0) @binding(1) var how: sampler;
        @fragment fn main() -> @location(0) vec4f {{ return {read}; }}"
    );
    let file = format!(
        "images.picture = {{ {image} }}
        images.out = {{ format = 'rgba32float', size = [1, 1], output = true, expect = {expect}, tolerance = 1e-2 }}
        samplers.how = {{ {sampler} }}
        arm = [{{ name = 'a', pass = [{{ shader = 'a.wgsl', bind = ['picture', 'how'], target = 'out' }}] }}]"
    );
    Project::new(&[("bench.toml", &file), ("a.wgsl", &shader)])
}

/// Two rows, which hold 1, 2 and 3, 4.
const SQUARE: &str = "format = 'r16float', size = [2, 2], fill = [1, 2, 3, 4]";
/// Three levels, of which each holds its own number.
const LEVELS: &str = "format = 'r16float', size = [4, 1], mips = 3, fill = [0, 0, 0, 0, 1, 1, 2]";

fn at(u: f32, v: f32, level: f32) -> String {
    format!("textureSampleLevel(picture, how, vec2f({u}, {v}), {level})")
}

#[test]
fn each_axis_has_its_own_address_mode() {
    let project = sample(SQUARE, "address = ['repeat', 'clamp']", &at(1.25, 1.25, 0.0), "[3, 0, 0, 1]");
    project.depends_on("['repeat', 'clamp']", "'repeat'").agrees_on_dawn();
    project.fails(&[
        ("['repeat', 'clamp']", "[]", 2, "a list of up to three"),
        ("'clamp'", "'clip'", 2, "unknown variant `clip`"),
        ("['repeat', 'clamp']", "['border', 'black-border']", 2, "the same kind of border"),
    ]);

    let project = sample(SQUARE, "address = 'mirror-once'", &at(-1.75, -0.25, 0.0), "[2, 0, 0, 1]");
    project.depends_on("mirror-once", "mirror").is_skipped_on_dawn("mirrors once");
    project.fails(&[("mirror-once", "clamp", 1, ".r is 1.0")]);

    let grey = "size = [1, 1], fill = 0.5";
    sample(grey, "address = 'black-border'", &at(2.0, 0.5, 0.0), "[0, 0, 0, 1]").depends_on("black-", "");
}

#[test]
fn minifying_has_its_own_filter() {
    let read = format!("vec4({}.r, {}.r, 0, 0)", at(0.375, 0.25, 0.0), at(0.375, 0.25, 1.0));
    let project = sample(SQUARE, "min_filter = 'linear'", &read, "[1, 1.25, 0, 0]");
    project.depends_on("min_filter = 'linear'", "").agrees_on_dawn();
}

#[test]
fn the_level_is_biased_and_bounded() {
    let read = format!("vec4({}.r, {}.r, 0, 0)", at(0.5, 0.5, 0.0), at(0.5, 0.5, 2.0));
    let project =
        sample(LEVELS, "mip_filter = 'linear', min_lod = 0.5, max_lod = 1", &read, "[0.5, 1, 0, 0]");
    project.depends_on(", min_lod = 0.5", "").agrees_on_dawn();
    project.fails(&[
        (", max_lod = 1", "", 1, ".g is 2.0"),
        ("max_lod = 1", "max_lod = 0", 2, "at most `max_lod`"),
    ]);

    let project = sample(LEVELS, "lod_bias = 1", &read, "[1, 2, 0, 0]");
    project.depends_on("lod_bias = 1", "").is_skipped_on_dawn("`lod_bias`");
    project
        .edit("bench.toml", "lod_bias = 1", "lod_bias = 1000")
        .cannot_run("a `lod_bias` of 1000");
}

#[test]
fn a_swizzle_reorders_what_is_sampled() {
    let image = "format = 'rg16float', size = [1, 1], fill = [2, 3], swizzle = 'g1r0'";
    let project = sample(image, "", &at(0.5, 0.5, 0.0), "[3, 1, 2, 0]");
    project.depends_on(", swizzle = 'g1r0'", "").agrees_on_dawn();
    project.fails(&[("g1r0", "xyzw", 2, "is no swizzle")]);
}
