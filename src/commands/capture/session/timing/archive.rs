//! Keeps a bounded part of a run's spans: its start and its end, its slowest frame, and a sample of its other frames.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::spans::LoggedSpan;

/// About this many spans are kept from the start of a run, and as many from its end.
pub const END_SPANS: usize = 50_000;
/// The most frames that are kept to choose a typical one from.
const SAMPLE_LIMIT: usize = 32;

/// Consecutive spans of one device: a frame, or a part of a very long frame, or work that is in no frame.
pub struct SpanBatch {
    /// The number of the device's log.
    pub log: u32,
    /// The number of the frame that the spans are in.
    pub frame: Option<u64>,
    /// The frame's GPU time, if the spans are all of a timed frame.
    pub whole_frame_us: Option<f64>,
    pub spans: Vec<LoggedSpan>,
}

/// A batch, with its position among all batches.
type NumberedBatch = (u64, Arc<SpanBatch>);

#[derive(Default)]
pub struct SpanArchive {
    /// Whether to keep the start and the end, which only a timeline needs.
    pub keeps_ends: bool,
    batches: u64,
    /// How many spans there have been.
    pub spans: u64,
    start: Vec<NumberedBatch>,
    end: VecDeque<NumberedBatch>,
    end_spans: usize,
    slowest: Option<NumberedBatch>,
    /// Every whole frame whose position among those is a multiple of two to the power of `halvings`.
    samples: Vec<NumberedBatch>,
    halvings: u32,
    whole_frames: u64,
}

impl SpanArchive {
    pub fn new(keeps_ends: bool) -> Self {
        Self { keeps_ends, ..Self::default() }
    }

    pub fn add(&mut self, batch: SpanBatch) {
        let count = batch.spans.len();
        if count == 0 {
            return;
        }
        let time = batch.whole_frame_us;
        let batch = (self.batches, Arc::new(batch));
        self.batches += 1;
        if time.is_some() {
            self.sample(&batch);
            if self.slowest.as_ref().is_none_or(|(_, slowest)| slowest.whole_frame_us < time) {
                self.slowest = Some(batch.clone());
            }
        }

        let is_at_start = self.spans < END_SPANS as u64;
        self.spans += count as u64;
        if !self.keeps_ends {
            return;
        }
        if is_at_start {
            self.start.push(batch);
            return;
        }
        self.end.push_back(batch);
        self.end_spans += count;
        while let Some((_, oldest)) = self
            .end
            .pop_front_if(|(_, oldest)| self.end_spans - oldest.spans.len() >= END_SPANS)
        {
            self.end_spans -= oldest.spans.len();
        }
    }

    /// Keeps frames that are spread evenly over the run, however long that turns out to be.
    fn sample(&mut self, frame: &NumberedBatch) {
        if self.whole_frames.trailing_zeros() >= self.halvings {
            if self.samples.len() == SAMPLE_LIMIT {
                self.samples = self.samples.drain(..).step_by(2).collect();
                self.halvings += 1;
            }
            self.samples.push(frame.clone());
        }
        self.whole_frames += 1;
    }

    fn nearest_sample(&self, time_us: f64) -> Option<&NumberedBatch> {
        let distance = |(_, frame): &NumberedBatch| (frame.whole_frame_us.unwrap_or(0.0) - time_us).abs();
        // Of equally near frames this takes the last, which is the least likely to hold start-up work.
        self.samples.iter().rev().min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }

    /// The sampled frame whose time is nearest to the median.
    pub fn typical(&self, median_us: f64) -> Option<&SpanBatch> {
        self.nearest_sample(median_us).map(|(_, frame)| &**frame)
    }

    /// The start, the end, the slowest frame and the typical one, in order.
    pub fn for_timeline(&self, median_us: Option<f64>) -> impl Iterator<Item = &SpanBatch> {
        let typical = median_us.and_then(|median| self.nearest_sample(median));
        let kept = self.start.iter().chain(&self.end).chain(&self.slowest).chain(typical);
        let in_order: BTreeMap<u64, &SpanBatch> = kept.map(|(number, batch)| (*number, &**batch)).collect();
        in_order.into_values()
    }
}
