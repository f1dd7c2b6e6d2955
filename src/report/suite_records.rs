//! The records of suites' own commands, which each suite presents itself.

use crate::results::{Document, SuiteRecord, not_ours};
use crate::suites::{self, Presentation, RecordingCommand};
use crate::{Error, Result};

pub fn recording(record: &SuiteRecord) -> Option<&'static RecordingCommand> {
    suites::recordings()
        .find(|(command, _)| *command == record.command)
        .map(|(_, recording)| recording)
}

/// Refuses a record of an unknown command, or one that its suite cannot read.
pub fn check(document: &Document) -> Result<()> {
    if let Document::Suite(record) = document {
        try_present(record)?;
    }
    Ok(())
}

/// It is blank for a record that [`check`] refuses.
pub fn present(record: &SuiteRecord) -> Presentation {
    try_present(record).unwrap_or_default()
}

fn try_present(record: &SuiteRecord) -> Result<Presentation> {
    let unknown = || Error::Input(not_ours(format!("there is no command `{:.60}`", record.command)));
    (recording(record).ok_or_else(unknown)?.present)(record)
}
