//! `tune`, whose search is kept even if nobody asked for it to be saved.

use super::arguments::running::TuneArgs;
use super::output::{Destination, WrongCount};
use super::terminal::{TerminalProgress, say};
use super::{CommandStatus, this_program};
use crate::results::{CaseSearch, Document, Fate, Tune};
use crate::tune::{Options, tune};
use crate::{Result, bench_file, paths};

#[derive(clap::Args)]
#[group(skip)]
pub struct TuneCommandArgs {
    #[command(flatten)]
    options: TuneArgs,
    #[command(flatten)]
    output: Destination,
}

pub fn run(TuneCommandArgs { options, output }: TuneCommandArgs) -> Result<CommandStatus> {
    let options = Options::from(options);
    // The search that is resumed may be replaced, since the new one holds all of it.
    output.check(|| bench_file::inputs(&options.file, &options.params))?;
    let named = output.json_file().cloned();
    let spare = named
        .is_none()
        .then(|| tempfile::Builder::new().prefix("vkarms-tune-").suffix(".json").tempfile().ok());
    let spare = spare.flatten().map(tempfile::NamedTempFile::into_temp_path);
    let checkpoint = named.or(spare.as_deref().map(Into::into));
    let record = tune(
        &Options { worker: this_program(), checkpoint: checkpoint.clone(), ..options },
        &TerminalProgress::start(),
    )?;

    let wrong = wrong(&record);
    let is_stopped = record.bench.stopped.is_some();
    let document = Document::Tune(record);
    let outcome = output.emit(&document, wrong);
    if let Some(path) = checkpoint.filter(|_| is_stopped) {
        spare
            .and_then(|spare| spare.keep().ok())
            .into_iter()
            .try_for_each(|path| document.save(path))?;
        say(&format!("To go on, add --resume {}", paths::as_quoted_argument(&path)));
    }
    outcome
}

/// A wrong candidate is what the search is there to weed out. It is a failure only if the answer cannot stand.
fn wrong(record: &Tune) -> WrongCount {
    let count = |search: &CaseSearch| {
        if search.doubts_reference() || search.ranked().is_empty() {
            return search.with(Fate::Wrong).count();
        }
        let is_trusted = |arm: &String| {
            [&search.baseline, &search.reference]
                .iter()
                .any(|name| name.as_ref() == Some(arm))
        };
        let finalists = record.bench.results.iter().filter(|result| result.case == search.case);
        finalists.filter(|result| result.is_wrong() && is_trusted(&result.arm)).count()
    };
    WrongCount(record.search.cases.iter().map(count).sum(), "wrong output(s)")
}
