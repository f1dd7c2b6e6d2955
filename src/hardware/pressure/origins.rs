//! Attributes every instruction and every value to a source line, even where the IR gives no line.

use std::collections::VecDeque;

use super::aco::{AcoProgram, SourceMark, ValueId};

/// The pseudo-instructions that only pass values on, or put a constant into a register.
const MOVE_OPCODES: [&str; 6] =
    ["p_phi", "p_linear_phi", "p_parallelcopy", "p_create_vector", "p_split_vector", "p_extract_vector"];
/// The pseudo-instruction that defines a shader's inputs, which belong to no line.
const START_OPCODE: &str = "p_startpgm";

/// The mark of each instruction, by block and then by the instruction's index.
///
/// An unmarked instruction takes the last mark before it in its block, or else the block's first mark. A block without
/// any mark takes the last mark before the block, or else the program's first mark.
pub fn instruction_marks<'a>(program: &AcoProgram<'a>) -> Vec<Vec<Option<SourceMark<'a>>>> {
    let mut all_instructions = program.blocks.iter().flat_map(|block| &block.instructions);
    let mut current = all_instructions.find_map(|instruction| instruction.mark);

    let mut marks = Vec::new();
    for block in &program.blocks {
        current = block.instructions.iter().find_map(|instruction| instruction.mark).or(current);
        let mut block_marks = Vec::with_capacity(block.instructions.len());
        for instruction in &block.instructions {
            current = instruction.mark.or(current);
            block_marks.push(current);
        }
        marks.push(block_marks);
    }
    marks
}

/// The mark of the instruction that computed each value. `marks` comes from [`instruction_marks`].
///
/// A move computes nothing, so its result takes the mark of the computed value that reaches it through the fewest
/// moves. If several are as near, the latest in the program wins. So a value that a loop carries belongs to the line
/// that updates it, and not to the line that initialises it.
pub fn value_marks<'a>(
    program: &AcoProgram<'a>,
    marks: &[Vec<Option<SourceMark<'a>>>],
) -> Vec<Option<SourceMark<'a>>> {
    let value_count = program.values.len();
    let mut origins = vec![None; value_count];
    let mut is_settled = vec![false; value_count];
    // For each value, the results of the moves that take it as an operand.
    let mut moved_into: Vec<Vec<ValueId>> = vec![Vec::new(); value_count];

    let instructions = program.blocks.iter().flat_map(|block| &block.instructions);
    for (instruction, &mark) in instructions.zip(marks.iter().flatten()) {
        let is_move = MOVE_OPCODES.contains(&instruction.opcode);
        for &result in &instruction.results {
            origins[result] = if instruction.opcode == START_OPCODE { None } else { mark };
            is_settled[result] = !is_move;
        }
        if !is_move {
            continue;
        }

        let is_pairwise =
            instruction.opcode == "p_parallelcopy" && instruction.operands.len() == instruction.results.len();
        for (index, operand) in instruction.operands.iter().enumerate() {
            if is_pairwise {
                moved_into[operand.value].push(instruction.results[index]);
            } else {
                moved_into[operand.value].extend(&instruction.results);
            }
        }
    }

    // A breadth-first search spreads the marks through the moves, starting from the latest computed value.
    let mut pending: VecDeque<ValueId> = (0..value_count).rev().filter(|&value| is_settled[value]).collect();
    while let Some(value) = pending.pop_front() {
        for &result in &moved_into[value] {
            if !is_settled[result] {
                is_settled[result] = true;
                origins[result] = origins[value];
                pending.push_back(result);
            }
        }
    }
    origins
}
