//! What `capture` records of a program's frames, and of the order in which its work ran.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A program's frames. A frame's GPU time is the sum of its dispatches and render passes, each timed alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Frames {
    /// The pipeline or label that ends a frame, or `None` if a present does.
    pub ends_at: Option<String>,
    /// How many frames ended.
    pub count: u64,
    /// The frames for which all results came back. The times are of these.
    pub timed: u64,
    /// The median of a frame's GPU time.
    pub median_us: Option<f64>,
    /// The time that 90% of the frames stay within.
    pub p90_us: Option<f64>,
    /// The time that 99% of the frames stay within.
    pub p99_us: Option<f64>,
    /// The time of the slowest frame.
    pub max_us: Option<f64>,
    /// The number of the slowest frame, from 1.
    pub slowest: Option<u64>,
    /// The time of all the frames.
    pub total_us: f64,
    /// The time of work that is in no frame: after the last one, or on a device that has none.
    pub outside_us: f64,
    /// Whether the shares of pipelines and passes are those of a frame. They are not if most work is in no frame.
    pub sets_shares: bool,
    /// A frame whose time is near the median.
    pub typical: Option<TypicalFrame>,
}

/// One frame, with the work in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TypicalFrame {
    /// Its number, from 1.
    pub number: u64,
    /// Its GPU time.
    pub total_us: f64,
    /// Its labels, passes and calls, or the longest of them if there are very many. The time in which nothing was
    /// timed is taken out, so they run from 0 to `total_us`, one queue after another.
    pub spans: Vec<TimelineSpan>,
}

/// What the devices ran, and when. It is bounded, so a long run's middle is left out.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Timeline {
    /// One for each queue that ran something.
    pub tracks: Vec<TimelineTrack>,
    /// How many labels, passes and calls were left out.
    pub left_out: u64,
}

/// The work of one queue.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TimelineTrack {
    /// The name of the queue's device.
    pub device: String,
    /// Which `VkDevice` that is, from 0 in the order of creation. Each has its own clock, which starts at 0.
    pub device_number: u32,
    /// Which of the device's queues it is, from 0 in the order of first use.
    pub queue: u32,
    /// In the order of their starts, with each span before those inside it.
    pub spans: Vec<TimelineSpan>,
}

/// A stretch of a queue's time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TimelineSpan {
    /// What it stands for.
    pub kind: SpanKind,
    /// The label's text, or the name of the frame, pass or pipeline.
    pub name: Arc<str>,
    /// How many spans it lies inside.
    pub depth: u32,
    /// When it starts.
    pub start_us: f64,
    /// When it ends.
    pub end_us: f64,
    /// For a dispatch, its number among its pipeline's calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<u64>,
    /// For a direct dispatch, its workgroup counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups: Option<[u32; 3]>,
    /// For draws, how many they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draws: Option<u64>,
}

impl TimelineSpan {
    /// How long it lasts.
    pub fn duration_us(&self) -> f64 {
        self.end_us - self.start_us
    }

    /// The longest spans, at most `limit` of them, in their order. Whatever lies around one of them is among them.
    pub(crate) fn longest(spans: &[Self], limit: usize) -> impl Iterator<Item = &Self> {
        let mut indices: Vec<usize> = (0..spans.len()).collect();
        // The sort is stable, so a span stays before one inside it that is as long.
        indices.sort_by(|&a, &b| spans[b].duration_us().total_cmp(&spans[a].duration_us()));
        indices.truncate(limit);
        indices.sort_unstable();
        indices.into_iter().map(|index| &spans[index])
    }
}

/// What a [`TimelineSpan`] stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SpanKind {
    /// A queue's work in one frame.
    Frame,
    /// The work inside one of the program's debug labels.
    #[default]
    Label,
    /// A render pass.
    Pass,
    /// A dispatch, or a tracing of rays.
    Dispatch,
    /// Consecutive draws with one pipeline.
    Draws,
}
