//! The G-buffer that shading is measured on. It shows a level ground plane below the camera, and sky.

use glam::{DVec3, UVec2};
use rayon::prelude::*;

use super::grid::{Grid, ViewRay};

/// How far the plane lies below the eye, along the world's y, in metres.
pub const EYE_HEIGHT: f64 = 1.7;

/// The view depth of each pixel, in rows from the bottom. It is 0 for sky, and for ground past the far plane.
pub fn depths(grid: &Grid) -> Vec<f32> {
    let UVec2 { x: width, y: height } = grid.resolution.pixels();
    let up = grid.view_direction(DVec3::Y);
    let depth_at = |index: u32| {
        let ray = pixel_ray(grid, UVec2::new(index % width, index / width));
        let height_above_ground = EYE_HEIGHT + ray.at(0.0).dot(up);
        let rise_per_metre = ray.slopes.extend(1.0).dot(up);
        let depth = -height_above_ground / rise_per_metre;
        if depth > 0.0 && depth < grid.far { depth as f32 } else { 0.0 }
    };
    (0..width * height).into_par_iter().map(depth_at).collect()
}

/// The line of sight through a pixel's centre.
pub fn pixel_ray(grid: &Grid, pixel: UVec2) -> ViewRay {
    grid.ray(grid.screen_coordinates(pixel.as_dvec2() + 0.5))
}
