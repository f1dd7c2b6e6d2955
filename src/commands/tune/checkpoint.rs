//! Saving a search as it goes, so that it can be resumed if the process dies.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::Result;
use crate::results::{Document, Tune};

const SAVE_EVERY: Duration = Duration::from_secs(5);
/// Or so seldom that saving takes this share of the time.
const SAVING_SHARE: f64 = 0.02;

pub struct Checkpoint {
    /// `None` if none was asked for, or saving has failed.
    pub path: Option<PathBuf>,
    due: Instant,
}

impl Checkpoint {
    pub fn new(path: Option<PathBuf>) -> Self {
        Self { path, due: Instant::now() + SAVE_EVERY }
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.due
    }

    /// `began` is when the work of making the record did.
    pub fn save(&mut self, mut record: Tune, began: Instant) -> Result<()> {
        let Some(path) = self.path.take() else { return Ok(()) };
        record.bench.stopped = Some("saved while the search was under way".into());
        Document::Tune(record).save(&path)?;
        self.path = Some(path);
        self.due = Instant::now() + SAVE_EVERY.max(began.elapsed().div_f64(SAVING_SHARE));
        Ok(())
    }
}
