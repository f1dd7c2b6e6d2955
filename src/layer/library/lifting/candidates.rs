//! Decides which calls get copies.
//!
//! A call gets its number only when it is submitted, but the copies must be recorded before that. So every call that
//! may turn out to be a wanted one gets copies.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::super::link;
use super::super::memory::MemoryPool;
use super::super::support::lock;
use crate::layer::lifting::LiftOrder;
use crate::layer::protocol::Counter;

/// How many of a row's calls in one command buffer may get copies when they are only [`Likelihood::Possible`].
const SPECULATIVE_COPIES: u64 = 16;

/// The numbers that tell a row's calls of different sizes apart: a dispatch's workgroup counts, or a draw's counts of
/// vertices and instances. They are zeros for an indirect call.
pub type CallSize = [u32; 3];

/// The sizes that have a [`SizeClaim`] or have had their call copied, by row.
static CLAIMED: Mutex<BTreeMap<u32, BTreeSet<CallSize>>> = Mutex::new(BTreeMap::new());

/// Counts a command buffer's calls of each row that has a call to be lifted.
#[derive(Default)]
pub struct LiftCandidates {
    counts: HashMap<u32, u64>,
    /// The calls that are also counted in their rows' [`Counter::Waiting`], until the command buffer is first
    /// submitted or is reset.
    waiting: HashMap<u32, u64>,
}

/// A call that is to get copies.
pub struct CandidateCall {
    /// Its position among its row's calls in the command buffer, from 1.
    pub position: u64,
    pub claim: Option<SizeClaim>,
}

/// The right of one recorded call to be copied as the first of its size. If the call never runs, dropping this gives
/// the right to a later call.
pub struct SizeClaim {
    row: u32,
    size: CallSize,
    is_spent: AtomicBool,
}

impl SizeClaim {
    /// Returns `None` if the size is taken, or if the row has `most` sizes already.
    fn take(row: u32, size: CallSize, most: usize) -> Option<Self> {
        let mut claimed = lock(&CLAIMED);
        let sizes = claimed.entry(row).or_default();
        let is_free = sizes.len() < most && sizes.insert(size);
        is_free.then(|| Self { row, size, is_spent: false.into() })
    }

    /// Keeps the size taken for good. Returns whether this is the first time.
    pub fn spend(&self) -> bool {
        !self.is_spent.swap(true, Ordering::Relaxed)
    }
}

impl Drop for SizeClaim {
    fn drop(&mut self) {
        if !*self.is_spent.get_mut() {
            lock(&CLAIMED).entry(self.row).or_default().remove(&self.size);
        }
    }
}

impl LiftCandidates {
    /// Counts one more call of a row, and returns it if it is to get copies.
    ///
    /// `is_reusable` says whether the command buffer may be submitted more than once.
    pub fn add(
        &mut self,
        memory: &MemoryPool,
        row: u32,
        order: &LiftOrder,
        size: CallSize,
        is_reusable: bool,
    ) -> Option<CandidateCall> {
        let position = self.counts.entry(row).or_default();
        *position += 1;
        let position = *position;
        *self.waiting.entry(row).or_default() += 1;
        let waiting = link::add(row, Counter::Waiting, 1);

        let submitted = link::read(row, Counter::Calls);
        let likelihood_of = |&call: &u64| likelihood(call, submitted, position, waiting, is_reusable);
        let may_be_wanted = match order.wanted.iter().map(likelihood_of).max()? {
            Likelihood::None => false,
            Likelihood::Possible => memory.has_spare_room(),
            Likelihood::Likely => true,
        };
        let has_room = may_be_wanted || memory.has_spare_room();
        let claim = if order.sizes > 0 && has_room { SizeClaim::take(row, size, order.sizes) } else { None };
        (may_be_wanted || claim.is_some()).then_some(CandidateCall { position, claim })
    }

    /// How many calls of a row have been counted.
    pub fn count(&self, row: u32) -> u64 {
        self.counts.get(&row).copied().unwrap_or(0)
    }

    /// Adds the counts of a secondary command buffer to these.
    pub fn take_from(&mut self, secondary: &mut Self) {
        for (&row, count) in &secondary.counts {
            *self.counts.entry(row).or_default() += count;
        }
        for (row, count) in secondary.waiting.drain() {
            *self.waiting.entry(row).or_default() += count;
        }
    }

    /// Stops counting the calls as waiting.
    pub fn release(&mut self) {
        for (row, count) in self.waiting.drain() {
            link::counter(row, Counter::Waiting).fetch_sub(count, Ordering::Relaxed);
        }
    }
}

impl Drop for LiftCandidates {
    fn drop(&mut self) {
        self.release();
    }
}

/// How likely a recorded call is to become a certain call of its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Likelihood {
    None,
    /// It becomes that call only if command buffers are submitted more than once, or out of the order of recording.
    Possible,
    /// It becomes that call if its command buffer is submitted next, or if all are submitted in the order of
    /// recording.
    Likely,
}

/// Judges whether the call that is being recorded will get the number `call` of its row.
///
/// - `submitted` is the number of the row's calls that have been submitted.
/// - `position` is its position among the row's calls in its command buffer, from 1.
/// - `waiting` is the number of the row's calls that are recorded but not submitted, including this one.
fn likelihood(call: u64, submitted: u64, position: u64, waiting: u64, is_reusable: bool) -> Likelihood {
    let Some(ahead) = call.checked_sub(submitted).filter(|&ahead| ahead >= position) else {
        return Likelihood::None;
    };
    if ahead == position || ahead == waiting {
        Likelihood::Likely
    } else if position <= SPECULATIVE_COPIES && (is_reusable || ahead < waiting) {
        Likelihood::Possible
    } else {
        Likelihood::None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_dispatch_that_can_be_the_call_is_copied() {
        for (call, submitted, position, waiting, is_reusable, wanted) in [
            (1, 0, 1, 9, false, Likelihood::Likely),
            (1, 0, 2, 2, true, Likelihood::None),
            (1, 1, 1, 1, true, Likelihood::None),
            (900, 800, 40, 100, false, Likelihood::Likely),
            (900, 800, 1, 1, false, Likelihood::None),
            (900, 800, 1, 1, true, Likelihood::Possible),
            (3, 0, 1, 5, false, Likelihood::Possible),
        ] {
            assert_eq!(
                likelihood(call, submitted, position, waiting, is_reusable),
                wanted,
                "{call} {submitted} {position}"
            );
        }
    }
}
