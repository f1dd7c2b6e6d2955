//! Tint leaves out a loop's 64-bit guard only if the loop steps its own index by one towards a constant.

use super::Edits;
use super::heads::{For, Scope};

/// Far more iterations than a kernel can afford, and a literal that is both an i32 and a u32.
const BOUND: &str = "0x7fffffff";

/// Counts the trips down to zero, where they can be known before the loop starts.
pub fn count_down(scope: &Scope, at: usize) -> Option<Edits> {
    let found = For::at(scope, at).filter(|found| !found.is_unguarded() && !found.is_fractional())?;
    if !found.is_steady(&found.condition) || !found.is_steady(&found.step) {
        return None;
    }
    let left = scope.text.fresh("left".into());
    let head =
        |index: &str| Some(format!("for (var {left} = {}; {left} > 0; {left}--)", trips(&found, index)?));
    match found.owns_index() {
        true => stepping_first(&found, head(&found.next())?, None),
        false => stepping_last(&found, head(found.index)?, None),
    }
}

/// The trips of a loop, from the first value of its index, which goes by this name.
fn trips(found: &For, first: &str) -> Option<String> {
    let For { text, condition, step, index, .. } = found;
    let [test, stepping] = [condition, step].map(|part| found.words(part).strip_prefix(&[*index]));
    let (test, stepping) = (test?, stepping?);
    let (is_inclusive, bound) = match test {
        ["<" | ">" | "!", "=", bound @ ..] => (true, bound),
        [_, bound @ ..] => (false, bound),
        [] => return None,
    };
    let is_joined = bound.windows(2).any(|pair| pair[0] != "(" && pair[1] == "&");
    if is_joined || bound.iter().any(|word| ["|", "<", "=", index].contains(word)) {
        return None;
    }
    let whole = |end: usize, words: &[&str]| match words {
        [word] if !found.may_be_definition(word) => word.to_string(),
        [first, ".", _] if !found.may_be_definition(first) => words.concat(),
        _ => format!("({})", text.source(end - words.len()..end)),
    };
    let (limit, operand) =
        (text.source(condition.end - bound.len()..condition.end), whole(condition.end, bound));
    let digits = |value: String| format!("32 - countLeadingZeros({value})");
    let or_zero =
        |value: &str| if found.is_unsigned() { value.to_owned() } else { format!("max({value}, 0)") };
    Some(match (test[0], is_inclusive, stepping) {
        ("<", false, ["+", "+"] | ["+", "=", "1" | "1u"]) => format!("max({limit}, {first}) - {first}"),
        ("<", true, ["+", "+"] | ["+", "=", "1" | "1u"]) => format!("max({operand} + 1, {first}) - {first}"),
        ("<", _, ["+", "=", stride @ ..]) if !stride.contains(index) => {
            let (less, sign) = if is_inclusive { ("", "<=") } else { (" - 1", "<") };
            format!(
                "select(0, ({operand} - {first}{less}) / {} + 1, {first} {sign} {operand})",
                whole(step.end, stride)
            )
        }
        ("<", false, ["*", "=", "2" | "2u"]) => digits(format!("(max({limit}, 1) - 1) / {first}")),
        ("<", true, ["*", "=", "2" | "2u"]) => digits(format!("max({limit}, 0) / {first}")),
        (">", false, ["/", "=", "2" | "2u"] | [">", ">", "=", "1" | "1u"])
            if matches!(bound, ["0" | "0u"]) =>
        {
            digits(or_zero(first))
        }
        ("!", true, ["&", "=", same, "-", "1" | "1u"]) if same == index && matches!(bound, ["0" | "0u"]) => {
            format!("countOneBits({first})")
        }
        _ => return None,
    })
}

/// The other way to a constant bound, which fits nearly any loop but gives it a second exit.
pub fn constant_bounds(scope: &Scope, at: usize) -> Option<Edits> {
    let (text, trip) = (scope.text, scope.text.fresh("trip".into()));
    let counted = format!("for (var {trip} = 0u; {trip} < {BOUND}; {trip}++)");
    let leave = |condition| format!("if !({}) {{ break; }}", text.source(condition));
    if text.word(at) != "for" {
        let open = text.find(at, "{")?;
        let body = &text.words[open..text.find(open + 1, "}")?];
        let head = text.replace(at..open, &[counted])?;
        return match text.words[at..open] {
            ["while", "true"] | ["while", "(", "true", ")"] => Some(vec![head]),
            ["while", ..] => Some(vec![head, text.prepend(open, &[leave(at + 1..open)])]),
            _ => (!body.contains(&"continuing")).then(|| vec![head]),
        };
    }
    let found = For::at(scope, at).filter(|found| !found.is_unguarded())?;
    let (index, leave) = (found.index, leave(found.condition.clone()));
    if found.unit_step() == Some("+") && !found.is_fractional() && !found.changes(index) {
        let head = format!("for ({}; {index} < {BOUND}; {index}++)", text.source(found.start.clone()));
        Some(vec![text.replace(found.head.clone(), &[head])?, text.prepend(found.body.start - 1, &[leave])])
    } else {
        stepping_last(&found, counted.clone(), Some(leave.clone()))
            .or_else(|| stepping_first(&found, counted, Some(leave)))
    }
}

/// Gives a loop another head, and keeps its index in a new variable, which is stepped as the body starts.
fn stepping_first(found: &For, head: String, leave: Option<String>) -> Option<Edits> {
    let (For { text, start, index, .. }, next) = (found, found.next());
    if !found.owns_index() || found.changes(index) || found.step.is_empty() || !found.is_steady(&found.step) {
        return None;
    }
    let declaration = format!("var {next}{};", &text.source(start.start + 1..start.end)[index.len()..]);
    let step = format!("{};", text.renamed(found.step.clone(), index, &next));
    let first = Vec::from_iter([format!("let {index} = {next};")].into_iter().chain(leave).chain([step]));
    Some(vec![
        text.replace(found.head.clone(), &[declaration, head])?,
        text.prepend(found.body.start - 1, &first),
    ])
}

/// Gives a loop another head, with its start before that and its step at the end of its body.
fn stepping_last(found: &For, head: String, leave: Option<String>) -> Option<Edits> {
    let For { text, start, body, .. } = found;
    let declares = matches!(found.words(start), ["var" | "let" | "const", ..]);
    if !found.can_step_last() || (declares && !found.can_hoist()) {
        return None;
    }
    let start = (!start.is_empty()).then(|| format!("{};", text.source(start.clone())));
    let head = text.replace(found.head.clone(), &Vec::from_iter(start.into_iter().chain([head])))?;
    let leave = leave.map(|leave| text.prepend(body.start - 1, &[leave]));
    let step = (!found.step.is_empty())
        .then(|| text.append(body, &[format!("{};", text.source(found.step.clone()))]));
    Some([head].into_iter().chain(leave).chain(step).collect())
}
