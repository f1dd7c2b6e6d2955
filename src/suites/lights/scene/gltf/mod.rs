//! Lights and a camera from a glTF file's `KHR_lights_punctual`, through its node hierarchy.
//!
//! Only the JSON is read, and only the parts in `schema`, so meshes, textures and the extensions
//! that they require may be missing or unknown.

mod nodes;
mod schema;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use glam::Vec3;

use self::nodes::Pose;
use self::schema::GltfRoot;
use super::{Camera, DEFAULT_FOV_DEGREES, Light, Projection, Scene};
use crate::files::{self, MIB};
use crate::paths::has_ending;
use crate::{Error, Result};

/// The JSON may hold its buffers as text, so it can be far larger than its lights need.
const JSON_LIMIT: u64 = 1024 * MIB;
/// A light with no range ends where it gives this many lux, by the inverse-square law.
const CUT_OFF_LUX: f32 = 0.1;

/// The scene, and what the user should know about how it was read.
pub fn load(path: &Path) -> Result<(Scene, Vec<String>)> {
    let refuse = |problem: String| Error::Input(format!("{}: {problem}", path.display()));
    let binary = has_ending(path, "glb");
    let text = if binary { glb_json(path)? } else { files::read_text(path, JSON_LIMIT)? };
    let root = serde_json::from_str(&text)
        .map_err(|error| refuse(format!("not glTF 2.0 ({error}); export it again")))?;
    let (scene, notices) = read(&root).map_err(refuse)?;
    Ok((scene, notices.iter().map(|notice| format!("{}: {notice}", path.display())).collect()))
}

/// The first chunk of a binary file.
fn glb_json(path: &Path) -> Result<String> {
    let mut file = File::open(path).map_err(Error::io(path))?;
    let refuse = |problem: &str| Error::Input(format!("{}: {problem}", path.display()));
    let mut header = [[0; 4]; 5];
    let read = file.read_exact(header.as_flattened_mut());
    let [magic, version, _, length, kind] = header;
    if read.is_err() || magic != *b"glTF" || u32::from_le_bytes(version) != 2 || kind != *b"JSON" {
        return Err(refuse("not a binary glTF 2.0 file; a JSON one must end in .gltf"));
    }
    let length = u64::from(u32::from_le_bytes(length));
    if length > JSON_LIMIT {
        return Err(refuse(&format!("its JSON is over {} MiB; export the lights alone", JSON_LIMIT / MIB)));
    }
    std::io::read_to_string(file.take(length)).map_err(Error::io(path))
}

fn read(root: &GltfRoot) -> Result<(Scene, Vec<String>), String> {
    let mut lights = Vec::new();
    let mut cameras = Vec::new();
    let mut notices = Vec::new();
    let mut directional = 0;
    let mut unbounded = 0;
    let mut hidden = 0;
    for (index, node, pose) in nodes::placed(root)? {
        let in_node = |problem: String| format!("nodes[{index}]: {problem}");
        if let Some(schema::GltfIndex(lens)) = node.camera {
            let lens = root
                .cameras
                .get(lens)
                .ok_or_else(|| in_node(format!("there is no camera {lens}")))?;
            cameras.extend(view(lens, pose));
        }
        let Some(used) = &node.extensions.punctual else {
            continue;
        };
        let source = root.extensions.punctual.lights.get(used.light.0);
        let source = source.ok_or_else(|| in_node(format!("there is no light {}", used.light.0)))?;
        if pose.is_hidden() {
            hidden += 1;
            continue;
        }
        match light(source, pose).map_err(in_node)? {
            Some(light) => {
                light.check().map_err(in_node)?;
                unbounded += usize::from(source.range.is_none());
                lights.push(light);
            }
            None => directional += 1,
        }
    }
    let mut notice =
        |count: usize, what: &str| notices.extend((count > 0).then(|| format!("{count} {what}")));
    notice(directional, "directional light(s) left out, since they reach every cell");
    notice(hidden, "light(s) left out, since their nodes are invisible or scaled to nothing");
    notice(unbounded, &format!("light(s) with no range end where they give {CUT_OFF_LUX} lux"));
    let (perspective, orthographic): (Vec<Camera>, _) = cameras
        .iter()
        .partition(|camera| matches!(camera.projection, Projection::Perspective { .. }));
    if !perspective.is_empty() {
        notice(orthographic.len(), "orthographic camera(s) passed over, since there is a perspective one");
    }
    if lights.is_empty() && hidden == 0 {
        notices.push("no point or spot lights; export it with punctual lights turned on".into());
    }
    let camera = perspective.first().or(orthographic.first()).copied().unwrap_or_else(|| {
        notices.push(
            "no perspective camera and no orthographic one, so one looks along -z at all the lights".into(),
        );
        frame(&lights)
    });
    Ok((Scene::new(camera, lights, Vec::new())?, notices))
}

/// A point or a spot; `None` for a directional light. By the extension, scale leaves the range alone.
fn light(source: &schema::GltfLight, pose: Pose) -> Result<Option<Light>, String> {
    let position = pose.position();
    let direction = pose.facing();
    let candela = source.intensity * Vec3::from(source.color).max_element();
    if source.range.is_none() && candela < 0.0 {
        return Err("its light has a negative intensity and no range; give it a range".into());
    }
    let range = source.range.unwrap_or((candela / CUT_OFF_LUX).sqrt());
    match &*source.kind {
        "point" => Ok(Some(Light::point(position, range))),
        "spot" => {
            let degrees = source.spot.outer_cone_angle.map_or(45.0, f32::to_degrees);
            // Exporters round a right angle up, to 1.571 for instance.
            let degrees = if (90.0..90.1).contains(&degrees) { 90.0 } else { degrees };
            Ok(Some(Light::spot(position, range, direction, degrees)))
        }
        "directional" => Ok(None),
        _ => Err("its light's type is not point, spot or directional".into()),
    }
}

/// An infinite projection gets the default far plane. The resolution sets the aspect ratio.
fn view(lens: &schema::GltfCamera, pose: Pose) -> Option<Camera> {
    let (projection, near, far) = match (&lens.perspective, &lens.orthographic) {
        (Some(lens), _) => {
            (Projection::Perspective { fov_y_degrees: lens.yfov.to_degrees() }, lens.znear, lens.zfar)
        }
        // A negative magnification only mirrors the picture.
        (None, Some(lens)) => {
            (Projection::Orthographic { height: 2.0 * lens.ymag.abs() }, lens.znear, lens.zfar)
        }
        (None, None) => return None,
    };
    let far = far.unwrap_or(Camera::default().far);
    Some(Camera { position: pose.position(), forward: pose.facing(), up: pose.up(), projection, near, far })
}

/// The default camera, moved until a sphere about all that the lights reach fills its height.
fn frame(lights: &[Light]) -> Camera {
    let camera = Camera::default();
    let corner = |pick: fn(Vec3, Vec3) -> Vec3| lights.iter().map(|light| light.position).reduce(pick);
    let Some((low, high)) = corner(Vec3::min).zip(corner(Vec3::max)) else { return camera };
    let centre = low.midpoint(high);
    let radius = lights
        .iter()
        .map(|light| light.position.distance(centre) + light.range)
        .fold(1.0, f32::max);
    let distance = radius / (DEFAULT_FOV_DEGREES.to_radians() / 2.0).sin();
    Camera { position: centre + Vec3::Z * distance, far: camera.far.max(distance + radius), ..camera }
}
