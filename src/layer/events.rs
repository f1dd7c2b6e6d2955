//! The log in which the layer tells the command what a device has run, and when.
//!
//! Each device has a log, which is a memory-mapped file of native-endian `u64` words and so survives a crash. Its first
//! word counts all the words that the layer has ever written. The rest holds the [`DeviceEvent`]s that the command has not
//! taken yet. When the file is full, the layer asks the command to take them, and starts again at the front.

use std::sync::Arc;

/// The size of a log's file in words, with the count at its start.
pub const LOG_WORDS: usize = 1 << 15;
/// The most bytes of a label that an event holds.
pub const LABEL_BYTES: usize = 256;
/// The most words that one event takes.
pub const EVENT_WORDS: usize = 2 + LABEL_BYTES / 8;
/// The most timestamps that the layer writes inside one render pass.
pub const PASS_TIMESTAMP_LIMIT: usize = 4096;

/// The name of a log's file in the shared folder.
pub fn log_file(number: u32) -> String {
    format!("log{number}")
}

/// Something that a device did.
#[derive(Clone, Debug, PartialEq)]
pub enum DeviceEvent {
    /// Starts the events of one run of a command buffer, or of one present or label on a queue.
    ///
    /// `number` counts these from 0 in the order in which the program submitted them. They are logged in the order
    /// in which they finish. `is_lost` says that the run's timestamps could not be read.
    Submission {
        number: u64,
        queue: u32,
        is_lost: bool,
    },
    /// A dispatch or a tracing of rays, which was this `call` of its row. Only a direct dispatch has `groups`.
    Dispatch {
        row: u32,
        groups: Option<[u32; 3]>,
        call: u64,
        time: Option<GpuInterval>,
    },
    /// A render pass with an area of so many `pixels`. `undivided` says why its draws have no times, if they have none.
    BeginPass {
        row: Option<u32>,
        pixels: u64,
        time: Option<GpuInterval>,
        undivided: Option<Undivided>,
    },
    /// Consecutive draws with one pipeline. The times of a pass's draws follow each other, and fill the pass.
    Draws {
        row: u32,
        count: u64,
        time: Option<GpuInterval>,
    },
    EndPass,
    OpenLabel(LabelPlace, Arc<str>),
    CloseLabel(LabelPlace),
    /// A label that marks a moment.
    InsertLabel(Arc<str>),
    /// A present to the window with this `VkSurfaceKHR`.
    Present {
        surface: u64,
    },
}

/// A stretch of time on a device, in picoseconds from the first timestamp that was read from it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GpuInterval {
    pub start: i64,
    pub end: i64,
}

impl GpuInterval {
    pub fn microseconds(self) -> f64 {
        self.end.saturating_sub(self.start) as f64 / 1e6
    }
}

/// Where a debug label was opened. Each queue has a stack of labels for each place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LabelPlace {
    CommandBuffer,
    Queue,
}

/// Why a render pass has no timestamps between its draws.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Undivided {
    /// The user asked for that.
    Asked,
    /// The device may run the draws of a pass tile by tile.
    Tiles,
    /// The host cannot reset the device's queries.
    NoHostReset,
    Multiview,
    /// A command buffer of the pass may run twice at once.
    Simultaneous,
    /// The pass would need over [`PASS_TIMESTAMP_LIMIT`] timestamps, or there was no memory for them.
    TooManyChanges,
}

impl Undivided {
    pub const ALL: [Self; 6] = [
        Self::Asked,
        Self::Tiles,
        Self::NoHostReset,
        Self::Multiview,
        Self::Simultaneous,
        Self::TooManyChanges,
    ];
}

// An event's first word has one of these in its lowest byte, flags in the next three, and a row or a queue above them.
const SUBMISSION: u8 = 1;
const DISPATCH: u8 = 2;
const BEGIN_PASS: u8 = 3;
const DRAWS: u8 = 4;
const END_PASS: u8 = 5;
const OPEN_LABEL: u8 = 6;
const CLOSE_LABEL: u8 = 7;
const INSERT_LABEL: u8 = 8;
const PRESENT: u8 = 9;

/// The first word of an event.
#[derive(Default)]
struct EventHead {
    tag: u8,
    /// Whether the event's last two words are its time.
    has_time: bool,
    /// Whether a submission is lost, a dispatch has groups, a pass has a row, or a label is a queue's.
    flag: bool,
    /// For a pass, 1 more than its position in [`Undivided::ALL`], or else 0.
    undivided: u8,
    index: u32,
}

impl EventHead {
    fn new(tag: u8, index: u32, flag: bool) -> Self {
        Self { tag, index, flag, ..Self::default() }
    }

    fn to_word(&self) -> u64 {
        let low = u32::from_le_bytes([self.tag, self.has_time.into(), self.flag.into(), self.undivided]);
        pair(low, self.index)
    }

    fn from_word(word: u64) -> Self {
        let [tag, has_time, flag, undivided] = (word as u32).to_le_bytes();
        Self { tag, has_time: has_time != 0, flag: flag != 0, undivided, index: (word >> 32) as u32 }
    }
}

fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

/// The start of a label, as much as an event holds.
pub fn shortened_label(text: &str) -> &str {
    &text[..text.floor_char_boundary(LABEL_BYTES)]
}

impl DeviceEvent {
    /// Calls `put` with each of the event's words, of which there are at most [`EVENT_WORDS`].
    pub fn encode(&self, mut put: impl FnMut(u64)) {
        let mut write = |head: EventHead, words: &[u64], time: Option<GpuInterval>| {
            put(EventHead { has_time: time.is_some(), ..head }.to_word());
            for &word in words {
                put(word);
            }
            if let Some(GpuInterval { start, end }) = time {
                put(start.cast_unsigned());
                put(end.cast_unsigned());
            }
        };
        match *self {
            Self::Submission { number, queue, is_lost } => {
                write(EventHead::new(SUBMISSION, queue, is_lost), &[number], None);
            }
            Self::Dispatch { row, groups, call, time } => {
                let [x, y, z] = groups.unwrap_or_default();
                write(EventHead::new(DISPATCH, row, groups.is_some()), &[pair(x, y), z.into(), call], time);
            }
            Self::BeginPass { row, pixels, time, undivided } => {
                let undivided = undivided.map_or(0, |reason| reason as u8 + 1);
                let head = EventHead::new(BEGIN_PASS, row.unwrap_or(0), row.is_some());
                write(EventHead { undivided, ..head }, &[pixels], time);
            }
            Self::Draws { row, count, time } => write(EventHead::new(DRAWS, row, false), &[count], time),
            Self::EndPass => write(EventHead::new(END_PASS, 0, false), &[], None),
            Self::OpenLabel(place, ref text) => encode_label(OPEN_LABEL, place, text, put),
            Self::CloseLabel(place) => {
                write(EventHead::new(CLOSE_LABEL, 0, place == LabelPlace::Queue), &[], None);
            }
            Self::InsertLabel(ref text) => encode_label(INSERT_LABEL, LabelPlace::Queue, text, put),
            Self::Present { surface } => write(EventHead::new(PRESENT, 0, false), &[surface], None),
        }
    }

    /// Reads the next event. Returns `None` at the end of the words, or if they are not an event.
    pub fn decode(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        let head = EventHead::from_word(words.next()?);
        let place = if head.flag { LabelPlace::Queue } else { LabelPlace::CommandBuffer };
        let mut event = match head.tag {
            SUBMISSION => Self::Submission { number: words.next()?, queue: head.index, is_lost: head.flag },
            DISPATCH => {
                let first_two = words.next()?;
                let groups = [first_two as u32, (first_two >> 32) as u32, words.next()? as u32];
                let call = words.next()?;
                Self::Dispatch { row: head.index, groups: head.flag.then_some(groups), call, time: None }
            }
            BEGIN_PASS => Self::BeginPass {
                row: head.flag.then_some(head.index),
                pixels: words.next()?,
                time: None,
                undivided: Undivided::ALL.into_iter().find(|&reason| reason as u8 + 1 == head.undivided),
            },
            DRAWS => Self::Draws { row: head.index, count: words.next()?, time: None },
            END_PASS => Self::EndPass,
            OPEN_LABEL => Self::OpenLabel(place, decode_label(head.index, words)?),
            CLOSE_LABEL => Self::CloseLabel(place),
            INSERT_LABEL => Self::InsertLabel(decode_label(head.index, words)?),
            PRESENT => Self::Present { surface: words.next()? },
            _ => return None,
        };
        if let Self::Dispatch { time, .. } | Self::BeginPass { time, .. } | Self::Draws { time, .. } =
            &mut event
            && head.has_time
        {
            *time =
                Some(GpuInterval { start: words.next()?.cast_signed(), end: words.next()?.cast_signed() });
        }
        Some(event)
    }
}

/// Writes a head with the label's length in bytes, and then the label.
fn encode_label(tag: u8, place: LabelPlace, text: &str, mut put: impl FnMut(u64)) {
    let text = shortened_label(text);
    put(EventHead::new(tag, text.len() as u32, place == LabelPlace::Queue).to_word());
    for piece in text.as_bytes().chunks(8) {
        let mut bytes = [0; 8];
        bytes[..piece.len()].copy_from_slice(piece);
        put(u64::from_le_bytes(bytes));
    }
}

fn decode_label(length: u32, words: &mut impl Iterator<Item = u64>) -> Option<Arc<str>> {
    let length = length as usize;
    let mut bytes = [0; LABEL_BYTES];
    for piece in bytes.get_mut(..length)?.chunks_mut(8) {
        piece.copy_from_slice(&words.next()?.to_le_bytes()[..piece.len()]);
    }
    Some(String::from_utf8_lossy(&bytes[..length]).into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;
    use proptest::{collection, option};

    use super::*;

    fn any_event() -> impl Strategy<Value = DeviceEvent> {
        let time = || option::of(any::<(i64, i64)>().prop_map(|(start, end)| GpuInterval { start, end }));
        let place = || select(vec![LabelPlace::Queue, LabelPlace::CommandBuffer]);
        let text = || collection::vec(any::<char>(), 0..64).prop_map(|text| text.iter().collect::<String>());
        prop_oneof![
            any::<(u64, u32, bool)>().prop_map(|(number, queue, is_lost)| DeviceEvent::Submission {
                number,
                queue,
                is_lost
            }),
            (any::<(u32, Option<[u32; 3]>, u64)>(), time())
                .prop_map(|((row, groups, call), time)| DeviceEvent::Dispatch { row, groups, call, time }),
            (any::<(Option<u32>, u64)>(), time(), option::of(select(Undivided::ALL.to_vec()))).prop_map(
                |((row, pixels), time, undivided)| DeviceEvent::BeginPass { row, pixels, time, undivided }
            ),
            (any::<(u32, u64)>(), time()).prop_map(|((row, count), time)| DeviceEvent::Draws {
                row,
                count,
                time
            }),
            Just(DeviceEvent::EndPass),
            (place(), text()).prop_map(|(place, text)| DeviceEvent::OpenLabel(place, text.into())),
            place().prop_map(DeviceEvent::CloseLabel),
            text().prop_map(|text| DeviceEvent::InsertLabel(text.into())),
            any::<u64>().prop_map(|surface| DeviceEvent::Present { surface }),
        ]
    }

    fn decode_all(words: Vec<u64>) -> Vec<DeviceEvent> {
        let mut words = words.into_iter();
        std::iter::from_fn(|| DeviceEvent::decode(&mut words)).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn events_are_read_as_they_were_written(events in collection::vec(any_event(), 0..20)) {
            let mut words = Vec::new();
            for event in &events {
                event.encode(|word| words.push(word));
            }
            prop_assert_eq!(decode_all(words), events);
        }

        #[test]
        fn a_damaged_log_gives_no_more_events_than_it_has_words(
            words in collection::vec((0..11u64, any::<u64>(), 0..40u32), 0..40)
        ) {
            let words: Vec<_> = words.into_iter().map(|(tag, rest, shift)| tag | rest >> shift << 8).collect();
            prop_assert!(decode_all(words.clone()).len() <= words.len());
        }
    }

    #[test]
    fn a_long_label_is_cut_between_characters() {
        let mut words = Vec::new();
        DeviceEvent::InsertLabel("€".repeat(1000).into()).encode(|word| words.push(word));
        assert!(words.len() <= EVENT_WORDS);
        assert_eq!(decode_all(words), [DeviceEvent::InsertLabel("€".repeat(85).into())]);
    }
}
