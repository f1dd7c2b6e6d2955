//! Every write to the disk, under one rule: vkarms never replaces or deletes a file that it reads, or one that it
//! cannot show that it wrote and nobody has changed.
//!
//! | Who chose the file's name | What may be replaced | Module |
//! |---|---|---|
//! | the user, as with `-o` | a file that looks like that kind of output | [`named`] |
//! | vkarms, in a folder that the user named | a file that the folder's receipt vouches for | [`folder`] |
//! | vkarms, beside a page | a plot whose first line vouches for it | [`plots`] |
//! | vkarms, in the cache | a tree in which the receipt vouches for every file | [`tree`] |
//! | vkarms, in a new or temporary folder | nothing | this one |
//!
//! An empty file holds nothing to lose, so it may always be replaced. New content is complete before the old goes.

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

/// The files that a command reads.
#[derive(Clone, Debug, Default)]
pub struct Inputs(HashSet<PathBuf>);

impl Inputs {
    /// A path that leads to no file is left out.
    pub fn new(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        Self(paths.into_iter().filter_map(|path| path.as_ref().canonicalize().ok()).collect())
    }

    /// Refuses a path that leads to one of the inputs, by whatever links.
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

/// Writes files of which none exists yet, or else nothing. `example` is a command that names a new folder.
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

/// Gives a finished folder its name. The system refuses that if a file, or a folder with anything in it, has the name.
pub fn create_folder(finished: &Path, path: &Path) -> std::io::Result<()> {
    std::fs::rename(finished, path)
}

/// `STEM`, `STEM.2`, `STEM.3` and so on: the names to try where the user's file is in the way.
pub fn numbered(stem: &str) -> impl Iterator<Item = String> {
    (1..).map(move |number: u64| if number == 1 { stem.into() } else { format!("{stem}.{number}") })
}

/// Makes every one of these writes, whichever fail, and reports all that do.
pub fn all(writes: impl IntoIterator<Item = Result<()>>) -> Result<()> {
    let failures = writes.into_iter().filter_map(Result::err);
    match failures.reduce(|first, next| Error::Environment(format!("{first}\n{next}"))) {
        Some(error) => Err(error),
        None => Ok(()),
    }
}
