//! Finds or compiles the module that a dispatch runs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::compile::{self, Expanded, Optimise, Wgsl};
use super::reflect::{Reflection, reflect};
use super::twin::Twins;
use super::{Compiler, Toolchain, builtin, tint};
use crate::Result;
use crate::plan::{Constants, Kernel, Language, Slot, Source};

/// SPIR-V that is ready for a pipeline.
#[derive(Clone, Debug)]
pub struct Module {
    pub name: String,
    pub words: Vec<u32>,
    pub reflection: Reflection,
    /// Where each binding of the source ended up.
    pub placements: Vec<Placement>,
    pub compiler: String,
    /// The compiler's version and options.
    pub options: String,
    pub defines: BTreeMap<String, String>,
    pub constants: Constants,
    /// Whether the compiler left bounds checks to the driver's `robustBufferAccess2`.
    pub relies_on_robustness: bool,
}

/// One binding of a kernel's source, and where a compiler put it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    pub name: Option<String>,
    /// The set and binding in the source.
    pub declared: [u32; 2],
    /// The set and binding in the SPIR-V, or `None` if the compiler dropped it.
    pub actual: Option<[u32; 2]>,
}

impl Placement {
    pub fn answers_to(&self, slot: &Slot) -> bool {
        match slot {
            Slot::Name(name) => self.name.as_ref() == Some(name),
            Slot::Number { set, binding } => self.declared == [*set, *binding],
        }
    }

    /// Sorts by declared binding. Entry points of one WGSL file may declare the same one, so the
    /// variable that this entry point uses comes first, and is the one that a search finds.
    pub fn used_first(mut placements: Vec<Self>) -> Vec<Self> {
        placements.sort_by_key(|placement| (placement.declared, placement.actual.is_none()));
        placements
    }

    /// The placements of a compiler that keeps binding numbers: `named` is a build that still has
    /// its names, and `built` the one that will run.
    pub fn unmoved(named: &Reflection, built: &Reflection) -> Vec<Self> {
        let place = |descriptor: &super::reflect::Descriptor| {
            let declared = [descriptor.set, descriptor.binding];
            let kept = built.descriptors.iter().any(|d| d.used && [d.set, d.binding] == declared);
            Self { name: descriptor.name.clone(), declared, actual: kept.then_some(declared) }
        };
        named.descriptors.iter().map(place).collect()
    }
}

/// The module of `kernel` under `toolchain`, with these constants.
pub fn resolve(kernel: &Kernel, constants: &Constants, toolchain: &Toolchain) -> Result<Module> {
    match kernel {
        Kernel::Builtin(name) => from_builtin(name, toolchain),
        Kernel::File(source) if compile::language(source) == Some(Language::Wgsl) => {
            let text = compile::expand(source)?;
            let module = from_wgsl(&text, source.entry.as_deref(), constants, toolchain)?;
            Ok(Module { defines: source.defines.clone(), ..module })
        }
        Kernel::File(source) => from_file(source, constants, toolchain),
    }
}

fn from_builtin(name: &str, toolchain: &Toolchain) -> Result<Module> {
    if toolchain.compiler == Compiler::Shaderc {
        return builtin::module(name);
    }
    let (twins, mut manifest) = (Twins::default(), builtin::manifest(name)?);
    let text = twins.expand(name, &manifest)?;
    // Only in a checkout can a twin be newer than its SPIR-V, and then Tint has to run.
    if *toolchain == Compiler::Tint.into()
        && let Some(committed) = builtin::manifest_of(Compiler::Tint, name)
        && committed.source_hash == twins.hash(&manifest)?
    {
        return builtin::committed(Compiler::Tint, name, committed);
    }
    let module = from_wgsl(&text, None, &Constants::new(), toolchain)?;
    Ok(Module {
        name: name.into(),
        defines: manifest.kernels.remove(name).unwrap_or_default().defines,
        ..module
    })
}

/// Preprocessed WGSL through Tint if that is asked for, and else through naga.
pub fn from_wgsl(
    text: &Expanded,
    entry: Option<&str>,
    constants: &Constants,
    toolchain: &Toolchain,
) -> Result<Module> {
    if toolchain.compiler == Compiler::Tint {
        return tint::compile(&tint::Unit { text, entry, constants }, toolchain);
    }
    let wgsl = Wgsl::parse(text)?;
    let compiled = wgsl.compile(entry, constants, toolchain.guards)?;
    let reflection = reflect(&compiled.words, None, &Constants::new())?;
    let place = |(name, declared): (Option<&str>, [u32; 2])| {
        let kept = reflection
            .descriptors
            .iter()
            .any(|d| d.used && [d.set, d.binding] == declared && d.name.as_deref() == name);
        Placement { name: name.map(Into::into), declared, actual: kept.then_some(declared) }
    };
    Ok(Module {
        name: text.origin(None),
        placements: Placement::used_first(wgsl.bindings().map(place).collect()),
        words: compiled.words,
        reflection,
        compiler: Toolchain { compiler: Compiler::Naga, ..*toolchain }.to_string(),
        options: compiled.options,
        defines: BTreeMap::new(),
        constants: constants.clone(),
        relies_on_robustness: false,
    })
}

fn from_file(source: &Source, constants: &Constants, toolchain: &Toolchain) -> Result<Module> {
    let entry = source.entry.as_deref();
    let compiled = compile::file(source, constants, toolchain.guards, Optimise::No)?;
    let named = reflect(&compiled.words, entry, &compiled.constants)?;
    let (compiled, mut reflection) = match compile::language(source) {
        Some(Language::Glsl | Language::Hlsl) => {
            let optimised = compile::file(source, constants, toolchain.guards, Optimise::Yes)?;
            // The optimiser strips the names by which constants may have been given.
            let by_id = Constants::new();
            let reflection = reflect(&optimised.words, entry, &by_id)?;
            (optimised, reflection)
        }
        _ => (compiled, named.clone()),
    };
    reflection.specialization.clone_from(&named.specialization);
    reflection.workgroup_size = named.workgroup_size;
    reflection.shared_bytes = named.shared_bytes;
    Ok(Module {
        name: source.path.display().to_string(),
        placements: Placement::unmoved(&named, &reflection),
        words: compiled.words,
        reflection,
        compiler: compiled.compiler,
        options: compiled.options,
        defines: source.defines.clone(),
        constants: constants.clone(),
        relies_on_robustness: false,
    })
}
