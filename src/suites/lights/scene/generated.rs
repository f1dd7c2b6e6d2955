//! Generates scenes from a seed. All but [`SceneKind::Varied`] are seen by the default camera: at the origin,
//! looking level along −z.
//!
//! Saved results name a scene by its kind, counts and seed, so the order of the random draws must not change.

use glam::{Quat, Vec2, Vec3};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Camera, DEFAULT_FOV_DEGREES, Decal, Light, Scene, varied};
use crate::suites::lights::Resolution;

/// The centre of the cube that holds the lights of [`SceneKind::Clump`].
const CLUMP_CENTRE: Vec3 = Vec3::new(2.0, 0.0, -30.0);
const CLUMP_HALF_SIDE: f32 = 4.0;
/// How many of the lights of [`SceneKind::Huge`] are huge, whatever their total.
const HUGE_LIGHTS: u32 = 8;
const STREET_LENGTH: f32 = 400.0;
/// The distance from the middle of the street to its walls.
const STREET_HALF_WIDTH: f32 = 8.0;
/// The height of the street's surface, relative to the eye.
const STREET_LEVEL: f32 = -1.7;

/// A kind of generated scene.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum SceneKind {
    /// Small lights spread evenly over the screen and over depths of 2 to 120 m.
    #[default]
    Proposal,
    /// The same lights in one 8 m cube, 30 m away, so that a few cells are far over the cap.
    Clump,
    /// Eight lights of 50 to 200 m among lights of 0.5 to 2 m.
    Huge,
    /// Lamps and lit windows along both sides of a 400 m street, which crowd at the vanishing point.
    Street,
    /// For checking: a moved and turned camera, hidden lights, source radii, wide spots and full cells.
    Varied,
}

/// Generates a scene in which about half the lights are points, and the rest are spots. The counts must have passed
/// [`check_count`](super::check_count).
pub fn generate(
    kind: SceneKind,
    light_count: u32,
    decal_count: u32,
    resolution: Resolution,
    seed: u64,
) -> Scene {
    let pixels = resolution.pixels().as_vec2();
    let half_extent = pixels / pixels.y * (DEFAULT_FOV_DEGREES.to_radians() / 2.0).tan();

    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut lights = Vec::new();
    for index in 0..light_count {
        lights.push(random_light(&mut random, kind, half_extent, index));
    }

    // With a random stream of their own, the decals do not depend on the number of lights.
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(1);
    let mut decals = Vec::new();
    for index in 0..decal_count {
        let light = random_light(&mut random, kind, half_extent, index);
        decals.push(decal_in_place_of(light, &mut random));
    }

    let camera = if kind == SceneKind::Varied { varied::CAMERA } else { Camera::default() };
    Scene::new(camera, lights, decals).expect("generated scenes are within every limit")
}

/// Draws the light at `index` of a scene. Most scenes move or resize one of the proposal's lights, and keep its cone.
/// `half_extent` is the screen's upper right corner at a depth of 1 m.
fn random_light(random: &mut ChaCha8Rng, kind: SceneKind, half_extent: Vec2, index: u32) -> Light {
    let is_spot = index % 2 == 1;
    let light = proposal_light(random, half_extent, is_spot);
    match kind {
        SceneKind::Proposal => light,
        SceneKind::Clump => {
            Light { position: CLUMP_CENTRE + varied::point_in_cube(random, CLUMP_HALF_SIDE), ..light }
        }
        SceneKind::Huge if index < HUGE_LIGHTS => Light { range: random.random_range(50.0..200.0), ..light },
        SceneKind::Huge => Light { range: random.random_range(0.5..2.0), ..light },
        SceneKind::Street => street_light(random, light),
        SceneKind::Varied => varied::random_light(random, half_extent.x / half_extent.y),
    }
}

/// Draws a slab that stands where a light does. It is sized by the light's range, and turned any way.
fn decal_in_place_of(light: Light, random: &mut ChaCha8Rng) -> Decal {
    let shares_of_range = Vec3::new(
        random.random_range(0.3..0.7),
        random.random_range(0.3..0.7),
        random.random_range(0.05..0.2),
    );
    let rotation = Quat::from_array(std::array::from_fn(|_| random.random_range(-1.0..1.0)));
    Decal {
        position: light.position,
        half_extents: shares_of_range * light.range,
        rotation,
        visible: light.visible,
    }
}

/// Moves a light into the street. A spot becomes a lamp above the kerb, and a point becomes a window in a wall.
/// A few lie behind the eye.
fn street_light(random: &mut ChaCha8Rng, light: Light) -> Light {
    let side = if random.random() { 1.0 } else { -1.0 };
    let z = -random.random_range(-10.0..STREET_LENGTH);
    if light.cone.is_some() {
        let position = Vec3::new(side * (STREET_HALF_WIDTH - 2.0), STREET_LEVEL + 6.0, z);
        return Light { position, range: random.random_range(7.0..9.0), ..light };
    }
    let height = STREET_LEVEL + random.random_range(1.0..20.0);
    Light { position: Vec3::new(side * STREET_HALF_WIDTH, height, z), ..light }
}

/// Draws a light of the proposal's scene, somewhere on the screen or just beyond its edge. A spot points within 60°
/// of straight down.
fn proposal_light(random: &mut ChaCha8Rng, half_extent: Vec2, is_spot: bool) -> Light {
    let depth: f32 = random.random_range(2.0..120.0);
    let on_screen = Vec2::new(random.random_range(-1.1..1.1), random.random_range(-1.1..1.1));
    let position = (on_screen * half_extent * depth).extend(-depth);
    let range = random.random_range(1.5..6.0);
    if !is_spot {
        return Light::point(position, range);
    }

    let tilt = random.random_range(0.0..60f32).to_radians();
    let heading = random.random_range(0.0..std::f32::consts::TAU);
    let sideways = Vec2::from_angle(heading) * tilt.sin();
    let direction = Vec3::new(sideways.x, -tilt.cos(), sideways.y);
    let half_angle_degrees = random.random_range(15.0..45.0);
    Light::spot(position, range, direction, half_angle_degrees)
}
