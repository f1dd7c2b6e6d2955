//! Reads the committed SPIR-V of the built-in kernels, which `generate` wrote.
//!
//! Release builds embed it. Debug builds read the checkout, so that a kernel can be regenerated and rerun without a
//! rebuild.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::{Compiler, Toolchain, reflect};
use crate::plan::{Constants, Draft, KernelSource, Module, PipelineSpec, Placement, Plan, ShaderFile};
use crate::results::source_of;
use crate::{Error, Result, saving};

/// The built-in kernels' modules and manifests.
#[derive(rust_embed::Embed)]
#[folder = "spirv/"]
struct EmbeddedSpirv;

/// The built-in kernels' GLSL, which is compiled again when its lines are wanted, and copied for users.
#[derive(rust_embed::Embed)]
#[folder = "glsl/"]
pub(super) struct EmbeddedGlsl;

/// Where that GLSL is in a checkout. Line tables name the embedded files by this path too.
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
    /// The builds of the source file, by kernel name: `suite/file` or `suite/file.variant`.
    pub kernels: BTreeMap<String, ManifestVariant>,
    /// Why WebGPU cannot express the kernel, if it cannot. The kernel then has no twin, that is, no WGSL version.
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

/// One build of a source file: its definitions, and where the compiler put its bindings.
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

/// Whether a name starts with the folder of some built-in kernels. The kernel itself need not exist, since an old
/// result may name one that has been removed.
pub fn has_builtin_folder(name: &str) -> bool {
    static FOLDERS: LazyLock<HashSet<String>> = LazyLock::new(|| {
        let folder_of = |name: &String| name.split_once('/').map(|(folder, _)| folder.to_owned());
        names().iter().filter_map(folder_of).collect()
    });
    name.split_once('/').is_some_and(|(folder, _)| FOLDERS.contains(folder))
}

/// The error for a name that no built-in kernel has.
pub fn missing_kernel_error(kernel: &str) -> Error {
    Error::Environment(format!("no built-in kernel `{kernel}`; run `tools/run generate`"))
}

/// The manifest that declares a kernel, which is shaderc's.
pub fn manifest(kernel: &str) -> Result<Manifest> {
    manifest_of(Compiler::Shaderc, kernel).ok_or_else(|| missing_kernel_error(kernel))
}

/// One compiler's manifest for a kernel's source file.
pub fn manifest_of(compiler: Compiler, kernel: &str) -> Option<Manifest> {
    let file = EmbeddedSpirv::get(&format!("{}/{}.json", Toolchain::from(compiler), source_of(kernel)))?;
    serde_json::from_slice(&file.data).ok()
}

/// A built-in kernel as shaderc compiled it.
pub fn module(name: &str) -> Result<Module> {
    committed_module(Compiler::Shaderc, name, manifest(name)?)
}

/// Writes the GLSL of every built-in kernel under `folder`, and returns the named kernel's file there.
pub fn unpack(name: &str, folder: &Path) -> Result<ShaderFile> {
    for path in EmbeddedGlsl::iter() {
        if let Some(file) = EmbeddedGlsl::get(&path) {
            saving::create(&folder.join(&*path), file.data)?;
        }
    }

    let variant = manifest(name)?.kernels.remove(name).ok_or_else(|| missing_kernel_error(name))?;
    let path = folder.join(format!("{}.comp", source_of(name)));
    Ok(ShaderFile { path, defines: variant.defines, includes: vec![folder.into()], ..ShaderFile::default() })
}

/// The plan of a draft that has only built-in kernels, as shaderc compiled them.
pub fn plan(draft: &Draft) -> Result<Plan> {
    draft.map_pipelines(|recipe| {
        let pipeline = PipelineSpec {
            partners: Vec::new(),
            stages: vec![module(&recipe.to_string())?],
            subgroups: recipe.subgroups,
            state: recipe.state.clone(),
        };
        Ok(pipeline.into())
    })
}

/// The module that a compiler's manifest describes.
pub fn committed_module(compiler: Compiler, name: &str, mut manifest: Manifest) -> Result<Module> {
    let toolchain = Toolchain::from(compiler);
    let variant = manifest.kernels.remove(name).ok_or_else(|| missing_kernel_error(name))?;
    let file =
        EmbeddedSpirv::get(&format!("{toolchain}/{name}.spv")).ok_or_else(|| missing_kernel_error(name))?;
    let words = reflect::words(&file.data)?;
    let reflection = reflect::reflect(&words, None, &Constants::new())?;
    Ok(Module {
        kernel: KernelSource::Builtin(name.into()),
        placements: variant.bindings,
        defines: variant.defines,
        relies_on_robustness: compiler == Compiler::Tint,
        ..Module::new(words, reflection, toolchain.to_string(), manifest.options)
    })
}
