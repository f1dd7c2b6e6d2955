//! What the tables and the answer of `profile` both need: the profiled arms, and names for what bounds them.

use super::suite_results::{ArmEntry, SuiteResults};
use crate::results::{ArmProfile, Bench, Bound, LineCost, Measurement, Place};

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

/// The entries of each case of a suite. The case whose fastest arm takes longest comes first, since that is where there
/// is most to gain.
pub fn cases_slowest_first<'suite, 'a>(suite: &'suite SuiteResults<'a>) -> Vec<&'suite [ArmEntry<'a>]> {
    let best_us = |entries: &[ArmEntry]| {
        let times = entries.iter().filter_map(|entry| entry.result.time.p10_us);
        times.reduce(f64::min).unwrap_or_default()
    };
    let mut cases: Vec<_> = suite.cases().collect();
    cases.sort_by(|a, b| best_us(b).total_cmp(&best_us(a)));
    cases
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
        place.line_in(record.sources.get(key)?)
    }
}

/// The name by which a page links to the view of a profiled arm's source.
pub fn link_name(result: &Measurement) -> String {
    format!("costs of {} {} from {} at {}", result.suite, result.arm, result.compiler, result.case)
}

/// The name by which a page links to one of an arm's costliest lines.
pub fn line_link_name(result: &Measurement, place: &Place) -> String {
    format!("{}: {place}", link_name(result))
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
