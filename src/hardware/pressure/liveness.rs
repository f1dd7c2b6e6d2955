//! Which values are in vector registers at each instruction, by the rules of Mesa's `aco_live_var_analysis.cpp`.

use indexmap::IndexSet;

use super::aco::{AcoBlock, AcoInstruction, AcoProgram, ValueId};

pub struct Liveness<'a> {
    program: &'a AcoProgram<'a>,
    /// The values that outlive each block.
    leaving: Vec<Vec<ValueId>>,
}

/// The values in registers at one instruction: those that are live around it, and those that only it needs.
pub struct LiveValues<'a> {
    pub registers: u32,
    live: &'a IndexSet<ValueId>,
    extra: &'a [ValueId],
}

impl LiveValues<'_> {
    /// A value that has to be copied comes twice.
    pub fn values(&self) -> impl Iterator<Item = ValueId> {
        self.live.iter().chain(self.extra).copied()
    }
}

impl<'a> Liveness<'a> {
    /// Follows each value from its uses up to its definition. No more are live at once than a register file holds,
    /// so the time is linear in the code.
    pub fn new(program: &'a AcoProgram<'a>) -> Self {
        let AcoProgram { blocks, values } = program;
        let before = |block: usize, value: ValueId| match values[value].is_linear {
            true => &blocks[block].linear[..],
            false => &blocks[block].logical[..],
        };
        // For each value, blocks that it is known to outlive.
        let mut outlived = vec![Vec::new(); values.len()];
        for (index, block) in blocks.iter().enumerate() {
            for instruction in block.instructions.iter().filter(|one| !(one.is_phi() && one.is_dead)) {
                for operand in &instruction.operands {
                    if instruction.is_phi() {
                        let edges =
                            if instruction.opcode == "p_phi" { &block.logical } else { &block.linear };
                        outlived[operand.value].extend(edges.get(operand.place));
                    } else if values[operand.value].block != index {
                        outlived[operand.value].extend(before(index, operand.value));
                    }
                }
            }
        }
        let mut leaving = vec![Vec::new(); blocks.len()];
        for (value, mut pending) in outlived.into_iter().enumerate() {
            while let Some(block) = pending.pop() {
                let known: &mut Vec<ValueId> = &mut leaving[block];
                if known.last() != Some(&value) {
                    known.push(value);
                    pending.extend(before(block, value).iter().filter(|_| values[value].block != block));
                }
            }
        }
        Self { program, leaving }
    }

    /// Visits a block's instructions from the last to the first, each twice: as it ends, and as it starts.
    pub fn walk(&self, block: usize, mut visit: impl FnMut(usize, LiveValues)) {
        let AcoBlock { instructions, .. } = &self.program.blocks[block];
        let size = |value: &ValueId| self.program.values[*value].registers;
        let mut live: IndexSet<_> = self.leaving[block].iter().copied().collect();
        let mut registers: u32 = live.iter().map(size).sum();
        let mut show = |index, live: &IndexSet<ValueId>, registers: u32, extra: &[ValueId]| {
            visit(
                index,
                LiveValues { registers: registers + extra.iter().map(size).sum::<u32>(), live, extra },
            );
        };
        for (index, instruction) in instructions.iter().enumerate().rev().take_while(|(_, one)| !one.is_phi())
        {
            let AcoInstruction { results, operands, .. } = instruction;
            let mut copies = copies(instruction);
            let late =
                IndexSet::<_>::from_iter(operands.iter().filter(|one| one.dies_late).map(|one| one.value));
            let passing = results.iter().chain(&late).filter(|value| !live.contains(*value));
            show(index, &live, registers, &passing.chain(&copies).copied().collect::<Vec<_>>());

            registers -= results.iter().filter(|value| live.swap_remove(*value)).map(size).sum::<u32>();
            let overwritten = operands
                .iter()
                .filter(|one| instruction.overwrites(one) && live.contains(&one.value));
            copies.extend(overwritten.map(|one| one.value));
            registers += operands
                .iter()
                .map(|one| &one.value)
                .filter(|value| live.insert(**value))
                .map(size)
                .sum::<u32>();
            show(index, &live, registers, &copies);
        }
    }
}

/// The values that stand more than once among operands that must lie side by side.
fn copies(instruction: &AcoInstruction) -> Vec<ValueId> {
    let mut seen = IndexSet::new();
    let aligned = instruction.operands.iter().filter(|operand| operand.is_aligned);
    aligned
        .map(|operand| operand.value)
        .filter(|value| !seen.insert(*value))
        .collect()
}
