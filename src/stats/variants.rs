//! A TOML file that lists named variants of shaders.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::plan::{Constants, Language, Source, Stage};
use crate::shader::compile::tidy;
use crate::{Error, Result, bench_file, files};

const FILE_LIMIT: u64 = 16 * files::MIB;

pub struct Variant {
    pub name: Option<String>,
    pub source: Source,
    pub constants: Constants,
    pub subgroup_size: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct List {
    #[serde(default)]
    includes: Vec<PathBuf>,
    #[serde(default)]
    defines: Settings,
    #[serde(alias = "variants")]
    variant: Vec<Listed>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listed {
    name: Option<String>,
    #[serde(alias = "shader")]
    file: String,
    entry: Option<String>,
    stage: Option<Stage>,
    language: Option<Language>,
    #[serde(default)]
    includes: Vec<PathBuf>,
    #[serde(default)]
    defines: Settings,
    #[serde(default, alias = "spec")]
    constants: Settings,
    #[serde(alias = "wave")]
    subgroup_size: Option<u32>,
}

type Settings = BTreeMap<String, Setting>;

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, true, false or a string")]
enum Setting {
    Switch(bool),
    Whole(i64),
    Real(f64),
    Text(String),
}

impl Setting {
    fn text(&self) -> String {
        match self {
            Self::Switch(value) => value.to_string(),
            Self::Whole(value) => value.to_string(),
            Self::Real(value) => format!("{value:?}"),
            Self::Text(text) => text.clone(),
        }
    }
}

/// The variants that a list names, or the distinct kernels of a bench file.
pub fn read(path: &Path) -> Result<Vec<Variant>> {
    let text = files::read_text(path, FILE_LIMIT)?;
    let wrong = |why: String| Error::Input(format!("{}: {why}", path.display()));
    let table: toml::Table = toml::from_str(&text).map_err(|error| wrong(error.to_string()))?;
    if table.contains_key("arm") {
        let variant = |kernel: bench_file::Variant| Variant {
            name: describe(&kernel.source.defines, &kernel.constants, kernel.subgroup_size),
            source: kernel.source,
            constants: kernel.constants,
            subgroup_size: kernel.subgroup_size,
        };
        return Ok(bench_file::kernels(path, &bench_file::Options::default())?
            .into_iter()
            .map(variant)
            .collect());
    }
    if table.is_empty() {
        return Err(wrong("it lists nothing; add a [[variant]] with a `name` and a `file`".into()));
    }
    let list: List = toml::from_str(&text).map_err(|error| wrong(error.to_string()))?;
    let variants: Vec<_> = list.variant.iter().map(|listed| list.resolve(listed, path)).collect();
    let mut seen = HashSet::new();
    if let Some(twice) =
        variants.iter().find(|one| !seen.insert((&one.source.path, &one.source.entry, &one.name)))
    {
        let (name, file) = (twice.name.as_deref().unwrap_or_default(), twice.source.path.display());
        return Err(wrong(format!("two variants of {file} are named `{name}`; give each its own `name`")));
    }
    Ok(variants)
}

impl List {
    fn resolve(&self, listed: &Listed, list: &Path) -> Variant {
        let beside = |path: &Path| tidy(&list.with_file_name(path.to_string_lossy().replace('\\', "/")));
        let mut defines = BTreeMap::new();
        for (name, setting) in self.defines.iter().chain(&listed.defines) {
            match setting {
                // Shaders test such names with #ifdef as often as with #if.
                Setting::Switch(false) => defines.remove(name),
                Setting::Switch(true) => defines.insert(name.clone(), "1".into()),
                _ => defines.insert(name.clone(), setting.text()),
            };
        }
        let constants = listed.constants.iter().map(|(key, setting)| (key.clone(), setting.text())).collect();
        Variant {
            name: listed.name.clone().or_else(|| describe(&defines, &constants, listed.subgroup_size)),
            source: Source {
                path: beside(Path::new(&listed.file)),
                language: listed.language,
                stage: listed.stage,
                entry: listed.entry.clone(),
                defines,
                includes: listed.includes.iter().chain(&self.includes).map(|path| beside(path)).collect(),
            },
            constants,
            subgroup_size: listed.subgroup_size,
        }
    }
}

/// A name for a variant that has none, from what it sets.
fn describe(
    defines: &BTreeMap<String, String>,
    constants: &Constants,
    subgroup_size: Option<u32>,
) -> Option<String> {
    let settings = defines.iter().chain(constants).map(|(name, value)| format!("{name}={value}"));
    let words: Vec<_> = settings.chain(subgroup_size.map(|size| format!("wave{size}"))).collect();
    (!words.is_empty()).then(|| words.join(" "))
}
