//! What a compiler is asked for, and what it answers.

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
    /// The program and arguments of the user's preprocessor.
    pub preprocess: Vec<String>,
    /// Whether it was only found in a folder, and so may be no shader at all.
    pub in_folder: bool,
    /// WGSL to compile in place of the kernel's own, after preprocessing.
    pub rewritten: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Purpose {
    #[default]
    Driver,
    /// To read its names, which an optimiser would strip. Its modules come without their code.
    Interface,
    /// To be instrumented. Its modules have a trace, and GLSL is not optimised, so that its variables keep their names.
    Hazards,
    /// To tell where its code comes from. Its modules have a trace.
    Lines,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct CompileResult {
    /// Each entry point, or with no name the whole file if it could not be read that far.
    pub entries: Vec<(Option<String>, Result<Module, ErrorRecord>)>,
    /// The shared constants that the shader declares.
    pub applied: Vec<String>,
}

/// Whatever turns requests into modules: this process, or workers.
pub trait Compile {
    /// The shader's only entry point, or the one that the request names.
    fn module(&mut self, request: &CompileRequest) -> Result<Module>;

    /// The same for many, on every core. Nothing is still compiling when it returns.
    fn modules(
        &mut self,
        requests: IndexSet<CompileRequest>,
    ) -> HashMap<CompileRequest, Result<Module, ErrorRecord>>;
}

impl CompileRequest {
    pub fn new(PipelineRecipe { kernel, constants, .. }: &PipelineRecipe, toolchain: Toolchain) -> Self {
        let toolchain = toolchain.for_kernel(kernel);
        Self { kernel: kernel.clone(), constants: constants.clone(), toolchain, ..Self::default() }
    }

    pub(super) fn wants_lines(&self) -> bool {
        matches!(self.purpose, Purpose::Lines | Purpose::Hazards)
    }

    /// What a compiler is given of it. SPIR-V takes its constants later, but WGSL's compilers bake them in.
    pub fn compilation(&self) -> Self {
        let language = self.kernel.source().and_then(compile::language);
        match language.is_none_or(|language| language == Language::Wgsl) {
            true => self.clone(),
            false => Self { constants: Constants::new(), shared_constants: Constants::new(), ..self.clone() },
        }
    }

    /// Whether it only reads a committed module, and so runs no compiler.
    pub fn is_committed(&self) -> bool {
        matches!(self.kernel, KernelSource::Builtin(_))
            && self.toolchain.compiler == Compiler::Shaderc
            && !(self.wants_lines() && cfg!(feature = "glsl"))
    }
}

impl CompileResult {
    /// The module of a kernel that must have one entry point, or have had one named.
    pub fn only(mut self, kernel: &KernelSource) -> Result<Module> {
        let names: Vec<_> = self
            .entries
            .iter()
            .map(|(name, _)| name.as_deref().unwrap_or_default())
            .collect();
        let index = reflect::choose_entry(&names, None).map_err(|error| error.about(kernel))?;
        Ok(self.entries.swap_remove(index).1?)
    }
}
