//! Names in the little room that a plot has for them.

use crate::table::printable;

/// Printable text of at most `most` characters. Names tend to differ at their ends, so the middle goes.
pub fn shorten(text: &str, most: usize) -> String {
    let characters: Vec<_> = printable(text).chars().collect();
    if characters.len() <= most {
        return characters.into_iter().collect();
    }
    let head = &characters[..most / 3];
    let tail = &characters[characters.len() - (most - most / 3 - 1)..];
    head.iter().chain(&['…']).chain(tail).collect()
}

/// Labels of at most `most` characters, and their key. If any name is too long, each label has its number in the
/// key, and leaves out the words that all the long names share.
pub fn tell_apart(names: Vec<String>, most: usize) -> (Vec<String>, Vec<String>) {
    let names: Vec<_> = names.iter().map(|name| printable(name)).collect();
    let is_long = |name: &str| name.chars().count() > most;
    let long: Vec<_> = names.iter().filter(|name| is_long(name)).map(|name| words(name)).collect();
    let Some(first) = long.first() else { return (names, Vec::new()) };
    let shared: Vec<_> = first
        .iter()
        .filter(|word| long.iter().all(|name| name.contains(word)))
        .collect();
    let label = |(number, name): (usize, &String)| {
        let mut kept: Vec<_> = words(name)
            .into_iter()
            .map(|word| if shared.contains(&&word) { "…" } else { word })
            .collect();
        kept.dedup();
        let name = if is_long(name) && kept != ["…"] { &kept.concat() } else { name };
        let number = format!("{number}. ");
        format!("{number}{}", shorten(name, most - number.len()))
    };
    ((1..).zip(&names).map(label).collect::<Vec<_>>(), names)
}

/// Each ends with what parts it from the next.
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
        let (labels, key) = tell_apart(names.map(String::from).into(), 22);
        assert_eq!(labels, ["1. …shared_…", "2. …texture_…", "3. a"]);
        assert_eq!(key, names);
        assert_eq!(tell_apart(vec!["a".into()], 22), (vec!["a".into()], vec![]));
    }

    #[test]
    fn no_two_labels_are_alike_or_too_long() {
        let names: Vec<_> = (0..120).map(|index| format!("{0}{index}{0}", "x".repeat(30))).collect();
        let (labels, _) = tell_apart(names, 22);
        assert!(labels.iter().all(|label| label.chars().count() <= 22));
        assert_eq!(std::collections::HashSet::<_>::from_iter(&labels).len(), 120);
    }
}
