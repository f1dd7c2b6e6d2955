//! The arms' tests of a light against a cell, in f64.
//!
//! Each gives a *clearance*: how far the pair is on the passing side of the test's boundary, in
//! margins. Above 1 an arm must list the pair, below −1 it must not, and between them rounding decides.

use glam::{DVec2, DVec3, UVec2, Vec3Swizzles};

use crate::suites::lights::constants::NARROW_COSINE;
use crate::suites::lights::grid::{Grid, ViewRay};
use crate::suites::lights::scene::Light;

/// The margin, as a share of the distance from the eye to the far side of the shapes involved:
/// about 80 of f32's steps, or 1 mm at 100 m.
pub const MARGIN: f64 = 1e-5;
/// Beyond this slope of the grid's edge (152°), the rounding of tile edges widens the margin.
const WIDE_SLOPE: f64 = 4.0;

/// Which pairs an arm admits. In the last slice, which has no sphere or box, all but `Shipped` use the planes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CullingTest {
    /// As `Cone`, but the last slice takes every spot.
    Shipped,
    /// Points by the cell's planes; spots by the cone against the cell's sphere.
    Cone,
    /// Every bound by the planes, and spots by the cone too.
    PlanesAndCone,
    /// The same, and spots by the cone's plane too.
    ConePlane,
    /// The range sphere against the cell's box, and spots by the cone's plane on that box.
    Boxes,
}

/// A light in view space.
#[derive(Clone, Copy, Debug)]
pub struct ViewLight {
    pub slot: usize,
    pub apex: DVec3,
    pub reach: f64,
    pub source_radius: f64,
    pub cone: Option<ViewCone>,
    /// Its bounding sphere.
    pub centre: DVec3,
    pub radius: f64,
    /// Its margin in metres.
    pub margin: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct ViewCone {
    pub direction: DVec3,
    pub cosine: f64,
    pub sine: f64,
}

/// A cell, or a block of cells in one slice.
#[derive(Clone, Copy, Debug)]
pub struct CellBounds {
    /// Its lower left and upper right edges, and the lengths of their side planes' normals (1, −slope).
    low: ViewRay,
    high: ViewRay,
    low_length: DVec2,
    high_length: DVec2,
    near: f64,
    far: f64,
    /// Its sphere, its box, and its own share of the margin. None is finite in the last slice.
    centre: DVec3,
    radius: f64,
    least: DVec3,
    greatest: DVec3,
    margin: f64,
}

/// How much coarser than usual f32 is in the edges of columns, and in those of rows.
fn widening(grid: &Grid) -> DVec2 {
    (grid.ray(grid.edge(grid.size.xy())).slopes / WIDE_SLOPE).max(DVec2::ONE)
}

/// The margin of a sphere, before widening. An orthographic grid's edges are counted from the view's corner, so
/// they round as coarsely as its distance does, even beside the eye.
fn margin(grid: &Grid, centre: DVec3, radius: f64) -> f64 {
    MARGIN * (centre.length() + radius + grid.ray(grid.half_extent).start.length())
}

impl ViewLight {
    pub fn new(grid: &Grid, slot: usize, light: &Light) -> Self {
        let apex = grid.view_position(light.position);
        let reach = light.reach();
        let source_radius = light.source_radius.into();
        let cone = light.cone.map(|cone| {
            let cosine = f64::from(cone.cosine());
            let direction = grid.view_direction(cone.direction.as_dvec3().normalize());
            ViewCone { direction, cosine, sine: (1.0 - cosine * cosine).sqrt() }
        });
        let (centre, radius) = match cone {
            Some(cone) if cone.cosine >= NARROW_COSINE.into() => {
                let offset = reach / (2.0 * cone.cosine * cone.cosine);
                (apex + offset * cone.direction, offset + source_radius)
            }
            _ => (apex, reach),
        };
        let margin =
            (widening(grid).max_element() * margin(grid, centre, radius)).max(f32::MIN_POSITIVE.into());
        Self { slot, apex, reach, source_radius, cone, centre, radius, margin }
    }
}

impl CellBounds {
    pub fn at(grid: &Grid, index: usize) -> Self {
        let at = grid.position(index);
        Self::spanning(grid, at.xy(), at.xy() + 1, at.z)
    }

    /// The tiles from `first` up to `end`.
    pub fn spanning(grid: &Grid, first: UVec2, end: UVec2, slice: u32) -> Self {
        let low = grid.ray(grid.edge(first));
        let high = grid.ray(grid.edge(end));
        let near = grid.depth(slice);
        let far = grid.depth(slice + 1);
        let corners = frustum_corners(low, high, near, far);
        let centre = corners.iter().sum::<DVec3>() / 8.0;
        let radius = corners.iter().map(|corner| corner.distance(centre)).fold(0.0, f64::max);
        Self {
            low,
            high,
            low_length: low.slopes.map(|slope| slope.hypot(1.0)),
            high_length: high.slopes.map(|slope| slope.hypot(1.0)),
            near,
            far,
            centre,
            radius,
            least: corners.into_iter().fold(DVec3::INFINITY, DVec3::min),
            greatest: corners.into_iter().fold(DVec3::NEG_INFINITY, DVec3::max),
            // A0 finds a corner from a plane of each axis, so their errors multiply.
            margin: widening(grid).element_product() * margin(grid, centre, radius),
        }
    }

    /// Widens a block's sphere to hold a cell's, as [`CullingTest::may_admit`] needs.
    pub fn enclose(&mut self, cell: &Self) {
        self.radius = self.radius.max(self.centre.distance(cell.centre) + cell.radius + cell.margin);
    }

    /// The bound's clearance of the column's two side planes, and of the row's.
    pub fn sides(&self, light: &ViewLight) -> DVec2 {
        let across = light.centre.xy();
        let depth = light.centre.z;
        let inside = ((across - self.low.at(depth).xy()) / self.low_length)
            .min((self.high.at(depth).xy() - across) / self.high_length);
        (inside + light.radius) / light.margin
    }

    /// Each plane's unit normal, and what that gives when dotted with a point of the plane.
    pub fn inward_planes(&self) -> [(DVec3, f64); 6] {
        let side = |edge: ViewRay, length: DVec2, axis: usize, sign: f64| {
            let normal = DVec3::AXES[axis].with_z(-edge.slopes[axis]);
            (normal * sign / length[axis], edge.start[axis] * sign / length[axis])
        };
        let [left, bottom] = [0, 1].map(|axis| side(self.low, self.low_length, axis, 1.0));
        let [right, top] = [0, 1].map(|axis| side(self.high, self.high_length, axis, -1.0));
        [left, right, bottom, top, (DVec3::Z, self.near), (DVec3::NEG_Z, -self.far)]
    }

    fn depths(&self, light: &ViewLight) -> f64 {
        ((light.centre.z - self.near).min(self.far - light.centre.z) + light.radius) / light.margin
    }

    fn planes(&self, light: &ViewLight) -> f64 {
        both(self.depths(light), || self.sides(light).min_element())
    }

    fn cone(&self, light: &ViewLight, cone: ViewCone) -> f64 {
        let offset = self.centre - light.apex;
        let along = offset.dot(cone.direction);
        let across = (offset - along * cone.direction).length();
        let outside = (across * cone.cosine - along * cone.sine).max(along - light.reach).max(-along);
        (self.radius - outside.min(offset.length() - light.source_radius)) / (light.margin + self.margin)
    }

    fn cone_plane(&self, light: &ViewLight, cone: ViewCone, centre: DVec3, corners: [DVec3; 8]) -> f64 {
        let across = (centre - light.apex).reject_from_normalized(cone.direction);
        let Some(side) = across.try_normalize() else { return 0.0 };
        let normal = side * cone.cosine - cone.direction * cone.sine;
        let nearest = corners
            .iter()
            .map(|&corner| (corner - light.apex).dot(normal))
            .fold(f64::INFINITY, f64::min);
        // Near the axis a small error in the centre turns the plane a long way, and on it the test is skipped.
        let margin = light.margin + self.margin;
        let clearance = (light.source_radius - nearest) / (margin * (1.0 + self.radius / across.length()));
        if across.length() < margin { clearance.max(0.0) } else { clearance }
    }

    fn box_sphere(&self, light: &ViewLight) -> f64 {
        (light.reach - light.apex.distance(light.apex.clamp(self.least, self.greatest))) / light.margin
    }

    fn box_corners(&self) -> [DVec3; 8] {
        std::array::from_fn(|i| {
            DVec3::select([i & 1 > 0, i & 2 > 0, i & 4 > 0].into(), self.greatest, self.least)
        })
    }
}

fn frustum_corners(low: ViewRay, high: ViewRay, near: f64, far: f64) -> [DVec3; 8] {
    std::array::from_fn(|i| {
        let depth = if i & 4 > 0 { far } else { near };
        DVec3::select([i & 1 > 0, i & 2 > 0, false].into(), high.at(depth), low.at(depth))
    })
}

/// The clearance of two tests that must both pass.
fn both(first: f64, second: impl FnOnce() -> f64) -> f64 {
    if first < -1.0 { first } else { first.min(second()) }
}

impl CullingTest {
    pub const ALL: [Self; 5] = [Self::Shipped, Self::Cone, Self::Boxes, Self::PlanesAndCone, Self::ConePlane];

    pub fn clearance(self, cell: &CellBounds, light: &ViewLight) -> f64 {
        match (self, light.cone) {
            (Self::Shipped, Some(_)) if cell.far.is_infinite() => f64::INFINITY,
            _ if cell.far.is_infinite() => cell.planes(light),
            (Self::Boxes, None) => cell.box_sphere(light),
            (_, None) => cell.planes(light),
            (Self::Shipped | Self::Cone, Some(cone)) => cell.cone(light, cone),
            (Self::PlanesAndCone, Some(cone)) => both(cell.planes(light), || cell.cone(light, cone)),
            (Self::ConePlane, Some(cone)) => both(Self::PlanesAndCone.clearance(cell, light), || {
                cell.cone_plane(
                    light,
                    cone,
                    cell.centre,
                    frustum_corners(cell.low, cell.high, cell.near, cell.far),
                )
            }),
            (Self::Boxes, Some(cone)) => both(cell.box_sphere(light), || {
                cell.cone_plane(light, cone, cell.least.midpoint(cell.greatest), cell.box_corners())
            }),
        }
    }

    /// False only if no cell of the block can admit the light, even by rounding. It only saves work.
    pub fn may_admit(self, block: &CellBounds, light: &ViewLight) -> bool {
        let clearance = match (self, light.cone, block.far.is_infinite()) {
            (Self::Shipped, Some(_), true) => f64::INFINITY,
            // The cone test changes no faster than the sphere's centre moves.
            (Self::Shipped | Self::Cone, Some(cone), false) => block.cone(light, cone),
            (Self::Boxes, _, false) => block.box_sphere(light),
            // Behind the eye the side planes cross, so a cell's can pass a bound that its block's do not.
            _ if light.centre.z < light.radius + 4.0 * light.margin => block.depths(light),
            _ => block.planes(light),
        };
        clearance >= -1.0
    }
}
