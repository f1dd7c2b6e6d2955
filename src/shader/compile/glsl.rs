//! Compiles GLSL and HLSL to SPIR-V through shaderc.

use std::path::Path;
use std::sync::LazyLock;

use shaderc::{CompileOptions, EnvVersion, OptimizationLevel, ResolvedInclude, ResourceKind, ShaderKind};

use super::glslang::{GlslangAttempt, attempts, with_true_line_numbers, without_locations_on_located_blocks};
use super::{Optimise, ResolvedSource, Spirv, compile_error, hlsl, read_include, tokens, undefined_macros};
use crate::plan::{Language, Stage, TargetEnv};
use crate::{Error, Result};

/// How deep includes may nest. The limit stops a file that includes itself.
const INCLUDE_DEPTH_LIMIT: usize = 64;

/// The process's one compiler. glslang keeps its tables of built-ins only while a compiler lives, and they are slow
/// to make.
static COMPILER: LazyLock<shaderc::Result<shaderc::Compiler>> = LazyLock::new(shaderc::Compiler::new);

/// Compiles one entry point. Returns `None` if the preprocessor leaves no such entry point.
pub fn compile(source: &ResolvedSource, optimise: Optimise) -> Result<Option<Spirv>> {
    let cannot_start = |error: &shaderc::Error| Error::Environment(format!("shaderc cannot start: {error}"));
    let compiler = COMPILER.as_ref().map_err(cannot_start)?;
    let is_hlsl = source.language == Language::Hlsl;
    let path = source.file.path.to_string_lossy();
    if is_hlsl && let Some(message) = preprocess(source).as_deref().and_then(undefined_macros::in_numthreads)
    {
        return Err(Error::Input(format!("{path}: in [numthreads], {message}")));
    }

    let kind = shader_kind(source.stage);
    let text = with_true_line_numbers(source, source.text);
    let mut last_message = String::new();
    for GlslangAttempt { target_env, auto_locations } in attempts(source) {
        let (mut options, flags) = compile_options(source, optimise).map_err(|error| cannot_start(&error))?;
        // shaderc numbers the versions as Vulkan does.
        options.set_target_env(
            shaderc::TargetEnv::Vulkan,
            EnvVersion::Vulkan1_0 as u32 | target_env.minor << 12,
        );
        options.set_auto_map_locations(auto_locations);
        match compiler.compile_into_spirv(&text, kind, &path, source.entry, Some(&options)) {
            Ok(artifact) => {
                let words = without_locations_on_located_blocks(artifact.as_binary())?;
                check_version(&words, target_env).map_err(|error| error.about(&path))?;
                let generator = words.get(2).map_or(0, |word| word & 0xffff);
                return Ok(Some(Spirv {
                    words,
                    compiler: "shaderc".into(),
                    options: format!("shaderc (generator {generator}) --target-env={target_env}{flags}"),
                    optimised: optimise == Optimise::Yes,
                    notes: Vec::new(),
                }));
            }
            Err(shaderc::Error::CompilationError(_, message)) => last_message = message,
            Err(other) => last_message = other.to_string(),
        }
    }

    let preprocessed = preprocess(source);
    let function = if is_hlsl { source.entry } else { "main" };
    let has_function = |text: &str| tokens(text).windows(2).any(|pair| pair == [function, "("]);
    if preprocessed.as_deref().is_some_and(|text| !has_function(text)) {
        return Ok(None);
    }

    let error = compile_error(&source.file.path, &last_message, preprocessed.as_deref());
    if is_hlsl && source.file.compiler_choice.compiler.is_none() {
        return Err(Error::Input(format!(
            "{error}\nshaderc reads only part of HLSL; with dxc on PATH, that is used instead"
        )));
    }
    Err(error)
}

/// Fails if a module is not in the SPIR-V of `target_env`. A shaderc that is older than that version of Vulkan compiles
/// for 1.0 instead, and does not say so.
fn check_version(words: &[u32], target_env: TargetEnv) -> Result<()> {
    let minor = words.get(1).map(|version| (version >> 8) & 0xff);
    if minor == Some(target_env.spirv_minor()) {
        return Ok(());
    }
    Err(Error::Environment(format!(
        "this shaderc does not know {target_env}; give an older `target_env`, or name a newer glslc in `compiler`"
    )))
}

fn shader_kind(stage: Stage) -> ShaderKind {
    match stage {
        Stage::Compute => ShaderKind::Compute,
        Stage::Vertex => ShaderKind::Vertex,
        Stage::Fragment => ShaderKind::Fragment,
        Stage::Geometry => ShaderKind::Geometry,
        Stage::TessellationControl => ShaderKind::TessControl,
        Stage::TessellationEvaluation => ShaderKind::TessEvaluation,
        Stage::Task => ShaderKind::Task,
        Stage::Mesh => ShaderKind::Mesh,
        Stage::RayGeneration => ShaderKind::RayGeneration,
        Stage::Intersection => ShaderKind::Intersection,
        Stage::AnyHit => ShaderKind::AnyHit,
        Stage::ClosestHit => ShaderKind::ClosestHit,
        Stage::Miss => ShaderKind::Miss,
        Stage::Callable => ShaderKind::Callable,
    }
}

/// The text with its macros and includes expanded, or `None` if preprocessing fails.
pub fn preprocess(source: &ResolvedSource) -> Option<String> {
    let (options, _) = compile_options(source, Optimise::No).ok()?;
    let compiler = COMPILER.as_ref().ok()?;
    let path = source.file.path.to_string_lossy();
    let artifact = compiler.preprocess(source.text, &path, source.entry, Some(&options)).ok()?;
    Some(artifact.as_text())
}

/// shaderc's options for a source, and the flags that would give glslc the same options.
fn compile_options<'a>(
    source: &'a ResolvedSource,
    optimise: Optimise,
) -> shaderc::Result<(CompileOptions<'a>, String)> {
    let mut options = CompileOptions::new()?;
    let mut flags = String::new();
    options.set_suppress_warnings();
    if optimise == Optimise::Yes {
        options.set_optimization_level(OptimizationLevel::Performance);
        flags += " -O";
    }
    if source.with_lines {
        options.set_generate_debug_info();
        flags += " -g";
    }

    // Engines often leave bindings to their own tools.
    options.set_auto_bind_uniforms(true);
    if source.language == Language::Hlsl {
        options.set_source_language(shaderc::SourceLanguage::HLSL);
        flags += " -x hlsl";
        if hlsl::registers_collide(source.text) {
            options.set_hlsl_io_mapping(true);
            let [texture, sampler, unordered] = hlsl::REGISTER_SHIFTS.map(|(_, shift)| shift);
            options.set_binding_base(ResourceKind::Texture, texture);
            options.set_binding_base(ResourceKind::Sampler, sampler);
            options.set_binding_base(ResourceKind::UnorderedAccessView, unordered);
            flags += &format!(" {}", hlsl::glslc_register_flags());
        }
    }

    for (name, value) in &source.file.defines {
        options.add_macro_definition(name, Some(value));
    }
    options.set_include_callback(|name, _, includer, depth| {
        if depth > INCLUDE_DEPTH_LIMIT {
            return Err(format!("includes nest more than {INCLUDE_DEPTH_LIMIT} deep; add an include guard"));
        }
        let (path, text) = read_include(name, Path::new(includer), &source.file.includes)
            .map_err(|error| error.to_string())?;
        Ok(ResolvedInclude {
            resolved_name: path.to_string_lossy().into(),
            content: with_true_line_numbers(source, &text),
        })
    });
    Ok((options, flags))
}
