//! Tint knows the range of `local_invocation_index`, but does not follow it into a call.

use std::collections::HashSet;
use std::ops::Range;

use super::Rewrite;
use super::globals::Globals;
use super::program::{WgslFile, WgslProgram};
use super::text::{Tokens, changes, is_name};
use crate::results::GuardKind;

/// A function with a parameter that is called what the entry point calls the thread's index.
struct IndexedFunction<'a> {
    name: &'a str,
    whole: Range<usize>,
    /// The parameter's token, and its place among the parameters.
    parameter: usize,
    place: usize,
}

/// Bounds that parameter in each function that has clamps, and that is given nothing else for it. Only the entry
/// point's own file is changed, since another kernel may pass an imported function anything.
pub fn bound(program: &WgslProgram) -> Option<Rewrite> {
    let texts: Vec<_> = program.files.iter().map(WgslFile::text).collect();
    let mut homes = program
        .files
        .iter()
        .zip(&texts)
        .filter(|(_, text)| text.words.contains(&"workgroup_size"));
    let (file, text) = homes.next().filter(|_| homes.next().is_none())?;
    let [size] = occurrences(text, "workgroup_size")[..] else { return None };
    let globals = Globals::of(&texts);
    if text.has_unseen("workgroup_size")
        || ["min", "u32"].iter().any(|name| globals.introduced.contains(name))
    {
        return None;
    }
    let sizes = arguments(text, size + 1)?;
    let factors = sizes.iter().map(|size| text.source(size.clone())).filter(|size| size != "1");
    let threads = factors.map(|size| format!("u32({size})")).collect::<Vec<_>>().join(" * ");

    let start = (size..text.words.len()).find(|&at| text.word(at) == "fn")?;
    let parameter = occurrences(text, "local_invocation_index").into_iter().find(|&at| at > start)? + 2;
    let thread = text.word(parameter);
    let entry = taker(text, start, thread).filter(|entry| entry.parameter == parameter)?.name;
    let mut takers: Vec<_> = occurrences(text, "fn")
        .into_iter()
        .filter_map(|at| taker(text, at, thread))
        .collect();
    let is_named_elsewhere = |name| {
        texts
            .iter()
            .any(|other| other.has_unseen(name) || !std::ptr::eq(other, text) && other.words.contains(&name))
    };
    takers.retain(|taker| taker.name == entry || !is_named_elsewhere(taker.name));
    // One that is given something else may pass that on, so they drop out until none does.
    while let Some(doubtful) = takers
        .iter()
        .position(|taker| taker.name != entry && !is_given(text, taker, &takers, thread))
    {
        takers.remove(doubtful);
    }

    let clamped: HashSet<_> = program
        .guards(GuardKind::Clamp)
        .filter_map(|it| it.place.function.as_deref())
        .collect();
    let needed = sizes
        .iter()
        .flat_map(|size| &text.words[size.clone()])
        .filter(|word| is_name(word));
    let needed: Vec<_> = needed.copied().chain(["min", "u32"]).collect();
    let mut rewrite = Rewrite::default();
    for IndexedFunction { name, whole, parameter, .. } in takers {
        let open = text.find(whole.start, "{")?;
        let signature = text.in_any_variant(whole.start..open);
        let hides_a_name = signature.windows(2).any(|pair| pair[1] == ":" && needed.contains(&pair[0]));
        if name != entry && clamped.contains(name) && !hides_a_name && !threads.is_empty() {
            let given = text.fresh(format!("{thread}_in"));
            let bound = text.prepend(open, &[format!("let {thread} = min({given}, {threads} - 1);")]);
            let edits = vec![text.replace(parameter..parameter + 1, &[given])?, bound];
            rewrite.add(&file.path, text.start(whole.start), edits);
        }
    }
    Some(rewrite)
}

/// Each token that is this word.
fn occurrences(text: &Tokens, word: &str) -> Vec<usize> {
    (0..text.words.len()).filter(|&at| text.word(at) == word).collect()
}

/// What the commas part between the parenthesis at this token and its match. A type's commas do not count.
fn arguments(text: &Tokens, open: usize) -> Option<Vec<Range<usize>>> {
    let close = text.find(open + 1, ")").filter(|_| text.word(open) == "(")?;
    let mut parts = Vec::new();
    let mut start = open + 1;
    let mut depth = 0;
    let mut angles = 0;
    for at in open + 1..=close {
        match text.word(at) {
            "," | ")" if (depth, angles) == (0, 0) => parts.push(std::mem::replace(&mut start, at + 1)..at),
            "(" | "[" => depth += 1,
            ")" | "]" => depth -= 1,
            "<" if ["ptr", "array"].contains(&text.word(at - 1))
                || angles > 0
                || text.word(at - 1).starts_with("texture_") =>
            {
                angles += 1;
            }
            ">" if angles > 0 => angles -= 1,
            _ => {}
        }
    }
    parts.retain(|part| !part.is_empty());
    Some(parts)
}

fn taker<'a>(text: &Tokens<'a>, at: usize, thread: &str) -> Option<IndexedFunction<'a>> {
    let whole = text.function(at)?;
    let is_thread = |parameter: &Range<usize>| text.words[parameter.clone()].ends_with(&[thread, ":", "u32"]);
    let (place, parameter) =
        arguments(text, at + 2)?.into_iter().enumerate().find(|(_, it)| is_thread(it))?;
    let is_shadowed = changes(&text.in_any_variant(text.find(at, "{")?..whole.end), thread);
    (!is_shadowed).then(|| IndexedFunction {
        name: text.word(at + 1),
        whole,
        parameter: parameter.end - 3,
        place,
    })
}

/// Whether a function is called, and every call is from a taker that passes its own parameter on.
fn is_given(text: &Tokens, callee: &IndexedFunction, takers: &[IndexedFunction], thread: &str) -> bool {
    let is_call = |&at: &usize| at > 0 && text.word(at - 1) != "fn" && text.word(at + 1) == "(";
    let passes_it_on = |&at: &usize| {
        let argument = arguments(text, at + 1).and_then(|all| all.get(callee.place).cloned());
        argument.is_some_and(|argument| text.words[argument] == [thread])
            && takers.iter().any(|caller| caller.whole.contains(&at))
    };
    let calls: Vec<_> = occurrences(text, callee.name).into_iter().filter(is_call).collect();
    !calls.is_empty() && calls.iter().all(passes_it_on)
}
