//! The short form of a run of every suite: one case of each, with what each arm is.

use super::columns::leading;
use super::remarks::{failures, frame};
use crate::report::suite_results::{ArmEntry, SuiteResults, suites};
use crate::results::{Bench, Measurement};
use crate::table::{ColumnRole, Table};
use crate::words::counted;

/// `idea` says in a line what an arm is.
pub fn tour(record: &Bench, idea: &dyn Fn(&Measurement) -> &'static str) -> Vec<Table> {
    let mut tables = vec![Table::default()];
    tables.extend(suites(record).iter().filter_map(|suite| summary(suite, idea)));
    frame(record, &mut tables);
    let more = format!(
        "An arm is one way to do a job, and p10 is the time that its fastest tenth of runs beat. \
         For every case, with registers and occupancy, run `vkarms bench {}`. \
         For your own kernels, start with `vkarms init FOLDER`.",
        crate::suites::names().join("` or `")
    );
    if let Some(last) = tables.last_mut() {
        last.notes.push(more);
    }
    tables
}

/// The case in which the most arms ran, and of those the one that takes the fastest arm longest.
fn summary(suite: &SuiteResults, idea: &dyn Fn(&Measurement) -> &'static str) -> Option<Table> {
    let work = |case: &[ArmEntry]| {
        case.iter()
            .filter_map(|entry| entry.result.time.p10_us)
            .reduce(f64::min)
            .unwrap_or(0.0)
    };
    let case = suite
        .cases()
        .max_by(|a, b| a.len().cmp(&b.len()).then(work(a).total_cmp(&work(b))))?;
    let title = match (suite.case_label(&case[0].result.case), suite.cases().count()) {
        (_, 1) => suite.name.into(),
        (place, cases) => format!("{} at {place}, the heaviest of {}", suite.name, counted(cases, "case")),
    };
    let entries: Vec<_> = case.iter().collect();
    let mut table = leading(&title, &entries);
    table.column(ColumnRole::Answer, "idea", |entry| idea(entry.result));
    Some(Table { failures: failures(suite), ..table.finish() })
}
