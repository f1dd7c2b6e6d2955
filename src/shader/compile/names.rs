//! What a file's name and text imply about its language and stage.

use std::path::Path;

use crate::plan::{Language, Stage};

/// Each stage's usual extensions, and its words in GLSL's `#pragma shader_stage` and HLSL's `[shader]`.
const STAGE_WORDS: [(Stage, &[&str]); 14] = [
    (Stage::Compute, &["comp", "cs", "csh", "compute"]),
    (Stage::Vertex, &["vert", "vs", "vsh", "vertex"]),
    (Stage::Fragment, &["frag", "fs", "fsh", "ps", "psh", "fragment", "pixel"]),
    (Stage::Geometry, &["geom", "gs", "gsh", "geometry"]),
    (Stage::TessellationControl, &["tesc", "hs", "tesscontrol", "hull"]),
    (Stage::TessellationEvaluation, &["tese", "ds", "tesseval", "domain"]),
    (Stage::Task, &["task", "as", "amplification"]),
    (Stage::Mesh, &["mesh", "ms"]),
    (Stage::RayGeneration, &["rgen", "raygeneration"]),
    (Stage::Intersection, &["rint", "intersection"]),
    (Stage::AnyHit, &["rahit", "anyhit"]),
    (Stage::ClosestHit, &["rchit", "closesthit"]),
    (Stage::Miss, &["rmiss", "miss"]),
    (Stage::Callable, &["rcall", "callable"]),
];
/// Words of HLSL that GLSL does not have.
const HLSL_WORDS: [&str; 6] = ["cbuffer", "numthreads", "register", "SamplerState", "float4", "float3"];

pub fn stage_called(word: &str) -> Option<Stage> {
    STAGE_WORDS
        .iter()
        .find(|(_, words)| words.contains(&word))
        .map(|(stage, _)| *stage)
}

/// For a part of a name, where the other stages' words mostly mean something else: `draw_mesh` need be no mesh shader.
pub fn usual_stage_called(word: &str) -> Option<Stage> {
    let is_usual = |stage: &Stage| matches!(stage, Stage::Compute | Stage::Vertex | Stage::Fragment);
    stage_called(word).filter(|stage| is_usual(stage) || ["gs", "hs", "ds"].contains(&word))
}

/// Whether text that only a stage's extension calls GLSL is HLSL, which some projects name in the same way.
pub fn is_hlsl(text: &str) -> bool {
    let tokens = tokens(text);
    let is_its_word = |token: &&str| HLSL_WORDS.contains(token) || token.starts_with("SV_");
    !tokens.windows(2).any(|pair| pair == ["#", "version"]) && tokens.iter().any(is_its_word)
}

pub fn language_of(path: &Path) -> Option<Language> {
    match path.extension()?.to_ascii_lowercase().to_str()? {
        "spv" | "spirv" => Some(Language::Spirv),
        "wgsl" | "wesl" => Some(Language::Wgsl),
        "slang" => Some(Language::Slang),
        "hlsl" | "fx" => Some(Language::Hlsl),
        "glsl" | "vs" | "fs" => Some(Language::Glsl),
        // These belong to other things too: C#, Haskell, PostScript, the C shell.
        other if other.len() == 2 || other == "csh" => None,
        other => stage_called(other).map(|_| Language::Glsl),
    }
}

/// The stage in a name such as `blur.comp`, `blur.cs.hlsl` or `blur_ps.hlsl`.
pub fn stage_of_name(path: &Path) -> Option<Stage> {
    let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
    let dotted = name.split('.').skip(1).filter_map(stage_called).last();
    dotted.or_else(|| usual_stage_called(name.split('.').next()?.rsplit(['_', '-']).next()?))
}

/// Whether a name such as `blur.comp` or `blur.comp.glsl` says that the file is a whole shader.
pub fn ends_in_a_stage(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    name.rsplit('.')
        .take(name.matches('.').count().min(2))
        .any(|ending| stage_called(ending).is_some())
}

/// The stage that GLSL names in `#pragma shader_stage(...)`.
pub fn stage_of_pragma(tokens: &[&str]) -> Option<Stage> {
    tokens.windows(4).find_map(|window| match window {
        ["pragma", "shader_stage", "(", word] => stage_called(word),
        _ => None,
    })
}

/// The words and punctuation of C-like text, without its comments.
pub fn tokens(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let comment = [("//", "\n"), ("/*", "*/")]
            .into_iter()
            .find(|(start, _)| rest.starts_with(start));
        if let Some((start, end)) = comment {
            rest = rest[start.len()..].split_once(end).map_or("", |(_, after)| after);
        } else {
            let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
            let (token, after) = rest.split_at(word.max(first.len_utf8()));
            tokens.push(token);
            rest = after;
        }
        rest = rest.trim_start();
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_usual_file_names() {
        let stage = |name| stage_of_name(Path::new(name));
        assert_eq!(stage("a/Blur.COMP"), Some(Stage::Compute));
        assert_eq!(stage("blur.vert.glsl"), Some(Stage::Vertex));
        assert_eq!(stage("blur_ps.hlsl"), Some(Stage::Fragment));
        assert_eq!(stage("mesh.frag"), Some(Stage::Fragment));
        assert_eq!(stage("grass.mesh.glsl"), Some(Stage::Mesh));
        assert_eq!(stage("draw_mesh.glsl"), None);
        let languages =
            ["a.rgen", "a.comp.spv", "Program.cs", "a.h"].map(|name| language_of(Path::new(name)));
        assert_eq!(languages, [Some(Language::Glsl), Some(Language::Spirv), None, None]);
    }
}
