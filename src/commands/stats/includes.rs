//! Deals with the files in a folder that have no entry point. Such a file is either an include, or a shader with a
//! mistake, such as a misspelt `main`.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::path::PathBuf;

use super::jobs::{StageSource, StatsJob};
use crate::plan::ShaderFile;
use crate::results::{Problem, Stats};
use crate::shader::{self, compile};

/// A file that is named like shader source, and has no entry point.
#[derive(PartialEq, Eq, Hash)]
pub struct PossibleInclude {
    path: PathBuf,
    relative_path: String,
}

impl PossibleInclude {
    /// Describes a source in which no entry point was found. Returns `None` if the file's name is not that of a shader,
    /// or if only the entry point of `--entry` was looked for.
    pub fn of(source: &StageSource) -> Option<Self> {
        let file = source.request.kernel.source()?;
        let language_by_name =
            compile::language(&ShaderFile { path: file.path.clone(), ..ShaderFile::default() });
        if file.entry.is_some() || language_by_name.is_none() {
            return None;
        }
        Some(Self { path: file.path.clone(), relative_path: source.relative_path.clone()? })
    }
}

/// Lists each file in the record as an include. But a file that is named like a complete shader is an error, unless one
/// of the jobs' files includes it.
pub fn add_to_record(
    files: impl IntoIterator<Item = PossibleInclude>,
    jobs: &[StatsJob],
    record: &mut Stats,
) {
    // Finding these names reads every file again, so it is done only if they are needed.
    let included_names = LazyCell::new(|| names_included_by(jobs));
    for PossibleInclude { path, relative_path } in files {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let shown_path = path.display().to_string();
        if shader::promises_an_entry_point(&path) && !included_names.contains(&*name) {
            let message = format!(
                "{shown_path}: it has no entry point, and no file here includes it; \
                 check the spelling of `main` or `@compute`, or leave it out with --exclude"
            );
            let problem = Problem::of_file(shown_path, message);
            record.errors.push(Problem { relative_path: Some(relative_path), ..problem });
        } else {
            record.includes.push(shown_path);
            record.relative_includes.push(relative_path);
        }
    }
}

/// The names of all the files that the jobs' files include.
fn names_included_by(jobs: &[StatsJob]) -> HashSet<String> {
    let files = jobs
        .iter()
        .flat_map(|job| &job.sources)
        .filter_map(|source| source.request.kernel.source());
    let paths: HashSet<&PathBuf> = files.map(|file| &file.path).collect();
    paths.into_iter().flat_map(|path| shader::included_names(path)).collect()
}
