//! GLSL and HLSL to SPIR-V through shaderc.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use shaderc::{CompileOptions, EnvVersion, OptimizationLevel, ResolvedInclude, ResourceKind, ShaderKind};
use spirv::{Decoration, Op};

use super::{Optimise, ResolvedSource, Spirv, hlsl, include, tokens, undefined_macros};
use crate::plan::{Language, Stage};
use crate::shader::reflect;
use crate::{Error, Result};

/// Ends an include that includes itself.
const INCLUDE_DEPTH_LIMIT: usize = 64;
/// The first that suffices is used.
const TARGETS: [(EnvVersion, &str); 3] =
    [(EnvVersion::Vulkan1_1, "1.1"), (EnvVersion::Vulkan1_2, "1.2"), (EnvVersion::Vulkan1_3, "1.3")];

/// glslang keeps its tables of built-ins only while a compiler lives, and they are slow to make.
static COMPILER: LazyLock<shaderc::Result<shaderc::Compiler>> = LazyLock::new(shaderc::Compiler::new);

pub fn compile(unit: &ResolvedSource, optimise: Optimise) -> Result<Option<Spirv>> {
    let broken = |error: &shaderc::Error| Error::Environment(format!("shaderc cannot start: {error}"));
    let compiler = COMPILER.as_ref().map_err(broken)?;
    let kind = match unit.stage {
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
    };
    if unit.language == Language::Hlsl
        && let Some(message) = preprocess(unit).as_deref().and_then(undefined_macros::in_numthreads)
    {
        return Err(Error::Input(format!("{}: in [numthreads], {message}", unit.source.path.display())));
    }
    let path = unit.source.path.to_string_lossy();
    let text = as_numbered(unit, unit.text);
    let mut complaint = String::new();
    // Engines often leave locations to their own tools. But glslang would give one even to a block whose members
    // have theirs, which is invalid, so GLSL is first tried as it is written.
    let placings: &[bool] = if unit.language == Language::Hlsl { &[true] } else { &[false, true] };
    for ((version, version_name), &places) in TARGETS
        .into_iter()
        .flat_map(|target| placings.iter().map(move |it| (target, it)))
    {
        let (mut options, flags) = options(unit, optimise).map_err(|error| broken(&error))?;
        options.set_target_env(shaderc::TargetEnv::Vulkan, version as u32);
        options.set_auto_map_locations(places);
        match compiler.compile_into_spirv(&text, kind, &path, unit.entry, Some(&options)) {
            Ok(artifact) => {
                let words = without_locations_on_located_blocks(artifact.as_binary())?;
                let generator = words.get(2).map_or(0, |word| word & 0xffff);
                let options =
                    format!("shaderc (generator {generator}) --target-env=vulkan{version_name}{flags}");
                let optimised = optimise == Optimise::Yes;
                return Ok(Some(Spirv { words, compiler: "shaderc", options, optimised, notes: Vec::new() }));
            }
            Err(shaderc::Error::CompilationError(_, message)) => complaint = message,
            Err(other) => complaint = other.to_string(),
        }
    }
    let function = if unit.language == Language::Hlsl { unit.entry } else { "main" };
    let preprocessed = preprocess(unit);
    if preprocessed
        .as_deref()
        .is_some_and(|text| !tokens(text).windows(2).any(|pair| pair == [function, "("]))
    {
        return Ok(None);
    }
    let error = super::complaint(&unit.source.path, &complaint, preprocessed.as_deref());
    Err(match unit.language {
        Language::Hlsl => Error::Input(format!(
            "{error}\nshaderc reads only part of HLSL; with dxc on PATH, that is used instead"
        )),
        _ => error,
    })
}

/// Where lines are wanted, they are to be those of the file that is shown. So `#line` goes, unless it names another file.
fn as_numbered(unit: &ResolvedSource, text: &str) -> String {
    let is_directive =
        |line: &&str| line.trim_start().starts_with('#') && tokens(line).starts_with(&["#", "line"]);
    if !unit.lines || text.lines().filter(is_directive).any(|line| line.contains('"')) {
        return text.into();
    }
    text.split_inclusive('\n')
        .flat_map(|line| [if is_directive(&line) { "// " } else { "" }, line])
        .collect()
}

/// A variable may have no location if its block's members have theirs, but glslang gives it one with all the others.
fn without_locations_on_located_blocks(words: &[u32]) -> Result<Vec<u32>> {
    let location = Decoration::Location as u32;
    // Those blocks, and then in the order of their definitions the arrays, pointers and variables of them.
    let mut located = HashSet::new();
    for instruction in reflect::instructions(words)? {
        let id = match (reflect::opcode(instruction), instruction) {
            (Some(Op::MemberDecorate), &[_, block, _, which, _]) if which == location => block,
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
    reflect::retained(words, |op, operands| {
        !(op == Op::Decorate && operands[1] == location && located.contains(&operands[0]))
    })
}

/// The text with its macros and includes expanded, unless that fails.
pub fn preprocess(unit: &ResolvedSource) -> Option<String> {
    let (options, _) = options(unit, Optimise::No).ok()?;
    let path = unit.source.path.to_string_lossy();
    Some(
        COMPILER
            .as_ref()
            .ok()?
            .preprocess(unit.text, &path, unit.entry, Some(&options))
            .ok()?
            .as_text(),
    )
}

/// The options, and the flags that would give them to glslc.
fn options<'a>(
    unit: &'a ResolvedSource,
    optimise: Optimise,
) -> shaderc::Result<(CompileOptions<'a>, String)> {
    let mut options = CompileOptions::new()?;
    let mut flags = String::new();
    options.set_suppress_warnings();
    if optimise == Optimise::Yes {
        options.set_optimization_level(OptimizationLevel::Performance);
        flags += " -O";
    }
    if unit.lines {
        options.set_generate_debug_info();
        flags += " -g";
    }
    // Engines often leave bindings to their own tools.
    options.set_auto_bind_uniforms(true);
    if unit.language == Language::Hlsl {
        options.set_source_language(shaderc::SourceLanguage::HLSL);
        flags += " -x hlsl";
        if hlsl::registers_collide(unit.text) {
            options.set_hlsl_io_mapping(true);
            let [texture, sampler, unordered] = hlsl::SHIFTS.map(|(_, shift)| shift);
            options.set_binding_base(ResourceKind::Texture, texture);
            options.set_binding_base(ResourceKind::Sampler, sampler);
            options.set_binding_base(ResourceKind::UnorderedAccessView, unordered);
            flags += &format!(
                " -fhlsl-iomap -ftexture-binding-base {texture} -fsampler-binding-base {sampler} -fuav-binding-base {unordered}"
            );
        }
    }
    for (name, value) in &unit.source.defines {
        options.add_macro_definition(name, Some(value));
    }
    options.set_include_callback(|name, _, from, depth| {
        if depth > INCLUDE_DEPTH_LIMIT {
            return Err(format!("includes nest more than {INCLUDE_DEPTH_LIMIT} deep; add an include guard"));
        }
        let (path, content) =
            include(name, Path::new(from), &unit.source.includes).map_err(|e| e.to_string())?;
        Ok(ResolvedInclude {
            resolved_name: path.to_string_lossy().into(),
            content: as_numbered(unit, &content),
        })
    });
    Ok((options, flags))
}
