//! Where a light really goes, by geometry that shares nothing with the arms' tests: the exact
//! distance from a sphere to a cell, and points of a spot's sector projected onto the grid.

use glam::{DVec2, DVec3, UVec2, Vec3Swizzles};

use super::criteria::{ViewCone, ViewLight};
use crate::suites::lights::grid::{Grid, ViewRay};

/// A sector is sampled at these shares of its reach and of its half-angle, in this many directions.
const SHELLS: [f64; 5] = [0.15, 0.4, 0.6, 0.8, 1.0];
const RINGS: [f64; 3] = [0.3, 0.7, 1.0];
const SPOKES: u32 = 12;

/// The part of space that a cell is.
#[derive(Clone, Copy)]
pub struct Frustum {
    low: ViewRay,
    high: ViewRay,
    near: f64,
    far: f64,
}

impl Frustum {
    pub fn new(grid: &Grid, tile: UVec2, depths: [f64; 2]) -> Self {
        let [low, high] = [tile, tile + 1].map(|corner| grid.ray(grid.edge(corner)));
        Self { low, high, near: depths[0], far: depths[1] }
    }

    /// The exact distance from a point.
    ///
    /// At each depth the cell is a rectangle, and the squared distance to it is convex in that depth,
    /// and quadratic while the same sides are the nearest. So the least is at the least of one of the
    /// nine quadratics, or at an end. In an orthographic grid the nine have the same least.
    pub fn distance(&self, point: DVec3) -> f64 {
        let mut least = f64::INFINITY;
        for x in [0.0, self.low.slopes.x, self.high.slopes.x] {
            for y in [0.0, self.low.slopes.y, self.high.slopes.y] {
                let edge = DVec3::new(x, y, 1.0);
                let depth = (point.dot(edge) / edge.length_squared()).clamp(self.near, self.far);
                let nearest = point.clamp(self.low.at(depth), self.high.at(depth));
                least = least.min(point.distance_squared(nearest));
            }
        }
        least.sqrt()
    }

    /// The point at these shares of its width, height and depth.
    pub fn point(&self, shares: DVec3) -> DVec3 {
        let depth = self.near + (self.far - self.near) * shares.z;
        self.low.at(depth) + (self.high.at(depth) - self.low.at(depth)) * shares
    }
}

/// Whether a point is in the light's sphere, or in its sector or source.
pub fn lights_point(light: &ViewLight, point: DVec3) -> bool {
    let offset = point - light.apex;
    let distance = offset.length();
    let in_cone = light
        .cone
        .is_none_or(|cone| offset.dot(cone.direction) >= distance * cone.cosine);
    distance < light.source_radius || (distance < light.reach && in_cone)
}

/// The tiles of a slice in which the box about a sphere shows.
pub fn tiles_near(grid: &Grid, slice: u32, centre: DVec3, radius: f64) -> impl Iterator<Item = UVec2> {
    let near = grid.depth(slice).max(centre.z - radius).max(f64::MIN_POSITIVE);
    let far = grid.depth(slice + 1).min(centre.z + radius);
    let low = centre.xy() - radius;
    let high = centre.xy() + radius;
    let tile = |across: DVec2, depth| grid.in_tiles(across.extend(depth));
    let first = tile(low, near).min(tile(low, far)).as_uvec2();
    let end = (tile(high, near).max(tile(high, far)) + 1.0).as_uvec2().min(grid.size.xy());
    let rows = if near <= far { first.y..end.y } else { 0..0 };
    rows.flat_map(move |y| (first.x..end.x).map(move |x| UVec2::new(x, y)))
}

/// Adds to `found` the tiles of a slice that the light reaches by more than rounding could hide, some
/// more than once: all of them for a point, and those that sampling finds for a spot. Tiles for
/// which `wanted` is false are left out.
pub fn find(
    grid: &Grid,
    slice: u32,
    light: &ViewLight,
    wanted: impl Fn(UVec2) -> bool,
    found: &mut Vec<UVec2>,
) {
    let depths = [grid.depth(slice), grid.depth(slice + 1)];
    if light.apex.z + light.reach < depths[0] || light.apex.z - light.reach > depths[1] {
        return;
    }
    let inset = 2.0 * light.margin;
    let radius = if light.cone.is_some() { light.source_radius } else { light.reach } - inset;
    if radius > 0.0 {
        let reached =
            |&tile: &UVec2| wanted(tile) && Frustum::new(grid, tile, depths).distance(light.apex) < radius;
        found.extend(tiles_near(grid, slice, light.apex, radius).filter(reached));
    }
    let Some(cone) = light.cone else { return };
    let in_slice =
        sector_points(light, cone, inset).filter(|point| point.z > depths[0] && point.z < depths[1]);
    found.extend(in_slice.filter_map(|point| grid.tile_of(point)).filter(|&tile| wanted(tile)));
}

/// Points of a sector, each at least `inset` from its surface.
fn sector_points(light: &ViewLight, cone: ViewCone, inset: f64) -> impl Iterator<Item = DVec3> {
    let (u, v) = cone.direction.any_orthonormal_pair();
    let spokes: [DVec3; SPOKES as usize] = std::array::from_fn(|spoke| {
        let (sine, cosine) = (spoke as f64 / f64::from(SPOKES) * std::f64::consts::TAU).sin_cos();
        u * cosine + v * sine
    });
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
