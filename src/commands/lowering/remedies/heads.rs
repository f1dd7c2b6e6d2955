//! The head of a `for` loop, and whether its body can change what that depends on.

use std::collections::HashSet;
use std::ops::Range;

use super::text::{Text, changes, is_name};

/// What may be called once before a loop in place of at each trip.
const PURE: [&str; 16] = [
    "u32",
    "i32",
    "f32",
    "min",
    "max",
    "clamp",
    "abs",
    "select",
    "ceil",
    "floor",
    "round",
    "countOneBits",
    "arrayLength",
    "textureDimensions",
    "textureNumLevels",
    "textureNumLayers",
];

/// The names that a kernel's files declare.
#[derive(Default)]
pub struct Globals<'a> {
    constants: HashSet<&'a str>,
    functions: HashSet<&'a str>,
    /// The variables outside functions that a shader can write.
    writable: HashSet<&'a str>,
    /// Every value's name, wherever it is declared.
    declared: HashSet<&'a str>,
}

impl<'a> Globals<'a> {
    pub fn of(texts: impl IntoIterator<Item = &'a Text<'a>>) -> Self {
        let mut found = Self::default();
        for text in texts.into_iter().filter(|text| !text.words.is_empty()) {
            let words = text.in_any_variant(0..text.words.len());
            for at in 0..words.len() {
                if let ["const" | "override" | "let" | "var", name, ..] | [name, ":", ..] = words[at..] {
                    found.declared.insert(name);
                }
                match words[at..] {
                    ["const", name, ..] => found.constants.insert(name),
                    ["fn", name, ..] => found.functions.insert(name),
                    ["private" | "workgroup" | "read_write", ">", name, ..] => found.writable.insert(name),
                    _ => continue,
                };
            }
        }
        found
    }
}

pub struct Scope<'a> {
    pub text: &'a Text<'a>,
    pub globals: &'a Globals<'a>,
}

/// A `for` loop that has a condition. Its parts are ranges of tokens.
pub struct For<'a> {
    pub text: &'a Text<'a>,
    globals: &'a Globals<'a>,
    /// From `for` to the closing parenthesis.
    pub head: Range<usize>,
    pub start: Range<usize>,
    pub condition: Range<usize>,
    pub step: Range<usize>,
    pub body: Range<usize>,
    /// What it steps, or with no step what it declares.
    pub index: &'a str,
    /// The body with its braces, as any variant has it.
    body_words: Vec<&'a str>,
    function: Range<usize>,
}

impl<'a> For<'a> {
    pub fn at(&Scope { text, globals }: &Scope<'a>, at: usize) -> Option<Self> {
        let first = text.find(at + 2, ";").filter(|_| text.word(at) == "for")?;
        let second = text.find(first + 1, ";").filter(|&second| second > first + 1)?;
        let end = text.find(second + 1, ")")?;
        let close = text.find(end + 2, "}").filter(|_| text.word(end + 1) == "{")?;
        Some(Self {
            text,
            globals,
            head: at..end + 1,
            start: at + 2..first,
            condition: first + 1..second,
            step: second + 1..end,
            body: end + 2..close,
            index: text.word(if end == second + 1 { at + 3 } else { second + 1 }),
            body_words: text.in_any_variant(end + 1..close + 1),
            function: text.function(at).filter(|function| function.contains(&close))?,
        })
    }

    pub fn words(&self, part: &Range<usize>) -> &'a [&'a str] {
        &self.text.words[part.clone()]
    }

    /// Whether its head declares its index.
    pub fn owns_index(&self) -> bool {
        matches!(self.words(&self.start), ["var", name, ..] if *name == self.index)
    }

    /// The sign of its step, if that is of one and of its own index.
    pub fn unit_step(&self) -> Option<&'a str> {
        let [_, sign @ ("+" | "-"), rest @ ..] = self.words(&self.step) else { return None };
        (self.owns_index() && matches!(rest, ["+" | "-"] | ["=", "1" | "1u"])).then_some(sign)
    }

    /// Whether it plainly steps by one towards a constant, so that a guard on its line is another loop's.
    pub fn is_unguarded(&self) -> bool {
        let is_fixed = |name: &&str| *name == self.index || self.globals.constants.contains(name);
        let mut names = self.words(&self.condition).iter().filter(|word| is_name(word));
        self.unit_step().is_some() && !self.changes(self.index) && names.all(is_fixed)
    }

    /// Whether its index is plainly no integer.
    pub fn is_fractional(&self) -> bool {
        let is_fraction = |pair: &[&str]| pair[0].starts_with(char::is_numeric) && pair[1] == ".";
        let is_typed = matches!(self.words(&self.start), [_, _, ":" | "=", "f32" | "f16", ..]);
        is_typed
            || [&self.start, &self.step].into_iter().any(|part| self.words(part).windows(2).any(is_fraction))
    }

    pub fn is_unsigned(&self) -> bool {
        let is_literal = |word: &str| word.starts_with(char::is_numeric) && word.ends_with('u');
        matches!(self.words(&self.start), [_, _, ":", "u32", ..])
            || matches!(self.words(&self.start), [_, _, "=", one] if is_literal(one))
    }

    /// Whether a word may stand for a whole expression, and so needs brackets.
    pub fn may_be_definition(&self, word: &str) -> bool {
        is_name(word) && !self.globals.declared.contains(word)
    }

    pub fn changes(&self, name: &str) -> bool {
        changes(&self.body_words, name)
    }

    /// Whether a step at the end of its body would be reached at every trip, and mean the same there.
    pub fn can_step_last(&self) -> bool {
        let declares = |pair: &[&str]| {
            ["var", "let", "const"].contains(&pair[0]) && self.words(&self.step).contains(&pair[1])
        };
        (self.step.is_empty() || !self.body_words.contains(&"continue"))
            && !self.body_words.windows(2).any(declares)
    }

    /// Whether its index's name means nothing else in its function, and so may be declared before it.
    pub fn can_hoist(&self) -> bool {
        let outside = [self.function.start..self.head.start, self.body.end..self.function.end];
        self.owns_index()
            && !outside.into_iter().any(|part| self.text.in_any_variant(part).contains(&self.index))
    }

    /// A name for its index's next value. It counts the like loops before it, so that it is the same in every variant.
    pub fn next(&self) -> String {
        let before = self.text.in_any_variant(self.function.start..self.head.start);
        match before.windows(4).filter(|words| *words == ["for", "(", "var", self.index]).count() {
            0 => self.text.fresh(format!("next_{}", self.index)),
            others => self.text.fresh(format!("next_{}_{}", self.index, others + 1)),
        }
    }

    /// Whether this part of its head gives the same before its body as after, with no effect of its own.
    pub fn is_steady(&self, part: &Range<usize>) -> bool {
        let text = self.text;
        part.clone().filter(|&at| is_name(text.word(at))).all(|at| match text.words[at - 3..] {
            [_, _, ".", ..] | ["arrayLength", "(", "&", ..] => true,
            [_, _, _, name, "(", ..] => PURE.contains(&name),
            _ => !self.changes(text.word(at)) && !self.may_change_unseen(text.word(at)),
        })
    }

    /// Whether a pointer, a function or another thread could change this variable during a trip.
    fn may_change_unseen(&self, name: &str) -> bool {
        let function = self.text.in_any_variant(self.function.clone());
        let is_pointer = |words: &[&str]| matches!(words, [_, ":", "ptr"] | [_, "=", "&"]);
        let is_pointed =
            |words: &[&str]| (is_pointer(words) && words[0] == name) || words == ["=", "&", name];
        let reaches_out = |word: &&str| self.globals.functions.contains(word) || word.ends_with("Barrier");
        let is_shared = self.globals.writable.contains(name) && !(self.owns_index() && name == self.index);
        let has_ways = self.body_words.iter().any(reaches_out) || function.windows(3).any(is_pointer);
        function.windows(3).any(is_pointed) || (is_shared && has_ways)
    }
}
