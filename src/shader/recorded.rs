//! Reflects the stages of recorded pipelines. Many pipelines share a module, so what was learnt of it is kept a while.

use std::sync::Arc;

use super::lines;
use super::reflect::{self, ParsedModule};
use crate::plan::{ARCHIVE_COMPILER, Constants, KernelSource, Module, RecordedModule, ShaderFile, Stage};
use crate::recent::SizedCache;
use crate::{Error, Result};

/// About how many times its length a module takes in memory, with its index or its reflection.
const MEMORY_GROWTH: usize = 4;

/// One stage as a pipeline asks for it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RecordedStage {
    pub stage: Stage,
    pub entry: String,
    /// The id and the bytes of each specialization constant that is set.
    pub specialization: Vec<(u32, Vec<u8>)>,
}

/// Reflects recorded stages.
#[derive(Default)]
pub struct StageReflector {
    /// Parsed modules, by their digests.
    parsed: SizedCache<String, Arc<ParsedModule>>,
    /// Reflected stages, each under its module's digest.
    reflected: SizedCache<(String, RecordedStage), Arc<Module>>,
}

impl StageReflector {
    /// A stage's module, whose words are as they were recorded. Its `kernel` is left unset.
    pub fn reflect(&mut self, recorded: &RecordedModule, stage: RecordedStage) -> Result<Arc<Module>> {
        let key = (recorded.digest.clone(), stage);
        if let Some(module) = self.reflected.get(&key) {
            return Ok(Arc::clone(module));
        }

        let words = reflect::words(&recorded.code)?;
        let bytes = recorded.length * MEMORY_GROWTH;
        let parsed = if let Some(parsed) = self.parsed.get(&recorded.digest) {
            Arc::clone(parsed)
        } else {
            let parsed = Arc::new(ParsedModule::new(&words)?);
            self.parsed.insert(recorded.digest.clone(), Arc::clone(&parsed), bytes);
            parsed
        };

        let (_, stage) = &key;
        let module = Arc::new(reflect_stage(&parsed, words, stage)?);
        self.reflected.insert(key, Arc::clone(&module), bytes);
        Ok(module)
    }
}

fn reflect_stage(parsed: &ParsedModule, words: Vec<u32>, wanted: &RecordedStage) -> Result<Module> {
    let mut entries = parsed.entry_points.iter();
    let Some(entry) = entries.find(|entry| entry.name == wanted.entry && entry.stage() == Some(wanted.stage))
    else {
        let stage = wanted.stage.prose_name();
        return Err(Error::Input(format!("it has no {stage} entry point `{:.60}`", wanted.entry)));
    };

    let constants = parsed.spell_constants(&wanted.specialization);
    let reflection = parsed.reflect(entry, &constants)?;
    let mut default_constants = Constants::new();
    for constant in parsed.constants(&Constants::new())? {
        if let (Some(id), Some(default)) = (constant.id.map(|id| id.to_string()), constant.default)
            && !constants.contains_key(&id)
        {
            default_constants.insert(id, default);
        }
    }
    Ok(Module {
        entry: wanted.entry.clone(),
        constants,
        default_constants,
        ..Module::new(words, reflection, ARCHIVE_COMPILER.into(), String::new())
    })
}

/// The kernel that names the rows of an archive.
pub fn archive_kernel(archive: &str) -> KernelSource {
    KernelSource::File(ShaderFile { path: archive.into(), ..ShaderFile::default() })
}

/// A copy of a recorded module that has a line table.
pub fn with_line_table(module: &Module, archive: &str) -> Result<Module> {
    let mut module = Module { kernel: archive_kernel(archive), ..module.clone() };
    lines::add_line_table(&mut module, None)?;
    Ok(module)
}
