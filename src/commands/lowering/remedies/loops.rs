//! The two remedies for loops, `count-down` and `constant-bounds`.
//!
//! Tint guards a loop with a 64-bit counter, unless the loop steps its own index by one towards a constant. Each remedy
//! rewrites a loop into that form. The new loop makes the same trips as the original, for every input with which the
//! original ends.

use super::for_loop::{ForLoop, LoopContext};
use super::rewrite::TextEdit;
use super::trip_count::{BUILT_INS_USED, count_trips};

/// Works out a loop's trips before it starts, and counts them down to zero. `start` is the loop's first token.
///
/// ```text
/// for (var i = a; i < n; i++) { … }
/// ```
///
/// becomes
///
/// ```text
/// var next_i = a;
/// for (var left = max(n, next_i) - next_i; left > 0u; left--) { let i = next_i; next_i++; … }
/// ```
pub fn count_down(context: &LoopContext, start: usize) -> Option<Vec<TextEdit>> {
    let for_loop = ForLoop::parse(context, start)?;
    let is_head_invariant =
        for_loop.is_invariant(&for_loop.condition) && for_loop.is_invariant(&for_loop.step);
    let shadows_built_in = BUILT_INS_USED.iter().any(|name| for_loop.is_shadowed(name));
    if for_loop.is_unguarded() || !is_head_invariant || shadows_built_in {
        return None;
    }

    let first = if for_loop.declares_index() { for_loop.next_index_name() } else { for_loop.index.into() };
    let trips = count_trips(&for_loop, &first)?;
    let left = context.tokens.unused_name("left".into());
    let mut new_head = Vec::new();
    if let Some(assertion) = trips.assertion {
        new_head.push(assertion);
    }
    new_head.push(format!("for (var {left} = {}; {left} > 0u; {left}--)", trips.expression));

    if for_loop.declares_index() {
        step_at_start_of_body(&for_loop, new_head)
    } else {
        step_at_end_of_body(&for_loop, new_head)
    }
}

/// Replaces the head of a loop that declares its own index. A new variable before the loop holds the index's next
/// value, and the body starts by copying and stepping that variable.
fn step_at_start_of_body(for_loop: &ForLoop, mut new_head: Vec<String>) -> Option<Vec<TextEdit>> {
    let ForLoop { tokens, initialiser, index, .. } = for_loop;
    let next = for_loop.next_index_name();

    // The initialiser is `var INDEX: TYPE = VALUE`, in which the type is optional.
    let after_var = tokens.source(initialiser.start + 1..initialiser.end);
    let type_and_value = &after_var[index.len()..];
    new_head.insert(0, format!("var {next}{type_and_value};"));

    let copy = format!("let {index} = {next};");
    let step = format!("{};", tokens.source_with_rename(for_loop.step.clone(), index, &next));
    Some(vec![
        tokens.replace(for_loop.head.clone(), &new_head)?,
        tokens.prepend(for_loop.opening_brace(), &[copy, step]),
    ])
}

/// Replaces the head of a loop whose index is declared outside it. The initialiser moves before the loop, and the step
/// to the end of the body.
fn step_at_end_of_body(for_loop: &ForLoop, mut new_head: Vec<String>) -> Option<Vec<TextEdit>> {
    let ForLoop { tokens, initialiser, body, .. } = for_loop;
    // A declaration that moved out of the head would outlive the loop.
    let is_declaration = matches!(for_loop.words(initialiser), ["var" | "let" | "const", ..]);
    if is_declaration || !for_loop.can_step_at_end_of_body() {
        return None;
    }

    if !initialiser.is_empty() {
        new_head.insert(0, format!("{};", tokens.source(initialiser.clone())));
    }
    let step = format!("{};", tokens.source(for_loop.step.clone()));
    Some(vec![tokens.replace(for_loop.head.clone(), &new_head)?, tokens.append(body, &[step])])
}

/// Lets an index that steps by one run to the end of its type, and leaves the loop by its original condition. That fits
/// even a bound that the body changes, but it gives the loop a second exit. `start` is the loop's first token.
///
/// ```text
/// for (var i = a; i < n; i++) { … }
/// ```
///
/// becomes
///
/// ```text
/// for (var i = a; i < 0xffffffffu; i++) { if !(i < n) { break; } … }
/// ```
pub fn constant_bounds(context: &LoopContext, start: usize) -> Option<Vec<TextEdit>> {
    let for_loop = ForLoop::parse(context, start)?;
    let ForLoop { tokens, index, condition, .. } = &for_loop;
    let only_steps_by_one =
        for_loop.declares_index() && for_loop.increments() && !for_loop.body_changes(index);
    if for_loop.is_unguarded() || !only_steps_by_one {
        return None;
    }

    // At the type's largest value, the new head ends the loop without evaluating the original condition. So that
    // condition must be false there, as `i < …` is unless `||` gives it an alternative, and it must have no side
    // effects.
    let is_less_than = matches!(for_loop.words(condition), [left, "<", next, ..] if left == index && !["=", "<"].contains(next));
    let has_alternative = tokens
        .find_unnested(condition.start, "|")
        .is_some_and(|at| condition.contains(&at));
    if !is_less_than || has_alternative || for_loop.has_side_effects(condition) {
        return None;
    }

    let initialiser = tokens.source(for_loop.initialiser.clone());
    let new_head = format!("for ({initialiser}; {index} < {}; {index}++)", for_loop.index_type.max_literal());
    let exit = format!("if !({}) {{ break; }}", tokens.source(condition.clone()));
    Some(vec![
        tokens.replace(for_loop.head.clone(), &[new_head])?,
        tokens.prepend(for_loop.opening_brace(), &[exit]),
    ])
}
