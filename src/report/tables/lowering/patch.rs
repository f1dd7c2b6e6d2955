//! The table of `lowering --patch`: what the patch does to each kernel, and how to apply it.

use super::rows::TargetView;
use crate::report::ratios::{comparison_cell, interval_cell};
use crate::results::{Build, LoweredKernel, Lowering, Patch, PatchBasis};
use crate::table::{Cell, ColumnRole, Table, Tone, Weight};
use crate::words::{change, listed};

/// A kernel that the patch changes, with Tint's builds of it.
pub struct PatchedKernel<'a> {
    kernel: &'a LoweredKernel,
    /// The build of the unchanged source.
    old: &'a Build,
    /// The build of the patched source.
    pub new: &'a Build,
}

impl PatchedKernel<'_> {
    /// What the patched build's output was checked against, if it ran and was right.
    pub fn verified_against(&self) -> Option<&str> {
        let measurement = self.new.measurement.as_ref()?;
        if measurement.is_wrong() { None } else { measurement.checked_against.as_deref() }
    }

    fn verdict_cell(&self) -> Cell {
        match self.verified_against() {
            Some(reference) => format!("verified against {reference}").into(),
            None if self.new.is_wrong() => Cell::from("WRONG").toned(Tone::Wrong, true),
            None => Cell::from("not checked").toned(Tone::Poor, true),
        }
    }
}

pub fn patched_kernels(record: &Lowering) -> Vec<PatchedKernel<'_>> {
    let patched = |kernel| Some(PatchedKernel { kernel, old: kernel.build("tint")?, new: kernel.patched()? });
    record.kernels.iter().filter_map(patched).collect()
}

pub fn table(record: &Lowering, patch: &Patch) -> Table {
    let rows = patched_kernels(record);
    let views = TargetView::all(record);
    // The first target that has both sizes stands for all.
    let code_size_ratio = |row: &PatchedKernel| {
        views
            .iter()
            .find_map(|view| Some(view.code_size(row.new)? / view.code_size(row.old)?))
    };

    let mut table = Table::over("The patch", &rows);
    table.column(ColumnRole::Name, "kernel", |row| &row.kernel.name);
    table.column(ColumnRole::Answer, "output", PatchedKernel::verdict_cell);
    table.column(ColumnRole::Answer, ">time", |row| {
        Cell::number(row.new.to_default.as_ref().map(|ratio| ratio.value), change)
    });
    table.column(ColumnRole::Answer, ">loop guards", |row| {
        format!("{} → {}", row.old.counts.loop_guards, row.new.counts.loop_guards)
    });
    table.column(ColumnRole::Answer, ">clamps", |row| {
        format!("{} → {}", row.old.counts.clamps, row.new.counts.clamps)
    });
    table.column(ColumnRole::Detail, ">code", |row| Cell::number(code_size_ratio(row), change));
    table.column(ColumnRole::Detail, "against tint", |row| match &row.new.to_default {
        Some(ratio) => comparison_cell(Some(ratio)),
        None => Cell::default(),
    });
    table.column(ColumnRole::Extra, "95% interval", |row| interval_cell(row.new.to_default.as_ref()));

    let mut table = Table { weight: Weight::Main, lead: vec![describe_contents(patch)], ..table.finish() };
    if let Some(command) = &patch.command {
        table.snippets.push(("Apply it with".into(), command.clone()));
    }
    if rows.iter().any(|row| !row.new.is_wrong() && row.verified_against().is_none()) {
        table.notes.push(
            "An output is checked where a suite or a bench file runs the kernel on the live device.".into(),
        );
    }
    if !patch.files.is_empty() {
        table.notes.push(
            "Other shaders that import these files, and other definitions, were not compiled with it.".into(),
        );
    }
    table
}

/// Says which remedies the patch has, which files it changes, and by what measure the remedies were chosen.
fn describe_contents(patch: &Patch) -> String {
    let Some(path) = &patch.path else {
        return "It was not written.".into();
    };
    let basis = match patch.basis {
        PatchBasis::Time => "time",
        PatchBasis::CodeSize => "code size, since nothing was timed on a GPU",
        PatchBasis::Instructions => "SPIR-V instructions, since there is no GPU's time or code size",
    };
    if patch.remedies.is_empty() {
        return format!("No remedy helped, by {basis}. {path} is empty.");
    }

    let remedies = listed(&patch.remedies);
    let files = listed(&patch.files);
    format!(
        "{path} has the remedies that helped: {remedies}. It changes {files}. They were judged by {basis}."
    )
}
