//! Whether atomics may order the accesses of two workgroups.
//!
//! One workgroup hands data to another when it fences the data for the device and then writes an atomic, a *signal*,
//! which the other reads and heeds, a *wait*, before its own access.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::Log;
use super::order::{EventOrder, NEVER};
use crate::shader::instrument::{MemoryClass, MemoryScope, SiteRole};

#[derive(Clone, Copy, PartialEq)]
pub enum Handoff {
    /// The second workgroup waited on an atomic that the first signalled.
    Direct,
    /// A workgroup that is not in the log, or a chain of others, may have passed the word on.
    Possible,
    /// There were atomics on both sides, but no fence.
    Unfenced,
    None,
}

/// The resource and the byte of an atomic.
type AtomicAddress = (usize, u64);

#[derive(Default)]
struct WorkgroupSignals {
    /// Each in the order of time.
    signals: Vec<(u32, AtomicAddress)>,
    waits: Vec<(u32, AtomicAddress)>,
    /// The times of its fences for the device, by class.
    fences: [Vec<u32>; 3],
    first_waits: OnceLock<HashMap<AtomicAddress, u32>>,
}

impl WorkgroupSignals {
    fn first_waits(&self) -> &HashMap<AtomicAddress, u32> {
        self.first_waits
            .get_or_init(|| self.waits.iter().rev().map(|&(time, address)| (address, time)).collect())
    }

    fn signals_between(&self, start: u32, end: u32) -> bool {
        self.signals
            .get(self.signals.partition_point(|&(time, _)| time < start))
            .is_some_and(|&(time, _)| time < end)
    }
}

pub struct Handoffs<'a> {
    log: &'a Log<'a>,
    order: &'a EventOrder<'a>,
    workgroups: Vec<WorkgroupSignals>,
    /// Whether the shader has an atomic that it could wait on.
    can_wait: bool,
    /// For each workgroup, its last signal that another waits on, and its first wait that another signals.
    contacts: OnceLock<Vec<(Option<u32>, u32)>>,
}

/// For pairs of workgroups: the times of the second one's waits on the first, each with the last signal to any of them.
pub type WaitTimes = HashMap<(u16, u16), Vec<(u32, u32)>>;

impl<'a> Handoffs<'a> {
    pub fn new(log: &'a Log<'a>, order: &'a EventOrder<'a>) -> Self {
        let is_wait = |role| matches!(role, SiteRole::Atomic(atomic) if atomic.is_heeded);
        let is_global = |class| matches!(class, Some(MemoryClass::Buffer | MemoryClass::Image));
        let can_wait = log
            .sites
            .iter()
            .any(|site| is_wait(site.role) && is_global(site.target.memory.class()));
        let workgroups = order.workgroups.iter().map(|_| WorkgroupSignals::default()).collect();
        let mut handoffs = Self { log, order, workgroups, can_wait, contacts: OnceLock::new() };
        if can_wait {
            (0..log.events.len() as u32).for_each(|time| handoffs.add(time));
        }
        handoffs
    }

    fn add(&mut self, time: u32) {
        let event = self.log.events[time as usize];
        let role = self.log.site(event).role;
        let fence = match role {
            SiteRole::Barrier(_, fence) | SiteRole::Fence(fence) => fence,
            SiteRole::Atomic(atomic) => atomic.fence,
            _ => return,
        };
        let address = self.address(time);
        let workgroup = &mut self.workgroups[usize::from(event.workgroup)];
        for (times, scope) in workgroup.fences.iter_mut().zip(fence) {
            times.extend((scope == Some(MemoryScope::Device)).then_some(time));
        }
        if let (SiteRole::Atomic(atomic), Some(address)) = (role, address) {
            workgroup.signals.extend(atomic.writes.then_some((time, address)));
            workgroup.waits.extend(atomic.is_heeded.then_some((time, address)));
        }
    }

    fn address(&self, time: u32) -> Option<AtomicAddress> {
        let event = self.log.events[time as usize];
        let extent = self
            .log
            .extents
            .get(&self.log.site(event).target.memory)?
            .get(usize::from(event.element))?;
        Some((extent.resource, extent.start + extent.unit * u64::from(event.address)))
    }

    /// Whether a plain store clears a counter that its workgroup has read with an atomic. The last to draw a ticket does
    /// so, and needs no fence to know that the others' atomics are done.
    pub fn resets_a_counter(&self, earlier: u32, later: u32) -> bool {
        let [first, second] = [earlier, later].map(|time| self.log.events[time as usize]);
        let roles = (self.log.site(first).role, self.log.site(second).role);
        let first_wait = || {
            self.workgroups[usize::from(second.workgroup)]
                .first_waits()
                .get(&self.address(earlier)?)
        };
        matches!(roles, (SiteRole::Atomic(_), SiteRole::Write))
            && first_wait().is_some_and(|&time| time < later)
    }

    /// How the access at time `earlier` may be ordered before that at `later`, which is of another workgroup.
    pub fn between(&self, earlier: u32, later: u32, links: &mut WaitTimes) -> Handoff {
        let [from, to] = [earlier, later].map(|time| self.log.events[time as usize].workgroup);
        let [giver, taker] = [from, to].map(|workgroup| &self.workgroups[usize::from(workgroup)]);
        if !self.can_wait {
            return Handoff::None;
        } else if [from, to]
            .iter()
            .any(|&workgroup| self.order.workgroups[usize::from(workgroup)].cut < later)
        {
            return Handoff::Possible;
        } else if taker.waits.first().is_none_or(|&(time, _)| time >= later) {
            return Handoff::None;
        }
        let fence = self.fence_after(earlier);
        if !giver.signals_between(fence, later) {
            return if giver.signals_between(earlier + 1, later) { Handoff::Unfenced } else { Handoff::None };
        }
        let link = links.entry((from, to)).or_insert_with(|| link(giver, taker));
        let waited = &link[..link.partition_point(|&(wait, _)| wait < later)];
        if waited.last().is_some_and(|&(_, signal)| signal >= fence) {
            return Handoff::Direct;
        }
        let has_chain = || {
            let contacts = self.contacts.get_or_init(|| contacts(&self.workgroups));
            contacts[usize::from(from)].0 >= Some(fence) && contacts[usize::from(to)].1 < later
        };
        if !self.log.is_whole || has_chain() { Handoff::Possible } else { Handoff::None }
    }

    /// The first fence for the device that covers an access: its own thread's, or anyone's behind a barrier.
    fn fence_after(&self, time: u32) -> u32 {
        let event = self.log.events[time as usize];
        let standing = self.order.standings[time as usize];
        let class = self.log.site(event).target.memory.class().unwrap_or(MemoryClass::Buffer);
        let fences = &self.workgroups[usize::from(event.workgroup)].fences[class as usize];
        let behind_barrier = fences.get(fences.partition_point(|&fence| fence < standing.next_barrier));
        standing.release.device_fence.min(behind_barrier.copied().unwrap_or(NEVER))
    }
}

fn link(giver: &WorkgroupSignals, taker: &WorkgroupSignals) -> Vec<(u32, u32)> {
    let waits = taker.first_waits();
    let mut link: Vec<(u32, u32)> = giver
        .signals
        .iter()
        .filter_map(|(signal, address)| Some((*waits.get(address)?, *signal)))
        .collect();
    link.sort_unstable();
    let mut latest = 0;
    for (_, signal) in &mut link {
        latest = latest.max(*signal);
        *signal = latest;
    }
    link
}

fn contacts(workgroups: &[WorkgroupSignals]) -> Vec<(Option<u32>, u32)> {
    // The workgroup that uses each address so, or `None` if several do.
    let users = |list: fn(&WorkgroupSignals) -> &Vec<(u32, AtomicAddress)>| {
        let mut users: HashMap<AtomicAddress, Option<usize>> = HashMap::new();
        for (number, workgroup) in workgroups.iter().enumerate() {
            for (_, address) in list(workgroup) {
                users.entry(*address).or_insert(Some(number)).take_if(|user| *user != number);
            }
        }
        users
    };
    let signallers = users(|workgroup| &workgroup.signals);
    let waiters = users(|workgroup| &workgroup.waits);
    let contact = |(number, workgroup): (usize, &WorkgroupSignals)| {
        let has_another =
            |users: &HashMap<_, _>, address| users.get(address).is_some_and(|user| *user != Some(number));
        let heard = workgroup.signals.iter().rfind(|(_, address)| has_another(&waiters, address));
        let told = workgroup.waits.iter().find(|(_, address)| has_another(&signallers, address));
        (heard.map(|&(time, _)| time), told.map_or(NEVER, |&(time, _)| time))
    };
    workgroups.iter().enumerate().map(contact).collect()
}
