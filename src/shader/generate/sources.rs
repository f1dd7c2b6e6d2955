//! Reads the built-in kernels' sources in a checkout, and what their head comments declare.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::files::digest;
use crate::shader::builtin::Defines;
use crate::{Error, Result, files};

const SOURCE_LIMIT: u64 = files::MIB;

/// One `glsl/SUITE/FILE.comp`.
#[derive(Debug)]
pub struct KernelFile {
    pub path: PathBuf,
    /// A digest of the file and of everything that it includes.
    pub hash: String,
    /// The definitions of the plain build and of each `// @variant`, by kernel name.
    pub kernels: BTreeMap<String, Defines>,
    /// The reason given by `// @no-twin`.
    pub no_twin: Option<String>,
}

/// What is wrong with a kernel's file name or head comment.
#[derive(Debug, thiserror::Error)]
enum KernelFileError {
    #[error("a dot starts a variant's name; rename the file")]
    DotInName,
    #[error("`@no-twin` needs a reason; write after it why WebGPU cannot express the kernel")]
    NoTwinWithoutReason,
    #[error("cannot read `@variant {line}`; write `// @variant NAME A=1 B=2`")]
    MalformedVariant { line: String },
    #[error("variant `{name}` is declared twice; rename one")]
    DuplicateVariant { name: String },
}

impl KernelFile {
    /// Reads `NAME.comp` under the folder `glsl`.
    pub fn read(glsl: &Path, name: &str) -> Result<Self> {
        let path = glsl.join(format!("{name}.comp"));
        let refuse = |error: KernelFileError| Error::Input(format!("{}: {error}", path.display()));
        if name.contains('.') {
            return Err(refuse(KernelFileError::DotInName));
        }

        let text = files::read_text(&path, SOURCE_LIMIT)?;
        let no_twin = tagged_comments(&text, "@no-twin").next().map(str::to_owned);
        if no_twin.as_deref() == Some("") {
            return Err(refuse(KernelFileError::NoTwinWithoutReason));
        }

        let mut combined = String::new();
        append_with_includes(&path, glsl, &mut BTreeSet::new(), &mut combined)?;
        let kernels = variants(name, &text).map_err(refuse)?;
        Ok(Self { hash: digest(&combined), kernels, no_twin, path })
    }
}

/// Every file under `folder`, as a sorted path from there with forward slashes.
pub fn list_files(folder: &Path) -> Vec<String> {
    let relative = |entry: walkdir::DirEntry| {
        let path = entry.path().strip_prefix(folder).ok().filter(|_| entry.file_type().is_file())?;
        Some(path.to_str()?.replace('\\', "/"))
    };
    walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .filter_map(relative)
        .collect()
}

/// What follows `tag` on each comment line that starts with it.
fn tagged_comments<'a>(text: &'a str, tag: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines()
        .filter_map(move |line| Some(line.trim().strip_prefix("//")?.trim().strip_prefix(tag)?.trim()))
}

/// The definitions of a file's plain build and of each variant that its text declares, by kernel name.
fn variants(file: &str, text: &str) -> Result<BTreeMap<String, Defines>, KernelFileError> {
    let is_name =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let mut kernels = BTreeMap::from([(file.to_owned(), Defines::new())]);
    for line in tagged_comments(text, "@variant") {
        let malformed = || KernelFileError::MalformedVariant { line: line.into() };
        let mut words = line.split_whitespace();
        let name = words.next().filter(|name| is_name(name)).ok_or_else(malformed)?;
        let define = |word: &str| {
            let (key, value) = word.split_once('=').filter(|(key, _)| is_name(key))?;
            Some((key.to_owned(), value.to_owned()))
        };
        let defines = words.map(define).collect::<Option<Defines>>().ok_or_else(malformed)?;
        if kernels.insert(format!("{file}.{name}"), defines).is_some() {
            return Err(KernelFileError::DuplicateVariant { name: name.into() });
        }
    }
    Ok(kernels)
}

/// Appends a file's lines to `combined`, with each included file after its directive. Every `#include` is followed,
/// conditional or not, so that checking for staleness needs no compiler.
fn append_with_includes(
    path: &Path,
    glsl: &Path,
    seen: &mut BTreeSet<PathBuf>,
    combined: &mut String,
) -> Result<()> {
    if !seen.insert(path.canonicalize().map_err(Error::io(path))?) {
        return Ok(());
    }
    for line in files::read_text(path, SOURCE_LIMIT)?.lines() {
        combined.extend([line, "\n"]);
        let directive = line
            .trim()
            .strip_prefix('#')
            .and_then(|rest| rest.trim().strip_prefix("include"));
        if let Some(name) = directive.and_then(|rest| rest.split(['"', '<', '>']).nth(1)) {
            let beside = path.with_file_name(name);
            let included = if beside.is_file() { beside } else { glsl.join(name) };
            append_with_includes(&included, glsl, seen, combined)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variants_add_to_the_plain_build() {
        let kernels = variants("a/b", "// An idea.\n// @variant wide N=256 FAST=1\n").unwrap();
        assert_eq!(kernels.keys().collect::<Vec<_>>(), ["a/b", "a/b.wide"]);
        assert_eq!(kernels["a/b.wide"]["N"], "256");
        for wrong in ["// @variant N=1", "// @variant x N", "// @variant x N=1\n// @variant x N=2"] {
            assert!(variants("a/b", wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn the_hash_follows_includes_and_ignores_line_endings() {
        let hash = |inner: &str| {
            let glsl = tempfile::tempdir().unwrap();
            crate::saving::create(&glsl.path().join("a/b.comp"), "#include \"outer.glsl\"\n").unwrap();
            crate::saving::create(&glsl.path().join("a/outer.glsl"), "#include \"include/inner.glsl\"\n")
                .unwrap();
            crate::saving::create(&glsl.path().join("include/inner.glsl"), inner).unwrap();
            KernelFile::read(glsl.path(), "a/b").unwrap().hash
        };
        assert_eq!(hash("one\n"), hash("one\r\n"));
        assert_ne!(hash("one\n"), hash("two\n"));
    }
}
