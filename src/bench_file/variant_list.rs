//! A TOML file that lists named variants of shaders.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;

use super::BenchFile;
use super::expression::{Point, Scope};
use super::file::{File, Named, Value};
use super::source::{Dialect, shader_table};
use crate::plan::{Kernel, Recipe, Stage};
use crate::shader::compile::tidy;
use crate::{Error, Result, files};

const FILE_LIMIT: u64 = 16 * files::MIB;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct List {
    #[serde(default)]
    includes: Vec<String>,
    #[serde(default)]
    defines: Named<Value>,
    #[serde(alias = "variants")]
    variant: Vec<Listed>,
}

shader_table! {
    Listed {
        name: Option<String>,
        stage: Option<Stage>,
    }
}

/// The variants that a list names, or the distinct kernels of a bench file, each with any name.
pub fn read(path: &Path) -> Result<Vec<(Option<String>, Recipe)>> {
    let text = files::read_text(path, FILE_LIMIT)?;
    let keys = File::<toml::Table>::parse(path, text.clone())?.schema;
    if keys.contains_key("arm") {
        let recipes = BenchFile::read(path, &Default::default())?.recipes()?;
        return Ok(recipes.into_iter().map(|recipe| (describe(&recipe), recipe)).collect());
    } else if keys.is_empty() {
        let remedy = "add a [[variant]] with a `name` and a `file`";
        return Err(Error::Input(format!("{}: it lists nothing; {remedy}", path.display())));
    }
    let file = File::<List>::parse(path, text)?;
    let (scope, list) = (Scope { file: &file, point: &Point::new() }, &file.schema);
    let (mut variants, mut seen) = (Vec::new(), HashSet::new());
    for listed in &list.variant {
        let mut recipe = listed.read(scope, Dialect::List, listed.stage, &list.defines)?;
        if let Kernel::File(source) = &mut recipe.kernel {
            source.includes.extend(list.includes.iter().map(|folder| file.beside(folder)));
            source.includes.iter_mut().chain([&mut source.path]).for_each(|path| *path = tidy(path));
        }
        let name = listed.name.clone().or_else(|| describe(&recipe));
        if !seen.insert((recipe.to_string(), &listed.entry, name.clone())) {
            let problem = format!("two variants of {recipe} are named `{}`", name.unwrap_or_default());
            return Err(file.error(&listed.shader, format!("{problem}; give each its own `name`")));
        }
        variants.push((name, recipe));
    }
    Ok(variants)
}

/// A name for a variant that has none, from what it sets.
fn describe(Recipe { kernel, constants, subgroups }: &Recipe) -> Option<String> {
    let settings =
        kernel.source()?.defines.iter().chain(constants).map(|(name, value)| format!("{name}={value}"));
    let full = subgroups.full.map(|full| format!("full_subgroups={full}"));
    let words: Vec<_> =
        settings.chain(subgroups.size.map(|size| format!("wave{size}"))).chain(full).collect();
    (!words.is_empty()).then(|| words.join(" "))
}
