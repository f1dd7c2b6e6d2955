//! Changes that a WGSL author can make so that Tint adds less. Each is a rewrite of the source,
//! so that it can be verified and timed on any kernel.

use std::ops::Range;

use crate::shader::tint::declarations::tokens;

pub struct Remedy {
    pub name: &'static str,
    pub advice: &'static str,
    /// The changed WGSL, or `None` if there is nothing to change.
    pub rewrite: fn(&str) -> Option<String>,
}

pub const REMEDIES: [Remedy; 3] = [
    Remedy {
        name: "count-down",
        advice: "work out a loop's trips before it, and count them down to zero, which needs no guard and \
                 leaves one exit: `for (var left = n; left > 0; left--) { let i = next; next++; … }`",
        rewrite: count_down,
    },
    Remedy {
        name: "constant-bounds",
        advice: "count each loop by one up to a constant, and leave it with `break`: \
             `for (var i = 0u; i < 0x7fffffff; i++) { if i >= n { break; } … }`",
        rewrite: constant_bounds,
    },
    Remedy {
        name: "bounded-thread",
        advice: "where a function takes the thread's index as a parameter, start it with \
             `let thread = min(thread_in, THREADS - 1);`, so that Tint can prove indices in range",
        rewrite: bounded_thread,
    },
];

/// Far more iterations than a kernel can afford, and a literal that is both an i32 and a u32.
const BOUND: &str = "0x7fffffff";

/// WGSL as tokens, and the replacements to be made in it.
struct Text<'a> {
    wgsl: &'a str,
    starts: Vec<usize>,
    words: Vec<&'a str>,
    edits: Vec<(Range<usize>, String)>,
}

/// The parts of a `for` loop, as ranges of tokens.
struct For {
    start: Range<usize>,
    condition: Range<usize>,
    step: Range<usize>,
    body: Range<usize>,
}

impl<'a> Text<'a> {
    fn new(wgsl: &'a str) -> Self {
        let (mut starts, words): (Vec<_>, _) = tokens(wgsl).into_iter().unzip();
        starts.push(wgsl.len());
        Self { wgsl, starts, words, edits: Vec::new() }
    }

    fn source(&self, tokens: Range<usize>) -> &'a str {
        self.wgsl[self.starts[tokens.start]..self.starts[tokens.end]].trim()
    }

    /// The first `mark` from `start` on that is inside no bracket opened since.
    fn find(&self, start: usize, mark: &str) -> Option<usize> {
        let mut depth = 0;
        (start..self.words.len()).find(|&index| {
            let word = self.words[index];
            let found = depth == 0 && word == mark;
            depth += i32::from(matches!(word, "(" | "[" | "{")) - i32::from(matches!(word, ")" | "]" | "}"));
            found
        })
    }

    /// The `for` loop that starts at this token, if it has a condition.
    fn for_loop(&self, at: usize) -> Option<For> {
        let first = self.find(at + 2, ";").filter(|_| self.words[at] == "for")?;
        let second = self.find(first + 1, ";").filter(|&second| second > first + 1)?;
        let end = self.find(second + 1, ")")?;
        let close = self.find(end + 2, "}").filter(|_| self.words[end + 1] == "{")?;
        Some(For {
            start: at + 2..first,
            condition: first + 1..second,
            step: second + 1..end,
            body: end + 2..close,
        })
    }

    /// Whether a loop steps its own index by one towards a constant, and so has no guard.
    fn is_unguarded(&self, found: &For) -> bool {
        let is_constant = |name: &str| self.words.windows(2).any(|pair| pair == ["const", name]);
        self.unit_step(found).is_some_and(|(index, _)| {
            self.names(&found.condition).all(|name| name == index || is_constant(name))
        })
    }

    /// The index and the sign of a loop that steps its own index by one.
    fn unit_step(&self, found: &For) -> Option<(&'a str, &'a str)> {
        match (&self.words[found.start.clone()], &self.words[found.step.clone()]) {
            (["var", index, ..], [stepped, sign @ ("+" | "-"), rest @ ..]) if index == stepped => {
                matches!(rest, ["+" | "-"] | ["=", "1" | "1u"]).then_some((index, sign))
            }
            _ => None,
        }
    }

    fn names(&self, tokens: &Range<usize>) -> impl Iterator<Item = &'a str> {
        self.words[tokens.clone()]
            .iter()
            .copied()
            .filter(|word| word.starts_with(|c: char| c.is_alphabetic() || c == '_'))
    }

    /// Whether these tokens assign to `name`, declare it again or take its address.
    fn changes(&self, tokens: &Range<usize>, name: &str) -> bool {
        tokens.clone().filter(|&at| self.words[at] == name).any(|at| match self.words[at - 1..] {
            ["&", ..] => matches!(self.words[at - 2], "(" | "," | "="),
            // Only an assignment or a call starts a statement with a name.
            [";" | "{" | "}" | "var" | "let", ..] => true,
            _ => false,
        })
    }

    fn finish(mut self) -> Option<String> {
        self.edits.sort_by_key(|(tokens, _)| tokens.start);
        let (mut text, mut end) = (String::new(), 0);
        for (tokens, new) in &self.edits {
            text.extend([&self.wgsl[end..self.starts[tokens.start]], new, " "]);
            end = self.starts[tokens.end];
        }
        (!self.edits.is_empty()).then(|| text + &self.wgsl[end..])
    }
}

/// Tint leaves out a loop's 64-bit guard only if it steps by one towards a constant, and zero is one.
fn count_down(wgsl: &str) -> Option<String> {
    let mut text = Text::new(wgsl);
    for at in 0..text.words.len() {
        let found = text.for_loop(at).filter(|found| !text.is_unguarded(found));
        text.edits
            .extend(found.and_then(|found| Some((at..found.body.start, counted_down(&text, &found, at)?))));
    }
    text.finish()
}

/// The new head of a loop whose trips can be known before it starts.
fn counted_down(text: &Text, found: &For, number: usize) -> Option<String> {
    let For { start, condition, step, body } = found;
    let ["var", index, ..] = text.words[start.clone()] else { return None };
    let [test, stepping] = [condition, step].map(|part| text.words[part.clone()].strip_prefix(&[index]));
    let joined = text.words[condition.clone()].iter().any(|word| ["&", "|"].contains(word));
    if joined || text.names(condition).chain(text.names(step)).any(|name| text.changes(body, name)) {
        return None;
    }
    let next = format!("{index}_{number}");
    let after = |part: &Range<usize>, skipped: usize| text.source(part.start + skipped..part.end);
    let digits = |value: &str| format!("32 - countLeadingZeros({value})");
    let trips = match (test?, stepping?) {
        (["<", "=", ..], ["*", "=", "2" | "2u"]) => digits(&format!("({}) / {next}", after(condition, 3))),
        (["<", "=" | "<", ..], _) => return None,
        (["<", ..], ["+", "+"]) => format!("max({}, {next}) - {next}", after(condition, 2)),
        (["<", ..], ["+", "=", rest @ ..]) if !rest.contains(&index) => {
            format!("(max({}, {next}) - {next} + ({1}) - 1) / ({1})", after(condition, 2), after(step, 3))
        }
        (["<", ..], ["*", "=", "2" | "2u"]) => {
            digits(&format!("(max({}, 1) - 1) / {next}", after(condition, 2)))
        }
        ([">", "0" | "0u"], ["/", "=", "2" | "2u"] | [">", ">", "=", "1" | "1u"]) => digits(&next),
        (["!", "=", "0" | "0u"], ["&", "=", same, "-", "1" | "1u"]) if *same == index => {
            format!("countOneBits({next})")
        }
        _ => return None,
    };
    let left = format!("left_{number}");
    Some(format!(
        "var {next} {}; for (var {left} = {trips}; {left} > 0; {left}--) {{ let {index} = {next}; {next} {};",
        after(start, 2),
        after(step, 1)
    ))
}

/// The other way to a constant bound, which fits any loop but gives it a second exit.
fn constant_bounds(wgsl: &str) -> Option<String> {
    let mut text = Text::new(wgsl);
    for at in 0..text.words.len() {
        let counted = format!("for (var trip{at} = 0u; trip{at} < {BOUND}; trip{at}++) {{");
        let edits = match text.words[at] {
            "for" => text.for_loop(at).and_then(|found| bounded(&text, &found, at, &counted)),
            "while" => text.find(at, "{").map(|open| {
                vec![(at..open + 1, format!("{counted} if !({}) {{ break; }}", text.source(at + 1..open)))]
            }),
            "loop" if text.words.get(at + 1) == Some(&"{") => text
                .find(at + 2, "}")
                .filter(|&close| !text.words[at..close].contains(&"continuing"))
                .map(|_| vec![(at..at + 2, counted)]),
            _ => None,
        };
        text.edits.extend(edits.into_iter().flatten());
    }
    text.finish()
}

fn bounded(text: &Text, found: &For, at: usize, counted: &str) -> Option<Vec<(Range<usize>, String)>> {
    let [start, condition, step] =
        [&found.start, &found.condition, &found.step].map(|part| text.source(part.clone()));
    let (head, close) = (at..found.body.start, found.body.end..found.body.end + 1);
    let leave = format!("if !({condition}) {{ break; }}");
    match text.unit_step(found) {
        _ if text.is_unguarded(found) => None,
        Some((index, "+")) => {
            Some(vec![(head, format!("for ({start}; {index} < {BOUND}; {index}++) {{ {leave}"))])
        }
        // The step moves to the end of the body, where a `continue` would miss it.
        _ if text.words[found.body.clone()].contains(&"continue") => None,
        _ => Some(vec![
            (head, format!("{{ {start}; {counted} {leave} {{")),
            (close, format!("}} {step}; }} }}")),
        ]),
    }
}

/// Tint knows the range of `local_invocation_index`, but does not follow it into a call. A parameter
/// with the name that the entry point gives it is taken to hold it.
fn bounded_thread(wgsl: &str) -> Option<String> {
    let mut text = Text::new(wgsl);
    let sizes: Vec<_> = (0..text.words.len()).filter(|&at| text.words[at] == "workgroup_size").collect();
    let [size] = sizes[..] else { return None };
    let threads =
        text.source(size + 2..text.find(size + 2, ")")?).trim_end_matches(',').replace(',', ") * u32(");
    let thread = text.words.windows(3).find(|words| words[..2] == ["local_invocation_index", ")"])?[2];
    for at in (0..text.words.len()).filter(|&at| text.words[at] == "fn") {
        let open = text.find(at, "{")?;
        let is_parameter = |&name: &usize| matches!(text.words[name - 1..], ["(" | ",", found, ":", "u32", ..] if found == thread);
        if let Some(name) = (at + 1..open).find(is_parameter) {
            let bound = format!("{{ let {thread} = min({thread}_in, u32({threads}) - 1);");
            text.edits.extend([(name..name + 1, format!("{thread}_in")), (open..open + 1, bound)]);
        }
    }
    text.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(wgsl: &str) -> Option<String> {
        constant_bounds(wgsl).map(|text| Vec::from_iter(text.split_whitespace()).join(" "))
    }

    #[test]
    fn a_loop_by_one_keeps_its_own_index() {
        let wanted = "for (var i = a; i < 0x7fffffff; i++) { if !(i < f(n)) { break; } g(i); }";
        assert_eq!(rewritten("for (var i = a; i < f(n); i += 1u) { g(i); }").unwrap(), wanted);
    }

    #[test]
    fn other_loops_get_a_count() {
        let counted = "for (var trip0 = 0u; trip0 < 0x7fffffff; trip0++) {";
        assert_eq!(
            rewritten("while m != 0 { g(); }").unwrap(),
            format!("{counted} if !(m != 0) {{ break; }} g(); }}")
        );
        assert_eq!(
            rewritten("for (var i = a; i < n; i += 64) { g(); }").unwrap(),
            format!("{{ var i = a; {counted} if !(i < n) {{ break; }} {{ g(); }} i += 64; }} }}")
        );
    }

    #[test]
    fn trips_are_counted_only_where_the_body_cannot_change_them() {
        let wanted = "var i_0 = a; for (var left_0 = max(n, i_0) - i_0; left_0 > 0; left_0--) { let i = i_0; i_0 ++; g(i); }";
        assert_eq!(count_down("for (var i = a; i < n; i++) { g(i); }").unwrap(), wanted);
        for body in ["n -= 1;", "g(); i += 2;", "g(&n);", "if g() { n = 0; }"] {
            assert_eq!(count_down(&format!("for (var i = a; i < n; i++) {{ {body} }}")), None, "{body}");
        }
        assert_eq!(count_down("for (var i = a; i < n && g(); i++) { }"), None);
    }

    #[test]
    fn only_helpers_bound_the_thread() {
        let main =
            "@compute @workgroup_size(8, N) fn main(@builtin(local_invocation_index) t: u32) { f(1, t); }";
        assert_eq!(
            bounded_thread(&format!("fn f(a: u32, t: u32) {{ }} {main}")).unwrap(),
            format!("fn f(a: u32, t_in : u32) {{ let t = min(t_in, u32(8) * u32( N) - 1); }} {main}")
        );
        assert_eq!(bounded_thread(main), None);
    }

    #[test]
    fn loops_that_need_no_guard_or_cannot_be_moved_are_left() {
        assert_eq!(rewritten("const N = 4; for (var i = 0u; i < 2u * N; i++) { g(); }"), None);
        assert_eq!(rewritten("for (var i = 0u; i < n; i += 2u) { continue; }"), None);
        assert_eq!(rewritten("loop { continuing { break if g(); } }"), None);
        assert_eq!(rewritten("for ( while loop"), None);
    }
}
