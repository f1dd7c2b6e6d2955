//! The finding of `cross`: whether the native outputs, times and ranking hold in Dawn.

use super::on_device;
use crate::report::tables::cross::{leaders_by_case, slowdown};
use crate::results::{Cross, Verdict};
use crate::words::{counted, factor, join_clauses, listed, span};

pub fn finding(record: &Cross) -> String {
    let agreeing: Vec<_> = record.results.iter().filter(|result| result.agree == Some(true)).collect();
    let mut clauses = vec![format!(
        "Outputs agree natively and in Dawn for {} of {} {}",
        agreeing.len(),
        counted(record.results.len(), "result"),
        on_device(&record.device)
    )];

    let native_only = record.results.iter().filter(|result| result.agree.is_none());
    let native_only = listed(native_only.map(|result| &result.arm));
    if !native_only.is_empty() {
        clauses.push(format!("Dawn did not run {native_only}"));
    }

    let unchecked = agreeing
        .iter()
        .filter(|result| result.native.verdict == Verdict::Unchecked)
        .count();
    if unchecked > 0 {
        clauses.push(format!("{unchecked} of those are unchecked, since a blank output would agree too"));
    }

    let may_be_same_device = record.dawn.as_ref().is_some_and(|dawn| dawn.same_device != Some(false));
    let slowdowns: Vec<f64> = record.results.iter().filter_map(slowdown).collect();
    if may_be_same_device && !slowdowns.is_empty() {
        clauses.push(format!("Dawn takes {}× as long", span(slowdowns, factor)));
    }

    let cases = leaders_by_case(record);
    if !cases.is_empty() {
        let same = cases.iter().filter(|case| case.share_a_leader()).count();
        clauses.push(format!("one arm leads or ties on both in {same} of {}", counted(cases.len(), "case")));
    }
    join_clauses(&clauses)
}
