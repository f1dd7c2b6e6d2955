//! Every built-in kernel's registers, with the targets side by side.

use indexmap::IndexMap;

use crate::report::tables::stats::occupancy;
use crate::results::{Document, Pipeline, Target};
use crate::table::{Cell, Table};

pub fn tables(documents: &[Document]) -> Vec<Table> {
    let mut targets = IndexMap::<&str, &Target>::new();
    let mut compilers = IndexMap::<&str, IndexMap<&str, Vec<&Pipeline>>>::new();
    let mut robust = true;
    for document in documents {
        let Document::Stats(record) = document else { continue };
        // Only a user's file has a path.
        for row in record
            .pipelines
            .iter()
            .filter(|row| row.relative_path.is_none() && row.registers.is_some())
        {
            targets.extend(
                record
                    .targets
                    .iter()
                    .find(|target| target.name == row.target)
                    .map(|target| (&*target.name, target)),
            );
            compilers
                .entry(&row.compiler)
                .or_default()
                .entry(&row.name)
                .or_default()
                .push(row);
            robust &= record.robust_buffer_access;
        }
    }
    let mut targets: Vec<_> = targets.into_values().collect();
    if targets.len() < 2 {
        return Vec::new();
    }
    targets.sort_by_key(|target| target.offline);
    compilers
        .iter()
        .map(|(compiler, kernels)| side_by_side(compiler, kernels, &targets, robust))
        .collect()
}

fn side_by_side(
    compiler: &str,
    kernels: &IndexMap<&str, Vec<&Pipeline>>,
    targets: &[&Target],
    robust: bool,
) -> Table {
    let mut columns = vec!["pipeline".to_owned(), ">threads".into()];
    let mut lead = Vec::new();
    for target in targets {
        let device = &target.device;
        let generation = target.architecture.as_deref();
        let short = generation.filter(|_| !target.offline).unwrap_or(&target.name);
        let amd = kernels
            .values()
            .flatten()
            .any(|row| row.target == target.name && row.scalar_registers.is_some());
        let [registers, scratch, shared] =
            if amd { ["VGPR", "scratch", "LDS"] } else { ["regs", "local", "shared"] };
        columns
            .extend([registers, "SGPR", scratch, shared, "occupancy"].map(|name| format!(">{short} {name}")));
        let what = if target.offline {
            format!("{} without the card", generation.unwrap_or("AMD"))
        } else {
            device.name.clone()
        };
        lead.push(format!("{short}: {what}, {}", device.driver_and_version()));
    }
    let mut table = Table::new(format!("Registers and scratch, from {compiler}'s SPIR-V"), &columns);
    for (&name, rows) in kernels {
        let mut cells = vec![name.into(), Cell::count(rows[0].threads)];
        for target in targets {
            let absent = Pipeline::default();
            let row = rows.iter().copied().find(|row| row.target == target.name).unwrap_or(&absent);
            cells.extend(
                [row.registers, row.scalar_registers, row.scratch_bytes, row.shared_bytes].map(Cell::count),
            );
            cells.push(occupancy(row));
        }
        table.rows.push(cells);
    }
    table.lead = vec![lead.join("; ") + "."];
    let robust = if robust { "on, as in Chrome" } else { "off for some" };
    table.notes.push(format!(
        "Scratch (local) is in bytes for each thread, and shared memory (LDS) for each workgroup. Occupancy is predicted; \
         the rest is the driver's. Robust buffer access is {robust}."
    ));
    table
}
