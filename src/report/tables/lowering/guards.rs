//! Where Tint's guards are, and what a patch does to them.

use indexmap::IndexMap;

use super::{TargetView, builds};
use crate::report::grouped;
use crate::report::ranking::{comparison, interval_cell};
use crate::results::{Build, Guard, GuardKind, LoweredKernel, Lowering, Patch, PatchBasis};
use crate::table::diagnostic::{cut, shown};
use crate::table::{Cell, ColumnRole, Table, Tone, Weight};
use crate::words::{change, counted, listed};

/// The characters of a line that the table shows.
const QUOTED: usize = 56;

/// Kernels that share a line and its guards share a row.
pub fn by_line(record: &Lowering) -> Table {
    let name = |guard: &Guard| {
        let noun = match guard.kind {
            GuardKind::Loop => "loop guard",
            GuardKind::Clamp => "clamp",
            GuardKind::Division => "division guard",
        };
        counted(guard.count as usize, noun)
    };
    let mut rows = IndexMap::<_, (&Guard, Vec<&str>)>::new();
    for kernel in &record.kernels {
        for guards in kernel.guards.chunk_by(|a, b| a.place == b.place) {
            let names = guards.iter().map(name).collect::<Vec<_>>().join(", ");
            rows.entry((&guards[0].place, names))
                .or_insert((&guards[0], Vec::new()))
                .1
                .push(&kernel.name);
        }
    }
    rows.sort_keys();
    let rows: Vec<_> = rows.into_iter().collect();
    let mut table = Table::over("Tint's guards by line", &rows);
    table.column(ColumnRole::Name, "line", |((place, _), _)| place.to_string());
    table.column(ColumnRole::Answer, "guards", |((_, names), (first, _))| {
        Cell::from(names).toned(Tone::Poor, first.kind == GuardKind::Loop)
    });
    table.column(ColumnRole::Answer, "source", |(_, (first, _))| {
        cut(&shown(first.source.as_deref().unwrap_or_default()), QUOTED)
    });
    table.column(ColumnRole::Detail, "in", |(_, (_, kernels))| listed(kernels));
    table.group(|a, b| a.0.0.file == b.0.0.file);
    let mut table = table.finish();
    let divides = rows.iter().any(|((_, names), _)| names.contains("division"));
    table
        .notes
        .extend(divides.then(|| "A driver folds the check of a constant divisor away.".into()));
    table
}

/// Such as ` Guarded loops: a.wgsl:3, 9.`, or nothing.
pub fn loops(kernel: &LoweredKernel) -> String {
    let loops = kernel.guards.iter().filter(|guard| guard.kind == GuardKind::Loop);
    let files =
        grouped(loops.filter_map(|guard| guard.place.file.as_ref().zip(guard.place.line)), |&(file, _)| file);
    let file = |(file, lines): (_, Vec<(_, u32)>)| {
        format!("{file}:{}", lines.iter().map(|(_, line)| line.to_string()).collect::<Vec<_>>().join(", "))
    };
    let places = files.into_iter().map(file).collect::<Vec<_>>().join("; ");
    if places.is_empty() { places } else { format!(" Guarded loops: {places}.") }
}

/// What each remedy that was tried is.
pub fn remedies(record: &Lowering) -> impl Iterator<Item = String> {
    let remedies = builds(record).filter_map(|(_, build)| build.remedy.as_ref());
    let advice = IndexMap::<_, _>::from_iter(remedies.map(|remedy| (&remedy.name, &remedy.advice)));
    advice.into_iter().map(|(name, advice)| format!("{name}: {advice}."))
}

/// Each kernel that the patch changes, with its plain build and its patched one.
pub fn patched(record: &Lowering) -> impl Iterator<Item = (&LoweredKernel, [&Build; 2])> {
    record
        .kernels
        .iter()
        .filter_map(|kernel| Some((kernel, [kernel.build("tint")?, kernel.patched()?])))
}

/// What a build's output was held against, if it ran and was right.
pub fn standard(build: &Build) -> Option<&str> {
    build
        .measurement
        .as_ref()
        .filter(|measurement| !measurement.is_wrong())?
        .checked_against
        .as_deref()
}

pub fn patch(record: &Lowering, patch: &Patch) -> Table {
    let rows: Vec<_> = patched(record).collect();
    let views = TargetView::all(record);
    let arrow = |[old, new]: [u64; 2]| format!("{old} → {new}");
    let mut table = Table::over("The patch", &rows);
    table.column(ColumnRole::Name, "kernel", |(kernel, _)| &kernel.name);
    table.column(ColumnRole::Answer, "output", |(_, [_, new])| match (standard(new), new.is_wrong()) {
        (Some(standard), _) => Cell::from(format!("verified against {standard}")),
        (_, true) => Cell::from("WRONG").toned(Tone::Wrong, true),
        _ => Cell::from("not checked").toned(Tone::Poor, true),
    });
    table.column(ColumnRole::Answer, ">time", |(_, [_, new])| {
        Cell::number(new.to_default.as_ref().map(|it| it.value), change)
    });
    table.column(ColumnRole::Answer, ">loop guards", |(_, builds)| {
        arrow(builds.map(|it| it.counts.loop_guards))
    });
    table.column(ColumnRole::Answer, ">clamps", |(_, builds)| arrow(builds.map(|it| it.counts.clamps)));
    table.column(ColumnRole::Detail, ">code", |(_, builds)| {
        let sizes = views.iter().find_map(|view| view.code(builds[0]).zip(view.code(builds[1])));
        Cell::number(sizes.map(|(old, new)| new / old), change)
    });
    table.column(ColumnRole::Detail, "against tint", |(_, [_, new])| {
        new.to_default.as_ref().map(|it| comparison(Some(it))).unwrap_or_default()
    });
    table.column(ColumnRole::Extra, "95% interval", |(_, [_, new])| interval_cell(new.to_default.as_ref()));
    let mut table = Table { weight: Weight::Main, ..table.finish() };
    let basis = match patch.basis {
        PatchBasis::Time => "time",
        PatchBasis::CodeSize => "code size, since nothing was timed on a GPU",
        PatchBasis::Instructions => "SPIR-V instructions, since there is no GPU's time or code size",
    };
    table.lead.push(match (&patch.path, patch.remedies.is_empty()) {
        (Some(path), true) => format!("No remedy helped, by {basis}. {path} is empty."),
        (Some(path), _) => format!(
            "{path} has the remedies that helped: {}. It changes {}. They were judged by {basis}.",
            listed(&patch.remedies),
            listed(&patch.files)
        ),
        (None, _) => "It was not written.".into(),
    });
    table
        .snippets
        .extend(patch.command.clone().map(|command| ("Apply it with".into(), command)));
    if rows.iter().any(|(_, [_, new])| !new.is_wrong() && standard(new).is_none()) {
        table.notes.push(
            "An output is checked where a suite or a bench file runs the kernel on the live device.".into(),
        );
    }
    let others = "Other shaders that import these files, and other definitions, were not compiled with it.";
    table.notes.extend((!patch.files.is_empty()).then(|| others.into()));
    table
}
