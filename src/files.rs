//! Reading users' files and writing ours.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::{Error, Result};

pub const MIB: u64 = 1 << 20;

/// Reads a whole file, refusing one of more than `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let too_large = || {
        let (path, limit) = (path.display(), limit / MIB);
        Error::Input(format!("{path}: larger than the limit of {limit} MiB; use a smaller file"))
    };
    let file = std::fs::File::open(path).map_err(Error::io(path))?;
    if file.metadata().is_ok_and(|metadata| metadata.len() > limit) {
        return Err(too_large());
    }
    // A pipe has no length, so the read is bounded too.
    let mut bytes = Vec::new();
    file.take(limit + 1).read_to_end(&mut bytes).map_err(Error::io(path))?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

/// Reads text as editors save it: UTF-8, or UTF-16 with a byte-order mark.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read(path, limit)?).0.into_owned())
}

/// Replaces a file in one step, so that a failure leaves the old one whole. Creates its folder.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        let mut file = stage(path)?;
        file.write_all(bytes.as_ref())?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().map_err(Error::io(path))
}

/// Writes files of which none exists yet, or else nothing. `example` is a command that names a new folder.
pub fn write_new(files: &[(PathBuf, impl AsRef<[u8]>)], example: &str) -> Result<()> {
    if let Some((taken, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        let taken = taken.display();
        return Err(Error::Input(format!("{taken} exists already; name a new folder, as in `{example}`")));
    }
    files.iter().try_for_each(|(path, bytes)| write(path, bytes))
}

/// Fails now if [`write`] would fail later, so that a long run is not wasted.
pub fn check_writable(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Err(Error::Input(format!("{}: is a folder; name a file", path.display())));
    }
    stage(path).map(drop).map_err(Error::io(path))
}

/// Refuses to write over one of these files, by whatever name.
pub fn check_is_no_input(path: &Path, inputs: &[impl AsRef<Path>]) -> Result<()> {
    let Ok(real) = path.canonicalize() else { return Ok(()) };
    if inputs.iter().any(|input| input.as_ref().canonicalize().is_ok_and(|input| input == real)) {
        return Err(Error::Input(format!(
            "{}: this command reads it, so it is not replaced; name another file",
            path.display()
        )));
    }
    Ok(())
}

/// Makes every one of these writes, whichever fail, and reports all that do.
pub fn all(writes: impl IntoIterator<Item = Result<()>>) -> Result<()> {
    let failures = Vec::from_iter(writes.into_iter().filter_map(Result::err));
    failures
        .into_iter()
        .reduce(|first, next| Error::Environment(format!("{first}\n{next}")))
        .map_or(Ok(()), Err)
}

fn stage(path: &Path) -> std::io::Result<tempfile::NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    // `File::create_new` gives the usual permissions; tempfile's own would be private.
    tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))
}

/// The folder for what is downloaded. It need not exist.
pub fn cache() -> Result<PathBuf> {
    let chosen = std::env::var_os("VKARMS_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let cache = chosen.or_else(|| Some(dirs::cache_dir()?.join("vkarms")));
    let cache = cache
        .ok_or_else(|| Error::Environment("there is no cache folder; name one in VKARMS_CACHE".into()))?;
    std::path::absolute(&cache).map_err(Error::io(&cache))
}

/// The SHA-256, in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Quotes a word so that a printed command can be pasted into a shell.
pub fn quote(word: &str) -> String {
    // Only a command's first word is taken for an assignment, so an argument such as `n=8` needs no quotes.
    let is_plain = |part: &str| shlex::try_quote(part).is_ok_and(|quoted| quoted == part);
    if word.split('=').all(is_plain) {
        return word.into();
    }
    shlex::try_quote(word).map_or_else(|_| format!("{word:?}"), Into::into)
}
