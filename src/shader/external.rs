//! Tells shaders from the other files in a user's folder, and runs the user's own preprocessor.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

use super::{compile, reflect};
use crate::paths::has_ending;
use crate::plan::{Language, ShaderFile};
use crate::{Error, Result};

/// The attributes that mark an entry point in WGSL.
const WGSL_STAGES: [&str; 9] =
    ["compute", "vertex", "fragment", "mesh", "task", "ray_generation", "any_hit", "closest_hit", "miss"];
/// The shading languages that no compiler here reads, with their extensions.
const FOREIGN_LANGUAGES: [(&str, &[&str]); 7] = [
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

/// The first [`START_BYTES`] of a file.
fn read_start(path: &Path) -> Result<Vec<u8>> {
    let file = std::fs::File::open(path).map_err(Error::io(path))?;
    let mut bytes = Vec::new();
    file.take(START_BYTES).read_to_end(&mut bytes).map_err(Error::io(path))?;
    Ok(bytes)
}

/// Whether two tokens stand next to each other somewhere.
fn has_pair(tokens: &[&str], wanted: [&str; 2]) -> bool {
    tokens.windows(2).any(|pair| pair == wanted)
}

/// Why a file is skipped, if its extension is of no language that vkarms reads but it looks like a shader all the same.
pub fn reason_for_skipping(path: &Path) -> Option<String> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let foreign = FOREIGN_LANGUAGES
        .iter()
        .find(|(_, extensions)| extensions.contains(&&*extension));
    if let Some((language, _)) = foreign {
        return Some(format!(
            "it is {language}, which vkarms does not read; --preprocess can turn it into SPIR-V"
        ));
    }
    if is_spirv(path).ok()? {
        return Some("it is SPIR-V under another ending; name it, or add --language spirv".into());
    }

    let start = read_start(path).ok()?;
    if compile::tokens(&String::from_utf8_lossy(&start)).starts_with(&["#", "version"]) {
        return Some("it starts like GLSL, under another ending; name it with --language glsl".into());
    }
    None
}

/// Whether a file starts with SPIR-V's magic number.
pub fn is_spirv(path: &Path) -> Result<bool> {
    Ok(read_start(path)?.get(..4).is_some_and(|magic| reflect::words(magic).is_ok()))
}

/// Whether a file that was found in a folder is worth compiling. This tells shaders from includes, and from other files
/// that only have a shader's extension. `has_preprocessor` says that the user's preprocessor will see the file first.
pub fn may_be_shader(file: &ShaderFile, has_preprocessor: bool) -> bool {
    let has_shader_extension = compile::language_of_path(&file.path).is_some();
    let language = match compile::language(file) {
        Some(Language::Spirv) | None => return has_shader_extension || is_spirv(&file.path).unwrap_or(true),
        Some(language) => language,
    };
    let extension = file.path.extension().unwrap_or_default();
    let Ok(text) = compile::read_source(&file.path) else {
        // Compiling reports why the file cannot be read. But a binary `.mesh` is likely a model.
        return has_shader_extension && extension != "mesh";
    };

    let tokens = compile::tokens(&text);
    let has = |wanted: [&str; 2]| has_pair(&tokens, wanted);
    match language {
        Language::Wgsl => has(["@", "workgroup_size"]) || WGSL_STAGES.iter().any(|stage| has(["@", stage])),
        Language::Slang => has(["shader", "("]) || has(["numthreads", "("]),
        Language::Hlsl => file.entry.as_ref().is_none_or(|entry| has([entry, "("])),
        // A `.glsl` file with no version is the body of other files, even if it has a `main`.
        _ => has(["#", "version"]) || has_preprocessor || (has_shader_extension && extension != "glsl"),
    }
}

/// Whether a file's extension or text says that it is a whole shader, so that having no entry point is a mistake.
pub fn promises_an_entry_point(path: &Path) -> bool {
    let Ok(text) = compile::read_source(path) else { return false };
    let tokens = compile::tokens(&text);
    // F# and some formats of models have these extensions too.
    if ["fs", "vs", "mesh", "task"].iter().any(|extension| has_ending(path, extension)) {
        return has_pair(&tokens, ["#", "version"]);
    }
    compile::ends_in_a_stage(path) || has_pair(&tokens, ["@", "workgroup_size"])
}

/// The last component of each path that a file's `#include` and `#import` lines name.
pub fn included_names(path: &Path) -> Vec<String> {
    let text = compile::read_source(path).unwrap_or_default();
    let included_name = |line: &str| {
        let directive = line.trim_start().strip_prefix('#')?.trim_start();
        let argument = directive.strip_prefix("include").or(directive.strip_prefix("import"))?;
        let included = argument.trim_start().trim_start_matches(['"', '<']).split(['"', '>']).next()?;
        Some(included.rsplit(['/', '\\']).next()?.trim().to_owned())
    };
    text.lines().filter_map(included_name).collect()
}

/// Runs the user's preprocessor on a file, and returns what it prints. The file's path replaces each `{}` in the
/// command's arguments, or else follows them.
pub fn run_preprocessor(command_line: &[String], path: &Path) -> Result<Vec<u8>> {
    let program = &command_line[0];
    // The leading `./` keeps a name from being read as a flag.
    let input = Path::new(".").join(path);
    let mut command = Command::new(program);
    command.args(
        command_line[1..]
            .iter()
            .map(|argument| argument.replace("{}", &input.to_string_lossy())),
    );
    if !command_line.iter().any(|argument| argument.contains("{}")) {
        command.arg(&input);
    }
    command.stdin(Stdio::null());

    let failed = |why: String| Error::Input(format!("{}: --preprocess `{program}` {why}", path.display()));
    let output = command.output().map_err(|error| failed(format!("did not start: {error}")))?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(failed(format!("failed ({}): {:.2000}", output.status, stderr.trim())));
    }
    Ok(output.stdout)
}
