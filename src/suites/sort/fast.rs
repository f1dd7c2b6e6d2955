//! The `fast` sort's choice of method, which the lbvh suite shares.

use super::job::Job;
use super::{radix, ranking};
use crate::plan::{Draft, Limits};

/// The longest list that is ranked. Twice as many keys would be four times the work.
const MOST_RANKED: u32 = 1 << 16;

pub fn sort(plan: &mut Draft, job: &Job, limits: &Limits) {
    if job.capacity <= MOST_RANKED {
        ranking::sort(plan, job, limits);
    } else if radix::require_onesweep(limits).is_ok() {
        radix::onesweep(plan, job, &job.variant(radix::SWEEP));
    } else {
        radix::tiled(plan, job);
    }
}
