use std::collections::BTreeSet;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::accesses::Crowd;
use super::bound::{PassEvidence, of_passes};
use super::cycles::Cycles;
use super::hardware::{LaneAccess, Usage, bank_turns, sectors};
use crate::results::{Bound, BoundSource, Counters, HardwareUnit, Limiters, ModelTotals, PassProfile, Peaks};

/// A full subgroup whose lanes are `stride` bytes apart.
fn strided(lanes: u32, stride: u64) -> Vec<LaneAccess> {
    (0..lanes)
        .map(|lane| LaneAccess { lane, address: u64::from(lane) * stride })
        .collect()
}

#[test]
fn a_stride_of_words_has_as_many_ways_as_it_shares_factors_of_two_with_the_banks() {
    for words in 1..200_u64 {
        let ways = f64::from(1 << words.trailing_zeros().min(5));
        assert_eq!(bank_turns(&strided(32, 4 * words), 4), Usage { actual: ways, ideal: 1.0 }, "{words}");
        assert_eq!(
            bank_turns(&strided(64, 4 * words), 4),
            Usage { actual: 2.0 * ways, ideal: 2.0 },
            "{words}"
        );
    }
    // Lanes share a word, and wide accesses go in parts.
    for (stride, bytes, turns) in [(0, 4, 1.0), (1, 1, 1.0), (8, 8, 2.0), (16, 12, 4.0), (16, 16, 4.0)] {
        assert_eq!(bank_turns(&strided(32, stride), bytes), Usage { actual: turns, ideal: turns });
    }
}

#[test]
fn sectors_are_those_of_the_set_of_bytes_and_no_request_beats_the_ideal() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..2000 {
        let bytes = *[1, 2, 4, 8, 12, 16_u64].choose(&mut random).unwrap();
        let elements = 1 << random.random_range(0..12);
        let mut lanes = strided(64, 0);
        lanes.retain(|access| access.lane == 0 || random.random_bool(0.7));
        for access in &mut lanes {
            access.address = random.random_range(0..elements) * bytes.next_power_of_two();
        }

        let touched: BTreeSet<u64> =
            lanes.iter().flat_map(|lane| lane.address..lane.address + bytes).collect();
        let touched_sectors: BTreeSet<u64> = touched.iter().map(|byte| byte / 32).collect();
        let expected =
            Usage { actual: touched_sectors.len() as f64, ideal: touched.len().div_ceil(32) as f64 };
        assert_eq!(sectors(&lanes, bytes), expected);
        let turns = bank_turns(&lanes, bytes);
        assert!(turns.ideal <= turns.actual && turns.actual <= lanes.len() as f64, "{turns:?}");
    }
}

#[test]
fn a_sample_of_requests_estimates_the_crowd_on_a_word() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    for words in [1, 16, 1000] {
        let mut request = || (0..32).map(|_| random.random_range(0..words)).collect();
        let requests: Vec<Vec<u64>> = (0..4000).map(|_| request()).collect();
        let whole = Crowd::of(&requests, 1.0);
        let sampled = Crowd::of(&requests[..200], 20.0);

        let others = f64::from(32 * 3999) / words as f64;
        assert!((whole.elsewhere / others - 1.0).abs() < 0.02, "{whole:?}");
        assert!((sampled.elsewhere / others - 1.0).abs() < 0.05, "{sampled:?}");
        assert!((sampled.within / (1.0 + 31.0 / words as f64) - 1.0).abs() < 0.05, "{sampled:?}");
    }
    assert_eq!(Crowd::of(&[vec![7, 7, 8, 9]], 1.0), Crowd { within: 1.5, elsewhere: 0.0 });
}

/// In 100 µs this device moves 100 MB, does 2.56 billion flops, and has 10 million cycles.
const PEAKS: Peaks =
    Peaks { gb_per_s: 1000.0, gflop_per_s: 25_600.0, integer_gop_per_s: 12_800.0, dispatch_us: 2.0 };

#[test]
fn the_roofline_names_the_unit_that_is_near_its_peak() {
    let bound = |time_us, totals, cycles| {
        let evidence =
            PassEvidence { model: Some((cycles, totals)), counters: None, on_gpu: Some((time_us, PEAKS)) };
        let (bound, source) = evidence.bound().unwrap();
        assert_eq!(source, BoundSource::Roofline);
        bound
    };
    let idle = Cycles { issue: 1e3, ..Cycles::default() };
    let moving = |bytes| ModelTotals { bytes, ..ModelTotals::default() };
    assert_eq!(bound(100.0, moving(80e6), idle), Bound::Dram);
    assert_eq!(bound(100.0, moving(200e6), idle), Bound::L2);
    assert_eq!(bound(100.0, moving(40e6), idle), Bound::Latency);
    assert_eq!(bound(3.0, moving(1e3), idle), Bound::Launch);
    assert_eq!(bound(100.0, ModelTotals { flops: 2e9, ..moving(65e6) }, idle), Bound::Arithmetic);
    assert_eq!(bound(100.0, ModelTotals { integer_operations: 1e9, ..moving(0.0) }, idle), Bound::Arithmetic);
    assert_eq!(
        bound(100.0, moving(40e6), Cycles { bank_turns: 1e6, bank_conflicts: 7e6, ..idle }),
        Bound::BankConflicts
    );
    assert_eq!(bound(100.0, moving(40e6), Cycles { sectors: 32e6, ..idle }), Bound::L1);
    assert_eq!(bound(100.0, moving(40e6), Cycles { sectors: 8e6, ..idle }), Bound::Latency);
    assert_eq!(bound(100.0, moving(40e6), Cycles { sectors: 1e6, needless_sectors: 7e6, ..idle }), Bound::L1);
    assert_eq!(bound(100.0, moving(1e6), Cycles { atomics: 1e6, ..idle }), Bound::Atomics);
}

#[test]
fn counters_outrank_the_roofline_and_need_no_model() {
    let counters = Counters { shares: [(HardwareUnit::L2, 0.9)].into(), ..Counters::default() };
    let totals = ModelTotals { bytes: 80e6, ..ModelTotals::default() };
    for model in [None, Some((Cycles { dram: 1.0, ..Cycles::default() }, totals))] {
        let evidence = PassEvidence { model, counters: Some(&counters), on_gpu: Some((100.0, PEAKS)) };
        assert_eq!(evidence.bound(), Some((Bound::L2, BoundSource::Counters)));
    }
    assert_eq!(PassEvidence { model: None, counters: None, on_gpu: Some((100.0, PEAKS)) }.bound(), None);
}

#[test]
fn an_arm_has_the_bound_under_which_it_spends_the_most() {
    let pass = |bound| PassProfile {
        limiters: Limiters {
            bound: Some(bound),
            bound_from: Some(BoundSource::Model),
            ..Limiters::default()
        },
        ..PassProfile::default()
    };
    let passes = [Bound::Dram, Bound::Arithmetic, Bound::Dram].map(pass);
    assert_eq!(of_passes(&passes, &[3.0, 4.0, 3.0]), Some((Bound::Dram, BoundSource::Model)));
    assert_eq!(of_passes(&passes, &[1.0, 4.0, 1.0]), Some((Bound::Arithmetic, BoundSource::Model)));
}
