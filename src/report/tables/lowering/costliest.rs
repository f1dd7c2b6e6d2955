//! The kernels that Tint's lowering costs most on each target, with the cause and the remedies.
//! Every sentence is computed from the record.

use indexmap::IndexSet;

use super::{BuildRow, TargetView, add_statistics, build_name, guards};
use crate::measure::ties::is_decisive;
use crate::report::ranking::interval_cell;
use crate::report::tables::at_case;
use crate::results::{Build, LoweredKernel, Lowering, source_of};
use crate::table::{Cell, ColumnRole, Table, Unit, Weight};
use crate::words::change;

const SHOWN: usize = 3;

/// Each guard's switch, and what it removes.
const GUARDS: [(&str, &str); 4] = [
    ("tint-no-bounds", "index clamps"),
    ("tint-no-loops", "loop guards"),
    ("tint-no-zeroing", "zeroing of workgroup memory"),
    ("tint-no-division", "division guards"),
];

/// One kernel's cost on one target: in time where that was measured, else in code size, and else in instructions.
struct KernelCost<'a> {
    view: TargetView<'a>,
    kernel: &'a LoweredKernel,
    tint: &'a Build,
    /// Its GLSL twin's build, or with no twin Tint's own with every guard off.
    base: &'a Build,
    /// Tint's cost as a multiple of that.
    factor: f64,
}

pub fn tables(record: &Lowering) -> Vec<Table> {
    TargetView::all(record)
        .into_iter()
        .filter_map(|view| table(record, view))
        .collect()
}

fn table(record: &Lowering, view: TargetView) -> Option<Table> {
    let mut costs: Vec<_> = record
        .kernels
        .iter()
        .filter_map(|kernel| KernelCost::new(view, kernel))
        .collect();
    costs.sort_by(|a, b| b.factor.total_cmp(&a.factor));
    let mut sources = IndexSet::new();
    costs.retain(|cost| cost.factor > 1.0 && sources.insert(family(&cost.kernel.name)));
    costs.truncate(SHOWN);

    let builds = costs.iter().flat_map(|&KernelCost { kernel, .. }| {
        kernel.builds.iter().map(move |build| BuildRow { view, kernel, build })
    });
    let rows: Vec<_> = builds.filter(|row| !row.build.compiler.starts_with("naga")).collect();
    let mut table = Table::over(format!("Where Tint's lowering costs most on {}", view.target), &rows);
    table.column(ColumnRole::Name, "kernel", |row| &row.kernel.name);
    table.column(ColumnRole::Key, "build", |row| build_name(row.build));
    table.measure(ColumnRole::Answer, "p10 µs", Unit::Microseconds, |row| row.time());
    table.column(ColumnRole::Answer, "against tint", |row| row.against(&row.build.to_default));
    add_statistics(&mut table);
    table.column(ColumnRole::Detail, ">clamps", |row| Cell::count(Some(row.build.counts.clamps)));
    table.column(ColumnRole::Detail, ">loop guards", |row| Cell::count(Some(row.build.counts.loop_guards)));
    table.column(ColumnRole::Extra, "95% interval", |row| interval_cell(view.ratio(&row.build.to_default)));
    table.group(|a, b| a.kernel.name == b.kernel.name);
    let mut table = Table { weight: Weight::Main, ..table.finish() };
    let finding = |(rank, cost): (u32, &KernelCost)| {
        format!("({rank}) {} {}{} {}", cost.size(), cost.cause(), guards::loops(cost.kernel), cost.remedies())
    };
    table.lead.extend((1..).zip(&costs).map(finding));
    table.notes.push(
        "A browser allows only changes to the source. The switches are for a program that embeds Dawn."
            .into(),
    );
    (!costs.is_empty()).then_some(table)
}

/// The variants of a built-in kernel count as one. A file's name has its ending before any entry point or setting.
fn family(kernel: &str) -> &str {
    let is_file = [".wgsl", ".wesl"]
        .iter()
        .any(|ending| kernel.to_ascii_lowercase().contains(ending));
    if is_file { kernel } else { source_of(kernel) }
}

impl<'a> KernelCost<'a> {
    fn new(view: TargetView<'a>, kernel: &'a LoweredKernel) -> Option<Self> {
        let tint = kernel.build("tint")?;
        let base = kernel.build("shaderc").or(kernel.build("tint-unguarded"))?;
        let cost = Self { view, kernel, tint, base, factor: 1.0 };
        let factor = match view.timed && cost.has_twin() {
            true => Some(tint.to_shaderc.as_ref()?)
                .filter(|ratio| is_decisive(ratio))
                .map_or(1.0, |it| it.value),
            false => 1.0 / cost.relative(base)?,
        };
        Some(Self { factor, ..cost })
    }

    fn has_twin(&self) -> bool {
        self.base.compiler == "shaderc"
    }

    fn measure(&self) -> &'static str {
        match self.view.code(self.tint) {
            _ if self.view.timed => "time",
            Some(_) => "code size",
            None => "SPIR-V instructions",
        }
    }

    /// A build's cost as a multiple of plain Tint's: 1 where no difference is shown.
    fn relative(&self, build: &Build) -> Option<f64> {
        match self.view.code(self.tint) {
            _ if self.view.timed => {
                build.to_default.as_ref().map(|it| if is_decisive(it) { it.value } else { 1.0 })
            }
            Some(plain) => Some(self.view.code(build)? / plain),
            // shaderc inlines and Tint does not, so their counts tell nothing of each other.
            None if self.has_twin() => None,
            None => Some(build.counts.instructions as f64 / self.tint.counts.instructions as f64),
        }
    }

    fn size(&self) -> String {
        let mut facts: Vec<_> = (!self.has_twin())
            .then(|| "against Tint with no guards".to_owned())
            .into_iter()
            .collect();
        if let Some(place) = self.kernel.timed_in.as_ref().filter(|_| self.view.timed) {
            let [before, after] = [self.base, self.tint].map(|build| Cell::figure(build.time().p10_us).text);
            facts.push(format!("{before} to {after} µs in {}{}", place.arm, at_case(&place.case)));
        }
        let registers = |build| self.view.pipeline(build)?.registers;
        facts.extend(
            registers(self.base)
                .zip(registers(self.tint))
                .map(|(before, after)| format!("{before} to {after} registers")),
        );
        format!("{}: {} {} ({}).", self.kernel.name, change(self.factor), self.measure(), facts.join("; "))
    }

    /// The guard whose removal saves most, unless more of the cost is left with all of them off.
    fn cause(&self) -> String {
        let without = |compiler| self.kernel.build(compiler).and_then(|build| self.relative(build));
        let savings = GUARDS
            .into_iter()
            .filter_map(|(compiler, guard)| Some((without(compiler)?, guard)));
        let best = savings.filter(|(left, _)| *left < 1.0).min_by(|a, b| a.0.total_cmp(&b.0));
        let unguarded = without("tint-unguarded").unwrap_or(1.0);
        let rest = format!("with every guard off it is {} against shaderc", change(self.factor * unguarded));
        match best {
            Some((left, guard)) if !self.has_twin() => {
                format!("Cause: {guard}. Switching that off alone gives {}.", change(left))
            }
            None if !self.has_twin() => "Cause: the guards together, since none shows a cost alone.".into(),
            Some((left, guard)) if 1.0 - unguarded >= unguarded - 1.0 / self.factor => {
                format!("Cause: {guard}. Switching that off alone gives {}, and {rest}.", change(left))
            }
            _ => {
                let guard = best.map(|(left, guard)| {
                    format!(" The costliest guard is {guard} ({} without).", change(left))
                });
                format!(
                    "Cause: mostly not a guard, since {rest}{}.{}",
                    self.other_differences(),
                    guard.unwrap_or_default()
                )
            }
        }
    }

    /// What WGSL itself demands of this kernel, and GLSL does not.
    fn other_differences(&self) -> String {
        let tint = self.tint.counts;
        let shaderc = self.base.counts;
        let extra = [
            (tint.zeroed_private_arrays, shaderc.zeroed_private_arrays, "zeroed private array(s)"),
            (tint.atomics, shaderc.atomics, "atomic instruction(s)"),
        ];
        let more = extra.iter().filter(|(tint, shaderc, _)| tint > shaderc);
        more.map(|(tint, shaderc, what)| format!("; it has {tint} {what} to shaderc's {shaderc}"))
            .collect()
    }

    fn remedies(&self) -> String {
        let outcome = |build: &Build| {
            let name = &build.remedy.as_ref()?.name;
            Some(match self.relative(build)? {
                _ if !self.view.timed && self.kernel.stops_unrolling(build, self.view.target) => {
                    format!("{name} stops a loop from unrolling")
                }
                1.0 => format!("{name} shows no difference"),
                left => format!("{name} gives {} {}", change(left), self.measure()),
            })
        };
        let tried: Vec<_> = self.kernel.builds.iter().filter_map(outcome).collect();
        if tried.is_empty() {
            "No known change to the WGSL applies.".into()
        } else {
            format!("In the WGSL: {}.", tried.join("; "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::{Device, Ratio, Remedy};

    /// A kernel whose builds take these times, with shaderc's at 100.
    fn kernel(name: &str, tint: f64, others: &[(&str, f64)]) -> LoweredKernel {
        let ratio = |value: f64| {
            Some(Ratio { value, interval: Some([value - 0.01, value + 0.01]), ..Ratio::default() })
        };
        let build = |&(name, time): &(&str, f64)| Build {
            compiler: if name == "rewrite" { "tint" } else { name }.into(),
            remedy: (name == "rewrite").then(|| Remedy { name: name.into(), advice: "do so".into() }),
            to_shaderc: ratio(time / 100.0),
            to_default: ratio(time / tint),
            ..Build::default()
        };
        let builds = [("shaderc", 100.0), ("tint", tint)].iter().chain(others).map(build).collect();
        LoweredKernel { name: name.into(), builds, ..LoweredKernel::default() }
    }

    #[test]
    fn the_ranking_the_cause_and_the_remedy_follow_the_times() {
        let kernels = vec![
            kernel("a/even", 100.5, &[]),
            kernel("a/stubborn", 150.0, &[("tint-no-zeroing", 140.0), ("tint-unguarded", 140.0)]),
            kernel("a/loopy.wide", 180.0, &[]),
            kernel(
                "a/loopy",
                200.0,
                &[
                    ("tint-no-bounds", 190.0),
                    ("tint-no-loops", 120.0),
                    ("tint-unguarded", 110.0),
                    ("rewrite", 150.0),
                ],
            ),
        ];
        let record = Lowering { device: Some(Device::default()), kernels, ..Lowering::default() };
        let [first, second] = &tables(&record)[0].lead[..] else { panic!("two kernels show a cost") };
        for phrase in ["a/loopy: +100% time", "Cause: loop guards", "alone gives -40%", "rewrite gives -25%"]
        {
            assert!(first.contains(phrase), "{first}");
        }
        for phrase in ["a/stubborn: +50% time", "mostly not a guard", "+40% against shaderc", "zeroing"] {
            assert!(second.contains(phrase), "{second}");
        }
    }

    #[test]
    fn with_no_twin_the_guards_are_ranked_by_what_they_cost_together() {
        let mut kernels = vec![
            kernel("./a.wgsl", 110.0, &[("tint-no-bounds", 100.0), ("tint-unguarded", 100.0)]),
            kernel(
                "./b.wgsl",
                150.0,
                &[("tint-no-bounds", 140.0), ("tint-no-loops", 90.0), ("tint-unguarded", 75.0)],
            ),
        ];
        kernels.iter_mut().for_each(|kernel| _ = kernel.builds.remove(0));
        let record = Lowering { device: Some(Device::default()), kernels, ..Lowering::default() };
        let [first, second] = &tables(&record)[0].lead[..] else { panic!("two kernels show a cost") };
        assert!(first.contains("./b.wgsl: +100% time") && first.contains("Cause: loop guards"), "{first}");
        assert!(second.contains("./a.wgsl: +10% time") && !second.contains("shaderc"), "{second}");
    }
}
