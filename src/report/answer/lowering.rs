//! What a WGSL compiler's lowering costs, by the best measure that the record has.

use super::on;
use crate::measure::estimate::quantile;
use crate::measure::ties::is_decisive;
use crate::report::tables::lowering::guards::{patched, standard};
use crate::report::tables::lowering::{builds, rolled_loops};
use crate::results::{Build, LoweredKernel, Lowering, Patch};
use crate::words::sentence;
use crate::words::{change, counted, listed, span};

/// From the most telling to the least.
#[derive(Clone, Copy)]
enum CostMeasure<'a> {
    Time,
    /// On this target.
    Code(&'a str),
    Instructions,
}

pub fn answer(record: &Lowering) -> String {
    let target = builds(record)
        .flat_map(|(_, build)| &build.pipelines)
        .find(|row| row.code_bytes.is_some());
    let code = target.map(|row| CostMeasure::Code(&row.target));
    let measures = [CostMeasure::Time].into_iter().chain(code).chain([CostMeasure::Instructions]);
    let pairs =
        [["tint", "shaderc"], ["tint", "tint-unguarded"], ["naga", "shaderc"], ["naga", "naga-unguarded"]];
    let cost = measures
        .flat_map(|measure| pairs.map(|pair| (measure, pair)))
        .find_map(|(measure, pair)| cost(record, measure, pair));
    let mut clauses: Vec<_> = cost.into_iter().chain(rolled_loops(record)).collect();
    if clauses.is_empty() {
        clauses.push(match record.kernels.len() {
            0 => "No kernel was compiled".into(),
            count => format!("No compiler adds a guard to the {}", counted(count, "kernel")),
        });
    }
    let wrong = listed(
        builds(record)
            .filter(|(_, build)| build.is_wrong())
            .map(|(kernel, _)| &kernel.name),
    );
    clauses.extend((!wrong.is_empty()).then(|| format!("a build of {wrong} is WRONG")));
    clauses.extend(record.patch.as_ref().map(|own| patch(record, own)));
    clauses.extend((!record.errors.is_empty()).then(|| "there were errors".into()));
    sentence(clauses, &record.stopped)
}

fn patch(record: &Lowering, patch: &Patch) -> String {
    let builds: Vec<_> = patched(record).map(|(_, [_, new])| new).collect();
    let times: Vec<_> = builds
        .iter()
        .filter_map(|build| Some(build.to_default.as_ref()?.value))
        .collect();
    let gain =
        if times.is_empty() { String::new() } else { format!(" gives {} in time, and", span(times, change)) };
    let checked = match builds.iter().filter(|build| standard(build).is_some()).count() {
        0 => "was NOT checked".into(),
        count if count == builds.len() => "is verified".into(),
        count => format!("is verified for only {count} of {}", counted(builds.len(), "kernel")),
    };
    match &patch.path {
        None => "the patch was not written".into(),
        Some(_) if patch.files.is_empty() => "no remedy helped, so the patch is empty".into(),
        Some(path) => format!("the patch in {path}{gain} {checked}"),
    }
}

/// The first compiler's cost over the second's, if any kernel has both.
fn cost(record: &Lowering, measure: CostMeasure, [compiler, rival]: [&str; 2]) -> Option<String> {
    let factor = |kernel: &LoweredKernel| {
        let build = kernel.build(compiler)?;
        // Its size would read as a gain, so it has a clause of its own.
        let is_rolled = kernel.stops_unrolling_anywhere(build);
        measure
            .factor(build, kernel.build(rival)?)
            .filter(|_| matches!(measure, CostMeasure::Time) || !is_rolled)
    };
    let factors: Vec<_> = record
        .kernels
        .iter()
        .filter_map(|kernel| Some((&kernel.name, factor(kernel)?)))
        .collect();
    let (worst, most) = factors.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let median = quantile(&factors.iter().map(|(_, factor)| *factor).collect::<Vec<_>>(), 0.5)?;
    let compiler = compiler.replace("tint", "Tint");
    let subject = match rival {
        "shaderc" => format!("Against shaderc, {compiler} costs"),
        _ => format!("{compiler}'s guards cost"),
    };
    let (what, place) = match measure {
        CostMeasure::Time => ("time", format!(" {}", on(record.device.as_ref()?))),
        CostMeasure::Code(target) => ("code size", format!(" on {target}")),
        CostMeasure::Instructions => ("SPIR-V instructions", String::new()),
    };
    let amount = |factor| if factor == 1.0 { "nothing measurable".into() } else { change(factor) };
    Some(match factors.len() {
        1 => format!("{subject} {worst} {} in {what}{place}", amount(*most)),
        count if *most <= 1.0 => {
            format!("{subject} none of {count} kernels anything measurable in {what}{place}")
        }
        count => format!(
            "{subject} {} in {what} at the median of {count} kernels{place}, and {} for the worst, {worst}",
            amount(median),
            amount(*most)
        ),
    })
}

impl CostMeasure<'_> {
    /// A tie in time is 1.
    fn factor(self, build: &Build, rival: &Build) -> Option<f64> {
        let size = |build: &Build| match self {
            Self::Code(target) => build.pipelines.iter().find(|row| row.target == target)?.code_bytes,
            _ => Some(build.counts.instructions),
        };
        let (ratio, power) = match self {
            Self::Time if rival.compiler == "shaderc" => (build.to_shaderc.as_ref()?, 1),
            Self::Time => (rival.to_default.as_ref()?, -1),
            _ => return Some(size(build)? as f64 / size(rival).filter(|&size| size > 0)? as f64),
        };
        ratio
            .interval
            .map(|_| if is_decisive(ratio) { ratio.value.powi(power) } else { 1.0 })
    }
}
