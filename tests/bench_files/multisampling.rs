//! Images with several samples: their contents, draws into them, and resolves.

use rand::{RngExt, SeedableRng};

use crate::common::Expect;
use crate::{Project, each, saved};

/// A quad over the left half of a target of one texel, at a depth of 0.25. Of Vulkan's four standard samples, those with
/// the indices 0 and 2 lie there.
const LEFT_HALF: &str = "@vertex fn place(@builtin(vertex_index) corner: u32) -> @builtin(position) vec4f {
        return vec4(f32(corner & 1) - 1, f32(corner & 2) - 1, 0.25, 1);
    }
    @fragment fn paint() -> @location(0) vec4f { return vec4(8, 0, 0, 0); }";

fn half_covered() -> Project {
    let file = "[images]
        colour = { format = 'r16float', size = [1, 1], samples = 4, fill = [1, 2, 3, 4], output = true, expect = [8, 2, 8, 4] }
        z = { format = 'depth32float', size = [1, 1], samples = 4, output = true, expect = [0.25, 1, 0.25, 1] }
        mean = { format = 'r16float', size = [1, 1], output = true, expect = 5.5 }
        [[arm]]
        name = 'a'
        [[arm.pass]]
        shader = 'a.wgsl'
        vertices = 4
        topology = 'triangle-strip'
        target = 'colour'
        resolve = 'mean'
        depth = 'z'";
    Project::new(&[("bench.toml", file), ("a.wgsl", LEFT_HALF)])
}

#[test]
fn each_sample_is_loaded_drawn_checked_and_resolved() {
    let project = half_covered();
    assert_eq!(each(&project.passes("bench --iterations 40 --save-outputs out"), "verdict"), ["verified"]);
    assert_eq!(saved::<f32>(&project, "out/a/z.npy"), [0.25, 1.0, 0.25, 1.0]);
    assert_eq!(each(&project.passes("cross --iterations 40"), "agree"), ["true"]);
    project.fails(&[
        ("vertices = 4", "vertices = 4\nsample_mask = 0b0011", 1, "colour[x=0, y=0, sample=2].r is 3.0"),
        ("vertices = 4", "vertices = 4\nalpha_to_coverage = true", 1, "colour[x=0, y=0, sample=0].r is 1.0"),
        (
            "output = true, expect = [0.25",
            "fill = [1, 1, 0, 1], output = true, expect = [0.25",
            1,
            "sample=2].r is 3.0",
        ),
        ("resolve = 'mean'", "", 2, "never writes the output `mean`"),
        ("resolve = 'mean'", "resolve = 'z'", 2, "cannot be resolved to"),
        ("target = 'colour'", "target = 'mean'", 2, "there is nothing to resolve"),
        ("samples = 4, output", "output", 2, "4 values do not repeat"),
        ("samples = 4, output", "samples = 8, output", 2, "need as many `samples`"),
        ("samples = 4, fill", "samples = 3, fill", 2, "use a power of two"),
        ("[1, 1], samples = 4, fill", "[2, 2], mips = true, samples = 4, fill", 2, "with no `mips`"),
        ("vertices = 4", "vertices = 4\nsample_shading = 2", 2, "from 0 to 1"),
    ]);
    for command in ["stats bench.toml --target navi21", "bench bench.toml --target navi21 --iterations 2"] {
        let record = crate::common::vkarms(command)
            .arg("--json")
            .current_dir(project.path(""))
            .exits(0)
            .json();
        let rows = record["pipelines"].as_array().unwrap();
        assert_eq!(rows.iter().filter(|row| row["registers"].is_u64()).count(), 2, "{command}");
    }
    project
        .edit("bench.toml", "samples = 4", "samples = 32")
        .edit("bench.toml", "samples = 4", "samples = 32")
        .cannot_run("32 samples");
}

#[test]
fn dawn_masks_samples_alike() {
    for key in ["sample_mask = 0b1010", "alpha_to_coverage = true"] {
        half_covered()
            .edit("bench.toml", "vertices = 4", &format!("vertices = 4\n{key}"))
            .edit("bench.toml", "r16float", "rgba16float")
            .edit("bench.toml", "r16float", "rgba16float")
            .edit("bench.toml", "[8, 2, 8, 4]", "[1, 2, 3, 4]")
            .edit("bench.toml", "[0.25, 1, 0.25, 1]", "1")
            .edit("bench.toml", "5.5", "[1, 2, 3, 4]")
            .agrees_on_dawn();
    }
}

#[test]
fn sample_shading_runs_the_shader_for_each_sample() {
    let shader = "@group(0) @binding(0) var<storage, read_write> runs: atomic<u32>;
        @fragment fn main() -> @location(0) vec4f { atomicAdd(&runs, 1); return vec4f(1); }";
    let file = "buffers.runs = { type = 'u32', count = 1, fill = 0, output = true, expect = 24 }
        images.colour = { size = [3, 2], samples = 4 }
        arm = [{ name = 'a', pass = [{ shader = 'a.wgsl', bind = ['runs'], target = 'colour', sample_shading = 1 }] }]";
    let project = Project::new(&[("bench.toml", file), ("a.wgsl", shader)]);
    project
        .depends_on(", sample_shading = 1", "")
        .is_skipped_on_dawn("`sample_shading`");
}

#[test]
fn a_shader_fetches_the_samples_of_any_layer() {
    let shader = "#version 450
        layout(local_size_x = 1) in;
        layout(binding = 0) uniform isampler2DMSArray picture;
        layout(binding = 1) writeonly buffer Found { int found[]; };
        void main() { found[0] = texelFetch(picture, ivec3(1, 0, 0), 3).r; found[1] = texelFetch(picture, ivec3(0, 0, 1), 2).r; }";
    // The value at each place is 4 * sample + 2 * layer + x.
    let file = "images.picture = { format = 'r16sint', size = [2, 1], layers = 2, samples = 4, fill = 'sequence' }
        buffers.found = { type = 'i32', count = 2, output = true, expect = [13, 10] }
        samplers.how = {}
        arm = [{ name = 'a', pass = [{ shader = 'a.comp', bind = ['picture + how', 'found'], groups = 1 }] }]";
    let project = Project::new(&[("bench.toml", file), ("a.comp", shader)]);
    project.passes("bench --iterations 40");
    project.fails(&[("samples = 4, ", "", 2, "has several samples, but `picture` has one")]);
    project.edit("a.comp", "2DMSArray", "2DArray").fails(&[(
        "name",
        "name",
        2,
        "has one sample, but `picture` has 4",
    )]);
}

/// The draw has an empty scissor, so the image must come back as it went in.
#[test]
fn contents_pass_through_the_samples_exactly() {
    let shader = "@fragment fn main() -> @location(0) vec4f { return vec4f(1); }";
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let words: Vec<u32> = (0..64 * 64 * 4).map(|_| random.random()).collect();
    let depths: Vec<u32> = words.iter().map(|&word| (word as f32 / u32::MAX as f32).to_bits()).collect();
    // Without the top bit of each exponent, no float is infinite or NaN. Some are subnormal.
    let halves: Vec<u32> = words.iter().map(|word| word & 0xBFFF_BFFF).collect();
    let floats: Vec<u32> = words.iter().map(|word| word & 0xBFFF_FFFF | 0x0080_0000).collect();
    for (format, width, key, contents) in [
        ("rgba8unorm", 64, "target", &words),
        ("bgra8unorm-srgb", 64, "target", &words),
        ("rgb10a2unorm", 64, "target", &words),
        ("rgba16unorm", 32, "target", &words),
        ("rgba16float", 32, "target", &halves),
        ("r32float", 64, "target", &floats),
        ("depth16unorm", 128, "depth", &words),
        ("depth24unorm-stencil8", 64, "depth", &words),
        ("depth32float", 64, "depth", &depths),
        ("depth32float-stencil8", 64, "depth", &depths),
    ] {
        let file = format!(
            "images.kept = {{ format = '{format}', size = [{width}, 64], samples = 4, file = 'a.bin', output = true, expect = 'a.bin' }}
            arm = [{{ name = 'a', pass = [{{ shader = 'a.wgsl', {key} = 'kept', scissor = [0, 0, 0, 0] }}] }}]"
        );
        let project = Project::new(&[("bench.toml", &file), ("a.wgsl", shader)]);
        project.write("a.bin", bytemuck::cast_slice(contents));
        project.depends_on("[0, 0, 0, 0]", "[0, 0, 1, 1]");
    }
}
