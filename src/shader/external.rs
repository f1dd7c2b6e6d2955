//! Files that may be no shader at all, or are one only after the user's own preprocessor.

use std::path::Path;
use std::process::{Command, Stdio};

use super::{compile, reflect};
use crate::plan::{Language, Source};
use crate::{Error, Result};

pub fn is_spirv(path: &Path) -> Result<bool> {
    use std::io::Read;
    let mut magic = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(4).read_to_end(&mut magic))
        .map_err(Error::io(path))?;
    Ok(reflect::words(&magic).is_ok())
}

/// Tells shaders from includes, and from other files that only have a shader's extension.
pub fn may_be_shader(source: &Source, preprocessed: bool) -> bool {
    let by_name = compile::language(&Source { path: source.path.clone(), ..Source::default() });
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
        Language::Wgsl => {
            ["compute", "vertex", "fragment", "mesh", "task"].iter().any(|stage| has(["@", stage]))
        }
        Language::Hlsl => source.entry.as_ref().is_none_or(named),
        // GLSL that has a `main` but no version is the body of other files.
        _ => has(["#", "version"]) || preprocessed || by_name.is_some() && extension != "glsl",
    }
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
    let output =
        command.stdin(Stdio::null()).output().map_err(|error| failed(format!("did not start: {error}")))?;
    if !output.status.success() {
        return Err(failed(format!(
            "failed ({}): {:.2000}",
            output.status,
            String::from_utf8_lossy(&output.stderr).trim()
        )));
    }
    Ok(output.stdout)
}
