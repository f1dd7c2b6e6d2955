//! A verdict on each of the seven claims in the proposal's summary, by a rule that is shown beside it.

use super::figures::{DeviceRuns, RESOLUTIONS, SMALL, UHD, WINDOW, all, at, percent};
use crate::results::DeviceKind;
use crate::table::{Table, Weight, figure};
use crate::words::span;

/// Whether the claim held, if this device can tell, and the evidence.
type ClaimResult = (Option<bool>, String);

struct Claim {
    says: &'static str,
    rule: &'static str,
    find: fn(&DeviceRuns) -> Option<ClaimResult>,
}

const CLAIMS: [Claim; 7] = [
    Claim {
        says: "Zeroing the private list is 89% to 98% of an empty frame.",
        rule: "At least 80% at 1898x982 and at 4K.",
        find: private_list,
    },
    Claim {
        says: "The last slice's defect makes 85% of all pairs at 16 lights, and 42% at 1,024.",
        rule: "Both within 10 points; the random scenes differ.",
        find: last_slice,
    },
    Claim {
        says: "A0 is too slow for many lights on modest hardware: 61 ms on an integrated GPU.",
        rule: "Over a 60 Hz frame on an integrated GPU.",
        find: modest_hardware,
    },
    Claim {
        says: "A2 takes 56 to 75 µs at 1,024 lights, in a fixed set and order.",
        rule: "Verified, and at most 1.5 times 75 µs at each resolution.",
        find: cooperative,
    },
    Claim {
        says: "L1 scales best on a large GPU, and loses on an integrated one.",
        rule: "At 1898x982 with 4,096 lights it beats A1, A2 and A3 on a discrete GPU, or does not on an integrated one.",
        find: light_centric,
    },
    Claim {
        says: "Format B is the cheapest to build, and its empty frame does not grow with resolution.",
        rule: "Z1 or Z2 beats A2 and L1 at 1898x982 and 4K with 1,024 and 4,096 lights; Z1's empty frame grows under 20%.",
        find: format_b,
    },
    Claim {
        says: "The shipped tests admit 3.0 times the exact pairs, and the light's box brings that to 1.66.",
        rule: "Both within 15%.",
        find: tightness,
    },
];

pub fn table(figures: &DeviceRuns) -> Table {
    let mut table = Table::new("Its claims", &["claim", "verdict", "measured here", "rule"]);
    table.lead = vec![
        "The claims and every RTX 4090 figure below are from the cluster light assignment proposal in \
         @woosh/meep-engine 3.50.0 (PROPOSAL_ALGORITHM_2026_10_16.md), which ran WGSL in Chrome. The kernels here \
         were written from its descriptions."
            .into(),
        format!("Times here are the p10 in µs, measured natively on {}, with warm caches.", figures.device),
    ];
    table.weight = Weight::Main;
    let mut untested = Vec::new();
    for (number, claim) in (1u32..).zip(&CLAIMS) {
        let (verdict, evidence) = match (claim.find)(figures) {
            Some((Some(true), evidence)) => ("reproduced", evidence),
            Some((Some(false), evidence)) => ("not reproduced", evidence),
            Some((None, evidence)) => ("not testable on this device", evidence),
            None => {
                untested.push(number.to_string());
                continue;
            }
        };
        let says = format!("{number}. {}", claim.says);
        table
            .rows
            .push(vec![says.into(), verdict.into(), evidence.into(), claim.rule.into()]);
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

fn private_list(figures: &DeviceRuns) -> Option<ClaimResult> {
    // The proposal timed the one dispatch, without the allocator's clear.
    let kernel = |arm, resolution| figures.steps(arm, at(resolution, 0), "lights/assign");
    let times =
        all([WINDOW, UHD], |resolution| all(["A0", "A0-array", "floor"], |arm| kernel(arm, resolution)))?;
    let shares = times.map(|[whole, without, _]| 1.0 - without / whole);
    let [window, uhd] = shares.map(percent);
    let [window_net, uhd_net] =
        times.map(|[whole, without, floor]| percent((whole - without) / (whole - floor)));
    let evidence = format!(
        "It is {window} of A0's main dispatch at 1898x982 and {uhd} at 4K, or {window_net} and {uhd_net} of the time above the floor."
    );
    Some((Some(shares.iter().all(|&share| share >= 0.8)), evidence))
}

fn last_slice(figures: &DeviceRuns) -> Option<ClaimResult> {
    let [few, many] = all([16, 1024], |lights| {
        let results = figures.together(["A0", "A0fix"], at(WINDOW, lights))?;
        let [shipped, fixed] = all(results, |result| result.metrics.get("pairs"))?;
        Some(1.0 - fixed / shipped)
    })?;
    let evidence = format!("{} at 16 lights, and {} at 1,024.", percent(few), percent(many));
    Some((Some((few - 0.85).abs() <= 0.1 && (many - 0.42).abs() <= 0.1), evidence))
}

fn modest_hardware(figures: &DeviceRuns) -> Option<ClaimResult> {
    let time = figures.time("A0", at(WINDOW, 1024))?;
    let held = (figures.device.kind == DeviceKind::Integrated).then_some(time > 1e6 / 60.0);
    Some((
        held,
        format!("A0 takes {} µs at 1898x982 with 1,024 lights (RTX 4090: 950 to 1,490).", figure(time)),
    ))
}

fn cooperative(figures: &DeviceRuns) -> Option<ClaimResult> {
    let times = all(RESOLUTIONS, |resolution| figures.times(["A0", "A2"], at(resolution, 1024)))?;
    let empty = all(RESOLUTIONS, |resolution| figures.time("A2", at(resolution, 0)))?;
    let evidence = format!(
        "{} µs, which is {} times faster than A0 (RTX 4090: 15 to 66). With no lights, {} µs (5 to 6).",
        span(times.map(|[_, a2]| a2), figure),
        span(times.map(|[a0, a2]| a0 / a2), figure),
        span(empty, figure)
    );
    Some((Some(times.iter().all(|&[_, a2]| a2 <= 1.5 * 75.0)), evidence))
}

fn light_centric(figures: &DeviceRuns) -> Option<ClaimResult> {
    let [l1, a1, a2, a3] = figures.times(["L1", "A1", "A2", "A3"], at(WINDOW, 4096))?;
    let wins = l1 < a1.min(a2).min(a3);
    let integrated = figures.device.kind == DeviceKind::Integrated;
    let [l1, a1, a2, a3] = [l1, a1, a2, a3].map(figure);
    let evidence =
        format!("L1 {l1} µs, A1 {a1}, A2 {a2}, A3 {a3}. One device tests only its half of the claim.");
    Some((Some(wins != integrated), evidence))
}

fn format_b(figures: &DeviceRuns) -> Option<ClaimResult> {
    let ratios = all([(WINDOW, 1024), (WINDOW, 4096), (UHD, 1024), (UHD, 4096)], |(resolution, lights)| {
        let [z1, z2, a2, l1] = figures.times(["Z1", "Z2", "A2", "L1"], at(resolution, lights))?;
        Some(z1.min(z2) / a2.min(l1))
    })?;
    let [small, uhd] = all([SMALL, UHD], |resolution| figures.time("Z1", at(resolution, 0)))?;
    let evidence = format!(
        "It takes {} of the time of the better of A2 and L1. Empty, Z1 takes {} µs at 640x360 and {} at 4K.",
        span(ratios, percent),
        figure(small),
        figure(uhd)
    );
    Some((Some(ratios.iter().all(|&ratio| ratio < 1.0) && uhd < 1.2 * small), evidence))
}

fn tightness(figures: &DeviceRuns) -> Option<ClaimResult> {
    let [shipped, boxed] = all(["A0fix", "A1"], |test| figures.admitted(test)?.times_exact)?;
    let near = |value: f64, published: f64| (value / published - 1.0).abs() <= 0.15;
    let evidence = format!("{} and {} times, counted on the CPU.", figure(shipped), figure(boxed));
    Some((Some(near(shipped, 3.0) && near(boxed, 1.66)), evidence))
}
