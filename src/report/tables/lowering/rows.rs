//! What the tables of `lowering` share: a row for each build of each kernel, as one target sees it.

use crate::measure::ties::is_decisive;
use crate::report::distinct;
use crate::report::ratios::comparison_cell;
use crate::report::tables::at_case;
use crate::results::{Build, LoweredKernel, Lowering, Pipeline, Ratio};
use crate::table::{Cell, ColumnRole, TableBuilder};
use crate::words::change;

const COMPILERS: [&str; 3] = ["shaderc", "tint", "naga"];

/// One target's view of the builds: its statistics, and the times if they were measured on it.
#[derive(Clone, Copy)]
pub struct TargetView<'a> {
    pub target: &'a str,
    /// Whether the target is the device on which the builds were timed.
    pub is_timed: bool,
}

impl<'a> TargetView<'a> {
    /// A view for each target. The device that has the times comes first.
    pub fn all(record: &'a Lowering) -> Vec<Self> {
        let timed_device = record.device.as_ref().map(|device| device.name.as_str());
        let mut targets = Vec::new();
        if let Some(device) = timed_device {
            targets.push(device);
        }
        for (_, build) in builds(record) {
            targets.extend(build.pipelines.iter().map(|pipeline| pipeline.target.as_str()));
        }
        distinct(targets)
            .into_iter()
            .map(|target| Self { target, is_timed: Some(target) == timed_device })
            .collect()
    }

    /// A build's statistics on this target.
    pub fn pipeline(self, build: &Build) -> Option<&Pipeline> {
        build.pipeline_on(self.target)
    }

    /// The bytes of a build's machine code on this target, unless that is unknown or 0.
    pub fn code_size(self, build: &Build) -> Option<f64> {
        let bytes = build.code_bytes_on(self.target)?;
        (bytes > 0).then_some(bytes as f64)
    }

    /// Passes on a ratio of times only if this is the target that it was measured on.
    pub fn ratio(self, ratio: &Option<Ratio>) -> Option<&Ratio> {
        if self.is_timed { ratio.as_ref() } else { None }
    }
}

/// One build of one kernel, as one target sees it.
#[derive(Clone, Copy)]
pub struct BuildRow<'a> {
    pub view: TargetView<'a>,
    pub kernel: &'a LoweredKernel,
    pub build: &'a Build,
}

impl BuildRow<'_> {
    /// The build's p10 time in µs, if it was measured on this row's target.
    pub fn time(self) -> Option<f64> {
        if self.view.is_timed { self.build.time().p10_us } else { None }
    }

    pub fn statistic<T>(self, field: fn(&Pipeline) -> Option<T>) -> Option<T> {
        field(self.view.pipeline(self.build)?)
    }

    /// One of the build's ratios in words, if it was measured on this row's target.
    pub fn comparison_cell(self, ratio: &Option<Ratio>) -> Cell {
        match self.view.ratio(ratio) {
            Some(ratio) => comparison_cell(Some(ratio)),
            None => Cell::default(),
        }
    }

    /// How the build's time differs from that of its compiler's plain build, if it was measured on this row's target.
    pub fn change_cell(self) -> Cell {
        match self.view.ratio(&self.build.to_default) {
            Some(ratio) if is_decisive(ratio) => Cell::number(Some(ratio.value), change),
            _ => self.comparison_cell(&self.build.to_default),
        }
    }

    /// The suite, arm and case in which the kernel was timed, if that was on this row's target.
    pub fn timed_in(self) -> String {
        match &self.kernel.timed_in {
            Some(run) if self.view.is_timed => format!("{} {}{}", run.suite, run.arm, at_case(&run.case)),
            _ => String::new(),
        }
    }

    /// The row of the same compiler's plain build: `tint` for `tint-no-loops`.
    pub fn plain_row(self) -> Option<Self> {
        let compiler = self.build.compiler.split('-').next()?;
        Some(Self { build: self.kernel.build(compiler)?, ..self })
    }
}

/// Whether a build is plain: from the unchanged source, by a compiler with none of its guards switched off.
pub fn is_plain(build: &Build) -> bool {
    build.remedy.is_none() && COMPILERS.contains(&build.compiler.as_str())
}

/// A build's compiler with its switch, and its remedy if it has one, such as `tint-no-loops` or `tint + patch`.
pub fn build_name(build: &Build) -> String {
    match &build.remedy {
        Some(remedy) => format!("{} + {}", build.compiler, remedy.name),
        None => build.compiler.clone(),
    }
}

/// Every build of every kernel.
pub fn builds(record: &Lowering) -> impl Iterator<Item = (&LoweredKernel, &Build)> {
    record
        .kernels
        .iter()
        .flat_map(|kernel| kernel.builds.iter().map(move |build| (kernel, build)))
}

/// A row for every build on every target.
pub fn all_rows(record: &Lowering) -> Vec<BuildRow<'_>> {
    let mut rows = Vec::new();
    for view in TargetView::all(record) {
        rows.extend(builds(record).map(|(kernel, build)| BuildRow { view, kernel, build }));
    }
    rows
}

/// A row for every plain build on every target.
pub fn plain_rows(record: &Lowering) -> Vec<BuildRow<'_>> {
    let mut rows = all_rows(record);
    rows.retain(|row| is_plain(row.build));
    rows
}

/// Adds the columns of the driver's statistics.
pub fn add_statistics(table: &mut TableBuilder<BuildRow>) {
    table.column(ColumnRole::Detail, ">registers", |row| Cell::count(row.statistic(|stats| stats.registers)));
    table.column(ColumnRole::Detail, ">scratch B", |row| {
        Cell::count(row.statistic(|stats| stats.scratch_bytes))
    });
    table.column(ColumnRole::Detail, ">occupancy", |row| {
        Cell::percent(row.statistic(|stats| stats.occupancy))
    });
    table.column(ColumnRole::Detail, ">code B", |row| Cell::count(row.statistic(|stats| stats.code_bytes)));
    table.column(ColumnRole::Detail, ">compile ms", |row| {
        Cell::figure(row.statistic(|stats| stats.compile_ms))
    });
}
