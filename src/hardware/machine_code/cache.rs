//! Takes a shader's program out of a pipeline cache of NVIDIA's own driver.
//!
//! NVIDIA does not document the format. This is what driver 580 writes, and anything else is refused. All numbers are
//! little-endian.
//!
//! | Part | Layout |
//! |---|---|
//! | cache | Vulkan's header of 32 bytes, a `u32` count, and an entry for each stage, in no fixed order |
//! | entry | a key of 16 bytes, the `u32` length of the value, `CPKV`, 36 more bytes, and the value |
//! | value | the `u32` length of what it unpacks to, and a zstd frame |
//! | unpacked value | `NVDANVVM`, the program, and then the compiler's settings and IR |
//! | program | `NVuc`, with a `u16` count of sections at 8, the `u32` stage at 16 and the program's `u32` length at 24 |
//! | section | 32 bytes each, from byte 32 of the program on. They start with a `u32` type, length and offset |

use std::io::Read;

use ruzstd::decoding::StreamingDecoder;
use ruzstd::decoding::errors::FrameDecoderError;

use crate::hardware::NVIDIA;
use crate::plan::Stage;

const VULKAN_HEADER_BYTES: usize = 32;
const KEY_BYTES: usize = 16;
const ENTRY_HEADER_BYTES: usize = 60;
const PROGRAM_HEADER_BYTES: usize = 32;
const SECTION_HEADER_BYTES: usize = 32;

/// How the key ends of an entry that holds a zstd dictionary. Driver 595 is reported to write one.
const DICTIONARY_KEY_ENDING: &[u8] = b"_NVDICT_";
/// The type of the section that holds the instructions.
const CODE_SECTION: usize = 0x01;
/// The type of the section that describes a graphics stage's inputs and outputs. `Binary Size` includes it.
const STAGE_HEADER_SECTION: usize = 0x2D;

/// Each stage, by its number in a program's header.
const STAGES: [(usize, Stage); 8] = [
    (1, Stage::Vertex),
    (2, Stage::Fragment),
    (4, Stage::Geometry),
    (5, Stage::Compute),
    (6, Stage::TessellationControl),
    (7, Stage::TessellationEvaluation),
    (9, Stage::Mesh),
    (10, Stage::Task),
];

/// Why a cache gave no program. Each message follows "cannot read the pipeline cache of DRIVER:".
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CacheError {
    #[error("it is cut off")]
    CutOff,
    #[error("it does not start with the header of an NVIDIA device")]
    UnknownHeader,
    #[error("it has {0} bytes after its last entry")]
    TrailingBytes(usize),
    #[error("an entry lacks the mark `{0}`")]
    MissingMark(&'static str),
    #[error("its entries are compressed against a dictionary")]
    Dictionary,
    #[error("an entry does not unpack as zstd, to the length that it states")]
    NotZstd,
    #[error("a program has the unknown version {0}")]
    UnknownVersion(usize),
    #[error("it holds {count} programs for the {} stage, and not one", stage.prose_name())]
    NotOneProgram { stage: Stage, count: usize },
    #[error("a program has no code")]
    NoCode,
    #[error("a program has {found} bytes of code, and the driver's `Binary Size` is {reported}")]
    SizeDiffers { found: u64, reported: u64 },
}

/// The machine code of one stage.
#[derive(Debug)]
pub struct NvidiaProgram {
    /// The program with its header and all its sections. The header names the GPU, and `nvdisasm` reads it as it is.
    pub bytes: Vec<u8>,
    /// The length of its instructions.
    pub code_bytes: u64,
    /// That length with the header of a graphics stage, which is what the driver calls `Binary Size`.
    binary_size: u64,
    /// The stage, unless its number is unknown.
    stage: Option<Stage>,
}

/// Finds the program of one stage, in a cache that holds one pipeline. `binary_size` is the driver's own statistic for
/// that stage, and the program must agree with it.
pub fn find_program(cache: &[u8], stage: Stage, binary_size: u64) -> Result<NvidiaProgram, CacheError> {
    let mut programs = Vec::new();
    for value in entry_values(cache)? {
        let program = read_program(&unpack(value)?)?;
        if program.stage == Some(stage) {
            programs.push(program);
        }
    }
    if programs.len() != 1 {
        return Err(CacheError::NotOneProgram { stage, count: programs.len() });
    }

    let program = programs.remove(0);
    if program.binary_size != binary_size {
        return Err(CacheError::SizeDiffers { found: program.binary_size, reported: binary_size });
    }
    Ok(program)
}

/// The value of each entry, still compressed.
pub(super) fn entry_values(cache: &[u8]) -> Result<Vec<&[u8]>, CacheError> {
    let header_length = u32_at(cache, 0)?;
    let header_version = u32_at(cache, 4)?;
    let vendor = u32_at(cache, 8)?;
    if header_length != VULKAN_HEADER_BYTES || header_version != 1 || vendor != NVIDIA as usize {
        return Err(CacheError::UnknownHeader);
    }

    let count = u32_at(cache, VULKAN_HEADER_BYTES)?;
    let mut rest = &cache[VULKAN_HEADER_BYTES + 4..];
    let mut values = Vec::new();
    for _ in 0..count {
        if bytes_at(rest, 0, KEY_BYTES)?.ends_with(DICTIONARY_KEY_ENDING) {
            return Err(CacheError::Dictionary);
        }
        expect_mark(rest, KEY_BYTES + 4, "CPKV")?;
        let value = bytes_at(rest, ENTRY_HEADER_BYTES, u32_at(rest, KEY_BYTES)?)?;
        values.push(value);
        rest = &rest[ENTRY_HEADER_BYTES + value.len()..];
    }
    if rest.is_empty() { Ok(values) } else { Err(CacheError::TrailingBytes(rest.len())) }
}

/// Decompresses an entry's value.
pub(super) fn unpack(value: &[u8]) -> Result<Vec<u8>, CacheError> {
    let length = u32_at(value, 0)?;
    let decoder = StreamingDecoder::new(&value[4..]).map_err(|error| match error {
        FrameDecoderError::DictNotProvided { .. } => CacheError::Dictionary,
        _ => CacheError::NotZstd,
    })?;

    // One byte more than the stated length is enough to tell that the frame is too long.
    let mut unpacked = Vec::new();
    match decoder.take(length as u64 + 1).read_to_end(&mut unpacked) {
        Ok(count) if count == length => Ok(unpacked),
        _ => Err(CacheError::NotZstd),
    }
}

/// Reads the program at the start of an unpacked value.
pub(super) fn read_program(unpacked: &[u8]) -> Result<NvidiaProgram, CacheError> {
    let mark = "NVDANVVM";
    expect_mark(unpacked, 0, mark)?;
    let rest = &unpacked[mark.len()..];
    expect_mark(rest, 0, "NVuc")?;
    let version = u32_at(rest, 4)?;
    if version != 1 {
        return Err(CacheError::UnknownVersion(version));
    }
    let program = bytes_at(rest, 0, u32_at(rest, 24)?)?;

    let mut code_bytes = 0;
    let mut stage_header_bytes = 0;
    let section_count = u32_at(program, 8)? & 0xFFFF;
    for index in 0..section_count {
        let section = bytes_at(program, PROGRAM_HEADER_BYTES + index * SECTION_HEADER_BYTES, 12)?;
        let contents = || bytes_at(program, u32_at(section, 8)?, u32_at(section, 4)?);
        match u32_at(section, 0)? {
            CODE_SECTION => code_bytes += contents()?.len() as u64,
            STAGE_HEADER_SECTION => stage_header_bytes += contents()?.len() as u64,
            _ => {}
        }
    }
    if code_bytes == 0 {
        return Err(CacheError::NoCode);
    }

    let stage_number = u32_at(program, 16)?;
    Ok(NvidiaProgram {
        bytes: program.to_vec(),
        code_bytes,
        binary_size: code_bytes + stage_header_bytes,
        stage: STAGES
            .iter()
            .find(|(number, _)| *number == stage_number)
            .map(|(_, stage)| *stage),
    })
}

fn expect_mark(bytes: &[u8], offset: usize, mark: &'static str) -> Result<(), CacheError> {
    let found = bytes_at(bytes, offset, mark.len())?;
    if found == mark.as_bytes() { Ok(()) } else { Err(CacheError::MissingMark(mark)) }
}

fn bytes_at(bytes: &[u8], offset: usize, length: usize) -> Result<&[u8], CacheError> {
    bytes
        .get(offset..)
        .and_then(|rest| rest.get(..length))
        .ok_or(CacheError::CutOff)
}

fn u32_at(bytes: &[u8], offset: usize) -> Result<usize, CacheError> {
    let word = bytes.get(offset..).and_then(<[u8]>::first_chunk).ok_or(CacheError::CutOff)?;
    Ok(u32::from_le_bytes(*word) as usize)
}
