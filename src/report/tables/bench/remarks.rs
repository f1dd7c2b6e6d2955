//! The sentences around a table of arms.

use indexmap::IndexSet;

use crate::report::suite_results::{ArmEntry, SuiteResults};
use crate::report::tables::{CPU_CAVEAT, at_case};
use crate::report::{grouped, hazards, problems};
use crate::results::{Bench, Cache, Identity, Measurement, Verdict};
use crate::suites::SUITES;
use crate::table::{FailedArm, Table, figure};
use crate::words::{counted, listed};

/// Puts the run's conditions above its tables, and its remarks below them.
pub fn frame(record: &Bench, tables: &mut Vec<Table>) {
    if tables.is_empty() {
        tables.push(Table::default());
    }
    tables[0].lead.insert(0, conditions(record));
    let last = tables.last_mut().expect("there is a table");
    last.notes.extend(remarks(record));
    last.fine_print.extend(fine_print(record));
    hazards::add_remarks(last, &record.results);
}

pub fn is_timed(record: &Bench) -> bool {
    record.results.iter().any(|result| result.time.p10_us.is_some())
}

/// Who leads each case, unless one arm leads them all or all arms always tie, which the answer says.
pub fn leaders(suite: &SuiteResults) -> Vec<String> {
    let has_interval =
        |entry: &ArmEntry| entry.result.ratio.as_ref().is_some_and(|ratio| ratio.interval.is_some());
    let cases: Vec<_> = suite.cases().filter(|case| case.iter().any(has_interval)).collect();
    let timed = || cases.iter().copied().flatten().filter(|entry| entry.relative_time().is_some());
    let distinct: IndexSet<_> = timed().filter(|entry| entry.leads).map(ArmEntry::label).collect();
    if distinct.len() == 1 || timed().all(|entry| entry.leads) {
        return Vec::new();
    }
    let line = |case: &&[ArmEntry]| {
        let names: Vec<_> = case.iter().filter(|entry| entry.leads).map(ArmEntry::label).collect();
        let opening = if names.len() > 1 { "Tied for fastest" } else { "Fastest" };
        format!("{opening}{}: {}.", at_case(suite.case_label(&case[0].result.case)), listed(names))
    };
    cases.iter().map(line).collect()
}

/// What the oracles let pass, summed over every row.
pub fn allowances(suite: &SuiteResults) -> Vec<String> {
    let line = |(metric, what): (&str, &str)| {
        let total: f64 = suite.entries.iter().filter_map(|entry| entry.result.metrics.get(metric)).sum();
        (total > 0.0).then(|| format!("Over all rows, {total} {what}."))
    };
    let own = SUITES.iter().filter(|known| known.name == suite.name);
    own.flat_map(|known| known.allowances).copied().filter_map(line).collect()
}

/// Each wrong arm's first failure. Its other settings and cases most often have the same cause.
pub fn failures(suite: &SuiteResults) -> Vec<FailedArm> {
    let wrong = suite.entries.iter().filter(|entry| entry.result.failure.is_some());
    let arms = grouped(wrong, |&entry| &entry.family);
    let failure = |rows: Vec<&ArmEntry>| {
        let Measurement { identity: Identity { arm, compiler, case, .. }, failure, reproduce, .. } =
            rows[0].result;
        let mut text = format!(
            "{arm} ({compiler}) is wrong{}: {}",
            at_case(case),
            failure.as_deref().unwrap_or_default()
        );
        if rows.len() > 1 {
            let others = counted(rows.len() - 1, "other row");
            text += &format!("\nIt is also wrong in {others}; --json gives each one's failure.");
        }
        FailedArm { text, diagnostics: hazards::errors(&rows[0].result.hazards), command: reproduce.clone() }
    };
    arms.into_values().map(failure).collect()
}

fn conditions(record: &Bench) -> String {
    let conditions = &record.conditions;
    let robust = if conditions.robust_buffer_access { "on" } else { "off" };
    let mut facts = vec![format!("robust buffer access {robust}")];
    facts.extend(conditions.sanitized.then(|| "sanitized".into()));
    let cache = if conditions.cache == Cache::Cold { "cold caches" } else { "warm caches" };
    facts.extend(is_timed(record).then(|| cache.into()));
    facts.extend(conditions.subgroup_size.map(|size| format!("subgroup size {size}")));
    facts.extend(
        conditions
            .bandwidth_gb_per_s
            .map(|rate| format!("measured bandwidth {} GB/s", figure(rate))),
    );
    let cpu = if is_timed(record) && record.device.is_cpu() { CPU_CAVEAT } else { "" };
    format!("Measured on {}; {}. {cpu}", record.device, facts.join(", "))
        .trim_end()
        .into()
}

fn remarks(record: &Bench) -> Vec<String> {
    let ran_alone =
        |result: &Measurement| result.verdict == Verdict::Unchecked && result.unchecked_because.is_none();
    let unchecked = record.results.iter().any(ran_alone);
    let unchecked =
        unchecked.then(|| "An unchecked arm ran alone, so nothing says that its output is right.".into());
    let skips = problems::skipped_arms(&record.skipped).map(|(arms, why)| format!("Skipped {arms}: {why}."));
    unchecked
        .into_iter()
        .chain(skips)
        .chain(problems::warnings(&record.warnings))
        .collect()
}

fn fine_print(record: &Bench) -> Vec<String> {
    let compilers: IndexSet<_> = record.pipelines.iter().map(|row| row.compiler_options.as_str()).collect();
    let compilers = compilers.into_iter().collect::<Vec<_>>().join("; ");
    let statistics = match record.device.statistics {
        true => {
            Some("Statistics are the worst among an arm's kernels. Occupancy is predicted from the others.")
        }
        false => is_timed(record)
            .then_some("No statistics: this driver lacks VK_KHR_pipeline_executable_properties."),
    };
    let compiled = (!compilers.is_empty()).then(|| format!("Compiled by {compilers}."));
    compiled.into_iter().chain(statistics.map(Into::into)).collect()
}
