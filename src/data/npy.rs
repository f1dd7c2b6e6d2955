//! NumPy's `.npy` and `.npz`.

use std::io::{Cursor, Read};

use half::f16;
use npyz::{DType, Endianness, NpyHeader, TypeChar, WriterBuilder};

use super::ElementType;
use super::stored::{FILE_LIMIT, FileContents, TypedValues};
use crate::plan::Numeric;
use crate::suggestion::suggest;

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy reads a type under any of its names, and other programs write these. The header's parser knows only the last.
const TYPE_NAMES: [(&str, &str, &str); 14] = [
    ("?", "bool", "b1"),
    ("b", "int8", "i1"),
    ("B", "uint8", "u1"),
    ("h", "int16", "i2"),
    ("H", "uint16", "u2"),
    ("i", "int32", "i4"),
    ("I", "uint32", "u4"),
    ("q", "int64", "i8"),
    ("Q", "uint64", "u8"),
    ("e", "float16", "f2"),
    ("f", "float32", "f4"),
    ("d", "float64", "f8"),
    ("F", "complex64", "c8"),
    ("D", "complex128", "c16"),
];

/// The header's parser takes exponential time in its depth. This allows a record of arrays in a record.
const DEPTH_LIMIT: i32 = 6;
/// NumPy's own reader stops here too.
const HEADER_LIMIT: usize = 10_000;

/// NumPy's defaults are 64-bit, so any numeric type is taken if its values fit. Records are taken as their bytes.
pub fn read(file: &[u8], element: ElementType) -> Result<FileContents, String> {
    let damaged = |why: String| format!("not a whole .npy file ({why}); write it with numpy.save");
    if is_intricate(file) {
        return Err("its records are too intricate; save `array.view(numpy.uint8)`".into());
    }
    let (header, data) = split(file).ok_or_else(|| damaged("its header is missing or cut short".into()))?;
    let header = NpyHeader::from_reader(&header[..])
        .map_err(|error| damaged(error.to_string()) + ", and any records with ASCII names and no titles")?;
    let dtype = header.dtype();
    let mut shape = header.shape().to_vec();
    let unreadable =
        || format!("holds {}; save an array of integers, floats or records of them", dtype.descr());
    let mut width = dtype.num_bytes().filter(|&width| width > 0).ok_or_else(unreadable)?;
    let length = shape
        .iter()
        .try_fold(width, |length, &side| length.checked_mul(side.try_into().ok()?));
    let data = length
        .and_then(|length| data.get(..length))
        .ok_or_else(|| damaged("its data is cut short".into()))?;
    let mut data =
        if header.order() == npyz::Order::Fortran { transposed(data, width, &shape) } else { data.to_vec() };
    let kind = match &dtype {
        // NumPy saves bfloat16 as two bytes of no type.
        DType::Plain(kind) if kind.type_char() != TypeChar::RawData || width == 2 && element.is_float() => {
            kind
        }
        _ if dtype.descr().contains("'>") => {
            return Err("its records are big-endian; save them little-endian".into());
        }
        _ => {
            let fields = Some(element.count(width) as u64).filter(|&count| count > 1);
            return Ok(FileContents {
                shape: shape.into_iter().chain(fields).collect(),
                ..FileContents::raw(data, element)?
            });
        }
    };
    // A complex number is its real part and then its imaginary one.
    if kind.type_char() == TypeChar::Complex {
        width /= 2;
        shape.push(2);
    }
    if kind.endianness() == Endianness::Big {
        data.chunks_exact_mut(width).for_each(<[u8]>::reverse);
    }
    let numeric = match (kind.type_char(), width) {
        _ if element == ElementType::Bytes => return FileContents::raw(data, element),
        // True is 1, and not the first step of a colour.
        (TypeChar::Bool, 1) if element.is_normalised() => Numeric::Uscaled,
        (TypeChar::Uint | TypeChar::Bool, 1 | 2 | 4 | 8) => Numeric::Uint,
        (TypeChar::Int, 1 | 2 | 4 | 8) => Numeric::Sint,
        (TypeChar::Float | TypeChar::Complex | TypeChar::RawData, 2 | 4 | 8) => Numeric::Float,
        _ => return Err(unreadable()),
    };
    let own = if kind.type_char() == TypeChar::RawData {
        ElementType::BFloat16
    } else {
        ElementType::Plain(numeric, 8 * width as u32)
    };
    TypedValues { element: own, shape, bytes: data.into() }.stored_as(element)
}

/// A file's header, with its type spelt as the parser wants it, and the data after that.
fn split(file: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let (version, rest) = file.strip_prefix(MAGIC)?.split_at_checked(2)?;
    let (length, rest) = rest.split_at_checked(if version[0] == 1 { 2 } else { 4 })?;
    let (text, data) =
        rest.split_at_checked(length.iter().rfold(0, |all, &byte| all << 8 | usize::from(byte)))?;
    let respelt = std::str::from_utf8(text).ok().and_then(with_usual_type);
    let text = respelt.as_ref().map_or(text, |text| text.as_bytes());
    let header = [MAGIC, version, &text.len().to_le_bytes()[..length.len()], text].concat();
    Some((header, data))
}

/// A header whose type is one of [`TYPE_NAMES`], with that type as in `<f4`.
fn with_usual_type(header: &str) -> Option<String> {
    let (before, rest) = header.split_once("descr")?;
    let (_, rest) = rest.split_once(':')?;
    let (given, after) = rest.trim_start().strip_prefix(['\'', '"'])?.split_once(['\'', '"'])?;
    let name = given.trim_start_matches(['<', '>', '=', '|']);
    let (.., usual) = TYPE_NAMES
        .iter()
        .find(|&&(code, word, usual)| [code, word, usual].contains(&name))?;
    let order = if given.starts_with('>') { '>' } else { '<' };
    Some(format!("{}'descr': '{order}{usual}'{after}", before.strip_suffix(['\'', '"'])?))
}

fn is_intricate(npy: &[u8]) -> bool {
    // The version and the header's length follow the magic, and may be any bytes.
    let text = npy.strip_prefix(MAGIC).and_then(|rest| rest.get(4..)).unwrap_or_default();
    let mut depth = 0;
    let mut quote = None;
    text.iter().take_while(|&&byte| byte != b'\n').enumerate().any(|(at, byte)| {
        match (byte, quote) {
            (b'\\', _) => return true,
            (_, Some(open)) => quote = (byte != open).then_some(open),
            (b'\'' | b'"', _) => quote = Some(byte),
            _ => depth += i32::from(b"{[(".contains(byte)) - i32::from(b"}])".contains(byte)),
        }
        depth > DEPTH_LIMIT || at > HEADER_LIMIT
    })
}

/// Items of this width, from Fortran's order into C's.
fn transposed(data: &[u8], width: usize, shape: &[u64]) -> Vec<u8> {
    let sides: Vec<_> = shape.iter().map(|&side| side as usize).filter(|&side| side > 1).collect();
    let item = |index: usize| {
        let (_, place) = sides
            .iter()
            .rfold((index, 0), |(rest, place), side| (rest / side, place * side + rest % side));
        &data[place * width..][..width]
    };
    (0..data.len() / width).flat_map(item).copied().collect()
}

/// The `.npy` in an archive that was asked for. Else it is the only one, or the one called `own`.
pub fn member(archive: &[u8], wanted: Option<&str>, own: &str) -> Result<Vec<u8>, String> {
    let damaged =
        |error: zip::result::ZipError| format!("not a whole .npz file ({error}); write it with numpy.savez");
    let mut archive = zip::ZipArchive::new(Cursor::new(archive)).map_err(damaged)?;
    let names = archive.file_names().map(|name| Ok(name?.trim_end_matches(".npy").to_owned()));
    let names = names.collect::<Result<Vec<_>, _>>().map_err(damaged)?;
    let name = wanted.unwrap_or(if let [only] = &names[..] { only } else { own });
    let index = names.iter().position(|known| known == name).ok_or_else(|| {
        format!(
            "it has no array `{name}`; after the file's name and a colon, {}",
            suggest(name, names.iter().map(String::as_str))
        )
    })?;
    let member = archive.by_index(index).map_err(damaged)?;
    let mut bytes = Vec::new();
    if member.size() > FILE_LIMIT {
        return Err(format!(
            "`{name}` unpacks to over {} MiB; use a smaller array",
            FILE_LIMIT / crate::files::MIB
        ));
    }
    member
        .take(FILE_LIMIT)
        .read_to_end(&mut bytes)
        .map_err(|error| damaged(error.into()))?;
    Ok(bytes)
}

/// A type that NumPy lacks is saved as f32, which has all its values.
pub fn write(element: ElementType, shape: &[u64], bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    use Numeric::{Float, Sint, Snorm, Sscaled};
    if matches!(element, ElementType::BFloat16 | ElementType::Packed(_)) {
        let values = (0..element.count(bytes.len())).map(|index| element.get(bytes, index));
        return typed::<f32>(shape, &ElementType::F32.encode(values));
    }
    let write = match element.kind() {
        (Float, 16) => typed::<f16>,
        (Float, 32) => typed::<f32>,
        (Float, _) => typed::<f64>,
        (Sint | Snorm | Sscaled, 8) => typed::<i8>,
        (Sint | Snorm | Sscaled, 16) => typed::<i16>,
        (Sint, 32) => typed::<i32>,
        (Sint, _) => typed::<i64>,
        (_, 8) => typed::<u8>,
        (_, 16) => typed::<u16>,
        (_, 32) => typed::<u32>,
        _ => typed::<u64>,
    };
    write(shape, bytes)
}

fn typed<T: npyz::AutoSerialize + bytemuck::Pod>(shape: &[u64], bytes: &[u8]) -> std::io::Result<Vec<u8>> {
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
        let file = typed::<i64>(&[1, 2], bytemuck::cast_slice(&[7i64, -1])).unwrap();
        let stored = read(&file, I32).unwrap();
        assert_eq!((&*stored.bytes, stored.shape), (&*I32.encode([7.0, -1.0]), vec![1, 2]));
        assert!(
            read(&file, ElementType::Plain(Numeric::Uint, 64))
                .is_err_and(|problem| problem.contains("element 1 is -1"))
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
        let array = typed::<f32>(&[3], &[0; 12]).unwrap();
        assert!((0..array.len()).all(|length| read(&array[..length], ElementType::F32).is_err()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 40, ..Default::default() })]

        #[test]
        fn big_endian_fortran_reads_as_c(a in 1..5u16, b in 1..5u16, c in 1..5u16) {
            let columns = (0..c).flat_map(|k| (0..b).flat_map(move |j| (0..a).map(move |i| (i * b + j) * c + k)));
            let data = Vec::from_iter(columns.flat_map(u16::to_be_bytes));
            let stored = read(&file("'>u2'", &format!("'fortran_order': True, 'shape': ({a}, {b}, {c})"), &data), I32).unwrap();
            prop_assert_eq!(&*stored.bytes, &*I32.encode((0..a * b * c).map(f64::from)));
            prop_assert!(stored.widened_from.is_some());
        }
    }
}
