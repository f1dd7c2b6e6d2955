//! Regenerates `spirv/` from the built-in kernels' sources, in a checkout. `builtin.rs` reads what it writes.

mod sources;

use std::path::{Path, PathBuf};

use self::sources::{KernelFile, list_files};
use super::builtin::{Defines, GLSL_FOLDER, Manifest, ManifestVariant};
use super::compile::AS_WRITTEN;
use super::twin::{self, TwinFinder};
use super::{CompileRequest, Compiler, Memo, tint};
use crate::plan::{Constants, KernelSource, Module, ShaderFile};
use crate::results::source_of;
use crate::saving::OutputKind;
use crate::{Error, Progress, Result, files};

const MODULE: OutputKind =
    OutputKind { name: "SPIR-V", recognises: |bytes| super::reflect::words(bytes).is_ok() };
const MANIFEST: OutputKind = OutputKind {
    name: "the manifest of a kernel",
    recognises: |bytes| files::decode(bytes).contains("\"source_hash\""),
};

/// What [`generate`] is to rebuild.
#[derive(Clone, Debug, Default)]
pub struct GenerateOptions {
    /// Only kernels whose names start with one of these. With none, every kernel.
    pub prefixes: Vec<String>,
    /// Also regenerate Tint's SPIR-V of the WGSL twins, which needs node.
    pub tint: bool,
    /// Rebuild files that are up to date too.
    pub force: bool,
    /// Write nothing; list what is stale, and exit 1 if anything is.
    pub check: bool,
}

impl GenerateOptions {
    fn selects(&self, name: &str) -> bool {
        self.prefixes.is_empty() || self.prefixes.iter().any(|prefix| name.starts_with(prefix))
    }
}

/// What a run did, or under `check` would have done.
#[derive(Debug, Default)]
pub struct GeneratedChanges {
    /// One line for each source that was stale and each file that had no source.
    pub stale: Vec<String>,
    /// The error of each source that did not compile. Its old modules are left as they were.
    pub errors: Vec<String>,
}

/// Brings `spirv/` up to date in the checkout at the working directory.
pub fn generate(options: &GenerateOptions, progress: &dyn Progress) -> Result<GeneratedChanges> {
    let glsl = Path::new(GLSL_FOLDER);
    if !glsl.is_dir() || !Path::new("spirv").is_dir() {
        return Err(Error::Input("no glsl/ and spirv/ here; run this from the root of a checkout".into()));
    }
    let paths = list_files(glsl);
    let names: Vec<_> = paths.iter().filter_map(|path| path.strip_suffix(".comp")).collect();
    let shaderc = CompilerFolder { path: "spirv/shaderc".into(), options };
    let tint = CompilerFolder { path: "spirv/tint".into(), options };

    let mut changes = GeneratedChanges::default();
    let mut names_with_twins = names.clone();
    for (index, name) in names.iter().enumerate().filter(|(_, name)| options.selects(name)) {
        if progress.cancelled() {
            return Err(Error::Interrupted);
        }
        progress.advance(index as u64, names.len() as u64, name);

        let mut refresh_source = || {
            let file = KernelFile::read(glsl, name)?;
            shaderc.refresh(name, &file.hash, &mut changes.stale, || build_glsl(&file, glsl))?;
            if file.no_twin.is_some() {
                names_with_twins.retain(|other| other != name);
            } else if options.tint
                && let Some(declared) = shaderc.manifest(name)
            {
                let twins = TwinFinder { folder: Some(twin::FOLDER.into()) };
                let hash = twins.hash(&declared)?;
                tint.refresh(name, &hash, &mut changes.stale, || build_twin(&twins, &declared, progress))?;
            }
            Ok(())
        };
        match refresh_source() {
            Ok(()) => {}
            Err(error @ Error::Environment(_)) => return Err(error),
            Err(error) => changes.errors.push(error.to_string()),
        }
    }

    shaderc.remove_orphans(&names, &mut changes.stale)?;
    if options.tint {
        tint.remove_orphans(&names_with_twins, &mut changes.stale)?;
    }
    Ok(changes)
}

/// What one compiler made of one source file.
struct GeneratedModules {
    manifest: Manifest,
    /// Each kernel's name and SPIR-V.
    modules: Vec<(String, Vec<u32>)>,
}

impl GeneratedModules {
    fn new(source_hash: String, no_twin: Option<String>) -> Self {
        Self { manifest: Manifest { source_hash, no_twin, ..Manifest::default() }, modules: Vec::new() }
    }

    fn add(&mut self, kernel: &str, defines: &Defines, module: Module) {
        let variant = ManifestVariant { defines: defines.clone(), bindings: module.placements };
        self.manifest.kernels.insert(kernel.into(), variant);
        self.manifest.options = module.options;
        self.modules.push((kernel.into(), module.words));
    }
}

/// Compiles every variant of a GLSL file with shaderc. A note, such as that the optimiser failed, counts as an error.
fn build_glsl(file: &KernelFile, glsl: &Path) -> Result<GeneratedModules> {
    let mut generated = GeneratedModules::new(file.hash.clone(), file.no_twin.clone());
    for (name, defines) in &file.kernels {
        let kernel = KernelSource::File(ShaderFile {
            path: file.path.clone(),
            includes: vec![glsl.into()],
            defines: defines.clone(),
            ..ShaderFile::default()
        });
        let request = CompileRequest { kernel, ..CompileRequest::default() };
        let result = super::build(&request, &mut Memo::default(), &());
        let module = result
            .into_only_module(&request.kernel)
            .map_err(|error| Error::Input(format!("{name}: {error}")))?;
        if let Some(note) = module.notes.first() {
            return Err(Error::Input(format!("{name}: {note}")));
        }
        generated.add(name, defines, module);
    }
    Ok(generated)
}

/// Compiles a WGSL twin with Tint, for every variant that shaderc's manifest declares.
fn build_twin(twins: &TwinFinder, declared: &Manifest, progress: &dyn Progress) -> Result<GeneratedModules> {
    let mut generated = GeneratedModules::new(twins.hash(declared)?, None);
    for (name, variant) in &declared.kernels {
        let wgsl = twins.expand(name, declared, AS_WRITTEN)?;
        let module = tint::compile(&wgsl, None, &Constants::new(), &Compiler::Tint.into(), progress)?;
        generated.add(name, &variant.defines, module);
    }
    Ok(generated)
}

/// One compiler's folder under `spirv/`. Its methods add a line to `report` for each change that they make, or that
/// under `check` they would make.
struct CompilerFolder<'a> {
    path: PathBuf,
    options: &'a GenerateOptions,
}

impl CompilerFolder<'_> {
    fn manifest_path(&self, source: &str) -> PathBuf {
        self.path.join(format!("{source}.json"))
    }

    fn module_path(&self, kernel: &str) -> PathBuf {
        self.path.join(format!("{kernel}.spv"))
    }

    /// The manifest of a source file, if the folder has one that can be read.
    fn manifest(&self, source: &str) -> Option<Manifest> {
        let bytes = std::fs::read(self.manifest_path(source)).ok()?;
        serde_json::from_slice(&bytes).ok()
    }

    /// Rebuilds one source's modules if one is missing, or if they were made from a source with another hash.
    fn refresh(
        &self,
        source: &str,
        hash: &str,
        report: &mut Vec<String>,
        build: impl FnOnce() -> Result<GeneratedModules>,
    ) -> Result<()> {
        let is_fresh = self.manifest(source).is_some_and(|manifest| {
            manifest.source_hash == hash
                && manifest.kernels.keys().all(|kernel| self.module_path(kernel).is_file())
        });
        if is_fresh && !self.options.force {
            return Ok(());
        }
        let manifest_path = self.manifest_path(source);
        if self.options.check {
            report.push(format!("stale: {}", manifest_path.display()));
            return Ok(());
        }

        let generated = build()?;
        for (kernel, words) in generated.modules {
            let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
            MODULE.write(&self.module_path(&kernel), bytes)?;
        }
        let json = serde_json::to_string(&generated.manifest).expect("its keys are strings");
        MANIFEST.write(&manifest_path, json + "\n")?;
        report.push(format!("wrote {}", manifest_path.display()));
        Ok(())
    }

    /// Removes the files of sources that are not among `sources`, and of variants that their manifests do not declare.
    fn remove_orphans(&self, sources: &[&str], report: &mut Vec<String>) -> Result<()> {
        for file in list_files(&self.path) {
            let source = source_of(&file);
            if !self.options.selects(source) {
                continue;
            }
            let is_declared = |kernel| {
                self.manifest(source)
                    .is_some_and(|manifest| manifest.kernels.contains_key(kernel))
            };
            if sources.contains(&source) && file.strip_suffix(".spv").is_none_or(is_declared) {
                continue;
            }

            let path = self.path.join(&file);
            if self.options.check {
                report.push(format!("no source: {}", path.display()));
            } else {
                let kind = if file.ends_with(".spv") { MODULE } else { MANIFEST };
                kind.remove(&path)?;
                report.push(format!("removed {}", path.display()));
            }
        }
        Ok(())
    }
}
