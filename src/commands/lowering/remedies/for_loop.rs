//! Splits a `for` loop into its parts, and works out whether its body can change what its head depends on.
//!
//! The answers are conservative. Where the tokens leave a doubt, the loop is taken not to fit a remedy.

use std::collections::HashMap;
use std::ops::Range;

use super::globals::Globals;
use super::locals::{Locals, Signedness};
use super::tokens::Tokens;
use super::words::{changes, is_name, takes_address};
use crate::shader::compile::source_name;

/// The built-in functions without side effects, which may be called once before a loop instead of on each trip.
const PURE_FUNCTIONS: [&str; 16] = [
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

/// The keywords that a bracket may follow without that being a call.
const KEYWORDS_BEFORE_BRACKETS: [&str; 6] = ["if", "for", "while", "switch", "return", "case"];

/// What a remedy knows about the file that a loop is in, and about the rest of the kernel.
pub struct LoopContext<'a> {
    pub tokens: &'a Tokens<'a>,
    pub globals: &'a Globals<'a>,
    /// The locals of each function, by the function's name.
    pub functions: &'a HashMap<String, Locals>,
    /// Whether the remedy is known to fit the same loop with its definitions expanded. If so, a name that may be a
    /// definition hides nothing, and can be trusted.
    pub fits_when_expanded: bool,
}

/// A loop `for (INITIALISER; CONDITION; STEP) { BODY }` that has a condition, and whose step starts with a local `u32`
/// or `i32` variable, its *index*. The parts are ranges of tokens.
pub struct ForLoop<'a> {
    pub tokens: &'a Tokens<'a>,
    globals: &'a Globals<'a>,
    locals: &'a Locals,
    /// See [`LoopContext::fits_when_expanded`].
    fits_when_expanded: bool,
    /// From `for` to the closing parenthesis.
    pub head: Range<usize>,
    pub initialiser: Range<usize>,
    pub condition: Range<usize>,
    pub step: Range<usize>,
    /// What is between the braces.
    pub body: Range<usize>,
    /// The name of the index.
    pub index: &'a str,
    pub index_type: Signedness,
    /// The words of the body with its braces, including those of other variants.
    body_words: Vec<&'a str>,
    /// The whole function that the loop is in.
    function: Range<usize>,
}

impl<'a> ForLoop<'a> {
    /// Parses the loop that starts at the token `start`. Returns `None` for any other form of loop.
    pub fn parse(context: &LoopContext<'a>, start: usize) -> Option<Self> {
        let &LoopContext { tokens, globals, functions, fits_when_expanded } = context;
        if tokens.word(start) != "for" {
            return None;
        }
        let initialiser = start + 2..tokens.find_unnested(start + 2, ";")?;
        let condition = initialiser.end + 1..tokens.find_unnested(initialiser.end + 1, ";")?;
        let step = condition.end + 1..tokens.find_unnested(condition.end + 1, ")")?;
        let open = step.end + 1;
        let close = tokens.find_unnested(open + 1, "}")?;
        let function = tokens.function_at(start)?;
        if condition.is_empty() || tokens.word(open) != "{" || !function.contains(&close) {
            return None;
        }

        let index = tokens.word(step.start);
        if globals.writable.contains(index) {
            return None;
        }
        let locals = functions.get(source_name(tokens.word(function.start + 1)))?;
        // A function may declare several variables with the index's name. If this loop's initialiser declares one of
        // them, that one gives the type. Otherwise they must all have the same type.
        let declarations: Vec<usize> = function
            .clone()
            .filter(|&at| tokens.word(at) == "var" && tokens.word(at + 1) == index)
            .collect();
        let own_position = declarations.iter().position(|&declaration| declaration == initialiser.start);
        let own_type =
            own_position.and_then(|position| locals.nth_integer_type(index, position, declarations.len()));
        let index_type = own_type.or(locals.integer_type(index))?;

        Some(Self {
            tokens,
            globals,
            locals,
            fits_when_expanded,
            head: start..open,
            initialiser,
            condition,
            step,
            body: open + 1..close,
            index,
            index_type,
            body_words: tokens.in_any_variant(open..close + 1),
            function,
        })
    }

    /// The words of one of the loop's parts.
    pub fn words(&self, part: &Range<usize>) -> &'a [&'a str] {
        &self.tokens.words[part.clone()]
    }

    /// The token of the brace that opens the body.
    pub fn opening_brace(&self) -> usize {
        self.body.start - 1
    }

    /// Whether the loop's own initialiser declares the index.
    pub fn declares_index(&self) -> bool {
        matches!(self.words(&self.initialiser), ["var", name, ..] if *name == self.index)
    }

    /// Whether the step adds one to the index.
    pub fn increments(&self) -> bool {
        matches!(self.words(&self.step), [_, "+", "+"] | [_, "+", "=", "1" | "1u" | "1i"])
    }

    /// Whether the loop plainly steps by one towards a constant. Tint does not guard such a loop, so a guard on its
    /// line belongs to another loop.
    pub fn is_unguarded(&self) -> bool {
        let steps_by_one =
            matches!(self.words(&self.step), [_, "+" | "-", "+" | "-"] | [_, "+" | "-", "=", "1" | "1u"]);
        let mut names_in_condition = self.words(&self.condition).iter().filter(|word| is_name(word));
        let has_constant_bound =
            names_in_condition.all(|name| *name == self.index || self.globals.constants.contains_key(name));
        self.declares_index() && steps_by_one && has_constant_bound && !self.body_changes(self.index)
    }

    /// Whether these words are a constant power of two.
    pub fn is_power_of_two(&self, words: &[&str]) -> bool {
        match self.globals.evaluate(words) {
            // A parameter may shadow the constant.
            Some(value) => value.is_power_of_two() && !words.iter().any(|word| self.has_parameter(word)),
            // The words may hold a definition, whose value was checked in the expanded text.
            None => self.fits_when_expanded,
        }
    }

    /// Whether the initialiser declares the index with a literal power of two.
    pub fn starts_at_a_power_of_two(&self) -> bool {
        let [.., "=", value] = *self.words(&self.initialiser) else { return false };
        self.declares_index()
            && !is_name(value)
            && self.globals.evaluate(&[value]).is_some_and(u32::is_power_of_two)
    }

    /// Whether the loop may end in some other way than by its condition.
    pub fn may_leave_early(&self) -> bool {
        self.body_words.iter().any(|word| ["break", "return", "discard"].contains(word))
    }

    /// Whether a built-in's name may mean something of the author's in this loop.
    pub fn is_shadowed(&self, built_in: &str) -> bool {
        self.globals.shadowing_names.contains(built_in) || self.has_parameter(built_in)
    }

    /// Whether the loop's function has a parameter with this name, in any variant.
    fn has_parameter(&self, name: &str) -> bool {
        let function_words = self.tokens.in_any_variant(self.function.clone());
        let mut pairs_in_signature = function_words.windows(2).take_while(|pair| pair[0] != "{");
        pairs_in_signature.any(|pair| pair == [name, ":"])
    }

    /// Whether a word is a name that nothing declares, and so may be a `#define` that stands for a whole expression.
    pub fn may_be_definition(&self, word: &str) -> bool {
        is_name(word) && !self.globals.value_names.contains(word)
    }

    /// Whether the body, in any variant, assigns to `name`, declares it anew or takes its address.
    pub fn body_changes(&self, name: &str) -> bool {
        changes(&self.body_words, name)
    }

    /// Whether the step can move to the end of the body. It cannot if `continue` would skip it, or if the body declares
    /// a name that the step uses.
    pub fn can_step_at_end_of_body(&self) -> bool {
        let step_words = self.words(&self.step);
        let shadows_step =
            |pair: &[&str]| ["var", "let", "const"].contains(&pair[0]) && step_words.contains(&pair[1]);
        !self.body_words.contains(&"continue") && !self.body_words.windows(2).any(shadows_step)
    }

    /// A name for a new variable that holds the index's next value: `next_i` for the function's first loop over `i`,
    /// `next_i_2` for its second, and so on. Loops of every variant count, so that each variant gets the same name.
    pub fn next_index_name(&self) -> String {
        let index = self.index;
        let words_before = self.tokens.in_any_variant(self.function.start..self.head.start);
        let earlier_loops = words_before
            .windows(4)
            .filter(|words| *words == ["for", "(", "var", index])
            .count();
        let name = match earlier_loops {
            0 => format!("next_{index}"),
            _ => format!("next_{index}_{}", earlier_loops + 1),
        };
        self.tokens.unused_name(name)
    }

    /// Whether a part of the head calls a function that may have side effects.
    pub fn has_side_effects(&self, part: &Range<usize>) -> bool {
        self.has_impure_call(self.words(part))
    }

    fn has_impure_call(&self, words: &[&str]) -> bool {
        let is_harmless = |name: &str| {
            KEYWORDS_BEFORE_BRACKETS.contains(&name)
                || (PURE_FUNCTIONS.contains(&name) && !self.is_shadowed(name))
        };
        words
            .windows(2)
            .any(|pair| is_name(pair[0]) && pair[1] == "(" && !is_harmless(pair[0]))
    }

    /// Whether a part of the head has no side effects, and uses nothing that the body can change.
    pub fn is_invariant(&self, part: &Range<usize>) -> bool {
        !self.has_side_effects(part) && part.clone().all(|at| self.is_token_invariant(at))
    }

    fn is_token_invariant(&self, at: usize) -> bool {
        let word = self.tokens.word(at);
        if !is_name(word) {
            return true;
        }
        let before = &self.tokens.words[..at];
        let is_member = before.ends_with(&["."]);
        let is_function = self.tokens.word(at + 1) == "(";
        // An array's length stays the same, whatever is written to the array.
        let is_only_measured = before.ends_with(&["arrayLength", "(", "&"]);
        if is_member || is_function || is_only_measured {
            return true;
        }
        !self.body_changes(word) && !self.may_change_indirectly(word)
    }

    /// Whether a pointer, a called function or another thread could change this variable during a trip.
    fn may_change_indirectly(&self, name: &str) -> bool {
        // naga knows only this variant's pointers, so the words of the others are searched for `p: ptr` and `p = &`.
        let function_words = self.tokens.in_any_variant(self.function.clone());
        let declared_pointers: Vec<&str> = function_words
            .windows(3)
            .filter(|words| matches!(words, [_, ":", "ptr"] | [_, "=", "&"]))
            .map(|words| words[0])
            .collect();
        if self.locals.pointers.contains(name) || declared_pointers.contains(&name) {
            return true;
        }
        let has_pointers = !self.locals.pointers.is_empty() || !declared_pointers.is_empty();
        if has_pointers && takes_address(&function_words, name) {
            return true;
        }

        // A name that nothing declares may be an import of anything, such as a writable global. Another thread's write
        // can be seen only after a barrier, which is a call too.
        let is_unknown = self.may_be_definition(name) && !self.fits_when_expanded;
        let may_be_writable_global = self.globals.writable.contains(name) || is_unknown;
        may_be_writable_global && (has_pointers || self.has_impure_call(&self.body_words))
    }
}
