//! The folder of `--isa`, which gets the driver's internal representations of each row.

use std::collections::hash_map::{Entry, HashMap};
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::StatsJob;
use crate::Result;
use crate::results::Pipeline;
use crate::saving::{Inputs, OutputFolder};
use crate::worker::Targets;
use crate::worker::pool::InspectedRow;

pub struct IsaWriter {
    root: PathBuf,
    /// The folders under it that have been opened, by their paths.
    folders: Mutex<HashMap<PathBuf, OutputFolder>>,
}

impl IsaWriter {
    /// Refuses a folder in which an earlier run's file for one of these jobs has been edited.
    ///
    /// Only the driver knows what else it will give, or a live device's name, so [`Self::save`] checks again.
    pub fn open(root: &Path, jobs: &[StatsJob], targets: &Targets) -> Result<Self> {
        let mut shaders = BTreeMap::<PathBuf, HashSet<String>>::new();
        for part in jobs.iter().flat_map(|job| &job.parts) {
            let name = part.relative_path.clone().unwrap_or_else(|| part.request.kernel.to_string());
            let (folder, file) = place_of(&name);
            shaders.entry(folder).or_default().insert(file);
        }
        for target in targets.offline_names() {
            for (within, files) in &shaders {
                let folder = OutputFolder::open(&root.join(safe(&target)).join(within))?;
                let is_of_a_job =
                    |name: &&str| name.match_indices('.').any(|(end, _)| files.contains(&name[..end]));
                folder
                    .written()
                    .filter(is_of_a_job)
                    .try_for_each(|name| folder.check(name, &Inputs::default()))?;
            }
        }
        OutputFolder::open(root)?.check_writable()?;
        Ok(Self { root: root.into(), folders: Mutex::default() })
    }

    /// Writes the representations of one job's rows, as `TARGET/PATH.ENTRY[.MARK][.VARIANT].COMPILER.KIND.txt`.
    pub fn save(&self, rows: &[InspectedRow]) -> Result<()> {
        let mut taken = HashSet::new();
        for (row, texts) in rows.iter().filter(|(_, texts)| !texts.is_empty()) {
            let (within, shader) = place_of(row.relative_path.as_ref().unwrap_or(&row.name));
            let path = self.root.join(safe(&row.target)).join(within);
            let mut files = Vec::new();
            for (kind, text) in texts {
                // Entry points of several stages may share a name, and one stage may have several executables.
                let marks = [None, Some(row.stage.clone()), row.executable.clone()].into_iter();
                let marks = marks.chain((2..).map(|count: u32| Some(count.to_string())));
                let mut names = marks.map(|mark| file_name(&shader, row, mark, kind));
                files.push((names.find(|name| taken.insert(path.join(name))).unwrap_or_default(), text));
            }
            let mut folders = self.folders.lock().unwrap_or_else(PoisonError::into_inner);
            let folder = match folders.entry(path.clone()) {
                Entry::Occupied(open) => open.into_mut(),
                Entry::Vacant(vacant) => vacant.insert(OutputFolder::open(&path)?),
            };
            folder.write(&files)?;
        }
        Ok(())
    }
}

/// Text as a part of a path, which cannot lead out of the folder.
fn safe(text: &str) -> String {
    let text = text.replace(|c: char| !c.is_alphanumeric() && !".-=".contains(c), "_");
    if text.chars().all(|c| c == '.') { "_".into() } else { text }
}

/// The folder of a shader's files under a target's, and how their names start.
fn place_of(shader: &str) -> (PathBuf, String) {
    let mut parts: Vec<String> = shader.split('/').map(safe).collect();
    let file = parts.pop().unwrap_or_default();
    (parts.into_iter().collect(), file)
}

fn file_name(shader: &str, row: &Pipeline, mark: Option<String>, kind: &str) -> String {
    let kind = kind.to_lowercase().replace("(s)", "");
    let parts = [Some(&row.entry), mark.as_ref(), row.variant.as_ref(), Some(&row.compiler), Some(&kind)];
    let parts: Vec<String> = parts.into_iter().flatten().map(|part| safe(part)).collect();
    format!("{shader}.{}.txt", parts.join("."))
}
