//! Sets two listings of code side by side. Register names, addresses, labels' numbers and encodings are no changes.

mod dialects;
#[cfg(test)]
mod tests;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use self::dialects::{CodeLine, read_listing};

/// The name of RADV's listing of its compiler's IR, which it gives even if it has no disassembler.
const ACO_IR_NAME: &str = "ACO IR";
/// How RADV's assembly starts if RADV has no disassembler.
const NO_DISASSEMBLER: &str = "Shader disassembly is not supported";

/// Whether one of a driver's internal representations, with this name and text, lists a shader's instructions.
pub fn is_code_listing(kind: &str, text: &str) -> bool {
    kind == ACO_IR_NAME || (is_assembly(kind) && !text.trim_start().starts_with(NO_DISASSEMBLER))
}

/// Whether a kind of listing has machine code, and not a compiler's IR.
pub fn is_assembly(kind: &str) -> bool {
    kind.to_lowercase().contains("assembly")
}

/// A line of a listing, without its address and encoding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NumberedLine {
    /// Its number in the listing's file, from 1.
    pub number: usize,
    pub text: String,
}

/// An old and a new line that stand side by side. Only a changed line can lack a partner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinePair {
    pub old: Option<NumberedLine>,
    pub new: Option<NumberedLine>,
    pub has_changed: bool,
}

/// Pairs the lines of two listings, keeping the order of each.
pub fn align(old: &str, new: &str) -> Vec<LinePair> {
    let old = read_listing(old);
    let new = read_listing(new);
    let shapes =
        |lines: &[CodeLine]| -> Vec<String> { lines.iter().map(|line| line.shape.clone()).collect() };
    let numbered = |line: &CodeLine| NumberedLine { number: line.number, text: line.text.clone() };

    let mut pairs = Vec::new();
    for operation in capture_diff_slices(Algorithm::Myers, &shapes(&old), &shapes(&new)) {
        let (tag, old_range, new_range) = operation.as_tag_tuple();
        let old = &old[old_range];
        let new = &new[new_range];
        for index in 0..old.len().max(new.len()) {
            pairs.push(LinePair {
                old: old.get(index).map(numbered),
                new: new.get(index).map(numbered),
                has_changed: tag != DiffTag::Equal,
            });
        }
    }
    pairs
}
