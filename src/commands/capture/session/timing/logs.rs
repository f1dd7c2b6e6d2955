//! Reads the devices' logs while the program runs.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::archive::SpanArchive;
use super::device::{DeviceTimes, RunTimes};
use super::order::SubmissionOrder;
use crate::layer::events::{DeviceEvent, LOG_WORDS, log_file};
use crate::{Error, Result, saving};

/// The log of a device that has not been destroyed.
struct OpenLog {
    /// Its file, which is deleted with it.
    path: TempPath,
    /// How many words have been taken from the file, over the whole run.
    taken: u64,
    /// The words that have been taken and not yet followed.
    words: Vec<u64>,
    order: SubmissionOrder,
    times: DeviceTimes,
}

/// The logs of all the program's devices, and what has been read from them.
pub struct DeviceLogs {
    folder: PathBuf,
    open: BTreeMap<u32, OpenLog>,
    /// The logs that have words to follow, each with whether those are its last.
    waiting: Vec<(u32, bool)>,
    /// The number of each log's device, among the descriptions of devices.
    pub devices: Vec<u32>,
    pub run: RunTimes,
}

impl DeviceLogs {
    pub fn new(folder: &Path, frame_ends_at: Option<String>, keeps_timeline: bool) -> Self {
        Self {
            folder: folder.into(),
            open: BTreeMap::new(),
            waiting: Vec::new(),
            devices: Vec::new(),
            run: RunTimes { frame_ends_at, archive: SpanArchive::new(keeps_timeline), ..RunTimes::default() },
        }
    }

    /// Creates the log of a new device, and returns the log's number.
    pub fn create(&mut self, device: u32) -> Result<u32> {
        let number = self.devices.len() as u32;
        let path = self.folder.join(log_file(number));
        // Writing every byte now means that a full disk cannot fault the program later, through its mapping.
        saving::create(&path, vec![0; LOG_WORDS * size_of::<u64>()])?;
        let path = TempPath::try_from_path(&path).map_err(Error::io(&path))?;
        let times = DeviceTimes::new(number);
        self.open.insert(
            number,
            OpenLog { path, taken: 0, words: Vec::new(), order: SubmissionOrder::default(), times },
        );
        self.devices.push(device);
        Ok(number)
    }

    /// Takes the new words out of a log's file, so that the layer can use it again. [`Self::follow`] reads them.
    pub fn take(&mut self, number: u32, is_last: bool) -> Result<()> {
        let Some(log) = self.open.get_mut(&number) else { return Ok(()) };
        self.waiting.push((number, is_last));
        let mut words = vec![0u64; LOG_WORDS];
        File::open(&log.path)
            .and_then(|mut file| file.read_exact(bytemuck::cast_slice_mut(&mut words)))
            .map_err(Error::io(&log.path))?;
        let written = words[0];
        let new_words = written.saturating_sub(log.taken) as usize;
        log.words.extend(words[1..].iter().take(new_words));
        log.taken = written;
        Ok(())
    }

    /// Takes the last words of the devices that the program never destroyed.
    pub fn take_the_rest(&mut self) -> Result<()> {
        let numbers: Vec<u32> = self.open.keys().copied().collect();
        saving::all(numbers.into_iter().map(|number| self.take(number, true)))
    }

    /// Follows the events that have been taken. `has_name` says whether the pipeline of a row has a given name.
    pub fn follow(&mut self, has_name: &impl Fn(u32, &str) -> bool) {
        for (number, is_last) in self.waiting.drain(..) {
            let Some(log) = self.open.get_mut(&number) else { continue };
            let mut follow = |event| log.times.follow(event, &mut self.run, has_name);
            let mut words = std::mem::take(&mut log.words).into_iter();
            while let Some(event) = DeviceEvent::decode(&mut words) {
                log.order.push(event, &mut follow);
            }
            if !is_last {
                continue;
            }

            log.order.finish(&mut follow);
            if let Some(log) = self.open.remove(&number) {
                log.times.finish(&mut self.run);
            }
        }
    }
}
