//! Computes the lights that each cell should hold, once for all the arms that share a culling test.

use glam::{UVec2, Vec3Swizzles};
use rayon::prelude::*;

use super::criteria::{CellBounds, CullingTest, ViewLight};
use super::{LightsOracle, reach};
use crate::suites::lights::constants::CAP;
use crate::suites::lights::grid::Grid;

/// The number of tiles on each side of a block, whose cells share one culled list of lights.
const BLOCK_SIDE: u32 = 8;

/// For each cell, its candidates in ascending slots. Those of one kind stop once a cap's worth of them are sure.
pub type CellLists = Vec<Vec<Candidate>>;

/// A light or decal that a cell must or may list. Large cases have millions, so it is packed: the slot takes the low
/// 14 bits, and two flags take the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Candidate(u16);

impl Candidate {
    const SURE: u16 = 1 << 15;
    const PASSES: u16 = 1 << 14;
    const SLOT_MASK: u16 = Self::PASSES - 1;

    pub fn new(slot: usize, clearance: f64) -> Self {
        let sure = if clearance > 1.0 { Self::SURE } else { 0 };
        let passes = if clearance > 0.0 { Self::PASSES } else { 0 };
        Self(slot as u16 | sure | passes)
    }

    /// A candidate that no rounding can remove.
    pub fn sure(slot: usize) -> Self {
        Self::new(slot, f64::INFINITY)
    }

    pub fn slot(self) -> usize {
        (self.0 & Self::SLOT_MASK).into()
    }

    /// Whether the pair passes by more than the rounding margin.
    pub fn is_sure(self) -> bool {
        self.0 & Self::SURE != 0
    }

    /// Whether the pair passes in f64.
    pub fn passes(self) -> bool {
        self.0 & Self::PASSES != 0
    }
}

/// The lights that a test admits to each cell.
pub fn admitted(oracle: &LightsOracle, test: CullingTest) -> CellLists {
    cull_by_blocks(
        &oracle.grid,
        &oracle.lights,
        |block, light| test.may_admit(block, light),
        |cell, lights| candidates(test, cell, lights),
    )
}

/// Computes each cell's `candidates`. To save work, it first keeps only the items that the cell's block `may_admit`.
pub fn cull_by_blocks<T: Sync>(
    grid: &Grid,
    items: &[T],
    may_admit: impl Fn(&CellBounds, &T) -> bool + Sync,
    candidates: impl Fn(&CellBounds, &[&T]) -> Vec<Candidate> + Sync,
) -> CellLists {
    // A strip is one row of blocks in one slice. Its cells are contiguous, so each strip can have a thread.
    let fill_strip = |strip_lists: &mut [Vec<Candidate>], first_row: u32, slice: u32| {
        for first_column in (0..grid.size.x).step_by(BLOCK_SIDE as usize) {
            let first = UVec2::new(first_column, first_row);
            let end = (first + BLOCK_SIDE).min(grid.size.xy());
            let tiles = (first.y..end.y).flat_map(|y| (first.x..end.x).map(move |x| UVec2::new(x, y)));
            let cells: Vec<(UVec2, CellBounds)> = tiles
                .map(|tile| (tile, CellBounds::spanning(grid, tile, tile + 1, slice)))
                .collect();

            let mut block = CellBounds::spanning(grid, first, end, slice);
            for (_, cell) in &cells {
                block.enclose(cell);
            }
            let nearby_items: Vec<&T> = items.iter().filter(|item| may_admit(&block, item)).collect();

            for (tile, cell) in cells {
                let index_in_strip = tile.x + grid.size.x * (tile.y - first_row);
                strip_lists[index_in_strip as usize] = candidates(&cell, &nearby_items);
            }
        }
    };

    let mut lists = vec![Vec::new(); grid.cell_count()];
    let slices = lists.par_chunks_mut(grid.tile_count()).zip(0..grid.size.z);
    slices.for_each(|(slice_lists, slice)| {
        let strips = slice_lists.par_chunks_mut((grid.size.x * BLOCK_SIDE) as usize).enumerate();
        strips.for_each(|(strip, strip_lists)| fill_strip(strip_lists, strip as u32 * BLOCK_SIDE, slice));
    });
    lists
}

/// The lights that a test admits to one cell, out of `lights` in ascending slots.
pub fn candidates(test: CullingTest, cell: &CellBounds, lights: &[&ViewLight]) -> Vec<Candidate> {
    let clearance = |light: &&ViewLight| (light.slot, test.clearance(cell, light));
    let (points, spots) = lights.split_at(lights.partition_point(|light| light.cone.is_none()));
    let mut list = Vec::new();
    push_until_full(&mut list, points.iter().map(clearance), CAP);
    push_until_full(&mut list, spots.iter().map(clearance), CAP);
    list.shrink_to_fit();
    list
}

/// Takes slots with their clearances, and adds to `list` those that may pass. It stops once `cap` of them are sure.
pub fn push_until_full(
    list: &mut Vec<Candidate>,
    clearances: impl Iterator<Item = (usize, f64)>,
    cap: usize,
) {
    let mut sure_count = 0;
    for (slot, clearance) in clearances.filter(|&(_, clearance)| clearance >= -1.0) {
        let candidate = Candidate::new(slot, clearance);
        list.push(candidate);
        sure_count += usize::from(candidate.is_sure());
        if sure_count == cap {
            break;
        }
    }
}

/// The lights that are known to reach each cell, whatever the test.
pub fn reaching(oracle: &LightsOracle) -> CellLists {
    let grid = &oracle.grid;
    let mut lists = vec![Vec::new(); grid.cell_count()];
    let slices = lists.par_chunks_mut(grid.tile_count()).zip(0..grid.size.z);
    slices.for_each(|(slice_lists, slice)| fill_reaching_in_slice(oracle, slice, slice_lists));
    lists
}

/// Fills the list of each tile with the lights that reach it in one slice, up to the cap for each kind.
fn fill_reaching_in_slice(oracle: &LightsOracle, slice: u32, lists: &mut [Vec<Candidate>]) {
    let grid = &oracle.grid;
    let tile_index = |tile: UVec2| grid.cell_index(tile.extend(0));
    // For each tile, how many points and how many spots its list has.
    let mut counts = vec![[0; 2]; lists.len()];
    let mut reached_tiles = Vec::new();
    for light in &oracle.lights {
        let kind = light.kind() as usize;
        let has_room = |tile| counts[tile_index(tile)][kind] < CAP;
        reach::find_reached_tiles(grid, slice, light, has_room, &mut reached_tiles);

        let candidate = Candidate::sure(light.slot);
        for tile in reached_tiles.drain(..).map(tile_index) {
            // A light can be found in one tile several times.
            if lists[tile].last() != Some(&candidate) {
                lists[tile].push(candidate);
                counts[tile][kind] += 1;
            }
        }
    }
}
