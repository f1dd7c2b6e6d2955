//! Infers a shader's language and stage from its file's name and its text.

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

/// The stage that an extension or a keyword stands for.
pub fn stage_of_word(word: &str) -> Option<Stage> {
    STAGE_WORDS
        .iter()
        .find(|(_, words)| words.contains(&word))
        .map(|(stage, _)| *stage)
}

/// The extension that files of a stage usually have, which is also what glslc and glslang call the stage.
pub fn usual_extension(stage: Stage) -> &'static str {
    let (_, words) = STAGE_WORDS
        .iter()
        .find(|(listed, _)| *listed == stage)
        .expect("every stage is listed");
    words[0]
}

/// The stage that one part of a file's or function's name stands for, such as the `ps` of `blur_ps`.
/// The words of most stages usually mean something else there: `draw_mesh` need not be a mesh shader.
pub fn stage_of_name_part(word: &str) -> Option<Stage> {
    let stage = stage_of_word(word)?;
    let is_common_stage = matches!(stage, Stage::Compute | Stage::Vertex | Stage::Fragment);
    if is_common_stage || ["gs", "hs", "ds"].contains(&word) { Some(stage) } else { None }
}

/// Whether text is HLSL and not GLSL. Some projects give their HLSL the same extensions, such as `.vert`.
pub fn is_hlsl(text: &str) -> bool {
    let tokens = tokens(text);
    let is_hlsl_word = |token: &&str| HLSL_WORDS.contains(token) || token.starts_with("SV_");
    let has_version = tokens.windows(2).any(|pair| pair == ["#", "version"]);
    !has_version && tokens.iter().any(is_hlsl_word)
}

/// The language that a file's extension implies.
pub fn language_of_path(path: &Path) -> Option<Language> {
    match path.extension()?.to_ascii_lowercase().to_str()? {
        "spv" | "spirv" => Some(Language::Spirv),
        "wgsl" | "wesl" => Some(Language::Wgsl),
        "slang" => Some(Language::Slang),
        "hlsl" | "fx" => Some(Language::Hlsl),
        "glsl" | "vs" | "fs" => Some(Language::Glsl),
        // These extensions belong to other languages too: C#, Haskell, PostScript, the C shell.
        other if other.len() == 2 || other == "csh" => None,
        other => stage_of_word(other).map(|_| Language::Glsl),
    }
}

/// The stage in a name such as `blur.comp`, `blur.cs.hlsl` or `blur_ps.hlsl`.
pub fn stage_of_file_name(path: &Path) -> Option<Stage> {
    let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
    if let Some(stage) = name.split('.').skip(1).filter_map(stage_of_word).last() {
        return Some(stage);
    }
    let stem = name.split('.').next()?;
    stage_of_name_part(stem.rsplit(['_', '-']).next()?)
}

/// Whether a name such as `blur.comp` or `blur.comp.glsl` says that the file is a whole shader.
pub fn ends_in_a_stage(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let extension_count = name.matches('.').count();
    let mut last_extensions = name.rsplit('.').take(extension_count.min(2));
    last_extensions.any(|extension| stage_of_word(extension).is_some())
}

/// The stage that GLSL names in `#pragma shader_stage(...)`.
pub fn stage_of_pragma(tokens: &[&str]) -> Option<Stage> {
    tokens.windows(4).find_map(|window| match window {
        ["pragma", "shader_stage", "(", word] => stage_of_word(word),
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
            let word_length = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
            let (token, after) = rest.split_at(word_length.max(first.len_utf8()));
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
        let stage = |name| stage_of_file_name(Path::new(name));
        assert_eq!(stage("a/Blur.COMP"), Some(Stage::Compute));
        assert_eq!(stage("blur.vert.glsl"), Some(Stage::Vertex));
        assert_eq!(stage("blur_ps.hlsl"), Some(Stage::Fragment));
        assert_eq!(stage("mesh.frag"), Some(Stage::Fragment));
        assert_eq!(stage("grass.mesh.glsl"), Some(Stage::Mesh));
        assert_eq!(stage("draw_mesh.glsl"), None);
        let languages =
            ["a.rgen", "a.comp.spv", "Program.cs", "a.h"].map(|name| language_of_path(Path::new(name)));
        assert_eq!(languages, [Some(Language::Glsl), Some(Language::Spirv), None, None]);
    }
}
