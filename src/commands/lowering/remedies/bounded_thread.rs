//! The remedy `bounded-thread`, which removes clamps on indices in helper functions.
//!
//! Tint drops a clamp that it can prove needless. It knows the range of `local_invocation_index`, but does not follow
//! that range into a call. So where a function is always passed the thread's index, the remedy states the range again:
//!
//! ```text
//! fn helper(thread: u32) { … }
//! fn helper(thread_in: u32) { let thread = min(thread_in, u32(THREADS) - 1); … }
//! ```
//!
//! The index is followed only under the name that the entry point gives it. Only the entry point's own file is changed,
//! since another kernel may pass anything to an imported function.

use std::collections::HashSet;
use std::ops::Range;

use super::globals::Globals;
use super::program::{WgslFile, WgslProgram};
use super::rewrite::Rewrite;
use super::tokens::Tokens;
use super::words::{changes, is_name};
use crate::results::GuardKind;

/// The built-ins that the new statement uses. The author's code must not shadow either.
const BUILT_INS_USED: [&str; 2] = ["min", "u32"];

/// The one compute entry point of a file.
struct ComputeEntry<'a> {
    name: &'a str,
    /// The name of the parameter that has `local_invocation_index`.
    thread: &'a str,
    /// The tokens of each argument of `@workgroup_size`.
    workgroup_size: Vec<Range<usize>>,
}

/// A function with a `u32` parameter that has the name of the thread's index, and that the body does not shadow.
struct IndexedFunction<'a> {
    name: &'a str,
    /// The function's tokens, from `fn` to the closing brace.
    range: Range<usize>,
    /// The token of that parameter's name.
    parameter_token: usize,
    /// That parameter's position among the parameters.
    parameter_position: usize,
}

/// Bounds the thread's index in each helper that has clamps, and that is never passed anything else in its place.
/// Returns `None` if the remedy cannot be used in this program at all.
pub fn rewrite(program: &WgslProgram) -> Option<Rewrite> {
    let all_tokens: Vec<Tokens> = program.files.iter().map(WgslFile::tokens).collect();
    let files_with_entry: Vec<usize> = (0..all_tokens.len())
        .filter(|&file| all_tokens[file].words.contains(&"workgroup_size"))
        .collect();
    let [entry_file] = files_with_entry[..] else { return None };
    let tokens = &all_tokens[entry_file];

    let globals = Globals::of(&all_tokens);
    if BUILT_INS_USED.iter().any(|name| globals.shadowing_names.contains(name)) {
        return None;
    }
    let entry = find_entry_point(tokens)?;
    let thread = entry.thread;
    let thread_count = thread_count_expression(tokens, &entry)?;

    // A parameter with one of these names would change the meaning of the new statement.
    let size_words = entry.workgroup_size.iter().flat_map(|size| &tokens.words[size.clone()]);
    let names_used: Vec<&str> =
        size_words.copied().filter(|word| is_name(word)).chain(BUILT_INS_USED).collect();
    let functions_with_clamps: HashSet<&str> = program
        .located_guards(GuardKind::Clamp)
        .filter_map(|guard| guard.place.function.as_deref())
        .collect();

    let mut rewrite = Rewrite::default();
    for function in functions_always_given_thread(&all_tokens, entry_file, &entry) {
        let open = tokens.find_unnested(function.range.start, "{")?;
        let signature = tokens.in_any_variant(function.range.start..open);
        let shadows_a_name = signature.windows(2).any(|pair| pair[1] == ":" && names_used.contains(&pair[0]));
        if function.name == entry.name || !functions_with_clamps.contains(function.name) || shadows_a_name {
            continue;
        }

        let new_parameter = tokens.unused_name(format!("{thread}_in"));
        let statement = format!("let {thread} = min({new_parameter}, {thread_count} - 1);");
        let parameter = function.parameter_token..function.parameter_token + 1;
        let edits = vec![tokens.replace(parameter, &[new_parameter])?, tokens.prepend(open, &[statement])];
        rewrite.add(&program.files[entry_file].path, tokens.start(function.range.start), edits);
    }
    Some(rewrite)
}

/// The file's compute entry point, if it has just one in all its variants, and that one takes `local_invocation_index`.
fn find_entry_point<'a>(tokens: &Tokens<'a>) -> Option<ComputeEntry<'a>> {
    let [size_attribute] = tokens.occurrences("workgroup_size")[..] else { return None };
    if tokens.occurs_outside_variant("workgroup_size") {
        return None;
    }
    let workgroup_size = split_arguments(tokens, size_attribute + 1)?;

    // The parameter is written as `@builtin(local_invocation_index) NAME: u32`.
    let start = (size_attribute..tokens.words.len()).find(|&at| tokens.word(at) == "fn")?;
    let built_in = tokens
        .occurrences("local_invocation_index")
        .into_iter()
        .find(|&at| at > start)?;
    let parameter_token = built_in + 2;
    let thread = tokens.word(parameter_token);

    let function = parse_indexed_function(tokens, start, thread)?;
    if function.parameter_token != parameter_token {
        return None;
    }
    Some(ComputeEntry { name: function.name, thread, workgroup_size })
}

/// The number of threads in a workgroup as WGSL, such as `u32(8) * u32(N)`. Returns `None` if there is only one thread.
fn thread_count_expression(tokens: &Tokens, entry: &ComputeEntry) -> Option<String> {
    let sizes = entry.workgroup_size.iter().map(|size| tokens.source(size.clone()));
    let factors: Vec<String> = sizes.filter(|size| size != "1").map(|size| format!("u32({size})")).collect();
    if factors.is_empty() { None } else { Some(factors.join(" * ")) }
}

/// The functions of the entry point's file whose parameter is certain to be the thread's index. The entry point is one.
fn functions_always_given_thread<'a>(
    all_tokens: &[Tokens<'a>],
    entry_file: usize,
    entry: &ComputeEntry,
) -> Vec<IndexedFunction<'a>> {
    let tokens = &all_tokens[entry_file];
    let may_have_hidden_calls = |name: &str| {
        all_tokens.iter().enumerate().any(|(file, file_tokens)| {
            file_tokens.occurs_outside_variant(name)
                || (file != entry_file && file_tokens.words.contains(&name))
        })
    };
    let mut functions: Vec<IndexedFunction> = tokens
        .occurrences("fn")
        .into_iter()
        .filter_map(|start| parse_indexed_function(tokens, start, entry.thread))
        .filter(|function| function.name == entry.name || !may_have_hidden_calls(function.name))
        .collect();

    // A function that may be passed something else may pass that on. So functions drop out until no such one is left.
    while let Some(doubtful) = functions.iter().position(|function| {
        function.name != entry.name && !is_always_given_thread(tokens, function, &functions, entry.thread)
    }) {
        functions.remove(doubtful);
    }
    functions
}

/// Whether `callee` is called at all, and every call comes from one of the `trusted` functions and passes on that
/// function's own parameter.
fn is_always_given_thread(
    tokens: &Tokens,
    callee: &IndexedFunction,
    trusted: &[IndexedFunction],
    thread: &str,
) -> bool {
    let is_call = |&at: &usize| at > 0 && tokens.word(at - 1) != "fn" && tokens.word(at + 1) == "(";
    let calls: Vec<usize> = tokens.occurrences(callee.name).into_iter().filter(is_call).collect();

    let passes_thread = |call: usize| {
        let Some(arguments) = split_arguments(tokens, call + 1) else { return false };
        arguments
            .get(callee.parameter_position)
            .is_some_and(|argument| tokens.words[argument.clone()] == [thread])
    };
    let is_in_trusted_function = |call: usize| trusted.iter().any(|caller| caller.range.contains(&call));
    !calls.is_empty() && calls.iter().all(|&call| passes_thread(call) && is_in_trusted_function(call))
}

/// Parses the function whose `fn` is the token `start`, if it has a parameter `THREAD: u32` that its body does not
/// shadow.
fn parse_indexed_function<'a>(
    tokens: &Tokens<'a>,
    start: usize,
    thread: &str,
) -> Option<IndexedFunction<'a>> {
    let range = tokens.function_at(start)?;
    let parameters = split_arguments(tokens, start + 2)?;
    let declaration = [thread, ":", "u32"];
    let parameter_position = parameters
        .iter()
        .position(|parameter| tokens.words[parameter.clone()].ends_with(&declaration))?;
    let parameter_token = parameters[parameter_position].end - declaration.len();

    let body = tokens.find_unnested(start, "{")?..range.end;
    if changes(&tokens.in_any_variant(body), thread) {
        return None;
    }
    Some(IndexedFunction { name: tokens.word(start + 1), range, parameter_token, parameter_position })
}

/// Splits the list of arguments or parameters whose opening parenthesis is the token `open` at its commas. A comma in
/// brackets, or in a type such as `ptr<function, u32>`, does not count.
fn split_arguments(tokens: &Tokens, open: usize) -> Option<Vec<Range<usize>>> {
    if tokens.word(open) != "(" {
        return None;
    }
    let close = tokens.find_unnested(open + 1, ")")?;
    // After any other word, `<` may be a comparison.
    let has_template_commas = |word: &str| word == "ptr" || word == "array" || word.starts_with("texture_");

    let mut arguments = Vec::new();
    let mut argument_start = open + 1;
    let mut bracket_depth = 0;
    let mut template_depth = 0;
    for at in open + 1..=close {
        match tokens.word(at) {
            "," | ")" if bracket_depth == 0 && template_depth == 0 => {
                if argument_start < at {
                    arguments.push(argument_start..at);
                }
                argument_start = at + 1;
            }
            "(" | "[" => bracket_depth += 1,
            ")" | "]" => bracket_depth -= 1,
            "<" if template_depth > 0 || has_template_commas(tokens.word(at - 1)) => template_depth += 1,
            ">" if template_depth > 0 => template_depth -= 1,
            _ => {}
        }
    }
    Some(arguments)
}
