//! The manual's worked example of draws: a WebGPU scene with a mesh pass and a post pass, under the validation layer.

use std::path::Path;
use std::process::Command;

use crate::clients::{node_modules, plant_change};
use crate::common::{Expect, Folder};
use crate::{Captured, capture, validated};

const MANUAL: &str = include_str!("../../docs/faster-frame.md");

/// Runs the manual's command of `capture`, on two small frames.
fn capture_scene() -> Captured {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/examples/capture");
    let folder = Folder::with(&[]);
    for file in std::fs::read_dir(&examples).unwrap().flatten() {
        std::fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    std::os::unix::fs::symlink(node_modules(), folder.path().join("node_modules")).unwrap();

    let command = MANUAL.lines().find_map(|line| line.strip_prefix("$ vkarms capture ")).unwrap();
    let flags = command.strip_suffix(" -- node scene.js").unwrap();
    let mut node = Command::new("node");
    node.arg(folder.path().join("scene.js")).args(["192", "2"]);
    let captured = capture(&format!("{flags} --lift scene.metal"), &validated(node), 0);
    std::fs::copy(examples.join("paired.wgsl"), captured.path("paired.wgsl")).unwrap();
    captured
}

/// The manual's block of TOML that starts with `start`.
fn manuals_block(start: &str) -> &'static str {
    let block = MANUAL.split("```toml\n").find(|block| block.starts_with(start)).unwrap();
    block.split("```").next().unwrap()
}

#[test]
fn both_draws_verify_and_a_change_to_their_fragment_shaders_is_caught() {
    let captured = capture_scene();
    // The floor is drawn before the balls, so their target starts with more than the colour that cleared it.
    let before = captured.words("captured/scene.metal/target.bin");
    assert!(before.chunks(2).any(|texel| texel != &before[..2]));

    for name in ["scene.metal", "post.glow"] {
        let lifted = captured.named("lifted", name);
        assert_eq!(lifted["notices"], serde_json::json!([]));
        captured.verifies(lifted);

        assert!(plant_change(&captured.path(format!("captured/{name}/fragment.spv"))));
        let said = captured.then(&format!("verify captured/{name}/bench.toml")).exits(1).stdout;
        assert!(said.contains("target.expect.bin has"), "{said}");
    }
}

#[test]
fn the_manuals_faster_glow_verifies_and_a_narrower_one_does_not() {
    let captured = capture_scene();
    let path = captured.path("captured/post.glow/bench.toml");
    let lifted = std::fs::read_to_string(&path).unwrap();
    let tolerant_target = manuals_block("target = ").replace("[960, 540]", "[192, 108]");
    let target = lifted.lines().find(|line| line.starts_with("target = {")).unwrap();
    std::fs::write(&path, lifted.replace(target, &tolerant_target) + manuals_block("[[arm]]")).unwrap();

    let verdict = |code| {
        let record = captured.then("verify --json --validate").arg(&path).exits(code).json();
        assert_eq!(record["results"][1]["arm"], "paired");
        record["results"][1]["verdict"].clone()
    };
    assert_eq!(verdict(0), "verified");

    let shader = std::fs::read_to_string(captured.path("paired.wgsl")).unwrap();
    std::fs::write(captured.path("paired.wgsl"), shader.replace("x < 9", "x < 8")).unwrap();
    assert_eq!(verdict(1), "wrong");
}
