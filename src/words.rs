//! Counts, lists and ranges in a sentence.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use crate::results::PeerMethod;
use crate::table::{Unit, figure};

/// How many things a sentence names before it only counts them.
const NAMED: usize = 4;

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Each distinct name, as in `a, b and c`, or `a, b, c and 9 more`.
pub fn listed(names: impl IntoIterator<Item = impl ToString>) -> String {
    let mut names: Vec<_> = IndexSet::<_>::from_iter(names.into_iter().map(|name| name.to_string()))
        .into_iter()
        .collect();
    if names.len() > NAMED {
        let more = names.split_off(NAMED - 1).len();
        names.push(format!("{more} more"));
    }
    match names.pop() {
        Some(last) if !names.is_empty() => format!("{} and {last}", names.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// Joins a finding to what else the reader must know.
pub fn sentence(clauses: impl IntoIterator<Item = String>, stopped: &Option<String>) -> String {
    let stopped = stopped.iter().map(|_| "the run stopped early".to_owned());
    clauses.into_iter().chain(stopped).collect::<Vec<_>>().join("; ") + "."
}

/// A peer's method and its floor, as a table's note.
pub fn peer_method(method: &PeerMethod) -> String {
    let floor = method
        .floor
        .p10_us
        .map(|time| format!(" An empty kernel takes {} µs.", figure(time)));
    format!("{}: {}{}", method.name, method.description, floor.unwrap_or_default())
}

/// Settings with the constants that go by number first, 2 before 10, and then those that go by name.
pub fn in_numeric_order(settings: &BTreeMap<String, String>) -> Vec<(&String, &String)> {
    let mut ordered: Vec<_> = settings.iter().collect();
    ordered.sort_by_key(|(name, _)| name.parse().unwrap_or(u64::MAX));
    ordered
}

/// A device's name without the driver's details, as `llvmpipe` for `llvmpipe (LLVM 22.1.0, 256 bits)`.
pub fn short_name(device: &str) -> &str {
    device.split_once(" (").map_or(device, |(name, _)| name)
}

/// The least and the greatest of some figures, as `least to greatest`.
pub fn span(values: impl IntoIterator<Item = f64>, spell: impl Fn(f64) -> String) -> String {
    let (least, greatest) = values
        .into_iter()
        .fold((f64::INFINITY, f64::NEG_INFINITY), |(a, b), value| (a.min(value), b.max(value)));
    let [least, greatest] = [least, greatest].map(spell);
    if least == greatest { least } else { format!("{least} to {greatest}") }
}

/// Such as `0.8 to 12.5 ms`.
pub fn times(microseconds: &[f64]) -> String {
    let (unit, size) = Unit::Microseconds.suiting(microseconds.iter().copied());
    format!("{} {unit}", span(microseconds.iter().map(|time| time / size), figure))
}

/// A factor, to the digits that matter in a sentence.
pub fn factor(value: f64) -> String {
    format!("{value:.*}", [2.0, 10.0].into_iter().filter(|bound| value < *bound).count())
}

/// A ratio as a change, such as `-12%`.
pub fn change(ratio: f64) -> String {
    // Adding 0 turns -0 into 0.
    let percent = ((ratio - 1.0) * 1000.0).round() / 10.0 + 0.0;
    format!("{percent:+.*}%", usize::from(percent.abs() < 9.95))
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
