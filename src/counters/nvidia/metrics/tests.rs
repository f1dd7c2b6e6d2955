//! The values here were recorded on an H100, from kernels whose answers are known.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Quantity::*;
use super::*;
use crate::plan::Bound;

fn group(quantities: &[Quantity]) -> Vec<Metric> {
    let all = [&[ActiveCycles, ElapsedCycles], quantities].concat();
    all.into_iter()
        .map(|quantity| Metric { quantity, name: format!("{quantity:?}") })
        .collect()
}

/// The figures of a pass with these totals.
fn figures(totals: &[(Quantity, f64)]) -> Counters {
    let (quantities, values): (Vec<Quantity>, Vec<f64>) = totals.iter().copied().unzip();
    interpret(&[group(&quantities)], &[[vec![1.0, 1.0], values].concat()])
}

#[test]
fn a_short_dispatch_is_not_diluted_by_the_rest_of_its_sample() {
    // A transpose of 4 µs whose accesses to workgroup memory all have 32 ways, in samples of 60 µs.
    let shares = [Share(HardwareUnit::L2), Share(HardwareUnit::L1), BankConflictShare];
    let group = group(&[&shares[..], &[Nanoseconds]].concat());
    let samples = [
        vec![0.0, 118_945.7, 0.1, 0.0, 0.0, 60_096.0],
        vec![8230.0, 118_969.5, 1.7, 5.1, 3.2, 60_128.0],
        vec![0.0, 118_931.5, 0.0, 0.0, 0.0, 60_096.0],
    ];
    let counters = interpret(std::slice::from_ref(&group), &[total(&group, &samples)]);
    assert_eq!(counters.cycles, Some(8230));
    assert_eq!(counters.clock_mhz.map(f64::round), Some(1979.0));
    assert_eq!((counters.shares[&HardwareUnit::L1] * 100.0).round(), 74.0);
    assert_eq!(counters.bound(), Some(Bound::BankConflicts));
}

#[test]
fn bank_ways_leave_out_the_turns_of_barriers() {
    let ways = |turns, other, conflicts| {
        figures(&[(BankTurns, turns), (OtherBankTurns, other), (BankConflicts, conflicts)]).bank_ways
    };
    // The transpose without padding, the transpose with it, and a copy.
    assert_eq!(ways(528_639.0, 4351.0, 507_904.0), Some(32.0));
    assert_eq!(ways(20_734.0, 4350.0, 0.0), Some(1.0));
    assert_eq!(ways(262_144.0, 262_144.0, 0.0), None);
    assert_eq!(figures(&[(BankTurns, 528_639.0), (BankConflicts, 507_904.0)]).bank_ways, None);
}

#[test]
fn a_pass_in_which_nothing_ran_has_no_ratios() {
    let group = group(&[Nanoseconds, Instructions, LaneInstructions, DramRead]);
    let idle = [vec![0.0, 118_945.7, 60_096.0, 0.0, 0.0, 2048.0]];
    let counters = interpret(std::slice::from_ref(&group), &[total(&group, &idle)]);
    assert_eq!([counters.cycles, counters.dram_read_bytes], [Some(0); 2]);
    assert_eq!([counters.active_lanes, counters.clock_mhz], [None; 2]);
}

#[test]
fn a_chip_that_cannot_count_its_cycles_has_no_groups() {
    let available = ["sm__cycles_elapsed".into(), "dram__throughput".into()];
    assert_eq!(choose(&available, |_| Ok(true)).unwrap().len(), 0);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn totals_do_not_depend_on_where_the_samples_are_cut(
        start in 0..3000u32,
        length in 1..5000u32,
        interval in 10..2000u32,
    ) {
        // The pass keeps a unit 80% busy, and reads 3 bytes a cycle.
        let end = start + length;
        let mut samples = Vec::new();
        for from in (0..end + 2 * interval).step_by(interval as usize) {
            let active = f64::from(end.min(from + interval).saturating_sub(start.max(from)));
            let elapsed = f64::from(interval);
            samples.push(vec![active, elapsed, 80.0 * active / elapsed, 3.0 * active]);
        }
        let totals = total(&group(&[Occupancy, DramRead]), &samples);
        prop_assert!((totals[2] - 80.0).abs() < 1e-9);
        prop_assert_eq!([totals[ACTIVE], totals[3]], [f64::from(length), f64::from(3 * length)]);
    }
}
