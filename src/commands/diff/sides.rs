//! Gets the results that `diff` compares: reads saved ones, or compiles shaders as `stats` does.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Diff, Thresholds, diff, diff_places};
use crate::commands::stats::Options;
use crate::paths::has_ending;
use crate::results::{Document, Problem, Stats};
use crate::{Error, Result, files, saving};

/// How much of a file is read to see whether it is JSON.
const SNIFFED_BYTES: u64 = 64;
/// What the two inputs are called, as in the subfolders of `--isa`.
pub const SIDE_NAMES: [&str; 2] = ["old", "new"];

/// Whether a path is to be read as a saved result, and not compiled.
pub fn is_saved_result(path: &Path) -> bool {
    if saving::is_stream(path) || (has_ending(path, "json") && !path.is_dir()) {
        return true;
    }
    let mut start = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(SNIFFED_BYTES).read_to_end(&mut start));
    read.is_ok() && files::decode(&start).trim_start().starts_with('{')
}

/// An old and a new result, or one result with several places.
pub struct Sides {
    /// The paths that the user gave.
    pub paths: Vec<PathBuf>,
    /// A result for each path.
    pub documents: Vec<Document>,
}

impl Sides {
    /// Reads saved results.
    pub fn load(paths: &[PathBuf]) -> Result<Self> {
        let documents = paths.iter().map(Document::load).collect::<Result<_>>()?;
        Ok(Self { paths: paths.into(), documents })
    }

    /// Has `compile` make a result of each of `options.paths` alone. The first result is the second one's base.
    pub fn compile(options: &Options, compile: impl Fn(&Options) -> Result<Stats>) -> Result<Self> {
        let mut records: Vec<Arc<Stats>> = Vec::new();
        for (path, side) in options.paths.iter().zip(SIDE_NAMES) {
            let mut own_options = Options { paths: vec![path.clone()], ..options.clone() };
            if let Some(old) = records.first() {
                own_options.base = Some(Arc::clone(old));
            }
            if options.paths.len() > 1 {
                own_options.isa = options.isa.as_ref().map(|folder| folder.join(side));
            }
            let record = compile(&own_options)?;
            check_usable(&record, records.is_empty())?;
            records.push(record.into());
        }

        let mut records: Vec<Stats> = records.into_iter().map(Arc::unwrap_or_clone).collect();
        if let [old, new] = &mut records[..] {
            match_single_files(old, new, &options.paths);
        }
        Ok(Self {
            paths: options.paths.clone(),
            documents: records.into_iter().map(Document::Stats).collect(),
        })
    }

    /// Compares the two results, or else two places of the one.
    pub fn compare(&self, places: Option<[&str; 2]>, thresholds: &Thresholds) -> Result<Diff> {
        let compared = match &self.documents[..] {
            [old, new] => diff(old, new, thresholds),
            [run] => diff_places(run, places, thresholds),
            _ => Err(Error::Input("give one input or two".into())),
        };
        let paths: Vec<String> = self.paths.iter().map(|path| path.display().to_string()).collect();
        compared.map_err(|error| Error::Input(format!("{}: {error}", paths.join(" and "))))
    }
}

/// Refuses a run that was interrupted, or that has no row because of a mistake in the command. A shader that does not
/// compile is for the comparison to judge, unless that leaves the old side with nothing.
fn check_usable(record: &Stats, is_old: bool) -> Result<()> {
    if record.stopped.is_some() {
        return Err(Error::Interrupted);
    }
    let is_of_command = |problem: &&Problem| {
        problem.is_of_target() || (record.pipelines.is_empty() && (is_old || problem.relative_path.is_none()))
    };
    match record.errors.iter().find(is_of_command) {
        Some(problem) => Err(Error::Input(problem.to_string())),
        None => Ok(()),
    }
}

/// If each side was given as one file, gives the old file the new one's name, so that their rows match.
fn match_single_files(old: &mut Stats, new: &Stats, paths: &[PathBuf]) {
    let is_named = |path: &Path, relative: &str| path.file_name().is_some_and(|name| name == relative);
    let [old_path, new_path] = paths else { return };
    let of_rows = new.pipelines.iter().map(|row| &row.relative_path);
    let mut new_names = of_rows.chain(new.errors.iter().map(|error| &error.relative_path)).flatten();
    let Some(new_name) = new_names.find(|name| is_named(new_path, name)) else { return };

    let envelope = &mut old.envelope;
    let problems = envelope.errors.iter_mut().chain(&mut envelope.skipped);
    let of_rows = old.pipelines.iter_mut().map(|row| &mut row.relative_path);
    for name in of_rows.chain(problems.map(|problem| &mut problem.relative_path)).flatten() {
        if is_named(old_path, name) {
            name.clone_from(new_name);
        }
    }
}
