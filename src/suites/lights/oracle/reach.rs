//! Finds the cells that a light really reaches, for the oracle's rule that nothing is lost. Its geometry shares
//! nothing with the arms' tests: it takes the exact distance from a sphere to a cell, and projects sample
//! points of a spot's sector onto the grid.

use glam::{DVec2, DVec3, UVec2, Vec3Swizzles};

use super::criteria::{ViewCone, ViewLight};
use crate::suites::lights::grid::{Grid, ViewRay};

/// A spot's sector is sampled at these shares of its reach.
const SHELLS: [f64; 5] = [0.15, 0.4, 0.6, 0.8, 1.0];
/// At each distance, it is sampled at these shares of its half-angle.
const RINGS: [f64; 3] = [0.3, 0.7, 1.0];
/// At each angle, it is sampled in this many directions around its axis.
const SPOKES: u32 = 12;

/// The part of view space that one tile covers between two depths.
#[derive(Clone, Copy)]
pub struct Frustum {
    /// The lines of sight along the lower left and the upper right edge.
    low: ViewRay,
    high: ViewRay,
    near: f64,
    far: f64,
}

impl Frustum {
    pub fn new(grid: &Grid, tile: UVec2, near: f64, far: f64) -> Self {
        let low = grid.ray(grid.tile_corner(tile));
        let high = grid.ray(grid.tile_corner(tile + 1));
        Self { low, high, near, far }
    }

    /// The exact distance from a point to the frustum.
    ///
    /// At each depth the frustum is a rectangle. The squared distance to that rectangle is convex in the depth,
    /// and quadratic as long as the same sides are the nearest, which makes nine quadratics. So the minimum
    /// lies at the minimum of one of those, or at the near or far end. In an orthographic grid, all nine have
    /// their minimum at the same depth.
    pub fn distance(&self, point: DVec3) -> f64 {
        let mut least_squared = f64::INFINITY;
        for x in [0.0, self.low.slopes.x, self.high.slopes.x] {
            for y in [0.0, self.low.slopes.y, self.high.slopes.y] {
                let edge = DVec3::new(x, y, 1.0);
                let depth = (point.dot(edge) / edge.length_squared()).clamp(self.near, self.far);
                let nearest = point.clamp(self.low.at(depth), self.high.at(depth));
                least_squared = least_squared.min(point.distance_squared(nearest));
            }
        }
        least_squared.sqrt()
    }

    /// The point at these shares of the frustum's width, height and depth.
    pub fn point(&self, shares: DVec3) -> DVec3 {
        let depth = self.near + (self.far - self.near) * shares.z;
        self.low.at(depth) + (self.high.at(depth) - self.low.at(depth)) * shares
    }
}

/// Whether a point is lit: it is in a point light's sphere, or in a spot's sector or source.
pub fn illuminates_point(light: &ViewLight, point: DVec3) -> bool {
    let offset = point - light.apex;
    let distance = offset.length();
    let in_cone = light
        .cone
        .is_none_or(|cone| offset.dot(cone.direction) >= distance * cone.cosine);
    distance < light.source_radius || (distance < light.reach && in_cone)
}

/// The tiles of a slice that the axis-aligned box around a sphere covers. They include every tile that the
/// sphere reaches.
pub fn tiles_near(grid: &Grid, slice: u32, centre: DVec3, radius: f64) -> impl Iterator<Item = UVec2> {
    let near = grid.slice_depth(slice).max(centre.z - radius).max(f64::MIN_POSITIVE);
    let far = grid.slice_depth(slice + 1).min(centre.z + radius);
    let low = centre.xy() - radius;
    let high = centre.xy() + radius;

    let project = |across: DVec2, depth| grid.project_to_tiles(across.extend(depth));
    let first = project(low, near).min(project(low, far)).as_uvec2();
    let end = (project(high, near).max(project(high, far)) + 1.0)
        .as_uvec2()
        .min(grid.size.xy());
    let rows = if near <= far { first.y..end.y } else { 0..0 };
    rows.flat_map(move |y| (first.x..end.x).map(move |x| UVec2::new(x, y)))
}

/// Adds to `found` the tiles of a slice that the light reaches by more than rounding could hide. For a point it
/// finds them all, and for a spot those that sampling hits, some more than once. It leaves out the tiles for
/// which `is_wanted` is false.
pub fn find_reached_tiles(
    grid: &Grid,
    slice: u32,
    light: &ViewLight,
    is_wanted: impl Fn(UVec2) -> bool,
    found: &mut Vec<UVec2>,
) {
    let near = grid.slice_depth(slice);
    let far = grid.slice_depth(slice + 1);
    if light.apex.z + light.reach < near || light.apex.z - light.reach > far {
        return;
    }
    let inset = 2.0 * light.margin;

    // A point lights the whole sphere of its reach, and a spot the sphere of its source.
    let lit_radius = if light.cone.is_some() { light.source_radius } else { light.reach };
    let radius = lit_radius - inset;
    if radius > 0.0 {
        for tile in tiles_near(grid, slice, light.apex, radius) {
            if is_wanted(tile) && Frustum::new(grid, tile, near, far).distance(light.apex) < radius {
                found.push(tile);
            }
        }
    }

    if let Some(cone) = light.cone {
        let in_slice = sector_points(light, cone, inset).filter(|point| point.z > near && point.z < far);
        let tiles = in_slice.filter_map(|point| grid.tile_of(point));
        found.extend(tiles.filter(|&tile| is_wanted(tile)));
    }
}

/// Sample points of a spot's sector, each at least `inset` inside its surface.
fn sector_points(light: &ViewLight, cone: ViewCone, inset: f64) -> impl Iterator<Item = DVec3> {
    let (tangent, bitangent) = cone.direction.any_orthonormal_pair();
    let spokes: [DVec3; SPOKES as usize] = std::array::from_fn(|spoke| {
        let (sine, cosine) = (spoke as f64 / f64::from(SPOKES) * std::f64::consts::TAU).sin_cos();
        tangent * cosine + bitangent * sine
    });

    // Each shell is a distance from the apex, with the widest angle that stays `inset` inside the cone there.
    let apex = light.apex;
    let reach = light.reach - inset;
    let shells = SHELLS.into_iter().filter_map(move |shell| {
        let distance = shell * reach;
        let widest = cone.cosine.acos() - (inset / distance).asin();
        (distance > 0.0 && widest >= 0.0).then_some((distance, widest))
    });
    shells.flat_map(move |(distance, widest)| {
        RINGS.into_iter().flat_map(move |ring| {
            let (sine, cosine) = (ring * widest).sin_cos();
            spokes.map(|spoke| apex + distance * (cone.direction * cosine + spoke * sine))
        })
    })
}
