//! Follows one device's events in the order of submission: books their times, and finds where frames end.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::archive::{SpanArchive, SpanBatch};
use super::ledger::{TimeLedger, TimeOwner, WorkSize};
use super::spans::{SpanBuilder, SpanSubject};
use crate::layer::events::{DeviceEvent, GpuInterval, LabelPlace, Undivided, shortened_label};

/// The most spans that a device collects before it hands them to the archive, even if its frame has not ended.
const BATCH_SPANS: usize = 20_000;
/// The most labels that are remembered, to tell the user which ones exist.
const LISTED_LABELS: usize = 1000;

/// What the events of all devices add up to.
#[derive(Default)]
pub struct RunTimes {
    /// The name of the pipeline or label that ends a frame. Without one, a present does.
    pub frame_ends_at: Option<String>,
    pub ledger: TimeLedger,
    pub archive: SpanArchive,
    /// How many frames have ended, timed or not.
    pub frames: u64,
    /// The time and the number of the slowest frame.
    pub slowest: Option<(f64, u64)>,
    /// The time of work that is in no frame.
    pub outside_us: f64,
    pub labels: IndexSet<Arc<str>>,
}

impl RunTimes {
    fn is_frame_label(&self, text: &str) -> bool {
        self.frame_ends_at.as_deref().is_some_and(|name| shortened_label(name) == text)
    }

    fn note_label(&mut self, text: &Arc<str>) {
        if self.frame_ends_at.is_some() && self.labels.len() < LISTED_LABELS {
            self.labels.insert(Arc::clone(text));
        }
    }
}

/// A render pass whose events are arriving.
struct ArrivingPass {
    row: Option<u32>,
    pixels: u64,
    time: Option<GpuInterval>,
    undivided: Option<Undivided>,
    /// The number of draws and the time of each pipeline.
    pipelines: IndexMap<u32, (u64, f64)>,
    has_untimed_draws: bool,
}

/// The frame whose events are arriving.
#[derive(Default)]
struct ArrivingFrame {
    times: IndexMap<TimeOwner, f64>,
    /// Whether some of its results never came back.
    has_lost_work: bool,
    /// Whether some of its spans have gone to the archive already.
    has_archived_spans: bool,
    /// Whether it ends as soon as no render pass is open.
    is_ending: bool,
}

impl ArrivingFrame {
    fn total_us(&self) -> f64 {
        let counted = self.times.iter().filter(|(owner, _)| owner.adds_to_total());
        counted.fold(0.0, |total, (_, time)| total + time)
    }
}

/// Chooses the window whose presents end frames, so that a frame drawn to several windows counts once.
#[derive(Default)]
struct LeadingWindow {
    surface: Option<u64>,
    /// The other windows that have been presented since the leading one was.
    others: HashSet<u64>,
}

impl LeadingWindow {
    /// Whether this present ends a frame. A window takes the lead if it is presented twice before the leading one.
    fn ends_frame(&mut self, surface: u64) -> bool {
        let leads = self.surface.is_none_or(|leading| leading == surface) || !self.others.insert(surface);
        if leads {
            self.surface = Some(surface);
            self.others.clear();
        }
        leads
    }
}

#[derive(Default)]
pub struct DeviceTimes {
    log: u32,
    ended_frames: u64,
    frame: ArrivingFrame,
    pass: Option<ArrivingPass>,
    window: LeadingWindow,
    spans: SpanBuilder,
}

impl DeviceTimes {
    pub fn new(log: u32) -> Self {
        Self { log, ..Self::default() }
    }

    /// Follows the next event. `has_name` says whether the pipeline of a row has a given name.
    pub fn follow(&mut self, event: DeviceEvent, run: &mut RunTimes, has_name: &impl Fn(u32, &str) -> bool) {
        // A label around the pipeline of the same name ends the frame itself.
        if let DeviceEvent::Dispatch { row, .. } | DeviceEvent::Draws { row, .. } = event
            && let Some(name) = &run.frame_ends_at
        {
            self.frame.is_ending |= has_name(row, name) && !self.spans.is_inside(name);
        }

        match event {
            DeviceEvent::Submission { queue, is_lost, .. } => {
                self.spans.queue = queue;
                self.frame.has_lost_work |= is_lost;
            }
            DeviceEvent::Dispatch { row, groups, call, time: Some(time) } => {
                run.ledger.add_dispatch(row, groups, call, time.microseconds());
                *self.frame.times.entry(TimeOwner::Pipeline(row)).or_default() += time.microseconds();
                self.spans.add_call(SpanSubject::Dispatch { row, call, groups }, time);
            }
            DeviceEvent::Dispatch { time: None, .. } => {}
            DeviceEvent::BeginPass { row, pixels, time, undivided } => {
                if let Some((row, time)) = row.zip(time) {
                    self.spans.begin_pass(row, time);
                }
                let pipelines = IndexMap::new();
                self.pass =
                    Some(ArrivingPass { row, pixels, time, undivided, pipelines, has_untimed_draws: false });
            }
            DeviceEvent::Draws { row, count, time } => self.add_draws(row, count, time),
            DeviceEvent::EndPass => self.end_pass(&mut run.ledger),
            DeviceEvent::OpenLabel(place, text) => {
                run.note_label(&text);
                if place == LabelPlace::Queue && self.spans.reopen_queue_label(&text) {
                    self.frame.is_ending |= run.is_frame_label(&text);
                } else {
                    self.spans.open_label(place, text);
                }
            }
            DeviceEvent::CloseLabel(place) => {
                if let Some(text) = self.spans.close_label(place) {
                    self.frame.is_ending |= run.is_frame_label(&text) && !self.spans.is_inside(&text);
                }
            }
            DeviceEvent::InsertLabel(text) => {
                run.note_label(&text);
                self.frame.is_ending |= run.is_frame_label(&text);
            }
            DeviceEvent::Present { surface } => {
                self.frame.is_ending |= run.frame_ends_at.is_none() && self.window.ends_frame(surface);
            }
        }

        if self.pass.is_some() {
            return;
        }
        if self.frame.is_ending {
            self.end_frame(run);
        } else if self.spans.spans.len() >= BATCH_SPANS {
            self.frame.has_archived_spans = true;
            // Until its first frame has ended, a device may turn out to have none.
            self.archive(run, (self.ended_frames > 0).then_some(self.ended_frames + 1), None);
        }
    }

    fn add_draws(&mut self, row: u32, count: u64, time: Option<GpuInterval>) {
        let Some(pass) = &mut self.pass else { return };
        let (draws, time_us) = pass.pipelines.entry(row).or_default();
        *draws += count;
        match time.filter(|_| pass.row.is_some()) {
            Some(time) => {
                *time_us += time.microseconds();
                self.spans.add_call(SpanSubject::Draws { row, count }, time);
            }
            None => pass.has_untimed_draws = true,
        }
    }

    /// Books a pass's time to its only pipeline, or to each pipeline's part, or else to the pass itself.
    fn end_pass(&mut self, ledger: &mut TimeLedger) {
        self.spans.end_pass();
        let Some(pass) = self.pass.take() else { return };
        let Some(row) = pass.row else { return };
        let is_whole = match pass.pipelines.len() {
            0 => true,
            1 => false,
            _ => pass.undivided.is_some() || (pass.time.is_some() && pass.has_untimed_draws),
        };
        if is_whole && !pass.pipelines.is_empty() {
            ledger.account(TimeOwner::WholePass(row)).undivided = pass.undivided;
        }
        let owner = if is_whole { TimeOwner::WholePass(row) } else { TimeOwner::SplitPass(row) };
        let Some(pass_us) = pass.time.map(GpuInterval::microseconds) else {
            if pass.pipelines.len() != 1 {
                ledger.account(owner).untimed_calls += 1;
            }
            return;
        };

        let mut book = |owner: TimeOwner, draws: u64, calls: u64, time_us: f64| {
            ledger.add(owner, WorkSize::in_pass(row, pass.pixels, draws), calls, time_us);
            *self.frame.times.entry(owner).or_default() += time_us;
        };
        let all_draws = pass.pipelines.values().map(|(draws, _)| draws).sum();
        if let Some((&pipeline, _)) = pass.pipelines.first().filter(|_| pass.pipelines.len() == 1) {
            return book(TimeOwner::Pipeline(pipeline), all_draws, all_draws, pass_us);
        }
        book(owner, all_draws, 1, pass_us);
        if !is_whole {
            for (&pipeline, &(draws, time_us)) in &pass.pipelines {
                book(TimeOwner::Pipeline(pipeline), draws, draws, time_us);
                book(TimeOwner::Part { pass: row, pipeline }, draws, draws, time_us);
            }
        }
    }

    fn end_frame(&mut self, run: &mut RunTimes) {
        let frame = std::mem::take(&mut self.frame);
        self.ended_frames += 1;
        run.frames += 1;
        let number = self.ended_frames;
        let total_us = frame.total_us();
        if !frame.has_lost_work {
            run.ledger.add_frame(number, total_us, &frame.times);
            if run.slowest.is_none_or(|(slowest_us, _)| slowest_us < total_us) {
                run.slowest = Some((total_us, number));
            }
        }
        let is_whole = !frame.has_lost_work && !frame.has_archived_spans;
        self.archive(run, Some(number), is_whole.then_some(total_us));
    }

    fn archive(&mut self, run: &mut RunTimes, frame: Option<u64>, whole_frame_us: Option<f64>) {
        run.archive
            .add(SpanBatch { log: self.log, frame, whole_frame_us, spans: self.spans.take() });
    }

    /// Accounts for the work after the last frame.
    pub fn finish(mut self, run: &mut RunTimes) {
        run.outside_us += self.frame.total_us();
        self.archive(run, None, None);
    }
}
