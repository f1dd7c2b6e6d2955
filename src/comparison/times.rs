//! Matches the arms of two runs of `bench` or `verify`, and compares their verdicts and times.
//!
//! The samples of two runs do not pair up, as the samples of two arms in one run do. So each run's own noise is taken
//! into account.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::Thresholds;
use super::changes::{ComparedFigure, RowLabel, RowShare};
use crate::results::{Bench, Diff, Figure, Identity, Measurement, Problem};

/// The quantile of the normal distribution for a two-sided 95% interval.
const Z_95: f64 = 1.96;

/// Compares each arm's verdict and time, and records the arms that were added, removed or fixed, or that failed.
pub fn compare_arms(diff: &mut Diff, old: &Bench, new: &Bench, thresholds: &Thresholds) {
    compare_conditions(diff, old, new);
    let is_cpu = old.device.is_cpu() || new.device.is_cpu();
    let can_times_fail = thresholds.cpu_times || !is_cpu;
    if is_cpu {
        let effect = if can_times_fail { "" } else { ", and fail the gate only with --cpu-times" };
        diff.warnings
            .push(format!("times from a CPU driver say nothing about GPUs{effect}"));
    }

    let old_results = results_by_name(old);
    let new_results = results_by_name(new);
    let old_errors = problems_by_arm(&old.errors);
    let new_errors = problems_by_arm(&new.errors);
    let new_skipped = problems_by_arm(&new.skipped);

    // The arms that ran in the old run.
    for (name, old_result) in &old_results {
        if let Some(new_result) = new_results.get(name) {
            compare_results(diff, name, old_result, new_result, thresholds, can_times_fail);
            continue;
        }
        let arm = name_without_compiler(&old_result.identity);
        match new_errors.get(&arm).or(new_skipped.get(&arm)) {
            Some((_, problem)) if !old_result.is_wrong() => {
                diff.fail_old_row(label(&old_result.identity), format!("skipped: {}", problem.message));
            }
            _ => diff.removed.push(name.clone()),
        }
    }

    // The arms that ran only in the new run. One that was an error before may be wrong without failing the gate.
    for (name, result) in new_results.into_iter().filter(|(name, _)| !old_results.contains_key(name)) {
        let was_an_error = old_errors.contains_key(&name_without_compiler(&result.identity));
        match (was_an_error, result.is_wrong()) {
            (true, false) => diff.fixed.push(name),
            (false, true) => diff.fail(label(&result.identity), wrong_output_message(result)),
            (true, true) | (false, false) => diff.added.push(name),
        }
    }

    // The errors of arms that the old run does not have at all.
    let ran_before: HashSet<String> = old_results
        .values()
        .map(|result| name_without_compiler(&result.identity))
        .collect();
    for (arm, (identity, error)) in new_errors.iter().filter(|(arm, _)| !ran_before.contains(*arm)) {
        if old_errors.contains_key(arm) {
            diff.leave_uncompared(full_name(identity), format!("it fails in both runs: {}", error.message));
        } else {
            diff.fail(label(identity), error.message.clone());
        }
    }
    for (_, (identity, skip)) in new_skipped.iter().filter(|(arm, _)| !ran_before.contains(*arm)) {
        diff.leave_uncompared(full_name(identity), format!("it was skipped: {}", skip.message));
    }
}

/// Warns about each difference in the conditions of the two runs.
fn compare_conditions(diff: &mut Diff, old: &Bench, new: &Bench) {
    let old = &old.conditions;
    let new = &new.conditions;
    diff.warn_if_different("robust buffer access", old.robust_buffer_access, new.robust_buffer_access);
    diff.warn_if_different("state of the caches", format!("{:?}", old.cache), format!("{:?}", new.cache));
    diff.compare_subgroup_sizes(old.subgroup_size, new.subgroup_size);
}

/// Compares an arm that has a result in both runs.
fn compare_results(
    diff: &mut Diff,
    name: &str,
    old: &Measurement,
    new: &Measurement,
    thresholds: &Thresholds,
    can_times_fail: bool,
) {
    if !old.is_wrong() && new.is_wrong() {
        diff.fail_old_row(label(&new.identity), wrong_output_message(new));
        return;
    }
    if old.is_wrong() && !new.is_wrong() {
        diff.fixed.push(name.into());
    }
    if let Some(why) = &new.unchecked_because
        && old.unchecked_because.is_none()
    {
        diff.warnings.push(format!("{name} is now unchecked: {why}"));
    }

    let mut figures = Vec::new();
    if let Some(mut time) = compare_times(old, new, thresholds.max_slowdown / 100.0) {
        time.figure.regression &= can_times_fail;
        figures.push(time);
    }
    let has_changed = figures.iter().any(ComparedFigure::is_listed);
    let share = RowShare { adds_old: true, adds_new: true, has_changed };
    diff.add_to_totals(&figures, share);
    diff.add_compared_row(label(&new.identity), figures, Vec::new(), share);
}

fn label(identity: &Identity) -> RowLabel {
    RowLabel { name: full_name(identity), file: format!("{} {}", identity.suite, identity.arm) }
}

/// The name by which an arm is matched and shown, such as `blur tiled, shaderc, n=1024`.
fn full_name(identity: &Identity) -> String {
    name_with_compiler(identity, &identity.compiler)
}

/// The name by which an arm is matched with a problem. A problem has the compiler that was asked for, and a result has
/// the compiler that was used, and the two may differ.
fn name_without_compiler(identity: &Identity) -> String {
    name_with_compiler(identity, "")
}

fn name_with_compiler(identity: &Identity, compiler: &str) -> String {
    let name = format!("{} {}, {compiler}, {}", identity.suite, identity.arm, identity.case);
    name.trim_end_matches([',', ' ']).into()
}

fn results_by_name(record: &Bench) -> IndexMap<String, &Measurement> {
    record
        .results
        .iter()
        .map(|result| (full_name(&result.identity), result))
        .collect()
}

/// The problems that are about an arm, each with the arm's identity, by [`name_without_compiler`].
fn problems_by_arm(problems: &[Problem]) -> IndexMap<String, (&Identity, &Problem)> {
    let mut by_arm = IndexMap::new();
    for problem in problems {
        if let Some(identity) = &problem.identity {
            by_arm.insert(name_without_compiler(identity), (identity, problem));
        }
    }
    by_arm
}

fn wrong_output_message(result: &Measurement) -> String {
    format!("wrong output: {}", result.failure.as_deref().unwrap_or_default())
}

/// Compares an arm's median time in two runs, if it was timed in both. `min_change` is 0.05 for 5%.
fn compare_times(old: &Measurement, new: &Measurement, min_change: f64) -> Option<ComparedFigure> {
    let hurt = is_clearly_slower(new, old, min_change)?;
    let helped = is_clearly_slower(old, new, min_change)?;
    let figure =
        Figure { name: "p50_us", old: old.time.p50_us?, new: new.time.p50_us?, hurt, regression: hurt };
    Some(ComparedFigure { figure, has_changed: hurt || helped, is_uniform: false })
}

/// Whether `slow` is slower than `fast` beyond doubt: the intervals of their medians do not overlap, and both the
/// median and the 10th percentile are higher by more than `min_change`. A busy machine raises the median alone.
fn is_clearly_slower(slow: &Measurement, fast: &Measurement, min_change: f64) -> Option<bool> {
    let [slow_low, _] = median_interval(slow)?;
    let [_, fast_high] = median_interval(fast)?;
    let factor = 1.0 + min_change;
    Some(
        slow_low > fast_high
            && slow.time.p50_us? > fast.time.p50_us? * factor
            && slow.time.p10_us? > fast.time.p10_us? * factor,
    )
}

/// The 95% interval of the median, from the order statistics of the samples. For a result that was saved without its
/// samples, the range from p10 to p90 stands in.
fn median_interval(result: &Measurement) -> Option<[f64; 2]> {
    let mut samples = result.samples_us.clone();
    samples.sort_by(f64::total_cmp);
    let Some(last) = samples.len().checked_sub(1) else {
        return Some([result.time.p10_us?, result.time.p90_us?]);
    };

    // The number of samples below the median is binomial, which the normal distribution approximates.
    let count = samples.len() as f64;
    let outside_each_end = ((count - Z_95 * count.sqrt()) / 2.0 - 1.0).max(0.0) as usize;

    // The interval is centred on the recorded median, which need not be the median of the raw samples.
    let recorded_median = result.time.p50_us?;
    let sample_median = samples[last / 2].midpoint(samples[last.div_ceil(2)]);
    let end_at = |rank: usize| recorded_median + samples[rank] - sample_median;
    Some([end_at(outside_each_end), end_at(last - outside_each_end)])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::results::Time;

    fn arm(samples: impl IntoIterator<Item = f64>) -> Measurement {
        let mut samples_us: Vec<_> = samples.into_iter().collect();
        samples_us.sort_by(f64::total_cmp);
        let decile = |tenths: usize| Some(samples_us[samples_us.len() * tenths / 10]);
        let time = Time { p10_us: decile(1), p50_us: decile(5), p90_us: decile(9), mean_us: None };
        Measurement { time, samples_us, ..Measurement::default() }
    }

    fn slower(old: &Measurement, new: &Measurement) -> bool {
        compare_times(old, new, 0.05).unwrap().figure.regression
    }

    #[test]
    fn a_slowdown_must_pass_both_the_threshold_and_the_noise() {
        let steady = |from: f64| arm((0..101).map(|i| from + f64::from(i) / 100.0));
        assert!(slower(&steady(100.0), &steady(110.0)));
        assert!(!slower(&steady(100.0), &steady(103.0)));
        assert!(!slower(&steady(110.0), &steady(100.0)));
        let noisy = |from: f64| arm((0..11).map(|i| from + f64::from(i) * 10.0));
        assert!(!slower(&noisy(100.0), &noisy(120.0)));
        let disturbed = arm((0..101).map(|i| if i < 30 { 100.0 } else { 300.0 }));
        assert!(!slower(&steady(100.0), &disturbed));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn an_arm_equals_itself_and_loses_to_a_third_of_its_time(samples in prop::collection::vec(10.0..20.0, 1..60)) {
            let fast = arm(samples.clone());
            let slow = arm(samples.iter().map(|sample| sample * 3.0));
            prop_assert!(!compare_times(&fast, &fast, 0.0).unwrap().has_changed);
            prop_assert!(slower(&fast, &slow));
        }
    }
}
