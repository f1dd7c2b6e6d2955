//! Questions about a run of WGSL tokens that can be answered without parsing it.

/// Whether a token is an identifier or a keyword.
pub fn is_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_alphabetic() || first == '_')
}

/// Whether these words may change what `name` stands for: they assign to it, declare it anew, or take its address.
pub fn changes(words: &[&str], name: &str) -> bool {
    takes_address(words, name)
        || (0..words.len()).any(|at| words[at] == name && is_assigned_or_declared(words, at))
}

/// Whether the name at this index starts a statement, or is being declared. A statement that starts with a name is
/// either an assignment or a call.
fn is_assigned_or_declared(words: &[&str], at: usize) -> bool {
    // `(n) = 0` and `*&n = 0` are assignments too, so those marks are skipped.
    let before = words[..at].iter().rfind(|word| !["(", "*", "&"].contains(word));
    match before.copied().unwrap_or_default() {
        ";" | "{" | "}" | "else" | "for" | "var" | "let" | "const" => true,
        // A statement may also follow one of WESL's attributes, as in `@if(A) n = 0;`.
        ")" => words[at - 1] == ")",
        _ => false,
    }
}

/// Whether these words make a pointer to `name`, other than to pass it to `arrayLength`.
pub fn takes_address(words: &[&str], name: &str) -> bool {
    (0..words.len()).filter(|&at| words[at] == name).any(|at| {
        // The name may be in brackets, as in `&(n)`.
        let Some(operator) = words[..at].iter().rposition(|word| *word != "(") else { return false };
        match words[..=operator] {
            [.., "arrayLength", "(", "&"] => false,
            // After anything else, `&` is a bitwise or logical and.
            [.., "(" | "," | "=" | "*", "&"] => true,
            _ => false,
        }
    })
}
