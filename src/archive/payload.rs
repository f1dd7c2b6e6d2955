//! Reads the bytes of one entry, and the words of a shader module.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::{Crc, Decompress, FlushDecompress, Status};
use serde_json::Value;

use super::error::EntryFault;
use super::index::EntryPlace;
use crate::files::MIB;
use crate::plan::RecordedKind;

/// The most bytes of a module's entry, and of its SPIR-V.
const MODULE_LIMIT: u64 = 64 * MIB;
/// The most bytes of any other entry. JSON takes many times its length once it is parsed.
const STATE_LIMIT: u64 = 4 * MIB;

fn check_size(bytes: u64, limit: u64) -> Result<(), EntryFault> {
    if bytes > limit { Err(EntryFault::TooLarge { bytes, limit }) } else { Ok(()) }
}

/// Reads an entry, checks it and unpacks it. It never unpacks more than the entry's header says.
pub fn read(file: &mut File, kind: RecordedKind, place: &EntryPlace) -> Result<Vec<u8>, EntryFault> {
    if place.overlaps_next || (!place.is_compressed && place.stored_bytes != place.unpacked_bytes) {
        return Err(EntryFault::WrongSize);
    }
    let limit = if kind == RecordedKind::Module { MODULE_LIMIT } else { STATE_LIMIT };
    check_size(place.stored_bytes.max(place.unpacked_bytes).into(), limit)?;

    let mut stored = vec![0; place.stored_bytes as usize];
    file.seek(SeekFrom::Start(place.offset))?;
    file.read_exact(&mut stored)?;

    let mut checksum = Crc::new();
    checksum.update(&stored);
    if place.checksum != 0 && place.checksum != checksum.sum() {
        return Err(EntryFault::WrongChecksum);
    }
    if !place.is_compressed {
        return Ok(stored);
    }

    let mut unpacked = vec![0; place.unpacked_bytes as usize];
    let mut zlib = Decompress::new(true);
    match zlib.decompress(&stored, &mut unpacked, FlushDecompress::Finish) {
        Ok(Status::StreamEnd) if zlib.total_out() == u64::from(place.unpacked_bytes) => Ok(unpacked),
        _ => Err(EntryFault::BadCompression(place.unpacked_bytes)),
    }
}

/// Splits an entry into its JSON, and the bytes after the NUL that may end that.
pub fn split(entry: &[u8]) -> (&[u8], &[u8]) {
    match entry.iter().position(|&byte| byte == 0) {
        Some(end) => (&entry[..end], &entry[end + 1..]),
        None => (entry, &[]),
    }
}

/// The SPIR-V of a module's entry, as little-endian bytes. `info` is the module's create info in that entry.
pub fn decode_module(info: &Value, entry: &[u8]) -> Result<Vec<u8>, EntryFault> {
    let number = |field: &'static str| info[field].as_u64().ok_or(EntryFault::BadField(field));
    let length = number("codeSize")?;
    check_size(length, MODULE_LIMIT)?;

    // Fossilize also reads modules in Base64, which it writes when it turns an archive into one JSON document.
    if let Some(text) = info["code"].as_str() {
        let code = BASE64_STANDARD.decode(text).ok().filter(|code| code.len() as u64 == length);
        return code.ok_or(EntryFault::BadField("code"));
    }

    let (_, binary) = split(entry);
    let start = usize::try_from(number("varintOffset")?).unwrap_or(usize::MAX);
    let size = usize::try_from(number("varintSize")?).unwrap_or(usize::MAX);
    let encoded = binary.get(start..start.saturating_add(size)).ok_or(EntryFault::BadWords)?;
    decode_words(encoded, length as usize).ok_or(EntryFault::BadWords)
}

/// Decodes LEB128 that must give exactly `length` bytes of 32-bit words.
fn decode_words(encoded: &[u8], length: usize) -> Option<Vec<u8>> {
    let mut code = Vec::with_capacity(length.min(4 * encoded.len()));
    let mut word = 0u64;
    let mut shift = 0;
    for &byte in encoded {
        word |= u64::from(byte & 0x7f) << shift;
        shift += 7;
        if byte & 0x80 == 0 {
            code.extend_from_slice(&u32::try_from(word).ok()?.to_le_bytes());
            word = 0;
            shift = 0;
        }
        if shift >= u32::BITS || code.len() > length {
            return None;
        }
    }
    (shift == 0 && code.len() == length).then_some(code)
}
