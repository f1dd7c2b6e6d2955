//! How a plan names the code that a dispatch runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Values of specialization constants or WGSL overrides, as typed, by id or by name.
pub type Constants = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kernel {
    /// `suite/file`, or `suite/file.variant` for a variant that `glsl/suite/file.comp` declares.
    Builtin(String),
    /// A user's shader.
    File(Source),
}

/// A shader file and how to compile it. What is `None` follows from the file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    pub path: PathBuf,
    pub language: Option<Language>,
    pub stage: Option<Stage>,
    pub entry: Option<String>,
    pub defines: BTreeMap<String, String>,
    pub includes: Vec<PathBuf>,
}

/// What a shader file is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Language {
    /// Vulkan GLSL.
    Glsl,
    /// HLSL.
    Hlsl,
    /// WGSL.
    Wgsl,
    /// A SPIR-V binary.
    Spirv,
}

/// The shader stages that can be compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Stage {
    /// A compute shader.
    #[value(alias = "comp")]
    #[serde(alias = "comp")]
    Compute,
    /// A vertex shader.
    #[value(alias = "vert")]
    #[serde(alias = "vert")]
    Vertex,
    /// A fragment or pixel shader.
    #[value(alias = "frag", alias = "pixel")]
    #[serde(alias = "frag", alias = "pixel")]
    Fragment,
}

impl std::fmt::Display for Kernel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Builtin(name) => f.write_str(name),
            Self::File(source) => source.path.display().fmt(f),
        }
    }
}
