//! A camera and its lights, in right-handed world space and metres.

mod file;
mod generated;
mod gltf;

use std::path::Path;

use glam::Vec3;

pub use generated::{SceneKind, generate};

use super::resolution::Resolution;
use crate::Result;

/// The prepass sorts this many in one workgroup.
pub const MAX_LIGHTS: u32 = 16_384;
/// How far beyond the near plane the slices' curve starts, in metres.
pub const SLICE_OFFSET: f64 = 0.2;
/// No length is greater, so that the kernels' squares stay far inside f32's range.
const MAX_METRES: f32 = 1e9;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    pub position: Vec3,
    /// Neither direction need be of unit length, and they need not be at a right angle.
    pub forward: Vec3,
    pub up: Vec3,
    pub fov_y_degrees: f32,
    pub near: f32,
    pub far: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Light {
    pub position: Vec3,
    pub range: f32,
    pub source_radius: f32,
    /// A spot's cone. A point has none.
    pub cone: Option<Cone>,
    /// Whether the engine's cull pass kept it. A hidden light keeps its id and its row in the table.
    pub visible: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cone {
    /// Of any length but 0.
    pub direction: Vec3,
    pub half_angle_degrees: f32,
}

/// A camera that gives a grid, and lights that the kernels can take.
#[derive(Clone, Debug, PartialEq)]
pub struct Scene {
    camera: Camera,
    /// The points by id and then the spots by id. A light's place here is its *slot*.
    lights: Vec<Light>,
    point_count: usize,
}

/// What a scene file gave.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub scene: Scene,
    pub resolution: Option<Resolution>,
    /// What the user should know about how the file was read.
    pub notices: Vec<String>,
}

/// Reads a glTF file, or else a JSON scene file.
pub fn load(path: &Path) -> Result<Loaded> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("gltf" | "glb") => {
            gltf::load(path).map(|(scene, notices)| Loaded { scene, resolution: None, notices })
        }
        _ => file::load(path),
    }
}

pub fn check_count(lights: usize) -> Result<(), String> {
    require(lights <= MAX_LIGHTS as usize, || {
        format!("{lights} lights are more than the limit of {MAX_LIGHTS}; use fewer")
    })
}

impl Scene {
    /// The error names the camera's field, or the light by its place in `lights`.
    pub fn new(camera: Camera, mut lights: Vec<Light>) -> Result<Self, String> {
        camera.check().map_err(|problem| format!("camera: {problem}"))?;
        check_count(lights.len())?;
        for (index, light) in lights.iter().enumerate() {
            light.check().map_err(|problem| format!("lights[{index}]: {problem}"))?;
        }
        lights.sort_by_key(|light| light.cone.is_some());
        let point_count = lights.partition_point(|light| light.cone.is_none());
        Ok(Self { camera, lights, point_count })
    }

    pub fn camera(&self) -> &Camera {
        &self.camera
    }

    /// Every light, by slot.
    pub fn lights(&self) -> &[Light] {
        &self.lights
    }

    pub fn point_count(&self) -> usize {
        self.point_count
    }

    /// The visible lights with their slots, in order.
    pub fn visible(&self) -> impl Iterator<Item = (usize, &Light)> {
        self.lights.iter().enumerate().filter(|(_, light)| light.visible)
    }

    /// Names a light in a message, by its type and id.
    pub fn describe(&self, slot: usize) -> String {
        match slot.checked_sub(self.point_count) {
            Some(id) => format!("spot {id}"),
            None => format!("point {slot}"),
        }
    }
}

/// The proposal's: at the origin, looking level along −z.
impl Default for Camera {
    fn default() -> Self {
        Self {
            position: Vec3::ZERO,
            forward: Vec3::NEG_Z,
            up: Vec3::Y,
            fov_y_degrees: 45.0,
            near: 0.1,
            far: 2000.0,
        }
    }
}

impl Camera {
    fn check(&self) -> Result<(), String> {
        let Self { fov_y_degrees, near, far, .. } = *self;
        check_position(self.position)?;
        check_direction("forward", self.forward)?;
        check_direction("up", self.up)?;
        let sine = self.forward.as_dvec3().normalize().cross(self.up.as_dvec3().normalize()).length();
        require(sine > 1e-6, || {
            "`up` is parallel to `forward`; give an `up` that points another way".into()
        })?;
        require(fov_y_degrees > 0.0 && fov_y_degrees < 180.0, || {
            format!("`fov_y_degrees` is {fov_y_degrees}; it must be above 0 and below 180")
        })?;
        check_length("near", near)?;
        check_length("far", far)?;
        require(far > near + SLICE_OFFSET as f32, || {
            format!(
                "`far` is {far}, which gives no slices; it must be more than {SLICE_OFFSET} beyond `near` ({near})"
            )
        })
    }
}

impl Light {
    pub fn point(position: Vec3, range: f32) -> Self {
        Self { position, range, source_radius: 0.0, cone: None, visible: true }
    }

    pub fn spot(position: Vec3, range: f32, direction: Vec3, half_angle_degrees: f32) -> Self {
        Self { cone: Some(Cone { direction, half_angle_degrees }), ..Self::point(position, range) }
    }

    /// How far its light goes.
    pub fn reach(&self) -> f64 {
        f64::from(self.range) + f64::from(self.source_radius)
    }

    fn check(&self) -> Result<(), String> {
        check_position(self.position)?;
        check_length("range", self.range)?;
        check_length("source_radius", self.source_radius)?;
        let Some(Cone { direction, half_angle_degrees }) = self.cone else { return Ok(()) };
        check_direction("direction", direction)?;
        require(half_angle_degrees > 0.0 && half_angle_degrees <= 90.0, || {
            format!("`half_angle_degrees` is {half_angle_degrees}; it must be above 0 and at most 90")
        })
    }
}

impl Cone {
    /// The cosine of the half-angle as the light table holds it. That value defines the cone.
    pub fn cosine(&self) -> f32 {
        f64::from(self.half_angle_degrees).to_radians().cos() as f32
    }
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}

fn check_position(position: Vec3) -> Result<(), String> {
    require(position.abs().cmple(Vec3::splat(MAX_METRES)).all(), || {
        format!("`position` is {position}; each coordinate must be within {MAX_METRES:e} metres of 0")
    })
}

fn check_length(name: &str, metres: f32) -> Result<(), String> {
    require(metres >= 0.0, || format!("`{name}` is {metres}; it must not be negative"))?;
    require(metres <= MAX_METRES, || {
        format!("`{name}` is {metres}; it must be at most {MAX_METRES:e} metres")
    })
}

fn check_direction(name: &str, direction: Vec3) -> Result<(), String> {
    require(direction.is_finite() && direction != Vec3::ZERO, || {
        format!("`{name}` is {direction}; a direction must be finite and not zero")
    })
}
