//! `--names`: the SPIR-V files of the program's build, which give their names to the pipelines that use them.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::plan::Language;
use crate::shader::{compile, fingerprint, reflect};
use crate::words::{counted, listed};
use crate::{Error, Result, files};

/// The files under all the folders of `--names`. Only their digests are kept.
#[derive(Default)]
pub struct BuiltModules {
    folders: Vec<BuildFolder>,
    by_fingerprint: HashMap<String, Vec<BuiltModule>>,
    /// Each name that was chosen among files with the same code, with the names that were passed over.
    passed_over: IndexMap<String, BTreeSet<String>>,
}

/// One value of `--names`.
struct BuildFolder {
    path: PathBuf,
    modules: usize,
    has_matched: bool,
}

/// One SPIR-V file.
struct BuiltModule {
    /// The name that it gives to a pipeline.
    name: String,
    /// The digest of all its words.
    digest: String,
    /// An index into [`BuiltModules::folders`].
    folder: usize,
}

impl BuiltModules {
    /// Reads every SPIR-V file under these folders. A folder that has none is an error.
    pub fn read(folders: &[PathBuf]) -> Result<Self> {
        let mut built = Self::default();
        for (folder, path) in folders.iter().enumerate() {
            let refuse = |why: String| {
                let path = path.display();
                Error::Input(format!("--names {path}: {why}; give the folder of the program's .spv files"))
            };
            path.metadata().map_err(|error| refuse(error.to_string()))?;
            let read = |file: &PathBuf| read_module(file, folder);
            let modules: Vec<_> = spirv_files(path).par_iter().filter_map(read).collect();
            if modules.is_empty() {
                return Err(refuse("no SPIR-V file was found there".into()));
            }

            built.folders.push(BuildFolder {
                path: path.clone(),
                modules: modules.len(),
                has_matched: false,
            });
            for (fingerprint, module) in modules {
                built.by_fingerprint.entry(fingerprint).or_default().push(module);
            }
        }
        Ok(built)
    }

    pub fn is_empty(&self) -> bool {
        self.folders.is_empty()
    }

    /// The name of the file that has this module's code.
    ///
    /// A file that is the very same comes before one that only has the same fingerprint. Of equal files, the one with
    /// the shortest name is taken, so that the name does not depend on the order of a folder's entries.
    pub fn name_of(&mut self, words: &[u32]) -> Option<String> {
        let mut matches: Vec<_> = self.by_fingerprint.get(&fingerprint(words).ok()?)?.iter().collect();
        for module in &matches {
            self.folders[module.folder].has_matched = true;
        }
        let digest = files::digest(bytemuck::cast_slice(words));
        if matches.iter().any(|module| module.digest == digest) {
            matches.retain(|module| module.digest == digest);
        }

        let mut names: BTreeSet<String> = matches.iter().map(|module| module.name.clone()).collect();
        let chosen = names.iter().min_by_key(|name| name.len())?.clone();
        names.remove(&chosen);
        if !names.is_empty() {
            self.passed_over.entry(chosen.clone()).or_default().extend(names);
        }
        Some(chosen)
    }

    /// Tells of each folder that named nothing, and of names that other files could have given as well.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for BuildFolder { path, modules, .. } in self.folders.iter().filter(|folder| !folder.has_matched) {
            warnings.push(format!(
                "--names {}: no pipeline matches its {}; give the folder of the build that ran",
                path.display(),
                counted(*modules, "SPIR-V file")
            ));
        }
        if !self.passed_over.is_empty() {
            let choices = self
                .passed_over
                .iter()
                .map(|(name, others)| format!("{name} (also {})", listed(others)));
            warnings.push(format!(
                "--names took the shortest name where files have the same code: {}",
                listed(choices)
            ));
        }
        warnings
    }
}

/// The files with a SPIR-V ending at any depth under a folder. Whatever cannot be listed is passed over.
fn spirv_files(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).follow_links(true).into_iter().flatten();
    entries
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
        .filter(|path| compile::language_of_path(path) == Some(Language::Spirv))
        .collect()
}

/// A file's fingerprint and description, unless it is no module. A build folder may hold half-written files.
fn read_module(path: &Path, folder: usize) -> Option<(String, BuiltModule)> {
    let words = reflect::words(&files::read(path, compile::SPIRV_LIMIT).ok()?).ok()?;
    let digest = files::digest(bytemuck::cast_slice(&words));
    Some((fingerprint(&words).ok()?, BuiltModule { name: name_of_file(path), digest, folder }))
}

/// A file's name without the endings of its language and stage, such as `blur` for `blur.cs.hlsl.spv`.
///
/// A file that is named only after its stage, as glslang's `frag.spv` is, takes the name of its folder.
fn name_of_file(path: &Path) -> String {
    let is_ending = |part: &str| {
        let file = PathBuf::from(format!("shader.{part}"));
        compile::language_of_path(&file).is_some() || compile::stage_of_name_part(part).is_some()
    };
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut name = &*file_name;
    let mut endings = 0;
    while let Some((stem, ending)) = name.rsplit_once('.')
        && !stem.is_empty()
        && is_ending(ending)
    {
        name = stem;
        endings += 1;
    }

    // `mesh.frag.spv` has a stage among its endings, so its `mesh` is no stage.
    let is_only_a_stage = endings == 1 && ["vert", "frag", "comp"].contains(&name);
    let path = crate::paths::absolute(path);
    match path.parent().and_then(Path::file_name) {
        Some(folder) if is_only_a_stage => folder.to_string_lossy().into(),
        _ => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_loses_only_the_endings_of_languages_and_stages() {
        let files =
            ["a/blur.cs.hlsl.spv", "mesh.frag.spv", "mesh.spv", "sky/frag.spv", "mat.q4_0.spv", ".spv"];
        let names = files.map(|file| name_of_file(Path::new(file)));
        assert_eq!(names, ["blur", "mesh", "mesh", "sky", "mat.q4_0", ".spv"]);
    }
}
