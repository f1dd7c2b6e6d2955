//! The findings of `profile`: which arm is fastest, what differs between arms, what bounds each, and where to look first.

use super::bench;
use crate::report::grouped;
use crate::report::profiles::{ProfiledArm, bound_name, cases_slowest_first, profiled};
use crate::report::suite_results::{SuiteResults, suites};
use crate::report::tables::at_case;
use crate::results::{ArmProfile, Bench, Bound, BoundSource, CostFinding, HardwareUnit, Limiters, WasteKind};
use crate::table::percent;
use crate::words::{amount, byte_size, counted, is_or_are, joined, listed, span, whole_or_factor};

/// The most sentences about bounds for one suite.
const MAX_SENTENCES: usize = 8;
/// Two arms' figures differ if one is at least this many times the other.
const LEAST_DIFFERENCE: f64 = 1.1;
/// The most differences that a sentence names.
const MAX_DIFFERENCES: usize = 4;

/// A finding with this share of an arm's cost is worth a look whatever the arm's bound is.
const LARGE_SHARE: f64 = 0.15;

/// A figure by which two arms are compared.
struct ArmFigure {
    name: &'static str,
    of: fn(&ArmProfile) -> Option<f64>,
    format: fn(f64) -> String,
}

const COMPARED: [ArmFigure; 10] = [
    ArmFigure { name: "bank ways", of: |arm| arm.model?.bank_ways, format: whole_or_factor },
    ArmFigure { name: "sectors", of: |arm| Some(arm.model?.sectors? as f64), format: amount },
    ArmFigure { name: "active lanes", of: |arm| arm.model?.active_lanes, format: percent },
    ArmFigure { name: "atomics on one word", of: most_atomics_on_a_word, format: amount },
    ArmFigure { name: "bytes", of: |arm| Some(arm.model?.bytes), format: byte_size },
    ArmFigure { name: "flops", of: |arm| Some(arm.model?.flops), format: amount },
    ArmFigure { name: "integer operations", of: |arm| Some(arm.model?.integer_operations), format: amount },
    ArmFigure { name: "passes", of: |arm| Some(arm.passes.len() as f64), format: amount },
    ArmFigure { name: "measured occupancy", of: |arm| arm.counters.as_ref()?.occupancy, format: percent },
    ArmFigure {
        name: "measured instructions",
        of: |arm| Some(arm.counters.as_ref()?.instructions? as f64),
        format: amount,
    },
];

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

/// The profiled arms of a suite's slowest case.
fn slowest_case<'a>(suite: &'a SuiteResults) -> Vec<ProfiledArm<'a>> {
    cases_slowest_first(suite)
        .first()
        .map(|entries| profiled(entries))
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

/// The clause that names the line to look at first: that of the costliest finding that is large or that loads the
/// arm's bound, or else the costliest line.
fn where_to_look(arm: ProfiledArm) -> String {
    let findings = &arm.profile.findings;
    let matters = |finding: &&CostFinding| {
        finding.share >= LARGE_SHARE || arm.profile.bound.is_none_or(|bound| loads(finding.kind, bound))
    };
    if let Some(finding) = findings.iter().find(matters) {
        return format!("; look first at {}, where {}", finding.shortest(), finding.message);
    }

    let none = if findings.is_empty() { "there is no finding" } else { "no finding bears on that" };
    match arm.costliest_lines()[..] {
        [] => String::new(),
        [only] if only.line.is_none() => format!("; {none}"),
        [line, ..] => format!("; {none}, and the cost is highest at {}", line.shortest()),
    }
}

/// Whether a kind of waste adds to the load that makes this bound.
fn loads(kind: WasteKind, bound: Bound) -> bool {
    match kind {
        WasteKind::BankConflicts => matches!(bound, Bound::BankConflicts | Bound::L1 | Bound::Latency),
        WasteKind::Uncoalesced => matches!(bound, Bound::Dram | Bound::L2 | Bound::L1 | Bound::Latency),
        WasteKind::Atomics => matches!(bound, Bound::Atomics | Bound::L2 | Bound::L1 | Bound::Latency),
        WasteKind::Divergence | WasteKind::WorkgroupSize => {
            matches!(bound, Bound::Arithmetic | Bound::Latency)
        }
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
