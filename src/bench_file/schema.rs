//! The tables and keys of a bench file, as `docs/own-kernels.md`, `docs/data.md` and `docs/draws.md` describe
//! them.
//!
//! Expressions are not yet evaluated here. Most values keep their place in the file, so that an error can
//! quote their line.

use std::path::Path;

use serde::Deserialize;

use super::resource_ref::ResourceRef;
use crate::data::ElementType;
use crate::plan::draw::{Cull, PolygonMode, Topology, Winding};
use crate::plan::{
    CompareOp, KernelSource, Language, PipelineRecipe, Sampler, Stage, StencilTest, Swizzle, TexelFormat,
};
use crate::shader::compile;
use crate::toml_file::file::{self, NamedEntries, SpannedName, SpannedValue};
use crate::toml_file::scope;
use crate::toml_file::shader_keys::{ShaderKeyDialect, shader_table};
use crate::{Result, files};

/// The largest bench file, in bytes.
const FILE_LIMIT: u64 = files::MIB;

/// A parsed bench file.
pub type BenchToml = file::TomlFile<Schema>;
/// A bench file with a value for each of its parameters.
pub type BenchScope<'a> = scope::ParameterScope<'a, Schema>;

impl BenchScope<'_> {
    /// The image that a value such as `"pyramid[2]"` names, unless a parameter has that name too.
    pub fn image_named_by<'v>(&self, value: &'v SpannedValue) -> Option<&'v str> {
        let name = self.file.parse_ref(value.get_ref().as_str()?).name;
        let is_image = self.file.schema.images.contains_key(name) && !self.params.contains_key(name);
        is_image.then_some(name)
    }
}

/// The top-level keys.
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

/// An entry of `[buffers]` or `[images]`. A buffer has a count and either a type or a format. An image has a
/// format and a size.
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
    pub samples: Option<SpannedValue>,
    pub swizzle: Option<Swizzle>,
    pub fill: Option<SpannedValue>,
    pub range: Option<SpannedValue>,
    pub seed: Option<SpannedValue>,
    pub file: Option<SpannedValue>,
    pub stencil_file: Option<SpannedValue>,
    #[serde(default)]
    pub output: bool,
    pub expect: Option<SpannedValue>,
    pub tolerance: Option<SpannedValue>,
    pub relative_tolerance: Option<SpannedValue>,
    pub outliers: Option<SpannedValue>,
    pub ignore_order: Option<SpannedValue>,
}

/// One `[[arm]]`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { name = \"plain\", pass = [...] }")]
pub struct ArmSchema {
    pub name: SpannedName,
    pub pass: Vec<Pass>,
    /// Whether the arm's outputs differ from the reference's on purpose.
    #[serde(default)]
    pub approximate: bool,
    /// The kinds of hazard that do not make the arm wrong.
    #[serde(default)]
    pub accept: Vec<crate::plan::HazardKind>,
    #[serde(rename = "where")]
    pub conditions: Option<SpannedValue>,
}

shader_table! {
    /// One `[[arm.pass]]`: a dispatch or a draw.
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

        // What a draw renders into.
        #[serde(alias = "targets")]
        pub target: Option<SpannedValue>,
        pub clear: Option<SpannedValue>,
        pub blend: Option<SpannedValue>,
        pub blend_constant: Option<SpannedValue>,
        pub write_mask: Option<SpannedValue>,
        pub viewport: Option<SpannedValue>,
        pub scissor: Option<SpannedValue>,
        pub depth: Option<SpannedValue>,
        pub depth_compare: Option<CompareOp>,
        pub depth_write: Option<bool>,
        pub depth_clear: Option<SpannedValue>,
        pub depth_bias: Option<SpannedValue>,
        pub depth_clamp: Option<bool>,
        pub negative_z: Option<bool>,
        pub stencil: Option<StencilTest>,
        pub stencil_back: Option<StencilTest>,

        // How a draw treats samples.
        pub resolve: Option<SpannedValue>,
        pub alpha_to_coverage: Option<bool>,
        pub sample_mask: Option<SpannedValue>,
        pub sample_shading: Option<SpannedValue>,

        // The geometry of a draw.
        pub vertex_shader: Option<SpannedValue>,
        pub vertex_entry: Option<String>,
        pub vertex_constants: Option<NamedEntries<SpannedValue>>,
        pub vertex_push: Option<NamedEntries<SpannedValue>>,
        pub vertices: Option<SpannedValue>,
        pub instances: Option<SpannedValue>,
        pub first_vertex: Option<SpannedValue>,
        pub base_vertex: Option<SpannedValue>,
        pub first_instance: Option<SpannedValue>,
        pub vertex_buffers: Option<SpannedValue>,
        pub indices: Option<SpannedValue>,
        pub topology: Option<Topology>,
        pub primitive_restart: Option<bool>,
        pub flat_from_last: Option<bool>,
        pub polygon: Option<PolygonMode>,
        pub line_width: Option<SpannedValue>,
        pub cull: Option<Cull>,
        pub front_face: Option<Winding>,
        pub y_up: Option<bool>,
    }
}

impl DataSchema {
    /// Whether the entry is only working space for an arm, which the arms of one case may size differently.
    pub fn is_scratch(&self) -> bool {
        let starts_blank = self.fill.as_ref().is_none_or(|fill| fill.get_ref().as_str() == Some("zero"));
        starts_blank && !self.output && self.file.is_none() && self.stencil_file.is_none()
    }

    /// The value of `expect` if it names a file, as opposed to giving numbers.
    pub fn expect_file(&self) -> Option<&SpannedValue> {
        self.expect.as_ref().filter(|value| value.get_ref().is_str())
    }
}

impl Pass {
    pub fn is_draw(&self) -> bool {
        self.target.is_some() || self.depth.is_some()
    }

    /// Whether the pass draws vertices of its own, as opposed to one triangle that covers the target.
    pub fn has_geometry(&self) -> bool {
        self.vertex_shader.is_some()
            || self.vertex_entry.is_some()
            || self.vertices.is_some()
            || self.vertex_buffers.is_some()
            || self.indices.is_some()
            || (self.is_draw() && self.indirect.is_some())
    }

    /// Whether the pass is a draw with no fragment shader, which writes only depth.
    pub fn is_vertex_only(&self) -> bool {
        self.has_geometry()
            && self.vertex_shader.is_none()
            && self.vertex_entry.is_none()
            && self.target.is_none()
    }

    /// Whether the greatest index starts a new strip or fan. As in WebGPU, it does in a strip unless the pass says
    /// otherwise.
    pub fn restarts_primitives(&self) -> bool {
        let is_strip = self.topology.is_some_and(Topology::is_strip);
        self.indices.is_some() && self.primitive_restart.unwrap_or(is_strip)
    }

    /// The values in `constants` and `vertex_constants`.
    pub fn constant_values(&self) -> impl Iterator<Item = &SpannedValue> {
        self.constants
            .values()
            .chain(self.vertex_constants.iter().flat_map(NamedEntries::values))
    }

    /// The values in `push` and `vertex_push`.
    pub fn push_values(&self) -> impl Iterator<Item = &SpannedValue> {
        self.push.values().chain(self.vertex_push.iter().flat_map(NamedEntries::values))
    }

    /// The file that holds the vertex stage, which is `shader` unless `vertex_shader` names another.
    pub fn vertex_file(&self) -> &SpannedValue {
        self.vertex_shader.as_ref().unwrap_or(&self.shader)
    }

    /// The value whose line is quoted by errors about bindings.
    pub fn bind_place(&self) -> &SpannedValue {
        self.bind.as_ref().unwrap_or(&self.shader)
    }

    /// The recipe for the pass's shaders. The rest of the pipeline is filled in later, from what the shaders declare.
    pub fn recipe(&self, scope: BenchScope) -> Result<PipelineRecipe> {
        let stage_recipe = |shader, stage| {
            self.shader_recipe(scope, shader, ShaderKeyDialect::BenchFile, Some(stage), &NamedEntries::new())
        };
        if !self.is_draw() {
            return stage_recipe(&self.shader, Stage::Compute);
        }
        if !self.has_geometry() {
            return stage_recipe(&self.shader, Stage::Fragment);
        }

        let mut vertex = stage_recipe(self.vertex_file(), Stage::Vertex)?;
        if let Some(constants) = &self.vertex_constants {
            vertex.constants = ShaderKeyDialect::BenchFile.constants(scope, constants)?;
        }
        if self.is_vertex_only() {
            return Ok(vertex);
        }
        if let KernelSource::File(source) = &mut vertex.kernel {
            if self.vertex_shader.is_none() && compile::language(source) == Some(Language::Glsl) {
                let problem = "a GLSL file has one stage; name the other with `vertex_shader`";
                return Err(scope.error(&self.shader, problem));
            }
            source.entry.clone_from(&self.vertex_entry);
        }
        let fragment = stage_recipe(&self.shader, Stage::Fragment)?;
        Ok(PipelineRecipe { vertex: Some(vertex.into()), ..fragment })
    }
}

/// Reads a bench file's text, within the limit on its size.
pub fn read_text(path: &Path) -> Result<String> {
    files::read_text(path, FILE_LIMIT)
}

impl BenchToml {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, read_text(path)?)
    }

    /// The suite's name in results: the key `name`, or else the file's stem, or for `bench.toml` its folder's name.
    pub fn name(&self) -> String {
        if let Some(name) = &self.schema.name {
            return name.clone();
        }
        let path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let stem = path.file_stem().unwrap_or_default();
        match path.parent().and_then(Path::file_name) {
            Some(folder) if stem == "bench" => folder.to_string_lossy().into(),
            _ => stem.to_string_lossy().into(),
        }
    }

    /// Every pass of every arm.
    pub fn passes(&self) -> impl Iterator<Item = &Pass> {
        self.schema.arm.iter().flat_map(|arm| &arm.pass)
    }

    /// The name of each arm, in the file's order.
    pub fn arm_names(&self) -> Vec<&str> {
        self.schema.arm.iter().map(|arm| arm.name.get_ref().as_str()).collect()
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

    /// Parses text that names a resource, such as `pyramid[1] + smooth`.
    pub fn parse_ref<'a>(&self, text: &'a str) -> ResourceRef<'a> {
        ResourceRef::parse(text, |name| self.declares(name))
    }

    /// Whether the file has a buffer, image, sampler or uniform block of this name.
    pub fn declares(&self, name: &str) -> bool {
        let Schema { buffers, images, samplers, uniforms, .. } = &self.schema;
        buffers.contains_key(name)
            || images.contains_key(name)
            || samplers.contains_key(name)
            || uniforms.contains_key(name)
    }
}
