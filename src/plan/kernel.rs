//! How a draft names the code that a pass runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Stage;
use super::draw::RasterState;

/// Values of specialization constants or WGSL overrides, as typed, by id or by name.
pub type Constants = BTreeMap<String, String>;

/// What to make a pipeline from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PipelineRecipe {
    pub kernel: KernelSource,
    /// Built-in kernels have none.
    pub constants: Constants,
    pub subgroups: SubgroupRequest,
    /// The vertex shader that goes with a fragment shader, unless one is generated.
    pub vertex: Option<Box<PipelineRecipe>>,
    pub state: PipelineState,
}

/// What a pass decides of its pipeline, beside the shaders.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PipelineState {
    /// The length of each array of descriptors that declares none, by its set and binding.
    pub lengths: Vec<([u32; 2], u32)>,
    /// A graphics pipeline that is only reported on has none, and gets whatever keeps its shaders' work.
    pub raster: Option<RasterState>,
}

/// What a compute pipeline asks of its subgroups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SubgroupRequest {
    /// The size that it requires.
    pub size: Option<u32>,
    /// Whether it asks for every subgroup to be full. With `None` it asks if it uses subgroups and can.
    pub full: Option<bool>,
    /// Whether it lets the driver vary their size. With `None` it does if it uses subgroups and they are not full.
    pub varying: Option<bool>,
    /// Whether a device that cannot give all this is asked for nothing instead.
    pub optional: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum KernelSource {
    /// `suite/file`, or `suite/file.variant` for a variant that `glsl/suite/file.comp` declares.
    Builtin(String),
    /// A user's shader.
    File(ShaderFile),
}

/// A shader file and how to compile it. What is `None` follows from the file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ShaderFile {
    pub path: PathBuf,
    /// WGSL or GLSL that a caller gave in memory. The path then only names it, and says where its includes are.
    pub text: Option<String>,
    pub language: Option<Language>,
    pub stage: Option<Stage>,
    /// Whether entry points of other stages are passed over, if there is one of `stage`.
    pub prefers_stage: bool,
    pub entry: Option<String>,
    pub defines: BTreeMap<String, String>,
    pub includes: Vec<PathBuf>,
}

/// What a shader file is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Language {
    /// Vulkan GLSL.
    Glsl,
    /// HLSL.
    Hlsl,
    /// WGSL, or in a `.wesl` file WESL.
    Wgsl,
    /// A SPIR-V binary.
    Spirv,
    /// Slang.
    Slang,
}

impl KernelSource {
    pub fn is_built_in(&self) -> bool {
        matches!(self, Self::Builtin(_))
    }

    /// A user's file.
    pub fn source(&self) -> Option<&ShaderFile> {
        if let Self::File(source) = self { Some(source) } else { None }
    }
}

impl Default for KernelSource {
    fn default() -> Self {
        Self::File(ShaderFile::default())
    }
}

impl SubgroupRequest {
    /// With the size that `--wave` gives, unless it has its own.
    pub fn or_size(mut self, size: Option<u32>) -> Self {
        self.size = self.size.or(size);
        self
    }
}

impl PipelineRecipe {
    /// Itself, and any vertex shader.
    pub fn stages(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.vertex.as_deref())
    }

    /// Whether one of its stages is that module.
    pub fn runs(&self, code: &Self) -> bool {
        self.stages().any(|stage| stage.is_code_of(code))
    }

    /// Whether the two give one module, whatever they ask of subgroups.
    pub fn is_code_of(&self, other: &Self) -> bool {
        (&self.kernel, &self.constants) == (&other.kernel, &other.constants)
    }
}

impl From<KernelSource> for PipelineRecipe {
    fn from(kernel: KernelSource) -> Self {
        Self { kernel, ..Self::default() }
    }
}

impl std::fmt::Display for PipelineRecipe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.kernel.fmt(f)
    }
}

impl std::fmt::Display for KernelSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Builtin(name) => f.write_str(name),
            Self::File(source) => source.path.display().fmt(f),
        }
    }
}
