//! The estimates and the timeline, on made-up events.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::archive::SpanArchive;
use super::device::{DeviceTimes, RunTimes};
use super::{END_SPANS, NamesOfRows, TimeOwner, frames, timeline};
use crate::layer::events::{DeviceEvent, GpuInterval, LabelPlace, Undivided};
use crate::results::{Cost, Frames, SpanKind, Timeline};

/// The pipelines, by row.
const PIPELINES: [&str; 4] = ["a", "b", "c", "d"];
const PASS: u32 = 4;

/// A device that runs one call after another, with a pause of 1 µs before each.
struct MadeUpDevice {
    times: DeviceTimes,
    run: RunTimes,
    now: i64,
    calls: [u64; 4],
}

impl MadeUpDevice {
    fn new(frame_ends_at: Option<&str>) -> Self {
        let frame_ends_at = frame_ends_at.map(String::from);
        let run = RunTimes { frame_ends_at, archive: SpanArchive::new(true), ..RunTimes::default() };
        Self { times: DeviceTimes::new(0), run, now: 0, calls: [0; 4] }
    }

    fn log(&mut self, event: DeviceEvent) {
        self.times
            .follow(event, &mut self.run, &|row, name| PIPELINES[row as usize] == name);
    }

    fn take_time(&mut self, time_us: f64) -> GpuInterval {
        let start = self.now + 1_000_000;
        self.now = start + (time_us * 1e6) as i64;
        GpuInterval { start, end: self.now }
    }

    fn dispatch(&mut self, row: u32, groups: u32, time_us: f64) {
        self.calls[row as usize] += 1;
        let time = Some(self.take_time(time_us));
        self.log(DeviceEvent::Dispatch {
            row,
            groups: Some([groups, 1, 1]),
            call: self.calls[row as usize],
            time,
        });
    }

    /// A render pass of 10 µs for each of these pipelines. `between` comes after the first one's draws.
    fn pass(&mut self, rows: &[u32], undivided: Option<Undivided>, between: Option<DeviceEvent>) {
        let time = self.take_time(10.0 * rows.len() as f64);
        self.log(DeviceEvent::BeginPass { row: Some(PASS), pixels: 64, time: Some(time), undivided });
        let mut between = between;
        for (index, &row) in (0..).zip(rows) {
            let start = time.start + index * 10_000_000;
            let time = undivided.is_none().then_some(GpuInterval { start, end: start + 10_000_000 });
            self.log(DeviceEvent::Draws { row, count: 2, time });
            if let Some(event) = between.take() {
                self.log(event);
            }
        }
        self.log(DeviceEvent::EndPass);
    }

    fn present(&mut self) {
        self.log(DeviceEvent::Present { surface: 1 });
    }

    fn cost(&self, row: u32) -> Cost {
        self.run.ledger.cost(TimeOwner::Pipeline(row))
    }

    fn finish(mut self) -> (Option<Frames>, Timeline) {
        self.times.finish(&mut self.run);
        let names: NamesOfRows = (0..).zip(PIPELINES.into_iter().chain(["pass"]).map(Into::into)).collect();
        (frames(&self.run, &names), timeline(&self.run, &names, |_| String::new()))
    }
}

fn open(place: LabelPlace, text: &str) -> DeviceEvent {
    DeviceEvent::OpenLabel(place, text.into())
}

/// The spans of the first queue, each as its name after a dot for each span around it.
fn outline(timeline: &Timeline) -> Vec<String> {
    let spans = timeline.tracks[0].spans.iter();
    spans
        .map(|span| format!("{}{}", ".".repeat(span.depth as usize), span.name))
        .collect()
}

#[track_caller]
fn assert_near(value: Option<f64>, expected: f64) {
    assert!((value.unwrap() - expected).abs() <= expected * 0.008, "{value:?} is not {expected}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_slow_start_moves_no_pipelines_time_in_a_frame(
        times in vec(1.0..1000.0f64, 3),
        slowdowns in vec(1.0..10_000.0f64, 3),
        count in 2..60u64,
    ) {
        let mut device = MadeUpDevice::new(None);
        // The last pipeline only prepares something.
        device.dispatch(3, 1, 1e6);
        for frame in 0..count {
            for row in 0..3 {
                let slowdown = if frame < count / 2 { slowdowns[row] } else { 1.0 };
                device.dispatch(row as u32, 1, times[row] * slowdown);
            }
            device.present();
        }
        for (row, &time) in (0..).zip(&times) {
            assert_near(device.cost(row).frame_us, time);
            assert_near(device.cost(row).steady_us, time * count as f64);
        }
        prop_assert_eq!(device.cost(3).frame_us, Some(0.0));

        let frames = device.finish().0.unwrap();
        prop_assert_eq!((frames.count, frames.timed, frames.slowest), (count, count, Some(1)));
        assert_near(frames.median_us, times.iter().sum());
        assert_near(frames.typical.map(|frame| frame.total_us), times.iter().sum());
    }

    #[test]
    fn spans_nest_however_labels_cross(actions in vec((0..8u8, any::<bool>()), 0..120)) {
        let mut device = MadeUpDevice::new(None);
        device.dispatch(0, 1, 5.0);
        for (action, flag) in actions {
            let place = if flag { LabelPlace::Queue } else { LabelPlace::CommandBuffer };
            match action {
                0 | 1 => device.log(open(place, "label")),
                2 => device.log(DeviceEvent::CloseLabel(place)),
                3 => device.dispatch(0, 1, 5.0),
                4 => device.pass(&[1, 2], None, Some(open(place, "inner"))),
                5 => device.pass(&[1, 2], flag.then_some(Undivided::Tiles), Some(DeviceEvent::CloseLabel(place))),
                6 => device.log(DeviceEvent::Submission { number: 0, queue: flag.into(), is_lost: false }),
                _ => device.present(),
            }
        }

        let (frames, timeline) = device.finish();
        for track in timeline.tracks {
            let mut ends: Vec<f64> = Vec::new();
            let mut earliest = 0.0;
            for span in track.spans {
                prop_assert!(span.depth as usize <= ends.len());
                earliest = ends.drain(span.depth as usize..).fold(earliest, f64::max);
                prop_assert!(earliest <= span.start_us && span.start_us <= span.end_us);
                prop_assert!(ends.last().is_none_or(|&end| span.end_us <= end));
                earliest = span.start_us;
                ends.push(span.end_us);
            }
        }
        if let Some(typical) = frames.and_then(|frames| frames.typical) {
            assert_near(typical.spans.iter().map(|span| span.end_us).reduce(f64::max), typical.total_us);
        }
    }
}

#[test]
fn a_pipeline_that_runs_in_every_fourth_frame_counts_for_a_quarter() {
    let mut device = MadeUpDevice::new(Some("a"));
    for frame in 0..100 {
        if frame % 4 == 0 {
            device.dispatch(1, 1, if frame == 0 { 1e6 } else { 400.0 });
        }
        device.dispatch(0, 1, 100.0);
        device.present();
    }
    device.dispatch(2, 1, 7.0);
    assert_eq!((device.cost(1).frame_us, device.cost(1).frames), (Some(100.0), Some(25)));
    let frames = device.finish().0.unwrap();
    assert_eq!((frames.count, frames.outside_us), (100, 7.0));
    assert_eq!([frames.median_us, frames.p99_us, frames.max_us], [100.0, 500.0, 1_000_100.0].map(Some));
}

#[test]
fn a_frame_counts_once_however_many_windows_show_it() {
    let mut device = MadeUpDevice::new(None);
    // The first window closes after three frames. The second takes over at its next present.
    for surface in [1, 2, 1, 2, 1, 2, 2, 2] {
        device.log(DeviceEvent::Present { surface });
    }
    assert_eq!(device.run.frames, 5);
}

#[test]
fn a_frame_with_lost_results_is_counted_but_not_timed() {
    let mut device = MadeUpDevice::new(None);
    for is_lost in [false, true, true] {
        device.log(DeviceEvent::Submission { number: 0, queue: 0, is_lost });
        device.dispatch(0, 1, if is_lost { 1.0 } else { 50.0 });
        device.present();
    }
    let frames = device.finish().0.unwrap();
    assert_eq!((frames.count, frames.timed, frames.median_us), (3, 1, Some(50.0)));
}

#[test]
fn a_frame_ends_after_the_pass_or_the_label_that_holds_its_name() {
    let mut device = MadeUpDevice::new(Some("a"));
    device.pass(&[0, 1, 0], None, None);
    device.log(open(LabelPlace::Queue, "a"));
    device.dispatch(0, 1, 5.0);
    device.dispatch(0, 1, 5.0);
    device.log(DeviceEvent::CloseLabel(LabelPlace::Queue));
    device.dispatch(1, 1, 5.0);
    device.log(DeviceEvent::InsertLabel("a".into()));
    let expected = ["frame 1", ".pass", "..a", "..b", "..a", "frame 2", ".a", "..a", "..a", "frame 3", ".b"];
    assert_eq!(outline(&device.finish().1), expected);
}

#[test]
fn a_label_that_a_queue_never_closes_ends_where_it_is_opened_again() {
    let mut device = MadeUpDevice::new(Some("graph"));
    for _ in 0..3 {
        device.log(open(LabelPlace::Queue, "graph"));
        device.dispatch(0, 1, 5.0);
    }
    let expected = ["frame 1", ".graph", "..a", "frame 2", ".graph", "..a", "graph", ".a"];
    assert_eq!(outline(&device.finish().1), expected);
}

#[test]
fn a_pass_is_booked_once_to_its_pipelines_or_to_itself() {
    let mut device = MadeUpDevice::new(None);
    device.pass(&[0, 1, 0], None, None);
    device.pass(&[2], Some(Undivided::Tiles), None);
    device.pass(&[2, 3], Some(Undivided::Tiles), None);
    device.present();
    let times = [0, 1, 2, 3].map(|row| (device.cost(row).timed_calls, device.cost(row).total_us));
    assert_eq!(times, [(4, Some(20.0)), (2, Some(10.0)), (2, Some(10.0)), (0, None)]);
    assert_eq!(device.run.ledger.cost(TimeOwner::WholePass(PASS)).total_us, Some(20.0));
    assert_eq!(device.finish().0.unwrap().median_us, Some(60.0));
}

#[test]
fn each_shape_has_its_own_median_and_its_first_call() {
    let mut device = MadeUpDevice::new(None);
    for round in 0..10 {
        for _ in 0..9 {
            device.dispatch(0, 1, if round == 0 { 1e5 } else { 1.0 });
        }
        device.dispatch(0, 64, 64.0);
    }
    assert_eq!(device.cost(0).steady_us, Some(90.0 + 640.0));
    let shapes = device.run.ledger.shapes(0);
    let shapes: Vec<_> = shapes
        .iter()
        .map(|shape| (shape.groups, shape.first_call, shape.cost.calls))
        .collect();
    assert_eq!(shapes, [(Some([64, 1, 1]), 10, 10), (Some([1, 1, 1]), 1, 90)]);
}

#[test]
fn endless_shapes_and_frames_take_bounded_room() {
    let mut device = MadeUpDevice::new(Some("a"));
    let count = 3 * END_SPANS as u32;
    let slowest = count / 2;
    for groups in 1..=count {
        device.dispatch(0, groups, if groups == slowest { 1e6 } else { groups.into() });
    }
    let shapes = device.run.ledger.shapes(0);
    assert!(shapes.len() < 530 && shapes[0].merged, "{}", shapes.len());
    assert_eq!(shapes.iter().map(|shape| shape.cost.calls).sum::<u64>(), u64::from(count));
    assert_near(device.cost(0).steady_us, device.cost(0).total_us.unwrap());

    let timeline = device.finish().1;
    let frames = timeline.tracks[0].spans.iter().filter(|span| span.kind == SpanKind::Frame);
    let names: Vec<&str> = frames.map(|span| &*span.name).collect();
    // Beside the start and the end there are the slowest frame and a typical one.
    assert_eq!((names.len(), timeline.left_out), (2 * END_SPANS + 2, END_SPANS as u64 - 2));
    for number in [1, slowest, count] {
        assert!(names.contains(&format!("frame {number}").as_str()));
    }
}
