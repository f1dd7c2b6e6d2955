//! Reads and checks an output in Format A: a list of ids for each cell.

use std::ops::Range;

use rayon::prelude::*;

use super::criteria::{CellBounds, CullingTest};
use super::reference::Candidate;
use super::{ExpectedLists, LightsOracle, ListOrder};
use crate::plan::{Mismatch, Outputs};
use crate::results::Metrics;
use crate::suites::lights::constants::{CAP, DECAL_CAP};
use crate::suites::lights::scene::{LightId, LightKind};

/// The two words of a cell that lists nothing.
const EMPTY_CELL: [u32; 2] = [0, 1];
/// The most ids of each [`LightKind`] that a cell can list.
const CAPS: [usize; 3] = [CAP, CAP, DECAL_CAP];

/// An output in Format A whose counts and offsets are in range, and whose ids name lights and decals of the scene.
pub struct DecodedLists<'a> {
    /// For each cell, its packed counts and its offset into `list`.
    cells: &'a [[u32; 2]],
    /// The number of entries that were allocated, and then the entries.
    list: &'a [u32],
    /// For each [`LightKind`], the slot of id 0.
    first_slots: [usize; 3],
}

/// What is wrong with one cell. The message follows the cell's name.
#[derive(Debug, thiserror::Error)]
enum CellListFault {
    #[error("holds {{{counts:#x}, {offset:#x}}}, which is no cell of Format A")]
    Malformed { counts: u32, offset: u32 },
    #[error("has offset {offset}, outside the {allocated} entries that were allocated")]
    OutsideAllocation { offset: u32, allocated: usize },
    #[error("lists {0}, which does not exist")]
    ListsUnknown(LightId),
    #[error("lists {first} before {second}, but its ids should ascend")]
    OutOfOrder { first: LightId, second: LightId },
    #[error("lists {0} twice")]
    ListsTwice(LightId),
    #[error("lists {0}, which the arm's test rejects")]
    ListsRejected(LightId),
    #[error("lists {0}, which is not visible")]
    ListsHidden(LightId),
    #[error("lacks {0}, which reaches it")]
    LacksReaching(LightId),
    #[error("lacks {0}, which the arm's test admits")]
    LacksAdmitted(LightId),
}

impl CellListFault {
    fn in_cell(self, oracle: &LightsOracle, cell: usize) -> Mismatch {
        Mismatch(format!("{} {self}", oracle.grid.describe_cell(cell)))
    }
}

impl<'a> DecodedLists<'a> {
    /// Checks the structure of an output. Of several malformed cells, it names the first.
    pub fn decode(oracle: &LightsOracle, outputs: &'a Outputs) -> Result<Self, Mismatch> {
        let (cells, _) = outputs.words("cells").as_chunks();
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

        let first_slots = LightKind::ALL.map(|kind| oracle.scene.slots(kind).start);
        let lists = Self { cells, list, first_slots };
        let first_fault = (0..cells.len()).into_par_iter().find_map_first(|cell| {
            let fault = lists.check_structure(oracle, cell, allocated).err()?;
            Some((cell, fault))
        });
        match first_fault {
            Some((cell, fault)) => Err(fault.in_cell(oracle, cell)),
            None => Ok(lists),
        }
    }

    /// Checks that a cell's counts are within the caps, that its ids lie in the `allocated` entries of the list, and
    /// that the scene has each of those ids.
    fn check_structure(
        &self,
        oracle: &LightsOracle,
        cell: usize,
        allocated: usize,
    ) -> Result<(), CellListFault> {
        let [packed_counts, offset] = self.cells[cell];
        let counts = self.counts(cell);
        let is_over_cap = counts.into_iter().zip(CAPS).any(|(count, cap)| count > cap);
        if is_over_cap || (packed_counts == 0 && self.cells[cell] != EMPTY_CELL) {
            return Err(CellListFault::Malformed { counts: packed_counts, offset });
        }

        let end = offset as usize + counts.iter().sum::<usize>();
        if offset == 0 || end > allocated + 1 {
            return Err(CellListFault::OutsideAllocation { offset, allocated });
        }

        for (ids, kind) in self.ids(cell).into_iter().zip(LightKind::ALL) {
            let id_count = oracle.scene.slots(kind).len();
            if let Some(&id) = ids.iter().find(|&&id| id as usize >= id_count) {
                return Err(CellListFault::ListsUnknown(LightId { kind, id: id as usize }));
            }
        }
        Ok(())
    }

    /// How many ids of each [`LightKind`] a cell lists.
    fn counts(&self, cell: usize) -> [usize; 3] {
        let [packed_counts, _] = self.cells[cell];
        let counts = packed_counts as usize;
        [counts & 0xFF, (counts >> 8) & 0xFF, counts >> 16]
    }

    /// A cell's ids of each [`LightKind`], in stored order.
    fn ids(&self, cell: usize) -> [&'a [u32]; 3] {
        let [_, offset] = self.cells[cell];
        let [point_count, spot_count, decal_count] = self.counts(cell);
        let (points, rest) = self.list[offset as usize..].split_at(point_count);
        let (spots, rest) = rest.split_at(spot_count);
        [points, spots, &rest[..decal_count]]
    }

    /// The slots of a cell's ids of one kind, in stored order.
    fn slots_of_kind(&self, cell: usize, kind: LightKind) -> impl Iterator<Item = usize> {
        let first_slot = self.first_slots[kind as usize];
        self.ids(cell)[kind as usize].iter().map(move |&id| first_slot + id as usize)
    }

    /// The slots of all that a cell lists, in stored order.
    pub fn slots(&self, cell: usize) -> impl Iterator<Item = usize> {
        LightKind::ALL.into_iter().flat_map(move |kind| self.slots_of_kind(cell, kind))
    }

    /// Whether the cap may have dropped a light from a cell.
    pub fn is_full_of_lights(&self, cell: usize) -> bool {
        let [points, spots, _] = self.counts(cell);
        points == CAP || spots == CAP
    }

    /// Whether a cell is at the cap for any kind, decals included.
    fn is_full(&self, cell: usize) -> bool {
        self.counts(cell).into_iter().zip(CAPS).any(|(count, cap)| count == cap)
    }

    /// Checks what every cell lists, and returns the output's metrics. `test` is `None` for an arm with a test of its
    /// own.
    pub fn check(
        &self,
        oracle: &LightsOracle,
        test: Option<CullingTest>,
        order: ListOrder,
    ) -> Result<Metrics, Mismatch> {
        let checker = ListChecker {
            oracle,
            lists: self,
            test,
            order,
            lights: oracle.expected_lights(test),
            decals: oracle.expected_decals(),
        };
        // The reduction prefers its left error, so of several wrong cells it always names the first.
        let rounded_pairs = (0..self.cells.len())
            .into_par_iter()
            .map(|cell| checker.check_cell(cell).map_err(|fault| (cell, fault)))
            .reduce(|| Ok(0), |left, right| Ok(left? + right?))
            .map_err(|(cell, fault)| fault.in_cell(oracle, cell))?;
        Ok(self.metrics(oracle, rounded_pairs))
    }

    fn metrics(&self, oracle: &LightsOracle, rounded_pairs: usize) -> Metrics {
        let cell_count = self.cells.len();
        let total =
            |kind: LightKind| -> usize { (0..cell_count).map(|cell| self.counts(cell)[kind as usize]).sum() };
        let [point_pairs, spot_pairs, decal_pairs] = LightKind::ALL.map(total);
        let pairs = point_pairs + spot_pairs + decal_pairs;
        let output_words = 2 * cell_count + 1 + pairs;

        let mut counts = vec![
            ("pairs", pairs),
            ("point_pairs", point_pairs),
            ("spot_pairs", spot_pairs),
            ("output_bytes", 4 * output_words),
            ("full_cells", (0..cell_count).filter(|&cell| self.is_full(cell)).count()),
            ("rounded_pairs", rounded_pairs),
        ];
        if !oracle.scene.decals().is_empty() {
            counts.push(("decal_pairs", decal_pairs));
        }
        counts.into_iter().map(|(name, count)| (name.into(), count as f64)).collect()
    }
}

/// Checks the cells of one output against one promise.
struct ListChecker<'a> {
    oracle: &'a LightsOracle,
    lists: &'a DecodedLists<'a>,
    test: Option<CullingTest>,
    order: ListOrder,
    lights: ExpectedLists<'a>,
    decals: Option<ExpectedLists<'a>>,
}

/// What the ids of one kind in one cell are checked against. Both lists are in ascending order of slot.
#[derive(Clone, Copy)]
struct ExpectedIds<'a> {
    kind: LightKind,
    admitted: &'a [Candidate],
    reaching: &'a [Candidate],
}

impl ListChecker<'_> {
    /// Checks one cell, and returns how many of its pairs went the other way than in f64, within the margin.
    fn check_cell(&self, cell: usize) -> Result<usize, CellListFault> {
        let (admitted_points, admitted_spots) = self.split_points_from_spots(&self.lights.admitted[cell]);
        let (reaching_points, reaching_spots) = self.split_points_from_spots(&self.lights.reaching[cell]);
        let points =
            ExpectedIds { kind: LightKind::Point, admitted: admitted_points, reaching: reaching_points };
        let spots = ExpectedIds { kind: LightKind::Spot, admitted: admitted_spots, reaching: reaching_spots };

        let mut rounded_pairs = self.check_ids(cell, self.order, points)?;
        rounded_pairs += self.check_ids(cell, self.order, spots)?;
        if let Some(ExpectedLists { admitted, reaching }) = self.decals {
            let decals =
                ExpectedIds { kind: LightKind::Decal, admitted: &admitted[cell], reaching: &reaching[cell] };
            // Decals are drawn over each other, so no arm may leave their order open.
            rounded_pairs += self.check_ids(cell, ListOrder::Ascending, decals)?;
        }
        Ok(rounded_pairs)
    }

    fn split_points_from_spots<'c>(&self, lights: &'c [Candidate]) -> (&'c [Candidate], &'c [Candidate]) {
        let point_count = self.oracle.scene.point_count();
        lights.split_at(lights.partition_point(|light| light.slot() < point_count))
    }

    /// Checks a cell's ids of one kind, and returns how many went the other way than in f64, within the margin.
    fn check_ids(
        &self,
        cell: usize,
        order: ListOrder,
        expected: ExpectedIds,
    ) -> Result<usize, CellListFault> {
        let identify = |slot| self.oracle.scene.identify(slot);
        let listed = self.sorted_slots(cell, expected.kind, order)?;

        // A full cell of a racy arm may have kept any of the lights that its test admits.
        if order == ListOrder::Racy && listed.len() == CAP {
            return match listed.iter().find(|&&slot| !self.test_may_admit(cell, slot)) {
                Some(&slot) => Err(self.wrongly_listed(slot)),
                None => Ok(0),
            };
        }

        let required_slots = slots_not_dropped_by_cap(&listed, expected.kind);
        let is_lacking = |candidate: &&Candidate| {
            required_slots.contains(&candidate.slot()) && listed.binary_search(&candidate.slot()).is_err()
        };
        if let Some(lost) = expected.reaching.iter().find(is_lacking) {
            return Err(CellListFault::LacksReaching(identify(lost.slot())));
        }

        // An arm with a test of its own may list anything visible.
        if self.test.is_none() {
            return match listed.iter().find(|&&slot| !self.oracle.is_visible(slot)) {
                Some(&slot) => Err(self.wrongly_listed(slot)),
                None => Ok(0),
            };
        }

        let mut rounded_pairs = 0;
        for candidate in expected.admitted.iter().filter(is_lacking) {
            if candidate.is_sure() {
                return Err(CellListFault::LacksAdmitted(identify(candidate.slot())));
            }
            rounded_pairs += usize::from(candidate.passes());
        }
        for &slot in &listed {
            let Ok(index) = expected.admitted.binary_search_by_key(&slot, |candidate| candidate.slot())
            else {
                return Err(self.wrongly_listed(slot));
            };
            rounded_pairs += usize::from(!expected.admitted[index].passes());
        }
        Ok(rounded_pairs)
    }

    /// A cell's slots of one kind in ascending order, if they are stored as `order` demands and none is repeated.
    fn sorted_slots(
        &self,
        cell: usize,
        kind: LightKind,
        order: ListOrder,
    ) -> Result<Vec<usize>, CellListFault> {
        let identify = |slot| self.oracle.scene.identify(slot);
        let mut slots: Vec<usize> = self.lists.slots_of_kind(cell, kind).collect();
        if order == ListOrder::Ascending
            && let Some(pair) = slots.windows(2).find(|pair| pair[0] > pair[1])
        {
            return Err(CellListFault::OutOfOrder { first: identify(pair[0]), second: identify(pair[1]) });
        }
        slots.sort_unstable();
        if let Some(pair) = slots.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(CellListFault::ListsTwice(identify(pair[0])));
        }
        Ok(slots)
    }

    /// Whether a slot holds a visible light that the arm's test admits to a cell, if only by rounding.
    fn test_may_admit(&self, cell: usize, slot: usize) -> bool {
        let Some(light) = self.oracle.visible_light(slot) else { return false };
        let bounds = CellBounds::of_cell(&self.oracle.grid, cell);
        self.test.is_none_or(|test| test.clearance(&bounds, light) >= -1.0)
    }

    /// The fault of a cell that lists a slot which it should not.
    fn wrongly_listed(&self, slot: usize) -> CellListFault {
        let light = self.oracle.scene.identify(slot);
        if self.oracle.is_visible(slot) {
            CellListFault::ListsRejected(light)
        } else {
            CellListFault::ListsHidden(light)
        }
    }
}

/// The slots whose absence the cap cannot explain, given the ascending slots that a cell lists. A full cell keeps the
/// lights with the smallest ids, so it may lack those after its last. It keeps the decals with the largest ids, so it
/// may lack those before its first.
fn slots_not_dropped_by_cap(listed: &[usize], kind: LightKind) -> Range<usize> {
    let cap = CAPS[kind as usize];
    if listed.len() < cap {
        0..usize::MAX
    } else if kind == LightKind::Decal {
        listed[0]..usize::MAX
    } else {
        0..listed[cap - 1]
    }
}
