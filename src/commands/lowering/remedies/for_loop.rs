//! The head of a `for` loop, and whether its body can change what that depends on.

use std::collections::HashMap;
use std::ops::Range;

use super::globals::Globals;
use super::text::{Tokens, changes, is_name, takes_address};
use super::types::{Locals, Signedness};
use crate::shader::compile::source_name;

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

/// What a bracket may follow without being a call.
const KEYWORDS: [&str; 6] = ["if", "for", "while", "switch", "return", "case"];

pub struct LoopContext<'a> {
    pub text: &'a Tokens<'a>,
    pub globals: &'a Globals<'a>,
    pub functions: &'a HashMap<String, Locals>,
    /// Whether the loop is known to fit with its definitions filled in, so that a definition hides nothing.
    pub is_vetted: bool,
}

/// A `for` loop that has a condition, and steps an integer variable of its function. Its parts are ranges of tokens.
pub struct ForLoop<'a> {
    pub text: &'a Tokens<'a>,
    globals: &'a Globals<'a>,
    locals: &'a Locals,
    is_vetted: bool,
    /// From `for` to the closing parenthesis.
    pub head: Range<usize>,
    pub start: Range<usize>,
    pub condition: Range<usize>,
    pub step: Range<usize>,
    pub body: Range<usize>,
    pub index: &'a str,
    pub integer: Signedness,
    /// The body with its braces, as any variant has it.
    body_words: Vec<&'a str>,
    function: Range<usize>,
}

impl<'a> ForLoop<'a> {
    pub fn at(
        &LoopContext { text, globals, functions, is_vetted }: &LoopContext<'a>,
        at: usize,
    ) -> Option<Self> {
        let first = text.find(at + 2, ";").filter(|_| text.word(at) == "for")?;
        let second = text.find(first + 1, ";").filter(|&second| second > first + 1)?;
        let end = text.find(second + 1, ")")?;
        let close = text.find(end + 2, "}").filter(|_| text.word(end + 1) == "{")?;
        let function = text.function(at).filter(|function| function.contains(&close))?;
        let locals = functions.get(source_name(text.word(function.start + 1)))?;
        let index = text.word(second + 1);
        let declarations: Vec<_> = function
            .clone()
            .filter(|&at| text.word(at) == "var" && text.word(at + 1) == index)
            .collect();
        let own = declarations.iter().position(|&declaration| declaration == at + 2);
        let integer = own.and_then(|place| locals.nth_integer(index, place, declarations.len()));
        Some(Self {
            text,
            globals,
            locals,
            is_vetted,
            head: at..end + 1,
            start: at + 2..first,
            condition: first + 1..second,
            step: second + 1..end,
            body: end + 2..close,
            index,
            integer: integer
                .or(locals.integer(index))
                .filter(|_| !globals.writable.contains(index))?,
            body_words: text.in_any_variant(end + 1..close + 1),
            function,
        })
    }

    pub fn words(&self, part: &Range<usize>) -> &'a [&'a str] {
        &self.text.words[part.clone()]
    }

    /// Whether its head declares its index.
    pub fn owns_index(&self) -> bool {
        matches!(self.words(&self.start), ["var", name, ..] if *name == self.index)
    }

    /// Whether it plainly steps by one towards a constant, so that a guard on its line is another loop's.
    pub fn is_unguarded(&self) -> bool {
        let is_fixed = |name: &&str| *name == self.index || self.globals.constants.contains_key(name);
        let mut names = self.words(&self.condition).iter().filter(|word| is_name(word));
        let steps_by_one =
            matches!(self.words(&self.step), [_, "+" | "-", "+" | "-"] | [_, "+" | "-", "=", "1" | "1u"]);
        self.owns_index() && steps_by_one && !self.changes(self.index) && names.all(is_fixed)
    }

    /// Whether these words are a constant with one bit set.
    pub fn is_power_of_two(&self, words: &[&str]) -> bool {
        match self.globals.value(words) {
            Some(value) => value.is_power_of_two() && !words.iter().any(|word| self.has_parameter(word)),
            None => self.is_vetted,
        }
    }

    pub fn starts_at_a_power_of_two(&self) -> bool {
        let [.., "=", first] = *self.words(&self.start) else { return false };
        self.owns_index() && !is_name(first) && self.globals.value(&[first]).is_some_and(u32::is_power_of_two)
    }

    /// Whether it may end in some way other than by its condition.
    pub fn may_leave_early(&self) -> bool {
        self.body_words.iter().any(|word| ["break", "return", "discard"].contains(word))
    }

    /// Whether a built-in's name may mean something of the author's here.
    pub fn hides(&self, built_in: &str) -> bool {
        self.globals.introduced.contains(built_in) || self.has_parameter(built_in)
    }

    fn has_parameter(&self, name: &str) -> bool {
        let signature = self.text.in_any_variant(self.function.clone());
        signature
            .windows(2)
            .take_while(|pair| pair[0] != "{")
            .any(|pair| pair == [name, ":"])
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
        !self.body_words.contains(&"continue") && !self.body_words.windows(2).any(declares)
    }

    /// A name for its index's next value. It counts the like loops before it, so that it is the same in every variant.
    pub fn next(&self) -> String {
        let before = self.text.in_any_variant(self.function.start..self.head.start);
        match before
            .windows(4)
            .filter(|words| *words == ["for", "(", "var", self.index])
            .count()
        {
            0 => self.text.fresh(format!("next_{}", self.index)),
            others => self.text.fresh(format!("next_{}_{}", self.index, others + 1)),
        }
    }

    /// Whether this part of its head calls anything that may do more than give a value.
    pub fn has_effects(&self, part: &Range<usize>) -> bool {
        self.calls_out(self.words(part))
    }

    fn calls_out(&self, words: &[&str]) -> bool {
        let is_pure = |name: &str| KEYWORDS.contains(&name) || PURE.contains(&name) && !self.hides(name);
        words
            .windows(2)
            .any(|pair| is_name(pair[0]) && pair[1] == "(" && !is_pure(pair[0]))
    }

    /// Whether this part of its head gives the same before its body as after, with no effect of its own.
    pub fn is_steady(&self, part: &Range<usize>) -> bool {
        let text = self.text;
        let is_steady = |at: usize| match text.words[at - 3..] {
            [_, _, ".", ..] | ["arrayLength", "(", "&", ..] | [_, _, _, _, "(", ..] => true,
            _ => !self.changes(text.word(at)) && !self.may_change_unseen(text.word(at)),
        };
        !self.has_effects(part) && part.clone().filter(|&at| is_name(text.word(at))).all(is_steady)
    }

    /// Whether a pointer, a function or another thread could change this variable during a trip.
    fn may_change_unseen(&self, name: &str) -> bool {
        let function = self.text.in_any_variant(self.function.clone());
        // The compiler knows only this variant's pointers.
        let declares_pointer = |words: &[&str]| matches!(words, [_, ":", "ptr"] | [_, "=", "&"]);
        let is_pointer = self.locals.pointers.contains(name)
            || function.windows(3).any(|words| declares_pointer(words) && words[0] == name);
        let has_pointers = !self.locals.pointers.is_empty() || function.windows(3).any(declares_pointer);
        // A name that nothing declares may be an import of anything.
        let is_shared =
            self.globals.writable.contains(name) || self.may_be_definition(name) && !self.is_vetted;
        is_pointer
            || has_pointers && takes_address(&function, name)
            || is_shared && (has_pointers || self.calls_out(&self.body_words))
    }
}
