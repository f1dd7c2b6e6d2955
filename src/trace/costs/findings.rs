//! Finds the waste in an arm's stages, ranks it by its cost, and puts it into words.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::hardware::Usage;
use super::stage::{AccessCost, StageCosts};
use crate::plan::Place;
use crate::results::{CostFinding, WasteKind};
use crate::shader::instrument::SiteRole;
use crate::words::{amount, whole_or_factor};

/// A waste is a finding if it is at least this share of the arm's cost.
const LEAST_SHARE: f64 = 0.05;
/// An access or a line is wasteful if it takes at least this many times the sectors, turns or slots that would do.
const LEAST_RATIO: f64 = 1.3;
/// An atomic is contended if this many lanes of a subgroup meet on a word.
const CONTENDING_LANES: f64 = 2.0;
/// It is also contended if this many of the dispatch's threads do.
const CONTENDING_THREADS: f64 = 32.0;

/// One waste, before it is known to be large enough.
struct Waste<'a> {
    kind: WasteKind,
    place: &'a Place,
    message: String,
    help: String,
    cycles: f64,
}

/// The findings of an arm's stages, costliest first.
pub fn findings(stages: &[&StageCosts]) -> Vec<CostFinding> {
    let mut wastes = wasteful_accesses(stages);
    wastes.extend(divergent_stretches(stages));
    wastes.extend(unfilled_subgroups(stages));
    wastes.sort_by(|a, b| b.cycles.total_cmp(&a.cycles));

    let all_cycles: f64 = stages.iter().map(|stage| stage.cycles().total()).sum();
    let mut findings = Vec::new();
    for Waste { kind, place, message, help, cycles } in wastes {
        let share = cycles / all_cycles;
        if share >= LEAST_SHARE {
            findings.push(CostFinding { kind, place: place.clone(), message, help, share });
        }
    }
    findings
}

/// The wastes of accesses. Those of one kind, on one line and one variable, are added up.
fn wasteful_accesses<'a>(stages: &[&'a StageCosts]) -> Vec<Waste<'a>> {
    let mut alike: IndexMap<(WasteKind, &Place, &Option<String>), Vec<&AccessCost>> = IndexMap::new();
    for access in stages.iter().flat_map(|stage| &stage.accesses) {
        let mut add = |kind| alike.entry((kind, &access.place, &access.variable)).or_default().push(access);
        let is_contended = access.meetings.is_some_and(|meetings| {
            meetings.lanes >= CONTENDING_LANES || meetings.threads >= Some(CONTENDING_THREADS)
        });
        if is_contended {
            add(WasteKind::Atomics);
        }
        if access.usage.ratio() >= Some(LEAST_RATIO) {
            add(if access.is_in_workgroup_memory {
                WasteKind::BankConflicts
            } else {
                WasteKind::Uncoalesced
            });
        }
    }

    let mut wastes = Vec::new();
    for ((kind, ..), accesses) in alike {
        wastes.push(if kind == WasteKind::Atomics {
            contention(&accesses)
        } else {
            scattering(kind, &accesses)
        });
    }
    wastes
}

/// The name of what an access goes to, for a message.
fn variable_name(access: &AccessCost) -> String {
    match &access.variable {
        Some(name) => format!("`{name}`"),
        None if access.is_in_workgroup_memory => "workgroup memory".into(),
        None => "a buffer".into(),
    }
}

/// The bank conflicts, or the needless sectors, of some accesses to one variable on one line.
fn scattering<'a>(kind: WasteKind, accesses: &[&'a AccessCost]) -> Waste<'a> {
    let mut usage = Usage::default();
    for access in accesses {
        usage += access.usage;
    }
    let all_are = |role| accesses.iter().all(|access| access.role == role);
    let action = if all_are(SiteRole::Read) {
        "reading"
    } else if all_are(SiteRole::Write) {
        "writing"
    } else {
        "accessing"
    };

    let ratio = whole_or_factor(usage.actual / usage.ideal);
    let variable = variable_name(accesses[0]);
    let mut waste = Waste {
        kind,
        place: &accesses[0].place,
        message: format!("{action} {variable} touches {ratio}× the sectors that its bytes need"),
        help: "let neighbouring threads access neighbouring elements: swap the indices, give each field an array of its \
               own, or pass the data through workgroup memory"
            .into(),
        cycles: usage.excess(),
    };
    if kind == WasteKind::BankConflicts {
        waste.message = format!("{action} {variable} has {ratio}-way bank conflicts");
        waste.help =
            "pad each row of the array by one element, or let neighbouring threads access neighbouring words"
                .into();
    }
    waste
}

/// The waiting of some atomics on one variable on one line. The message has the figures of the costliest.
fn contention<'a>(accesses: &[&'a AccessCost]) -> Waste<'a> {
    let costliest = accesses.iter().max_by(|a, b| a.cycles.atomics.total_cmp(&b.cycles.atomics));
    let worst = costliest.expect("a group has an access");
    let meetings = worst.meetings.unwrap_or_default();
    let variable = variable_name(worst);

    let mut waste = Waste {
        kind: WasteKind::Atomics,
        place: &worst.place,
        message: format!("{} lanes of a subgroup meet on one word of {variable}", whole_or_factor(meetings.lanes)),
        help: "combine the values within each subgroup and let one lane make the atomic, or give each subgroup a copy \
               of its own"
            .into(),
        cycles: accesses.iter().map(|access| access.cycles.atomics).sum(),
    };
    if let Some(threads) = meetings.threads {
        waste.message = format!("{} atomics meet on one word of {variable}", amount(threads));
        waste.help = "combine the values within each subgroup or in workgroup memory first, so that far fewer atomics \
                      reach the buffer"
            .into();
    }
    waste
}

/// The stretches of consecutive lines on which too few lanes are active. Each is placed on its costliest line.
fn divergent_stretches<'a>(stages: &[&'a StageCosts]) -> Vec<Waste<'a>> {
    // For each line: its cycles of issue, beside those that it would take if every thread of a subgroup ran it.
    let mut issue_by_place: BTreeMap<&Place, Usage> = BTreeMap::new();
    for stage in stages {
        for code in stage.code.iter().filter(|code| code.issue_cycles() > 0.0) {
            let Some(active_lanes) = code.active_lanes else { continue };
            let active_threads = (active_lanes / stage.filled_lanes()).min(1.0);
            let issue = Usage { actual: 1.0, ideal: active_threads }.times(code.issue_cycles());
            *issue_by_place.entry(&code.place).or_default() += issue;
        }
    }

    let lines: Vec<(&Place, Usage)> = issue_by_place.into_iter().collect();
    let is_divergent = |(_, issue): &(&Place, Usage)| issue.ratio() >= Some(LEAST_RATIO);
    let stretches = lines.chunk_by(|a, b| a.0.file == b.0.file && is_divergent(a) == is_divergent(b));
    stretches.filter(|stretch| is_divergent(&stretch[0])).map(divergence).collect()
}

/// The waste of one stretch of divergent lines.
fn divergence<'a>(stretch: &[(&'a Place, Usage)]) -> Waste<'a> {
    let mut issue = Usage::default();
    for &(_, of_line) in stretch {
        issue += of_line;
    }
    let costliest = stretch.iter().max_by(|(_, a), (_, b)| a.excess().total_cmp(&b.excess()));
    let (place, _) = costliest.expect("a stretch has a line");

    let numbers: Vec<u32> = stretch.iter().filter_map(|(place, _)| place.line).collect();
    let code = match numbers[..] {
        [first, .., last] => format!("lines {first} to {last}"),
        [_] => "this line".into(),
        [] => "this code".into(),
    };
    let percent = 100.0 * issue.ideal / issue.actual;
    Waste {
        kind: WasteKind::Divergence,
        place,
        message: format!("only {percent:.0}% of a subgroup's threads run {code} together"),
        help:
            "give neighbouring threads the same branch and the same number of iterations, by reordering or \
               compacting the work"
                .into(),
        cycles: issue.excess(),
    }
}

/// The lanes that have no thread at all, for each size of workgroup. Each waste is placed on its costliest line.
fn unfilled_subgroups<'a>(stages: &[&'a StageCosts]) -> Vec<Waste<'a>> {
    let mut by_size: BTreeMap<u32, Vec<&StageCosts>> = BTreeMap::new();
    for &stage in stages.iter().filter(|stage| stage.filled_lanes() * LEAST_RATIO <= 1.0) {
        by_size.entry(stage.threads).or_default().push(stage);
    }

    let mut wastes = Vec::new();
    for (threads, stages) in by_size {
        let code = || {
            stages
                .iter()
                .flat_map(|stage| &stage.code)
                .filter(|code| code.active_lanes.is_some())
        };
        let Some(costliest) = code().max_by(|a, b| a.issue_cycles().total_cmp(&b.issue_cycles())) else {
            continue;
        };
        let issue_cycles: f64 = code().map(|code| code.issue_cycles()).sum();
        let lanes = stages[0].lanes;
        let filled = stages[0].filled_lanes();
        wastes.push(Waste {
            kind: WasteKind::WorkgroupSize,
            place: &costliest.place,
            message: format!(
                "a workgroup of {threads} fills only {:.0}% of its subgroups' lanes",
                100.0 * filled
            ),
            help: format!("make the workgroup's size a multiple of {lanes}"),
            cycles: issue_cycles * (1.0 - filled),
        });
    }
    wastes
}
