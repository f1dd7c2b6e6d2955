//! Writes files. Every write goes through here, under one rule: vkarms replaces or deletes a file only if it can show
//! that it wrote the file and that nobody has changed it, and never if the command also reads the file.
//!
//! | Who chose the file's name | What may be replaced | Module |
//! |---|---|---|
//! | the user, as with `-o` | a file that looks like that kind of output | [`named`] |
//! | vkarms, in a folder that the user named | a file whose digest is in the folder's receipt | [`folder`] |
//! | vkarms, beside a page | a plot whose digest is in its own first line | [`plots`] |
//! | vkarms, in the cache | a tree whose receipt has the digest of every file | [`tree`] |
//! | vkarms, in a new or temporary folder | nothing | this one |
//!
//! An empty file holds nothing to lose, so it may always be replaced. New content is always written in full
//! before it takes the place of the old.

mod folder;
mod named;
mod plots;
mod staged;
#[cfg(target_os = "linux")]
mod tree;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub use self::folder::OutputFolder;
pub use self::named::{OutputKind, is_stream};
pub use self::plots::PlotFolder;
use self::staged::StagedFile;
#[cfg(target_os = "linux")]
pub use self::tree::Replacement;
use crate::{Error, Result};

/// The canonical paths of the files that a command reads, none of which it may replace.
#[derive(Clone, Debug, Default)]
pub struct Inputs(HashSet<PathBuf>);

impl Inputs {
    /// Collects the inputs. A path at which there is no file is left out.
    pub fn new(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        Self(paths.into_iter().filter_map(|path| path.as_ref().canonicalize().ok()).collect())
    }

    /// Refuses a path that leads to one of the inputs, even through links. `remedy` ends the error's message.
    fn check(&self, path: &Path, remedy: &str) -> Result<()> {
        if path.canonicalize().is_ok_and(|real| self.0.contains(&real)) {
            let path = path.display();
            return Err(Error::Input(format!(
                "{path}: this command reads it, so it is not replaced; {remedy}"
            )));
        }
        Ok(())
    }
}

/// Writes a file that does not exist yet, and creates its folder.
pub fn create(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    StagedFile::new(path, bytes.as_ref())?.create()
}

/// Writes several new files, or none of them if any exists already.
///
/// `example` is a command line that names a new folder, for the error's message.
pub fn create_all(files: &[(PathBuf, impl AsRef<[u8]>)], example: &str) -> Result<()> {
    if let Some((taken, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        let taken = taken.display();
        return Err(Error::Input(format!("{taken} exists already; name a new folder, as in `{example}`")));
    }
    let mut staged = Vec::new();
    for (path, bytes) in files {
        staged.push(StagedFile::new(path, bytes.as_ref())?);
    }
    staged.into_iter().try_for_each(StagedFile::create)
}

/// Renames a finished folder to `path`. The system refuses if there is a file at `path`, or a folder that is not
/// empty.
pub fn create_folder(finished: &Path, path: &Path) -> std::io::Result<()> {
    std::fs::rename(finished, path)
}

/// `STEM`, `STEM.2`, `STEM.3` and so on: the names to try where the user's file is in the way.
pub fn numbered(stem: &str) -> impl Iterator<Item = String> {
    (1..).map(move |number: u64| if number == 1 { stem.into() } else { format!("{stem}.{number}") })
}

/// Takes the result of every write, even after one has failed, and returns all their errors as one.
pub fn all(writes: impl IntoIterator<Item = Result<()>>) -> Result<()> {
    let mut outcome = Ok(());
    for error in writes.into_iter().filter_map(Result::err) {
        outcome = match outcome {
            Ok(()) => Err(error),
            Err(earlier) => Err(Error::Environment(format!("{earlier}\n{error}"))),
        };
    }
    outcome
}
