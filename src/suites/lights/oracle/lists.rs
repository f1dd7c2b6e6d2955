//! Reads and checks Format A.

use rayon::prelude::*;

use super::criteria::{Cell, Test};
use super::reference::{Candidate, CellLists};
use super::{Oracle, Order};
use crate::plan::{Mismatch, Outputs};
use crate::results::Metrics;
use crate::suites::lights::layout::CAP;

const EMPTY_CELL: [u32; 2] = [0, 1];

/// Cells whose counts and offsets are in range, and whose ids name lights of the scene.
pub struct Lists<'a> {
    cells: &'a [[u32; 2]],
    list: &'a [u32],
    point_count: usize,
}

impl<'a> Lists<'a> {
    pub fn decode(oracle: &Oracle, outputs: &'a Outputs) -> Result<Self, Mismatch> {
        let (cells, list) = (outputs.words("cells").as_chunks().0, outputs.words("list"));
        if cells.len() != oracle.grid.cell_count() || list.is_empty() {
            return Err(Mismatch("the cells or the list are missing".into()));
        }
        let (allocated, room) = (list[0] as usize, list.len() - 1);
        if allocated > room {
            return Err(Mismatch(format!(
                "the list's allocator reads {allocated}, but it has room for {room} entries"
            )));
        }
        let lists = Self { cells, list, point_count: oracle.scene.point_count() };
        let table_sizes = [lists.point_count, oracle.scene.lights().len() - lists.point_count];
        let problem = |index: usize| {
            let [counts, offset] = cells[index];
            let [points, spots] = lists.counts(index);
            if points.max(spots) > CAP || (counts == 0 && cells[index] != EMPTY_CELL) {
                return Some(format!("holds {{{counts:#x}, {offset:#x}}}, which is no cell of Format A"));
            }
            if offset == 0 || offset as usize + points + spots > allocated + 1 {
                return Some(format!(
                    "has offset {offset}, outside the {allocated} entries that were allocated"
                ));
            }
            let mut types = lists.ids(index).into_iter().zip(table_sizes).zip(["point", "spot"]);
            types.find_map(|((ids, size), name)| {
                ids.iter()
                    .find(|&&id| id as usize >= size)
                    .map(|id| format!("lists {name} {id}, which does not exist"))
            })
        };
        match (0..cells.len()).into_par_iter().find_map_first(|index| Some((index, problem(index)?))) {
            Some((index, problem)) => Err(Mismatch(format!("{} {problem}", oracle.grid.describe(index)))),
            None => Ok(lists),
        }
    }

    fn counts(&self, cell: usize) -> [usize; 2] {
        let counts = self.cells[cell][0] as usize;
        [counts & 0xFF, counts >> 8]
    }

    /// A cell's point ids and its spot ids, in stored order.
    fn ids(&self, cell: usize) -> [&'a [u32]; 2] {
        let [points, spots] = self.counts(cell);
        self.list[self.cells[cell][1] as usize..][..points + spots].split_at(points).into()
    }

    pub fn slots(&self, cell: usize) -> impl Iterator<Item = usize> {
        let [points, spots] = self.ids(cell);
        points.iter().map(|&id| id as usize).chain(spots.iter().map(|&id| self.point_count + id as usize))
    }

    /// Whether the cap may have dropped a light from a cell.
    pub fn is_full(&self, cell: usize) -> bool {
        self.counts(cell).contains(&CAP)
    }

    pub fn check(
        &self,
        oracle: &Oracle,
        test: Test,
        order: Order,
        reference: &CellLists,
        reached: &CellLists,
    ) -> Result<Metrics, Mismatch> {
        let cells = 0..self.cells.len();
        let check = |cell: usize| -> Result<usize, String> {
            let slots: Vec<_> = self.slots(cell).collect();
            let (points, spots) = slots.split_at(self.counts(cell)[0]);
            let [admitted, reached] = [&reference[cell], &reached[cell]].map(|list| {
                list.split_at(list.partition_point(|candidate| candidate.slot() < self.point_count))
            });
            let run = Run { oracle, test, order, cell };
            Ok(run.check(points, admitted.0, reached.0)? + run.check(spots, admitted.1, reached.1)?)
        };
        let rounded =
            cells.clone().into_par_iter().map(|cell| check(cell).map_err(|problem| (cell, problem)));
        // Of several wrong cells, always name the first.
        let rounded = rounded.reduce(|| Ok(0), |left, right| Ok(left? + right?));
        let rounded = rounded
            .map_err(|(cell, problem)| Mismatch(format!("{} {problem}", oracle.grid.describe(cell))))?;

        let [points, spots] =
            [0, 1].map(|kind| cells.clone().map(|cell| self.counts(cell)[kind]).sum::<usize>());
        let metrics = [
            ("pairs", points + spots),
            ("point_pairs", points),
            ("spot_pairs", spots),
            ("output_bytes", 4 * (2 * cells.len() + 1 + points + spots)),
            ("full_cells", cells.filter(|&cell| self.is_full(cell)).count()),
            ("rounded_pairs", rounded),
        ];
        Ok(metrics.into_iter().map(|(name, count)| (name.into(), count as f64)).collect())
    }
}

/// The check of one cell's lights of one type.
struct Run<'a> {
    oracle: &'a Oracle,
    test: Test,
    order: Order,
    cell: usize,
}

impl Run<'_> {
    /// Returns how many pairs went the other way than in f64, within the margin.
    fn check(
        &self,
        stored: &[usize],
        admitted: &[Candidate],
        reached: &[Candidate],
    ) -> Result<usize, String> {
        let name = |slot| self.oracle.scene.describe(slot);
        if self.order == Order::Ascending
            && let Some(pair) = stored.windows(2).find(|pair| pair[0] > pair[1])
        {
            return Err(format!(
                "lists {} before {}, but its ids should ascend",
                name(pair[0]),
                name(pair[1])
            ));
        }
        let mut listed = stored.to_vec();
        listed.sort_unstable();
        if let Some(pair) = listed.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(format!("lists {} twice", name(pair[0])));
        }
        let rejected = |slot| format!("lists {}, which {}", name(slot), self.why_not(slot));
        if self.order == Order::Racy && listed.len() == CAP {
            return listed
                .into_iter()
                .find(|&slot| !self.admits(slot))
                .map_or(Ok(0), |slot| Err(rejected(slot)));
        }

        // A full cell answers only for the slots up to its last.
        let last = listed.get(CAP - 1).copied().unwrap_or(usize::MAX);
        let lacks = |candidate: &&Candidate| {
            candidate.slot() < last && listed.binary_search(&candidate.slot()).is_err()
        };
        if let Some(lost) = reached.iter().find(lacks) {
            return Err(format!("lacks {}, which reaches it", name(lost.slot())));
        }
        let mut rounded = 0;
        for candidate in admitted.iter().filter(lacks) {
            if candidate.sure() {
                return Err(format!("lacks {}, which the arm's test admits", name(candidate.slot())));
            }
            rounded += usize::from(candidate.passes());
        }
        for &slot in &listed {
            let found = admitted
                .binary_search_by_key(&slot, |candidate| candidate.slot())
                .map_err(|_| rejected(slot))?;
            rounded += usize::from(!admitted[found].passes());
        }
        Ok(rounded)
    }

    fn admits(&self, slot: usize) -> bool {
        let cell = Cell::at(&self.oracle.grid, self.cell);
        self.oracle.light(slot).is_some_and(|light| self.test.clearance(&cell, light) >= -1.0)
    }

    fn why_not(&self, slot: usize) -> &'static str {
        if self.oracle.light(slot).is_some() { "the arm's test rejects" } else { "is not visible" }
    }
}
