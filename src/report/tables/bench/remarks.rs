//! The sentences above and below a table of arms: the run's conditions, the leaders, the failures and other notes.

use crate::report::suite_results::{ArmEntry, SuiteResults};
use crate::report::tables::{CPU_CAVEAT, at_case};
use crate::report::{distinct, grouped, hazards, places, problems};
use crate::results::{Bench, Cache, Device, Measurement, Verdict};
use crate::suites::SUITES;
use crate::table::{FailedArm, Table, figure};
use crate::words::{counted, joined, listed};

/// Puts the run's conditions above its first table, and its notes below the last. If there is no table, it adds a
/// blank one to hold them.
pub fn add_conditions_and_notes(record: &Bench, tables: &mut Vec<Table>) {
    if tables.is_empty() {
        tables.push(Table::default());
    }
    tables[0].lead.splice(0..0, describe_conditions(record));

    let last = tables.last_mut().expect("there is a table");
    last.notes.extend(notes(record));
    last.fine_print.extend(fine_print(record));
    hazards::add_remarks(last, &record.results);
}

/// Whether any arm of the run has a time.
pub fn is_timed(record: &Bench) -> bool {
    record.results.iter().any(|result| result.time.p10_us.is_some())
}

/// A note for each ranked case that names its leaders. There are none if one arm leads every case or all arms always
/// tie, since the run's answer says so.
pub fn leader_notes(suite: &SuiteResults) -> Vec<String> {
    let has_interval =
        |entry: &ArmEntry| entry.result.ratio.as_ref().is_some_and(|ratio| ratio.interval.is_some());
    let ranked_cases: Vec<_> = suite.cases().filter(|case| case.iter().any(has_interval)).collect();
    let timed: Vec<&ArmEntry> = ranked_cases
        .iter()
        .copied()
        .flatten()
        .filter(|entry| entry.is_timed())
        .collect();
    let all_leaders = distinct(timed.iter().filter(|entry| entry.leads).map(|entry| entry.label()));
    if all_leaders.len() == 1 || timed.iter().all(|entry| entry.leads) {
        return Vec::new();
    }

    let mut notes = Vec::new();
    for case in ranked_cases {
        let leaders: Vec<_> = case.iter().filter(|entry| entry.leads).map(ArmEntry::label).collect();
        let opening = if leaders.len() > 1 { "Tied for fastest" } else { "Fastest" };
        let place = at_case(suite.case_label(&case[0].result.case));
        notes.push(format!("{opening}{place}: {}.", listed(leaders)));
    }
    notes
}

/// A note for each kind of difference that a built-in suite's oracle tolerated, with its count over all rows.
pub fn allowance_notes(suite: &SuiteResults) -> Vec<String> {
    let Some(built_in) = SUITES.iter().find(|built_in| built_in.name == suite.name) else {
        return Vec::new();
    };
    let mut notes = Vec::new();
    for &(metric, description) in built_in.tolerated_metrics {
        let total: f64 = suite.entries.iter().filter_map(|entry| entry.result.metrics.get(metric)).sum();
        if total > 0.0 {
            notes.push(format!("Over all rows, {total} {description}."));
        }
    }
    notes
}

/// Describes each wrong arm's first failure. Its other settings and cases most often have the same cause.
pub fn failed_arms(suite: &SuiteResults) -> Vec<FailedArm> {
    let wrong = suite.entries.iter().filter(|entry| entry.result.failure.is_some());
    let mut failures = Vec::new();
    for rows in grouped(wrong, |&entry| &entry.family).into_values() {
        let first = rows[0].result;
        let cause = first.failure.as_deref().unwrap_or_default();
        let place = first.on.as_ref().map_or(String::new(), |place| format!(" on {place}"));
        let mut text =
            format!("{} ({}) is wrong{place}{}: {cause}", first.arm, first.compiler, at_case(&first.case));
        if rows.len() > 1 {
            let others = counted(rows.len() - 1, "other row");
            text += &format!("\nIt is also wrong in {others}; --json gives each one's failure.");
        }
        failures.push(hazards::failed_arm(&first.arm, text, &first.hazards, first.reproduce.clone()));
    }
    failures
}

/// Names the options that bear on every figure, and the device of each place.
fn describe_conditions(record: &Bench) -> Vec<String> {
    let conditions = &record.conditions;
    let robust = if conditions.robust_buffer_access { "on" } else { "off" };
    let mut facts = vec![format!("robust buffer access {robust}")];
    if conditions.sanitized {
        facts.push("sanitized".into());
    }
    if is_timed(record) {
        let caches = if conditions.cache == Cache::Cold { "cold caches" } else { "warm caches" };
        facts.push(caches.into());
    }
    if let Some(size) = conditions.subgroup_size {
        facts.push(format!("subgroup size {size}"));
    }
    if let Some(bandwidth) = conditions.bandwidth_gb_per_s {
        facts.push(format!("measured bandwidth {} GB/s", figure(bandwidth)));
    }

    let places = places::devices(record);
    let devices = if places.is_empty() {
        describe_device(&record.device)
    } else {
        listed(places.iter().map(|(name, _)| name))
    };
    let mut lines = vec![format!("Measured on {devices}; {}.", facts.join(", "))];
    if is_timed(record) && record.results.iter().any(|result| record.device_of(result).is_cpu()) {
        lines[0] += &format!(" {CPU_CAVEAT}");
    }
    lines.extend(
        places
            .iter()
            .map(|(name, device)| format!("{name}: {}.", describe_device(device))),
    );
    lines
}

/// A device with its driver, and any variables that change that driver.
fn describe_device(device: &Device) -> String {
    format!("{device}{}", device.variables_phrase())
}

fn notes(record: &Bench) -> Vec<String> {
    let mut notes = Vec::new();
    let ran_alone =
        |result: &Measurement| result.verdict == Verdict::Unchecked && result.unchecked_because.is_none();
    if record.results.iter().any(ran_alone) {
        notes.push("An unchecked arm ran alone, so nothing says that its output is right.".into());
    }
    for (arms, reason) in problems::skipped_arms(&record.skipped) {
        notes.push(format!("Skipped {arms}: {reason}."));
    }
    notes.extend(problems::warnings(&record.warnings));
    notes
}

fn fine_print(record: &Bench) -> Vec<String> {
    let mut notes = Vec::new();
    let compilers = joined(distinct(record.pipelines.iter().map(|row| &row.compiler_options)), "; ");
    if !compilers.is_empty() {
        notes.push(format!("Compiled by {compilers}."));
    }
    if record.results.iter().any(|result| record.device_of(result).statistics) {
        notes.push(
            "Statistics are the worst among an arm's kernels. Occupancy is predicted from the others.".into(),
        );
    } else if is_timed(record) {
        notes.push("No statistics: this driver lacks VK_KHR_pipeline_executable_properties.".into());
    }
    notes
}
