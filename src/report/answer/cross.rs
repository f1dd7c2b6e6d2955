//! Whether the native result holds in Dawn.

use super::on;
use crate::report::tables::cross::{leaders, slowdown};
use crate::results::{Cross, Verdict};
use crate::words::sentence;
use crate::words::{counted, factor, listed, span};

pub fn answer(record: &Cross) -> String {
    let with = |agree| record.results.iter().filter(move |result| result.agree == agree);
    let agreeing = with(Some(true)).count();
    let all = counted(record.results.len(), "result");
    let mut clauses =
        vec![format!("Outputs agree natively and in Dawn for {agreeing} of {all} {}", on(&record.device))];
    for (agree, trouble) in [(Some(false), "they DISAGREE for"), (None, "Dawn did not run")] {
        let arms = listed(with(agree).map(|result| &result.arm));
        clauses.extend((!arms.is_empty()).then(|| format!("{trouble} {arms}")));
    }
    let unchecked = with(Some(true))
        .filter(|result| result.native.verdict == Verdict::Unchecked)
        .count();
    clauses.extend(
        (unchecked > 0)
            .then(|| format!("{unchecked} of those are unchecked, since a blank output would agree too")),
    );
    let same_device = record.dawn.as_ref().is_some_and(|dawn| dawn.same_device != Some(false));
    let ratios: Vec<_> = record.results.iter().filter(|_| same_device).filter_map(slowdown).collect();
    clauses.extend((!ratios.is_empty()).then(|| format!("Dawn takes {}× as long", span(ratios, factor))));
    let cases = leaders(record);
    if !cases.is_empty() {
        let same = cases.iter().filter(|case| case.overlap()).count();
        clauses.push(format!("one arm leads or ties on both in {same} of {}", counted(cases.len(), "case")));
    }
    sentence(clauses, &record.stopped)
}
