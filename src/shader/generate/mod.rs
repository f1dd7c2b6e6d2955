//! Regenerates `spirv/` from the kernels' sources, in a checkout.

mod sources;

use std::path::{Path, PathBuf};

use self::sources::{KernelFile, list};
use super::builtin::{Manifest, ManifestVariant};
use super::compile::AS_WRITTEN;
use super::twin::{self, TwinFinder};
use super::{CompileRequest, Compiler, tint};
use crate::plan::{Constants, KernelSource, ShaderFile};
use crate::results::source_of;
use crate::saving::OutputKind;
use crate::{Error, Progress, Result, files};

const MODULE: OutputKind =
    OutputKind { name: "SPIR-V", recognises: |bytes| super::reflect::words(bytes).is_ok() };
const MANIFEST: OutputKind = OutputKind {
    name: "the manifest of a kernel",
    recognises: |bytes| files::decode(bytes).contains("\"source_hash\""),
};

#[derive(Clone, Debug, Default)]
pub struct GenerateOptions {
    /// Only kernels whose names start with one of these.
    pub prefixes: Vec<String>,
    /// Also regenerate Tint's SPIR-V of the WGSL twins, which needs node.
    pub tint: bool,
    /// Rebuild files that are up to date too.
    pub force: bool,
    /// Write nothing; list what is stale, and exit 1 if anything is.
    pub check: bool,
}

/// What a run did, or under `check` would have done.
#[derive(Debug, Default)]
pub struct GeneratedChanges {
    /// One line for each source that was stale and each file that had no source.
    pub stale: Vec<String>,
    /// Sources that did not compile. Their old modules are left as they were.
    pub errors: Vec<String>,
}

/// Brings `spirv/` up to date in the checkout at the working directory.
pub fn generate(options: &GenerateOptions, progress: &dyn Progress) -> Result<GeneratedChanges> {
    let glsl = Path::new("glsl");
    if !glsl.is_dir() || !Path::new("spirv").is_dir() {
        return Err(Error::Input("no glsl/ and spirv/ here; run this from the root of a checkout".into()));
    }
    let chosen = |name: &str| {
        options.prefixes.is_empty() || options.prefixes.iter().any(|prefix| name.starts_with(prefix))
    };
    let sources = list(glsl);
    let names: Vec<_> = sources.iter().filter_map(|path| path.strip_suffix(".comp")).collect();
    let mut changes = GeneratedChanges::default();
    let shaderc = CompilerFolder("spirv/shaderc".into());
    let tint = CompilerFolder("spirv/tint".into());
    let mut twinned = names.clone();
    for (index, name) in names.iter().enumerate().filter(|(_, name)| chosen(name)) {
        if progress.cancelled() {
            return Err(Error::Interrupted);
        }
        progress.advance(index as u64, names.len() as u64, name);
        let mut refresh = || {
            let file = KernelFile::read(glsl, name)?;
            changes
                .stale
                .extend(shaderc.refresh(name, &file.hash, options, || build(&file, glsl))?);
            if file.no_twin.is_some() {
                twinned.retain(|other| other != name);
            } else if options.tint
                && let Some(declared) = shaderc.manifest(name)
            {
                let twins = TwinFinder { folder: Some(twin::FOLDER.into()) };
                let hash = twins.hash(&declared)?;
                changes
                    .stale
                    .extend(tint.refresh(name, &hash, options, || build_twin(&twins, &declared, progress))?);
            }
            Ok(())
        };
        match refresh() {
            Ok(()) => {}
            Err(error @ Error::Environment(_)) => return Err(error),
            Err(error) => changes.errors.push(error.to_string()),
        }
    }
    changes.stale.extend(shaderc.remove_orphans(&names, chosen, options)?);
    if options.tint {
        changes.stale.extend(tint.remove_orphans(&twinned, chosen, options)?);
    }
    Ok(changes)
}

/// A source's manifest, and its modules by kernel name.
type GeneratedModules = (Manifest, Vec<(String, Vec<u32>)>);

fn build(file: &KernelFile, glsl: &Path) -> Result<GeneratedModules> {
    let mut manifest =
        Manifest { source_hash: file.hash.clone(), no_twin: file.no_twin.clone(), ..Manifest::default() };
    let mut modules = Vec::new();
    for (name, defines) in &file.kernels {
        let path = file.path.clone();
        let includes = vec![glsl.into()];
        let kernel = KernelSource::File(ShaderFile {
            path,
            includes,
            defines: defines.clone(),
            ..ShaderFile::default()
        });
        let built = super::build(
            &CompileRequest { kernel: kernel.clone(), ..CompileRequest::default() },
            &mut Default::default(),
            &(),
        )
        .only(&kernel);
        let built = built.map_err(|error| Error::Input(format!("{name}: {error}")))?;
        if let Some(note) = built.notes.first() {
            return Err(Error::Input(format!("{name}: {note}")));
        }
        manifest
            .kernels
            .insert(name.clone(), ManifestVariant { defines: defines.clone(), bindings: built.placements });
        manifest.options = built.options;
        modules.push((name.clone(), built.words));
    }
    Ok((manifest, modules))
}

fn build_twin(twins: &TwinFinder, declared: &Manifest, progress: &dyn Progress) -> Result<GeneratedModules> {
    let mut manifest = Manifest { source_hash: twins.hash(declared)?, ..Manifest::default() };
    let mut modules = Vec::new();
    for (name, ManifestVariant { defines, .. }) in &declared.kernels {
        let module = tint::compile(
            &twins.expand(name, declared, AS_WRITTEN)?,
            None,
            &Constants::new(),
            &Compiler::Tint.into(),
            progress,
        )?;
        manifest
            .kernels
            .insert(name.clone(), ManifestVariant { defines: defines.clone(), bindings: module.placements });
        manifest.options = module.options;
        modules.push((name.clone(), module.words));
    }
    Ok((manifest, modules))
}

/// One compiler's folder under `spirv/`.
struct CompilerFolder(PathBuf);

impl CompilerFolder {
    fn manifest(&self, file: &str) -> Option<Manifest> {
        serde_json::from_slice(&std::fs::read(self.0.join(format!("{file}.json"))).ok()?).ok()
    }

    /// Rebuilds one source's modules if they are stale, and says so.
    fn refresh(
        &self,
        file: &str,
        hash: &str,
        options: &GenerateOptions,
        build: impl FnOnce() -> Result<GeneratedModules>,
    ) -> Result<Option<String>> {
        let module = |kernel: &str| self.0.join(format!("{kernel}.spv"));
        let fresh = self.manifest(file).is_some_and(|manifest| {
            manifest.source_hash == hash && manifest.kernels.keys().all(|kernel| module(kernel).is_file())
        });
        let path = self.0.join(format!("{file}.json"));
        if fresh && !options.force {
            return Ok(None);
        } else if options.check {
            return Ok(Some(format!("stale: {}", path.display())));
        }
        let (manifest, modules) = build()?;
        for (kernel, words) in modules {
            MODULE
                .write(&module(&kernel), words.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>())?;
        }
        MANIFEST.write(&path, serde_json::to_string(&manifest).expect("its keys are strings") + "\n")?;
        Ok(Some(format!("wrote {}", path.display())))
    }

    /// Removes the files of sources and variants that are gone.
    fn remove_orphans(
        &self,
        files: &[&str],
        chosen: impl Fn(&str) -> bool,
        options: &GenerateOptions,
    ) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for entry in list(&self.0) {
            let file = source_of(&entry);
            let declared = |kernel| self.manifest(file).is_some_and(|held| held.kernels.contains_key(kernel));
            if !chosen(file) || files.contains(&file) && entry.strip_suffix(".spv").is_none_or(declared) {
                continue;
            }
            let path = self.0.join(&entry);
            if !options.check {
                let kind = if entry.ends_with(".spv") { MODULE } else { MANIFEST };
                kind.remove(&path)?;
            }
            lines.push(format!(
                "{} {}",
                if options.check { "no source:" } else { "removed" },
                path.display()
            ));
        }
        Ok(lines)
    }
}
