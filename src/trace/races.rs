//! Finds pairs of accesses to the same bytes that nothing orders.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::Log;
use super::handoffs::{Handoff, Handoffs, WaitTimes};
use super::order::EventOrder;
use crate::shader::instrument::record::Event;
use crate::shader::instrument::{Atomic, MemoryKind, SiteRole};

/// How many unordered accesses of one kind to one cell are kept, for later ones to be held against. So a cell that
/// thousands of threads read costs no more for each than one that few do.
const KEPT: usize = 4;
/// The largest cell, in bytes.
const LARGEST_CELL: u64 = 64;
/// The most cells that all the accesses of a log may cover. Beyond that, only the start of each long one is looked at.
const MOST_TOUCHES: u64 = 1 << 25;

/// Two accesses that touch the same bytes, of which one writes.
#[derive(Clone, Copy, Debug)]
pub struct Race {
    pub earlier: Event,
    pub later: Event,
    pub cause: RaceCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RaceCause {
    NoBarrier,
    /// A barrier lies between them, but does not name this memory.
    OtherMemory,
    /// The threads have subgroup barriers, but are in different subgroups.
    OtherSubgroup,
    OtherWorkgroup,
    /// They are in different workgroups, with atomics between them but no fence.
    NoFence,
    /// Atomics may order them, in a way that the log does not show. This is no finding.
    Unknown,
}

/// One race for each pair of sites, and apart from that one of [`RaceCause::Unknown`].
type RacesBySites = BTreeMap<(bool, usize, usize), Race>;

/// A cell of memory that an access touches. These sort by cell, and then by time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct CellAccess {
    /// A resource, or a variable of one workgroup.
    space: u64,
    cell: u32,
    time: u32,
}

/// One race for each pair of sites that has any, in the order of the sites.
pub fn races(log: &Log) -> Vec<Race> {
    let (order, touches) = rayon::join(|| EventOrder::new(log), || touches(log));
    let handoffs = Handoffs::new(log, &order);
    let cells = touches
        .par_chunk_by(|a, b| (a.space, a.cell) == (b.space, b.cell))
        .filter(|cell| cell.len() > 1);
    let scanner = || Scanner {
        log,
        order: &order,
        handoffs: &handoffs,
        links: WaitTimes::new(),
        kept: Default::default(),
        found: RacesBySites::new(),
    };
    let parts: Vec<RacesBySites> = cells.fold(scanner, Scanner::scan).map(|scanner| scanner.found).collect();
    let mut found = RacesBySites::new();
    parts
        .into_iter()
        .flat_map(RacesBySites::into_values)
        .for_each(|race| add(&mut found, race));
    found.into_values().collect()
}

/// Keeps the race of the earliest threads, so that a report is the same from run to run.
fn add(found: &mut RacesBySites, race: Race) {
    let rank = |race: &Race| {
        let mut threads =
            [race.earlier, race.later].map(|event| (event.workgroup, event.thread(), event.address));
        threads.sort_unstable();
        threads
    };
    let [first, second] = [race.earlier.site(), race.later.site()];
    let known = found
        .entry((race.cause == RaceCause::Unknown, first.min(second), first.max(second)))
        .or_insert(race);
    if rank(&race) < rank(known) {
        *known = race;
    }
}

/// The space of an access, its first byte there, and its length.
fn span(log: &Log, event: Event) -> Option<(u64, u64, u64)> {
    let target = &log.site(event).target;
    let bytes = u64::from(target.bytes);
    if let MemoryKind::Workgroup(variable) = target.memory {
        let space = (u64::from(event.workgroup) + 1) << 32 | u64::from(variable);
        return Some((space, event.address.into(), bytes));
    }
    target.memory.class()?;
    let extent = log.extents.get(&target.memory)?.get(usize::from(event.element))?;
    Some((extent.resource as u64, extent.start + extent.unit * u64::from(event.address), extent.unit * bytes))
}

/// Every cell of every access, sorted. Cells are as large as they can be without an access covering part of one.
fn touches(log: &Log) -> Vec<CellAccess> {
    let spans = || {
        log.events
            .par_iter()
            .enumerate()
            .filter_map(|(time, &event)| Some((time as u32, span(log, event)?)))
    };
    let all_bits = spans()
        .map(|(_, (_, start, bytes))| start | bytes)
        .reduce(|| LARGEST_CELL, |a, b| a | b);
    let shift = all_bits.trailing_zeros();
    let all_cells: u64 = spans().map(|(_, (_, _, bytes))| bytes >> shift).sum();
    let longest =
        if all_cells > MOST_TOUCHES { MOST_TOUCHES / log.events.len() as u64 } else { all_cells } as usize;
    let cells = |(time, (space, start, bytes)): (u32, (u64, u64, u64))| {
        (start >> shift..(start + bytes) >> shift)
            .take(longest)
            .map(move |cell| CellAccess { space, cell: cell as u32, time })
    };
    let mut touches: Vec<CellAccess> = spans().flat_map_iter(cells).collect();
    touches.par_sort_unstable();
    touches
}

/// The kinds of access, by their places in [`Scanner::kept`].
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

struct Scanner<'a> {
    log: &'a Log<'a>,
    order: &'a EventOrder<'a>,
    handoffs: &'a Handoffs<'a>,
    links: WaitTimes,
    /// The times of some earlier accesses to the cell in hand.
    kept: [Vec<u32>; 4],
    found: RacesBySites,
}

impl Scanner<'_> {
    fn event(&self, time: u32) -> Event {
        self.log.events[time as usize]
    }

    fn scan(mut self, cell: &[CellAccess]) -> Self {
        self.kept.iter_mut().for_each(Vec::clear);
        for &CellAccess { time, .. } in cell {
            let (kind, conflicting) = kind_of(self.log.site(self.event(time)).role);
            for &other in conflicting {
                for index in 0..self.kept[other].len() {
                    let earlier = self.kept[other][index];
                    let [first, second] = [earlier, time].map(|time| self.event(time));
                    let is_same_store = kind == WRITE && other == WRITE && first.value == second.value;
                    if !is_same_store && let Some(cause) = self.cause(earlier, time) {
                        add(&mut self.found, Race { earlier: first, later: second, cause });
                    }
                }
            }
            self.keep(kind, time);
        }
        self
    }

    /// Whatever races with an access that is ordered before this one races with this one too, so that one can go. Of the
    /// rest, those that are most unlike each other stay.
    fn keep(&mut self, kind: usize, time: u32) {
        let mut kept = std::mem::take(&mut self.kept[kind]);
        let is_neighbour = |earlier: u32| self.event(earlier).workgroup == self.event(time).workgroup;
        kept.retain(|&earlier| !(is_neighbour(earlier) && self.order.is_ordered(earlier, time)));
        if kept.len() == KEPT {
            let is_alike =
                |&earlier: &u32| is_neighbour(earlier) && !self.order.are_subgroups_apart(earlier, time);
            let is_twin =
                |earlier: &u32| is_alike(earlier) && self.event(*earlier).site() == self.event(time).site();
            let likest = kept.iter().rposition(is_twin).or_else(|| kept.iter().rposition(is_alike));
            kept.remove(likest.unwrap_or(KEPT - 1));
        }
        kept.push(time);
        self.kept[kind] = kept;
    }

    /// Why two accesses are not ordered, unless they are.
    fn cause(&mut self, earlier: u32, later: u32) -> Option<RaceCause> {
        let epoch = |time: u32| self.order.standings[time as usize].epoch;
        let cause = if self.event(earlier).workgroup != self.event(later).workgroup {
            match self.handoffs.between(earlier, later, &mut self.links) {
                Handoff::Direct => return None,
                Handoff::Possible => RaceCause::Unknown,
                Handoff::Unfenced => RaceCause::NoFence,
                Handoff::None => RaceCause::OtherWorkgroup,
            }
        } else if self.order.is_ordered(earlier, later) {
            return None;
        } else if epoch(earlier) != epoch(later) {
            RaceCause::OtherMemory
        } else if self.order.are_subgroups_apart(earlier, later) {
            RaceCause::OtherSubgroup
        } else {
            RaceCause::NoBarrier
        };
        (!self.handoffs.resets_a_counter(earlier, later)).then_some(cause)
    }
}
