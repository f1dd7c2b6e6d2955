//! The tables of `tune`: the finalists, how much each parameter matters, the candidates that were set aside, and the
//! winner's settings to copy.

mod set_aside;

use super::bench::columns::{add_rates, add_ratio, add_spread, add_statistics, start_arm_table};
use super::bench::remarks::{add_conditions_and_notes, failed_arms};
use super::{add_axes, at_case};
use crate::files::quote;
use crate::report::distinct;
use crate::report::suite_results::{ArmEntry, suites, varying_axes};
use crate::results::{Attempt, Best, Case, CaseSearch, Fate, Importance, Pipeline, Tune, ValueCost};
use crate::table::{Cell, ColumnRole, Table, Tone, Unit, Weight};
use crate::words::{change, counted, factor, in_numeric_order, joined};

/// How many values of one parameter its row shows, cheapest first.
const MAX_LISTED_VALUES: usize = 6;
const TOO_FEW_TRIALS: &str = "too few trials";

pub fn tables(record: &Tune) -> Vec<Table> {
    let mut tables = vec![finalists_table(record)];
    add_conditions_and_notes(&record.bench, &mut tables);

    let importance = importance_table(record);
    if !importance.rows.is_empty() {
        tables.push(importance);
    }
    tables.extend(set_aside::tables(record));
    for best in record.search.best.iter().filter(|best| !best.params.is_empty()) {
        tables.push(winner_table(record, best));
    }
    tables
}

/// Every candidate that was tried, with its case.
fn all_attempts(record: &Tune) -> Vec<(&Case, &Attempt)> {
    let cases = record.search.cases.iter();
    cases
        .flat_map(|search| search.trials.iter().map(|attempt| (&search.case, attempt)))
        .collect()
}

/// A row for every candidate that was tried.
pub fn csv_table(record: &Tune) -> Table {
    let rows = all_attempts(record);
    let mut table = Table::over("", &rows);
    table.column(ColumnRole::Name, "arm", |(_, attempt)| attempt.name.as_str());
    add_axes(&mut table, |(case, _)| case);
    add_axes(&mut table, |(_, attempt)| &attempt.params);
    table.column(ColumnRole::Answer, "fate", |(_, attempt)| attempt.fate.to_string());
    table.measure(ColumnRole::Answer, "rough µs", Unit::Microseconds, |(_, attempt)| attempt.time_us);
    table.column(ColumnRole::Extra, ">samples", |(_, attempt)| {
        Cell::count(attempt.time_us.map(|_| attempt.samples as u64))
    });
    table.column(ColumnRole::Extra, ">at s", |(_, attempt)| Cell::figure(Some(attempt.at_s)));
    table.column(ColumnRole::Detail, ">registers", |(_, attempt)| Cell::count(attempt.registers));
    table.column(ColumnRole::Detail, ">occupancy", |(_, attempt)| Cell::percent(attempt.occupancy));
    table.column(ColumnRole::Extra, "message", |(_, attempt)| attempt.message.clone().unwrap_or_default());
    let mut table = table.finish();
    table.drop_empty_columns(&[]);
    table
}

/// The values that tell a case from the search's other cases, such as `n=1024`. It is empty if there is one case.
pub fn case_label(record: &Tune, case: &Case) -> String {
    let varying = varying_axes(record.search.cases.iter().map(|search| &search.case));
    case.only(|axis| varying.contains(axis)).to_string()
}

fn finalists_table(record: &Tune) -> Table {
    let bench = &record.bench;
    let suites = suites(bench);
    let mut entries: Vec<_> = suites.iter().flat_map(|suite| &suite.entries).collect();
    for case in entries.chunk_by_mut(|a, b| a.result.case == b.result.case) {
        case.sort_by(|a, b| finalist_order(a).total_cmp(&finalist_order(b)));
    }

    let mut table = start_arm_table(&format!("{}: the finalists", record.search.suite), &entries);
    table.column(ColumnRole::Answer, "place", |entry| {
        let best = record.search.best.iter().find(|best| best.case == entry.result.case);
        let place = match best {
            Some(best) if best.arm == entry.result.arm => "best",
            Some(best) if best.ties.contains(&entry.result.arm) => "ties",
            _ => "",
        };
        Cell::from(place).toned(Tone::Good, true)
    });
    add_axes(&mut table, |entry| &entry.result.params);
    add_axes(&mut table, |entry| &entry.result.case);
    add_rates(&mut table, bench);
    add_statistics(&mut table, bench);
    add_spread(&mut table);
    add_ratio(&mut table);
    table.group(|a, b| a.result.case == b.result.case);

    let mut table = table.finish();
    table.weight = Weight::Main;
    table.failures = suites.iter().flat_map(failed_arms).collect();
    let searches = &record.search.cases;
    table.notes.extend(searches.iter().map(|search| count_fates(record, search)));
    table.notes.extend(distinct(searches.iter().filter_map(reference_caveat)));
    table.fine_print.push(
        "These times are from a run after the search, in which the finalists and the baseline took turns."
            .into(),
    );
    table
}

/// A key that puts the baseline first, then the finalists from fastest to slowest, and last those with no time.
fn finalist_order(entry: &ArmEntry) -> f64 {
    if entry.is_timed() { entry.result.ratio.as_ref().map_or(0.0, |ratio| ratio.value) } else { f64::MAX }
}

/// Says how many of a case's combinations were tried, and what came of them.
fn count_fates(record: &Tune, search: &CaseSearch) -> String {
    let space = counted(search.space as usize, "combination");
    let opening =
        format!("Tried {} of {space}{}", search.trials.len(), at_case(case_label(record, &search.case)));
    if search.trials.is_empty() {
        return opening + ".";
    }

    let mut counts = Vec::new();
    for (fate, description) in [
        (Fate::Timed, "timed with care"),
        (Fate::Dropped, "dropped as too slow"),
        (Fate::Wrong, "WRONG"),
        (Fate::Skipped, "did not compile or cannot run"),
        (Fate::Failed, "crashed or timed out"),
    ] {
        let count = search.with(fate).count();
        if count > 0 {
            counts.push(format!("{count} {description}"));
        }
    }
    format!("{opening} in {:.1} s: {}.", search.seconds, counts.join(", "))
}

/// Warns if a case's candidates were checked only against another candidate.
fn reference_caveat(search: &CaseSearch) -> Option<String> {
    if !search.reference_is_candidate {
        return None;
    }
    let reference = search.reference.as_ref()?;
    let risk = if search.doubts_reference() {
        "Most of the others differ from it, so it may be the wrong one; name a right one with --baseline."
    } else {
        "A mistake that they share gets past."
    };
    Some(format!(
        "The only reference is one of the candidates, {reference}. {risk} To be sure, add a plain arm before it, or `expect`."
    ))
}

/// A row for each parameter of each case's winner.
fn importance_table(record: &Tune) -> Table {
    let mut rows: Vec<(&Best, &Importance)> = Vec::new();
    for best in &record.search.best {
        rows.extend(best.importance.iter().map(|importance| (best, importance)));
    }

    let mut table = Table::over("How much each parameter matters", &rows);
    table.column(ColumnRole::Name, "parameter", |(_, importance)| &importance.parameter);
    table.column(ColumnRole::Answer, "winner's", |(best, importance)| {
        best.params.display_value(&importance.parameter).unwrap_or_default()
    });
    table.column(ColumnRole::Answer, ">matters", |(_, importance)| worst_cost_cell(importance));
    table.column(ColumnRole::Answer, "cost of each value", |(_, importance)| list_value_costs(importance));
    if record.search.cases.len() > 1 {
        table.column(ColumnRole::Key, "case", |(best, _)| case_label(record, &best.case));
    }
    table.group(|(a, _), (b, _)| a.case == b.case);

    let mut table = table.finish();
    let is_exhaustive = record.search.tried == record.search.space;
    let untried = if is_exhaustive { "" } else { " An untried one may cost less." };
    table.notes.push(format!(
        "A value's cost is that of the fastest candidate with it: by the finalists' times, or else by the search's \
         rough ones.{untried}"
    ));
    if rows.iter().any(|(_, importance)| has_uncertain_values(importance)) {
        table
            .notes
            .push(format!("A ? marks a value with {TOO_FEW_TRIALS} to tell; --resume adds more."));
    }
    table
}

fn has_uncertain_values(importance: &Importance) -> bool {
    importance.values.iter().any(|value| value.too_few_trials)
}

/// The cost of a parameter's worst value. It does not claim that a parameter costs nothing while a value is uncertain.
fn worst_cost_cell(importance: &Importance) -> Cell {
    let worst = importance.worst().map(|value| value.slowdown);
    if has_uncertain_values(importance) && worst < Some(ValueCost::ROUGHNESS) {
        TOO_FEW_TRIALS.into()
    } else {
        Cell::number(worst, format_cost)
    }
}

/// Lists a parameter's values from the cheapest, with the uncertain ones last: `16: none, 8: +12%, 32: ?`.
fn list_value_costs(importance: &Importance) -> String {
    let mut values: Vec<_> = importance.values.iter().collect();
    values.sort_by(|a, b| a.too_few_trials.cmp(&b.too_few_trials).then(a.slowdown.total_cmp(&b.slowdown)));

    let mut parts = Vec::new();
    for value in values.iter().take(MAX_LISTED_VALUES) {
        let cost = if value.too_few_trials { "?".into() } else { format_cost(value.slowdown) };
        parts.push(format!("{}: {cost}", value.value));
    }
    if values.len() > MAX_LISTED_VALUES {
        parts.push("…".into());
    }
    parts.join(", ")
}

/// A slowdown as `none`, `+12%` or `3.5×`.
fn format_cost(slowdown: f64) -> String {
    match slowdown {
        ..ValueCost::ROUGHNESS => "none".into(),
        ..2.0 => change(slowdown),
        _ => format!("{}×", factor(slowdown)),
    }
}

/// A table with no rows that gives the winner's defines and constants, and a command that times it again.
fn winner_table(record: &Tune, best: &Best) -> Table {
    let pipelines: Vec<&Pipeline> = match best.result.and_then(|index| record.bench.results.get(index)) {
        Some(result) => result
            .pipelines
            .iter()
            .filter_map(|&index| record.bench.pipelines.get(index))
            .collect(),
        None => Vec::new(),
    };
    let has_several_shaders = pipelines.iter().any(|pipeline| pipeline.name != pipelines[0].name);

    let mut settings = Vec::new();
    for pipeline in pipelines {
        for (kind, prefix, values) in
            [("Defines", "-D", &pipeline.defines), ("Constants", "", &pipeline.constants)]
        {
            if values.is_empty() {
                continue;
            }
            let label =
                if has_several_shaders { format!("{kind} of {}", pipeline.name) } else { kind.into() };
            let words = in_numeric_order(values)
                .into_iter()
                .map(|(name, value)| quote(&format!("{prefix}{name}={value}")));
            settings.push((label, joined(words, " ")));
        }
    }

    let mut snippets: Vec<_> = distinct(settings).into_iter().collect();
    snippets.push(("Time it again".into(), best.command.clone()));
    let title = format!("The winner{}", at_case(case_label(record, &best.case)));
    Table { title, snippets, weight: Weight::Main, ..Table::default() }
}
