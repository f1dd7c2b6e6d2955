//! The kernel sources of a checkout, and what their head comments declare.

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
    /// Covers the file and everything that it includes.
    pub hash: String,
    /// The plain build and each `// @variant`, by kernel name.
    pub kernels: BTreeMap<String, Defines>,
    /// The reason given by `// @no-twin`.
    pub no_twin: Option<String>,
}

impl KernelFile {
    pub fn read(glsl: &Path, name: &str) -> Result<Self> {
        let path = glsl.join(format!("{name}.comp"));
        let wrong = |why: String| Error::Input(format!("{}: {why}", path.display()));
        if name.contains('.') {
            return Err(wrong("a dot starts a variant's name; rename the file".into()));
        }
        let text = files::read_text(&path, SOURCE_LIMIT)?;
        let no_twin = declarations(&text, "@no-twin").next().map(str::to_owned);
        if no_twin.as_deref() == Some("") {
            return Err(wrong("`@no-twin` needs a reason".into()));
        }
        let mut whole = String::new();
        append_with_includes(&path, glsl, &mut BTreeSet::new(), &mut whole)?;
        let kernels = variants(name, &text).map_err(wrong)?;
        Ok(Self { hash: digest(&whole), kernels, no_twin, path })
    }
}

/// Every file under `folder`, as a sorted path from there with forward slashes.
pub fn list(folder: &Path) -> Vec<String> {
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
fn declarations<'a>(text: &'a str, tag: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines()
        .filter_map(move |line| Some(line.trim().strip_prefix("//")?.trim().strip_prefix(tag)?.trim()))
}

fn variants(file: &str, text: &str) -> Result<BTreeMap<String, Defines>, String> {
    let is_name =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let mut kernels = BTreeMap::from([(file.to_owned(), Defines::new())]);
    for line in declarations(text, "@variant") {
        let malformed = || format!("cannot read `@variant {line}`; write `// @variant NAME A=1 B=2`");
        let mut words = line.split_whitespace();
        let name = words.next().filter(|name| is_name(name)).ok_or_else(malformed)?;
        let define = |word: &str| {
            let (key, value) = word.split_once('=').filter(|(key, _)| is_name(key))?;
            Some((key.to_owned(), value.to_owned()))
        };
        let defines = words.map(define).collect::<Option<Defines>>().ok_or_else(malformed)?;
        if kernels.insert(format!("{file}.{name}"), defines).is_some() {
            return Err(format!("variant `{name}` is declared twice"));
        }
    }
    Ok(kernels)
}

/// Follows every `#include`, conditional or not, so that checking for staleness needs no compiler.
fn append_with_includes(
    path: &Path,
    glsl: &Path,
    seen: &mut BTreeSet<PathBuf>,
    whole: &mut String,
) -> Result<()> {
    if !seen.insert(path.canonicalize().map_err(Error::io(path))?) {
        return Ok(());
    }
    for line in files::read_text(path, SOURCE_LIMIT)?.lines() {
        whole.extend([line, "\n"]);
        let directive = line
            .trim()
            .strip_prefix('#')
            .and_then(|rest| rest.trim().strip_prefix("include"));
        if let Some(name) = directive.and_then(|rest| rest.split(['"', '<', '>']).nth(1)) {
            let beside = path.with_file_name(name);
            append_with_includes(
                &if beside.is_file() { beside } else { glsl.join(name) },
                glsl,
                seen,
                whole,
            )?;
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
