//! Lights and a camera from a glTF file's `KHR_lights_punctual`, through its node hierarchy.
//!
//! Only the JSON is read, and only the parts named here, so meshes, textures and the extensions
//! that they require may be missing or unknown.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use glam::{DMat4, DQuat, DVec3, Vec3};
use gltf::json::extensions::scene::khr_lights_punctual::{Light as Punctual, Type};
use gltf::json::validation::Checked;
use gltf::json::{Node, Root};

use super::{Camera, Light, Scene};
use crate::files::{self, MIB};
use crate::{Error, Result};

/// The JSON may hold its buffers as text, so it can be far larger than its lights need.
const JSON_LIMIT: u64 = 1024 * MIB;
/// A light with no range ends where it gives this many lux, by the inverse-square law.
const CUT_OFF_LUX: f32 = 0.1;

/// The scene, and what the user should know about how it was read.
pub fn load(path: &Path) -> Result<(Scene, Vec<String>)> {
    let refuse = |problem: String| Error::Input(format!("{}: {problem}", path.display()));
    let binary = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("glb"));
    let text = if binary { glb_json(path)? } else { files::read_text(path, JSON_LIMIT)? };
    let root =
        Root::from_str(&text).map_err(|error| refuse(format!("not glTF 2.0 ({error}); export it again")))?;
    let (scene, notices) = read(&root).map_err(refuse)?;
    Ok((scene, notices.iter().map(|notice| format!("{}: {notice}", path.display())).collect()))
}

/// The first chunk of a binary file. The crate's own reader would load the meshes too.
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

fn read(root: &Root) -> Result<(Scene, Vec<String>), String> {
    let declared = root.extensions.as_ref().and_then(|extensions| extensions.khr_lights_punctual.as_ref());
    let declared = declared.map_or(&[][..], |extension| &extension.lights);
    let (mut lights, mut camera, mut notices) = (Vec::new(), None, Vec::new());
    let (mut directional, mut unbounded, mut orthographic) = (0, 0, 0);
    for (index, node, world) in placed_nodes(root)? {
        let in_node = |problem: String| format!("nodes[{index}]: {problem}");
        if let Some(lens) = node.camera {
            let lens = root.get(lens).ok_or_else(|| in_node(format!("there is no camera {lens}")))?;
            match &lens.perspective {
                Some(lens) => camera = camera.or(Some(view(lens, world))),
                None => orthographic += 1,
            }
        }
        let Some(used) = node.extensions.as_ref().and_then(|e| e.khr_lights_punctual.as_ref()) else {
            continue;
        };
        let source = declared.get(used.light.value());
        let source = source.ok_or_else(|| in_node(format!("there is no light {}", used.light)))?;
        match light(source, world).map_err(in_node)? {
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
    notice(unbounded, &format!("light(s) with no range end where they give {CUT_OFF_LUX} lux"));
    notice(orthographic, "orthographic camera(s) passed over, since the grid needs a perspective");
    if lights.is_empty() {
        notices.push("no point or spot lights; export it with punctual lights turned on".into());
    }
    let camera = camera.unwrap_or_else(|| {
        notices.push("no perspective camera, so one looks along -z at all the lights".into());
        frame(&lights)
    });
    Ok((Scene::new(camera, lights)?, notices))
}

/// The nodes of the default scene, or else the first, depth first and with their world transforms.
fn placed_nodes(root: &Root) -> Result<Vec<(usize, &Node, DMat4)>, String> {
    let chosen = root.scene.map_or(0, |scene| scene.value());
    let scene = root.scenes.get(chosen).ok_or_else(|| format!("there is no scene {chosen}; export one"))?;
    let mut pending: Vec<_> = scene.nodes.iter().rev().map(|node| (node.value(), DMat4::IDENTITY)).collect();
    let (mut placed, mut seen) = (Vec::new(), vec![false; root.nodes.len()]);
    while let Some((index, parent)) = pending.pop() {
        let node =
            root.nodes.get(index).ok_or_else(|| format!("there is no node {index}; export it again"))?;
        if std::mem::replace(&mut seen[index], true) {
            return Err(format!("nodes[{index}] has two parents or is its own ancestor; export it again"));
        }
        let world = parent * local_transform(node);
        pending.extend(node.children.iter().flatten().rev().map(|child| (child.value(), world)));
        placed.push((index, node, world));
    }
    Ok(placed)
}

fn local_transform(node: &Node) -> DMat4 {
    let vector = |given: Option<[f32; 3]>, default| given.map_or(default, |v| DVec3::from(v.map(f64::from)));
    let rotation =
        node.rotation.map_or(DQuat::IDENTITY, |q| DQuat::from_array(q.0.map(f64::from)).normalize());
    let (scale, translation) = (vector(node.scale, DVec3::ONE), vector(node.translation, DVec3::ZERO));
    node.matrix.map_or(DMat4::from_scale_rotation_translation(scale, rotation, translation), |matrix| {
        DMat4::from_cols_array(&matrix.map(f64::from))
    })
}

/// Lights and cameras face along their node's −z.
fn position_and_facing(world: DMat4) -> (Vec3, Vec3) {
    (world.w_axis.truncate().as_vec3(), -world.z_axis.truncate().as_vec3())
}

/// A point or a spot; `None` for a directional light. By the extension, scale leaves the range alone.
fn light(source: &Punctual, world: DMat4) -> Result<Option<Light>, String> {
    let (position, direction) = position_and_facing(world);
    let candela = source.intensity * Vec3::from(source.color).max_element();
    if source.range.is_none() && candela < 0.0 {
        return Err("its light has a negative intensity and no range; give it a range".into());
    }
    let range = source.range.unwrap_or((candela / CUT_OFF_LUX).sqrt());
    match source.type_ {
        Checked::Valid(Type::Point) => Ok(Some(Light::point(position, range))),
        Checked::Valid(Type::Spot) => {
            let degrees = source.spot.as_ref().map_or(45.0, |spot| spot.outer_cone_angle.to_degrees());
            // Exporters round a right angle up, to 1.571 for instance.
            let degrees = if (90.0..90.1).contains(&degrees) { 90.0 } else { degrees };
            Ok(Some(Light::spot(position, range, direction, degrees)))
        }
        Checked::Valid(Type::Directional) => Ok(None),
        Checked::Invalid => Err("its light's type is not point, spot or directional".into()),
    }
}

/// An infinite projection gets the default far plane. The resolution sets the aspect ratio.
fn view(lens: &gltf::json::camera::Perspective, world: DMat4) -> Camera {
    let (position, forward) = position_and_facing(world);
    let (up, far) = (world.y_axis.truncate().as_vec3(), lens.zfar.unwrap_or(Camera::default().far));
    Camera { position, forward, up, fov_y_degrees: lens.yfov.to_degrees(), near: lens.znear, far }
}

/// The default camera, moved until a sphere about all that the lights reach fills its height.
fn frame(lights: &[Light]) -> Camera {
    let camera = Camera::default();
    let corner = |pick: fn(Vec3, Vec3) -> Vec3| lights.iter().map(|light| light.position).reduce(pick);
    let Some((low, high)) = corner(Vec3::min).zip(corner(Vec3::max)) else { return camera };
    let centre = low.midpoint(high);
    let radius = lights.iter().map(|light| light.position.distance(centre) + light.range).fold(1.0, f32::max);
    let distance = radius / (camera.fov_y_degrees.to_radians() / 2.0).sin();
    Camera { position: centre + Vec3::Z * distance, far: camera.far.max(distance + radius), ..camera }
}
