//! What the tables and the answer of `profile` both need: the profiled arms, and names for what bounds them.

use super::suite_results::ArmEntry;
use crate::results::{ArmProfile, Bench, Bound, LineCost, Place};

/// An arm that was timed and profiled.
#[derive(Clone, Copy)]
pub struct ProfiledArm<'a> {
    pub entry: &'a ArmEntry<'a>,
    pub profile: &'a ArmProfile,
}

/// Those of some arms that were timed and profiled.
pub fn profiled<'a>(entries: &'a [ArmEntry<'a>]) -> Vec<ProfiledArm<'a>> {
    let timed = entries.iter().filter(|entry| entry.is_timed());
    timed
        .filter_map(|entry| Some(ProfiledArm { entry, profile: entry.result.profile.as_ref()? }))
        .collect()
}

impl<'a> ProfiledArm<'a> {
    /// The arm's lines that cost anything, costliest first.
    pub fn costliest_lines(self) -> Vec<&'a LineCost> {
        let mut lines: Vec<&LineCost> = self.profile.lines.iter().filter(|line| line.share > 0.0).collect();
        lines.sort_by(|a, b| b.share.total_cmp(&a.share));
        lines
    }

    /// The text of one of the arm's lines, if the record has its file.
    pub fn source_line(self, record: &'a Bench, place: &Place) -> Option<&'a str> {
        let key = self.profile.files.get(place.file.as_ref()?)?;
        let index = (place.line? as usize).checked_sub(1)?;
        record.sources.get(key)?.lines().nth(index)
    }
}

/// What a bound is called in a table, and after the words "bound by".
pub fn bound_name(bound: Bound) -> &'static str {
    match bound {
        Bound::Dram => "memory bandwidth",
        Bound::L2 => "the L2 cache",
        Bound::L1 => "the L1 cache",
        Bound::BankConflicts => "bank conflicts",
        Bound::Arithmetic => "arithmetic",
        Bound::Latency => "latency",
        Bound::Launch => "launching",
        Bound::Atomics => "atomics",
    }
}
