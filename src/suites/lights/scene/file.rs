//! Reads vkarms's own JSON scene files. `docs/lights.md` lists their keys.

use std::path::Path;

use glam::{Quat, Vec3};
use serde::Deserialize;

use super::validation::SceneValueError;
use super::{Camera, Cone, Decal, Light, Projection, Scene, SceneError, SceneFile};
use crate::suites::lights::tiling::{self, TilingError};
use crate::suites::lights::{Resolution, ResolutionError};
use crate::{Error, Result, files};

/// The largest scene file. It is several times what the most lights take, however they are indented.
const FILE_LIMIT: u64 = 32 * files::MIB;

/// A scene file as it is written, before any check.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a scene: an object with `lights`")]
struct SceneEntry {
    /// This key and the next two are read as floats, since exporters often write whole numbers as `1280.0`.
    resolution: Option<[f64; 2]>,
    tile: Option<f64>,
    slices: Option<f64>,
    #[serde(default)]
    camera: CameraEntry,
    lights: Vec<LightEntry>,
}

/// The `camera` of a scene file. A key that is left out has the default camera's value.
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
/// An element of `lights`, which may also be a decal. Its `type` decides which of the other keys it may have.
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

/// Why a scene file is refused. The message follows the file's name.
#[derive(Debug, thiserror::Error)]
enum SceneFileError {
    #[error("cannot be read as JSON, which has no comments or NaN: {0}")]
    NotJson(serde_json::Error),
    /// The file is JSON, but has a missing key, an unknown key or a value of the wrong type.
    #[error("{0}")]
    WrongStructure(serde_json::Error),
    #[error("lights[{index}]: {error}")]
    InLight { index: usize, error: LightEntryError },
    #[error("camera: it has both `fov_y_degrees` and `orthographic_height`; keep one")]
    TwoProjections,
    #[error("`{key}` is {number}; give a small whole number above 0")]
    NotWhole { key: &'static str, number: f64 },
    #[error("`resolution` is {0:?}; give the width and height in whole pixels")]
    ResolutionNotWhole([f64; 2]),
    #[error(transparent)]
    Scene(#[from] SceneError),
    #[error(transparent)]
    Resolution(#[from] ResolutionError),
    #[error(transparent)]
    Tiling(#[from] TilingError),
}

/// Why an element of `lights` is refused.
#[derive(Debug, thiserror::Error)]
enum LightEntryError {
    #[error("a light has no `half_extents` or `rotation`; remove them, or make it a decal")]
    LightWithDecalKeys,
    #[error("a point has no `direction` or `half_angle_degrees`; remove them, or make it a spot")]
    PointWithCone,
    #[error(
        "a spot needs both `direction` and `half_angle_degrees`; add what is missing, or make it a point"
    )]
    SpotWithoutCone,
    #[error("missing field `range`; give how far it shines, in metres")]
    MissingRange,
    #[error("a decal has only `position`, `half_extents`, `rotation` and `visible`; remove the rest")]
    DecalWithLightKeys,
    #[error("a decal needs `half_extents`: half its size on each axis")]
    MissingHalfExtents,
    #[error(transparent)]
    Value(#[from] SceneValueError),
}

pub fn load(path: &Path) -> Result<SceneFile> {
    let text = files::read_text(path, FILE_LIMIT)?;
    parse(&text).map_err(|error| Error::Input(format!("{}: {error}", path.display())))
}

fn parse(text: &str) -> Result<SceneFile, SceneFileError> {
    let entry: SceneEntry = serde_json::from_str(text).map_err(|error| {
        if error.is_data() { SceneFileError::WrongStructure(error) } else { SceneFileError::NotJson(error) }
    })?;

    let mut lights = Vec::new();
    let mut decals = Vec::new();
    for (index, light_entry) in entry.lights.into_iter().enumerate() {
        let in_light = |error| SceneFileError::InLight { index, error };
        match light_entry.kind {
            LightEntryKind::Decal => decals.push(light_entry.into_decal().map_err(in_light)?),
            LightEntryKind::Point | LightEntryKind::Spot => {
                lights.push(light_entry.into_light().map_err(in_light)?);
            }
        }
    }

    Ok(SceneFile {
        scene: Scene::new(entry.camera.into_camera()?, lights, decals)?,
        resolution: entry.resolution.map(checked_resolution).transpose()?,
        tile: entry.tile.map(checked_tile).transpose()?,
        slices: entry.slices.map(checked_slices).transpose()?,
        notices: Vec::new(),
    })
}

fn checked_resolution(sides: [f64; 2]) -> Result<Resolution, SceneFileError> {
    let pixels = sides.map(|side| side as u32);
    if pixels.map(f64::from) != sides {
        return Err(SceneFileError::ResolutionNotWhole(sides));
    }
    Ok(Resolution::try_from(pixels)?)
}

fn checked_tile(number: f64) -> Result<u32, SceneFileError> {
    let tile = whole_number("tile", number)?;
    tiling::check_tile(tile)?;
    Ok(tile)
}

fn checked_slices(number: f64) -> Result<u32, SceneFileError> {
    let slices = whole_number("slices", number)?;
    tiling::check_slices(slices)?;
    Ok(slices)
}

/// The value of `key` as a u32, if it is exactly one.
fn whole_number(key: &'static str, number: f64) -> Result<u32, SceneFileError> {
    let whole = number as u32;
    if f64::from(whole) == number { Ok(whole) } else { Err(SceneFileError::NotWhole { key, number }) }
}

impl CameraEntry {
    fn into_camera(self) -> Result<Camera, SceneFileError> {
        let default = Camera::default();
        let projection = match (self.fov_y_degrees, self.orthographic_height) {
            (None, None) => default.projection,
            (Some(fov_y_degrees), None) => Projection::Perspective { fov_y_degrees },
            (None, Some(height)) => Projection::Orthographic { height },
            (Some(_), Some(_)) => return Err(SceneFileError::TwoProjections),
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
    /// Checks an entry whose type is `point` or `spot`.
    fn into_light(self) -> Result<Light, LightEntryError> {
        if self.half_extents.is_some() || self.rotation.is_some() {
            return Err(LightEntryError::LightWithDecalKeys);
        }
        let cone = if matches!(self.kind, LightEntryKind::Point) {
            if self.direction.is_some() || self.half_angle_degrees.is_some() {
                return Err(LightEntryError::PointWithCone);
            }
            None
        } else {
            let (Some(direction), Some(half_angle_degrees)) = (self.direction, self.half_angle_degrees)
            else {
                return Err(LightEntryError::SpotWithoutCone);
            };
            Some(Cone { direction: direction.into(), half_angle_degrees })
        };

        let light = Light {
            position: self.position.into(),
            range: self.range.ok_or(LightEntryError::MissingRange)?,
            source_radius: self.source_radius.unwrap_or(0.0),
            cone,
            visible: self.visible.unwrap_or(true),
        };
        light.check()?;
        Ok(light)
    }

    /// Checks an entry whose type is `decal`.
    fn into_decal(self) -> Result<Decal, LightEntryError> {
        let has_light_keys = self.direction.is_some()
            || self.range.is_some()
            || self.source_radius.is_some()
            || self.half_angle_degrees.is_some();
        if has_light_keys {
            return Err(LightEntryError::DecalWithLightKeys);
        }

        let decal = Decal {
            position: self.position.into(),
            half_extents: self.half_extents.ok_or(LightEntryError::MissingHalfExtents)?.into(),
            rotation: self.rotation.map_or(Quat::IDENTITY, Quat::from_array),
            visible: self.visible.unwrap_or(true),
        };
        decal.check()?;
        Ok(decal)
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
        assert_eq!(scene.identify(4).to_string(), "spot 1");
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
                Err(error) => prop_assert!(error.to_string().starts_with("lights[0]: `"), "{error}"),
            }
        }
    }
}
