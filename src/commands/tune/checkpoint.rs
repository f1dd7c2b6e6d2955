//! Saves a search as it goes, so that the search can be resumed if the process dies.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::Result;
use crate::results::{Document, Tune};

/// The usual time between saves.
const SAVE_INTERVAL: Duration = Duration::from_secs(5);
/// A large record is saved less often, so that saving takes at most this share of the time.
const MAX_SAVING_SHARE: f64 = 0.02;

/// Where a search is saved, and when the next save is due.
pub struct Checkpoint {
    /// `None` if no checkpoint was asked for, or if saving has failed.
    pub path: Option<PathBuf>,
    next_save: Instant,
}

impl Checkpoint {
    pub fn new(path: Option<PathBuf>) -> Self {
        Self { path, next_save: Instant::now() + SAVE_INTERVAL }
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.next_save
    }

    /// Saves the record, and sets the time of the next save. After a failure there are no more saves.
    ///
    /// `start` is when the caller began to assemble the record, which counts towards the cost of saving.
    pub fn save(&mut self, mut record: Tune, start: Instant) -> Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        record.bench.stopped = Some("saved while the search was under way".into());
        if let Err(error) = Document::Tune(record).save(path) {
            self.path = None;
            return Err(error);
        }
        let interval = SAVE_INTERVAL.max(start.elapsed().div_f64(MAX_SAVING_SHARE));
        self.next_save = Instant::now() + interval;
        Ok(())
    }
}
