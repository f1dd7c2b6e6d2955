//! The WGSL preprocessor's definitions: substitutes them into code, and evaluates conditions on them.

use std::collections::BTreeMap;

use super::DEPTH_LIMIT;
use super::error::PreprocessError;
use crate::shader::compile::TEXT_LIMIT;
use crate::shader::reflect::parse_number;

/// The definitions in force at one point of the text.
pub struct MacroTable {
    /// A name with an empty value counts as true in conditions, and is not substituted.
    pub values: BTreeMap<String, String>,
}

impl MacroTable {
    /// Appends `text` to `out`, with each `NAME` and `#{NAME}` replaced by its value.
    pub fn substitute(&self, text: &str, out: &mut String) -> Result<(), PreprocessError> {
        self.substitute_within(text, &mut Vec::new(), out)
    }

    /// `expanding` holds the names whose values are being substituted. They are not replaced again.
    fn substitute_within<'a>(
        &'a self,
        mut text: &'a str,
        expanding: &mut Vec<&'a str>,
        out: &mut String,
    ) -> Result<(), PreprocessError> {
        while let Some(start) = text.find(is_in_word) {
            let (mut before, rest) = text.split_at(start);
            let (word, mut after) = rest.split_at(word_length(rest));
            let value = self
                .values
                .get(word)
                .filter(|value| !value.is_empty() && !expanding.contains(&word));
            if let Some(before_brace) = before.strip_suffix("#{")
                && let Some(after_brace) = after.strip_prefix('}')
            {
                if value.is_none() {
                    return Err(PreprocessError::MissingValue { name: word.into() });
                }
                before = before_brace;
                after = after_brace;
            }

            out.push_str(before);
            match value {
                None => out.push_str(word),
                Some(_) if expanding.len() == DEPTH_LIMIT => return Err(PreprocessError::DefinitionsTooDeep),
                Some(value) => {
                    expanding.push(word);
                    self.substitute_within(value, expanding, out)?;
                    expanding.pop();
                }
            }
            if out.len() as u64 > TEXT_LIMIT {
                return Err(PreprocessError::TooLong);
            }
            text = after;
        }
        out.push_str(text);
        Ok(())
    }

    /// Whether the condition of an `#if`, `#ifdef` or `#ifndef` holds. `directive` is that word without its `#`.
    pub fn evaluate(&self, directive: &str, condition: &str) -> Result<bool, PreprocessError> {
        if directive != "if" {
            let (name, rest) = split_word(condition);
            if name.is_empty() || !rest.is_empty() {
                return Err(PreprocessError::NotOneName { directive: directive.into() });
            }
            return Ok(self.values.contains_key(name) == (directive == "ifdef"));
        }

        // Nothing is short-circuited, so that a term that cannot be read is always an error.
        let unsupported = || PreprocessError::UnsupportedCondition { condition: condition.into() };
        let mut any_holds = false;
        for alternative in condition.split("||") {
            let mut all_hold = true;
            for term in alternative.split("&&") {
                all_hold &= self.evaluate_term(term).ok_or_else(unsupported)?;
            }
            any_holds |= all_hold;
        }
        Ok(any_holds)
    }

    /// Whether a comparison holds, or a lone operand is not zero. `None` if the term cannot be read.
    fn evaluate_term(&self, term: &str) -> Option<bool> {
        for operator in ["==", "!=", "<=", ">=", "<", ">"] {
            let Some((left, right)) = term.split_once(operator) else { continue };
            let left = self.evaluate_operand(left)?;
            let right = self.evaluate_operand(right)?;
            return Some(match operator {
                "==" => left == right,
                "!=" => left != right,
                "<=" => left <= right,
                ">=" => left >= right,
                "<" => left < right,
                _ => left > right,
            });
        }
        Some(self.evaluate_operand(term)? != 0.0)
    }

    /// The value of an operand, which may have one `!` before it.
    fn evaluate_operand(&self, text: &str) -> Option<f64> {
        match text.trim().strip_prefix('!') {
            Some(negated) => Some((self.evaluate_atom(negated)? == 0.0).into()),
            None => self.evaluate_atom(text),
        }
    }

    /// The value of a number, of a name, or of `defined(NAME)`. An undefined name is 0.
    fn evaluate_atom(&self, text: &str) -> Option<f64> {
        if let Some(number) = parse_number(text) {
            return Some(number);
        }
        match split_word(text) {
            ("", _) => None,
            ("defined", argument) => {
                let argument = match argument.strip_prefix('(') {
                    Some(rest) => rest.strip_suffix(')')?,
                    None => argument,
                };
                let (name, "") = split_word(argument) else { return None };
                Some(self.values.contains_key(name).into())
            }
            (name, "") => match self.values.get(name) {
                None => Some(0.0),
                Some(value) if value.is_empty() => Some(1.0),
                Some(value) => {
                    let mut expanded = String::new();
                    self.substitute(value, &mut expanded).ok()?;
                    parse_number(&expanded)
                }
            },
            _ => None,
        }
    }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The length in bytes of the word with which `text` starts.
fn word_length(text: &str) -> usize {
    text.find(|c| !is_in_word(c)).unwrap_or(text.len())
}

/// The first word of `text`, which may be empty, and the rest. Both are trimmed.
pub fn split_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    let (word, rest) = text.split_at(word_length(text));
    (word, rest.trim_start())
}
