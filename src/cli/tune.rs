//! `vkarms tune`. It always checkpoints its search, to a temporary file if `-o` names no JSON file, so that a search
//! which is interrupted can be resumed.

use tempfile::TempPath;

use super::arguments::running::TuneArgs;
use super::output::{Destination, WrongCount};
use super::progress::{TerminalProgress, print_to_stderr};
use super::{CommandStatus, worker_program};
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
    // The file given to --resume is not listed as an input. It may be replaced, since the new search holds all of it.
    output.check(|| bench_file::inputs(&options.file, &options.params))?;

    let json_file = output.json_file().cloned();
    let temporary = if json_file.is_none() { create_temporary_checkpoint() } else { None };
    let checkpoint = json_file.or(temporary.as_deref().map(Into::into));
    let options = Options { worker: worker_program(), checkpoint: checkpoint.clone(), ..options };
    let record = tune(&options, &TerminalProgress::start())?;

    let count = record
        .search
        .cases
        .iter()
        .map(|search| count_fatal_wrong_outputs(&record, search))
        .sum();
    let is_stopped = record.bench.stopped.is_some();
    let document = Document::Tune(record);
    let status = output.emit(&document, WrongCount::of(count, "wrong output"));

    if is_stopped && let Some(checkpoint) = checkpoint {
        if let Some(temporary) = temporary
            && let Ok(kept) = temporary.keep()
        {
            document.save(kept)?;
        }
        print_to_stderr(&format!("To go on, add --resume {}", paths::as_quoted_argument(&checkpoint)));
    }
    status
}

/// A file that is deleted when it is dropped. If none can be made, the search runs without a checkpoint.
fn create_temporary_checkpoint() -> Option<TempPath> {
    let file = tempfile::Builder::new()
        .prefix("vkarms-tune-")
        .suffix(".json")
        .tempfile()
        .ok()?;
    Some(file.into_temp_path())
}

/// Counts the wrong outputs of one case that make the command exit with 1.
///
/// A search is there to weed out wrong candidates, so they count only if its answer cannot stand: the reference is in
/// doubt, or no candidate is right. A wrong baseline or reference always counts.
fn count_fatal_wrong_outputs(record: &Tune, search: &CaseSearch) -> usize {
    if search.doubts_reference() || search.ranked().is_empty() {
        return search.with(Fate::Wrong).count();
    }
    let is_trusted =
        |arm: &String| search.baseline.as_ref() == Some(arm) || search.reference.as_ref() == Some(arm);
    let finalists = record.bench.results.iter().filter(|result| result.case == search.case);
    finalists.filter(|result| result.is_wrong() && is_trusted(&result.arm)).count()
}
