//! Reads and checks Format A.

use rayon::prelude::*;

use super::criteria::{CellBounds, CullingTest};
use super::reference::Candidate;
use super::{LightsOracle, ListOrder};
use crate::plan::{Mismatch, Outputs};
use crate::results::Metrics;
use crate::suites::lights::constants::{CAP, DECAL_CAP};
use crate::suites::lights::scene::LightKind;

const EMPTY_CELL: [u32; 2] = [0, 1];
/// For each [`LightKind`].
const CAPS: [usize; 3] = [CAP, CAP, DECAL_CAP];

/// Cells whose counts and offsets are in range, and whose ids name lights and decals of the scene.
pub struct DecodedLists<'a> {
    cells: &'a [[u32; 2]],
    list: &'a [u32],
    /// The slot of the first of each [`LightKind`].
    first_slots: [usize; 3],
}

impl<'a> DecodedLists<'a> {
    pub fn decode(oracle: &LightsOracle, outputs: &'a Outputs) -> Result<Self, Mismatch> {
        let cells = outputs.words("cells").as_chunks().0;
        let list = outputs.words("list");
        if cells.len() != oracle.grid.cell_count() || list.is_empty() {
            return Err(Mismatch("the cells or the list are missing".into()));
        }
        let allocated = list[0] as usize;
        let room = list.len() - 1;
        if allocated > room {
            return Err(Mismatch(format!(
                "the list's allocator reads {allocated}, but it has room for {room} entries"
            )));
        }
        let lists =
            Self { cells, list, first_slots: LightKind::ALL.map(|kind| oracle.scene.slots(kind).start) };
        let problem = |index: usize| {
            let [counts, offset] = cells[index];
            let is_over = lists.counts(index).into_iter().zip(CAPS).any(|(count, cap)| count > cap);
            if is_over || (counts == 0 && cells[index] != EMPTY_CELL) {
                return Some(format!("holds {{{counts:#x}, {offset:#x}}}, which is no cell of Format A"));
            }
            if offset == 0 || offset as usize + lists.counts(index).iter().sum::<usize>() > allocated + 1 {
                return Some(format!(
                    "has offset {offset}, outside the {allocated} entries that were allocated"
                ));
            }
            lists.ids(index).into_iter().zip(LightKind::ALL).find_map(|(ids, kind)| {
                ids.iter()
                    .find(|&&id| id as usize >= oracle.scene.slots(kind).len())
                    .map(|id| format!("lists {kind} {id}, which does not exist"))
            })
        };
        match (0..cells.len())
            .into_par_iter()
            .find_map_first(|index| Some((index, problem(index)?)))
        {
            Some((index, problem)) => Err(Mismatch(format!("{} {problem}", oracle.grid.describe(index)))),
            None => Ok(lists),
        }
    }

    /// For each [`LightKind`].
    fn counts(&self, cell: usize) -> [usize; 3] {
        let counts = self.cells[cell][0] as usize;
        [counts & 0xFF, (counts >> 8) & 0xFF, counts >> 16]
    }

    /// A cell's ids of each [`LightKind`], in stored order.
    fn ids(&self, cell: usize) -> [&'a [u32]; 3] {
        let [points, spots, decals] = self.counts(cell);
        let (points, rest) = self.list[self.cells[cell][1] as usize..].split_at(points);
        let (spots, rest) = rest.split_at(spots);
        [points, spots, &rest[..decals]]
    }

    fn slots_of(&self, cell: usize, kind: LightKind) -> impl Iterator<Item = usize> {
        self.ids(cell)[kind as usize]
            .iter()
            .map(move |&id| self.first_slots[kind as usize] + id as usize)
    }

    pub fn slots(&self, cell: usize) -> impl Iterator<Item = usize> {
        LightKind::ALL.into_iter().flat_map(move |kind| self.slots_of(cell, kind))
    }

    /// Whether the cap may have dropped a light from a cell.
    pub fn is_full_of_lights(&self, cell: usize) -> bool {
        self.counts(cell)[..LightKind::Decal as usize].contains(&CAP)
    }

    fn is_full(&self, cell: usize) -> bool {
        self.counts(cell).into_iter().zip(CAPS).any(|(count, cap)| count == cap)
    }

    pub fn check(
        &self,
        oracle: &LightsOracle,
        test: Option<CullingTest>,
        order: ListOrder,
    ) -> Result<Metrics, Mismatch> {
        let cells = 0..self.cells.len();
        let lights = oracle.standards(test);
        let decals = oracle.decal_standards();
        let check = |cell: usize| -> Result<usize, String> {
            let run = |kind, order, [admitted, reached]: [&[Candidate]; 2]| {
                let stored: Vec<_> = self.slots_of(cell, kind).collect();
                CellCheck { oracle, test, order, cell, kind }.check(&stored, admitted, reached)
            };
            let is_point = |candidate: &Candidate| candidate.slot() < oracle.scene.point_count();
            let [admitted, reached] =
                lights.map(|lists| lists[cell].split_at(lists[cell].partition_point(is_point)));
            let rounded = run(LightKind::Point, order, [admitted.0, reached.0])?
                + run(LightKind::Spot, order, [admitted.1, reached.1])?;
            let Some([admitted, reached]) = decals else { return Ok(rounded) };
            // Decals are drawn over each other, so no arm may leave their order open.
            Ok(rounded + run(LightKind::Decal, ListOrder::Ascending, [&admitted[cell], &reached[cell]])?)
        };
        let rounded = cells
            .clone()
            .into_par_iter()
            .map(|cell| check(cell).map_err(|problem| (cell, problem)));
        // Of several wrong cells, always name the first.
        let rounded = rounded.reduce(|| Ok(0), |left, right| Ok(left? + right?));
        let rounded = rounded
            .map_err(|(cell, problem)| Mismatch(format!("{} {problem}", oracle.grid.describe(cell))))?;

        let [points, spots, decals] =
            [0, 1, 2].map(|kind| cells.clone().map(|cell| self.counts(cell)[kind]).sum::<usize>());
        let metrics = [
            ("pairs", points + spots + decals),
            ("point_pairs", points),
            ("spot_pairs", spots),
            ("output_bytes", 4 * (2 * cells.len() + 1 + points + spots + decals)),
            ("full_cells", cells.filter(|&cell| self.is_full(cell)).count()),
            ("rounded_pairs", rounded),
        ];
        let of_decals = oracle.decal_standards().map(|_| ("decal_pairs", decals));
        Ok(metrics
            .into_iter()
            .chain(of_decals)
            .map(|(name, count)| (name.into(), count as f64))
            .collect())
    }
}

/// The check of one cell's ids of one kind.
struct CellCheck<'a> {
    oracle: &'a LightsOracle,
    test: Option<CullingTest>,
    order: ListOrder,
    cell: usize,
    kind: LightKind,
}

impl CellCheck<'_> {
    /// Returns how many pairs went the other way than in f64, within the margin.
    fn check(
        &self,
        stored: &[usize],
        admitted: &[Candidate],
        reached: &[Candidate],
    ) -> Result<usize, String> {
        let name = |slot| self.oracle.scene.describe(slot);
        if self.order == ListOrder::Ascending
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
        if self.order == ListOrder::Racy && listed.len() == CAP {
            return listed
                .into_iter()
                .find(|&slot| !self.admits(slot))
                .map_or(Ok(0), |slot| Err(rejected(slot)));
        }

        // A full cell answers only for the lights up to its last, and for the decals from its first.
        let answered = match (listed.get(CAPS[self.kind as usize] - 1), self.kind) {
            (None, _) => 0..usize::MAX,
            (Some(_), LightKind::Decal) => listed[0]..usize::MAX,
            (Some(&last), _) => 0..last,
        };
        let lacks = |candidate: &&Candidate| {
            answered.contains(&candidate.slot()) && listed.binary_search(&candidate.slot()).is_err()
        };
        if let Some(lost) = reached.iter().find(lacks) {
            return Err(format!("lacks {}, which reaches it", name(lost.slot())));
        }
        if self.test.is_none() {
            return listed
                .into_iter()
                .find(|&slot| !self.is_visible(slot))
                .map_or(Ok(0), |slot| Err(rejected(slot)));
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
        let cell = CellBounds::at(&self.oracle.grid, self.cell);
        self.oracle
            .light(slot)
            .is_some_and(|light| self.test.is_none_or(|test| test.clearance(&cell, light) >= -1.0))
    }

    fn is_visible(&self, slot: usize) -> bool {
        let is_decal = || self.oracle.decals.binary_search_by_key(&slot, |decal| decal.bound.slot).is_ok();
        self.oracle.light(slot).is_some() || is_decal()
    }

    fn why_not(&self, slot: usize) -> &'static str {
        if self.is_visible(slot) { "the arm's test rejects" } else { "is not visible" }
    }
}
