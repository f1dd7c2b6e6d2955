//! What is particular to HLSL: finding entry points, register spaces, and `dxc`.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use super::{ResolvedSource, Spirv, names};
use crate::Result;
use crate::plan::{Stage, StageFamily};

/// What is added to the numbers of `t`, `s` and `u` registers when they would share bindings.
pub const SHIFTS: [(&str, u32); 3] = [("t", 128), ("s", 256), ("u", 384)];

/// Whether one number is used in two register classes, as `t0` and `u0`, which Vulkan has no room for.
pub fn registers_collide(text: &str) -> bool {
    let tokens = names::tokens(text);
    let mut classes = HashMap::new();
    let mut collides = |window: &[&str]| {
        let ["register", "(", register, next, space] = window else { return None };
        let (class, number) = register.split_at_checked(1)?;
        let space = if *next == "," { space } else { "space0" };
        Some(classes.insert(format!("{number} {space}"), class.to_owned())? != class)
    };
    !text.contains("vk::binding") && tokens.windows(5).any(|window| collides(window) == Some(true))
}

/// The text without its preprocessor's lines, whose conditions and macros would read as functions.
fn without_directives(text: &str) -> String {
    let joined = text.replace("\\\r\n", " ").replace("\\\n", " ");
    joined
        .split_inclusive('\n')
        .filter(|line| !line.trim_start().starts_with('#'))
        .collect()
}

/// The stage that an attribute implies. One that only sizes a workgroup suits three, so it gives way to any other.
fn stage_of_attribute(name: &str, after: &[&str], so_far: Option<Stage>) -> Option<Stage> {
    match (name, after) {
        ("shader", ["\"", stage, ..]) => names::stage_called(stage),
        ("maxvertexcount", _) => Some(Stage::Geometry),
        ("patchconstantfunc" | "outputcontrolpoints", _) => Some(Stage::TessellationControl),
        ("outputtopology", _) if so_far != Some(Stage::TessellationControl) => Some(Stage::Mesh),
        ("domain", _) => so_far.or(Some(Stage::TessellationEvaluation)),
        ("numthreads", _) => so_far.or(Some(Stage::Compute)),
        _ => so_far,
    }
}

/// The functions that an attribute or a usual name marks as entry points, with their stages.
pub fn entry_points(text: &str) -> Vec<(String, Option<Stage>)> {
    let text = without_directives(text);
    let tokens = names::tokens(&text);
    let starts_meshes = tokens.contains(&"DispatchMesh");
    let mut entries = indexmap::IndexMap::new();
    let mut depth = 0usize;
    let mut marked = None;
    for (index, token) in tokens.iter().enumerate() {
        match (*token, &tokens[index + 1..]) {
            ("{" | "(" | "[", _) => depth += 1,
            ("}" | ")" | "]", _) => depth = depth.saturating_sub(1),
            (name, ["(", after @ ..]) if index > 0 && tokens[index - 1] == "[" => {
                marked = stage_of_attribute(name, after, marked);
            }
            (name, ["(", ..]) if depth == 0 => {
                let lower = name.to_ascii_lowercase();
                let affix = lower.strip_prefix("main").or(lower.strip_suffix("main"));
                let named = names::usual_stage_called(affix.unwrap_or(&lower).trim_matches('_'));
                let stage = match marked.take() {
                    Some(Stage::Compute) if starts_meshes => Some(Stage::Task),
                    // A helper may well be called `compute`.
                    marked => marked.or(named.filter(|&stage| stage != Stage::Compute)),
                };
                if stage.is_some() || name == "main" {
                    entries.insert(name.to_owned(), stage);
                }
            }
            _ => {}
        }
    }
    entries.into_iter().collect()
}

/// dxc keeps names even when it optimises.
pub fn dxc(program: &Path, unit: &ResolvedSource) -> Result<Spirv> {
    let profile = match unit.stage {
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
    let vulkan = if needs_dxc(unit.stage) { "1.2" } else { "1.1" };
    let mut flags = format!("-spirv -fspv-target-env=vulkan{vulkan} -T {profile}_6_6 -O3");
    if unit.lines {
        flags += " -Zi";
    }
    if unit.text.contains("16_t") {
        flags += " -enable-16bit-types";
    }
    if registers_collide(unit.text) {
        flags.extend(SHIFTS.map(|(class, shift)| format!(" -fvk-{class}-shift {shift} all")));
    }
    let mut command = Command::new(program);
    command.args(flags.split(' ')).args(["-E", unit.entry]);
    Ok(Spirv {
        compiler: "dxc",
        options: format!("dxc {flags}"),
        ..super::run_compiler(command, "-Fo", unit.source)?
    })
}

/// Whether shaderc's HLSL is too old for a stage.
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
