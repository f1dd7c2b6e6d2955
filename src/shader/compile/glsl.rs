//! Compiles GLSL and HLSL to SPIR-V through shaderc.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use shaderc::{CompileOptions, EnvVersion, OptimizationLevel, ResolvedInclude, ResourceKind, ShaderKind};
use spirv::{Decoration, Op};

use super::{Optimise, ResolvedSource, Spirv, compile_error, hlsl, read_include, tokens, undefined_macros};
use crate::plan::{Language, Stage};
use crate::shader::reflect;
use crate::{Error, Result};

/// How deep includes may nest. The limit stops a file that includes itself.
const INCLUDE_DEPTH_LIMIT: usize = 64;
/// The Vulkan versions to compile for, with their names. The first one that the shader compiles for is used.
const TARGETS: [(EnvVersion, &str); 3] =
    [(EnvVersion::Vulkan1_1, "1.1"), (EnvVersion::Vulkan1_2, "1.2"), (EnvVersion::Vulkan1_3, "1.3")];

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
    // Engines often leave locations to their own tools. But glslang would give one even to a block whose members
    // have theirs, which is invalid, so GLSL is first tried as it is written.
    let auto_location_choices: &[bool] = if is_hlsl { &[true] } else { &[false, true] };
    let mut last_message = String::new();
    for (version, version_name) in TARGETS {
        for &auto_locations in auto_location_choices {
            let (mut options, flags) =
                compile_options(source, optimise).map_err(|error| cannot_start(&error))?;
            options.set_target_env(shaderc::TargetEnv::Vulkan, version as u32);
            options.set_auto_map_locations(auto_locations);
            match compiler.compile_into_spirv(&text, kind, &path, source.entry, Some(&options)) {
                Ok(artifact) => {
                    let words = without_locations_on_located_blocks(artifact.as_binary())?;
                    let generator = words.get(2).map_or(0, |word| word & 0xffff);
                    return Ok(Some(Spirv {
                        words,
                        compiler: "shaderc",
                        options: format!(
                            "shaderc (generator {generator}) --target-env=vulkan{version_name}{flags}"
                        ),
                        optimised: optimise == Optimise::Yes,
                        notes: Vec::new(),
                    }));
                }
                Err(shaderc::Error::CompilationError(_, message)) => last_message = message,
                Err(other) => last_message = other.to_string(),
            }
        }
    }

    let preprocessed = preprocess(source);
    let function = if is_hlsl { source.entry } else { "main" };
    let has_function = |text: &str| tokens(text).windows(2).any(|pair| pair == [function, "("]);
    if preprocessed.as_deref().is_some_and(|text| !has_function(text)) {
        return Ok(None);
    }

    let error = compile_error(&source.file.path, &last_message, preprocessed.as_deref());
    if is_hlsl {
        return Err(Error::Input(format!(
            "{error}\nshaderc reads only part of HLSL; with dxc on PATH, that is used instead"
        )));
    }
    Err(error)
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

/// Comments out the `#line` directives of `text` if source lines are wanted, so that the numbers are those of the file
/// that the user is shown. The directives stay if one of them names another file.
fn with_true_line_numbers(source: &ResolvedSource, text: &str) -> String {
    let is_line_directive =
        |line: &str| line.trim_start().starts_with('#') && tokens(line).starts_with(&["#", "line"]);
    if !source.with_lines || text.lines().any(|line| is_line_directive(line) && line.contains('"')) {
        return text.into();
    }

    let mut edited = String::new();
    for line in text.split_inclusive('\n') {
        if is_line_directive(line) {
            edited.push_str("// ");
        }
        edited.push_str(line);
    }
    edited
}

/// Removes the `Location` of each variable whose block's members have their own. Such a variable may have none, but
/// glslang gives it one when it assigns locations.
fn without_locations_on_located_blocks(words: &[u32]) -> Result<Vec<u32>> {
    let location = Decoration::Location as u32;
    // The ids of those blocks, and then, in order of definition, of the arrays, pointers and variables of them.
    let mut located = HashSet::new();
    for instruction in reflect::instructions(words)? {
        let id = match (reflect::opcode(instruction), instruction) {
            (Some(Op::MemberDecorate), &[_, block, _, decoration, _]) if decoration == location => block,
            (Some(Op::TypeArray), &[_, id, ty, _])
            | (Some(Op::TypePointer), &[_, id, _, ty])
            | (Some(Op::Variable), &[_, ty, id, ..])
                if located.contains(&ty) =>
            {
                id
            }
            _ => continue,
        };
        located.insert(id);
    }

    reflect::retain_instructions(words, |op, operands| {
        let is_unwanted = op == Op::Decorate && operands[1] == location && located.contains(&operands[0]);
        !is_unwanted
    })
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
            flags += &format!(
                " -fhlsl-iomap -ftexture-binding-base {texture} -fsampler-binding-base {sampler} -fuav-binding-base {unordered}"
            );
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
