//! One WGSL file as a list of tokens, with ways to search it, and to make edits that follow its layout.

use std::collections::HashSet;
use std::ops::Range;

use super::rewrite::TextEdit;
use crate::shader::tint::declarations::tokens;

/// The tokens of the variant of a file that is being compiled. A token is a word or a single mark, so `+=` is two.
///
/// Every `at` and every range here counts tokens. Only a [`TextEdit`] counts bytes.
pub struct Tokens<'a> {
    /// The text of each token.
    pub words: Vec<&'a str>,
    /// The byte at which each token starts.
    starts: Vec<usize>,
    // The three forms of the text, as `WgslFile` describes them.
    written: &'a str,
    any_variant: &'a str,
    this_variant: &'a str,
    /// The byte at which each line starts.
    line_starts: Vec<usize>,
    /// Every word in the file, whatever variant or directive it is in.
    all_words: HashSet<&'a str>,
}

impl<'a> Tokens<'a> {
    /// Splits a file into tokens, given the three forms of a [`WgslFile`](super::program::WgslFile).
    pub fn new(written: &'a str, any_variant: &'a str, this_variant: &'a str) -> Self {
        let (starts, words) = tokens(this_variant).into_iter().unzip();
        let mut line_starts = vec![0];
        line_starts.extend(written.match_indices('\n').map(|(newline, _)| newline + 1));
        let all_words = tokens(written).into_iter().map(|(_, word)| word).collect();
        Self { words, starts, written, any_variant, this_variant, line_starts, all_words }
    }

    /// A token's text, or "" past the end of the file.
    pub fn word(&self, at: usize) -> &'a str {
        self.words.get(at).copied().unwrap_or_default()
    }

    /// The byte at which a token starts.
    pub fn start(&self, at: usize) -> usize {
        self.starts[at]
    }

    /// The byte after a token's last.
    fn end(&self, at: usize) -> usize {
        self.starts[at] + self.words[at].len()
    }

    /// The bytes from the first of these tokens to the last.
    fn bytes(&self, range: &Range<usize>) -> Range<usize> {
        self.start(range.start)..self.end(range.end - 1)
    }

    /// The number of a token's line, counting from 1.
    pub fn line(&self, at: usize) -> usize {
        self.line_starts.partition_point(|&line_start| line_start <= self.start(at))
    }

    /// The byte at which a token's line starts.
    fn line_start(&self, at: usize) -> usize {
        self.line_starts[self.line(at) - 1]
    }

    /// The byte at which the line after a token's starts, if there is such a line.
    fn next_line_start(&self, at: usize) -> Option<usize> {
        self.line_starts.get(self.line(at)).copied()
    }

    /// Each token that is this word.
    pub fn occurrences(&self, word: &str) -> Vec<usize> {
        (0..self.words.len()).filter(|&at| self.words[at] == word).collect()
    }

    /// The first token of each loop. A loop with an attribute is left out, since a remedy could put a statement between
    /// the attribute and the loop.
    pub fn loops(&self) -> impl Iterator<Item = usize> {
        let starts_loop =
            |&at: &usize| matches!(self.words[at - 1..], [";" | "{" | "}", "for" | "while" | "loop", ..]);
        (1..self.words.len()).filter(starts_loop)
    }

    /// The first `mark` from `start` on that is not inside a bracket which opens after `start`.
    pub fn find_unnested(&self, start: usize, mark: &str) -> Option<usize> {
        let mut depth = 0;
        for (at, &word) in self.words.iter().enumerate().skip(start) {
            if depth == 0 && word == mark {
                return Some(at);
            }
            match word {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth -= 1,
                _ => {}
            }
        }
        None
    }

    /// The last function that starts at or before a token, from its `fn` to its closing brace.
    pub fn function_at(&self, at: usize) -> Option<Range<usize>> {
        let start = (0..=at).rfind(|&earlier| self.words[earlier] == "fn")?;
        let open = self.find_unnested(start, "{")?;
        let close = self.find_unnested(open + 1, "}")?;
        Some(start..close + 1)
    }

    /// Whether a word also occurs where these tokens do not show it: in a directive, or in another variant.
    pub fn occurs_outside_variant(&self, word: &str) -> bool {
        let in_file = tokens(self.written).into_iter().filter(|(_, other)| *other == word).count();
        let in_variant = self.words.iter().filter(|other| **other == word).count();
        in_file > in_variant
    }

    /// The words from the first of these tokens to the last, including the words that other variants have between them.
    pub fn in_any_variant(&self, range: Range<usize>) -> Vec<&'a str> {
        let text = &self.any_variant[self.bytes(&range)];
        tokens(text).into_iter().map(|(_, word)| word).collect()
    }

    /// These tokens as source text on one line, without comments.
    pub fn source(&self, range: Range<usize>) -> String {
        self.join(range, |at| self.words[at])
    }

    /// The same as [`Self::source`], with another name for a variable. A member with the old name keeps it.
    pub fn source_with_rename(&self, range: Range<usize>, old: &str, new: &str) -> String {
        self.join(range, |at| {
            let is_the_variable = self.words[at] == old && self.words[at - 1] != ".";
            if is_the_variable { new } else { self.words[at] }
        })
    }

    /// Joins the text that `word_at` gives for each of these tokens, with a space wherever the file has a gap.
    fn join<'w>(&self, range: Range<usize>, word_at: impl Fn(usize) -> &'w str) -> String {
        let mut source = String::new();
        for at in range.clone() {
            if at > range.start && self.end(at - 1) < self.start(at) {
                source.push(' ');
            }
            source += word_at(at);
        }
        source
    }

    /// Adds underscores to a name until it occurs nowhere in the file.
    pub fn unused_name(&self, mut name: String) -> String {
        while self.all_words.contains(&*name) {
            name.push('_');
        }
        name
    }

    /// The white space before a token, if the token is the first thing on its line.
    fn indent(&self, at: usize) -> Option<&'a str> {
        let before = &self.written[self.line_start(at)..self.start(at)];
        before.trim().is_empty().then_some(before)
    }

    /// The characters with which a token's line ends.
    fn line_break(&self, at: usize) -> &'static str {
        let is_crlf = self
            .next_line_start(at)
            .is_some_and(|next| self.written[..next].ends_with("\r\n"));
        if is_crlf { "\r\n" } else { "\n" }
    }

    /// An edit that puts statements in place of these tokens. If the tokens start a line, each statement gets a line.
    /// Any comments between the tokens are kept, and go before the statements.
    ///
    /// Returns `None` if there is a directive among the tokens.
    pub fn replace(&self, range: Range<usize>, statements: &[String]) -> Option<TextEdit> {
        let bytes = self.bytes(&range);
        if self.written[bytes.clone()] != self.this_variant[bytes.clone()] {
            return None;
        }
        let indent = self.indent(range.start);
        let new_line = format!("{}{}", self.line_break(range.start), indent.unwrap_or_default());

        let mut replacement = String::new();
        for at in range.start + 1..range.end {
            let comment = self.written[self.end(at - 1)..self.start(at)].trim();
            if !comment.is_empty() {
                replacement += comment;
                replacement += &new_line;
            }
        }
        let separator = if indent.is_some() { &new_line } else { " " };
        replacement += &statements.join(separator);
        Some(TextEdit { bytes, replacement })
    }

    /// An edit that adds statements at the start of the block whose opening brace is the token `open`. They get lines
    /// of their own if the block's first token has one.
    pub fn prepend(&self, open: usize, statements: &[String]) -> TextEdit {
        if let Some(next_line) = self.next_line_start(open)
            && next_line <= self.start(open + 1)
            // A block comment that opens on the brace's line may go on into the next line.
            && !self.written[self.end(open)..next_line].contains("/*")
            && let Some(indent) = self.indent(open + 1)
        {
            return TextEdit::insert(next_line, as_lines(statements, indent, self.line_break(open)));
        }
        let on_one_line = statements.iter().flat_map(|statement| [" ", statement]).collect();
        TextEdit::insert(self.end(open), on_one_line)
    }

    /// An edit that adds statements at the end of the block whose contents are the tokens `body`. They get lines of
    /// their own if the block's first token and its closing brace each start a line.
    pub fn append(&self, body: &Range<usize>, statements: &[String]) -> TextEdit {
        let open = body.start - 1;
        let close = body.end;
        if self.indent(close).is_some()
            && let Some(indent) = self.indent(body.start)
        {
            return TextEdit::insert(
                self.line_start(close),
                as_lines(statements, indent, self.line_break(open)),
            );
        }
        let on_one_line = statements.iter().flat_map(|statement| [statement, " "]).collect();
        TextEdit::insert(self.start(close), on_one_line)
    }
}

/// Puts each statement on a line of its own.
fn as_lines(statements: &[String], indent: &str, line_break: &str) -> String {
    statements
        .iter()
        .flat_map(|statement| [indent, statement, line_break])
        .collect()
}
