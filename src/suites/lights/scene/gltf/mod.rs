//! Reads a scene from a glTF file: a camera, and the lights of `KHR_lights_punctual`, placed by the node hierarchy.
//!
//! Only the JSON is read, and only the parts in [`schema`], so meshes, textures and the extensions
//! that they require may be missing or unknown.

mod error;
mod nodes;
mod schema;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use glam::Vec3;

use self::error::{GltfError, GltfNodeError};
use self::nodes::{PlacedNode, Pose};
use self::schema::{GltfCamera, GltfIndex, GltfLight, GltfNode, GltfRoot};
use super::{Camera, DEFAULT_FOV_DEGREES, Light, Projection, Scene, SceneFile};
use crate::files::{self, MIB};
use crate::paths::has_ending;
use crate::{Error, Result};

/// The most bytes of JSON. A file may embed its buffers as text, so it can be far larger than its lights need.
const JSON_LIMIT: u64 = 1024 * MIB;
/// A light with no range ends where it gives this many lux, by the inverse-square law.
const CUT_OFF_LUX: f32 = 0.1;

/// Reads a `.gltf` or `.glb` file.
pub fn load(path: &Path) -> Result<SceneFile> {
    let text =
        if has_ending(path, "glb") { read_glb_json(path)? } else { files::read_text(path, JSON_LIMIT)? };
    let (scene, notices) = parse(&text).map_err(|error| input_error(path, error))?;
    let notices = notices.iter().map(|notice| format!("{}: {notice}", path.display())).collect();
    Ok(SceneFile { scene, resolution: None, tile: None, slices: None, notices })
}

fn input_error(path: &Path, error: GltfError) -> Error {
    Error::Input(format!("{}: {error}", path.display()))
}

/// Reads the first chunk of a binary glTF file, which holds its JSON.
fn read_glb_json(path: &Path) -> Result<String> {
    let mut file = File::open(path).map_err(Error::io(path))?;
    // The file's header has three words, and the chunk's header has two.
    let mut header = [[0; 4]; 5];
    let is_complete = file.read_exact(header.as_flattened_mut()).is_ok();
    let [magic, version, _file_length, chunk_length, chunk_type] = header;
    if !is_complete || magic != *b"glTF" || u32::from_le_bytes(version) != 2 || chunk_type != *b"JSON" {
        return Err(input_error(path, GltfError::NotBinaryGltf));
    }

    let json_length = u64::from(u32::from_le_bytes(chunk_length));
    if json_length > JSON_LIMIT {
        return Err(input_error(path, GltfError::JsonTooLarge { limit_mib: JSON_LIMIT / MIB }));
    }
    std::io::read_to_string(file.take(json_length)).map_err(Error::io(path))
}

/// Returns the scene in a file's JSON, and what the user should know about how it was read.
fn parse(text: &str) -> Result<(Scene, Vec<String>), GltfError> {
    let root: GltfRoot = serde_json::from_str(text).map_err(GltfError::NotGltf)?;
    let mut contents = GltfContents::default();
    for PlacedNode { index, node, pose } in nodes::place_all(&root)? {
        contents
            .add_node(&root, node, pose)
            .map_err(|error| GltfError::InNode { index, error })?;
    }

    let notices = contents.notices();
    let camera = match contents.perspective_cameras.first().or(contents.orthographic_cameras.first()) {
        Some(&camera) => camera,
        None => camera_that_frames(&contents.lights),
    };
    Ok((Scene::new(camera, contents.lights, Vec::new())?, notices))
}

/// The lights and cameras of a file's nodes, with counts of the lights that the user should be told about.
#[derive(Default)]
struct GltfContents {
    lights: Vec<Light>,
    perspective_cameras: Vec<Camera>,
    orthographic_cameras: Vec<Camera>,
    /// Directional lights, which are left out.
    directional_count: usize,
    /// Lights on hidden nodes, which are left out.
    hidden_count: usize,
    /// Lights that have no range in the file, and were given one.
    rangeless_count: usize,
}

impl GltfContents {
    /// Adds a node's camera and its light, if it has them.
    fn add_node(&mut self, root: &GltfRoot, node: &GltfNode, pose: Pose) -> Result<(), GltfNodeError> {
        if let Some(GltfIndex(index)) = node.camera {
            let definition = root.cameras.get(index).ok_or(GltfNodeError::MissingCamera(index))?;
            if let Some(camera) = convert_camera(definition, pose) {
                match camera.projection {
                    Projection::Perspective { .. } => self.perspective_cameras.push(camera),
                    Projection::Orthographic { .. } => self.orthographic_cameras.push(camera),
                }
            }
        }

        if let Some(reference) = &node.extensions.punctual {
            let GltfIndex(index) = reference.light;
            let definition = root
                .extensions
                .punctual
                .lights
                .get(index)
                .ok_or(GltfNodeError::MissingLight(index))?;
            self.add_light(definition, pose)?;
        }
        Ok(())
    }

    fn add_light(&mut self, definition: &GltfLight, pose: Pose) -> Result<(), GltfNodeError> {
        if pose.is_hidden() {
            self.hidden_count += 1;
            return Ok(());
        }
        let Some(light) = convert_light(definition, pose)? else {
            self.directional_count += 1;
            return Ok(());
        };
        light.check()?;
        if definition.range.is_none() {
            self.rangeless_count += 1;
        }
        self.lights.push(light);
        Ok(())
    }

    /// Tells the user what was left out of the scene, and what was made up for it.
    fn notices(&self) -> Vec<String> {
        let Self { directional_count, hidden_count, rangeless_count, .. } = *self;
        let has_perspective_camera = !self.perspective_cameras.is_empty();
        let orthographic_count = self.orthographic_cameras.len();

        let mut notices = Vec::new();
        if directional_count > 0 {
            notices.push(format!(
                "{directional_count} directional light(s) left out, since they reach every cell"
            ));
        }
        if hidden_count > 0 {
            notices.push(format!(
                "{hidden_count} light(s) left out, since their nodes are invisible or scaled to nothing"
            ));
        }
        if rangeless_count > 0 {
            notices.push(format!(
                "{rangeless_count} light(s) with no range end where they give {CUT_OFF_LUX} lux"
            ));
        }
        if has_perspective_camera && orthographic_count > 0 {
            notices.push(format!(
                "{orthographic_count} orthographic camera(s) passed over, since there is a perspective one"
            ));
        }
        if self.lights.is_empty() && hidden_count == 0 {
            notices.push("no point or spot lights; export it with punctual lights turned on".into());
        }
        if !has_perspective_camera && orthographic_count == 0 {
            notices.push(
                "no perspective camera and no orthographic one, so one looks along -z at all the lights"
                    .into(),
            );
        }
        notices
    }
}

/// Converts a point or a spot, and returns `None` for a directional light. As the extension specifies, a node's
/// scale does not change the light's range.
fn convert_light(definition: &GltfLight, pose: Pose) -> Result<Option<Light>, GltfNodeError> {
    let candela = definition.intensity * Vec3::from(definition.color).max_element();
    let range = match definition.range {
        Some(range) => range,
        None if candela < 0.0 => return Err(GltfNodeError::NegativeIntensity),
        None => (candela / CUT_OFF_LUX).sqrt(),
    };
    match definition.kind.as_str() {
        "point" => Ok(Some(Light::point(pose.position(), range))),
        "spot" => {
            let degrees = definition.spot.outer_cone_angle.map_or(45.0, f32::to_degrees);
            // Exporters round a right angle up, to 1.571 for instance.
            let degrees = if (90.0..90.1).contains(&degrees) { 90.0 } else { degrees };
            Ok(Some(Light::spot(pose.position(), range, pose.facing(), degrees)))
        }
        "directional" => Ok(None),
        _ => Err(GltfNodeError::UnknownLightType),
    }
}

/// Converts a camera, and returns `None` if it has no projection. An infinite projection gets the default far plane.
/// The file's aspect ratio is ignored, since the resolution sets it.
fn convert_camera(definition: &GltfCamera, pose: Pose) -> Option<Camera> {
    let default_far = Camera::default().far;
    let camera = |projection, near, far: Option<f32>| Camera {
        position: pose.position(),
        forward: pose.facing(),
        up: pose.up(),
        projection,
        near,
        far: far.unwrap_or(default_far),
    };
    if let Some(perspective) = &definition.perspective {
        let projection = Projection::Perspective { fov_y_degrees: perspective.yfov.to_degrees() };
        return Some(camera(projection, perspective.znear, perspective.zfar));
    }
    let orthographic = definition.orthographic.as_ref()?;
    // A negative magnification only mirrors the picture.
    let projection = Projection::Orthographic { height: 2.0 * orthographic.ymag.abs() };
    Some(camera(projection, orthographic.znear, orthographic.zfar))
}

/// The default camera, moved until a sphere around everything that the lights reach fills the height of its view.
fn camera_that_frames(lights: &[Light]) -> Camera {
    let camera = Camera::default();
    let positions = lights.iter().map(|light| light.position);
    let (Some(low), Some(high)) = (positions.clone().reduce(Vec3::min), positions.reduce(Vec3::max)) else {
        return camera;
    };
    let centre = low.midpoint(high);
    let radius = lights
        .iter()
        .map(|light| light.position.distance(centre) + light.range)
        .fold(1.0, f32::max);
    let distance = radius / (DEFAULT_FOV_DEGREES.to_radians() / 2.0).sin();
    Camera { position: centre + Vec3::Z * distance, far: camera.far.max(distance + radius), ..camera }
}
