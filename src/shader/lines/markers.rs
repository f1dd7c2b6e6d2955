//! Source lines for WGSL, by means of markers.
//!
//! Tint writes no lines, naga's take time that grows with the square of the text, and neither outlives a linker. So
//! each statement is put after a *marker*: a store of its place's number to a private variable, such as
//! `vkarms_place = 7u;`. Compilers and linkers all keep the stores in place, and the parent module later replaces each
//! with an `OpLine`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexSet;

use crate::Result;
use crate::plan::Place;
use crate::shader::compile::{Expanded, SourceEditor};
use crate::shader::tint::declarations::tokens;

/// The variable that the markers store to.
pub const MARKER_VARIABLE: &str = "vkarms_place";

/// The places of the markers in some WGSL.
#[derive(Debug, Default)]
pub struct MarkerPlaces {
    /// A marker's number is the index of its place plus 1.
    places: IndexSet<Place>,
    /// The text of each file as it was read, without markers.
    pub sources: BTreeMap<String, String>,
}

impl MarkerPlaces {
    /// The place of the marker that stores this number.
    pub fn place(&self, number: u32) -> Option<&Place> {
        self.places.get_index((number as usize).checked_sub(1)?)
    }

    /// Returns `text` with markers, and records their places. No line moves. `origin` gives the file and line that a
    /// line of the text came from.
    fn insert_markers<'a>(
        &mut self,
        text: &str,
        granularity: Granularity,
        origin: impl Fn(usize) -> Option<(&'a Path, usize)>,
    ) -> String {
        let mut marked = String::new();
        let mut copied = 0;
        for (offset, insertion) in find_insertions(text, granularity) {
            marked += &text[copied..offset];
            copied = offset;
            match insertion {
                Insertion::Text(text) => marked += text,
                Insertion::Marker { line, function } => {
                    let origin = origin(line);
                    let (index, _) = self.places.insert_full(Place {
                        file: origin.map(|(file, _)| file.display().to_string()),
                        line: origin.map(|(_, line)| line as u32),
                        function: Some(function.into()),
                    });
                    marked += &format!("{MARKER_VARIABLE} = {}u; ", index + 1);
                }
            }
        }
        format!("{marked}{}\nvar<private> {MARKER_VARIABLE}: u32;\n", &text[copied..])
    }
}

/// A kernel's WGSL with markers, and their places. `expand` makes the WGSL from the kernel's files, and applies the
/// given editor to each.
pub fn expand_with_markers(
    expand: impl Fn(SourceEditor) -> Result<Expanded>,
) -> Result<(Expanded, MarkerPlaces)> {
    let markers = RefCell::new(MarkerPlaces::default());
    let mut wgsl = expand(&|path, text| {
        markers.borrow_mut().sources.insert(path.display().to_string(), text.clone());
        text
    })?;

    if wgsl.has_lines() {
        let marked = markers
            .borrow_mut()
            .insert_markers(&wgsl.text, Granularity::Branches, |line| wgsl.place(line));
        wgsl.text = marked;
    } else {
        // A linker writes its text anew, so each file is marked before linking, with its conditions still in it.
        // A condition may cut a statement so that a marker lands inside it. The linker then refuses the result, and
        // only whole functions are marked.
        let mark_and_link = |granularity| {
            expand(&|path, text| {
                markers
                    .borrow_mut()
                    .insert_markers(&text, granularity, |line| Some((path, line)))
            })
        };
        wgsl = mark_and_link(Granularity::Statements).or_else(|_| mark_and_link(Granularity::Functions))?;
    }
    Ok((wgsl, markers.into_inner()))
}

/// What gets a marker.
#[derive(Clone, Copy, PartialEq)]
enum Granularity {
    /// Each statement.
    Statements,
    /// Each statement and each `else if`, which becomes `else { MARKER if … }`. This is only for preprocessed text,
    /// since the added block could open under one preprocessor condition and close under another.
    Branches,
    /// Only the start of each function, with the line of its declaration.
    Functions,
}

/// Something to add to the text.
enum Insertion<'a> {
    Marker { line: usize, function: &'a str },
    Text(&'static str),
}

/// The state of a walk through the tokens of WGSL.
#[derive(Clone, Default)]
struct TokenWalk<'a> {
    previous: &'a str,
    /// The name of the function that the walk is in, and the line of its declaration.
    function: Option<(&'a str, usize)>,
    /// How many parentheses are open.
    parentheses: usize,
    /// One count for each open block of the function: how many blocks that were added around its `else if`s are open.
    added_blocks: Vec<usize>,
}

/// What to insert at which byte offsets, in order.
fn find_insertions(text: &str, granularity: Granularity) -> Vec<(usize, Insertion<'_>)> {
    let tokens = tokens(text);
    let mut insertions = Vec::new();
    let mut walk = TokenWalk::default();
    // The state of the walk at each `#if` that is open.
    let mut walks_at_conditions = Vec::new();
    let mut line = 1;
    let mut previous_offset = 0;
    let mut directive_line = 0;
    for (index, &(offset, token)) in tokens.iter().enumerate() {
        let next = tokens.get(index + 1).map_or("", |&(_, next)| next);
        let line_breaks = text[previous_offset..offset].matches('\n').count();
        previous_offset = offset;
        line += line_breaks;

        let starts_line = line_breaks > 0 || index == 0;
        if starts_line && token == "#" && next.starts_with(char::is_lowercase) {
            directive_line = line;
            // Each branch of a condition goes on from where its `#if` stood.
            match next {
                "if" | "ifdef" | "ifndef" => walks_at_conditions.push(walk.clone()),
                "else" if let Some(at_condition) = walks_at_conditions.last() => walk = at_condition.clone(),
                "endif" => {
                    walks_at_conditions.pop();
                }
                _ => {}
            }
        }

        if line != directive_line {
            for insertion in walk.insertions_before(token, next, line, granularity) {
                insertions.push((offset, insertion));
            }
            walk.advance(token, line);
        }
    }
    insertions
}

impl<'a> TokenWalk<'a> {
    /// What to insert before `token`, which is on `line` and is followed by `next`.
    fn insertions_before(
        &mut self,
        token: &str,
        next: &str,
        line: usize,
        granularity: Granularity,
    ) -> Vec<Insertion<'a>> {
        let mut insertions = Vec::new();
        let is_outermost_block = self.added_blocks.len() == 1;
        let Some((function, declaration_line)) = self.function else { return insertions };
        let Some(added_blocks) = self.added_blocks.last_mut() else { return insertions };
        if self.parentheses > 0 {
            return insertions;
        }

        if granularity == Granularity::Functions {
            if self.previous == "{" && is_outermost_block {
                insertions.push(Insertion::Marker { line: declaration_line, function });
            }
        } else if granularity == Granularity::Branches && self.previous == "else" && token == "if" {
            *added_blocks += 1;
            insertions.extend([Insertion::Text("{ "), Insertion::Marker { line, function }]);
        } else if matches!(self.previous, "{" | ";" | "}") {
            // Anything but `else` ends a chain of `if`s.
            if token != "else" {
                for _ in 0..*added_blocks {
                    insertions.push(Insertion::Text("} "));
                }
                *added_blocks = 0;
            }
            let continues_statement = matches!(token, "else" | "case" | "default" | "continuing" | "}")
                || (token == "@" && matches!(next, "else" | "elif"));
            if !continues_statement {
                insertions.push(Insertion::Marker { line, function });
            }
        }
        insertions
    }

    /// Moves the walk past `token`.
    fn advance(&mut self, token: &'a str, line: usize) {
        match token {
            _ if self.previous == "fn" => self.function = Some((token, line)),
            "(" => self.parentheses += 1,
            ")" => self.parentheses = self.parentheses.saturating_sub(1),
            // naga_oil writes a definition's value as `#{NAME}`. Those braces count as parentheses.
            "{" if self.previous == "#" => self.parentheses += 1,
            "}" if self.parentheses > 0 => {
                self.parentheses -= 1;
                self.previous = ")";
                return;
            }
            "{" if self.function.is_some() => self.added_blocks.push(0),
            "}" if !self.added_blocks.is_empty() => {
                self.added_blocks.pop();
                if self.added_blocks.is_empty() {
                    self.function = None;
                }
            }
            _ => {}
        }
        self.previous = token;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The text with each marker as its line in brackets.
    fn shown(text: &str, granularity: Granularity) -> String {
        let mut markers = MarkerPlaces::default();
        let mut marked = markers.insert_markers(text, granularity, |line| Some((Path::new("a.wgsl"), line)));
        for (number, place) in (1..).zip(&markers.places) {
            marked = marked
                .replace(&format!("{MARKER_VARIABLE} = {number}u; "), &format!("[{}]", place.line.unwrap()));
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
