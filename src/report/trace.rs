//! Writes a capture's timeline as a trace in Perfetto's format, which is a protocol buffer.
//!
//! Each device is a process of the trace, each queue a track, and each span a slice. The numbers of the fields are
//! those of Perfetto's `perfetto_trace.proto`.

use std::io::{BufWriter, Write};
use std::path::Path;

use crate::results::{Capture, SpanKind, TimelineSpan, TimelineTrack};
use crate::saving::OutputKind;
use crate::{Error, Result};

/// A trace from vkarms, as a kind of output.
pub const KIND: OutputKind =
    OutputKind { name: "a trace from vkarms", recognises: |bytes| bytes.starts_with(&first_packet().0) };

// `Trace`
const PACKET: u32 = 1;
// `TracePacket`
const TIMESTAMP: u32 = 8;
const SEQUENCE_ID: u32 = 10;
const TRACK_EVENT: u32 = 11;
const TRACK_DESCRIPTOR: u32 = 60;
// `TrackDescriptor`
const UUID: u32 = 1;
const TRACK_NAME: u32 = 2;
const PROCESS: u32 = 3;
const PARENT_UUID: u32 = 5;
// `ProcessDescriptor`
const PID: u32 = 1;
const PROCESS_NAME: u32 = 6;
// `TrackEvent`, and the values of its type
const ANNOTATION: u32 = 4;
const EVENT_TYPE: u32 = 9;
const TRACK_UUID: u32 = 11;
const CATEGORY: u32 = 22;
const EVENT_NAME: u32 = 23;
const SLICE_BEGIN: u64 = 1;
const SLICE_END: u64 = 2;
// `DebugAnnotation`
const UINT_VALUE: u32 = 3;
const STRING_VALUE: u32 = 6;
const ANNOTATION_NAME: u32 = 10;

/// The encoded fields of a protocol buffer's message.
#[derive(Default)]
struct ProtoMessage(Vec<u8>);

impl ProtoMessage {
    fn push_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    fn number(mut self, field: u32, value: u64) -> Self {
        self.push_varint(u64::from(field) << 3);
        self.push_varint(value);
        self
    }

    fn bytes(mut self, field: u32, bytes: &[u8]) -> Self {
        const LENGTH_DELIMITED: u64 = 2;
        self.push_varint(u64::from(field) << 3 | LENGTH_DELIMITED);
        self.push_varint(bytes.len() as u64);
        self.0.extend_from_slice(bytes);
        self
    }

    fn text(self, field: u32, text: &str) -> Self {
        self.bytes(field, text.as_bytes())
    }

    fn message(self, field: u32, inner: Self) -> Self {
        self.bytes(field, &inner.0)
    }

    /// A trace that has this `TracePacket` alone. Traces that follow each other are one trace.
    fn into_trace(self) -> Self {
        Self::default().message(PACKET, self.number(SEQUENCE_ID, 1))
    }
}

/// Writes a capture's timeline as a trace that [Perfetto's viewer](https://ui.perfetto.dev) opens.
///
/// The capture must have been made with the option `timeline`. An existing file is replaced only if it is empty or is
/// such a trace too.
pub fn write(record: &Capture, path: &Path) -> Result<()> {
    let Some(timeline) = &record.timeline else {
        return Err(Error::Input(format!(
            "{}: not written, since the capture has no timeline",
            path.display()
        )));
    };
    KIND.write_with(path, |file| {
        let mut file = BufWriter::new(file);
        file.write_all(&first_packet().0)?;
        for track in &timeline.tracks {
            write_track(&mut file, &record.program_title(), track)?;
        }
        file.flush()
    })
}

/// Declares a track that stays empty, and that marks the file as one from vkarms.
fn first_packet() -> ProtoMessage {
    descriptor_packet(ProtoMessage::default().number(UUID, 1).text(TRACK_NAME, "vkarms capture"))
}

fn descriptor_packet(descriptor: ProtoMessage) -> ProtoMessage {
    ProtoMessage::default().message(TRACK_DESCRIPTOR, descriptor).into_trace()
}

fn write_track(file: &mut impl Write, program: &str, track: &TimelineTrack) -> std::io::Result<()> {
    let pid = u64::from(track.device_number) + 1;
    let process_uuid = pid << 32;
    let uuid = process_uuid + u64::from(track.queue) + 1;
    let process_name = format!("{program} on {}", track.device);
    let process = ProtoMessage::default().number(PID, pid).text(PROCESS_NAME, &process_name);
    let device = ProtoMessage::default().number(UUID, process_uuid).message(PROCESS, process);
    let queue = ProtoMessage::default()
        .number(UUID, uuid)
        .number(PARENT_UUID, process_uuid)
        .text(TRACK_NAME, &format!("queue {}", track.queue));
    file.write_all(&descriptor_packet(device).0)?;
    file.write_all(&descriptor_packet(queue).0)?;

    let mut write_event = |time_us: f64, kind: u64, event: ProtoMessage| {
        let event = event.number(EVENT_TYPE, kind).number(TRACK_UUID, uuid);
        let packet = ProtoMessage::default().number(TIMESTAMP, (time_us * 1e3).round() as u64);
        file.write_all(&packet.message(TRACK_EVENT, event).into_trace().0)
    };
    // The ends of the slices that are open, with the innermost last.
    let mut ends: Vec<f64> = Vec::new();
    for span in &track.spans {
        for end in ends.drain(ends.len().min(span.depth as usize)..).rev() {
            write_event(end, SLICE_END, ProtoMessage::default())?;
        }
        write_event(span.start_us, SLICE_BEGIN, describe(span))?;
        ends.push(span.end_us);
    }
    for end in ends.into_iter().rev() {
        write_event(end, SLICE_END, ProtoMessage::default())?;
    }
    Ok(())
}

/// The fields of a `TrackEvent` that say what a span is.
fn describe(span: &TimelineSpan) -> ProtoMessage {
    let category = match span.kind {
        SpanKind::Frame => "frame",
        SpanKind::Label => "label",
        SpanKind::Pass => "pass",
        SpanKind::Dispatch => "dispatch",
        SpanKind::Draws => "draws",
    };
    let annotation = |name: &str| ProtoMessage::default().text(ANNOTATION_NAME, name);
    let mut event = ProtoMessage::default().text(CATEGORY, category).text(EVENT_NAME, &span.name);
    for (name, value) in [("call", span.call), ("draws", span.draws)] {
        if let Some(value) = value {
            event = event.message(ANNOTATION, annotation(name).number(UINT_VALUE, value));
        }
    }
    if let Some([x, y, z]) = span.groups {
        event = event.message(ANNOTATION, annotation("groups").text(STRING_VALUE, &format!("{x}×{y}×{z}")));
    }
    event
}
