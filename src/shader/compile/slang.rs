//! Compiles Slang to SPIR-V through `slangc`.

use super::Spirv;
use super::program::CompilerProgram;
use crate::Result;
use crate::plan::{Language, ShaderFile};

/// The flags of every compile. slangc recognises the extension only in lower case, so the language is named. Without
/// `-fvk-use-entrypoint-name`, every entry point would be called `main`.
const FLAGS: &str = "-lang slang -target spirv -fvk-use-entrypoint-name";

/// Compiles a file to one module, which holds every entry point that has a `[shader]` attribute.
pub fn compile(file: &ShaderFile, with_lines: bool) -> Result<Spirv> {
    let program = CompilerProgram::for_file(file, Language::Slang)?.expect("only a program reads Slang");
    let choice = &file.compiler_choice;
    let mut flags = FLAGS.to_owned();
    if let Some(target_env) = choice.target_env {
        flags += &format!(" -profile spirv_1_{}", target_env.spirv_minor());
    }
    if with_lines {
        flags += " -g1";
    }

    let mut notes = Vec::new();
    if choice.optimises() {
        if let Ok(optimised) = program.compile(&flags, &[], file) {
            return Ok(optimised);
        }
        // slangc's optimiser is a separate library, which some packages leave out.
        notes.push("slangc's optimiser failed or is missing, so the driver was given it unoptimised".into());
    }
    Ok(Spirv { notes, ..program.compile(&format!("{flags} -O0"), &[], file)? })
}
