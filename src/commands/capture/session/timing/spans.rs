//! Nests a device's calls inside its render passes and debug labels.
//!
//! A label has no timestamps of its own. It lasts from the first timed call inside it to the last. Labels may cross
//! each other, passes and frames, but spans must nest, so such a label becomes several spans.

use std::collections::HashMap;
use std::sync::Arc;

use crate::layer::events::{GpuInterval, LabelPlace};

/// The most labels that are open on one queue. Past that the oldest is dropped, since a program may never close them.
const LABEL_DEPTH: usize = 64;

/// What a span stands for. The numbers of rows become names once the program has ended.
#[derive(Clone)]
pub enum SpanSubject {
    Label(Arc<str>),
    Pass(u32),
    Dispatch { row: u32, call: u64, groups: Option<[u32; 3]> },
    Draws { row: u32, count: u64 },
}

pub struct LoggedSpan {
    pub subject: SpanSubject,
    pub queue: u32,
    pub depth: u32,
    pub time: GpuInterval,
}

/// A label or a render pass that has begun and not ended.
struct OpenScope {
    /// Tells it from all other scopes.
    id: u64,
    subject: SpanSubject,
    /// `None` for a render pass.
    place: Option<LabelPlace>,
    /// Whether it is a label that was closed inside a pass that it holds. It then lasts until that pass ends.
    is_closed: bool,
    /// How many labels of the same text it has replaced, which have yet to be closed.
    replaced: u64,
}

impl OpenScope {
    fn has_text(&self, label: &str) -> bool {
        matches!(&self.subject, SpanSubject::Label(text) if **text == *label)
    }
}

#[derive(Default)]
struct QueueScopes {
    /// With the outermost first.
    scopes: Vec<OpenScope>,
    /// The scopes around the last call, each by its id and the index of its span.
    spans: Vec<(u64, usize)>,
    /// The time before which the next call cannot start.
    earliest: Option<i64>,
    /// When the open render pass ends.
    pass_end: Option<i64>,
}

#[derive(Default)]
pub struct SpanBuilder {
    queues: HashMap<u32, QueueScopes>,
    /// The queue whose events are arriving.
    pub queue: u32,
    next_id: u64,
    /// The spans since the last [`Self::take`], with each before those inside it.
    pub spans: Vec<LoggedSpan>,
}

impl SpanBuilder {
    fn current(&mut self) -> &mut QueueScopes {
        self.queues.entry(self.queue).or_default()
    }

    fn open(&mut self, subject: SpanSubject, place: Option<LabelPlace>) {
        self.next_id += 1;
        let scope = OpenScope { id: self.next_id, subject, place, is_closed: false, replaced: 0 };
        self.current().scopes.push(scope);
    }

    /// Replaces the innermost label with a new one, if that is a queue's label with this text, and says whether it did.
    ///
    /// llama.cpp opens such a label for each graph and never closes it. Nested, they would grow deeper for ever.
    pub fn reopen_queue_label(&mut self, label: &str) -> bool {
        self.next_id += 1;
        let id = self.next_id;
        let is_same =
            |scope: &&mut OpenScope| scope.place == Some(LabelPlace::Queue) && scope.has_text(label);
        let Some(scope) = self.current().scopes.last_mut().filter(is_same) else { return false };
        scope.id = id;
        scope.replaced += 1;
        true
    }

    pub fn open_label(&mut self, place: LabelPlace, text: Arc<str>) {
        let queue = self.current();
        if queue.scopes.len() >= LABEL_DEPTH {
            // The labels around an open pass have to stay until it ends.
            let pass = queue.scopes.iter().position(|scope| scope.place.is_none());
            let oldest = pass.map_or(0, |pass| pass + 1);
            if oldest < queue.scopes.len() {
                queue.scopes.remove(oldest);
            }
        }
        self.open(SpanSubject::Label(text), Some(place));
    }

    /// Closes the innermost label of a place, and returns its text.
    pub fn close_label(&mut self, place: LabelPlace) -> Option<Arc<str>> {
        let scopes = &mut self.current().scopes;
        let index = scopes
            .iter()
            .rposition(|scope| scope.place == Some(place) && !scope.is_closed)?;
        let SpanSubject::Label(text) = scopes[index].subject.clone() else { return None };
        if scopes[index].replaced > 0 {
            scopes[index].replaced -= 1;
        } else if scopes[index..].iter().any(|scope| scope.place.is_none()) {
            scopes[index].is_closed = true;
        } else {
            scopes.remove(index);
        }
        Some(text)
    }

    /// Whether a label with this text is open.
    pub fn is_inside(&mut self, label: &str) -> bool {
        self.current()
            .scopes
            .iter()
            .any(|scope| scope.has_text(label) && !scope.is_closed)
    }

    pub fn begin_pass(&mut self, row: u32, time: GpuInterval) {
        self.open(SpanSubject::Pass(row), None);
        let time = self.extend_scopes(time);
        let queue = self.current();
        queue.earliest = Some(time.start);
        queue.pass_end = Some(time.end);
    }

    pub fn end_pass(&mut self) {
        let queue = self.current();
        queue.scopes.retain(|scope| scope.place.is_some() && !scope.is_closed);
        queue.earliest = queue.earliest.max(queue.pass_end.take());
    }

    /// Adds a dispatch or some draws.
    pub fn add_call(&mut self, subject: SpanSubject, time: GpuInterval) {
        let time = self.extend_scopes(time);
        let queue = self.current();
        queue.earliest = Some(time.end);
        let depth = queue.scopes.len() as u32;
        self.spans.push(LoggedSpan { subject, queue: self.queue, depth, time });
    }

    /// Makes a span for each open scope that has none, and extends them all over `time`. Returns `time`, without any
    /// part that lies before the end of the last call.
    fn extend_scopes(&mut self, time: GpuInterval) -> GpuInterval {
        let queue = self.queues.entry(self.queue).or_default();
        let start = queue.earliest.map_or(time.start, |earliest| earliest.max(time.start));
        let time = GpuInterval { start, end: time.end.max(start) };

        let pairs = queue.scopes.iter().zip(&queue.spans);
        let unchanged = pairs.take_while(|(scope, (id, _))| scope.id == *id).count();
        queue.spans.truncate(unchanged);
        for &(_, index) in &queue.spans {
            let end = &mut self.spans[index].time.end;
            *end = time.end.max(*end);
        }
        for scope in &queue.scopes[unchanged..] {
            let depth = queue.spans.len() as u32;
            queue.spans.push((scope.id, self.spans.len()));
            self.spans
                .push(LoggedSpan { subject: scope.subject.clone(), queue: self.queue, depth, time });
        }
        time
    }

    /// Takes the spans so far. A label that is still open gets a new span at its next call. No pass may be open.
    pub fn take(&mut self) -> Vec<LoggedSpan> {
        for queue in self.queues.values_mut() {
            queue.spans.clear();
        }
        let mut spans = std::mem::take(&mut self.spans);
        spans.shrink_to_fit();
        spans
    }
}
