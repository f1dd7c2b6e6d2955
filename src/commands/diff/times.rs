//! Matches and compares arms' times. Two runs' samples do not pair up, so each has its own noise.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::{Diff, Figure, Thresholds};
use crate::results::{Bench, Case, Identity, Measurement, Problem};

/// The normal quantile of a two-sided 95% interval.
const Z: f64 = 1.96;

fn name(suite: &str, arm: &str, compiler: &str, case: &Case) -> String {
    format!("{suite} {arm}, {compiler}, {case}").trim_end_matches([',', ' ']).into()
}

fn by_name(record: &Bench) -> IndexMap<String, &Measurement> {
    record
        .results
        .iter()
        .map(|arm| (name(&arm.suite, &arm.arm, &arm.compiler, &arm.case), arm))
        .collect()
}

pub fn compare(diff: &mut Diff, old: &Bench, new: &Bench, thresholds: &Thresholds) {
    let before = &old.conditions;
    let now = &new.conditions;
    diff.warn_if_different("robust buffer access", &before.robust_buffer_access, &now.robust_buffer_access);
    diff.warn_if_different(
        "state of the caches",
        &format!("{:?}", before.cache),
        &format!("{:?}", now.cache),
    );
    diff.compare_subgroup_sizes([before.subgroup_size, now.subgroup_size]);
    let is_cpu = old.device.is_cpu() || new.device.is_cpu();
    let judges_times = thresholds.cpu_times || !is_cpu;
    if is_cpu {
        let effect = if judges_times { "" } else { ", and fail the gate only with --cpu-times" };
        diff.warnings
            .push(format!("times from a CPU driver say nothing about GPUs{effect}"));
    }
    let had_errors = omitted(&old.errors);
    let errors = omitted(&new.errors);
    let skipped = omitted(&new.skipped);
    let old = by_name(old);
    let new = by_name(new);
    for (name, before) in &old {
        // An arm that never ran is known by the compiler that was asked for, which may not be the one that it used.
        let any_compiler = self::name(&before.suite, &before.arm, "", &before.case);
        match (new.get(name), errors.get(&any_compiler).or(skipped.get(&any_compiler))) {
            (Some(now), _) if !before.is_wrong() && now.is_wrong() => {
                diff.became_error(name.clone(), wrong(now));
            }
            (Some(now), _) => {
                if before.is_wrong() && !now.is_wrong() {
                    diff.fixed.push(name.clone());
                }
                if let Some(why) =
                    now.unchecked_because.as_ref().filter(|_| before.unchecked_because.is_none())
                {
                    diff.warnings.push(format!("{name} is now unchecked: {why}"));
                }
                let mut time = time(before, now, thresholds.max_slowdown / 100.0);
                time.iter_mut().for_each(|(figure, _)| figure.regression &= judges_times);
                diff.add_to_totals(time.as_slice());
                diff.record(name.clone(), time);
            }
            (None, Some((_, problem))) if !before.is_wrong() => {
                diff.became_error(name.clone(), format!("skipped: {}", problem.message));
            }
            (None, _) => diff.removed.push(name.clone()),
        }
    }
    let known = HashSet::<_>::from_iter(old.values().map(|arm| name(&arm.suite, &arm.arm, "", &arm.case)));
    for (name, now) in new.into_iter().filter(|(name, _)| !old.contains_key(name)) {
        let had_failed = had_errors.contains_key(&self::name(&now.suite, &now.arm, "", &now.case));
        if !now.is_wrong() && had_failed {
            diff.fixed.push(name);
        } else if !now.is_wrong() || had_failed {
            diff.added.push(name);
        } else {
            diff.fail(name, wrong(now));
        }
    }
    for (_, (arm, problem)) in errors
        .into_iter()
        .filter(|(key, _)| !had_errors.contains_key(key) && !known.contains(key))
    {
        diff.fail(name(&arm.suite, &arm.arm, &arm.compiler, &arm.case), problem.message.clone());
    }
}

/// By their names, without the compiler.
fn omitted(problems: &[Problem]) -> IndexMap<String, (&Identity, &Problem)> {
    let arms = problems
        .iter()
        .filter_map(|problem| Some((problem.identity.as_ref()?, problem)));
    arms.map(|(arm, problem)| (name(&arm.suite, &arm.arm, "", &arm.case), (arm, problem)))
        .collect()
}

fn wrong(result: &Measurement) -> String {
    format!("wrong output: {}", result.failure.as_deref().unwrap_or_default())
}

/// A change counts if the medians' intervals are apart, and both the median and the 10th
/// percentile moved by more than `least`. A busy machine moves the median alone.
fn time(old: &Measurement, new: &Measurement, least: f64) -> Option<(Figure, bool)> {
    let slower = |fast: &Measurement, slow: &Measurement| {
        let grew = |from: Option<f64>, to: Option<f64>| Some(to? > from? * (1.0 + least));
        let apart = median_interval(slow)?[0] > median_interval(fast)?[1];
        Some(apart && grew(fast.time.p50_us, slow.time.p50_us)? && grew(fast.time.p10_us, slow.time.p10_us)?)
    };
    let hurt = slower(old, new)?;
    let helped = slower(new, old)?;
    let figure =
        Figure { name: "p50_us", old: old.time.p50_us?, new: new.time.p50_us?, hurt, regression: hurt };
    Some((figure, hurt || helped))
}

/// The 95% interval of the median, from the ranks of the samples; without them, p10 to p90.
fn median_interval(result: &Measurement) -> Option<[f64; 2]> {
    let mut samples = result.samples_us.clone();
    samples.sort_by(f64::total_cmp);
    let Some(last) = samples.len().checked_sub(1) else {
        return Some([result.time.p10_us?, result.time.p90_us?]);
    };
    let count = samples.len() as f64;
    let outside = ((count - Z * count.sqrt()) / 2.0 - 1.0).max(0.0) as usize;
    let median = result.time.p50_us?;
    let middle = samples[last / 2].midpoint(samples[last.div_ceil(2)]);
    Some([outside, last - outside].map(|rank| median + samples[rank] - middle))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::results::Time;

    fn arm(samples: impl IntoIterator<Item = f64>) -> Measurement {
        let mut samples_us: Vec<_> = samples.into_iter().collect();
        samples_us.sort_by(f64::total_cmp);
        let at = |tenths: usize| Some(samples_us[samples_us.len() * tenths / 10]);
        let time = Time { p10_us: at(1), p50_us: at(5), p90_us: at(9), mean_us: None };
        Measurement { time, samples_us, ..Measurement::default() }
    }

    fn slower(old: &Measurement, new: &Measurement) -> bool {
        time(old, new, 0.05).unwrap().0.regression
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
            let (fast, slow) = (arm(samples.clone()), arm(samples.iter().map(|sample| sample * 3.0)));
            prop_assert!(!time(&fast, &fast, 0.0).unwrap().1);
            prop_assert!(slower(&fast, &slow));
        }
    }
}
