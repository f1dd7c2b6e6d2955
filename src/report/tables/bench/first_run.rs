//! The short tables of a plain `vkarms bench`, which is a newcomer's first run: one case of each suite, with a line on
//! what each arm is.

use super::columns::start_arm_table;
use super::remarks::{add_conditions_and_notes, failed_arms};
use crate::report::suite_results::{ArmEntry, SuiteResults, suites};
use crate::results::{Bench, Measurement};
use crate::table::{ColumnRole, Table};
use crate::words::counted;

/// `describe_arm` says in a line what a result's arm is.
pub fn first_run_tables(record: &Bench, describe_arm: &dyn Fn(&Measurement) -> &'static str) -> Vec<Table> {
    // The blank table takes the conditions, so that they stand above the first suite's title.
    let mut tables = vec![Table::default()];
    tables.extend(suites(record).iter().filter_map(|suite| suite_table(suite, describe_arm)));
    add_conditions_and_notes(record, &mut tables);

    let next_steps = format!(
        "An arm is one way to do a job, and p10 is the time that its fastest tenth of runs beat. \
         For every case, with registers and occupancy, run `vkarms bench {}`. \
         For your own kernels, start with `vkarms init FOLDER`.",
        crate::suites::names().join("` or `")
    );
    tables.last_mut().expect("there is a table").notes.push(next_steps);
    tables
}

/// Shows a suite's heaviest case: of the cases in which most arms ran, the one that takes its fastest arm longest.
fn suite_table(suite: &SuiteResults, describe_arm: &dyn Fn(&Measurement) -> &'static str) -> Option<Table> {
    let best_time = |case: &[ArmEntry]| {
        let times = case.iter().filter_map(|entry| entry.result.time.p10_us);
        times.reduce(f64::min).unwrap_or(0.0)
    };
    let heaviest = suite
        .cases()
        .max_by(|a, b| a.len().cmp(&b.len()).then(best_time(a).total_cmp(&best_time(b))))?;

    let title = match suite.cases().count() {
        1 => suite.name.into(),
        count => {
            let label = suite.case_label(&heaviest[0].result.case);
            format!("{} at {label}, the heaviest of {}", suite.name, counted(count, "case"))
        }
    };
    let entries: Vec<_> = heaviest.iter().collect();
    let mut table = start_arm_table(&title, &entries);
    table.column(ColumnRole::Answer, "idea", |entry| describe_arm(entry.result));
    Some(Table { failures: failed_arms(suite), ..table.finish() })
}
