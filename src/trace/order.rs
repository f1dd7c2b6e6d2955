//! Works out which accesses of one workgroup are ordered by its barriers and fences.
//!
//! An *epoch* is the stretch between two of a workgroup's barriers, and they are numbered from 0. A *signal*
//! is an atomic that writes, and a *wait* is an atomic whose result the thread uses.

use super::Log;
use crate::shader::instrument::{Atomic, Fence, MemoryKind, MemoryScope, SiteRole};

/// Stands for a time or an epoch that never comes.
pub const NEVER: u32 = u32::MAX;

/// Where an event stands among its own thread's barriers and fences.
#[derive(Clone, Copy, Default)]
pub struct EventPosition {
    /// How many barriers of the workgroup came before the event.
    pub epoch: u32,
    /// The time of the thread's latest subgroup barrier, or 0.
    latest_subgroup_barrier: u32,
    /// The time of the thread's next control barrier, of any scope.
    pub next_barrier: u32,
    /// When the access is released to other threads.
    pub release: Release,
}

/// When a thread's accesses to one class of memory are released, so that other threads may rely on them.
#[derive(Clone, Copy)]
pub struct Release {
    /// The epoch from which the accesses are ordered for the workgroup.
    epoch: u32,
    /// The time from which the accesses are ordered for the subgroup.
    in_subgroup: u32,
    /// The time of the first signal that follows a fence for the workgroup.
    signal: u32,
    /// The time of the first fence for the device.
    pub device_fence: u32,
}

impl Default for Release {
    fn default() -> Self {
        Self { epoch: NEVER, in_subgroup: NEVER, signal: NEVER, device_fence: NEVER }
    }
}

/// What the log shows of one thread as a whole.
#[derive(Clone, Copy)]
struct ThreadOrder {
    /// The thread's subgroup, which is known only if it passed a subgroup barrier.
    subgroup: Option<u32>,
    /// The time at which the thread ran out of budget. Nothing is known of it after that.
    out_of_budget_at: u32,
}

/// What the log shows of one workgroup as a whole.
#[derive(Clone, Copy)]
pub struct WorkgroupOrder {
    /// The time of the workgroup's first wait.
    first_wait: u32,
    /// The earliest time at which one of its threads ran out of budget.
    pub out_of_budget_at: u32,
}

/// The order that barriers and fences put on the events of a log.
pub struct EventOrder<'a> {
    log: &'a Log<'a>,
    /// The position of each event, by its time.
    pub positions: Vec<EventPosition>,
    /// Each thread, by [`Log::thread_of`].
    threads: Vec<ThreadOrder>,
    /// Each workgroup, by its index in the sample.
    pub workgroups: Vec<WorkgroupOrder>,
}

/// What lies ahead of a thread, in a walk back through the log.
#[derive(Clone, Copy)]
struct UpcomingEvents {
    /// The epoch that the thread's next workgroup barrier begins.
    epoch: u32,
    /// The time of its next subgroup barrier.
    subgroup_barrier: u32,
    /// The time of its next control barrier of any scope.
    barrier: u32,
    /// The time of its next signal.
    signal: u32,
    /// When an access at this point is released, by class of memory.
    releases: [Release; 3],
}

impl UpcomingEvents {
    /// Takes a fence into account. It releases what came before it at the next barrier or signal, which may
    /// be the fence's own instruction.
    fn apply_fence(&mut self, fence: Fence, time: u32) {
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
            positions: Vec::with_capacity(log.events.len()),
            threads: vec![ThreadOrder { subgroup: None, out_of_budget_at: NEVER }; workgroups * log.threads],
            workgroups: vec![WorkgroupOrder { first_wait: NEVER, out_of_budget_at: NEVER }; workgroups],
        };
        order.scan_forwards();
        order.scan_backwards();
        order
    }

    /// Finds what comes before each event, and when each thread runs out of budget.
    fn scan_forwards(&mut self) {
        let log = self.log;
        let mut latest = vec![EventPosition::default(); self.threads.len()];
        let mut events_logged = vec![0; self.threads.len()];
        for (time, &event) in (0..).zip(log.events) {
            let thread = log.thread_of(event);
            let workgroup = &mut self.workgroups[usize::from(event.workgroup)];
            let site = log.site(event);
            self.positions.push(latest[thread]);
            match (site.role, site.target.memory) {
                // These have a budget of their own, and order nothing.
                (SiteRole::Read | SiteRole::Write, MemoryKind::Workgroup(_)) => continue,
                (SiteRole::Barrier(MemoryScope::Subgroup, _), _) => {
                    latest[thread].latest_subgroup_barrier = time;
                    self.threads[thread].subgroup = Some(event.value);
                }
                (SiteRole::Barrier(..), _) => latest[thread].epoch += 1,
                (SiteRole::Atomic(Atomic { is_result_used: true, .. }), _) => {
                    workgroup.first_wait = workgroup.first_wait.min(time);
                }
                _ => {}
            }

            events_logged[thread] += 1;
            if events_logged[thread] == log.budget {
                self.threads[thread].out_of_budget_at = time;
                workgroup.out_of_budget_at = workgroup.out_of_budget_at.min(time);
            }
        }
    }

    /// Finds what comes after each access: the next barrier, and the fences that release the access.
    fn scan_backwards(&mut self) {
        let log = self.log;
        let releases = [Release::default(); 3];
        let nothing =
            UpcomingEvents { epoch: NEVER, subgroup_barrier: NEVER, barrier: NEVER, signal: NEVER, releases };
        let mut threads = vec![nothing; self.threads.len()];
        for (time, (&event, position)) in log.events.iter().zip(&mut self.positions).enumerate().rev() {
            let time = time as u32;
            let ahead = &mut threads[log.thread_of(event)];
            let site = log.site(event);
            match site.role {
                SiteRole::Barrier(scope, fence) => {
                    ahead.barrier = time;
                    if scope == MemoryScope::Subgroup {
                        ahead.subgroup_barrier = time;
                    } else {
                        ahead.epoch = position.epoch + 1;
                    }
                    ahead.apply_fence(fence, time);
                }
                SiteRole::Fence(fence) => ahead.apply_fence(fence, time),
                SiteRole::Atomic(Atomic { writes: true, fence, .. }) => {
                    ahead.signal = time;
                    ahead.apply_fence(fence, time);
                }
                _ => {}
            }

            if let Some(class) = site.target.memory.class() {
                position.release = ahead.releases[class as usize];
                position.next_barrier = ahead.barrier;
            }
        }
    }

    /// Whether the access at time `earlier` is ordered before the access at `later`, which is of the same
    /// workgroup. Where the log is incomplete, they are taken to be ordered.
    pub fn is_ordered(&self, earlier: u32, later: u32) -> bool {
        let first = self.log.event(earlier);
        let second = self.log.event(later);
        if first.thread() == second.thread() {
            return true;
        }
        let release = self.positions[earlier as usize].release;
        let position = self.positions[later as usize];
        let sender = self.threads[self.log.thread_of(first)];
        let receiver = self.threads[self.log.thread_of(second)];
        let workgroup = self.workgroups[usize::from(first.workgroup)];

        let by_workgroup_barrier = release.epoch <= position.epoch;
        let by_subgroup_barrier = sender.subgroup == receiver.subgroup
            && release.in_subgroup < later
            && position.latest_subgroup_barrier > earlier;
        let by_atomics =
            release.signal < later && workgroup.first_wait.min(workgroup.out_of_budget_at) < later;
        by_workgroup_barrier || by_subgroup_barrier || by_atomics || sender.out_of_budget_at < later
    }

    /// Whether the threads of two events are known to be in different subgroups.
    pub fn are_subgroups_apart(&self, earlier: u32, later: u32) -> bool {
        let subgroup = |time: u32| self.threads[self.log.thread_of(self.log.event(time))].subgroup;
        subgroup(earlier)
            .zip(subgroup(later))
            .is_some_and(|(first, second)| first != second)
    }
}
