//! Shows the source lines to which Tint adds its guards: loop counters, index clamps and checks of divisors.

use std::collections::BTreeMap;

use crate::report::grouped;
use crate::results::{Guard, GuardKind, LoweredKernel, Lowering, Place};
use crate::table::diagnostic::{printable_source, truncate};
use crate::table::{Cell, ColumnRole, Table, Tone};
use crate::words::{counted, joined, listed};

/// The most characters of a source line that the table shows.
const MAX_SOURCE_LENGTH: usize = 56;

/// One source line with guards. Kernels that share the line, and have the same guards on it, share a row.
struct GuardedLine<'a> {
    /// The line's first guard, which gives its place and its text.
    first: &'a Guard,
    /// All the line's guards, such as `1 loop guard, 2 clamps`.
    description: String,
    kernels: Vec<&'a str>,
    /// How often the line's guards run, in those of the kernels where that was counted.
    executions: Option<u64>,
}

/// A row for each guarded line, in the order of the source.
pub fn lines_table(record: &Lowering) -> Table {
    let mut lines: BTreeMap<(&Place, String), GuardedLine> = BTreeMap::new();
    for kernel in &record.kernels {
        for guards in kernel.guards.chunk_by(|a, b| a.place == b.place) {
            let first = &guards[0];
            let description = joined(guards.iter().map(count_guards), ", ");
            let key = (&first.place, description.clone());
            let line = lines.entry(key).or_insert(GuardedLine {
                first,
                description,
                kernels: Vec::new(),
                executions: None,
            });
            line.kernels.push(&kernel.name);
            if let Some(executions) = total_executions(guards) {
                line.executions = Some(line.executions.unwrap_or(0).saturating_add(executions));
            }
        }
    }
    let lines: Vec<GuardedLine> = lines.into_values().collect();

    let mut table = Table::over("Tint's guards by line", &lines);
    table.column(ColumnRole::Name, "line", |line| line.first.place.to_string());
    table.column(ColumnRole::Answer, "guards", |line| {
        Cell::from(&line.description).toned(Tone::Poor, line.first.kind == GuardKind::Loop)
    });
    table.column(ColumnRole::Answer, ">runs", |line| Cell::count(line.executions));
    table.column(ColumnRole::Answer, "source", |line| {
        truncate(&printable_source(line.first.source.as_deref().unwrap_or_default()), MAX_SOURCE_LENGTH)
    });
    table.column(ColumnRole::Detail, "in", |line| listed(&line.kernels));
    table.group(|a, b| a.first.place.file == b.first.place.file);

    let mut table = table.finish();
    let mut all_guards = record.kernels.iter().flat_map(|kernel| &kernel.guards);
    if all_guards.any(|guard| guard.kind == GuardKind::Division) {
        table.notes.push("A driver folds the check of a constant divisor away.".into());
    }
    if lines.iter().any(|line| line.executions.is_some() && line.kernels.len() > 1) {
        table.notes.push("Where kernels share a line, their runs are added up.".into());
    }
    table
}

/// How often these guards run in all, if that is known for each.
fn total_executions(guards: &[Guard]) -> Option<u64> {
    guards
        .iter()
        .try_fold(0, |sum: u64, guard| Some(sum.saturating_add(guard.executions?)))
}

/// Such as `2 clamps`.
fn count_guards(guard: &Guard) -> String {
    let noun = match guard.kind {
        GuardKind::Loop => "loop guard",
        GuardKind::Clamp => "clamp",
        GuardKind::Division => "division guard",
        GuardKind::Zeroing => "zeroing",
    };
    counted(guard.count as usize, noun)
}

/// A sentence such as `Guarded loops: a.wgsl:3, 9.`, if the line of any of a kernel's loop guards is known.
pub fn describe_guarded_loops(kernel: &LoweredKernel) -> Option<String> {
    let loops = kernel.guards.iter().filter(|guard| guard.kind == GuardKind::Loop);
    let known_places = loops.filter_map(|guard| Some((guard.place.file.as_ref()?, guard.place.line?)));

    let mut files = Vec::new();
    for (file, places) in grouped(known_places, |&(file, _)| file) {
        files.push(format!("{file}:{}", joined(places.iter().map(|(_, line)| line), ", ")));
    }
    (!files.is_empty()).then(|| format!("Guarded loops: {}.", files.join("; ")))
}
