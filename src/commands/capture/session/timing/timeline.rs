//! Turns the spans that were kept into the record's timeline and typical frame.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::archive::SpanBatch;
use super::device::RunTimes;
use super::spans::{LoggedSpan, SpanSubject};
use crate::results::{Frames, SpanKind, Timeline, TimelineSpan, TimelineTrack, TypicalFrame};

/// The most spans that the record has for its typical frame.
const TYPICAL_FRAME_SPANS: usize = 1000;

/// The name of each pipeline and render pass, by its row.
pub type NamesOfRows = BTreeMap<u32, Arc<str>>;

/// The figures of a run's frames, or `None` if it has none.
pub fn frames(run: &RunTimes, names: &NamesOfRows) -> Option<Frames> {
    let times = &run.ledger.frames;
    let median_us = times.median();
    let typical = median_us.and_then(|median| run.archive.typical(median));
    (run.frames > 0).then(|| Frames {
        ends_at: run.frame_ends_at.clone(),
        count: run.frames,
        timed: times.count,
        median_us,
        p90_us: times.percentile(90),
        p99_us: times.percentile(99),
        max_us: run.slowest.map(|(time, _)| time),
        slowest: run.slowest.map(|(_, number)| number),
        total_us: times.total,
        outside_us: run.outside_us,
        sets_shares: false,
        typical: typical.map(|frame| typical_frame(frame, names)),
    })
}

/// The timeline of a run. `device_name` gives the name of a log's device.
pub fn timeline(run: &RunTimes, names: &NamesOfRows, device_name: impl Fn(u32) -> String) -> Timeline {
    let mut tracks: BTreeMap<(u32, u32), Vec<TimelineSpan>> = BTreeMap::new();
    let mut kept = 0;
    for batch in run.archive.for_timeline(run.ledger.frames.median()) {
        kept += batch.spans.len() as u64;
        for (queue, mut spans) in by_queue(batch, names) {
            let track = tracks.entry((batch.log, queue)).or_default();
            if let Some(number) = batch.frame {
                track.push(TimelineSpan {
                    kind: SpanKind::Frame,
                    name: format!("frame {number}").into(),
                    start_us: spans[0].start_us,
                    end_us: spans.iter().map(|span| span.end_us).fold(f64::MIN, f64::max),
                    ..TimelineSpan::default()
                });
                for span in &mut spans {
                    span.depth += 1;
                }
            }
            track.extend(spans);
        }
    }

    // The first timestamp that was read from a device need not be its earliest.
    let mut origins: BTreeMap<u32, f64> = BTreeMap::new();
    for (&(log, _), spans) in &tracks {
        let origin = origins.entry(log).or_insert(f64::MAX);
        *origin = origin.min(spans[0].start_us);
    }
    let mut timeline = Timeline { tracks: Vec::new(), left_out: run.archive.spans - kept };
    for ((log, queue), mut spans) in tracks {
        for span in &mut spans {
            span.start_us -= origins[&log];
            span.end_us -= origins[&log];
        }
        timeline
            .tracks
            .push(TimelineTrack { device: device_name(log), device_number: log, queue, spans });
    }
    timeline
}

fn by_queue(batch: &SpanBatch, names: &NamesOfRows) -> BTreeMap<u32, Vec<TimelineSpan>> {
    let mut queues: BTreeMap<u32, Vec<TimelineSpan>> = BTreeMap::new();
    for span in &batch.spans {
        queues.entry(span.queue).or_default().push(named_span(span, names));
    }
    queues
}

fn named_span(span: &LoggedSpan, names: &NamesOfRows) -> TimelineSpan {
    let placed = TimelineSpan {
        depth: span.depth,
        start_us: span.time.start as f64 / 1e6,
        end_us: span.time.end as f64 / 1e6,
        ..TimelineSpan::default()
    };
    let name = |row: u32| names.get(&row).cloned().unwrap_or_default();
    match span.subject {
        SpanSubject::Label(ref text) => {
            TimelineSpan { kind: SpanKind::Label, name: Arc::clone(text), ..placed }
        }
        SpanSubject::Pass(row) => TimelineSpan { kind: SpanKind::Pass, name: name(row), ..placed },
        SpanSubject::Dispatch { row, call, groups } => {
            TimelineSpan { kind: SpanKind::Dispatch, name: name(row), call: Some(call), groups, ..placed }
        }
        SpanSubject::Draws { row, count } => {
            TimelineSpan { kind: SpanKind::Draws, name: name(row), draws: Some(count), ..placed }
        }
    }
}

fn typical_frame(frame: &SpanBatch, names: &NamesOfRows) -> TypicalFrame {
    let mut spans = Vec::new();
    let mut busy_us = 0.0;
    for mut of_queue in by_queue(frame, names).into_values() {
        busy_us = close_gaps(&mut of_queue, busy_us);
        spans.extend(of_queue);
    }
    TypicalFrame {
        number: frame.frame.unwrap_or_default(),
        total_us: frame.whole_frame_us.unwrap_or_default(),
        spans: TimelineSpan::longest(&spans, TYPICAL_FRAME_SPANS).cloned().collect(),
    }
}

/// Moves one queue's spans so that its dispatches and passes follow each other from `start_us` on, with no time
/// between them. Returns when the last ends.
fn close_gaps(spans: &mut [TimelineSpan], start_us: f64) -> f64 {
    // The true start and end of each dispatch and pass, and its new start.
    let mut work = Vec::new();
    let mut busy_us = start_us;
    for span in spans
        .iter()
        .filter(|span| matches!(span.kind, SpanKind::Dispatch | SpanKind::Pass))
    {
        work.push((span.start_us, span.end_us, busy_us));
        busy_us += span.duration_us();
    }
    let moved = |time: f64| match work[..work.partition_point(|&(start, ..)| start <= time)].last() {
        Some(&(start, end, new_start)) => new_start + (time.min(end) - start),
        None => start_us,
    };
    for span in spans {
        span.start_us = moved(span.start_us);
        span.end_us = moved(span.end_us);
    }
    busy_us
}
