//! What the screen shows when shading is measured: a level plane below the camera, and sky.

use glam::{DVec3, UVec2};
use rayon::prelude::*;

use super::grid::{Grid, ViewRay};

/// How far the plane lies below the eye, along the world's y, in metres.
pub const EYE_HEIGHT: f64 = 1.7;

/// A depth for each pixel, in rows from the bottom. Sky, and ground past the far plane, is 0.
pub fn depths(grid: &Grid) -> Vec<f32> {
    let UVec2 { x: width, y: height } = grid.resolution.pixels();
    let depth = |index: u32| {
        let ray = ray(grid, UVec2::new(index % width, index / width));
        let up = grid.view_direction(DVec3::Y);
        let depth = -(EYE_HEIGHT + ray.at(0.0).dot(up)) / ray.slopes.extend(1.0).dot(up);
        if depth > 0.0 && depth < grid.far { depth as f32 } else { 0.0 }
    };
    (0..width * height).into_par_iter().map(depth).collect()
}

/// The line of sight through a pixel's centre.
pub fn ray(grid: &Grid, pixel: UVec2) -> ViewRay {
    grid.ray(grid.on_screen(pixel.as_dvec2() + 0.5))
}
