//! The preprocessor that WGSL lacks: conditions, definitions and whole-file imports.

mod definitions;
mod error;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use self::definitions::{MacroTable, split_word};
use self::error::PreprocessError;
use super::expanded::{Expanded, LineOrigin};
use crate::{Error, Result};

/// How deep imports, and definitions in terms of others, may nest.
const DEPTH_LIMIT: usize = 64;

/// A function that finds an import, given its name and the importing file. It returns a path that is the same however
/// the file was reached, and the file's text.
pub type Loader<'a> = &'a dyn Fn(&str, &Path) -> Result<(PathBuf, String)>;

/// Expands `text`, which is the content of `path`. A name with an empty value counts as true in
/// conditions, and is not substituted.
pub fn preprocess(
    path: &Path,
    text: &str,
    defines: &BTreeMap<String, String>,
    load: Loader,
) -> Result<Expanded> {
    let macros = MacroTable { values: defines.clone() };
    let mut preprocessor = Preprocessor { macros, load, out: Expanded::default() };
    preprocessor.expand_file(path, text, 0)?;
    Ok(preprocessor.out)
}

struct Preprocessor<'a> {
    macros: MacroTable,
    load: Loader<'a>,
    out: Expanded,
}

/// An `#if` whose `#endif` has not been reached.
struct OpenCondition {
    /// The line of the `#if`.
    line: usize,
    /// Whether the lines of the current branch are kept.
    is_active: bool,
    /// Whether no later branch may be taken, because one has been or because the whole `#if` is left out.
    is_settled: bool,
    /// Whether the current branch is the final `#else`.
    is_in_else: bool,
}

/// Whether a line inside these conditions is kept.
fn is_active(open: &[OpenCondition]) -> bool {
    open.last().is_none_or(|condition| condition.is_active)
}

impl Preprocessor<'_> {
    /// Appends one file to the output. `depth` counts the imports that led to the file.
    fn expand_file(&mut self, path: &Path, text: &str, depth: usize) -> Result<()> {
        let file = self.out.files.len();
        self.out.files.push(path.into());
        let error_at =
            |line, error: PreprocessError| Error::Input(format!("{}:{line}: {error}", path.display()));

        let mut open = Vec::new();
        let mut comment_depth = 0;
        for (line, line_text) in (1..).zip(text.lines()) {
            let here = |error| error_at(line, error);
            let code = without_comments(line_text, &mut comment_depth);
            // `#{NAME}` is a substitution, not a directive.
            let Some(directive) = code.trim().strip_prefix('#').filter(|rest| !rest.starts_with('{')) else {
                if is_active(&open) {
                    self.macros.substitute(&code, &mut self.out.text).map_err(here)?;
                    self.out.text.push('\n');
                    self.out.origins.push(LineOrigin { file, line });
                }
                continue;
            };

            let (directive, rest) = split_word(directive);
            match directive {
                "if" | "ifdef" | "ifndef" => {
                    let is_outer_active = is_active(&open);
                    let is_active = is_outer_active && self.macros.evaluate(directive, rest).map_err(here)?;
                    let is_settled = is_active || !is_outer_active;
                    open.push(OpenCondition { line, is_active, is_settled, is_in_else: false });
                }
                "elif" | "else" | "endif" => self.end_branch(directive, rest, &mut open).map_err(here)?,
                _ if !is_active(&open) => {}
                "define" => self.define(rest).map_err(here)?,
                "undef" => {
                    self.macros.values.remove(rest);
                }
                "import" | "include" => {
                    let (imported, imported_text) = self.load_import(rest, path, depth).map_err(here)?;
                    if !self.out.files.contains(&imported) {
                        self.expand_file(&imported, &imported_text, depth + 1)?;
                    }
                }
                "error" => return Err(here(PreprocessError::ErrorDirective { message: rest.into() })),
                _ => return Err(here(PreprocessError::UnknownDirective { directive: directive.into() })),
            }
        }

        match open.last() {
            Some(unclosed) => Err(error_at(unclosed.line, PreprocessError::MissingEndif)),
            None => Ok(()),
        }
    }

    /// Adds the definition that follows a `#define`.
    fn define(&mut self, definition: &str) -> Result<(), PreprocessError> {
        let (name, value) = split_word(definition);
        if name.is_empty() {
            return Err(PreprocessError::DefineWithoutName);
        }
        if definition[name.len()..].starts_with('(') {
            return Err(PreprocessError::MacroWithArguments);
        }
        self.macros.values.insert(name.into(), value.into());
        Ok(())
    }

    /// The path and text of the file that an `#import` or `#include` names.
    fn load_import(
        &self,
        name: &str,
        importer: &Path,
        depth: usize,
    ) -> Result<(PathBuf, String), PreprocessError> {
        if depth == DEPTH_LIMIT {
            return Err(PreprocessError::ImportsTooDeep);
        }
        if name.contains("::") {
            return Err(PreprocessError::ItemImport);
        }
        let name = name.trim_end_matches(';').trim_matches(['"', '\'', '<', '>']);
        let file_name =
            if Path::new(name).extension().is_some() { name.into() } else { format!("{name}.wgsl") };
        (self.load)(&file_name, importer).map_err(PreprocessError::Import)
    }

    /// Handles an `#elif`, `#else` or `#endif`: ends the innermost condition's branch, and starts its next one if any.
    fn end_branch(
        &self,
        directive: &str,
        rest: &str,
        open: &mut Vec<OpenCondition>,
    ) -> Result<(), PreprocessError> {
        let Some(mut condition) = open.pop() else {
            return Err(PreprocessError::MissingIf { directive: directive.into() });
        };
        if directive == "endif" {
            return Ok(());
        }
        if condition.is_in_else {
            return Err(PreprocessError::BranchAfterElse { directive: directive.into() });
        }

        // `#else ifdef NAME` chains like `#elif`.
        let (test, argument) = if directive == "else" { split_word(rest) } else { ("if", rest) };
        condition.is_in_else = test.is_empty();
        condition.is_active =
            !condition.is_settled && (condition.is_in_else || self.macros.evaluate(test, argument)?);
        condition.is_settled |= condition.is_active;
        open.push(condition);
        Ok(())
    }
}

/// A line with spaces in place of its block comments, and without its line comment. `depth` counts the block comments
/// that are open, from one line to the next.
fn without_comments(line: &str, depth: &mut usize) -> String {
    let mut code = String::new();
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
        match (c, chars.peek()) {
            ('/', Some('/')) if *depth == 0 => break,
            ('/', Some('*')) => *depth += 1,
            ('*', Some('/')) if *depth > 0 => *depth -= 1,
            _ => {
                code.push(if *depth == 0 { c } else { ' ' });
                continue;
            }
        }
        // Both characters of `/*` or `*/` become spaces.
        chars.next();
        code.push_str("  ");
    }
    code
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn expand(text: &str, defines: &[(&str, &str)]) -> Result<Expanded> {
        let defines = defines.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let load = |name: &str, _: &Path| Ok((name.into(), "#import \"root.wgsl\"\nimported".into()));
        preprocess(Path::new("root.wgsl"), text, &defines, &load)
    }

    fn words(text: &str, defines: &[(&str, &str)]) -> String {
        let expanded = expand(text, defines).unwrap();
        let words: Vec<&str> = expanded.text.split_whitespace().collect();
        words.join(" ")
    }

    #[test]
    fn takes_one_branch() {
        let text = "#if A == 1\none\n#elif A > 1 && !defined(B)\nmany\n#else ifdef B\nb\n#else\nnone\n#endif";
        assert_eq!(words(text, &[("A", "1")]), "one");
        assert_eq!(words(text, &[("A", "4u")]), "many");
        assert_eq!(words(text, &[("A", "4"), ("B", "")]), "b");
        assert_eq!(words(text, &[]), "none");
        assert_eq!(words("#ifdef A\n#ifndef B\nx\n#else\ny\n#endif\n#endif", &[]), "");
    }

    #[test]
    fn substitutes_whole_names_outside_comments() {
        let text = "#define N M + N // why\n/* a\n# b */ N NN #{M} 1M flag";
        assert_eq!(words(text, &[("M", "2"), ("flag", "")]), "2 + N NN 2 1M flag");
    }

    #[test]
    fn imports_each_file_once_and_maps_lines_back() {
        let expanded = expand("#import a\r\n#import \"a.wgsl\"\r\nown", &[]).unwrap();
        assert_eq!(expanded.text, "imported\nown\n");
        assert_eq!([1, 2].map(|line| expanded.origin(Some(line))), ["a.wgsl:2", "root.wgsl:3"]);
    }

    #[test]
    fn errors_name_the_line() {
        for (text, wanted) in [
            ("\n#ifdef A", "root.wgsl:2: this #if has no #endif"),
            ("#endif", "root.wgsl:1: #endif has no #if"),
            ("#import a::{b}", "#define_import_path"),
            ("#if (A + 1) == 2\n#endif", "--preprocess"),
            ("#{SIZE}", "add -D SIZE=VALUE"),
        ] {
            let message = expand(text, &[]).unwrap_err().to_string();
            assert!(message.contains(wanted), "{message}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn every_line_that_comes_out_has_an_origin(
            text in r"((#(if|ifdef|else|elif|endif|define|import) ?)?[AB1é!=(){}#/* ]{0,8}\n){0,8}"
        ) {
            if let Ok(expanded) = expand(&text, &[("A", "B")]) {
                prop_assert_eq!(expanded.text.lines().count(), expanded.origins.len());
            }
        }
    }
}
