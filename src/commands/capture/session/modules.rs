//! The program's modules, kept on disk, and each stage as the rest of vkarms knows one.

use std::path::{Path, PathBuf};

use ash::vk;
use indexmap::IndexSet;

use crate::layer::protocol;
use crate::plan::{Constants, KernelSource, Module, ShaderFile, Stage};
use crate::shader::reflect::{self, EntryPoint, ParsedModule};
use crate::shader::tint;
use crate::{Error, Result, files, saving, vulkan};

/// What a row has for its compiler.
const COMPILER: &str = "captured";

pub struct ModuleStore {
    folder: PathBuf,
    digests: IndexSet<String>,
}

/// One stage of a pipeline, with its constants applied.
pub struct CapturedShader {
    pub module: Module,
    pub parsed: ParsedModule,
    pub entry: EntryPoint,
}

pub fn stage_of(given: &protocol::StageDescription) -> Option<Stage> {
    vulkan::stages(vk::ShaderStageFlags::from_raw(given.stage)).next()
}

impl ModuleStore {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), digests: IndexSet::new() }
    }

    fn path(&self, number: usize) -> PathBuf {
        self.folder.join(format!("{number}.spv"))
    }

    pub fn add(&mut self, code: &[u8]) -> Result<u32> {
        let digest = files::digest(code);
        if !self.digests.contains(&digest) {
            saving::create(&self.path(self.digests.len()), code)?;
        }
        Ok(self.digests.insert_full(digest).0 as u32)
    }

    /// The module as the program gave it.
    pub fn code(&self, stage: &protocol::StageDescription) -> Result<Vec<u8>> {
        let unseen =
            || Error::Unsupported("the program gave the driver an identifier in place of its module".into());
        let path = self.path(stage.module.ok_or_else(unseen)? as usize);
        std::fs::read(&path).map_err(Error::io(&path))
    }

    /// What the source called a pipeline's last entry point, if Tint has renamed that but kept its function's name.
    pub fn name_before_tint(&self, description: &protocol::PipelineDescription) -> Option<String> {
        let stage = description.stages.last().filter(|stage| stage.entry.starts_with(tint::ENTRY))?;
        let CapturedShader { parsed, entry, .. } = self.shader("", stage).ok()?;
        parsed.function_name(&entry).map(Into::into)
    }

    /// Its constants go by their ids. `name` is its pipeline's.
    pub fn shader(&self, name: &str, stage: &protocol::StageDescription) -> Result<CapturedShader> {
        let words = reflect::words(&self.code(stage)?)?;
        let parsed = ParsedModule::new(&words)?;
        let entry = parsed
            .entry_points
            .iter()
            .find(|entry| entry.name == stage.entry && entry.stage() == stage_of(stage));
        let entry = entry
            .cloned()
            .ok_or_else(|| Error::Input(format!("its module has no entry point `{}`", stage.entry)))?;
        let constants = parsed.spell_constants(&stage.constants);
        let unset = parsed.constants(&Constants::new())?.into_iter().filter_map(|constant| {
            let id = constant.id.map(|id| id.to_string()).filter(|id| !constants.contains_key(id))?;
            Some((id, constant.default?))
        });
        let module = Module {
            kernel: KernelSource::File(ShaderFile { path: name.into(), ..ShaderFile::default() }),
            entry: tint::plain_entry(&stage.entry).into(),
            default_constants: unset.collect(),
            ..Module::new(words, parsed.reflect(&entry, &constants)?, COMPILER.into(), String::new())
        };
        Ok(CapturedShader { module: Module { constants, ..module }, parsed, entry })
    }
}
