//! Tests the search for races against a comparison of every pair of accesses.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::shader::instrument::{AccessTarget, Atomic, MemoryScope, SiteRole};

const THREADS: u32 = 6;
/// Indices into [`sites`].
const WRITE: u32 = 1;
const BARRIER: u32 = 3;

/// A read, a write and an atomic of one word of workgroup memory, and a barrier.
fn sites() -> Vec<Site> {
    let atomic = Atomic { writes: true, is_result_used: true, fence: [None; 3] };
    let target = AccessTarget { memory: MemoryKind::Workgroup(1), bytes: 4, ..AccessTarget::default() };
    let access = |role| Site { role, target: target.clone(), ..Site::default() };
    let role = SiteRole::Barrier(MemoryScope::Workgroup, [Some(MemoryScope::Workgroup), None, None]);
    vec![
        access(SiteRole::Read),
        access(SiteRole::Write),
        access(SiteRole::Atomic(atomic)),
        Site { role, ..Site::default() },
    ]
}

/// One thread's access to one word.
#[derive(Clone, Copy, Debug)]
struct TestAccess {
    site: u32,
    thread: u32,
    word: u32,
}

fn any_access() -> impl Strategy<Value = TestAccess> {
    (0..BARRIER, 0..THREADS, 0..12u32).prop_map(|(site, thread, word)| TestAccess { site, thread, word })
}

/// Whether two threads touch one word, other than both by reads or both by atomics.
fn has_race(accesses: &[TestAccess]) -> bool {
    let conflict = |a: &TestAccess, b: &TestAccess| {
        a.thread != b.thread && a.word == b.word && (a.site != b.site || a.site == WRITE)
    };
    accesses.iter().any(|a| accesses.iter().any(|b| conflict(a, b)))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default()
    })]
    #[test]
    fn a_race_is_found_exactly_where_two_threads_conflict_between_two_barriers(
        epochs in prop::collection::vec(prop::collection::vec(any_access(), 0..7), 1..4),
    ) {
        let mut events = Vec::new();
        for accesses in &epochs {
            for &TestAccess { site, thread, word } in accesses {
                let mut event = Event::new(site, thread);
                event.address = 4 * word;
                event.value = thread;
                events.push(event);
            }
            events.extend((0..THREADS).map(|thread| Event::new(BARRIER, thread)));
        }
        let log = Log {
            events: &events,
            sites: &sites(),
            threads: THREADS as usize,
            budget: u32::MAX,
            is_whole: true,
            extents: &Extents::new(),
        };
        prop_assert_eq!(!find_races(&log).is_empty(), epochs.iter().any(|accesses| has_race(accesses)));
    }
}
