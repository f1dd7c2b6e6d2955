//! Tables of `bench` and `verify`: for each suite, one row for each arm in each case.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::report::table::{Cell, Table, figure};
use crate::results::{ArmResult, Bench, Cache, Case, Part, Pipeline, Ratio, Verdict};

const STATISTICS: [&str; 4] = ["registers", "scratch B", "shared B", "occupancy"];

pub fn tables(record: &Bench) -> Vec<Table> {
    let mut suites: IndexMap<&str, Vec<&ArmResult>> = IndexMap::new();
    for result in &record.results {
        suites.entry(&result.suite).or_default().push(result);
    }
    let mut tables = Vec::new();
    for (suite, results) in &suites {
        let layout = Layout::of(results, false);
        let mut table = results_table(record, results, &layout);
        table.title = format!("{suite} {}", layout.constant).trim_end().into();
        table.notes.extend(winners(results, &layout));
        table.notes.extend(allowances(results));
        table.notes.extend(results.iter().flat_map(|result| failure(result)));
        tables.push(table);
        tables.extend(steps_table(suite, results, &layout));
    }
    if tables.is_empty() {
        tables.push(Table::default());
    }
    tables[0].lead = conditions(record);
    tables.last_mut().into_iter().for_each(|last| last.notes.extend(remarks(record)));
    tables
}

/// Every result in one table, with every axis as a column.
pub fn flat(record: &Bench) -> Table {
    let results: Vec<_> = record.results.iter().collect();
    results_table(record, &results, &Layout::of(&results, true))
}

/// The columns that say which result a row is.
struct Layout<'a> {
    flat: bool,
    axes: Vec<&'a str>,
    /// The axes that have one value, which go in the title instead.
    constant: Case,
    compilers: bool,
}

impl<'a> Layout<'a> {
    fn of(results: &[&'a ArmResult], flat: bool) -> Self {
        let all: IndexMap<_, _> = results.iter().flat_map(|result| result.case.iter()).collect();
        let compilers = flat || results.iter().any(|result| result.compiler != "shaderc");
        let mut layout = Self { flat, axes: Vec::new(), constant: Case::default(), compilers };
        for (axis, value) in all {
            if flat || results.iter().any(|result| result.case.get(axis) != Some(value)) {
                layout.axes.push(axis);
            } else {
                layout.constant = layout.constant.with(axis, value.clone());
            }
        }
        layout
    }

    fn table(&self, title: &str, rest: Vec<String>) -> Table {
        let names = self.flat.then_some("suite").into_iter().chain(self.axes.iter().copied());
        let names = names.chain(["arm"]).chain(self.compilers.then_some("compiler"));
        Table::new(title, &names.map(String::from).chain(rest).collect::<Vec<_>>())
    }

    fn cells(&self, result: &ArmResult) -> Vec<Cell> {
        let mut cells = Vec::from_iter(self.flat.then(|| Cell::from(&result.suite)));
        cells.extend(self.axes.iter().map(|axis| match result.case.get(axis) {
            Some(Value::String(text)) => text.into(),
            Some(value) => Cell { text: value.to_string(), value: value.as_f64() },
            None => Cell::default(),
        }));
        cells.push(Cell::from(&result.arm));
        cells.extend(self.compilers.then(|| Cell::from(&result.compiler)));
        cells
    }
}

fn results_table(record: &Bench, results: &[&ArmResult], layout: &Layout) -> Table {
    let timed = results.iter().any(|result| result.time.p10_us.is_some());
    let phases: IndexSet<_> =
        results.iter().flat_map(|result| &result.phases).map(|phase| &phase.name).collect();
    let mut metrics: IndexSet<_> = results.iter().flat_map(|result| result.metrics.keys()).collect();
    // Beside the times there is room only for the oracle's main count.
    if timed && !layout.flat {
        metrics.truncate(1);
    }
    let mut columns =
        ["output", "checked against", ">p10 µs", ">p50", ">p90", ">mean"].map(String::from).to_vec();
    columns.extend(phases.iter().map(|phase| format!(">{phase} µs")));
    columns.extend(
        [">ratio", "95% interval", "against baseline", ">GB/s", ">of bandwidth", ">M items/s"]
            .map(String::from),
    );
    columns.extend(STATISTICS.map(|name| format!(">{name}")));
    columns.extend(metrics.iter().map(|metric| format!(">{}", metric.replace('_', " "))));
    let mut table = layout.table("", columns);
    for result in results {
        let (time, ratio) = (&result.time, result.ratio.as_ref());
        let mut row = layout.cells(result);
        let older = if result.verified { Verdict::Verified } else { Verdict::Wrong };
        row.push(result.verdict.unwrap_or(older).to_string().into());
        row.push(result.checked_against.clone().filter(|_| layout.flat).unwrap_or_default().into());
        row.extend([time.p10_us, time.p50_us, time.p90_us, time.mean_us].map(Cell::figure));
        let phase = |name: &&String| result.phases.iter().find(|phase| phase.name == **name)?.time.p10_us;
        row.extend(phases.iter().map(phase).map(Cell::figure));
        let interval = ratio.and_then(|ratio| ratio.interval);
        row.push(Cell::number(ratio.map(|ratio| ratio.value), ratio_text));
        row.push(interval.map(|ends| ends.map(ratio_text).join("–")).unwrap_or_default().into());
        row.push(ratio.map_or_else(|| time.p10_us.map_or("", |_| "baseline").into(), comparison).into());
        let per_us = |amount: Option<f64>| Some(amount? / time.p10_us?);
        let gb_per_s = per_us(result.bytes).map(|rate| rate / 1e3);
        let share = gb_per_s.zip(record.conditions.bandwidth_gb_per_s).map(|(rate, most)| rate / most);
        row.extend([Cell::figure(gb_per_s), Cell::percent(share), Cell::figure(per_us(result.items))]);
        row.extend(statistics(record, result));
        row.extend(
            metrics.iter().map(|metric| Cell::number(result.metrics.get(*metric).copied(), metric_text)),
        );
        table.rows.push(row);
    }
    table.drop_empty_columns(if timed { &STATISTICS } else { &[] });
    table
}

/// The worst of each statistic among an arm's kernels.
fn statistics(record: &Bench, result: &ArmResult) -> [Cell; 4] {
    let pipelines = || result.pipelines.iter().filter_map(|&index| record.pipelines.get(index));
    let most = |field: fn(&Pipeline) -> Option<u64>| {
        Cell::count(pipelines().filter_map(field).max().filter(|_| record.device.statistics))
    };
    let occupancy = pipelines().filter_map(|pipeline| pipeline.occupancy).min_by(f64::total_cmp);
    [most(|p| p.registers), most(|p| p.scratch_bytes), most(|p| p.shared_bytes), Cell::percent(occupancy)]
}

fn ratio_text(ratio: f64) -> String {
    if (0.1..10.0).contains(&ratio) { format!("{ratio:.3}") } else { figure(ratio) }
}

fn metric_text(value: f64) -> String {
    if value.fract() == 0.0 { format!("{value:.0}") } else { figure(value) }
}

fn comparison(ratio: &Ratio) -> String {
    match ratio.value {
        _ if !ratio.shows_difference() => "no difference shown".into(),
        value if (0.95..1.05).contains(&value) => format!("{:+.1}% time", (value - 1.0) * 100.0),
        value if value < 1.0 => format!("{}× faster", figure(1.0 / value)),
        value => format!("{}× slower", figure(value)),
    }
}

/// The fastest arm by p10, once if it wins every case.
fn winners(results: &[&ArmResult], layout: &Layout) -> Vec<String> {
    let mut wins: IndexMap<String, Vec<String>> = IndexMap::new();
    for case in results.chunk_by(|a, b| a.case == b.case) {
        let timed: Vec<_> = case.iter().filter_map(|result| Some((result.time.p10_us?, result))).collect();
        let Some((_, best)) = timed.iter().min_by(|a, b| a.0.total_cmp(&b.0)).filter(|_| timed.len() > 1)
        else {
            continue;
        };
        let name =
            if layout.compilers { format!("{} ({})", best.arm, best.compiler) } else { best.arm.clone() };
        let varying = best.case.iter().filter(|(axis, _)| layout.axes.contains(axis));
        let case = varying.fold(Case::default(), |case, (axis, value)| case.with(axis, value.clone()));
        wins.entry(name).or_default().push(case.to_string());
    }
    let line = |(name, cases): (&String, &Vec<String>)| match wins.len() {
        1 => format!("Fastest by p10: {name}."),
        _ => format!("Fastest by p10: {name} at {}.", cases.join("; ")),
    };
    wins.iter().map(line).collect()
}

/// What the oracles let pass, summed over every row.
fn allowances(results: &[&ArmResult]) -> Vec<String> {
    let line = |(metric, what): (&str, &str)| {
        let total: f64 = results.iter().filter_map(|result| result.metrics.get(metric)).sum();
        (total > 0.0).then(|| format!("Over all rows, {total} {what}."))
    };
    let kinds = [
        ("rounded_pairs", "pair(s) lay within rounding of a boundary and went the other way than in f64"),
        ("dimmed_pixels", "pixel(s) were darkened by the cap or the light budget"),
    ];
    kinds.into_iter().filter_map(line).collect()
}

fn failure(result: &ArmResult) -> Vec<String> {
    let ArmResult { arm, compiler, case, .. } = result;
    let place = if case.iter().next().is_some() { format!(" at {case}") } else { String::new() };
    let what = result.failure.iter().flat_map(|failure| failure.lines());
    let mut lines: Vec<_> = what.map(String::from).collect();
    lines
        .first_mut()
        .into_iter()
        .for_each(|first| *first = format!("{arm} ({compiler}) is wrong{place}: {first}"));
    lines.extend(result.reproduce.iter().map(|command| format!("Reproduce it with: {command}")));
    lines
}

fn steps_table(suite: &str, results: &[&ArmResult], layout: &Layout) -> Option<Table> {
    let columns = ["dispatch", ">p10 µs", ">p50", ">p90"].map(String::from).into();
    let mut table = layout.table(&format!("{suite}, each dispatch"), columns);
    for result in results {
        for Part { name, time } in &result.steps {
            let times = [time.p10_us, time.p50_us, time.p90_us].map(Cell::figure);
            table.rows.push(layout.cells(result).into_iter().chain([name.into()]).chain(times).collect());
        }
    }
    table.notes.push("Timed in a run of its own. The timestamps between dispatches add to their sum.".into());
    (!table.rows.is_empty()).then_some(table)
}

fn conditions(record: &Bench) -> Vec<String> {
    let conditions = &record.conditions;
    let timed = record.results.iter().any(|result| result.time.p10_us.is_some());
    let robust = if conditions.robust_buffer_access { "on" } else { "off" };
    let mut facts = vec![format!("robust buffer access {robust}")];
    facts.extend(conditions.sanitized.then(|| "checked for accesses out of bounds".into()));
    let cache = if conditions.cache == Cache::Cold { "cold caches" } else { "warm caches" };
    facts.extend(timed.then(|| cache.into()));
    facts.extend(conditions.subgroup_size.map(|size| format!("subgroup size {size}")));
    facts.extend(
        conditions.bandwidth_gb_per_s.map(|rate| format!("measured bandwidth {} GB/s", figure(rate))),
    );
    let mut lines = vec![format!("Measured on {}; {}.", record.device, facts.join(", "))];
    let compilers: IndexSet<_> = record.pipelines.iter().map(|row| row.compiler_options.as_str()).collect();
    lines.extend(
        (!compilers.is_empty()).then(|| format!("Compiled by {}.", Vec::from_iter(compilers).join("; "))),
    );
    if timed && record.device.is_cpu() {
        lines.push("This is a CPU driver: its times say nothing about GPUs.".into());
    }
    lines
}

fn remarks(record: &Bench) -> Vec<String> {
    let mut lines = Vec::new();
    for (verdict, meaning) in [
        (Verdict::Reference, "A reference is what the other arms' outputs were checked against."),
        (Verdict::Unchecked, "An unchecked arm ran alone, so nothing says that its output is right."),
    ] {
        lines.extend(
            record.results.iter().any(|result| result.verdict == Some(verdict)).then(|| meaning.into()),
        );
    }
    if record.device.statistics {
        lines.push(
            "Statistics are the worst among an arm's kernels. Occupancy is predicted from the others.".into(),
        );
    } else if record.results.iter().any(|result| result.time.p10_us.is_some()) {
        lines.push("No statistics: this driver lacks VK_KHR_pipeline_executable_properties.".into());
    }
    let mut skips: IndexMap<&str, IndexSet<&str>> = IndexMap::new();
    for skipped in &record.skipped {
        skips.entry(&skipped.message).or_default().insert(&skipped.arm);
    }
    lines.extend(
        skips.into_iter().map(|(why, arms)| format!("Skipped {}: {why}.", Vec::from_iter(arms).join(", "))),
    );
    lines
        .extend(record.errors.iter().map(|error| format!("Error: {}", error.to_string().replace('\n', " "))));
    lines.extend(record.warnings.iter().map(|warning| format!("Warning: {warning}.")));
    lines.extend(record.stopped.iter().map(|reason| format!("Stopped early at {reason}.")));
    lines
}
