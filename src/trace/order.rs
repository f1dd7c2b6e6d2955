//! Which accesses of one workgroup are ordered by its barriers and fences.

use super::Log;
use crate::shader::instrument::{Atomic, Fence, MemoryKind, MemoryScope, SiteRole};

/// A time or an epoch that does not come.
pub const NEVER: u32 = u32::MAX;

/// Where an event stands among its own thread's barriers and fences.
#[derive(Clone, Copy, Default)]
pub struct EventPosition {
    /// How many barriers of the workgroup came before it.
    pub epoch: u32,
    /// The time of the subgroup's latest barrier, or 0.
    latest_subgroup_barrier: u32,
    /// The time of the next control barrier of any scope.
    pub next_barrier: u32,
    pub release: Release,
}

/// When a thread's accesses to one class of memory become something that other threads may rely on.
#[derive(Clone, Copy)]
pub struct Release {
    /// The epoch from which they are ordered for the workgroup.
    epoch: u32,
    /// The time from which they are for the subgroup.
    in_subgroup: u32,
    /// The time of the first atomic write behind a fence for the workgroup.
    signal: u32,
    /// The time of the first fence for the device.
    pub device_fence: u32,
}

impl Default for Release {
    fn default() -> Self {
        Self { epoch: NEVER, in_subgroup: NEVER, signal: NEVER, device_fence: NEVER }
    }
}

#[derive(Clone, Copy)]
struct ThreadOrder {
    subgroup: Option<u32>,
    /// The time at which it ran out of budget. Nothing is known of it after that.
    cut: u32,
}

#[derive(Clone, Copy)]
pub struct WorkgroupOrder {
    /// The time of its first atomic that a thread heeds.
    first_wait: u32,
    /// The earliest cut of its threads.
    pub cut: u32,
}

pub struct EventOrder<'a> {
    log: &'a Log<'a>,
    pub standings: Vec<EventPosition>,
    threads: Vec<ThreadOrder>,
    pub workgroups: Vec<WorkgroupOrder>,
}

/// What lies ahead of a thread, in a walk back through the log.
#[derive(Clone, Copy)]
struct UpcomingEvents {
    /// The epoch that its next workgroup barrier begins.
    epoch: u32,
    subgroup_barrier: u32,
    barrier: u32,
    signal: u32,
    releases: [Release; 3],
}

impl UpcomingEvents {
    /// A fence releases what came before it at the next barrier or signal, which may be its own instruction.
    fn pass_fence(&mut self, fence: Fence, time: u32) {
        for (release, scope) in self.releases.iter_mut().zip(fence) {
            if scope >= Some(MemoryScope::Subgroup) {
                release.in_subgroup = self.subgroup_barrier;
            }
            if scope >= Some(MemoryScope::Workgroup) {
                release.epoch = self.epoch;
                release.signal = self.signal;
            }
            if scope == Some(MemoryScope::Device) {
                release.device_fence = time;
            }
        }
    }
}

impl<'a> EventOrder<'a> {
    pub fn new(log: &'a Log<'a>) -> Self {
        let workgroups = log.workgroups();
        let mut order = Self {
            log,
            standings: Vec::with_capacity(log.events.len()),
            threads: vec![ThreadOrder { subgroup: None, cut: NEVER }; workgroups * log.threads],
            workgroups: vec![WorkgroupOrder { first_wait: NEVER, cut: NEVER }; workgroups],
        };
        order.look_behind();
        order.look_ahead();
        order
    }

    fn look_behind(&mut self) {
        let log = self.log;
        let mut latest = vec![EventPosition::default(); self.threads.len()];
        let mut spent = vec![0; self.threads.len()];
        for (time, &event) in (0..).zip(log.events) {
            let thread = log.thread_of(event);
            let workgroup = &mut self.workgroups[usize::from(event.workgroup)];
            let site = log.site(event);
            self.standings.push(latest[thread]);
            match (site.role, site.target.memory) {
                (SiteRole::Read | SiteRole::Write, MemoryKind::Workgroup(_)) => continue,
                (SiteRole::Barrier(MemoryScope::Subgroup, _), _) => {
                    latest[thread].latest_subgroup_barrier = time;
                    self.threads[thread].subgroup = Some(event.value);
                }
                (SiteRole::Barrier(..), _) => latest[thread].epoch += 1,
                (SiteRole::Atomic(Atomic { is_heeded: true, .. }), _) => {
                    workgroup.first_wait = workgroup.first_wait.min(time);
                }
                _ => {}
            }
            spent[thread] += 1;
            if spent[thread] == log.budget {
                self.threads[thread].cut = time;
                workgroup.cut = workgroup.cut.min(time);
            }
        }
    }

    fn look_ahead(&mut self) {
        let log = self.log;
        let releases = [Release::default(); 3];
        let nothing =
            UpcomingEvents { epoch: NEVER, subgroup_barrier: NEVER, barrier: NEVER, signal: NEVER, releases };
        let mut threads = vec![nothing; self.threads.len()];
        for (time, (&event, standing)) in log.events.iter().zip(&mut self.standings).enumerate().rev() {
            let time = time as u32;
            let ahead = &mut threads[log.thread_of(event)];
            let site = log.site(event);
            match site.role {
                SiteRole::Barrier(scope, fence) => {
                    ahead.barrier = time;
                    if scope == MemoryScope::Subgroup {
                        ahead.subgroup_barrier = time;
                    } else {
                        ahead.epoch = standing.epoch + 1;
                    }
                    ahead.pass_fence(fence, time);
                }
                SiteRole::Fence(fence) => ahead.pass_fence(fence, time),
                SiteRole::Atomic(Atomic { writes: true, fence, .. }) => {
                    ahead.signal = time;
                    ahead.pass_fence(fence, time);
                }
                _ => {}
            }
            if let Some(class) = site.target.memory.class() {
                standing.release = ahead.releases[class as usize];
                standing.next_barrier = ahead.barrier;
            }
        }
    }

    /// Whether the access at time `earlier` is ordered before that at `later`, which is of the same workgroup.
    pub fn is_ordered(&self, earlier: u32, later: u32) -> bool {
        let [first, second] = [earlier, later].map(|time| self.log.events[time as usize]);
        if first.thread() == second.thread() {
            return true;
        }
        let release = self.standings[earlier as usize].release;
        let standing = self.standings[later as usize];
        let [giver, taker] = [first, second].map(|event| self.threads[self.log.thread_of(event)]);
        let by_subgroup = giver.subgroup == taker.subgroup
            && release.in_subgroup < later
            && standing.latest_subgroup_barrier > earlier;
        let workgroup = self.workgroups[usize::from(first.workgroup)];
        let by_atomics = release.signal < later && workgroup.first_wait.min(workgroup.cut) < later;
        release.epoch <= standing.epoch || by_subgroup || by_atomics || giver.cut < later
    }

    /// Whether the threads of two events are known to be in different subgroups.
    pub fn are_subgroups_apart(&self, earlier: u32, later: u32) -> bool {
        let subgroup = |time: u32| self.threads[self.log.thread_of(self.log.events[time as usize])].subgroup;
        subgroup(earlier)
            .zip(subgroup(later))
            .is_some_and(|(first, second)| first != second)
    }
}
