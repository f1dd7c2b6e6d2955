//! Which line an instruction or a value belongs to, where the IR does not say.

use std::collections::VecDeque;

use super::aco::{AcoInstruction, AcoProgram, SourceMark};

/// What only passes values on, or puts a constant into a register.
const MOVES: [&str; 6] =
    ["p_phi", "p_linear_phi", "p_parallelcopy", "p_create_vector", "p_split_vector", "p_extract_vector"];
/// What brings a shader its inputs.
const START: &str = "p_startpgm";

/// Each instruction's mark, by block. One that has none goes with the last before it in its block that has, else with the
/// first after it there, and else with the nearest of another block.
pub fn of_instructions<'a>(program: &AcoProgram<'a>) -> Vec<Vec<Option<SourceMark<'a>>>> {
    let mut last = program
        .blocks
        .iter()
        .flat_map(|block| &block.instructions)
        .find_map(|one| one.mark);
    let mut marks = Vec::new();
    for block in &program.blocks {
        last = block.instructions.iter().find_map(|instruction| instruction.mark).or(last);
        let follow = |instruction: &AcoInstruction<'a>| {
            last = instruction.mark.or(last);
            last
        };
        marks.push(block.instructions.iter().map(follow).collect());
    }
    marks
}

/// The mark of what made each value. A move makes nothing, so its result goes with the nearest value that reaches it,
/// and with the latest of those that are as near. So what a loop carries goes with the line that updates it.
pub fn of_values<'a>(
    program: &AcoProgram<'a>,
    marks: &[Vec<Option<SourceMark<'a>>>],
) -> Vec<Option<SourceMark<'a>>> {
    let count = program.values.len();
    let mut origins = vec![None; count];
    let mut is_settled = vec![false; count];
    let mut heirs = vec![Vec::new(); count];
    let instructions = program.blocks.iter().flat_map(|block| &block.instructions);
    for (instruction, mark) in instructions.zip(marks.iter().flatten()) {
        let is_move = MOVES.contains(&instruction.opcode);
        for &result in &instruction.results {
            (origins[result], is_settled[result]) = (mark.filter(|_| instruction.opcode != START), !is_move);
        }
        let is_pairwise =
            instruction.opcode == "p_parallelcopy" && instruction.operands.len() == instruction.results.len();
        for (place, operand) in instruction.operands.iter().enumerate().filter(|_| is_move) {
            let results =
                if is_pairwise { &instruction.results[place..=place] } else { &instruction.results[..] };
            heirs[operand.value].extend(results);
        }
    }
    let mut pending: VecDeque<_> = (0..count).rev().filter(|&value| is_settled[value]).collect();
    while let Some(value) = pending.pop_front() {
        for &heir in &heirs[value] {
            if !std::mem::replace::<bool>(&mut is_settled[heir], true) {
                origins[heir] = origins[value];
                pending.push_back(heir);
            }
        }
    }
    origins
}
