//! Finds the entries of an archive by their headers, without reading their contents.
//!
//! The file starts with 15 fixed bytes and a version. Each entry then has a tag of 24 hexadecimal digits, a hash of 16,
//! four little-endian `u32`s, and its stored bytes. This is the layout in Fossilize's `fossilize_db.cpp`.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::{Range, RangeInclusive};
use std::path::Path;

use indexmap::IndexMap;

use crate::plan::{RecordedId, RecordedKind};
use crate::{Error, Result};

pub const MAGIC: &[u8] = b"\x81FOSSILIZEDB\0\0\0";
/// The versions of the format that Fossilize itself reads.
pub const VERSIONS: RangeInclusive<u64> = 5..=6;
pub const HEADER_BYTES: usize = 56;
const STORED_RAW: u32 = 1;
const STORED_WITH_ZLIB: u32 = 2;
/// How much of the file is searched at a time for the header that follows some damage.
const SEARCH_BYTES: u64 = 4096;

/// The kind of entry that each tag stands for. Entries with later tags hold nothing that a pipeline needs.
pub const KINDS_BY_TAG: [RecordedKind; 10] = [
    RecordedKind::Application,
    RecordedKind::Sampler,
    RecordedKind::SetLayout,
    RecordedKind::PipelineLayout,
    RecordedKind::Module,
    RecordedKind::RenderPass,
    RecordedKind::GraphicsPipeline,
    RecordedKind::ComputePipeline,
    RecordedKind::ApplicationLink,
    RecordedKind::RayTracingPipeline,
];

/// Where an entry's stored bytes are, and how they are stored.
#[derive(Clone, Copy)]
pub struct EntryPlace {
    pub offset: u64,
    pub stored_bytes: u32,
    /// The CRC-32 of the stored bytes, or 0 if none was taken.
    pub checksum: u32,
    pub unpacked_bytes: u32,
    pub is_compressed: bool,
    /// Whether another entry starts within the stored bytes, so that their size cannot be right.
    pub overlaps_next: bool,
}

impl EntryPlace {
    fn end(&self) -> u64 {
        self.offset + u64::from(self.stored_bytes)
    }
}

struct EntryHeader {
    /// `None` for a tag that [`KINDS_BY_TAG`] lacks.
    id: Option<RecordedId>,
    place: EntryPlace,
}

impl EntryHeader {
    /// Reads the bytes at `position` in the file as a header, if they look like one.
    fn parse(bytes: &[u8; HEADER_BYTES], position: u64) -> Option<Self> {
        let number = |digits: &[u8]| {
            let add_digit =
                |sum: u64, &digit: &u8| Some(sum << 4 | u64::from(char::from(digit).to_digit(16)?));
            digits.iter().try_fold(0, add_digit)
        };
        if bytes[..22] != [b'0'; 22] {
            return None;
        }
        let tag = number(&bytes[22..24])?;
        let hash = number(&bytes[24..40])?;

        let (words, _) = bytes[40..].as_chunks();
        let word = |index: usize| u32::from_le_bytes(words[index]);
        if ![STORED_RAW, STORED_WITH_ZLIB].contains(&word(1)) {
            return None;
        }
        let place = EntryPlace {
            offset: position + HEADER_BYTES as u64,
            stored_bytes: word(0),
            is_compressed: word(1) == STORED_WITH_ZLIB,
            checksum: word(2),
            unpacked_bytes: word(3),
            overlaps_next: false,
        };
        Some(Self { id: KINDS_BY_TAG.get(tag as usize).map(|&kind| RecordedId { kind, hash }), place })
    }
}

/// The places of an archive's entries.
#[derive(Default)]
pub struct ArchiveIndex {
    /// The entries in the file's order. Of several with one name the first counts, as it does in Fossilize.
    pub entries: IndexMap<RecordedId, EntryPlace>,
    pub damaged_ranges: Vec<Range<u64>>,
    pub is_cut_off: bool,
}

impl ArchiveIndex {
    pub fn read(path: &Path) -> Result<Self> {
        let mut scanner = HeaderScanner::open(path).map_err(Error::io(path))?;
        let start = scanner.read_at(0, MAGIC.len() as u64 + 1).map_err(Error::io(path))?;
        let why = match start.strip_prefix(MAGIC) {
            Some(&[version]) if VERSIONS.contains(&version.into()) => {
                return Self::scan(&mut scanner, start.len() as u64).map_err(Error::io(path));
            }
            Some(&[version]) => {
                format!(
                    "it is in Fossilize's format {version}, and vkarms reads 5 and 6; look for a newer vkarms"
                )
            }
            // Fossilize leaves an empty file if the program ends before it records anything.
            _ if start.is_empty() => return Ok(Self::default()),
            _ => "it does not start as a Fossilize archive does; give a .foz that Fossilize's layer recorded"
                .into(),
        };
        Err(Error::Input(why).about(path.display()))
    }

    /// Follows the entries from `position` to the end of the file.
    fn scan(scanner: &mut HeaderScanner, position: u64) -> io::Result<Self> {
        let mut index = Self::default();
        let mut current = scanner.find_from(position)?;
        index.note_gap(position, current.as_ref(), scanner.length);

        while let Some(EntryHeader { id, mut place }) = current {
            current = scanner.header_at(place.end())?;
            if current.is_none() && place.end() != scanner.length {
                // Either this entry's size is damaged or the next header is, so the search starts within this entry.
                current = scanner.find_from(place.offset)?;
                match &current {
                    Some(next) if next.place.offset < place.end() + HEADER_BYTES as u64 => {
                        place.overlaps_next = true;
                    }
                    None if place.end() > scanner.length => {
                        index.is_cut_off = true;
                        break;
                    }
                    next => index.note_gap(place.end(), next.as_ref(), scanner.length),
                }
            }
            if let Some(id) = id {
                index.entries.entry(id).or_insert(place);
            }
        }
        index.entries.shrink_to_fit();
        Ok(index)
    }

    /// Notes any bytes between `start`, where a header was expected, and the next header or the end of the file.
    fn note_gap(&mut self, start: u64, next: Option<&EntryHeader>, file_length: u64) {
        let end = next.map_or(file_length, |next| next.place.offset - HEADER_BYTES as u64);
        if next.is_none() && (1..HEADER_BYTES as u64).contains(&(end - start)) {
            self.is_cut_off = true;
        } else if end > start {
            self.damaged_ranges.push(start..end);
        }
    }
}

/// Looks for headers in a file.
struct HeaderScanner {
    file: BufReader<File>,
    /// Where the next read would start.
    position: u64,
    length: u64,
}

impl HeaderScanner {
    fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let length = file.seek(SeekFrom::End(0))?;
        Ok(Self { file: BufReader::new(file), position: length, length })
    }

    /// Reads `count` bytes, or as many as are left.
    fn read_at(&mut self, position: u64, count: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count.min(self.length.saturating_sub(position)) as usize];
        // A relative seek keeps the buffer, which often holds the next header already.
        self.file.seek_relative(position as i64 - self.position as i64)?;
        self.file.read_exact(&mut bytes)?;
        self.position = position + bytes.len() as u64;
        Ok(bytes)
    }

    fn header_at(&mut self, position: u64) -> io::Result<Option<EntryHeader>> {
        let bytes = self.read_at(position, HEADER_BYTES as u64)?;
        Ok(bytes.first_chunk().and_then(|bytes| EntryHeader::parse(bytes, position)))
    }

    /// The first header that starts at `position` or later.
    fn find_from(&mut self, mut position: u64) -> io::Result<Option<EntryHeader>> {
        while position < self.length {
            let bytes = self.read_at(position, SEARCH_BYTES + HEADER_BYTES as u64 - 1)?;
            let mut candidates = bytes.array_windows().zip(position..);
            if let Some(header) = candidates.find_map(|(bytes, start)| EntryHeader::parse(bytes, start)) {
                return Ok(Some(header));
            }
            position += SEARCH_BYTES;
        }
        Ok(None)
    }
}
