//! Collects the names that a kernel's files declare, in any variant, and evaluates simple constants.
//!
//! Scopes are ignored, so a name that is declared inside a function counts everywhere.

use std::collections::{HashMap, HashSet};

use super::tokens::Tokens;
use super::words::is_name;

/// The most steps, through constants and operators, that evaluating an expression may take from its top to a literal.
const MAX_EVALUATION_DEPTH: u32 = 16;

/// What is known about the names in all of a kernel's files.
#[derive(Default)]
pub struct Globals<'a> {
    /// The words of each `const`'s value. The list is empty if the name is declared more than once.
    pub constants: HashMap<&'a str, Vec<&'a str>>,
    /// The variables outside functions that a shader can write: private, workgroup and read-write storage.
    pub writable: HashSet<&'a str>,
    /// The name of every value, including parameters and members.
    pub value_names: HashSet<&'a str>,
    /// Every name that is declared with a keyword, and so may shadow a built-in function. Parameters and members are
    /// not among them.
    pub shadowing_names: HashSet<&'a str>,
}

impl<'a> Globals<'a> {
    pub fn of(files: impl IntoIterator<Item = &'a Tokens<'a>>) -> Self {
        let mut globals = Self::default();
        for tokens in files.into_iter().filter(|tokens| !tokens.words.is_empty()) {
            let words = tokens.in_any_variant(0..tokens.words.len());
            for at in 0..words.len() {
                globals.add_declaration(&words[at..]);
            }
        }
        globals
    }

    /// Records the declaration with which these words start, if they start with one.
    fn add_declaration(&mut self, words: &[&'a str]) {
        if let ["const" | "override" | "let" | "var", name, ..] | [name, ":", ..] = *words {
            self.value_names.insert(name);
        }

        let name = match *words {
            // As in `var<storage, read_write> name`.
            ["var", "<", ref rest @ ..] => {
                let Some(close) = rest.iter().position(|word| *word == ">") else { return };
                let Some(&name) = rest.get(close + 1) else { return };
                let address_space_and_access = &rest[..close];
                if address_space_and_access
                    .iter()
                    .any(|word| ["private", "workgroup", "read_write"].contains(word))
                {
                    self.writable.insert(name);
                }
                self.value_names.insert(name);
                name
            }
            ["const" | "override" | "let" | "var" | "fn" | "alias" | "struct" | "as", name, ..] => name,
            _ => return,
        };

        if words[0] == "const" {
            let statement = words.iter().copied().take_while(|word| *word != ";");
            let value = statement.skip_while(|word| *word != "=").skip(1);
            self.constants.insert(name, value.collect());
        }
        let is_first_declaration = self.shadowing_names.insert(name);
        if !is_first_declaration && let Some(value) = self.constants.get_mut(name) {
            value.clear();
        }
    }

    /// Evaluates an expression that only multiplies and divides whole numbers and constants, such as `2 * TILE`.
    /// Returns `None` for any other expression.
    pub fn evaluate(&self, words: &[&str]) -> Option<u32> {
        self.evaluate_to_depth(words, MAX_EVALUATION_DEPTH)
    }

    fn evaluate_to_depth(&self, words: &[&str], depth: u32) -> Option<u32> {
        let evaluate = |words: &[&str]| self.evaluate_to_depth(words, depth.checked_sub(1)?);
        match *words {
            [name] if is_name(name) => evaluate(self.constants.get(name)?),
            [literal] => parse_integer(literal),
            ["u32" | "i32", "(", inner, ")"] | ["(", inner, ")"] => evaluate(&[inner]),
            [ref left @ .., "*", right] => evaluate(left)?.checked_mul(evaluate(&[right])?),
            [ref left @ .., "/", right] => evaluate(left)?.checked_div(evaluate(&[right])?),
            _ => None,
        }
    }
}

/// Parses a WGSL integer literal, such as `64`, `64u` or `0x40i`.
fn parse_integer(literal: &str) -> Option<u32> {
    let digits = literal.trim_end_matches(['u', 'i']);
    match digits.strip_prefix("0x") {
        Some(hexadecimal) => u32::from_str_radix(hexadecimal, 16).ok(),
        None => digits.parse().ok(),
    }
}
