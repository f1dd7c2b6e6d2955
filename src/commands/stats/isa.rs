//! `stats --isa DIR`: saves the driver's internal representations of each row, such as its assembly.
//!
//! Each goes to `DIR/[PLACE/]TARGET/PATH.ENTRY[.SUFFIX][.VARIANT].COMPILER.KIND.txt`. The suffix is there only if the name
//! would otherwise be taken.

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

/// Writes into the folder of `--isa`. All threads share one writer.
pub struct IsaWriter {
    root: PathBuf,
    /// The folders under the root that have been opened, by their paths.
    folders: Mutex<HashMap<PathBuf, OutputFolder>>,
}

impl IsaWriter {
    /// Opens the folder. Fails early if the user has edited a file that an earlier run wrote for one of these jobs.
    ///
    /// Only the driver knows which files there will be, and what a live device is called, so [`Self::save`] checks
    /// again.
    pub fn open(root: &Path, jobs: &[StatsJob], targets: &Targets) -> Result<Self> {
        let mut shaders_by_folder = BTreeMap::<PathBuf, HashSet<String>>::new();
        let mut paths = HashSet::new();
        for job in jobs {
            for source in &job.sources {
                paths.insert(
                    source
                        .relative_path
                        .clone()
                        .unwrap_or_else(|| source.request.kernel.to_string()),
                );
            }
            if let Some(archived) = &job.archived {
                paths.insert(archived.relative_path().into());
            }
        }
        for path in paths {
            let (subfolder, shader) = split_shader_path(&path);
            shaders_by_folder.entry(subfolder).or_default().insert(shader);
        }

        for target in targets.offline_names() {
            for (subfolder, shaders) in &shaders_by_folder {
                let folder = OutputFolder::open(&root.join(safe_name(&target)).join(subfolder))?;
                // A file belongs to a shader if its name starts with the shader's name and a dot.
                let is_of_a_job =
                    |name: &str| name.match_indices('.').any(|(end, _)| shaders.contains(&name[..end]));
                for name in folder.written().filter(|name| is_of_a_job(name)) {
                    folder.check(name, &Inputs::default())?;
                }
            }
        }

        OutputFolder::open(root)?.check_writable()?;
        Ok(Self { root: root.into(), folders: Mutex::default() })
    }

    /// Writes the internal representations of one job's rows.
    pub fn save(&self, rows: &[InspectedRow]) -> Result<()> {
        let mut taken_paths = HashSet::new();
        for (row, representations) in rows {
            if representations.is_empty() {
                continue;
            }
            let (subfolder, shader) = split_shader_path(row.relative_path.as_ref().unwrap_or(&row.name));
            let mut folder_path = self.root.clone();
            folder_path.extend(row.on.as_deref().map(safe_name));
            folder_path.extend([safe_name(&row.target).into(), subfolder]);

            let mut files = Vec::new();
            for (kind, text) in representations {
                let mut names = possible_file_names(&shader, row, kind);
                let name = names
                    .find(|name| !taken_paths.contains(&folder_path.join(name)))
                    .unwrap_or_default();
                taken_paths.insert(folder_path.join(&name));
                files.push((name, text));
            }

            let mut folders = self.folders.lock().unwrap_or_else(PoisonError::into_inner);
            let folder = match folders.entry(folder_path.clone()) {
                Entry::Occupied(open) => open.into_mut(),
                Entry::Vacant(vacant) => vacant.insert(OutputFolder::open(&folder_path)?),
            };
            folder.write(&files)?;
        }
        Ok(())
    }
}

/// Turns any text into one component of a path, which cannot lead out of its folder.
fn safe_name(text: &str) -> String {
    let is_unsafe = |character: char| !character.is_alphanumeric() && !".-=".contains(character);
    let name = text.replace(is_unsafe, "_");
    if name.chars().all(|character| character == '.') { "_".into() } else { name }
}

/// Splits a shader's path into the subfolder for its files, and the name with which those files start.
fn split_shader_path(path: &str) -> (PathBuf, String) {
    let mut components: Vec<String> = path.split('/').map(safe_name).collect();
    let name = components.pop().unwrap_or_default();
    (components.into_iter().collect(), name)
}

/// The names that the file of one representation may have, best first and without end.
///
/// Entry points of several stages may share a name, and one stage may have several executables. So after the plain name
/// come names with the stage, the executable, and then 2, 3 and so on as a suffix.
fn possible_file_names(shader: &str, row: &Pipeline, kind: &str) -> impl Iterator<Item = String> {
    let words = [None, Some(row.stage.clone()), row.executable.clone()];
    let numbers = (2..).map(|number: u32| Some(number.to_string()));
    words
        .into_iter()
        .chain(numbers)
        .map(move |suffix| file_name(shader, row, suffix.as_ref(), kind))
}

fn file_name(shader: &str, row: &Pipeline, suffix: Option<&String>, kind: &str) -> String {
    let kind = kind.to_lowercase().replace("(s)", "");
    let parts = [Some(&row.entry), suffix, row.variant.as_ref(), Some(&row.compiler), Some(&kind)];
    let parts: Vec<String> = parts.into_iter().flatten().map(|part| safe_name(part)).collect();
    format!("{shader}.{}.txt", parts.join("."))
}
