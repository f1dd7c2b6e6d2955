//! Buffers and images on disk: NumPy's files, `.png`, or raw little-endian elements.

use std::io::Cursor;
use std::path::Path;

use super::stored::convert;
use super::{BenchArray, ElementType, FILE_LIMIT, FileContents, npy};
use crate::paths::file_name;
use crate::{Error, Result, files};

/// Reads a file as elements of this type. A PNG gives `channels` of them for each pixel. `FILE.npz:KEY` is one array
/// of an archive, and without a key the one called `name` is.
pub fn read(path: &Path, element: ElementType, channels: usize, name: &str) -> Result<FileContents> {
    read_within(FILE_LIMIT, path, element, channels, name)
}

/// The same for a plain list, in a file of at most `limit` bytes.
pub fn read_list(path: &Path, element: ElementType, limit: u64) -> Result<FileContents> {
    read_within(limit, path, element, 1, "")
}

/// The file, and the name of an array in it, from `FILE.npz:KEY`. The name may have colons of its own.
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
    let ending = |path: &Path| path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let (path, key) = split_key(path);
    let bytes = files::read(path, limit)?;
    let stored = match &*ending(path) {
        "npy" => npy::read(&bytes, element),
        "npz" => npy::member(&bytes, key, name).and_then(|member| npy::read(&member, element)),
        _ if element == ElementType::Bytes => FileContents::raw(bytes, element),
        _ if bytes.starts_with(npy::MAGIC) => npy::read(&bytes, element),
        "png" => png(&bytes, element, channels),
        "csv" | "tsv" | "txt" | "json" | "jpg" | "jpeg" | "exr" => {
            Err("this format cannot be read; save it as .npy, .png or raw elements".into())
        }
        _ => FileContents::raw(bytes, element),
    };
    stored.map_err(|problem| Error::Input(format!("{}: {problem}", path.display())))
}

fn png(bytes: &[u8], element: ElementType, channels: usize) -> Result<FileContents, String> {
    let damaged = |error| format!("not a whole PNG file ({error}); save it again");
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut reader = decoder.read_info().map_err(damaged)?;
    let (width, height) = reader.info().size();
    let texel_bytes = element.bytes(channels) as u64;
    let fits = |bytes: u64| bytes <= FILE_LIMIT;
    let unpacked = (u64::from(width) * u64::from(height)).saturating_mul(texel_bytes);
    let length = reader
        .output_buffer_size()
        .filter(|&length| fits(length as u64) && fits(unpacked));
    let limit = FILE_LIMIT / files::MIB;
    let mut pixels = vec![0; length.ok_or(format!("unpacks to over {limit} MiB; use a smaller image"))?];
    let frame = reader.next_frame(&mut pixels).map_err(damaged)?;
    let depth = frame.bit_depth as usize / 8;
    let full = if depth == 2 { 65535.0 } else { 255.0 };
    let scale = if element.is_integer() { 1.0 } else { full };
    let samples = frame.color_type.samples();
    let texels = || {
        pixels[..frame.buffer_size()]
            .chunks_exact(samples * depth)
            .flat_map(move |pixel| {
                let sample = |i: usize| {
                    pixel[i * depth..][..depth]
                        .iter()
                        .fold(0.0, |sum, &b| sum * 256.0 + f64::from(b))
                };
                let colour = |i| sample(if samples < 3 { 0 } else { i });
                let alpha = if samples % 2 == 0 { sample(samples - 1) } else { full };
                [colour(0), colour(1), colour(2), alpha]
                    .into_iter()
                    .take(channels)
                    .map(move |value| (value / scale).into())
            })
    };
    let shape = [height.into(), width.into(), channels as u64].into();
    Ok(FileContents { bytes: convert(texels, element)?.into(), shape, widened_from: None })
}

/// Whether it is one 2D image of 8-bit RGBA, which is saved as a PNG. All else is saved as `.npy`.
fn is_picture(array: &BenchArray) -> bool {
    let is_flat_image = array.shape.image().is_some() && array.dimensions().len() == 3;
    array.element == ElementType::UNORM8 && array.channels() == 4 && is_flat_image
}

/// The name of the file in which an output is saved.
pub fn saved_name(array: &BenchArray) -> String {
    format!("{}.{}", file_name(&array.name), if is_picture(array) { "png" } else { "npy" })
}

/// The contents of that file.
pub fn encode(array: &BenchArray, bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    let shape = array.dimensions();
    if is_picture(array) { to_png(&shape, bytes) } else { npy::write(array.element, &shape, bytes) }
}

fn to_png(shape: &[u64], bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, shape[1] as u32, shape[0] as u32);
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(bytes)?;
    writer.finish()?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_truncation_is_an_error() {
        let image = to_png(&[1, 2], &[9; 8]).unwrap();
        assert!((0..image.len() - 20).all(|length| png(&image[..length], ElementType::UNORM8, 4).is_err()));
    }

    #[test]
    fn a_grey_png_becomes_opaque_rgba() {
        let mut file = Vec::new();
        png::Encoder::new(&mut file, 2, 1)
            .write_header()
            .unwrap()
            .write_image_data(&[0, 51])
            .unwrap();
        assert_eq!(*png(&file, ElementType::UNORM8, 4).unwrap().bytes, [0, 0, 0, 255, 51, 51, 51, 255]);
        assert_eq!(*png(&file, ElementType::F32, 1).unwrap().bytes, ElementType::F32.encode([0.0, 0.2]));
    }
}
