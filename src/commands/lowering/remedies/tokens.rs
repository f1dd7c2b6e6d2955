//! WGSL as tokens, and edits that follow its layout.

use std::collections::HashSet;
use std::ops::Range;

use crate::shader::tint::declarations::tokens;

/// Ranges are of tokens, unless they are an edit's.
pub struct Tokens<'a> {
    pub words: Vec<&'a str>,
    starts: Vec<usize>,
    written: &'a str,
    any_variant: &'a str,
    this_variant: &'a str,
    /// Where each line starts.
    lines: Vec<usize>,
    /// Every word of every variant.
    taken: HashSet<&'a str>,
}

type TextEdit = (Range<usize>, String);

impl<'a> Tokens<'a> {
    /// The three forms are those of a [`File`](super::program::File). Its tokens are this variant's.
    pub fn new(written: &'a str, any_variant: &'a str, this_variant: &'a str) -> Self {
        let (starts, words) = tokens(this_variant).into_iter().unzip();
        let lines = [0]
            .into_iter()
            .chain(written.match_indices('\n').map(|(at, _)| at + 1))
            .collect();
        let taken = tokens(written).into_iter().map(|(_, word)| word).collect();
        Self { words, starts, written, any_variant, this_variant, lines, taken }
    }

    pub fn word(&self, at: usize) -> &'a str {
        self.words.get(at).copied().unwrap_or_default()
    }

    /// The token's first byte.
    pub fn start(&self, at: usize) -> usize {
        self.starts[at]
    }

    fn end(&self, at: usize) -> usize {
        self.starts[at] + self.words[at].len()
    }

    /// The token's line, from 1.
    pub fn line(&self, at: usize) -> usize {
        self.lines.partition_point(|&start| start <= self.starts[at])
    }

    /// The first token of each loop, unless it has an attribute, from which nothing may part it.
    pub fn loops(&self) -> impl Iterator<Item = usize> {
        let is_loop =
            |&at: &usize| matches!(self.words[at - 1..], [";" | "{" | "}", "for" | "while" | "loop", ..]);
        (1..self.words.len()).filter(is_loop)
    }

    /// The first `mark` from `start` on that is inside no bracket opened since.
    pub fn find(&self, start: usize, mark: &str) -> Option<usize> {
        let mut depth = 0;
        (start..self.words.len()).find(|&index| {
            let word = self.words[index];
            let found = depth == 0 && word == mark;
            depth += i32::from(matches!(word, "(" | "[" | "{")) - i32::from(matches!(word, ")" | "]" | "}"));
            found
        })
    }

    /// The function around a token, from `fn` to its last brace.
    pub fn function(&self, at: usize) -> Option<Range<usize>> {
        let start = (0..=at).rfind(|&at| self.words[at] == "fn")?;
        Some(start..self.find(self.find(start, "{")? + 1, "}")? + 1)
    }

    /// Whether a word stands in a directive or in another variant too, and not only where this variant has it.
    pub fn has_unseen(&self, word: &str) -> bool {
        let written = tokens(self.written).into_iter().filter(|(_, other)| *other == word).count();
        written > self.words.iter().filter(|other| **other == word).count()
    }

    /// The words from the first of these tokens to the last, with those that other variants have between them.
    pub fn in_any_variant(&self, range: Range<usize>) -> Vec<&'a str> {
        let text = &self.any_variant[self.starts[range.start]..self.end(range.end - 1)];
        tokens(text).into_iter().map(|(_, word)| word).collect()
    }

    /// These tokens on one line and without comments.
    pub fn source(&self, range: Range<usize>) -> String {
        self.renamed(range, "", "")
    }

    /// The same, with another name for a variable.
    pub fn renamed(&self, range: Range<usize>, old: &str, new: &str) -> String {
        let gap = |at| if at > range.start && self.end(at - 1) < self.starts[at] { " " } else { "" };
        let word =
            |at: usize| if self.words[at] == old && self.words[at - 1] != "." { new } else { self.words[at] };
        range.clone().flat_map(|at| [gap(at), word(at)]).collect()
    }

    /// A name like this that the file does not have.
    pub fn fresh(&self, mut name: String) -> String {
        while self.taken.contains(&*name) {
            name.push('_');
        }
        name
    }

    /// What stands before the token on its line, if that is only an indent.
    fn indent(&self, at: usize) -> Option<&'a str> {
        Some(&self.written[self.lines[self.line(at) - 1]..self.starts[at]])
            .filter(|before| before.trim().is_empty())
    }

    fn line_break(&self, at: usize) -> &'static str {
        let is_windows = self
            .lines
            .get(self.line(at))
            .is_some_and(|&next| self.written[..next].ends_with("\r\n"));
        if is_windows { "\r\n" } else { "\n" }
    }

    /// Puts statements in place of these tokens, a line each if those start a line. Comments among the tokens go first.
    /// It refuses tokens that a directive parts.
    pub fn replace(&self, range: Range<usize>, statements: &[String]) -> Option<TextEdit> {
        let bytes = self.starts[range.start]..self.end(range.end - 1);
        let line_break = self.line_break(range.start);
        if self.written[bytes.clone()] != self.this_variant[bytes.clone()] {
            return None;
        }
        let indent = self.indent(range.start);
        let next_line = format!("{line_break}{}", indent.unwrap_or_default());
        let gaps =
            (range.start + 1..range.end).map(|at| self.written[self.end(at - 1)..self.starts[at]].trim());
        let comments = gaps.filter(|gap| !gap.is_empty()).flat_map(|comment| [comment, &next_line]);
        Some((
            bytes,
            comments.into_iter().collect::<String>()
                + &statements.join(if indent.is_some() { &next_line } else { " " }),
        ))
    }

    /// Adds statements at the start of the block that opens at this token.
    pub fn prepend(&self, open: usize, statements: &[String]) -> TextEdit {
        let next_line = self
            .lines
            .get(self.line(open))
            .copied()
            .filter(|&next| next <= self.starts[open + 1]);
        // A comment that opens on the brace's line may go on below it.
        match next_line
            .filter(|&next| !self.written[self.end(open)..next].contains("/*"))
            .zip(self.indent(open + 1))
        {
            Some((at, indent)) => (at..at, self.as_lines(statements, indent, open)),
            None => (self.end(open)..self.end(open), statements.iter().flat_map(|one| [" ", one]).collect()),
        }
    }

    /// Adds statements at the end of the block whose contents are these tokens.
    pub fn append(&self, body: &Range<usize>, statements: &[String]) -> TextEdit {
        let (at, indent) = match self.indent(body.end).and(self.indent(body.start)) {
            Some(indent) => (self.lines[self.line(body.end) - 1], Some(indent)),
            None => (self.starts[body.end], None),
        };
        let inline = || statements.iter().flat_map(|one| [one, " "]).collect();
        (at..at, indent.map_or_else(inline, |indent| self.as_lines(statements, indent, body.start - 1)))
    }

    fn as_lines(&self, statements: &[String], indent: &str, near: usize) -> String {
        statements.iter().flat_map(|one| [indent, one, self.line_break(near)]).collect()
    }
}

pub fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

/// Whether these words assign to `name`, declare it or take its address.
pub fn changes(words: &[&str], name: &str) -> bool {
    let is_set = |at: usize| {
        // `(n) = 0` and `*&n = 0` are assignments too.
        let before = words[..at].iter().rfind(|word| !["(", "*", "&"].contains(word));
        match before.copied().unwrap_or_default() {
            // Only an assignment or a call starts a statement with a name.
            ";" | "{" | "}" | "else" | "for" | "var" | "let" | "const" => true,
            // After one of WESL's attributes.
            ")" => words[at - 1] == ")",
            _ => false,
        }
    };
    takes_address(words, name) || (0..words.len()).any(|at| words[at] == name && is_set(at))
}

/// Whether these words make a pointer to `name`, other than to ask for an array's length.
pub fn takes_address(words: &[&str], name: &str) -> bool {
    (0..words.len()).filter(|&at| words[at] == name).any(|at| {
        let Some(sign) = words[..at].iter().rposition(|word| *word != "(") else { return false };
        match words[..=sign] {
            [.., "arrayLength", "(", "&"] => false,
            [.., "(" | "," | "=" | "*", "&"] => true,
            _ => false,
        }
    })
}
