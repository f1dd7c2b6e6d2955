//! The tables of `cross`: one row for each arm in each case, with the native run and Dawn's side by side.

use indexmap::IndexSet;

use super::{CPU_CAVEAT, add_axes, at_case};
use crate::measure::ties::{self, RankedArm};
use crate::report::ratios::{comparison_cell, ratio_cell};
use crate::report::suite_results::varying_axes;
use crate::report::{distinct, grouped, hazards, problems};
use crate::results::{Cache, Cross, CrossResult, Measurement, Verdict};
use crate::table::{Cell, ColumnRole, FailedArm, Table, TableBuilder, Tone, Unit};
use crate::words::{counted, joined, listed};

/// One of the two back ends that the table shows.
#[derive(Clone, Copy)]
struct BackendColumn {
    /// What headings call the back end.
    name: &'static str,
    /// Picks the back end's run out of a result.
    run: fn(&CrossResult) -> Option<&Measurement>,
}

const NATIVE: BackendColumn = BackendColumn { name: "native", run: |result| Some(&result.native) };
const DAWN: BackendColumn = BackendColumn { name: "Dawn", run: |result| result.dawn.as_ref() };
const BACKENDS: [BackendColumn; 2] = [NATIVE, DAWN];

impl BackendColumn {
    /// The back end's run, if it has a time.
    fn timed_run(self, result: &CrossResult) -> Option<&Measurement> {
        (self.run)(result).filter(|run| run.time.p10_us.is_some())
    }

    fn add_time(self, table: &mut TableBuilder<CrossResult>) {
        let heading = format!("{} µs", self.name);
        table.measure(ColumnRole::Answer, &heading, Unit::Microseconds, |result| {
            (self.run)(result)?.time.p10_us
        });
    }

    /// Adds the time of one tiny dispatch on this back end.
    fn add_floor(self, table: &mut TableBuilder<CrossResult>) {
        let heading = format!("{} floor", self.name);
        table
            .measure(ColumnRole::Detail, &heading, Unit::Microseconds, |result| (self.run)(result)?.floor_us);
    }

    /// The subgroup sizes that the back end's runs had, such as `32 or 64`.
    fn subgroup_sizes(self, record: &Cross) -> String {
        let sizes = record.results.iter().filter_map(|result| (self.run)(result)?.subgroup_size);
        joined(distinct(sizes), " or ")
    }

    /// The arms that lead on this back end, of the results of one case. The back end must have run them all.
    fn leaders<'a>(self, results: &[&'a CrossResult], timer_step_ns: Option<f64>) -> IndexSet<&'a String> {
        let ranked: Vec<_> = results
            .iter()
            .filter_map(|result| (self.run)(result))
            .map(RankedArm::of)
            .collect();
        let leader_flags = ties::leaders(&ranked, timer_step_ns);
        results
            .iter()
            .zip(leader_flags)
            .filter(|(_, leads)| *leads)
            .map(|(result, _)| &result.arm)
            .collect()
    }
}

/// A table for each suite.
pub fn tables(record: &Cross) -> Vec<Table> {
    let mut tables: Vec<_> = record.results.chunk_by(|a, b| a.suite == b.suite).map(suite_table).collect();
    if tables.is_empty() {
        tables.push(Table::default());
    }
    tables[0].lead = describe_conditions(record);

    let last = tables.last_mut().expect("there is a table");
    last.notes = notes(record);
    last.fine_print = fine_print(record);
    hazards::add_remarks(last, record.results.iter().map(|result| &result.native));
    tables
}

fn suite_table(results: &[CrossResult]) -> Table {
    let mut table = Table::over(format!("{}: native against Dawn", results[0].suite), results);
    table.column(ColumnRole::Name, "arm", |result| result.name.as_str());
    table.column(ColumnRole::Answer, "outputs", agreement_cell);
    for backend in BACKENDS {
        backend.add_time(&mut table);
    }
    add_slowdown(&mut table);

    add_axes(&mut table, |result| &result.params);
    table.column(ColumnRole::Key, "compiler", |result| &result.compiler);
    add_axes(&mut table, |result| &result.case);

    if results.iter().any(|result| result.native.ratio.is_some()) {
        for backend in BACKENDS {
            table.column(ColumnRole::Detail, &format!("{} against baseline", backend.name), |result| {
                backend
                    .timed_run(result)
                    .map(|run| comparison_cell(run.ratio.as_ref()))
                    .unwrap_or_default()
            });
        }
    }
    for backend in BACKENDS {
        backend.add_floor(&mut table);
    }
    table.group(|a, b| a.case == b.case);
    Table { failures: failed_arms(results), ..table.finish() }
}

/// Every suite in one table.
pub fn csv_table(record: &Cross) -> Table {
    let mut table = Table::over("", &record.results);
    table.column(ColumnRole::Key, "suite", |result| &result.suite);
    table.column(ColumnRole::Key, "case", |result| result.case.to_string());
    table.column(ColumnRole::Name, "arm", |result| &result.arm);
    table.column(ColumnRole::Key, "compiler", |result| &result.compiler);
    table.column(ColumnRole::Answer, "outputs", agreement_cell);
    for backend in BACKENDS {
        backend.add_time(&mut table);
        backend.add_floor(&mut table);
    }
    add_slowdown(&mut table);
    for backend in BACKENDS {
        table.column(ColumnRole::Extra, &format!(">{} ratio", backend.name), |result| {
            ratio_cell((backend.run)(result).and_then(|run| run.ratio.as_ref()))
        });
    }

    let mut table = table.finish();
    table.drop_empty_columns(&[]);
    table
}

fn add_slowdown(table: &mut TableBuilder<CrossResult>) {
    table.column(ColumnRole::Answer, ">Dawn / native", |result| Cell::figure(slowdown(result)));
}

/// Dawn's time as a multiple of the native time.
pub fn slowdown(result: &CrossResult) -> Option<f64> {
    Some(result.dawn.as_ref()?.time.p10_us? / result.native.time.p10_us?)
}

fn agreement_cell(result: &CrossResult) -> Cell {
    match result.agree {
        Some(true) => "agree".into(),
        Some(false) if result.native.is_wrong() => Cell::from("native WRONG").toned(Tone::Wrong, true),
        Some(false) => Cell::from("DISAGREE").toned(Tone::Wrong, true),
        None if result.native.verdict == Verdict::Verified => "native verified, Dawn not run".into(),
        None => "Dawn not run".into(),
    }
}

fn is_timed(record: &Cross) -> bool {
    record.results.iter().any(|result| result.native.time.p10_us.is_some())
}

/// Names each back end's device, and the subgroup sizes on both.
fn describe_conditions(record: &Cross) -> Vec<String> {
    let robust = if record.conditions.robust_buffer_access { "on" } else { "off" };
    let mut lines = vec![format!("Native: {}; robust buffer access {robust}.", record.device)];
    if let Some(dawn) = &record.dawn {
        let device = match dawn.same_device {
            Some(true) => "the same device".into(),
            Some(false) => format!("A DIFFERENT DEVICE, so the times do not compare: {}", dawn.device),
            None => "a device of that name; there are several, and Dawn does not say which".into(),
        };
        lines.push(format!("Dawn {} (npm webgpu): {device}.", dawn.version));
    }

    let native_sizes = NATIVE.subgroup_sizes(record);
    let dawn_sizes = DAWN.subgroup_sizes(record);
    if !native_sizes.is_empty() && !dawn_sizes.is_empty() {
        lines.push(format!("Subgroups have {native_sizes} threads natively, and {dawn_sizes} in Dawn."));
    }
    if is_timed(record) && record.device.is_cpu() {
        lines.push(CPU_CAVEAT.into());
    }
    lines
}

fn notes(record: &Cross) -> Vec<String> {
    let mut notes = Vec::new();
    for case in leaders_by_case(record).into_iter().filter(|case| !case.share_a_leader()) {
        let native = listed(case.native);
        let dawn = listed(case.dawn);
        notes.push(format!("In {}, the lead goes to {native} natively and to {dawn} in Dawn.", case.label));
    }
    for (arms, reason) in problems::skipped_arms(&record.skipped) {
        notes.push(format!("Not compared, {arms}: {reason}"));
    }
    notes.extend(problems::warnings(&record.warnings));
    notes
}

fn fine_print(record: &Cross) -> Vec<String> {
    let mut notes = Vec::new();
    if is_timed(record) {
        let caches = if record.conditions.cache == Cache::Cold { "cold" } else { "warm" };
        notes.push(format!(
            "Times are measured p10s with {caches} caches. A floor is one tiny dispatch on that path, \
             and the baseline is the case's first arm on that path."
        ));
    }
    if let Some(dawn) = &record.dawn {
        notes.push(format!("Dawn's toggles: {}.", dawn.toggles.join(" ")));
    }
    notes
}

/// The arms that are fastest in one case, or tie for fastest, on each back end.
pub struct CaseLeaders<'a> {
    /// The suite and the case, such as `blur at n=1024`.
    label: String,
    native: IndexSet<&'a String>,
    dawn: IndexSet<&'a String>,
}

impl CaseLeaders<'_> {
    /// Whether some arm leads on both back ends.
    pub fn share_a_leader(&self) -> bool {
        !self.native.is_disjoint(&self.dawn)
    }
}

/// The leaders of every case in which both back ends timed several arms often enough to rank them.
pub fn leaders_by_case(record: &Cross) -> Vec<CaseLeaders<'_>> {
    let is_timed_on_both =
        |result: &&CrossResult| BACKENDS.iter().all(|backend| backend.timed_run(result).is_some());
    let has_interval =
        |result: &&CrossResult| result.native.ratio.as_ref().is_some_and(|ratio| ratio.interval.is_some());
    let timer_step_ns = record.conditions.timer_step_ns;

    let mut cases = Vec::new();
    for suite in record.results.chunk_by(|a, b| a.suite == b.suite) {
        let varying = varying_axes(suite.iter().map(|result| &result.case));
        for case in suite.chunk_by(|a, b| a.case == b.case) {
            let timed: Vec<_> = case.iter().filter(is_timed_on_both).collect();
            let has_several_arms = timed.iter().any(|result| result.arm != timed[0].arm);
            if !has_several_arms || !timed.iter().any(has_interval) {
                continue;
            }

            let place = at_case(case[0].case.only(|axis| varying.contains(axis)));
            cases.push(CaseLeaders {
                label: format!("{}{place}", case[0].suite),
                native: NATIVE.leaders(&timed, timer_step_ns),
                dawn: DAWN.leaders(&timed, timer_step_ns),
            });
        }
    }
    cases
}

/// Describes each arm's first failure: a wrong output on either back end, or a difference between the two.
fn failed_arms(results: &[CrossResult]) -> Vec<FailedArm> {
    let failed = results.iter().filter(|result| result.agree == Some(false));
    let by_arm = grouped(failed, |&result| result.name.as_str());
    by_arm.values().map(|rows| describe_failure(rows[0], rows.len() - 1)).collect()
}

/// `other_rows` counts the further rows in which the same arm fails.
fn describe_failure(result: &CrossResult, other_rows: usize) -> FailedArm {
    let findings = [
        ("the two outputs differ (native first)", result.difference.as_ref()),
        ("the native output is wrong", result.native.failure.as_ref()),
        ("Dawn's output is wrong", result.dawn.as_ref().and_then(|dawn| dawn.failure.as_ref())),
    ];
    let mut lines = Vec::new();
    for (finding, detail) in findings {
        if let Some(detail) = detail {
            lines.push(format!("{}{}: {finding}: {detail}", result.arm, at_case(&result.case)));
        }
    }
    if other_rows > 0 {
        let others = counted(other_rows, "other row");
        lines.push(format!("It also fails in {others}; --json gives each one's cause."));
    }
    hazards::failed_arm(&result.arm, lines.join("\n"), &result.native.hazards, result.reproduce.clone())
}
