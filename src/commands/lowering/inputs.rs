//! Sorts the paths on the command line of `lowering` into built-in kernels, WGSL files, GLSL twins and a bench file.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::paths::has_ending;
use crate::plan::{Language, ShaderFile};
use crate::shader::{builtin, compile};
use crate::suites::SUITES;
use crate::{Error, Result};

/// The command's paths, by what they are.
#[derive(Debug, Default)]
pub struct LoweringInputs {
    /// The names of built-in kernels.
    pub builtins: Vec<String>,
    /// WGSL files, whether they were named or found in a folder.
    pub wgsl: Vec<PathBuf>,
    /// Shaders in any other language, each of which should be the twin of a WGSL file.
    pub glsl: Vec<PathBuf>,
    pub bench_file: Option<PathBuf>,
}

impl LoweringInputs {
    /// Sorts the paths. A path that does not exist may be the start of some built-in kernels' names. With no paths, the
    /// kernels of every suite are taken.
    pub fn new(paths: &[PathBuf]) -> Result<Self> {
        let mut inputs = Self::default();
        let builtins = builtin::names();
        if paths.is_empty() {
            // This leaves out the kernels of the harness and of calibration, which no arm runs.
            let is_in_a_suite = |name: &&String| SUITES.iter().any(|suite| suite_of(name) == suite.name);
            inputs.builtins.extend(builtins.iter().filter(is_in_a_suite).cloned());
        }

        for path in paths {
            let prefix = path.to_string_lossy().replace('\\', "/").to_lowercase();
            let matching: Vec<String> = builtins
                .iter()
                .filter(|name| name.to_lowercase().starts_with(&prefix))
                .cloned()
                .collect();
            if path.exists() || matching.is_empty() {
                inputs.add_path(path)?;
            } else {
                inputs.builtins.extend(matching);
            }
        }
        Ok(inputs)
    }

    fn add_path(&mut self, path: &Path) -> Result<()> {
        let refuse = |why: &str| Err(Error::Input(format!("{}: {why}", path.display())));
        if !path.exists() {
            return refuse("no such file, and no built-in kernel starts so; `vkarms stats` lists those");
        }

        if path.is_dir() {
            let files = wgsl_files_under(path);
            if files.is_empty() {
                return refuse("holds no .wgsl file; give a WGSL file, or a folder that has some");
            }
            self.wgsl.extend(files);
        } else if has_ending(path, "toml") {
            if self.bench_file.is_some() {
                return refuse("give one bench file at a time");
            }
            self.bench_file = Some(path.into());
        } else {
            match language_by_name(path) {
                Some(Language::Wgsl) => self.wgsl.push(path.into()),
                Some(_) => self.glsl.push(path.into()),
                None => {
                    return refuse(
                        "its name does not tell its language; end it in .wgsl, or .comp for a twin",
                    );
                }
            }
        }
        Ok(())
    }
}

/// The suite to which a built-in kernel belongs, which is the first part of the kernel's name.
pub fn suite_of(kernel: &str) -> &str {
    kernel.split('/').next().unwrap_or_default()
}

fn language_by_name(path: &Path) -> Option<Language> {
    compile::language(&ShaderFile { path: path.into(), ..ShaderFile::default() })
}

/// The WGSL files at any depth under a folder, in order of name. Whatever cannot be read is passed over.
fn wgsl_files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    entries
        .map(DirEntry::into_path)
        .filter(|path| language_by_name(path) == Some(Language::Wgsl))
        .collect()
}
