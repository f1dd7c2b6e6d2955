//! Tint leaves out a loop's 64-bit guard only if the loop steps its own index by one towards a constant.
//!
//! Each form here makes the same trips as the original, for every input with which the original ends. An index that
//! steps past the end of its type starts again at the other, so only forms in which that cannot matter are rewritten.

use super::Edits;
use super::heads::{ForLoop, LoopContext};
use super::types::Signedness;

/// The built-in names that a count of trips is written with.
const USED: [&str; 5] = ["u32", "max", "select", "countLeadingZeros", "countOneBits"];

/// How many trips a loop makes.
struct TripCount {
    /// An expression of type `u32`.
    count: String,
    /// A statement that fails to compile under any definitions that would make the count wrong.
    assertion: Option<String>,
}

/// Counts the trips down to zero, where they can be known before the loop starts.
pub fn count_down(scope: &LoopContext, at: usize) -> Option<Edits> {
    let found = ForLoop::at(scope, at).filter(|found| !found.is_unguarded())?;
    if !found.is_steady(&found.condition) || !found.is_steady(&found.step) {
        return None;
    }
    if USED.iter().any(|name| found.hides(name)) {
        return None;
    }
    let first = if found.owns_index() { found.next() } else { found.index.into() };
    let TripCount { count, assertion } = trips(&found, &first)?;
    let left = scope.text.fresh("left".into());
    let head = format!("for (var {left} = {count}; {left} > 0u; {left}--)");
    let head = assertion.into_iter().chain([head]).collect();
    if found.owns_index() { stepping_first(&found, head) } else { stepping_last(&found, head) }
}

/// `first` is the name of a variable that holds the index's first value.
fn trips(found: &ForLoop, first: &str) -> Option<TripCount> {
    let ForLoop { text, condition, step, index, .. } = found;
    let test = found.words(condition).strip_prefix(&[*index])?;
    let stepping = found.words(step).strip_prefix(&[*index])?;
    let (is_inclusive, bound) = match test {
        ["<" | ">" | "!", "=", bound @ ..] => (true, bound),
        [_, bound @ ..] => (false, bound),
        [] => return None,
    };
    let is_joined = bound.windows(2).any(|pair| pair[0] != "(" && pair[1] == "&");
    if is_joined || bound.iter().any(|word| ["|", "<", "=", index].contains(word)) {
        return None;
    }
    let bracketed = |end: usize, words: &[&str]| match words {
        [word] if !found.may_be_definition(word) => word.to_string(),
        [first, ".", _] if !found.may_be_definition(first) => words.concat(),
        _ => format!("({})", text.source(end - words.len()..end)),
    };
    let limit = bracketed(condition.end, bound);
    // The distance between two signed numbers wraps, and is right again when it is read as unsigned.
    let unsigned =
        |value: String| if found.integer == Signedness::Signed { format!("u32({value})") } else { value };
    let digits = |value: String| format!("32 - countLeadingZeros({})", unsigned(value));
    let is_zero = matches!(bound, ["0" | "0u" | "0i"]);

    // With a power of two, an index that wraps never passes the bound, so the loop can only end by leaving early.
    let cannot_wrap = !found.may_leave_early();
    let mut assertion = None;
    let count = match (test[0], is_inclusive, stepping) {
        ("<", false, _) if is_increment(stepping) => unsigned(format!("max({limit}, {first}) - {first}")),
        ("<", _, ["+", "+"] | ["+", "=", ..]) if cannot_wrap => {
            let stride =
                if is_increment(stepping) { "1".into() } else { bracketed(step.end, &stepping[2..]) };
            if !is_increment(stepping) {
                found.is_power_of_two(&stepping[2..]).then_some(())?;
                if !stride.starts_with(char::is_numeric) {
                    assertion = Some(format!("const_assert countOneBits({stride}) == 1 && {stride} > 0;"));
                }
            }
            let (less, sign) = if is_inclusive { ("", "<=") } else { (" - 1", "<") };
            let distance = match found.integer {
                Signedness::Unsigned => format!("({limit} - {first}{less})"),
                Signedness::Signed => format!("u32({limit} - {first}{less})"),
            };
            format!("select(0, {distance} / {} + 1, {first} {sign} {limit})", unsigned(stride))
        }
        ("<", _, ["*", "=", "2" | "2u" | "2i"]) if cannot_wrap && found.starts_at_a_power_of_two() => {
            let last =
                if is_inclusive { format!("max({limit}, 0)") } else { format!("(max({limit}, 1) - 1)") };
            digits(format!("{last} / {first}"))
        }
        (">", false, ["/", "=", "2" | "2u" | "2i"] | [">", ">", "=", "1" | "1u"]) if is_zero => {
            digits(if found.integer == Signedness::Signed {
                format!("max({first}, 0)")
            } else {
                first.into()
            })
        }
        ("!", true, ["&", "=", same, "-", "1" | "1u" | "1i"]) if same == index && is_zero => {
            unsigned(format!("countOneBits({first})"))
        }
        _ => return None,
    };
    Some(TripCount { count, assertion })
}

fn is_increment(stepping: &[&str]) -> bool {
    matches!(stepping, ["+", "+"] | ["+", "=", "1" | "1u" | "1i"])
}

/// Lets an index that steps by one run to the end of its type, and leaves by the loop's own condition. That fits a
/// bound that the body changes, but gives the loop a second exit.
pub fn constant_bounds(scope: &LoopContext, at: usize) -> Option<Edits> {
    let found = ForLoop::at(scope, at).filter(|found| !found.is_unguarded())?;
    let ForLoop { text, index, condition, .. } = &found;
    // Such a condition is false at the end of the type, where the new head no longer works it out.
    let is_below = matches!(found.words(condition), [first, "<", next, ..] if first == index && !["=", "<"].contains(next));
    let has_alternative = text.find(condition.start, "|").is_some_and(|at| condition.contains(&at));
    if !is_below || has_alternative || found.has_effects(condition) {
        return None;
    }
    if !found.owns_index() || !is_increment(&found.words(&found.step)[1..]) || found.changes(index) {
        return None;
    }
    let head = format!(
        "for ({}; {index} < {}; {index}++)",
        text.source(found.start.clone()),
        found.integer.greatest()
    );
    let leave = format!("if !({}) {{ break; }}", text.source(condition.clone()));
    Some(vec![text.replace(found.head.clone(), &[head])?, text.prepend(found.body.start - 1, &[leave])])
}

/// Gives a loop another head, and keeps its index in a new variable, which is stepped as the body starts.
fn stepping_first(found: &ForLoop, mut head: Vec<String>) -> Option<Edits> {
    let ForLoop { text, start, index, .. } = found;
    let next = found.next();
    head.insert(0, format!("var {next}{};", &text.source(start.start + 1..start.end)[index.len()..]));
    let step = format!("{};", text.renamed(found.step.clone(), index, &next));
    Some(vec![
        text.replace(found.head.clone(), &head)?,
        text.prepend(found.body.start - 1, &[format!("let {index} = {next};"), step]),
    ])
}

/// The same for an index from outside the loop, whose start goes before the head and its step at the end of the body.
fn stepping_last(found: &ForLoop, mut head: Vec<String>) -> Option<Edits> {
    let ForLoop { text, start, body, .. } = found;
    if !found.can_step_last() || matches!(found.words(start), ["var" | "let" | "const", ..]) {
        return None;
    }
    if !start.is_empty() {
        head.insert(0, format!("{};", text.source(start.clone())));
    }
    let step = format!("{};", text.source(found.step.clone()));
    Some(vec![text.replace(found.head.clone(), &head)?, text.append(body, &[step])])
}
