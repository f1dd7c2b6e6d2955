//! A scene: a camera, its lights and its decals, in right-handed world space and metres. A scene is generated
//! from a seed, or read from a JSON or glTF file.
//!
//! A light or a decal has two numbers. Its *id* is its position among those of its kind, which is what an arm's
//! output lists. Its *slot* is its position among all of them: the points, then the spots, then the decals.

mod file;
mod generated;
mod gltf;
mod validation;
mod varied;

use std::ops::Range;
use std::path::Path;

use glam::{DMat3, Quat, Vec3};

pub use generated::{SceneKind, generate};
pub use validation::{SceneError, check_count};

use super::resolution::Resolution;
use crate::Result;

/// The most lights and decals that a scene can have together. The prepass sorts this many in one workgroup.
pub const MAX_LIGHTS: u32 = 16_384;
/// How far beyond the near plane the slices' curve starts, in metres.
pub const SLICE_OFFSET: f64 = 0.2;
/// The vertical field of view of the default camera.
const DEFAULT_FOV_DEGREES: f32 = 45.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    pub position: Vec3,
    /// The direction of view. Neither it nor `up` need be of unit length, and they need not be at a right
    /// angle.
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

/// A point light, or a spot light if it has a cone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Light {
    pub position: Vec3,
    /// How far the light shines beyond its source.
    pub range: f32,
    /// The radius of the sphere that emits the light. Even a spot lights all of that sphere.
    pub source_radius: f32,
    /// A spot's cone. A point has none.
    pub cone: Option<Cone>,
    /// Whether the engine's cull pass kept the light. A hidden light keeps its id and its row in the table.
    pub visible: bool,
}

/// The cone within which a spot light shines.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cone {
    /// The cone's axis, which may have any length but 0.
    pub direction: Vec3,
    pub half_angle_degrees: f32,
}

/// An oriented box, which stands for a decal or a reflection probe.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Decal {
    pub position: Vec3,
    pub half_extents: Vec3,
    /// The rotation from the box's axes to the world's. It may have any length but 0.
    pub rotation: Quat,
    /// Whether the engine's cull pass kept the decal, as for [`Light::visible`].
    pub visible: bool,
}

/// The kinds of thing that a cell lists, in the order in which it lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LightKind {
    Point,
    Spot,
    Decal,
}

/// Names a light or a decal as an arm's output does. It prints as `spot 3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LightId {
    pub kind: LightKind,
    /// The position among the scene's lights or decals of that kind.
    pub id: usize,
}

/// A camera, lights and decals, all within the limits that the kernels can take.
#[derive(Clone, Debug, PartialEq)]
pub struct Scene {
    camera: Camera,
    /// The lights by slot: the points by id, and then the spots by id.
    lights: Vec<Light>,
    point_count: usize,
    /// The decals by id. Their slots follow those of the lights.
    decals: Vec<Decal>,
}

/// The contents of a scene file: the scene, and any defaults that the file gives for its tiling.
#[derive(Clone, Debug)]
pub struct SceneFile {
    pub scene: Scene,
    pub resolution: Option<Resolution>,
    pub tile: Option<u32>,
    pub slices: Option<u32>,
    /// What the user should know about how the file was read.
    pub notices: Vec<String>,
}

/// Reads a glTF file if the name ends in `.gltf` or `.glb`, and otherwise a JSON scene file.
pub fn load(path: &Path) -> Result<SceneFile> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("gltf" | "glb") => gltf::load(path),
        _ => file::load(path),
    }
}

impl Scene {
    /// Checks the camera and the counts, and puts the lights in order of slot. The caller must have checked each
    /// light and decal, since only the caller can say where in a file a bad one stands.
    pub fn new(camera: Camera, mut lights: Vec<Light>, decals: Vec<Decal>) -> Result<Self, SceneError> {
        camera.check().map_err(SceneError::Camera)?;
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
    pub fn visible_lights(&self) -> impl Iterator<Item = (usize, &Light)> {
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

    /// The slots of the visible lights and decals, in ascending order.
    pub fn visible_slots(&self) -> impl Iterator<Item = usize> {
        let lights = self.visible_lights().map(|(slot, _)| slot);
        let decals = self.visible_decals().map(|(slot, _)| slot);
        lights.chain(decals)
    }

    /// The slots of everything of one kind, visible or not.
    pub fn slots(&self, kind: LightKind) -> Range<usize> {
        let light_count = self.lights.len();
        match kind {
            LightKind::Point => 0..self.point_count,
            LightKind::Spot => self.point_count..light_count,
            LightKind::Decal => light_count..light_count + self.decals.len(),
        }
    }

    /// The kind and the id of the light or decal in a slot.
    pub fn identify(&self, slot: usize) -> LightId {
        let kind = if slot < self.point_count {
            LightKind::Point
        } else if slot < self.lights.len() {
            LightKind::Spot
        } else {
            LightKind::Decal
        };
        LightId { kind, id: slot - self.slots(kind).start }
    }
}

/// The proposal's camera: at the origin, looking level along −z.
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

impl Light {
    pub fn point(position: Vec3, range: f32) -> Self {
        Self { position, range, source_radius: 0.0, cone: None, visible: true }
    }

    pub fn spot(position: Vec3, range: f32, direction: Vec3, half_angle_degrees: f32) -> Self {
        Self { cone: Some(Cone { direction, half_angle_degrees }), ..Self::point(position, range) }
    }

    /// How far from its position the light shines.
    pub fn reach(&self) -> f64 {
        f64::from(self.range) + f64::from(self.source_radius)
    }
}

impl Decal {
    /// The vectors from the box's centre to three of its faces, in the world, as columns.
    pub fn half_axes(&self) -> DMat3 {
        DMat3::from_quat(self.rotation.as_dquat().normalize())
            * DMat3::from_diagonal(self.half_extents.as_dvec3())
    }
}

impl LightKind {
    pub const ALL: [Self; 3] = [Self::Point, Self::Spot, Self::Decal];
}

impl std::fmt::Display for LightKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Point => "point",
            Self::Spot => "spot",
            Self::Decal => "decal",
        })
    }
}

impl std::fmt::Display for LightId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind, self.id)
    }
}

impl Cone {
    /// The cosine of the half-angle, rounded as the light table holds it. This rounded value defines the cone.
    pub fn cosine(&self) -> f32 {
        f64::from(self.half_angle_degrees).to_radians().cos() as f32
    }
}
