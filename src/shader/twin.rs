//! The WGSL twins of the built-in kernels.

use std::path::{Path, PathBuf};

use super::builtin::{self, Manifest};
use super::compile::{self, AS_WRITTEN, Expanded, SourceEditor};
use crate::files::digest;
use crate::node::{DAWN_VERSION, RunnerFiles};
use crate::paths::tidy;
use crate::{Error, Result};

/// Where the twins are in a checkout. Messages name the embedded ones by this path too.
pub const FOLDER: &str = "tools/webgpu";

/// Where to find twins: in a folder laid out like [`FOLDER`], and else among the embedded ones.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct TwinFinder {
    pub folder: Option<PathBuf>,
}

impl TwinFinder {
    /// A user's folder. One that replaces no twin is refused, since the embedded ones would run unnoticed.
    pub fn overlay(folder: &Path) -> Result<Self> {
        if RunnerFiles::iter().any(|name| name.ends_with(".wgsl") && folder.join(&*name).is_file()) {
            return Ok(Self { folder: Some(folder.into()) });
        }
        Err(Error::Input(format!(
            "{}: holds no twin; lay it out like {FOLDER}, as SUITE/KERNEL.wgsl",
            folder.display()
        )))
    }

    /// A built-in kernel's WGSL, preprocessed for its variant.
    pub fn source(&self, kernel: &str) -> Result<Expanded> {
        self.expand(kernel, &builtin::manifest(kernel)?, AS_WRITTEN)
    }

    /// The same, given the shaderc manifest that declares the kernel, and with each file edited.
    pub fn expand(&self, kernel: &str, manifest: &Manifest, edit: SourceEditor) -> Result<Expanded> {
        if let Some(reason) = manifest.exemption(kernel) {
            return Err(Error::Unsupported(reason));
        }
        let name = format!("{}.wgsl", crate::results::source_of(kernel));
        let missing = || Error::Unsupported(format!("{kernel} has no twin; write {FOLDER}/{name}"));
        let (path, text) = self.read(Path::new(&name))?.ok_or_else(missing)?;
        let defines = &manifest.kernels.get(kernel).ok_or_else(|| builtin::missing(kernel))?.defines;
        let load = |name: &str, from: &Path| {
            self.import(name, from).map(|(path, text)| (path.clone(), edit(&path, text)))
        };
        compile::preprocess(&path, &edit(&path, text), defines, &load)
    }

    /// Changes when Tint's output for any variant of a source could, and not with its comments.
    pub fn hash(&self, manifest: &Manifest) -> Result<String> {
        let mut words = vec![DAWN_VERSION.to_owned()];
        for kernel in manifest.kernels.keys() {
            words.push(kernel.clone());
            words.extend(
                self.expand(kernel, manifest, AS_WRITTEN)?
                    .text
                    .split_whitespace()
                    .map(String::from),
            );
        }
        Ok(digest(words.join(" ")))
    }

    /// Looks beside the importing file, and then at the top of the folder.
    fn import(&self, name: &str, from: &Path) -> Result<(PathBuf, String)> {
        let roots = self.folder.as_deref().into_iter().chain([Path::new(FOLDER)]);
        let from = roots.filter_map(|root| from.strip_prefix(root).ok()).next().unwrap_or(from);
        let beside = self.read(&tidy(&from.with_file_name(name)))?;
        let found = if beside.is_some() { beside } else { self.read(Path::new(name))? };
        found.ok_or_else(|| Error::Input(format!("cannot find `{name}` beside it or in {FOLDER}")))
    }

    fn read(&self, name: &Path) -> Result<Option<(PathBuf, String)>> {
        if let Some(path) = self
            .folder
            .as_ref()
            .map(|folder| folder.join(name))
            .filter(|path| path.is_file())
        {
            return compile::read_source(&path).map(|text| Some((path, text)));
        }
        let file = RunnerFiles::get(&name.to_string_lossy().replace('\\', "/"));
        Ok(file.map(|file| (Path::new(FOLDER).join(name), String::from_utf8_lossy(&file.data).into_owned())))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::plan::{KernelSource, Module};
    use crate::shader::{CompileRequest, Compiler, build};

    /// What a plan relies on: the workgroup size, and the names of the bindings.
    fn interface(module: &Module) -> ([u32; 3], BTreeSet<String>) {
        let used = module.placements.iter().filter(|placement| placement.actual.is_some());
        (module.reflection.workgroup_size, used.filter_map(|placement| placement.name.clone()).collect())
    }

    #[test]
    fn every_kernel_has_a_twin_that_fits_its_plans_or_a_reason_not_to() {
        let mut faults = Vec::new();
        for name in builtin::names()
            .iter()
            .filter(|name| builtin::manifest(name).unwrap().no_twin.is_none())
        {
            let glsl = builtin::module(name).unwrap();
            let declared = glsl.placements.iter().filter_map(|placement| placement.name.clone()).collect();
            for compiler in [Compiler::Tint, Compiler::Naga] {
                let request =
                    CompileRequest::new(&KernelSource::Builtin(name.clone()).into(), compiler.into());
                match build(&request, &mut Default::default(), &())
                    .only(&request.kernel)
                    .map(|twin| interface(&twin))
                {
                    Ok((size, names))
                        if size == glsl.reflection.workgroup_size && names.is_subset(&declared) => {}
                    Ok(twin) => {
                        faults.push(format!("{name}: {:?} in GLSL, {twin:?} in WGSL", interface(&glsl)));
                    }
                    Err(error) => faults.push(format!("{name}, {compiler:?}: {error}")),
                }
            }
        }
        assert!(faults.is_empty() && !builtin::names().is_empty(), "{}", faults.join("\n"));
    }

    #[test]
    fn a_missing_twin_is_told_from_an_exemption() {
        let mut manifest = Manifest::default();
        let why = |manifest: &Manifest| {
            TwinFinder::default()
                .expand("new/kernel", manifest, AS_WRITTEN)
                .unwrap_err()
                .to_string()
        };
        assert_eq!(why(&manifest), "new/kernel has no twin; write tools/webgpu/new/kernel.wgsl");
        manifest.no_twin = Some("it reads a clock".into());
        assert_eq!(why(&manifest), "WebGPU cannot express new/kernel: it reads a clock");
    }
}
