//! Tables of `lowering`: the compilers side by side, what each added, and what each guard costs.

mod costliest;

use indexmap::IndexSet;

pub use self::costliest::tables as costliest;
use crate::report::table::{Cell, Table, figure};
use crate::results::{Build, GUARDS, LoweredKernel, Lowering, Pipeline, Ratio};

const COMPILERS: [&str; 3] = ["shaderc", "tint", "naga"];

pub fn tables(record: &Lowering) -> Vec<Table> {
    let mut tables = vec![side_by_side(record), added(record), attribution(record)];
    tables.extend(costliest(record));
    tables.retain(|table| !table.rows.is_empty());
    if tables.is_empty() {
        tables.push(Table::default());
    }
    tables.last_mut().into_iter().for_each(|last| last.notes.extend(remarks(record)));
    tables
}

/// Where a build is looked at: a target's statistics, and times if they were measured there.
#[derive(Clone, Copy)]
struct View<'a> {
    target: &'a str,
    timed: bool,
}

impl<'a> View<'a> {
    fn all(record: &'a Lowering) -> Vec<Self> {
        let device = record.device.as_ref().map(|device| device.name.as_str());
        let pipelines = builds(record).flat_map(|(_, build)| &build.pipelines);
        let targets: IndexSet<_> =
            device.into_iter().chain(pipelines.map(|row| row.target.as_str())).collect();
        targets.into_iter().map(|target| Self { target, timed: Some(target) == device }).collect()
    }

    fn pipeline(self, build: &Build) -> Option<&Pipeline> {
        build.pipelines.iter().find(|row| row.target == self.target)
    }

    fn ratio(self, ratio: &Option<Ratio>) -> Option<&Ratio> {
        ratio.as_ref().filter(|_| self.timed)
    }

    fn statistics(self, build: &Build) -> [Cell; 5] {
        let row = self.pipeline(build).cloned().unwrap_or_default();
        let [registers, scratch, code] = [row.registers, row.scratch_bytes, row.code_bytes].map(Cell::count);
        [registers, scratch, Cell::percent(row.occupancy), code, Cell::figure(row.compile_ms)]
    }
}

const STATISTICS: [&str; 5] = [">registers", ">scratch B", ">occupancy", ">code B", ">compile ms"];

fn builds(record: &Lowering) -> impl Iterator<Item = (&LoweredKernel, &Build)> {
    record.kernels.iter().flat_map(|kernel| kernel.builds.iter().map(move |build| (kernel, build)))
}

fn plain_builds(record: &Lowering) -> impl Iterator<Item = (&LoweredKernel, &Build)> {
    builds(record).filter(|(_, build)| build.remedy.is_none() && COMPILERS.contains(&&*build.compiler))
}

fn ratio_cells(ratio: Option<&Ratio>) -> [Cell; 2] {
    let interval = ratio.and_then(|ratio| {
        let [low, high] = ratio.interval?;
        Some(if ratio.shows_difference() {
            format!("{low:.3}–{high:.3}")
        } else {
            "no difference shown".into()
        })
    });
    [
        Cell::number(ratio.map(|ratio| ratio.value), |value| format!("{value:.3}")),
        interval.unwrap_or_default().into(),
    ]
}

/// A ratio as a change, such as `-12%`.
fn change(ratio: f64) -> String {
    let percent = (ratio - 1.0) * 100.0;
    format!("{percent:+.*}%", usize::from(percent.abs() < 9.95))
}

fn side_by_side(record: &Lowering) -> Table {
    let times = [">p10 µs", ">to shaderc", "95% interval", "timed in"];
    let mut table = Table::new(
        "Compilers side by side",
        &[&["target", "kernel", "compiler"][..], &STATISTICS, &times].concat(),
    );
    let mut cases = IndexSet::new();
    for view in View::all(record) {
        for (kernel, build) in plain_builds(record) {
            let mut row = Vec::from([view.target, &kernel.name, &build.compiler].map(Cell::from));
            row.extend(view.statistics(build));
            row.push(Cell::figure(build.time.p10_us.filter(|_| view.timed)));
            row.extend(ratio_cells(view.ratio(&build.to_shaderc)));
            let place = kernel
                .timed_in
                .as_ref()
                .filter(|_| view.timed && kernel.builds[0].compiler == build.compiler);
            row.push(
                place
                    .map(|place| {
                        format!(
                            "{} (case {})",
                            place.arm,
                            cases.insert_full(format!("{} {}", place.suite, place.case)).0 + 1
                        )
                    })
                    .unwrap_or_default()
                    .into(),
            );
            table.rows.push(row);
        }
    }
    table.drop_empty_columns(&[]);
    if let Some(device) = &record.device {
        let robust = if record.robust_buffer_access { "on for every compiler" } else { "off" };
        table.lead.push(format!(
            "Times are measured on {device}, around each kernel's own dispatches in a verified arm, \
             with warm caches and robust buffer access {robust}."
        ));
        table.lead.extend(
            device.is_cpu().then(|| "This is a CPU driver: its times say nothing about GPUs.".into()),
        );
    }
    let options: IndexSet<_> = plain_builds(record)
        .map(|(_, build)| format!("{}: {}.", build.compiler, build.compiler_options))
        .collect();
    table.notes.extend((1..).zip(cases).map(|(number, case)| format!("Case {number}: {case}.")));
    table.notes.extend(options);
    let rows = builds(record).flat_map(|(_, build)| build.pipelines.iter().map(move |row| (build, row)));
    let notes = rows.filter(|(build, _)| COMPILERS.contains(&&*build.compiler)).flat_map(|(build, row)| {
        row.notes.iter().map(move |note| format!("{} on {}: {note}.", build.compiler, row.target))
    });
    table.notes.extend(IndexSet::<String>::from_iter(notes));
    table.notes.push(
        "Occupancy is predicted from the driver's statistics. Compile time is the driver's alone.".into(),
    );
    table
}

fn added(record: &Lowering) -> Table {
    let columns = [
        "kernel",
        "compiler",
        ">instructions",
        ">clamps",
        ">loops",
        ">loop guards",
        ">zeroed shared B",
        ">zeroed private arrays",
        ">division guards",
        ">atomics",
    ];
    let mut table = Table::new("What each compiler's SPIR-V holds", &columns);
    for (kernel, Build { compiler, counts, .. }) in plain_builds(record) {
        let numbers = [
            counts.instructions,
            counts.clamps,
            counts.loops,
            counts.loop_guards,
            counts.zeroed_shared_bytes,
            counts.zeroed_private_arrays,
            counts.division_guards,
            counts.atomics,
        ];
        table.rows.push(
            [&kernel.name, compiler]
                .map(Cell::from)
                .into_iter()
                .chain(numbers.map(Some).map(Cell::count))
                .collect(),
        );
    }
    table.notes.push(
        "Each is counted where it stands in the code, and shaderc inlines functions. Clamps include the author's own. \
         Tint leaves buffers to the driver's robustBufferAccess2."
            .into(),
    );
    table
}

fn attribution(record: &Lowering) -> Table {
    let switches: Vec<_> = GUARDS
        .iter()
        .map(|name| format!("no-{name}"))
        .chain(["unguarded", "clamped"].map(String::from))
        .collect();
    let columns: Vec<_> = ["target", "kernel", "compiler"]
        .into_iter()
        .chain(switches.iter().map(String::as_str))
        .chain(["remedies"])
        .collect();
    let mut table = Table::new("What each switch changes", &columns);
    for view in View::all(record) {
        for (kernel, plain) in plain_builds(record) {
            let switched = |switch| kernel.build(&format!("{}-{switch}", plain.compiler));
            let mut cells: Vec<_> = switches
                .iter()
                .map(|switch| switched(switch).map(|build| effect(view, plain, build)).unwrap_or_default())
                .collect();
            let remedied = kernel.builds.iter().filter(|build| build.compiler == plain.compiler);
            let remedies = remedied.filter_map(|build| {
                Some(format!("{}: {}", build.remedy.as_ref()?.name, effect(view, plain, build)))
            });
            cells.push(Vec::from_iter(remedies).join("; "));
            if cells.iter().any(|cell| !cell.is_empty()) {
                let names = [view.target, &kernel.name, &plain.compiler].map(Cell::from);
                table.rows.push(names.into_iter().chain(cells.into_iter().map(Cell::from)).collect());
            }
        }
    }
    table.drop_empty_columns(&[]);
    table.notes.push(
        "Each is against the same compiler with every guard on. A blank means the same SPIR-V. \
         A time is given only where its 95% interval shows a difference."
            .into(),
    );
    table
}

/// How `build` differs from `plain`.
fn effect(view: View, plain: &Build, build: &Build) -> String {
    let time = view.ratio(&build.to_default).filter(|ratio| ratio.shows_difference());
    let mut parts = Vec::from_iter(time.map(|ratio| format!("{} time", change(ratio.value))));
    let difference = |before: Option<u64>, after: Option<u64>, unit| {
        Some(after? as i64 - before? as i64).filter(|&by| by != 0).map(|by| format!("{by:+} {unit}"))
    };
    match view
        .pipeline(plain)
        .zip(view.pipeline(build))
        .filter(|(before, _)| before.code_bytes.or(before.registers).is_some())
    {
        Some((before, after)) => {
            parts.extend(difference(before.registers, after.registers, "reg"));
            parts.extend(difference(before.scratch_bytes, after.scratch_bytes, "B scratch"));
            parts.extend(difference(before.code_bytes, after.code_bytes, "B code"));
        }
        None => parts.extend(difference(
            Some(plain.counts.instructions),
            Some(build.counts.instructions),
            "SPIR-V",
        )),
    }
    if parts.is_empty() { "no change".into() } else { parts.join(", ") }
}

fn remarks(record: &Lowering) -> Vec<String> {
    let wrong = |(kernel, build): (&LoweredKernel, &Build)| {
        let remedy = build.remedy.as_ref().map(|remedy| format!(" with {}", remedy.name)).unwrap_or_default();
        let failure = build.failure.as_ref()?.replace('\n', " ");
        Some(format!(
            "WRONG, so not timed: the arm of {} under {}{remedy}: {failure}",
            kernel.name, build.compiler
        ))
    };
    let mut lines: Vec<_> = builds(record).filter_map(wrong).collect();
    lines.extend(record.warnings.iter().map(|warning| format!("Warning: {warning}.")));
    lines.extend(record.errors.iter().map(|error| format!("Error: {}", error.replace('\n', " "))));
    lines.extend(record.stopped.iter().map(|reason| format!("Stopped early: {reason}.")));
    lines
}

fn microseconds(build: &Build) -> String {
    build.time.p10_us.map(figure).unwrap_or_default()
}
