//! What a file's name and text imply about its language and stage.

use std::path::Path;

use crate::Result;
use crate::plan::{Language, Stage};
use crate::shader::reflect::unsupported_stage;

/// The usual extensions and `#pragma shader_stage` words of the stages that are not compiled.
const OTHER_STAGES: [(&str, &[&str]); 5] = [
    ("geometry", &["geom", "gs", "geometry"]),
    ("tessellation", &["tesc", "tese", "hs", "ds", "tesscontrol", "tesseval"]),
    ("mesh", &["mesh", "ms"]),
    ("task", &["task", "as"]),
    ("ray tracing", &["rgen", "rint", "rahit", "rchit", "rmiss", "rcall"]),
];

pub fn stage_called(word: &str) -> Option<Stage> {
    match word {
        "comp" | "cs" | "csh" | "compute" => Some(Stage::Compute),
        "vert" | "vs" | "vsh" | "vertex" => Some(Stage::Vertex),
        "frag" | "fs" | "fsh" | "ps" | "psh" | "fragment" | "pixel" => Some(Stage::Fragment),
        _ => None,
    }
}

fn any_stage_called(word: &str) -> Option<Result<Stage>> {
    let other = || OTHER_STAGES.iter().find(|(_, words)| words.contains(&word));
    stage_called(word).map(Ok).or_else(|| other().map(|(stage, _)| Err(unsupported_stage(stage))))
}

pub fn language_of(path: &Path) -> Option<Language> {
    match path.extension()?.to_ascii_lowercase().to_str()? {
        "spv" | "spirv" => Some(Language::Spirv),
        "wgsl" => Some(Language::Wgsl),
        "hlsl" | "fx" => Some(Language::Hlsl),
        "glsl" | "vs" | "fs" => Some(Language::Glsl),
        // These belong to other things too: C#, Haskell, PostScript, the C shell.
        other if other.len() == 2 || other == "csh" => None,
        other => any_stage_called(other).map(|_| Language::Glsl),
    }
}

/// The stage in a name such as `blur.comp`, `blur.cs.hlsl` or `blur_ps.hlsl`.
pub fn stage_of_name(path: &Path) -> Option<Result<Stage>> {
    let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
    let dotted = name.split('.').skip(1).filter_map(any_stage_called).last();
    // Without a dot only the plain stages count: `draw_mesh.glsl` need not be a mesh shader.
    dotted.or_else(|| stage_called(name.split('.').next()?.rsplit(['_', '-']).next()?).map(Ok))
}

/// The stage that GLSL names in `#pragma shader_stage(...)`.
pub fn stage_of_pragma(tokens: &[&str]) -> Option<Result<Stage>> {
    tokens.windows(4).find_map(|window| match window {
        ["pragma", "shader_stage", "(", word] => any_stage_called(word),
        _ => None,
    })
}

/// The words and punctuation of C-like text, without its comments.
pub fn tokens(text: &str) -> Vec<&str> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let comment = [("//", "\n"), ("/*", "*/")].into_iter().find(|(start, _)| rest.starts_with(start));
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
        let stage = |name| stage_of_name(Path::new(name)).map(Result::ok);
        assert_eq!(stage("a/Blur.COMP"), Some(Some(Stage::Compute)));
        assert_eq!(stage("blur.vert.glsl"), Some(Some(Stage::Vertex)));
        assert_eq!(stage("blur_ps.hlsl"), Some(Some(Stage::Fragment)));
        assert_eq!(stage("mesh.frag"), Some(Some(Stage::Fragment)));
        assert_eq!(stage("grass.mesh.glsl"), Some(None));
        assert_eq!(stage("draw_mesh.glsl"), None);
        let languages =
            ["a.rgen", "a.comp.spv", "Program.cs", "a.h"].map(|name| language_of(Path::new(name)));
        assert_eq!(languages, [Some(Language::Glsl), Some(Language::Spirv), None, None]);
    }
}
