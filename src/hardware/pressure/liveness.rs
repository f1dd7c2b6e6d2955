//! Finds the values that are in vector registers at each instruction, by the rules of Mesa's
//! `aco_live_var_analysis.cpp`.

use indexmap::IndexSet;

use super::aco::{AcoInstruction, AcoProgram, ValueId};

/// The result of liveness analysis at the ends of blocks, from which [`Self::walk_backwards`] works out the rest.
pub struct Liveness<'a> {
    program: &'a AcoProgram<'a>,
    /// For each block, the values that are live at its end.
    live_out: Vec<Vec<ValueId>>,
}

/// The values that are in registers at the start or the end of one instruction.
pub struct LiveValues<'a> {
    /// The registers that all the values take together.
    pub registers: u32,
    /// The values that are live at that point.
    live: &'a IndexSet<ValueId>,
    /// The values, and copies of values, that take registers only while the instruction runs.
    temporary: &'a [ValueId],
}

impl LiveValues<'_> {
    /// Every value. A value that the instruction needs a copy of is listed twice.
    pub fn values(&self) -> impl Iterator<Item = ValueId> {
        self.live.iter().chain(self.temporary).copied()
    }
}

impl<'a> Liveness<'a> {
    /// Follows each value backwards from its uses to its definition. No more values are live at once than a register
    /// file holds, so the time that this takes is linear in the size of the code.
    pub fn new(program: &'a AcoProgram<'a>) -> Self {
        let mut live_out: Vec<Vec<ValueId>> = vec![Vec::new(); program.blocks.len()];
        for (value, mut pending_blocks) in blocks_before_uses(program).into_iter().enumerate() {
            while let Some(block) = pending_blocks.pop() {
                // Values are handled in order, so if the block has this value already, it is the block's last.
                if live_out[block].last() == Some(&value) {
                    continue;
                }
                live_out[block].push(value);
                if program.values[value].block != block {
                    pending_blocks.extend(predecessors(program, block, value));
                }
            }
        }
        Self { program, live_out }
    }

    /// Visits a block's instructions from the last to the first, but not its phis. `visit` gets each instruction's
    /// index twice: first with the values at the instruction's end, and then with the values at its start.
    pub fn walk_backwards(&self, block: usize, mut visit: impl FnMut(usize, LiveValues)) {
        let size = |value: &ValueId| self.program.values[*value].registers;
        let mut visit_with = |index, live: &IndexSet<ValueId>, live_registers: u32, temporary: &[ValueId]| {
            let registers = live_registers + temporary.iter().map(size).sum::<u32>();
            visit(index, LiveValues { registers, live, temporary });
        };

        let mut live: IndexSet<ValueId> = self.live_out[block].iter().copied().collect();
        let mut live_registers: u32 = live.iter().map(size).sum();
        for (index, instruction) in self.program.blocks[block].instructions.iter().enumerate().rev() {
            if instruction.is_phi() {
                break;
            }
            let AcoInstruction { results, operands, .. } = instruction;
            let mut copies = repeated_vector_operands(instruction);

            // At the instruction's end, unused results and late-kill operands take registers too.
            let late_kills: IndexSet<ValueId> = operands
                .iter()
                .filter(|operand| operand.is_late_kill)
                .map(|operand| operand.value)
                .collect();
            let dying = results.iter().chain(&late_kills).filter(|value| !live.contains(*value));
            let temporary: Vec<ValueId> = dying.chain(&copies).copied().collect();
            visit_with(index, &live, live_registers, &temporary);

            for result in results {
                if live.swap_remove(result) {
                    live_registers -= size(result);
                }
            }
            // An operand that a result overwrites must be copied first, if it is needed afterwards.
            for operand in operands {
                if instruction.overwrites(operand) && live.contains(&operand.value) {
                    copies.push(operand.value);
                }
            }
            for operand in operands {
                if live.insert(operand.value) {
                    live_registers += size(&operand.value);
                }
            }
            visit_with(index, &live, live_registers, &copies);
        }
    }
}

/// A block's predecessors in the control-flow graph along which `value` is live.
fn predecessors<'a>(program: &'a AcoProgram, block: usize, value: ValueId) -> &'a [usize] {
    let block = &program.blocks[block];
    if program.values[value].is_linear { &block.linear_predecessors } else { &block.logical_predecessors }
}

/// For each value, the blocks at whose end the value must be live because the next block uses it.
fn blocks_before_uses(program: &AcoProgram) -> Vec<Vec<usize>> {
    let mut blocks_by_value: Vec<Vec<usize>> = vec![Vec::new(); program.values.len()];
    for (block_index, block) in program.blocks.iter().enumerate() {
        for instruction in &block.instructions {
            if !instruction.is_phi() {
                for operand in &instruction.operands {
                    if program.values[operand.value].block != block_index {
                        blocks_by_value[operand.value].extend(predecessors(
                            program,
                            block_index,
                            operand.value,
                        ));
                    }
                }
            } else if !instruction.is_dead {
                // A phi uses each operand only on the edge from the predecessor with the same position.
                let is_logical = instruction.opcode == "p_phi";
                let edges = if is_logical { &block.logical_predecessors } else { &block.linear_predecessors };
                for operand in &instruction.operands {
                    if let Some(&predecessor) = edges.get(operand.position) {
                        blocks_by_value[operand.value].push(predecessor);
                    }
                }
            }
        }
    }
    blocks_by_value
}

/// The values that need a copy because they occur more than once among the operands that must be in consecutive
/// registers, as `%1` does in `(%1, %1)`.
fn repeated_vector_operands(instruction: &AcoInstruction) -> Vec<ValueId> {
    let mut seen = IndexSet::new();
    let mut repeated = Vec::new();
    for operand in instruction.operands.iter().filter(|operand| operand.is_vector_aligned) {
        if !seen.insert(operand.value) {
            repeated.push(operand.value);
        }
    }
    repeated
}
