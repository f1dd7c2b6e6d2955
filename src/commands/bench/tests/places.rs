//! Tests of `bench` at two places, each a simulated device.

use std::cell::Cell;

use super::mock::{MockExecutor, MockWorkload};
use super::{assert_near, harness, iterations};
use crate::commands::bench::{Selection, record};
use crate::measure::{DeviceSession, Mode};
use crate::plan::{ArmId, CaseArms, Workload};
use crate::report::answer::RunAnswer;
use crate::results::{Backend, Bench, Document};

/// Times the same arms in two cases, at the places `old` and `new`.
fn bench(old: &mut MockExecutor, new: &mut MockExecutor, arms: &str) -> Bench {
    let mut harness = harness(old, &());
    harness.session.place = "old=".parse().unwrap();
    let mut session = DeviceSession::new(Backend::Vulkan, Box::new(new), &());
    session.place = "new=".parse().unwrap();
    harness.add_place(session);

    let case = |number| CaseArms::<dyn Workload> {
        workload: Box::new(MockWorkload(number)),
        arms: arms.split(',').map(ArmId::plain).collect(),
        references: Vec::new(),
    };
    let mode = Mode::Time(iterations(90).schedule().unwrap());
    let (record, _) =
        record::run_and_record(harness, vec![case(0), case(1)], &Selection::default(), &mode, false).unwrap();
    record
}

fn answer(record: Bench) -> String {
    RunAnswer::of(&Document::Bench(record)).into_lines().join(" ")
}

/// A slowdown that grows with each dispatch on either device, as if the two shared one cooler.
fn shared_heat(_: f64) -> f64 {
    thread_local!(static DISPATCHES: Cell<f64> = const { Cell::new(0.0) });
    DISPATCHES.set(DISPATCHES.get() + 1.0);
    1.0 + DISPATCHES.get() / 20_000.0
}

#[test]
fn a_drift_that_both_places_share_cancels() {
    let [mut old, mut new] =
        [1, 2].map(|seed| MockExecutor { slowdown: shared_heat, noise: 0.02, ..MockExecutor::new(seed) });
    let record = bench(&mut old, &mut new, "100,50");
    let samples = &record.results[0].samples_us;
    assert!(samples[89] > 1.02 * samples[0], "the times must drift: {samples:?}");
    for result in record.results.iter().skip(1).step_by(2) {
        assert_near(result.place_ratio.as_ref().map(|ratio| ratio.value), 1.0, 0.005);
    }
    assert!(old.plans.is_empty() && new.plans.is_empty());
    assert!(answer(record).contains("new ties with old in all 4 rows."));
}

#[test]
fn a_slower_place_shows_with_its_true_ratio() {
    let mut new = MockExecutor { slowdown: |_| 1.25, noise: 0.02, ..MockExecutor::new(2) };
    let record = bench(&mut MockExecutor { noise: 0.02, ..MockExecutor::new(1) }, &mut new, "100,50");
    assert_near(record.results[3].place_ratio.as_ref().map(|ratio| ratio.value), 1.25, 0.005);
    assert_near(record.results[3].ratio.as_ref().map(|ratio| ratio.value), 0.625, 0.005);
    let answer = answer(record);
    assert!(answer.contains("new against old: of 4 rows, slower in 4 (up to 1.25×"), "{answer}");
    assert!(answer.contains("1.25× slower as a geometric mean"), "{answer}");
}

#[test]
fn a_small_change_in_every_row_ties_but_shows_in_the_mean() {
    let mut new = MockExecutor { slowdown: |_| 1.02, ..MockExecutor::new(2) };
    let answer = answer(bench(&mut MockExecutor::new(1), &mut new, "100,50"));
    assert!(
        answer.contains("new ties with old in all 4 rows, but is 1.02× slower as a geometric mean."),
        "{answer}"
    );
}

#[test]
fn a_device_that_is_lost_while_it_is_timed_costs_only_its_own_rows() {
    let mut whole = MockExecutor::new(2);
    bench(&mut MockExecutor::new(1), &mut whole, "100,50");
    // The device is lost in the first case's timing, and in the second's.
    for (share, rows_lost) in [(0.6, 4), (0.95, 2)] {
        let mut old = MockExecutor { lost_after_us: share * whole.now_us, ..MockExecutor::new(1) };
        let record = bench(&mut old, &mut MockExecutor::new(2), "100,50");
        assert_eq!(
            (record.results.len(), record.errors.len(), &record.stopped),
            (8 - rows_lost, rows_lost, &None)
        );
        assert!(
            record
                .errors
                .iter()
                .all(|error| error.place() == Some("old") && error.message.contains("lost"))
        );
        assert!(record.results.iter().all(|result| result.samples_us.len() == 90));
    }
}
