//! The names that a kernel's files declare.

use std::collections::{HashMap, HashSet};

use super::text::{Tokens, is_name};

/// How many constants may lie between a name and its value.
const DEPTH_LIMIT: u32 = 16;

#[derive(Default)]
pub struct Globals<'a> {
    /// The words of each constant's value. One that is declared twice has none.
    pub constants: HashMap<&'a str, Vec<&'a str>>,
    /// The variables outside functions that a shader can write.
    pub writable: HashSet<&'a str>,
    /// Every value's name, wherever it is declared.
    pub declared: HashSet<&'a str>,
    /// Every name that is declared with a keyword, and so may hide a built-in function. Members and parameters have none.
    pub introduced: HashSet<&'a str>,
}

impl<'a> Globals<'a> {
    pub fn of(texts: impl IntoIterator<Item = &'a Tokens<'a>>) -> Self {
        let mut found = Self::default();
        for text in texts.into_iter().filter(|text| !text.words.is_empty()) {
            let words = text.in_any_variant(0..text.words.len());
            for at in 0..words.len() {
                found.take(&words[at..]);
            }
        }
        found
    }

    /// Notes what these words start by declaring.
    fn take(&mut self, words: &[&'a str]) {
        if let ["const" | "override" | "let" | "var", name, ..] | [name, ":", ..] = *words {
            self.declared.insert(name);
        }
        let name = match *words {
            ["var", "<", ref rest @ ..] => {
                let Some(close) = rest.iter().position(|word| *word == ">") else { return };
                let Some(&name) = rest.get(close + 1) else { return };
                if rest[..close]
                    .iter()
                    .any(|word| ["private", "workgroup", "read_write"].contains(word))
                {
                    self.writable.insert(name);
                }
                self.declared.insert(name);
                name
            }
            ["const" | "override" | "let" | "var" | "fn" | "alias" | "struct" | "as", name, ..] => name,
            _ => return,
        };
        let is_first = self.introduced.insert(name);
        if words[0] == "const" {
            let statement = words.iter().take_while(|word| **word != ";");
            self.constants
                .insert(name, statement.skip_while(|word| **word != "=").skip(1).copied().collect());
        }
        if !is_first {
            self.constants.entry(name).and_modify(Vec::clear);
        }
    }

    /// The value of whole numbers and constants that are multiplied and divided.
    pub fn value(&self, words: &[&str]) -> Option<u32> {
        self.value_within(words, DEPTH_LIMIT)
    }

    fn value_within(&self, words: &[&str], depth: u32) -> Option<u32> {
        let value = |words: &[&str]| self.value_within(words, depth.checked_sub(1)?);
        match *words {
            [name] if is_name(name) => value(self.constants.get(name)?),
            [literal] => {
                let digits = literal.trim_end_matches(['u', 'i']);
                match digits.strip_prefix("0x") {
                    Some(hexadecimal) => u32::from_str_radix(hexadecimal, 16).ok(),
                    None => digits.parse().ok(),
                }
            }
            ["u32" | "i32", "(", inner, ")"] | ["(", inner, ")"] => value(&[inner]),
            [ref left @ .., "*", right] => value(left)?.checked_mul(value(&[right])?),
            [ref left @ .., "/", right] => value(left)?.checked_div(value(&[right])?),
            _ => None,
        }
    }
}
