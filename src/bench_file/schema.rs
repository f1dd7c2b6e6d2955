//! A bench file as it is written. Every value keeps its place, so that an error can name its line.

use std::path::Path;

use serde::Deserialize;

use super::element::Element;
use super::expression;
use super::file::{self, Name, Named, Value, leaves};
use super::source::{Dialect, shader_table};
use crate::plan::{Format, Recipe, Stage};
use crate::{Error, Result, files};

const FILE_LIMIT: u64 = files::MIB;

pub type File = file::File<Schema>;
pub type Scope<'a> = expression::Scope<'a, Schema>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schema {
    pub name: Option<String>,
    pub reference: Option<Name>,
    pub bytes: Option<Value>,
    pub items: Option<Value>,
    pub flops: Option<Value>,
    #[serde(default)]
    pub params: Named<Value>,
    #[serde(default)]
    pub buffers: Named<Data>,
    #[serde(default)]
    pub images: Named<Data>,
    #[serde(default)]
    pub samplers: Named<Sampler>,
    #[serde(default)]
    pub uniforms: Named<Named<Value>>,
    #[serde(default)]
    pub arm: Vec<Arm>,
}

/// A buffer, which has a type and a count, or an image, which has a format and a size.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { type = \"u32\", count = 1024 }")]
pub struct Data {
    #[serde(rename = "type")]
    pub element: Option<Element>,
    pub count: Option<Value>,
    pub format: Option<Format>,
    pub size: Option<Value>,
    pub fill: Option<Value>,
    pub range: Option<Value>,
    pub seed: Option<Value>,
    pub file: Option<Value>,
    #[serde(default)]
    pub output: bool,
    pub expect: Option<Value>,
    pub tolerance: Option<Value>,
    pub relative_tolerance: Option<Value>,
    pub ignore_order: Option<Value>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { filter = \"linear\" }")]
pub struct Sampler {
    #[serde(default)]
    pub filter: Filter,
    #[serde(default)]
    pub address: Address,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Filter {
    #[default]
    Nearest,
    Linear,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Address {
    #[default]
    Clamp,
    Repeat,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arm {
    pub name: Name,
    pub pass: Vec<Pass>,
}

shader_table! {
    #[serde(expecting = "a table such as { shader = \"a.wgsl\", bind = [], threads = 64 }")]
    Pass {
        #[serde(alias = "file")]
        pub shader: Value,
        pub bind: Option<Value>,
        #[serde(default)]
        pub push: Named<Value>,
        pub threads: Option<Value>,
        pub groups: Option<Value>,
        pub indirect: Option<Name>,
        pub indirect_offset: Option<Value>,
        pub phase: Option<String>,
    }
}

impl Data {
    /// Every value that may mention a parameter.
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        let contents = [&self.count, &self.size, &self.fill, &self.range, &self.seed, &self.file];
        let checks = [&self.expect, &self.tolerance, &self.relative_tolerance, &self.ignore_order];
        contents.into_iter().chain(checks).flatten()
    }

    /// Whether it is only an arm's working space, so that arms of one case may size it differently.
    pub fn is_scratch(&self) -> bool {
        let blank = self.fill.as_ref().is_none_or(|fill| fill.get_ref().as_str() == Some("zero"));
        blank && !self.output && self.file.is_none()
    }
}

impl Pass {
    pub fn recipe(&self, scope: Scope) -> Result<Recipe> {
        self.read(scope, &self.shader, Dialect::BenchFile, Some(Stage::Compute), &Named::new())
    }

    /// The values that decide which pipeline it runs.
    pub fn code(&self) -> impl Iterator<Item = &Value> {
        let settings = self.defines.values().chain(self.constants.values());
        settings.chain(&self.subgroup_size).chain(&self.full_subgroups).chain([&self.shader])
    }

    /// The values that decide how many workgroups it starts.
    pub fn extent(&self) -> impl Iterator<Item = &Value> {
        [&self.threads, &self.groups, &self.indirect_offset].into_iter().flatten()
    }

    /// The name of every resource that it mentions.
    pub fn resources(&self) -> impl Iterator<Item = &str> {
        let bound = self.bind.iter().flat_map(|bind| leaves(bind.get_ref())).filter_map(toml::Value::as_str);
        let bound = bound.flat_map(|text| text.split('+')).map(str::trim);
        bound.chain(self.indirect.iter().map(|name| name.get_ref().as_str()))
    }
}

impl File {
    pub fn read(path: &Path) -> Result<Self> {
        let file = Self::parse(path, files::read_text(path, FILE_LIMIT)?)?;
        file.check_names().map(|()| file)
    }

    /// What results call it: its `name`, or its own name, or its folder's if that is `bench.toml`.
    pub fn name(&self) -> String {
        let path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let stem = path.file_stem().unwrap_or_default();
        let folder = path.parent().and_then(Path::file_name).filter(|_| stem == "bench");
        self.schema.name.clone().unwrap_or_else(|| folder.unwrap_or(stem).to_string_lossy().into())
    }

    /// Every buffer and image.
    pub fn data(&self) -> impl Iterator<Item = (&Name, &Data)> {
        self.schema.buffers.iter().chain(&self.schema.images)
    }

    /// The name of everything that a pass can bind.
    pub fn resources(&self) -> impl Iterator<Item = &Name> {
        let data = self.data().map(|(name, _)| name);
        data.chain(self.schema.samplers.keys()).chain(self.schema.uniforms.keys())
    }

    fn check_names(&self) -> Result<()> {
        let whole = |problem| Err(Error::Input(format!("{}: {problem}", self.path.display())));
        if self.schema.arm.is_empty() {
            return whole("no arms; add an [[arm]] with a `name` and a `pass`, as `vkarms init` shows");
        }
        let mut seen = std::collections::HashSet::new();
        if let Some(name) = self.resources().find(|name| !seen.insert(name.get_ref().clone())) {
            return Err(self.error(name, format!("`{name}` is declared twice; rename one")));
        }
        seen.clear();
        for Arm { name, pass } in &self.schema.arm {
            let text = name.get_ref();
            let problem = if text.trim().is_empty() || text.contains([',', ':']) {
                "needs a name without `,` or `:`, which --arms and sweeps use"
            } else if !seen.insert(text.to_lowercase()) {
                "has the name of an earlier arm; rename it"
            } else if pass.is_empty() {
                "has no passes; add one"
            } else {
                continue;
            };
            return Err(self.error(name, format!("arm `{name}` {problem}")));
        }
        if !self.data().any(|(_, data)| data.output) {
            return whole("nothing to check; give `output = true` to a buffer or image that the arms write");
        }
        Ok(())
    }
}
