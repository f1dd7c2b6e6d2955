//! Writes one device's events into its mapped log, which `layer::events` describes.

use std::sync::atomic::Ordering;

use super::link::{self, MappedFile};
use crate::layer::events::{DeviceEvent, EVENT_WORDS, LOG_WORDS, log_file};
use crate::layer::protocol::LayerRequest;

pub struct EventLog {
    number: u32,
    file: MappedFile,
    /// How many words have been written in all.
    written: u64,
    /// Where the next word goes.
    position: usize,
}

impl EventLog {
    /// Asks the command for a log. `device` is the number that it gave the device.
    pub fn open(device: u32) -> Option<Self> {
        let number = link::ask(&LayerRequest::NewLog { device }, &[])?;
        let file = MappedFile::open(&log_file(number), LOG_WORDS);
        if file.is_none() {
            link::warn("a device's log could not be opened, so its calls have no time");
        }
        Some(Self { number, file: file?, written: 0, position: 1 })
    }

    pub fn add(&mut self, event: &DeviceEvent) {
        if self.position + EVENT_WORDS > LOG_WORDS {
            link::tell(&LayerRequest::TakeLog { log: self.number, is_last: false }, &[]);
            self.position = 1;
        }
        let words = self.file.words();
        event.encode(|word| {
            words[self.position].store(word, Ordering::Relaxed);
            self.position += 1;
            self.written += 1;
        });
        words[0].store(self.written, Ordering::Release);
    }

    /// Has the command take the last events, and delete the log.
    pub fn close(self) {
        link::tell(&LayerRequest::TakeLog { log: self.number, is_last: true }, &[]);
    }
}
