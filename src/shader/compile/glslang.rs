//! What all the ways to run glslang share, whether through shaderc, `glslc` or its own program.

use std::collections::HashSet;

use spirv::{Decoration, Op};

use super::{ResolvedSource, tokens};
use crate::Result;
use crate::plan::{Language, TargetEnv};
use crate::shader::reflect;

/// The minor versions of Vulkan that are tried in turn, unless the user names one.
const USUAL_TARGETS: [u32; 3] = [1, 2, 3];

/// One set of the options that vkarms finds by trial.
#[derive(Clone, Copy)]
pub struct GlslangAttempt {
    pub target_env: TargetEnv,
    /// Whether glslang gives a location to each input and output that has none.
    pub auto_locations: bool,
}

/// The options to try on a source, in order. The first with which it compiles is used.
pub fn attempts(source: &ResolvedSource) -> Vec<GlslangAttempt> {
    let targets = match source.file.compiler_choice.target_env {
        Some(named) => vec![named],
        None => USUAL_TARGETS.map(|minor| TargetEnv { minor }).into(),
    };
    // Engines often leave locations to their own tools. But glslang would give one even to a block whose members
    // have theirs, which is invalid, so GLSL is first tried as it is written.
    let auto_location_choices: &[bool] =
        if source.language == Language::Hlsl { &[true] } else { &[false, true] };

    let mut attempts = Vec::new();
    for target_env in targets {
        for &auto_locations in auto_location_choices {
            attempts.push(GlslangAttempt { target_env, auto_locations });
        }
    }
    attempts
}

/// Comments out the `#line` directives of `text` if source lines are wanted, so that the numbers are those of the file
/// that the user is shown. The directives stay if one of them names another file.
pub fn with_true_line_numbers(source: &ResolvedSource, text: &str) -> String {
    let is_line_directive =
        |line: &str| line.trim_start().starts_with('#') && tokens(line).starts_with(&["#", "line"]);
    if !source.with_lines || text.lines().any(|line| is_line_directive(line) && line.contains('"')) {
        return text.into();
    }

    let mut edited = String::new();
    for line in text.split_inclusive('\n') {
        if is_line_directive(line) {
            edited.push_str("// ");
        }
        edited.push_str(line);
    }
    edited
}

/// Removes the `Location` of each variable whose block's members have their own. Such a variable may have none, but
/// glslang gives it one when it assigns locations.
pub fn without_locations_on_located_blocks(words: &[u32]) -> Result<Vec<u32>> {
    let location = Decoration::Location as u32;
    // The ids of those blocks, and then, in order of definition, of the arrays, pointers and variables of them.
    let mut located = HashSet::new();
    for instruction in reflect::instructions(words)? {
        let id = match (reflect::opcode(instruction), instruction) {
            (Some(Op::MemberDecorate), &[_, block, _, decoration, _]) if decoration == location => block,
            (Some(Op::TypeArray), &[_, id, ty, _])
            | (Some(Op::TypePointer), &[_, id, _, ty])
            | (Some(Op::Variable), &[_, ty, id, ..])
                if located.contains(&ty) =>
            {
                id
            }
            _ => continue,
        };
        located.insert(id);
    }

    reflect::retain_instructions(words, |op, operands| {
        let is_unwanted = op == Op::Decorate && operands[1] == location && located.contains(&operands[0]);
        !is_unwanted
    })
}
