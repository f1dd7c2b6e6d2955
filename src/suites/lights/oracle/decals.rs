//! The oracle's geometry for decals: the cells to which the planes test admits a decal, and the cells that it
//! is known to reach.

use glam::{DMat3, DVec3};
use rayon::prelude::*;

use super::LightsOracle;
use super::criteria::{CellBounds, CullingTest, ViewLight};
use super::reference::{self, Candidate, CellLists};
use crate::suites::lights::constants::DECAL_CAP;
use crate::suites::lights::grid::Grid;
use crate::suites::lights::scene::{Decal, Light};

/// A box is sampled at these shares of its half-extents, on each axis.
const SAMPLE_SHARES: [f64; 5] = [-1.0, -0.5, 0.0, 0.5, 1.0];

/// A decal in view space.
#[derive(Clone, Copy, Debug)]
pub struct ViewDecal {
    /// The sphere through the box's corners, as a point light. It also holds the decal's slot, centre and margin.
    pub bound: ViewLight,
    /// The vectors from the box's centre to three of its faces, as columns.
    half_axes: DMat3,
}

impl ViewDecal {
    pub fn new(grid: &Grid, slot: usize, decal: &Decal) -> Self {
        let radius = (decal.half_extents.as_dvec3().length() as f32).next_up();
        Self {
            bound: ViewLight::new(grid, slot, &Light::point(decal.position, radius)),
            half_axes: grid.axes.transpose() * decal.half_axes(),
        }
    }

    /// The clearance of the box against the cell's six planes, as [`CullingTest::clearance`] gives one for a light.
    pub fn clearance(&self, cell: &CellBounds) -> f64 {
        let mut least_inside = f64::INFINITY;
        for (normal, offset) in cell.inward_planes() {
            let centre_inside = normal.dot(self.bound.centre) - offset;
            let extent_along_normal = (self.half_axes.transpose() * normal).abs().element_sum();
            least_inside = least_inside.min(centre_inside + extent_along_normal);
        }
        least_inside / self.bound.margin
    }

    /// The cells that hold a sample point of the box by more than rounding could hide, in ascending order. This uses
    /// no plane, so it is independent of the arms' test.
    fn sampled_cells(&self, grid: &Grid) -> Vec<usize> {
        let mut cells = Vec::new();
        for x in SAMPLE_SHARES {
            for y in SAMPLE_SHARES {
                for z in SAMPLE_SHARES {
                    let point = self.bound.centre + self.half_axes * DVec3::new(x, y, z);
                    if let Some(cell) = cell_well_around(grid, point, self.bound.margin) {
                        cells.push(cell);
                    }
                }
            }
        }
        cells.sort_unstable();
        cells.dedup();
        cells
    }
}

/// The cell that holds `point`, if it still does when the point moves by two margins either way on each axis.
fn cell_well_around(grid: &Grid, point: DVec3, margin: f64) -> Option<usize> {
    let cell = grid.cell_of(point)?;
    let holds_corner = |corner: u32| {
        let offset = DVec3::from([1, 2, 4].map(|bit| if corner & bit > 0 { 2.0 } else { -2.0 }));
        grid.cell_of(point + offset * margin) == Some(cell)
    };
    (0..8).all(holds_corner).then_some(cell)
}

/// The decals that the planes test admits to each cell.
pub fn admitted(oracle: &LightsOracle) -> CellLists {
    reference::cull_by_blocks(
        &oracle.grid,
        &oracle.decals,
        |block, decal| CullingTest::PlanesAndCone.may_admit(block, &decal.bound),
        candidates,
    )
}

/// The decals that the planes test admits to one cell, out of `decals` in ascending slots. A full cell keeps the
/// largest ids, so the search runs backwards until it has a cap's worth of sure ones.
pub fn candidates(cell: &CellBounds, decals: &[&ViewDecal]) -> Vec<Candidate> {
    let clearances = decals.iter().rev().map(|decal| (decal.bound.slot, decal.clearance(cell)));
    let mut list = Vec::new();
    reference::push_until_full(&mut list, clearances, DECAL_CAP);
    list.reverse();
    list
}

/// The decals that are known to reach each cell.
pub fn reaching(oracle: &LightsOracle) -> CellLists {
    let cells_by_decal: Vec<Vec<usize>> = oracle
        .decals
        .par_iter()
        .map(|decal| decal.sampled_cells(&oracle.grid))
        .collect();

    let mut lists = vec![Vec::new(); oracle.grid.cell_count()];
    for (decal, cells) in oracle.decals.iter().zip(cells_by_decal) {
        for cell in cells {
            lists[cell].push(Candidate::sure(decal.bound.slot));
        }
    }
    lists
}
