//! The table of `cross`: one row for each arm in each case, with both paths side by side.

use indexmap::IndexSet;

use super::{CPU_CAVEAT, add_axes, at_case};
use crate::measure::ties::{self, RankedArm};
use crate::report::hazards;
use crate::report::ranking::{comparison, ratio_cell};
use crate::report::suite_results::varying_axes;
use crate::report::{grouped, problems};
use crate::results::{Cache, Cross, CrossResult, Identity, Measurement, Verdict};
use crate::table::{Cell, ColumnRole, FailedArm, Table, TableBuilder, Tone, Unit};
use crate::words::{counted, listed};

type BackendColumn = fn(&CrossResult) -> Option<&Measurement>;
const PATHS: [(&str, BackendColumn); 2] =
    [("native", |result| Some(&result.native)), ("Dawn", |result| result.dawn.as_ref())];

pub fn tables(record: &Cross) -> Vec<Table> {
    let mut tables: Vec<_> = record.results.chunk_by(|a, b| a.suite == b.suite).map(suite_table).collect();
    if tables.is_empty() {
        tables.push(Table::default());
    }
    tables[0].lead = lead(record);
    let last = tables.last_mut().expect("there is a table");
    last.notes = notes(record);
    last.fine_print = fine_print(record);
    hazards::add_remarks(last, record.results.iter().map(|result| &result.native));
    tables
}

fn suite_table(results: &[CrossResult]) -> Table {
    let mut table = Table::over(format!("{}: native against Dawn", results[0].suite), results);
    table.column(ColumnRole::Name, "arm", |result| result.name.as_str());
    table.column(ColumnRole::Answer, "outputs", outputs);
    for (name, path) in PATHS {
        table.measure(ColumnRole::Answer, &format!("{name} µs"), Unit::Microseconds, |result| {
            path(result)?.time.p10_us
        });
    }
    add_slowdown(&mut table);
    add_axes(&mut table, |result| &result.params);
    table.column(ColumnRole::Key, "compiler", |result| &result.compiler);
    add_axes(&mut table, |result| &result.case);
    if results.iter().any(|result| result.native.ratio.is_some()) {
        for (name, path) in PATHS {
            table.column(ColumnRole::Detail, &format!("{name} against baseline"), |result| {
                let timed = path(result).filter(|path| path.time.p10_us.is_some());
                timed.map(|path| comparison(path.ratio.as_ref())).unwrap_or_default()
            });
        }
    }
    for (name, path) in PATHS {
        table.measure(ColumnRole::Detail, &format!("{name} floor"), Unit::Microseconds, |result| {
            path(result)?.floor_us
        });
    }
    table.group(|a, b| a.case == b.case);
    Table { failures: disagreements(results), ..table.finish() }
}

/// Every suite in one table.
pub fn flat(record: &Cross) -> Table {
    let mut table = Table::over("", &record.results);
    table.column(ColumnRole::Key, "suite", |result| &result.suite);
    table.column(ColumnRole::Key, "case", |result| result.case.to_string());
    table.column(ColumnRole::Name, "arm", |result| &result.arm);
    table.column(ColumnRole::Key, "compiler", |result| &result.compiler);
    table.column(ColumnRole::Answer, "outputs", outputs);
    for (name, path) in PATHS {
        table.measure(ColumnRole::Answer, &format!("{name} µs"), Unit::Microseconds, |result| {
            path(result)?.time.p10_us
        });
        table.measure(ColumnRole::Detail, &format!("{name} floor"), Unit::Microseconds, |result| {
            path(result)?.floor_us
        });
    }
    add_slowdown(&mut table);
    for (name, path) in PATHS {
        table.column(ColumnRole::Extra, &format!(">{name} ratio"), |result| {
            ratio_cell(path(result).and_then(|path| path.ratio.as_ref()))
        });
    }
    let mut table = table.finish();
    table.drop_empty_columns(&[]);
    table
}

fn add_slowdown(table: &mut TableBuilder<CrossResult>) {
    table.column(ColumnRole::Answer, ">Dawn / native", |result| Cell::figure(slowdown(result)));
}

/// Dawn's time as a multiple of the native one.
pub fn slowdown(result: &CrossResult) -> Option<f64> {
    Some(result.dawn.as_ref()?.time.p10_us? / result.native.time.p10_us?)
}

fn outputs(result: &CrossResult) -> Cell {
    match result.agree {
        Some(true) => "agree".into(),
        Some(false) => Cell::from("DISAGREE").toned(Tone::Wrong, true),
        None if result.native.verdict != Verdict::Verified => "Dawn not run".into(),
        None => "native verified, Dawn not run".into(),
    }
}

fn is_timed(record: &Cross) -> bool {
    record.results.iter().any(|result| result.native.time.p10_us.is_some())
}

fn lead(record: &Cross) -> Vec<String> {
    let robust = if record.conditions.robust_buffer_access { "on" } else { "off" };
    let mut lines = vec![format!("Native: {}; robust buffer access {robust}.", record.device)];
    if let Some(dawn) = &record.dawn {
        let place = match dawn.same_device {
            Some(true) => "the same device".into(),
            Some(false) => format!("A DIFFERENT DEVICE, so the times do not compare: {}", dawn.device),
            None => "a device of that name; there are several, and Dawn does not say which".into(),
        };
        lines.push(format!("Dawn {} (npm webgpu): {place}.", dawn.version));
    }
    let [native, dawn] = PATHS.map(|(_, path)| {
        let sizes = record
            .results
            .iter()
            .filter_map(|result| Some(path(result)?.subgroup_size?.to_string()));
        IndexSet::<String>::from_iter(sizes)
            .into_iter()
            .collect::<Vec<_>>()
            .join(" or ")
    });
    if !native.is_empty() && !dawn.is_empty() {
        lines.push(format!("Subgroups have {native} threads natively, and {dawn} in Dawn."));
    }
    lines.extend((is_timed(record) && record.device.is_cpu()).then(|| CPU_CAVEAT.into()));
    lines
}

fn notes(record: &Cross) -> Vec<String> {
    let change = |Leaders { place, arms: [native, dawn] }: Leaders| {
        format!("In {place}, the lead goes to {} natively and to {} in Dawn.", listed(native), listed(dawn))
    };
    let mut lines: Vec<_> = leaders(record).into_iter().filter(|case| !case.overlap()).map(change).collect();
    lines.extend(
        problems::skipped_arms(&record.skipped).map(|(arms, why)| format!("Not compared, {arms}: {why}")),
    );
    lines.extend(problems::warnings(&record.warnings));
    lines
}

fn fine_print(record: &Cross) -> Vec<String> {
    let caches = if record.conditions.cache == Cache::Cold { "cold" } else { "warm" };
    let method = format!(
        "Times are measured p10s with {caches} caches. A floor is one tiny dispatch on that path, \
         and the baseline is the case's first arm on that path."
    );
    let toggles = record
        .dawn
        .iter()
        .map(|dawn| format!("Dawn's toggles: {}.", dawn.toggles.join(" ")));
    is_timed(record).then_some(method).into_iter().chain(toggles).collect()
}

/// The arms that lead one case on each path.
pub struct Leaders<'a> {
    place: String,
    arms: [IndexSet<&'a String>; 2],
}

impl Leaders<'_> {
    /// Whether some arm leads on both.
    pub fn overlap(&self) -> bool {
        !self.arms[0].is_disjoint(&self.arms[1])
    }
}

/// For every case in which both paths timed several arms often enough to rank them.
pub fn leaders(record: &Cross) -> Vec<Leaders<'_>> {
    let mut all = Vec::new();
    for suite in record.results.chunk_by(|a, b| a.suite == b.suite) {
        let varying = varying_axes(suite.iter().map(|result| &result.case));
        for case in suite.chunk_by(|a, b| a.case == b.case) {
            let has_times = |result: &&CrossResult| {
                PATHS
                    .iter()
                    .all(|(_, path)| path(result).is_some_and(|path| path.time.p10_us.is_some()))
            };
            let timed: Vec<_> = case.iter().filter(has_times).collect();
            let has_interval = |result: &&CrossResult| {
                result.native.ratio.as_ref().is_some_and(|ratio| ratio.interval.is_some())
            };
            if timed.iter().all(|result| result.arm == timed[0].arm) || !timed.iter().any(has_interval) {
                continue;
            }
            let arms = PATHS.map(|(_, path)| {
                let runners = timed.iter().filter_map(|result| path(result));
                let runners = runners.map(RankedArm::of);
                let leads =
                    ties::leaders(&runners.into_iter().collect::<Vec<_>>(), record.conditions.timer_step_ns);
                timed
                    .iter()
                    .zip(leads)
                    .filter(|(_, leads)| *leads)
                    .map(|(result, _)| &result.arm)
                    .collect()
            });
            let place =
                format!("{}{}", case[0].suite, at_case(case[0].case.only(|axis| varying.contains(axis))));
            all.push(Leaders { place, arms });
        }
    }
    all
}

/// Each arm's first disagreement.
fn disagreements(results: &[CrossResult]) -> Vec<FailedArm> {
    let disagreeing = results.iter().filter(|result| result.agree == Some(false));
    let arms = grouped(disagreeing, |&result| result.name.as_str());
    let failure = |results: Vec<&CrossResult>| {
        let CrossResult { identity: Identity { arm, case, .. }, difference, native, dawn, reproduce, .. } =
            results[0];
        let findings = [
            ("the two outputs differ (native first)", difference.as_ref()),
            ("the native output is wrong", native.failure.as_ref()),
            ("Dawn's output is wrong", dawn.as_ref().and_then(|dawn| dawn.failure.as_ref())),
        ];
        let word = |(what, detail): (_, Option<&String>)| {
            Some(format!("{arm}{}: {what}: {}", at_case(case), detail?))
        };
        let mut lines: Vec<_> = findings.into_iter().filter_map(word).collect();
        let others = counted(results.len() - 1, "other row");
        lines.extend(
            (results.len() > 1)
                .then(|| format!("It also disagrees in {others}; --json gives each one's difference.")),
        );
        FailedArm {
            text: lines.join("\n"),
            diagnostics: hazards::errors(&native.hazards),
            command: reproduce.clone(),
        }
    };
    arms.into_values().map(failure).collect()
}
