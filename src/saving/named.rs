//! Writes files whose names the user gave, as with `-o`.
//!
//! An existing file is replaced only if it looks like the same kind of output, so a mistyped name destroys nothing
//! else.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use super::Inputs;
use super::staged::StagedFile;
use crate::{Error, Result, files};

/// No output is larger, so a larger file is not read to see what it is.
const OUTPUT_LIMIT: u64 = 512 * files::MIB;
/// A larger file is read whole only if this much of its start is not enough to recognise it.
const START_BYTES: u64 = 4 * files::MIB;
/// As many links as Linux follows in one path.
const LINK_LIMIT: usize = 40;

/// A kind of output file, and how to recognise one. Each kind is defined beside the code that produces it.
#[derive(Clone, Copy)]
pub struct OutputKind {
    /// What the kind is called after "does not look like", such as "a patch from vkarms".
    pub name: &'static str,
    /// Whether a file with these bytes is of this kind. Of a large file, it is first given only the start.
    pub recognises: fn(&[u8]) -> bool,
}

impl OutputKind {
    /// Fails if the path is an input, or if [`Self::write`] would fail. Calling this first avoids wasting a long
    /// run.
    pub fn check(self, path: &Path, inputs: &Inputs) -> Result<()> {
        if is_stream(path) {
            return Ok(());
        }
        inputs.check(path, "name another file")?;
        self.check_contents(path)?;
        StagedFile::new(&follow_links(path), &[]).map(drop)
    }

    /// Writes the file, and creates its folder. An existing file is replaced in one step, so a failure leaves it
    /// whole.
    pub fn write(self, path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.write_with(path, |file| file.write_all(bytes.as_ref()))
    }

    /// Does what [`Self::write`] does, for contents that are too large to be put together in memory first.
    pub fn write_with(self, path: &Path, write: impl FnOnce(&mut File) -> std::io::Result<()>) -> Result<()> {
        if is_stream(path) {
            return File::create(path)
                .and_then(|mut file| write(&mut file))
                .map_err(Error::io(path));
        }
        self.check_contents(path)?;
        StagedFile::from_writer(&follow_links(path), write)?.replace()
    }

    /// Deletes a file of this kind.
    pub fn remove(self, path: &Path) -> Result<()> {
        self.check_contents(path)?;
        std::fs::remove_file(path).map_err(Error::io(path))
    }

    /// Refuses a path at which there is anything other than an empty file or a file of this kind.
    fn check_contents(self, path: &Path) -> Result<()> {
        let Ok(metadata) = path.metadata() else { return Ok(()) };
        if metadata.is_dir() {
            return Err(Error::Input(format!("{}: is a folder; name a file", path.display())));
        }
        let is_of_kind = match metadata.len() {
            0 => true,
            length if length > START_BYTES && (self.recognises)(&read_start(path)?) => true,
            1..=OUTPUT_LIMIT => (self.recognises)(&files::read(path, OUTPUT_LIMIT)?),
            _ => false,
        };
        if is_of_kind {
            return Ok(());
        }
        Err(Error::Input(format!(
            "{}: it does not look like {}, so it is not replaced; name another file, or remove it",
            path.display(),
            self.name
        )))
    }
}

fn read_start(path: &Path) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(START_BYTES).read_to_end(&mut start));
    read.map_err(Error::io(path))?;
    Ok(start)
}

/// Whether a path leads to a pipe or a device, which is written to and never replaced.
pub fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// Follows symbolic links to their final target, which need not exist. Writing there leaves the links as they are.
fn follow_links(path: &Path) -> PathBuf {
    let mut path = path.to_path_buf();
    for _ in 0..LINK_LIMIT {
        let Ok(target) = path.read_link() else { break };
        path = path.with_file_name("").join(target);
    }
    path
}
