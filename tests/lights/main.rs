//! The lights suite, as a user runs it.

mod arms;
#[path = "../common/mod.rs"]
mod common;
mod decals;
mod gltf;
mod grids;
mod input;
mod ports;
mod shading;
mod study;

use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

/// A scene file in a folder of its own.
struct SceneFile {
    path: PathBuf,
    _folder: TempDir,
}

impl SceneFile {
    fn new(scene: impl ToString) -> Self {
        Self::named("scene.json", scene.to_string())
    }

    fn named(name: &str, bytes: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        Self { path, _folder: folder }
    }

    /// A tilted and rolled camera away from the origin, at a size that is no multiple of a tile. Its
    /// lights lie behind it, across its plane, around it and past its far plane; some are hidden;
    /// and a clump on the ground takes cells over the cap in both types.
    fn awkward() -> Self {
        const EYE: [f64; 3] = [300.0, 21.7, -150.0];
        // Even spreads in [-1, 1], from the fractions of multiples of square roots.
        let spread =
            |index: u32, prime: u32| (f64::from(index + 1) * f64::from(prime).sqrt()).fract() * 2.0 - 1.0;
        let light = |index: u32, centre: [f64; 3], size: f64, range: f64| {
            let position =
                [0, 1, 2].map(|axis| EYE[axis] + centre[axis] + size * spread(index, [2, 3, 5][axis]));
            let mut light = json!({
                "type": "point",
                "position": position,
                "range": range * (1.1 + spread(index, 7)),
                "source_radius": if index.is_multiple_of(5) { 0.3 } else { 0.0 },
                "visible": index % 11 != 3,
            });
            if index % 2 == 1 {
                light["type"] = "spot".into();
                light["direction"] = json!([11, 13, 17].map(|prime| spread(index, prime)));
                light["half_angle_degrees"] = (50.0 + 48.0 * spread(index, 19)).min(90.0).into();
            }
            light
        };
        let lights: Vec<_> = (0..600)
            .map(|index| match index / 2 % 6 {
                0 => light(index, [0.0; 3], 4.0, 3.0),
                1 => light(index, [15.0, -10.0, -50.0], 45.0, 12.0),
                _ => light(index, [2.0, -1.2, -6.0], 0.4, 1.5),
            })
            .collect();
        let camera = json!({
            "position": EYE, "forward": [0.3, -0.25, -1], "up": [0.4, 1, 0.1], "fov_y_degrees": 70, "far": 60,
        });
        Self::new(json!({ "resolution": [203, 135], "camera": camera, "lights": lights }))
    }
}

/// The result of each arm in each case.
fn results(document: &Value) -> &[Value] {
    document["results"].as_array().unwrap()
}

/// What `vkarms run` lists.
fn cells(command: &mut std::process::Command) -> Vec<Value> {
    common::Expect::exits(command.arg("--json"), 0).json()["cells"]
        .as_array()
        .unwrap()
        .clone()
}

fn metric(result: &Value, name: &str) -> f64 {
    result["metrics"][name]
        .as_f64()
        .unwrap_or_else(|| panic!("no `{name}` in {result}"))
}
