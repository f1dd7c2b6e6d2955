//! Tint knows the range of `local_invocation_index`, but does not follow it into a call.

use std::collections::HashSet;
use std::ops::Range;

use super::Rewrite;
use super::program::{File, Program};
use super::text::{Text, changes, is_name};
use crate::results::GuardKind;

/// A function with a parameter that is called what the entry point calls the thread's index.
struct Taker<'a> {
    file: usize,
    name: &'a str,
    whole: Range<usize>,
    /// The parameter's token, and its place among the parameters.
    parameter: usize,
    place: usize,
}

/// Bounds that parameter in each function that has clamps, and that is given nothing else for it.
pub fn bound(program: &Program) -> Option<Rewrite> {
    let texts = Vec::from_iter(program.files.iter().map(File::text));
    let [(home, size)] = occurrences(&texts, "workgroup_size")[..] else { return None };
    let thread = texts[home]
        .word(occurrences(&texts, "local_invocation_index").iter().find(|(file, _)| *file == home)?.1 + 2);
    let sizes = arguments(&texts[home], size + 1)?;
    let factors = sizes.iter().map(|size| texts[home].source(size.clone())).filter(|size| size != "1");
    let threads = Vec::from_iter(factors.map(|size| format!("u32({size})"))).join(" * ");
    // Other kernels may import a file too, and their workgroups may differ, so only a size that has a name goes there.
    let is_named = sizes
        .iter()
        .all(|size| texts[home].source(size.clone()) == "1" || is_name(texts[home].word(size.start)));

    let mut takers = Vec::from_iter(
        occurrences(&texts, "fn").into_iter().filter_map(|(file, at)| taker(&texts, file, at, thread)),
    );
    let entry = takers.iter().find(|taker| taker.file == home && taker.whole.start > size)?.name;
    // One that is given something else may pass that on, so they drop out until none does.
    while let Some(doubtful) =
        takers.iter().position(|taker| taker.name != entry && !is_given(&texts, taker, &takers, thread))
    {
        takers.remove(doubtful);
    }
    let clamped = HashSet::<_>::from_iter(
        program.guards(GuardKind::Clamp).filter_map(|it| it.place.function.as_deref()),
    );
    let mut rewrite = Rewrite::default();
    for Taker { file, name, whole, parameter, .. } in takers {
        if name != entry && clamped.contains(name) && (file == home || is_named) && !threads.is_empty() {
            let (text, given) = (&texts[file], texts[file].fresh(format!("{thread}_in")));
            let bound = text.prepend(
                text.find(whole.start, "{")?,
                &[format!("let {thread} = min({given}, {threads} - 1);")],
            );
            let edits = vec![text.replace(parameter..parameter + 1, &[given])?, bound];
            rewrite.add(&program.files[file].path, text.start(whole.start), edits);
        }
    }
    Some(rewrite)
}

/// Each file and token that is this word.
fn occurrences(texts: &[Text], word: &str) -> Vec<(usize, usize)> {
    let of = |(file, text): (usize, &Text)| {
        Vec::from_iter((0..text.words.len()).filter(|&at| text.word(at) == word).map(|at| (file, at)))
    };
    texts.iter().enumerate().flat_map(of).collect()
}

/// What the commas part between the parenthesis at this token and its match. A type's commas do not count.
fn arguments(text: &Text, open: usize) -> Option<Vec<Range<usize>>> {
    let close = text.find(open + 1, ")").filter(|_| text.word(open) == "(")?;
    let (mut parts, mut start, mut depth, mut angles) = (Vec::new(), open + 1, 0, 0);
    for at in open + 1..=close {
        match text.word(at) {
            "," | ")" if (depth, angles) == (0, 0) => parts.push(std::mem::replace(&mut start, at + 1)..at),
            "(" | "[" => depth += 1,
            ")" | "]" => depth -= 1,
            "<" if ["ptr", "array"].contains(&text.word(at - 1))
                || angles > 0
                || text.word(at - 1).starts_with("texture_") =>
            {
                angles += 1
            }
            ">" if angles > 0 => angles -= 1,
            _ => {}
        }
    }
    parts.retain(|part| !part.is_empty());
    Some(parts)
}

fn taker<'a>(texts: &[Text<'a>], file: usize, at: usize, thread: &str) -> Option<Taker<'a>> {
    let (text, whole) = (&texts[file], texts[file].function(at)?);
    let is_thread = |parameter: &Range<usize>| text.words[parameter.clone()].ends_with(&[thread, ":", "u32"]);
    let (place, parameter) =
        arguments(text, at + 2)?.into_iter().enumerate().find(|(_, it)| is_thread(it))?;
    let is_shadowed = changes(&text.in_any_variant(text.find(at, "{")?..whole.end), thread);
    (!is_shadowed).then(|| Taker {
        file,
        name: text.word(at + 1),
        whole,
        parameter: parameter.end - 3,
        place,
    })
}

/// Whether every call of a function is from a taker, and passes that one's own parameter on.
fn is_given(texts: &[Text], callee: &Taker, takers: &[Taker], thread: &str) -> bool {
    let is_call = |&(file, at): &(usize, usize)| {
        at > 0 && texts[file].word(at - 1) != "fn" && texts[file].word(at + 1) == "("
    };
    occurrences(texts, callee.name).into_iter().filter(is_call).all(|(file, at)| {
        let argument = arguments(&texts[file], at + 1).and_then(|all| all.get(callee.place).cloned());
        argument.is_some_and(|argument| texts[file].words[argument] == [thread])
            && takers.iter().any(|caller| caller.file == file && caller.whole.contains(&at))
    })
}
