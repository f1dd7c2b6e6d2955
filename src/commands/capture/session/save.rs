//! Writes the program's modules, and the list of variants that builds its pipelines from them.

use std::collections::hash_map::{Entry, HashMap};
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::modules::{CapturedShader, stage_of};
use super::seen::Observations;
use super::writing::{self, FileNames};
use crate::Result;
use crate::layer::protocol;
use crate::plan::{Constants, Stage};
use crate::saving::{self, OutputFolder};

const LIST_STEM: &str = "variants";
pub const LIST: &str = "variants.toml";
pub const MODULES: &str = "modules";

const HEAD: &str = "# The pipelines of a program, as `vkarms capture` saw them created.
# A target that cannot give a pipeline the subgroups that it asked for compiles it without, and says so.
optional_subgroups = true
";

/// One stage, and its file from the list.
struct SavedStage<'a> {
    stage: &'a protocol::StageDescription,
    file: String,
    /// `None` if the module cannot be read, which `stats` will then say.
    shader: Option<CapturedShader>,
}

/// Returns the path of the list. Where a file of the user's is in the way, ours takes the next name that is free.
pub fn save(path: &Path, seen: &Observations) -> Result<PathBuf> {
    let mut folder = OutputFolder::open(path)?;
    let mut files = Vec::new();
    let mut text = HEAD.to_owned();
    let mut names = FileNames::default();
    for (_, name, description) in seen.rows.pipelines() {
        let mut saved = Vec::new();
        let mut files_of = HashMap::new();
        for stage in description.stages.iter().filter(|stage| stage.module.is_some()) {
            if let Entry::Vacant(vacant) = files_of.entry(stage.module) {
                let kind = stage_of(stage).filter(|&kind| kind != Stage::Compute);
                let wanted = kind.map_or(name.into(), |kind| format!("{name}.{}", kind.name()));
                let code = seen.modules.code(stage)?;
                let mut choices = std::iter::repeat_with(|| format!("{MODULES}/{}.spv", names.take(&wanted)));
                let file = choices.find(|file| folder.can_take(file, &code)).unwrap_or_default();
                files.push((file.clone(), code));
                vacant.insert(file);
            }
            saved.push(SavedStage {
                stage,
                file: files_of[&stage.module].clone(),
                shader: seen.modules.shader(name, stage).ok(),
            });
        }
        let variants = linked(name, &saved).map_or_else(|| apart(name, &saved), |variant| vec![variant]);
        text.extend(
            variants
                .iter()
                .map(|variant| format!("\n[[variant]]\n{}", writing::lines(variant))),
        );
    }
    let mut choices = saving::numbered(LIST_STEM).map(|stem| format!("{stem}.toml"));
    let list = choices.find(|list| folder.can_take(list, text.as_bytes())).unwrap_or_default();
    files.push((list.clone(), text.into_bytes()));
    folder.write(&files)?;
    Ok(path.join(list))
}

/// One variant for several stages, unless they disagree on a constant or cannot be told apart by their entry points.
fn linked(name: &str, saved: &[SavedStage]) -> Option<Table> {
    let shaders: Vec<_> = saved
        .iter()
        .map(|one| one.shader.as_ref())
        .collect::<Option<_>>()
        .filter(|_| saved.len() > 1)?;
    let constants: Constants = shaders.iter().flat_map(|shader| shader.module.constants.clone()).collect();
    let agrees = |shader: &&CapturedShader| {
        let mut own = shader.module.constants.iter().chain(&shader.module.default_constants);
        own.all(|(id, value)| constants.get(id).is_none_or(|shared| shared == value))
    };
    let entries = indexmap::IndexSet::<_>::from_iter(saved.iter().map(|one| one.stage.entry.as_str()));
    let files =
        indexmap::IndexMap::<_, _>::from_iter(saved.iter().map(|one| one.file.as_str()).zip(&shaders));
    let chosen = files
        .values()
        .flat_map(|shader| &shader.parsed.entry_points)
        .filter(|entry| entries.contains(&*entry.name));
    (shaders.iter().all(agrees) && chosen.count() == saved.len()).then(|| {
        [
            ("name".into(), name.into()),
            ("files".into(), files.keys().copied().collect::<Vec<_>>().into()),
            ("entries".into(), entries.into_iter().collect::<Vec<_>>().into()),
            ("constants".into(), writing::constants(&constants)),
        ]
        .into_iter()
        .collect::<Table>()
    })
}

/// A variant for each stage.
fn apart(name: &str, saved: &[SavedStage]) -> Vec<Table> {
    let variant = |(place, SavedStage { stage, file, shader }): (usize, &SavedStage)| {
        let name = if saved.len() == 1 { name.into() } else { format!("{name}, stage {}", place + 1) };
        let mut variant: Table = [("name".into(), name.into()), ("file".into(), Value::from(file.as_str()))]
            .into_iter()
            .collect();
        variant.insert("entry".into(), stage.entry.as_str().into());
        variant.extend(
            shader
                .as_ref()
                .map(|shader| ("constants".into(), writing::constants(&writing::named_constants(shader)))),
        );
        if stage_of(stage) == Some(Stage::Compute) {
            variant.extend(writing::subgroups(stage));
        }
        variant
    };
    saved.iter().enumerate().map(variant).collect()
}
