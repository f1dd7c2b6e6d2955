//! A file that is written in full under a temporary name, and then takes its own name in one step.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::{Error, Result};

/// A complete file under a temporary name, beside its final path. Dropping it removes the temporary file.
pub struct StagedFile {
    temporary: TempPath,
    path: PathBuf,
}

impl StagedFile {
    /// Writes `bytes` to a temporary file in the folder of `path`, and creates that folder if necessary.
    pub fn new(path: &Path, bytes: &[u8]) -> Result<Self> {
        Self::from_writer(path, |file| file.write_all(bytes))
    }

    /// Does what [`Self::new`] does, with whatever `write` writes.
    pub fn from_writer(path: &Path, write: impl FnOnce(&mut File) -> std::io::Result<()>) -> Result<Self> {
        let temporary = write_beside(path, write).map_err(Error::io(path))?;
        Ok(Self { temporary, path: path.into() })
    }

    /// Gives the file its final name, in place of any file that has it.
    pub fn replace(self) -> Result<()> {
        self.temporary
            .persist(&self.path)
            .map_err(|failure| Error::io(&self.path)(failure.error))
    }

    /// Gives the file its final name, and fails if another file has it.
    pub fn create(self) -> Result<()> {
        self.temporary
            .persist_noclobber(&self.path)
            .map_err(|failure| Error::io(&self.path)(failure.error))
    }
}

fn write_beside(
    path: &Path,
    write: impl FnOnce(&mut File) -> std::io::Result<()>,
) -> std::io::Result<TempPath> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    // `File::create_new` gives the usual permissions; tempfile's own would be private.
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    // A file that the user has made private stays so. Some file systems have no permissions to set.
    if let Ok(old) = path.metadata() {
        _ = file.as_file().set_permissions(old.permissions());
    }
    write(file.as_file_mut())?;
    Ok(file.into_temp_path())
}
