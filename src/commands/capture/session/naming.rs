//! Works out the name that a new pipeline's modules give it. The pipeline keeps that name unless it gets a debug name.

use std::collections::HashMap;
use std::path::PathBuf;

use super::built_modules::BuiltModules;
use super::modules::{CapturedShader, ModuleStore, stage_of};
use super::rows::plain_debug_name;
use crate::Result;
use crate::layer::protocol::{PipelineDescription, StageDescription};
use crate::plan::Stage;
use crate::shader::tint;

/// Names pipelines after their modules.
pub struct PipelineNamer {
    built: BuiltModules,
    /// What each entry point is known as, by its module, stage and name. A program may create one pipeline many times.
    known: HashMap<(Option<u32>, u32, String), EntryNames>,
}

/// What a module's code tells of the name of one of its entry points.
#[derive(Default)]
struct EntryNames {
    /// The name from the file that `--names` found.
    of_file: Option<String>,
    /// The entry point's name in WGSL, if Tint has renamed the entry point but kept the name of its function.
    before_tint: Option<String>,
}

impl PipelineNamer {
    /// `folders` holds the values of `--names`.
    pub fn new(folders: &[PathBuf]) -> Result<Self> {
        Ok(Self { built: BuiltModules::read(folders)?, known: HashMap::new() })
    }

    /// The name of a pipeline whose stages are in the order in which they run, or `None` if its modules give it none.
    pub fn name(&mut self, modules: &ModuleStore, description: &PipelineDescription) -> Option<String> {
        let label = description.label.as_deref().and_then(plain_debug_name);
        let Some(stage) = naming_stage(description) else { return label };
        let key = (stage.module, stage.stage, stage.entry.clone());
        let names = self
            .known
            .entry(key)
            .or_insert_with(|| entry_names(&mut self.built, modules, stage));
        names
            .of_file
            .clone()
            .or_else(|| with_entry(label, names.before_tint.as_deref()))
    }

    pub fn warnings(&self) -> Vec<String> {
        self.built.warnings()
    }
}

/// The stage that tells a pipeline from the others. That is the last, since many pipelines share a vertex shader.
fn naming_stage(description: &PipelineDescription) -> Option<&StageDescription> {
    let generates_rays = |stage: &&StageDescription| stage_of(stage) == Some(Stage::RayGeneration);
    description.stages.iter().find(generates_rays).or(description.stages.last())
}

fn entry_names(built: &mut BuiltModules, modules: &ModuleStore, stage: &StageDescription) -> EntryNames {
    let is_from_tint = stage.entry.starts_with(tint::ENTRY);
    if built.is_empty() && !is_from_tint {
        return EntryNames::default();
    }
    let Ok(CapturedShader { module, parsed, entry }) = modules.shader("", stage) else {
        return EntryNames::default();
    };

    let of_same_stage = parsed.entry_points.iter().filter(|other| other.stage() == entry.stage());
    let distinguishing_entry = (of_same_stage.count() > 1).then_some(entry.name.as_str());
    EntryNames {
        of_file: built
            .name_of(&module.words)
            .and_then(|file| with_entry(Some(file), distinguishing_entry)),
        before_tint: parsed.function_name(&entry).filter(|_| is_from_tint).map(Into::into),
    }
}

/// Joins a module's name and an entry point's, as in `post.blur`. An entry point that says nothing more is left out.
fn with_entry(module: Option<String>, entry: Option<&str>) -> Option<String> {
    match (module, entry) {
        (Some(module), Some(entry)) if entry != "main" && entry != module => {
            Some(format!("{module}.{entry}"))
        }
        (Some(module), _) => Some(module),
        (None, entry) => entry.map(Into::into),
    }
}
