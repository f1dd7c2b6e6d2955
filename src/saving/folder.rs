//! Writes files that vkarms names, into a folder where the user may keep files too.
//!
//! The folder has a *receipt*: a hidden file that lists what vkarms wrote there, in the format of `sha256sum`. A
//! file whose digest is still the listed one is *ours*. Any other file is the user's.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::Inputs;
use super::staged::StagedFile;
use crate::{Error, Result, files};

pub const RECEIPT: &str = ".vkarms-receipt";
const RECEIPT_HEAD: &str =
    "# vkarms wrote these files. It replaces or deletes one only while its SHA-256 is as listed.\n";
const RECEIPT_LIMIT: u64 = 256 * files::MIB;
const REMEDY: &str = "move it, or name another folder";

/// A folder for output files, with its receipt. The folder need not exist yet.
pub struct OutputFolder {
    path: PathBuf,
    /// The digest of each file that was written here, by its name.
    digests: BTreeMap<String, String>,
    /// The number of lines in the receipt after its head. A later line for a name overrides an earlier one.
    lines: usize,
}

impl OutputFolder {
    /// Reads the folder's receipt, if it has one. Nothing is created.
    pub fn open(path: &Path) -> Result<Self> {
        let mut folder = Self { path: path.into(), digests: BTreeMap::new(), lines: 0 };
        let receipt = path.join(RECEIPT);
        if receipt.symlink_metadata().is_err() {
            return Ok(folder);
        }

        let text = files::read_text(&receipt, RECEIPT_LIMIT)?;
        let mut lines = text.lines();
        if lines.next().is_some_and(|head| head != RECEIPT_HEAD.trim_end()) {
            return Err(not_ours(&receipt));
        }

        for (digest, name) in lines.filter_map(|line| line.split_once("  ")) {
            // A receipt may come with someone else's folder, so it must not be able to claim files outside that.
            let stays_inside = Path::new(name)
                .components()
                .all(|part| matches!(part, std::path::Component::Normal(_)));
            if stays_inside {
                folder.digests.insert(name.into(), digest.into());
            }
            folder.lines += 1;
        }
        Ok(folder)
    }

    /// The folder's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the folder has a receipt that lists anything.
    pub fn has_receipt(&self) -> bool {
        self.lines > 0
    }

    /// Counts a file with its current contents as ours. This is for a folder with no receipt, when the caller knows
    /// that vkarms wrote the file.
    pub fn adopt(&mut self, name: &str) {
        if let Some(digest) = digest_of(&self.path.join(name)) {
            self.digests.insert(name.into(), digest);
        }
    }

    /// The names of the files that vkarms wrote here, changed or not.
    pub fn written(&self) -> impl Iterator<Item = &str> {
        self.digests.keys().map(String::as_str)
    }

    /// Whether vkarms wrote this file, and nobody has changed it.
    pub fn is_ours(&self, name: &str) -> bool {
        self.digests
            .get(name)
            .is_some_and(|written| digest_of(&self.path.join(name)).as_ref() == Some(written))
    }

    /// Whether a file of this name can be written without loss: it does not exist, is empty, or is ours.
    pub fn is_free(&self, name: &str) -> bool {
        match self.path.join(name).symlink_metadata() {
            Ok(metadata) => (metadata.is_file() && metadata.len() == 0) || self.is_ours(name),
            Err(_) => true,
        }
    }

    /// Whether these bytes can be written under this name without loss: the name is free, or the file has them
    /// already.
    pub fn can_take(&self, name: &str, bytes: &[u8]) -> bool {
        self.is_free(name) || digest_of(&self.path.join(name)) == Some(files::digest(bytes))
    }

    /// Fails now if a write under this name could be refused later, or if the file is an input.
    pub fn check(&self, name: &str, inputs: &Inputs) -> Result<()> {
        let path = self.path.join(name);
        inputs.check(&path, "name another folder")?;
        if self.is_free(name) { Ok(()) } else { Err(not_ours(&path)) }
    }

    /// Creates the folder, and fails if no file can be written in it.
    pub fn check_writable(&self) -> Result<()> {
        match StagedFile::new(&self.path.join(RECEIPT), &[]) {
            Ok(_) => Ok(()),
            // Name the folder in the error, and not the receipt, which the user has not heard of.
            Err(Error::Io { source, .. }) => Err(Error::io(&self.path)(source)),
            Err(other) => Err(other),
        }
    }

    /// Writes files, each given by its name and bytes. All are checked and staged before the first takes its name.
    pub fn write(&mut self, files: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Result<()> {
        let mut staged = Vec::new();
        let mut digests = BTreeMap::new();
        for (name, bytes) in files {
            let name = name.as_ref();
            let bytes = bytes.as_ref();
            if !self.can_take(name, bytes) {
                return Err(not_ours(&self.path.join(name)));
            }
            staged.push(StagedFile::new(&self.path.join(name), bytes)?);
            digests.insert(name.to_owned(), files::digest(bytes));
        }
        self.add_to_receipt(digests)?;
        staged.into_iter().try_for_each(StagedFile::replace)
    }

    /// Deletes every file of ours except `kept`, which is what the last [`Self::write`] was given.
    pub fn remove_all_but(&mut self, kept: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Result<()> {
        let is_kept = |name: &str| kept.iter().any(|(kept, _)| kept.as_ref() == name);
        let stale: Vec<String> = self.written().filter(|name| !is_kept(name)).map(String::from).collect();
        if stale.is_empty() {
            return Ok(());
        }
        for name in stale {
            if self.is_ours(&name) {
                let path = self.path.join(&name);
                std::fs::remove_file(&path).map_err(Error::io(&path))?;
            }
            self.digests.remove(&name);
        }
        self.write_receipt()
    }

    /// Writes the whole receipt, with one line for each file.
    pub(super) fn write_receipt(&mut self) -> Result<()> {
        let text = format!("{RECEIPT_HEAD}{}", receipt_lines(&self.digests));
        StagedFile::new(&self.path.join(RECEIPT), text.as_bytes())?.replace()?;
        self.lines = self.digests.len();
        Ok(())
    }

    /// Records the digests of newly written files in the receipt.
    ///
    /// It appends to the receipt where it can, so that writing a folder file by file does not take quadratic time.
    fn add_to_receipt(&mut self, mut digests: BTreeMap<String, String>) -> Result<()> {
        let is_mostly_outdated = self.lines >= 2 * self.digests.len();
        if !self.has_receipt() || is_mostly_outdated {
            self.digests.extend(digests);
            return self.write_receipt();
        }
        digests.retain(|name, digest| self.digests.get(name) != Some(digest));
        let receipt = self.path.join(RECEIPT);
        append(&receipt, &receipt_lines(&digests)).map_err(Error::io(&receipt))?;
        self.lines += digests.len();
        self.digests.extend(digests);
        Ok(())
    }
}

fn receipt_lines(digests: &BTreeMap<String, String>) -> String {
    digests.iter().map(|(name, digest)| format!("{digest}  {name}\n")).collect()
}

/// Appends all of the text to a file, or none of it.
fn append(path: &Path, text: &str) -> std::io::Result<()> {
    let mut file = File::options().append(true).open(path)?;
    let length = file.metadata()?.len();
    let outcome = file.write_all(text.as_bytes());
    if outcome.is_err() {
        _ = file.set_len(length);
    }
    outcome
}

/// The digest of a file's contents, or of a symbolic link's target path. `None` for anything else.
fn digest_of(path: &Path) -> Option<String> {
    if let Ok(target) = path.read_link() {
        return Some(files::digest(format!("a link to {}", target.display())));
    }
    if !path.is_file() {
        return None;
    }
    files::digest_of(File::open(path).ok()?).ok()
}

/// The error for a file of the user's that is in the way.
fn not_ours(path: &Path) -> Error {
    let path = path.display();
    Error::Input(format!(
        "{path}: vkarms did not write it, or it has changed since, so it is not replaced; {REMEDY}"
    ))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[derive(Clone, Debug)]
    enum FolderAction {
        WeWrite(Vec<(String, [u8; 1])>),
        WeReplaceAll(Vec<(String, [u8; 1])>),
        UserWrites(String, u8),
        UserCopies(String, String),
        Reopen,
    }

    fn step() -> impl Strategy<Value = FolderAction> {
        let files = || {
            prop::collection::btree_map("[a-d]", prop::array::uniform1(0..4u8), 1..3)
                .prop_map(|files| files.into_iter().collect())
        };
        prop_oneof![
            4 => files().prop_map(FolderAction::WeWrite),
            1 => files().prop_map(FolderAction::WeReplaceAll),
            1 => ("[a-d]", 10..14u8).prop_map(|(name, byte)| FolderAction::UserWrites(name, byte)),
            1 => ("[a-d]", "[x-z]").prop_map(|(from, to)| FolderAction::UserCopies(from, to)),
            2 => Just(FolderAction::Reopen),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_users_files_stay_and_ours_are_never_in_the_way(steps in prop::collection::vec(step(), 1..40)) {
            let place = tempfile::tempdir().unwrap();
            let path = |name: &str| place.path().join(name);
            let mut folder = OutputFolder::open(place.path()).unwrap();
            let mut users = BTreeMap::new();
            for step in steps {
                match &step {
                    FolderAction::WeWrite(files) | FolderAction::WeReplaceAll(files) => {
                        let is_blocked = files.iter().any(|(name, _)| users.contains_key(name));
                        prop_assert_eq!(folder.write(files).is_err(), is_blocked);
                        if !is_blocked && matches!(step, FolderAction::WeReplaceAll(_)) {
                            folder.remove_all_but(files).unwrap();
                            let left = place.path().read_dir().unwrap().count();
                            prop_assert_eq!(left, files.len() + users.len() + 1);
                        }
                    }
                    FolderAction::UserWrites(name, byte) => {
                        std::fs::write(path(name), [*byte]).unwrap();
                        users.insert(name.clone(), vec![*byte]);
                    }
                    FolderAction::UserCopies(from, to) => {
                        if std::fs::copy(path(from), path(to)).is_ok() {
                            users.insert(to.clone(), std::fs::read(path(to)).unwrap());
                        }
                    }
                    FolderAction::Reopen => folder = OutputFolder::open(place.path()).unwrap(),
                }
                for (name, bytes) in &users {
                    prop_assert_eq!(&std::fs::read(path(name)).unwrap(), bytes);
                }
                prop_assert!(folder.lines <= 12, "the receipt has grown to {} lines", folder.lines);
            }
        }
    }

    #[test]
    fn a_receipt_cannot_speak_for_files_outside_its_folder() {
        let place = tempfile::tempdir().unwrap();
        let outside = place.path().join("notes.txt");
        std::fs::write(&outside, "mine").unwrap();
        let inside = place.path().join("plots");
        let receipt = format!("{RECEIPT_HEAD}{}  ../notes.txt\n", files::digest("mine"));
        crate::saving::create(&inside.join(RECEIPT), receipt).unwrap();
        OutputFolder::open(&inside).unwrap().remove_all_but(&[("a", "")]).unwrap();
        assert!(outside.exists());
    }
}
