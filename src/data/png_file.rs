//! Reads and writes images as `.png` files.

use std::io::Cursor;

use super::stored::{ConversionError, FILE_LIMIT, FileContents, convert};
use super::{ElementType, Number};
use crate::files::MIB;

/// Why a `.png` file cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum PngError {
    #[error("not a whole PNG file ({0}); save it again")]
    Damaged(#[from] png::DecodingError),
    #[error("unpacks to over {} MiB; use a smaller image", FILE_LIMIT / MIB)]
    TooLarge,
    #[error(transparent)]
    Conversion(#[from] ConversionError),
}

/// Reads the first `channels` of each pixel's red, green, blue and alpha. An integer type gets the samples as they
/// are, and any other type gets them scaled to the range from 0 to 1.
pub fn read(file: &[u8], element: ElementType, channels: usize) -> Result<FileContents, PngError> {
    let mut decoder = png::Decoder::new(Cursor::new(file));
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut reader = decoder.read_info()?;

    let (width, height) = reader.info().size();
    let texel_bytes = element.bytes(channels) as u64;
    let converted_bytes = (u64::from(width) * u64::from(height)).saturating_mul(texel_bytes);
    let decoded_bytes = reader.output_buffer_size().ok_or(PngError::TooLarge)?;
    if decoded_bytes as u64 > FILE_LIMIT || converted_bytes > FILE_LIMIT {
        return Err(PngError::TooLarge);
    }
    let mut decoded = vec![0; decoded_bytes];
    let frame = reader.next_frame(&mut decoded)?;

    let layout =
        PngPixelLayout { samples: frame.color_type.samples(), sample_bytes: frame.bit_depth as usize / 8 };
    let scale = if element.is_integer() { 1.0 } else { layout.greatest_sample() };
    let values = || {
        let pixels = decoded[..frame.buffer_size()].chunks_exact(layout.samples * layout.sample_bytes);
        let samples = pixels.flat_map(|pixel| layout.rgba(pixel).into_iter().take(channels));
        samples.map(|sample| Number::Real(sample / scale))
    };
    let shape = vec![height.into(), width.into(), channels as u64];
    Ok(FileContents { bytes: convert(values, element)?.into(), shape, widened_from: None })
}

/// How the decoder lays out one pixel.
struct PngPixelLayout {
    /// 1 for grey or 3 for RGB, and one more with alpha.
    samples: usize,
    /// 1 or 2. A sample is big-endian.
    sample_bytes: usize,
}

impl PngPixelLayout {
    fn greatest_sample(&self) -> f64 {
        if self.sample_bytes == 2 { 65535.0 } else { 255.0 }
    }

    /// A pixel's four channels. Grey fills all three colours, and a pixel with no alpha is opaque.
    fn rgba(&self, pixel: &[u8]) -> [f64; 4] {
        let sample = |index: usize| {
            let bytes = &pixel[index * self.sample_bytes..][..self.sample_bytes];
            bytes.iter().fold(0.0, |value, &byte| value * 256.0 + f64::from(byte))
        };
        let is_grey = self.samples < 3;
        let has_alpha = self.samples.is_multiple_of(2);
        let colour = |index| if is_grey { sample(0) } else { sample(index) };
        let alpha = if has_alpha { sample(self.samples - 1) } else { self.greatest_sample() };
        [colour(0), colour(1), colour(2), alpha]
    }
}

/// Encodes 8-bit RGBA texels. `shape` starts with the height and the width.
pub fn write(shape: &[u64], bytes: &[u8]) -> std::io::Result<Vec<u8>> {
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
        let image = write(&[1, 2], &[9; 8]).unwrap();
        assert!((0..image.len() - 20).all(|length| read(&image[..length], ElementType::UNORM8, 4).is_err()));
    }

    #[test]
    fn a_grey_png_becomes_opaque_rgba() {
        let mut file = Vec::new();
        png::Encoder::new(&mut file, 2, 1)
            .write_header()
            .unwrap()
            .write_image_data(&[0, 51])
            .unwrap();
        assert_eq!(*read(&file, ElementType::UNORM8, 4).unwrap().bytes, [0, 0, 0, 255, 51, 51, 51, 255]);
        assert_eq!(*read(&file, ElementType::F32, 1).unwrap().bytes, ElementType::F32.encode([0.0, 0.2]));
    }
}
