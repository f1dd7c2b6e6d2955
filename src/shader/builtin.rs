//! The committed SPIR-V of the built-in kernels. Release builds embed it; debug builds read the
//! checkout, so that a kernel can be regenerated and rerun without a rebuild.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Compiler, Module, Placement, Toolchain, reflect};
use crate::plan::Constants;
use crate::{Error, Result};

#[derive(rust_embed::Embed)]
#[folder = "spirv/"]
struct Spirv;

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
    pub kernels: BTreeMap<String, Variant>,
    /// Why WebGPU cannot express the kernel, if it cannot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub no_twin: Option<String>,
}

impl Manifest {
    /// What to tell the user about a kernel that has no twin on purpose.
    pub fn exemption(&self, kernel: &str) -> Option<String> {
        self.no_twin.as_ref().map(|reason| format!("WebGPU cannot express {kernel}: {reason}"))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub defines: Defines,
    pub bindings: Vec<Placement>,
}

/// The SHA-256, in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The name of every built-in kernel, sorted.
pub fn names() -> Vec<String> {
    let name = |path: &str| Some(path.strip_prefix("shaderc/")?.strip_suffix(".spv")?.to_owned());
    let mut names: Vec<_> = Spirv::iter().filter_map(|path| name(&path)).collect();
    names.sort();
    names
}

/// The source file of a kernel: its name without the variant.
pub fn file_of(kernel: &str) -> &str {
    kernel.split_once('.').map_or(kernel, |(file, _)| file)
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
    let file = Spirv::get(&format!("{}/{}.json", Toolchain::from(compiler), file_of(kernel)))?;
    serde_json::from_slice(&file.data).ok()
}

/// A built-in kernel as shaderc compiled it.
pub fn module(name: &str) -> Result<Module> {
    committed(Compiler::Shaderc, name, manifest(name)?)
}

/// The module that a compiler's manifest describes.
pub fn committed(compiler: Compiler, name: &str, mut manifest: Manifest) -> Result<Module> {
    let toolchain = Toolchain::from(compiler);
    let variant = manifest.kernels.remove(name).ok_or_else(|| missing(name))?;
    let words =
        reflect::words(&Spirv::get(&format!("{toolchain}/{name}.spv")).ok_or_else(|| missing(name))?.data)?;
    Ok(Module {
        name: name.into(),
        reflection: reflect::reflect(&words, None, &Constants::new())?,
        words,
        placements: variant.bindings,
        compiler: toolchain.to_string(),
        options: manifest.options,
        defines: variant.defines,
        constants: Constants::new(),
        relies_on_robustness: compiler == Compiler::Tint,
    })
}
