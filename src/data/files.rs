//! Chooses the format of a data file: NumPy's `.npy` or `.npz`, `.png`, or raw little-endian elements.

use std::path::Path;

use super::npy::{self, NpyError, NpzError};
use super::png_file::{self, PngError};
use super::{BenchArray, ConversionError, ElementType, FILE_LIMIT, FileContents};
use crate::paths::file_name;
use crate::{Error, Result, files};

/// Why the bytes of a data file cannot be decoded. Each message is written to follow the file's path.
#[derive(Debug, thiserror::Error)]
enum DataFileError {
    #[error("this format cannot be read; save it as .npy, .png or raw elements")]
    UnsupportedFormat,
    #[error(transparent)]
    Npy(#[from] NpyError),
    #[error(transparent)]
    Npz(#[from] NpzError),
    #[error(transparent)]
    Png(#[from] PngError),
    #[error(transparent)]
    Raw(#[from] ConversionError),
}

/// Reads the data file of the buffer or image called `name`, as elements of the given type.
///
/// A PNG gives `channels` elements for each pixel. A path `FILE.npz:KEY` chooses one array of an archive. Without
/// a key, the archive's only array is read, or else the array called `name`.
pub fn read(path: &Path, element: ElementType, channels: usize, name: &str) -> Result<FileContents> {
    read_within(FILE_LIMIT, path, element, channels, name)
}

/// Reads a plain list of elements from a file of at most `limit` bytes.
pub fn read_list(path: &Path, element: ElementType, limit: u64) -> Result<FileContents> {
    read_within(limit, path, element, 1, "")
}

/// Splits `FILE.npz:KEY` into the file and the key, which may contain colons. Any other path has no key.
pub fn split_key(path: &Path) -> (&Path, Option<&str>) {
    const ARCHIVE: &str = ".npz:";
    let Some(text) = path.to_str() else { return (path, None) };
    match text.to_ascii_lowercase().rfind(ARCHIVE) {
        Some(start) => {
            let (file, key) = text.split_at(start + ARCHIVE.len());
            (Path::new(file.trim_end_matches(':')), Some(key.trim()))
        }
        None => (path, None),
    }
}

fn read_within(
    limit: u64,
    path: &Path,
    element: ElementType,
    channels: usize,
    name: &str,
) -> Result<FileContents> {
    let (path, key) = split_key(path);
    let bytes = files::read(path, limit)?;
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();

    let decode = || -> Result<FileContents, DataFileError> {
        Ok(match extension.as_str() {
            "npy" => npy::read(&bytes, element)?,
            "npz" => npy::read(&npy::extract(&bytes, key, name)?, element)?,
            _ if element == ElementType::Bytes => FileContents::raw(bytes, element)?,
            _ if bytes.starts_with(npy::MAGIC) => npy::read(&bytes, element)?,
            "png" => png_file::read(&bytes, element, channels)?,
            "csv" | "tsv" | "txt" | "json" | "jpg" | "jpeg" | "exr" => {
                return Err(DataFileError::UnsupportedFormat);
            }
            _ => FileContents::raw(bytes, element)?,
        })
    };
    decode().map_err(|problem| Error::Input(format!("{}: {problem}", path.display())))
}

/// Whether an output is one 2D image of 8-bit RGBA. Every other output is saved as `.npy`.
fn is_saved_as_png(array: &BenchArray) -> bool {
    let is_flat_image = array.shape.image().is_some() && array.dimensions().len() == 3;
    array.element == ElementType::UNORM8 && array.channels() == 4 && is_flat_image
}

/// The name of the file in which an output is saved.
pub fn saved_name(array: &BenchArray) -> String {
    let extension = if is_saved_as_png(array) { "png" } else { "npy" };
    format!("{}.{extension}", file_name(&array.name))
}

/// Encodes an output's bytes as the file that [`saved_name`] names.
pub fn encode(array: &BenchArray, bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    let shape = array.dimensions();
    if is_saved_as_png(array) {
        png_file::write(&shape, bytes)
    } else {
        npy::write(array.element, &shape, bytes)
    }
}
