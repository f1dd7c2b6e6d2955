//! Keeps the program's shader modules on disk, and reflects a captured stage into a [`Module`] like any other.

use std::path::{Path, PathBuf};

use ash::vk;
use indexmap::IndexSet;

use crate::layer::protocol;
use crate::plan::{Constants, KernelSource, Module, ShaderFile, Stage};
use crate::shader::reflect::{self, EntryPoint, ParsedModule};
use crate::shader::tint;
use crate::{Error, Result, files, saving, vulkan};

/// What a captured pipeline's row shows as its compiler.
const COMPILER: &str = "captured";

/// The distinct modules of a program, each in a file named after its number.
pub struct ModuleStore {
    folder: PathBuf,
    /// The digest of each module. Its index is the module's number.
    digests: IndexSet<String>,
}

/// One stage of a pipeline, with its constants applied.
pub struct CapturedShader {
    pub module: Module,
    pub parsed: ParsedModule,
    pub entry: EntryPoint,
}

/// The kind of a captured stage, if vkarms knows it.
pub fn stage_of(given: &protocol::StageDescription) -> Option<Stage> {
    vulkan::stages(vk::ShaderStageFlags::from_raw(given.stage)).next()
}

pub fn is_compute(description: &protocol::PipelineDescription) -> bool {
    description.stages.first().and_then(stage_of) == Some(Stage::Compute)
}

impl ModuleStore {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), digests: IndexSet::new() }
    }

    fn path(&self, number: usize) -> PathBuf {
        self.folder.join(format!("{number}.spv"))
    }

    /// Stores a module unless an identical one is stored already, and returns its number.
    pub fn add(&mut self, code: &[u8]) -> Result<u32> {
        let digest = files::digest(code);
        if !self.digests.contains(&digest) {
            saving::create(&self.path(self.digests.len()), code)?;
        }
        let (number, _) = self.digests.insert_full(digest);
        Ok(number as u32)
    }

    /// A stage's module, exactly as the program gave it to the driver.
    pub fn code(&self, stage: &protocol::StageDescription) -> Result<Vec<u8>> {
        let only_identifier =
            || Error::Unsupported("the program gave the driver an identifier in place of its module".into());
        let path = self.path(stage.module.ok_or_else(only_identifier)? as usize);
        std::fs::read(&path).map_err(Error::io(&path))
    }

    /// Reflects one stage of the pipeline called `name`. The result's specialization constants are keyed by id.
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
        let mut default_constants = Constants::new();
        for constant in parsed.constants(&Constants::new())? {
            if let Some(id) = constant.id
                && !constants.contains_key(&id.to_string())
                && let Some(default) = constant.default
            {
                default_constants.insert(id.to_string(), default);
            }
        }

        let module = Module {
            kernel: KernelSource::File(ShaderFile { path: name.into(), ..ShaderFile::default() }),
            entry: tint::plain_entry(&stage.entry).into(),
            default_constants,
            ..Module::new(words, parsed.reflect(&entry, &constants)?, COMPILER.into(), String::new())
        };
        Ok(CapturedShader { module: Module { constants, ..module }, parsed, entry })
    }
}
