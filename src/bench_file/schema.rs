//! A bench file as it is written. Every value keeps its place, so that an error can name its line.

use std::path::Path;

use serde::Deserialize;

use super::reference::ResourceRef;
use crate::data::ElementType;
use crate::plan::draw::{Cull, Topology, Winding};
use crate::plan::{
    CompareOp, Coordinates, KernelSource, Language, PipelineRecipe, Reduction, Sampler, Stage, TexelFormat,
};
use crate::shader::compile;
use crate::toml_file::file::{self, NamedEntries, SpannedName, SpannedValue};
use crate::toml_file::scope;
use crate::toml_file::shader_keys::{Dialect, shader_table};
use crate::{Error, Result, files};

const FILE_LIMIT: u64 = files::MIB;

pub type BenchToml = file::TomlFile<Schema>;
pub type BenchScope<'a> = scope::ParameterScope<'a, Schema>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schema {
    pub name: Option<String>,
    pub reference: Option<SpannedName>,
    pub bytes: Option<SpannedValue>,
    pub items: Option<SpannedValue>,
    pub flops: Option<SpannedValue>,
    #[serde(rename = "where")]
    pub conditions: Option<SpannedValue>,
    #[serde(default)]
    pub params: NamedEntries<SpannedValue>,
    #[serde(default)]
    pub buffers: NamedEntries<DataSchema>,
    #[serde(default)]
    pub images: NamedEntries<DataSchema>,
    #[serde(default)]
    pub samplers: NamedEntries<Sampler>,
    #[serde(default)]
    pub uniforms: NamedEntries<NamedEntries<SpannedValue>>,
    #[serde(default)]
    pub arm: Vec<ArmSchema>,
}

/// A buffer, which has a type or a format and a count, or an image, which has a format and a size.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { type = \"u32\", count = 1024 }")]
pub struct DataSchema {
    #[serde(rename = "type")]
    pub element: Option<ElementType>,
    pub count: Option<SpannedValue>,
    pub shape: Option<SpannedValue>,
    pub members: Option<SpannedValue>,
    pub header: Option<SpannedValue>,
    pub format: Option<TexelFormat>,
    pub size: Option<SpannedValue>,
    pub mips: Option<SpannedValue>,
    pub layers: Option<SpannedValue>,
    pub fill: Option<SpannedValue>,
    pub range: Option<SpannedValue>,
    pub seed: Option<SpannedValue>,
    pub file: Option<SpannedValue>,
    #[serde(default)]
    pub output: bool,
    pub expect: Option<SpannedValue>,
    pub tolerance: Option<SpannedValue>,
    pub relative_tolerance: Option<SpannedValue>,
    pub ignore_order: Option<SpannedValue>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArmSchema {
    pub name: SpannedName,
    pub pass: Vec<Pass>,
    #[serde(default)]
    pub approximate: bool,
    /// The kinds of hazard that do not make it wrong.
    #[serde(default)]
    pub accept: Vec<crate::plan::HazardKind>,
    #[serde(rename = "where")]
    pub conditions: Option<SpannedValue>,
}

shader_table! {
    #[serde(expecting = "a table such as { shader = \"a.wgsl\", bind = [], threads = 64 }")]
    Pass {
        #[serde(alias = "file")]
        pub shader: SpannedValue,
        pub bind: Option<SpannedValue>,
        #[serde(default)]
        pub push: NamedEntries<SpannedValue>,
        pub threads: Option<SpannedValue>,
        pub groups: Option<SpannedValue>,
        pub indirect: Option<SpannedName>,
        pub indirect_offset: Option<SpannedValue>,
        pub phase: Option<String>,
        pub repeat: Option<SpannedValue>,
        pub reads: Option<SpannedValue>,

        #[serde(alias = "targets")]
        pub target: Option<SpannedValue>,
        pub clear: Option<SpannedValue>,
        pub blend: Option<SpannedValue>,
        pub blend_constant: Option<SpannedValue>,
        pub depth: Option<SpannedValue>,
        pub depth_compare: Option<CompareOp>,
        pub depth_write: Option<bool>,
        pub depth_clear: Option<SpannedValue>,

        pub vertex_shader: Option<SpannedValue>,
        pub vertex_entry: Option<String>,
        pub vertices: Option<SpannedValue>,
        pub instances: Option<SpannedValue>,
        pub vertex_buffers: Option<SpannedValue>,
        pub indices: Option<SpannedValue>,
        pub topology: Option<Topology>,
        pub cull: Option<Cull>,
        pub front_face: Option<Winding>,
        pub y_up: Option<bool>,
    }
}

impl DataSchema {
    /// Whether it is only an arm's working space, so that arms of one case may size it differently.
    pub fn is_scratch(&self) -> bool {
        let blank = self.fill.as_ref().is_none_or(|fill| fill.get_ref().as_str() == Some("zero"));
        blank && !self.output && self.file.is_none()
    }
}

impl Pass {
    pub fn is_draw(&self) -> bool {
        self.target.is_some() || self.depth.is_some()
    }

    /// Whether it draws vertices of its own, and not one triangle over the target.
    pub fn has_geometry(&self) -> bool {
        let keys = [&self.vertex_shader, &self.vertices, &self.vertex_buffers, &self.indices];
        keys.iter().any(|key| key.is_some())
            || self.vertex_entry.is_some()
            || self.is_draw() && self.indirect.is_some()
    }

    /// Its shaders. The rest of its pipeline follows from what they declare.
    pub fn recipe(&self, scope: BenchScope) -> Result<PipelineRecipe> {
        let read =
            |shader, stage| self.read(scope, shader, Dialect::BenchFile, Some(stage), &NamedEntries::new());
        if !self.is_draw() {
            return read(&self.shader, Stage::Compute);
        } else if !self.has_geometry() {
            return read(&self.shader, Stage::Fragment);
        }
        let mut vertex = read(self.vertex_shader.as_ref().unwrap_or(&self.shader), Stage::Vertex)?;
        let is_alone = self.vertex_shader.is_none() && self.vertex_entry.is_none() && self.target.is_none();
        if is_alone {
            return Ok(vertex);
        } else if let KernelSource::File(source) = &mut vertex.kernel {
            if self.vertex_shader.is_none() && compile::language(source) == Some(Language::Glsl) {
                return Err(scope
                    .error(&self.shader, "a GLSL file has one stage; name the other with `vertex_shader`"));
            }
            source.entry.clone_from(&self.vertex_entry);
        }
        Ok(PipelineRecipe { vertex: Some(vertex.into()), ..read(&self.shader, Stage::Fragment)? })
    }

    /// What is wrong with its choice of keys.
    fn problem(&self) -> Option<&'static str> {
        let any = |keys: &[&Option<SpannedValue>]| keys.iter().any(|key| key.is_some());
        let sizes = [self.threads.is_some(), self.groups.is_some(), self.indirect.is_some()];
        let tests_depth =
            self.depth_compare.is_some() || self.depth_write.is_some() || self.depth_clear.is_some();
        let assembles = self.topology.is_some()
            || self.cull.is_some()
            || self.front_face.is_some()
            || self.y_up.is_some();
        Some(if self.target.is_none() && any(&[&self.clear, &self.blend, &self.blend_constant]) {
            "`clear` and `blend` need a `target`; add one"
        } else if self.depth.is_none() && tests_depth {
            "the keys for depth need `depth`; name a depth image there"
        } else if !self.has_geometry() && (assembles || self.instances.is_some()) {
            "these keys are for a draw of your own vertices; add `vertex_shader` and `vertices`"
        } else if self.indirect.is_none() && self.indirect_offset.is_some() {
            "`indirect_offset` needs `indirect`; add it"
        } else if !self.is_draw()
            && (self.has_geometry() || sizes.iter().filter(|&&given| given).count() != 1)
        {
            "give the pass exactly one of `threads`, `groups` and `indirect`, or to draw a `target`"
        } else if self.is_draw() && any(&[&self.threads, &self.groups]) {
            "a draw takes its size from its target; remove `threads` and `groups`, or `target`"
        } else if self.indirect.is_some() && any(&[&self.vertices, &self.instances]) {
            "`indirect` gives the counts; remove `vertices` and `instances`"
        } else {
            return None;
        })
    }
}

pub fn read_text(path: &Path) -> Result<String> {
    files::read_text(path, FILE_LIMIT)
}

impl BenchToml {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, read_text(path)?)
    }

    /// What results call it: its `name`, or its own name, or its folder's if that is `bench.toml`.
    pub fn name(&self) -> String {
        let path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let stem = path.file_stem().unwrap_or_default();
        let folder = path.parent().and_then(Path::file_name).filter(|_| stem == "bench");
        self.schema
            .name
            .clone()
            .unwrap_or_else(|| folder.unwrap_or(stem).to_string_lossy().into())
    }

    /// Every buffer and image.
    pub fn data(&self) -> impl Iterator<Item = (&SpannedName, &DataSchema)> {
        self.schema.buffers.iter().chain(&self.schema.images)
    }

    /// The name of everything that a pass can bind.
    pub fn resources(&self) -> impl Iterator<Item = &SpannedName> {
        let data = self.data().map(|(name, _)| name);
        data.chain(self.schema.samplers.keys()).chain(self.schema.uniforms.keys())
    }

    /// Text such as `pyramid[1] + smooth`, taken apart.
    pub fn reference<'a>(&self, text: &'a str) -> ResourceRef<'a> {
        ResourceRef::parse(text, |name| self.declares(name))
    }

    pub fn declares(&self, name: &str) -> bool {
        let Schema { buffers, images, samplers, uniforms, .. } = &self.schema;
        buffers.contains_key(name)
            || images.contains_key(name)
            || samplers.contains_key(name)
            || uniforms.contains_key(name)
    }

    pub fn check_names(&self) -> Result<()> {
        let whole = |problem| Err(Error::Input(format!("{}: {problem}", self.path.display())));
        if self.schema.arm.is_empty() {
            return whole("no arms; add an [[arm]] with a `name` and a `pass`, as `vkarms init` shows");
        }
        let mut seen = std::collections::HashSet::new();
        if let Some(name) = self.resources().find(|name| !seen.insert(name.get_ref().clone())) {
            return Err(self.error(name, format!("`{name}` is declared twice; rename one")));
        }
        seen.clear();
        for (name, sampler) in &self.schema.samplers {
            if sampler.anisotropy == 0 || sampler.compare.is_some() && sampler.reduction != Reduction::Average
            {
                let remedy =
                    "give it an `anisotropy` of 1 or more, and only one of `compare` and `reduction`";
                return Err(self.error(name, format!("no sampler can be like `{name}`; {remedy}")));
            }
        }
        for (name, sampler) in &self.schema.samplers {
            if sampler.coordinates == Coordinates::Texels && !sampler.can_take_texels() {
                let remedy = "give it an `address` that clamps or has a border, and no `mip_filter`, `anisotropy` or `compare`";
                return Err(self.error(name, format!("`{name}` takes its coordinates in texels; {remedy}")));
            }
        }
        for ArmSchema { name, pass, .. } in &self.schema.arm {
            if let Some((pass, problem)) = pass.iter().find_map(|pass| Some((pass, pass.problem()?))) {
                return Err(self.error(&pass.shader, problem));
            }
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
