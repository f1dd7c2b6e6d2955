//! The committed SPIR-V of the built-in kernels. Release builds embed it; debug builds read the
//! checkout, so that a kernel can be regenerated and rerun without a rebuild.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::{Compiler, Toolchain, reflect};
use crate::plan::{Constants, Draft, KernelSource, Module, PipelineSpec, Placement, Plan, ShaderFile};
use crate::results::source_of;
use crate::{Error, Result, saving};

#[derive(rust_embed::Embed)]
#[folder = "spirv/"]
struct EmbeddedSpirv;

/// Their GLSL, which is compiled again when its lines are wanted, and copied for users.
#[derive(rust_embed::Embed)]
#[folder = "glsl/"]
pub(super) struct EmbeddedGlsl;

/// Where that is in a checkout. Lines name the embedded files by this path too.
pub const GLSL_FOLDER: &str = "glsl";

/// Preprocessor definitions.
pub type Defines = BTreeMap<String, String>;

/// How one compiler's modules of one source file were made: `spirv/COMPILER/SUITE/FILE.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// The SHA-256 of the source with everything that it includes.
    pub source_hash: String,
    /// The compiler's version and options.
    pub options: String,
    /// By kernel name: `suite/file` or `suite/file.variant`.
    pub kernels: BTreeMap<String, ManifestVariant>,
    /// Why WebGPU cannot express the kernel, if it cannot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub no_twin: Option<String>,
}

impl Manifest {
    /// What to tell the user about a kernel that has no twin on purpose.
    pub fn exemption(&self, kernel: &str) -> Option<String> {
        self.no_twin
            .as_ref()
            .map(|reason| format!("WebGPU cannot express {kernel}: {reason}"))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ManifestVariant {
    pub defines: Defines,
    pub bindings: Vec<Placement>,
}

/// The name of every built-in kernel, sorted.
pub fn names() -> Vec<String> {
    let name = |path: &str| Some(path.strip_prefix("shaderc/")?.strip_suffix(".spv")?.to_owned());
    let mut names: Vec<_> = EmbeddedSpirv::iter().filter_map(|path| name(&path)).collect();
    names.sort();
    names
}

/// Whether a name is like a built-in kernel's. An old result may have one that is gone since.
pub fn is_in_a_folder(name: &str) -> bool {
    static FOLDERS: LazyLock<HashSet<String>> = LazyLock::new(|| {
        names()
            .iter()
            .filter_map(|name| Some(name.split_once('/')?.0.to_owned()))
            .collect()
    });
    name.split_once('/').is_some_and(|(folder, _)| FOLDERS.contains(folder))
}

pub fn missing(kernel: &str) -> Error {
    Error::Environment(format!("no built-in kernel `{kernel}`; run `tools/run generate`"))
}

/// The manifest that declares a kernel, which is shaderc's.
pub fn manifest(kernel: &str) -> Result<Manifest> {
    manifest_of(Compiler::Shaderc, kernel).ok_or_else(|| missing(kernel))
}

/// One compiler's manifest for a kernel's source file.
pub fn manifest_of(compiler: Compiler, kernel: &str) -> Option<Manifest> {
    let file = EmbeddedSpirv::get(&format!("{}/{}.json", Toolchain::from(compiler), source_of(kernel)))?;
    serde_json::from_slice(&file.data).ok()
}

/// A built-in kernel as shaderc compiled it.
pub fn module(name: &str) -> Result<Module> {
    committed(Compiler::Shaderc, name, manifest(name)?)
}

/// Writes the GLSL of every kernel under `folder`, and gives the source of this one there.
pub fn unpack(name: &str, folder: &Path) -> Result<ShaderFile> {
    for (path, file) in
        EmbeddedGlsl::iter().filter_map(|path| Some((folder.join(&*path), EmbeddedGlsl::get(&path)?)))
    {
        saving::create(&path, file.data)?;
    }
    let defines = manifest(name)?.kernels.remove(name).ok_or_else(|| missing(name))?.defines;
    let path = folder.join(format!("{}.comp", source_of(name)));
    Ok(ShaderFile { path, defines, includes: vec![folder.into()], ..ShaderFile::default() })
}

/// The plan of a draft that has only built-in kernels, as shaderc compiled them.
pub fn plan(draft: &Draft) -> Result<Plan> {
    draft.build(|recipe| {
        Ok(PipelineSpec {
            partners: Vec::new(),
            stages: vec![module(&recipe.to_string())?],
            subgroups: recipe.subgroups,
            state: recipe.state.clone(),
        }
        .into())
    })
}

/// The module that a compiler's manifest describes.
pub fn committed(compiler: Compiler, name: &str, mut manifest: Manifest) -> Result<Module> {
    let toolchain = Toolchain::from(compiler);
    let variant = manifest.kernels.remove(name).ok_or_else(|| missing(name))?;
    let words = reflect::words(
        &EmbeddedSpirv::get(&format!("{toolchain}/{name}.spv"))
            .ok_or_else(|| missing(name))?
            .data,
    )?;
    let reflection = reflect::reflect(&words, None, &Constants::new())?;
    Ok(Module {
        kernel: KernelSource::Builtin(name.into()),
        placements: variant.bindings,
        defines: variant.defines,
        relies_on_robustness: compiler == Compiler::Tint,
        ..Module::new(words, reflection, toolchain.to_string(), manifest.options)
    })
}
