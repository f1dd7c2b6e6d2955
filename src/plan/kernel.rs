//! How a draft names the code that a pass runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::draw::RasterState;
use super::{CompilerChoice, Stage};

/// The values of specialization constants or WGSL overrides, as the user typed them, by id or by name.
pub type Constants = BTreeMap<String, String>;

/// What to make a pipeline from. A draft has these in place of compiled pipelines.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PipelineRecipe {
    pub kernel: KernelSource,
    /// The kernel's constants. Built-in kernels have none.
    pub constants: Constants,
    pub subgroups: SubgroupRequest,
    /// The vertex shader that goes with a fragment shader, unless one is generated.
    pub vertex: Option<Box<PipelineRecipe>>,
    pub state: PipelineState,
}

/// What a pass decides about its pipeline, beside the shaders.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PipelineState {
    /// The length of each runtime array of descriptors, by the set and binding that the source declares.
    pub lengths: Vec<([u32; 2], u32)>,
    /// The fixed-function state of a draw. A graphics pipeline that is only reported on has none, and gets whatever
    /// state keeps the driver from dropping its shaders' work.
    pub raster: Option<RasterState>,
}

/// What a compute pipeline asks of its subgroups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SubgroupRequest {
    /// The subgroup size that the pipeline requires.
    pub size: Option<u32>,
    /// Whether the pipeline asks for every subgroup to be full. With `None`, it asks if it uses subgroups and the
    /// device can oblige.
    pub full: Option<bool>,
    /// Whether the pipeline lets the driver vary the subgroup size. With `None`, it does if it uses subgroups and they
    /// are not full.
    pub varying: Option<bool>,
    /// Whether a device that cannot meet this request is asked for nothing instead.
    pub optional: bool,
}

/// Where a kernel's code comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum KernelSource {
    /// A built-in kernel: `suite/file`, or `suite/file.variant` for a variant that `glsl/suite/file.comp` declares.
    Builtin(String),
    /// A user's shader.
    File(ShaderFile),
}

/// A shader file and how to compile it. A setting that is `None` is inferred from the file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ShaderFile {
    pub path: PathBuf,
    /// WGSL or GLSL that a caller gave in memory. The path then only names it, and says where its includes are.
    pub text: Option<String>,
    pub language: Option<Language>,
    pub stage: Option<Stage>,
    /// Whether entry points of other stages are passed over, if there is one of `stage`.
    pub prefers_stage: bool,
    /// The entry point to compile. With `None`, all of them are.
    pub entry: Option<String>,
    /// The preprocessor definitions.
    pub defines: BTreeMap<String, String>,
    /// The folders in which to look for included files.
    pub includes: Vec<PathBuf>,
    pub compiler_choice: CompilerChoice,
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

impl Language {
    /// The language's name in a sentence.
    pub(crate) fn prose_name(self) -> &'static str {
        match self {
            Self::Glsl => "GLSL",
            Self::Hlsl => "HLSL",
            Self::Wgsl => "WGSL",
            Self::Spirv => "SPIR-V",
            Self::Slang => "Slang",
        }
    }
}

impl KernelSource {
    pub fn is_built_in(&self) -> bool {
        matches!(self, Self::Builtin(_))
    }

    /// The user's file, unless the kernel is built in.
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
    /// This request with `size`, which comes from `--wave`, unless it has a size of its own.
    pub fn or_size(mut self, size: Option<u32>) -> Self {
        self.size = self.size.or(size);
        self
    }
}

impl PipelineRecipe {
    /// The recipe itself, and then its vertex shader's if it has one.
    pub fn stages(&self) -> impl Iterator<Item = &Self> {
        [Some(self), self.vertex.as_deref()].into_iter().flatten()
    }

    /// Whether one of this recipe's stages gives the same module as `code`.
    pub fn runs(&self, code: &Self) -> bool {
        self.stages().any(|stage| stage.has_same_module(code))
    }

    /// Whether two recipes give the same module, whatever they ask of subgroups.
    pub fn has_same_module(&self, other: &Self) -> bool {
        self.kernel == other.kernel && self.constants == other.constants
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
