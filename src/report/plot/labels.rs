//! Shortens names to fit the little room that a plot has for them.

use crate::table::printable;

/// Makes text printable and at most `max_length` characters long. Names tend to differ at their ends, so it is the
/// middle that is replaced by `…`.
pub fn shorten(text: &str, max_length: usize) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    if characters.len() <= max_length {
        return characters.into_iter().collect();
    }

    let head_length = max_length / 3;
    let tail_length = max_length - head_length - 1;
    let head = &characters[..head_length];
    let tail = &characters[characters.len() - tail_length..];
    head.iter().chain(&['…']).chain(tail).collect()
}

/// Makes a label of at most `max_length` characters for each name. Returns the labels and their key.
///
/// If every name fits, the labels are the names and the key is empty. Otherwise the key has the full names, each label
/// starts with its number in the key, and the long names lose the words that they all share: `1. …shared_…`.
pub fn fit_labels(names: &[String], max_length: usize) -> (Vec<String>, Vec<String>) {
    let names: Vec<String> = names.iter().map(|name| printable(name)).collect();
    let is_long = |name: &str| name.chars().count() > max_length;
    let long_names: Vec<Vec<&str>> =
        names.iter().filter(|name| is_long(name)).map(|name| words(name)).collect();
    if long_names.is_empty() {
        return (names, Vec::new());
    }
    let is_shared = |word: &str| long_names.iter().all(|name| name.contains(&word));

    let mut labels = Vec::new();
    for (index, name) in names.iter().enumerate() {
        let mut kept: Vec<&str> = words(name)
            .into_iter()
            .map(|word| if is_shared(word) { "…" } else { word })
            .collect();
        kept.dedup();
        let text = if is_long(name) && kept != ["…"] { &kept.concat() } else { name };
        let number = format!("{}. ", index + 1);
        labels.push(format!("{number}{}", shorten(text, max_length - number.len())));
    }
    (labels, names)
}

/// Splits a name into words, each of which keeps the separator that follows it.
fn words(name: &str) -> Vec<&str> {
    name.split_inclusive([' ', ':', '/', '_', '-', '.']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_in_the_middle_show_it() {
        let names = [
            "blur_horizontal_shared_memory_with_padding",
            "blur_horizontal_texture_memory_with_padding",
            "a",
        ];
        let (labels, key) = fit_labels(&names.map(String::from), 22);
        assert_eq!(labels, ["1. …shared_…", "2. …texture_…", "3. a"]);
        assert_eq!(key, names);
        assert_eq!(fit_labels(&["a".into()], 22), (vec!["a".into()], vec![]));
    }

    #[test]
    fn no_two_labels_are_alike_or_too_long() {
        let names: Vec<_> = (0..120).map(|index| format!("{0}{index}{0}", "x".repeat(30))).collect();
        let (labels, _) = fit_labels(&names, 22);
        assert!(labels.iter().all(|label| label.chars().count() <= 22));
        assert_eq!(crate::report::distinct(&labels).len(), 120);
    }
}
