//! Reading users' files, taking digests, and finding the cache folder.

use std::fmt::Write;
use std::io::Read;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::{Error, Result};

pub const MIB: u64 = 1 << 20;

/// Reads a whole file, refusing one of more than `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let too_large = || {
        let path = path.display();
        let limit = limit / MIB;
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
    Ok(decode(&read(path, limit)?).into_owned())
}

/// Decodes a file's bytes as [`read_text`] does.
pub fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The folder in which downloaded drivers and tools are kept. The folder need not exist yet.
pub fn cache() -> Result<PathBuf> {
    let chosen = std::env::var_os("VKARMS_CACHE")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from);
    let cache = chosen.or_else(|| Some(dirs::cache_dir()?.join("vkarms")));
    let cache = cache
        .ok_or_else(|| Error::Environment("there is no cache folder; name one in VKARMS_CACHE".into()))?;
    std::path::absolute(&cache).map_err(Error::io(&cache))
}

/// The SHA-256 of some bytes, in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hexadecimal(&Sha256::digest(bytes))
}

/// The SHA-256 of all that a reader gives, in hexadecimal.
pub fn digest_of(mut reader: impl Read) -> std::io::Result<String> {
    let mut hasher = Sha256::new();
    let mut chunk = vec![0; 1 << 16];
    loop {
        match reader.read(&mut chunk)? {
            0 => return Ok(hexadecimal(&hasher.finalize())),
            length => hasher.update(&chunk[..length]),
        }
    }
}

fn hexadecimal(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(2 * bytes.len());
    for byte in bytes {
        _ = write!(text, "{byte:02x}");
    }
    text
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
