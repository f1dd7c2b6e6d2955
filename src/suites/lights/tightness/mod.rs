//! The command `vkarms tightness`, which measures how tight each culling test is: how many pairs of a light and
//! a cell it admits, against how many are really lit.

mod count;
mod record;
mod run;
mod table;

use clap::{ArgMatches, Args};

pub use self::record::{Admitted, Tightness};
pub use self::run::{TightnessOptions, tightness};
use crate::results::{Document, SuiteRecord};
use crate::suites::{Presentation, RecordingCommand, SuiteAction, SuiteCommand, parse_arguments};
use crate::{Progress, Result};

const NAME: &str = "tightness";

pub const COMMAND: SuiteCommand = SuiteCommand {
    name: NAME,
    about: "Count the pairs that each light test admits",
    add_arguments: TightnessOptions::augment_args,
    action: SuiteAction::Record(RecordingCommand {
        inputs: |matches| parse_arguments::<TightnessOptions>(matches).input.as_slice().to_vec(),
        run: run_command,
        present,
        title: "Tightness of the light tests",
        summary: "the pairs that each light test admits",
        identifying_columns: &["test", "point pairs", "spot pairs"],
    }),
};

fn run_command(matches: &ArgMatches, progress: &dyn Progress) -> Result<SuiteRecord> {
    let record = tightness(&parse_arguments(matches), progress)?;
    Ok(SuiteRecord::new(NAME, &record))
}

fn present(saved: &SuiteRecord) -> Result<Presentation> {
    let record: Tightness = saved.parse()?;
    let wrong = record.results.iter().filter(|row| row.missed_pairs > 0).count();
    Ok(Presentation {
        tables: table::tables(&record),
        answer: table::answer(&record),
        wrong: (wrong, "test(s) missed a lit pair"),
    })
}

impl Tightness {
    /// The record that a document holds, if the document is an undamaged record of `tightness`.
    pub fn of(document: &Document) -> Option<Self> {
        match document {
            Document::Suite(saved) if saved.command == NAME => saved.parse().ok(),
            _ => None,
        }
    }
}

impl From<Tightness> for Document {
    fn from(record: Tightness) -> Self {
        Self::Suite(SuiteRecord::new(NAME, &record))
    }
}
