//! The table that gives a verdict on each of the seven claims in the proposal's summary, by a rule that is
//! shown beside it.

use super::runs::{DeviceRuns, RESOLUTIONS, SMALL, UHD, WINDOW, percent, plain_case, try_map};
use crate::results::DeviceKind;
use crate::table::{Table, Weight, figure};
use crate::words::span;

/// A claim of the proposal, and how the study tests it.
struct Claim {
    statement: &'static str,
    /// What the results must show for the claim to count as reproduced.
    rule: &'static str,
    /// Applies the rule. It returns `None` if the results have no data for the claim.
    evaluate: fn(&DeviceRuns) -> Option<ClaimResult>,
}

/// The verdict on a claim, with the measurements behind it in words.
struct ClaimResult {
    verdict: ClaimVerdict,
    evidence: String,
}

#[derive(Clone, Copy)]
enum ClaimVerdict {
    Reproduced,
    NotReproduced,
    /// The claim is about another kind of device.
    NotTestable,
}

impl ClaimResult {
    /// The result of a claim that the device can test.
    fn tested(holds: bool, evidence: String) -> Self {
        let verdict = if holds { ClaimVerdict::Reproduced } else { ClaimVerdict::NotReproduced };
        Self { verdict, evidence }
    }
}

impl ClaimVerdict {
    fn text(self) -> &'static str {
        match self {
            Self::Reproduced => "reproduced",
            Self::NotReproduced => "not reproduced",
            Self::NotTestable => "not testable on this device",
        }
    }
}

const CLAIMS: [Claim; 7] = [
    Claim {
        statement: "Zeroing the private list is 89% to 98% of an empty frame.",
        rule: "At least 80% at 1898x982 and at 4K.",
        evaluate: evaluate_private_list,
    },
    Claim {
        statement: "The last slice's defect makes 85% of all pairs at 16 lights, and 42% at 1,024.",
        rule: "Both within 10 points; the random scenes differ.",
        evaluate: evaluate_last_slice,
    },
    Claim {
        statement: "A0 is too slow for many lights on modest hardware: 61 ms on an integrated GPU.",
        rule: "Over a 60 Hz frame on an integrated GPU.",
        evaluate: evaluate_modest_hardware,
    },
    Claim {
        statement: "A2 takes 56 to 75 µs at 1,024 lights, in a fixed set and order.",
        rule: "Verified, and at most 1.5 times 75 µs at each resolution.",
        evaluate: evaluate_cooperative,
    },
    Claim {
        statement: "L1 scales best on a large GPU, and loses on an integrated one.",
        rule: "At 1898x982 with 4,096 lights it beats A1, A2 and A3 on a discrete GPU, or does not on an integrated one.",
        evaluate: evaluate_light_centric,
    },
    Claim {
        statement: "Format B is the cheapest to build, and its empty frame does not grow with resolution.",
        rule: "Z1 or Z2 beats A2 and L1 at 1898x982 and 4K with 1,024 and 4,096 lights; Z1's empty frame grows under 20%.",
        evaluate: evaluate_format_b,
    },
    Claim {
        statement: "The shipped tests admit 3.0 times the exact pairs, and the light's box brings that to 1.66.",
        rule: "Both within 15%.",
        evaluate: evaluate_tightness,
    },
];

pub fn table(runs: &DeviceRuns) -> Table {
    let mut table = Table::new("Its claims", &["claim", "verdict", "measured here", "rule"]);
    table.lead = vec![
        "The claims and every RTX 4090 figure below are from the cluster light assignment proposal in \
         @woosh/meep-engine 3.50.0 (PROPOSAL_ALGORITHM_2026_10_16.md), which ran WGSL in Chrome. The kernels here \
         were written from its descriptions."
            .into(),
        format!("Times here are the p10 in µs, measured natively on {}, with warm caches.", runs.device),
    ];
    table.weight = Weight::Main;

    let mut untested = Vec::new();
    for (number, claim) in (1u32..).zip(&CLAIMS) {
        let Some(ClaimResult { verdict, evidence }) = (claim.evaluate)(runs) else {
            untested.push(number.to_string());
            continue;
        };
        let statement = format!("{number}. {}", claim.statement);
        table
            .rows
            .push(vec![statement.into(), verdict.text().into(), evidence.into(), claim.rule.into()]);
    }

    if !untested.is_empty() {
        table
            .notes
            .push(format!("Of its seven claims, these results have no data for {}.", untested.join(", ")));
    }
    table
        .notes
        .push("Decals, fixed slots for each cell, and Chrome's CPU cost are not covered.".into());
    table
}

fn evaluate_private_list(runs: &DeviceRuns) -> Option<ClaimResult> {
    // The proposal timed the one dispatch, without the allocator's clear.
    let main_dispatch_us = |arm, resolution| runs.step_time(arm, plain_case(resolution, 0), "lights/assign");
    let times = try_map([WINDOW, UHD], |resolution| {
        try_map(["A0", "A0-array", "floor"], |arm| main_dispatch_us(arm, resolution))
    })?;

    // A0-array is A0 without the private list, and `floor` only writes empty cells.
    let shares = times.map(|[whole, without, _]| 1.0 - without / whole);
    let [window, uhd] = shares.map(percent);
    let [window_net, uhd_net] =
        times.map(|[whole, without, floor]| percent((whole - without) / (whole - floor)));
    let evidence = format!(
        "It is {window} of A0's main dispatch at 1898x982 and {uhd} at 4K, or {window_net} and {uhd_net} of the time above the floor."
    );
    Some(ClaimResult::tested(shares.iter().all(|&share| share >= 0.8), evidence))
}

fn evaluate_last_slice(runs: &DeviceRuns) -> Option<ClaimResult> {
    let [at_16, at_1024] = try_map([16, 1024], |lights| {
        let results = runs.results_from_one_run(["A0", "A0fix"], plain_case(WINDOW, lights))?;
        let [shipped, fixed] = try_map(results, |result| result.metrics.get("pairs"))?;
        Some(1.0 - fixed / shipped)
    })?;
    let evidence = format!("{} at 16 lights, and {} at 1,024.", percent(at_16), percent(at_1024));
    let holds = (at_16 - 0.85).abs() <= 0.1 && (at_1024 - 0.42).abs() <= 0.1;
    Some(ClaimResult::tested(holds, evidence))
}

fn evaluate_modest_hardware(runs: &DeviceRuns) -> Option<ClaimResult> {
    let time = runs.time("A0", plain_case(WINDOW, 1024))?;
    let evidence =
        format!("A0 takes {} µs at 1898x982 with 1,024 lights (RTX 4090: 950 to 1,490).", figure(time));
    if runs.device.kind != DeviceKind::Integrated {
        return Some(ClaimResult { verdict: ClaimVerdict::NotTestable, evidence });
    }
    let frame_us = 1e6 / 60.0;
    Some(ClaimResult::tested(time > frame_us, evidence))
}

fn evaluate_cooperative(runs: &DeviceRuns) -> Option<ClaimResult> {
    let times = try_map(RESOLUTIONS, |resolution| runs.times(["A0", "A2"], plain_case(resolution, 1024)))?;
    let empty = try_map(RESOLUTIONS, |resolution| runs.time("A2", plain_case(resolution, 0)))?;
    let evidence = format!(
        "{} µs, which is {} times faster than A0 (RTX 4090: 15 to 66). With no lights, {} µs (5 to 6).",
        span(times.map(|[_, a2]| a2), figure),
        span(times.map(|[a0, a2]| a0 / a2), figure),
        span(empty, figure)
    );
    Some(ClaimResult::tested(times.iter().all(|&[_, a2]| a2 <= 1.5 * 75.0), evidence))
}

fn evaluate_light_centric(runs: &DeviceRuns) -> Option<ClaimResult> {
    let [l1, a1, a2, a3] = runs.times(["L1", "A1", "A2", "A3"], plain_case(WINDOW, 4096))?;
    let l1_wins = l1 < a1.min(a2).min(a3);
    let is_integrated = runs.device.kind == DeviceKind::Integrated;
    let [l1, a1, a2, a3] = [l1, a1, a2, a3].map(figure);
    let evidence =
        format!("L1 {l1} µs, A1 {a1}, A2 {a2}, A3 {a3}. One device tests only its half of the claim.");
    let holds = if is_integrated { !l1_wins } else { l1_wins };
    Some(ClaimResult::tested(holds, evidence))
}

fn evaluate_format_b(runs: &DeviceRuns) -> Option<ClaimResult> {
    let ratios =
        try_map([(WINDOW, 1024), (WINDOW, 4096), (UHD, 1024), (UHD, 4096)], |(resolution, lights)| {
            let [z1, z2, a2, l1] = runs.times(["Z1", "Z2", "A2", "L1"], plain_case(resolution, lights))?;
            Some(z1.min(z2) / a2.min(l1))
        })?;
    let [small, uhd] = try_map([SMALL, UHD], |resolution| runs.time("Z1", plain_case(resolution, 0)))?;
    let evidence = format!(
        "It takes {} of the time of the better of A2 and L1. Empty, Z1 takes {} µs at 640x360 and {} at 4K.",
        span(ratios, percent),
        figure(small),
        figure(uhd)
    );
    let is_cheapest = ratios.iter().all(|&ratio| ratio < 1.0);
    let empty_frame_is_steady = uhd < 1.2 * small;
    Some(ClaimResult::tested(is_cheapest && empty_frame_is_steady, evidence))
}

fn evaluate_tightness(runs: &DeviceRuns) -> Option<ClaimResult> {
    let [shipped, boxed] = try_map(["A0fix", "A1"], |test| runs.admitted(test)?.times_exact)?;
    let is_near = |value: f64, published: f64| (value / published - 1.0).abs() <= 0.15;
    let evidence = format!("{} and {} times, counted on the CPU.", figure(shipped), figure(boxed));
    Some(ClaimResult::tested(is_near(shipped, 3.0) && is_near(boxed, 1.66), evidence))
}
