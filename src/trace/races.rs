//! Finds races: pairs of accesses to the same bytes, of which one writes, that nothing orders.
//!
//! Memory is cut into equal *cells*. The accesses are sorted by cell and time, and each cell is then scanned
//! on its own, on every core.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::Log;
use super::handoffs::{Handoff, Handoffs, WaitTimes};
use super::order::EventOrder;
use crate::shader::instrument::record::Event;
use crate::shader::instrument::{Atomic, MemoryKind, SiteRole};

/// How many unordered accesses of one kind to one cell are kept, for later accesses to be compared with. The
/// limit keeps the cost of each access the same, even in a cell that thousands of threads read.
const MAX_KEPT: usize = 4;
/// The largest cell, in bytes.
const LARGEST_CELL: u64 = 64;
/// The most cells that all the accesses of a log may cover. Beyond that, only the start of each long access
/// is looked at.
const MAX_CELL_ACCESSES: u64 = 1 << 25;

/// Two unordered accesses that touch the same bytes, of which at least one writes.
#[derive(Clone, Copy, Debug)]
pub struct Race {
    pub earlier: Event,
    pub later: Event,
    pub cause: RaceCause,
}

/// Why two accesses are not ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RaceCause {
    /// They are in one workgroup, with no barrier between them.
    NoBarrier,
    /// A barrier lies between them, but does not name this memory.
    OtherMemory,
    /// The threads have subgroup barriers, but are in different subgroups.
    OtherSubgroup,
    /// They are in different workgroups, and no atomics order them.
    OtherWorkgroup,
    /// They are in different workgroups, with atomics between them but no fence.
    NoFence,
    /// Atomics may order them, in a way that the log does not show. This is listed as unchecked, and is no
    /// hazard.
    Unknown,
}

/// What races are grouped by. A pair of sites keeps one race, and apart from that one of [`RaceCause::Unknown`].
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RaceKey {
    is_unknown: bool,
    lower_site: usize,
    higher_site: usize,
}

type RacesBySites = BTreeMap<RaceKey, Race>;

/// The bytes that one access touches.
#[derive(Clone, Copy)]
struct AccessSpan {
    /// The address space, as in [`CellAccess::space`].
    space: u64,
    start: u64,
    bytes: u64,
}

/// A cell of memory that an access touches. These sort by cell, and then by time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct CellAccess {
    /// The address space: the index of a resource, or a workgroup's variable with the workgroup in the upper
    /// half.
    space: u64,
    cell: u32,
    time: u32,
}

/// Finds one race for each pair of sites that has any, in the order of the sites.
pub fn find_races(log: &Log) -> Vec<Race> {
    let (order, accesses) = rayon::join(|| EventOrder::new(log), || cell_accesses(log));
    let handoffs = Handoffs::new(log, &order);

    let cells = accesses
        .par_chunk_by(|a, b| a.space == b.space && a.cell == b.cell)
        .filter(|cell| cell.len() > 1);
    let new_scanner = || Scanner {
        log,
        order: &order,
        handoffs: &handoffs,
        wait_times: WaitTimes::new(),
        kept: [const { Vec::new() }; 4],
        found: RacesBySites::new(),
    };
    let parts: Vec<RacesBySites> =
        cells.fold(new_scanner, Scanner::scan).map(|scanner| scanner.found).collect();

    let mut found = RacesBySites::new();
    for race in parts.into_iter().flat_map(RacesBySites::into_values) {
        add_race(&mut found, race);
    }
    found.into_values().collect()
}

/// Adds a race. Of those between the same sites, the race of the earliest threads is kept, so that a report
/// is the same from run to run.
fn add_race(found: &mut RacesBySites, race: Race) {
    let rank = |race: &Race| {
        let mut threads =
            [race.earlier, race.later].map(|event| (event.workgroup, event.thread(), event.address));
        threads.sort_unstable();
        threads
    };
    let key = RaceKey {
        is_unknown: race.cause == RaceCause::Unknown,
        lower_site: race.earlier.site().min(race.later.site()),
        higher_site: race.earlier.site().max(race.later.site()),
    };
    let known = found.entry(key).or_insert(race);
    if rank(&race) < rank(known) {
        *known = race;
    }
}

/// The bytes that an event touches. `None` if it is no access to memory that threads share.
fn access_span(log: &Log, event: Event) -> Option<AccessSpan> {
    let target = &log.site(event).target;
    let bytes = u64::from(target.bytes);
    match target.memory {
        MemoryKind::Private => None,
        MemoryKind::Workgroup(variable) => {
            let space = (u64::from(event.workgroup) + 1) << 32 | u64::from(variable);
            Some(AccessSpan { space, start: event.address.into(), bytes })
        }
        MemoryKind::Buffer(_) | MemoryKind::Image(_) | MemoryKind::Pointer => {
            let (extent, start) = log.locate(event)?;
            Some(AccessSpan { space: extent.resource as u64, start, bytes: extent.unit * bytes })
        }
    }
}

/// Every cell of every access, sorted. Cells are as large as they can be without any access covering only part
/// of one.
fn cell_accesses(log: &Log) -> Vec<CellAccess> {
    let spans = || {
        log.events
            .par_iter()
            .enumerate()
            .filter_map(|(time, &event)| Some((time as u32, access_span(log, event)?)))
    };

    // The size of a cell is the largest power of two that divides every start and every length.
    let all_bits = spans()
        .map(|(_, span)| span.start | span.bytes)
        .reduce(|| LARGEST_CELL, |a, b| a | b);
    let shift = all_bits.trailing_zeros();

    let total_cells: u64 = spans().map(|(_, span)| span.bytes >> shift).sum();
    let max_cells_each = if total_cells > MAX_CELL_ACCESSES {
        MAX_CELL_ACCESSES / log.events.len() as u64
    } else {
        total_cells
    };
    let split_into_cells = |(time, AccessSpan { space, start, bytes }): (u32, AccessSpan)| {
        let cells = (start >> shift)..((start + bytes) >> shift);
        cells
            .take(max_cells_each as usize)
            .map(move |cell| CellAccess { space, cell: cell as u32, time })
    };
    let mut accesses: Vec<CellAccess> = spans().flat_map_iter(split_into_cells).collect();
    accesses.par_sort_unstable();
    accesses
}

/// The kinds of access, as indices into [`Scanner::kept`].
const READ: usize = 0;
const WRITE: usize = 1;
const ATOMIC_READ: usize = 2;
const ATOMIC_WRITE: usize = 3;

/// The kind of an access, and the kinds that it conflicts with.
fn kind_of(role: SiteRole) -> (usize, &'static [usize]) {
    match role {
        SiteRole::Write => (WRITE, &[READ, WRITE, ATOMIC_READ, ATOMIC_WRITE]),
        SiteRole::Atomic(Atomic { writes: true, .. }) => (ATOMIC_WRITE, &[READ, WRITE]),
        SiteRole::Atomic(_) => (ATOMIC_READ, &[WRITE]),
        _ => (READ, &[WRITE, ATOMIC_WRITE]),
    }
}

/// Looks for races in one cell after another. Each core has its own.
struct Scanner<'a> {
    log: &'a Log<'a>,
    order: &'a EventOrder<'a>,
    handoffs: &'a Handoffs<'a>,
    wait_times: WaitTimes,
    /// The times of some earlier accesses to the current cell, by kind.
    kept: [Vec<u32>; 4],
    found: RacesBySites,
}

impl Scanner<'_> {
    fn event(&self, time: u32) -> Event {
        self.log.event(time)
    }

    /// Compares each access to a cell, in the order of time, with the kept accesses that it conflicts with.
    fn scan(mut self, cell: &[CellAccess]) -> Self {
        for kept in &mut self.kept {
            kept.clear();
        }
        for &CellAccess { time, .. } in cell {
            let (kind, conflicting) = kind_of(self.log.site(self.event(time)).role);
            for &other in conflicting {
                for index in 0..self.kept[other].len() {
                    let earlier = self.kept[other][index];
                    let first = self.event(earlier);
                    let second = self.event(time);
                    let is_same_store = kind == WRITE && other == WRITE && first.value == second.value;
                    if !is_same_store && let Some(cause) = self.cause(earlier, time) {
                        add_race(&mut self.found, Race { earlier: first, later: second, cause });
                    }
                }
            }
            self.keep(kind, time);
        }
        self
    }

    /// Keeps an access for later ones to be compared with.
    ///
    /// An earlier access that is ordered before this one can go, since whatever races with it races with this
    /// one too. If there is still no room, the access that is most like this one goes, so that those which
    /// stay are unlike each other.
    fn keep(&mut self, kind: usize, time: u32) {
        let mut kept = std::mem::take(&mut self.kept[kind]);
        let is_in_same_workgroup = |earlier: u32| self.event(earlier).workgroup == self.event(time).workgroup;
        kept.retain(|&earlier| !(is_in_same_workgroup(earlier) && self.order.is_ordered(earlier, time)));
        if kept.len() == MAX_KEPT {
            let is_alike = |&earlier: &u32| {
                is_in_same_workgroup(earlier) && !self.order.are_subgroups_apart(earlier, time)
            };
            let is_alike_at_same_site =
                |earlier: &u32| is_alike(earlier) && self.event(*earlier).site() == self.event(time).site();
            let most_alike = kept
                .iter()
                .rposition(is_alike_at_same_site)
                .or_else(|| kept.iter().rposition(is_alike));
            kept.remove(most_alike.unwrap_or(MAX_KEPT - 1));
        }
        kept.push(time);
        self.kept[kind] = kept;
    }

    /// Why the accesses at two times are not ordered. `None` if they are.
    fn cause(&mut self, earlier: u32, later: u32) -> Option<RaceCause> {
        let cause = if self.event(earlier).workgroup == self.event(later).workgroup {
            self.cause_within_workgroup(earlier, later)?
        } else {
            match self.handoffs.between(earlier, later, &mut self.wait_times) {
                Handoff::Direct => return None,
                Handoff::Possible => RaceCause::Unknown,
                Handoff::Unfenced => RaceCause::NoFence,
                Handoff::None => RaceCause::OtherWorkgroup,
            }
        };
        if self.handoffs.resets_a_counter(earlier, later) { None } else { Some(cause) }
    }

    fn cause_within_workgroup(&self, earlier: u32, later: u32) -> Option<RaceCause> {
        let epoch = |time: u32| self.order.positions[time as usize].epoch;
        if self.order.is_ordered(earlier, later) {
            None
        } else if epoch(earlier) != epoch(later) {
            Some(RaceCause::OtherMemory)
        } else if self.order.are_subgroups_apart(earlier, later) {
            Some(RaceCause::OtherSubgroup)
        } else {
            Some(RaceCause::NoBarrier)
        }
    }
}
