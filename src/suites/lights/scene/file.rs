//! The JSON scene file.

use std::path::Path;

use glam::{Quat, Vec3};
use serde::Deserialize;

use super::{Camera, Cone, Decal, Light, Projection, Scene, SceneFile};
use crate::suites::lights::{Resolution, tiling};
use crate::{Error, Result, files};

/// Several times what the greatest number of lights takes, however it is indented.
const FILE_LIMIT: u64 = 32 * files::MIB;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a scene: an object with `lights`")]
struct SceneEntry {
    /// Exporters often write whole numbers as `1280.0`.
    resolution: Option<[f64; 2]>,
    tile: Option<f64>,
    slices: Option<f64>,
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
    orthographic_height: Option<f32>,
    near: Option<f32>,
    far: Option<f32>,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a light: an object with `type`, `position` and `range`, or a decal"
)]
struct LightEntry {
    #[serde(rename = "type")]
    kind: LightEntryKind,
    position: [f32; 3],
    range: Option<f32>,
    source_radius: Option<f32>,
    direction: Option<[f32; 3]>,
    half_angle_degrees: Option<f32>,
    half_extents: Option<[f32; 3]>,
    rotation: Option<[f32; 4]>,
    visible: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum LightEntryKind {
    #[serde(alias = "Point", alias = "POINT")]
    Point,
    #[serde(alias = "Spot", alias = "SPOT")]
    Spot,
    #[serde(alias = "Decal", alias = "DECAL")]
    Decal,
}

pub fn load(path: &Path) -> Result<SceneFile> {
    parse(&files::read_text(path, FILE_LIMIT)?)
        .map_err(|problem| Error::Input(format!("{}: {problem}", path.display())))
}

fn parse(text: &str) -> Result<SceneFile, String> {
    let entry: SceneEntry = serde_json::from_str(text).map_err(|error| {
        if error.is_data() {
            error.to_string()
        } else {
            format!("cannot be read as JSON, which has no comments or NaN: {error}")
        }
    })?;
    let mut lights = Vec::new();
    let mut decals = Vec::new();
    for (index, listed) in entry.lights.into_iter().enumerate() {
        let added = match listed.kind {
            LightEntryKind::Decal => listed.decal().map(|decal| decals.push(decal)),
            LightEntryKind::Point | LightEntryKind::Spot => listed.light().map(|light| lights.push(light)),
        };
        added.map_err(|problem| format!("lights[{index}]: {problem}"))?;
    }
    Ok(SceneFile {
        scene: Scene::new(entry.camera.resolve()?, lights, decals)?,
        resolution: entry.resolution.map(resolution).transpose()?,
        tile: entry
            .tile
            .map(|tile| whole("tile", tile).and_then(tiling::check_tile))
            .transpose()?,
        slices: entry
            .slices
            .map(|slices| whole("slices", slices).and_then(tiling::check_slices))
            .transpose()?,
        notices: Vec::new(),
    })
}

fn whole(key: &str, number: f64) -> Result<u32, String> {
    let whole = Some(number as u32).filter(|&whole| f64::from(whole) == number);
    whole.ok_or_else(|| format!("`{key}` is {number}; give a small whole number above 0"))
}

fn resolution(sides: [f64; 2]) -> Result<Resolution, String> {
    let pixels = sides.map(|side| side as u32);
    if pixels.map(f64::from) != sides {
        return Err(format!("`resolution` is {sides:?}; give the width and height in whole pixels"));
    }
    pixels.try_into()
}

impl CameraEntry {
    fn resolve(self) -> Result<Camera, &'static str> {
        let default = Camera::default();
        let projection = match (self.fov_y_degrees, self.orthographic_height) {
            (None, None) => default.projection,
            (Some(fov_y_degrees), None) => Projection::Perspective { fov_y_degrees },
            (None, Some(height)) => Projection::Orthographic { height },
            (Some(_), Some(_)) => {
                return Err("camera: it has both `fov_y_degrees` and `orthographic_height`; keep one");
            }
        };
        Ok(Camera {
            position: self.position.map_or(default.position, Vec3::from),
            forward: self.forward.map_or(default.forward, Vec3::from),
            up: self.up.map_or(default.up, Vec3::from),
            projection,
            near: self.near.unwrap_or(default.near),
            far: self.far.unwrap_or(default.far),
        })
    }
}

impl LightEntry {
    fn light(self) -> Result<Light, String> {
        if self.half_extents.is_some() || self.rotation.is_some() {
            return Err("a light has no `half_extents` or `rotation`; remove them, or make it a decal".into());
        }
        let cone = match (self.kind, self.direction, self.half_angle_degrees) {
            (LightEntryKind::Point, None, None) => None,
            (LightEntryKind::Point, ..) => {
                return Err(
                    "a point has no `direction` or `half_angle_degrees`; remove them, or make it a spot"
                        .into(),
                );
            }
            (_, Some(direction), Some(half_angle_degrees)) => {
                Some(Cone { direction: direction.into(), half_angle_degrees })
            }
            _ => return Err("a spot needs both `direction` and `half_angle_degrees`".into()),
        };
        let light = Light {
            position: self.position.into(),
            range: self.range.ok_or("missing field `range`; give how far it shines, in metres")?,
            source_radius: self.source_radius.unwrap_or(0.0),
            cone,
            visible: self.visible.unwrap_or(true),
        };
        light.check().map(|()| light)
    }

    fn decal(self) -> Result<Decal, String> {
        if self.direction.is_some() || self.range.or(self.source_radius).or(self.half_angle_degrees).is_some()
        {
            return Err(
                "a decal has only `position`, `half_extents`, `rotation` and `visible`; remove the rest"
                    .into(),
            );
        }
        let decal = Decal {
            position: self.position.into(),
            half_extents: self
                .half_extents
                .ok_or("a decal needs `half_extents`: half its size on each axis")?
                .into(),
            rotation: self.rotation.map_or(Quat::IDENTITY, Quat::from_array),
            visible: self.visible.unwrap_or(true),
        };
        decal.check().map(|()| decal)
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
