//! Takes a digest of all that compiling a request would read, without compiling it.
//!
//! Requests with equal digests give equal modules, in whichever folders their files lie. Where that cannot be promised,
//! there is no digest.

mod compilers;
mod includes;

use std::path::PathBuf;

use serde_json::{Value, json};

use super::compile::{self, AS_WRITTEN, CompilerProgram};
use super::{CompileRequest, Compiler, external};
use crate::files;
use crate::plan::{CompilerKind, KernelSource, Language, ShaderFile};

/// The digest of a request's settings, its source with all that it includes or imports, and its compiler's build.
pub fn of(request: &CompileRequest) -> Option<String> {
    let file = request.kernel.source()?;
    // The user's preprocessor may read anything, and what Tint makes depends on the adapter that Dawn finds.
    if !request.preprocess.is_empty() || request.toolchain.compiler == Compiler::Tint {
        return None;
    }
    if request.in_folder && !external::may_be_shader(file, false) {
        return None;
    }

    let settings = CompileRequest { kernel: KernelSource::File(without_folders(file)?), ..request.clone() };
    let parts =
        json!([serde_json::to_value(settings).ok()?, compilers::built_in()?, source_and_program(file)?]);
    Some(files::digest(parts.to_string()))
}

/// A file's settings without any path. Its own name stays, since that can tell its language and stage.
fn without_folders(file: &ShaderFile) -> Option<ShaderFile> {
    let name = PathBuf::from(file.path.file_name()?);
    let mut settings = ShaderFile { path: name, includes: Vec::new(), ..file.clone() };
    if let Some(compiler) = &mut settings.compiler_choice.compiler {
        compiler.path = None;
    }
    Some(settings)
}

/// What the compiler would read, and its build if it is a program of its own.
fn source_and_program(file: &ShaderFile) -> Option<Value> {
    let language = match compile::language(file) {
        Some(Language::Spirv) | None => {
            return Some(files::digest(files::read(&file.path, compile::SPIRV_LIMIT).ok()?).into());
        }
        // Each dialect has its own rules for finding imports, and naga reads only what they result in.
        Some(Language::Wgsl) => {
            return Some(files::digest(compile::expand(file, AS_WRITTEN).ok()?.text).into());
        }
        Some(Language::Slang) => Language::Slang,
        Some(named) => compile::true_language(file, named, &compile::text_of(file).ok()?),
    };

    let program = CompilerProgram::for_file(file, language).ok()?;
    let build = match &program {
        Some(program) => Some(compilers::of_program(program)?),
        None => None,
    };
    let kind = program.map_or(CompilerKind::Shaderc, |program| program.kind);
    Some(json!([build, includes::describe(file, kind)?]))
}
