//! One kernel on one target: a row for each of its entry points, or why there is none.

use std::path::{Path, PathBuf};

use crate::plan::{Module, Subgroups};
use crate::results::{Omission, Pipeline};
use crate::shader::{Built, Request};
use crate::worker::pool::Station;
use crate::{Error, Result, files};

pub struct Job {
    pub request: Request,
    pub subgroups: Subgroups,
    pub relative_path: Option<String>,
    pub variant: Option<String>,
}

#[derive(Default)]
pub struct Answer {
    pub rows: Vec<Pipeline>,
    pub skipped: Vec<Omission>,
    pub errors: Vec<Omission>,
    /// The command line's constants that the shader declares.
    pub applied: Vec<String>,
}

impl Job {
    /// `isa` is the folder for the driver's internal representations.
    pub fn answer(&self, station: &mut Station, isa: Option<&Path>) -> Answer {
        let built = station.shaders.build(&self.request);
        let built = built
            .unwrap_or_else(|error| Built { entries: vec![(None, Err(error.into()))], applied: Vec::new() });
        let mut answer = Answer { applied: built.applied, ..Answer::default() };
        for (entry, module) in built.entries {
            let target = module.is_ok().then(|| station.target().into());
            let omission = |error: Error| Omission {
                path: self.to_string(),
                relative_path: self.relative_path.clone(),
                entry,
                variant: self.variant.clone(),
                target,
                message: error.to_string(),
            };
            match module.map_err(Error::from).map(|module| self.row(station, module, isa)) {
                Ok(Ok(row)) => answer.rows.push(row),
                Err(Error::Interrupted) | Ok(Err(Error::Interrupted)) => break,
                Err(error @ Error::Unsupported(_)) => answer.skipped.push(omission(error)),
                Err(error) | Ok(Err(error)) => answer.errors.push(omission(error)),
            }
        }
        answer
    }

    fn row(&self, station: &mut Station, module: Module, isa: Option<&Path>) -> Result<Pipeline> {
        let (row, texts) = station.inspect(module, self.subgroups, isa.is_some())?;
        let row =
            Pipeline { relative_path: self.relative_path.clone(), variant: self.variant.clone(), ..row };
        for (folder, (kind, text)) in isa.iter().cycle().zip(texts) {
            files::write(&isa_path(folder, &row, &kind), text)?;
        }
        Ok(row)
    }
}

impl std::fmt::Display for Job {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.request.kernel.fmt(f)
    }
}

/// `FOLDER/target/path.entry[.variant].compiler.kind.txt`, which no name can lead out of the folder.
fn isa_path(folder: &Path, row: &Pipeline, kind: &str) -> PathBuf {
    let safe = |text: &str| {
        let text = text.replace(|c: char| !c.is_alphanumeric() && !".-=".contains(c), "_");
        if text.chars().all(|c| c == '.') { "_".into() } else { text }
    };
    let shader =
        row.relative_path.as_ref().unwrap_or(&row.name).split('/').map(safe).collect::<Vec<_>>().join("/");
    let kind = kind.to_lowercase().replace("(s)", "");
    let parts = [Some(&row.entry), row.variant.as_ref(), Some(&row.compiler), Some(&kind)];
    let parts: Vec<_> = parts.into_iter().flatten().map(|part| safe(part)).collect();
    folder.join(safe(&row.target)).join(format!("{shader}.{}.txt", parts.join(".")))
}
