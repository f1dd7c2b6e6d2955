//! Compressed images, whose blocks the tests encode themselves.

use crate::Project;

/// A BC4 block in which every texel is `value`: its first end point, which the indices of 0 all choose.
fn flat_block(value: u8) -> [u8; 8] {
    [value, 0, 0, 0, 0, 0, 0, 0]
}

/// Stores the red of each of `reads` from a BC4 image of `blocks` blocks, in which block n holds n.
fn numbered(image: &str, blocks: u8, texture: &str, reads: [&str; 4], expect: &str) -> Project {
    let shader = format!(
        "@group(0) @binding(0) var picture: {texture}<f32>;
        @group(0) @binding(1) var how: sampler;
        @fragment fn main() -> @location(0) vec4f {{ return round(255 * vec4({}.r)); }}",
        reads.join(".r, ")
    );
    let file = format!(
        "images.picture = {{ format = 'bc4-r-unorm', file = 'blocks.bin', {image} }}
        images.out = {{ format = 'rgba32float', size = [1, 1], output = true, expect = {expect} }}
        samplers.how = {{}}
        arm = [{{ name = 'a', pass = [{{ shader = 'a.wgsl', bind = ['picture', 'how'], target = 'out' }}] }}]"
    );
    let project = Project::new(&[("bench.toml", &file), ("a.wgsl", &shader)]);
    project.write("blocks.bin", (0..blocks).flat_map(flat_block).collect::<Vec<_>>());
    project
}

#[test]
fn blocks_lie_level_by_level_and_layer_by_layer() {
    // The levels are 10x6, 5x3, 2x1 and 1x1, so each of two layers has 3x2 blocks, then 2, 1 and 1.
    let reads = [
        "textureLoad(picture, vec2(9, 5), 0, 0)",
        "textureLoad(picture, vec2(4, 0), 1, 0)",
        "textureLoad(picture, vec2(4, 2), 1, 1)",
        "textureLoad(picture, vec2(0, 0), 1, 3)",
    ];
    let image = "size = [10, 6], layers = 2, mips = true";
    let project = numbered(image, 20, "texture_2d_array", reads, "[5, 7, 15, 19]");
    project
        .depends_on("bc4-r-unorm", "BC4_SNORM_BLOCK")
        .is_skipped_on_dawn("no whole number of compressed blocks");
    project.fails(&[
        ("mips = true", "mips = 3", 2, "has 160 bytes, but `picture` has 144"),
        ("mips = true", "mips = true, output = true", 2, "only for images that are sampled"),
        ("target = 'out'", "target = 'picture[0, 0]'", 2, "cannot be drawn into"),
        (
            "samplers.how",
            "buffers.b = { format = 'bc4-r-unorm', count = 1, fill = 1 }\nsamplers.how",
            2,
            "only for images",
        ),
    ]);
    let storage = "texture_storage_2d_array<r32float, read>";
    project.write(
        "a.wgsl",
        format!(
            "@group(0) @binding(0) var picture: {storage};
        @fragment fn main() -> @location(0) vec4f {{ return textureLoad(picture, vec2(0), 0); }}"
        ),
    );
    project.fails(&[("name", "name", 2, "is a storage image, but `picture` is bc4-r-unorm")]);
}

#[test]
fn a_compressed_cube_is_sampled_alike_by_dawn() {
    // Six faces of 2x2 blocks, and then six of one block at each smaller level.
    let reads = [
        "textureSampleLevel(picture, how, vec3(1, 0.5, 0.5), 0)",
        "textureSampleLevel(picture, how, vec3(-0.5, -0.5, -1), 0)",
        "textureSampleLevel(picture, how, vec3(0, 1, 0), 1)",
        "textureSampleLevel(picture, how, vec3(0, 0, 1), 3)",
    ];
    let project =
        numbered("size = [8, 8], layers = 6, mips = true", 42, "texture_cube", reads, "[0, 23, 26, 40]");
    project.passes("bench --iterations 40");
    project.agrees_on_dawn();
}

#[test]
fn colours_are_decoded_and_a_format_that_the_device_lacks_skips_the_arm() {
    let reads = ["textureLoad(picture, vec2(0), 0)"; 4];
    // As BC1, the block's first end point is 0xF800, which is red.
    let project =
        numbered("size = [4, 4]", 1, "texture_2d", reads, "255").edit("bench.toml", "bc4-r", "bc1-rgba");
    project.write("blocks.bin", [0x00, 0xF8, 0, 0, 0, 0, 0, 0]);
    project.depends_on("bc1-rgba", "bc4-r").agrees_on_dawn();
    project
        .edit("bench.toml", "'bc1-rgba-unorm', file = 'blocks.bin'", "'astc-6x6-unorm', fill = 'random'")
        .cannot_run("this device cannot make images of astc-6x6-unorm");
}
