//! A comparison that could not have failed verifies nothing, and one that fails says by how much.

use serde_json::json;

use crate::common::{Expect, npy};
use crate::verdicts::{assert_says, timed};
use crate::{Project, each};

/// One arm for each expression of `x`, over 4 by 8 floats. `keys` are those of the input and of the output.
fn mapping(keys: [&str; 2], expressions: &[&str]) -> Project {
    let shader = "#version 450
        layout(local_size_x = 32) in;
        layout(binding = 0) readonly buffer Given { float given[]; };
        layout(binding = 1) writeonly buffer Result { float result[]; };
        void main() { uint i = gl_LocalInvocationIndex; float x = given[i]; result[i] = EXPRESSION; }";
    let [given, result] = keys;
    let mut file = format!(
        "[buffers]\ngiven = {{ type = 'f32', {given} }}\nresult = {{ type = 'f32', output = true, {result} }}\n"
    );
    for (number, expression) in expressions.iter().enumerate() {
        file += &format!(
            "[[arm]]\nname = 'a{number}'
            pass = [{{ shader = 'map.comp', defines = {{ EXPRESSION = '{expression}' }}, bind = ['given', 'result'], groups = 1 }}]\n"
        );
    }
    Project::new(&[("map.comp", shader), ("bench.toml", &file)])
}

#[test]
fn outputs_that_an_idle_arm_would_match_are_unchecked_and_still_timed() {
    let tiny = "count = 32, fill = 'random', range = [0, 1e-6]";
    for (keys, cause) in [
        (["count = 32, fill = 0", "count = 32"], "wrote only zeros to `result`"),
        ([tiny, "count = 32, tolerance = 1e-4"], "zeros would pass the tolerance of `result`"),
    ] {
        let record = mapping(keys, &["x * 2.0", "x * 3.0"]).passes("bench --iterations 2");
        assert_eq!(each(&record, "verdict"), ["unchecked"; 2]);
        assert_eq!(timed(&record), [true; 2]);
        assert_says(&record["results"][1]["unchecked_because"], &[cause]);
    }
    let telling = mapping([tiny, "count = 32, tolerance = 1e-9"], &["x * 2.0", "x + x"]);
    assert_eq!(each(&telling.passes("verify"), "verdict"), ["reference", "verified"]);
    let meant = mapping(["count = 32, fill = 0", "count = 32, expect = 0"], &["x * 2.0", "x * 3.0"]);
    assert_eq!(each(&meant.passes("verify"), "verdict"), ["verified"; 2]);
}

#[test]
fn a_draw_that_covers_no_pixel_is_unchecked() {
    let arm = |name: &str, colour: &str| {
        format!(
            "[[arm]]\nname = '{name}'\npass = [{{ shader = 'flat.frag', defines = {{ COLOUR = 'vec4({colour})' }}, \
             target = 'picture', clear = [0, 0, 0, 1], depth = 'z', depth_compare = 'never' }}]\n"
        )
    };
    let images = "[images]\npicture = { size = [8, 8], output = true }\nz = { size = [8, 8], format = 'depth32float' }\n";
    let project = Project::new(&[
        (
            "flat.frag",
            "#version 450\nlayout(location = 0) out vec4 colour;\nvoid main() { colour = COLOUR; }",
        ),
        ("bench.toml", &[images.into(), arm("grey", "0.5"), arm("white", "1.0")].concat()),
    ]);
    let record = project.passes("verify");
    assert_eq!(each(&record, "verdict"), ["unchecked"; 2]);
    assert_says(&record["results"][0]["unchecked_because"], &["only the clear colour in `picture`"]);
    project.fails(&[("depth_compare = 'never'", "depth_compare = 'always'", 1, "picture")]);
}

#[test]
fn a_search_that_nothing_checks_has_no_winner() {
    let project = mapping(["count = 32, fill = 0", "count = 32"], &["x * 2.0", "x * GAIN"])
        .edit("bench.toml", "'x * GAIN'", "'x * GAIN', GAIN = 'gain'")
        .edit("bench.toml", "[buffers]", "[params]\ngain = [1, 2, 3]\n[buffers]");
    let shown = project.run("tune bench.toml --iterations 2 -o found.json").exits(0).stdout;
    assert!(shown.contains("There is no winner"), "{shown}");
    let record: serde_json::Value =
        serde_json::from_slice(&std::fs::read(project.path("found.json")).unwrap()).unwrap();
    assert_eq!(record["search"]["best"], json!([]));
}

#[test]
fn wrong_floats_give_their_errors_and_a_tolerance_that_passes() {
    let project =
        mapping(["file = 'ones.npy'", "expect = 'ones.npy'"], &["i == 19 ? 1.25 : i == 3 ? 1.125 : x"]);
    project.write("ones.npy", npy("'<f4'", "False", "(4, 8)", bytemuck::cast_slice(&[1f32; 32])));
    let record = project.run("verify bench.toml --json --save-outputs out").exits(1).json();
    let found = &record["results"][0]["deviations"][0];
    assert_eq!([&found["max_absolute_error"], &found["max_relative_error"]], [0.25; 2]);
    assert_eq!([&found["max_ulp_error"], &found["coordinates"]], [&json!(1 << 21), &json!([2, 3])]);
    assert_says(&record["results"][0]["failure"], &["result[2, 3]", "2097152 ULP", "It would pass with"]);
    let saved = std::fs::read(project.path("out/a0/result.npy")).unwrap();
    assert_eq!(npyz::NpyFile::new(&*saved).unwrap().shape(), [4, 8]);

    let text = std::fs::read_to_string(project.path("bench.toml")).unwrap();
    for key in ["tolerance", "relative_tolerance"] {
        for (value, code) in [(found[key].as_f64().unwrap(), 0), (0.24, 1)] {
            project.write(
                "loose.toml",
                text.replace("output = true", &format!("output = true, {key} = {value}")),
            );
            project.run("verify loose.toml").exits(code);
        }
    }
}

#[test]
fn many_records_in_any_order_are_paired_within_a_tolerance() {
    use rand::seq::SliceRandom;
    use rand::{RngExt, SeedableRng};
    const RECORDS: usize = 200_000;
    let copy = "#version 450
        layout(local_size_x = 64) in;
        layout(binding = 0) readonly buffer Given { float given[]; };
        layout(binding = 1) writeonly buffer Result { float result[]; };
        void main() { result[gl_GlobalInvocationID.x] = given[gl_GlobalInvocationID.x]; }";
    let file = "[buffers]
        given = { type = 'f32', file = 'given.bin' }
        result = { type = 'f32', output = true, expect = 'wanted.bin', ignore_order = 3, tolerance = 2e-2 }
        [[arm]]\nname = 'copy'\npass = [{ shader = 'copy.comp', bind = ['given', 'result'], threads = 600000 }]";
    let project = Project::new(&[("copy.comp", copy), ("bench.toml", file)]);
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let wanted: Vec<[f32; 3]> = (0..RECORDS).map(|_| random.random()).collect();
    let mut given = wanted.clone();
    given
        .as_flattened_mut()
        .iter_mut()
        .for_each(|value| *value += random.random_range(-0.018..0.018));
    given.shuffle(&mut random);
    project.write("wanted.bin", bytemuck::cast_slice(&wanted));
    project.write("given.bin", bytemuck::cast_slice(&given));
    project.passes("verify");
    given[7] = [0.5, 0.5, 1.5];
    project.write("given.bin", bytemuck::cast_slice(&given));
    let shown = project.run("verify bench.toml").env("COLUMNS", "400").exits(1).stdout;
    assert!(shown.contains("[0.5, 0.5, 1.5]"), "{shown}");
}
