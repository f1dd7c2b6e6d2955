//! The preprocessor that WGSL lacks: conditions, definitions and whole-file imports.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{ENGINE_DEFINES, TEXT_LIMIT, undefined_macros};
use crate::shader::reflect::number;
use crate::{Error, Result, files};

/// How deep imports, and definitions in terms of others, may nest.
const DEPTH_LIMIT: usize = 64;

/// Finds an import, given its name and the importing file. It returns a path that is the same
/// however the file was reached, and the text.
pub type Loader<'a> = &'a dyn Fn(&str, &Path) -> Result<(PathBuf, String)>;

/// Preprocessed text that remembers where each line came from.
#[derive(Clone, Debug, Default)]
pub struct Expanded {
    pub text: String,
    /// The root file, then each import.
    pub files: Vec<PathBuf>,
    /// The index in `files` and the line there, for each line of `text`.
    origins: Vec<(usize, usize)>,
}

impl Expanded {
    /// Text that another tool made of these files, the root first. Its lines cannot be traced.
    pub fn linked(text: String, files: Vec<PathBuf>) -> Self {
        Self { text, files, origins: Vec::new() }
    }

    pub fn has_lines(&self) -> bool {
        !self.origins.is_empty()
    }

    /// The file and line of a line of the text. Both count from 1.
    pub fn place(&self, line: usize) -> Option<(&Path, usize)> {
        self.origins
            .get(line.checked_sub(1)?)
            .map(|&(file, line)| (&*self.files[file], line))
    }

    /// For a message, the text of a line that has no number in any file.
    pub fn quote(&self, line: Option<usize>) -> String {
        let text = line
            .filter(|_| !self.has_lines())
            .and_then(|line| self.text.lines().nth(line.checked_sub(1)?));
        text.map(|text| format!(", at `{:.200}`; {ENGINE_DEFINES}", text.trim()))
            .unwrap_or_default()
    }

    /// A line of advice to append to a WGSL compiler's `message` if an undefined macro explains it, and else nothing.
    /// Linked text gets none, since in its dialects a definition does not replace a bare name.
    pub fn macro_advice(&self, message: &str) -> String {
        if self.has_lines() { undefined_macros::advice(message, None) } else { String::new() }
    }

    /// `file:line` for a line of the text, counted from 1; or the root file alone.
    pub fn origin(&self, line: Option<usize>) -> String {
        match line.and_then(|line| self.origins.get(line.checked_sub(1)?).or(self.origins.last())) {
            Some(&(file, line)) => format!("{}:{line}", self.files[file].display()),
            None => self.files[0].display().to_string(),
        }
    }
}

/// Expands `text`, which is the content of `path`. A name with an empty value counts as true in
/// conditions, and is not substituted.
pub fn preprocess(
    path: &Path,
    text: &str,
    defines: &BTreeMap<String, String>,
    load: Loader,
) -> Result<Expanded> {
    let mut state = Preprocessor { defines: defines.clone(), load, out: Expanded::default() };
    state.file(path, text, 0)?;
    Ok(state.out)
}

struct Preprocessor<'a> {
    defines: BTreeMap<String, String>,
    load: Loader<'a>,
    out: Expanded,
}

/// An `#if` that has not met its `#endif`.
struct OpenCondition {
    line: usize,
    active: bool,
    /// Whether no later branch may be taken.
    settled: bool,
    in_else: bool,
}

impl Preprocessor<'_> {
    fn file(&mut self, path: &Path, text: &str, depth: usize) -> Result<()> {
        let index = self.out.files.len();
        self.out.files.push(path.into());
        let at = |line| move |why: String| Error::Input(format!("{}:{line}: {why}", path.display()));
        let mut open = Vec::<OpenCondition>::new();
        let mut comments = 0;
        for (number, line) in (1..).zip(text.lines()) {
            let code = without_comments(line, &mut comments);
            let active = open.last().is_none_or(|condition| condition.active);
            let Some(directive) = code.trim().strip_prefix('#').filter(|rest| !rest.starts_with('{')) else {
                if active {
                    substitute(&code, &self.defines, &mut Vec::new(), &mut self.out.text)
                        .map_err(at(number))?;
                    self.out.text.push('\n');
                    self.out.origins.push((index, number));
                }
                continue;
            };
            match split_word(directive) {
                (word @ ("if" | "ifdef" | "ifndef" | "elif" | "else" | "endif"), rest) => {
                    self.branch(word, rest, number, &mut open).map_err(at(number))?;
                }
                _ if !active => {}
                ("define", rest) => match split_word(rest) {
                    ("", _) => return Err(at(number)("#define needs a name".into())),
                    (name, _) if rest[name.len()..].starts_with('(') => {
                        return Err(at(number)(foreign("a macro with arguments")));
                    }
                    (name, value) => drop(self.defines.insert(name.into(), value.into())),
                },
                ("undef", name) => drop(self.defines.remove(name)),
                ("import" | "include", name) => {
                    let (found, text) = self.find(name, path, depth).map_err(at(number))?;
                    if !self.out.files.contains(&found) {
                        self.file(&found, &text, depth + 1)?;
                    }
                }
                ("error", message) => return Err(at(number)(format!("#error {message}"))),
                (word, _) => return Err(at(number)(foreign(&format!("`#{word}`")))),
            }
        }
        open.last()
            .map_or(Ok(()), |condition| Err(at(condition.line)("this #if has no #endif".into())))
    }

    fn find(&self, name: &str, from: &Path, depth: usize) -> Result<(PathBuf, String), String> {
        if depth == DEPTH_LIMIT {
            return Err(format!("imports nest more than {DEPTH_LIMIT} deep"));
        }
        if name.contains("::") {
            return Err(
                "a file that is imported whole cannot import items; give it a #define_import_path".into()
            );
        }
        let name = name.trim_end_matches(';').trim_matches(['"', '\'', '<', '>']);
        let name = if Path::new(name).extension().is_some() { name.into() } else { format!("{name}.wgsl") };
        (self.load)(&name, from).map_err(|error| error.to_string())
    }

    fn branch(
        &self,
        word: &str,
        rest: &str,
        line: usize,
        open: &mut Vec<OpenCondition>,
    ) -> Result<(), String> {
        if word.starts_with("if") {
            let outer = open.last().is_none_or(|condition| condition.active);
            let active = outer && self.holds(word, rest)?;
            open.push(OpenCondition { line, active, settled: active || !outer, in_else: false });
            return Ok(());
        }
        let mut condition = open.pop().ok_or(format!("#{word} has no #if"))?;
        if word == "endif" {
            return Ok(());
        }
        if condition.in_else {
            return Err(format!("#{word} follows an #else"));
        }
        // `#else ifdef NAME` chains like `#elif`.
        let (word, rest) = if word == "else" { split_word(rest) } else { ("if", rest) };
        condition.in_else = word.is_empty();
        condition.active = !condition.settled && (condition.in_else || self.holds(word, rest)?);
        condition.settled |= condition.active;
        open.push(condition);
        Ok(())
    }

    fn holds(&self, word: &str, rest: &str) -> Result<bool, String> {
        if word != "if" {
            return match split_word(rest) {
                (name, "") if !name.is_empty() => Ok(self.defines.contains_key(name) == (word == "ifdef")),
                _ => Err(format!("#{word} takes one name")),
            };
        }
        let all = |terms: &str| terms.split("&&").try_fold(true, |all, term| Some(all & self.term(term)?));
        let any = rest.split("||").try_fold(false, |any, terms| Some(any | all(terms)?));
        any.ok_or_else(|| foreign(&format!("the condition `{rest}`")))
    }

    fn term(&self, term: &str) -> Option<bool> {
        let operators = ["==", "!=", "<=", ">=", "<", ">"];
        let found = operators
            .into_iter()
            .find_map(|operator| Some((operator, term.split_once(operator)?)));
        let Some((operator, (left, right))) = found else { return Some(self.value(term)? != 0.0) };
        let left = self.value(left)?;
        let right = self.value(right)?;
        Some(match operator {
            "==" => left == right,
            "!=" => left != right,
            "<=" => left <= right,
            ">=" => left >= right,
            "<" => left < right,
            _ => left > right,
        })
    }

    fn value(&self, text: &str) -> Option<f64> {
        let (negated, text) = text.trim().strip_prefix('!').map_or((false, text), |rest| (true, rest));
        let value = match (number(text), split_word(text)) {
            (Some(value), _) => value,
            (_, ("", _)) => return None,
            (_, ("defined", name)) => {
                let name = name.strip_prefix('(').map_or(Some(name), |name| name.strip_suffix(')'))?;
                let (name, "") = split_word(name) else { return None };
                self.defines.contains_key(name).into()
            }
            (_, (name, "")) => match self.defines.get(name) {
                None => 0.0,
                Some(value) if value.is_empty() => 1.0,
                Some(value) => {
                    let mut expanded = String::new();
                    substitute(value, &self.defines, &mut Vec::new(), &mut expanded).ok()?;
                    number(&expanded)?
                }
            },
            _ => return None,
        };
        Some(if negated { (value == 0.0).into() } else { value })
    }
}

fn foreign(what: &str) -> String {
    format!(
        "{what} is beyond the built-in WGSL preprocessor; expand the file with your own tool (`--preprocess CMD`)"
    )
}

fn in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn split_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    let (word, rest) = text.split_at(text.find(|c| !in_word(c)).unwrap_or(text.len()));
    (word, rest.trim_start())
}

/// A line with its comments blanked. `depth` counts the block comments that are open.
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
        chars.next();
        code.push_str("  ");
    }
    code
}

/// Appends `text` with each `NAME` and `#{NAME}` replaced. `within` holds the names being replaced.
fn substitute<'a>(
    mut text: &'a str,
    defines: &'a BTreeMap<String, String>,
    within: &mut Vec<&'a str>,
    out: &mut String,
) -> Result<(), String> {
    while let Some(start) = text.find(in_word) {
        let (mut before, rest) = text.split_at(start);
        let (word, after) = rest.split_at(rest.find(|c| !in_word(c)).unwrap_or(rest.len()));
        text = after;
        let value = defines.get(word).filter(|value| !value.is_empty() && !within.contains(&word));
        if let Some(unbraced) = before.strip_suffix("#{").zip(after.strip_prefix('}')) {
            value
                .ok_or_else(|| format!("`{word}` has no value; {}", undefined_macros::how_to_define(word)))?;
            (before, text) = unbraced;
        }
        out.push_str(before);
        match value {
            None => out.push_str(word),
            Some(_) if within.len() == DEPTH_LIMIT => {
                return Err(format!("definitions nest more than {DEPTH_LIMIT} deep"));
            }
            Some(value) => {
                within.push(word);
                substitute(value, defines, within, out)?;
                within.pop();
            }
        }
        if out.len() as u64 > TEXT_LIMIT {
            return Err(format!("it expands past the limit of {} MiB", TEXT_LIMIT / files::MIB));
        }
    }
    out.push_str(text);
    Ok(())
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
        expand(text, defines)
            .unwrap()
            .text
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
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
