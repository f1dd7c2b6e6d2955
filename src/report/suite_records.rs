//! Presents the records of commands that suites add. Only the suite knows such a record's fields, so this module
//! finds the suite and asks it.

use crate::Result;
use crate::results::{Document, SuiteRecord, unrecognised_results};
use crate::suites::{self, Presentation, RecordingCommand};

/// The suite's command that wrote a record, if this build has it.
pub fn recording(record: &SuiteRecord) -> Option<&'static RecordingCommand> {
    suites::recording_commands()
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

/// The record's tables and answer. They are blank for a record that [`check`] refuses.
pub fn present(record: &SuiteRecord) -> Presentation {
    try_present(record).unwrap_or_default()
}

fn try_present(record: &SuiteRecord) -> Result<Presentation> {
    let Some(recording) = recording(record) else {
        return Err(unrecognised_results(format!("there is no command `{:.60}`", record.command)));
    };
    (recording.present)(record)
}
