//! Tables of `lowering`: the compilers side by side, what each added, and what each guard costs.

mod costliest;
pub mod guards;

use indexmap::IndexSet;

use super::CPU_CAVEAT;
use crate::measure::ties::is_decisive;
use crate::report::problems;
use crate::report::ranking::{comparison, interval_cell, ratio_cell};
use crate::results::{Build, Counts, LoweredKernel, Lowering, Pipeline, Ratio};
use crate::table::{Cell, ColumnRole, FailedArm, Table, TableBuilder, Unit, Weight};
use crate::words::{change, listed};

const COMPILERS: [&str; 3] = ["shaderc", "tint", "naga"];
/// With more kernels than this, only the costliest are printed unasked.
const FEW_KERNELS: usize = 8;

pub fn tables(record: &Lowering) -> Vec<Table> {
    let mut tables = costliest::tables(record);
    let crowded = record.kernels.len() > FEW_KERNELS;
    let weight = |is_long| if is_long { Weight::Reference } else { Weight::Usual };
    tables.push(Table { weight: weight(crowded && !tables.is_empty()), ..side_by_side(record) });
    tables.extend(
        [guards::by_line(record), added(record), attribution(record)]
            .map(|table| Table { weight: weight(crowded), ..table }),
    );
    tables.retain(|table| !table.rows.is_empty());
    tables.extend(record.patch.as_ref().map(|patch| guards::patch(record, patch)));
    let skipped = problems::describe(&record.skipped, false)
        .into_iter()
        .map(|why| format!("Skipped {why}."));
    let notes = guards::remedies(record)
        .chain(skipped)
        .chain(problems::warnings(&record.warnings));
    tables.push(Table { failures: failures(record), notes: notes.collect(), ..Table::default() });
    tables[0].lead.splice(..0, conditions(record));
    tables
}

/// A clause for each compiler whose loop guards keep a driver from unrolling, on the targets that have no times.
pub fn rolled_loops(record: &Lowering) -> Vec<String> {
    let mut clauses = Vec::new();
    for (compiler, name) in [("tint", "Tint"), ("naga", "naga")] {
        let is_timed = |row: &BuildRow| row.view.timed && row.build.time().p10_us.is_some();
        let rolled: Vec<_> = plain_rows(record)
            .into_iter()
            .filter(|row| row.build.compiler == compiler && !is_timed(row))
            .filter(|row| row.kernel.stops_unrolling(row.build, row.view.target))
            .collect();
        if !rolled.is_empty() {
            let kernels = listed(rolled.iter().map(|row| &row.kernel.name));
            let targets = listed(rolled.iter().map(|row| row.view.target));
            clauses.push(format!(
                "{name}'s loop guards stop a loop of {kernels} from unrolling on {targets}, which is a cost though the code is smaller"
            ));
        }
    }
    clauses
}

/// The compilers side by side, in the columns that a spreadsheet gets.
pub fn flat(record: &Lowering) -> Table {
    let rows = plain_rows(record);
    let mut table = Table::over("", &rows);
    table.column(ColumnRole::Key, "target", |row| row.view.target);
    table.column(ColumnRole::Name, "kernel", |row| &row.kernel.name);
    table.column(ColumnRole::Key, "compiler", |row| &row.build.compiler);
    add_statistics(&mut table);
    table.measure(ColumnRole::Answer, "p10 µs", Unit::Microseconds, |row| row.time());
    table.column(ColumnRole::Extra, ">to shaderc", |row| ratio_cell(row.view.ratio(&row.build.to_shaderc)));
    table.column(ColumnRole::Extra, "95% interval", |row| {
        interval_cell(row.view.ratio(&row.build.to_shaderc))
    });
    table.column(ColumnRole::Extra, "timed in", |row| row.timed_in());
    let mut table = table.finish();
    table.drop_empty_columns(&[]);
    table
}

/// Where a build is looked at: a target's statistics, and times if they were measured there.
#[derive(Clone, Copy)]
struct TargetView<'a> {
    target: &'a str,
    timed: bool,
}

impl<'a> TargetView<'a> {
    fn all(record: &'a Lowering) -> Vec<Self> {
        let device = record.device.as_ref().map(|device| device.name.as_str());
        let pipelines = builds(record).flat_map(|(_, build)| &build.pipelines);
        let targets: IndexSet<_> =
            device.into_iter().chain(pipelines.map(|row| row.target.as_str())).collect();
        targets
            .into_iter()
            .map(|target| Self { target, timed: Some(target) == device })
            .collect()
    }

    fn pipeline(self, build: &Build) -> Option<&Pipeline> {
        build.pipelines.iter().find(|row| row.target == self.target)
    }

    fn code(self, build: &Build) -> Option<f64> {
        self.pipeline(build)?
            .code_bytes
            .filter(|&bytes| bytes > 0)
            .map(|bytes| bytes as f64)
    }

    fn ratio(self, ratio: &Option<Ratio>) -> Option<&Ratio> {
        ratio.as_ref().filter(|_| self.timed)
    }
}

/// One build, as one target sees it.
#[derive(Clone, Copy)]
struct BuildRow<'a> {
    view: TargetView<'a>,
    kernel: &'a LoweredKernel,
    build: &'a Build,
}

impl<'a> BuildRow<'a> {
    fn time(self) -> Option<f64> {
        self.build.time().p10_us.filter(|_| self.view.timed)
    }

    fn statistic<T>(self, field: fn(&Pipeline) -> Option<T>) -> Option<T> {
        field(self.view.pipeline(self.build)?)
    }

    /// Its time against another build's, in words.
    fn against(self, ratio: &Option<Ratio>) -> Cell {
        self.view.ratio(ratio).map(|ratio| comparison(Some(ratio))).unwrap_or_default()
    }

    fn timed_in(self) -> String {
        let place = self.kernel.timed_in.as_ref().filter(|_| self.view.timed);
        place
            .map(|place| format!("{} {}{}", place.suite, place.arm, super::at_case(&place.case)))
            .unwrap_or_default()
    }

    /// The same compiler's build with every guard on and the source unchanged.
    fn plain(self) -> Option<Self> {
        Some(Self { build: self.kernel.build(self.build.compiler.split('-').next()?)?, ..self })
    }
}

fn is_plain(build: &Build) -> bool {
    build.remedy.is_none() && COMPILERS.contains(&&*build.compiler)
}

/// The compiler, with its switch or remedy.
pub fn build_name(build: &Build) -> String {
    match &build.remedy {
        Some(remedy) => format!("{} + {}", build.compiler, remedy.name),
        None => build.compiler.clone(),
    }
}

pub fn builds(record: &Lowering) -> impl Iterator<Item = (&LoweredKernel, &Build)> {
    record
        .kernels
        .iter()
        .flat_map(|kernel| kernel.builds.iter().map(move |build| (kernel, build)))
}

fn rows(record: &Lowering) -> impl Iterator<Item = BuildRow<'_>> {
    let of = move |view| builds(record).map(move |(kernel, build)| BuildRow { view, kernel, build });
    TargetView::all(record).into_iter().flat_map(of)
}

fn plain_rows(record: &Lowering) -> Vec<BuildRow<'_>> {
    rows(record).filter(|row| is_plain(row.build)).collect()
}

fn add_statistics(table: &mut TableBuilder<BuildRow>) {
    table.column(ColumnRole::Detail, ">registers", |row| Cell::count(row.statistic(|row| row.registers)));
    table.column(ColumnRole::Detail, ">scratch B", |row| Cell::count(row.statistic(|row| row.scratch_bytes)));
    table.column(ColumnRole::Detail, ">occupancy", |row| Cell::percent(row.statistic(|row| row.occupancy)));
    table.column(ColumnRole::Detail, ">code B", |row| Cell::count(row.statistic(|row| row.code_bytes)));
    table.column(ColumnRole::Detail, ">compile ms", |row| Cell::figure(row.statistic(|row| row.compile_ms)));
}

fn conditions(record: &Lowering) -> Vec<String> {
    let Some(device) = &record.device else { return Vec::new() };
    let robust = if record.robust_buffer_access { "on for every compiler" } else { "off" };
    let method = format!(
        "Times are measured on {device}, around each kernel's own dispatches in a verified arm, \
         with warm caches and robust buffer access {robust}."
    );
    [method].into_iter().chain(device.is_cpu().then(|| CPU_CAVEAT.into())).collect()
}

fn side_by_side(record: &Lowering) -> Table {
    let rows = plain_rows(record);
    let mut table = Table::over("Compilers side by side", &rows);
    table.column(ColumnRole::Name, "kernel", |row| &row.kernel.name);
    table.column(ColumnRole::Key, "compiler", |row| &row.build.compiler);
    table.measure(ColumnRole::Answer, "p10 µs", Unit::Microseconds, |row| row.time());
    table.column(ColumnRole::Answer, "against shaderc", |row| row.against(&row.build.to_shaderc));
    table.column(ColumnRole::Key, "target", |row| row.view.target);
    add_statistics(&mut table);
    table.column(ColumnRole::Extra, "95% interval", |row| {
        interval_cell(row.view.ratio(&row.build.to_shaderc))
    });
    table.column(ColumnRole::Extra, "timed in", |row| row.timed_in());
    let mut table = table.finish();
    let notes = rows
        .iter()
        .filter_map(|row| Some((row.build, row.view.pipeline(row.build)?)))
        .flat_map(|(build, row)| {
            row.notes
                .iter()
                .map(move |note| format!("{} on {}: {note}.", build.compiler, row.target))
        });
    table.notes.extend(IndexSet::<String>::from_iter(notes));
    let options = rows
        .iter()
        .map(|row| format!("{}: {}.", row.build.compiler, row.build.compiler_options));
    table.fine_print.extend(IndexSet::<String>::from_iter(options));
    table.fine_print.push(
        "Occupancy is predicted from the driver's statistics. Compile time is the driver's alone.".into(),
    );
    table
}

fn added(record: &Lowering) -> Table {
    let rows: Vec<_> = builds(record).filter(|(_, build)| is_plain(build)).collect();
    let mut table = Table::over("What each compiler's SPIR-V holds", &rows);
    table.column(ColumnRole::Name, "kernel", |(kernel, _)| &kernel.name);
    table.column(ColumnRole::Key, "compiler", |(_, build)| &build.compiler);
    let mut count = |name, field: fn(&Counts) -> u64| {
        table.column(ColumnRole::Detail, name, |(_, build)| Cell::count(Some(field(&build.counts))));
    };
    count(">clamps", |counts| counts.clamps);
    count(">loops", |counts| counts.loops);
    count(">loop guards", |counts| counts.loop_guards);
    count(">zeroed shared B", |counts| counts.zeroed_shared_bytes);
    count(">zeroed private arrays", |counts| counts.zeroed_private_arrays);
    count(">division guards", |counts| counts.division_guards);
    count(">atomics", |counts| counts.atomics);
    count(">instructions", |counts| counts.instructions);
    let mut table = table.finish();
    table.notes.push(
        "Each is counted where it stands in the code, and shaderc inlines functions. Clamps include the author's own. \
         Tint leaves buffers to the driver's robustBufferAccess2."
            .into(),
    );
    table
}

/// A row for each switch and remedy, beside the same compiler's plain build.
fn attribution(record: &Lowering) -> Table {
    let pairs = rows(record)
        .filter(|row| !is_plain(row.build))
        .filter_map(|row| Some((row, row.plain()?)));
    let pairs: Vec<_> = pairs.into_iter().collect();
    let mut table = Table::over("What each switch changes", &pairs);
    table.column(ColumnRole::Name, "kernel", |(row, _)| &row.kernel.name);
    table.column(ColumnRole::Key, "build", |(row, _)| build_name(row.build));
    table.column(ColumnRole::Answer, ">time", |(row, _)| match row.view.ratio(&row.build.to_default) {
        Some(ratio) if is_decisive(ratio) => Cell::number(Some(ratio.value), change),
        _ => row.against(&row.build.to_default),
    });
    table.column(ColumnRole::Key, "target", |(row, _)| row.view.target);
    let mut difference = |name, field: &dyn Fn(BuildRow) -> Option<u64>| {
        table.column(ColumnRole::Detail, name, |&(row, plain)| {
            let by = field(row).zip(field(plain)).map(|(after, before)| after as f64 - before as f64);
            Cell::number(by, |by| if by == 0.0 { "0".into() } else { format!("{by:+}") })
        });
    };
    difference(">registers", &|row| row.statistic(|row| row.registers));
    difference(">scratch B", &|row| row.statistic(|row| row.scratch_bytes));
    difference(">code B", &|row| row.statistic(|row| row.code_bytes));
    difference(">SPIR-V instructions", &|row| Some(row.build.counts.instructions));
    let mut table = table.finish();
    table.notes.push(
        "Each is against the same compiler with every guard on. A switch that leaves the SPIR-V as it was has no row."
            .into(),
    );
    table
}

/// Each kernel's first wrong build.
fn failures(record: &Lowering) -> Vec<FailedArm> {
    let failure = |kernel: &LoweredKernel| {
        let wrong: Vec<_> = kernel.builds.iter().filter(|build| build.is_wrong()).collect();
        let why = wrong.first()?.measurement.as_ref()?.failure.as_ref()?;
        let under = listed(wrong.iter().map(|build| build_name(build)));
        let text = format!("WRONG, so not timed: the arm of {} under {under}: {why}", kernel.name);
        Some(FailedArm { text, ..FailedArm::default() })
    };
    record.kernels.iter().filter_map(failure).collect()
}
