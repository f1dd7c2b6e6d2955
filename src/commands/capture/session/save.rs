//! `--save`: writes the program's modules, and a list of variants that builds the program's pipelines from them.

use std::collections::hash_map::{Entry, HashMap};
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use toml::Table;

use super::modules::{CapturedShader, stage_of};
use super::observations::Observations;
use super::rows::PipelineRow;
use super::writing::{self, FileNames, table};
use crate::Result;
use crate::layer::protocol;
use crate::plan::{Constants, Stage};
use crate::saving::{self, OutputFolder};

const LIST_STEM: &str = "variants";
/// The usual name of the list of variants.
pub const LIST: &str = "variants.toml";
/// The subfolder that holds the modules.
pub const MODULES: &str = "modules";

const HEAD: &str = "# The pipelines of a program, as `vkarms capture` saw them created.
# A target that cannot give a pipeline the subgroups that it asked for compiles it without, and says so.
optional_subgroups = true
";

/// One stage of a pipeline whose module is saved.
struct SavedStage<'a> {
    stage: &'a protocol::StageDescription,
    /// The module's path, relative to the list.
    file: String,
    /// `None` if the module cannot be read, which `stats` will then say.
    shader: Option<CapturedShader>,
}

/// Saves the modules and the list in the folder at `path`, and returns the path of the list.
///
/// Where one of the user's files is in the way, the new file takes the next free name.
pub fn save(path: &Path, observed: &Observations) -> Result<PathBuf> {
    let mut folder = OutputFolder::open(path)?;
    let mut files = Vec::new();
    let mut text = HEAD.to_owned();
    let mut names = FileNames::default();
    for PipelineRow { name, description, .. } in observed.rows.pipelines() {
        let mut saved = Vec::new();
        // Stages that share a module share its file.
        let mut module_files = HashMap::new();
        for stage in description.stages.iter().filter(|stage| stage.module.is_some()) {
            if let Entry::Vacant(vacant) = module_files.entry(stage.module) {
                let wanted = match stage_of(stage) {
                    None | Some(Stage::Compute) => name.into(),
                    Some(kind) => format!("{name}.{}", kind.name()),
                };
                let code = observed.modules.code(stage)?;
                let mut choices = std::iter::repeat_with(|| format!("{MODULES}/{}.spv", names.take(&wanted)));
                let file = choices.find(|file| folder.can_take(file, &code)).unwrap_or_default();
                files.push((file.clone(), code));
                vacant.insert(file);
            }
            saved.push(SavedStage {
                stage,
                file: module_files[&stage.module].clone(),
                shader: observed.modules.shader(name, stage).ok(),
            });
        }
        let variants = match linked_variant(name, &saved) {
            Some(variant) => vec![variant],
            None => separate_variants(name, &saved),
        };
        for variant in &variants {
            text += &format!("\n[[variant]]\n{}", writing::lines(variant));
        }
    }

    let mut choices = saving::numbered(LIST_STEM).map(|stem| format!("{stem}.toml"));
    let list = choices.find(|list| folder.can_take(list, text.as_bytes())).unwrap_or_default();
    files.push((list.clone(), text.into_bytes()));
    folder.write(&files)?;
    Ok(path.join(list))
}

/// One variant for all the stages of a pipeline that has several.
///
/// Returns `None` if a stage cannot be read, if the stages disagree on a constant, or if the names of their entry
/// points would also select other entry points in the same files.
fn linked_variant(name: &str, saved: &[SavedStage]) -> Option<Table> {
    if saved.len() < 2 {
        return None;
    }

    let shaders: Vec<_> = saved.iter().map(|stage| stage.shader.as_ref()).collect::<Option<_>>()?;

    let constants: Constants = shaders.iter().flat_map(|shader| shader.module.constants.clone()).collect();
    for shader in &shaders {
        let mut own = shader.module.constants.iter().chain(&shader.module.default_constants);
        if own.any(|(id, value)| constants.get(id).is_some_and(|shared| shared != value)) {
            return None;
        }
    }

    let entries: IndexSet<&str> = saved.iter().map(|saved| saved.stage.entry.as_str()).collect();
    let files: IndexMap<&str, _> = saved.iter().map(|stage| stage.file.as_str()).zip(&shaders).collect();
    let selected = files
        .values()
        .flat_map(|shader| &shader.parsed.entry_points)
        .filter(|entry| entries.contains(&*entry.name));
    if selected.count() != saved.len() {
        return None;
    }

    let files: Vec<&str> = files.into_keys().collect();
    let entries: Vec<&str> = entries.into_iter().collect();
    Some(table([
        ("name", name.into()),
        ("files", files.into()),
        ("entries", entries.into()),
        ("constants", writing::constants(&constants)),
    ]))
}

/// A variant for each stage of a pipeline.
fn separate_variants(name: &str, saved: &[SavedStage]) -> Vec<Table> {
    let mut variants = Vec::new();
    for (index, SavedStage { stage, file, shader }) in saved.iter().enumerate() {
        let name = if saved.len() == 1 { name.into() } else { format!("{name}, stage {}", index + 1) };
        let mut variant = table([
            ("name", name.into()),
            ("file", file.as_str().into()),
            ("entry", stage.entry.as_str().into()),
        ]);
        if let Some(shader) = shader {
            variant.insert("constants".into(), writing::constants(&writing::named_constants(shader)));
        }
        if stage_of(stage) == Some(Stage::Compute) {
            variant.extend(writing::subgroups(stage));
        }
        variants.push(variant);
    }
    variants
}
