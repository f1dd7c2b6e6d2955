//! Turns the texts that a module holds into files of a lift's folder.
//!
//! The module's paths may name anything, so none is used as a path. Each file gets a plain name, and the directives that
//! include it are rewritten to match.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path, PathBuf};

use indexmap::IndexMap;

use super::super::writing::FileNames;
use crate::paths::tidy;
use crate::plan::{Language, Stage};
use crate::shader::{EmbeddedSource, compile};

/// The stem of the main files' names.
const MAIN_STEM: &str = "source";
/// The endings that an included file may keep, beside those of shaders. The lift's other files have none of these.
const HEADER_ENDINGS: [&str; 6] = ["h", "inc", "glslh", "hlsli", "fxh", "slangh"];

/// The source files of all the stages of one lift.
#[derive(Default)]
pub struct SourceFiles {
    /// The text of each file, by its name in the folder.
    pub texts: IndexMap<String, String>,
    names: FileNames,
    /// The name of each included file, by its path in the module and its text. Stages share the files that are equal.
    included: HashMap<(String, String), String>,
}

impl SourceFiles {
    /// Adds the files of one stage, and returns the name of its main file, which starts by defining `defines`.
    pub fn add(
        &mut self,
        source: &EmbeddedSource,
        stage: Stage,
        defines: &BTreeMap<String, String>,
    ) -> String {
        let mut names = BTreeMap::new();
        for (path, text) in source.texts.iter().filter(|(path, _)| **path != source.main_file) {
            let name = self.included.entry((path.clone(), text.clone()));
            names.insert(path.as_str(), name.or_insert_with(|| self.names.take(&plain_name(path))).clone());
        }
        for (path, name) in &names {
            self.texts
                .entry(name.clone())
                .or_insert_with(|| with_plain_includes(source, path, &names));
        }
        let text = with_defines(&with_plain_includes(source, &source.main_file, &names), defines);

        let stage = compile::usual_extension(stage);
        let ending = match source.language {
            Language::Hlsl => "hlsl",
            Language::Slang => "slang",
            Language::Wgsl => "wgsl",
            _ => stage,
        };
        let mut name = format!("{MAIN_STEM}.{ending}");
        if self.texts.get(&name).is_some_and(|other_stage| *other_stage != text) {
            name = format!("{MAIN_STEM}.{stage}.{ending}");
        }
        self.texts.insert(name.clone(), text);
        name
    }
}

/// The last part of an included file's path, made so that it is the name of no other kind of file in a lift.
fn plain_name(path: &str) -> String {
    let last_part = path.rsplit(['/', '\\']).next().unwrap_or_default();
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "_-.".contains(character);
    let mut name: String = last_part.trim_start_matches('.').replace(|character| !is_plain(character), "_");
    if name.is_empty() || name.to_lowercase().split('.').next() == Some(MAIN_STEM) {
        name.insert_str(0, "included_");
    }

    let is_source =
        compile::language_of_path(Path::new(&name)).is_some_and(|language| language != Language::Spirv);
    let is_header = name
        .rsplit_once('.')
        .is_some_and(|(_, ending)| HEADER_ENDINGS.contains(&ending));
    if is_source || is_header { name } else { name + ".h" }
}

/// The text of the file at `path`, in which each include or import names its file as `names` does.
fn with_plain_includes(source: &EmbeddedSource, path: &str, names: &BTreeMap<&str, String>) -> String {
    let mut rewritten = String::new();
    for line in source.texts[path].split_inclusive('\n') {
        let replacement = included_name(line, source.language).and_then(|(written, wanted)| {
            let name = find_included(&wanted, path, names).filter(|name| **name != wanted)?;
            Some(line.replacen(written, &format!("\"{name}\""), 1))
        });
        rewritten.push_str(replacement.as_deref().unwrap_or(line));
    }
    rewritten
}

/// If a line includes or imports a file: the file's name as the line has it, with any quotes, and the path it stands for.
fn included_name(line: &str, language: Language) -> Option<(&str, String)> {
    let line = line.trim_start();
    if let Some(directive) = line.strip_prefix('#') {
        let rest = directive.trim_start().strip_prefix("include")?.trim_start();
        let inner = rest.strip_prefix(['"', '<'])?;
        let length = inner.find(['"', '>'])?;
        // An include in angle brackets is not looked for beside its includer, so it must never pass for unchanged.
        let prefix = if rest.starts_with('<') { "./" } else { "" };
        return Some((&rest[..length + 2], format!("{prefix}{}", &inner[..length])));
    }

    let rest = line.strip_prefix("import ").or(line.strip_prefix("__include "));
    let (written, _) = rest.filter(|_| language == Language::Slang)?.split_once(';')?;
    let written = written.trim();
    let module = match written.strip_prefix('"') {
        Some(quoted) => quoted.trim_end_matches('"').trim_end_matches(".slang").into(),
        None => written.replace('.', "/"),
    };
    Some((written, format!("{module}.slang")))
}

/// The name of the file that `includer` means by `wanted`: the one beside it, or else one in any folder.
fn find_included<'a>(wanted: &str, includer: &str, names: &'a BTreeMap<&str, String>) -> Option<&'a String> {
    let as_path = |text: &str| tidy(Path::new(&text.replace('\\', "/")));
    let wanted = as_path(wanted);
    let beside = tidy(&as_path(includer).with_file_name("").join(&wanted));
    let tail: PathBuf = wanted
        .components()
        .filter(|part| matches!(part, Component::Normal(_)))
        .collect();
    let found = names.iter().find(|(path, _)| as_path(path) == beside);
    let (_, name) = found.or_else(|| names.iter().find(|(path, _)| as_path(path).ends_with(&tail)))?;
    Some(name)
}

/// The text with a `#define` for each definition: after its `#version`, or else at its start.
fn with_defines(text: &str, defines: &BTreeMap<String, String>) -> String {
    let mut lines: Vec<String> = text.split_inclusive('\n').map(Into::into).collect();
    let version = lines
        .iter()
        .position(|line| compile::tokens(line).starts_with(&["#", "version"]));
    let start = version.map_or(0, |index| index + 1);
    lines.splice(start..start, defines.iter().map(|(name, value)| format!("#define {name} {value}\n")));
    lines.concat()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn source(language: Language, texts: &[(&str, &str)]) -> EmbeddedSource {
        EmbeddedSource {
            language,
            main_file: texts[0].0.into(),
            texts: texts.iter().map(|&(path, text)| (path.into(), text.into())).collect(),
            defines: None,
            source_entry: None,
            inverts_y: false,
        }
    }

    #[test]
    fn includes_with_one_name_stay_apart() {
        let source = source(
            Language::Glsl,
            &[
                ("src/a.frag", "#version 450\n#include \"../b/util.h\"\n  # include <c/util.h> // why\n"),
                ("b/util.h", "#include \"bench.toml\"\n"),
                ("b/bench.toml", "one"),
                ("/sdk/c/util.h", "two"),
            ],
        );
        let mut files = SourceFiles::default();
        let main = files.add(&source, Stage::Fragment, &[("N".into(), "2".into())].into());
        assert_eq!(main, "source.frag");
        let wanted = "#version 450\n#define N 2\n#include \"util.h.2\"\n  # include \"util.h\" // why\n";
        assert_eq!(files.texts[&main], wanted);
        assert_eq!(
            [&files.texts["util.h"], &files.texts["util.h.2"]],
            ["two", "#include \"bench.toml.h\"\n"]
        );
    }

    #[test]
    fn two_stages_share_a_file_only_if_their_texts_are_equal() {
        let mut files = SourceFiles::default();
        let mut add =
            |text, stage| files.add(&source(Language::Wgsl, &[("", text)]), stage, &BTreeMap::new());
        let names = [add("a", Stage::Fragment), add("a", Stage::Vertex), add("b", Stage::Vertex)];
        assert_eq!(names, ["source.wgsl", "source.wgsl", "source.vert.wgsl"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_path_becomes_a_plain_name_of_its_own(
            path in "([./\\\\é \n\"]|source|comp|kernel|spv|bin|bench|toml){0,8}",
            line in "([#<>\"; é.]|include|import){0,8}",
        ) {
            let mut files = SourceFiles::default();
            let source = source(Language::Slang, &[("main", &line), (&path, "")]);
            files.add(&source, Stage::Compute, &BTreeMap::new());
            prop_assert_eq!(files.texts.len(), 2);
            for name in files.texts.keys() {
                prop_assert!(!name.starts_with('.') && !name.contains(['/', '\\', '\n', '"']), "{}", name);
                prop_assert!([".bin", ".spv", ".toml"].iter().all(|ending| !name.ends_with(ending)), "{}", name);
            }
        }
    }
}
