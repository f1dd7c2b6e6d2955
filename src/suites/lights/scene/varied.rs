//! The generated scene `varied`. It has everything that the other scenes lack, so that it catches kernels which
//! ignore any part of their input.

use glam::{Mat3, Vec2, Vec3};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::{Camera, Light, Projection};

const FOV_DEGREES: f32 = 62.0;
const FAR: f32 = 150.0;
/// The scene's camera, which is away from the origin and turned about all three axes.
pub const CAMERA: Camera = Camera {
    position: Vec3::new(37.0, 12.5, -81.0),
    forward: Vec3::new(0.55, -0.3, -0.8),
    up: Vec3::new(0.3, 1.0, 0.1),
    projection: Projection::Perspective { fov_y_degrees: FOV_DEGREES },
    near: 0.4,
    far: FAR,
};
/// Where nearly half the lights gather, in the camera's own space. With 1,024 lights, the cells there have more
/// points and more spots than they can list.
const CROWD_CENTRE: Vec3 = Vec3::new(3.0, -1.0, -25.0);

/// Draws one light of the scene. `aspect` is the screen's width over its height.
pub fn random_light(random: &mut ChaCha8Rng, aspect: f32) -> Light {
    let (in_view, range) = match random.random_range(0..20) {
        // In the crowd.
        0..9 => (CROWD_CENTRE + point_in_cube(random, 0.3), random.random_range(1.0..2.0)),
        // Behind the camera, across its near plane and around it.
        9 => (point_in_cube(random, 5.0), random.random_range(0.5..3.0)),
        // On both sides of the far plane.
        10 => (point_on_screen(random, aspect, 0.8 * FAR..1.3 * FAR), random.random_range(5.0..25.0)),
        // Spread over the view.
        _ => (point_on_screen(random, aspect, 2.0..100.0), random.random_range(1.0..6.0)),
    };
    let position = CAMERA.position + camera_axes() * in_view;

    // There are more points than spots, so that a kernel which mixes up the two counts is caught.
    let light = if random.random_ratio(9, 20) {
        let direction = point_in_cube(random, 1.0);
        let half_angle_degrees = random.random_range(5.0..100f32).min(90.0);
        Light::spot(position, range, direction, half_angle_degrees)
    } else {
        Light::point(position, range)
    };
    let source_radius = if random.random_ratio(1, 3) { range * random.random_range(0.1..0.6) } else { 0.0 };
    Light { source_radius, visible: !random.random_ratio(1, 8), ..light }
}

/// The camera's right, up and backward directions.
fn camera_axes() -> Mat3 {
    let forward = CAMERA.forward.normalize();
    let right = forward.cross(CAMERA.up).normalize();
    Mat3::from_cols(right, right.cross(forward), -forward)
}

/// Draws a point of a cube about the origin.
pub fn point_in_cube(random: &mut ChaCha8Rng, half_side: f32) -> Vec3 {
    Vec3::from_array(std::array::from_fn(|_| random.random_range(-half_side..half_side)))
}

/// Draws a point in the camera's own space, at one of these depths, on the screen or just beyond its edge.
fn point_on_screen(random: &mut ChaCha8Rng, aspect: f32, depths: std::ops::Range<f32>) -> Vec3 {
    let depth = random.random_range(depths);
    let half_extent = Vec2::new(aspect, 1.0) * (FOV_DEGREES.to_radians() / 2.0).tan();
    let place = Vec2::new(random.random_range(-1.1..1.1), random.random_range(-1.1..1.1));
    (place * half_extent * depth).extend(-depth)
}
