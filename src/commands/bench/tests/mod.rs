//! Tests of `bench` and the harness against a simulated device, whose true times are known.

mod mock;
mod places;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use self::mock::{BALLAST, EVICTION_US, LIST_NEEDS, MockExecutor, MockWorkload};
use super::{Selection, Timing, record};
use crate::measure::{ArmBuild, DeviceSession, Harness, Mode, Screening, Task};
use crate::plan::{ArmId, CaseArms, Workload};
use crate::results::{Backend, Bench, Cache, Verdict};
use crate::shader::Toolchain;
use crate::worker::{Launcher, ShaderCompiler};
use crate::{Error, Progress, Result};

fn iterations(count: u32) -> Timing {
    Timing { iterations: Some(count), ..Timing::default() }
}

fn harness<'a>(mock: &'a mut MockExecutor, progress: &'a dyn Progress) -> Harness<'a> {
    let shaders = ShaderCompiler::new(&Launcher::new(None, None).unwrap(), progress);
    Harness::new(DeviceSession::new(Backend::Vulkan, Box::new(mock), progress), shaders)
}

/// Times one case for each string in `cases`, which lists the case's arms with commas between them.
fn run(mock: &mut MockExecutor, cases: &[&str], timing: &Timing, progress: &dyn Progress) -> Result<Bench> {
    let make_case = |(number, arms): (usize, &&str)| CaseArms::<dyn Workload> {
        workload: Box::new(MockWorkload(number)),
        arms: arms.split(',').map(ArmId::plain).collect(),
        references: Vec::new(),
    };
    let mut harness = harness(mock, progress);
    harness.session.cache = timing.cache;
    let cases = cases.iter().enumerate().map(make_case).collect();
    let mode = Mode::Time(timing.schedule()?);
    let (record, _extras) = record::run_and_record(harness, cases, &Selection::default(), &mode, false)?;
    Ok(record)
}

/// Times one case, with `count` samples of each arm.
fn bench(mock: &mut MockExecutor, arms: &str, count: u32) -> Bench {
    run(mock, &[arms], &iterations(count), &()).unwrap()
}

#[track_caller]
fn assert_near(got: Option<f64>, wanted: f64, share: f64) {
    assert!(got.is_some_and(|got| (got / wanted - 1.0).abs() <= share), "{got:?} is not {wanted}");
}

/// An arm's time as a multiple of the baseline's.
fn ratio(record: &Bench, arm: usize) -> Option<f64> {
    record.results[arm].ratio.as_ref().map(|ratio| ratio.value)
}

#[test]
fn a_steady_device_gives_true_times_and_is_left_empty() {
    let mut mock = MockExecutor::new(1);
    let record = run(&mut mock, &["100,10+15"], &Timing { steps: true, ..iterations(9) }, &()).unwrap();
    let [base, other] = &record.results[..] else { panic!("{record:?}") };
    assert_eq!([&base.samples_us, &other.samples_us], [&[100.0; 9], &[25.0; 9]]);
    assert_eq!((&base.ratio, ratio(&record, 1)), (&None, Some(0.25)));
    let interval = other.ratio.as_ref().unwrap().interval.unwrap();
    for end in interval {
        assert_near(Some(end), 0.25, 1e-4);
    }
    let step_times: Vec<_> = other.steps.iter().map(|step| step.time.p10_us).collect();
    assert_eq!(step_times, [Some(10.0), Some(15.0)]);
    let row_names: Vec<_> = other.pipelines.iter().map(|&row| &record.pipelines[row].name).collect();
    assert_eq!(row_names, ["harness/touch"]);
    assert!(record.warnings.is_empty() && mock.plans.is_empty());
}

#[test]
fn arms_take_turns_behind_the_ballast_and_only_quick_ones_are_primed() {
    let mut mock = MockExecutor::new(1);
    bench(&mut mock, "10,5000", 2);
    let ballast = (BALLAST, true);
    let primer = ("10", false);
    let quick = ("10", true);
    let slow = ("5000", true);
    let ran: Vec<_> = mock.samples.iter().map(|(kernel, timed)| (kernel.as_str(), *timed)).collect();
    assert!(ran.ends_with(&[ballast, primer, quick, slow, ballast, slow, primer, quick]));
}

#[test]
fn eviction_precedes_every_cold_sample_and_is_outside_its_time() {
    let mut mock = MockExecutor::new(1);
    let record = run(&mut mock, &["10"], &Timing { cache: Cache::Cold, ..iterations(4) }, &()).unwrap();
    assert_eq!(record.results[0].samples_us, [10.0; 4]);
    assert!(mock.submits_us.ends_with(&[mock::USUAL_US + EVICTION_US + 10.0; 4]));
}

#[test]
fn the_warm_up_outlasts_an_idle_clock_and_is_short_the_second_time() {
    let waking =
        || MockExecutor { slowdown: |us| if us < 250e3 { 5.0 } else { 1.0 }, ..MockExecutor::new(1) };
    let mut once = waking();
    let mut twice = waking();
    let record = bench(&mut once, "100", 20);
    assert_eq!((&record.results[0].samples_us[..], record.warnings.len()), (&[100.0; 20][..], 0));
    run(&mut twice, &["100", "100"], &iterations(20), &()).unwrap();
    assert!(twice.now_us < 1.1 * once.now_us, "{} {}", once.now_us, twice.now_us);
}

#[test]
fn a_clock_that_sank_between_cases_is_waited_for() {
    let mut first = MockExecutor::new(1);
    bench(&mut first, "100", 20);
    assert!((350e3..400e3).contains(&first.now_us), "{}", first.now_us);
    let mut mock = MockExecutor {
        slowdown: |us| if (400e3..1.2e6).contains(&us) { 2.0 } else { 1.0 },
        ..MockExecutor::new(1)
    };
    let record = run(&mut mock, &["100", "10000"], &iterations(20), &()).unwrap();
    assert_eq!((&record.results[1].samples_us[..], record.warnings.len()), (&[10000.0; 20][..], 0));
}

#[test]
fn a_clock_that_never_settles_is_warned_of() {
    let mut mock = MockExecutor { slowdown: |us| 1.0 + (us / 100e3).floor() % 2.0, ..MockExecutor::new(1) };
    assert!(bench(&mut mock, "100", 6).warnings[0].contains("never settled"));
}

#[test]
fn drift_is_warned_of_and_leaves_the_ratio_true() {
    let mut mock =
        MockExecutor { slowdown: |us| 1.0 + (us - 420e3).max(0.0) / 300e3, ..MockExecutor::new(1) };
    let record = bench(&mut mock, "1000,500", 200);
    let time = record.results[0].time;
    assert!(time.p90_us.unwrap() > 2.0 * time.p10_us.unwrap(), "{time:?}");
    assert_near(ratio(&record, 1), 0.5, 0.005);
    assert!(record.warnings[0].starts_with("toy n=0: the ballast's time drifted"), "{:?}", record.warnings);
}

#[test]
fn outliers_move_the_mean_alone() {
    let record =
        bench(&mut MockExecutor { noise: 0.02, outliers: 0.05, ..MockExecutor::new(1) }, "100,80", 200);
    let time = record.results[0].time;
    assert!(time.mean_us > Some(130.0), "{time:?}");
    for percentile_us in [time.p10_us, time.p50_us, time.p90_us] {
        assert_near(percentile_us, 100.0, 0.02);
    }
    assert_near(ratio(&record, 1), 0.8, 0.005);
    assert_eq!(record.warnings, [""; 0]);
}

/// The counter is like Intel's, which has 36 bits and a fractional period.
#[test]
fn a_counter_that_wraps_inside_a_sample_changes_nothing() {
    const PERIOD_NS: f64 = 52.0833;
    let intel = |first_tick| {
        let mut mock = MockExecutor { first_tick, ..MockExecutor::new(1) };
        mock.device.timestamp_bits = Some(36);
        mock.device.timestamp_period_ns = Some(PERIOD_NS);
        (bench(&mut mock, "100", 10).results.remove(0).samples_us, mock.now_us)
    };
    let (unwrapped, end_us) = intel(0);
    for &sample_us in &unwrapped {
        assert_near(Some(sample_us), 100.0, 0.001);
    }
    let middle_of_last_sample = ((end_us - 50.0) * 1e3 / PERIOD_NS) as u64;
    let (wrapped, _) = intel((1 << 36) - middle_of_last_sample);
    assert_eq!(wrapped, unwrapped);
}

/// Over 9 rounds the sign test's interval covers the truth 96.1% of the time, and not 95%, since ranks are whole
/// numbers.
#[test]
fn the_interval_covers_the_true_ratio_at_its_stated_rate() {
    const RUNS: u64 = 500;
    let mut covered = 0;
    let mut false_alarms = 0;
    let mut found = 0;
    for seed in 0..RUNS {
        let mut mock = MockExecutor {
            slowdown: |us| 1.0 + us / 20e6,
            noise: 0.1,
            outliers: 0.03,
            ..MockExecutor::new(seed)
        };
        let record = bench(&mut mock, "100,95,100", 100);
        let [faster, same] = [1, 2].map(|arm| record.results[arm].ratio.clone().unwrap());
        covered += u64::from(faster.interval.is_some_and(|[low, high]| (low..=high).contains(&0.95)));
        found += u64::from(faster.shows_difference());
        false_alarms += u64::from(same.shows_difference());
    }
    assert!((94..=98).contains(&(100 * covered / RUNS)), "{covered} of {RUNS}");
    assert!((1..=5).contains(&(100 * false_alarms / RUNS)), "{false_alarms} of {RUNS}");
    assert_eq!(found, RUNS);
}

/// Each arm's scratch makes it up to 3% slower, which no number of samples in one place would average out.
#[test]
fn the_interval_covers_where_an_arms_own_buffers_lie() {
    const RUNS: u64 = 300;
    let mut false_alarms = 0;
    let mut found = 0;
    for seed in 0..RUNS {
        let record = bench(
            &mut MockExecutor { placement: 0.03, noise: 0.002, ..MockExecutor::new(seed) },
            "100,100,104",
            90,
        );
        let [same, slower] =
            [1, 2].map(|arm| u64::from(record.results[arm].ratio.as_ref().unwrap().shows_difference()));
        false_alarms += same;
        found += slower;
    }
    assert!(100 * false_alarms / RUNS <= 6 && found == RUNS, "{false_alarms} and {found} of {RUNS}");
}

#[test]
fn timestamps_that_do_not_grow_with_the_work_are_refused() {
    let refusal = run(
        &mut MockExecutor { late_timestamps: true, ..MockExecutor::new(1) },
        &["100,10"],
        &iterations(6),
        &(),
    );
    assert!(matches!(refusal, Err(Error::Environment(why)) if why.contains("do not grow with the work")));
}

#[test]
fn submits_stay_short_however_long_the_run() {
    let mut mock = MockExecutor::new(1);
    let record = bench(&mut mock, "60000,30000,1", 300);
    assert!(mock.now_us > 20e6 && mock.submits_us.iter().all(|&us| us <= 100e3));
    assert!(record.results.iter().all(|result| result.samples_us.len() == 300));
    assert!(bench(&mut MockExecutor::new(1), "1500000", 1).warnings[0].contains("watchdog"));
}

#[test]
fn the_cost_of_a_case_decides_its_iterations() {
    let record = run(&mut MockExecutor::new(1), &["10", "3500", "500000"], &Timing::default(), &()).unwrap();
    assert_eq!(
        record.results.iter().map(|result| result.samples_us.len()).collect::<Vec<_>>(),
        [500, 100, 20]
    );
}

#[test]
fn a_wrong_arm_is_never_timed_and_is_no_baseline() {
    let mut mock = MockExecutor::new(1);
    let record = bench(&mut mock, "wrong,unfit,100,50", 6);
    let wrong = &record.results[0];
    assert_eq!((wrong.verdict, wrong.time.p10_us, wrong.samples_us.len()), (Verdict::Wrong, None, 0));
    assert_eq!(wrong.failure.as_deref(), Some("the answer is [43]"));
    assert_eq!(wrong.reproduce.as_deref(), Some("vkarms verify toy --count 0 --arms wrong"));
    assert!(mock.samples.iter().all(|(kernel, _)| kernel != "wrong"));
    assert_eq!(record.results[2].ratio.as_ref().unwrap().baseline, "100");
    assert_eq!(record.skipped[0].to_string(), "toy n=0, arm unfit: it needs subgroups");

    let nothing = run(&mut mock, &["unfit"], &Timing::default(), &()).unwrap_err();
    assert_eq!(nothing.to_string(), "no arm can run; unfit: it needs subgroups");
}

#[test]
fn an_arm_that_overflows_is_planned_again() {
    assert_eq!(
        bench(&mut MockExecutor::new(1), "list", 6).results[0].metrics["words"],
        f64::from(LIST_NEEDS)
    );
}

#[test]
fn arms_that_do_not_fit_the_memory_together_are_refused() {
    let mut mock = MockExecutor::new(1);
    mock.device.limits.memory_bytes = 20;
    assert_eq!(bench(&mut mock, "1,2", 1).results.len(), 2);
    let worked_us = mock.now_us;
    let error = run(&mut mock, &["1,2,3"], &iterations(1), &()).unwrap_err();
    assert!(error.to_string().contains("fewer arms"));
    assert_eq!(mock.now_us, worked_us);
}

#[test]
fn a_lost_device_keeps_the_finished_cases() {
    let record = run(&mut MockExecutor::new(1), &["10,20", "30,fatal", "40"], &iterations(6), &()).unwrap();
    assert_eq!(
        record.results.iter().map(|result| result.time.p10_us).collect::<Vec<_>>(),
        [Some(10.0), Some(20.0)]
    );
    assert_eq!(
        record.envelope.stopped.unwrap(),
        "toy n=1: the device was lost while running arm fatal (fatal)"
    );

    let while_timing = || MockExecutor { lost_after_us: 2e6, ..MockExecutor::new(1) };
    let record = run(&mut while_timing(), &["10", "500000"], &iterations(6), &()).unwrap();
    assert!(record.results.len() == 1 && record.envelope.stopped.unwrap().contains("lost"));
    assert!(matches!(run(&mut while_timing(), &["500000"], &iterations(6), &()), Err(Error::DeviceLost(_))));
}

/// Each arm takes the microseconds of its name, on a device that has become twice as slow since the yardstick was
/// timed.
#[test]
fn screening_drops_the_hopeless_early_and_its_yardstick_cancels_drift() {
    let mut mock = MockExecutor { slowdown: |_| 2.0, ..MockExecutor::new(1) };
    let mode = Mode::Screen(Screening { yardstick: Some((4, 700.0)), best_us: 600.0, hazards_below: None });
    let mut task = Task::new(&MockWorkload(0), &mode);
    for arm in ["500", "550", "900", "wrong", "700"] {
        task.arms.push(ArmBuild::new(&ArmId::plain(arm), Toolchain::default()));
    }
    let results = harness(&mut mock, &()).run(&task, &|_| ()).map_err(Error::from).unwrap();
    let runs = results.arms[..4].iter().map(|arm| arm.ran().unwrap());
    let found: Vec<_> = runs
        .map(|run| (run.is_dropped, run.screened_us, run.measurement.samples_us.len()))
        .collect();
    let right = [(false, Some(500.0), 20), (false, Some(550.0), 20), (true, Some(900.0), 2)];
    assert_eq!(found, [&right[..], &[(false, None, 0)]].concat());
    assert!(!results.arms[3].is_right());
}

#[test]
fn a_warning_of_many_cases_is_said_once_and_each_result_has_its_own() {
    let record = run(&mut MockExecutor::new(1), &["1500000", "10", "1500000"], &iterations(1), &()).unwrap();
    let [warning] = &record.warnings[..] else { panic!("{:?}", record.warnings) };
    assert!(warning.starts_with("toy n=0 and toy n=2: one sample takes over a second"), "{warning}");
    assert_eq!(record.results.iter().map(|result| result.warnings.len()).collect::<Vec<_>>(), [1, 0, 1]);
}

/// A user who presses Ctrl-C when the progress line ends with `moment`.
struct Interrupt {
    moment: &'static str,
    is_pressed: AtomicBool,
}

impl Progress for Interrupt {
    fn advance(&self, _done: u64, _total: u64, doing: &str) {
        self.is_pressed.fetch_or(doing.ends_with(self.moment), Relaxed);
    }

    fn cancelled(&self) -> bool {
        self.is_pressed.load(Relaxed)
    }
}

#[test]
fn ctrl_c_keeps_the_finished_cases() {
    for moment in ["n=1: checking 30", "n=1: timing"] {
        let mut mock = MockExecutor::new(1);
        let user = Interrupt { moment, is_pressed: AtomicBool::new(false) };
        let record = run(&mut mock, &["10,20", "30,40", "50"], &iterations(6), &user).unwrap();
        assert_eq!(
            record.results.iter().map(|result| result.time.p10_us).collect::<Vec<_>>(),
            [Some(10.0), Some(20.0)]
        );
        assert_eq!(record.envelope.stopped.unwrap(), "toy n=1: interrupted");
        assert!(mock.samples.iter().all(|(kernel, _)| kernel != "30"));
    }
}
