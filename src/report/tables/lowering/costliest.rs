//! For each target, a table of the kernels that Tint's lowering costs most, with sentences on the cause and the
//! remedies. Every sentence is computed from the record.

use indexmap::IndexSet;

use super::guards::describe_guarded_loops;
use super::rows::{BuildRow, TargetView, add_statistics, build_name};
use super::totals::describe_totals;
use crate::measure::ties::is_decisive;
use crate::report::ratios::interval_cell;
use crate::report::tables::at_case;
use crate::results::{Build, GuardKind, LoweredKernel, Lowering, Ratio, source_of};
use crate::table::{Cell, ColumnRole, Table, Unit, Weight};
use crate::words::change;

/// How many kernels each table shows.
const MAX_KERNELS: usize = 3;

/// What Tint's lowering costs one kernel on one target. The cost is in time where that was measured, or else in code
/// size, or else in SPIR-V instructions.
struct KernelCost<'a> {
    view: TargetView<'a>,
    kernel: &'a LoweredKernel,
    /// Tint's plain build.
    tint: &'a Build,
    /// What Tint's build is compared with: shaderc's build of the kernel's GLSL twin or, if there is no twin, Tint's own
    /// build with every guard off.
    base: &'a Build,
    /// The cost of `tint` as a multiple of the cost of `base`.
    factor: f64,
}

/// A table for each target on which Tint costs any kernel anything.
pub fn tables(record: &Lowering) -> Vec<Table> {
    let mut tables = Vec::new();
    for view in TargetView::all(record) {
        let costs = costliest_kernels(record, view);
        if !costs.is_empty() {
            tables.push(table(view, &costs));
        }
    }
    tables
}

/// The kernels that cost most on a target, with only the costliest variant of each.
fn costliest_kernels<'a>(record: &'a Lowering, view: TargetView<'a>) -> Vec<KernelCost<'a>> {
    let mut costs: Vec<_> = record
        .kernels
        .iter()
        .filter_map(|kernel| KernelCost::new(view, kernel))
        .collect();
    costs.retain(|cost| cost.factor > 1.0);
    costs.sort_by(|a, b| b.factor.total_cmp(&a.factor));

    let mut families = IndexSet::new();
    let mut costliest = Vec::new();
    for cost in costs {
        let is_first_of_family = families.insert(family(&cost.kernel.name));
        if is_first_of_family && costliest.len() < MAX_KERNELS {
            costliest.push(cost);
        }
    }
    costliest
}

/// The name that a built-in kernel's variants share, which is the part before the dot. A user's file is a family of its
/// own. Its name is known by its ending, which an entry point or a setting may follow.
fn family(kernel: &str) -> &str {
    let lower_case = kernel.to_ascii_lowercase();
    let is_users_file = lower_case.contains(".wgsl") || lower_case.contains(".wesl");
    if is_users_file { kernel } else { source_of(kernel) }
}

fn table(view: TargetView, costs: &[KernelCost]) -> Table {
    let mut rows = Vec::new();
    for &KernelCost { kernel, .. } in costs {
        let builds = kernel.builds.iter().filter(|build| !build.compiler.starts_with("naga"));
        rows.extend(builds.map(|build| BuildRow { view, kernel, build }));
    }

    let mut table = Table::over(format!("Where Tint's lowering costs most on {}", view.target), &rows);
    table.column(ColumnRole::Name, "kernel", |row| &row.kernel.name);
    table.column(ColumnRole::Key, "build", |row| build_name(row.build));
    table.measure(ColumnRole::Answer, "p10 µs", Unit::Microseconds, |row| row.time());
    table.column(ColumnRole::Answer, "against tint", |row| row.comparison_cell(&row.build.to_default));
    add_statistics(&mut table);
    table.column(ColumnRole::Detail, ">clamps", |row| Cell::count(Some(row.build.counts.clamps)));
    table.column(ColumnRole::Detail, ">loop guards", |row| Cell::count(Some(row.build.counts.loop_guards)));
    table.column(ColumnRole::Extra, "95% interval", |row| interval_cell(view.ratio(&row.build.to_default)));
    table.group(|a, b| a.kernel.name == b.kernel.name);

    let mut table = Table { weight: Weight::Main, ..table.finish() };
    for (index, cost) in costs.iter().enumerate() {
        table.lead.push(format!("({}) {}", index + 1, cost.describe()));
    }
    table.notes.push(
        "A browser allows only changes to the source. The switches are for a program that embeds Dawn."
            .into(),
    );
    table
}

/// A ratio of times, or 1 if it shows no difference.
fn value_unless_tied(ratio: &Ratio) -> f64 {
    if is_decisive(ratio) { ratio.value } else { 1.0 }
}

impl<'a> KernelCost<'a> {
    /// Returns `None` if the kernel lacks the builds or the figures for a comparison on this target.
    fn new(view: TargetView<'a>, kernel: &'a LoweredKernel) -> Option<Self> {
        let tint = kernel.build("tint")?;
        let base = kernel.build("shaderc").or(kernel.build("tint-unguarded"))?;
        let mut cost = Self { view, kernel, tint, base, factor: 1.0 };
        cost.factor = if view.is_timed && cost.has_twin() {
            value_unless_tied(tint.to_shaderc.as_ref()?)
        } else {
            1.0 / cost.relative_to_tint(base)?
        };
        Some(cost)
    }

    fn has_twin(&self) -> bool {
        self.base.compiler == "shaderc"
    }

    /// What the cost is measured in.
    fn measure_name(&self) -> &'static str {
        if self.view.is_timed {
            "time"
        } else if self.view.code_size(self.tint).is_some() {
            "code size"
        } else {
            "SPIR-V instructions"
        }
    }

    /// A build's cost as a multiple of the cost of Tint's plain build. A tie in time gives 1.
    fn relative_to_tint(&self, build: &Build) -> Option<f64> {
        if self.view.is_timed {
            build.to_default.as_ref().map(value_unless_tied)
        } else if let Some(tint_size) = self.view.code_size(self.tint) {
            Some(self.view.code_size(build)? / tint_size)
        } else if self.has_twin() {
            // shaderc inlines functions and Tint does not, so their counts of instructions cannot be compared.
            None
        } else {
            Some(build.counts.instructions as f64 / self.tint.counts.instructions as f64)
        }
    }

    /// A paragraph on the size of the cost, its cause, the guarded loops and the remedies.
    fn describe(&self) -> String {
        let mut sentences = vec![self.describe_size(), self.describe_cause()];
        sentences.extend(describe_totals(self.kernel, self.view));
        if let Some(loops) = describe_guarded_loops(self.kernel) {
            sentences.push(loops);
        }
        sentences.push(self.describe_remedies());
        sentences.join(" ")
    }

    fn describe_size(&self) -> String {
        let mut facts = Vec::new();
        if !self.has_twin() {
            facts.push("against Tint with no guards".to_owned());
        }
        if self.view.is_timed
            && let Some(run) = &self.kernel.timed_in
        {
            let before = Cell::figure(self.base.time().p10_us).text;
            let after = Cell::figure(self.tint.time().p10_us).text;
            facts.push(format!("{before} to {after} µs in {}{}", run.arm, at_case(&run.case)));
        }
        let registers = |build| self.view.pipeline(build)?.registers;
        if let (Some(before), Some(after)) = (registers(self.base), registers(self.tint)) {
            facts.push(format!("{before} to {after} registers"));
        }
        format!(
            "{}: {} {} ({}).",
            self.kernel.name,
            change(self.factor),
            self.measure_name(),
            facts.join("; ")
        )
    }

    /// Blames the guard whose removal saves most, unless most of the cost remains with every guard off.
    fn describe_cause(&self) -> String {
        // Every cost here is a multiple of the cost of Tint's plain build.
        let cost_of = |compiler| self.relative_to_tint(self.kernel.build(compiler)?);
        let costliest_guard = GuardKind::ALL
            .into_iter()
            .filter_map(|kind| Some((kind.prose_name(), cost_of(kind.build_without())?)))
            .filter(|(_, cost_without)| *cost_without < 1.0)
            .min_by(|(_, a), (_, b)| a.total_cmp(b));
        if !self.has_twin() {
            return match costliest_guard {
                Some((guard, cost_without)) => {
                    format!("Cause: {guard}. Switching that off alone gives {}.", change(cost_without))
                }
                None => "Cause: the guards together, since none shows a cost alone.".into(),
            };
        }

        let unguarded_cost = cost_of("tint-unguarded").unwrap_or(1.0);
        let shaderc_cost = 1.0 / self.factor;
        let is_mostly_guards = 1.0 - unguarded_cost >= unguarded_cost - shaderc_cost;
        let remainder =
            format!("with every guard off it is {} against shaderc", change(self.factor * unguarded_cost));
        if is_mostly_guards && let Some((guard, cost_without)) = costliest_guard {
            return format!(
                "Cause: {guard}. Switching that off alone gives {}, and {remainder}.",
                change(cost_without)
            );
        }

        let mut text =
            format!("Cause: mostly not a guard, since {remainder}{}.", self.describe_other_differences());
        if let Some((guard, cost_without)) = costliest_guard {
            text += &format!(" The costliest guard is {guard} ({} without).", change(cost_without));
        }
        text
    }

    /// A clause, after a semicolon, for each thing that WGSL itself demands of this kernel and GLSL does not.
    fn describe_other_differences(&self) -> String {
        let tint = self.tint.counts;
        let shaderc = self.base.counts;
        let mut text = String::new();
        for (in_tint, in_shaderc, what) in [
            (tint.zeroed_private_arrays, shaderc.zeroed_private_arrays, "zeroed private array(s)"),
            (tint.atomics, shaderc.atomics, "atomic instruction(s)"),
        ] {
            if in_tint > in_shaderc {
                text += &format!("; it has {in_tint} {what} to shaderc's {in_shaderc}");
            }
        }
        text
    }

    /// Says what each change to the WGSL that was tried gives.
    fn describe_remedies(&self) -> String {
        let mut outcomes = Vec::new();
        for build in &self.kernel.builds {
            let Some(remedy) = &build.remedy else { continue };
            let Some(cost) = self.relative_to_tint(build) else { continue };
            let outcome = if !self.view.is_timed && self.kernel.stops_unrolling(build, self.view.target) {
                "stops a loop from unrolling".into()
            } else if cost == 1.0 {
                "shows no difference".into()
            } else {
                format!("gives {} {}", change(cost), self.measure_name())
            };
            outcomes.push(format!("{} {outcome}", remedy.name));
        }

        if outcomes.is_empty() {
            "No known change to the WGSL applies.".into()
        } else {
            format!("In the WGSL: {}.", outcomes.join("; "))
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
        for kernel in &mut kernels {
            kernel.builds.retain(|build| build.compiler != "shaderc");
        }
        let record = Lowering { device: Some(Device::default()), kernels, ..Lowering::default() };
        let [first, second] = &tables(&record)[0].lead[..] else { panic!("two kernels show a cost") };
        assert!(first.contains("./b.wgsl: +100% time") && first.contains("Cause: loop guards"), "{first}");
        assert!(second.contains("./a.wgsl: +10% time") && !second.contains("shaderc"), "{second}");
    }
}
