//! The JSON scene file.

use std::path::Path;

use glam::Vec3;
use serde::Deserialize;

use super::{Camera, Cone, Light, Loaded, Scene};
use crate::suites::lights::Resolution;
use crate::{Error, Result, files};

/// Several times what the greatest number of lights takes, however it is indented.
const FILE_LIMIT: u64 = 32 * files::MIB;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a scene: an object with `lights`")]
struct SceneEntry {
    /// Exporters often write whole numbers as `1280.0`.
    resolution: Option<[f64; 2]>,
    #[serde(default)]
    camera: CameraEntry,
    lights: Vec<LightEntry>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a camera: an object")]
struct CameraEntry {
    position: Option<[f32; 3]>,
    forward: Option<[f32; 3]>,
    up: Option<[f32; 3]>,
    fov_y_degrees: Option<f32>,
    near: Option<f32>,
    far: Option<f32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a light: an object with `type`, `position` and `range`")]
struct LightEntry {
    #[serde(rename = "type")]
    kind: Kind,
    position: [f32; 3],
    range: f32,
    source_radius: Option<f32>,
    direction: Option<[f32; 3]>,
    half_angle_degrees: Option<f32>,
    visible: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    #[serde(alias = "Point", alias = "POINT")]
    Point,
    #[serde(alias = "Spot", alias = "SPOT")]
    Spot,
}

pub fn load(path: &Path) -> Result<Loaded> {
    parse(&files::read_text(path, FILE_LIMIT)?)
        .map_err(|problem| Error::Input(format!("{}: {problem}", path.display())))
}

fn parse(text: &str) -> Result<Loaded, String> {
    let entry: SceneEntry = serde_json::from_str(text).map_err(|error| {
        if error.is_data() {
            error.to_string()
        } else {
            format!("cannot be read as JSON, which has no comments or NaN: {error}")
        }
    })?;
    let lights = (entry.lights.into_iter().enumerate())
        .map(|(index, light)| light.resolve().map_err(|problem| format!("lights[{index}]: {problem}")))
        .collect::<Result<_, _>>()?;
    Ok(Loaded {
        scene: Scene::new(entry.camera.resolve(), lights)?,
        resolution: entry.resolution.map(resolution).transpose()?,
        notices: Vec::new(),
    })
}

fn resolution(sides: [f64; 2]) -> Result<Resolution, String> {
    let pixels = sides.map(|side| side as u32);
    if pixels.map(f64::from) != sides {
        return Err(format!("`resolution` is {sides:?}; give the width and height in whole pixels"));
    }
    pixels.try_into()
}

impl CameraEntry {
    fn resolve(self) -> Camera {
        let default = Camera::default();
        Camera {
            position: self.position.map_or(default.position, Vec3::from),
            forward: self.forward.map_or(default.forward, Vec3::from),
            up: self.up.map_or(default.up, Vec3::from),
            fov_y_degrees: self.fov_y_degrees.unwrap_or(default.fov_y_degrees),
            near: self.near.unwrap_or(default.near),
            far: self.far.unwrap_or(default.far),
        }
    }
}

impl LightEntry {
    fn resolve(self) -> Result<Light, &'static str> {
        let cone = match (self.kind, self.direction, self.half_angle_degrees) {
            (Kind::Point, None, None) => None,
            (Kind::Point, ..) => {
                return Err(
                    "a point has no `direction` or `half_angle_degrees`; remove them, or make it a spot",
                );
            }
            (Kind::Spot, Some(direction), Some(half_angle_degrees)) => {
                Some(Cone { direction: direction.into(), half_angle_degrees })
            }
            (Kind::Spot, ..) => return Err("a spot needs both `direction` and `half_angle_degrees`"),
        };
        Ok(Light {
            position: self.position.into(),
            range: self.range,
            source_radius: self.source_radius.unwrap_or(0.0),
            cone,
            visible: self.visible.unwrap_or(true),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const SAMPLE: &str = include_str!("../../../../tests/inputs/scene.json");

    #[test]
    fn ids_count_within_a_type_and_defaults_fill_in() {
        let scene = parse(SAMPLE).unwrap().scene;
        assert_eq!(
            scene.lights().iter().map(|light| light.range).collect::<Vec<_>>(),
            [3.0, 1.0, 60.0, 6.0, 12.0]
        );
        assert_eq!(scene.describe(4), "spot 1");
        let bare = parse(r#"{"camera": {"far": 50}, "lights": []}"#).unwrap();
        assert_eq!(
            (*bare.scene.camera(), bare.resolution),
            (Camera { far: 50.0, ..Camera::default() }, None)
        );
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_light_is_read_exactly_or_refused_by_name(position: [f32; 3], range: f32) {
            let text = serde_json::json!({ "lights": [{ "type": "point", "position": position, "range": range }] });
            match parse(&text.to_string()) {
                Ok(loaded) => {
                    prop_assert!(range >= 0.0);
                    prop_assert_eq!(loaded.scene.lights(), [Light::point(position.into(), range)]);
                }
                Err(problem) => prop_assert!(problem.starts_with("lights[0]: `"), "{problem}"),
            }
        }
    }
}
