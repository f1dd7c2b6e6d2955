//! Reads the shaders that `stats` is given in a TOML file: a list of named `[[variant]]`s, or a bench file.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;
use toml::Spanned;

use super::file::{BenchFile, Options};
use crate::paths::tidy;
use crate::plan::{CompilerChoice, KernelSource, Language, PipelineRecipe, Stage};
use crate::shader::compile;
use crate::toml_file::compiler_keys::CompilerKeys;
use crate::toml_file::file::{NamedEntries, SpannedValue, TomlFile, into_input_error};
use crate::toml_file::formula::ParameterValues;
use crate::toml_file::scope::ParameterScope;
use crate::toml_file::shader_keys::{ShaderKeyDialect, shader_table};
use crate::{Error, Result, files};

/// The largest variant list, in bytes.
const FILE_LIMIT: u64 = 16 * files::MIB;

/// The top-level keys of a variant list. All but `variant` apply to every variant.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct VariantList {
    #[serde(default)]
    includes: Vec<String>,
    #[serde(default)]
    defines: NamedEntries<SpannedValue>,
    #[serde(default)]
    optional_subgroups: bool,
    compiler: Option<SpannedValue>,
    target_env: Option<SpannedValue>,
    #[serde(alias = "optimize")]
    optimise: Option<SpannedValue>,
    #[serde(alias = "variants")]
    variant: Vec<Spanned<VariantSchema>>,
}

shader_table! {
    /// One `[[variant]]`: either one shader, or several `files` that are linked into a pipeline.
    #[serde(expecting = "a table such as { name = \"wide\", file = \"a.comp\" }")]
    VariantSchema {
        #[serde(alias = "file")]
        shader: Option<SpannedValue>,
        files: Option<Vec<SpannedValue>>,
        #[serde(default)]
        entries: Vec<String>,
        name: Option<String>,
        stage: Option<Stage>,
    }
}

/// One way to compile a shader, or the shaders of a pipeline.
pub struct ListedVariant {
    pub name: Option<String>,
    /// One recipe for each of the variant's files.
    pub recipes: Vec<PipelineRecipe>,
    /// Set if the files are linked into one pipeline. It lists the entry points to take, or is empty to take all.
    pub linked: Option<Vec<String>>,
}

/// Reads the variants of a variant list, or the distinct pipelines of a bench file.
///
/// `settings` are the values of `--param`. Those for which the file has a parameter are added to `applied`.
pub fn read(path: &Path, settings: &[String], applied: &mut HashSet<String>) -> Result<Vec<ListedVariant>> {
    let text = files::read_text(path, FILE_LIMIT)?;
    let keys = TomlFile::<toml::Table>::parse(path, text.clone())?.schema;
    if keys.contains_key("arm") {
        let has_parameter = |setting: &&String| {
            let name = setting.split('=').next().unwrap_or_default().trim();
            keys.get("params").is_some_and(|params| params.get(name).is_some())
        };
        let params: Vec<String> = settings.iter().filter(has_parameter).cloned().collect();
        applied.extend(params.clone());
        return read_bench_file(path, params);
    }
    if keys.is_empty() {
        let remedy = "add a [[variant]] with a `name` and a `file`";
        return Err(Error::Input(format!("{}: it lists nothing; {remedy}", path.display())));
    }
    read_list(&TomlFile::parse(path, text)?)
}

fn read_bench_file(path: &Path, params: Vec<String>) -> Result<Vec<ListedVariant>> {
    let bench_file = BenchFile::read(path, &Options { params, save_outputs: None })?;
    let mut variants = Vec::new();
    for mut recipe in bench_file.recipes()? {
        let name = describe_settings(&recipe);
        variants.push(match recipe.vertex.take() {
            Some(vertex) => ListedVariant { name, recipes: vec![recipe, *vertex], linked: Some(Vec::new()) },
            None => ListedVariant { name, recipes: vec![recipe], linked: None },
        });
    }
    Ok(variants)
}

fn read_list(file: &TomlFile<VariantList>) -> Result<Vec<ListedVariant>> {
    let mut variants = Vec::new();
    let mut seen = HashSet::new();
    let shared_choice = shared_compiler_choice(file)?;
    for place in &file.schema.variant {
        let variant = place.get_ref();
        let (shaders, linked) = match (&variant.shader, &variant.files) {
            (Some(shader), None) if variant.entries.is_empty() => (std::slice::from_ref(shader), None),
            (None, Some(files)) if !files.is_empty() && variant.entry.is_none() => {
                (&files[..], Some(variant.entries.clone()))
            }
            _ => {
                let problem = "give a variant either a `file` and any `entry`, or `files` and any `entries`";
                return Err(file.error(place, problem));
            }
        };
        let mut recipes = Vec::new();
        for shader in shaders {
            recipes.push(variant.recipe(file, shader)?);
        }

        let name = variant.name.clone().or_else(|| variant.default_name(&recipes[0]));
        for recipe in &recipes {
            if !seen.insert((recipe.to_string(), &variant.entry, name.clone())) {
                let problem = format!("two variants of {recipe} are named `{}`", name.unwrap_or_default());
                return Err(file.error(&shaders[0], format!("{problem}; give each its own `name`")));
            }
        }
        // The list's own choice is no part of a name, so that rows still match after it has changed.
        for recipe in &mut recipes {
            apply_shared_choice(recipe, &shared_choice);
        }
        variants.push(ListedVariant { name, recipes, linked });
    }
    Ok(variants)
}

/// What the top of a list says about compilers.
fn shared_compiler_choice(file: &TomlFile<VariantList>) -> Result<CompilerChoice> {
    let list = &file.schema;
    let keys = CompilerKeys {
        compiler: list.compiler.as_ref(),
        target_env: list.target_env.as_ref(),
        optimise: list.optimise.as_ref(),
    };
    keys.evaluate(ParameterScope { file, params: &ParameterValues::new() })
}

/// Fills in what a recipe leaves open about its compiler. WGSL and SPIR-V have no such choice.
fn apply_shared_choice(recipe: &mut PipelineRecipe, shared: &CompilerChoice) {
    if let KernelSource::File(source) = &mut recipe.kernel
        && !matches!(compile::language(source), Some(Language::Wgsl | Language::Spirv))
    {
        source.compiler_choice = std::mem::take(&mut source.compiler_choice).or(shared);
    }
}

impl VariantSchema {
    /// The recipe of one of the variant's files, with the list's top-level keys applied.
    fn recipe(&self, file: &TomlFile<VariantList>, shader: &SpannedValue) -> Result<PipelineRecipe> {
        let list = &file.schema;
        let scope = ParameterScope { file, params: &ParameterValues::new() };
        let mut recipe = self
            .shader_recipe(scope, shader, ShaderKeyDialect::VariantList, self.stage, &list.defines)
            .map_err(into_input_error)?;

        recipe.subgroups.optional = list.optional_subgroups;
        if let KernelSource::File(source) = &mut recipe.kernel {
            source.includes.extend(list.includes.iter().map(|folder| file.resolve(folder)));
            for folder in &mut source.includes {
                *folder = tidy(folder);
            }
            source.path = tidy(&source.path);
        }
        Ok(recipe)
    }

    /// A name for a variant that has none, from its settings and from what it links.
    fn default_name(&self, first_recipe: &PipelineRecipe) -> Option<String> {
        let settings = describe_settings(first_recipe);
        let Some(files) = &self.files else { return settings };

        // A shader that is part of several pipelines needs a different name in each.
        let mut linked: Vec<&str> = files.iter().filter_map(|file| file.get_ref().as_str()).collect();
        linked.extend(self.entries.iter().map(String::as_str));
        let pipeline = linked.join("+");
        match settings {
            Some(settings) => Some(format!("{settings} {pipeline}")),
            None => Some(pipeline),
        }
    }
}

/// What a recipe sets, as in `TILE=16 wave32 glslc`. `None` if it sets nothing.
fn describe_settings(recipe: &PipelineRecipe) -> Option<String> {
    let source = recipe.kernel.source()?;
    let mut words = Vec::new();
    for (name, value) in source.defines.iter().chain(&recipe.constants) {
        words.push(format!("{name}={value}"));
    }
    if let Some(size) = recipe.subgroups.size {
        words.push(format!("wave{size}"));
    }
    if let Some(full) = recipe.subgroups.full {
        words.push(format!("full_subgroups={full}"));
    }
    if let Some(varying) = recipe.subgroups.varying {
        words.push(format!("varying_subgroups={varying}"));
    }
    words.extend(source.compiler_choice.words());
    if words.is_empty() { None } else { Some(words.join(" ")) }
}
