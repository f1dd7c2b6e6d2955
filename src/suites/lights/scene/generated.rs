//! Seeded scenes. All but [`SceneKind::Varied`] are seen by the default camera: at the origin, looking level along −z.

use glam::{Quat, Vec2, Vec3};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Camera, DEFAULT_FOV_DEGREES, Decal, Light, Scene, varied};
use crate::suites::lights::Resolution;

/// The clump is a cube of this half-side about this point.
const CLUMP_CENTRE: Vec3 = Vec3::new(2.0, 0.0, -30.0);
const CLUMP_SIZE: f32 = 4.0;
/// The lights, of any number, that are huge in their scene.
const HUGE_LIGHTS: u32 = 8;
/// The street's length, the distance from its middle to its walls, and its level below the eye.
const STREET_LENGTH: f32 = 400.0;
const STREET_SIDE: f32 = 8.0;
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

/// About half the lights are points, and the rest spots. With the decals they are at most the limit.
pub fn generate(kind: SceneKind, lights: u32, decals: u32, resolution: Resolution, seed: u64) -> Scene {
    let pixels = resolution.pixels().as_vec2();
    let half_extent = pixels / pixels.y * (DEFAULT_FOV_DEGREES.to_radians() / 2.0).tan();
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let lights = (0..lights).map(|index| light(&mut random, kind, half_extent, index)).collect();
    // With a stream of their own, the decals do not depend on the number of lights.
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(1);
    let decals = (0..decals).map(|index| decal(light(&mut random, kind, half_extent, index), &mut random));
    let camera = if kind == SceneKind::Varied { varied::CAMERA } else { Camera::default() };
    Scene::new(camera, lights, decals.collect()).expect("generated scenes are within every limit")
}

/// Most scenes move or resize the proposal's lights, and keep their cones.
fn light(random: &mut ChaCha8Rng, kind: SceneKind, half_extent: Vec2, index: u32) -> Light {
    let light = proposal_light(random, half_extent, index % 2 == 1);
    match kind {
        SceneKind::Proposal => light,
        SceneKind::Clump => {
            let offset = Vec3::from([(); 3].map(|()| random.random_range(-CLUMP_SIZE..CLUMP_SIZE)));
            Light { position: CLUMP_CENTRE + offset, ..light }
        }
        SceneKind::Huge if index < HUGE_LIGHTS => Light { range: random.random_range(50.0..200.0), ..light },
        SceneKind::Huge => Light { range: random.random_range(0.5..2.0), ..light },
        SceneKind::Street => street_light(random, light),
        SceneKind::Varied => varied::light(random, half_extent.x / half_extent.y),
    }
}

/// A slab in a light's place, sized by its range and turned any way.
fn decal(Light { position, range, visible, .. }: Light, random: &mut ChaCha8Rng) -> Decal {
    let shares = Vec3::from([0.3..0.7, 0.3..0.7, 0.05..0.2].map(|shares| random.random_range(shares)));
    let rotation = Quat::from_array([(); 4].map(|()| random.random_range(-1.0..1.0)));
    Decal { position, half_extents: shares * range, rotation, visible }
}

/// Spots are lamps above the kerb, and points are windows in the walls. A few lie behind the eye.
fn street_light(random: &mut ChaCha8Rng, light: Light) -> Light {
    let side = if random.random() { 1.0 } else { -1.0 };
    let z = -random.random_range(-10.0..STREET_LENGTH);
    if light.cone.is_some() {
        let position = Vec3::new(side * (STREET_SIDE - 2.0), STREET_LEVEL + 6.0, z);
        return Light { position, range: random.random_range(7.0..9.0), ..light };
    }
    let height = STREET_LEVEL + random.random_range(1.0..20.0);
    Light { position: Vec3::new(side * STREET_SIDE, height, z), ..light }
}

fn proposal_light(random: &mut ChaCha8Rng, half_extent: Vec2, spot: bool) -> Light {
    let depth: f32 = random.random_range(2.0..120.0);
    let on_screen = Vec2::new(random.random_range(-1.1..1.1), random.random_range(-1.1..1.1));
    let position = (on_screen * half_extent * depth).extend(-depth);
    let range = random.random_range(1.5..6.0);
    if !spot {
        return Light::point(position, range);
    }
    let tilt = random.random_range(0.0..60f32).to_radians();
    let sideways = Vec2::from_angle(random.random_range(0.0..std::f32::consts::TAU)) * tilt.sin();
    Light::spot(
        position,
        range,
        Vec3::new(sideways.x, -tilt.cos(), sideways.y),
        random.random_range(15.0..45.0),
    )
}
