//! Finds every file that GLSL, HLSL or Slang could include or import.
//!
//! Compilers differ in where they look, and only a preprocessor knows which directives count. So this errs towards too
//! many files: it takes every directive, even one in a comment, and looks for each name in every folder that is in play.
//! That a name is *not* in a folder is recorded too, since a new file there could hide another.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use crate::files;
use crate::paths::absolute;
use crate::plan::{CompilerKind, ShaderFile};
use crate::shader::compile::{self, TEXT_LIMIT};

/// The most pairs of a folder and a name that are tried for one shader.
const LOOKUP_LIMIT: usize = 20_000;
/// Macros and directives that bring in something that no included file holds.
const UNTRACEABLE: [&str; 5] = ["__FILE__", "__DATE__", "__TIME", "__BASE_FILE__", "#embed"];
/// The words with which Slang names another module or file. `__include` also ends in `include`.
const SLANG_KEYWORDS: [&str; 3] = ["import", "__include", "implementing"];

/// Describes a shader's text and all that it could include, without naming any folder. It is `None` if the text does
/// not say what it includes, as in `#include HEADER`.
pub fn describe(file: &ShaderFile, compiler: CompilerKind) -> Option<Value> {
    let mut search = IncludeSearch { is_slang: compiler == CompilerKind::Slangc, ..IncludeSearch::default() };
    let text = compile::text_of(file).ok()?;
    search.add_file(absolute(&file.path), text.as_bytes())?;
    let mut given_folders: Vec<usize> =
        file.includes.iter().map(|folder| search.add_folder(folder)).collect();
    if matches!(compiler, CompilerKind::Dxc | CompilerKind::Slangc) {
        given_folders.push(search.add_folder(Path::new(".")));
    }
    for value in file.defines.values() {
        search.read_names(value)?;
    }
    search.look_everywhere()?;

    // A macro could turn the name of one module into another's.
    let is_macro = |name: &String| file.defines.contains_key(name) || search.macros.contains(name);
    if search.module_words.iter().any(is_macro) {
        return None;
    }
    let files: Vec<_> = search.files.values().collect();
    let found: Vec<_> = search.found.iter().collect();
    Some(json!([given_folders, files, found]))
}

/// The state of a search. Folders, names and files are known by their indices, which follow the order of discovery.
#[derive(Default)]
struct IncludeSearch {
    is_slang: bool,
    folders: IndexSet<PathBuf>,
    names: IndexSet<String>,
    /// For each file, the digest of its contents, and the folders in which its own includes are looked for first.
    files: IndexMap<PathBuf, (String, Vec<usize>)>,
    /// For each folder and name that has been tried, the file that is there.
    found: BTreeMap<(usize, usize), Option<usize>>,
    /// In Slang: the macros that are defined, and the words of the names of imported modules.
    macros: IndexSet<String>,
    module_words: IndexSet<String>,
}

impl IncludeSearch {
    fn add_folder(&mut self, folder: &Path) -> usize {
        // An empty path stands for the working folder.
        let (index, _) = self.folders.insert_full(absolute(&Path::new(".").join(folder)));
        index
    }

    fn add_file(&mut self, path: PathBuf, bytes: &[u8]) -> Option<usize> {
        let mut own_folders = vec![self.add_folder(path.parent()?)];
        if path.is_symlink() {
            own_folders.push(self.add_folder(path.canonicalize().ok()?.parent()?));
        }
        self.read_names(&files::decode(bytes))?;
        let (index, _) = self.files.insert_full(path, (files::digest(bytes), own_folders));
        Some(index)
    }

    /// Tries each name in each folder, until the files that this finds bring no new ones.
    fn look_everywhere(&mut self) -> Option<()> {
        while self.found.len() < self.folders.len() * self.names.len() {
            if self.folders.len() * self.names.len() > LOOKUP_LIMIT {
                return None;
            }
            for folder in 0..self.folders.len() {
                for name in 0..self.names.len() {
                    self.look_up(folder, name)?;
                }
            }
        }
        Some(())
    }

    fn look_up(&mut self, folder: usize, name: usize) -> Option<()> {
        if self.found.contains_key(&(folder, name)) {
            return Some(());
        }
        let path = self.folders[folder].join(&self.names[name]);
        let mut file = None;
        if path.is_file() {
            let path = absolute(&path);
            file = self.files.get_index_of(&path);
            if file.is_none() {
                let bytes = files::read(&path, TEXT_LIMIT).ok()?;
                file = Some(self.add_file(path, &bytes)?);
            }
        }
        self.found.insert((folder, name), file);
        Some(())
    }

    /// Adds the names of the files that a text refers to.
    fn read_names(&mut self, text: &str) -> Option<()> {
        let text = text.replace("\\\r\n", "").replace("\\\n", "");
        if UNTRACEABLE.iter().any(|word| text.contains(word)) {
            return None;
        }
        let mut names = included_names(&text)?;
        if self.is_slang {
            for module in slang_modules(&text)? {
                self.module_words.extend(module.split('.').map(String::from));
                names.extend(files_of_slang_module(&module));
            }
            let tokens = compile::tokens(&text);
            let definitions = tokens.windows(2).filter(|pair| pair[0] == "define");
            self.macros.extend(definitions.map(|pair| pair[1].to_owned()));
        }
        for name in names {
            self.names.insert(name.replace('\\', "/"));
            self.names.insert(name);
        }
        Some(())
    }
}

/// The text between the quotes or angle brackets with which `text` starts.
fn quoted_name(text: &str) -> Option<&str> {
    let closing = match text.chars().next()? {
        '"' => '"',
        '<' => '>',
        _ => return None,
    };
    let (name, _) = text[1..].lines().next()?.split_once(closing)?;
    Some(name)
}

/// The name after each `include` in a text, or `None` if a directive has something else there.
fn included_names(text: &str) -> Option<Vec<String>> {
    let mut names = Vec::new();
    for (start, word) in text.match_indices("include") {
        let after = text[start + word.len()..].trim_start_matches([' ', '\t', '(']);
        let before = text[..start].trim_end_matches([' ', '\t']);
        match quoted_name(after) {
            Some(name) => names.push(name.to_owned()),
            None if ["#", "*/", "__has_"].iter().any(|lead| before.ends_with(lead)) => return None,
            None => {}
        }
    }
    Some(names)
}

/// The module or file after each of [`SLANG_KEYWORDS`], or `None` if one of them is followed by something else in what
/// may be code.
fn slang_modules(text: &str) -> Option<Vec<String>> {
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    let mut modules = Vec::new();
    for (start, keyword) in SLANG_KEYWORDS.iter().flat_map(|keyword| text.match_indices(keyword)) {
        let before = &text[..start];
        let after = &text[start + keyword.len()..];
        // Slang also spells it `__import`.
        if before.trim_end_matches("__").ends_with(is_in_word) || after.starts_with(is_in_word) {
            continue;
        }

        let after = after.trim_start();
        let (name, rest) = after.split_at(after.find(|c| !is_in_word(c) && c != '.').unwrap_or(after.len()));
        let line_so_far = before.rsplit('\n').next().unwrap_or_default();
        match quoted_name(after) {
            Some(path) => modules.push(path.to_owned()),
            None if rest.trim_start().starts_with(';') => modules.push(name.to_owned()),
            None if line_so_far.trim_start().starts_with("//") => {}
            None => return None,
        }
    }
    Some(modules)
}

/// The files that may hold a Slang module. In a name such as `post.tone_map`, a dot stands for a folder, and an
/// underscore may stand for a hyphen.
fn files_of_slang_module(module: &str) -> Vec<String> {
    let mut files = Vec::new();
    for stem in [module.trim_end_matches(".slang").to_owned(), module.replace('.', "/")] {
        for stem in [stem.replace('_', "-"), stem] {
            files
                .extend(["", ".slang", ".slang-module", ".slang.md"].map(|ending| format!("{stem}{ending}")));
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn every_spelling_of_a_directive_gives_its_name_or_no_answer() {
        let text = "# include \"a.h\"\n#/**/include<b/c.h> // includes d\n#if __has_include(\"e.h\")";
        assert_eq!(included_names(text).unwrap(), ["a.h", "b/c.h", "e.h"]);
        for unknown in ["#include NAME", "#include /**/ \"a.h\"", "#/**/include NAME", "__has_include(NAME)"]
        {
            assert_eq!(included_names(unknown), None, "{unknown}");
        }
    }

    #[test]
    fn slang_names_its_modules_in_several_ways() {
        let text =
            "import a.b_c;\n// import the rest\n__exported import \"d/e\"; int important; __include f ;";
        assert_eq!(slang_modules(text).unwrap(), ["a.b_c", "d/e", "f"]);
        assert!(files_of_slang_module("a.b_c").contains(&"a/b-c.slang".to_owned()));
        assert_eq!(slang_modules("import NAME(a);"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]
        #[test]
        fn no_text_around_a_directive_hides_it(
            before in "(include|import|é|//|/\\*|\\*/|[#\"<>(; \n]){0,12}",
            after in "(include|import|é|//|/\\*|\\*/|[#\"<>(; \n]){0,12}",
        ) {
            let text = format!("{before}\n#include \"a.h\"\nimport b;{after}");
            prop_assert!(included_names(&text).is_none_or(|names| names.contains(&"a.h".to_owned())));
            prop_assert!(slang_modules(&text).is_none_or(|modules| modules.contains(&"b".to_owned())));
        }
    }
}
