//! Compiles GLSL and HLSL to SPIR-V through the programs `glslc` and `glslang`.

use std::path::Path;

use spirv::Op;

use super::glslang::{GlslangAttempt, attempts, with_true_line_numbers, without_locations_on_located_blocks};
use super::program::CompilerProgram;
use super::{Optimise, ResolvedSource, Spirv, hlsl, inference};
use crate::plan::{CompilerKind, Language, ShaderFile};
use crate::shader::reflect::{self, HEADER_WORDS};
use crate::{Error, Result, saving};

/// Compiles one entry point. The programs get the same options as the built-in shaderc.
pub fn compile(program: &CompilerProgram, source: &ResolvedSource, optimise: Optimise) -> Result<Spirv> {
    let file = source.file;
    let text = with_true_line_numbers(source, source.text);
    if file.text.is_none() && text == source.text {
        return compile_file(program, source, optimise);
    }

    // The text is in no file, so the program reads a copy, and finds includes beside the original.
    let folder = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    let path = folder.path().join(file.path.file_name().unwrap_or_default());
    saving::create(&path, text)?;
    let mut copy = ShaderFile { path, ..file.clone() };
    copy.includes.insert(0, file.path.with_file_name(""));

    let copy_name = copy.path.to_string_lossy();
    match compile_file(program, &ResolvedSource { file: &copy, ..*source }, optimise) {
        Ok(spirv) => Ok(Spirv { words: with_file_renamed(&spirv.words, &copy.path, &file.path)?, ..spirv }),
        Err(Error::Input(why)) => Err(Error::Input(why.replace(&*copy_name, &file.path.to_string_lossy()))),
        Err(other) => Err(other),
    }
}

/// Compiles a source as it is on the disk.
fn compile_file(program: &CompilerProgram, source: &ResolvedSource, optimise: Optimise) -> Result<Spirv> {
    let run = |attempt| {
        let is_glslc = program.kind == CompilerKind::Glslc;
        let flags = if is_glslc {
            glslc_flags(source, attempt, optimise)
        } else {
            glslang_flags(source, attempt, optimise)
        };
        let entry = match (source.language, is_glslc) {
            (Language::Hlsl, true) => vec![format!("-fentry-point={}", source.entry)],
            (Language::Hlsl, false) => vec!["-e".into(), source.entry.into()],
            _ => Vec::new(),
        };
        program.compile(&flags, &entry, source.file)
    };

    let mut attempts = attempts(source).into_iter();
    let mut outcome = run(attempts.next().expect("there is always one"));
    while let Err(Error::Input(_)) = outcome
        && let Some(attempt) = attempts.next()
    {
        outcome = run(attempt);
    }
    let spirv = outcome?;
    let words = without_locations_on_located_blocks(&spirv.words)?;
    Ok(Spirv { words, optimised: optimise == Optimise::Yes, ..spirv })
}

fn glslc_flags(source: &ResolvedSource, attempt: GlslangAttempt, optimise: Optimise) -> String {
    let is_hlsl = source.language == Language::Hlsl;
    let mut flags = format!("--target-env={}", attempt.target_env);
    if optimise == Optimise::Yes {
        flags += " -O";
    }
    if source.with_lines {
        flags += " -g";
    }
    flags += if is_hlsl { " -x hlsl" } else { " -x glsl" };
    flags += &format!(" -fshader-stage={} -w -fauto-bind-uniforms", inference::usual_extension(source.stage));
    if attempt.auto_locations {
        flags += " -fauto-map-locations";
    }
    if is_hlsl && hlsl::registers_collide(source.text) {
        flags += &format!(" {}", hlsl::glslc_register_flags());
    }
    flags
}

fn glslang_flags(source: &ResolvedSource, attempt: GlslangAttempt, optimise: Optimise) -> String {
    let is_hlsl = source.language == Language::Hlsl;
    let mut flags = format!("-V --target-env {}", attempt.target_env);
    // glslang can only optimise for size.
    if optimise == Optimise::Yes {
        flags += " -Os";
    }
    if source.with_lines {
        flags += " -g";
    }
    if is_hlsl {
        flags += " -D";
    }
    flags += &format!(" -S {} --auto-map-bindings", inference::usual_extension(source.stage));
    if attempt.auto_locations {
        flags += " --auto-map-locations";
    }
    if is_hlsl && hlsl::registers_collide(source.text) {
        let [texture, sampler, unordered] = hlsl::REGISTER_SHIFTS.map(|(_, shift)| shift);
        flags += &format!(" --hlsl-iomap --stb {texture} --ssb {sampler} --suavb {unordered}");
    }
    flags
}

/// The module with `new` in each `OpString` that names the file `old`.
fn with_file_renamed(words: &[u32], old: &Path, new: &Path) -> Result<Vec<u32>> {
    let old_name = string_operand(old);
    let new_name = string_operand(new);
    let mut renamed = words[..HEADER_WORDS].to_vec();
    for instruction in reflect::instructions(words)? {
        match (reflect::opcode(instruction), instruction) {
            (Some(Op::String), [_, id, name @ ..]) if name == old_name => {
                let word_count = new_name.len() as u32 + 2;
                renamed.extend([(word_count << 16) | Op::String as u32, *id]);
                renamed.extend(&new_name);
            }
            _ => renamed.extend(instruction),
        }
    }
    Ok(renamed)
}

/// A path as SPIR-V holds a string: with a NUL at its end, and padded to whole words.
fn string_operand(path: &Path) -> Vec<u32> {
    let terminated = format!("{}\0", path.display());
    bytemuck::pod_collect_to_vec(terminated.as_bytes())
}
