//! Works out whether atomics may order the accesses of two workgroups.
//!
//! One workgroup hands data to another when it fences the data for the device and then writes an atomic, which is
//! a *signal*. The other reads that atomic and uses the result, which is a *wait*, before its own access.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::Log;
use super::order::{EventOrder, NEVER};
use crate::shader::instrument::{MemoryClass, MemoryScope, SiteRole};

/// How atomics order an access of one workgroup, the sender, before an access of another, the receiver.
#[derive(Clone, Copy, PartialEq)]
pub enum Handoff {
    /// The receiver waited on an atomic that the sender signalled.
    Direct,
    /// A workgroup that is not in the log, or a chain of others, may have passed the signal on.
    Possible,
    /// There were atomics on both sides, but no fence.
    Unfenced,
    /// No atomics order the accesses.
    None,
}

/// Where an atomic is in memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct AtomicAddress {
    resource: usize,
    offset: u64,
}

/// A signal or a wait.
#[derive(Clone, Copy)]
struct AtomicEvent {
    time: u32,
    address: AtomicAddress,
}

/// The signals, waits and fences of one workgroup, each in the order of time.
#[derive(Default)]
struct WorkgroupSignals {
    signals: Vec<AtomicEvent>,
    waits: Vec<AtomicEvent>,
    /// The times of its fences for the device, by class of memory.
    fences: [Vec<u32>; 3],
    /// The cache of [`Self::first_waits`].
    first_waits: OnceLock<HashMap<AtomicAddress, u32>>,
}

impl WorkgroupSignals {
    /// The time of the first wait on each address.
    fn first_waits(&self) -> &HashMap<AtomicAddress, u32> {
        // In reverse, so that an earlier wait replaces a later one.
        self.first_waits
            .get_or_init(|| self.waits.iter().rev().map(|wait| (wait.address, wait.time)).collect())
    }

    /// Whether the workgroup signals at any time in `start..end`.
    fn signals_between(&self, start: u32, end: u32) -> bool {
        let first = self.signals.partition_point(|signal| signal.time < start);
        self.signals.get(first).is_some_and(|signal| signal.time < end)
    }
}

/// When a workgroup is in contact with any other, and so could be an end of a chain of handoffs.
struct WorkgroupContacts {
    /// The time of its last signal on an address that another workgroup waits on.
    last_signal: Option<u32>,
    /// The time of its first wait on an address that another workgroup signals, or [`NEVER`].
    first_wait: u32,
}

/// A receiver's first wait on an address that a sender signals. These sort by the time of the wait.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct MatchedWait {
    wait: u32,
    /// The time of the sender's last signal on the address of this wait, or of any earlier one.
    last_signal: u32,
}

/// A cache of the matched waits between pairs of workgroups, by sender and receiver.
pub type WaitTimes = HashMap<(u16, u16), Vec<MatchedWait>>;

/// The signals and waits of all the workgroups in a log.
pub struct Handoffs<'a> {
    log: &'a Log<'a>,
    order: &'a EventOrder<'a>,
    /// Each workgroup, by its index in the sample.
    workgroups: Vec<WorkgroupSignals>,
    /// Whether the shader has any atomic on a buffer or an image that it could wait on.
    can_wait: bool,
    /// The contacts of each workgroup, which are worked out when they are first needed.
    contacts: OnceLock<Vec<WorkgroupContacts>>,
}

impl<'a> Handoffs<'a> {
    pub fn new(log: &'a Log<'a>, order: &'a EventOrder<'a>) -> Self {
        let is_wait = |role| matches!(role, SiteRole::Atomic(atomic) if atomic.is_result_used);
        let is_global = |class| matches!(class, Some(MemoryClass::Buffer | MemoryClass::Image));
        let can_wait = log
            .sites
            .iter()
            .any(|site| is_wait(site.role) && is_global(site.target.memory.class()));

        let workgroups = order.workgroups.iter().map(|_| WorkgroupSignals::default()).collect();
        let mut handoffs = Self { log, order, workgroups, can_wait, contacts: OnceLock::new() };
        if can_wait {
            for time in 0..log.events.len() as u32 {
                handoffs.add_event(time);
            }
        }
        handoffs
    }

    /// Adds an event to its workgroup's lists, if it is a fence, a signal or a wait.
    fn add_event(&mut self, time: u32) {
        let event = self.log.event(time);
        let role = self.log.site(event).role;
        let fence = match role {
            SiteRole::Barrier(_, fence) | SiteRole::Fence(fence) => fence,
            SiteRole::Atomic(atomic) => atomic.fence,
            _ => return,
        };
        let address = self.address(time);
        let workgroup = &mut self.workgroups[usize::from(event.workgroup)];
        for (times, scope) in workgroup.fences.iter_mut().zip(fence) {
            if scope == Some(MemoryScope::Device) {
                times.push(time);
            }
        }

        if let SiteRole::Atomic(atomic) = role
            && let Some(address) = address
        {
            if atomic.writes {
                workgroup.signals.push(AtomicEvent { time, address });
            }
            if atomic.is_result_used {
                workgroup.waits.push(AtomicEvent { time, address });
            }
        }
    }

    /// The address of the access at this time, if it is in a buffer or an image.
    fn address(&self, time: u32) -> Option<AtomicAddress> {
        let (extent, offset) = self.log.locate(self.log.event(time))?;
        Some(AtomicAddress { resource: extent.resource, offset })
    }

    /// Whether `earlier` is an atomic on a counter, and `later` is a plain store to it by a workgroup that has read
    /// the counter with an atomic. The last workgroup to draw a ticket resets the counter so, and needs no fence to
    /// know that the others' atomics are done.
    pub fn resets_a_counter(&self, earlier: u32, later: u32) -> bool {
        let atomic = self.log.event(earlier);
        let store = self.log.event(later);
        let is_atomic = matches!(self.log.site(atomic).role, SiteRole::Atomic(_));
        if !is_atomic || self.log.site(store).role != SiteRole::Write {
            return false;
        }
        let Some(counter) = self.address(earlier) else { return false };
        let first_waits = self.workgroups[usize::from(store.workgroup)].first_waits();
        first_waits.get(&counter).is_some_and(|&time| time < later)
    }

    /// How the access at time `earlier` may be ordered before the access at `later`, which is of another workgroup.
    pub fn between(&self, earlier: u32, later: u32, cache: &mut WaitTimes) -> Handoff {
        if !self.can_wait {
            return Handoff::None;
        }
        let from = self.log.event(earlier).workgroup;
        let to = self.log.event(later).workgroup;
        let has_unlogged_events =
            |workgroup: u16| self.order.workgroups[usize::from(workgroup)].out_of_budget_at < later;
        if has_unlogged_events(from) || has_unlogged_events(to) {
            return Handoff::Possible;
        }

        let sender = &self.workgroups[usize::from(from)];
        let receiver = &self.workgroups[usize::from(to)];
        let has_waited = receiver.waits.first().is_some_and(|wait| wait.time < later);
        if !has_waited {
            return Handoff::None;
        }
        let fence = self.fence_after(earlier);
        if !sender.signals_between(fence, later) {
            return if sender.signals_between(earlier + 1, later) {
                Handoff::Unfenced
            } else {
                Handoff::None
            };
        }

        let matched = cache.entry((from, to)).or_insert_with(|| match_waits(sender, receiver));
        let in_time = &matched[..matched.partition_point(|matched| matched.wait < later)];
        if in_time.last().is_some_and(|matched| matched.last_signal >= fence) {
            return Handoff::Direct;
        }

        let has_chain = || {
            let contacts = self.contacts.get_or_init(|| find_contacts(&self.workgroups));
            contacts[usize::from(from)].last_signal >= Some(fence)
                && contacts[usize::from(to)].first_wait < later
        };
        if !self.log.is_whole || has_chain() { Handoff::Possible } else { Handoff::None }
    }

    /// The time of the first fence for the device that covers an access: a fence of its own thread, or of any
    /// thread of its workgroup after a barrier.
    fn fence_after(&self, time: u32) -> u32 {
        let event = self.log.event(time);
        let position = self.order.positions[time as usize];
        let class = self.log.site(event).target.memory.class().unwrap_or(MemoryClass::Buffer);
        let fences = &self.workgroups[usize::from(event.workgroup)].fences[class as usize];
        let after_barrier = fences.get(fences.partition_point(|&fence| fence < position.next_barrier));
        position.release.device_fence.min(after_barrier.copied().unwrap_or(NEVER))
    }
}

/// Pairs each of the sender's signals with the receiver's first wait on the same address.
fn match_waits(sender: &WorkgroupSignals, receiver: &WorkgroupSignals) -> Vec<MatchedWait> {
    let first_waits = receiver.first_waits();
    let mut matches = Vec::new();
    for signal in &sender.signals {
        if let Some(&wait) = first_waits.get(&signal.address) {
            matches.push(MatchedWait { wait, last_signal: signal.time });
        }
    }
    matches.sort_unstable();

    let mut latest = 0;
    for matched in &mut matches {
        latest = latest.max(matched.last_signal);
        matched.last_signal = latest;
    }
    matches
}

/// The contacts of each workgroup.
fn find_contacts(workgroups: &[WorkgroupSignals]) -> Vec<WorkgroupContacts> {
    let signallers = AddressUsers::new(workgroups.iter().map(|workgroup| &workgroup.signals[..]));
    let waiters = AddressUsers::new(workgroups.iter().map(|workgroup| &workgroup.waits[..]));
    let mut contacts = Vec::new();
    for (index, workgroup) in workgroups.iter().enumerate() {
        let last_signal = workgroup
            .signals
            .iter()
            .rfind(|signal| waiters.has_other(signal.address, index));
        let first_wait = workgroup.waits.iter().find(|wait| signallers.has_other(wait.address, index));
        contacts.push(WorkgroupContacts {
            last_signal: last_signal.map(|signal| signal.time),
            first_wait: first_wait.map_or(NEVER, |wait| wait.time),
        });
    }
    contacts
}

/// For each address, the only workgroup that uses it, or `None` if several do.
struct AddressUsers(HashMap<AtomicAddress, Option<usize>>);

impl AddressUsers {
    fn new<'e>(events_by_workgroup: impl Iterator<Item = &'e [AtomicEvent]>) -> Self {
        let mut users = HashMap::new();
        for (workgroup, events) in events_by_workgroup.enumerate() {
            for event in events {
                let user = users.entry(event.address).or_insert(Some(workgroup));
                if *user != Some(workgroup) {
                    *user = None;
                }
            }
        }
        Self(users)
    }

    /// Whether any workgroup but this one uses an address.
    fn has_other(&self, address: AtomicAddress, workgroup: usize) -> bool {
        self.0.get(&address).is_some_and(|user| *user != Some(workgroup))
    }
}
