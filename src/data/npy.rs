//! Reads NumPy's `.npy` files and `.npz` archives, and writes `.npy` files.

use std::io::{Cursor, Read};

use half::f16;
use npyz::{DType, Endianness, NpyHeader, TypeChar, TypeStr, WriterBuilder};

use super::ElementType;
use super::stored::{ConversionError, FILE_LIMIT, FileContents, TypedValues};
use crate::files::MIB;
use crate::plan::Numeric;
use crate::suggestion::suggest;

/// The bytes that start every `.npy` file.
pub const MAGIC: &[u8] = b"\x93NUMPY";

/// The three names of each type: its character code, its word, and its kind with its size. NumPy accepts them
/// all and other programs write them all, but `npyz` parses only the last.
const TYPE_NAMES: [[&str; 3]; 14] = [
    ["?", "bool", "b1"],
    ["b", "int8", "i1"],
    ["B", "uint8", "u1"],
    ["h", "int16", "i2"],
    ["H", "uint16", "u2"],
    ["i", "int32", "i4"],
    ["I", "uint32", "u4"],
    ["q", "int64", "i8"],
    ["Q", "uint64", "u8"],
    ["e", "float16", "f2"],
    ["f", "float32", "f4"],
    ["d", "float64", "f8"],
    ["F", "complex64", "c8"],
    ["D", "complex128", "c16"],
];

/// The deepest nesting of brackets in a header, since `npyz` takes exponential time in the depth. It allows a
/// record of arrays within a record.
const DEPTH_LIMIT: i32 = 6;
/// The longest header in bytes. NumPy's own reader has the same limit.
const HEADER_LIMIT: usize = 10_000;

/// Why a `.npy` file cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum NpyError {
    #[error("its records are too intricate; save `array.view(numpy.uint8)`")]
    HeaderTooComplex,
    #[error("not a whole .npy file (its header is missing or cut short); write it with numpy.save")]
    HeaderMissing,
    #[error(
        "not a whole .npy file ({0}); write it with numpy.save, and any records with ASCII names and no titles"
    )]
    HeaderInvalid(std::io::Error),
    #[error("not a whole .npy file (its data is cut short); write it with numpy.save")]
    DataTruncated,
    #[error("holds {descr}; save an array of integers, floats or records of them")]
    UnsupportedType { descr: String },
    #[error("its records are big-endian; save them little-endian")]
    BigEndianRecords,
    #[error(transparent)]
    Conversion(#[from] ConversionError),
}

/// Why an array cannot be taken out of a `.npz` archive.
#[derive(Debug, thiserror::Error)]
pub enum NpzError {
    #[error("not a whole .npz file ({0}); write it with numpy.savez")]
    Damaged(#[from] zip::result::ZipError),
    #[error(
        "it has no array `{name}`; after the file's name and a colon, {}",
        suggest(name, known.iter().map(String::as_str))
    )]
    UnknownArray { name: String, known: Vec<String> },
    #[error("`{name}` unpacks to over {} MiB; use a smaller array", FILE_LIMIT / MIB)]
    TooLarge { name: String },
}

/// Reads a `.npy` file as elements of the given type.
///
/// NumPy's default types are 64-bit, so any numeric type is accepted if its values fit. An array of records is taken
/// byte for byte.
pub fn read(file: &[u8], element: ElementType) -> Result<FileContents, NpyError> {
    if is_header_too_complex(file) {
        return Err(NpyError::HeaderTooComplex);
    }
    let (header, data) = split_header(file).ok_or(NpyError::HeaderMissing)?;
    let header = NpyHeader::from_reader(&header[..]).map_err(NpyError::HeaderInvalid)?;
    let dtype = header.dtype();
    let mut shape = header.shape().to_vec();
    let unsupported = || NpyError::UnsupportedType { descr: dtype.descr() };

    let mut item_bytes = dtype.num_bytes().filter(|&bytes| bytes > 0).ok_or_else(unsupported)?;
    let length = shape
        .iter()
        .try_fold(item_bytes, |length, &side| length.checked_mul(side.try_into().ok()?));
    let data = length.and_then(|length| data.get(..length)).ok_or(NpyError::DataTruncated)?;
    let mut data = if header.order() == npyz::Order::Fortran {
        to_c_order(data, item_bytes, &shape)
    } else {
        data.to_vec()
    };

    // NumPy saves bfloat16 as two bytes of no type.
    let may_be_bfloat16 = item_bytes == 2 && element.is_float();
    let scalar = match &dtype {
        DType::Plain(scalar) if scalar.type_char() != TypeChar::RawData || may_be_bfloat16 => scalar,
        _ if dtype.descr().contains("'>") => return Err(NpyError::BigEndianRecords),
        _ => {
            let elements_per_record = element.count(item_bytes) as u64;
            if elements_per_record > 1 {
                shape.push(elements_per_record);
            }
            return Ok(FileContents { shape, ..FileContents::raw(data, element)? });
        }
    };

    // A complex number is read as two floats: its real part and then its imaginary part.
    if scalar.type_char() == TypeChar::Complex {
        item_bytes /= 2;
        shape.push(2);
    }
    if scalar.endianness() == Endianness::Big {
        for item in data.chunks_exact_mut(item_bytes) {
            item.reverse();
        }
    }
    if element == ElementType::Bytes {
        return Ok(FileContents::raw(data, element)?);
    }
    let source = source_type(scalar, item_bytes, element).ok_or_else(unsupported)?;
    Ok(TypedValues { element: source, shape, bytes: data.into() }.convert_to(element)?)
}

/// The type as which a file's scalars of `bytes` bytes are read, before they are converted to `wanted`.
fn source_type(scalar: &TypeStr, bytes: usize, wanted: ElementType) -> Option<ElementType> {
    let numeric = match (scalar.type_char(), bytes) {
        (TypeChar::RawData, 2) => return Some(ElementType::BFloat16),
        // True must become 1. As a u8, it would be normalised to 1/255.
        (TypeChar::Bool, 1) if wanted.is_normalised() => Numeric::Uscaled,
        (TypeChar::Uint | TypeChar::Bool, 1 | 2 | 4 | 8) => Numeric::Uint,
        (TypeChar::Int, 1 | 2 | 4 | 8) => Numeric::Sint,
        (TypeChar::Float | TypeChar::Complex, 2 | 4 | 8) => Numeric::Float,
        _ => return None,
    };
    Some(ElementType::Plain(numeric, 8 * bytes as u32))
}

/// Splits a file into its header, with the type renamed so that `npyz` can parse it, and its data.
fn split_header(file: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let (version, rest) = file.strip_prefix(MAGIC)?.split_at_checked(2)?;
    let length_bytes = if version[0] == 1 { 2 } else { 4 };
    let (length_field, rest) = rest.split_at_checked(length_bytes)?;
    let length = length_field.iter().rfold(0, |length, &byte| length << 8 | usize::from(byte));
    let (text, data) = rest.split_at_checked(length)?;

    let renamed = std::str::from_utf8(text).ok().and_then(normalise_type_name);
    let text = renamed.as_ref().map_or(text, |text| text.as_bytes());
    let header = [MAGIC, version, &text.len().to_le_bytes()[..length_bytes], text].concat();
    Some((header, data))
}

/// Rewrites a header so that a type such as `float32` reads `<f4`. `None` if the type is not in [`TYPE_NAMES`].
fn normalise_type_name(header: &str) -> Option<String> {
    const QUOTES: [char; 2] = ['\'', '"'];
    let (before, rest) = header.split_once("descr")?;
    let before = before.strip_suffix(QUOTES)?;
    let (_, rest) = rest.split_once(':')?;
    let (given, after) = rest.trim_start().strip_prefix(QUOTES)?.split_once(QUOTES)?;

    let name = given.trim_start_matches(['<', '>', '=', '|']);
    let [.., normal_name] = TYPE_NAMES.iter().find(|names| names.contains(&name))?;
    let byte_order = if given.starts_with('>') { '>' } else { '<' };
    Some(format!("{before}'descr': '{byte_order}{normal_name}'{after}"))
}

/// Whether a header passes [`DEPTH_LIMIT`] or [`HEADER_LIMIT`], or has a backslash, which could hide a quote.
fn is_header_too_complex(file: &[u8]) -> bool {
    // The version and the header's length follow the magic, and may be any bytes.
    let text = file.strip_prefix(MAGIC).and_then(|rest| rest.get(4..)).unwrap_or_default();
    let mut depth = 0;
    let mut open_quote = None;
    for (offset, &byte) in text.iter().enumerate() {
        match byte {
            b'\n' => break,
            b'\\' => return true,
            _ if open_quote == Some(byte) => open_quote = None,
            _ if open_quote.is_some() => {}
            b'\'' | b'"' => open_quote = Some(byte),
            b'{' | b'[' | b'(' => depth += 1,
            b'}' | b']' | b')' => depth -= 1,
            _ => {}
        }
        if depth > DEPTH_LIMIT || offset > HEADER_LIMIT {
            return true;
        }
    }
    false
}

/// Reorders items from Fortran order, where the first index varies fastest, to C order, where the last does.
fn to_c_order(data: &[u8], item_bytes: usize, shape: &[u64]) -> Vec<u8> {
    let sides: Vec<usize> = shape.iter().map(|&side| side as usize).filter(|&side| side > 1).collect();
    let mut reordered = Vec::with_capacity(data.len());
    for c_index in 0..data.len() / item_bytes {
        let mut rest = c_index;
        let mut fortran_index = 0;
        for side in sides.iter().rev() {
            fortran_index = fortran_index * side + rest % side;
            rest /= side;
        }
        reordered.extend_from_slice(&data[fortran_index * item_bytes..][..item_bytes]);
    }
    reordered
}

/// Unpacks the `.npy` file called `key` from a `.npz` archive. Without a key, this takes the archive's only array,
/// or else the array called `default_key`.
pub fn extract(archive: &[u8], key: Option<&str>, default_key: &str) -> Result<Vec<u8>, NpzError> {
    let mut archive = zip::ZipArchive::new(Cursor::new(archive))?;
    let mut names = Vec::new();
    for file_name in archive.file_names() {
        names.push(file_name?.trim_end_matches(".npy").to_owned());
    }

    let name = match (key, &names[..]) {
        (Some(key), _) => key.to_owned(),
        (None, [only]) => only.clone(),
        (None, _) => default_key.to_owned(),
    };
    let Some(index) = names.iter().position(|known| *known == name) else {
        return Err(NpzError::UnknownArray { name, known: names });
    };

    let entry = archive.by_index(index)?;
    if entry.size() > FILE_LIMIT {
        return Err(NpzError::TooLarge { name });
    }
    let mut bytes = Vec::new();
    entry
        .take(FILE_LIMIT)
        .read_to_end(&mut bytes)
        .map_err(zip::result::ZipError::from)?;
    Ok(bytes)
}

/// Encodes elements as a `.npy` file. A type that NumPy lacks is saved as f32, which can store all its
/// values.
pub fn write(element: ElementType, shape: &[u64], bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    use Numeric::{Float, Sint, Snorm, Sscaled};
    if matches!(element, ElementType::BFloat16 | ElementType::Packed(_)) {
        let values = (0..element.count(bytes.len())).map(|index| element.get(bytes, index));
        return write_as::<f32>(shape, &ElementType::F32.encode(values));
    }
    let write = match (element.numeric(), element.bits()) {
        (Float, 16) => write_as::<f16>,
        (Float, 32) => write_as::<f32>,
        (Float, _) => write_as::<f64>,
        (Sint | Snorm | Sscaled, 8) => write_as::<i8>,
        (Sint | Snorm | Sscaled, 16) => write_as::<i16>,
        (Sint, 32) => write_as::<i32>,
        (Sint, _) => write_as::<i64>,
        (_, 8) => write_as::<u8>,
        (_, 16) => write_as::<u16>,
        (_, 32) => write_as::<u32>,
        _ => write_as::<u64>,
    };
    write(shape, bytes)
}

fn write_as<T: npyz::AutoSerialize + bytemuck::Pod>(shape: &[u64], bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut writer = npyz::WriteOptions::<T>::new()
        .default_dtype()
        .shape(shape)
        .writer(&mut file)
        .begin_nd()?;
    writer.extend(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned))?;
    writer.finish()?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const I32: ElementType = ElementType::Plain(Numeric::Sint, 32);

    fn file(descr: &str, rest: &str, data: &[u8]) -> Vec<u8> {
        let header = format!("{{'descr': {descr}, {rest}, }}\n");
        [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
    }

    #[test]
    fn wider_numpy_types_are_taken_only_if_they_fit() {
        let file = write_as::<i64>(&[1, 2], bytemuck::cast_slice(&[7i64, -1])).unwrap();
        let stored = read(&file, I32).unwrap();
        assert_eq!((&*stored.bytes, stored.shape), (&*I32.encode([7.0, -1.0]), vec![1, 2]));
        assert!(
            read(&file, ElementType::Plain(Numeric::Uint, 64))
                .is_err_and(|problem| problem.to_string().contains("element 1 is -1"))
        );
    }

    #[test]
    fn records_are_their_bytes_unless_they_are_too_deep_to_parse() {
        for (depth, is_read) in [(1, true), (2, true), (40, false), (5000, false)] {
            let fields = format!("{}'<f4'{}", "[('a', ".repeat(depth), ")]".repeat(depth));
            let stored = read(
                &file(&fields, "'fortran_order': False, 'shape': (1,)", &[1, 2, 3, 4]),
                ElementType::Bytes,
            );
            assert_eq!(stored.is_ok_and(|stored| *stored.bytes == [1, 2, 3, 4]), is_read);
        }
    }

    #[test]
    fn bfloat16_keeps_its_values_in_any_float_type() {
        let file = file(
            "'<V2'",
            "'fortran_order': False, 'shape': (2,)",
            &ElementType::BFloat16.encode([1.0, -3.0]),
        );
        for element in [ElementType::BFloat16, ElementType::Plain(Numeric::Float, 16), ElementType::F32] {
            assert_eq!(*read(&file, element).unwrap().bytes, element.encode([1.0, -3.0]));
        }
    }

    #[test]
    fn every_truncation_is_an_error() {
        let array = write_as::<f32>(&[3], &[0; 12]).unwrap();
        assert!((0..array.len()).all(|length| read(&array[..length], ElementType::F32).is_err()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 40, ..Default::default() })]

        #[test]
        fn big_endian_fortran_reads_as_c(a in 1..5u16, b in 1..5u16, c in 1..5u16) {
            let columns = (0..c).flat_map(|k| (0..b).flat_map(move |j| (0..a).map(move |i| (i * b + j) * c + k)));
            let data: Vec<u8> = columns.flat_map(u16::to_be_bytes).collect();
            let keys = format!("'fortran_order': True, 'shape': ({a}, {b}, {c})");
            let stored = read(&file("'>u2'", &keys, &data), I32).unwrap();
            prop_assert_eq!(&*stored.bytes, &*I32.encode((0..a * b * c).map(f64::from)));
            prop_assert!(stored.widened_from.is_some());
        }
    }
}
