//! Lines for WGSL. Tint writes none, naga's take time that grows with the square of the text, and neither outlives a
//! linker. So each statement is made to follow a store of its own number, which all of them keep in its place.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexSet;

use crate::Result;
use crate::plan::Place;
use crate::shader::compile::{Expanded, SourceEditor};
use crate::shader::tint::declarations::tokens;

/// What the markers store to.
pub const VARIABLE: &str = "vkarms_place";

/// The places of the markers in some WGSL.
#[derive(Debug, Default)]
pub struct MarkerPlaces {
    places: IndexSet<Place>,
    /// The files as they were read.
    pub sources: BTreeMap<String, String>,
}

impl MarkerPlaces {
    pub fn place(&self, number: u32) -> Option<&Place> {
        self.places.get_index((number as usize).checked_sub(1)?)
    }

    /// `origin` gives the file and line for a line of the text.
    fn insert<'a>(
        &mut self,
        text: &str,
        grain: Granularity,
        origin: impl Fn(usize) -> Option<(&'a Path, usize)>,
    ) -> String {
        let mut marked = String::new();
        let mut copied = 0;
        for (at, insertion) in insertions(text, grain) {
            marked += &text[std::mem::replace(&mut copied, at)..at];
            match insertion {
                Insertion::Text(text) => marked += text,
                Insertion::Marker { line, function } => {
                    let (file, line) = origin(line)
                        .map(|(file, line)| (file.display().to_string(), line as u32))
                        .unzip();
                    let index =
                        self.places.insert_full(Place { file, line, function: Some(function.into()) }).0;
                    marked += &format!("{VARIABLE} = {}u; ", index + 1);
                }
            }
        }
        format!("{marked}{}\nvar<private> {VARIABLE}: u32;\n", &text[copied..])
    }
}

/// A kernel's WGSL with markers. `expand` makes that WGSL from its files, each after an edit.
pub fn marked(expand: impl Fn(SourceEditor) -> Result<Expanded>) -> Result<(Expanded, MarkerPlaces)> {
    let marks = RefCell::new(MarkerPlaces::default());
    let mut wgsl = expand(&|path, text| {
        marks.borrow_mut().sources.insert(path.display().to_string(), text.clone());
        text
    })?;
    if wgsl.has_lines() {
        let text = marks
            .borrow_mut()
            .insert(&wgsl.text, Granularity::Branches, |line| wgsl.place(line));
        wgsl.text = text;
    } else {
        // A linker writes its text anew, so the files are marked, conditions and all. Where those cut a statement
        // in a way that misleads, the linker refuses the result, and code is named by its declaration.
        let link =
            |grain| expand(&|path, text| marks.borrow_mut().insert(&text, grain, |line| Some((path, line))));
        wgsl = link(Granularity::Statements).or_else(|_| link(Granularity::Functions))?;
    }
    Ok((wgsl, marks.into_inner()))
}

#[derive(Clone, Copy, PartialEq)]
enum Granularity {
    Statements,
    /// Each `else if` too, which takes a block around it. That could open and close in different conditions.
    Branches,
    Functions,
}

enum Insertion<'a> {
    Marker { line: usize, function: &'a str },
    Text(&'static str),
}

/// How far a walk through the tokens has come.
#[derive(Clone, Default)]
struct TokenWalk<'a> {
    previous: &'a str,
    /// The function that is being declared, and its line.
    function: Option<(&'a str, usize)>,
    parentheses: usize,
    /// For each open block of that function, the blocks that were put around the `else if`s in it and are still open.
    blocks: Vec<usize>,
}

/// What to insert at which bytes, in order.
fn insertions(text: &str, grain: Granularity) -> Vec<(usize, Insertion<'_>)> {
    let tokens = tokens(text);
    let mut insertions = Vec::new();
    let mut walk = TokenWalk::default();
    let mut conditions = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    let mut directive = 0;
    for (index, &(at, word)) in tokens.iter().enumerate() {
        let next = tokens.get(index + 1).map_or("", |&(_, word)| word);
        let breaks = text[std::mem::replace(&mut counted, at)..at].matches('\n').count();
        line += breaks;
        if word == "#" && (breaks > 0 || index == 0) && next.starts_with(char::is_lowercase) {
            directive = line;
            // Each branch of a condition goes on from where its `#if` stood.
            match next {
                "if" | "ifdef" | "ifndef" => conditions.push(walk.clone()),
                "else" => walk = conditions.last().cloned().unwrap_or(walk),
                "endif" => _ = conditions.pop(),
                _ => {}
            }
        }
        if line != directive {
            insertions.extend(
                walk.before(word, next, line, grain)
                    .into_iter()
                    .map(|insertion| (at, insertion)),
            );
            walk.pass(word, line);
        }
    }
    insertions
}

impl<'a> TokenWalk<'a> {
    /// What goes before this word.
    fn before(&mut self, word: &str, next: &str, line: usize, grain: Granularity) -> Vec<Insertion<'a>> {
        let depth = self.blocks.len();
        let (Some((function, declared)), Some(unclosed), 0) =
            (self.function, self.blocks.last_mut(), self.parentheses)
        else {
            return Vec::new();
        };
        let mut insertions = Vec::new();
        let goes_on = ["else", "case", "default", "continuing", "}"].contains(&word)
            || (word == "@" && ["else", "elif"].contains(&next));
        if grain == Granularity::Functions {
            insertions.extend(
                (self.previous == "{" && depth == 1)
                    .then_some(Insertion::Marker { line: declared, function }),
            );
        } else if (grain, self.previous, word) == (Granularity::Branches, "else", "if") {
            *unclosed += 1;
            insertions.extend([Insertion::Text("{ "), Insertion::Marker { line, function }]);
        } else if ["{", ";", "}"].contains(&self.previous) {
            if word != "else" {
                insertions.extend((0..std::mem::take(unclosed)).map(|_| Insertion::Text("} ")));
            }
            insertions.extend((!goes_on).then_some(Insertion::Marker { line, function }));
        }
        insertions
    }

    fn pass(&mut self, word: &'a str, line: usize) {
        match word {
            _ if self.previous == "fn" => self.function = Some((word, line)),
            "(" => self.parentheses += 1,
            ")" => self.parentheses = self.parentheses.saturating_sub(1),
            // naga_oil writes a definition's value as `#{NAME}`.
            "{" if self.previous == "#" => self.parentheses += 1,
            "}" if self.parentheses > 0 => {
                self.parentheses -= 1;
                return self.previous = ")";
            }
            "{" if self.function.is_some() => self.blocks.push(0),
            "}" if self.blocks.pop().is_some() && self.blocks.is_empty() => self.function = None,
            _ => {}
        }
        self.previous = word;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The text with each marker as its line in brackets.
    fn shown(text: &str, grain: Granularity) -> String {
        let mut marks = MarkerPlaces::default();
        let mut marked = marks.insert(text, grain, |line| Some((Path::new("a.wgsl"), line)));
        for (number, place) in (1..).zip(&marks.places) {
            marked =
                marked.replace(&format!("{VARIABLE} = {number}u; "), &format!("[{}]", place.line.unwrap()));
        }
        marked.rsplit_once("\nvar<private>").unwrap().0.into()
    }

    #[test]
    fn only_statements_are_marked() {
        let text = "struct S { a: u32 }\nfn f() {\nfor (;;) { g(); }\nswitch a { case 1 { b(); } default { } }\n\
                    loop { continuing { break if c; } } }\nconst d = 1;";
        let wanted = "struct S { a: u32 }\nfn f() {\n[3]for (;;) { [3]g(); }\n[4]switch a { case 1 { [4]b(); } default { } }\n\
                      [5]loop { continuing { [5]break if c; } } }\nconst d = 1;";
        assert_eq!(shown(text, Granularity::Statements), wanted);
        assert_eq!(
            shown("\nfn f() {\na(); { b(); } }", Granularity::Functions),
            "\nfn f() {\n[2]a(); { b(); } }"
        );
    }

    #[test]
    fn each_condition_of_a_chain_has_its_own_line() {
        let wanted = "fn f() { [1]if a { }\nelse { [2]if b { }\nelse { [3]if c { } else { } } } [3]d(); }";
        assert_eq!(
            shown("fn f() { if a { }\nelse if b { }\nelse if c { } else { } d(); }", Granularity::Branches),
            wanted
        );
    }

    #[test]
    fn directives_and_their_values_are_no_code() {
        let text = "#import a::{b, c}\nfn f() {\n#ifdef A\nif x {\n#else\nif y {\n#endif\nz = #{N} + 1; }\n}\nconst k = 1;";
        let wanted = text
            .replace("if x", "[4]if x")
            .replace("if y", "[6]if y")
            .replace("z =", "[8]z =");
        assert_eq!(shown(text, Granularity::Statements), wanted);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]
        #[test]
        fn no_line_moves(text in "(fn f|else|if|#if|#else|#endif|é|//|[#(){}; \n]){0,40}") {
            prop_assert_eq!(shown(&text, Granularity::Branches).matches('\n').count(), text.matches('\n').count());
        }
    }
}
