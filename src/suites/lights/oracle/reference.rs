//! The lights that each cell should hold, worked out once for all the arms that share a test.

use glam::{UVec2, Vec3Swizzles};
use rayon::prelude::*;

use super::criteria::{CellBounds, CullingTest, ViewLight};
use super::{LightsOracle, reach};
use crate::suites::lights::constants::CAP;
use crate::suites::lights::grid::Grid;

/// Tiles on each side of a block, whose cells share one culled list of lights.
const BLOCK_SIDE: u32 = 8;

/// For each cell, lights in ascending slots. Each type ends at the cap's worth of sure ones.
pub type CellLists = Vec<Vec<Candidate>>;

/// A light that a cell must or may list. Large cases have millions, so it is packed: a slot takes
/// 14 bits, and two flags the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Candidate(u16);

impl Candidate {
    const SURE: u16 = 1 << 15;
    const PASSES: u16 = 1 << 14;

    pub fn new(slot: usize, clearance: f64) -> Self {
        Self(
            slot as u16
                | if clearance > 1.0 { Self::SURE } else { 0 }
                | if clearance > 0.0 { Self::PASSES } else { 0 },
        )
    }

    pub fn slot(self) -> usize {
        (self.0 % Self::PASSES).into()
    }

    /// Whether it passes by more than the margin.
    pub fn sure(self) -> bool {
        self.0 & Self::SURE != 0
    }

    /// Whether it passes in f64.
    pub fn passes(self) -> bool {
        self.0 & Self::PASSES != 0
    }
}

/// What a test admits.
pub fn admitted(oracle: &LightsOracle, test: CullingTest) -> CellLists {
    by_blocks(
        &oracle.grid,
        &oracle.lights,
        |block, light| test.may_admit(block, light),
        |cell, lights| candidates(test, cell, lights),
    )
}

/// Each cell's `candidates`, out of the items that its block `may_admit`.
pub fn by_blocks<T: Sync>(
    grid: &Grid,
    items: &[T],
    may_admit: impl Fn(&CellBounds, &T) -> bool + Sync,
    candidates: impl Fn(&CellBounds, &[&T]) -> Vec<Candidate> + Sync,
) -> CellLists {
    let mut lists = vec![Vec::new(); grid.cell_count()];
    let strips = lists
        .par_chunks_mut(grid.tile_count())
        .zip(0..grid.size.z)
        .flat_map(|(lists, slice)| {
            let strips = lists.par_chunks_mut((grid.size.x * BLOCK_SIDE) as usize).enumerate();
            strips.map(move |(strip, lists)| (lists, strip as u32 * BLOCK_SIDE, slice))
        });
    strips.for_each(|(lists, first_row, slice)| {
        for first_column in (0..grid.size.x).step_by(BLOCK_SIDE as usize) {
            let first = UVec2::new(first_column, first_row);
            let end = (first + BLOCK_SIDE).min(grid.size.xy());
            let tiles = (first.y..end.y).flat_map(|y| (first.x..end.x).map(move |x| UVec2::new(x, y)));
            let cells: Vec<_> = tiles
                .map(|tile| (tile, CellBounds::spanning(grid, tile, tile + 1, slice)))
                .collect();
            let mut block = CellBounds::spanning(grid, first, end, slice);
            cells.iter().for_each(|(_, cell)| block.enclose(cell));
            let items: Vec<_> = items.iter().filter(|item| may_admit(&block, item)).collect();
            for (tile, cell) in cells {
                lists[(tile.x + grid.size.x * (tile.y - first_row)) as usize] = candidates(&cell, &items);
            }
        }
    });
    lists
}

/// What a test admits to one cell, out of lights in ascending slots.
pub fn candidates(test: CullingTest, cell: &CellBounds, lights: &[&ViewLight]) -> Vec<Candidate> {
    let mut list = Vec::new();
    let (points, spots) = lights.split_at(lights.partition_point(|light| light.cone.is_none()));
    for lights in [points, spots] {
        list.extend(until_full(lights.iter().map(|light| (light.slot, test.clearance(cell, light))), CAP));
    }
    list.shrink_to_fit();
    list
}

/// Of slots with their clearances, those that may pass, until `cap` of them surely have.
pub fn until_full(
    mut tested: impl Iterator<Item = (usize, f64)>,
    cap: usize,
) -> impl Iterator<Item = Candidate> {
    let mut sure = 0;
    std::iter::from_fn(move || {
        if sure == cap {
            return None;
        }
        let (slot, clearance) = tested.find(|&(_, clearance)| clearance >= -1.0)?;
        sure += usize::from(clearance > 1.0);
        Some(Candidate::new(slot, clearance))
    })
}

/// What is known to reach each cell, whatever the test.
pub fn reached(oracle: &LightsOracle) -> CellLists {
    let grid = &oracle.grid;
    let mut lists = vec![Vec::new(); grid.cell_count()];
    lists
        .par_chunks_mut(grid.tile_count())
        .zip(0..grid.size.z)
        .for_each(|(lists, slice)| {
            let index = |tile: UVec2| grid.index(tile.extend(0));
            let mut counts = vec![[0; 2]; lists.len()];
            let mut found = Vec::new();
            for light in &oracle.lights {
                let kind = usize::from(light.cone.is_some());
                let candidate = Candidate::new(light.slot, f64::INFINITY);
                reach::find(grid, slice, light, |tile| counts[index(tile)][kind] < CAP, &mut found);
                for tile in found.drain(..).map(index) {
                    if lists[tile].last() != Some(&candidate) {
                        lists[tile].push(candidate);
                        counts[tile][kind] += 1;
                    }
                }
            }
        });
    lists
}
