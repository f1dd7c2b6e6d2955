//! The finding of `lowering`: what a WGSL compiler's lowering costs, by the best measure that the record has.

use super::on_device;
use crate::measure::estimate::quantile;
use crate::measure::ties::is_decisive;
use crate::report::tables::lowering::patch::patched_kernels;
use crate::report::tables::lowering::rows::{builds, plain_rows};
use crate::results::{Build, LoweredKernel, Lowering, Patch, Ratio};
use crate::words::{change, counted, join_clauses, listed, span};

/// Each WGSL compiler with a build to compare it with, in order of preference.
const COMPARISONS: [(&str, &str); 4] =
    [("tint", "shaderc"), ("tint", "tint-unguarded"), ("naga", "shaderc"), ("naga", "naga-unguarded")];

/// A measure of a build's cost. The variants go from the most informative to the least.
#[derive(Clone, Copy)]
enum CostMeasure<'a> {
    Time,
    /// The size of the machine code on this target.
    CodeSize(&'a str),
    /// The number of SPIR-V instructions.
    Instructions,
}

pub fn finding(record: &Lowering) -> String {
    let mut clauses = Vec::new();
    if let Some(cost) = describe_by_best_measure(record) {
        clauses.push(cost);
    }
    clauses.extend(describe_rolled_loops(record));
    if clauses.is_empty() {
        clauses.push(match record.kernels.len() {
            0 => "No kernel was compiled".into(),
            count => format!("No compiler adds a guard to the {}", counted(count, "kernel")),
        });
    }

    if let Some(patch) = &record.patch {
        clauses.push(describe_patch(record, patch));
    }
    join_clauses(&clauses)
}

/// Describes the first comparison for which the record has figures, trying the best measure first.
fn describe_by_best_measure(record: &Lowering) -> Option<String> {
    let mut measures = vec![CostMeasure::Time];
    let mut pipelines = builds(record).flat_map(|(_, build)| &build.pipelines);
    if let Some(pipeline) = pipelines.find(|pipeline| pipeline.code_bytes.is_some()) {
        measures.push(CostMeasure::CodeSize(&pipeline.target));
    }
    measures.push(CostMeasure::Instructions);

    measures.into_iter().find_map(|measure| {
        COMPARISONS
            .iter()
            .find_map(|(compiler, rival)| describe_cost(record, measure, compiler, rival))
    })
}

/// A clause for each compiler whose loop guards keep a driver from unrolling a loop. A build that has a time on a
/// target is left out there, since its time shows the cost.
fn describe_rolled_loops(record: &Lowering) -> Vec<String> {
    let mut clauses = Vec::new();
    for (compiler, name) in [("tint", "Tint"), ("naga", "naga")] {
        let mut rolled = plain_rows(record);
        rolled.retain(|row| row.build.compiler == compiler && row.time().is_none());
        rolled.retain(|row| row.kernel.stops_unrolling(row.build, row.view.target));
        if rolled.is_empty() {
            continue;
        }

        let kernels = listed(rolled.iter().map(|row| &row.kernel.name));
        let targets = listed(rolled.iter().map(|row| row.view.target));
        clauses.push(format!(
            "{name}'s loop guards stop a loop of {kernels} from unrolling on {targets}, which is a cost though the \
             code is smaller"
        ));
    }
    clauses
}

/// Says what the patch gains, and whether the patched kernels were verified.
fn describe_patch(record: &Lowering, patch: &Patch) -> String {
    let Some(path) = &patch.path else {
        return "the patch was not written".into();
    };
    if patch.files.is_empty() {
        return "no remedy helped, so the patch is empty".into();
    }

    let kernels = patched_kernels(record);
    let ratios: Vec<f64> = kernels
        .iter()
        .filter_map(|kernel| Some(kernel.new.to_default.as_ref()?.value))
        .collect();
    let gain = if ratios.is_empty() {
        String::new()
    } else {
        format!(" gives {} in time, and", span(ratios, change))
    };

    let verified = kernels.iter().filter(|kernel| kernel.verified_against().is_some()).count();
    let checks = if verified == 0 {
        "was NOT checked".into()
    } else if verified == kernels.len() {
        "is verified".into()
    } else {
        format!("is verified for only {verified} of {}", counted(kernels.len(), "kernel"))
    };
    format!("the patch in {path}{gain} {checks}")
}

/// Says what `compiler` costs over `rival`, at the median kernel and at the worst. Gives `None` if no kernel has
/// this measure for both.
fn describe_cost(record: &Lowering, measure: CostMeasure, compiler: &str, rival: &str) -> Option<String> {
    let factor_of = |kernel: &LoweredKernel| {
        let build = kernel.build(compiler)?;
        // A loop that stays rolled makes the code smaller, which would read as a gain. It has a clause of its own.
        if !matches!(measure, CostMeasure::Time) && kernel.stops_unrolling_anywhere(build) {
            return None;
        }
        measure.factor(build, kernel.build(rival)?)
    };
    let compared = record
        .kernels
        .iter()
        .filter_map(|kernel| Some((&kernel.name, factor_of(kernel)?)));
    let (names, factors): (Vec<&String>, Vec<f64>) = compared.unzip();
    let (worst_kernel, &worst_factor) = names.iter().zip(&factors).max_by(|(_, a), (_, b)| a.total_cmp(b))?;
    let median_factor = quantile(&factors, 0.5)?;

    let compiler = compiler.replace("tint", "Tint");
    let subject = match rival {
        "shaderc" => format!("Against shaderc, {compiler} costs"),
        _ => format!("{compiler}'s guards cost"),
    };
    let (quantity, place) = match measure {
        CostMeasure::Time => ("time", format!(" {}", on_device(record.device.as_ref()?))),
        CostMeasure::CodeSize(target) => ("code size", format!(" on {target}")),
        CostMeasure::Instructions => ("SPIR-V instructions", String::new()),
    };
    let amount = |factor| if factor == 1.0 { "nothing measurable".into() } else { change(factor) };
    Some(match factors.len() {
        1 => format!("{subject} {worst_kernel} {} in {quantity}{place}", amount(worst_factor)),
        count if worst_factor <= 1.0 => {
            format!("{subject} none of {count} kernels anything measurable in {quantity}{place}")
        }
        count => format!(
            "{subject} {} in {quantity} at the median of {count} kernels{place}, and {} for the worst, {worst_kernel}",
            amount(median_factor),
            amount(worst_factor)
        ),
    })
}

impl CostMeasure<'_> {
    /// The cost of `build` as a multiple of the cost of `rival`. A tie in time gives 1.
    fn factor(self, build: &Build, rival: &Build) -> Option<f64> {
        match self {
            Self::Time if rival.compiler == "shaderc" => decisive_value(build.to_shaderc.as_ref()?),
            // The rival is the same compiler with its guards off, and the record has the inverse ratio.
            Self::Time => decisive_value(rival.to_default.as_ref()?).map(f64::recip),
            Self::CodeSize(target) => size_ratio(build.code_bytes_on(target)?, rival.code_bytes_on(target)?),
            Self::Instructions => size_ratio(build.counts.instructions, rival.counts.instructions),
        }
    }
}

/// A ratio of times: its value if it shows a difference, 1 for a tie, and `None` if there are too few samples to tell.
fn decisive_value(ratio: &Ratio) -> Option<f64> {
    ratio.interval?;
    Some(if is_decisive(ratio) { ratio.value } else { 1.0 })
}

fn size_ratio(size: u64, rival_size: u64) -> Option<f64> {
    (rival_size > 0).then(|| size as f64 / rival_size as f64)
}
