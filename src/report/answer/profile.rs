//! The findings of `profile`: which arm is fastest, what differs between arms, what bounds each, and where to look first.

use super::bench;
use crate::report::grouped;
use crate::report::profiles::{ProfiledArm, bound_name, profiled};
use crate::report::suite_results::{SuiteResults, suites};
use crate::report::tables::at_case;
use crate::results::{ArmProfile, Bench, Bound, BoundSource, HardwareUnit, Limiters};
use crate::words::{amount, byte_size, counted, is_or_are, joined, listed, span, whole_or_factor};

/// The most sentences about bounds for one suite.
const MAX_SENTENCES: usize = 8;
/// Two arms' figures differ if one is at least this many times the other.
const LEAST_DIFFERENCE: f64 = 1.1;
/// The most differences that a sentence names.
const MAX_DIFFERENCES: usize = 4;

/// A figure by which two arms are compared.
struct ComparedFigure {
    name: &'static str,
    of: fn(&ArmProfile) -> Option<f64>,
    format: fn(f64) -> String,
}

const COMPARED: [ComparedFigure; 10] = [
    ComparedFigure { name: "bank ways", of: |arm| arm.model?.bank_ways, format: whole_or_factor },
    ComparedFigure { name: "sectors", of: |arm| Some(arm.model?.sectors? as f64), format: amount },
    ComparedFigure { name: "active lanes", of: |arm| arm.model?.active_lanes, format: percent },
    ComparedFigure { name: "atomics on one word", of: most_atomics_on_a_word, format: amount },
    ComparedFigure { name: "bytes", of: |arm| Some(arm.model?.bytes), format: byte_size },
    ComparedFigure { name: "flops", of: |arm| Some(arm.model?.flops), format: amount },
    ComparedFigure {
        name: "integer operations",
        of: |arm| Some(arm.model?.integer_operations),
        format: amount,
    },
    ComparedFigure { name: "passes", of: |arm| Some(arm.passes.len() as f64), format: amount },
    ComparedFigure {
        name: "measured occupancy",
        of: |arm| arm.counters.as_ref()?.occupancy,
        format: percent,
    },
    ComparedFigure {
        name: "measured instructions",
        of: |arm| Some(arm.counters.as_ref()?.instructions? as f64),
        format: amount,
    },
];

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn most_atomics_on_a_word(profile: &ArmProfile) -> Option<f64> {
    let by_line = profile
        .lines
        .iter()
        .filter_map(|line| line.atomic_threads.or(line.atomic_lanes));
    by_line.max_by(f64::total_cmp)
}

/// For each suite: the sentence that `bench` would give, and then those about the suite's slowest case.
pub fn findings(record: &Bench) -> Vec<String> {
    let mut sentences = Vec::new();
    for (suite, speed) in suites(record).iter().zip(bench::findings(record)) {
        sentences.push(speed);
        let arms = slowest_case(suite);
        let Some(first) = arms.first() else { continue };
        let at_case = at_case(suite.case_label(&first.entry.result.case));
        sentences.extend(describe_differences(&arms, &at_case));
        sentences.extend(describe_bounds(&arms, &at_case));
    }
    sentences
}

fn time_us(arm: &ProfiledArm) -> f64 {
    arm.entry.result.time.p10_us.unwrap_or_default()
}

/// The profiled arms of the case whose fastest arm takes longest, since that is where there is most to gain.
fn slowest_case<'a>(suite: &'a SuiteResults) -> Vec<ProfiledArm<'a>> {
    let best_us = |arms: &Vec<ProfiledArm>| arms.iter().map(time_us).reduce(f64::min).unwrap_or_default();
    suite
        .cases()
        .map(profiled)
        .max_by(|a, b| best_us(a).total_cmp(&best_us(b)))
        .unwrap_or_default()
}

/// What ranks an arm against its rivals: its time on a GPU, and else the share of its cost that is waste.
fn rank(arm: &ProfiledArm) -> f64 {
    if arm.profile.bound_from == Some(BoundSource::Model) {
        return arm.profile.findings.iter().map(|finding| finding.share).sum();
    }
    time_us(arm)
}

/// Says how the first arm differs from the best of the others, the largest differences first.
fn describe_differences(arms: &[ProfiledArm], at_case: &str) -> Option<String> {
    let (first, others) = arms.split_first()?;
    let second = others.iter().min_by(|a, b| rank(a).total_cmp(&rank(b)))?;
    if first.profile.model.is_none() || second.profile.model.is_none() {
        return None;
    }

    let mut differences = Vec::new();
    for figure in &COMPARED {
        let Some((from, to)) = (figure.of)(first.profile).zip((figure.of)(second.profile)) else { continue };
        let ratio = from.max(to) / from.min(to);
        if ratio >= LEAST_DIFFERENCE && ratio.is_finite() {
            let format = figure.format;
            differences.push((ratio, format!("{} from {} to {}", figure.name, format(from), format(to))));
        }
    }
    differences.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    differences.truncate(MAX_DIFFERENCES);

    let first = first.entry.label();
    let second = second.entry.label();
    if differences.is_empty() {
        return Some(format!("No figure differs by a tenth between {first} and {second}{at_case}."));
    }
    let changes = joined(differences.iter().map(|(_, text)| text), ", ");
    Some(format!("What changes from {first} to {second}{at_case}: {changes}."))
}

/// A sentence for each set of arms that have the same bound and the same line to look at.
fn describe_bounds(arms: &[ProfiledArm], at_case: &str) -> Vec<String> {
    let alike = grouped(arms, |arm| (arm.profile.bound, arm.profile.bound_from, where_to_look(**arm)));
    let mut sentences = Vec::new();
    for ((bound, source, advice), arms) in alike.iter().take(MAX_SENTENCES) {
        let names = listed(arms.iter().map(|arm| arm.entry.label()));
        let subject = format!("{names}{at_case}");
        let verb = is_or_are(arms.len());
        sentences.push(match bound.zip(*source) {
            Some((bound, BoundSource::Model)) => {
                format!("{subject} {verb} bound by {} in the model{advice}.", bound_name(bound))
            }
            Some((bound, _)) => {
                format!(
                    "{subject} {verb} bound by {}{}{advice}.",
                    bound_name(bound),
                    describe_evidence(bound, arms)
                )
            }
            None => format!("Nothing says what bounds {subject}{advice}."),
        });
    }

    let left_out: usize = alike.values().skip(MAX_SENTENCES).map(Vec::len).sum();
    if left_out > 0 {
        sentences.push(format!("The first table has the bounds of {}.", counted(left_out, "more arm")));
    }
    sentences
}

/// The clause that names the line of an arm's costliest finding or, if it has none, its costliest line.
fn where_to_look(arm: ProfiledArm) -> String {
    if let Some(finding) = arm.profile.findings.first() {
        return format!("; look first at {}, where {}", finding.shortest(), finding.message);
    }
    match arm.costliest_lines()[..] {
        [] => String::new(),
        [only] if only.line.is_none() => "; there is no finding".into(),
        [line, ..] => format!("; there is no finding, and the cost is highest at {}", line.shortest()),
    }
}

/// The measured figure behind a bound, such as ` (91% of its peak)`. In an arm of several passes it is that of the
/// longest pass with this bound.
fn describe_evidence(bound: Bound, arms: &[&ProfiledArm]) -> String {
    let mut shares = Vec::new();
    for arm in arms {
        let passes = arm.profile.passes.iter().filter(|pass| pass.bound == Some(bound));
        let longest =
            passes.max_by(|a, b| a.p10_us.unwrap_or_default().total_cmp(&b.p10_us.unwrap_or_default()));
        shares.extend(longest.and_then(|pass| evidence(bound, pass)));
    }
    if shares.is_empty() {
        return String::new();
    }

    let percents = span(shares, |share| format!("{:.0}", 100.0 * share));
    match bound {
        Bound::Latency => format!(" (at {percents}% occupancy)"),
        Bound::BankConflicts => format!(" (in {percents}% of the cycles)"),
        _ => format!(" (at {percents}% of its peak)"),
    }
}

fn evidence(bound: Bound, limiters: &Limiters) -> Option<f64> {
    let Some(counters) = limiters
        .counters
        .as_ref()
        .filter(|_| limiters.bound_from == Some(BoundSource::Counters))
    else {
        return match bound {
            Bound::Dram => Some(limiters.roofline?.bandwidth),
            Bound::Arithmetic => Some(limiters.roofline?.arithmetic),
            _ => None,
        };
    };
    let share = |unit| counters.shares.get(&unit).copied();
    match bound {
        Bound::Dram => share(HardwareUnit::Dram),
        Bound::L2 => share(HardwareUnit::L2),
        Bound::L1 => share(HardwareUnit::L1),
        Bound::Arithmetic => share(HardwareUnit::Arithmetic),
        Bound::BankConflicts => counters.bank_conflicts,
        Bound::Latency => counters.occupancy,
        Bound::Launch | Bound::Atomics => None,
    }
}
