//! Buffers and images on disk: `.npy`, `.png`, or raw little-endian elements.

use std::io::Cursor;
use std::path::Path;

use half::f16;
use npyz::{NpyFile, TypeChar, WriterBuilder};

use super::element::Element;
use crate::plan::Contents;
use crate::{Error, Result, files};

const FILE_LIMIT: u64 = 2048 * files::MIB;

/// The elements of a file.
#[derive(Clone)]
pub struct Stored {
    pub bytes: Contents,
    /// Its first two dimensions as a width and height, if it has them.
    pub size: Option<[u64; 2]>,
}

/// Reads a file as elements of this type. A PNG gives `channels` of them for each pixel.
pub fn read(path: &Path, element: Element, channels: usize) -> Result<Stored> {
    let bytes = files::read(path, FILE_LIMIT)?;
    let stored = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("npy") => npy(&bytes, element),
        Some("png") => png(&bytes, element, channels),
        Some("npz" | "csv" | "tsv" | "txt" | "json" | "jpg" | "jpeg" | "exr") => {
            Err("this format cannot be read; save it as .npy, .png or raw elements".into())
        }
        _ if bytes.len() % element.bytes() != 0 => {
            Err(format!("{} bytes is not a whole number of {element} elements; check the type", bytes.len()))
        }
        _ => Ok(Stored { bytes: bytes.into(), size: None }),
    };
    stored.map_err(|problem| Error::Input(format!("{}: {problem}", path.display())))
}

/// NumPy's defaults are 64-bit, so any numeric type is taken if its values fit.
fn npy(bytes: &[u8], element: Element) -> Result<Stored, String> {
    let damaged = |error| format!("not a whole .npy file ({error}); write it with numpy.save");
    if nests(bytes) {
        return Err("holds records; save an array of integers or floats".into());
    }
    let file = NpyFile::new(bytes).map_err(damaged)?;
    let shape = file.shape().to_vec();
    if file.order() == npyz::Order::Fortran && shape.iter().filter(|&&length| length > 1).count() > 1 {
        return Err("is in Fortran order; save numpy.ascontiguousarray() of it".into());
    }
    let dtype = file.dtype();
    let unreadable = || format!("holds {}; save an array of integers or floats", dtype.descr());
    let npyz::DType::Plain(kind) = &dtype else { return Err(unreadable()) };
    let values = match (kind.type_char(), kind.size_field()) {
        (TypeChar::Uint, 1) if element == Element::Unorm8 => numbers(file, |v: u8| f64::from(v) / 255.0),
        (TypeChar::Bool, 1) => numbers::<bool>(file, f64::from),
        (TypeChar::Uint, 1) => numbers::<u8>(file, f64::from),
        (TypeChar::Uint, 2) => numbers::<u16>(file, f64::from),
        (TypeChar::Uint, 4) => numbers::<u32>(file, f64::from),
        (TypeChar::Uint, 8) => numbers(file, |value: u64| value as f64),
        (TypeChar::Int, 1) => numbers::<i8>(file, f64::from),
        (TypeChar::Int, 2) => numbers::<i16>(file, f64::from),
        (TypeChar::Int, 4) => numbers::<i32>(file, f64::from),
        (TypeChar::Int, 8) => numbers(file, |value: i64| value as f64),
        (TypeChar::Float, 2) => numbers::<f16>(file, f64::from),
        (TypeChar::Float, 4) => numbers::<f32>(file, f64::from),
        (TypeChar::Float, 8) => numbers::<f64>(file, f64::from),
        _ => return Err(unreadable()),
    };
    let values = values.map_err(damaged)?;
    if let Some(index) = values.iter().position(|&value| !element.holds(value)) {
        return Err(format!(
            "element {index} is {}, which {element} cannot hold; change the type",
            values[index]
        ));
    }
    let size = shape.first_chunk().map(|&[height, width]| [width, height]);
    Ok(Stored { bytes: element.encode(values).into(), size })
}

/// Whether a header has more brackets than its dictionary and shape. Its parser takes exponential time on those.
fn nests(npy: &[u8]) -> bool {
    // The version and the header's length follow the magic, and may be any bytes.
    let text = npy.strip_prefix(b"\x93NUMPY").and_then(|rest| rest.get(4..)).unwrap_or_default();
    text.iter().take_while(|&&byte| byte != b'\n').filter(|byte| b"{[(".contains(byte)).count() > 2
}

fn numbers<T: npyz::Deserialize>(file: NpyFile<&[u8]>, widen: fn(T) -> f64) -> std::io::Result<Vec<f64>> {
    // Pushed one by one, because a damaged header can claim any length.
    let mut values = Vec::new();
    for value in file.data().map_err(std::io::Error::other)? {
        values.push(widen(value?));
    }
    Ok(values)
}

fn png(bytes: &[u8], element: Element, channels: usize) -> Result<Stored, String> {
    let damaged = |error| format!("not a whole PNG file ({error}); save it again");
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut reader = decoder.read_info().map_err(damaged)?;
    let (width, height) = reader.info().size();
    let texel_bytes = (channels * element.bytes()) as u64;
    let fits = |bytes: u64| bytes <= FILE_LIMIT;
    let unpacked = (u64::from(width) * u64::from(height)).saturating_mul(texel_bytes);
    let length = reader.output_buffer_size().filter(|&length| fits(length as u64) && fits(unpacked));
    let limit = FILE_LIMIT / files::MIB;
    let mut pixels = vec![0; length.ok_or(format!("unpacks to over {limit} MiB; use a smaller image"))?];
    let frame = reader.next_frame(&mut pixels).map_err(damaged)?;
    let depth = frame.bit_depth as usize / 8;
    let full = if depth == 2 { 65535.0 } else { 255.0 };
    let scale = if element.is_integer() { 1.0 } else { full };
    let samples = frame.color_type.samples();
    let texels = pixels[..frame.buffer_size()].chunks_exact(samples * depth).flat_map(|pixel| {
        let sample =
            |i: usize| pixel[i * depth..][..depth].iter().fold(0.0, |sum, &b| sum * 256.0 + f64::from(b));
        let colour = |i| sample(if samples < 3 { 0 } else { i });
        let alpha = if samples % 2 == 0 { sample(samples - 1) } else { full };
        [colour(0), colour(1), colour(2), alpha].into_iter().take(channels).map(move |value| value / scale)
    });
    Ok(Stored { bytes: element.encode(texels).into(), size: Some([width, height].map(u64::from)) })
}

/// Writes `folder/name.png` for an 8-bit image, or else `folder/name.npy`. `shape` is NumPy's.
pub fn write(folder: &Path, name: &str, element: Element, shape: &[u64], bytes: &[u8]) -> Result<()> {
    let encoded = match element {
        Element::U32 => to_npy::<u32>(shape, bytes),
        Element::I32 => to_npy::<i32>(shape, bytes),
        Element::F32 => to_npy::<f32>(shape, bytes),
        Element::F16 => to_npy::<f16>(shape, bytes),
        Element::Unorm8 => to_png(shape, bytes),
    };
    let path = folder.join(format!("{name}.{}", if element == Element::Unorm8 { "png" } else { "npy" }));
    files::write(&path, encoded.map_err(Error::io(&path))?)
}

fn to_npy<T: npyz::AutoSerialize + bytemuck::Pod>(shape: &[u64], bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut writer =
        npyz::WriteOptions::<T>::new().default_dtype().shape(shape).writer(&mut file).begin_nd()?;
    writer.extend(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned))?;
    writer.finish()?;
    Ok(file)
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
    fn wider_numpy_types_are_taken_only_if_they_fit() {
        let file = to_npy::<i64>(&[1, 2], bytemuck::cast_slice(&[7i64, -1])).unwrap();
        let stored = npy(&file, Element::I32).unwrap();
        assert_eq!((&*stored.bytes, stored.size), (&*Element::I32.encode([7.0, -1.0]), Some([2, 1])));
        assert!(npy(&file, Element::U32).is_err_and(|problem| problem.contains("element 1 is -1")));
    }

    #[test]
    fn records_are_refused_however_deep() {
        for depth in [1, 40, 5000] {
            let fields = format!("{}'<f4'{}", "[('a', ".repeat(depth), ")]".repeat(depth));
            let header = format!("{{'descr': {fields}, 'fortran_order': False, 'shape': (1,), }}\n");
            let length = (header.len() as u16).to_le_bytes();
            let file = [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), &[0; 4]].concat();
            assert!(npy(&file, Element::F32).is_err_and(|problem| problem.contains("holds records")));
        }
    }

    #[test]
    fn every_truncation_is_an_error() {
        let (array, image) = (to_npy::<f32>(&[3], &[0; 12]).unwrap(), to_png(&[1, 2], &[9; 8]).unwrap());
        assert!((0..array.len()).all(|length| npy(&array[..length], Element::F32).is_err()));
        assert!((0..image.len() - 20).all(|length| png(&image[..length], Element::Unorm8, 4).is_err()));
    }

    #[test]
    fn a_grey_png_becomes_opaque_rgba() {
        let mut file = Vec::new();
        png::Encoder::new(&mut file, 2, 1).write_header().unwrap().write_image_data(&[0, 51]).unwrap();
        assert_eq!(*png(&file, Element::Unorm8, 4).unwrap().bytes, [0, 0, 0, 255, 51, 51, 51, 255]);
        assert_eq!(*png(&file, Element::F32, 1).unwrap().bytes, Element::F32.encode([0.0, 0.2]));
    }
}
