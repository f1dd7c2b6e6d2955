//! The table of `cross`: one row for each arm in each case, with both paths side by side.

use indexmap::{IndexMap, IndexSet};

use crate::report::table::{Cell, Table};
use crate::results::{Cache, Case, Cross, CrossResult, PathResult, Verdict};

pub fn tables(record: &Cross) -> Vec<Table> {
    let mut table = Table::new(
        "Native against Dawn",
        &[
            "suite",
            "case",
            "arm",
            "compiler",
            "outputs",
            ">native µs",
            ">native floor",
            ">Dawn µs",
            ">Dawn floor",
            ">Dawn / native",
            ">native ratio",
            ">Dawn ratio",
        ],
    );
    let name_compilers = record.results.iter().any(|result| result.compiler != "shaderc");
    for result in &record.results {
        let compiler = if name_compilers { &result.compiler } else { "" };
        let outputs = match result.agree {
            Some(true) => "agree",
            Some(false) => "DISAGREE",
            None if result.native.verdict.is_some_and(|verdict| verdict != Verdict::Verified) => {
                "Dawn not run"
            }
            None => "native verified, Dawn not run",
        };
        let paths = [Some(&result.native), result.dawn.as_ref()];
        let [native, dawn] = paths.map(|path| path?.time.p10_us);
        let [native_floor, dawn_floor] = paths.map(|path| path?.floor_us);
        let mut row = Vec::from(
            [&result.suite, &axes(record, result, true).to_string(), &result.arm, compiler, outputs]
                .map(Cell::from),
        );
        row.extend(
            [native, native_floor, dawn, dawn_floor, dawn.zip(native).map(|(a, b)| a / b)].map(Cell::figure),
        );
        row.extend(paths.map(|path| Cell::figure(path.and_then(|path| Some(path.ratio.as_ref()?.value)))));
        table.rows.push(row);
    }
    table.drop_empty_columns(&[]);
    table.lead = lead(record);
    table.notes = notes(record);
    vec![table]
}

/// The part of a result's case that varies within its suite, or the part that does not.
fn axes(record: &Cross, result: &CrossResult, varying: bool) -> Case {
    let others = || record.results.iter().filter(|other| other.suite == result.suite);
    let chosen = result
        .case
        .iter()
        .filter(|(axis, value)| varying == others().any(|other| other.case.get(axis) != Some(value)));
    chosen.fold(Case::default(), |case, (axis, value)| case.with(axis, value.clone()))
}

fn is_timed(record: &Cross) -> bool {
    record.results.iter().any(|result| result.native.time.p10_us.is_some())
}

fn lead(record: &Cross) -> Vec<String> {
    let robust = if record.conditions.robust_buffer_access { "on" } else { "off" };
    let mut lines = vec![format!("Native: {}; robust buffer access {robust}.", record.device)];
    if let Some(dawn) = &record.dawn {
        let place = match dawn.same_device {
            Some(true) => "the same device".into(),
            Some(false) => format!("A DIFFERENT DEVICE, so the times do not compare: {}", dawn.device),
            None => "a device of that name; there are several, and Dawn does not say which".into(),
        };
        lines.push(format!(
            "Dawn {} (npm webgpu): {place}; toggles {}.",
            dawn.version,
            dawn.toggles.join(" ")
        ));
    }
    for suite in record.results.chunk_by(|a, b| a.suite == b.suite) {
        let constant = axes(record, &suite[0], false).to_string();
        lines.extend(
            (!constant.is_empty()).then(|| format!("Every case of {} has {constant}.", suite[0].suite)),
        );
    }
    let sizes = |path: fn(&CrossResult) -> Option<&PathResult>| {
        let sizes = record.results.iter().filter_map(|result| Some(path(result)?.subgroup_size?.to_string()));
        Vec::from_iter(IndexSet::<String>::from_iter(sizes)).join(" or ")
    };
    let (native, dawn) = (sizes(|result| Some(&result.native)), sizes(|result| result.dawn.as_ref()));
    if !native.is_empty() && !dawn.is_empty() {
        lines.push(format!("Subgroups have {native} threads natively, and {dawn} in Dawn."));
    }
    let agreeing = record.results.iter().filter(|result| result.agree == Some(true)).count();
    lines.push(format!(
        "{agreeing} of {} results agree on both paths and with the oracle.",
        record.results.len()
    ));
    if is_timed(record) && record.device.is_cpu() {
        lines.push("This is a CPU driver: its times say nothing about GPUs.".into());
    }
    lines
}

fn notes(record: &Cross) -> Vec<String> {
    let mut lines = Vec::new();
    if is_timed(record) {
        let caches = if record.conditions.cache == Cache::Cold { "cold" } else { "warm" };
        lines.push(format!(
            "Times are measured p10s with {caches} caches. A floor is one tiny dispatch on that path, \
             and a ratio is to the case's first arm on that path."
        ));
        lines.extend(winners(record));
    }
    lines.extend(record.results.iter().flat_map(disagreement));
    let mut skips: IndexMap<&str, IndexSet<&str>> = IndexMap::new();
    for skipped in &record.skipped {
        skips.entry(&skipped.message).or_default().insert(&skipped.arm);
    }
    lines.extend(
        skips
            .into_iter()
            .map(|(why, arms)| format!("Not compared, {}: {why}", Vec::from_iter(arms).join(", "))),
    );
    lines.extend(record.warnings.iter().map(|warning| format!("Warning: {warning}.")));
    lines.extend(record.errors.iter().map(|error| format!("Not run: {}", error.replace('\n', " "))));
    lines.extend(record.stopped.iter().map(|reason| format!("Stopped early at {reason}.")));
    lines
}

/// Whether the arm that is fastest natively is fastest in Dawn too.
fn winners(record: &Cross) -> Vec<String> {
    let (mut cases, mut changes) = (0, Vec::new());
    for case in record.results.chunk_by(|a, b| (&a.suite, &a.case) == (&b.suite, &b.case)) {
        let both =
            |result: &'_ CrossResult| Some([result.native.time.p10_us?, result.dawn.as_ref()?.time.p10_us?]);
        let timed: Vec<_> = case.iter().filter_map(|result| Some((&result.arm, both(result)?))).collect();
        let fastest =
            |path: usize| timed.iter().min_by(|a, b| a.1[path].total_cmp(&b.1[path])).map(|best| best.0);
        if let (Some(native), Some(dawn)) = (fastest(0), fastest(1))
            && timed.iter().any(|(arm, _)| *arm != native)
        {
            cases += 1;
            let (suite, case) = (&case[0].suite, axes(record, &case[0], true));
            changes.extend((native != dawn).then(|| {
                format!(
                    "In {}, {native} is fastest natively and {dawn} in Dawn.",
                    format!("{suite} {case}").trim_end()
                )
            }));
        }
    }
    let summary =
        format!("The same arm is fastest on both paths in {} of {cases} cases.", cases - changes.len());
    (cases > 0).then_some(summary).into_iter().chain(changes).collect()
}

fn disagreement(result: &CrossResult) -> Vec<String> {
    let failure = |path: Option<&PathResult>| path?.failure.clone();
    let findings = [
        ("the two outputs differ (native first)", result.difference.clone()),
        ("the native output is wrong", failure(Some(&result.native))),
        ("Dawn's output is wrong", failure(result.dawn.as_ref())),
    ];
    let CrossResult { arm, case, .. } = result;
    let word = |(what, detail): (_, Option<String>)| {
        Some(format!("{arm} at {case}: {what}: {}", detail?.replace('\n', " ")))
    };
    let reproduce = result.reproduce.iter().map(|command| format!("Reproduce it with: {command}"));
    findings.into_iter().filter_map(word).chain(reproduce).collect()
}
