//! Which cells a decal must and may be listed in.

use glam::{DMat3, DVec3};
use rayon::prelude::*;

use super::LightsOracle;
use super::criteria::{CellBounds, CullingTest, ViewLight};
use super::reference::{self, Candidate, CellLists};
use crate::suites::lights::constants::DECAL_CAP;
use crate::suites::lights::grid::Grid;
use crate::suites::lights::scene::{Decal, Light};

/// A box is sampled at these shares of its half-extents, on each axis.
const SHARES: [f64; 5] = [-1.0, -0.5, 0.0, 0.5, 1.0];

/// A decal in view space.
#[derive(Clone, Copy, Debug)]
pub struct ViewDecal {
    /// The sphere through its corners, which has its slot, its centre and its margin.
    pub bound: ViewLight,
    /// Its columns lead from the centre to three faces.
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

    /// As [`CullingTest::clearance`], for the box against the cell's planes.
    pub fn clearance(&self, cell: &CellBounds) -> f64 {
        let past = |(normal, offset): (DVec3, f64)| {
            normal.dot(self.bound.centre) - offset + (self.half_axes.transpose() * normal).abs().element_sum()
        };
        cell.inward_planes().into_iter().map(past).fold(f64::INFINITY, f64::min) / self.bound.margin
    }

    /// The cells that hold a point of the box by more than rounding could hide. No plane comes into it.
    fn sampled_cells(&self, grid: &Grid) -> Vec<usize> {
        let shares = SHARES
            .iter()
            .flat_map(|&x| SHARES.iter().flat_map(move |&y| SHARES.map(|z| DVec3::new(x, y, z))));
        let well_inside = |point: DVec3| {
            let cell = grid.cell_of(point)?;
            let corner =
                |index: u32| DVec3::from([1, 2, 4].map(|bit| if index & bit > 0 { 2.0 } else { -2.0 }));
            (0..8)
                .all(|index| grid.cell_of(point + corner(index) * self.bound.margin) == Some(cell))
                .then_some(cell)
        };
        let mut cells: Vec<_> = shares
            .filter_map(|shares| well_inside(self.bound.centre + self.half_axes * shares))
            .collect();
        cells.sort_unstable();
        cells.dedup();
        cells
    }
}

/// What the test admits.
pub fn admitted(oracle: &LightsOracle) -> CellLists {
    reference::by_blocks(
        &oracle.grid,
        &oracle.decals,
        |block, decal| CullingTest::PlanesAndCone.may_admit(block, &decal.bound),
        candidates,
    )
}

/// What it admits to one cell, out of decals in ascending slots: the last, up to the cap's worth of sure ones.
pub fn candidates(cell: &CellBounds, decals: &[&ViewDecal]) -> Vec<Candidate> {
    let tested = decals.iter().rev().map(|decal| (decal.bound.slot, decal.clearance(cell)));
    let mut list: Vec<_> = reference::until_full(tested, DECAL_CAP).collect();
    list.reverse();
    list
}

/// What is known to be in each cell.
pub fn reached(oracle: &LightsOracle) -> CellLists {
    let mut lists = vec![Vec::new(); oracle.grid.cell_count()];
    let sampled: Vec<_> = oracle
        .decals
        .par_iter()
        .map(|decal| decal.sampled_cells(&oracle.grid))
        .collect();
    for (decal, cells) in oracle.decals.iter().zip(sampled) {
        cells
            .into_iter()
            .for_each(|cell| lists[cell].push(Candidate::new(decal.bound.slot, f64::INFINITY)));
    }
    lists
}
