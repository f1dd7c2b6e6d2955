//! Helpers that put counts, lists and ranges of figures into English, for messages, notes and summaries.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use crate::results::PeerMethod;
use crate::table::{Unit, figure};

/// The most names that [`listed`] spells out in full.
const MAX_LISTED_NAMES: usize = 4;

/// A count with its noun, such as `1 arm` or `3 arms`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Lists each distinct name once, as in `a, b and c`. A long list is cut short, as in `a, b, c and 9 more`.
pub fn listed(names: impl IntoIterator<Item = impl ToString>) -> String {
    let distinct: IndexSet<String> = names.into_iter().map(|name| name.to_string()).collect();
    let mut names: Vec<String> = distinct.into_iter().collect();
    if names.len() > MAX_LISTED_NAMES {
        let unnamed = names.split_off(MAX_LISTED_NAMES - 1).len();
        names.push(format!("{unnamed} more"));
    }

    match names.as_slice() {
        [] => String::new(),
        [only] => only.clone(),
        [others @ .., last] => format!("{} and {last}", others.join(", ")),
    }
}

/// Joins all the items with a separator, however many there are.
pub fn joined(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(separator)
}

/// The form of "to be" for a subject of `count` things.
pub fn is_or_are(count: usize) -> &'static str {
    if count > 1 { "are" } else { "is" }
}

/// Joins clauses with semicolons, and ends them with a full stop.
pub fn join_clauses(clauses: &[String]) -> String {
    clauses.join("; ") + "."
}

/// Describes how another library was timed, and what an empty kernel takes by that method, as a table's note.
pub fn peer_method(method: &PeerMethod) -> String {
    let mut note = format!("{}: {}", method.name, method.description);
    if let Some(time) = method.floor.p10_us {
        note += &format!(" An empty kernel takes {} µs.", figure(time));
    }
    note
}

/// Orders defines or specialization constants: first those with numeric ids, 2 before 10, then those with names.
pub fn in_numeric_order(settings: &BTreeMap<String, String>) -> Vec<(&String, &String)> {
    let mut ordered: Vec<_> = settings.iter().collect();
    ordered.sort_by_key(|(name, _)| name.parse().unwrap_or(u64::MAX));
    ordered
}

/// A device's name without the driver's details, as `llvmpipe` for `llvmpipe (LLVM 22.1.0, 256 bits)`.
pub fn short_name(device: &str) -> &str {
    device.split_once(" (").map_or(device, |(name, _)| name)
}

/// The range of some values, as `least to greatest`, or as one figure if `format` gives the same text for both.
pub fn span(values: impl IntoIterator<Item = f64>, format: impl Fn(f64) -> String) -> String {
    let mut least = f64::INFINITY;
    let mut greatest = f64::NEG_INFINITY;
    for value in values {
        least = least.min(value);
        greatest = greatest.max(value);
    }

    let least = format(least);
    let greatest = format(greatest);
    if least == greatest { least } else { format!("{least} to {greatest}") }
}

/// The range of some times, in a unit that suits them, such as `0.8 to 12.5 ms`.
pub fn times(microseconds: &[f64]) -> String {
    let (unit, unit_size) = Unit::Microseconds.suiting(microseconds.iter().copied());
    let scaled = microseconds.iter().map(|time| time / unit_size);
    format!("{} {unit}", span(scaled, figure))
}

/// A factor such as a speed-up, to the digits that matter in a sentence: `1.25`, `3.8` or `24`.
pub fn factor(value: f64) -> String {
    let decimals = match value {
        ..2.0 => 2,
        ..10.0 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}

/// A [`factor`] with no decimals if it is as good as whole: `32` or `3.5`.
pub fn whole_or_factor(value: f64) -> String {
    if (value - value.round()).abs() < 0.02 { format!("{value:.0}") } else { factor(value) }
}

/// A count that may be large or an estimate: `512`, `65536` or `16.8 M`.
pub fn amount(count: f64) -> String {
    match count {
        ..10.0 => whole_or_factor(count),
        ..1e6 => format!("{count:.0}"),
        ..1e9 => format!("{} M", figure(count / 1e6)),
        ..1e12 => format!("{} G", figure(count / 1e9)),
        _ => format!("{} T", figure(count / 1e12)),
    }
}

/// A number of bytes in the decimal units in which bandwidth is given: `512 B` or `2.10 MB`.
pub fn byte_size(bytes: f64) -> String {
    match bytes {
        ..1e3 => format!("{bytes:.0} B"),
        ..1e6 => format!("{} kB", figure(bytes / 1e3)),
        ..1e9 => format!("{} MB", figure(bytes / 1e6)),
        _ => format!("{} GB", figure(bytes / 1e9)),
    }
}

/// A ratio as a change in percent: 0.88 gives `-12%`, and 1.015 gives `+1.5%`.
pub fn change(ratio: f64) -> String {
    // Adding 0 turns -0 into 0.
    let percent = ((ratio - 1.0) * 1000.0).round() / 10.0 + 0.0;
    let decimals = if percent.abs() < 9.95 { 1 } else { 0 };
    format!("{percent:+.decimals$}%")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constants_go_by_number_and_then_by_name() {
        let settings = ["10", "2", "B", "A"].map(|name| (name.to_owned(), String::new())).into();
        let names: Vec<_> = in_numeric_order(&settings).into_iter().map(|(name, _)| name).collect();
        assert_eq!(names, ["2", "10", "A", "B"]);
    }
}
