//! Files that may be no shader at all, or are one only after the user's own preprocessor.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

use super::{compile, reflect};
use crate::paths::has_ending;
use crate::plan::{Language, ShaderFile};
use crate::{Error, Result};

const WGSL_STAGES: [&str; 9] =
    ["compute", "vertex", "fragment", "mesh", "task", "ray_generation", "any_hit", "closest_hit", "miss"];
/// The endings of shading languages that no compiler here reads.
const FOREIGN: [(&str, &[&str]); 7] = [
    ("Metal", &["metal", "msl"]),
    ("CUDA", &["cu"]),
    ("OpenCL", &["cl"]),
    ("Unity's ShaderLab", &["shader"]),
    ("Godot's shading language", &["gdshader"]),
    ("Unreal's HLSL", &["usf"]),
    ("compiled for Direct3D", &["dxil", "dxbc", "cso"]),
];
/// How much of a file is read to tell what it is.
const START_BYTES: u64 = 4096;

fn start(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(START_BYTES).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(Error::io(path))
}

/// Why a file whose name tells no language that we read gets no row, if it looks like a shader all the same.
pub fn left_out(path: &Path) -> Option<String> {
    let ending = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    if let Some((what, _)) = FOREIGN.iter().find(|(_, endings)| endings.contains(&&*ending)) {
        return Some(format!(
            "it is {what}, which vkarms does not read; --preprocess can turn it into SPIR-V"
        ));
    } else if is_spirv(path).ok()? {
        return Some("it is SPIR-V under another ending; name it, or add --language spirv".into());
    }
    let is_glsl = compile::tokens(&String::from_utf8_lossy(&start(path).ok()?))
        .windows(2)
        .next()?
        == ["#", "version"];
    is_glsl.then(|| "it starts like GLSL, under another ending; name it with --language glsl".into())
}

pub fn is_spirv(path: &Path) -> Result<bool> {
    Ok(start(path)?.get(..4).is_some_and(|magic| reflect::words(magic).is_ok()))
}

/// Tells shaders from includes, and from other files that only have a shader's extension.
pub fn may_be_shader(source: &ShaderFile, preprocessed: bool) -> bool {
    let by_name = compile::language(&ShaderFile { path: source.path.clone(), ..ShaderFile::default() });
    let language = match compile::language(source) {
        Some(Language::Spirv) | None => return by_name.is_some() || is_spirv(&source.path).unwrap_or(true),
        Some(language) => language,
    };
    let extension = source.path.extension().unwrap_or_default();
    let Ok(text) = compile::read_source(&source.path) else {
        return by_name.is_some() && extension != "mesh";
    };
    let tokens = compile::tokens(&text);
    let has = |wanted: [&str; 2]| tokens.windows(2).any(|pair| pair == wanted);
    let named = |entry: &String| has([entry, "("]);
    match language {
        Language::Wgsl => has(["@", "workgroup_size"]) || WGSL_STAGES.iter().any(|stage| has(["@", stage])),
        Language::Slang => has(["shader", "("]) || has(["numthreads", "("]),
        Language::Hlsl => source.entry.as_ref().is_none_or(named),
        // GLSL that has a `main` but no version is the body of other files.
        _ => has(["#", "version"]) || preprocessed || by_name.is_some() && extension != "glsl",
    }
}

/// Whether a file's ending or text says that it is a whole shader, so that having no entry point is a mistake.
pub fn promises_an_entry_point(path: &Path) -> bool {
    let Ok(text) = compile::read_source(path) else { return false };
    let tokens = compile::tokens(&text);
    let has = |wanted: [&str; 2]| tokens.windows(2).any(|pair| pair == wanted);
    // F# and some formats of models have these endings too.
    if ["fs", "vs", "mesh", "task"].iter().any(|ending| has_ending(path, ending)) {
        return has(["#", "version"]);
    }
    compile::ends_in_a_stage(path) || has(["@", "workgroup_size"])
}

/// The last part of each path that a file's `#include` and `#import` lines name.
pub fn included_names(path: &Path) -> Vec<String> {
    let text = compile::read_source(path).unwrap_or_default();
    let name = |line: &str| {
        let directive = line.trim_start().strip_prefix('#')?.trim_start();
        let rest = directive.strip_prefix("include").or(directive.strip_prefix("import"))?;
        let named = rest.trim_start().trim_start_matches(['"', '<']).split(['"', '>']).next()?;
        Some(named.rsplit(['/', '\\']).next()?.trim().to_owned())
    };
    text.lines().filter_map(name).collect()
}

pub fn run_preprocessor(words: &[String], path: &Path) -> Result<Vec<u8>> {
    // The leading `./` keeps a name from being read as a flag.
    let argument = Path::new(".").join(path);
    let mut command = Command::new(&words[0]);
    command.args(words[1..].iter().map(|word| word.replace("{}", &argument.to_string_lossy())));
    if !words.iter().any(|word| word.contains("{}")) {
        command.arg(&argument);
    }
    let failed = |why: String| Error::Input(format!("{}: --preprocess `{}` {why}", path.display(), words[0]));
    let output = command
        .stdin(Stdio::null())
        .output()
        .map_err(|error| failed(format!("did not start: {error}")))?;
    if !output.status.success() {
        return Err(failed(format!(
            "failed ({}): {:.2000}",
            output.status,
            String::from_utf8_lossy(&output.stderr).trim()
        )));
    }
    Ok(output.stdout)
}
