//! Why an entry of an archive cannot be used.

use crate::files::MIB;
use crate::plan::RecordedId;

const RECORD_AGAIN: &str = "copy or record the archive again";

/// An entry that cannot be used, which costs every pipeline that refers to it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{id} {fault}")]
pub struct EntryError {
    pub id: RecordedId,
    pub(super) fault: EntryFault,
}

/// What is wrong with an entry. Each message follows the entry's name.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum EntryFault {
    #[error("is not in the archive; if another archive has it, join them with fossilize-merge-db")]
    Missing,
    #[error("cannot be read: {0}")]
    Unreadable(String),
    #[error("is damaged: its header has the wrong size; {RECORD_AGAIN}")]
    WrongSize,
    #[error("is damaged: its checksum is wrong; {RECORD_AGAIN}")]
    WrongChecksum,
    #[error("is damaged: its zlib stream does not give the {0} bytes that its header says; {RECORD_AGAIN}")]
    BadCompression(u32),
    #[error("is damaged: its JSON cannot be read ({0}); {RECORD_AGAIN}")]
    BadJson(String),
    #[error("is damaged: it has no valid `{0}`; {RECORD_AGAIN}")]
    BadField(&'static str),
    #[error("is damaged: its LEB128 does not give the words that it says; {RECORD_AGAIN}")]
    BadWords,
    #[error("is in Fossilize's format {0}, and vkarms reads 5 and 6; look for a newer vkarms")]
    UnknownVersion(u64),
    #[error("has {bytes} bytes, which is past the limit of {} MiB", limit / MIB)]
    TooLarge { bytes: u64, limit: u64 },
    #[error("has more than {} MiB of {what} with all that it refers to, which is past the limit", limit / MIB)]
    NeedsTooMuch { what: &'static str, limit: u64 },
    #[error("links libraries that link themselves, or that are nested past the limit of {0}")]
    NestedTooDeeply(usize),
}

impl From<std::io::Error> for EntryFault {
    fn from(error: std::io::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}
