//! Reads Fossilize archives (`.foz`), in which programs' pipelines are recorded. `docs/archives.md` has the limits.
//!
//! An archive may have gigabytes, so only the places of its entries are kept, and an entry is read when it is needed.
//!
//! | File | Job |
//! |---|---|
//! | `index` | finds the entries, and goes on after a damaged header |
//! | `payload` | reads one entry's bytes: its checksum, zlib, and a module's LEB128 |
//! | `objects` | finds the create info in an entry's JSON, and the objects that it refers to |
//! | `listing` | identifies each pipeline by its content |
//! | `loading` | gathers one pipeline with all that it refers to |

mod error;
mod index;
mod listing;
mod loading;
mod objects;
mod payload;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::error::{EntryError, EntryFault};
use self::index::ArchiveIndex;
pub use self::listing::{ContentDigest, ListedPipeline};
pub use self::loading::EntryCache;
use crate::plan::{RecordedId, RecordedKind};
use crate::{Error, Result};

/// The ending of an archive's file name.
pub const ENDING: &str = "foz";

/// An archive whose entries have been found. It holds no open file, since a run may have thousands of archives.
pub struct Archive {
    path: PathBuf,
    index: ArchiveIndex,
}

impl Archive {
    /// Finds an archive's entries. It fails only if the file cannot be read, or is no archive.
    pub fn open(path: &Path) -> Result<Self> {
        // Opening a pipe would wait for its writer.
        if !path.metadata().map_err(Error::io(path))?.is_file() {
            return Err(Error::Input(format!(
                "{}: an archive is read out of order, which a pipe does not allow; save it as a file",
                path.display()
            )));
        }
        Ok(Self { path: path.into(), index: ArchiveIndex::read(path)? })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The stretches of the file in which no entry could be found, as ranges of bytes.
    pub fn damaged_ranges(&self) -> &[std::ops::Range<u64>] {
        &self.index.damaged_ranges
    }

    /// Whether the file ends within an entry, as it does if the recording program was killed.
    pub fn is_cut_off(&self) -> bool {
        self.index.is_cut_off
    }

    fn reader(&self) -> EntryReader<'_> {
        EntryReader { archive: self, file: None }
    }
}

/// Reads entries through a file handle of its own, which it opens on first use.
struct EntryReader<'a> {
    archive: &'a Archive,
    file: Option<File>,
}

impl EntryReader<'_> {
    /// The create info of an object other than a module, and the length of its text.
    fn object(&mut self, id: RecordedId) -> Result<(Value, usize), EntryError> {
        let read = self.bytes(id).and_then(|bytes| Ok((objects::parse(id, &bytes)?, bytes.len())));
        read.map_err(|fault| EntryError { id, fault })
    }

    /// A module's SPIR-V, as little-endian bytes.
    fn module(&mut self, hash: u64) -> Result<Vec<u8>, EntryError> {
        let id = RecordedId { kind: RecordedKind::Module, hash };
        let read = self
            .bytes(id)
            .and_then(|bytes| payload::decode_module(&objects::parse(id, &bytes)?, &bytes));
        read.map_err(|fault| EntryError { id, fault })
    }

    fn bytes(&mut self, id: RecordedId) -> Result<Vec<u8>, EntryFault> {
        let place = self.archive.index.entries.get(&id).ok_or(EntryFault::Missing)?;
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(File::open(&self.archive.path)?),
        };
        payload::read(file, id.kind, place)
    }
}
