//! Tables of `tune`: the finalists, what matters, what was set aside, and the winner to take away.

mod aside;

use indexmap::IndexSet;

use super::bench::{add_rates, add_ratio, add_spread, add_statistics, failures, frame, leading};
use super::{add_axes, at_case};
use crate::files::quote;
use crate::report::suite_results::{ArmEntry, suites, varying_axes};
use crate::results::{Best, Case, CaseSearch, Fate, Pipeline, Tune, ValueCost};
use crate::table::{Cell, ColumnRole, Table, Tone, Unit, Weight};
use crate::words::{change, counted, factor, in_numeric_order};

/// The values of one parameter that its row shows, cheapest first.
const VALUES: usize = 6;
const TOO_FEW: &str = "too few trials";

pub fn tables(record: &Tune) -> Vec<Table> {
    let mut tables = vec![finalists(record)];
    frame(&record.bench, &mut tables);
    tables.extend(importance(record));
    tables.extend(aside::tables(record));
    tables.extend(record.search.best.iter().filter_map(|best| winner(record, best)));
    tables
}

/// Every candidate that was tried.
pub fn flat(record: &Tune) -> Table {
    let cases = record.search.cases.iter();
    let rows: Vec<_> = cases
        .flat_map(|search| search.trials.iter().map(|attempt| (&search.case, attempt)))
        .collect();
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

/// What tells a case from the search's others. It is empty for the only one.
pub fn case_label(record: &Tune, case: &Case) -> String {
    let varying = varying_axes(record.search.cases.iter().map(|search| &search.case));
    case.only(|axis| varying.contains(axis)).to_string()
}

fn finalists(record: &Tune) -> Table {
    let bench = &record.bench;
    let title = format!("{}: the finalists", record.search.suite);
    let suites = suites(bench);
    let mut entries: Vec<_> = suites.iter().flat_map(|suite| &suite.entries).collect();
    // The baseline stays first.
    let order = |entry: &ArmEntry| {
        entry
            .relative_time()
            .map_or(f64::MAX, |_| entry.result.ratio.as_ref().map_or(0.0, |it| it.value))
    };
    let cases = entries.chunk_by_mut(|a, b| a.result.case == b.result.case);
    cases.for_each(|case| case.sort_by(|a, b| order(a).total_cmp(&order(b))));
    let mut table = leading(&title, &entries);
    table.column(ColumnRole::Answer, "place", |entry| {
        let best = record.search.best.iter().find(|best| best.case == entry.result.case);
        let word = match best {
            Some(best) if best.arm == entry.result.arm => "best",
            Some(best) if best.ties.contains(&entry.result.arm) => "ties",
            _ => "",
        };
        Cell::from(word).toned(Tone::Good, true)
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
    table.failures = suites.iter().flat_map(failures).collect();
    table
        .notes
        .extend(record.search.cases.iter().map(|search| tally(record, search)));
    let shared = record.search.cases.iter().filter(|search| search.reference_is_candidate);
    table.notes.extend(IndexSet::<_>::from_iter(shared.filter_map(caveat)));
    table.fine_print.push(
        "These times are from a run after the search, in which the finalists and the baseline took turns."
            .into(),
    );
    table
}

fn tally(record: &Tune, search: &CaseSearch) -> String {
    let fates = [
        (Fate::Timed, "timed with care"),
        (Fate::Dropped, "dropped as too slow"),
        (Fate::Wrong, "WRONG"),
        (Fate::Skipped, "did not compile or cannot run"),
        (Fate::Failed, "crashed or timed out"),
    ];
    let counts = fates.map(|(fate, words)| (search.with(fate).count(), words));
    let counts = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, words)| format!("{count} {words}"));
    let tried = search.trials.len();
    let space = counted(search.space as usize, "combination");
    let opening = format!("Tried {tried} of {space}{}", at_case(case_label(record, &search.case)));
    match tried {
        0 => opening + ".",
        _ => format!(
            "{opening} in {:.1} s: {}.",
            search.seconds,
            counts.into_iter().collect::<Vec<_>>().join(", ")
        ),
    }
}

fn caveat(search: &CaseSearch) -> Option<String> {
    let doubt = match search.doubts_reference() {
        true => {
            "Most of the others differ from it, so it may be the wrong one; name a right one with --baseline."
        }
        false => "A mistake that they share gets past.",
    };
    Some(format!(
        "The only reference is one of the candidates, {}. {doubt} To be sure, add a plain arm before it, or `expect`.",
        search.reference.as_ref()?
    ))
}

fn importance(record: &Tune) -> Option<Table> {
    let rows = record
        .search
        .best
        .iter()
        .flat_map(|best| best.importance.iter().map(move |one| (best, one)));
    let rows: Vec<_> = rows.into_iter().collect();
    let mut table = Table::over("How much each parameter matters", &rows);
    table.column(ColumnRole::Name, "parameter", |(_, one)| &one.parameter);
    table.column(ColumnRole::Answer, "winner's", |(best, one)| {
        best.params.spelt(&one.parameter).unwrap_or_default()
    });
    table.column(ColumnRole::Answer, ">matters", |(_, one)| {
        let worst = one.worst().map(|worst| worst.slowdown);
        let is_open =
            one.values.iter().any(|value| value.too_few_trials) && worst < Some(ValueCost::ROUGHNESS);
        if is_open { TOO_FEW.into() } else { Cell::number(worst, cost) }
    });
    table.column(ColumnRole::Answer, "cost of each value", |(_, one)| {
        let mut values: Vec<_> = one.values.iter().collect();
        values
            .sort_by(|a, b| a.too_few_trials.cmp(&b.too_few_trials).then(a.slowdown.total_cmp(&b.slowdown)));
        let spell = |value: &&ValueCost| match value.too_few_trials {
            true => format!("{}: ?", value.value),
            false => format!("{}: {}", value.value, cost(value.slowdown)),
        };
        values
            .iter()
            .take(VALUES)
            .map(spell)
            .chain((values.len() > VALUES).then(|| "…".into()))
            .collect::<Vec<_>>()
            .join(", ")
    });
    if record.search.cases.len() > 1 {
        table.column(ColumnRole::Key, "case", |(best, _)| case_label(record, &best.case));
    }
    table.group(|a, b| a.0.case == b.0.case);
    let mut table = table.finish();
    let is_whole = record.search.tried == record.search.space;
    let untried = if is_whole { "" } else { " An untried one may cost less." };
    table.notes.push(format!(
        "A value's cost is that of the fastest candidate with it: by the finalists' times, or else by the search's rough ones.{untried}"
    ));
    if rows.iter().flat_map(|(_, one)| &one.values).any(|value| value.too_few_trials) {
        table
            .notes
            .push(format!("A ? marks a value with {TOO_FEW} to tell; --resume adds more."));
    }
    (!rows.is_empty()).then_some(table)
}

fn cost(slowdown: f64) -> String {
    match slowdown {
        ..ValueCost::ROUGHNESS => "none".into(),
        ..2.0 => change(slowdown),
        _ => format!("{}×", factor(slowdown)),
    }
}

fn winner(record: &Tune, best: &Best) -> Option<Table> {
    let mut table = Table {
        title: format!("The winner{}", at_case(case_label(record, &best.case))),
        weight: Weight::Main,
        ..Table::default()
    };
    let result = best.result.and_then(|place| record.bench.results.get(place));
    let rows = result
        .iter()
        .flat_map(|result| &result.pipelines)
        .filter_map(|&row| record.bench.pipelines.get(row));
    let rows: Vec<_> = rows.into_iter().collect();
    let of = |row: &Pipeline| {
        if rows.iter().any(|other| other.name != row.name) {
            format!(" of {}", row.name)
        } else {
            String::new()
        }
    };
    let mut snippets = IndexSet::new();
    for row in &rows {
        for (kind, flag, values) in [("Defines", "-D", &row.defines), ("Constants", "", &row.constants)] {
            let words = in_numeric_order(values)
                .into_iter()
                .map(|(name, value)| quote(&format!("{flag}{name}={value}")));
            snippets
                .extend((!values.is_empty()).then(|| {
                    (format!("{kind}{}", of(row)), words.into_iter().collect::<Vec<_>>().join(" "))
                }));
        }
    }
    table.snippets = snippets
        .into_iter()
        .chain([("Time it again".into(), best.command.clone())])
        .collect();
    best.params.iter().next().map(|_| table)
}
