//! A camera, its lights and its decals, in right-handed world space and metres.

mod file;
mod generated;
mod gltf;
mod varied;

use std::ops::Range;
use std::path::Path;

use glam::{DMat3, Quat, Vec3};

pub use generated::{SceneKind, generate};

use super::resolution::Resolution;
use crate::Result;

/// The prepass sorts this many in one workgroup. Decals count towards it.
pub const MAX_LIGHTS: u32 = 16_384;
/// How far beyond the near plane the slices' curve starts, in metres.
pub const SLICE_OFFSET: f64 = 0.2;
const DEFAULT_FOV_DEGREES: f32 = 45.0;
/// No orthographic view is less high, in metres, so that its tiles' squares stay inside f32's range.
const LEAST_HEIGHT: f32 = 1e-6;
/// No length is greater, so that the kernels' squares stay far inside f32's range.
const MAX_METRES: f32 = 1e9;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    pub position: Vec3,
    /// Neither direction need be of unit length, and they need not be at a right angle.
    pub forward: Vec3,
    pub up: Vec3,
    pub projection: Projection,
    pub near: f32,
    pub far: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Projection {
    Perspective {
        fov_y_degrees: f32,
    },
    /// `height` is that of the whole view, in metres.
    Orthographic {
        height: f32,
    },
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

/// A box, as for a decal or a reflection probe.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Decal {
    pub position: Vec3,
    pub half_extents: Vec3,
    /// Turns its axes into the world's. Of any length but 0.
    pub rotation: Quat,
    /// As [`Light::visible`].
    pub visible: bool,
}

/// What a cell lists, in the order in which it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LightKind {
    Point,
    Spot,
    Decal,
}

/// A camera that gives a grid, and lights and decals that the kernels can take.
#[derive(Clone, Debug, PartialEq)]
pub struct Scene {
    camera: Camera,
    /// The points by id and then the spots by id. A light's place here is its *slot*.
    lights: Vec<Light>,
    point_count: usize,
    /// By id. Their slots follow the lights'.
    decals: Vec<Decal>,
}

/// What a scene file gave.
#[derive(Clone, Debug)]
pub struct SceneFile {
    pub scene: Scene,
    pub resolution: Option<Resolution>,
    pub tile: Option<u32>,
    pub slices: Option<u32>,
    /// What the user should know about how the file was read.
    pub notices: Vec<String>,
}

/// Reads a glTF file, or else a JSON scene file.
pub fn load(path: &Path) -> Result<SceneFile> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("gltf" | "glb") => gltf::load(path).map(|(scene, notices)| SceneFile {
            scene,
            resolution: None,
            tile: None,
            slices: None,
            notices,
        }),
        _ => file::load(path),
    }
}

pub fn check_count(lights: usize, decals: usize) -> Result<(), String> {
    require(lights + decals <= MAX_LIGHTS as usize, || {
        let decals = if decals > 0 { format!(" and {decals} decals") } else { String::new() };
        format!("{lights} lights{decals} are more than the limit of {MAX_LIGHTS}; use fewer")
    })
}

impl Scene {
    /// Each light and decal must have passed its own check, where the caller could still name it.
    pub fn new(camera: Camera, mut lights: Vec<Light>, decals: Vec<Decal>) -> Result<Self, String> {
        camera.check().map_err(|problem| format!("camera: {problem}"))?;
        check_count(lights.len(), decals.len())?;
        lights.sort_by_key(|light| light.cone.is_some());
        let point_count = lights.partition_point(|light| light.cone.is_none());
        Ok(Self { camera, lights, point_count, decals })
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

    pub fn decals(&self) -> &[Decal] {
        &self.decals
    }

    /// The visible decals with their slots, in order.
    pub fn visible_decals(&self) -> impl Iterator<Item = (usize, &Decal)> {
        self.slots(LightKind::Decal)
            .zip(&self.decals)
            .filter(|(_, decal)| decal.visible)
    }

    /// Those of the visible lights, and then of the visible decals.
    pub fn visible_slots(&self) -> impl Iterator<Item = usize> {
        self.visible()
            .map(|(slot, _)| slot)
            .chain(self.visible_decals().map(|(slot, _)| slot))
    }

    pub fn slots(&self, kind: LightKind) -> Range<usize> {
        let starts = [0, self.point_count, self.lights.len(), self.lights.len() + self.decals.len()];
        starts[kind as usize]..starts[kind as usize + 1]
    }

    /// The kind and the id of what is in a slot.
    pub fn identify(&self, slot: usize) -> (LightKind, usize) {
        let kind = LightKind::ALL
            .into_iter()
            .find(|&kind| slot < self.slots(kind).end)
            .unwrap_or(LightKind::Decal);
        (kind, slot - self.slots(kind).start)
    }

    /// Names a light or a decal in a message.
    pub fn describe(&self, slot: usize) -> String {
        let (kind, id) = self.identify(slot);
        format!("{kind} {id}")
    }
}

/// The proposal's: at the origin, looking level along −z.
impl Default for Camera {
    fn default() -> Self {
        Self {
            position: Vec3::ZERO,
            forward: Vec3::NEG_Z,
            up: Vec3::Y,
            projection: Projection::Perspective { fov_y_degrees: DEFAULT_FOV_DEGREES },
            near: 0.1,
            far: 2000.0,
        }
    }
}

impl Camera {
    fn check(&self) -> Result<(), String> {
        let Self { projection, near, far, .. } = *self;
        check_position(self.position)?;
        check_direction("forward", self.forward)?;
        check_direction("up", self.up)?;
        let sine = self
            .forward
            .as_dvec3()
            .normalize()
            .cross(self.up.as_dvec3().normalize())
            .length();
        require(sine > 1e-6, || {
            "`up` is parallel to `forward`; give an `up` that points another way".into()
        })?;
        match projection {
            Projection::Perspective { fov_y_degrees } => {
                require(fov_y_degrees > 0.0 && fov_y_degrees < 180.0, || {
                    format!("`fov_y_degrees` is {fov_y_degrees}; it must be above 0 and below 180")
                })?;
            }
            Projection::Orthographic { height } => {
                require((LEAST_HEIGHT..=MAX_METRES).contains(&height), || {
                    format!(
                        "`orthographic_height` is {height}; it must be {LEAST_HEIGHT:e} to {MAX_METRES:e} metres"
                    )
                })?;
            }
        }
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

impl Decal {
    /// Its columns lead from the centre to three faces, in the world.
    pub fn half_axes(&self) -> DMat3 {
        DMat3::from_quat(self.rotation.as_dquat().normalize())
            * DMat3::from_diagonal(self.half_extents.as_dvec3())
    }

    fn check(&self) -> Result<(), String> {
        check_position(self.position)?;
        self.half_extents
            .to_array()
            .into_iter()
            .try_for_each(|side| check_length("half_extents", side))?;
        require(self.rotation.is_finite() && self.rotation.to_array() != [0.0; 4], || {
            format!(
                "`rotation` is {}; give a quaternion [x, y, z, w], such as [0, 0, 0, 1] for none",
                self.rotation
            )
        })
    }
}

impl LightKind {
    pub const ALL: [Self; 3] = [Self::Point, Self::Spot, Self::Decal];
}

impl std::fmt::Display for LightKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(["point", "spot", "decal"][*self as usize])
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
