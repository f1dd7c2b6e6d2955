//! The finding of `stats`: which shaders are worst off, and what limits them.

use indexmap::IndexSet;

use crate::report::tables::stats::{rows_with_short_names, spills_cell};
use crate::results::{Pipeline, Stats};
use crate::table::Cell;
use crate::words::{counted, listed};

/// How many of the worst shaders are named.
const MAX_NAMED_SHADERS: usize = 3;

pub fn finding(record: &Stats) -> String {
    let worst = worst_shaders(record);
    let Some(reused) = record.reused else { return worst };
    let rows = counted(record.pipelines.len(), "row");
    format!("Reused {} of {rows} from the base.\n{worst}", reused.rows)
}

fn worst_shaders(record: &Stats) -> String {
    let mut rows = rows_with_short_names(&record.pipelines);
    rows.retain(|(row, _)| row.registers.is_some());
    if rows.is_empty() {
        return explain_missing_statistics(record);
    }

    let targets: IndexSet<_> = rows.iter().map(|(row, _)| row.target_and_place()).collect();
    let shaders: IndexSet<_> = rows.iter().map(|(row, _)| shader_key(row)).collect();
    let shader_count = shaders.len();
    let names_target = targets.len() > 1;
    let targets = listed(targets);

    // Find the worst row of each shader that has anything to improve.
    rows.retain(|(row, _)| row.occupancy != Some(1.0) || row.spills() > Some(0) || row.uses_scratch());
    rows.sort_by(|(a, _), (b, _)| a.worst_first(b));
    let mut seen = IndexSet::new();
    let mut descriptions = Vec::new();
    for (row, short_name) in &rows {
        // One more than are named is enough to choose the sentence.
        if descriptions.len() <= MAX_NAMED_SHADERS && seen.insert(shader_key(row)) {
            descriptions.push(describe_row(row, short_name, names_target));
        }
    }

    let worst = listed(descriptions.iter().take(MAX_NAMED_SHADERS));
    match (descriptions.len(), shader_count) {
        (0, 1) => format!("The shader reaches full occupancy on {targets}, with no spills or scratch."),
        (0, _) => format!(
            "All {shader_count} shaders reach full occupancy on {targets}, with no spills or scratch."
        ),
        (_, 1) if record.pipelines.len() == 1 => format!("On {targets}: {worst}."),
        (_, 1) => format!("On {targets}, the worst row is {worst}."),
        (1, _) => format!("Of {shader_count} shaders on {targets}, the worst is {worst}."),
        _ => format!("Of {shader_count} shaders on {targets}, the worst are {worst}."),
    }
}

/// What the rows of one shader have in common. In an archive, each stage of each pipeline is a shader.
fn shader_key(row: &Pipeline) -> impl Eq + std::hash::Hash {
    (&row.name, &row.entry, row.is_from_archive().then_some((&row.variant, &row.stage)))
}

/// A row's name with its limits, such as `blur.comp wide (1024 B of scratch on navi21)`.
fn describe_row(row: &Pipeline, short_name: &str, names_target: bool) -> String {
    let mut name = vec![short_name];
    if row.entry != "main" {
        name.push(&row.entry);
    }
    if let Some(variant) = &row.variant {
        name.push(variant);
    }
    if row.is_from_archive() {
        name.push(&row.stage);
    }
    let target = if names_target { format!(" on {}", row.target_and_place()) } else { String::new() };
    format!("{} ({}{target})", name.join(" "), describe_limits(row))
}

/// Lists what holds a shader back: spills, scratch and low occupancy. If nothing does, it gives the registers.
pub fn describe_limits(row: &Pipeline) -> String {
    let mut facts = Vec::new();
    let spilled = spills_cell(row).text;
    if !spilled.is_empty() {
        facts.push(format!("spills {spilled}"));
    }
    match row.scratch_bytes {
        Some(bytes) if bytes > 0 => facts.push(format!("{bytes} B of scratch")),
        None if row.uses_scratch() => facts.push("uses scratch".into()),
        _ => {}
    }

    let occupancy = Cell::percent(row.occupancy).text;
    if let Some(limiter) = row.limiting_resource() {
        facts.push(format!("{occupancy} occupancy, limited by {limiter}"));
    } else if row.occupancy.is_some_and(|share| share < 1.0) {
        facts.push(format!("{occupancy} occupancy"));
    } else if facts.is_empty() {
        facts.push(format!("{} registers", row.registers.unwrap_or(0)));
    }
    facts.join(", ")
}

/// The finding when no row has a count of registers.
fn explain_missing_statistics(record: &Stats) -> String {
    if record.pipelines.is_empty() {
        return "No shader was compiled.".into();
    }

    let shaders = counted(record.pipelines.len(), "shader");
    let targets = listed(record.pipelines.iter().map(|row| &row.target));
    if record.pipelines.iter().any(|row| !row.raw.is_empty()) {
        format!("{shaders} compiled on {targets}, whose statistics have no common names.")
    } else {
        format!(
            "{shaders} compiled on {targets}, which gives no statistics; for a GPU's, add a --target from `vkarms devices`, such as gfx1036."
        )
    }
}
