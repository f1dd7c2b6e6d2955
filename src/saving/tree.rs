//! Replaces a folder in the cache as a whole.
//!
//! The new tree is built in a staging folder beside the old one, and then the two are swapped by renaming.

use std::path::{Path, PathBuf};

use super::OutputFolder;
use super::folder::RECEIPT;
use crate::{Error, Result};

/// The first file to be created in a staging folder, and the last to be removed. It shows that a staging folder
/// that a killed run left behind is ours.
const MARKER: &str = ".vkarms-staging";
/// The staging folder's subfolders for the new tree, and for the old one once it has been moved aside.
const NEW: &str = "new";
const OLD: &str = "old";

/// Decides whether vkarms wrote a file in a tree that has no receipt, as older versions left them. The arguments
/// are the tree and the file's path within it.
pub type WrittenEarlier = fn(&Path, &Path) -> bool;

/// A new tree that is being built to replace another. Dropping it removes whichever of the two was not kept.
pub struct Replacement {
    tree: PathBuf,
    staging: PathBuf,
    written_earlier: WrittenEarlier,
}

impl Replacement {
    /// Creates the staging folder. Refuses to replace a tree that has a file of the user's in it.
    ///
    /// The caller must hold a lock, so that no other run is at work on the tree.
    pub fn begin(tree: &Path, written_earlier: WrittenEarlier) -> Result<Self> {
        check(tree, written_earlier)?;
        let staging = tree.with_extension(NEW);
        if !staging.join(MARKER).is_file() {
            check(&staging, written_earlier)?;
        }
        clear(&staging);
        super::create(&staging.join(MARKER), [])?;
        Ok(Self { tree: tree.into(), staging, written_earlier })
    }

    /// Where the new tree's files go.
    pub fn path(&self) -> PathBuf {
        self.staging.join(NEW)
    }

    /// Gives the new tree its receipt, and puts it in the old one's place.
    pub fn finish(self) -> Result<()> {
        let new = self.path();
        let mut folder = OutputFolder::open(&new)?;
        for file in files_in(&new)? {
            folder.adopt(&file.to_string_lossy());
        }
        folder.write_receipt()?;

        // The user may have added a file while the new tree was being made.
        check(&self.tree, self.written_earlier)?;
        let old = self.staging.join(OLD);
        if self.tree.exists() {
            std::fs::rename(&self.tree, &old).map_err(Error::io(&self.tree))?;
        }
        if let Err(error) = std::fs::rename(&new, &self.tree) {
            // Put the old tree back.
            _ = std::fs::rename(&old, &self.tree);
            return Err(Error::io(&self.tree)(error));
        }
        Ok(())
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        clear(&self.staging);
    }
}

/// Removes a staging folder, its marker last.
fn clear(staging: &Path) {
    _ = std::fs::remove_dir_all(staging.join(NEW));
    _ = std::fs::remove_dir_all(staging.join(OLD));
    _ = std::fs::remove_dir_all(staging);
}

/// Refuses a tree unless every file in it is ours.
fn check(tree: &Path, written_earlier: WrittenEarlier) -> Result<()> {
    let refuse = |path: &Path| {
        Err(Error::Input(format!(
            "{}: vkarms did not write it, or it has changed since, so {} is not replaced; move it, or name another \
             folder in VKARMS_CACHE",
            path.display(),
            tree.display()
        )))
    };
    let Ok(metadata) = tree.symlink_metadata() else { return Ok(()) };
    if !metadata.is_dir() {
        return refuse(tree);
    }

    let folder = OutputFolder::open(tree)?;
    for file in files_in(tree)? {
        let is_ours = if folder.has_receipt() {
            folder.is_ours(&file.to_string_lossy())
        } else {
            written_earlier(tree, &file)
        };
        if !is_ours {
            return refuse(&tree.join(file));
        }
    }
    Ok(())
}

/// The relative path of everything in a tree, apart from its folders and its receipt.
fn files_in(tree: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(tree).sort_by_file_name() {
        let entry = entry.map_err(|error| Error::io(tree)(error.into()))?;
        let path = entry.path().strip_prefix(tree).unwrap_or(entry.path());
        if !entry.file_type().is_dir() && path != Path::new(RECEIPT) {
            files.push(path.into());
        }
    }
    Ok(files)
}
