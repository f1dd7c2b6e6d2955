//! Finds and preprocesses the built-in kernels' *twins*: the WGSL versions of their GLSL, which Tint, naga and Dawn
//! take.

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
    /// A folder whose twins replace the embedded ones of the same name.
    pub folder: Option<PathBuf>,
}

impl TwinFinder {
    /// A finder that looks in a user's folder first. A folder that replaces no twin is refused, since the embedded ones
    /// would run unnoticed.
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

    /// Does what [`Self::source`] does, with `edit` applied to each file. `manifest` is shaderc's, which declares the kernel.
    pub fn expand(&self, kernel: &str, manifest: &Manifest, edit: SourceEditor) -> Result<Expanded> {
        if let Some(reason) = manifest.exemption(kernel) {
            return Err(Error::Unsupported(reason));
        }
        let name = format!("{}.wgsl", crate::results::source_of(kernel));
        let Some((path, text)) = self.read(Path::new(&name))? else {
            return Err(Error::Unsupported(format!("{kernel} has no twin; write {FOLDER}/{name}")));
        };
        let variant = manifest
            .kernels
            .get(kernel)
            .ok_or_else(|| builtin::missing_kernel_error(kernel))?;

        let load = |name: &str, importer: &Path| {
            let (path, text) = self.read_import(name, importer)?;
            let edited = edit(&path, text);
            Ok((path, edited))
        };
        compile::preprocess(&path, &edit(&path, text), &variant.defines, &load)
    }

    /// A digest that changes whenever Tint's output for any variant of a source could. Comments and spacing do not count.
    pub fn hash(&self, manifest: &Manifest) -> Result<String> {
        let mut words = vec![DAWN_VERSION.to_owned()];
        for kernel in manifest.kernels.keys() {
            let expanded = self.expand(kernel, manifest, AS_WRITTEN)?;
            words.push(kernel.clone());
            words.extend(expanded.text.split_whitespace().map(String::from));
        }
        Ok(digest(words.join(" ")))
    }

    /// Reads an imported file, from beside `importer` or else from the top of the folder.
    fn read_import(&self, name: &str, importer: &Path) -> Result<(PathBuf, String)> {
        let in_overlay = self.folder.as_ref().and_then(|folder| importer.strip_prefix(folder).ok());
        let relative_importer = in_overlay.or(importer.strip_prefix(FOLDER).ok()).unwrap_or(importer);
        if let Some(beside) = self.read(&tidy(&relative_importer.with_file_name(name)))? {
            return Ok(beside);
        }
        let at_top = self.read(Path::new(name))?;
        at_top.ok_or_else(|| Error::Input(format!("cannot find `{name}` beside it or in {FOLDER}")))
    }

    /// The path to show and the text of a file, from the user's folder if it is there, and else from the embedded files.
    fn read(&self, name: &Path) -> Result<Option<(PathBuf, String)>> {
        if let Some(folder) = &self.folder {
            let path = folder.join(name);
            if path.is_file() {
                let text = compile::read_source(&path)?;
                return Ok(Some((path, text)));
            }
        }
        let Some(file) = RunnerFiles::get(&name.to_string_lossy().replace('\\', "/")) else {
            return Ok(None);
        };
        Ok(Some((Path::new(FOLDER).join(name), String::from_utf8_lossy(&file.data).into_owned())))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::plan::{KernelSource, Module};
    use crate::shader::{CompileRequest, Compiler, Memo, build};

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
                let twin = build(&request, &mut Memo::default(), &()).into_only_module(&request.kernel);
                match twin.map(|twin| interface(&twin)) {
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
