//! A draw that differs as two drivers do gets keys with which it verifies, and one that is wrong gets none.

use serde_json::Value;

use crate::common::Expect;
use crate::{Project, each};

const SIDE: usize = 32;

/// Paints the top quarter of three targets. `FAULT` is a statement that may change `shade`, or discard.
const SHADER: &str =
    "struct Painted { @location(0) colour: vec4f, @location(1) glow: f32, @location(2) id: u32 }
    @fragment fn main(@builtin(position) at: vec4f) -> Painted {
        var shade = 200.0;
        if at.y > 8 { discard; }
        FAULT
        return Painted(vec4(shade, 51, 51, 255) / 255, shade, 7);
    }";

/// Leaves out five texels at the edge, and makes two in three of the others too bright by 1 or 2.
const OTHER_DRIVER: &str = "if at.y > 7 && at.x < 5 { discard; } shade += floor(at.x) % 3;";

fn painted(fault: &str) -> Project {
    let file = "[images]
        colour = { size = [32, 32], fill = 0.2, output = true, expect = 'colour.bin' }
        glow = { format = 'r32float', size = [32, 32], output = true, expect = 'glow.bin' }
        ids = { format = 'r32uint', size = [32, 32], fill = 1, output = true, expect = 'ids.bin' }
        [[arm]]
        name = 'a'
        pass = [{ shader = 'a.wgsl', target = ['colour', 'glow', 'ids'], clear = [false, 10, false] }]";
    let project = Project::new(&[("bench.toml", file), ("a.wgsl", &SHADER.replace("FAULT", fault))]);
    let picture = |drawn: [u8; 4], undrawn: [u8; 4]| {
        [drawn.repeat(SIDE * SIDE / 4), undrawn.repeat(3 * SIDE * SIDE / 4)].concat()
    };
    project.write("colour.bin", picture([200, 51, 51, 255], [51; 4]));
    project.write("glow.bin", picture(200f32.to_le_bytes(), 10f32.to_le_bytes()));
    project.write("ids.bin", picture(7u32.to_le_bytes(), 1u32.to_le_bytes()));
    project
}

fn wrong_result(project: &Project) -> Value {
    project.run("verify bench.toml --json").exits(1).json()["results"][0].clone()
}

#[test]
fn the_suggested_keys_verify_every_output_and_still_catch_a_mistake() {
    let mut project = painted(OTHER_DRIVER);
    let result = wrong_result(&project);
    let expected = [
        ("colour", "tolerance = \"2 / 255\", outliers = 5"),
        ("glow", "tolerance = 2e0, outliers = 5"),
        ("ids", "tolerance = 0, outliers = 5"),
    ];
    let shown = project.run("verify bench.toml").exits(1).stdout;
    for (index, (name, keys)) in expected.into_iter().enumerate() {
        let deviation = &result["deviations"][index];
        assert_eq!([&deviation["output"], &deviation["keys"]], [name, keys]);
        assert_eq!([&deviation["drawn"], &deviation["outliers"]], [256, 5]);
        assert!(shown.contains(keys), "{shown}");
        project = project.edit("bench.toml", &format!("'{name}.bin'"), &format!("'{name}.bin', {keys}"));
    }
    project.depends_on("outliers = 5", "outliers = 4").agrees_on_dawn();
    project.fails(&[("outliers = 5", "outliers = 5, ignore_order = true", 2, "keep one")]);

    project.write("a.wgsl", SHADER.replace("FAULT", "shade += 3;"));
    wrong_result(&project);
}

#[test]
fn no_keys_are_suggested_for_a_draw_that_is_missing_or_far_off() {
    for fault in ["if at.x > 0 { discard; }", "if at.x > 16 { discard; }", "shade /= 2;"] {
        let result = wrong_result(&painted(fault));
        let failure = result["failure"].as_str().unwrap();
        assert!(failure.contains("`colour` is simply wrong") && !failure.contains("would pass"), "{failure}");
        assert!(result["deviations"][0]["tolerance"].is_null());
    }
}

#[test]
fn outliers_that_would_pass_an_idle_draw_verify_nothing() {
    for (outliers, verdict) in [(255, "verified"), (256, "unchecked")] {
        let mut project = painted("");
        for name in ["colour", "glow", "ids"] {
            let file = format!("'{name}.bin'");
            project = project.edit("bench.toml", &file, &format!("{file}, outliers = {outliers}"));
        }
        assert_eq!(each(&project.passes("verify"), "verdict"), [verdict]);
    }
}
