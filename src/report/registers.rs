//! A study for pages: the registers of every built-in kernel, with the targets of all `stats` results side by side.

use indexmap::IndexMap;

use crate::report::grouped;
use crate::report::tables::stats::occupancy_cell;
use crate::results::{Document, Pipeline, Target, target_with_place};
use crate::table::{Cell, Table};
use crate::words::joined;

/// A table for each compiler, or none if the built-in kernels have statistics on fewer than two targets.
pub fn tables(documents: &[Document]) -> Vec<Table> {
    let mut targets: IndexMap<_, &Target> = IndexMap::new();
    let mut rows: Vec<&Pipeline> = Vec::new();
    let mut all_robust = true;
    for document in documents {
        let Document::Stats(record) = document else { continue };
        for row in record
            .pipelines
            .iter()
            .filter(|row| !row.is_users_file() && row.registers.is_some())
        {
            if let Some(target) = record.targets.iter().find(|target| target.has(row)) {
                targets.insert((&target.name, &target.on), target);
            }
            rows.push(row);
            all_robust &= record.robust_buffer_access;
        }
    }

    let mut targets: Vec<_> = targets.into_values().collect();
    if targets.len() < 2 {
        return Vec::new();
    }
    // Live devices come first.
    targets.sort_by_key(|target| target.offline);

    let by_compiler = grouped(rows, |&row| row.compiler.as_str());
    by_compiler
        .iter()
        .map(|(compiler, rows)| compiler_table(compiler, rows, &targets, all_robust))
        .collect()
}

/// A row for each kernel, and five columns for each target.
fn compiler_table(compiler: &str, rows: &[&Pipeline], targets: &[&Target], all_robust: bool) -> Table {
    let mut columns = vec!["pipeline".to_owned(), ">threads".into()];
    for target in targets {
        let is_amd = rows.iter().any(|row| target.has(row) && row.scalar_registers.is_some());
        let headings = if is_amd {
            ["VGPR", "SGPR", "scratch", "LDS", "occupancy"]
        } else {
            ["regs", "SGPR", "local", "shared", "occupancy"]
        };
        let label = target_with_place(target_label(target), target.on.as_deref());
        columns.extend(headings.map(|heading| format!(">{label} {heading}")));
    }

    let mut table = Table::new(format!("Registers and scratch, from {compiler}'s SPIR-V"), &columns);
    let blank = Pipeline::default();
    for (kernel, kernel_rows) in grouped(rows.iter().copied(), |&row| row.name.as_str()) {
        let mut cells = vec![kernel.into(), Cell::count(kernel_rows[0].threads)];
        for target in targets {
            let row = kernel_rows.iter().copied().find(|row| target.has(row)).unwrap_or(&blank);
            cells.extend(
                [row.registers, row.scalar_registers, row.scratch_bytes, row.shared_bytes].map(Cell::count),
            );
            cells.push(occupancy_cell(row));
        }
        table.rows.push(cells);
    }

    table
        .lead
        .push(joined(targets.iter().map(|target| explain_label(target)), "; ") + ".");
    let robust = if all_robust { "on, as in Chrome" } else { "off for some" };
    table.notes.push(format!(
        "Scratch (local) is in bytes for each thread, and shared memory (LDS) for each workgroup. Occupancy is predicted; \
         the rest is the driver's. Robust buffer access is {robust}."
    ));
    table
}

/// A short name for the headings: a live device's architecture, or else the target's own name.
fn target_label(target: &Target) -> &str {
    match &target.architecture {
        Some(architecture) if !target.offline => architecture,
        _ => &target.name,
    }
}

/// Says which GPU and driver a target's label stands for.
fn explain_label(target: &Target) -> String {
    let gpu = if target.offline {
        format!("{} without the card", target.architecture.as_deref().unwrap_or("AMD"))
    } else {
        target.device.name.clone()
    };
    format!("{}: {gpu}, {}", target_label(target), target.device.driver_and_version())
}
