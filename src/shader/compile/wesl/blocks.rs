//! Resolves WESL's conditions on blocks, `@if(A) { … }`, whose contents join the scope around them.
//!
//! The `wesl` crate supports those only from 0.4.2 on, which needs a newer Rust. So this module resolves them, and every
//! condition on a declaration, before the crate sees the text.

use std::ops::Range;

use wesl::syntax::{BinaryOperator, Expression, LiteralExpression, UnaryOperator};

use crate::shader::compile::tokens;

/// The text with spaces in place of those conditions, and of the code that they leave out. Lines keep their numbers.
/// Text that cannot be read is returned unchanged, for the crate to report.
pub fn resolve_conditions(text: &str, is_flag_set: &dyn Fn(&str) -> bool) -> String {
    let mut resolver = BranchResolver { text, tokens: tokens(text), is_flag_set, blanks: Vec::new() };
    if resolver.resolve_scope(0..resolver.tokens.len(), true).is_none() {
        return text.into();
    }

    let mut bytes = Vec::from(text);
    for offset in resolver.blanks.into_iter().flatten() {
        if bytes[offset] != b'\n' {
            bytes[offset] = b' ';
        }
    }
    String::from_utf8_lossy(&bytes).into()
}

/// Finds the parts of a text to blank out. Its methods take indices of tokens, and return `None` for text that they
/// cannot read.
struct BranchResolver<'a> {
    text: &'a str,
    tokens: Vec<&'a str>,
    is_flag_set: &'a dyn Fn(&str) -> bool,
    /// The ranges of bytes to blank out.
    blanks: Vec<Range<usize>>,
}

/// One `@if`, `@elif` or `@else`, with the block or declaration that it applies to.
struct Branch {
    /// The index of its `@`.
    start: usize,
    body: Range<usize>,
    /// Whether its own condition is true, whatever those before it are.
    holds: bool,
}

impl BranchResolver<'_> {
    /// Resolves the conditions in a list of declarations if `is_global`, and else in the tokens of one declaration.
    fn resolve_scope(&mut self, scope: Range<usize>, is_global: bool) -> Option<()> {
        let mut position = scope.start;
        while position < scope.end {
            let chain = self.read_chain(position, scope.end, is_global)?;
            if let Some(last) = chain.last() {
                self.keep_one_branch(&chain, is_global)?;
                position = last.body.end;
            } else if is_global {
                let declaration_end = self.after_item(position)?;
                self.resolve_scope(position..declaration_end, false)?;
                position = declaration_end;
            } else {
                position += 1;
            }
        }
        Some(())
    }

    /// The branches of the `@if` at `start`, or none if there is no `@if` there. Within a declaration, a chain whose
    /// bodies are not all blocks also gives none, and is left to the crate.
    fn read_chain(&self, mut start: usize, end: usize, is_global: bool) -> Option<Vec<Branch>> {
        let mut branches = Vec::new();
        loop {
            let is_first = branches.is_empty();
            let (body_start, holds) = match &self.tokens[start..end] {
                ["@", "if", "(", ..] if is_first => self.read_condition(start + 2)?,
                ["@", "elif", "(", ..] if !is_first => self.read_condition(start + 2)?,
                ["@", "else", ..] if !is_first => (start + 2, true),
                _ => return Some(branches),
            };
            if !is_global && self.tokens.get(body_start) != Some(&"{") {
                return Some(Vec::new());
            }
            let body_end = self.after_item(body_start).filter(|&body_end| body_end <= end)?;
            branches.push(Branch { start, body: body_start..body_end, holds });
            start = body_end;
        }
    }

    /// Reads the condition whose `(` is at `open`. Returns the index after its `)`, and whether it holds.
    fn read_condition(&self, open: usize) -> Option<(usize, bool)> {
        let end = self.after_bracket(open)?;
        let condition: Expression = self.text[self.byte_range(open..end)].parse().ok()?;
        Some((end, self.evaluate(&condition)?))
    }

    /// Blanks out all of a chain but the contents of the first branch that holds, and resolves the conditions in those.
    fn keep_one_branch(&mut self, chain: &[Branch], is_global: bool) -> Option<()> {
        let whole = chain.first()?.start..chain.last()?.body.end;
        let Some(Branch { body, .. }) = chain.iter().find(|branch| branch.holds) else {
            self.blanks.push(self.byte_range(whole));
            return Some(());
        };

        let is_block = self.tokens[body.start] == "{";
        let kept = if is_block { body.start + 1..body.end - 1 } else { body.clone() };
        for dropped in [whole.start..kept.start, kept.end..whole.end] {
            if !dropped.is_empty() {
                self.blanks.push(self.byte_range(dropped));
            }
        }
        self.resolve_scope(kept, is_global)
    }

    fn evaluate(&self, condition: &Expression) -> Option<bool> {
        match condition {
            Expression::Literal(LiteralExpression::Bool(value)) => Some(*value),
            Expression::TypeOrIdentifier(flag) => Some((self.is_flag_set)(&flag.ident.name())),
            Expression::Parenthesized(inner) => self.evaluate(&inner.expression),
            Expression::Unary(unary) if unary.operator == UnaryOperator::LogicalNegation => {
                Some(!self.evaluate(&unary.operand)?)
            }
            Expression::Binary(binary) => {
                let left = self.evaluate(&binary.left)?;
                let right = self.evaluate(&binary.right)?;
                match binary.operator {
                    BinaryOperator::ShortCircuitAnd => Some(left && right),
                    BinaryOperator::ShortCircuitOr => Some(left || right),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// The bytes of the text that a range of tokens covers. The range must not be empty.
    fn byte_range(&self, tokens: Range<usize>) -> Range<usize> {
        // Each token is a slice of the text.
        let offset = |token: &str| token.as_ptr().addr() - self.text.as_ptr().addr();
        let first = self.tokens[tokens.start];
        let last = self.tokens[tokens.end - 1];
        offset(first)..offset(last) + last.len()
    }

    /// The index after the bracket that closes the one at `open`.
    fn after_bracket(&self, open: usize) -> Option<usize> {
        let mut depth = 0;
        for (index, &token) in (open..).zip(&self.tokens[open..]) {
            match token {
                "(" | "{" => depth += 1,
                ")" | "}" => depth -= 1,
                _ => {}
            }
            if depth == 0 {
                return Some(index + 1);
            }
        }
        None
    }

    /// The index after the import, declaration or block at `start`. An import ends at its semicolon. Anything else may
    /// end at its closing brace instead.
    fn after_item(&self, start: usize) -> Option<usize> {
        let rest = self.tokens.get(start..)?;
        let find = |wanted: &[&str]| Some(start + rest.iter().position(|token| wanted.contains(token))?);
        let first = find(&[";", "{", "import"])?;
        if self.tokens[first] == "{" { self.after_bracket(first) } else { Some(find(&[";"])? + 1) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn one_branch_of_each_chain_is_left() {
        let text = "@if(A && !(B || false)) { const a = 1; @if(C) { fn c() { @if(C) x(); @if(B) { y(); } @else { z(); } } } } // é
            @elif(B) import p::{b, d}; @else { struct E { e: u32 } } @if(B) @group(0) var b: u32; const z = 0;";
        let left = |set: &str| {
            resolve_conditions(text, &|name| set.contains(name))
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
        };
        assert_eq!(left("A"), "const a = 1; const z = 0;");
        assert_eq!(left("AC"), "const a = 1; fn c() { @if(C) x(); z(); } const z = 0;");
        assert_eq!(left("AB"), "import p::{b, d}; @group(0) var b: u32; const z = 0;");
        assert_eq!(left(""), "struct E { e: u32 } const z = 0;");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn any_text_keeps_its_lines(text in r"(@if\(A\)|@elif\(!A\)|@else|import |[{};()é\n]){0,12}") {
            let resolved = resolve_conditions(&text, &|_| true);
            prop_assert_eq!((resolved.len(), resolved.lines().count()), (text.len(), text.lines().count()));
        }
    }
}
