//! The arms' culling tests of a light against a cell, in f64. `docs/lights.md` defines each test.
//!
//! A test gives a *clearance*: how far the pair is on the passing side of the test's boundary, measured in
//! rounding margins. Above 1 an arm must list the pair, below −1 it must not, and between the two, rounding
//! decides.

use glam::{DVec2, DVec3, UVec2, Vec3Swizzles};

use crate::suites::lights::constants::NARROW_COSINE;
use crate::suites::lights::grid::{Grid, ViewRay};
use crate::suites::lights::scene::{Light, LightKind};

/// The rounding margin, as a share of the distance from the eye to the far side of the shapes involved. It is
/// about 80 units in the last place of an f32, or 1 mm at 100 m.
pub const RELATIVE_MARGIN: f64 = 1e-5;
/// Beyond this slope of the grid's edge (152°), the rounding of tile edges widens the margin.
const WIDE_SLOPE: f64 = 4.0;

/// The test by which an arm admits a pair of a light and a cell. A cell of the last slice has no sphere or box,
/// so there every test but `Shipped` uses the planes alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CullingTest {
    /// As `Cone`, but the last slice takes every spot.
    Shipped,
    /// Tests a point against the cell's planes, and a spot's cone against the cell's sphere.
    Cone,
    /// Tests every light's bound against the planes, and a spot's cone against the cell's sphere too.
    PlanesAndCone,
    /// As `PlanesAndCone`, and also tests the cell's corners against a plane that touches a spot's cone.
    ConePlane,
    /// Tests the sphere of a light's reach against the cell's box, and that box against a spot's cone plane.
    Boxes,
}

/// A light in view space.
#[derive(Clone, Copy, Debug)]
pub struct ViewLight {
    pub slot: usize,
    /// The light's position.
    pub apex: DVec3,
    /// How far from its position the light shines.
    pub reach: f64,
    pub source_radius: f64,
    pub cone: Option<ViewCone>,
    /// The centre of the light's *bound*, which is a sphere around all that it lights.
    pub centre: DVec3,
    /// The radius of the bound.
    pub radius: f64,
    /// The light's rounding margin, in metres.
    pub margin: f64,
}

/// A spot's cone in view space: its unit axis, and the cosine and sine of its half-angle.
#[derive(Clone, Copy, Debug)]
pub struct ViewCone {
    pub direction: DVec3,
    pub cosine: f64,
    pub sine: f64,
}

/// The planes, sphere and box by which the tests know a cell, or a block of cells in one slice.
#[derive(Clone, Copy, Debug)]
pub struct CellBounds {
    /// The lines of sight along the lower left and the upper right edge.
    low: ViewRay,
    high: ViewRay,
    /// For the two side planes that meet in each of those edges, the length of the normal (1, −slope).
    low_normal_length: DVec2,
    high_normal_length: DVec2,
    near: f64,
    /// This is infinite in the last slice, and then none of the fields below is finite.
    far: f64,
    /// The sphere about the mean of the corners, through the farthest corner.
    centre: DVec3,
    radius: f64,
    /// The axis-aligned box around the corners.
    box_min: DVec3,
    box_max: DVec3,
    /// The cell's own part of the rounding margin, in metres.
    margin: f64,
}

/// The factor by which a very wide view makes f32 coarser than usual: x for the edges of columns, and y for
/// those of rows.
fn margin_widening(grid: &Grid) -> DVec2 {
    let outer_edge = grid.ray(grid.tile_corner(grid.size.xy()));
    (outer_edge.slopes / WIDE_SLOPE).max(DVec2::ONE)
}

/// The rounding margin of a sphere, before widening. An orthographic grid's edges are counted from the view's
/// corner, so they round as coarsely as that corner's distance does, even beside the eye.
fn sphere_margin(grid: &Grid, centre: DVec3, radius: f64) -> f64 {
    RELATIVE_MARGIN * (centre.length() + radius + grid.ray(grid.half_extent).start.length())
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

        // A narrow cone is bounded by a sphere along its axis, and any other light by the sphere of its reach.
        let (centre, radius) = match cone {
            Some(cone) if cone.cosine >= NARROW_COSINE.into() => {
                let offset = reach / (2.0 * cone.cosine * cone.cosine);
                (apex + offset * cone.direction, offset + source_radius)
            }
            _ => (apex, reach),
        };
        let margin = (margin_widening(grid).max_element() * sphere_margin(grid, centre, radius))
            .max(f32::MIN_POSITIVE.into());
        Self { slot, apex, reach, source_radius, cone, centre, radius, margin }
    }

    pub fn kind(&self) -> LightKind {
        if self.cone.is_some() { LightKind::Spot } else { LightKind::Point }
    }
}

impl CellBounds {
    /// The bounds of the cell with this index.
    pub fn of_cell(grid: &Grid, index: usize) -> Self {
        let position = grid.cell_position(index);
        Self::spanning(grid, position.xy(), position.xy() + 1, position.z)
    }

    /// The bounds of the tiles from `first` up to but not including `end`, in one slice.
    pub fn spanning(grid: &Grid, first: UVec2, end: UVec2, slice: u32) -> Self {
        let low = grid.ray(grid.tile_corner(first));
        let high = grid.ray(grid.tile_corner(end));
        let near = grid.slice_depth(slice);
        let far = grid.slice_depth(slice + 1);
        let corners = frustum_corners(low, high, near, far);
        let centre = corners.iter().sum::<DVec3>() / 8.0;
        let radius = corners.iter().map(|corner| corner.distance(centre)).fold(0.0, f64::max);
        Self {
            low,
            high,
            low_normal_length: low.slopes.map(|slope| slope.hypot(1.0)),
            high_normal_length: high.slopes.map(|slope| slope.hypot(1.0)),
            near,
            far,
            centre,
            radius,
            box_min: corners.into_iter().fold(DVec3::INFINITY, DVec3::min),
            box_max: corners.into_iter().fold(DVec3::NEG_INFINITY, DVec3::max),
            // A0 finds a corner from a plane of each axis, so their errors multiply.
            margin: margin_widening(grid).element_product() * sphere_margin(grid, centre, radius),
        }
    }

    fn is_in_last_slice(&self) -> bool {
        self.far.is_infinite()
    }

    /// Widens a block's sphere to hold a cell's, as [`CullingTest::may_admit`] needs.
    pub fn enclose(&mut self, cell: &Self) {
        self.radius = self.radius.max(self.centre.distance(cell.centre) + cell.radius + cell.margin);
    }

    /// The clearance of the light's bound against the side planes: x for the column's two, and y for the row's
    /// two.
    pub fn side_clearances(&self, light: &ViewLight) -> DVec2 {
        let across = light.centre.xy();
        let depth = light.centre.z;
        let inside_low = (across - self.low.at(depth).xy()) / self.low_normal_length;
        let inside_high = (self.high.at(depth).xy() - across) / self.high_normal_length;
        (inside_low.min(inside_high) + light.radius) / light.margin
    }

    /// Each of the six planes as its inward unit normal, and the dot product of that normal with any point of
    /// the plane.
    pub fn inward_planes(&self) -> [(DVec3, f64); 6] {
        let side = |edge: ViewRay, length: DVec2, axis: usize, sign: f64| {
            let normal = DVec3::AXES[axis].with_z(-edge.slopes[axis]);
            (normal * sign / length[axis], edge.start[axis] * sign / length[axis])
        };
        let [left, bottom] = [0, 1].map(|axis| side(self.low, self.low_normal_length, axis, 1.0));
        let [right, top] = [0, 1].map(|axis| side(self.high, self.high_normal_length, axis, -1.0));
        [left, right, bottom, top, (DVec3::Z, self.near), (DVec3::NEG_Z, -self.far)]
    }

    /// The clearance of the light's bound against the near and far planes.
    fn depth_clearance(&self, light: &ViewLight) -> f64 {
        let inside = (light.centre.z - self.near).min(self.far - light.centre.z);
        (inside + light.radius) / light.margin
    }

    /// The clearance of the light's bound against all six planes.
    fn planes_clearance(&self, light: &ViewLight) -> f64 {
        clearance_of_both(self.depth_clearance(light), || self.side_clearances(light).min_element())
    }

    /// The clearance of the cell's sphere against a spot's cone or its source sphere, whichever is nearer.
    fn cone_clearance(&self, light: &ViewLight, cone: ViewCone) -> f64 {
        let offset = self.centre - light.apex;
        let along = offset.dot(cone.direction);
        let across = (offset - along * cone.direction).length();
        // The centre can be outside the cone beyond its side, beyond its reach, or behind its apex.
        let beyond_side = across * cone.cosine - along * cone.sine;
        let outside_cone = beyond_side.max(along - light.reach).max(-along);
        let outside_source = offset.length() - light.source_radius;
        (self.radius - outside_cone.min(outside_source)) / (light.margin + self.margin)
    }

    /// The clearance of a shape against the plane that touches the cone on the side of the shape's `centre`.
    /// The shape passes if one of its `corners` is no more than the source radius outside that plane.
    fn cone_plane_clearance(
        &self,
        light: &ViewLight,
        cone: ViewCone,
        centre: DVec3,
        corners: [DVec3; 8],
    ) -> f64 {
        let across = (centre - light.apex).reject_from_normalized(cone.direction);
        let Some(side) = across.try_normalize() else { return 0.0 };
        let normal = side * cone.cosine - cone.direction * cone.sine;
        let least_outside = corners
            .iter()
            .map(|&corner| (corner - light.apex).dot(normal))
            .fold(f64::INFINITY, f64::min);

        // Near the cone's axis, a small error in the centre turns the plane a long way, so the margin grows. On the
        // axis, the test is skipped.
        let margin = light.margin + self.margin;
        let clearance =
            (light.source_radius - least_outside) / (margin * (1.0 + self.radius / across.length()));
        if across.length() < margin { clearance.max(0.0) } else { clearance }
    }

    /// The clearance of the sphere of the light's reach against the cell's box.
    fn box_clearance(&self, light: &ViewLight) -> f64 {
        let nearest = light.apex.clamp(self.box_min, self.box_max);
        (light.reach - light.apex.distance(nearest)) / light.margin
    }

    fn box_corners(&self) -> [DVec3; 8] {
        std::array::from_fn(|corner| {
            DVec3::select([corner & 1 > 0, corner & 2 > 0, corner & 4 > 0].into(), self.box_max, self.box_min)
        })
    }
}

/// The corners of a cell. Bits 0, 1 and 2 of a corner's index choose its side in x, y and depth.
fn frustum_corners(low: ViewRay, high: ViewRay, near: f64, far: f64) -> [DVec3; 8] {
    std::array::from_fn(|corner| {
        let depth = if corner & 4 > 0 { far } else { near };
        DVec3::select([corner & 1 > 0, corner & 2 > 0, false].into(), high.at(depth), low.at(depth))
    })
}

/// The clearance of two tests that must both pass. The second is not evaluated if the first surely fails.
fn clearance_of_both(first: f64, second: impl FnOnce() -> f64) -> f64 {
    if first < -1.0 { first } else { first.min(second()) }
}

impl CullingTest {
    pub const ALL: [Self; 5] = [Self::Shipped, Self::Cone, Self::Boxes, Self::PlanesAndCone, Self::ConePlane];

    /// The clearance of a pair under this test.
    pub fn clearance(self, cell: &CellBounds, light: &ViewLight) -> f64 {
        if cell.is_in_last_slice() {
            let takes_every_spot = self == Self::Shipped && light.cone.is_some();
            return if takes_every_spot { f64::INFINITY } else { cell.planes_clearance(light) };
        }
        let Some(cone) = light.cone else {
            return if self == Self::Boxes {
                cell.box_clearance(light)
            } else {
                cell.planes_clearance(light)
            };
        };

        let planes_and_cone =
            || clearance_of_both(cell.planes_clearance(light), || cell.cone_clearance(light, cone));
        match self {
            Self::Shipped | Self::Cone => cell.cone_clearance(light, cone),
            Self::PlanesAndCone => planes_and_cone(),
            Self::ConePlane => clearance_of_both(planes_and_cone(), || {
                let corners = frustum_corners(cell.low, cell.high, cell.near, cell.far);
                cell.cone_plane_clearance(light, cone, cell.centre, corners)
            }),
            Self::Boxes => clearance_of_both(cell.box_clearance(light), || {
                let box_centre = cell.box_min.midpoint(cell.box_max);
                cell.cone_plane_clearance(light, cone, box_centre, cell.box_corners())
            }),
        }
    }

    /// A conservative test of a block of cells, which exists only to save work. It is false only if no cell of the
    /// block can admit the light, even by rounding.
    pub fn may_admit(self, block: &CellBounds, light: &ViewLight) -> bool {
        let is_bounded = !block.is_in_last_slice();
        let clearance = match (self, light.cone) {
            (Self::Shipped, Some(_)) if !is_bounded => f64::INFINITY,
            // The cone test changes no faster than the sphere's centre moves, so a sphere that encloses each cell's
            // sphere passes whenever one of those does.
            (Self::Shipped | Self::Cone, Some(cone)) if is_bounded => block.cone_clearance(light, cone),
            (Self::Boxes, _) if is_bounded => block.box_clearance(light),
            // Behind the eye the side planes cross, so a cell's planes can pass a bound that its block's do not.
            _ if light.centre.z < light.radius + 4.0 * light.margin => block.depth_clearance(light),
            _ => block.planes_clearance(light),
        };
        clearance >= -1.0
    }
}
