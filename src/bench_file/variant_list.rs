//! A TOML file that lists named variants of shaders.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;
use toml::Spanned;

use super::file::{BenchFile, Options};
use crate::paths::tidy;
use crate::plan::{KernelSource, PipelineRecipe, Stage};
use crate::toml_file::file::firm;
use crate::toml_file::file::{NamedEntries, SpannedValue, TomlFile};
use crate::toml_file::formula::ParameterValues;
use crate::toml_file::scope::ParameterScope;
use crate::toml_file::shader_keys::{Dialect, shader_table};
use crate::{Error, Result, files};

const FILE_LIMIT: u64 = 16 * files::MIB;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct VariantList {
    #[serde(default)]
    includes: Vec<String>,
    #[serde(default)]
    defines: NamedEntries<SpannedValue>,
    #[serde(default)]
    optional_subgroups: bool,
    #[serde(alias = "variants")]
    variant: Vec<Spanned<Listed>>,
}

shader_table! {
    Listed {
        #[serde(alias = "file")]
        shader: Option<SpannedValue>,
        files: Option<Vec<SpannedValue>>,
        #[serde(default)]
        entries: Vec<String>,
        name: Option<String>,
        stage: Option<Stage>,
    }
}

pub struct ListedVariant {
    pub name: Option<String>,
    /// One for each of its files.
    pub recipes: Vec<PipelineRecipe>,
    /// If its files make one pipeline together: the entry points to take from them, or none to take all.
    pub linked: Option<Vec<String>>,
}

/// The variants that a list names, or the distinct kernels of a bench file. Of the `settings` of `--param`, those
/// that it has a parameter for are added to `applied`.
pub fn read(path: &Path, settings: &[String], applied: &mut HashSet<String>) -> Result<Vec<ListedVariant>> {
    let text = files::read_text(path, FILE_LIMIT)?;
    let keys = TomlFile::<toml::Table>::parse(path, text.clone())?.schema;
    if keys.contains_key("arm") {
        let is_own = |setting: &&String| {
            let name = setting.split('=').next().unwrap_or_default().trim();
            keys.get("params").is_some_and(|params| params.get(name).is_some())
        };
        let options =
            Options { params: settings.iter().filter(is_own).cloned().collect(), ..Default::default() };
        applied.extend(options.params.clone());
        let variant = |mut recipe: PipelineRecipe| {
            let name = describe(&recipe);
            let vertex = recipe.vertex.take().map(|vertex| *vertex);
            ListedVariant {
                name,
                linked: vertex.is_some().then(Vec::new),
                recipes: [recipe].into_iter().chain(vertex).collect(),
            }
        };
        return Ok(BenchFile::read(path, &options)?.recipes()?.into_iter().map(variant).collect());
    } else if keys.is_empty() {
        let remedy = "add a [[variant]] with a `name` and a `file`";
        return Err(Error::Input(format!("{}: it lists nothing; {remedy}", path.display())));
    }
    let file = TomlFile::<VariantList>::parse(path, text)?;
    let scope = ParameterScope { file: &file, point: &ParameterValues::new() };
    let list = &file.schema;
    let mut variants = Vec::new();
    let mut seen = HashSet::new();
    for spanned in &list.variant {
        let listed = spanned.get_ref();
        let wrong = |problem: &str| file.error(spanned, problem);
        let (shaders, linked) = match (&listed.shader, &listed.files) {
            (Some(shader), None) if listed.entries.is_empty() => (std::slice::from_ref(shader), None),
            (None, Some(files)) if !files.is_empty() && listed.entry.is_none() => {
                (&files[..], Some(listed.entries.clone()))
            }
            _ => {
                return Err(wrong(
                    "give a variant either a `file` and any `entry`, or `files` and any `entries`",
                ));
            }
        };
        let mut recipes = Vec::new();
        for shader in shaders {
            let recipe = recipes.push_mut(
                listed
                    .read(scope, shader, Dialect::List, listed.stage, &list.defines)
                    .map_err(firm)?,
            );
            recipe.subgroups.optional = list.optional_subgroups;
            if let KernelSource::File(source) = &mut recipe.kernel {
                source.includes.extend(list.includes.iter().map(|folder| file.beside(folder)));
                source
                    .includes
                    .iter_mut()
                    .chain([&mut source.path])
                    .for_each(|path| *path = tidy(path));
            }
        }
        // A shader's rows must differ by name in each pipeline that it is part of.
        let company = || {
            shaders
                .iter()
                .filter_map(|shader| shader.get_ref().as_str())
                .chain(listed.entries.iter().map(String::as_str))
        };
        let made_up = linked.as_ref().map(|_| company().collect::<Vec<_>>().join("+"));
        let made_up = [describe(&recipes[0]), made_up]
            .into_iter()
            .flatten()
            .reduce(|first, next| first + " " + &next);
        let name = listed.name.clone().or(made_up);
        if let Some(recipe) = recipes
            .iter()
            .find(|recipe| !seen.insert((recipe.to_string(), &listed.entry, name.clone())))
        {
            let problem = format!("two variants of {recipe} are named `{}`", name.unwrap_or_default());
            return Err(file.error(&shaders[0], format!("{problem}; give each its own `name`")));
        }
        variants.push(ListedVariant { name, recipes, linked });
    }
    Ok(variants)
}

/// A name for a variant that has none, from what it sets.
fn describe(PipelineRecipe { kernel, constants, subgroups, .. }: &PipelineRecipe) -> Option<String> {
    let settings = kernel
        .source()?
        .defines
        .iter()
        .chain(constants)
        .map(|(name, value)| format!("{name}={value}"));
    let full = subgroups.full.map(|full| format!("full_subgroups={full}"));
    let varying = subgroups.varying.map(|varying| format!("varying_subgroups={varying}"));
    let words: Vec<_> = settings
        .chain(subgroups.size.map(|size| format!("wave{size}")))
        .chain(full)
        .chain(varying)
        .collect();
    (!words.is_empty()).then(|| words.join(" "))
}
