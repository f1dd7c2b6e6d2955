//! A request to compile a kernel, and its result. Both can be sent to and from a worker.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::{Compiler, Toolchain, compile, reflect};
use crate::Result;
use crate::error::ErrorRecord;
use crate::plan::{Constants, KernelSource, Language, Module, PipelineRecipe};

/// What to compile, and how.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CompileRequest {
    pub kernel: KernelSource,
    /// Constants that the shader must declare.
    pub constants: Constants,
    /// Constants that apply wherever they are declared.
    pub shared_constants: Constants,
    pub toolchain: Toolchain,
    pub purpose: Purpose,
    /// The program and arguments of the user's preprocessor, or nothing if there is none.
    pub preprocess: Vec<String>,
    /// Whether the file was only found in a folder, and so may be no shader at all.
    pub in_folder: bool,
    /// WGSL to compile in place of the kernel's own, after preprocessing.
    pub rewritten: Option<String>,
}

/// What the modules of a request are for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Purpose {
    /// To be run, or given to a driver for its statistics.
    #[default]
    Driver,
    /// To read the shader's names, which an optimiser would strip. The modules come without their code.
    Interface,
    /// To be instrumented. The modules have a line table, and GLSL is not optimised, so that variables keep their
    /// names.
    Hazards,
    /// To tell which source line each instruction comes from. The modules have a line table.
    Lines,
    /// To tell whether the modules would differ from those of another run. None is made, and the result has a digest.
    Digest,
}

/// What compiling one request gave.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct CompileResult {
    /// Each entry point's name, with its module or its error. A built-in kernel has no name, nor has an error that
    /// concerns the whole file.
    pub entries: Vec<(Option<String>, Result<Module, ErrorRecord>)>,
    /// The keys of the request's shared constants that the shader declares.
    pub applied: Vec<String>,
    /// For [`Purpose::Digest`]: the digest of all that the modules depend on, if that can be known.
    pub digest: Option<String>,
}

/// Whatever turns requests into modules: this process, or workers.
pub trait Compile {
    /// Compiles the shader's only entry point, or the one that the request names.
    fn module(&mut self, request: &CompileRequest) -> Result<Module>;

    /// Does what [`Self::module`] does for many requests, on every core. Nothing is still compiling when it returns.
    fn modules(
        &mut self,
        requests: IndexSet<CompileRequest>,
    ) -> HashMap<CompileRequest, Result<Module, ErrorRecord>>;
}

impl CompileRequest {
    /// The request for a recipe's own kernel. A file goes through `toolchain` only if that can read its language.
    pub fn new(recipe: &PipelineRecipe, toolchain: Toolchain) -> Self {
        Self {
            kernel: recipe.kernel.clone(),
            constants: recipe.constants.clone(),
            toolchain: toolchain.for_kernel(&recipe.kernel),
            ..Self::default()
        }
    }

    pub(super) fn wants_lines(&self) -> bool {
        matches!(self.purpose, Purpose::Lines | Purpose::Hazards)
    }

    /// The part of the request that the compiler sees, so that requests with equal parts can share one compile.
    /// SPIR-V takes its constants later, but WGSL's compilers bake them in.
    pub fn compiler_input(&self) -> Self {
        let language = self.kernel.source().and_then(compile::language);
        if language.is_none_or(|language| language == Language::Wgsl) {
            return self.clone();
        }
        Self { constants: Constants::new(), shared_constants: Constants::new(), ..self.clone() }
    }

    /// Whether the request only reads a built-in kernel's committed module, and so runs no compiler.
    pub fn is_committed(&self) -> bool {
        let is_recompiled_for_lines = self.wants_lines() && cfg!(feature = "glsl");
        self.kernel.is_built_in() && self.toolchain.compiler == Compiler::Shaderc && !is_recompiled_for_lines
    }
}

impl CompileResult {
    /// The module of a kernel that must have one entry point, or have had one named.
    pub fn into_only_module(mut self, kernel: &KernelSource) -> Result<Module> {
        let names: Vec<_> = self
            .entries
            .iter()
            .map(|(name, _)| name.as_deref().unwrap_or_default())
            .collect();
        let index = reflect::choose_entry(&names, None).map_err(|error| error.about(kernel))?;
        let (_, module) = self.entries.swap_remove(index);
        Ok(module?)
    }
}
