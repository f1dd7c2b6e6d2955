//! For each kind of Tint's guards in each kernel: how often it runs, and the instructions that it adds on each target.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::rows::{BuildRow, TargetView};
use crate::results::{GuardKind, GuardTotal, LoweredKernel, Lowering};
use crate::table::{Cell, ColumnRole, Table, figure};
use crate::words::{counted, joined};

/// How many classes of instruction a row names.
const MAX_CLASSES: usize = 3;

const RUNS_NOTE: &str = "Runs are counted in Tint's SPIR-V, over all threads, in one run of the arm. A driver may \
    still fold a guard away, or move it out of a loop.";
const INSTRUCTIONS_NOTE: &str = "Added instructions are those of the machine code, less those with that guard \
    switched off. Each is counted once, where it stands. A guard that stops a loop from unrolling makes the code shorter.";

/// One kind of guard in one kernel, as one target sees it.
struct TotalRow<'a> {
    view: TargetView<'a>,
    kernel: &'a LoweredKernel,
    total: &'a GuardTotal,
}

impl<'a> TotalRow<'a> {
    /// The rows of a kernel that have either figure.
    fn of(kernel: &'a LoweredKernel, view: TargetView<'a>) -> Vec<Self> {
        let rows = kernel.guard_totals.iter().map(|total| Self { view, kernel, total });
        rows.filter(|row| row.total.executions.is_some() || row.added_instructions().is_some())
            .collect()
    }

    fn executions_per_thread(&self) -> Option<f64> {
        let threads = self.kernel.threads.filter(|&threads| threads > 0)?;
        Some(self.total.executions? as f64 / threads as f64)
    }

    fn added_instructions(&self) -> Option<i64> {
        self.total.added_instructions.get(self.view.target).copied()
    }

    fn build_row(&self, compiler: &str) -> Option<BuildRow<'a>> {
        Some(BuildRow { view: self.view, kernel: self.kernel, build: self.kernel.build(compiler)? })
    }

    /// How the time changes with this kind of guard switched off.
    fn time_cell(&self) -> Option<Cell> {
        Some(self.build_row(self.total.kind.build_without())?.change_cell())
    }

    /// The classes of NVIDIA's instructions that the guards change most, such as `+12 integer, +2 control`.
    fn describe_classes(&self) -> Option<String> {
        let mix = |compiler| self.view.pipeline(self.kernel.build(compiler)?)?.instruction_mix.as_ref();
        let with = mix("tint")?;
        let without = mix(self.total.kind.build_without())?;

        let classes: BTreeSet<_> = with.classes.keys().chain(without.classes.keys()).collect();
        let mut changes = Vec::new();
        for &class in classes {
            let change = i128::from(with.count(class)) - i128::from(without.count(class));
            if change != 0 {
                changes.push((class, change));
            }
        }
        changes.sort_by_key(|(_, change)| Reverse(change.abs()));
        let largest = changes.iter().take(MAX_CLASSES);
        Some(joined(largest.map(|(class, change)| format!("{change:+} {class}")), ", "))
    }

    /// Such as `loop, 257 runs a thread and +12 instructions`.
    fn describe(&self) -> String {
        let mut facts = Vec::new();
        // Zeroing always runs once.
        if let Some(runs) = self.executions_per_thread().filter(|_| self.total.kind != GuardKind::Zeroing) {
            facts.push(format!("{} runs a thread", figure(runs)));
        }
        if let Some(added) = self.added_instructions() {
            let sign = if added < 0 { "-" } else { "+" };
            facts.push(format!("{sign}{}", counted(added.unsigned_abs() as usize, "instruction")));
        }
        if facts.is_empty() {
            facts.push("once".into());
        }
        let tint = self.kernel.build("tint");
        let stops_unrolling = self.total.kind == GuardKind::Loop
            && tint.is_some_and(|tint| self.kernel.stops_unrolling(tint, self.view.target));
        let cause = if stops_unrolling { " (a loop is no longer unrolled)" } else { "" };
        format!("{}, {}{cause}", self.total.kind.name(), facts.join(" and "))
    }
}

/// A table for each target that counts instructions. If none does, the first target's table gives the runs alone.
pub fn tables(record: &Lowering) -> Vec<Table> {
    let mut rows_by_target: Vec<Vec<TotalRow>> = Vec::new();
    for view in TargetView::all(record) {
        rows_by_target.push(record.kernels.iter().flat_map(|kernel| TotalRow::of(kernel, view)).collect());
    }
    let has_instructions = |rows: &Vec<TotalRow>| rows.iter().any(|row| row.added_instructions().is_some());
    if rows_by_target.iter().any(has_instructions) {
        rows_by_target.retain(has_instructions);
    } else {
        rows_by_target.truncate(1);
        rows_by_target.retain(|rows| !rows.is_empty());
    }
    rows_by_target.iter().map(|rows| table(rows)).collect()
}

/// `rows` are of one target, and there is at least one.
fn table(rows: &[TotalRow]) -> Table {
    let title = format!("How often Tint's guards run, and what they add on {}", rows[0].view.target);
    let mut table = Table::over(title, rows);
    table.column(ColumnRole::Name, "kernel", |row| &row.kernel.name);
    table.column(ColumnRole::Answer, "guard", |row| row.total.kind.name());
    table.column(ColumnRole::Answer, ">count", |row| Cell::count(Some(row.total.count)));
    table.column(ColumnRole::Answer, ">runs", |row| Cell::count(row.total.executions));
    table.column(ColumnRole::Answer, ">runs a thread", |row| Cell::figure(row.executions_per_thread()));
    table.column(ColumnRole::Answer, ">added instructions", |row| {
        Cell::number(row.added_instructions().map(|added| added as f64), |added| format!("{added:+}"))
    });
    table.column(ColumnRole::Answer, ">time without", |row| row.time_cell().unwrap_or_default());
    table.column(ColumnRole::Detail, "mostly", |row| row.describe_classes().unwrap_or_default());
    table.column(ColumnRole::Detail, ">all instructions", |row| {
        Cell::count(
            row.build_row("tint")
                .and_then(|tint| tint.statistic(|stats| stats.instructions)),
        )
    });
    table.group(|a, b| a.kernel.name == b.kernel.name);

    let mut table = table.finish();
    if rows.iter().any(|row| row.total.executions.is_some()) {
        table.notes.push(RUNS_NOTE.into());
    }
    if rows.iter().any(|row| row.added_instructions().is_some()) {
        table.notes.push(INSTRUCTIONS_NOTE.into());
    }
    table
}

/// A sentence with both figures for each kind of guard in a kernel, if any is known.
pub fn describe_totals(kernel: &LoweredKernel, view: TargetView) -> Option<String> {
    let rows = TotalRow::of(kernel, view);
    (!rows.is_empty())
        .then(|| format!("By kind of guard: {}.", joined(rows.iter().map(TotalRow::describe), "; ")))
}
