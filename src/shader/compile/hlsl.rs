//! What is particular to HLSL: finding entry points, keeping register classes apart, and running `dxc`.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::program::CompilerProgram;
use super::{ResolvedSource, Spirv, inference, tokens};
use crate::Result;
use crate::plan::{Stage, StageFamily, TargetEnv};

/// What is added to the numbers of `t`, `s` and `u` registers when they would share bindings.
pub const REGISTER_SHIFTS: [(&str, u32); 3] = [("t", 128), ("s", 256), ("u", 384)];

/// The flags with which glslc applies [`REGISTER_SHIFTS`].
pub fn glslc_register_flags() -> String {
    let [texture, sampler, unordered] = REGISTER_SHIFTS.map(|(_, shift)| shift);
    format!(
        "-fhlsl-iomap -ftexture-binding-base {texture} -fsampler-binding-base {sampler} -fuav-binding-base {unordered}"
    )
}

/// Whether one number is used in two register classes of a space, as in `t0` and `u0`. Vulkan would give both the same
/// binding.
pub fn registers_collide(text: &str) -> bool {
    if text.contains("vk::binding") {
        return false;
    }

    let mut class_by_slot = HashMap::new();
    for window in tokens(text).windows(5) {
        let &["register", "(", register, separator, space] = window else { continue };
        let Some((class, number)) = register.split_at_checked(1) else { continue };
        let space = if separator == "," { space } else { "space0" };
        let earlier_class = class_by_slot.insert((number, space), class);
        if earlier_class.is_some_and(|earlier| earlier != class) {
            return true;
        }
    }
    false
}

/// The text without its preprocessor lines, whose conditions and macros would read as functions.
fn without_directives(text: &str) -> String {
    let joined = text.replace("\\\r\n", " ").replace("\\\n", " ");
    joined
        .split_inclusive('\n')
        .filter(|line| !line.trim_start().starts_with('#'))
        .collect()
}

/// A function's stage once the attribute `name` has been read. `so_far` is what its earlier attributes implied.
/// `numthreads` suits compute, task and mesh shaders alike, so it gives way to any other attribute.
fn stage_of_attribute(name: &str, arguments: &[&str], so_far: Option<Stage>) -> Option<Stage> {
    match (name, arguments) {
        ("shader", ["\"", stage, ..]) => inference::stage_of_word(stage),
        ("maxvertexcount", _) => Some(Stage::Geometry),
        ("patchconstantfunc" | "outputcontrolpoints", _) => Some(Stage::TessellationControl),
        ("outputtopology", _) if so_far != Some(Stage::TessellationControl) => Some(Stage::Mesh),
        ("domain", _) => so_far.or(Some(Stage::TessellationEvaluation)),
        ("numthreads", _) => so_far.or(Some(Stage::Compute)),
        _ => so_far,
    }
}

/// The stage that a function's name implies, as `VSMain` and `main_ps` do. It is never compute, since a helper may
/// well be called `compute`.
fn stage_of_function_name(name: &str) -> Option<Stage> {
    let lower = name.to_ascii_lowercase();
    let affix = lower.strip_prefix("main").or(lower.strip_suffix("main")).unwrap_or(&lower);
    inference::stage_of_name_part(affix.trim_matches('_')).filter(|&stage| stage != Stage::Compute)
}

/// The functions that an attribute or a conventional name marks as entry points, with their stages where known.
pub fn entry_points(text: &str) -> Vec<(String, Option<Stage>)> {
    let text = without_directives(text);
    let tokens = tokens(&text);
    let dispatches_meshes = tokens.contains(&"DispatchMesh");

    let mut entries = IndexMap::new();
    let mut depth = 0usize;
    let mut attribute_stage = None;
    for (index, token) in tokens.iter().enumerate() {
        match (*token, &tokens[index + 1..]) {
            ("{" | "(" | "[", _) => depth += 1,
            ("}" | ")" | "]", _) => depth = depth.saturating_sub(1),
            (attribute, ["(", arguments @ ..]) if index > 0 && tokens[index - 1] == "[" => {
                attribute_stage = stage_of_attribute(attribute, arguments, attribute_stage);
            }
            (function, ["(", ..]) if depth == 0 => {
                let stage = match attribute_stage.take() {
                    Some(Stage::Compute) if dispatches_meshes => Some(Stage::Task),
                    Some(stage) => Some(stage),
                    None => stage_of_function_name(function),
                };
                if stage.is_some() || function == "main" {
                    entries.insert(function.to_owned(), stage);
                }
            }
            _ => {}
        }
    }
    entries.into_iter().collect()
}

/// Compiles one entry point with dxc. One build is enough, since dxc keeps names even when it optimises.
pub fn compile_with_dxc(program: &CompilerProgram, source: &ResolvedSource) -> Result<Spirv> {
    let profile = match source.stage {
        Stage::Compute => "cs",
        Stage::Vertex => "vs",
        Stage::Fragment => "ps",
        Stage::Geometry => "gs",
        Stage::TessellationControl => "hs",
        Stage::TessellationEvaluation => "ds",
        Stage::Task => "as",
        Stage::Mesh => "ms",
        _ => "lib",
    };
    let choice = &source.file.compiler_choice;
    let usual_target = TargetEnv { minor: if needs_dxc(source.stage) { 2 } else { 1 } };
    let target_env = choice.target_env.unwrap_or(usual_target);
    let level = if choice.optimises() { 3 } else { 0 };
    let mut flags = format!("-spirv -fspv-target-env={target_env} -T {profile}_6_6 -O{level}");
    if source.with_lines {
        flags += " -Zi";
    }
    if source.text.contains("16_t") {
        flags += " -enable-16bit-types";
    }
    if registers_collide(source.text) {
        for (class, shift) in REGISTER_SHIFTS {
            flags += &format!(" -fvk-{class}-shift {shift} all");
        }
    }
    program.compile(&flags, &["-E".into(), source.entry.into()], source.file)
}

/// Whether a stage is too new for shaderc's HLSL front end.
pub fn needs_dxc(stage: Stage) -> bool {
    matches!(stage, Stage::Task | Stage::Mesh) || stage.family() == StageFamily::RayTracing
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_entry_points_by_attribute_and_by_name() {
        let text = "float compute(float x) { return main(x); } // void CSOld()
            [numthreads(8, 8, 1)] [RootSignature(R)] void Blur(uint3 id : SV_DispatchThreadID) {}
            float4 VSMain() : SV_Position {} [shader(\"pixel\")] float4 Shade() : SV_Target {}";
        let wanted = [("Blur", Stage::Compute), ("VSMain", Stage::Vertex), ("Shade", Stage::Fragment)];
        assert_eq!(entry_points(text), wanted.map(|(name, stage)| (name.to_owned(), Some(stage))));
    }

    #[test]
    fn attributes_tell_the_other_stages_and_directives_are_no_functions() {
        let text = r#"#define N [numthreads(1, 1, 1)]
            #if defined(A)
            [domain("tri")] [outputtopology("triangle_cw")] [patchconstantfunc("F")] V Hull() {}
            [domain("tri")] V Domain() {} [maxvertexcount(3)] void Grow() {}
            [outputtopology("triangle")] [numthreads(1, 1, 1)] void Meshlet() {}"#;
        let stages: Vec<_> = entry_points(text).into_iter().filter_map(|(_, stage)| stage).collect();
        assert_eq!(
            stages,
            [Stage::TessellationControl, Stage::TessellationEvaluation, Stage::Geometry, Stage::Mesh]
        );
    }

    #[test]
    fn registers_collide_only_within_a_space() {
        assert!(registers_collide("A a : register(t0); B b : register(u0); void main() {}"));
        assert!(!registers_collide("A a : register(t0); B b : register(u0, space1); void main() {}"));
    }
}
