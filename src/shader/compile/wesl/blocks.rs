//! Conditions on blocks, `@if(A) { … }`, whose contents join the scope around them. The `wesl` crate has that only from
//! 0.4.2 on, which needs a newer Rust. So they are settled here first, with every condition on a declaration.

use std::ops::Range;

use wesl::syntax::{BinaryOperator, Expression, LiteralExpression, UnaryOperator};

use crate::shader::compile::tokens;

/// The text with blanks in place of those conditions, and of what they leave out. Lines keep their numbers.
/// What cannot be read stays, for the crate to complain of.
pub fn settle(text: &str, is_set: &dyn Fn(&str) -> bool) -> String {
    let mut settler = BranchResolver { text, tokens: tokens(text), is_set, blanks: Vec::new() };
    let mut bytes = Vec::from(text);
    if settler.scope(0..settler.tokens.len(), true).is_some() {
        settler
            .blanks
            .into_iter()
            .flatten()
            .for_each(|at| bytes[at] = if bytes[at] == b'\n' { b'\n' } else { b' ' });
    }
    String::from_utf8_lossy(&bytes).into()
}

struct BranchResolver<'a> {
    text: &'a str,
    tokens: Vec<&'a str>,
    is_set: &'a dyn Fn(&str) -> bool,
    /// In bytes. The other ranges here are in tokens.
    blanks: Vec<Range<usize>>,
}

struct Branch {
    /// Where its `@` is.
    start: usize,
    body: Range<usize>,
    holds: bool,
}

impl BranchResolver<'_> {
    /// Settles the conditions in a list of declarations, or of statements.
    fn scope(&mut self, Range { start: mut at, end }: Range<usize>, is_global: bool) -> Option<()> {
        while at < end {
            let chain = self.chain(at, end, is_global)?;
            at = match chain.last() {
                Some(last) => self.choose(&chain, is_global).map(|()| last.body.end)?,
                None if is_global => self.declaration(at)?,
                None => at + 1,
            };
        }
        Some(())
    }

    /// Settles what is inside one, and returns where the next starts.
    fn declaration(&mut self, start: usize) -> Option<usize> {
        let end = self.after_item(start)?;
        self.scope(start..end, false).map(|()| end)
    }

    /// The branches of the `@if` that starts here, if one does. Within a declaration, a chain that is not all blocks
    /// is left to the crate.
    fn chain(&self, mut start: usize, end: usize, is_global: bool) -> Option<Vec<Branch>> {
        let mut branches = Vec::new();
        loop {
            let (body, holds) = match (&self.tokens[start..end], branches.is_empty()) {
                (["@", "if", "(", ..], true) | (["@", "elif", "(", ..], false) => {
                    let body = self.after_bracket(start + 2)?;
                    (body, self.holds(&self.text[self.bytes(start + 2..body)].parse().ok()?)?)
                }
                (["@", "else", ..], false) => (start + 2, true),
                _ => return Some(branches),
            };
            if !is_global && self.tokens.get(body) != Some(&"{") {
                return Some(Vec::new());
            }
            let next = self.after_item(body).filter(|&next| next <= end)?;
            branches.push(Branch { start, body: body..next, holds });
            start = next;
        }
    }

    fn choose(&mut self, chain: &[Branch], is_global: bool) -> Option<()> {
        let whole = chain.first()?.start..chain.last()?.body.end;
        let Some(Branch { body, .. }) = chain.iter().find(|branch| branch.holds) else {
            self.blanks.push(self.bytes(whole));
            return Some(());
        };
        let kept = if self.tokens[body.start] == "{" { body.start + 1..body.end - 1 } else { body.clone() };
        let around = [whole.start..kept.start, kept.end..whole.end]
            .into_iter()
            .filter(|tokens| !tokens.is_empty());
        self.blanks.extend(around.map(|tokens| self.bytes(tokens)).collect::<Vec<_>>());
        self.scope(kept, is_global)
    }

    fn holds(&self, condition: &Expression) -> Option<bool> {
        match condition {
            Expression::Literal(LiteralExpression::Bool(value)) => Some(*value),
            Expression::TypeOrIdentifier(flag) => Some((self.is_set)(&flag.ident.name())),
            Expression::Parenthesized(inner) => self.holds(&inner.expression),
            Expression::Unary(unary) if unary.operator == UnaryOperator::LogicalNegation => {
                Some(!self.holds(&unary.operand)?)
            }
            Expression::Binary(binary) => {
                match (binary.operator, self.holds(&binary.left)?, self.holds(&binary.right)?) {
                    (BinaryOperator::ShortCircuitAnd, left, right) => Some(left && right),
                    (BinaryOperator::ShortCircuitOr, left, right) => Some(left || right),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn bytes(&self, Range { start, end }: Range<usize>) -> Range<usize> {
        let offset = |token: &str| token.as_ptr().addr() - self.text.as_ptr().addr();
        offset(self.tokens[start])..offset(self.tokens[end - 1]) + self.tokens[end - 1].len()
    }

    fn after_bracket(&self, open: usize) -> Option<usize> {
        let mut depth = 0;
        let closes = |token: &&str| {
            depth += i32::from(["(", "{"].contains(token)) - i32::from([")", "}"].contains(token));
            depth == 0
        };
        Some(open + self.tokens[open..].iter().position(closes)? + 1)
    }

    /// An import ends at its semicolon. Anything else may end at its closing brace instead.
    fn after_item(&self, start: usize) -> Option<usize> {
        let first = |ends: &[&str]| {
            Some(start + self.tokens.get(start..)?.iter().position(|token| ends.contains(token))?)
        };
        let at = first(&[";", "{", "import"])?;
        if self.tokens[at] == "{" { self.after_bracket(at) } else { Some(first(&[";"])? + 1) }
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
            settle(text, &|name| set.contains(name))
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
            let settled = settle(&text, &|_| true);
            prop_assert_eq!((settled.len(), settled.lines().count()), (text.len(), text.lines().count()));
        }
    }
}
