//! Tells one build of a program from another, where both give the same version.

use std::io::Read;
use std::path::Path;
use std::time::UNIX_EPOCH;

use crate::files;

/// How much of an ELF file is searched for its build id. Linkers put that straight after the headers.
const HEADER_BYTES: u64 = 4096;
/// The largest file without a build id that is known by its contents.
const DIGESTED_BYTES: u64 = files::MIB;

/// Text that changes when a program or library does: its linker's build id, or else the digest of a small file, or
/// else its real path, size and time of last change. It is `None` if the file cannot be read.
pub fn of_file(path: &Path) -> Option<String> {
    let file = std::fs::File::open(path).ok()?;
    let metadata = file.metadata().ok()?;
    let mut start = Vec::new();
    (&file).take(HEADER_BYTES).read_to_end(&mut start).ok()?;

    if let Some(id) = elf_build_id(&start) {
        return Some(files::digest(id));
    }
    if metadata.len() <= DIGESTED_BYTES {
        return files::digest_of(start.chain(file)).ok();
    }
    let changed = metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(format!("{} {} {}", path.canonicalize().ok()?.display(), metadata.len(), changed.as_nanos()))
}

/// The contents of the note `NT_GNU_BUILD_ID` at the start of a little-endian ELF file.
fn elf_build_id(start: &[u8]) -> Option<&[u8]> {
    if !start.starts_with(b"\x7fELF") {
        return None;
    }
    // A note has the length of its owner's name, the length of its contents, its type, that name, and the contents.
    (0..start.len()).step_by(4).find_map(|offset| match &start[offset..] {
        [4, 0, 0, 0, length @ 8..=64, 0, 0, 0, 3, 0, 0, 0, b'G', b'N', b'U', 0, rest @ ..] => {
            rest.get(..usize::from(*length))
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_id_is_found_only_in_a_whole_note_of_an_elf_file() {
        let note = b"\x04\0\0\0\x08\0\0\0\x03\0\0\0GNU\0abcdefgh";
        let file = [&b"\x7fELF...."[..], note, b"code"].concat();
        assert_eq!(elf_build_id(&file), Some(&b"abcdefgh"[..]));
        assert_eq!(elf_build_id(&file[..file.len() - 5]), None);
        assert_eq!(elf_build_id(&file[4..]), None);
    }
}
