//! Scans WGSL for the bindings and entry points that it declares.
//!
//! The scan does not use naga, so that WGSL which only Tint knows can still be compiled. It need not find mistakes,
//! since Tint has to accept the text anyway.

use std::collections::HashMap;

use crate::plan::Stage;

/// The bindings and entry points of some WGSL, in order.
#[derive(Debug, Default, PartialEq)]
pub struct WgslDeclarations {
    /// Each resource's name, and its group and binding unless they are computed.
    pub bindings: Vec<(String, Option<[u32; 2]>)>,
    /// Each entry point's name and stage.
    pub entries: Vec<(String, Stage)>,
}

/// Finds the bindings and entry points that WGSL declares.
pub fn scan(wgsl: &str) -> WgslDeclarations {
    let tokens: Vec<_> = tokens(wgsl).into_iter().map(|(_, token)| token).collect();
    let constants = integer_constants(&tokens);
    // An attribute's argument, if it is a plain integer or the name of one.
    let argument = |after_name: &[&str]| match *after_name {
        ["(", value, ")" | ",", ..] => parse_integer(value).or_else(|| constants.get(value).copied()),
        _ => None,
    };

    let mut found = WgslDeclarations::default();
    // The attributes that have been read since the last declaration that took them.
    let mut group = None;
    let mut binding = None;
    let mut stage = None;
    for start in 0..tokens.len() {
        match &tokens[start..] {
            ["@", "group", rest @ ..] => group = argument(rest),
            ["@", "binding", rest @ ..] => binding = Some(argument(rest)),
            ["@", "compute", ..] => stage = Some(Stage::Compute),
            ["@", "vertex", ..] => stage = Some(Stage::Vertex),
            ["@", "fragment", ..] => stage = Some(Stage::Fragment),
            ["fn", name, ..] if let Some(stage) = stage.take() => found.entries.push(((*name).into(), stage)),
            declaration @ ["var", ..] if let Some(binding) = binding.take() => {
                let before_colon = declaration.windows(2).find(|pair| pair[1] == ":");
                let name = before_colon.map_or("", |pair| pair[0]);
                found.bindings.push((name.into(), group.zip(binding).map(Into::into)));
            }
            _ => {}
        }
    }
    found
}

/// The value of each `const` that is a plain integer.
fn integer_constants<'a>(tokens: &[&'a str]) -> HashMap<&'a str, u32> {
    let constant = |start: usize| match tokens[start..] {
        ["const", name, "=", value, ";", ..] | ["const", name, ":", _, "=", value, ";", ..] => {
            Some((name, parse_integer(value)?))
        }
        _ => None,
    };
    (0..tokens.len()).filter_map(constant).collect()
}

fn parse_integer(token: &str) -> Option<u32> {
    let digits = token.trim_end_matches(['u', 'i']);
    match digits.strip_prefix("0x") {
        Some(hexadecimal) => u32::from_str_radix(hexadecimal, 16).ok(),
        None => digits.parse().ok(),
    }
}

/// The words and single punctuation marks of WGSL, each with its byte offset. Comments, which may nest, are left out.
pub fn tokens(wgsl: &str) -> Vec<(usize, &str)> {
    let is_in_word = |c: char| c == '_' || c.is_ascii_alphanumeric() || !(c.is_ascii() || c.is_whitespace());
    let mut tokens = Vec::new();
    let mut rest = wgsl;
    let mut comment_depth = 0;
    while let Some(first) = rest.chars().next() {
        let length = if rest.starts_with("/*") {
            comment_depth += 1;
            2
        } else if comment_depth > 0 && rest.starts_with("*/") {
            comment_depth -= 1;
            2
        } else if comment_depth > 0 || first.is_whitespace() {
            first.len_utf8()
        } else if rest.starts_with("//") {
            rest.find(['\n', '\r']).unwrap_or(rest.len())
        } else {
            let length = rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()).max(1);
            tokens.push((wgsl.len() - rest.len(), &rest[..length]));
            length
        };
        rest = &rest[length..];
    }
    tokens
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn finds_what_is_declared_and_not_what_is_commented_out() {
        let found = scan(
            "const SLOT: u32 = 0x3u; // @group(9) @binding(9) var a: u32;
             /* /* nested */ @group(9) @binding(9) var b: u32; */
             @binding(SLOT) @group(1) var<storage, read_write> größe: array<u32>;
             @group(0) @binding(SLOT + 1) var image: texture_2d<f32>;
             var<workgroup> tile: u32;
             fn helper() { var local: u32; }
             @compute @workgroup_size(1) fn main() {}",
        );
        assert_eq!(found.bindings, [("größe".into(), Some([1, 3])), ("image".into(), None)]);
        assert_eq!(found.entries, [("main".into(), Stage::Compute)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn never_invents_a_name(text in "(@|group|binding|compute|var|fn|const|é|1|/\\*|\\*/|//|[():;=<> \n]){0,40}") {
            let found = scan(&text);
            let mut names = found.bindings.iter().map(|(name, _)| name).chain(found.entries.iter().map(|(name, _)| name));
            prop_assert!(names.all(|name| text.contains(name)));
        }
    }
}
