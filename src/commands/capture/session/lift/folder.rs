//! The folder of one lifted call, which is replaced as a whole or not at all.
//!
//! An [`OutputFolder`]'s receipt says which files vkarms wrote. A lift by an older vkarms has no receipt, but its
//! bench file ends in a *seal*: a comment with a digest.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::saving::OutputFolder;
use crate::{Result, files};

pub const BENCH: &str = "bench.toml";
pub const MODULE: &str = "kernel.spv";

/// The start of a seal. A digest of the rest of the bench file and of the module follows.
const SEAL: &str =
    "# Another capture replaces this folder only while this file and the module are unchanged: ";
const SEAL_DIGITS: usize = 12;
/// How much newer than its bench file a sealed lift's data may be, and still count as unedited. The bench file was
/// written last, but copying the folder may reorder the modification times.
const TIME_TOLERANCE: Duration = Duration::from_secs(2);

/// Opens the folder at `path` for writing `files`.
///
/// Returns `None` if the user has changed a lift in the folder, or has a file there under one of the same names.
pub fn open_if_free(path: &Path, files: &[(&str, &[u8])]) -> Option<OutputFolder> {
    if path.symlink_metadata().is_ok() && !path.is_dir() {
        return None;
    }
    let mut folder = OutputFolder::open(path).ok()?;
    if !folder.has_receipt() {
        for name in sealed_files(path).unwrap_or_default() {
            folder.adopt(&name);
        }
    }
    let names: indexmap::IndexSet<&str> =
        folder.written().chain(files.iter().map(|(name, _)| *name)).collect();
    let is_free = names.iter().all(|name| folder.is_free(name));
    is_free.then_some(folder)
}

/// Writes a lift's files, and removes what is left of an earlier lift. Returns the path of the bench file.
pub fn write(mut folder: OutputFolder, files: &[(&str, &[u8])]) -> Result<PathBuf> {
    folder.write(files)?;
    folder.remove_all_but(files)?;
    Ok(folder.path().join(BENCH))
}

/// The files of a lift that has a seal in place of a receipt, if none of them has been edited.
fn sealed_files(folder: &Path) -> Option<Vec<String>> {
    let text = std::fs::read_to_string(folder.join(BENCH)).ok()?;
    let module = std::fs::read(folder.join(MODULE)).ok()?;
    let (body, seal) = text.rsplit_once(SEAL)?;
    if seal != format!("{:.SEAL_DIGITS$}\n", files::digest([body.as_bytes(), &module].concat())) {
        return None;
    }

    // The seal does not cover the data files, so their times are checked. They are the quoted words that end in `.bin`.
    let mut names: Vec<String> = body
        .split('"')
        .filter(|word| word.ends_with(".bin"))
        .map(String::from)
        .collect();
    names.retain(|name| !name.contains(['/', '\n']));
    let changed_at = |name: &str| folder.join(name).metadata().and_then(|metadata| metadata.modified()).ok();
    let lifted_at = changed_at(BENCH)? + TIME_TOLERANCE;
    if names.iter().any(|name| changed_at(name) > Some(lifted_at)) {
        return None;
    }
    names.extend([MODULE.into(), BENCH.into()]);
    Some(names)
}
