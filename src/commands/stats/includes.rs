//! The files of a folder that have no entry point: includes, or shaders with a mistake.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::path::PathBuf;

use super::jobs::{StageSource, StatsJob};
use crate::plan::ShaderFile;
use crate::results::{Problem, Stats};
use crate::shader::{self, compile};

#[derive(PartialEq, Eq, Hash)]
pub struct Include {
    path: PathBuf,
    relative_path: String,
}

impl Include {
    /// `None` if the part's file never looked like a shader, or `--entry` passed over it.
    pub fn of(part: &StageSource) -> Option<Self> {
        let source = part.request.kernel.source().filter(|source| source.entry.is_none())?;
        compile::language(&ShaderFile { path: source.path.clone(), ..ShaderFile::default() })?;
        Some(Self { path: source.path.clone(), relative_path: part.relative_path.clone()? })
    }
}

/// Lists each as an include. One that is named like a whole shader is an error, unless another file includes it.
pub fn record(files: impl IntoIterator<Item = Include>, jobs: &[StatsJob], record: &mut Stats) {
    let included = LazyCell::new(|| {
        let sources = jobs
            .iter()
            .flat_map(|job| &job.parts)
            .filter_map(|part| part.request.kernel.source());
        let paths: HashSet<_> = sources.map(|source| &source.path).collect();
        paths
            .into_iter()
            .flat_map(|path| shader::included_names(path))
            .collect::<HashSet<_>>()
    });
    for Include { path, relative_path } in files {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let shown = path.display().to_string();
        if shader::promises_an_entry_point(&path) && !included.contains(&*name) {
            let message = format!(
                "{shown}: it has no entry point, and no file here includes it; \
                 check the spelling of `main` or `@compute`, or leave it out with --exclude"
            );
            record
                .errors
                .push(Problem { relative_path: Some(relative_path), ..Problem::of_file(shown, message) });
        } else {
            record.includes.push(shown);
            record.relative_includes.push(relative_path);
        }
    }
}
