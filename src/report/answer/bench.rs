//! The findings of `bench` and `verify`: for each suite, which arm is fastest and how the outputs were checked.

use indexmap::IndexSet;

use super::{on_device, speed};
use crate::report::suite_results::{ArmEntry, SuiteResults, suites};
use crate::report::{distinct, grouped, places};
use crate::results::{Bench, MAX_ERROR, PSNR, Verdict};
use crate::table::figure;
use crate::words::{counted, is_or_are, join_clauses, listed};

/// One sentence for each suite.
pub fn findings(record: &Bench) -> Vec<String> {
    let suites = suites(record);
    let mut sentences = Vec::new();
    for suite in &suites {
        let mut clauses = vec![describe_speed(record, suite)];
        if let Some(checks) = describe_checks(suite) {
            clauses.push(checks);
        }
        let prefix = if suites.len() > 1 { format!("{}: ", suite.name) } else { String::new() };
        let mut parts = places::findings(suite);
        parts.push(join_clauses(&clauses));
        sentences.push(prefix + &parts.join(" "));
    }
    sentences
}

/// Says which arm is fastest. If the suite was timed at several places, that is said of the first.
fn describe_speed(record: &Bench, suite: &SuiteResults) -> String {
    let results = suite.entries.iter().map(|entry| entry.result);
    let by_place = grouped(results.clone(), |result| result.on.as_deref());
    if by_place.len() <= 1 {
        let device = results
            .into_iter()
            .next()
            .map_or(&record.device, |result| record.device_of(result));
        return speed::describe(suite, &on_device(device));
    }

    let baseline = suite.entries.iter().find(|entry| entry.is_timed());
    let Some(place) = baseline.and_then(|entry| entry.result.on.as_deref()) else {
        let arms = counted(distinct(results.map(|result| &result.arm)).len(), "arm");
        let cases = counted(suite.cases().count(), "case");
        return format!("{arms} ran in {cases} on {}", listed(by_place.keys().flatten()));
    };
    let at_place = SuiteResults::new(suite.name, &by_place[&Some(place)], record.conditions.timer_step_ns);
    speed::describe(&at_place, &format!("on {place}"))
}

/// Says how well the outputs were checked. There is nothing to say if no arm ran, or if an arm is wrong, which the
/// summary has already said among its failures.
fn describe_checks(suite: &SuiteResults) -> Option<String> {
    let with_verdict = |verdict| suite.entries.iter().filter(move |entry| entry.result.verdict == verdict);
    let has_verdict = |verdict| with_verdict(verdict).next().is_some();
    if suite.entries.is_empty() || has_verdict(Verdict::Wrong) {
        return None;
    }
    if has_verdict(Verdict::Approximate) {
        return Some(describe_approximations(suite));
    }

    let reason = with_verdict(Verdict::Unchecked).find_map(|entry| entry.result.unchecked_because.as_ref());
    if let Some(reason) = reason {
        let is_partial = with_verdict(Verdict::Unchecked).count() < suite.entries.len();
        let cases = if is_partial { " in some cases" } else { "" };
        return Some(format!("the outputs are unchecked{cases}, since {reason}"));
    }

    let arms: IndexSet<_> = suite.entries.iter().map(ArmEntry::label).collect();
    let clause = if !has_verdict(Verdict::Verified) {
        "nothing checked its output"
    } else if has_verdict(Verdict::Unchecked) {
        "outputs match where several arms ran, and are unchecked elsewhere"
    } else if has_verdict(Verdict::Reference) {
        "their outputs match"
    } else if arms.len() == 1 {
        "its output is verified"
    } else {
        "every output is verified"
    };
    Some(clause.into())
}

/// Names the arms whose outputs differ on purpose, with the worst error among them.
fn describe_approximations(suite: &SuiteResults) -> String {
    let approximate: Vec<_> = suite
        .entries
        .iter()
        .filter(|entry| entry.result.verdict == Verdict::Approximate)
        .collect();
    let metric_values = |suffix: &'static str| {
        approximate
            .iter()
            .flat_map(|entry| &entry.result.metrics)
            .filter(move |(name, _)| name.ends_with(suffix))
            .map(|(_, value)| *value)
    };
    let worst_error = match metric_values(PSNR).min_by(f64::total_cmp) {
        Some(psnr) => format!("with a PSNR of {psnr:.1} dB or more"),
        None => format!("off by up to {}", figure(metric_values(MAX_ERROR).fold(0.0, f64::max))),
    };

    let names: IndexSet<_> = approximate.iter().map(|entry| &entry.family).collect();
    let any_verified = suite.entries.iter().any(|entry| entry.result.verdict == Verdict::Verified);
    let others = if any_verified { ", and the rest is verified" } else { "" };
    format!("{} {} approximate, {worst_error}{others}", listed(&names), is_or_are(names.len()))
}

#[cfg(test)]
mod tests {
    use crate::measure::estimate::{paired_ratio, summarise};
    use crate::report::answer::RunAnswer;
    use crate::results::{ArmId, Bench, Case, Document, Identity, Measurement, Verdict};

    /// The answer for arms with these times in each case. A time of 0 stands for a wrong output.
    fn answer(arms: &[(&str, &[f64])]) -> String {
        let plain: Vec<_> = arms.iter().map(|&(name, times)| (ArmId::plain(name), times)).collect();
        answer_for(&plain)
    }

    fn answer_for(arms: &[(ArmId, &[f64])]) -> String {
        let mut record = Bench::default();
        record.device.name = "GPU".into();
        let samples = |time: f64, arm| {
            (0..27)
                .map(|i| time * (1.0 + ((i + arm) % 4) as f64 / 500.0))
                .collect::<Vec<_>>()
        };
        for case in 0..arms[0].1.len() {
            for (index, (id, times)) in arms.iter().enumerate() {
                let verified = times[case] > 0.0;
                let samples_us = if verified { samples(times[case], index) } else { Vec::new() };
                let verdict = match index {
                    0 => Verdict::Reference,
                    _ if verified => Verdict::Verified,
                    _ => Verdict::Wrong,
                };
                let axes = Case::default().with("n", case).with("fixed", 1);
                record.results.push(Measurement {
                    identity: Identity {
                        arm: id.arm.clone(),
                        name: id.name.clone(),
                        params: id.params.clone(),
                        case: axes,
                        ..Identity::default()
                    },
                    ratio: paired_ratio(&samples_us, &samples(arms[0].1[case], 0), "", 0.0)
                        .filter(|_| index > 0),
                    time: summarise(&samples_us),
                    verdict,
                    samples_us,
                    ..Measurement::default()
                });
            }
        }
        RunAnswer::of(&Document::Bench(record)).into_lines().join(" ")
    }

    #[test]
    fn a_winner_is_named_with_its_lead_its_device_and_its_check() {
        assert_eq!(
            answer(&[("serial", &[38.0, 86.0]), ("tree", &[10.0, 10.0])]),
            "tree is 3.8 to 8.6× faster than serial on GPU; their outputs match."
        );
        let ahead = answer(&[("old", &[10.0]), ("a", &[30.0]), ("b", &[15.0]), ("bad", &[0.0])]);
        assert_eq!(ahead, "bad is WRONG. old is the fastest of 3, 1.50× faster than b on GPU.");
    }

    #[test]
    fn arms_that_cannot_be_told_apart_tie() {
        let same = answer(&[("a", &[10.0, 20.0]), ("b", &[10.05, 20.0]), ("c", &[10.0, 19.9])]);
        assert_eq!(same, "a, b and c tie on GPU; their outputs match.");
        let two = answer(&[("old", &[30.0]), ("a", &[10.0]), ("b", &[10.0])]);
        assert!(two.starts_with("a and b tie, and are 3.0× faster than old on GPU;"), "{two}");
        let once = answer(&[("old", &[10.0, 50.0]), ("new", &[10.0, 10.0])]);
        assert!(once.starts_with("new is 5.0× faster than old on GPU, but ties with old at n=0;"), "{once}");
    }

    #[test]
    fn no_arm_wins_overall_that_loses_somewhere() {
        let split = answer(&[("a", &[10.0, 40.0, 60.0, 9.0]), ("b", &[20.0, 10.0, 10.0, 9.0])]);
        let parts = "b in 2 cases (4.0 to 6.0× faster than a), a at n=0 (2.0× faster than b), a tie at n=3 (a and b);";
        assert!(
            split.starts_with("The fastest arm depends on the case on GPU: ") && split.contains(parts),
            "{split}"
        );
    }

    #[test]
    fn a_sweep_names_the_setting_that_wins() {
        let id = |name: &str, t: u32| {
            let params = Case::default().with("fixed", 1).with("t", t);
            ArmId { arm: format!("{name}:fixed=1:t={t}"), name: name.into(), params }
        };
        let swept = |second: &[f64]| {
            answer_for(&[
                (ArmId::plain("old"), &[40.0, 40.0]),
                (id("new", 8), &[10.0, 20.0]),
                (id("new", 16), second),
            ])
        };
        assert!(swept(&[5.0, 8.0]).starts_with("new (t=16) is 5.0 to 8.0× faster than old"));
        assert!(swept(&[30.0, 8.0]).starts_with("new at its best setting is 4.0 to 5.0× faster than old"));
        let alone = answer_for(&[(id("k", 8), &[20.0]), (id("k", 16), &[10.0])]);
        assert!(alone.starts_with("k (t=16) is 2.0× faster than k (t=8)"), "{alone}");
        assert!(answer(&[("k", &[2500.0])]).ends_with("takes 2.50 ms on GPU; nothing checked its output."));
    }
}
