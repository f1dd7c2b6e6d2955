//! Which shaders are worst off, and what limits them.

use indexmap::IndexSet;

use crate::report::tables::stats::{names, spilled};
use crate::results::{Limiter, Pipeline, Problem, Stats};
use crate::table::Cell;
use crate::words::sentence;
use crate::words::{counted, listed};

/// How many of the worst shaders are named.
const WORST: usize = 3;

pub fn answer(record: &Stats) -> String {
    sentence([finding(record)].into_iter().chain(failures(&record.errors)), &record.stopped)
}

pub fn failures(errors: &[Problem]) -> Option<String> {
    let failed: IndexSet<_> = errors.iter().filter_map(|error| error.path.as_ref()).collect();
    match failed.len() {
        0 => None,
        1 => Some(format!("{} had an error", failed[0])),
        count => Some(format!("{count} inputs had errors")),
    }
}

fn finding(record: &Stats) -> String {
    let (_, names) = names(&record.pipelines);
    let mut rows: Vec<_> = record
        .pipelines
        .iter()
        .zip(names)
        .filter(|(row, _)| row.registers.is_some())
        .collect();
    if rows.is_empty() {
        return without_figures(record);
    }
    let targets: IndexSet<_> = rows.iter().map(|(row, _)| &row.target).collect();
    let shaders: IndexSet<_> = rows.iter().map(|(row, _)| (&row.name, &row.entry)).collect();
    let count = shaders.len();
    let several_targets = targets.len() > 1;
    let on = listed(targets);
    rows.retain(|(row, _)| row.occupancy != Some(1.0) || row.spills() > Some(0) || row.uses_scratch());
    rows.sort_by(|a, b| a.0.worst_first(b.0));
    let mut seen = IndexSet::new();
    rows.retain(|(row, _)| seen.insert((&row.name, &row.entry)));
    let describe = |(row, name): &(&Pipeline, String)| {
        let entry = Some(&row.entry).filter(|entry| *entry != "main");
        let name: Vec<_> = [Some(name), entry, row.variant.as_ref()]
            .into_iter()
            .flatten()
            .cloned()
            .collect();
        let target = if several_targets { format!(" on {}", row.target) } else { String::new() };
        format!("{} ({}{target})", name.join(" "), limits(row))
    };
    let worst = listed(rows.iter().take(WORST).map(describe));
    match (rows.len(), count) {
        (0, 1) => format!("The shader reaches full occupancy on {on}, with no spills or scratch"),
        (0, _) => format!("All {count} shaders reach full occupancy on {on}, with no spills or scratch"),
        (_, 1) if record.pipelines.len() == 1 => format!("On {on}: {worst}"),
        (_, 1) => format!("On {on}, the worst row is {worst}"),
        (1, _) => format!("Of {count} shaders on {on}, the worst is {worst}"),
        _ => format!("Of {count} shaders on {on}, the worst are {worst}"),
    }
}

pub fn limits(row: &Pipeline) -> String {
    let spilled = spilled(row).text;
    let mut facts: Vec<_> = (!spilled.is_empty()).then(|| format!("spills {spilled}")).into_iter().collect();
    facts.extend(
        row.scratch_bytes
            .filter(|&bytes| bytes > 0)
            .map(|bytes| format!("{bytes} B of scratch")),
    );
    facts.extend((row.scratch_bytes.is_none() && row.uses_scratch()).then(|| "uses scratch".into()));
    let occupancy = Cell::percent(row.occupancy).text;
    match row.limiter.filter(|&limiter| limiter != Limiter::None) {
        Some(limiter) => facts.push(format!("{occupancy} occupancy, limited by {limiter}")),
        None if row.occupancy.is_some_and(|share| share < 1.0) => {
            facts.push(format!("{occupancy} occupancy"));
        }
        None if facts.is_empty() => facts.push(format!("{} registers", row.registers.unwrap_or(0))),
        None => {}
    }
    facts.join(", ")
}

fn without_figures(record: &Stats) -> String {
    let compiled = counted(record.pipelines.len(), "shader");
    let on = listed(record.pipelines.iter().map(|row| &row.target));
    match record.pipelines.iter().any(|row| !row.raw.is_empty()) {
        _ if record.pipelines.is_empty() => "No shader was compiled".into(),
        true => format!("{compiled} compiled on {on}, whose statistics have no common names"),
        false => {
            format!(
                "{compiled} compiled on {on}, which gives no statistics; for a GPU's, add --target gfx1036"
            )
        }
    }
}
